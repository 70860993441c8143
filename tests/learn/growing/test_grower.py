"""Histogram subtraction: a child's histogram is its parent's less those of its siblings."""

from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.learn.growing import grower
from dtree_spark.learn.growing.growth import Growth
from dtree_spark.learn.growing.in_memory import MemoryRows
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.criteria.entropy import Entropy
from dtree_spark.learn.splitting.criteria.gini import Gini
from dtree_spark.learn.splitting.criteria.variance import Variance
from dtree_spark.model.router import RowAssignments
from tests.learn.histograms.cases import Case, assert_close, ordered
from tests.learn.splitting.searches import c45_params, params_for

COLUMNS = ordered(9), 4, ordered(20), 6
ALGORITHMS = {
    "cart": ("four classes", lambda case: params_for(case, Gini, 4)),
    "labels": ("two weighted labels", lambda case: params_for(case, Gini, 4)),
    "regression": ("two weighted targets", lambda case: params_for(case, Variance, 4)),
    "id3": ("two classes", lambda case: params_for(case, Entropy, 4, multiway=True)),
    "c45": ("weights", c45_params),
}
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


class Rows(MemoryRows):
    """Nodes of at least `least` rows get dense histograms."""

    def __init__(self, case, params, least, sparse=False):
        super().__init__(case.block(sparse), RowAssignments.at(0, np.arange(len(case))), params, 1)
        self.least, self.rows_counted = least, 0

    def wants_dense(self, rows):
        return rows >= self.least

    def count(self, growth, nodes, slots, size):
        self.rows_counted += growth["stats"][nodes, ROWS].sum()
        return super().count(growth, nodes, slots, size)


def prepared(algorithm, missing=0.1):
    kind, make_params = ALGORITHMS[algorithm]
    case = Case.of(kind, 1, 400, COLUMNS, missing)
    return case, replace(make_params(case), max_depth=8)  # wrong counts could split for ever


def grown(rows, budget=1 << 30):
    estimate = np.zeros((1, rows.params.layout.width))
    estimate[:, ROWS] = rows.block.height
    growth = Growth.of_trees(estimate, np.arange(1), rows.params)
    grower.grow(growth, rows, rows.params, budget, lambda _, nodes: np.zeros(len(nodes), bool))
    return growth.tree().subtree()


@every_algorithm
@pytest.mark.parametrize("least", [0, 30])
@pytest.mark.parametrize("missing", [0, 0.01])
def test_a_parent_less_the_siblings_is_the_child_to_the_last_bit(
    monkeypatch, algorithm, least, missing
):
    case, params = prepared(algorithm, missing)
    rows, split, sizes = Rows(case, params, least), grower._split, []

    def compared(growth, nodes, counted, *others):
        wanted = nodes[counted.slots >= 0]
        direct = MemoryRows.count(rows, growth, wanted, np.arange(len(wanted)), len(wanted))
        assert np.array_equal(counted.dense, direct)
        for node, sums in zip(wanted, counted.dense, strict=True):
            own = case.take(rows.assigned.rows[rows.assigned.nodes == node])
            if rows.assigned.fractions is None:
                assert_close(case.read(sums), own.histogram())
            sizes.append(len(own))
        split(growth, nodes, counted, *others)

    monkeypatch.setattr(grower, "_split", compared)
    grown(rows)
    if algorithm != "c45" or not missing:  # divided rows rule subtraction out
        assert rows.rows_counted < sum(sizes)


@every_algorithm
def test_the_tree_is_the_same_however_its_histograms_come_about(algorithm):
    case, params = prepared(algorithm)
    expected = grown(Rows(case, params, least=np.inf))
    shuffled = case.take(np.random.default_rng(2).permutation(len(case)))
    assert expected.depth >= 3
    assert grown(Rows(shuffled, params, least=0)) == expected
    assert grown(Rows(case, params, least=30, sparse=True)) == expected
    assert grown(Rows(case, params, least=0), 6 * grower.histogram_bytes(params)) == expected
