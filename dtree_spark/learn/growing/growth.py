"""Trees while they grow. Their `stats` are in the layout of `stats_layout`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtree_spark.common import limits, ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.data import hashing
from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.stats_layout import WEIGHT
from dtree_spark.learn.splitting.chosen import ChosenSplits
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import LEAF, NODE_ARRAYS, SPLIT_ARRAYS, Tree

_LISTS = ("listed", "listed_branch")
_BLANKS = {name: blank for name, (_, blank) in NODE_ARRAYS.items()} | {"cut": np.nan}
_FIRST_ROOM = 128
_NODE_BYTES = Tree.leaves(1, 1).nbytes


class Roots(NamedTuple):
    """What growing needs to know of the nodes at which it starts."""

    stats: np.ndarray
    depth: np.ndarray
    path: np.ndarray  # a hash of the way here, which seeds the node's draws
    tree: np.ndarray  # its position among the trees that are grown together
    bounds: np.ndarray  # the least and the greatest value that it may predict

    def take(self, nodes: np.ndarray) -> Roots:
        return Roots(*(array[nodes] for array in self))


class Growth:
    """The nodes of one or more trees, the roots first, in arrays with room to spare."""

    def __init__(self, roots: Roots, bins: Bins) -> None:
        stats, self.bins, self.roots = roots.stats, bins, np.arange(len(roots.stats))
        self.size = self.listed_size = 0
        self._arrays: dict[str, np.ndarray] = vars(Tree.leaves(0, stats.shape[1])) | {
            "cut": np.empty(0),  # the threshold as a bin code
            "parent": np.empty(0, np.int32),
            "root": np.empty(0, np.int32),
        }
        self._arrays |= {name: getattr(roots, name)[:0] for name in Roots._fields[1:]}
        self._add_leaves(**roots._asdict(), parent=-1, root=self.roots)

    @staticmethod
    def of_trees(stats: np.ndarray, numbers: np.ndarray, params: GrowerParams) -> Growth:
        path, count = hashing.mix(hashing.mix(numbers, params.seed)), len(stats)
        bounds = np.tile([-params.value_limit, params.value_limit], (count, 1))
        places = np.zeros(count, np.int32), path, np.arange(count, dtype=np.int32)
        return Growth(Roots(stats, *places, bounds), params.bins)

    def as_roots(self, nodes: np.ndarray) -> Roots:
        return Roots(*(self[name][nodes] for name in Roots._fields))

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name][: self.listed_size if name in _LISTS else self.size]

    def tree(self) -> Tree:
        """A view of the nodes so far."""
        return Tree(**{name: self[name] for name in (*NODE_ARRAYS, *_LISTS)})

    def splits(self, first: int = 0) -> Splits:
        """For rows that are at the node `first` or further on."""
        feature = self["feature"].copy()
        feature[:first] = LEAF
        return Splits.of(self.tree(), threshold=self["cut"], feature=feature)

    def set_stats(self, nodes: np.ndarray, stats: np.ndarray) -> None:
        self["stats"][nodes], self["weight"][nodes] = stats, stats[:, WEIGHT]

    def split(self, nodes: np.ndarray, splits: ChosenSplits) -> None:
        arrays, branches = splits.arrays, splits.arrays["child_count"]
        for name, array in arrays.items():
            self[name][nodes] = array
        self["cut"][nodes] = self.bins.last_codes(arrays["feature"], arrays["threshold"])
        self["first_child"][nodes] = self.size + ragged.offsets(branches)[:-1]
        self["first_listed"][nodes] = self.listed_size + ragged.offsets(arrays["listed_count"])[:-1]
        added = slice(self.listed_size, self.listed_size + len(splits.listed))
        for name in _LISTS:
            if added.stop > len(self._arrays[name]):
                self._enlarge(name, added.stop)
            self._arrays[name][added] = getattr(splits, name)
        self.listed_size = added.stop
        parent = nodes.repeat(branches)
        self._add_leaves(
            splits.children,
            parent=parent,
            root=self["root"][parent],
            tree=self["tree"][parent],
            bounds=self["bounds"][parent],
            depth=self["depth"][parent] + 1,
            path=hashing.mix(self["path"][parent], ragged.spans(0 * branches, branches)),
        )

    def _add_leaves(self, stats: np.ndarray, **known: np.ndarray | int) -> None:
        check_nodes(self.size + len(stats), stats.shape[1])
        added = slice(self.size, self.size + len(stats))
        if added.stop > len(self._arrays["feature"]):
            for name in self._arrays.keys() - _LISTS:
                self._enlarge(name, added.stop)
        for name, filling in (known | {"stats": stats, "weight": stats[:, WEIGHT]}).items():
            self._arrays[name][added] = filling
        self.size = added.stop

    def _enlarge(self, name: str, least: int) -> None:
        """The spare places hold what a new leaf does."""
        kept = self[name]
        shape = max(least + len(kept), _FIRST_ROOM), *kept.shape[1:]
        self._arrays[name] = np.full(shape, _BLANKS.get(name, 0), kept.dtype)
        self._arrays[name][: len(kept)] = kept


def check_nodes(nodes: int, width: int) -> None:
    """Stop before growing what could not be loaded again."""
    most = limits.MODEL_BYTES // (_NODE_BYTES + 8 * (width - 1))
    if nodes > most:
        raise DTreeError(
            f"The tree has grown past {most:,} nodes, which with this label is the limit of "
            f"{limits.MODEL_BYTES >> 20:,} MB for a model.",
            "Lower maxDepth, or raise minInstancesPerNode.",
            kind="limit",
        )


def graft(top: Tree, pieces: Sequence[tuple[np.ndarray, Tree]]) -> Tree:
    """Replace nodes of `top` by the roots of pieces, whose first nodes are those roots."""
    check_nodes(len(top) + sum(len(piece) for _, piece in pieces), top.stats.shape[1])
    whole = Tree.join([top, *(piece for _, piece in pieces)])
    start = len(top)
    for nodes, piece in pieces:
        for name in (*SPLIT_ARRAYS, "stats", "weight"):
            array = getattr(whole, name)
            array[nodes] = array[start : start + len(nodes)]
        start += len(piece)
    return whole
