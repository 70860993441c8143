from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.learn.histograms import dense
from dtree_spark.model.router import RowAssignments
from tests.learn.histograms.cases import LAYOUTS, Case, assert_close

every_layout = pytest.mark.parametrize("kind", LAYOUTS)
both_forms = pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
NODES = np.random.default_rng(0).choice([0, 1, 3], 200)  # node 2 has no rows


@every_layout
@both_forms
def test_a_histogram_is_the_sum_of_its_rows(kind, sparse):
    case = Case.of(kind, 1)
    for node, sums in enumerate(case.counted(NODES, 4, sparse).dense):
        assert_close(case.read(sums), case.take(node == NODES).histogram())


@every_layout
@both_forms
def test_no_bit_depends_on_the_order_the_blocks_or_the_form_of_the_rows(kind, sparse):
    case = Case.of(kind, 2)
    blocks = np.split(np.random.default_rng(2).permutation(len(case)), [0, 1, 14, 120])
    in_blocks = sum(case.take(rows).counted(NODES[rows], 4, sparse).dense for rows in blocks)
    assert np.array_equal(in_blocks, case.counted(NODES, 4).dense)


@every_layout
@both_forms
def test_nodes_that_share_a_slot_add_up_and_those_without_one_are_left_out(kind, sparse):
    case = Case.of(kind, 3)
    apart = case.counted(NODES, 4).dense
    [together] = case.counted(NODES, 4, sparse, slots=[0, -1, 0, 0]).dense
    assert np.array_equal(together, apart[0] + apart[3])


@pytest.mark.parametrize("kind", ["weights", "two weighted targets"])
def test_a_part_of_a_row_counts_as_a_row_with_that_part_of_the_weight(kind):
    case, random = Case.of(kind, 4), np.random.default_rng(4)
    rows, fractions = random.integers(len(case), size=300, dtype=np.int32), random.random(300)
    assigned = RowAssignments.at(0, rows)._replace(fractions=fractions)
    grouped = dense.GroupedRows.of(case.block(), assigned, np.array([0, 300]), case.layout)
    sums = np.zeros((1, case.bins.starts[-1] * case.layout.channels), np.int64)
    dense.count(grouped, np.arange(1), case.bins, sums)
    parts = replace(case.take(rows), weights=case.weights[rows] * fractions)
    assert_close(case.read(sums), parts.histogram())


def test_weights_far_below_the_heaviest_keep_their_digits():
    case = Case.of("weights", 5)
    case = replace(case, weights=case.weights * 1e-15)
    found = case.read(case.counted(0 * NODES, 1).dense)
    np.testing.assert_allclose(found, case.histogram(), rtol=1e-10)


@pytest.mark.parametrize("divided", [False, True])
def test_grouping_is_a_stable_sort_that_drops_the_nodes_without_a_group(divided):
    random, group_of = np.random.default_rng(6), np.array([2, -1, 1, 0], np.int32)
    rows, fractions = random.permutation(200).astype(np.int32), random.random(200)
    assigned = RowAssignments(rows, NODES.astype(np.int32), fractions if divided else None)
    found, bounds = dense.group(assigned, group_of, 3)
    groups = [np.flatnonzero(group_of[NODES] == group) for group in range(3)]
    np.testing.assert_equal(tuple(found), tuple(assigned.take(np.concatenate(groups))))
    assert bounds.tolist() == [0, *np.cumsum([len(group) for group in groups])]
