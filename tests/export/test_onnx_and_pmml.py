import datetime as dt
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dtree_spark import DTreeError, Predictor
from dtree_spark.export import inputs
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from tests.export import runtimes
from tests.training import fit, random_table
from tests.views import trees
from tests.views.trees import AWKWARD, predictor, random_model, random_rows, split, summed

# No feature can be binary, and ONNX takes an empty text for a missing one.
COLUMNS = {c: v for c, v in trees.COLUMNS.items() if c.type not in ("binary", "string")}
COLUMNS[Column("<shop>", "string", AWKWARD[:-1])] = None
ROWS = random_rows(150).drop_columns("raw")
ROWS = ROWS.filter([shop != "" for shop in ROWS["<shop>"].to_pylist()])
THREE = Column("y", "int", (3, 5, 8))
NEW = pa.Table.from_pandas(random_table(2, 150, 3, 0.2, shops=15))


@pytest.fixture(scope="module", params=["reference", "onnxruntime", "jpmml"])
def run(request):
    with getattr(runtimes, request.param)() as run:
        yield run


def model(seed, algorithm="cart", depth=4, **rest):
    return random_model(seed, algorithm, depth, columns=COLUMNS, **rest)


def check(run, models, rows=ROWS, tolerance=0):
    for each in models:
        predicted, *shares = run(each, rows)
        if each.classes:
            assert predicted.tolist() == each.predict(rows).tolist()
            np.testing.assert_allclose(*shares, each.predict_proba(rows), rtol=tolerance)
        else:
            np.testing.assert_allclose(predicted, each.predict(rows), rtol=tolerance)


@pytest.mark.parametrize("algorithm", ["cart", "id3", "mllib", "c45"])
def test_random_trees_answer_as_the_predictor(run, algorithm):
    models = [model(seed, algorithm, 3) for seed in range(12)]
    models += [model(1, algorithm, 0), model(2, algorithm, 3, thresholds=(0.5, 0.0, 0.5))]
    check(run, models, tolerance=1e-14)


def test_votes_and_their_ties_go_as_in_the_predictor(run):
    models = [
        model(1, "forest", 2, trees=6),
        model(3, "forest", 2, trees=3, thresholds=(0.2, 0.0, 0.8)),
        model(4, "adaboost", 2, trees=3, aggregation=Aggregation("vote", (0.3, 0.1, 0.2))),
        model(4, "adaboost", 2, aggregation=Aggregation("vote", (0.3,))),
        model(5, "mllib", 2, trees=4, aggregation=Aggregation("vote")),
        model(2, "forest", 2, trees=3, label=Column("y")),
        model(1, "id3", label=Column("y")),
    ]
    ordered = np.sort(models[4].predict_proba(ROWS))
    assert (ordered[:, -1] == ordered[:, -2]).any()
    check(run, [*models, *(model(seed, "id3", 2, trees=4) for seed in range(6))], tolerance=1e-15)


def test_every_link_and_decision_answers_as_the_predictor(run):
    base, costs = (0.1, -0.2, 0.3), {3: {5: 4.1, 8: 2.3}, 8: {3: 0.3, 8: 0.2}}
    given = [
        ("identity", (2.5,), 1),
        ("log", (-0.5,), 3, None, 0.01),
        ("logit", (0.3,), 1, trees.YES_NO, 0.01),
        ("half-logit", (0.0,), 3, trees.YES_NO, 0.01, (0.2, 0.8)),
        ("softmax", base, 6, THREE, 0.01, (0.7, 0.1, 0.2)),
        ("softmax", base, 6, THREE, 0.01),
    ]
    models = [summed(*each, columns=COLUMNS) for each in given]
    plain = [models[-1], *(model(2, kind, 2, label=THREE) for kind in ("c45", "cart"))]
    costly = [each.with_decision(costs=costs) for each in plain]
    for before, after in zip(plain, costly, strict=True):
        assert (before.predict(ROWS) != after.predict(ROWS)).any()
    check(run, models + costly, tolerance=1e-11)


@pytest.mark.parametrize(
    ("algorithm", "classes", "settings"),
    [
        ("cart", 3, {}),
        ("cart", 2, {"monotoneConstraints": {"fine": 1}}),
        ("id3", 3, {}),
        ("c45", 3, {"maxDepth": 4}),
        ("rules", 3, {"maxDepth": 3, "costs": {"c0": {"c1": 3}}}),
        ("rules", 3, {"maxDepth": 0}),
        ("forest", 3, {"numTrees": 4}),
        ("adaboost", 3, {"numTrees": 5}),
        ("boosting", 3, {"numTrees": 3}),
        ("boosting", 0, {"numTrees": 3, "task": "regression"}),
    ],
)
def test_trained_models_answer_as_the_predictor(run, algorithm, classes, settings):
    frame = random_table(1, 400, classes, 0.1, shops=12)
    check(run, [fit(frame, algorithm, prune=None, **settings)], NEW, 1e-12)


@pytest.mark.parametrize("classes", [[False, True], [0.0, 2.0], [-1, 7], ["a<b", "青绿"]])
def test_fractions_and_the_classes_type_are_kept(run, classes):
    label = np.array(classes)[[1] + [0] * 9 + [1] * 4 + [0] * 6]
    tree = fit(pd.DataFrame({"x": [0.0] * 10 + [1.0] * 10, "label": label}))
    predicted, shares = run(tree, pa.table({"x": [0.0, 1.0]}))
    assert shares.tolist() == [[0.9, 0.1], [0.6, 0.4]]
    assert predicted.tolist() == [classes[0]] * 2
    assert type(predicted.tolist()[0]) is type(classes[0])


def test_a_gap_that_training_never_met_goes_to_the_heavier_side(run):
    tree = fit(pd.DataFrame({"x": np.arange(1.0, 11), "label": ["low"] * 3 + ["high"] * 7}))
    predicted, shares = run(tree, pa.table({"x": [None, math.nan]}))
    assert (predicted.tolist(), shares.tolist()) == (["high"] * 2, [[1, 0]] * 2)


def test_doubles_are_rounded_for_a_column_of_float32(run):
    values = np.array([0.1, 0.7, 0.7, 0.1, 0.3], np.float32)
    frame = pd.DataFrame({"x": values, "label": list("abbac")})
    rows = pa.table({"x": [0.1, 0.7, 0.3, 0.5, 0.50000001, 0.2, 0.20000001]})
    check(run, [fit(frame), fit(frame, categoricalCols=["x"])], rows)


def test_a_vector_s_features_are_columns(run):
    features = [Column("size"), Column("kind", "int", (0, 1, 2), ("a", "b", "c"))]
    root = split(
        1, {1: 0}, (3, 1), split(0, 0.5, (0, 1), (1, 0), missing=0), missing=1, otherwise=1
    )
    rows = pa.table({"size": [0.0, 1.0, 1.0, 0.0], "kind": [0.0, 0.0, 2.0, 7.0]})
    check(run, [predictor(features, root, vector="features")], rows)


def test_a_deep_tree_and_a_wide_split(run):
    check(run, [trees.chain(150)], pa.table({"x": np.arange(0.0, 153, 7)}))
    frame = pd.DataFrame({"x": [f"v{at}" for at in range(300)], "label": np.arange(300) % 7})
    check(run, [fit(frame, "id3", featureCols=["x"])], pa.table({"x": [*frame.x, "new", None]}))


def test_several_labels():
    frame = random_table(1, 200, 3).assign(other=lambda table: table.fine > 0.2)
    tree = fit(frame, labelCols=["label", "other"], maxDepth=3)
    names = [each.name for each in tree.to_onnx().graph.output]
    assert names[2:] == ["prediction_other", "probability_other"]
    with runtimes.reference() as in_onnx, runtimes.jpmml() as in_pmml:
        for predicted, shares in (in_onnx(tree, NEW)[2:], in_pmml(tree, NEW, label="other")):
            assert predicted.tolist() == tree.predict(NEW)[:, 1].tolist()
            assert shares.tolist() == tree.predict_proba(NEW)[1].tolist()


def stump(column, test=None, **rest):
    test = test or {1: 0}
    otherwise = {"otherwise": 1} if isinstance(test, dict) else {}
    return predictor([column], split(0, test, (1, 0), (0, 1), missing=1, **otherwise), **rest)


def test_an_empty_text_is_a_category_in_pmml_and_refused_in_onnx():
    tree = stump(Column("x", "string", ("", "a")))
    with runtimes.jpmml() as in_pmml:
        check(in_pmml, [tree], pa.table({"x": ["", "a", None]}))
    with pytest.raises(DTreeError, match="tells an empty 'x' from a missing one"):
        tree.to_onnx()
    with runtimes.reference() as in_onnx:
        check(in_onnx, [stump(tree.model.features[0], {2: 0})], pa.table({"x": ["", "a", None]}))


@pytest.mark.parametrize(
    ("formats", "tree", "reason"),
    [
        ("onnx pmml", stump(Column("x", "string", ("a",), padded=True)), "spaces that pad"),
        ("onnx pmml", stump(Column("x", "bigint", (2**53, 2**60))), "categories of 'x' apart"),
        ("onnx", stump(Column("probability"), 1.0), "would be named 'probability'"),
        ("pmml", stump(Column("probability(no)"), 1.0), "would be named"),
        ("pmml", stump(Column("x", "string", ("a\x01",))), "control character"),
        ("pmml", stump(Column("x", "date"), 4e6), "years 1 to 9999"),
    ],
)
def test_what_would_not_be_exact_is_refused(formats, tree, reason):
    for format in formats.split():
        with pytest.raises(DTreeError, match=reason):
            tree.export(format)


def test_too_large_a_model_is_refused(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_NODES", 2)
    with pytest.raises(DTreeError, match="over 2 nodes"):
        trees.weather().to_pmml()


def test_onnx_names_its_classes_and_gives_dates_as_text():
    days = (dt.date(2024, 1, 1), dt.date(2024, 2, 1))
    tree = Predictor(replace(trees.chain(1).model, labels=(Column("y", "date", days),)))
    [fact] = tree.to_onnx().metadata_props
    assert (fact.key, fact.value) == ("classes", '["2024-01-01", "2024-02-01"]')
    with runtimes.reference() as in_onnx:
        assert in_onnx(tree, pa.table({"x": [1.0]}))[0].tolist() == ["2024-02-01"]
