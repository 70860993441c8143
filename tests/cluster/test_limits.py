"""The limits of docs/limits.md: past each one a refusal, under a cap on time and memory."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from dtree_spark import DTreeError, load
from dtree_spark.common import limits
from dtree_spark.tables import limits as table_limits
from tests.cluster.services import ROOT
from tests.training import estimator, fit, random_table, saved

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs its resource limits")
CAPPED = """
import resource, sys, numpy as np, pandas as pd
from pyspark.ml.linalg import SparseVector
from dtree_spark import DTreeError, load
from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import Training
from dtree_spark.common import limits
from dtree_spark.settings.parameters import Settings

def fit(columns, **settings):
    Training(FrameSource.from_pandas(pd.DataFrame(columns)), Settings.of(**settings)).model()

resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # with room to compile the kernels
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
try:
    eval(sys.argv[1])
except DTreeError as refusal:
    print(refusal)
"""
PAST_A_LIMIT = {
    "limit is 1,000,000": "fit({'features': [SparseVector(2**31 - 1, {})], 'label': [0]})",
    "a classifier takes 10,000": "fit({'x': 1.0, 'label': np.arange(limits.CLASSES + 1)})",
    "different values, and the limit is 2,000,000": (
        "fit({'x': np.arange(2_100_000), 'label': 0}, categoricalCols=['x'])"
    ),
    "histogram would take .* the limit is 512 MB": (
        "fit({'x': np.arange(200_000) % 50_000, 'label': np.arange(200_000) % 9_999},"
        " categoricalCols=['x'], localMemoryInMB=0)"
    ),
    r"larger than any model file \(4 GB\)": "load('huge.json')",
}


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path, message):
    with open(tmp_path / "huge.json", "wb") as hollow:
        hollow.truncate(limits.MODEL_BYTES + 1)
    command = sys.executable, "-c", CAPPED, PAST_A_LIMIT[message]
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert re.search(message, done.stdout), done.stderr


def test_a_vector_that_claims_billions_of_features_is_refused_on_spark(spark):
    from pyspark.ml.linalg import Vectors

    rows = spark.createDataFrame([(Vectors.sparse(2**31 - 1, {}), 0)], ["features", "label"])
    with pytest.raises(DTreeError, match="2,147,483,647 features"):
        estimator().fit(rows)


def test_as_many_classes_as_the_limit_are_taken():
    frame = pd.DataFrame({"x": np.arange(limits.CLASSES) % 2, "label": np.arange(limits.CLASSES)})
    assert len(fit(frame).classes) == limits.CLASSES


@pytest.mark.parametrize("memory", [0, 64])
def test_a_tree_that_could_not_be_loaded_is_not_grown(monkeypatch, tmp_path, memory):
    frame = random_table(0, 2000)
    size = fit(frame).model.trees[0].nbytes
    monkeypatch.setattr(limits, "MODEL_BYTES", size // 2)
    with pytest.raises(DTreeError, match=r"grown past \d+ nodes.*Lower maxDepth"):
        fit(frame, localMemoryInMB=memory)
    fit(frame, maxDepth=4).save(tmp_path / "tree.json")
    assert load(tmp_path / "tree.json").depth == 4


def test_the_docs_state_the_limits_in_force():
    page = (ROOT / "docs/limits.md").read_text()
    stated = {
        "Features": f"{limits.FEATURES:,}",
        "Classes": f"{limits.CLASSES:,}",
        "Categories of one column": f"{limits.CATEGORIES:,}",
        "One node's histogram": f"{limits.HISTOGRAM_BYTES >> 20} MB",
        "A model": f"{limits.MODEL_BYTES >> 30} GB",
        "What must be read whole": f"{table_limits.WHOLE_BYTES >> 20} MB",
    }
    assert [name for name, limit in stated.items() if f"| {name} | {limit}" not in page] == []


@on_linux
def test_a_process_killed_while_it_saves_leaves_the_old_model(tmp_path):
    old, new = (fit(random_table(0, 100), maxDepth=depth) for depth in (1, 2))
    old.save(tmp_path / "tree.json")
    new.save(tmp_path / "new.json")
    # The kernel ends a process whose file passes this size, in the middle of the write.
    script = (
        "import resource, signal; from dtree_spark import load; new = load('new.json'); "
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)); new.save('tree.json')"
    )
    assert (
        subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path).returncode == -signal.SIGXFSZ
    )
    assert saved(load(tmp_path / "tree.json")) == saved(old)
