"""The oracle is the pipeline's own transform."""

import os

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel, classification, regression
from pyspark.ml.feature import (
    Imputer,
    IndexToString,
    OneHotEncoder,
    StandardScaler,
    StringIndexer,
    VectorAssembler,
)

import dtree_spark
from dtree_spark import DTreeError, ml
from tests.training import random_table

SCHEMA = "coarse double, colour string, fine double, flag boolean, shop string, label string, "
SCHEMA += "count int, floor int, target double"


def raw_table(spark, seed, shops):
    frame = random_table(seed, 300, missing=0.1, shops=shops)
    frame["flag"] = frame.flag.fillna(False)
    frame["count"] = [None if at % 9 == 0 else at % 8 for at in range(300)]
    frame["floor"] = np.arange(300) % (shops - 2)
    frame["target"] = frame["count"].fillna(3) + (frame.label == "c1") * 3 + frame.floor % 2
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    rows = [[*row[:6], None if row[6] is None else int(row[6]), *row[7:]] for row in rows]
    return spark.createDataFrame(rows, SCHEMA).coalesce(1)


@pytest.fixture(scope="module")
def tables(spark):
    """The second has categories that the first lacks."""
    return raw_table(spark, 0, 6), raw_table(spark, 1, 8)


@pytest.fixture(scope="module")
def stages(tables):
    numbers, texts = ["coarse", "fine", "count"], ["colour", "shop"]
    filled, codes = [f"{name}_" for name in numbers], [f"{name}_" for name in texts]
    hot = {"inputCols": ["shop_", "floor"], "outputCols": ["shops", "floors"]}
    unfitted = [
        Imputer(inputCols=numbers, outputCols=filled),
        StringIndexer(inputCols=texts, outputCols=codes, handleInvalid="keep"),
        StringIndexer(inputCol="label", outputCol="class"),
        OneHotEncoder(**hot, handleInvalid="keep"),
        VectorAssembler(inputCols=[*filled, "colour_", "shops", "flag", "floors"], outputCol="v"),
    ]
    return Pipeline(stages=unfitted).fit(tables[0]).stages


def fitted(stages, table, learner):
    return PipelineModel([*stages, learner.fit(PipelineModel(stages).transform(table))])


def check(pipeline, predictor, table):
    scored, rows = pipeline.transform(table).collect(), table.toArrow()
    expected = [row.prediction for row in scored]
    if not predictor.classes:
        np.testing.assert_allclose(predictor.predict(rows), expected, rtol=1e-12)
        return
    names = pipeline.stages[2].labelsArray[0]
    assert predictor.predict(rows).tolist() == [names[int(code)] for code in expected]
    shares = [row.probability.toArray() for row in scored]
    np.testing.assert_allclose(predictor.predict_proba(rows), shares, atol=1e-12)


CLASSES = {"featuresCol": "v", "labelCol": "class"}
NUMBERS = {"featuresCol": "v", "labelCol": "target"}
LEARNERS = {
    "MLlib's tree": lambda: classification.DecisionTreeClassifier(maxDepth=7, **CLASSES),
    "MLlib's forest": lambda: regression.RandomForestRegressor(numTrees=3, **NUMBERS),
    "MLlib's boosting": lambda: classification.GBTClassifier(maxIter=2, **CLASSES),
    "drop-in": lambda: ml.RandomForestClassifier(numTrees=3, thresholds=[0.3, 0.7], **CLASSES),
    "native": lambda: dtree_spark.C45Classifier(**CLASSES),
    "no vector": lambda: dtree_spark.CARTRegressor(
        labelCol="target", featureCols=["count_", "shop_", "colour", "fine", "flag"], prune="none"
    ),
}


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_folded_pipeline_answers_raw_rows_as_it_does(spark, tables, stages, learner, tmp_path):
    pipeline = fitted(stages, tables[0], LEARNERS[learner]())
    ml.to_predictor(pipeline, tables[0]).save(tmp_path / "model.json")
    predictor = dtree_spark.load(tmp_path / "model.json")
    assert set(predictor.features) < set(tables[0].columns)
    assert len(predictor.model.used_features) > 3
    in_sql = tables[1].selectExpr(predictor.to_sql("spark")).toPandas().iloc[:, 0].tolist()
    assert in_sql == pytest.approx(predictor.predict(tables[1].toArrow()).tolist())
    check(pipeline, predictor, tables[1])


def test_a_mean_that_a_column_of_integers_would_cut_needs_the_table(spark):
    rows = [(x, float(x > 3)) for x in (1, 3, 4, 5, 6)]
    stages = [Imputer(inputCol="x", outputCol="y"), VectorAssembler(inputCols=["y"], outputCol="v")]
    for kind, expected in (("int", 0), ("double", 1)):
        table = spark.createDataFrame(rows, "x int, label double").selectExpr(
            f"{kind}(x) x", "label"
        )
        pipeline = Pipeline(stages=[*stages, ml.DecisionTreeClassifier(featuresCol="v")]).fit(table)
        gap = spark.createDataFrame([(None,)], f"x {kind}")
        assert pipeline.transform(gap).head().prediction == expected
        assert ml.to_predictor(pipeline, table).predict({"x": None}) == expected
        with pytest.raises(DTreeError, match=r"with 3\.8, or with 3 if it holds integers"):
            ml.to_predictor(pipeline)


def test_what_cannot_be_folded_is_refused_by_name(spark, tables, stages):
    pipeline = fitted(stages, tables[0], ml.DecisionTreeClassifier(**CLASSES))
    tree, prepared = pipeline.stages[-1], pipeline.transform(tables[0])
    marked = Imputer(inputCol="floor", outputCol="f", missingValue=0).fit(prepared)
    multiway = dtree_spark.ID3Classifier(
        labelCol="class", featureCols=["shop_", "colour_", "floor"]
    )
    refused = {
        "StandardScalerModel cannot": [StandardScaler(inputCol="v").fit(prepared), tree],
        "IndexToString cannot": [pipeline, IndexToString(inputCol="prediction")],
        "takes 0 for missing": [marked, pipeline],
        "VectorAssembler follows": [pipeline, VectorAssembler(inputCols=["v"])],
        "itself a vector": [VectorAssembler(inputCols=["raw"], outputCol="v"), tree],
        "no tree model": stages,
        "multiway split": fitted(stages, tables[0], multiway).stages,
    }
    for reason, given in refused.items():
        with pytest.raises(DTreeError, match=reason):
            ml.to_predictor(PipelineModel(given))


@pytest.mark.parametrize(
    "learner",
    [
        lambda: ml.DecisionTreeClassifier(thresholds=[0.3, 0.7], **CLASSES),
        lambda: ml.RandomForestRegressor(numTrees=3, **NUMBERS),
        lambda: ml.GBTClassifier(maxIter=3, **CLASSES),
    ],
)
def test_a_converted_pipeline_scores_in_the_jvm_alone(spark, tables, stages, learner, tmp_path):
    pipeline, scratch = fitted(stages, tables[0], learner()), tmp_path / "scratch"
    ml.to_mllib(pipeline, str(scratch)).save(str(tmp_path / "saved"))
    assert os.listdir(scratch) == []
    loaded = spark._jvm.org.apache.spark.ml.PipelineModel.load(str(tmp_path / "saved"))
    found = [row.getAs("prediction") for row in loaded.transform(tables[1]._jdf).collectAsList()]
    assert found == pytest.approx(
        [row.prediction for row in pipeline.transform(tables[1]).collect()]
    )


def test_what_mllib_cannot_hold_is_refused(spark, tables, stages):
    native = fitted(stages, tables[0], dtree_spark.CARTClassifier(**CLASSES))
    for given in (native, native.stages[-1]):
        with pytest.raises(DTreeError, match="save_for_mllib"):
            ml.to_mllib(given)
    rows = [([float("nan")], 0.0), ([1.0], 0.0), ([2.0], 1.0)]
    tree = ml.DecisionTreeClassifier().fit(spark.createDataFrame(rows, ["features", "label"]))
    with pytest.raises(DTreeError, match="a way for missing values"):
        ml.to_mllib(tree)
