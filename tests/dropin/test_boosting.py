"""The boosted drop-ins against live MLlib."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel, classification, evaluation, regression, tuning
from pyspark.ml.linalg import Vectors
from pyspark.mllib import tree
from pyspark.mllib.regression import LabeledPoint

import dtree_spark
from dtree_spark import DTreeError, ml, mllib
from dtree_spark.dropin.comparing.difference import first_difference
from tests.dropin.tables import assert_same_outputs, body, mixed_case, strange_rows

SMALL = {"maxDepth": 3, "maxIter": 3, "minInstancesPerNode": 8, "leafCol": "leaf"}


def assert_same_trees(theirs, ours):
    """But for the last digits of the leaves, which in MLlib depend on the order of the rows."""
    theirs, ours = body(theirs), body(ours)
    assert first_difference("\n".join(["", *theirs]), "\n".join(["", *ours]), "abcd") is None
    assert len(theirs) == len(ours) > 20


def weighted(classes):
    case = mixed_case(classes)
    return case._replace(weights=np.arange(len(case.labels)) % 4 * 0.75)


@pytest.mark.parametrize(
    ("classes", "more"),
    [
        (2, {"thresholds": [0.2, 0.8], "stepSize": 0.5, "minInfoGain": 0.01}),
        (0, {"lossType": "Absolute", "minWeightFractionPerNode": 0.05}),
    ],
)
def test_trees_outputs_and_files_are_mllibs(spark, tmp_path, classes, more):
    case = weighted(classes)
    frame, strange = case.frame(spark), strange_rows(case)
    theirs, ours = (each._set(**more).fit(frame) for each in case.estimators("GBT", **SMALL))
    assert_same_trees(theirs, ours)
    assert repr(ours).replace(ours.uid, theirs.uid) == repr(theirs)
    assert (ours.treeWeights, ours.totalNumNodes) == (theirs.treeWeights, theirs.totalNumNodes)
    assert ours.featureImportances.toArray() == pytest.approx(theirs.featureImportances.toArray())
    loss = [] if classes else ["squared"]
    expected = theirs.evaluateEachIteration(frame, *loss)
    assert ours.evaluateEachIteration(frame, *loss) == pytest.approx(expected, rel=1e-12)
    rows = pd.DataFrame({"features": case.vectors(), "label": case.labels, "w": case.weights})
    assert ours.evaluateEachIteration(rows, *loss) == pytest.approx(expected, rel=1e-12)
    members = ["predict", "predictLeaf"] + ["predictRaw", "predictProbability"] * bool(classes)
    for vector in strange.vectors()[:10]:
        assert ours.trees[1].predict(vector) == pytest.approx(theirs.trees[1].predict(vector))
        for member in members:
            found, expected = (np.hstack([getattr(m, member)(vector)]) for m in (ours, theirs))
            assert found == pytest.approx(expected)

    theirs.save(str(tmp_path / "theirs"))
    ours.save(str(tmp_path / "ours"))
    opened = type(ours).load(str(tmp_path / "theirs"))
    taken = type(theirs).load(str(tmp_path / "ours"))
    assert (opened.toDebugString, body(taken)) == (theirs.toDebugString, body(ours))
    assert taken.featureImportances.toArray() == pytest.approx(ours.featureImportances.toArray())
    assert_same_outputs(taken, pickle.loads(pickle.dumps(opened)), strange.frame(spark))
    served = dtree_spark.load(tmp_path / "theirs")
    assert served.model == opened.predictor.model
    assert served.predict(case.matrix).tolist() == ours.transform(rows)["prediction"].tolist()


def test_validation_stops_where_mllib_does_and_shapes_no_threshold(spark):
    case = weighted(0)
    frame = case.frame(spark).selectExpr("*", "hash(features) % 3 = 0 AS held")
    more = {"maxDepth": 2, "maxIter": 12, "stepSize": 0.3, "validationTol": 0.06}
    estimators = case.estimators("GBT", validationIndicatorCol="held", maxBins=10, **more)
    theirs, ours = (each.fit(frame) for each in estimators)
    assert 1 < ours.getNumTrees < 12
    assert_same_trees(theirs, ours)
    assert body(estimators[1].fit(frame, [{}])[0]) == body(ours)


def test_rdd_models_are_mllibs_and_move_both_ways(spark, tmp_path):
    case, context = mixed_case(2), spark.sparkContext
    points = context.parallelize(case.points(), 1)
    theirs, ours = (
        module.GradientBoostedTrees.trainClassifier(points, case.arities, numIterations=2)
        for module in (tree, mllib)
    )
    assert_same_trees(theirs, ours)
    theirs.save(context, str(tmp_path / "theirs"))
    ours.save(context, str(tmp_path / "ours"))
    opened = type(ours).load(None, tmp_path / "theirs")
    taken = type(theirs).load(context, str(tmp_path / "ours"))
    rows = strange_rows(case).matrix[:30]
    for one, other in ((theirs, opened), (taken, ours)):
        assert (repr(one), body(one)) == (repr(other), body(other))
        assert list(map(other.predict, rows)) == pytest.approx(list(map(one.predict, rows)))
    with pytest.raises(DTreeError, match=r"Open it with GradientBoostedTreesModel\.load"):
        mllib.RandomForestModel.load(None, tmp_path / "theirs")


def test_it_is_tuned_in_a_pipeline_and_stays_a_drop_in_when_loaded(spark, tmp_path):
    frame, boosted = mixed_case(2).frame(spark), ml.GBTClassifier(maxDepth=1, stepSize=0.5)
    tuned = tuning.TrainValidationSplit(
        estimator=Pipeline(stages=[boosted]),
        estimatorParamMaps=tuning.ParamGridBuilder().addGrid(boosted.maxIter, [1, 8]).build(),
        evaluator=evaluation.BinaryClassificationEvaluator(),
        seed=1,
    ).fit(frame)
    tuned.bestModel.save(str(tmp_path / "best"))
    loaded = PipelineModel.load(str(tmp_path / "best")).stages[-1]
    assert (type(loaded), loaded.getNumTrees) == (ml.GBTClassificationModel, 8)
    assert body(loaded) == body(tuned.bestModel.stages[-1])


def table(case):
    return pd.DataFrame({"features": case.vectors(), "label": case.labels})


def test_draws_are_seeded_and_fits_that_share_a_table_are_the_same():
    rows, estimator = table(mixed_case(0)), ml.GBTRegressor(maxIter=3, subsamplingRate=0.5)
    grid = [{}, {estimator.seed: 2}, {estimator.lossType: "absolute", estimator.maxIter: 2}]
    models = estimator.fit(rows[::-1], grid)
    assert list(map(body, models)) == [body(estimator.fit(rows, values)) for values in grid]
    assert body(models[0]) != body(models[1])
    sizes = [tree.rows[0] for tree in models[0].predictor.model.trees]
    assert len(set(sizes)) > 1
    assert all(120 < size < 180 for size in sizes)


def test_a_margin_survives_where_its_probability_is_rounded_to_one():
    rows = pd.DataFrame({"features": [[0.0], [1.0]], "label": [0, 1]})
    model = ml.GBTClassifier(maxIter=2).fit(rows).predictor.model
    for tree_ in model.trees:
        tree_.values[:] = 1000
    assert list(ml.GBTClassificationModel(model).predictRaw([0.0])) == [-1100, 1100]


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({}, [0, 2], "holds 2, but MLlib's boosting has only the classes 0 and 1"),
        ({}, ["a", "b"], "Index it with StringIndexer"),
        ({"maxIter": 0}, [0, 1], "maxIter cannot be 0"),
        ({"stepSize": 1.5}, [0, 1], "stepSize cannot be 1.5"),
        ({"lossType": "squared"}, [0, 1], "Use logistic"),
        ({"impurity": "gini"}, [0, 1], "Use variance"),
        ({"validationIndicatorCol": "none"}, [0, 1], "No row is held out"),
        ({"validationIndicatorCol": "all"}, [0, 1], "left to train on"),
    ],
)
def test_mistakes_are_named(settings, labels, message):
    rows = pd.DataFrame({"features": [[0.0], [1.0]], "label": labels, "none": False, "all": True})
    with pytest.raises(DTreeError, match=message):
        ml.GBTClassifier(**settings).fit(rows)


@pytest.mark.parametrize("settings", [{"loss": "log"}, {"numIterations": 0}, {"learningRate": 2}])
def test_mistakes_have_the_names_of_the_rdd_interface(settings):
    with pytest.raises(DTreeError, match=f"^{next(iter(settings))} cannot be"):
        mllib.GradientBoostedTrees.trainClassifier([LabeledPoint(0, [0])], {}, **settings)


@pytest.fixture
def plain():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(300, 2)).round(2), columns=["a", "b"])
    return rows.assign(label=(rows["a"] + np.sin(3 * rows["b"]) > 0.5) * 1)


def test_mllib_answers_as_native_models_do(spark, tmp_path, plain):
    rows = list(map(Vectors.dense, plain[["a", "b"]].to_numpy()[:40]))
    boosted = dtree_spark.GradientBoostingClassifier(numTrees=4)
    constrained = dtree_spark.CARTClassifier(monotoneConstraints={"b": 1}, prune="none")
    for estimator, kind in [
        (boosted, classification.GBTClassificationModel),
        (constrained, classification.DecisionTreeClassificationModel),
    ]:
        predictor, path = estimator.fit(plain).predictor, str(tmp_path / kind.__name__)
        ml.save_for_mllib(predictor, path)
        found = np.array(list(map(kind.load(path).predictProbability, rows)))
        assert found == pytest.approx(np.asarray(predictor.predict_proba(plain[:40])), abs=1e-12)
    predictor = dtree_spark.GradientBoostingRegressor(numTrees=4).fit(plain).predictor
    ml.save_for_mllib(predictor, tmp_path / "ml")
    taken = regression.GBTRegressionModel.load(str(tmp_path / "ml"))
    assert list(map(taken.predict, rows)) == pytest.approx(predictor.predict(plain[:40]).tolist())


def test_a_boosted_model_that_mllib_cannot_hold_is_refused_with_the_reason(tmp_path, plain):
    classifier = dtree_spark.GradientBoostingClassifier(numTrees=1)
    poisson = dtree_spark.GradientBoostingRegressor(numTrees=1, loss="poisson")
    for module, estimator, labels, reason in [
        (ml, classifier, np.arange(300) % 3, "two classes, and not 3"),
        (ml, classifier, plain["label"] + 1, "only the classes 0 and 1"),
        (ml, poisson, plain["label"], "exponential"),
        (mllib, classifier.copy().setThresholds([1, 2]), plain["label"], "no thresholds"),
    ]:
        with pytest.raises(DTreeError, match=reason):
            module.save_for_mllib(estimator.fit(plain.assign(label=labels)), tmp_path / "model")
