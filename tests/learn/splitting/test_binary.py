import itertools
from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.splitting.criteria.gini import Gini
from dtree_spark.learn.splitting.criteria.mllib import MLLIB_TWINS
from dtree_spark.learn.splitting.criteria.variance import Variance
from dtree_spark.learn.splitting.params import NO_SPLIT
from tests.learn.histograms.cases import Case, assert_close, ordered
from tests.learn.splitting.searches import CRITERIA, Textbook, params_for, search

every_criterion = pytest.mark.parametrize(("kind", "criterion"), CRITERIA)
LEAST_SIZES = [(1, 0), (14, 0), (1, 13.3), (31, 0)]  # in rows and in weight, of 60 rows


def cuts(codes):
    for top in np.unique(codes[codes != MISSING]):
        yield (codes <= top) & (codes != MISSING)
        yield codes <= top


def subsets(codes):
    _, *others = np.unique(codes)
    for size in range(len(others)):
        yield from (np.isin(codes, some) for some in itertools.combinations(others, size + 1))


def prefixes(case, column):
    """Of the categories in the order of their means."""
    codes, weights, values = case.codes[:, 0], case.row_weights(), case.row_values()[:, column]
    means = {
        code: np.average(values[codes == code], weights=weights[codes == code])
        for code in np.unique(codes)
    }
    order = sorted(means, key=means.get)
    return [np.isin(codes, order[:size]) for size in range(1, len(order))]


def assert_best(case, params, candidates):
    found, book = search(case, params), Textbook(case, params)
    assert_close(found.gain, book.best(candidates))
    if found.gain > NO_SPLIT:
        assert_close(book.gain([found.sides == 0, found.sides == 1]), found.gain)


@every_criterion
def test_a_node_has_the_impurity_of_its_rows(kind, criterion):
    case = Case.of(kind, 0)
    params = params_for(case, criterion)
    book, totals = Textbook(case, params), case.row_stats().sum(axis=0, keepdims=True)
    assert_close(params.impurity(totals), book.impurity(book.everything))


@every_criterion
@pytest.mark.parametrize("missing", [0, 0.25])
def test_a_threshold_is_the_best_of_all_with_missing_values_on_either_side(
    kind, criterion, missing
):
    for seed, least in enumerate(LEAST_SIZES * 2):
        case = Case.of(kind, seed, 60, [ordered(7)], missing)
        assert_best(case, params_for(case, criterion, *least), cuts(case.codes[:, 0]))


@every_criterion
def test_a_set_of_few_categories_is_the_best_of_all(kind, criterion):
    for seed, least in enumerate(LEAST_SIZES * 2):
        case = Case.of(kind, seed, 60, [5])
        assert_best(case, params_for(case, criterion, *least), subsets(case.codes[:, 0]))


@pytest.mark.parametrize("seed", [37, 146, 201])  # such tables are rare
def test_the_best_set_is_found_even_where_no_order_of_means_has_it(seed):
    case = Case.of("four classes", seed, 40, [7])
    params = params_for(case, Gini)
    assert_best(case, params, subsets(case.codes[:, 0]))
    orders = itertools.chain(*(prefixes(case, column) for column in range(4)))
    assert search(case, params).gain > Textbook(case, params).best(orders) + 1e-9


@every_criterion
def test_a_set_of_many_categories_is_the_best_cut_in_the_order_of_any_mean(kind, criterion):
    case = Case.of(kind, 1, 600, [25])
    orders = [prefixes(case, column) for column in range(case.layout.values)]
    assert_best(case, params_for(case, criterion), itertools.chain(*orders))


@pytest.mark.parametrize(
    ("kind", "criterion"), [pair for pair in CRITERIA if pair[0] in ("weights", "a target")]
)
def test_mllibs_arithmetic_finds_the_same_gains(kind, criterion):
    split = {"mllib": True, "mllib_subsets": 5 * (kind == "weights")}
    for seed, (column, candidates) in enumerate([(ordered(7), cuts), (5, subsets)] * 3):
        case = Case.of(kind, seed, 60, [column], missing=0)
        params = params_for(case, MLLIB_TWINS[criterion], split=split)
        assert_best(case, params, candidates(case.codes[:, 0]))


def of_rows(codes, labels):
    case = Case.of("two classes", 0, len(codes), [ordered(4)])
    return replace(case, codes=np.uint8([codes]).T, labels=np.uint8([labels]).T)


@pytest.mark.parametrize(
    ("codes", "labels", "sides"),
    [
        ([1, 2, 3, 4], [0, 1, 1, 0], [0, 1, 1, 1]),
        ([0, 0, 1, 2], [0, 1, 0, 1], [1, 1, 0, 1]),
    ],
)
def test_a_tie_goes_to_the_lowest_threshold_with_missing_values_on_the_right(codes, labels, sides):
    case = of_rows(codes, labels)
    assert search(case, params_for(case, Gini)).sides.tolist() == sides


def test_missing_values_can_be_a_side_of_their_own():
    case = of_rows([0, 0, 1, 2], [1, 1, 0, 0])
    assert search(case, params_for(case, Gini)).sides.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("column", [ordered(7), 7], ids=["ordered", "categorical"])
def test_equal_targets_gain_nothing_however_they_round(column):
    case = Case.of("two weighted targets", 0, 60, [column])
    case = replace(case, labels=np.tile([100.7, 1 / 3], (60, 1)))
    assert search(case, params_for(case, Variance)).gain == 0


def test_luck_gives_each_threshold_an_equal_chance():
    case = Case.of("two classes", 0, 60, [ordered(7)], missing=0)
    params = params_for(case, Gini, split={"random": True})
    for top in range(1, 7):
        found, left = search(case, params, luck=(top - 0.5) / 6), case.codes[:, 0] <= top
        assert np.array_equal(found.sides == 0, left)
        assert_close(found.gain, Textbook(case, params).best([left]))
