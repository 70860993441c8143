"""A fit whose scratch files come to harm gives the same model, and no fit leaves any."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from dtree_spark.spark import platform
from tests.cluster import injection
from tests.cluster.services import wait_until
from tests.training import estimator, random_table, saved

TABLE = random_table(3, 2000, classes=3)


@pytest.fixture(scope="module")
def rows(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("scratch") / "table.parquet"
    TABLE.to_parquet(path, row_group_size=1000)
    return spark.read.parquet(str(path))


@pytest.fixture
def joined(spark, rows):
    return rows.join(spark.range(1), how="cross").drop("id")


@pytest.fixture(autouse=True)
def disk(tmp_path, monkeypatch, leaves_nothing_behind):
    folder = tmp_path / "disk"
    folder.mkdir()
    monkeypatch.setattr(platform, "shared_folder", lambda _: str(folder))
    yield folder
    assert files(folder) == []


def files(disk, pattern="*"):
    return sorted(disk.glob(f"*/{pattern}"))


def is_undisturbed(rows, algorithm="cart", **settings):
    trained = estimator(algorithm, **{"maxDepth": 3, "localMemoryInMB": 0} | settings)
    return saved(trained.fit(rows)) == saved(trained.fit(TABLE))


def test_a_file_that_is_deleted_or_cut_short_is_written_again(rows, disk, monkeypatch):
    sizes = []

    def measure():
        sizes.append([path.stat().st_size for path in files(disk)])

    injection.on_the_driver(monkeypatch, "level", measure)
    injection.on_the_driver(monkeypatch, "level 1:", lambda: files(disk)[0].unlink())
    injection.on_the_driver(monkeypatch, "level 2:", lambda: os.truncate(files(disk)[1], 2000))
    assert is_undisturbed(rows, maxDepth=4)
    assert len(sizes[1]) == 2
    assert sizes[1] == sizes[2] == sizes[3]
    assert list(disk.iterdir()) == []


def test_lost_nodes_of_rows_are_found_again(rows, disk, monkeypatch):
    injection.on_the_driver(monkeypatch, "level 5:", lambda: files(disk, "*-nodes")[0].unlink())
    assert is_undisturbed(rows, maxDepth=7)


def test_a_disk_that_takes_no_file(rows, joined, disk):
    """A file is in the folder's way, which stops even root."""
    disk.rmdir()
    disk.touch()
    assert is_undisturbed(joined, prune="auto")


def test_a_computed_table_that_is_lost_is_computed_again(joined, disk, monkeypatch):
    """What is left of it makes room at once."""
    counts = []

    def lose_one():
        counts.append(len(files(disk)))
        if len(counts) == 1:
            files(disk)[0].unlink()

    injection.on_the_driver(monkeypatch, "binning", lose_one)
    assert is_undisturbed(joined.repartition(2))
    assert counts[0] > 1
    assert counts[1:] == [0]


def test_blocks_are_evicted_when_the_computed_table_is_gone(spark, joined, monkeypatch):
    injection.on_the_driver(monkeypatch, "level 1:", lambda: injection.evict(spark))
    assert is_undisturbed(joined)


def test_stale_weights_of_boosting_are_computed_again(rows, disk, monkeypatch):
    """From the third round on, every file is put back as it was in the second."""
    rounds = []

    def turn_back():
        rounds.append({path: path.read_bytes() for path in files(disk)})
        if len(rounds) > 2:
            for path, content in rounds[1].items():
                path.write_bytes(content)

    injection.on_the_driver(monkeypatch, "level 0:", turn_back)
    assert is_undisturbed(rows, "adaboost", numTrees=4, maxDepth=1, prune=None)
    assert rounds[1].keys() == rounds[3].keys()
    assert rounds[1] != rounds[3]


def test_lost_scores_of_gradient_boosting_are_computed_again(rows, disk, monkeypatch):
    def lose(pattern):
        lost.extend(files(disk, pattern))
        for path in files(disk, pattern):
            path.unlink()

    lost = []
    injection.on_the_driver(monkeypatch, "round 2:", lambda: lose("*-scores"))
    settings = {"numTrees": 2, "maxDepth": 2, "subsamplingRate": 0.8, "validationFraction": 0.2}
    assert is_undisturbed(rows, "boosting", prune=None, **settings)
    assert lost


def test_a_failed_fit_leaves_no_rows(joined, disk, monkeypatch):
    def interrupt():
        assert files(disk)
        raise KeyboardInterrupt

    injection.on_the_driver(monkeypatch, "level 1:", interrupt)
    with pytest.raises(KeyboardInterrupt):
        is_undisturbed(joined)


def test_a_cancelled_fit_leaves_no_rows(spark, rows, disk, monkeypatch, tmp_path):
    injection.in_a_task(monkeypatch, "binning", injection.hang, tmp_path / "hangs")
    with ThreadPoolExecutor() as pool:
        fitting = pool.submit(is_undisturbed, rows)
        wait_until((tmp_path / "hangs").exists)
        spark.sparkContext.cancelAllJobs()
    assert "cancelled" in str(fitting.exception())
    assert [path.stat().st_size for path in disk.iterdir()] == [0]
