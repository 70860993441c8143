import json

import numpy as np
import pandas as pd
import pytest

from dtree_spark.cli import main
from dtree_spark.dropin.comparing.difference import first_difference


@pytest.fixture
def messy(tmp_path):
    """With what MLlib refuses: text, gaps, an infinity, dates, dotted names, many categories."""
    random = np.random.default_rng(0)
    size, town = random.normal(size=600).round(2), random.integers(0, 40, 600)
    rows = pd.DataFrame(
        {
            "id": np.arange(600),
            "size.cm": np.where(random.random(600) < 0.1, np.nan, size),
            "town": [f"t{number}" if number else None for number in town],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 99, 600), "D"),
            "price": 10 * (size > 0) + town % 2,
            "label": np.where(size > 0.5, "high", "low"),
        }
    )
    rows.loc[0, "size.cm"] = np.inf
    rows.to_parquet(tmp_path / "messy.parquet", coerce_timestamps="us")
    return str(tmp_path / "messy.parquet")


def test_every_kind_of_tree_is_compared_on_one_split(spark, messy, tmp_path, capsys):
    path = tmp_path / "report.json"
    assert main(["compare", messy, "--drop", "price", "--max-depth", "2", "--json", str(path)]) == 0
    report, printed = json.loads(path.read_text()), capsys.readouterr().out
    theirs, ours, *native = report["results"]
    assert [each["name"] for each in native] == ["CART", "ID3", "C4.5", "CART, its defaults"]
    assert report["training_rows"] + report["test_rows"] == 600
    assert report["settings"]["maxBins"] == 40
    assert (ours["agreement"], ours["nodes"]) == (1, theirs["nodes"])
    assert all(each["accuracy"] > 0.9 for each in report["results"])
    assert ours["speed_up"] == theirs["fit_seconds"] / ours["fit_seconds"]
    assert f"{theirs['accuracy']:.2%}" in printed
    assert "the same as MLlib's" in printed


def test_forests_are_compared_on_a_regression(spark, messy, capsys):
    flags = "--label price --task regression --num-trees 3 --feature-subset-strategy all --json"
    assert main(["compare", messy, "--max-depth", "2", *flags.split()]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [each["name"] for each in results] == ["MLlib", "Drop-in", "Forest"]
    assert all(0 < each["rmse"] < 2.5 for each in results)


def test_boosting_is_compared_tree_by_tree(spark, messy, capsys):
    flags = "--drop price --algorithm boosting --num-trees 2 --max-depth 1 --step-size 0.5 --json"
    assert main(["compare", messy, *flags.split()]) == 0
    report = json.loads(capsys.readouterr().out)
    theirs, ours, native, _ = report["results"]
    assert (ours["agreement"], ours["nodes"], theirs["nodes"], native["nodes"]) == (1, 6, 6, 6)
    assert (report["random_draws"], report["first_difference"]) == (False, None)


@pytest.mark.parametrize("flags", ["--test-fraction 1", "--repeats 0", "--prune none"])
def test_a_wrong_flag_is_named(flags, capsys):
    assert main(["compare", "example:weather", *flags.split()]) == 2
    assert flags.split()[0] in capsys.readouterr().err


def test_the_first_differing_node_is_named_with_its_path():
    theirs = """header
  If (feature 0 <= 0.5)
   Predict: 0.30000000000000004
  Else (feature 0 > 0.5)
   If (feature 1 in {0.0,2.0})
    Predict: 1.0
"""
    rounded = theirs.replace("0.30000000000000004", "0.3")
    assert first_difference(theirs, rounded, ["age", "town"]) is None
    assert first_difference(theirs, rounded.replace("2.0}", "3.0}"), ["age", "town"]) == {
        "path": ["age > 0.5"],
        "mllib": "town in {0.0,2.0}",
        "drop_in": "town in {0.0,3.0}",
    }
