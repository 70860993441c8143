import gc
import os
import sys
from pathlib import Path

import pytest

from tests.jvm import QUICK_JVM, SHARED_CLASSES

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"

os.environ["SPARK_SUBMIT_OPTS"] = SHARED_CLASSES  # for the JVMs that the command starts
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """So that CI can run the tests that need no JVM beside those that do."""
    for item in items:
        starts_its_own = item.path.parent.name == "cluster" or item.path.name == "test_process.py"
        if starts_its_own or "spark" in item.fixturenames or "spark" in item.name:
            item.add_marker("jvm")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the tests have imported


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    mounted = tmp_path_factory.mktemp("viewfs")
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.memory", "2g")
        .config("spark.driver.extraJavaOptions", f"{QUICK_JVM} -Xms2g")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        # viewfs://test/data/ is a store that Python's open() cannot reach.
        .config("spark.hadoop.fs.viewfs.mounttable.test.link./data", mounted.as_uri())
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("ERROR")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED
