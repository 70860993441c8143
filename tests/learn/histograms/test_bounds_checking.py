"""CI runs the kernels' tests again under NUMBA_BOUNDSCHECK=1, which must really check."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dtree_spark.learn.histograms import dense
from tests.learn.histograms.cases import Case

# The cell lies outside the matrix but inside its buffer, so reading it unchecked is harmless.
READ_PAST_THE_END = """
import numpy as np
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.router import _look_up

cells, found = FeatureMatrix.dense(np.arange(9.0).reshape(3, 3)[:2]), np.empty(1)
try:
    _look_up(cells, np.array([2]), np.array([1]), found)
    print(found[0])
except IndexError:
    print("IndexError")
"""
CHECKING = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


@pytest.mark.skipif(CHECKING, reason="sets the variable itself")
def test_an_index_out_of_range_raises_though_the_unchecked_kernel_is_cached(tmp_path):
    def read(checked):
        settings = {"TMPDIR": str(tmp_path), "NUMBA_BOUNDSCHECK": checked}
        command, root = [sys.executable, "-c", READ_PAST_THE_END], Path(__file__).parents[3]
        return subprocess.check_output(command, env=os.environ | settings, cwd=root, text=True)

    assert read("0") == "7.0\n"
    assert read("1") == "IndexError\n"
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


@pytest.mark.skipif(not CHECKING, reason="needs NUMBA_BOUNDSCHECK=1")
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_counting_into_a_slot_that_does_not_exist_raises(sparse):
    case = Case.of("two classes", 1)
    counted = case.counted(np.arange(len(case)) % 2, 2, sparse)
    with pytest.raises(IndexError):
        dense.count(counted.grouped, counted.slots, case.bins, counted.dense[:1])
