"""A table of counts against the rows that it stands for, and weights that are no counts."""

import itertools

import numpy as np
import pandas as pd
import pytest

from dtree_spark import DTreeError
from tests.training import fit


def shoppers(rows=6000, regression=False):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "visits": random.integers(12, size=rows),
            "town": random.choice(["Baku", "Lima", "Oslo", "Riga"], rows),
            "member": random.random(rows) < 0.4,
        }
    )
    chance = 0.15 + 0.4 * (frame.visits > 7) + 0.2 * (frame.town == "Lima")
    return frame.assign(label=random.binomial(5 if regression else 1, chance))


def counted(frame):
    return frame.value_counts().rename("n").reset_index()


def noisy_line(rows=1500):
    random = np.random.default_rng(2)
    frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.normal(size=rows)})
    return frame.assign(label=frame.x + random.normal(size=rows) > 0)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("cart", {"prune": "auto"}),
        ("cart", {"prune": "auto", "task": "regression"}),
        ("cart", {"minInstancesPerNode": 300, "minInstancesPerSplit": 900}),
        ("cart", {"prune": "auto", "localMemoryInMB": 0, "classWeight": "balanced"}),
        ("id3", {"prune": "reduced-error"}),
        ("c45", {"prune": None}),
        ("forest", {"prune": None, "numTrees": 5}),
        ("adaboost", {"prune": None, "numTrees": 3, "minInstancesPerNode": 50}),
    ],
    ids=str,
)
def test_counts_give_the_model_of_their_rows(algorithm, settings):
    rows = shoppers(regression="task" in settings)
    expected, found = (
        fit(rows, algorithm, **settings),
        fit(counted(rows), algorithm, weightCol="n", **settings),
    )
    assert found.model.trees == expected.model.trees
    assert found.oob_score == expected.oob_score
    assert found.num_leaves > 1


@pytest.mark.parametrize("algorithm", ["cart", "c45", "forest"])
def test_counts_of_trillions_keep_their_sizes(algorithm):
    counts = counted(shoppers()).eval("n = n * 1_000_000_000")
    few = {"numTrees": 3} if algorithm == "forest" else {}
    found = fit(counts, algorithm, weightCol="n", prune=None, minInstancesPerNode=5 * 10**11, **few)
    nodes = found.nodes()
    assert nodes.rows[0] == pytest.approx(6e12, rel=0.01)
    assert nodes.rows[nodes.feature.isna()].nlargest(2).min() >= 5e11
    assert nodes.feature[0] in ("visits", "town")


@pytest.mark.parametrize("total", [1, 1e6, 1e12])
@pytest.mark.parametrize(
    ("algorithm", "prune"), [("cart", None), ("c45", None), ("cart", "pessimistic")]
)
def test_the_scale_of_amounts_does_not_switch_pruning_off(algorithm, prune, total):
    frame, amounts = noisy_line(), np.random.default_rng(3).lognormal(size=1500) + 0.5
    amounts *= total / amounts.sum()
    weighed = frame.assign(w=amounts.round() if total > 1 else amounts)
    found = fit(weighed, algorithm, prune=prune, weightCol="w")
    usual = fit(frame.assign(w=amounts / amounts.mean()), algorithm, prune=prune, weightCol="w")
    assert 2 <= found.num_leaves <= 1.2 * usual.num_leaves


@pytest.mark.parametrize("features", [["day", "shop"], ["day"]])
def test_whole_amounts_on_coarse_features_are_no_counts(features):
    random = np.random.default_rng(4)
    frame = pd.DataFrame({"day": np.arange(1200) // 30, "shop": np.arange(1200) % 30})
    frame = frame.assign(label=random.random(1200) < 0.5, w=random.integers(100, 900, 1200))
    assert fit(frame, prune=None, weightCol="w", featureCols=features).num_leaves < 10


def test_the_user_can_say_what_the_weights_are():
    frame = noisy_line(200).assign(w=3)
    assert fit(frame, weightCol="w").nodes().rows[0] == 200
    assert fit(frame, weightCol="w", frequencyWeights=True).nodes().rows[0] == 600
    counts = counted(shoppers())
    assert fit(counts, weightCol="n", frequencyWeights=False).nodes().rows[0] == len(counts)
    with pytest.raises(DTreeError, match="'w' holds fractions"):
        fit(frame.assign(w=1.5), weightCol="w", frequencyWeights=True)


def test_c45_ends_under_a_huge_class_weight():
    assert (
        fit(noisy_line(300), "c45", prune=None, classWeight={True: 1e13, False: 2e13}).num_leaves
        > 1
    )


def test_a_grid_of_counts_is_one_even_if_its_label_has_no_noise():
    grid = pd.DataFrame(itertools.product("abc", repeat=5), columns=list("pqrst"))
    grid = grid.assign(label=(grid.q == grid.r) & (grid.p == "a") | (grid.s == grid.t), n=80)
    assert fit(grid, prune=None, weightCol="n").score(grid, grid.label) == 1


def test_c45_prunes_alike_under_fractional_weights_of_any_larger_scale():
    frame, weights = noisy_line(), np.random.default_rng(5).uniform(0.5, 1.5, 1500)
    sizes = {
        fit(frame.assign(w=weights * k), "c45", prune=None, weightCol="w").num_leaves
        for k in (2, 4.9, 50)
    }
    assert len(sizes) == 1
