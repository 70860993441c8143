"""A tree as MLlib sees it: two branches, a set of categories on the left, nodes in preorder."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree
from dtree_spark.views.outline import preorder

Api = Literal["ml", "mllib"]  # pyspark.ml, or pyspark.mllib with its RDDs
LEFT, RIGHT = 0, 1


class Sets(NamedTuple):
    """For each node, some categories: counted from 0, ascending, node after node."""

    sizes: np.ndarray
    members: np.ndarray

    @staticmethod
    def of(nodes: np.ndarray, members: np.ndarray, count: int) -> Sets:
        return Sets(np.bincount(nodes, minlength=count), members[np.lexsort((members, nodes))])

    def complement(self, where: np.ndarray, arities: np.ndarray) -> Sets:
        """At the nodes `where`, the other categories. Both arguments are per node."""
        owners = ragged.owners(self.sizes)
        flipped, spans = where[owners], arities * where
        starts = ragged.offsets(spans)
        absent = np.ones(starts[-1], bool)
        absent[starts[owners[flipped]] + self.members[flipped]] = False
        nodes = ragged.owners(spans)[absent]
        return Sets.of(
            np.concatenate([owners[~flipped], nodes]),
            np.concatenate([self.members[~flipped], np.flatnonzero(absent) - starts[nodes]]),
            len(self.sizes),
        )


def classes(count: int) -> tuple[float, ...]:
    return tuple(map(float, range(count)))


def check_two_classes(label: str, present: list[float]) -> None:
    if outside := [value for value in present if value not in (0, 1)]:
        raise DTreeError(
            f"The label {label!r} holds {float(min(outside)):g}, but MLlib's boosting has only the "
            "classes 0 and 1.",
            "Number two classes from 0, or use dtree_spark.GradientBoostingClassifier.",
            column=label,
        )


def as_regression(model: Model) -> Model:
    """A boosted model whose answer is the sum of its trees, before the link."""
    return replace(
        model,
        labels=(Column(model.labels[0].name, "double"),),
        aggregation=replace(model.aggregation, link="identity"),
        decision=Decision(),
    )


def holds_classes(model: Model) -> bool:
    """Whether its trees do. A boosted classifier's are regression trees."""
    return model.is_classifier and model.aggregation.kind != "sum"


def tree_weights(model: Model) -> list[float]:
    is_summed = model.aggregation.kind == "sum"
    return list((is_summed and model.aggregation.weights) or [1.0] * len(model.trees))


def left_sets(tree: Tree, arities: np.ndarray) -> Sets:
    """The categories that each node sends left."""
    owners = ragged.owners(tree.listed_count)
    lists_right = tree.otherwise == LEFT
    kept = (tree.listed_branch == LEFT) != lists_right[owners]
    listed = Sets.of(owners[kept], tree.listed[kept] - 1, len(tree))
    return listed.complement(lists_right, arities[tree.feature])


def stray_sides(tree: Tree, left: Sets, arities: np.ndarray, api: Api) -> np.ndarray:
    """Where MLlib sends NaN, and what is no category: right, or in `ml` with most categories."""
    return np.where((api == "ml") & (left.sizes > arities[tree.feature] // 2), LEFT, RIGHT)


def with_left_sets(tree: Tree, left: Sets, arities: np.ndarray, api: Api) -> Tree:
    """Strays go where MLlib sends them, except at nodes that learned a way for missing values."""
    splits, categorical = tree.feature >= 0, arities[tree.feature] > 0
    sides = np.where(tree.saw_missing, tree.missing, stray_sides(tree, left, arities, api))
    listed = left.complement(categorical & (sides == LEFT), arities[tree.feature])
    return replace(
        tree,
        missing=np.where(splits, sides, tree.missing).astype(np.int32),
        otherwise=np.where(categorical, sides, tree.otherwise).astype(np.int32),
        first_listed=ragged.offsets(listed.sizes)[:-1],
        listed_count=listed.sizes.astype(np.int32),
        listed=(listed.members + 1).astype(np.int32),
        listed_branch=np.repeat(1 - sides, listed.sizes).astype(np.int32),
    )


def leaf_numbers(tree: Tree) -> np.ndarray:
    """For each leaf, its place among the leaves from left to right."""
    numbers = preorder(tree)
    return np.sort(numbers[tree.feature < 0]).searchsorted(numbers).astype(np.float64)


def predictions(model: Model, tree: Tree) -> np.ndarray:
    """Each node's class or mean."""
    if not holds_classes(model):
        return tree.values[:, 0].copy()
    return model.decide(model.leaf_values(tree)).astype(np.float64)
