"""An application on the standalone cluster, whose executors come and go and race each other."""

from tests.cluster import injection
from tests.cluster.inside.faults import executors
from tests.cluster.services import wait_until

SETTINGS = {
    "spark.locality.wait": "0",
    "spark.python.worker.reuse": "false",
    "spark.speculation": "true",
    "spark.speculation.multiplier": "1",
    "spark.speculation.efficiency.enabled": "false",
    "spark.speculation.minTaskRuntime": "4s",
    "spark.executor.cores": "1",
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.shuffleTracking.enabled": "true",
    "spark.dynamicAllocation.shuffleTracking.timeout": "3s",
    "spark.dynamicAllocation.executorIdleTimeout": "3s",
    "spark.dynamicAllocation.cachedExecutorIdleTimeout": "3s",
}


def test_a_straggler_is_overtaken_and_every_executor_is_given_back(
    spark, fit, monkeypatch, tmp_path
):
    """The straggler never ends by itself, and the cached rows leave with the executors."""
    idled = []

    def idle_once():
        if not idled:
            idled.append(wait_until(lambda: not executors(spark)))

    injection.in_a_task(monkeypatch, "level 0", injection.hang, tmp_path / "hangs")
    injection.on_the_driver(monkeypatch, "level 1:", idle_once)
    assert fit.is_undisturbed()
    assert idled
    assert (tmp_path / "hangs").exists()
