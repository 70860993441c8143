"""Makes something go wrong in one task of a fit, once."""

import os
import signal
import sys
import time
from pathlib import Path

from pyspark import cloudpickle

from dtree_spark.spark.dataframes.partitions import SparkPartitions

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # executors lack the tests


def on_the_driver(monkeypatch, phase, action):
    """Call `action` before each job whose description has `phase` in it."""
    describe = SparkPartitions.describe

    def described(self, activity):
        describe(self, activity)
        if phase in activity:
            action()

    monkeypatch.setattr(SparkPartitions, "describe", described)


def in_a_task(monkeypatch, phase, fault, marker, stage=0):
    """One task in that stage of the phase makes the file `marker`, and calls `fault`."""
    apply, countdown = SparkPartitions.apply, [-1]

    def applied(self, task, *arguments):
        countdown[0] -= 1
        return apply(self, _once(task, fault, marker) if countdown[0] == -1 else task, *arguments)

    on_the_driver(monkeypatch, phase, lambda: countdown.__setitem__(0, stage))
    monkeypatch.setattr(SparkPartitions, "apply", applied)


def _once(task, fault, marker):
    def faulty(items):
        yield from task(items)  # so Spark has results that it must discard
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return
        fault()

    return faulty


def cached(spark):
    return list(spark.sparkContext._jsc.getPersistentRDDs().keySet().toArray())


def evict(spark):
    """Drops the blocks, as a want of room does. Spark SQL still takes the table for cached."""
    assert cached(spark)
    for rdd in cached(spark):
        spark.sparkContext._jsc.sc().unpersistRDD(rdd, True)


def fail():
    raise OSError("a disk has failed")


def hang():
    time.sleep(3600)


def own_executor():
    """A worker's parent is PySpark's daemon, and that one's is the executor."""
    executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
    return executor


def kill_own_executor():
    os.kill(own_executor(), signal.SIGKILL)
    os._exit(1)
