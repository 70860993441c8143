"""Evaluation on pandas tables, against scikit-learn's metrics."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from dtree_spark import DTreeError, TreeEvaluator, cross_validate, evaluate, percentage_split
from dtree_spark.common.exact_sums import Totals, exact_sum
from dtree_spark.data import frames
from dtree_spark.data.draws import ALL, Fold
from dtree_spark.evaluation import metrics
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark.estimators import estimator_for
from dtree_spark.spark.evaluation import open_training
from tests.training import large_table, random_table

KINDS = {
    "id3": {"algorithm": "id3", "maxDepth": 3},
    "c45": {"algorithm": "c45"},
    "cart": {"thresholds": [0.2, 0.5, 0.3]},
    "forest": {"algorithm": "forest", "numTrees": 4, "maxDepth": 5},
    "adaboost": {"algorithm": "adaboost", "numTrees": 6},
}


def estimator(**settings):
    return estimator_for(Settings.of(**settings))


def weighted(frame):
    return frame.assign(w=np.random.default_rng(0).lognormal(size=len(frame)))


def check_classes(result, truth, predicted, shares, weights=None):
    given = {"y_true": truth, "y_pred": predicted, "sample_weight": weights}
    assert result["accuracy"] == pytest.approx(sk.accuracy_score(**given))
    kappa = sk.cohen_kappa_score(truth, predicted, sample_weight=weights)
    assert result["kappa"] == pytest.approx(kappa)
    np.testing.assert_allclose(result["confusion"], sk.confusion_matrix(**given))
    table = pd.DataFrame(result["per_class"]).astype({"precision": float}).fillna(0)
    rates = sk.precision_recall_fscore_support(**given, zero_division=0)
    np.testing.assert_allclose(table[["precision", "recall", "f1", "support"]].T, rates)
    averages = sk.precision_recall_fscore_support(**given, zero_division=0, average="weighted")
    assert [result["precision"], result["recall"], result["f1"]] == pytest.approx(averages[:3])
    areas = [
        sk.roc_auc_score(truth == name, share.round(13), sample_weight=weights)
        for name, share in zip(result["classes"], shares.T, strict=True)
    ]
    np.testing.assert_allclose(table.auc, areas, atol=1e-4)
    assert result["auc"] == pytest.approx(np.average(areas, weights=table.support), abs=1e-4)
    given = {"sample_weight": weights}
    assert result["log_loss"] == pytest.approx(sk.log_loss(truth, shares, **given))
    assert result["brier"] == pytest.approx(sk.brier_score_loss(truth, shares, **given))
    assert result["cost"] == pytest.approx(1 - result["accuracy"])
    precisions = sk.average_precision_score(truth, shares.round(13), average=None, **given)
    np.testing.assert_allclose(table.average_precision, precisions, atol=1e-3)
    mean = np.average(precisions, weights=table.support)
    assert result["average_precision"] == pytest.approx(mean, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_classes_score_as_in_scikit_learn(kind, weights):
    frame = weighted(random_table(1, 900, 3, missing=0.1))
    model, test = estimator(**KINDS[kind], weightCol=weights).fit(frame[:500]), frame[500:]
    result, predictor = evaluate(model, test), model.predictor
    answers = predictor.predict(test), predictor.predict_proba(test)
    check_classes(result, test.label, *answers, test.w if weights else None)
    assert result["rows"] == 400
    assert json.loads(result.to_json()) == result == evaluate(predictor, test[::-1])


def test_a_single_trees_auc_is_exact():
    frame = large_table(20_000).drop(columns="w")
    predictor = estimator(prune="none", minInstancesPerNode=9).fit(frame[:10_000]).predictor
    shares = predictor.predict_proba(frame)
    for at, one in enumerate(evaluate(predictor, frame)["per_class"]):
        assert one["auc"] == pytest.approx(
            sk.roc_auc_score(frame.label == at, shares[:, at]), 1e-12
        )


def test_very_many_probabilities_are_binned_alike_in_any_parts():
    random, rows = np.random.default_rng(0), 300_000
    shares = 1 / (1 + np.exp(random.normal(size=rows) * 8))  # crowded at both ends
    truth, weights = (random.random(rows) < 0.1 + 0.8 * shares) + 1.0, random.lognormal(size=rows)
    outcome = metrics.Outcome(truth, (shares > 0.5) + 1.0, np.c_[1 - shares, shares], weights)
    labels = [metrics.Column("label", "int", (0, 1))]
    whole = metrics.Sums(labels, [[outcome]]).figures(labels)
    merged = metrics.Sums(labels)
    for part in np.split(random.permutation(rows), [10, 1000, 200_000]):
        merged = merged.merge(metrics.Sums(labels, [[outcome.take(part)]]))
    assert merged.figures(labels) == whole
    precision = sk.average_precision_score(truth == 2, shares, sample_weight=weights)
    assert whole["average_precision"] == pytest.approx(precision, 1e-4)
    curves = merged.curves(labels).by_threshold(1)[::1000]
    flagged = [np.average(shares >= each, weights=weights) for each in curves.threshold]
    np.testing.assert_allclose(curves.share_flagged, flagged)
    assert whole["auc"] == pytest.approx(
        sk.roc_auc_score(truth, shares, sample_weight=weights), 1e-6
    )


def test_sums_are_exact_over_any_range():
    random = np.random.default_rng(0)
    one, other = random.normal(size=(2, 200)) * 10.0 ** random.integers(-40, 40, (2, 200))
    pairs = [(Fraction(a), Fraction(b)) for a, b in zip(one, other, strict=True)]
    assert exact_sum(one, one, other) == sum(a * a * b for a, b in pairs)
    numbers = np.array([1e300, 0.1, -1e300, 5e-324])
    keys, sums = Totals.of(np.array([7, 7, 7, 2]), numbers).read()
    assert (keys.tolist(), sums.tolist()) == ([2, 7], [5e-324, 0.1])


@pytest.mark.parametrize("algorithm", ["cart", "forest"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e12)])
@pytest.mark.parametrize("weights", [None, "w"])
def test_numbers_score_as_in_scikit_learn(algorithm, scale, offset, weights):
    frame = weighted(random_table(2, 600, 0, missing=0.1))
    frame["label"] = frame.label * scale + offset
    settings = {"numTrees": 3} if algorithm == "forest" else {}
    model = estimator(algorithm=algorithm, task="regression", weightCol=weights, **settings)
    predictor, test = model.fit(frame[:400]).predictor, frame[400:]
    result = evaluate(predictor, test)
    given = test.label - offset, predictor.predict(test) - offset
    oracles = {"rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error, "r2": sk.r2_score}
    for name, oracle in oracles.items():
        expected = oracle(*given, sample_weight=test.w if weights else None)
        assert result[name] == pytest.approx(expected, rel=1e-12, abs=0)
    assert evaluate(predictor, test.assign(label=0.1))["r2"] is None


def test_unlabelled_and_weightless_rows_are_left_out_and_unseen_labels_are_wrong(caplog):
    train = pd.DataFrame({"x": [0.0, 1], "w": 1, "label": ["a", "b"]})
    model = estimator(weightCol="w").fit(train)
    test = pd.DataFrame(
        {"x": [0, 1, 1, 0, 0, 0], "w": [1, 2, 1, 4, 9, 0], "label": ["a", "b", "c", "d", None, "b"]}
    )
    result = evaluate(model, test)
    assert (result["rows"], result["unlabelled_rows"], result["accuracy"]) == (4, 1, 3 / 8)
    assert result["classes"] == ["a", "b", "(unseen)"]
    assert result["confusion"] == [[1, 0, 0], [0, 2, 0], [4, 1, 0]]
    assert (result["brier"], result["cost"]) == (5 / 8, 5 / 8)
    assert result["log_loss"] == pytest.approx(5 / 8 * 52 * np.log(2))
    assert evaluate(model.copy().setCosts({"a": {"b": 9}}), test)["cost"] == 5 / 8
    assert "Counted as wrong 2 rows" in caplog.text
    assert "weighted by 'w'" in result["method"]
    unweighted = evaluate(model, test.drop(columns="w"))
    assert unweighted == evaluate(model, test, weightCol="")
    assert unweighted["accuracy"] == 2 / 5
    assert "(unseen)" in model.predictor.to_html(result)


def test_the_summary_reads_like_wekas():
    frame = pd.DataFrame({"x": [0.0, 0, 0, 1], "label": ["no", "no", "yes", "yes"]})
    assert str(evaluate(estimator().fit(frame), frame)) == (
        "Tested on a table.\n\n"
        "Rows           4\nAccuracy  0.7500\nKappa     0.5000\n\n"
        "Log loss     0.4774\nBrier score  0.1667\n\n"
        "Class             Precision  Recall      F1     AUC  Avg precision  Support\n"
        "no                   0.6667  1.0000  0.8000  0.7500         0.6667        2\n"
        "yes                  1.0000  0.5000  0.6667  0.7500         0.7500        2\n"
        "Weighted average     0.8333  0.7500  0.7333  0.7500\n\n"
        "Actual \\ predicted  no  yes\n"
        "no                   2    0\n"
        "yes                  1    1"
    )


def test_many_classes_print_briefly_and_one_class_leaves_figures_undefined():
    frame = pd.DataFrame({"x": np.arange(200) / 2, "label": [f"c{n // 2}" for n in range(200)]})
    model = estimator(prune="none").fit(frame)
    assert "30 commonest of 100 classes" in str(evaluate(model, frame))
    alone = evaluate(model, frame[:2])
    assert (alone["accuracy"], alone["kappa"], alone["auc"]) == (1, None, None)
    assert "n/a" in model.predictor.to_html(alone)


def test_each_of_several_labels_gets_its_figures():
    frame = random_table(3, 300, 3).assign(second=lambda table: table.fine * table.coarse > 0.2)
    model = estimator(labelCols=["label", "second"], maxDepth=3).fit(frame)
    result, predicted = evaluate(model, frame), model.predictor.predict(frame)
    assert result["accuracy"] == pytest.approx((predicted[:, 0] == frame.label).mean())
    (other,) = result["other_labels"]
    assert other["accuracy"] == pytest.approx((predicted[:, 1] == frame.second).mean())
    assert "second" in str(cross_validate(estimator(labelCols=["label", "second"]), frame, 2))


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": "id3"}, {"prune": "none", "weightCol": "w"}, KINDS["adaboost"]],
    ids=str,
)
def test_folds_equal_separate_fits_on_their_rows(settings):
    frame = weighted(random_table(4, 300, 3, missing=0.1)).assign(row=np.arange(300) + 0.5)
    frame["row"] = frame.row.sample(frac=1, random_state=0).to_numpy()
    frame = frame.drop(columns=[] if "weightCol" in settings else "w").sort_values("row")
    with open_training(frame, Settings.of(**settings)) as training:
        (block,) = training.table.blocks.run(list)
    parts = []
    for index in range(4):
        held = np.isin(np.arange(300), Fold(ALL, True, 4, index).rows(block))
        predictor, test = estimator(**settings).fit(frame[~held]).predictor, frame[held]
        parts.append((test.index, predictor.predict(test), predictor.predict_proba(test)))
    rows, predicted, shares = map(np.concatenate, zip(*parts, strict=True))
    result, frame = cross_validate(estimator(**settings), frame, 4), frame.loc[rows]
    check_classes(result, frame.label, predicted, shares, frame.get("w"))
    assert [fold["rows"] for fold in result["folds"]] == [75] * 4


@pytest.mark.parametrize("kind", [*KINDS, "regression"])
def test_folds_and_splits_do_not_depend_on_the_rows_places(kind, monkeypatch):
    settings = KINDS.get(kind, {"task": "regression"}) | {"weightCol": "w", "maxDepth": 3}
    frame = large_table(1000, kind == "regression")
    expected = cross_validate(estimator(**settings), frame, 3)
    split = percentage_split(estimator(**settings), frame, 80)
    assert (expected["rows"], split["rows"]) == (1000, 200)
    monkeypatch.setattr(frames, "local_cores", lambda: 5)
    spread, frame = estimator(**settings, localMemoryInMB=0), frame.sample(frac=1, random_state=0)
    assert cross_validate(spread, frame, 3) == expected
    assert percentage_split(spread, frame, 0.8) == split


def test_groups_keep_a_memorised_customer_from_flattering_the_folds():
    customer = np.arange(600) % 100
    label = np.random.default_rng(0).integers(2, size=100)[customer]
    frame = pd.DataFrame({"customer": customer, "age": customer * 0.5, "label": label})
    leaky = cross_validate(estimator(prune="none", dropCols=["customer"]), frame, 5)
    fair = cross_validate(estimator(prune="none", groupCol="customer"), frame, 5)
    assert leaky["accuracy"] > 0.98 > 0.65 > fair["accuracy"]


@pytest.mark.parametrize("probability", ["probability", ""])
def test_the_evaluator_gives_the_figures_of_evaluate(probability):
    frame = weighted(random_table(5, 400, 3))
    model = estimator(weightCol="w").setProbabilityCol(probability).fit(frame[:200])
    expected, scored = evaluate(model, frame[200:]), model.transform(frame[200:])
    more = ["auc", "average_precision", "log_loss", "brier", "cost"] * bool(probability)
    for name in ["accuracy", "kappa", "precision", "recall", "f1", *more]:
        found = TreeEvaluator(metricName=name, weightCol="w").evaluate(scored)
        assert found == pytest.approx(expected[name])
    recall = TreeEvaluator(metricName="recall", metricLabel="c2", weightCol="w").evaluate(scored)
    assert recall == pytest.approx(expected["per_class"][2]["recall"])


def test_the_evaluator_scores_numbers():
    scored = pd.DataFrame({"label": [1, 2, None], "prediction": [1.5, 3.5, 0]})
    mae = TreeEvaluator(metricName="MAE")
    assert (mae.evaluate(scored), mae.isLargerBetter()) == (1, False)
    with pytest.raises(DTreeError, match="set metricName"):
        TreeEvaluator().evaluate(scored)


TINY = pd.DataFrame({"x": [0.5, 1, 2, 3], "g": 1, "label": list("aabb")})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: evaluate(m, TINY.rename(columns={"label": "Label"})), "Did you mean 'Label'"),
        (lambda m: evaluate(m, TINY.drop(columns="x")), "needs the column 'x'"),
        (lambda m: evaluate(m, TINY[:0]), "No row has"),
        (lambda m: evaluate(m, TINY.assign(label=None)), "No row has"),
        (lambda m: evaluate(m, TINY.assign(label="A.")), "Spell them as in training: 'a', 'b'"),
        (lambda m: evaluate(m, TINY.assign(g=-1), "g"), "the weight -1"),
        (lambda m: evaluate(m, [1]), "Give a Spark, pandas, Polars or Arrow"),
        (lambda m: evaluate(estimator(), TINY), "call cross_validate"),
        (lambda m: cross_validate(m, TINY), "call evaluate"),
        (lambda m: cross_validate(estimator(), TINY, 1), "from 2 to"),
        (lambda m: cross_validate(estimator(), TINY, 5), "too many for 4 rows"),
        (lambda m: cross_validate(estimator(groupCol="g"), TINY, 2), "the groups in 'g'"),
        (lambda m: percentage_split(estimator(), TINY, 100), "such as 66"),
        (lambda m: percentage_split(estimator(), TINY, 99), "one side empty"),
        (lambda m: TreeEvaluator(metricName="acuracy"), "Did you mean 'accuracy'"),
        (lambda m: TreeEvaluator(metricLabel="a"), "does not apply to accuracy"),
    ],
)
def test_mistakes_name_their_remedy(mistake, message):
    model = estimator().fit(TINY)
    with pytest.raises(DTreeError, match=message):
        mistake(model)


def test_a_saved_model_is_tested_without_pyspark(tmp_path):
    estimator().fit(TINY).predictor.save(tmp_path / "tree.json")
    script = (
        "import sys; sys.modules['pyspark'] = None; import dtree_spark as d, pandas as pd\n"
        "rows = pd.DataFrame({'x': [0, 9], 'label': 'a'})\n"
        "print(d.evaluate(d.load(sys.argv[1]), rows)['accuracy'])"
    )
    command = [sys.executable, "-c", script, tmp_path / "tree.json"]
    assert subprocess.check_output(command, text=True) == "0.5\n"
