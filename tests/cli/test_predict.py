import csv
import json
import os
from pathlib import Path

import pandas as pd
import pytest

from dtree_spark import read_table
from dtree_spark.tables import limits

DAYS = """id,Windy,humidity,outlook,amount
007,FALSE,high,sunny,1.50
008,FALSE,normal,rainy,-2
"""


@pytest.fixture
def days(command):
    Path("days.csv").write_text(DAYS)
    return "days.csv"


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_csv_is_one_file_that_keeps_the_inputs_columns(command, weather, days):
    done = command("predict", weather, days, "--output", "scored.csv")
    assert Path("scored.csv").read_text().splitlines() == [
        "id,windy,humidity,outlook,amount,prediction,probability_no,probability_yes",
        "007,false,high,sunny,1.50,no,1.0,0.0",
        "008,false,normal,rainy,-2,yes,0.0,1.0",
    ]
    assert sorted(os.listdir()) == ["days.csv", "scored.csv"]
    assert "Wrote 2 rows" in done.err
    assert "training" not in done.err


def test_added_columns_are_named_by_flags_and_never_replace_the_inputs(command, weather, days):
    clash = command("predict", weather, days, "--output", "o.csv", "--leaf-col", "id", status=2)
    assert "'id'" in clash.err.splitlines()[-1]
    names = ("--prediction-col", "p", "--probability-col", "", "--rule-col", "why")
    command("predict", weather, days, "--output", "o.csv", *names)
    first = rows_of("o.csv")[0]
    assert list(first)[5:] == ["p", "why"]
    assert "humidity = high" in first["why"]


def test_json_lines_and_gzip(command, weather, days):
    command("predict", weather, days, "--output", "scored.jsonl")
    first = json.loads(Path("scored.jsonl").read_text().splitlines()[0])
    assert (first["id"], first["amount"], first["prediction"]) == ("007", "1.50", "no")
    command("predict", weather, days, "--output", "scored.tsv.gz")
    assert list(pd.read_csv("scored.tsv.gz", sep="\t")["prediction"]) == ["no", "yes"]


@pytest.mark.parametrize("output", ["o.parquet", "table:scored", "viewfs://test/data/scored"])
def test_an_output_is_replaced_only_when_told_and_only_by_a_whole_one(
    spark, command, weather, days, monkeypatch, output
):
    def predictions():
        return sorted(read_table(spark, output).select("id", "prediction").collect())

    command("predict", weather, days, "--output", output)
    assert predictions() == [("007", "no"), ("008", "yes")]
    assert "--overwrite" in command("predict", weather, days, "--output", output, status=2).err
    monkeypatch.setattr(limits, "SMALL_BYTES", 0)
    Path(days).write_text(DAYS + "009,ragged\n")
    failed = command("predict", weather, days, "--output", output, "--overwrite", status=2)
    assert "009, ragged" in failed.err
    assert predictions() == [("007", "no"), ("008", "yes")]
    Path(days).write_text(DAYS.replace("sunny", "overcast"))
    command("predict", weather, days, "--output", output, "--overwrite")
    assert predictions() == [("007", "yes"), ("008", "yes")]
    assert set(os.listdir()) <= {days, output}
    assert not [table for table in spark.catalog.listTables() if table.name.startswith("scored_")]


@pytest.mark.parametrize("place", ["days.csv", "days.parquet", "table:days"])
def test_the_output_may_be_the_input(spark, command, weather, days, monkeypatch, place):
    table = read_table(spark, days).withColumnRenamed("Windy", "windy")
    table.write.parquet(os.path.abspath("days.parquet"))
    table.write.saveAsTable("days", mode="overwrite")
    monkeypatch.setattr(limits, "SMALL_BYTES", 0)
    command("predict", weather, place, "--output", place, "--overwrite")
    assert sorted(row.prediction for row in read_table(spark, place).collect()) == ["no", "yes"]


def test_awkward_names_and_values_stay_text(spark, command):
    values = ["=1+1", 'say "hi", \\', "<b>`a.b`</b>", "@x\ny", "${env:HOME}'"]
    table = pd.DataFrame({'=a."b"`': values * 2, "-label": values * 2})
    table.to_csv("t.csv", index=False)
    command("train", "t.csv", "--algorithm", "id3", "--model", "m")
    done = command("predict", "m", "t.csv", "--output", "o.csv")
    guarded = [f"'{value}" if value[0] in "=@" else value for value in values] * 2
    for name in ('\'=a."b"`', "'-label", "prediction"):
        assert [row[name] for row in rows_of("o.csv")] == guarded
    assert [row["prediction"] for row in read_table(spark, "o.csv").collect()] == values * 2
    assert "training" not in done.err


def test_missing_and_unseen_values_are_reported(command, weather):
    Path("t.csv").write_text("outlook,humidity,windy\n" + "foggy,,true\nsunny,high,true\n" * 2)
    notes = command("predict", weather, "t.csv", "--output", "o.csv", "--quiet").err.splitlines()
    assert notes == [
        "Column 'outlook' holds a value that training did not meet in 50% of the rows.",
        "Column 'humidity' is missing in 50% of the rows, against 0% in training.",
    ]
    assert len(rows_of("o.csv")) == 4


def test_an_absent_column_is_named_and_nothing_is_written(command, weather):
    Path("t.csv").write_text("outlook,humidity\nsunny,high\n")
    assert "'windy'" in command("predict", weather, "t.csv", "--output", "o.csv", status=2).err
    assert os.listdir() == ["t.csv"]


def test_libsvm_is_scored_as_its_training_file_was_numbered(spark, command):
    Path("a.txt").write_text("1 0:1 1:1 2:2\n0 0:1 1:-1 2:2\n")
    Path("b.txt").write_text("0 1:5\n0 1:-5 2:9\n")
    command("train", "a.txt", "--model", "m.json")
    command("predict", "m.json", "b.txt", "--output", "o.csv")
    assert [float(row["prediction"]) for row in rows_of("o.csv")] == [1, 0]


def test_libsvm_is_scored_at_the_models_width(spark, command):
    Path("a.txt").write_text("1 1:1 3:2\n0 1:-1 3:2\n")
    Path("b.txt").write_text("0 1:5\n0 1:-5\n")
    command("train", "a.txt", "--model", "viewfs://test/data/libsvm.json")
    command("predict", "viewfs://test/data/libsvm.json", "b.txt", "--output", "o.csv")
    assert [float(row["prediction"]) for row in rows_of("o.csv")] == [1, 0]


@pytest.mark.parametrize(
    "own", ["part-list.xlsx", "part-00000-notes.csv", "_started_here", "part-00000-rows.parquet/a"]
)
def test_a_folder_with_a_file_of_the_users_is_not_replaced(command, weather, days, own):
    Path("out", own).parent.mkdir(parents=True)
    Path("out", own).write_text("mine")
    done = command("predict", weather, days, "--output", "out", "--overwrite", status=2)
    assert "would delete" in done.err
    assert Path("out", own).read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "making"),
    [
        ("outside", "TABLE {} USING parquet LOCATION '{}'"),
        ("divided", "TABLE {} USING parquet PARTITIONED BY (b)"),
        ("of_orc", "TABLE {} USING orc"),
        ("seen", "VIEW {}"),
    ],
)
def test_only_a_plain_table_is_replaced(spark, command, weather, days, name, making):
    spark.sql(f"CREATE {making.format(name, Path('lake').absolute())} AS SELECT 1 AS a, 2 AS b")
    done = command("predict", weather, days, "--output", f"table:{name}", "--overwrite", status=2)
    assert "Name another output" in done.err
    assert spark.table(name).columns == ["a", "b"]


def test_a_folder_is_not_replaced_by_the_scores_of_one_of_its_parts(command, weather, days):
    command("predict", weather, days, "--output", "out", "--prediction-col", "p")
    [part] = Path("out").glob("part-*")
    done = command("predict", weather, part, "--output", "out", "--overwrite", status=2)
    assert "only a part of" in done.err
