"""A trained model as users hold it. It needs neither PySpark nor Java."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
lazy import pandas as pd

from dtree_spark.common import storage
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.metrics import ErrorSums, accuracy
from dtree_spark.common.threads import local_cores
from dtree_spark.export.formats import find_export
from dtree_spark.model.model import Model
from dtree_spark.model.saving import file
from dtree_spark.views import boosting, nested, rules, text
from dtree_spark.views.drawing import dot, scene, svg
from dtree_spark.views.outline import Outline, member
from dtree_spark.views.rules import Rule
lazy from dtree_spark.model.contributions import base_value, contributions
lazy from dtree_spark.model.matrix import FeatureMatrix
lazy from dtree_spark.model.scorer import Scorer
lazy from dtree_spark.views import reasons, rule_sets, table
lazy from dtree_spark.views.drawing import png
lazy from dtree_spark.views.explain import explain
lazy from dtree_spark.views.report import page


class Predictor:
    """Scores rows, describes its trees and saves them.

    `rows` is a pandas, Polars or Arrow table or a list of dicts, for which arrays come back,
    or one dict, for which one value does. Columns match by name.

    `tree` picks a member of an ensemble; `rules` needs it named.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model}

    def __repr__(self) -> str:
        labels = ", ".join(label.name for label in self.model.labels)
        size = f"{self.num_nodes:,} nodes, depth {self.depth}"
        return f"<Predictor of {labels}: {self.model.algorithm}, {size}>"

    def __str__(self) -> str:
        if self.model.is_rule_set or not self.model.is_ensemble:
            return self.to_text()
        return f"{text.heading(self._outline(0))}:\n{self.to_text()}"

    def _repr_svg_(self) -> str | None:
        return None if self.model.is_rule_set else self.to_svg()

    @property
    def classes(self) -> list[Any] | None:
        """The label's values, in the order of the probabilities; a list for each of several."""
        if not self.model.is_classifier:
            return None
        return _one_or_all([list(label.categories or ()) for label in self.model.labels])

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.model.features]

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each feature's share of the impurity that the splits remove."""
        return dict(zip(self.features, self.model.importances().tolist(), strict=True))

    @property
    def oob_score(self) -> float | None:
        """A forest's accuracy or R2 on the rows that each tree did not draw."""
        return self.model.training.get("oob_score")

    @property
    def history(self) -> pd.DataFrame | None:
        """Gradient boosting's `training_loss` and `validation_loss` after each `round`."""
        return boosting.history(self.model)

    @property
    def depth(self) -> int:
        return max(tree.depth for tree in self.model.trees)

    @property
    def num_nodes(self) -> int:
        """Empty branches included."""
        trees = self.model.trees
        return sum(len(tree) + int(self.model.empty_leaves(tree).sum()) for tree in trees)

    @property
    def num_leaves(self) -> int:
        """Empty branches included."""
        return self.num_nodes - sum(int((tree.feature >= 0).sum()) for tree in self.model.trees)

    def predict(self, rows: Any) -> Any:
        """The class or number for each row; with several labels, a column for each."""
        answers = self._answers(rows)
        if self.model.is_classifier:
            columns = [
                classes[self.model.decide(answers, output)]
                for output, classes in enumerate(self._class_arrays)
            ]
        else:
            columns = list(answers.T)
        if _is_one(rows):
            return _one_or_all([column.item(0) for column in columns])
        if len({column.dtype for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict_proba(self, rows: Any) -> Any:
        """Each class's probability, in the order of `classes`."""
        return _one_or_all(self._probabilities(rows))

    def predict_log_proba(self, rows: Any) -> Any:
        with np.errstate(divide="ignore"):
            return _one_or_all([np.log(shares) for shares in self._probabilities(rows)])

    def score(self, rows: Any, labels: Any) -> float:
        """Accuracy, or R2 for regression, over the rows that have a label."""
        answers = self._answers(rows)
        given = np.asarray(labels, object).reshape(-1, len(self.model.labels))
        if len(given) != len(answers):
            raise DTreeError(
                f"There are {len(answers):,} rows but {len(given):,} labels.",
                "Give one for each row.",
            )
        truth = np.column_stack(
            [
                np.fromiter(map(label.encode_one, values), np.float64)
                for label, values in zip(self.model.labels, given.T, strict=True)
            ]
        )
        labelled = ~np.isnan(truth).any(axis=1)
        if not labelled.any():
            raise DTreeError("No row has a label to score against.", "Give labelled rows.")
        answers, truth = answers[labelled], truth[labelled]
        if self.model.is_classifier:
            decided = [self.model.decide(answers, output) for output in range(truth.shape[1])]
            return accuracy((np.column_stack(decided) + 1 == truth).all(axis=1))
        sums = [
            ErrorSums.of(one, other, None) for one, other in zip(truth.T, answers.T, strict=True)
        ]
        return float(np.mean([not each.squared if each.r2 is None else each.r2 for each in sums]))

    def contributions(
        self, rows: Any, target: Any = None, label: str | None = None
    ) -> pd.DataFrame:
        """Exact path-dependent SHAP values, with a column for each of `features`.

        `target` is a class, by default the second of two.
        """
        column, parts = reasons.find_target(self.model, target, label), list(self._cells(rows))
        amounts, start = np.zeros((sum(cells.height for cells in parts), len(self.features))), 0
        for cells in parts:
            found = contributions(self.scorer, cells, np.full(cells.height, column), local_cores())
            amounts[start : start + cells.height, self.model.used_features] = found
            start += cells.height
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(amounts, index, self.features, copy=False)

    def base_value(self, target: Any = None, label: str | None = None) -> float:
        """With a row's contributions it sums to the prediction or the probability.

        For boosting they sum to the score before its link.
        """
        return base_value(self.scorer, reasons.find_target(self.model, target, label))

    def to_text(self, tree: int = 0, max_depth: int | None = None) -> str:
        """The tree in the layout of Weka's J48; whole, unless `max_depth` is given."""
        if self.model.is_rule_set:
            return rule_sets.to_text(self.model)
        return text.to_text(self._outline(tree), max_depth)

    def to_dict(self, tree: int = 0) -> Any:
        """`{feature: {outcome: subtree or answer}}`."""
        return nested.to_dict(self._outline(tree))

    def to_json(self, tree: int = 0) -> str:
        """`to_dict` as JSON, at any depth and for any type of category."""
        return nested.to_json(self._outline(tree))

    def nodes(self, tree: int = 0) -> pd.DataFrame:
        """One row for each stored node, with the condition that leads into it and its figures."""
        return table.nodes(self._outline(tree))

    def rules(
        self,
        target: Any = None,
        top: int | None = None,
        tree: int | None = None,
        label: str | None = None,
    ) -> list[Rule]:
        """One rule for each leaf that training rows reached; best first for a `target` class."""
        if self.model.is_rule_set:
            return rule_sets.rules(self.model, target, top)
        return rules.rules(self._outline(self._require_member(tree)), target, top, label)

    def rules_text(
        self,
        target: Any = None,
        top: int | None = None,
        tree: int | None = None,
        label: str | None = None,
    ) -> str:
        """The same rules, one on each line."""
        return "\n".join(map(str, self.rules(target, top, tree, label)))

    def rules_csv(
        self,
        target: Any = None,
        top: int | None = None,
        tree: int | None = None,
        label: str | None = None,
    ) -> str:
        """The same rules as CSV, in which no cell is a spreadsheet formula."""
        return rules.to_csv(self.rules(target, top, tree, label))

    def explain(
        self, row: Any, tree: int | None = None, label: str | None = None, target: Any = None
    ) -> list[str]:
        """The conditions that one row passes, from the root down.

        A whole ensemble gives the row's reasons, strongest first, whose signs speak for the class
        `target`. A rule set gives its rules.
        """
        if not _is_one(row):
            raise DTreeError(f"Cannot explain a {type(row).__name__}.", "Give one row, as a dict.")
        if self.model.is_rule_set:
            return rule_sets.explain(self.model, self.scorer, _as_mapping(row))
        if tree is None and self.model.is_ensemble:
            return reasons.explain(self.scorer, _as_mapping(row), label, target)
        return explain(self._outline(tree or 0), self.scorer, _as_mapping(row))

    def leaf(self, rows: Any, tree: int = 0) -> Any:
        """The id of each row's last node: a leaf, or the split at which it stops or is divided."""
        member(self.model, tree)
        ends = np.concatenate([self.scorer.ends(cells, tree) for cells in self._cells(rows)])
        return ends.item(0) if _is_one(rows) else ends

    def to_dot(self, tree: int = 0, max_depth: int | None = None) -> str:
        """The tree for Graphviz, cut at a readable depth unless `max_depth` is given."""
        return dot.to_dot(scene.compose(self._outline(tree), max_depth))

    def to_svg(self, tree: int = 0, max_depth: int | None = None) -> str:
        """The tree as a picture, cut at a readable depth unless `max_depth` is given."""
        return svg.to_svg(scene.compose(self._outline(tree), max_depth))

    def to_png(self, tree: int = 0, max_depth: int | None = None) -> bytes:
        """The picture of `to_svg` as PNG, in this machine's fonts."""
        return png.to_png(self.to_svg(tree, max_depth))

    def to_html(self, evaluation: Mapping[str, Any] | None = None, tree: int = 0) -> str:
        """A report that works offline. docs/report.md lists the keys of `evaluation`."""
        return page.to_html(self._outline(tree), evaluation)

    def to_sql(
        self,
        dialect: str = "spark",
        output: str = "prediction",
        target: Any = None,
        label: str | None = None,
        tree: int | None = None,
    ) -> str:
        """One expression: the prediction, the `probability` of class `target`, or the `leaf`.

        An ensemble answers as a whole, unless `tree` picks a member.
        """
        return find_export("sql")(self.model, dialect, output, target, label, tree)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto`, with an input for each feature that a split uses."""
        return self.export("onnx")

    def to_pmml(self, label: str | None = None) -> str:
        """PMML 4.4, on the raw columns."""
        return self.export("pmml", label=label)

    def export(self, format: str, **options: Any) -> Any:
        """The model for another program, such as `export("sql", dialect="duckdb")`."""
        return find_export(format)(self.model, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, here or on any store of the active Spark session."""
        storage.write(path, file.dumps(self.model))

    def with_decision(self, thresholds: Any = None, costs: Any = None) -> Predictor:
        """The same trees with another decision; with neither, the likeliest class is predicted."""
        return Predictor(self.model.with_decision(thresholds, costs))

    def adjust(self, vector: str | None, thresholds: Sequence[float] | None) -> Predictor:
        """With another vector column and other thresholds; itself if they are the same.

        Without thresholds, any costs stay.
        """
        model = self.model.with_thresholds(thresholds)
        is_same = (vector, model.decision) == (self.model.vector, self.model.decision)
        return self if is_same else Predictor(replace(model, vector=vector))

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model)

    def _require_member(self, tree: int | None) -> int:
        """One member's rules could pass for the ensemble's, and contradict its prediction."""
        if tree is None and self.model.is_ensemble:
            count = len(self.model.trees)
            source = f"{count:,} trees" if count > 1 else "a tree and a base score"
            raise DTreeError(
                f"The model's answer comes from {source}, and no one of them accounts for it.",
                "Name one to look at, with tree=0 or --tree 0.",
            )
        return tree or 0

    @cached_property
    def _outline(self) -> Callable[[int], Outline]:
        return cache(partial(Outline, self.model))

    @cached_property
    def _class_arrays(self) -> list[np.ndarray]:
        return [
            np.array(label.categories, None if label.is_number or label.type == "boolean" else "O")
            for label in self.model.labels
        ]

    def _cells(self, rows: Any) -> Iterable[FeatureMatrix]:
        encoder = self.scorer.encoder
        return [encoder.one(_as_mapping(rows))] if _is_one(rows) else encoder.chunks(rows)

    def _answers(self, rows: Any) -> np.ndarray:
        if _is_one(rows):
            return self.scorer.all_answers(self._cells(rows))
        return self.scorer.table_answers(rows)

    def _probabilities(self, rows: Any) -> list[np.ndarray]:
        if not self.model.is_classifier:
            raise DTreeError("A regression model has no class probabilities.", "Call predict.")
        answers = self._answers(rows)
        answers = answers[0] if _is_one(rows) else answers
        return [answers[..., output] for output in self.model.outputs]


def _is_one(rows: Any) -> bool:
    """A dict, a Spark Row or a pandas Series."""
    kind = type(rows)
    return isinstance(rows, Mapping) or hasattr(kind, "asDict") or kind.__name__ == "Series"


def _as_mapping(row: Any) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    return row.asDict() if hasattr(type(row), "asDict") else row.to_dict()


def _one_or_all(per_label: list[Any]) -> Any:
    return per_label[0] if len(per_label) == 1 else per_label
