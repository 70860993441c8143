"""C4.5's pruning by estimated errors, with subtree raising."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.bins import Bins
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import Draw, TreeBatch
from dtree_spark.learn.growing import node_sums
from dtree_spark.learn.growing.growth import graft
from dtree_spark.learn.growing.subtrees import in_tasks
from dtree_spark.learn.histograms.stats_layout import ROWS, StatsLayout
from dtree_spark.learn.pruning import walks
from dtree_spark.learn.pruning.pruner import Pruner, cases
from dtree_spark.learn.pruning.recount import recount, with_new_branches, with_stats
from dtree_spark.learn.splitting.params import SLACK
from dtree_spark.model.router import RowAssignments
from dtree_spark.model.tree import SPLIT_ARRAYS, Tree

_MARGIN = 0.1 + SLACK  # the smaller tree wins unless it is worse by more than this
_FEW_ROWS = 1 << 15  # below this, dividing a subtree further saves less than it costs


def prune(tree: Tree, pruner: Pruner) -> Tree:
    trainer = pruner.trainer
    judge = ErrorBased(
        pruner.layout, trainer.table.bins, trainer.settings.confidenceFactor, pruner.case_scale
    )
    if trainer.settings.record.like_j48 and trainer.settings.subtreeRaising:
        return judge.with_raising(tree, trainer.table, pruner.grown_on, trainer.room())
    costs = judge.estimate(tree.stats)
    return tree.cut(walks.cheapest(tree, costs, np.zeros(len(tree)), _MARGIN)).subtree()


@dataclass(frozen=True)
class ErrorBased:
    """It travels to tasks, which the pruner cannot."""

    layout: StatsLayout
    bins: Bins
    confidence: float
    case_scale: float

    def estimate(self, stats: np.ndarray) -> np.ndarray:
        """The upper confidence limit of each node's errors as a leaf."""
        total, wrong = cases(stats, self.layout, self.case_scale)
        confidence = float(np.float32(self.confidence))  # as J48 holds it
        z = NormalDist().inv_cdf(1 - confidence)

        def limit(errors: np.ndarray) -> np.ndarray:
            rate = (errors + 0.5) / total
            spread = z * np.sqrt(rate * (1 - rate) / total + z * z / (4 * total * total))
            normal = total * (rate + z * z / (2 * total) + spread) / (1 + z * z / total)
            return np.where(errors + 0.5 >= total, np.maximum(total, errors), normal)

        with np.errstate(all="ignore"):
            spotless = total * (1 - confidence ** (1 / total))
            between = wrong + spotless + wrong * (limit(np.ones(len(total))) - 1 - spotless)
            return np.where(total > SLACK, np.where(wrong < 1, between, limit(wrong)), 0.0)

    def with_raising(self, tree: Tree, table: BinnedTable, draw: Draw, room: float) -> Tree:
        """Subtrees of up to `room` rows are pruned in tasks, and the nodes above them by passes."""
        room = min(room, max(_FEW_ROWS, table.rows / (4 * table.blocks.cores)))
        small = (tree.stats[:, ROWS] <= room) & (tree.child_count > 0)
        nodes = np.flatnonzero(small & ~np.append(small, False)[tree.parents()])
        done = tree.child_count == 0
        table.blocks.describe("pruning")
        if len(nodes):
            lower = tree.subtrees(nodes)

            def prune(mine: np.ndarray, block: Block, assigned: RowAssignments) -> Tree:
                piece = lower.subtrees(mine)
                counter = node_sums.in_memory(block, assigned, self.layout)
                return self._prune(piece, len(mine), piece.child_count == 0, counter)

            top = tree.cut(nodes)
            where = self.bins.splits(top), nodes, 0 * nodes, tree.stats[nodes, ROWS], room
            pieces = in_tasks(table, TreeBatch((draw,)), *where, prune)
            tree = graft(top, [(nodes[mine], piece) for mine, piece in pieces])
            done = np.append(top.child_count == 0, np.ones(len(tree) - len(top), bool))
        return self._prune(tree, 1, done, node_sums.on_table(table, draw, self.layout))

    def _prune(self, tree: Tree, roots: int, done: np.ndarray, count: node_sums.Counter) -> Tree:
        """In each round, every node whose children are done is replaced, raised or kept."""
        while True:
            order = tree.reachable(np.arange(roots))
            tree, done = tree.arrange(order, roots), done[order]
            as_leaf = self.estimate(tree.stats)
            tree, nodes, heaviest, kept = self._without_rows(tree, done, as_leaf)
            if not len(nodes):
                return tree.subtrees(np.arange(roots))
            trial = _raise_branches(tree, nodes, heaviest)
            lower = walks.below(trial, nodes)
            fresh = lower.copy()
            fresh[nodes] = True
            cuts = self.bins.splits(trial).threshold
            stats, new_branches = recount(trial, cuts, fresh, count, self.layout)
            stats[nodes] = tree.stats[nodes]
            own = np.bincount(new_branches.nodes, self.estimate(new_branches.stats), len(tree))
            leaves = lower & (trial.child_count == 0)
            own = own + np.bincount(np.flatnonzero(leaves), self.estimate(stats[leaves]), len(tree))
            if_raised = walks.roll_up(trial, own)[nodes]
            replaced = as_leaf[nodes] <= np.minimum(kept, if_raised) + _MARGIN
            raised = ~replaced & (if_raised <= kept + _MARGIN)
            changed = walks.below(trial, nodes[raised])
            changed[nodes[raised]] = True
            tree = _raise_branches(tree.cut(nodes[replaced]), nodes[raised], heaviest[raised])
            tree = with_stats(tree, np.where(changed[:, None], stats, tree.stats))
            done[nodes] = True
            done[changed] = tree.child_count[changed] == 0  # what was raised is pruned again
            if changed[new_branches.nodes].any():
                tree, origin = with_new_branches(
                    tree, new_branches.take(changed[new_branches.nodes])
                )
                done = np.append(done, True)[origin]

    def _without_rows(
        self, tree: Tree, done: np.ndarray, as_leaf: np.ndarray
    ) -> tuple[Tree, np.ndarray, np.ndarray, np.ndarray]:
        """Settle the nodes whose heaviest child is a leaf, where raising is the same as replacing.

        Returns the other nodes that are ready, their heaviest children and their subtrees' errors.
        """
        is_leaf, errors = tree.child_count == 0, walks.over_leaves(tree, as_leaf)
        while True:
            nodes = np.flatnonzero(~done)
            children, branches = tree.children(nodes), tree.child_count[nodes]
            if not len(nodes):
                return tree.cut(is_leaf), nodes, nodes, errors[nodes]
            starts, owner = ragged.offsets(branches)[:-1], ragged.owners(branches)
            ready = np.logical_and.reduceat(done[children], starts)
            weights = tree.weight[children]
            heavy = weights >= np.maximum.reduceat(weights, starts)[owner] - SLACK
            heaviest = np.maximum.reduceat(np.where(heavy, children, 0), starts)
            errors[nodes] = np.bincount(owner, errors[children])
            plain = nodes[ready & is_leaf[heaviest]]
            if not len(plain):
                return tree.cut(is_leaf), nodes[ready], heaviest[ready], errors[nodes[ready]]
            replaced = plain[as_leaf[plain] <= errors[plain] + _MARGIN]
            done[plain], is_leaf[replaced], errors[replaced] = True, True, as_leaf[replaced]


def _raise_branches(tree: Tree, nodes: np.ndarray, children: np.ndarray) -> Tree:
    """Each node takes over the split, and with it the children, of one of its children."""
    arrays = {name: getattr(tree, name).copy() for name in SPLIT_ARRAYS}
    for array in arrays.values():
        array[nodes] = array[children]
    return replace(tree, **arrays)
