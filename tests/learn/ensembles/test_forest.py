import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score

import dtree_spark as dt
from dtree_spark.common import limits
from dtree_spark.data import frames
from dtree_spark.data.draws import ALL, Bag
from dtree_spark.model.model import Model
from dtree_spark.predictor import Predictor
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark.evaluation import open_training
from tests.training import fit, random_table, saved

TASKS = ["classification", "regression"]


def forest(frame, **settings):
    return fit(frame, "forest", prune=None, **settings)


def table(task, rows=400, **options):
    frame = random_table(1, rows, 0 if task == "regression" else 3, **options)
    return frame.assign(w=np.random.default_rng(0).uniform(0.5, 3, rows))


def members(predictor):
    model = predictor.model
    return [Predictor(Model("cart", model.features, model.labels, (t,))) for t in model.trees]


def answers(predictor, frame):
    return predictor.predict_proba(frame) if predictor.classes else predictor.predict(frame)


def bags(frame, count, **settings):
    """How often each tree draws each row."""
    with open_training(frame, Settings.of(algorithm="forest", **settings)) as training:
        (block,) = training.table.blocks.run(list)
    return [Bag(ALL, tree, 1.0, True).copies(block.keys) for tree in range(count)]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("more", [{}, {"weightCol": "w"}, {"maxLeafNodes": 9}], ids=str)
@pytest.mark.parametrize("features", ["auto", "all"])
def test_one_tree_of_all_rows_and_features_is_carts(task, more, features):
    frame, settings = table(task, missing=0.1, shops=30), {"task": task} | more
    alone = forest(frame, numTrees=1, bootstrap=False, featureSubsetStrategy=features, **settings)
    assert alone.model.trees == fit(frame, **settings).model.trees
    assert alone.oob_score is None


@pytest.mark.parametrize("task", TASKS)
def test_a_member_is_carts_tree_of_its_bag(task):
    frame, settings = table(task).drop(columns=["colour", "shop"]), {"task": task, "maxDepth": 4}
    grown = forest(frame, numTrees=3, featureSubsetStrategy="all", **settings)
    for member, copies in zip(members(grown), bags(frame, 3, task=task), strict=True):
        expected = fit(frame.loc[frame.index.repeat(copies)], **settings)
        assert member.to_text() == expected.to_text()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "more", [{}, {"bootstrap": False, "subsamplingRate": 0.5}, {"splitter": "random"}], ids=str
)
def test_the_forest_is_the_same_wherever_it_grows(task, more, monkeypatch):
    frame = table(task, missing=0.1)
    settings = {"task": task, "numTrees": 7, "weightCol": "w", "maxDepth": 5} | more
    expected = forest(frame, **settings)
    assert len({member.to_text() for member in members(expected)}) == 7
    assert forest(frame, seed=2, **settings).model.trees != expected.model.trees
    for cores, memory in [(1, {"maxMemoryInMB": 1}), (5, {"localMemoryInMB": 0})]:
        monkeypatch.setattr(frames, "local_cores", lambda cores=cores: cores)
        shuffled = frame.sample(frac=1, random_state=cores)
        assert saved(forest(shuffled, **settings, **memory)) == saved(expected)


@pytest.mark.parametrize(
    "settings",
    [{}, {"task": "regression"}, {"thresholds": [0.8, 0.1, 0.1]}, {"classWeight": {"c1": 4}}],
    ids=str,
)
def test_the_out_of_bag_score_is_that_of_the_trees_that_left_each_row_out(settings):
    frame = table(settings.get("task"), missing=0.1)
    settings = settings | {"weightCol": "w", "minInstancesPerNode": 5}
    grown = forest(frame, numTrees=5, **settings)
    out = np.array(bags(frame, 5, **settings)) == 0
    each = np.array([answers(member, frame).reshape(400, -1) for member in members(grown)])
    voted = out.any(axis=0)
    means = (each * out[..., None]).sum(axis=0)[voted] / out.sum(axis=0)[voted, None]
    if grown.classes:
        best = (means / settings.get("thresholds", 1)).argmax(axis=1)
        predicted, score = np.array(grown.classes)[best], accuracy_score
    else:
        predicted, score = means, r2_score
    expected = score(frame.label[voted], predicted, sample_weight=frame.w[voted])
    assert grown.oob_score == pytest.approx(expected)


@pytest.mark.parametrize("task", TASKS)
def test_it_predicts_as_well_as_scikit_learns(task):
    frame = table(task, 3000).drop(columns="w")
    x, y = pd.get_dummies(frame.drop(columns="label")), frame.label
    kind = RandomForestRegressor if task == "regression" else RandomForestClassifier
    theirs = kind(30, random_state=0).fit(x[:1500], y[:1500]).score(x[1500:], y[1500:])
    grown = forest(frame[:1500], task=task, numTrees=30)
    assert grown.score(frame[1500:], y[1500:]) > theirs - 0.02
    assert grown.oob_score == pytest.approx(theirs, abs=0.05)


@pytest.mark.parametrize("task", TASKS)
def test_a_saved_forest_answers_with_the_mean_of_its_trees(task, tmp_path):
    frame = table(task, missing=0.1)
    grown = forest(frame, task=task, numTrees=4)
    grown.save(tmp_path / "forest.json")
    loaded = dt.load(tmp_path / "forest.json")
    expected = np.mean([answers(member, frame) for member in members(grown)], axis=0)
    np.testing.assert_allclose(answers(loaded, frame), expected, atol=1e-6)
    np.testing.assert_array_equal(answers(loaded, frame), answers(grown, frame))
    assert (loaded.oob_score, loaded.to_text(3)) == (grown.oob_score, grown.to_text(3))
    assert sum(loaded.feature_importances.values()) == pytest.approx(1)
    assert "Out-of-bag" in loaded.to_html()


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_every_tree_of_a_tiny_table_has_rows(rows):
    frame = pd.DataFrame({"x": np.arange(rows) / 2, "label": np.arange(rows) % 2})
    grown = forest(frame, numTrees=20, subsamplingRate=0.3)
    np.testing.assert_allclose(grown.predict_proba(frame).sum(axis=1), 1)


def test_a_forest_too_large_is_refused_after_its_first_trees(monkeypatch, caplog):
    monkeypatch.setattr(limits, "MODEL_BYTES", 1 << 20)
    caplog.set_level(logging.INFO, "dtree_spark")
    with pytest.raises(dt.DTreeError, match=r"numTrees, maxDepth.*minInstancesPerNode"):
        forest(table("classification"), numTrees=1000)
    assert "trees grown" not in caplog.text
    assert len(forest(table("classification"), numTrees=200, maxDepth=2).model.trees) == 200


def test_one_members_reasons_do_not_pass_for_the_forests():
    frame = random_table(0, 100)
    three = dt.ForestClassifier(numTrees=3).fit(frame).predictor
    row = frame.iloc[0].to_dict()
    assert three.explain(row, tree=2)
    assert three.rules(tree=0)
    assert three.explain(row) not in [three.explain(row, tree) for tree in range(3)]
    with pytest.raises(dt.DTreeError, match="comes from 3 trees"):
        three.rules()


def test_the_out_of_bag_score_follows_the_costs():
    frame = pd.DataFrame({"x": 1, "label": ["ok"] * 80 + ["fraud"] * 20})
    forest = dt.ForestClassifier(numTrees=30, costs={"fraud": {"ok": 50}}).fit(frame)
    assert forest.predictor.oob_score == 0.2
