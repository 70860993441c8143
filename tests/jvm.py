"""Makes Spark start quickly in tests. Run as a module, it prepares the installed PySpark for that.

A JVM that maps an archive of Spark's classes starts in half the time. One without it still works.
"""

import importlib.util
import marshal
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pyspark

SPARK_HOME = Path(pyspark.__file__).parent
JARS = f"{SPARK_HOME}/jars/*"  # the archive serves only a class path that starts with them
_ARCHIVE = Path(sys.prefix, "spark-classes.jsa")
# On tables this small, the optimising compiler costs more than it saves.
_PLAIN = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -Xlog:disable"
SHARED_CLASSES = f"-XX:SharedArchiveFile={_ARCHIVE} -Xlog:disable" if _ARCHIVE.exists() else ""
QUICK_JVM = f"{_PLAIN} -XX:+UseSerialGC {SHARED_CLASSES}"

_LOADS_THE_USUAL_CLASSES = """
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.range(9).selectExpr("id", "id % 2 AS label").write.parquet("rows")
rows = spark.read.parquet("rows").repartition(2).cache()
rows.mapInArrow(lambda batches: batches, rows.schema).toArrow()
stages = [VectorAssembler(inputCols=["id"], outputCol="features"), DecisionTreeClassifier()]
Pipeline(stages=stages).fit(rows).save("model")
PipelineModel.load("model").transform(rows).groupBy("prediction").count().collect()
"""


def _compile_pyspark():
    """Workers import PySpark from a zip of its source, and so each would compile it anew."""
    unchecked = importlib.util.MAGIC_NUMBER + b"\1" + bytes(11)  # the header of PEP 552
    with zipfile.ZipFile(SPARK_HOME / "python/lib/pyspark.zip", "a") as zipped:
        for name in zipped.namelist():
            if name.endswith(".py") and "/tests/" not in name:
                code = compile(zipped.read(name), name, "exec", dont_inherit=True)
                zipped.writestr(f"{name}c", unchecked + marshal.dumps(code))


def _archive_classes():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.py").write_text(_LOADS_THE_USUAL_CLASSES)
        options = "--master", "local[1]", "--conf", "spark.ui.enabled=false"
        subprocess.run(
            [SPARK_HOME / "bin/spark-submit", "--driver-class-path", JARS, *options, "job.py"],
            env=os.environ
            | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
            | {"SPARK_SUBMIT_OPTS": f"{_PLAIN} -XX:ArchiveClassesAtExit={_ARCHIVE}"},
            cwd=folder,
            capture_output=True,
            check=True,
        )


if __name__ == "__main__" and not _ARCHIVE.exists():
    _compile_pyspark()
    _archive_classes()
