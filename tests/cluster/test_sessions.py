"""What holds in any session. These also run under Spark Connect."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from chispa import assert_column_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler

from dtree_spark import TreeModel, load, ml
from dtree_spark.cli import main
from dtree_spark.spark import platform, stores
from tests.tables.test_any_size import check_tasks_read_as_one_process
from tests.training import estimator, large_table, random_table, saved

pytestmark = pytest.mark.slow
TABLE = random_table(0, 300, classes=3, missing=0.15)


@pytest.fixture
def mounted(spark, tmp_path):
    """The folder behind `store`."""
    root = spark.conf.get("spark.hadoop.fs.viewfs.mounttable.test.link./data")
    folder = Path(root.removeprefix("file://"), tmp_path.name)
    folder.mkdir()
    return folder


@pytest.fixture
def store(mounted):
    return f"viewfs://test/data/{mounted.name}"


@pytest.fixture
def on_store(spark, store, mounted):
    def write(frame):
        frame.to_parquet(mounted / "table.parquet", index=False)
        return spark.read.parquet(f"{store}/table.parquet")

    return write


@contextlib.contextmanager
def session_with(spark, zone, ansi):
    wanted = {"spark.sql.session.timeZone": zone, "spark.sql.ansi.enabled": str(ansi).lower()}
    before = {name: spark.conf.get(name) for name in wanted}
    try:
        for name, value in wanted.items():
            spark.conf.set(name, value)
        yield
    finally:
        for name, value in before.items():
            spark.conf.set(name, value)


def test_the_cores_are_known(spark):
    assert platform.cores(spark) == 2


def test_every_phase_gives_the_tree_that_pandas_does(on_store):
    frame = large_table(110_000)
    trained = estimator(prune="auto", maxDepth=7, localMemoryInMB=1)
    assert saved(trained.fit(on_store(frame).repartition(3))) == saved(trained.fit(frame))


def test_a_pipeline_is_saved_loaded_and_scores_as_the_predictor(on_store, store):
    rows, trained = on_store(TABLE), estimator("c45")
    Pipeline(stages=[trained]).fit(rows).save(f"{store}/pipeline")
    loaded = PipelineModel.load(f"{store}/pipeline")
    scored, expected = loaded.transform(rows).collect(), trained.fit(TABLE).predictor
    assert saved(loaded.stages[0]) == saved(expected)
    assert [row.prediction for row in scored] == list(expected.predict(TABLE))
    np.testing.assert_array_equal([r.probability for r in scored], expected.predict_proba(TABLE))


def test_the_drop_in_and_mllib_read_each_others_models(on_store, store):
    from pyspark.ml.classification import DecisionTreeClassificationModel

    frame = random_table(1, 300)[["coarse", "fine", "label"]]
    frame["label"] = (frame.label == "c1").astype(float)
    rows = VectorAssembler(inputCols=["coarse", "fine"], outputCol="features").transform(
        on_store(frame)
    )
    ours = ml.DecisionTreeClassifier(maxDepth=3).fit(rows)
    ours.save(f"{store}/ours")
    theirs = DecisionTreeClassificationModel.load(f"{store}/ours")
    theirs.save(f"{store}/theirs")
    expected = theirs.transform(rows).select("prediction", "probability").collect()
    assert len({row.prediction for row in expected}) == 2
    for name in ("ours", "theirs"):
        loaded = ml.DecisionTreeClassificationModel.load(f"{store}/{name}")
        assert loaded.transform(rows).select("prediction", "probability").collect() == expected


def test_the_command_keeps_data_model_and_report_on_a_store(spark, store, mounted):
    frame = random_table(2, 300)
    frame.to_csv(mounted / "table.csv", index=False)
    data, model = f"{store}/table.csv", f"{store}/tree.json"
    outputs = "--model", model, "--report", f"{store}/report.html"
    assert main(["train", data, "--prune", "none", *outputs]) == 0
    assert main(["predict", model, data, "--output", f"{store}/scored.parquet"]) == 0
    predictor = load(model)
    assert predictor.to_dict() == estimator().fit(frame).predictor.to_dict()
    assert stores.read(f"{store}/report.html").decode().strip() == predictor.to_html().strip()
    scored = pd.read_parquet(mounted / "scored.parquet", columns=[*frame, "prediction"])
    assert (len(scored), list(scored.prediction)) == (300, list(predictor.predict(scored)))


# Pairs that a detour through local time, pandas or a double would merge or refuse.
CLOSE = {
    "instant": ("TIMESTAMP '2024-11-03 01:30:00-04:00'", "TIMESTAMP '2024-11-03 01:30:00-05:00'"),
    "until": ("TIMESTAMP '9999-12-30 00:00:00Z'", "TIMESTAMP '9999-12-31 00:00:00Z'"),
    "clock": ("TIMESTAMP_NTZ '2024-03-10 02:30:00'", "TIMESTAMP_NTZ '2024-03-10 03:30:00'"),
    "day": ("DATE '1969-12-31'", "DATE '1970-01-01'"),
    "account": ("9007199254740992L", "9007199254740993L"),
    "amount": ("CAST(0.1 AS decimal(38, 10))", "CAST(1e27 AS decimal(38, 10))"),
}


def close_values(spark):
    """The label names the one column that has its higher value. The last row has only nulls."""
    columns = [
        f"CASE WHEN id = {place} THEN {high} WHEN id <= {len(CLOSE)} THEN {low} END AS {name}"
        for place, (name, (low, high)) in enumerate(CLOSE.items())
    ]
    return spark.range(len(CLOSE) + 2, numPartitions=1).selectExpr(*columns, "id AS label")


@pytest.mark.parametrize(
    ("zone", "other", "ansi"), [("America/New_York", "GMT+8", True), ("PST", "Asia/Kolkata", False)]
)
def test_time_zones_and_ansi_mode_change_no_prediction(spark, zone, other, ansi):
    with session_with(spark, zone, ansi):
        rows = close_values(spark)
        memory = 0 if ansi else 64  # on the executors, and on the driver
        model = estimator(categoricalCols=["account"], localMemoryInMB=memory).fit(rows)
        assert_column_equality(model.transform(rows), "prediction", "label")
    with session_with(spark, other, not ansi):
        assert_column_equality(model.transform(close_values(spark)), "prediction", "label")
    with session_with(spark, "Australia/Sydney", ansi):
        table = close_values(spark).toArrow()
    integers = {pa.int64(): pd.Int64Dtype()}.get
    assert list(model.predictor.predict(table.to_pandas(types_mapper=integers))) == [*range(8)]
    assert "2024-11-0" in model.predictor.to_text()


@pytest.mark.parametrize("name", ["instant", "account"])
def test_predictions_are_the_labels_own_values(spark, name):
    with session_with(spark, "America/New_York", True):
        rows = close_values(spark).where("label < 7")
        rows = rows.selectExpr("double(label) AS x", f"{name} AS label")
        scored = estimator().fit(rows).transform(rows)
        assert scored.where("prediction = label").count() == 7


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_save_killed_at_any_step_leaves_a_whole_model(
    spark, store, mounted, monkeypatch, as_folder
):
    """Before and after each change to the store, a copy keeps what a kill would leave there."""
    old, new = (estimator(maxDepth=depth).fit(TABLE) for depth in (1, 2))
    states = {}

    def save(model, folder):
        path = f"{store}/{folder}/model"
        model.write().overwrite().save(path) if as_folder else model.predictor.save(path)

    def read(folder):
        return saved((TreeModel.load if as_folder else load)(f"{store}/{folder}/model"))

    def keep():
        files = frozenset(path for path in (mounted / "live").rglob("*") if path.is_file())
        state = frozenset((path, path.read_bytes()) for path in files if ".part" not in str(path))
        if state not in states:
            states[state] = f"killed{len(states)}"
            shutil.copytree(mounted / "live", mounted / states[state])

    def watched(change):
        return lambda *given, **named: (keep(), change(*given, **named), keep())[1]

    save(old, "live")
    with monkeypatch.context() as patch:
        writer = type(spark.range(1).write)
        for owner, step in ((stores, "move"), (stores, "remove"), (writer, "text")):
            patch.setattr(owner, step, watched(getattr(owner, step)))
        save(new, "live")
    found = [read(folder) for folder in states.values()]
    assert (found[0], found[-1]) == (saved(old), saved(new))
    assert set(found) == {saved(old), saved(new)}
    halfway = [*states.values()][len(states) // 2 - (len(states) > 3)]
    save(new, halfway)
    assert read(halfway) == saved(new)


@pytest.mark.parametrize("seed", [6, 7])
def test_tasks_read_text_as_one_process_does(spark, seed, tmp_path, monkeypatch):
    check_tasks_read_as_one_process(spark, seed, tmp_path, monkeypatch)
