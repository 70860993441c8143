"""A tree as rules: one for each leaf, with one condition for each feature on its path."""

import csv
import io
from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.tree import LEAF
from dtree_spark.views import labels, words
from dtree_spark.views.conditions import Condition
from dtree_spark.views.outline import Outline, preorder

_Z = 1.96  # of the 95% interval whose lower end ranks the rules for a class


@dataclass(frozen=True, slots=True)
class Rule:
    """The shares are of training rows. A regression rule has no confidence, lift or recall."""

    leaf: int
    conditions: tuple[str, ...]
    prediction: Any  # the leaf's answer, or the class that was asked for
    rows: int
    support: float  # the share of the table that the rule covers
    confidence: float | None  # the share of the class among the covered rows
    lift: float | None  # confidence over the class's share of the table
    recall: float | None  # the share of the class that the rule covers
    conclusion: str  # the prediction in words
    by_weight: bool = False  # whether the rows weigh differently

    def __str__(self) -> str:
        return f"{self.statement} ({self._facts()})"

    @property
    def statement(self) -> str:
        return f"IF {_join(self.conditions)} THEN {self.conclusion}"

    def _facts(self) -> str:
        basis = "; by weight:" if self.by_weight else ","
        facts = f"{words.count_text(self.rows, 'row')}{basis} support {words.percent(self.support)}"
        if self.confidence is not None:
            facts += f", confidence {words.percent(self.confidence)}, lift {self.lift:.2f}"
        return facts


@dataclass(frozen=True, slots=True)
class VotingRule(Rule):
    """One of a rule set. Its `leaf` is its position there."""

    vote: float = 0.0

    def _facts(self) -> str:
        return f"{super()._facts()}, vote {self.vote:.4f}"


class Paths:
    """The merged conditions that lead to nodes. Work on a shared part of the way is done once."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._known: dict[int, dict[int, tuple[Condition, str]]] = {0: {}}

    def conditions(self, node: int, lacking: Container[int] = ()) -> tuple[str, ...]:
        """True of a row that lacks the given features, although training met no such row."""
        outline, known = self._outline, self._known
        ancestors, above = [], node
        while above not in known:
            above = outline.parents[above]
            ancestors.append(above)
        for parent in reversed(ancestors):
            path = known[parent]
            for _, child, own in outline.branches(parent):
                merged = path[own.feature][0].merge(own) if own.feature in path else own
                known[child] = path | {
                    own.feature: (merged, outline.condition_text(merged, exact=True))
                }
        return tuple(
            f"{outline.names[feature]} is missing"
            if feature in lacking and not text.endswith(" or missing")
            else text
            for feature, (_, text) in known[node].items()
        )

    def text(self, node: int, lacking: Container[int] = ()) -> str:
        return _join(self.conditions(int(node), lacking))

    def texts(self, nodes: Iterable[int]) -> list[str]:
        return [self.text(node) for node in nodes]


def rules(
    outline: Outline, target: Any = None, top: int | None = None, label: str | None = None
) -> list[Rule]:
    """In the order of the text; with `top`, the widest; with `target`, the best for that class."""
    check_top(top)
    model, tree = outline.model, outline.tree
    output = labels.find_label(outline.whole, label)
    if target is not None and outline.is_summed and outline.whole.is_classifier:
        raise DTreeError(
            f"A boosted tree predicts no class: this one adds to the {model.labels[0].name}.",
            "Leave the class out.",
        )
    order = np.argsort(preorder(tree))
    leaves = order[tree.feature[order] == LEAF]
    if target is not None:
        wanted = labels.find_class(model, output, target)
        leaves = _best_first(outline, leaves, model.outputs[output].start + wanted)
    elif top is not None:
        leaves = leaves[np.argsort(-outline.sizes[leaves], kind="stable")]
    leaves = leaves[:top]
    support = outline.sizes[leaves] / (outline.sizes[0] or 1)
    name = words.printable(model.labels[output].name)
    if model.is_classifier:
        chosen = outline.choices[output][leaves] if target is None else np.full(len(leaves), wanted)
        places = model.outputs[output].start + chosen
        confidence, base = outline.shares[leaves, places], outline.shares[0, places]
        lift = confidence / np.where(base > 0, base, 1)
        measures = np.array([confidence, lift, lift * support]).tolist()
        known = words.category_values(model.labels[output])
        values = [known[place] for place in chosen.tolist()]
        texts = [outline.classes[output][place] for place in chosen.tolist()]
    else:
        measures = [[None] * len(leaves)] * 3
        spread = float(np.ptp(outline.answers[:, output]))
        values = outline.answers[leaves, output].tolist()
        texts = [words.estimate_text(mean, spread) for mean in values]
    ids, rows = leaves.tolist(), tree.rows[leaves].tolist()
    conditions = map(Paths(outline).conditions, ids)
    conclusions = (
        f"add {text} to the {name}" if outline.is_summed else f"{name} = {text}" for text in texts
    )
    fields = ids, conditions, values, rows, support.tolist(), *measures, conclusions
    return list(map(Rule, *fields, repeat(outline.is_weighted)))


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise DTreeError(f"Cannot list the top {top} rules.", "Give a number from 1 up.")


def to_csv(found: list[Rule]) -> str:
    written = io.StringIO()
    writer = csv.writer(written, lineterminator="\n")
    measures = ["support", "confidence", "lift", "recall"]
    measures += ["vote"] * any(isinstance(rule, VotingRule) for rule in found)
    writer.writerow(("leaf", "rule", "prediction", "rows", *measures))
    for rule in found:
        texts = _join(rule.conditions), words.value_text(rule.prediction)
        numbers = (getattr(rule, name) for name in measures)
        shown = ("" if number is None else f"{number:.6g}" for number in numbers)
        writer.writerow((rule.leaf, *map(words.spreadsheet_text, texts), rule.rows, *shown))
    return written.getvalue()


def _join(conditions: tuple[str, ...]) -> str:
    if len(conditions) > 1:
        conditions = tuple(f"({t})" if t.endswith(" or missing") else t for t in conditions)
    return " AND ".join(conditions) or "true"


def _best_first(outline: Outline, leaves: np.ndarray, place: int) -> np.ndarray:
    """By Wilson's lower bound on the confidence, so that 90 of 100 ranks above 2 of 2."""
    leaves = leaves[outline.shares[leaves, place] > 0]
    share, rows = outline.shares[leaves, place], np.maximum(outline.tree.rows[leaves], 1)
    margin = _Z * np.sqrt(share * (1 - share) / rows + (_Z / (2 * rows)) ** 2)
    bound = (share + _Z**2 / (2 * rows) - margin) / (1 + _Z**2 / rows)
    return leaves[np.argsort(-bound, kind="stable")]
