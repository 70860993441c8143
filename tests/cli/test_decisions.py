"""Costs and thresholds on the command line, and the page that shows them."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "decisions.md").read_text()


@pytest.fixture
def cost(command):
    Path("t.csv").write_text("x,label\n" + "1,ok\n" * 80 + "1,fraud\n" * 20)
    return lambda words: json.loads(command(*shlex.split(words), "--json").out)["cost"]


@pytest.mark.parametrize(
    "flags",
    [
        "--costs fraud:ok=10 ok:fraud=2",
        "--costs fraud:ok=10,ok:fraud=2",
        """--costs '{"fraud": {"ok": 10}, "ok": {"fraud": 2}}'""",
        "--config c.toml",
    ],
)
def test_costs_are_a_flag_and_a_key(cost, flags):
    Path("c.toml").write_text("costs = {fraud = {ok = 10}, ok = {fraud = 2}}")
    assert cost(f"train t.csv {flags} --folds 5") == 1.6
    assert cost("train t.csv --folds 5 --model m.json") == 0.2
    assert cost(f"evaluate m.json t.csv {flags}") == 1.6
    assert cost(f"evaluate m.json t.csv {flags} --thresholds 0.5 0.5") == 2


def test_tuning_measures_one_class(command, cost):
    words = "train t.csv --tune max-depth=1 --metric average_precision --metric-label fraud"
    printed = json.loads(command(*words.split(), "--folds", 5, "--json").out)
    assert printed["tuning"][0]["average_precision"] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--costs fraud=20", "fraud:ok=20"),
        ("--costs fraud:ok=-2", "cannot cost -2"),
        ("--costs fraud:fine=2", "Use one of 'fraud', 'ok'"),
        ("--thresholds 0.1", "each of the 2 classes"),
    ],
)
def test_mistakes_name_their_remedy(command, cost, flags, message):
    command("train", "t.csv", "--model", "m.json")
    for start in ("train t.csv", "evaluate m.json t.csv"):
        assert message in command(*f"{start} {flags}".split(), status=2).err


def test_the_page_leads_from_a_file_to_flagged_rows_with_reasons(command):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["result"]["cost"] < 0.7 * 20 * (names["payments"].status == "fraud").mean()
    for line in re.findall(r"^dtree-spark (.*)", PAGE, re.MULTILINE):
        command(*line.split())
    for scored in (names["scored"], pd.read_csv("scored.csv")):
        flagged = scored[scored.prediction == "fraud"]
        assert 0.05 < len(flagged) / len(scored) < 0.17
        assert (flagged.status == "fraud").mean() > 3 * (scored.status == "fraud").mean()
        assert flagged.reasons.map(str).str.contains(r"amount = \d+ \(-").any()
