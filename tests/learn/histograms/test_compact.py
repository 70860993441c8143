import numpy as np
import pytest

from dtree_spark.learn.histograms import compact
from dtree_spark.learn.histograms.stats_layout import ROWS
from tests.learn.histograms.cases import LAYOUTS, Case, assert_close, ordered

every_layout = pytest.mark.parametrize("kind", LAYOUTS)
both_forms = pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
# From no rows to more than a tile, since the way to list codes depends on how many there are.
NODES = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [1, 600, 0, 12, 87]))
FROM_ROWS, FROM_SLOTS, MIXED = [-1] * 5, range(5), [1, -1, -1, 0, -1]


def pairs(case, features, sparse=False, slots=FROM_ROWS, nodes=NODES):
    """The codes and statistics of each node's features."""
    counted, found = case.counted(nodes, 5, sparse, slots), []
    for chunk in compact.compact(counted, features, case.bins, case.layout):
        assert chunk.first == len(found)
        cells = np.split(np.arange(len(chunk.codes)), chunk.bounds[1:-1])
        found += [(chunk.codes[some], chunk.stats[some]) for some in cells]
    return found


def drawn(case, count):
    features = np.tile(np.arange(case.bins.width), (5, 1))
    return np.random.default_rng(1).permuted(features, axis=1)[:, :count]


def assert_like_rows(case, features, found):
    histograms = [case.take(node == NODES).histogram() for node in range(5)]
    for ((node, _), feature), (codes, stats) in zip(np.ndenumerate(features), found, strict=True):
        expected = histograms[node][case.bins.starts[feature] : case.bins.starts[feature + 1]]
        assert codes.tolist() == np.flatnonzero(expected[:, ROWS]).tolist()
        assert_close(stats, expected[codes])


@every_layout
@both_forms
def test_it_lists_the_codes_that_occur_with_the_sums_of_their_rows(kind, sparse):
    case = Case.of(kind, 1, len(NODES))
    features = drawn(case, 4)
    assert_like_rows(case, features, pairs(case, features, sparse))


@every_layout
@both_forms
def test_no_bit_depends_on_the_order_of_rows_or_on_which_nodes_have_slots(kind, sparse):
    case, order = Case.of(kind, 2, len(NODES)), np.random.default_rng(2).permutation(len(NODES))
    features = drawn(case, 5)
    expected = pairs(case, features, slots=FROM_SLOTS)
    for slots in FROM_ROWS, MIXED:
        found = pairs(case.take(order), features, sparse, slots, NODES[order])
        np.testing.assert_equal(found, expected)


@both_forms
@pytest.mark.parametrize("numbers", [0, 100, 1000])
def test_a_chunk_may_end_within_a_node(monkeypatch, sparse, numbers):
    case = Case.of("weights", 3, len(NODES))
    features = drawn(case, 5)
    monkeypatch.setattr(compact, "_COMPACT_NUMBERS", numbers)
    assert_like_rows(case, features, pairs(case, features, sparse, MIXED))


@pytest.mark.parametrize("values", [63, 64, 4095, 4096, 9000])
def test_codes_are_found_in_every_word_of_the_marks(values):
    case = Case.of("two classes", 4, len(NODES), columns=[ordered(values), 3])
    case.codes[::7, 0] = values
    features = drawn(case, 2)
    assert_like_rows(case, features, pairs(case, features))
