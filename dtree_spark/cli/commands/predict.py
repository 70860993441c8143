"""dtree-spark predict"""

import json
import logging
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic.fields import FieldInfo
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyspark.ml.functions import vector_to_array
lazy from pyspark.sql import DataFrame
lazy from pyspark.sql import functions as F

from dtree_spark.cli import data
from dtree_spark.cli.deciding import DecisionOptions
from dtree_spark.cli.flags import Group, flag
from dtree_spark.cli.options import TableOptions, check_apart
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.storage import local_path
from dtree_spark.settings.parameters import OUTPUT_COLUMNS
lazy from dtree_spark.evaluation.drift import Drift
lazy from dtree_spark.model.model import Model
lazy from dtree_spark.model.rows.tables import is_spark
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.spark.dataframes import sql
lazy from dtree_spark.spark.fitted import TreeModel
lazy from dtree_spark.spark.scoring import outputs
lazy from dtree_spark.tables.reader import is_plain
lazy from dtree_spark.tables.writing.watch import Watch
lazy from dtree_spark.tables.writing.writer import Output

log = logging.getLogger("dtree_spark")
Format = Literal["parquet", "csv", "json", "orc", "table"]
_NAMES = {key: name for key, (name, _) in OUTPUT_COLUMNS.items()}
_UNUSED = {"rawPredictionCol": ""}  # only MLlib's stages read it
_COLUMNS = {
    key: FieldInfo(annotation=str, title="NAME", description=content)
    for key, (_, content) in OUTPUT_COLUMNS.items()
    if key.endswith("Col") and key not in _UNUSED
}


class Options(TableOptions, DecisionOptions):
    output: str = flag(
        "A name that ends in .csv, .tsv, .jsonl, .parquet or .orc, or table:NAME.", "PATH", ...
    )
    output_format: Format | None = flag("Where the name does not tell.")
    overwrite: bool = flag("Replace an existing output.", default=False)
    columns: Annotated[dict[str, str], Group("added columns", _COLUMNS)]
    numReasons: int = flag(OUTPUT_COLUMNS["numReasons"][1], default=_NAMES["numReasons"], ge=1)
    keeps_rows = True


def run(options: Options) -> None:
    check_apart(options.output, options.model, options.config)  # it may replace DATA
    _check_not_around(options.output, options.data)
    output = Output(options.output, options.output_format, options.overwrite)
    if all(options.decision.get(name) is not None for name in ("thresholds", "costs")):
        raise DTreeError("--thresholds and --costs each decide the class.", "Give one of them.")
    names = _NAMES | options.columns | _UNUSED | {"numReasons": options.numReasons}

    def is_passed_on(name: str) -> bool:
        return name not in _used(options.predictor.model)

    def score(table: Any) -> None:
        write = _write_on_spark if is_spark(table) else _write_here
        drift = write(table, options.predictor, names, output)
        log.info("Wrote %s rows to %s", f"{drift.rows:,}", options.output)
        for note in drift.notes():
            log.warning(note)

    model = data.model_of(options)
    labels = model.labels if isinstance(model, Model) else ()
    with output:
        if output.suits_arrow and all(is_plain(label.type) for label in labels):
            data.with_batches(options, score, model, is_passed_on)
        else:
            data.with_table(options, score, model, is_passed_on, output.format == "table")


def _used(model: Model) -> list[str]:
    return [model.features[at].name for at in model.used_features]


def _check_not_around(target: str, data: str) -> None:
    """The rest of a folder that holds DATA would be deleted without having been read."""
    if data.startswith(("example:", "table:")):
        return
    folder, inside = (str(p.resolve()) if (p := local_path(n)) else n for n in (target, data))
    if inside.startswith(f"{folder.rstrip('/')}/") and inside.rstrip("/") != folder.rstrip("/"):
        raise DTreeError(f"{data} is only a part of {target}.", "Name another output.", kind="file")


def _write_on_spark(
    frame: DataFrame, predictor: Predictor, names: dict[str, Any], output: Output
) -> Drift:
    watch = Watch(frame, predictor.model)
    scored = TreeModel(predictor, **names).transform(watch.frame)
    if output.is_text:
        scored = _without_vectors(scored, frame.columns, predictor.model)
    output.write(scored, lambda: watch.drift().rows)
    return watch.drift()


def _write_here(
    batches: Iterator[pa.Table], predictor: Predictor, names: dict[str, Any], output: Output
) -> Drift:
    added = outputs.named(predictor.model, names)
    vectors = {made.name: made.metadata or {} for made in added if made.type == outputs.DOUBLES}
    nested = [made.name for made in added if made.type in (outputs.AMOUNTS, outputs.TEXTS)]
    drift = Drift(predictor.model)

    def score(batch: pa.Table) -> pa.Table:
        outputs.check_names(batch.column_names, [column.name for column in added])
        chunks = list(predictor.scorer.encoder.chunks(batch))
        for cells in chunks:
            drift.add(cells)
        columns = dict(zip(batch.column_names, batch.columns, strict=True))
        columns |= outputs.compute_all(added, predictor.scorer, batch, chunks)
        if not output.is_text:
            return pa.table(columns, metadata=batch.schema.metadata)
        columns |= {name: _as_json(columns[name]) for name in nested}
        return pa.table(
            {
                title: columns[name] if at is None else pc.list_element(columns[name], at)
                for title, name, at in _text_columns([*columns], [*vectors], predictor.model)
            }
        )

    output.write_batches(map(score, batches), vectors)
    return drift


def _as_json(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """As a map or a list is spelt in the CSV that Spark writes."""
    spell = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    return pa.chunked_array([[*map(spell, values.to_pylist(maps_as_pydicts="lossy"))]], pa.string())


def _without_vectors(scored: DataFrame, inputs: list[str], model: Model) -> DataFrame:
    """For text files, in which any vector of the input becomes a list."""
    vectors = [name for name, type in scored.dtypes if type == "vector"]
    scored = scored.withColumns({name: vector_to_array(F.col(sql.name(name))) for name in vectors})
    added = [name for name in vectors if name not in inputs]
    return scored.selectExpr(
        *(
            sql.name(name) if at is None else f"{sql.name(name)}[{at}] AS {sql.name(title)}"
            for title, name, at in _text_columns(scored.columns, added, model)
        )
    )


def _text_columns(
    names: list[str], probabilities: list[str], model: Model
) -> Iterator[tuple[str, str, int | None]]:
    """Each column's title, its source and, for a class's probability, its place in that."""
    labels = dict(zip(probabilities, model.labels, strict=False))
    taken = {name.lower() for name in names}
    for name in names:
        if name not in labels:
            yield name, name, None
            continue
        for at, value in enumerate(labels[name].categories or ()):
            title = f"{name}_{str(value).lower() if isinstance(value, bool) else value}"
            while title.lower() in taken:  # Spark does not tell names apart by their case
                title += "_"
            taken.add(title.lower())
            yield title, name, at
