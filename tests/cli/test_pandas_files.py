"""Parquet as pandas writes it by default."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from dtree_spark import load, read_table


@pytest.fixture
def table():
    rows = np.arange(200)
    return pd.DataFrame(
        {
            "when": pd.to_datetime(rows * 7 % 200, unit="D").as_unit("ns")
            + pd.Timedelta(1500, "ns"),
            "big": pd.array([None, *(2**60 + rows[1:] % 3)], "Int64"),
            "kind": pd.Categorical(np.array([*"uv"])[rows % 2]),
            "label": rows * 7 % 200 >= 100,
        }
    )


def test_nanoseconds_give_one_tree_with_spark_and_without(spark, command, table):
    table.to_parquet("t.parquet", row_group_size=64)
    command("train", "t.parquet", "--model", "here")
    command("train", "t.parquet", "--model", "spark", "--local-memory-in-mb", 0)
    assert Path("here").read_bytes() == Path("spark").read_bytes()
    assert (load("here").depth, load("here").score(table, table["label"])) == (1, 1)


def test_nanoseconds_are_read_beside_zones_unsigned_numbers_and_keyed_folders(
    spark, command, table
):
    table["zoned"] = table["when"].dt.tz_localize("America/Lima")
    table["count"] = np.uint64(2**63 + 1)
    table.to_parquet("t", partition_cols=["kind"])
    micros = ["CAST(`when` AS string)", "unix_micros(zoned)", "count", "kind"]
    rows = read_table(spark, "t").selectExpr(*micros).collect()
    assert len(rows) == 200
    assert min(rows) == ("1970-01-01 00:00:00.000001", 1 + 5 * 3_600_000_000, 2**63 + 1, "u")


def test_the_index_is_neither_the_label_nor_a_feature(command, table):
    ordered = table[["kind", "label"]].sort_values("label", ignore_index=True)
    ordered.sample(frac=0.8, random_state=0).to_parquet("t.parquet")
    assert (
        "'__index_level_0__'" in command("train", "t.parquet", "--model", "m").err.split("Left")[1]
    )
    assert (load("m").features, load("m").classes) == (["kind"], [False, True])
    named = ("--label", "label", "--features", "__index_level_0__")
    assert "__index_level_0__ <=" in command("train", "t.parquet", *named).out


def test_scored_rows_come_back_with_their_index_and_long_integers(command, table):
    table = table.sample(frac=1, random_state=0)
    table.to_parquet("t.parquet")
    command("train", "t.parquet", "--model", "m")
    command("predict", "m", "t.parquet", "--output", "o.parquet")
    scored = pd.read_parquet("o.parquet")
    pd.testing.assert_series_equal(scored["big"], table["big"])
    assert list(scored["prediction"]) == list(table["label"])


def test_a_file_without_rows(command, table, monkeypatch):
    monkeypatch.setattr("dtree_spark.cli.session.start", None)
    table.to_parquet("t.parquet")
    pq.write_table(pq.read_table("t.parquet")[:0], "empty.parquet")
    assert "no rows" in command("train", "empty.parquet", status=2).err
    command("train", "t.parquet", "--model", "m")
    command("predict", "m", "empty.parquet", "--output", "o.csv")
    assert Path("o.csv").read_text().startswith("when,big,kind,label,prediction,")
