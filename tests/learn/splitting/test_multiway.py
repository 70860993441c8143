import itertools

import numpy as np
import pytest

from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.splitting.criteria.entropy import Entropy
from dtree_spark.learn.splitting.params import NO_SPLIT
from tests.learn.histograms.cases import Case, assert_close, ordered
from tests.learn.splitting.searches import Textbook, bits, c45_params, params_for, search

pytestmark = [
    pytest.mark.parametrize("kind", ["two classes", "four classes", "weights"]),
    pytest.mark.parametrize("missing", [0, 0.2]),
]


def assert_split(found, book, branches, gain, ratio):
    assert_close(found.gain, gain)
    if gain > NO_SPLIT:
        sides = np.select(branches, range(len(branches)), -1)
        spread = bits(np.array([book.share(sides == side) for side in np.unique(sides)]))
        assert_close(found.merit, gain / spread if ratio else gain)
        assert np.array_equal(found.sides, sides)


def categories(codes):
    return [codes == code for code in np.unique(codes[codes != MISSING])]


def test_id3_has_a_branch_for_each_category_and_a_last_for_missing_values(kind, missing):
    for seed, least in enumerate([1, 10, 13, 31] * 2):
        case = Case.of(kind, seed, 60, [5], missing)
        params, codes = params_for(case, Entropy, least, multiway=True), case.codes[:, 0]
        book, branches = Textbook(case, params), categories(codes)
        branches += [codes == MISSING] * bool(missing)
        assert_split(search(case, params), book, branches, book.gain(branches), ratio=False)


def test_c45_gains_on_the_known_categories_and_divides_by_the_spread_of_all(kind, missing):
    for seed, least in enumerate([2, 8, 12, 31] * 2):
        case = Case.of(kind, seed, 60, [5], missing)
        params = c45_params(case, least)
        book, branches = Textbook(case, params), categories(case.codes[:, 0])
        assert_split(search(case, params), book, branches, book.gain(branches), ratio=True)


@pytest.mark.parametrize("gap", [0.0, 15.0])
def test_c45_cuts_the_known_values_and_pays_for_the_cuts_that_it_tried(kind, missing, gap):
    splits = 0
    for seed, (rows, least) in enumerate(itertools.product([30, 200, 1000], [2, 12])):
        case = Case.of(kind, seed, rows, [ordered(12 if rows < 100 else 80)], missing)
        case = case.take(case.codes[:, 0] % 3 != 1)  # so some neighbours are two codes apart
        codes, weights = case.codes[:, 0].astype(int), case.row_weights()
        known = codes != MISSING
        tenth = min(weights[known].sum() / 10 / case.layout.values, 25)
        book = Textbook(case, c45_params(case, max(least, tenth)))
        cuts = [
            [known & (codes <= low), codes >= high]
            for low, high in itertools.pairwise(np.unique(codes[known]))
            if 10 * (high - low) > gap
        ]
        cuts = [cut for cut in cuts if all(map(book.is_large, cut))]
        best = max(cuts, key=book.gain, default=None)
        gain = book.gain(best) - np.log2(len(cuts)) / weights.sum() if cuts else 0
        found = search(case, c45_params(case, least, gap))
        assert_split(found, book, best, gain if gain > 0 else NO_SPLIT, ratio=True)
        splits += gain > 0
    assert splits
