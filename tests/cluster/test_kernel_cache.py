"""Kernels compile once for a host and user, wherever the package lies."""

import os
import shutil
import stat
import subprocess
import sys
from collections import Counter

import pytest

from tests.cluster.services import ROOT, zipped_package

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="no cache")]
# One small kernel: it tells the copies of a hash apart.
WORKER = """
import sys, numpy as np, dtree_spark
from dtree_spark.data.keys import _CopyCounter
assert dtree_spark.__file__.startswith(sys.argv[1])
assert len(set(_CopyCounter().distinguish(np.ones(5, np.uint64)))) == 5
"""


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "temporary").mkdir()
    return tmp_path / "temporary" / f"dtree-spark-kernels-{os.getuid()}"


def workers(cache, *packages):
    """Starts one for each package, together. Counts the kernels that they saved and loaded."""
    variables = {"TMPDIR": str(cache.parent), "NUMBA_DEBUG_CACHE": "1", "HOME": "/nonexistent"}
    started = [
        subprocess.Popen(
            [sys.executable, "-BP", "-c", WORKER, package],
            env=os.environ | variables | {"PYTHONPATH": str(package)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for package in packages
    ]
    lines = [line for worker in started for line in worker.communicate()[0].splitlines()]
    assert [worker.returncode for worker in started] == [0] * len(started)
    return Counter(line.split()[2] for line in lines if line.startswith("[cache] data"))


def test_workers_that_start_together_compile_once_in_private(tmp_path, cache):
    installed = tmp_path / "installed"
    shutil.copytree(ROOT / "dtree_spark", installed / "dtree_spark")
    contents = sorted(installed.rglob("*"))
    archive = zipped_package(tmp_path)
    elsewhere = shutil.copy(archive, tmp_path / "of another application.zip")
    counted = workers(cache, archive, elsewhere, installed)
    assert counted["loaded"] == 2 * counted["saved"] > 0
    assert workers(cache, elsewhere) == {"loaded": counted["saved"]}
    assert sorted(installed.rglob("*")) == contents  # so it may be read-only
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700

    for damaged in cache.rglob("*.nbc"):
        damaged.write_bytes(damaged.read_bytes()[:100])
    assert workers(cache, archive) == {"saved": counted["saved"]}


@pytest.mark.parametrize("is_link", [False, True])
def test_a_folder_that_others_could_have_filled_is_not_used(tmp_path, cache, is_link):
    folder = tmp_path / "linked" if is_link else cache
    folder.mkdir()
    folder.chmod(0o700 if is_link else 0o777)
    if is_link:
        cache.symlink_to(folder)
    assert workers(cache, ROOT) == {}
    assert list(folder.iterdir()) == []
