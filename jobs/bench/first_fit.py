"""Prints the seconds of a session's first fit: DATA LEARNER SETTINGS, on filtered numeric rows."""

import json
import sys
import time
from pkgutil import resolve_name

from pyspark.sql import SparkSession


def main() -> None:
    path, learner, settings = sys.argv[1:]
    rows = SparkSession.builder.getOrCreate().read.parquet(path)
    rows = rows.drop("target", "customer").where("x0 > -3")
    started = time.perf_counter()
    estimator = resolve_name(learner)(**json.loads(settings))
    if learner.startswith("pyspark"):
        features = [name for name in rows.columns if name != "label"]
        assembler = resolve_name("pyspark.ml.feature.VectorAssembler")
        rows = assembler(inputCols=features, outputCol="features").transform(rows)
    estimator.fit(rows)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
