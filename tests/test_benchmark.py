"""The benchmark job still runs. What it measures at this size means nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.jvm import QUICK_JVM

ROOT = Path(__file__).resolve().parents[1]


def benchmark(*arguments):
    settings = {"PYTHONPATH": str(ROOT), "SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, ROOT / "jobs" / "benchmark.py", *arguments],
        env=os.environ | settings | {"JAVA_TOOL_OPTIONS": QUICK_JVM},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def rows_of(table):
    head, _, *lines = (line[2:-2].split(" | ") for line in table.splitlines())
    return [dict(zip(head, line, strict=True)) for line in lines]


@pytest.mark.jvm
def test_a_tiny_run_prints_and_records_what_it_measured(tmp_path):
    rows = ["small", "partitions", "census", "--scale=0.001", f"--scratch={tmp_path}"]
    chart = tmp_path / "chart.svg"
    printed = benchmark(*rows, "--repeats=1", "--master=local[2]", "--memory=1g")
    note, *tables = printed.strip().split("\n\n")
    [race], [cost], [absent] = map(rows_of, tables)
    assert "0.001 times the rows" in note
    assert list(race) == [
        *("Workload", "Peer", "Peer's time", "Our time", "Ratio"),
        *("Peer's quality", "Our quality", "Our phases"),
    ]
    assert (race["Workload"], race["Peer"]) == ("Numeric 100k, depth 5", "MLlib")
    assert 0.6 < float(race["Our quality"]) < 0.9
    assert 0.6 < float(race["Peer's quality"]) < 0.9
    assert "binning" in race["Our phases"] and "growing" in race["Our phases"]
    assert list(cost) == ["Memory and growth", "Figure", "From"]
    assert "census_income_kdd.parquet" in absent["Why"]

    records = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    assert [record["name"] for record in records] == ["small", "census", "partitions"]
    assert benchmark(*rows, "--report", f"--chart={chart}") == printed
    assert "Times as fast as MLlib" in chart.read_text()


def test_every_row_names_learners_and_settings_that_exist(monkeypatch):
    """A run would only list the row as not measured."""
    monkeypatch.syspath_prepend(ROOT / "jobs")
    rows = resolve_name("benchmark:ROWS")
    assert resolve_name("bench.chart:HEADLINES").keys() <= {row.name for row in rows}
    for row in rows:
        for side in getattr(row, "sides", None) or (row.ours, row.peer):
            if side.name in ("dtree-spark", "MLlib"):
                side.check()
            if isinstance(side, resolve_name("bench.sides:Ours")):
                side.estimator()
