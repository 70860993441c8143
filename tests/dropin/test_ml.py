import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel, classification, evaluation, regression, tuning
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors

import dtree_spark
from dtree_spark import DTreeError, ml
from tests.dropin.tables import assert_same_outputs, body, mixed_case, strange_rows

NAMES = [name for name in ml.__all__ if name[0].isupper()]


def original(name):
    return getattr(classification if "Class" in name else regression, name)


@pytest.mark.parametrize("name", NAMES)
def test_every_member_of_mllibs_class_is_there(name):
    public = {member for member in dir(original(name)) if not member.startswith("_")}
    assert public - set(dir(getattr(ml, name))) == set()


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("Model")])
def test_parameters_and_defaults_are_mllibs(spark, name):
    def defaults(estimator):
        return {param.name: value for param, value in estimator.extractParamMap().items()}

    theirs, ours = original(name)(), getattr(ml, name)()
    assert defaults(ours) == defaults(theirs) | {"seed": 1}
    keywords = {name: p.default for name, p in inspect.signature(original(name)).parameters.items()}
    keywords.pop(
        "validationTol", None
    )  # GBTRegressor's signature has another than the one in force
    assert defaults(getattr(ml, name)(**keywords)) == defaults(ours)
    assert ours.setMaxDepth(7).setLeafCol("leaf").getMaxDepth() == 7


@pytest.mark.parametrize("classes", [0, 3])
def test_outputs_and_members_are_mllibs_even_on_strange_rows(spark, classes):
    case = mixed_case(classes)
    more = {"thresholds": [0.1, 0.6, 0.3]} if classes else {"varianceCol": "variance"}
    frame, rows = case.frame(spark), strange_rows(case)
    theirs, ours = (each.setLeafCol("leaf") for each in case.estimators())
    theirs, ours = (each._set(**more).fit(frame) for each in (theirs, ours))
    assert_same_outputs(theirs, ours, rows.frame(spark))
    assert ours.toDebugString.replace(ours.uid, theirs.uid) == theirs.toDebugString
    assert ours.featureImportances.toArray() == pytest.approx(theirs.featureImportances.toArray())
    members = ["predict", "predictLeaf"] + ["predictRaw", "predictProbability"] * bool(classes)
    for vector in rows.vectors()[:20]:
        for member in members:
            assert getattr(ours, member)(vector) == getattr(theirs, member)(vector)
    if classes:
        for model in (theirs, ours):
            model.setRawPredictionCol("").setProbabilityCol("")
        assert_same_outputs(theirs, ours, rows.frame(spark))


def test_it_is_tuned_in_a_pipeline_and_stays_a_drop_in_when_loaded(spark, tmp_path):
    rows = [(f"c{n % 3}", float(n % 7), "yes" if n % 3 and n % 7 > 2 else "no") for n in range(90)]
    frame = spark.createDataFrame(rows, "colour string, size double, answer string").coalesce(1)
    frame = frame.localCheckpoint()
    tree = ml.DecisionTreeClassifier()
    pipeline = Pipeline(
        stages=[
            StringIndexer(inputCols=["colour", "answer"], outputCols=["code", "label"]),
            VectorAssembler(inputCols=["code", "size"], outputCol="features"),
            tree,
        ]
    )
    tuned = tuning.CrossValidator(
        estimator=pipeline,
        estimatorParamMaps=tuning.ParamGridBuilder().addGrid(tree.maxDepth, [0, 2]).build(),
        evaluator=evaluation.BinaryClassificationEvaluator(),
        numFolds=2,
        seed=1,
    ).fit(frame)
    assert tuned.avgMetrics == [0.5, 1.0]
    tuned.save(str(tmp_path / "tuned"))
    loaded = PipelineModel.load(str(tmp_path / "tuned/bestModel"))
    assert body(loaded.stages[-1]) == body(tuned.bestModel.stages[-1])
    assert loaded.stages[-1].getMaxDepth() == 2
    assert loaded.transform(frame).where("prediction != label").count() == 0
    assert "code = c0" in loaded.stages[-1].predictor.to_text().replace("in {c0}", "= c0")
    assert dtree_spark.load(tmp_path / "tuned").model == loaded.stages[-1].predictor.model
    unfitted = tuning.CrossValidatorModel.load(str(tmp_path / "tuned")).getEstimator()
    assert isinstance(unfitted.getStages()[-1], ml.DecisionTreeClassifier)


def test_a_forests_summary_is_mllibs(spark):
    case = mixed_case(2)
    case = case._replace(weights=np.arange(len(case.labels)) % 3 + 1.0)
    frame = case.frame(spark)
    more = {"numTrees": 2, "bootstrap": False, "featureSubsetStrategy": "all", "maxDepth": 3}
    models = [each.fit(frame) for each in case.estimators("RandomForest", **more)]
    theirs, ours = (model.summary for model in models)
    for name in (name for name in dir(theirs) if name[0] != "_" and name != "predictions"):
        expected, found = (getattr(each, name) for each in (theirs, ours))
        if hasattr(expected, "collect"):
            assert found.columns == expected.columns
            expected, found = np.array(expected.collect()), np.array(found.collect())
        elif callable(expected):
            expected, found = expected(2.0), found(2.0)
        assert found == pytest.approx(expected, abs=1e-6), name
    assert models[1].copy().hasSummary
    assert not pickle.loads(pickle.dumps(models[1])).hasSummary


def table(labels, rows):
    return pd.DataFrame({"label": labels, "features": list(map(Vectors.dense, rows))})


def test_missing_values_and_great_depth_just_work():
    rows = table([0, 0, 1, 1, 0], [[1], [2], [3], [4], [np.nan]])
    model = ml.DecisionTreeClassifier().fit(rows)
    assert "If (feature 0 <= 2.5 or missing)" in model.toDebugString
    assert model.transform(rows)["prediction"].tolist() == [0, 0, 1, 1, 0]
    stripes = table(np.arange(80) % 2, np.arange(80)[:, None])
    assert ml.DecisionTreeClassifier(maxDepth=100, maxBins=100_000).fit(stripes).depth == 79


def test_equal_leaves_stay_apart_without_prune_tree():
    if not hasattr(ml.DecisionTreeClassifier, "pruneTree"):
        pytest.skip("this Spark has no pruneTree")
    rows = table([0, 0, 0, 0, 1], [[1], [1], [2], [2], [2]])
    sizes = [ml.DecisionTreeClassifier(pruneTree=p).fit(rows).numNodes for p in (True, False)]
    assert sizes == [1, 3]


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({}, [0, -1], "holds -1, but a class is one of the whole numbers from 0"),
        ({}, [0, 0.5], "holds 0.5, but a class is one of"),
        ({}, [0, 1e12], "holds 1e.12"),
        ({}, ["a", "b"], "Index it with StringIndexer"),
        ({"maxBins": 1}, [0, 1], "maxBins cannot be 1"),
        ({"impurity": "variance"}, [0, 1], "Use gini or entropy"),
        ({"thresholds": [0.5]}, [0, 1], "each of the 2 classes"),
        ({"maxdepth": 2}, [0, 1], "Did you mean 'maxDepth'"),
        ({"featuresCol": "feature"}, [0, 1], "Did you mean 'features'"),
    ],
)
def test_mistakes_are_named(settings, labels, message):
    with pytest.raises(DTreeError, match=message):
        ml.DecisionTreeClassifier(**settings).fit(table(labels, [[0], [1]]))
