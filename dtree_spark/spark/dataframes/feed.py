"""Brings the columns that a model splits on from a DataFrame to its scorer, inside a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.blocks import runs
from dtree_spark.data.roles import VECTOR
from dtree_spark.model import packed
from dtree_spark.model.columns import Column, is_known_type
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.rows.encoder import Given, RowEncoder
from dtree_spark.model.scorer import Scorer
from dtree_spark.spark.dataframes import schema, sql
from dtree_spark.spark.dataframes.packing import ColumnPacker

_BUILT = [f"_dtree_spark_input{place}" for place in range(3)]  # texts, their lengths, numbers
HELPERS = (schema.UNWRAPPED, *_BUILT)
_MEASURES = {"array": "size", "concat_ws": "octet_length"}
_BUFFERED_BYTES = 96 << 20
Arrays = Sequence[pa.Array]
Read = Callable[[RowEncoder, Arrays], FeatureMatrix]
Unpack = Callable[[Arrays], dict[str, pa.Array]]  # a batch's columns that need encoding, by name
# Some batches in a row, with their scorer, cells and answers.
Scored = tuple[list[Arrays], Scorer, FeatureMatrix, np.ndarray]


class Feed(NamedTuple):
    frame: DataFrame  # the table's columns under `names`, and some of the HELPERS
    names: dict[str, str]
    inputs: Sequence[str]  # SQL
    # Travels to the executors. A batch starts with the feed's inputs; more columns may follow.
    batch_scorer: Callable[[Iterable[Arrays]], Iterator[Scored]]
    is_renamed: bool
    given_in: Callable[[list[Arrays]], Given]  # some batches in a row


def feed(frame: DataFrame, model: Model, also: Sequence[str] = ()) -> Feed:
    """`also` are further columns that the caller will name."""
    encoder = RowEncoder(model)
    wanted = [*filter(None, [model.vector]), *(column.name for column in encoder.columns), *also]
    own = dict(zip(wanted, schema.found_as(frame, wanted), strict=True))
    as_wanted = {name: theirs for theirs, name in own.items()}
    columns = [replace(c, name=as_wanted.get(c.name, c.name)) for c in schema.describe(frame)]
    present = [column.name for column in columns]
    vector = model.vector if model.vector in present else None
    if vector:
        _find(columns, Column(vector, VECTOR))
    else:
        encoder.require(present)
    needed = [vector] if vector else [column.name for column in encoder.columns]
    named, names = schema.by_name(
        frame, [own[name] for name in (*needed, *also)], vector and own[vector]
    )
    is_renamed = any(sql.name(name) != given for name, given in names.items())
    names = {as_wanted.get(name, name): given for name, given in names.items()}
    read: Read
    unpack: Unpack | None = None
    if vector:
        inputs, read = [*schema.PACKED_VECTOR], _read_vectors
    else:
        inputs, read, unpack = _plain_inputs(encoder, columns, names)
        named, inputs = _build_apart(named, inputs)
    shipped = packed.for_executors(model)
    # Opening every tree of a packed ensemble is worth it only for many rows at once.
    row_bytes = 8 * (2 * len(encoder.columns) + model.outputs[-1].stop)
    at_once = 0 if shipped is model else _BUFFERED_BYTES / row_bytes
    count = len(inputs)

    def score(batches: Iterable[Arrays]) -> Iterator[Scored]:
        scorer = Scorer(shipped)  # once for each task
        for run in runs(batches, lambda arrays: len(arrays[0]), at_once):
            cells = FeatureMatrix.stack([read(scorer.encoder, part[:count]) for part in run])
            yield run, scorer, cells, scorer.answers(cells)

    def given_in(run: list[Arrays]) -> Given:
        if unpack is None:
            return lambda _, rows: [None] * len(rows)
        # Few batches hold an unseen value, and those are unpacked once for all columns.
        parts = cache(lambda: [unpack(part[:count]) for part in run])

        def given(name: str, rows: np.ndarray) -> list[Any]:
            return pa.chunked_array([part[name] for part in parts()]).take(rows).to_pylist()

        return given

    return Feed(named, names, inputs, score, is_renamed, given_in)


def _build_apart(frame: DataFrame, inputs: Sequence[str]) -> tuple[DataFrame, list[str]]:
    """Makes Spark build arrays and joined texts in the scan's own code, by naming each twice.

    Else Spark gives a function the scan's column batches, and turns every column into rows and
    back, at twice the cost.
    """
    built, read, names = [], [], iter(_BUILT)
    for text in inputs:
        if measure := _MEASURES.get(text.partition("(")[0]):
            built.append(f"{text} AS {(name := next(names))}")
            text = f"IF({measure}({name}) >= 0, {name}, NULL)"
        read.append(text)
    return frame.selectExpr("*", *built), read


def _read_vectors(encoder: RowEncoder, arrays: Arrays) -> FeatureMatrix:
    return encoder.from_vectors(arrays[0], arrays[1].to_numpy())


def _plain_inputs(
    encoder: RowEncoder, columns: list[Column], names: dict[str, str]
) -> tuple[list[str], Read, Unpack]:
    """Numbers cross to Python in one array, and anything that needs encoding as it is."""
    numbers, others, selected = [], [], []
    for place, wanted in enumerate(encoder.columns):
        if wanted.name not in names:  # a vector's feature that no node splits on
            numbers.append((place, "0D"))
            continue
        found = _find(columns, wanted)
        if wanted.categories is None and wanted.is_number and found.is_number:
            numbers.append((place, schema.as_double(found, names[found.name])))
        else:
            text, kind = _carrier(found, names[found.name])
            if found.padded and not any(
                str(value)[-1:] == " " for value in wanted.categories or ()
            ):
                text = f"rtrim({text})"
            others.append((place, wanted.name, kind))
            selected.append((text, found.type if found.type == "string" else None))
    packer = ColumnPacker.of(selected)
    inputs = [*packer.sql, f"array({', '.join(text for _, text in numbers) or '0D'})"]
    number_places = [place for place, _ in numbers]

    def unpack(arrays: Arrays) -> dict[str, pa.Array]:
        return {
            name: array if kind is None else array.cast(kind)
            for (_, name, kind), array in zip(others, packer.unpack(arrays), strict=True)
        }

    def read(encoder: RowEncoder, arrays: Arrays) -> FeatureMatrix:
        rows = len(arrays[-1])
        doubles = arrays[-1].flatten().to_numpy(zero_copy_only=False)
        doubles = doubles.reshape(rows, max(1, len(number_places)))
        if not others:
            return FeatureMatrix.dense(doubles)
        matrix = np.empty((len(encoder.columns), rows))
        matrix[number_places] = doubles.T[: len(number_places)]
        unpacked = unpack(arrays)
        for place, name, _ in others:
            matrix[place] = encoder.columns[place].encode(unpacked[name])
        return FeatureMatrix.dense(matrix, by_column=True)

    return inputs, read, unpack


def _carrier(column: Column, name: str) -> tuple[str, pa.DataType | None]:
    """How a column reaches Python unharmed, and the type to give it there, if it needs one.

    Arrow lacks some of Java's zones, so a timestamp crosses as a number.
    """
    if column.type != "timestamp":
        return name, None
    return schema.as_number(column, name), pa.timestamp("us", column.zone)


def _find(columns: list[Column], wanted: Column) -> Column:
    found = [column for column in columns if column.name == wanted.name]
    if len(found) > 1:
        raise DTreeError(
            f"Two columns are named {wanted.name!r}.", "Rename or drop one.", column=wanted.name
        )
    given = found[0]
    if wanted.type == VECTOR:
        fits = given.type == VECTOR
    else:
        fits = is_known_type(given.type) and (
            given.type == "string" or wanted.type == "string" or given.is_time == wanted.is_time
        )
    if not fits:
        raise DTreeError(
            f"Column {wanted.name!r} holds {given.type}, but the model was trained on "
            f"{wanted.type}.",
            f"Convert it to {wanted.type}.",
            column=wanted.name,
        )
    return given
