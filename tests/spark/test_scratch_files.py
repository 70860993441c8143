"""Scratch files are private, and a cache whose loss changes nothing."""

import os
import shutil
import stat
import sys
import time

import numpy as np
import pytest

from dtree_spark.spark.dataframes.scratch import Absent, Scratch

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and resource limits")
ITEM = {"codes": np.arange(100, dtype=np.uint8), "weights": np.ones(999), "name": "a"}


@pytest.fixture
def scratch(tmp_path):
    return Scratch(str(tmp_path))


def test_only_the_owner_has_access_whatever_the_umask(scratch):
    before = os.umask(0)
    try:
        scratch.write("block", ITEM)
    finally:
        os.umask(before)
    paths = scratch.folder, *scratch.folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600]


def test_changes_to_an_item_do_not_reach_its_file(scratch):
    scratch.write("block", ITEM)
    scratch.read("block")["weights"][:] = 7
    np.testing.assert_equal(scratch.read("block"), ITEM)


def test_a_file_cut_short_anywhere_is_absent(scratch):
    scratch.write("block", ITEM)
    path = scratch.folder / "block"
    for size in [path.stat().st_size - 1, *range(700, -1, -1)]:
        os.truncate(path, size)
        with pytest.raises(Absent, match="scratch disk"):
            scratch.read("block")


def test_a_write_that_runs_out_of_room_leaves_no_file(scratch):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        scratch.write("block", ITEM)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert list(scratch.folder.iterdir()) == []


def test_the_last_of_a_disk_is_left_to_others(scratch, monkeypatch):
    nearly_full = shutil.disk_usage(scratch.root)._replace(total=10**9, free=10**7)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    scratch.write("block", ITEM)
    assert list(scratch.folder.iterdir()) == []


def test_a_task_that_outlives_a_failed_fit_writes_nothing(scratch):
    scratch.write("block", ITEM)
    scratch.clear(for_good=True)
    scratch.write("late", ITEM)
    assert scratch.folder.read_bytes() == b""


def test_the_next_fit_removes_only_what_was_abandoned(tmp_path):
    abandoned, failed, alive, following = (Scratch(str(tmp_path)) for _ in range(4))
    for each in (abandoned, failed, alive):
        each.write("block", ITEM)
    failed.clear(for_good=True)
    (tmp_path / "other").mkdir()
    for path in tmp_path.iterdir():
        os.utime(path, (0, time.time() - 3600))
    alive.touch()
    following.write("block", ITEM)
    assert {path.name for path in tmp_path.iterdir()} == {"other", alive.name, following.name}
