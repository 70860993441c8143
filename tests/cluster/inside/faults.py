"""One application on the standalone cluster, in which one thing after another goes wrong."""

import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dtree_spark import AdaBoostClassifier, DTreeError, GradientBoostingClassifier
from tests.cluster import injection
from tests.cluster.injection import cached, evict
from tests.cluster.services import wait_until
from tests.training import estimator, saved

SETTINGS = {"spark.locality.wait": "0"}


def executors(spark):
    """The ids of those that are alive."""
    return spark.sparkContext._jsc.sc().getExecutorIds().mkString(" ").split()


def scratch_files():
    """Of every executor, dead or alive. They run on this machine."""
    return sorted(Path("scratch").rglob("dtree-spark-fit-*/*"))


@pytest.fixture(autouse=True)
def leaves_nothing_behind(spark):
    before = executors(spark)
    yield
    if {*before} <= {*executors(spark)}:  # the files of a dead one go when the application ends
        assert scratch_files() == []
    assert cached(spark) == []
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_two_fits_at_once(fit):
    """Their tables and first plans are the same, and one ends while the other needs its cache."""
    stump = estimator(maxDepth=1, localMemoryInMB=0)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(stump.fit, fit.rows)
        assert fit.is_undisturbed()
    assert saved(other.result()) == saved(stump.fit(fit.frame))


def test_a_task_fails_once_in_each_phase_and_blocks_are_evicted(spark, fit, monkeypatch, tmp_path):
    phases = ["sampling", "binning", "numbering", "level 0", "subtree"]
    for phase in phases:
        stage = int(phase == "numbering")  # whose first plan, of the files alone, is not run
        injection.in_a_task(monkeypatch, phase, injection.fail, tmp_path / phase, stage)
    injection.on_the_driver(monkeypatch, "level 1:", lambda: evict(spark))
    assert fit.is_undisturbed()
    assert {path.name for path in tmp_path.iterdir()} == {*phases}


def test_boosting_outlasts_harm_to_its_scratch_files(fit, monkeypatch):
    """Each round meets another fault. The last leaves no place to write to, even for root."""

    def block(path):
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.touch()

    def harm():
        files, fault = scratch_files(), faults.pop(0)
        assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
        for path in files:
            fault(path)

    faults = [Path.stat, Path.unlink, lambda path: os.truncate(path, 999), block]
    boosted = AdaBoostClassifier(numTrees=4, maxDepth=1, localMemoryInMB=0)
    injection.on_the_driver(monkeypatch, "level 0:", harm)
    assert saved(boosted.fit(fit.rows)) == saved(boosted.fit(fit.frame))
    assert not faults


def test_a_source_that_changes_between_scans_gives_a_consistent_tree(fit):
    rows = fit.rows.where("double(reflect('java.lang.Math', 'random')) < 0.97")
    predictor = estimator(maxDepth=2, localMemoryInMB=0).fit(rows).predictor
    counts = predictor.nodes()["rows"]
    leaves = predictor.model.trees[0].child_count == 0
    assert counts[0] == counts[leaves].sum() == predictor.model.training["rows"]


def test_a_source_that_changes_when_recomputed_is_refused(spark, fit, monkeypatch):
    rows = fit.rows.where("double(reflect('java.lang.Math', 'random')) < 0.97")
    injection.on_the_driver(monkeypatch, "level 1:", lambda: evict(spark))
    with pytest.raises(DTreeError, match="gave other rows"):
        estimator(maxDepth=2, localMemoryInMB=0).fit(rows)


def test_a_cancelled_fit_leaves_nothing_behind(spark, fit, monkeypatch, tmp_path):
    injection.in_a_task(monkeypatch, "level 0", injection.hang, tmp_path / "hangs")
    with ThreadPoolExecutor() as pool:
        fitting = pool.submit(fit.is_undisturbed)
        wait_until((tmp_path / "hangs").exists)
        assert cached(spark)
        assert scratch_files()
        spark.sparkContext.cancelAllJobs()
    assert re.search("cancelled", str(fitting.exception()))


def test_an_executor_is_killed_in_each_phase(spark, fit, monkeypatch, tmp_path):
    """The last kill is in the stage that grows the subtrees, so shuffled rows are lost too.

    One more comes between two passes. The table is joined, so it too is kept on the executors.
    """

    def kill_an_idle_one():
        wait_until(lambda: len(executors(spark)) == 2)
        one_task = spark.sparkContext.parallelize([0], 1)
        os.kill(one_task.map(lambda _: injection.own_executor()).first(), signal.SIGKILL)

    monkeypatch.setattr(fit, "rows", fit.rows.join(spark.range(1), how="cross").drop("id"))
    injection.on_the_driver(monkeypatch, "level 0:", kill_an_idle_one)
    phases = {"sampling": 0, "binning": 0, "level 1:": 0, "subtree": 1}
    for phase, stage in phases.items():
        injection.in_a_task(
            monkeypatch, phase, injection.kill_own_executor, tmp_path / phase, stage
        )
    newest = max(map(int, executors(spark)))
    assert fit.is_undisturbed()
    wait_until(lambda: str(newest + len(phases) + 1) in executors(spark))


def test_an_executor_is_killed_in_the_middle_of_a_round(fit, monkeypatch, tmp_path):
    """Its rows' scores go with it."""
    boosted = GradientBoostingClassifier(numTrees=2, maxDepth=1, localMemoryInMB=0)
    injection.in_a_task(monkeypatch, "round 1:", injection.kill_own_executor, tmp_path / "kills", 1)
    assert saved(boosted.fit(fit.rows)) == saved(boosted.fit(fit.frame))
    assert (tmp_path / "kills").exists()
