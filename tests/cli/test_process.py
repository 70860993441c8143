"""The command as a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dtree_spark.cli import configured, session
from tests.jvm import JARS, QUICK_JVM, SPARK_HOME

ROOT = Path(__file__).resolve().parents[2]
ON_SPARK = ("--local-memory-in-mb", "0")
WITHOUT_PYSPARK = (
    "import sys; sys.modules['pyspark'] = None; from dtree_spark.cli import main; sys.exit(main())"
)


def run(*arguments, cwd=None, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    words = list(map(str, arguments))
    return subprocess.run(words, capture_output=True, text=True, cwd=cwd, env=environment)


def test_help_show_and_small_tables_need_no_pyspark_and_the_rest_says_what_to_install(weather):
    python = (sys.executable, "-c", WITHOUT_PYSPARK)
    assert "--max-depth" in run(*python, "train", "--help").stdout
    assert "outlook = sunny" in run(*python, "show", weather).stdout
    assert "no surfacing" in run(*python, "train", "example:fish").stdout.replace("_", " ")
    done = run(*python, "train", "example:fish", *ON_SPARK)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install" in done.stderr


def test_without_java_one_line_says_what_to_install(tmp_path):
    words = (sys.executable, "-m", "dtree_spark.cli", "train", "example:fish", *ON_SPARK)
    done = run(*words, PATH=str(tmp_path), JAVA_HOME="")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Java 17" in done.stderr


def test_the_users_configuration_is_not_overridden(tmp_path, monkeypatch):
    (tmp_path / "spark-defaults.conf").write_text("spark.driver.memory 3g\n#spark.master yarn\n")
    (tmp_path / "log4j2.properties").touch()
    monkeypatch.setattr(os, "environ", {"SPARK_CONF_DIR": str(tmp_path)})
    os.environ["PYSPARK_SUBMIT_ARGS"] = "--conf spark.ui.enabled=true pyspark-shell"

    def ours(master):
        users = configured.users_settings(master, None)
        return session.defaults(users, False) | session.launch_defaults(users, tmp_path, False)

    assert ours(None)["spark.master"] == "local[*]"
    assert not ours(None).keys() & {"spark.driver.memory", "spark.ui.enabled", "spark.log.level"}
    assert os.environ["PYSPARK_PYTHON"] == sys.executable
    assert not ours("yarn").keys() & {"spark.master", "spark.sql.shuffle.partitions"}


@pytest.mark.slow
def test_a_local_spark_reads_large_text_without_noise_and_leaves_nothing_behind(tmp_path):
    rows = "".join(f"{n % 2},{'x' * 900},{('no', 'yes')[n % 2]}\n" for n in range(10_000))
    (tmp_path / "t.csv").write_text(f"odd,note,answer\n{rows}")
    words = (sys.executable, "-m", "dtree_spark.cli", "train", "t.csv", "--quiet")
    done = run(*words, "--algorithm", "id3", cwd=tmp_path, PYSPARK_PYTHON=sys.executable)
    assert (done.returncode, done.stderr, os.listdir(tmp_path)) == (0, "", ["t.csv"])
    assert ": yes (5000" in done.stdout


@pytest.mark.slow
def test_the_jobs_run_under_spark_submit_with_the_example_configuration(tmp_path):
    def submit(job, *arguments):
        done = run(
            SPARK_HOME / "bin/spark-submit",
            *("--master", "local[2]", "--driver-class-path", JARS, ROOT / "jobs" / job, *arguments),
            cwd=tmp_path,
            SPARK_CONF_DIR=str(ROOT / "conf"),
            SPARK_SUBMIT_OPTS=QUICK_JVM,
            SPARK_LOCAL_IP="127.0.0.1",
            PYSPARK_PYTHON=sys.executable,
            PYSPARK_DRIVER_PYTHON=sys.executable,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert " INFO " not in done.stderr
        return done.stdout

    printed = submit("train.py", "--config", ROOT / "conf/train.toml", "--model", "m", *ON_SPARK)
    assert "outlook = overcast: yes" in printed
    submit("predict.py", "m", "example:weather", "--output", "o.jsonl")
    rows = list(map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines()))
    assert [row["prediction"] for row in rows] == [row["play"] for row in rows] != []


def test_ctrl_c_leaves_no_trace_and_nothing_half_written(tmp_path):
    pd.DataFrame({"x": [1.5, 2.5], "y": [0, 1]}).to_parquet(tmp_path / "few.parquet")
    pd.DataFrame({"x": np.arange(5e6)}).to_parquet(tmp_path / "many.parquet")
    command = (sys.executable, "-m", "dtree_spark.cli")
    assert run(*command, "train", "few.parquet", "--model", "m.json", cwd=tmp_path).returncode == 0
    before = sorted(tmp_path.iterdir())
    with subprocess.Popen(
        [*command, "predict", "m.json", "many.parquet", "--output", "out.jsonl", "--quiet"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.glob(".*.part/**/part-*")):
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        output = process.communicate(timeout=120)[0]
    assert (process.returncode, output, sorted(tmp_path.iterdir())) == (130, b"", before)


def test_a_successful_command_prints_no_warning(tmp_path):
    words = (sys.executable, "-m", "dtree_spark.cli", "train", "example:weather", *ON_SPARK)
    done = run(*words, "--quiet", "--max-depth", 1, "--test", "example:weather", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
