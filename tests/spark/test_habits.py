"""What Spark's users expect of any estimator, and Spark's own kinds of text."""

import numpy as np
import pytest
from chispa import assert_column_equality
from pyspark.ml import Pipeline, classification
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import dtree_spark as dt
from dtree_spark import ml
from tests.training import saved


@pytest.fixture
def rows(spark):
    return spark.range(90).selectExpr("id * 0.5D AS Size", "double(id >= 40) AS label", "1D AS w")


def assembled(frame):
    return VectorAssembler(inputCols=["Size"], outputCol="features").transform(frame)


def test_names_match_in_any_case_unless_spark_is_told_otherwise(rows, configure):
    model = dt.CARTClassifier(labelCol="LABEL", featureCols=["size"], weightCol="W").fit(rows)
    other = rows.toDF("SIZE", "Label", "W")
    scored = model.transform(other)
    assert scored.where(other["SIZE"] >= 20).where("prediction = 1").count() == 50
    assert dt.evaluate(model, other)["accuracy"] == dt.TreeEvaluator().evaluate(scored) == 1
    configure("spark.sql.caseSensitive", "true")
    with pytest.raises(dt.DTreeError, match="Did you mean 'SIZE'"):
        model.transform(other)


def test_a_model_has_its_estimators_parameters_also_once_saved(rows, tmp_path):
    tree = dt.CARTClassifier(classWeight={1.0: 2}, dropCols=["w"])
    model = tree.fit(rows, {tree.maxDepth: np.int64(0), tree.predictionCol: "p"})
    model.save(str(tmp_path / "model"))
    for found in (model, dt.TreeModel.load(str(tmp_path / "model"))):
        assert (found.getMaxDepth(), found.getOrDefault(tree.predictionCol)) == (0, "p")
        assert "numTrees" not in {param.name for param in found.extractParamMap()}
        assert found.transform(rows).head().p == 1
        assert found.transform(rows, {tree.thresholds: [0.1, 0.9]}).head().p == 0
    assert dt.TreeModel(model.predictor).getMaxDepth() == 0


def test_mllibs_evaluator_ranks_by_probability(rows):
    noisy = rows.selectExpr("floor(Size / 10) AS x", "double(Size % 10 < Size / 5) AS label")
    model = dt.CARTClassifier(prune="none").fit(noisy)
    area = BinaryClassificationEvaluator().evaluate(model.transform(noisy))
    assert area == pytest.approx(dt.evaluate(model, noisy)["auc"])


def test_one_vs_rest_passes_its_weights_on(rows):
    three = assembled(rows.selectExpr("Size", "floor(Size / 15) * 1D AS label", "0.5D AS w"))
    model = classification.OneVsRest(classifier=dt.C45Classifier(), weightCol="w").fit(three)
    assert_column_equality(model.transform(three), "prediction", "label")
    assert model.models[0].getWeightCol() == "w"


def test_several_classifiers_share_a_pipeline(rows):
    renamed = dt.CARTClassifier(predictionCol="p1", probabilityCol="q1")
    for stages in ([renamed, classification.NaiveBayes()], [dt.CARTClassifier(), renamed]):
        frame = assembled(rows)
        assert (
            Pipeline(stages=stages).fit(frame).transform(frame).columns.count("rawPrediction") == 1
        )


def test_a_drop_in_is_mllibs_under_any_name(rows, tmp_path):
    path = str(tmp_path / "stages" / "1_tree")
    ml.DecisionTreeClassifier().fit(assembled(rows)).save(path)
    assert classification.DecisionTreeClassificationModel.load(path).numNodes == 3


def test_an_indexers_texts_stay_only_where_a_split_needs_them(rows):
    named = rows.selectExpr("Size", "label", "concat('secret', int(Size * 2) % 2) AS who")
    indexed = StringIndexer(inputCol="who", outputCol="code").fit(named).transform(named)
    vectors = VectorAssembler(inputCols=["Size", "code"], outputCol="features").transform(indexed)
    for estimator in (
        ml.DecisionTreeClassifier(maxDepth=1),
        dt.CARTClassifier(featureCols=["Size", "code"]),
    ):
        assert b"secret" not in saved(estimator.fit(vectors))


def test_overwriting_spares_what_is_no_model(rows, tmp_path):
    model = dt.CARTClassifier().fit(rows)
    model.save(str(tmp_path / "model"))
    model.write().overwrite().save(str(tmp_path / "model"))
    for own in ("model/notes.txt", "work/data/sales.csv", "thesis"):
        (tmp_path / own).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / own).write_text("mine")
        with pytest.raises(dt.DTreeError, match="would delete"):
            model.write().overwrite().save(str(tmp_path / own.split("/")[0]))
        assert (tmp_path / own).read_text() == "mine"


@pytest.mark.parametrize("local", [0, 128])
def test_padded_and_collated_text_is_scored_as_it_was_learnt(spark, local):
    plain = spark.createDataFrame([("no", 0), ("NO", 1), ("swe", 2)] * 5, "x string, label int")
    spark.sql(f"CREATE TABLE padded{local} (x CHAR(6), label INT) USING parquet")
    plain.write.insertInto(f"padded{local}")
    padded, collated = (
        spark.table(f"padded{local}"),
        plain.selectExpr("x COLLATE UNICODE_CI AS x", "label"),
    )
    for frame in (padded, collated):
        model = dt.CARTClassifier(localMemoryInMB=local).fit(frame)
        for table in (frame, plain, padded):
            assert_column_equality(model.transform(table), "prediction", "label")
        by_sql = frame.selectExpr(f"{model.predictor.to_sql()} AS prediction", "label")
        assert_column_equality(by_sql, "prediction", "label")
        fetched = frame.toPandas()
        assert model.predictor.score(fetched, fetched.label) == 1


@pytest.mark.parametrize("role", ["labelCol", "groupCol", "predictionCol"])
def test_bytes_that_are_not_utf8_are_refused_by_name(rows, role):
    frame = rows.selectExpr("*", "IF(Size < 9, CAST(X'FC' AS STRING), 'a') AS town")
    with pytest.raises(dt.DTreeError, match="'town' holds text that is not UTF-8"):
        dt.CARTClassifier(**{role: "town"}).fit(frame)


def test_a_tuner_with_a_grid_of_numpys_is_saved(spark, tmp_path):
    tree = dt.CARTClassifier()
    grid = ParamGridBuilder().addGrid(tree.maxDepth, np.arange(2, 4)).build()
    tuner = CrossValidator(estimator=tree, estimatorParamMaps=grid, evaluator=dt.TreeEvaluator())
    tuner.save(str(tmp_path / "tuner"))
    maps = CrossValidator.load(str(tmp_path / "tuner")).getEstimatorParamMaps()
    assert [list(each.values()) for each in maps] == [[2], [3]]
