"""A table on this machine is read by Arrow, with the results that Spark's reading gives."""

import contextlib
import csv
import datetime as dt
import io
import json
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality

from dtree_spark import load
from dtree_spark.cli import data, session
from dtree_spark.cli.options import CommandOptions
from dtree_spark.tables import limits
from dtree_spark.tables.parquet import PlainParquet
from tests.training import random_table

TEXTS = ["a", "", "=1+1", "-2", "+x", 'say "hi"', "x,y", "two\nlines", " é ", "\tq", "\\", None]
NUMBERS = [0.0, -1.0, 2.5, 123456.0, 0.25, np.inf, -np.inf, np.nan, None]


def table_of(rows, seed=0):
    random = np.random.default_rng(seed)

    def drawn(values, kind=None):
        return pa.array([values[at] for at in random.integers(len(values), size=rows)], kind)

    x, text = random.normal(size=rows).round(2), drawn(TEXTS)
    label = (x + (text.is_null().to_numpy(False)) + random.normal(size=rows) > 0).astype(np.int8)
    columns = {
        "x.y": x,
        "odd": drawn(NUMBERS, pa.float32()),
        "text": text,
        "kind": drawn(["p", "q", "r"]).dictionary_encode(),
        "long": drawn([2**60, -3, 7, None]),
        "flag": drawn([True, False, None]),
        "day": drawn([dt.date(2024, 2, 29), dt.date(1969, 12, 31), None]),
        "moment": drawn([dt.datetime(2024, 3, 31, 2, 30, 0, 5), dt.datetime(1960, 1, 1), None]),
        "price": drawn([Decimal("0.10"), Decimal("-12.35"), None], pa.decimal128(6, 2)),
        "weight": drawn([0.0, 0.5, 2.0]),
        "label": pa.array(label, mask=random.random(rows) < 0.01),
    }
    return pa.table(columns)


@pytest.fixture
def through_spark(spark, monkeypatch):
    @contextlib.contextmanager
    def through_spark():
        with monkeypatch.context() as patch:
            patch.setattr(data, "_own_cores", lambda options: None)
            yield

    return through_spark


@pytest.fixture
def alone(command, monkeypatch):
    """Runs the command, which must not ask for a session."""

    def alone(*words, **expected):
        with monkeypatch.context() as patch:
            patch.setattr(session, "start", None)
            return command(*words, **expected)

    return alone


def write_folder(rows):
    os.mkdir("t")
    for part in range(3):
        pq.write_table(table_of(rows // 3, part), f"t/{part}.parquet", row_group_size=rows // 7)


def test_parquet_gives_one_model_in_threads_in_tasks_and_through_the_jvm(
    command, alone, through_spark, monkeypatch
):
    write_folder(120_000)
    words = ("train", "t", "--weight", "weight", "--max-depth", 4, "--prune", "none", "--model")
    alone(*words, "threads")
    with through_spark(), monkeypatch.context() as patch:
        patch.setattr("dtree_spark.spark.dataframes.direct.find_files", lambda *_: None)
        command(*words, "jvm")
    monkeypatch.setattr("dtree_spark.spark.dataframes.source.ColumnPacker", None)
    assert "level 0" in command(*words, "tasks", "--local-memory-in-mb", 1).err
    assert load("jvm").depth == 4
    assert Path("threads").read_bytes() == Path("jvm").read_bytes() == Path("tasks").read_bytes()


@pytest.mark.parametrize("note", ["plain", "two\nlines"])
def test_larger_text_gives_one_model_in_threads_and_in_tasks(
    spark, command, alone, monkeypatch, note
):
    frame = random_table(0, 600, missing=0.1)
    frame.assign(note=np.where(frame.index % 3, note, "other")).to_csv("t.csv", index=False)
    alone("train", "t.csv", "--model", "whole")
    for name, size in {"SMALL_BYTES": 0, "HEAD_BYTES": 400, "PART_BYTES": 3000}.items():
        monkeypatch.setattr(limits, name, size)
    alone("train", "t.csv", "--model", "threads")
    monkeypatch.setattr(data, "driver_room", lambda *_, **__: 5000)  # for the file, not its columns
    with pytest.raises(TypeError, match="not callable"):
        alone("train", "t.csv")
    command("train", "t.csv", "--model", "tasks")
    assert Path("whole").read_bytes() == Path("threads").read_bytes() == Path("tasks").read_bytes()


@pytest.mark.parametrize("output", ["o.csv", "o.tsv", "o.parquet"])
def test_scored_parquet_and_its_notes_are_sparks(spark, command, alone, through_spark, output):
    pq.write_table(table_of(300), "old.parquet")
    alone("train", "old.parquet", "--prune", "none", "--drop", "weight", "--model", "m")
    new = table_of(200, 1).drop_columns(["kind", "x.y"]).append_column("kind", [["new"] * 200])
    pq.write_table(new.append_column("x.y", [[None, 0.5] * 100]), "new.parquet", row_group_size=70)
    words = ("predict", "m", "new.parquet", "--quiet", "--leaf-col", "leaf", "--output")
    notes = alone(*words, output).err
    with through_spark():
        assert command(*words, f"spark-{output}").err == notes
    assert "'kind' holds a value" in notes
    assert "'x.y' is missing" in notes
    if output.endswith("sv"):
        dialect = "excel" if output.endswith("csv") else "excel-tab"
        texts = (io.StringIO(Path(name).read_text()) for name in (output, f"spark-{output}"))
        ours, sparks = (list(csv.reader(text, dialect)) for text in texts)
        assert ours == sparks
        return
    ours, sparks = (spark.read.parquet(os.path.abspath(p)) for p in (output, f"spark-{output}"))
    assert ours.schema == sparks.schema
    plain = [frame.withColumnRenamed("x.y", "x") for frame in (ours, sparks)]
    assert_df_equality(*plain, allow_nan_equality=True)


def test_small_text_is_trained_on_tested_and_scored_alike(command, alone, through_spark):
    with open("t.csv", "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["day", "moment", "size", "kind", "label"])
        for n in range(120):
            moment = dt.datetime(2024, 1, 1) + dt.timedelta(hours=n * 37 % 500)
            label = "ab"[(moment.day > 9) ^ (n % 3 == 0)]
            rows.writerow([moment.date(), moment, n % 7 or "", "uvw"[n % 3], label])

    def results(run, name):
        run("train", "t.csv", "--prune", "none", "--model", name)
        run("predict", name, "t.csv", "--output", f"{name}.csv")
        tested, gains = run("evaluate", name, "t.csv", "--json"), run("gains", "t.csv")
        written = Path(name).read_bytes(), Path(f"{name}.csv").read_text()
        return *written, json.loads(tested.out), gains.out

    with through_spark():
        expected = results(command, "spark")
    assert results(alone, "here") == expected
    assert load("here").num_nodes > 3


def test_every_batch_is_tested(alone):
    write_folder(2100)
    alone("train", "t", "--drop", "weight", "--model", "m")
    table = pq.read_table("t").to_pandas()
    accuracy = load("m").score(table, table["label"])
    tested = json.loads(alone("evaluate", "m", "t", "--json").out)
    assert tested["accuracy"] == pytest.approx(accuracy)


def test_an_ensemble_is_handed_over_at_fewer_rows(command, alone, monkeypatch):
    pq.write_table(table_of(100), "t.parquet")
    alone("train", "t.parquet", "--model", "tree")
    alone("train", "t.parquet", "--algorithm", "forest", "--num-trees", 5, "--model", "forest")
    monkeypatch.setattr(data, "_SCORED_CELLS", 1200)
    monkeypatch.setattr(data, "_on_spark", lambda *_: print("on Spark"))
    assert command("predict", "tree", "t.parquet", "--output", "a.csv").out == ""
    assert command("predict", "forest", "t.parquet", "--output", "b.csv").out == "on Spark\n"


def test_a_damaged_page_is_named(alone):
    pq.write_table(table_of(3000), "t.parquet", write_page_checksum=True, compression="none")
    content = bytearray(Path("t.parquet").read_bytes())
    content[200] ^= 1
    Path("t.parquet").write_bytes(content)
    assert "t.parquet: " in alone("train", "t.parquet", status=2).err.splitlines()[-1]


def test_what_only_spark_reads_rightly_is_left_to_it(spark, command):
    plain = pa.table({"x": [1, 2, 3, 4], "y": [*"aabb"]})
    for name, other in {
        "time": plain.append_column("t", [[dt.datetime(2024, 1, 1, tzinfo=dt.UTC)] * 4]),
        "unsigned": plain.append_column("u", pa.array([1] * 4, pa.uint64())),
        "plain": plain,
        "narrow": plain.select(["y"]),
    }.items():
        pq.write_table(other, name)
    frame = spark.createDataFrame([(0, "a")], "x int, y string")
    frame.withMetadata("x", {"ml_attr": {"type": "binary"}}).write.parquet(os.path.abspath("ml"))
    naive = plain.append_column("t", [[dt.datetime(2024, 1, 1)] * 4])
    pq.write_table(naive, "int96", use_deprecated_int96_timestamps=True)
    assert PlainParquet.of(["plain"], 1).rows == 4
    assert PlainParquet.of(["int96"], 1) is None
    for paths in (["time"], ["unsigned"], ["plain", "narrow"], [*map(str, Path("ml").glob("p*"))]):
        assert PlainParquet.of(paths, 1) is None
    pq.write_to_dataset(plain.append_column("only", [["one"] * 4]), "keyed", ["only"])
    command("train", "keyed", "--label", "y", "--model", "m")
    assert load("m").features == ["x", "only"]


@pytest.mark.parametrize(
    ("master", "cores"), [("local", 1), ("local[3]", 3), ("yarn", None), ("local[x]", None)]
)
def test_only_a_local_master_is_stood_in_for(monkeypatch, master, cores):
    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    assert session.own_cores(CommandOptions(master=master)) == cores
