"""The estimators and their models among Spark ML's own, and on its stores."""

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator, RegressionEvaluator
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

from dtree_spark import C45Classifier, CARTClassifier, CARTRegressor, DTreeError, TreeModel, load
from dtree_spark.common.errors import ModelFileError
from dtree_spark.ml import DecisionTreeClassifier
from dtree_spark.spark import stores
from tests.training import estimator, random_table, saved

TABLE = random_table(0, 300, classes=3, missing=0.15)


@pytest.fixture(scope="module")
def rows(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.parquet"
    TABLE.to_parquet(path)
    return spark.read.parquet(str(path))


@pytest.fixture
def store(spark, tmp_path):
    return f"viewfs://test/data/{tmp_path.name}"


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart"])
def test_transform_answers_as_the_predictor_does(rows, algorithm):
    model = estimator(algorithm).setParams(leafCol="leaf", ruleCol="rule").fit(TABLE[:60])
    scored, predictor = model.transform(rows).toPandas(), model.predictor
    assert list(scored) == [*TABLE, "prediction", "probability", "leaf", "rule", "rawPrediction"]
    assert scored.prediction.tolist() == predictor.predict(TABLE).tolist()
    probabilities = [vector.toArray() for vector in scored.probability]
    np.testing.assert_array_equal(probabilities, predictor.predict_proba(TABLE))
    assert scored.leaf.tolist() == predictor.leaf(TABLE).tolist()
    assert scored.rule.tolist() == model.transform(TABLE).rule.tolist()


def test_leaves_and_rules(spark):
    frame = pd.DataFrame({"age": [20, 30, 50, 60], "label": [1.0, 1.0, 5.0, 5.0]})
    model = CARTRegressor(prune="none", leafCol="leaf", ruleCol="why").fit(frame)
    expected = spark.createDataFrame(
        [(25, 1.0, 1, "age <= 40"), (45, 5.0, 2, "age > 40")],
        "age int, prediction double, leaf int, why string",
    )
    assert_df_equality(model.transform(expected.select("age")), expected)
    assert_df_equality(model.transform(expected.select("age").limit(0)), expected.limit(0))


def test_parameters_are_checked_when_given():
    with pytest.raises(DTreeError, match=r"no parameter 'max_depth'\. Did you mean 'maxDepth'"):
        CARTClassifier(max_depth=3)
    with pytest.raises(DTreeError, match="impurity does not apply to c45"):
        C45Classifier(impurity="gini")
    with pytest.raises(DTreeError, match="maxDepth cannot be -1"):
        CARTClassifier().setMaxDepth(-1).fit(TABLE)
    with pytest.raises(DTreeError, match="Cannot train on a list"):
        CARTClassifier().fit([1, 2])


def test_a_saved_estimator_keeps_its_settings(store):
    tree = CARTClassifier(featuresCol="v", categoricalFeaturesInfo={3: 2}, maxDepth=4, leafCol="l")
    tree.save(store)
    loaded = CARTClassifier.load(store)
    assert (loaded.settings(), loaded.getLeafCol()) == (tree.settings(), "l")


def test_a_pipeline_is_saved_and_loaded(rows, store):
    doubling = SQLTransformer(statement="SELECT *, 2 * fine AS twice FROM __THIS__")
    tree = C45Classifier(prune="none", featureCols=["twice", "shop"], predictionCol="guess")
    model = Pipeline(stages=[doubling, tree]).fit(rows)
    model.save(store)
    loaded = PipelineModel.load(store)
    assert saved(loaded.stages[1]) == saved(model.stages[1])
    assert_df_equality(loaded.transform(rows), model.transform(rows), allow_nan_equality=True)


@pytest.mark.slow
def test_cross_validation_picks_a_depth_and_is_saved(spark, store):
    frame = spark.range(200, numPartitions=1).selectExpr(
        "id % 10 x", "double(id % 10 % 7 > 2) label"
    )
    tree = CARTClassifier(prune="none")
    grid = ParamGridBuilder().addGrid(tree.maxDepth, [1, 3]).build()
    evaluator = MulticlassClassificationEvaluator(metricName="accuracy")
    search = CrossValidator(
        estimator=tree, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, parallelism=2
    )
    search.fit(frame).save(store)
    loaded = CrossValidatorModel.load(store)
    assert loaded.avgMetrics[0] < loaded.avgMetrics[1] == 1
    assert loaded.bestModel.predictor.model.settings["maxDepth"] == 3


def test_sparks_regression_evaluator_reads_the_predictions(spark):
    frame = spark.range(4).selectExpr("id > 1 AS x", "id AS label")
    scored = CARTRegressor(prune="none").fit(frame).transform(frame)
    assert RegressionEvaluator().evaluate(scored) == 0.5


@pytest.fixture(scope="module")
def old_and_new():
    return [estimator(maxDepth=depth).fit(TABLE) for depth in (1, 2)]


@pytest.mark.parametrize("name", ["tree.json", "tree [1] é*.json", "_tree.json", "tree.json.gz"])
def test_a_model_file_is_replaced_on_a_store(spark, store, old_and_new, name):
    for model in old_and_new:
        model.predictor.save(f"{store}/{name}")
    assert saved(load(f"{store}/{name}")) == saved(old_and_new[1])
    assert stores.names(spark, store) == [name]


def test_a_wrong_path_on_a_store_is_named(store, old_and_new):
    with pytest.raises(ModelFileError, match=r"Cannot read .*absent\.json: there is no such file"):
        load(f"{store}/absent.json")
    with pytest.raises(ModelFileError, match=r"Cannot write viewfs://test/unmounted/tree\.json"):
        old_and_new[0].predictor.save("viewfs://test/unmounted/tree.json")


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_failed_save_leaves_the_old_model(spark, store, old_and_new, monkeypatch, as_folder):
    def save(model):
        model.write().overwrite().save(path) if as_folder else model.predictor.save(path)

    def failing_move(spark, source, target, move=stores.move):
        if source.endswith(".part") and target == path:
            raise OSError("the store has gone away")
        move(spark, source, target)

    path = f"{store}/model"
    save(old_and_new[0])
    monkeypatch.setattr(stores, "move", failing_move)
    with pytest.raises(ModelFileError, match="the store has gone away"):
        save(old_and_new[1])
    assert saved(TreeModel.load(path) if as_folder else load(path)) == saved(old_and_new[0])
    assert stores.names(spark, store) == ["model/" if as_folder else "model"]


def test_a_save_that_was_killed_does_not_block_the_next(spark, store, old_and_new):
    path = f"{store}/tree.json"
    old_and_new[0].predictor.save(f"{path}.dtree-spark-previous")  # killed between the two renames
    assert saved(load(path)) == saved(old_and_new[0])
    for model in old_and_new:
        model.predictor.save(path)
    assert saved(load(path)) == saved(old_and_new[1])
    assert stores.names(spark, store) == ["tree.json"]


def test_a_model_folder_is_replaced_only_on_request(store, old_and_new):
    old, new = old_and_new
    old.save(store)
    with pytest.raises(ModelFileError, match="already exists"):
        new.save(store)
    new.write().overwrite().save(store)
    assert saved(TreeModel.load(store)) == saved(new)


def test_fit_with_x_and_y_says_what_to_do():
    with pytest.raises(DTreeError, match="one table that holds the label"):
        CARTClassifier().fit(TABLE.drop(columns="label"), TABLE["label"])


@pytest.mark.parametrize("kind", ["native", "drop-in"])
def test_references_to_the_inputs_columns_hold_after_transform(spark, kind):
    rows = [(n, n % 2 * 1.0, Vectors.dense(n % 2), "c") for n in range(20)]
    table = spark.createDataFrame(rows, ["id", "label", "features", "city"])
    other = spark.range(5)
    learner = (
        CARTClassifier(featuresCol="features") if kind == "native" else DecisionTreeClassifier()
    )
    model = learner.fit(table)
    scored = model.transform(table)
    assert "city" not in scored.drop(table.city).columns
    assert scored.join(other, table.id == other.id).select(table["id"], "prediction").count() == 5
    assert model.transform(table.alias("t")).where("t.label = prediction").count() == 20
    joined = model.transform(table.join(other, table.id == other.id))
    assert joined.drop(other.id).columns == scored.columns
