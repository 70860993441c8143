"""Folds, shares and bags are fair, and depend on the set of rows alone."""

import itertools

import numpy as np
import pandas as pd
import pytest

from dtree_spark import CARTClassifier, cross_validate
from dtree_spark.data import frames
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import ALL, Bag, Fold, Share
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark.evaluation import open_training
from tests.training import fit, large_table, saved

SIZES = [4000, 120_000]  # the rows of a small table are ranked, those of a large one hashed


def keyed(frame, **settings):
    """All rows in one block, each as a number that tells its content."""
    with open_training(frame, Settings.of(**settings)) as training:
        block = Block.stack(training.table.blocks.run(list))
    cells = np.c_[block.codes.matrix(), block.labels].astype(np.int64)
    return block, cells @ 1009 ** np.arange(cells.shape[1])


def patterns(rows):
    """Eight distinct rows, equally often."""
    frame = pd.DataFrame(itertools.product("pq", "uv", "xy"), columns=["a", "b", "label"])
    return frame.iloc[np.arange(rows) % 8]


@pytest.mark.parametrize("rows", SIZES)
def test_copies_of_a_few_rows_are_spread_over_folds_and_shares(rows):
    block, content = keyed(patterns(rows))
    folds = [Fold(ALL, True, 10, index) for index in range(10)]
    nested = [Fold(folds[3].other, True, 5, 0), Share(folds[0].other, True, 0.25)]
    for part in [*folds, Share(ALL, True, 0.34), *nested]:
        counts = np.unique(content[part.rows(block)], return_counts=True)[1]
        expected = rows / 8 * part.share
        assert len(counts) == 8
        assert np.abs(counts - expected).max() < 4 * expected**0.5
        both = np.concatenate([part.rows(block), part.other.rows(block)])
        np.testing.assert_array_equal(np.sort(both), part.within.rows(block))
    together = np.concatenate([fold.rows(block) for fold in folds])
    np.testing.assert_array_equal(np.sort(together), np.arange(rows))


def test_folds_of_a_small_table_are_even_and_stratified():
    block, _ = keyed(pd.DataFrame({"x": np.arange(203) / 2, "label": [1] * 20 + [0] * 183}))
    held = [block.labels[Fold(ALL, True, 10, index).rows(block)] for index in range(10)]
    assert {len(labels) for labels in held} == {20, 21}
    assert {int(labels.sum()) for labels in held} == {2}


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize(("rate", "bootstrap"), [(1.0, True), (0.3, True), (0.3, False)])
def test_copies_of_a_row_draw_their_weights_independently(rows, rate, bootstrap):
    block, content = keyed(patterns(rows))
    same = block.keys[content == content[0]]
    copies = np.array([Bag(ALL, tree, rate, bootstrap).copies(same) for tree in range(20)])
    assert copies.mean() == pytest.approx(rate, rel=0.06)
    assert copies.var(axis=1).mean() == pytest.approx(
        rate * (1 if bootstrap else 1 - rate), rel=0.08
    )
    assert np.abs(np.corrcoef(copies) - np.eye(20)).max() < 0.25


@pytest.mark.parametrize("rows", SIZES)
def test_draws_depend_on_the_seed_and_not_on_the_rows_places(rows, monkeypatch):
    frame = large_table(rows)[["coarse", "fine", "shop", "label"]]

    def drawn(frame, **settings):
        block, content = keyed(frame, **settings)
        draws = Fold(ALL, True, 10, 4), Share(ALL, True, 0.2), Bag(ALL, 3, 1.0, True)
        return [np.sort(content[draw.rows(block)]).tolist() for draw in draws]

    expected = drawn(frame)
    monkeypatch.setattr(frames, "local_cores", lambda: 7)
    assert drawn(frame.sample(frac=1, random_state=0), localMemoryInMB=0) == expected
    assert all(map(list.__ne__, drawn(frame, seed=2), expected, strict=True))


@pytest.mark.parametrize("rows", SIZES)
def test_a_group_stays_on_one_side(rows):
    group = np.random.default_rng(0).integers(200, size=rows)
    frame = pd.DataFrame({"g": group.astype(str), "x": group / 2, "label": np.arange(rows) % 2})
    block, _ = keyed(frame, groupCol="g")
    group = block.codes.column(0)
    fold = Fold(ALL, True, 5, 1)
    for part in (fold, Share(ALL, True, 0.3), Fold(fold.other, True, 5, 0)):
        held = set(group[part.rows(block)])
        assert len(held) == pytest.approx(200 * part.share, rel=0.4)
        assert held.isdisjoint(group[part.other.rows(block)])
    copies = pd.Series(Bag(ALL, 0, 1.0, True).copies(block.keys))
    assert copies.groupby(group).nunique().max() == 1


@pytest.mark.parametrize("rows", SIZES)
def test_a_few_large_groups_fill_every_fold(rows):
    frame = pd.DataFrame({"g": np.arange(rows) % 4, "x": np.arange(rows) % 7 / 2})
    frame["label"] = frame.x > 1
    result = cross_validate(CARTClassifier(groupCol="g", prune="none"), frame, 4)
    assert [fold["rows"] for fold in result["folds"]] == [rows // 4] * 4
    for seed in range(4):
        assert fit(frame, prune=None, groupCol="g", seed=seed).num_leaves == 2


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("prune", ["auto", "reduced-error"])
def test_pruning_loses_no_pattern_of_a_table_of_copies(rows, prune):
    frame = patterns(rows).rename(columns={"label": "c"})
    frame = frame.assign(label=frame.a + frame.b + frame.c)
    assert fit(frame, prune=prune).score(frame, frame.label) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"prune": "auto"},
        {"prune": "auto", "task": "regression", "groupCol": "shop"},
        {"prune": "reduced-error", "algorithm": "c45"},
        {"prune": None, "algorithm": "forest", "numTrees": 3},
        {"prune": None, "algorithm": "adaboost", "numTrees": 2},
    ],
    ids=str,
)
def test_a_large_tables_drawn_model_is_the_same_in_any_parts(settings, monkeypatch):
    frame = large_table(120_000, "task" in settings)
    settings |= {"maxDepth": 5, "weightCol": "w"}
    expected = saved(fit(frame, **settings))
    for cores, memory in [(11, 0), (3, 1)]:
        monkeypatch.setattr(frames, "local_cores", lambda cores=cores: cores)
        shuffled = frame.sample(frac=1, random_state=cores)
        assert saved(fit(shuffled, localMemoryInMB=memory, **settings)) == expected
