"""Rewrites a pipeline's trees so that they split the raw columns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.ml import PipelineModel

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.dropin.pipelines.crossing import MLLIB_MODELS, best_of, from_mllib
from dtree_spark.dropin.pipelines.derived import Columns, Derived
from dtree_spark.dropin.stages import Fitted
from dtree_spark.export.inputs import raw_column
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.router import RowAssignments, Splits, route
from dtree_spark.model.tree import STOP, WIDE_ARRAYS, Tree
from dtree_spark.model.trimming import trim_categories
from dtree_spark.predictor import Predictor
from dtree_spark.spark.fitted import TreeModel
from dtree_spark.spark.opening import open_table

_EXTRA_CLASS = "__unknown"  # MLlib's name for where an indexer keeps other values


def to_predictor(pipeline_model: Any, table: Any = None, scratch: str | None = None) -> Predictor:
    """Fold a fitted pipeline, whose last stage is our model or MLlib's, into one of raw rows.

    `table` is a DataFrame of the raw columns, of which only the types are read. An Imputer may
    need them, and so does SQL of booleans. For `scratch`, see `to_mllib`.
    """
    stages = list(_stages(pipeline_model))
    last = next((each for each in stages if _is_model(each)), None)
    types = {}
    if table is not None:
        with open_table(table) as source:
            types = {column.name: column.type for column in source.columns}
    columns = Columns(types)
    for stage in stages:
        if stage is not last:
            columns.add(stage)
    if last is None:
        raise DTreeError("The pipeline holds no tree model.", "Give one that has been fitted.")
    if last is not stages[-1]:
        problem = f"The stage {type(stages[-1]).__name__} follows the model."
        raise DTreeError(problem, "Give the stages up to the model.")
    is_ours = isinstance(last, Fitted | TreeModel)
    model = last.predictor.model if is_ours else from_mllib(last, scratch)
    model = replace(model, labels=tuple(_raw_label(each, columns) for each in model.labels))
    if model.vector and model.vector not in columns.made:
        return Predictor(model)
    return Predictor(trim_categories(_Folder(model, columns, types).fold()))


def _stages(model: Any) -> Iterator[Any]:
    if isinstance(model := best_of(model), PipelineModel):
        for stage in model.stages:
            yield from _stages(stage)
    else:
        yield model


def _is_model(stage: Any) -> bool:
    return isinstance(stage, (Fitted, TreeModel, *MLLIB_MODELS.values()))


def _raw_label(label: Column, columns: Columns) -> Column:
    raw = columns.get(label.name)[0].raw
    if label.categories is None or raw.type != "string":
        return label
    names = (*(raw.categories or ()), _EXTRA_CLASS)
    return Column(raw.name, "string", tuple(names[int(code)] for code in label.categories))


class _Folder:
    def __init__(self, model: Model, columns: Columns, types: dict[str, str]) -> None:
        self.model, self.types = model, types
        sources = [columns.get(each.name)[0] for each in model.features]
        if model.vector:
            sources = columns.get(model.vector)
            if len(sources) != len(model.features):
                raise DTreeError(
                    f"The VectorAssembler's columns give {len(sources):,} numbers, and the model "
                    f"takes {len(model.features):,}, so one of them is itself a vector.",
                    "Assemble plain columns, or take the predictor of the last stage.",
                )
        self.sources = list(map(self._source, model.features, sources, strict=True))
        self.raw: dict[str, Column] = {}
        for at in [*model.used_features.tolist(), *range(len(sources))]:
            column = self.sources[at].raw
            if self.raw.setdefault(column.name, column) != column and at in model.used_features:
                raise DTreeError(
                    f"The pipeline encodes {column.name!r} in two ways.", "Keep one of them."
                )
        self.raw = {each.raw.name: self.raw[each.raw.name] for each in self.sources}

    def fold(self) -> Model:
        places = {name: at for at, name in enumerate(self.raw)}
        features = np.array([*(places[each.raw.name] for each in self.sources), -1], np.int32)
        trees = tuple(self._fold_tree(tree, features) for tree in self.model.trees)
        self._check_fills()
        return replace(self.model, features=tuple(self.raw.values()), trees=trees, vector=None)

    def _source(self, feature: Column, source: Derived) -> Derived:
        if source.raw.type == feature.type == "boolean":  # which the model itself reads
            source = source._replace(table=None)
        if source.table is not None or (feature.categories is None and self.model.vector):
            return source
        if self.model.vector:
            return source.by_category(len(feature.categories or ()))
        return source._replace(raw=replace(feature, name=source.raw.name))

    def _fold_tree(self, tree: Tree, features: np.ndarray) -> Tree:
        changed = ("threshold", "missing", "saw_missing", "otherwise", "listed_count")
        folded = replace(tree, **{name: getattr(tree, name).copy() for name in changed})
        runs = [np.split(each, tree.first_listed[1:]) for each in (tree.listed, tree.listed_branch)]
        stumps = _stumps(self.model, tree)
        for feature in np.unique(tree.feature[tree.feature >= 0]).tolist():
            source, nodes = self.sources[feature], np.flatnonzero(tree.feature == feature)
            if source.table is None:
                if not math.isnan(source.fill):
                    filled = self._branches(stumps, nodes, feature, np.array([source.fill]))
                    folded.missing[nodes], folded.saw_missing[nodes] = filled[:, 0], True
                continue
            distinct, among = np.unique(source.numbers(), return_inverse=True)
            found = self._branches(stumps, nodes, feature, distinct)
            for node, branches in zip(nodes.tolist(), found, strict=True):
                missing, *known, unseen = branches[among].tolist()
                unseen = max(unseen, STOP)  # only a missing value can be divided
                if unseen != STOP and STOP in known:
                    raise DTreeError(
                        f"A multiway split takes the indexer's extra category of "
                        f"{source.raw.name!r}, which cannot be folded into a predictor.",
                        "Give ID3 and C4.5 that column as it is, without the indexer.",
                    )
                codes = np.flatnonzero(np.not_equal(known, unseen))
                runs[0][node], runs[1][node] = codes + 1, np.take(known, codes)
                folded.listed_count[node], folded.threshold[node] = len(codes), math.nan
                folded.missing[node], folded.otherwise[node] = missing, unseen
        listed, listed_branch = (np.concatenate(each).astype(np.int32) for each in runs)
        return replace(
            folded,
            feature=features[tree.feature],
            first_listed=ragged.offsets(folded.listed_count)[:-1],
            listed=listed,
            listed_branch=listed_branch,
        )

    def _branches(
        self, stumps: Splits, nodes: np.ndarray, feature: int, numbers: np.ndarray
    ) -> np.ndarray:
        """[node, number] of the branch that the router takes."""
        column = raw_column(self.model, feature)
        cells = FeatureMatrix.dense(np.array([[column.encode_one(x)] for x in numbers.tolist()]))
        rows = np.tile(np.arange(len(numbers), dtype=np.int32), len(nodes))
        starts = np.repeat(nodes, len(numbers)).astype(np.int32)
        unblended = stumps._replace(missing=stumps.missing.clip(STOP))
        branches = route(unblended, cells, RowAssignments(rows, starts)).nodes
        branches = (branches - stumps.first_child[0]).clip(STOP).reshape(len(nodes), -1)
        return np.where(np.isnan(numbers), stumps.missing[nodes, None], branches)

    def _check_fills(self) -> None:
        """Whether a mean of 3.7 is filled in as 3 hangs on a type that no stage records."""
        for feature in self.model.used_features.tolist():
            raw, table, fill, _ = self.sources[feature]
            if table is not None or raw.name in self.types or not fill % 1 > 0:
                continue
            cuts = np.concatenate([t.threshold[t.feature == feature] for t in self.model.trees])
            cuts = cuts[np.isfinite(cuts)]
            may_be_whole = not (2 * cuts % 1).any()
            if may_be_whole and ((fill > cuts) != (math.trunc(fill) > cuts)).any():
                raise DTreeError(
                    f"The Imputer fills {raw.name!r} with {fill:g}, or with {math.trunc(fill)} if "
                    "it holds integers, and the model tells those apart.",
                    "Give the raw DataFrame too, as to_predictor(pipeline_model, df).",
                    column=raw.name,
                )


def _stumps(model: Model, tree: Tree) -> Splits:
    """Each split on the first column, with the same leaves below all, which follow the nodes."""
    bare = {name: np.empty((len(tree), 0)) for name in WIDE_ARRAYS}
    ends = Tree.leaves(max(1, tree.child_count.max()), 0)
    joined = Tree.join([replace(tree, threshold=model.cuts(tree), **bare), ends])
    first = np.full(len(joined), len(tree), np.int32)
    return Splits.of(joined, feature=joined.feature.clip(max=0), first_child=first)
