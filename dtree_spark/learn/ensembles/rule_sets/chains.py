"""A rule as a model holds it: a chain of splits, each of which sends failing rows to a leaf."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import TreeBatch
from dtree_spark.learn.ensembles.rule_sets.candidates import Candidate
from dtree_spark.learn.pruning import measures, walks
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.learn.pruning.recount import with_stats
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.router import RowAssignments
from dtree_spark.model.tree import Tree, breadth_first_links


def covering_leaf(rule: Candidate) -> int:
    return 2 * len(rule.conditions) - 1 + (rule.conditions[-1].above is not None)


def count(rules: Sequence[Candidate], pruner: Pruner) -> tuple[list[Tree], Tree]:
    """In one pass, each rule's chain with its statistics, and a leaf of the rows of no rule."""
    table, layout, batch = pruner.trainer.table, pruner.layout, TreeBatch((pruner.draw,))
    trees = [*(_chain(rule, table.bins.categorical) for rule in rules), Tree.leaves(1, 0)]
    starts = ragged.offsets(np.array(list(map(len, trees))))
    ways = [(table.bins.splits(trees[at]), covering_leaf(rule)) for at, rule in enumerate(rules)]

    def task(blocks: Iterator[Block]) -> Iterator[tuple[int, np.ndarray]]:
        sums = np.zeros((starts[-1], layout.channels), np.int64)
        for block in blocks:
            rows = batch.draws[0].rows(block)
            is_left = np.ones(len(rows), bool)
            for start, (splits, leaf) in zip(starts, ways, strict=False):
                [ended] = batch.route(splits, block)
                layout.add_rows(block, ended, start + ended.nodes, sums)
                is_left &= ended.nodes != leaf
            left = RowAssignments.at(len(sums) - 1, rows[is_left])
            layout.add_rows(block, left, left.nodes, sums)
        yield 0, sums

    table.blocks.describe("counting the rows of each rule")
    ends = np.split(table.aggregate(task, np.add)[0], starts[1:-1])
    *counted, rest = (
        with_stats(tree, layout.read(walks.roll_up(tree, sums)))
        for tree, sums in zip(trees, ends, strict=True)
    )
    return counted, rest


def finish(chain: Tree, rule: Candidate | None, params: GrowerParams) -> Tree:
    values = np.zeros((len(chain), params.layout.values))
    if rule:
        values[covering_leaf(rule), rule.target] = 1
    return params.finish(replace(chain, values=values, gain=measures.gains(chain, params)))


def _chain(rule: Candidate, categorical: np.ndarray) -> Tree:
    chain, node = Tree.leaves(2 * len(rule.conditions) + 1, 0), 0
    listed: list[int] = []
    branches: list[int] = []
    for depth, condition in enumerate(rule.conditions):
        onwards = int(condition.above is not None)
        chain.feature[node], chain.child_count[node] = condition.feature, 2
        chain.missing[node] = 1 - onwards
        if categorical[condition.feature]:
            chain.listed_count[node] = len(condition.codes)
            chain.otherwise[node] = not condition.negated
            listed += condition.codes
            branches += [int(condition.negated)] * len(condition.codes)
        else:
            chain.threshold[node] = condition.above if onwards else condition.up_to
        node = 2 * depth + 1 + onwards
    return replace(
        chain,
        **breadth_first_links(chain.child_count, chain.listed_count),
        listed=np.array(listed, np.int32),
        listed_branch=np.array(branches, np.int32),
    )
