"""One tree as flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from dtree_spark.common import ragged

LEAF = -1  # in `feature`
STOP = -1  # in `missing` and `otherwise`: the node itself answers
BLEND = -2  # in `missing`: the row goes down every branch, in proportion to their weights


@dataclass(frozen=True, eq=False)
class Tree:
    """Node 0 is the root. A node's children lie side by side, somewhere after it.

    An ordered split sends values up to `threshold` down branch 0 and the others down branch 1. At
    an infinite threshold it only separates the missing values. A categorical split (`threshold` is
    NaN) lists category codes, ascending, each with its branch; other codes follow `otherwise`.
    Where that is STOP the split is multiway, and each unlisted category is an empty leaf that is
    printed and counted but not stored.
    """

    feature: np.ndarray  # index into the model's features, or LEAF
    threshold: np.ndarray
    first_child: np.ndarray
    child_count: np.ndarray
    missing: np.ndarray  # the branch for a missing value, STOP or BLEND
    saw_missing: np.ndarray  # whether training rows at the node lacked the feature
    otherwise: np.ndarray  # the branch for an unlisted category, or STOP
    first_listed: np.ndarray  # the node's run in `listed` and `listed_branch`
    listed_count: np.ndarray
    rows: np.ndarray  # training rows that reached the node, whole or in part
    weight: np.ndarray
    # Each of these three is [node, column], and may have no columns.
    values: np.ndarray  # the leaf values; none where they are the shares of `stats`, to save memory
    stats: np.ndarray  # the weight of each class; while a tree grows, what its layout says
    counts: np.ndarray  # the same without class weights; none where there were none
    impurity: np.ndarray
    gain: np.ndarray  # of the node's split; 0 at a leaf
    listed: np.ndarray  # a category's code is its position in the column's categories, plus 1
    listed_branch: np.ndarray

    @staticmethod
    def leaves(count: int, width: int) -> Tree:
        """Unconnected leaves without statistics, to be filled in."""
        arrays: dict[str, np.ndarray] = {
            name: np.full(count, blank, kind) for name, (kind, blank) in NODE_ARRAYS.items()
        }
        arrays |= {name: np.zeros((count, width * (name == "stats"))) for name in WIDE_ARRAYS}
        return Tree(**arrays, listed=np.empty(0, np.int32), listed_branch=np.empty(0, np.int32))

    @staticmethod
    def join(parts: Sequence[Tree]) -> Tree:
        """The nodes of every part in one set of arrays, each part's links still its own."""
        arrays = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(Tree)
        }
        sizes = np.array([len(part) for part in parts])
        listed = np.array([len(part.listed) for part in parts])
        arrays["first_child"] += np.repeat(ragged.offsets(sizes)[:-1], sizes)
        arrays["first_listed"] += np.repeat(ragged.offsets(listed)[:-1], sizes)
        return Tree(**arrays)

    def __len__(self) -> int:
        return len(self.feature)

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, field.name).nbytes for field in fields(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name), equal_nan=True)
            for field in fields(self)
        )

    def leaf_values(self, outputs: Sequence[slice] = (slice(None),)) -> np.ndarray:
        """What a row gets that ends at each node. `outputs` are each label's classes."""
        return self.values if self.values.shape[1] else class_shares(self.stats, outputs)

    def real_counts(self) -> np.ndarray:
        """Each node's training rows by class, or in all, with their own weights but no others."""
        return next(a for a in (self.counts, self.stats, self.weight[:, None]) if a.shape[1])

    def empty_leaves(self, arities: np.ndarray) -> np.ndarray:
        """For each node, the branches of a multiway split that no training row took."""
        return np.where(self._is_multiway(), arities[self.feature] - self.listed_count, 0)

    def can_answer(self) -> np.ndarray:
        """For each node, whether a row can end there: at a leaf, or at a split that it stops at."""
        return (self.feature < 0) | (self.missing == STOP) | self._is_multiway()

    def _is_multiway(self) -> np.ndarray:
        return (self.feature >= 0) & np.isnan(self.threshold) & (self.otherwise == STOP)

    def children(self, nodes: np.ndarray) -> np.ndarray:
        return ragged.spans(self.first_child[nodes], self.child_count[nodes])

    def levels(self, roots: Sequence[int] | np.ndarray = (0,)) -> Iterator[np.ndarray]:
        """The nodes at each depth, left to right."""
        level = np.asarray(roots)
        while len(level):
            yield level
            level = self.children(level)

    def parents(self) -> np.ndarray:
        """Each node's parent; -1 for the root."""
        nodes = np.arange(len(self))
        parents = np.full(len(self), -1)
        parents[self.children(nodes)] = np.repeat(nodes, self.child_count)
        return parents

    @property
    def depth(self) -> int:
        return sum(1 for _ in self.levels()) - 1

    def depths(self) -> np.ndarray:
        depths = np.zeros(len(self), np.int32)
        for depth, level in enumerate(self.levels()):
            depths[level] = depth
        return depths

    def reachable(self, roots: Sequence[int] | np.ndarray) -> np.ndarray:
        """The roots and all nodes below them, breadth first."""
        return np.concatenate(list(self.levels(roots)))

    def arrange(self, order: np.ndarray, roots: int) -> Tree:
        """The nodes that `reachable` gave for so many roots, numbered in that order."""
        arrays = {name: getattr(self, name).take(order, axis=0) for name in NODE_ARRAYS}
        kept = ragged.spans(arrays["first_listed"], arrays["listed_count"])
        arrays |= breadth_first_links(arrays["child_count"], arrays["listed_count"], roots)
        return Tree(**arrays, listed=self.listed[kept], listed_branch=self.listed_branch[kept])

    def subtrees(self, roots: Sequence[int] | np.ndarray) -> Tree:
        return self.arrange(self.reachable(roots), len(roots))

    def subtree(self, root: int = 0) -> Tree:
        """What can be reached from `root`, numbered breadth first: the form that is saved."""
        return self.subtrees([root])

    def cut(self, nodes: np.ndarray) -> Tree:
        """The same nodes, with the given ones made leaves. `subtree` drops what hung below."""
        arrays = {name: getattr(self, name).copy() for name in SPLIT_ARRAYS}
        for name, array in arrays.items():
            array[nodes] = NODE_ARRAYS[name][1]
        return replace(self, **arrays)


def class_shares(weights: np.ndarray, outputs: Sequence[slice]) -> np.ndarray:
    shares = np.empty_like(weights)
    for output in outputs:
        totals = weights[:, output].sum(axis=1, keepdims=True)
        shares[:, output] = weights[:, output] / np.where(totals > 0, totals, 1)
    return shares


def breadth_first_links(
    child_count: np.ndarray, listed_count: np.ndarray, roots: int = 1
) -> dict[str, np.ndarray]:
    return {
        "first_child": (ragged.offsets(child_count)[:-1] + roots).astype(np.int32),
        "first_listed": ragged.offsets(listed_count)[:-1],
    }


# Each array's type, and what it holds at a new leaf.
SPLIT_ARRAYS: dict[str, tuple[type, float]] = {
    "feature": (np.int32, LEAF),
    "threshold": (np.float64, np.nan),
    "first_child": (np.int32, 0),
    "child_count": (np.int32, 0),
    "missing": (np.int32, STOP),
    "saw_missing": (np.bool_, False),
    "otherwise": (np.int32, STOP),
    "first_listed": (np.int64, 0),
    "listed_count": (np.int32, 0),
    "gain": (np.float64, 0),
}
WIDE_ARRAYS = ("values", "stats", "counts")
NODE_ARRAYS = SPLIT_ARRAYS | {
    "rows": (np.int64, 0),
    "weight": (np.float64, 0),
    "values": (np.float64, 0),
    "stats": (np.float64, 0),
    "counts": (np.float64, 0),
    "impurity": (np.float64, 0),
}
