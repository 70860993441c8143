import contextlib
import logging
import os
import pty
import re
import subprocess
import sys
import termios

import pytest

from dtree_spark import DTreeError
from dtree_spark.common import extras, progress
from tests.training import estimator, random_table

SLOW_FIT = """
import logging, sys, time
from dtree_spark.cli import main
from dtree_spark.common import progress
progress._PATIENCE, progress._TICK, report = 0.01, 0.01, progress.report
progress.report = lambda *given, **named: (report(*given, **named), time.sleep(0.05))
main(["train", "example:weather", "--algorithm", "adaboost", "--num-trees", "3", *sys.argv[1:]])
"""


def on_a_terminal(*flags):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [sys.executable, "-c", SLOW_FIT, *flags]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_a_bar_in_place_of_the_rounds_lines():
    shown = on_a_terminal()
    assert re.search(r"\rRound 2 of 3: weighted error [\d.]+ \|[^|]+\| 00:\d\d", shown)
    lines = [line.rpartition("\r")[2] for line in shown.split("\r\n")]
    assert any(line.startswith("Grew") for line in lines)
    assert not any("Round" in line for line in lines)
    assert on_a_terminal("--quiet") == ""


def test_a_pipe_gets_plain_lines():
    done = subprocess.run([sys.executable, "-c", SLOW_FIT], capture_output=True, check=True)
    assert b"\nRound 2 of 3: weighted error" in done.stderr
    assert b"\r" not in done.stderr


def test_a_failed_fit_frees_the_bar_and_the_log_keeps_its_lines(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    with pytest.raises(DTreeError):
        estimator(labelCol="absent").fit(random_table(0, 20))
    with caplog.at_level(logging.INFO, "dtree_spark"):
        estimator("adaboost", prune=None, numTrees=2).fit(random_table(0, 50))
    assert [each.is_in_bar for each in caplog.records if "Round" in each.message] == [True] * 2


def test_an_absent_library_is_named_with_its_extra():
    with pytest.raises(ImportError, match=r'needs absent_library.*pip install "\.\[png\]"'):
        extras.require("absent_library", "png")


@pytest.mark.parametrize(
    ("library", "extra", "use"),
    [
        ("pyspark", "spark", "from dtree_spark import CARTClassifier as C; C()"),
        ("pyspark", "spark", "import dtree_spark.ml"),
        ("sklearn", "sklearn", "import dtree_spark.sklearn"),
        ("mlflow", "mlflow", "import dtree_spark.mlflow"),
        ("onnx", "onnx", "weather().to_onnx()"),
        ("resvg_py", "png", "weather().to_png()"),
    ],
)
def test_each_feature_names_its_extra(library, extra, use, pytestconfig):
    script = f"import sys; sys.modules[{library!r}] = None; from tests.views.trees import *; {use}"
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert f'pip install ".[{extra}]".' in done.stderr
