"""Adds a model's answers to a DataFrame, with one vectorised function."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, functions
lazy import pandas as pd
lazy from pyspark.ml.functions import array_to_vector  # it costs each worker a second

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.model import Model
from dtree_spark.model.rows import tables
from dtree_spark.model.scorer import Scorer
from dtree_spark.spark import failures, platform
from dtree_spark.spark.dataframes import worker
from dtree_spark.spark.dataframes.feed import HELPERS, feed
from dtree_spark.spark.scoring.outputs import (
    AMOUNTS,
    DOUBLES,
    TEXTS,
    Output,
    check_names,
    compute_all,
)


def score(frame: DataFrame, model: Model, outputs: Sequence[Output]) -> DataFrame:
    """The input's columns, then the outputs."""
    check_names(frame.columns, [output.name for output in outputs])
    if not outputs:
        return frame
    fed = feed(frame, model)
    batch_scorer, given_in = fed.batch_scorer, fed.given_in
    distinct = {output.compute: output for output in outputs}

    def of_batches(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        worker.acknowledge_at_once()
        tuples = (batch if isinstance(batch, tuple) else (batch,) for batch in batches)
        with failures.tag_mistakes():
            for run, scorer, cells, answers in batch_scorer(tuples):
                batch = scorer, cells, answers, given_in(run)
                made = [output.of(*batch) for output in distinct.values()]
                whole = pa.StructArray.from_arrays(made, [f"o{at}" for at in range(len(made))])
                bounds = itertools.accumulate((len(part[0]) for part in run), initial=0)
                yield from (whole[start:stop] for start, stop in itertools.pairwise(bounds))
        worker.settle()

    fields = ", ".join(f"o{place}: {each.type}" for place, each in enumerate(distinct.values()))
    with platform.own_python(frame.sparkSession):
        function = functions.arrow_udf(of_batches, f"struct<{fields}>")  # type: ignore[call-overload]
        result = function(*map(functions.expr, fed.inputs))
    added = []
    for output in outputs:
        made = result[f"o{list(distinct).index(output.compute)}"]
        made = array_to_vector(made) if output.type == DOUBLES else made
        added.append(made.alias(output.name, metadata=output.metadata or {}))
    scored = fed.frame.select("*", *added).drop(*HELPERS)
    return scored.toDF(*frame.columns, *(o.name for o in outputs)) if fed.is_renamed else scored


def score_here(table: Any, scorer: Scorer, outputs: Sequence[Output]) -> Any:
    """A pandas, Polars or Arrow table, as one of its own kind."""
    rows = tables.as_arrow(table)
    if not isinstance(rows, pa.Table | pd.DataFrame):
        raise DTreeError(
            f"Cannot transform a {type(table).__name__}.",
            "Give a Spark, pandas, Polars or Arrow table, or call model.predictor.predict.",
        )
    names = rows.column_names if isinstance(rows, pa.Table) else list(map(str, rows.columns))
    check_names(names, [output.name for output in outputs])
    added = compute_all(outputs, scorer, rows, list(scorer.encoder.chunks(rows)))
    # Only a native model's notes are text, and only those does the evaluator read.
    notes = {each.name: each.metadata for each in outputs if "label" in (each.metadata or ())}
    if isinstance(rows, pa.Table):
        fields = (
            pa.field(name, made.type, metadata=notes.get(name)) for name, made in added.items()
        )
        return tables.with_columns(table, list(zip(fields, added.values(), strict=True)))
    scored = rows.assign(
        **{each.name: _for_pandas(added[each.name], each.type) for each in outputs}
    )
    scored.attrs |= notes
    return scored


def _for_pandas(made: pa.ChunkedArray, kind: str) -> Any:
    """Maps and texts come as the dicts and lists that Spark's rows hold."""
    if kind in (AMOUNTS, TEXTS):
        return np.fromiter(made.to_pylist(maps_as_pydicts="lossy"), object, len(made))
    return made.to_pandas().array
