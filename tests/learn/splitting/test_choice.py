from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.histograms import compact
from dtree_spark.learn.splitting.choice import best_splits
from dtree_spark.learn.splitting.criteria.gini import Gini
from dtree_spark.learn.splitting.params import NO_SPLIT, SearchedNodes
from tests.learn.histograms.cases import Case, assert_close, ordered
from tests.learn.splitting.searches import CRITERIA, c45_params, params_for, search

COLUMNS = ordered(9), 4, ordered(30), 6, 12
NODES = np.arange(600) % 12


def chosen(case, params, nodes=NODES, threads=1):
    """The arrays of the splits, with the nodes that have them and their children."""
    size = nodes.max() + 1
    totals = np.array([case.row_stats()[nodes == node].sum(axis=0) for node in range(size)])
    counted, searched = case.counted(nodes, size), SearchedNodes.free(totals)
    parts = [
        splits.arrays | {"node": split, "children": splits.children, "listed": splits.listed}
        for split, splits in best_splits(counted, searched, params, threads)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def each_feature(case, make_params):
    for feature, column in enumerate(COLUMNS):
        alone = replace(case, bins=case.bins.of([column]), codes=case.codes[:, [feature]])
        yield search(alone, make_params(alone))


@pytest.mark.parametrize(("kind", "criterion"), CRITERIA)
def test_each_node_takes_its_best_feature_and_its_children_are_the_sides(kind, criterion):
    case = Case.of(kind, 1, len(NODES), COLUMNS)
    found = chosen(case, params_for(case, criterion))
    for node in range(12):
        own = case.take(node == NODES)
        scores = list(each_feature(own, lambda alone: params_for(alone, criterion)))
        feature = np.argmax([round(score.gain, 12) for score in scores])
        gain, _, sides = scores[feature]
        assert found["feature"][node] == feature
        assert_close(found["gain"][node], gain)
        children = [own.row_stats()[sides == side].sum(axis=0) for side in (0, 1)]
        assert_close(found["children"][2 * node : 2 * node + 2], children)


def test_c45_takes_the_best_ratio_among_the_gains_of_at_least_the_average():
    overruled = 0
    for seed in range(4):
        case = Case.of("four classes", seed, len(NODES), COLUMNS, missing=0)
        found = chosen(case, c45_params(case))
        for node, feature in zip(range(12), found["feature"], strict=True):
            scores = each_feature(case.take(node == NODES), c45_params)
            gains, ratios = np.array([score[:2] for score in scores]).T
            good = gains >= gains[gains > NO_SPLIT].mean() - 0.001
            assert feature == np.where(good, ratios, 0).argmax()
            overruled += feature != ratios.argmax()
    assert overruled


def test_no_split_depends_on_the_order_of_rows_the_chunks_or_the_threads(monkeypatch):
    case = Case.of("four classes", 2, len(NODES), COLUMNS)
    params, order = params_for(case, Gini), np.random.default_rng(2).permutation(len(NODES))
    expected = chosen(case, params)
    monkeypatch.setattr(compact, "_COMPACT_NUMBERS", 60)
    np.testing.assert_equal(chosen(case.take(order), params, NODES[order], threads=2), expected)


def test_of_equal_features_the_first_is_taken():
    case = Case.of("weights", 3, len(NODES), [ordered(9)] * 2, missing=0)
    case.codes[:, 1] = 10 - case.codes[:, 0]  # mirrored, so that its sums round differently
    assert not chosen(case, params_for(case, Gini))["feature"].any()


@pytest.mark.parametrize(("rule", "threshold"), [("middle", 45), ("value", 40), ("lowest", 20)])
@pytest.mark.parametrize("side", [0, 1])
def test_a_threshold_lies_in_the_gap_and_missing_values_join_their_like(rule, threshold, side):
    case = Case.of("two classes", 0, 5, [ordered(9)])
    codes, labels = np.uint8([[1, 2, 7, 9, MISSING]]).T, np.uint8([[0, 0, 1, 1, side]]).T
    case = replace(case, codes=codes, labels=labels)
    found = chosen(case, params_for(case, Gini, threshold=rule), np.zeros(5, int))
    assert (found["threshold"][0], found["missing"][0]) == (threshold, side)
