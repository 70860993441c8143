from pathlib import Path

import pandas as pd
import pytest

from dtree_spark import load
from dtree_spark.cli import session
from dtree_spark.tables import limits

ROOT = Path(__file__).resolve().parents[2]
WEATHER = ROOT / "dtree_spark/tables/examples/weather.csv"


def test_the_tree_goes_to_standard_output_and_the_log_to_standard_error(spark, command):
    done = command("train", "example:weather", "--algorithm", "id3", "--model", "m/tree.json")
    assert done.out.strip() == load("m/tree.json").to_text().strip()
    assert load("m/tree.json").to_dict()["outlook"]["overcast"] == "yes"
    assert "14 rows and 6 columns" in done.err
    assert "'day'" in done.err
    assert command("train", "example:fish", "--quiet").err == ""


def test_flags_override_the_example_config(spark, command):
    config = ROOT / "conf/train.toml"
    command("train", "--config", config, "--max-depth", 1, "--model", "m", "--report", "r.html")
    model = load("m").model
    assert (model.algorithm, model.settings["maxDepth"], load("m").depth) == ("id3", 1, 1)
    assert {column.name: column.type for column in model.features}["windy"] == "string"
    assert "outlook" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train", "DATA is needed"),
        ("train t.csv --max-dept 3", "Did you mean '--max-depth'"),
        ("train t.csv --max-depth deep", "--max-depth cannot be 'deep'"),
        ("train t.csv --algorithm id3 --impurity gini", "impurity does not apply to id3"),
        ("train t.csv --separator ab", "separator cannot be 'ab'"),
        ("train tt.csv", "There is no file tt.csv. Did you mean 't.csv'"),
        ("train ragged.csv", "Row 3 of ragged.csv"),
        ("train t.csv --model t.csv/m.json", "not a folder that you can write to"),
        ("train t.csv --model .", "it is a folder"),
        ("train t.csv --model ./t.csv", "would replace a file that this command uses"),
        ("train t.csv --config bad.toml", "unknown key 'maxDept'. Did you mean 'maxDepth'"),
        ("train t.csv --config t.csv", "Give a TOML file"),
        ("predict t.csv t.csv --output o.csv", "t.csv"),
        ("predict m t.csv", "--output is needed"),
        ("predict m t.csv --output ragged.csv", "ragged.csv exists. Add --overwrite"),
        ("predict m example:fish --output . --overwrite", "which --overwrite would delete"),
        ("predict m t.csv --output . --overwrite", "is only a part of"),
        ("predict m t.csv --output o.xlsx", "Cannot tell how to write"),
        ("show m --format text --dialect duckdb", "--dialect does not apply"),
    ],
)
def test_a_mistake_is_told_in_one_line_before_spark_starts(command, monkeypatch, words, message):
    monkeypatch.setattr(session, "start", None)
    Path("t.csv").write_text("x,y\n1,a\n2,b\n")
    Path("ragged.csv").write_text("x,y\n1,a\n2\n3,b\n")
    Path("bad.toml").write_text("maxDept = 3")
    done = command(*words.split(), status=2)
    assert message in done.err
    assert (done.out, done.err.count("\n")) == ("", 1)


def test_columns_may_be_typed_in_another_case_and_with_commas(spark, command):
    command("train", WEATHER, "--label", "Windy", "--features", "PLAY,outlook", "--model", "m")
    assert (set(load("m").features), load("m").classes) == ({"play", "outlook"}, [False, True])
    assert "Did you mean 'play'" in command("train", WEATHER, "--label", "paly", status=2).err


def test_a_stray_word_does_not_matter_in_a_column_that_is_left_out(spark, command):
    Path("t.csv").write_text("x,z,y\n" + "1,1,a\n2,2,b\n" * 3 + "2,oops,b\n")
    assert "'oops'" in command("train", "t.csv", status=2).err
    assert "x <= 1.5" in command("train", "t.csv", "--drop", "z").out
    assert "x <= 1.5" in command("train", "t.csv", "--features", "x", "--label", "y").out


def test_many_numbers_need_a_task_and_a_long_tree_is_cut(spark, command):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n}.5,{n * n}\n" for n in range(300)))
    assert "--task regression" in command("train", "t.csv", status=2).err
    cut = command("train", "t.csv", "--task", "regression", "--prune", "none", "--model", "m").out
    whole = command("show", "m").out
    assert cut.count("\n") < 105 < whole.count("\n")
    assert "dtree-spark show m" in cut
    assert sum(line.startswith("x ") for line in cut.splitlines()) == 2


def test_an_identifier_is_a_label_only_if_told(command):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n % 7},c{n}\n" for n in range(150)))
    assert "like an identifier" in command("train", "t.csv", status=2).err
    command("train", "t.csv", "--task", "classification", "--prune", "none", "--model", "m")
    assert len(load("m").classes) == 150


def test_a_forest_is_summed_up(command):
    out = command("train", WEATHER, "--algorithm", "forest", "--model", "m").out
    shares = load("m").feature_importances
    assert f"all 100 trees: {max(shares, key=shares.get)} {max(shares.values()):.0%}, " in out
    assert out.endswith(f"Out-of-bag accuracy: {load('m').oob_score:.4f}\n")


def test_a_late_fraction_among_whole_numbers_counts(spark, command, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 0)
    monkeypatch.setattr(limits, "HEAD_BYTES", 100)
    rows = "x,y\n" + "1,a\n3,b\n" * 50
    Path("t.csv").write_text(rows + "1.5,a\n")
    command("train", "t.csv", "--prune", "none", "--model", "m")
    assert [load("m").predict({"x": x}) for x in (2.2, 2.3)] == ["a", "b"]
    assert "101" in command("evaluate", "m", "t.csv").out
    assert "101" in command("train", "t.csv", "--test", "t.csv").out
    Path("t.csv").write_text(rows + "one,a\n")
    assert "Column 'x' holds 'one'" in command("train", "t.csv", status=2).err.splitlines()[-1]


@pytest.mark.slow
def test_every_small_public_table_trains(spark, command, shared):
    needs = {"cpu.arff": ["--task", "regression"], "titanic.csv": ["--label", "Survived"]}
    paths = sorted((shared / "small").iterdir())
    assert len(paths) > 30
    for path in paths:
        command("train", path, *needs.get(path.name, []), "--max-depth", 2, "--model", "m")
        assert load("m").num_nodes > 1, path.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label", "encoding"),
    [("titanic.csv", "Survived", "cp1252"), ("watermelon-3.0.csv", "好瓜", "gbk")],
)
def test_public_tables_saved_again_give_the_same_tree(
    spark, command, shared, name, label, encoding
):
    table = pd.read_csv(shared / "small" / name)
    table.to_csv("a.csv", index=False, sep=";", decimal=",", encoding=encoding, na_rep="NA")
    table.to_csv("b.txt", sep="\t", encoding="utf-16", na_rep="?")
    table.to_excel("c.xlsx", index=False, startrow=3)
    table.to_json("d.jsonl", orient="records", lines=True)
    clean = command("train", shared / "small" / name, "--label", label).out
    for path in ("a.csv", "b.txt", "c.xlsx", "d.jsonl"):
        assert command("train", path, "--label", label).out == clean, path
