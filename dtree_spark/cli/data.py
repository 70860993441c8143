"""What every command that reads a table shares: its session and its failures."""

import logging
from collections.abc import Callable
from typing import Any

lazy from pyspark.sql import DataFrame

from dtree_spark.cli import session, training
from dtree_spark.cli.options import ModelOptions, TableOptions, Values
from dtree_spark.settings.parameters import Settings
lazy from dtree_spark.common.storage import local_path
lazy from dtree_spark.learn import warm_up
lazy from dtree_spark.learn.fit import driver_room
lazy from dtree_spark.model.model import Model
lazy from dtree_spark.tables import failures, files
lazy from dtree_spark.tables.parquet import PlainParquet
lazy from dtree_spark.tables.reader import Source

type Trained = Model | Callable[[], Model] | None  # a function, if only Spark can reach it
Verbatim = Callable[[str], bool]  # tells the columns that need no type
_SCORED_CELLS = 128 << 20  # one thread scores so many in about the time that Spark takes to start
_RAW_PER_BINNED = 3  # parsed text is held whole, in so many times the room for binned rows
_CELLS_PER_TREE = 2  # which take as long to read and write as a further tree takes to pass


def with_training_table[Result](
    options: TableOptions, values: Values, work: Callable[[Any], Result], test: str | None = None
) -> Result:
    """Do `work` on DATA in a form that `open_table` takes, for a fit with the settings `values`.

    A table that Spark would only hand back to this process does not go through it.
    `test` is a table that `work` reads as well.
    """
    settings, verbatim = Settings.of(**values), training.verbatim_columns(values)
    source = _source(options, None, verbatim)
    cores = _own_cores(options) if settings.localMemoryInMB else None
    if cores and (table := _read_without_spark(source, settings, verbatim, cores)):
        return work(table)
    uses_catalog = bool(test and files.table_name(test, options.read_options.format))

    def load_kernels() -> None:
        warm_up.fit_toy_table(settings)

    return _on_spark(options, source, work, None, verbatim, uses_catalog, load_kernels)


def _read_without_spark(source: Source, settings: Settings, verbatim: Verbatim, cores: int) -> Any:
    """None if the driver has no room for the table, or cannot read it."""
    room = driver_room(settings, cores, shares_host=True)

    def fits(parquet: PlainParquet) -> bool:
        return parquet.fits(sum(not verbatim(column.name) for column in parquet.columns), room)

    return (
        source.read_small(cores)
        or source.read_parquet(cores, fits)
        or source.read_text(cores, _RAW_PER_BINNED * room)
    )


def with_batches[Result](
    options: TableOptions, work: Callable[[Any], Result], model: Trained, verbatim: Verbatim
) -> Result:
    """As `with_table`, but a small table on this machine comes as an iterator of Arrow tables."""
    if model is None or callable(model):
        return with_table(options, work, model, verbatim)
    source, per_row = _source(options, model, verbatim), _CELLS_PER_TREE * (len(model.trees) - 1)

    def fits(rows: int, columns: int) -> bool:
        return rows * (columns + per_row) <= _SCORED_CELLS

    batches = source.read_batches(fits) if _own_cores(options) else None
    return work(batches) if batches else _on_spark(options, source, work, model, verbatim)


def with_table[Result](
    options: TableOptions,
    work: Callable[[DataFrame], Result],
    model: Trained = None,
    verbatim: Verbatim = lambda name: False,
    uses_catalog: bool = False,
) -> Result:
    """Read DATA, by the column types of `model` if there is one, and do `work` on it."""
    source = None if callable(model) else _source(options, model, verbatim)
    return _on_spark(options, source, work, model, verbatim, uses_catalog)


def model_of(options: ModelOptions) -> Trained:
    return options.predictor.model if local_path(options.model) else lambda: options.predictor.model


def is_local_file(options: TableOptions, path: str) -> bool:
    """Whether a table that is not found on this machine is nowhere else either."""
    is_path = local_path(path) and not files.table_name(path, options.read_options.format)
    return bool(is_path) and session.sees_only_this_machine(options)


def _source(options: TableOptions, model: Model | None, verbatim: Verbatim) -> Source:
    source = Source(options.data, options.read_options, model, verbatim, options.keeps_rows)
    if not source.files and is_local_file(options, options.data):
        raise files.not_found(options.data)
    return source


def _own_cores(options: TableOptions) -> int | None:
    """None if the command needs Spark whatever the table, as it does to reach another store."""
    paths = filter(None, options.outputs)
    return session.own_cores(options) if all(map(local_path, paths)) else None


def _on_spark[Result](
    options: TableOptions,
    source: Source | None,
    work: Callable[[DataFrame], Result],
    model: Trained,
    verbatim: Verbatim,
    uses_catalog: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Result:
    reading = options.read_options
    logging.getLogger("DataFrameQueryContextLogger").disabled = True  # they print traces as JSON
    logging.getLogger("SQLQueryContextLogger").disabled = True
    is_light = source is not None and source.table is not None
    if files.table_name(options.data, reading.format):
        uses_catalog |= not (source and source.files)
    with session.start(
        options, is_light=is_light, uses_catalog=uses_catalog, meanwhile=meanwhile
    ) as spark:
        trained = model() if callable(model) else model
        source = source or Source(options.data, reading, trained, verbatim, options.keeps_rows)
        try:
            return work(source.read(spark))
        except Exception as error:
            raise failures.explain_failure(error, options.data) or error from None
