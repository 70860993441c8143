"""Counts a tree's nodes anew, for rows other than those that it was grown on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.growing.node_sums import Counter
from dtree_spark.learn.histograms.stats_layout import WEIGHT, StatsLayout
from dtree_spark.learn.pruning import walks
from dtree_spark.learn.splitting.chosen import share_out
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import BLEND, LEAF, NODE_ARRAYS, STOP, Tree


class BranchStats(NamedTuple):
    """Empty branches of multiway splits that now get rows."""

    nodes: np.ndarray
    codes: np.ndarray
    stats: np.ndarray

    def take(self, kept: np.ndarray) -> BranchStats:
        return BranchStats(self.nodes[kept], self.codes[kept], self.stats[kept])


def recount(
    tree: Tree, cuts: np.ndarray, fresh: np.ndarray, count: Counter, layout: StatsLayout
) -> tuple[np.ndarray, BranchStats]:
    """New statistics for the nodes marked `fresh`, which make up whole subtrees.

    `cuts` are the thresholds as codes. Where C4.5 divides a row, the shares come from the rows that
    are known there, so each such split on a path takes a pass of its own.
    """
    stats, unsettled, unknown = tree.stats.copy(), fresh & (tree.child_count > 0), fresh.copy()
    # Rows stop early where their way leads to nothing fresh.
    leads_there = walks.roll_up(tree, fresh.astype(np.int64)[:, None])[:, 0] > 0
    feature = np.where(leads_there, tree.feature, LEAF)
    on_the_way = np.zeros(len(tree), bool)
    on_the_way[tree.children(np.flatnonzero(leads_there & (tree.missing == BLEND)))] = True
    new_branches = [BranchStats(np.empty(0, np.int64), np.empty(0, np.int64), stats[:0])]
    while unknown.any() or unsettled.any():
        missing = np.where(unsettled & (tree.missing == BLEND), STOP, tree.missing)
        weight = np.where(leads_there | on_the_way, stats[:, WEIGHT], -1.0)
        ends = count(
            Splits.of(tree, feature=feature, threshold=cuts, missing=missing, weight=weight)
        )
        nodes, codes = ends.stops >> 32, ends.stops & 0xFFFFFFFF
        halts = (codes == MISSING) & unsettled[nodes] & (tree.missing[nodes] == BLEND)
        waiting = walks.below(tree, nodes[halts])
        totals = walks.roll_up(tree, ends.at_nodes)
        stats[unknown & ~waiting] = layout.read(totals[unknown & ~waiting])
        ready = unsettled[nodes] & ~waiting[nodes]
        stopped = BranchStats(nodes, codes, layout.read(ends.at_stops))
        new, lacking = stopped.take(ready & ~halts), stopped.take(ready & halts)
        unknown &= waiting
        unsettled &= waiting
        if len(lacking.nodes):
            children = tree.children(lacking.nodes)
            stats[children] = _divide(tree, lacking, layout.read(totals[children]), new, layout)
            unknown[children] = False
        new_branches.append(new.take(new.stats[:, WEIGHT] > 0))
    return stats, BranchStats(*map(np.concatenate, zip(*new_branches, strict=True)))


def _divide(
    tree: Tree, lacking: BranchStats, known: np.ndarray, new: BranchStats, layout: StatsLayout
) -> np.ndarray:
    """The children's statistics with their shares of `lacking`. `new` gets its shares in place."""
    sharing = np.flatnonzero(np.isin(new.nodes, lacking.nodes))
    owner = np.concatenate(
        [
            ragged.owners(tree.child_count[lacking.nodes]),
            lacking.nodes.searchsorted(new.nodes[sharing]),
        ]
    )
    order = np.argsort(owner, kind="stable")
    branches = np.concatenate([known, new.stats[sharing]])
    branches[order] = share_out(branches[order], np.bincount(owner), lacking.stats, layout)
    new.stats[sharing] = branches[len(known) :]
    return branches[: len(known)]


def with_stats(tree: Tree, stats: np.ndarray) -> Tree:
    return replace(tree, stats=stats, weight=stats[:, WEIGHT].copy())


def with_new_branches(tree: Tree, new_branches: BranchStats) -> tuple[Tree, np.ndarray]:
    """Give the new branches leaves. Also returns the node that each node is a copy of, or -1.

    Children must lie side by side, so whole families move to the end; renumber the tree after this.
    """
    parents = np.unique(new_branches.nodes)
    old = tree.children(parents)
    owner = np.concatenate([np.repeat(parents, tree.child_count[parents]), new_branches.nodes])
    # A multiway split's branches follow its list, and ID3's branch for missing values comes last.
    last = np.iinfo(np.int32).max
    branch = ragged.spans(0 * parents, tree.child_count[parents])
    is_listed = branch < tree.listed_count[owner[: len(old)]]
    old_codes = np.full(len(old), last)
    old_codes[is_listed] = tree.listed[(tree.first_listed[owner[: len(old)]] + branch)[is_listed]]
    lacks = new_branches.codes == MISSING
    codes = np.concatenate([old_codes, np.where(lacks, last, new_branches.codes)])
    order = np.lexsort((codes, owner))
    leaves = Tree.leaves(len(new_branches.nodes), tree.stats.shape[1])
    whole = Tree.join([tree, with_stats(leaves, new_branches.stats)])
    added = np.bincount(parents.searchsorted(new_branches.nodes[~lacks]), minlength=len(parents))
    whole.child_count[parents] += added
    whole.listed_count[parents] += added
    whole.missing[parents] += added * (tree.missing[parents] >= 0)
    met = new_branches.nodes[lacks]
    whole.missing[met], whole.saw_missing[met] = whole.child_count[met], True
    whole.child_count[met] += 1
    listed = whole.listed_count[parents]
    whole.first_child[parents] = len(whole) + ragged.offsets(whole.child_count[parents])[:-1]
    whole.first_listed[parents] = len(tree.listed) + ragged.offsets(listed)[:-1]
    families = np.append(old, np.arange(len(tree), len(whole)))[order]
    origin = np.append(np.arange(len(whole)), families)
    branches = ragged.spans(0 * listed, listed)
    return Tree(
        **{name: getattr(whole, name)[origin] for name in NODE_ARRAYS},
        listed=np.append(tree.listed, codes[order][codes[order] < last]).astype(np.int32),
        listed_branch=np.append(tree.listed_branch, branches).astype(np.int32),
    ), np.where(origin < len(tree), origin, -1)
