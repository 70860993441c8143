"""DataFrames as users have them, and their mistakes."""

import numpy as np
import pandas as pd
import pytest
from chispa import assert_column_equality, assert_df_equality
from pyspark.ml import Pipeline
from pyspark.ml.feature import StringIndexer, VectorAssembler

from dtree_spark import DTreeError
from tests.training import estimator, saved

pytestmark = pytest.mark.usefixtures("leaves_nothing_behind")

# A lower and a higher value. The timestamps read alike on a clock in New York.
TYPES = {
    "string": ("''", "'é'"),
    "varchar(5)": ("'a'", "'b'"),
    "boolean": ("false", "true"),
    "tinyint": ("-128", "127"),
    "smallint": ("1", "2"),
    "int": ("-2147483648", "2147483647"),
    "bigint": ("9007199254740990", "9007199254740991"),
    "float": ("16777215", "16777216"),
    "double": ("-1", "1e300"),
    "decimal(38,2)": ("1", "1e30"),
    "date": ("'1969-12-31'", "'1970-01-01'"),
    "timestamp": ("'2024-11-03 01:30:00-04:00'", "'2024-11-03 01:30:00-05:00'"),
    "timestamp_ntz": ("'2024-03-10 02:30:00'", "'2024-03-10 02:30:00.000001'"),
}
FRACTIONS = {"float": ("0.1", "0.10000001"), "decimal(20,10)": ("0.1", "0.1000000001")}


def either(condition, kind, pair):
    return f"IF({condition}, CAST({pair[1]} AS {kind}), CAST({pair[0]} AS {kind}))"


@pytest.fixture
def strict_new_york(configure):
    configure("spark.sql.session.timeZone", "America/New_York")
    configure("spark.sql.codegen.fallback", "false")  # code too large for the JVM is then an error


@pytest.fixture(autouse=True)
def leaves_nothing_behind(strict_new_york, leaves_nothing_behind):
    """The settings change first, so that this is not taken for the library's doing."""


@pytest.mark.parametrize("as_categories", [False, True])
def test_every_type_of_feature(spark, as_categories):
    """Row i alone has the higher value in column i, so the tree must test every column."""
    pairs = [*TYPES.items(), *FRACTIONS.items()]
    columns = [either(f"id = {at}", *pair) for at, pair in enumerate(pairs)]
    blanks = ["NULL", *(f"CAST(NULL AS {kind})" for kind in ("double", "string", "date"))]
    names = [f"a.b `{at}` '%s' 好" for at in range(len(columns + blanks))]
    frame = spark.range(len(pairs) + 1).selectExpr(*columns, *blanks, "id").toDF(*names, "label")
    settings = {"categoricalCols": names if as_categories else None}
    model = estimator(**settings).fit(frame)
    assert model.predictor.num_leaves == len(pairs) + 1
    assert_column_equality(model.transform(frame), "prediction", "label")
    assert model.predictor.predict(frame.toArrow()).tolist() == list(range(len(pairs) + 1))
    top = estimator(**settings, maxDepth=1)
    assert saved(top.fit(frame, {top.localMemoryInMB: 0})) == saved(top.fit(frame))


@pytest.mark.parametrize("kind", [*TYPES, "binary"])
def test_predictions_have_the_labels_type(spark, kind):
    label = either("id = 1", kind, TYPES.get(kind, ("'a'", "'b'")))
    frame = spark.range(3, numPartitions=1).selectExpr("id", f"IF(id < 2, {label}, NULL) AS label")
    scored = estimator().fit(frame).transform(frame.where("id < 2"))
    assert scored.schema["prediction"].dataType == frame.schema["label"].dataType
    assert [row[0] for row in scored.selectExpr("prediction = label").collect()] == [True, True]


def test_close_and_extreme_numbers(spark):
    """Each column holds one pair, and each row has the higher value in one column."""
    pairs = [(0.0, 3e-9), (1700000001, 1700000002), (1.0, 1 + 2**-52), (1.5e308, 1.7e308)]
    rows = [(*(pair[at == row] for at, pair in enumerate(pairs)), row) for row in range(5)]
    frame = spark.createDataFrame(rows, [*"abcd", "label"])
    model = estimator(localMemoryInMB=0).fit(frame)
    scored = model.transform(frame).selectExpr("*", f"{model.predictor.to_sql()} AS in_sql")
    assert_column_equality(scored, "prediction", "label")
    assert_column_equality(scored, "in_sql", "label")


def test_null_and_nan_are_both_missing(spark):
    rows = [(5.0, "keep"), (None, "churn"), (float("nan"), "churn")]
    frame = spark.createDataFrame(rows, ["x", "label"])
    model = estimator(localMemoryInMB=0).fit(frame)
    assert model.predictor.nodes().rows.tolist() == [3, 1, 2]
    assert_column_equality(model.transform(frame), "prediction", "label")


def test_a_reordered_table_keeps_its_columns(spark):
    rows = [("baker's", 2, 7), ("café", 2, -1), ("deli", 2, 30)] * 2
    frame = spark.createDataFrame(rows, ["shop.type", "unit price", "grade"])
    model = estimator(labelCol="grade").fit(frame).setProbabilityCol("")
    names = ["id", "unit price", "shop.type", "prediction"]
    expected = spark.createDataFrame([(1, 2, "deli", 30), (2, 2, "baker's", 7)], names)
    assert_df_equality(model.transform(expected.drop("prediction")), expected)
    with pytest.raises(DTreeError, match=r"needs the column 'shop\.type'"):
        model.transform(frame.drop("shop.type"))
    with pytest.raises(DTreeError, match="already a column 'prediction'"):
        model.transform(expected)


@pytest.mark.slow
def test_a_very_wide_table(spark, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3000))).add_prefix("x")
    frame["label"] = (frame.x2999 > 0) & (frame.x7 < 0.5)
    frame.to_parquet(tmp_path / "wide.parquet")
    rows = spark.read.parquet(str(tmp_path / "wide.parquet"))
    scored = estimator(localMemoryInMB=0).fit(rows).transform(rows)
    assert_column_equality(scored.select("prediction", "label"), "prediction", "label")


def test_identifiers_are_left_out_of_a_large_table(spark):
    columns = "id AS n", "md5(string(id)) AS token", "id * 3 AS order_id", "id % 5 AS x"
    frame = spark.range(120_000).selectExpr(*columns, "id % 5 > 2 AS label")
    assert estimator().fit(frame).predictor.features == ["x"]


def test_a_table_with_nothing_to_learn_scores(spark):
    frame = spark.range(4).selectExpr("1 AS x", "'only' AS label")
    model = estimator(localMemoryInMB=0).fit(frame)
    assert model.predictor.num_nodes == 1
    assert_column_equality(model.transform(frame), "prediction", "label")


def test_an_assemblers_names_and_categories_are_honoured(spark):
    rows = [("red", 1.0, "a"), ("green", 1.0, "b"), ("blue", 1.0, "a")]
    frame = spark.createDataFrame(rows, ["colour", "size", "label"])
    indexer = StringIndexer(inputCol="colour", outputCol="code")
    assembler = VectorAssembler(inputCols=["size", "code"], outputCol="features")
    predictor = Pipeline(stages=[indexer, assembler, estimator("id3")]).fit(frame).stages[-1]
    assert predictor.predictor.to_dict() == {"code": {"blue": "a", "green": "b", "red": "a"}}


MISTAKES = {
    "label column 'lable' .* Did you mean 'label'": (["id", "id label"], {"labelCol": "lable"}),
    "'m' holds map<bigint,int>, which a tree cannot split on": (["map(id, 1) m", "id label"], {}),
    "label 'label' holds array<string>": (["id", "array('a') label"], {}),
    "no features": (["id label"], {}),
    "has no rows": (["explode(array_remove(array(1), 1))", "id label"], {}),
    "No row has a value in 'label'": (["id", "double('NaN') label"], {}),
    "numbers such as 0.5.* Use regression": (["id", "id / 2 label"], {}),
    "'w' holds the weight -1": (["id", "id - 1 w", "id label"], {"weightCol": "w"}),
    "Feature 0 .* holds 3, .* categories 0 to 2": (
        ["array(id) features", "id label"],
        {"categoricalFeaturesInfo": {0: 3}},
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gives_one_clear_message(spark, message):
    columns, settings = MISTAKES[message]
    with pytest.raises(DTreeError, match=message) as raised:
        estimator(localMemoryInMB=0, **settings).fit(spark.range(4).selectExpr(*columns))
    assert "\n" not in str(raised.value)
