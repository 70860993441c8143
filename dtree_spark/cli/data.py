"""What every command that reads a table shares: its flags, its session and its failures."""

import argparse
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

lazy from pyspark.sql import DataFrame

from dtree_spark.cli import flags, session, training
from dtree_spark.tables.options import ReadOptions
lazy from dtree_spark.common.storage import local_path
lazy from dtree_spark.model.model import Model
lazy from dtree_spark.spark.dataframes.partitions import SparkPartitions
lazy from dtree_spark.spark.opening import job_scope
lazy from dtree_spark.tables import failures, files
lazy from dtree_spark.tables.reader import Source

type Trained = Model | Callable[[], Model] | None  # a function, if only Spark can reach it
Verbatim = Callable[[str], bool]  # tells the columns that need no type
_SCORED_CELLS = 128 << 20  # one thread scores so many in about the time that Spark takes to start
_CELLS_PER_TREE = 2  # which take as long to read and write as a further tree takes to pass
log = logging.getLogger("dtree_spark")


def declare(parser: flags.Parser) -> None:
    parser.add_needed("data", help="A file, folder, glob, URL, table:NAME or example:NAME.")
    parser.add_config()
    parser.add_fields("reading DATA (each is guessed unless given)", ReadOptions)
    session.declare(parser)


def with_training_table[Result](
    given: argparse.Namespace,
    values: dict[str, Any],
    work: Callable[[Any], Result],
    uses_catalog: bool = False,
) -> Result:
    """Do `work` on DATA in a form that `opened` takes, for a fit with the settings `values`.

    A table that Spark would only hand back to this process does not go through it.
    """
    verbatim, room = training.unused(values), training.driver_cells(values)
    source = _source(given, None, verbatim)
    cores = _own_cores(given) if room else None
    if cores and (small := source.read_small(cores)):
        return work(small)
    parquet = source.read_parquet(cores) if cores else None
    warm_up = partial(training.load_kernels, values)
    if not parquet:
        return _on_spark(given, source, work, None, verbatim, uses_catalog, warm_up)
    if parquet.rows * len(parquet.columns) <= room:
        return work(parquet)
    with (
        session.start(
            given,
            is_light=not vars(given).get("test"),
            uses_catalog=uses_catalog,
            meanwhile=warm_up,
        ) as spark,
        job_scope(spark) as cleanup,
    ):
        return work(replace(parquet, spread=partial(SparkPartitions.of, spark, cleanup)))


def with_batches[Result](
    given: argparse.Namespace, work: Callable[[Any], Result], model: Trained, verbatim: Verbatim
) -> Result:
    """As `with_table`, but a small table on this machine comes as an iterator of Arrow tables."""
    if model is None or callable(model):
        return with_table(given, work, model, verbatim)
    source, per_row = _source(given, model, verbatim), _CELLS_PER_TREE * (len(model.trees) - 1)

    def fits(rows: int, columns: int) -> bool:
        return rows * (columns + per_row) <= _SCORED_CELLS

    batches = source.read_batches(fits) if _own_cores(given) else None
    return work(batches) if batches else _on_spark(given, source, work, model, verbatim)


def with_table[Result](
    given: argparse.Namespace,
    work: Callable[[DataFrame], Result],
    model: Trained = None,
    verbatim: Verbatim = lambda name: False,
    uses_catalog: bool = False,
) -> Result:
    """Read DATA, by the column types of `model` if there is one, and do `work` on it.

    `work` runs again if a guess about a large file proves wrong and can be mended.
    """
    source = None if callable(model) else _source(given, model, verbatim)
    return _on_spark(given, source, work, model, verbatim, uses_catalog)


def _options(given: argparse.Namespace) -> ReadOptions:
    return ReadOptions.of(**flags.values_for(ReadOptions, given))


def _source(given: argparse.Namespace, model: Model | None, verbatim: Verbatim) -> Source:
    source = Source(given.data, _options(given), model, verbatim)
    is_path = local_path(given.data) and not files.table_name(given.data, source.options.format)
    if is_path and not source.files and session.sees_only_this_machine(given):
        raise files.not_found(given.data)
    return source


def _own_cores(given: argparse.Namespace) -> int | None:
    """None if the command needs Spark whatever the table, as it does to reach another store."""
    paths = filter(None, map(vars(given).get, ("model", "report", "metrics")))
    return session.own_cores(given) if all(map(local_path, paths)) else None


def _on_spark[Result](
    given: argparse.Namespace,
    source: Source | None,
    work: Callable[[DataFrame], Result],
    model: Trained,
    verbatim: Verbatim,
    uses_catalog: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Result:
    options = _options(given)
    logging.getLogger("DataFrameQueryContextLogger").disabled = True  # they print traces as JSON
    logging.getLogger("SQLQueryContextLogger").disabled = True
    is_light = source is not None and source.table is not None
    if files.table_name(given.data, options.format):
        uses_catalog |= not (source and source.files)
    with session.start(
        given, is_light=is_light, uses_catalog=uses_catalog, meanwhile=meanwhile
    ) as spark:
        trained = model() if callable(model) else model
        while True:
            try:
                return work((source or Source(given.data, options, trained, verbatim)).read(spark))
            except Exception as error:
                mistake = failures.explain_failure(error, given.data)
                if mistake is None:
                    raise
                if (mended := failures.amend(options, mistake)) is None:
                    raise mistake from None
                log.info("%s Reading it again, to allow for that.", mistake.problem)
                options, source = mended, None
