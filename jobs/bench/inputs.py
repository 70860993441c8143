"""A table in each of the forms from which a timed run starts."""

import contextlib
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.csv
import pyarrow.dataset
from pyspark.ml.feature import VectorAssembler
from pyspark.mllib.regression import LabeledPoint
from pyspark.sql import DataFrame, SparkSession, functions

from bench.tables import CUSTOMERS, Table


@dataclass
class Inputs:
    spark: SparkSession
    table: Table
    path: Path
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    @cached_property
    def frame(self) -> DataFrame:
        """Not cached by Spark."""
        frame = self.spark.read.parquet(str(self.path))
        if self.table.plan == "computed":
            frame = frame.withColumn("x1", functions.log("x1"))
        if self.table.plan == "joined":
            customers = self.spark.range(CUSTOMERS).selectExpr("id AS customer", "sin(id) AS x27")
            frame = frame.drop("x27").join(customers, "customer")
        return frame.drop(*self.table.dropped)

    @cached_property
    def features(self) -> list[str]:
        return [name for name in self.frame.columns if name != self.table.label]

    @cached_property
    def vectors(self) -> DataFrame:
        assembler = VectorAssembler(inputCols=self.features, outputCol="features")
        return self._cached(assembler.transform(self.frame).select("features", self.table.label))

    @cached_property
    def points(self) -> Any:
        rows = self.frame.select(self.table.label, *self.features).rdd
        return self._cached(rows.map(lambda row: LabeledPoint(row[0], row[1:])))

    @cached_property
    def pandas(self) -> pd.DataFrame:
        return pd.read_parquet(self.path, columns=self.frame.columns)

    @cached_property
    def csv(self) -> Path:
        """One file, written once."""
        path, draft = self.path.with_suffix(".csv"), self.path.with_suffix(".part")
        if not path.exists():
            rows = pyarrow.dataset.dataset(self.path).scanner(self.frame.columns)
            with pyarrow.csv.CSVWriter(draft, rows.projected_schema) as writer:
                for batch in rows.to_batches():
                    writer.write(batch)
            draft.rename(path)
        return path

    def new_folder(self) -> str:
        return self.cleanup.enter_context(tempfile.TemporaryDirectory())

    def _cached(self, rows: Any) -> Any:
        rows.cache().count()
        self.cleanup.callback(rows.unpersist, True)
        return rows
