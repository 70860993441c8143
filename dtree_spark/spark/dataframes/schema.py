"""Describes a DataFrame's columns, and writes the SQL that turns them into numbers."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, functions, types

from dtree_spark.data.roles import VECTOR
from dtree_spark.data.source import unnamed_features
from dtree_spark.model.columns import Column, same_name
from dtree_spark.model.rows import vectors
from dtree_spark.spark.dataframes import sql

UNWRAPPED = "_dtree_spark_vector"  # a vector column, as the struct in which Spark stores it
_IS_DENSE, _VALUES, _INDICES = (f"{UNWRAPPED}.{part}" for part in ("type = 1", "values", "indices"))

_STORED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"  # in the metadata of a CHAR(n) that is read as text
# java.time.ZoneId.SHORT_IDS, but for EST, HST and MST, which Arrow knows.
_SHORT_ZONES = {
    "ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
    "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}  # fmt: skip


def describe(frame: DataFrame) -> list[Column]:
    fields = frame.schema.fields
    zoned = any(isinstance(field.dataType, types.TimestampType) for field in fields)
    zone = _arrow_zone(frame.sparkSession.conf.get("spark.sql.session.timeZone")) if zoned else None
    recipes = (json.loads(field.metadata.get("recipe", "null")) for field in fields)
    return [replace(_column(f, zone), recipe=own) for f, own in zip(fields, recipes, strict=True)]


def ignores_case(frame: DataFrame) -> bool:
    return str(frame.sparkSession.conf.get("spark.sql.caseSensitive")).lower() != "true"


def found_as(frame: DataFrame, names: Sequence[str]) -> list[str]:
    """The frame's own spelling of each name, where Spark would take it for the same."""
    present = frame.columns
    if set(names) <= set(present) or not ignores_case(frame):
        return list(names)
    others = [name for name in present if name not in set(names)]
    return [name if name in present else same_name(name, others) for name in names]


def by_position(frame: DataFrame, unwrapped: str | None = None) -> tuple[DataFrame, dict[str, str]]:
    """The columns under plain names, whatever their own hold, and those names.

    The vector column `unwrapped` is added as UNWRAPPED.
    """
    names = {name: f"c{place}" for place, name in enumerate(frame.columns)}
    renamed = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    return _with_unwrapped(renamed, frame, names, unwrapped), names


def by_name(
    frame: DataFrame, needed: Iterable[str], unwrapped: str | None = None
) -> tuple[DataFrame, dict[str, str]]:
    """As `by_position`, but with the very columns of `frame`, if SQL can name the `needed` ones.

    Only then do the user's references to them, such as `df.id`, hold in the result.
    """
    spellings = Counter(name.lower() for name in frame.columns)
    if any(spellings[name.lower()] > 1 or "${" in name for name in needed):
        return by_position(frame, unwrapped)
    names = {name: sql.name(name) for name in frame.columns}
    return _with_unwrapped(frame, frame, names, unwrapped), names


def _with_unwrapped(
    named: DataFrame, frame: DataFrame, names: dict[str, str], vector: str | None
) -> DataFrame:
    if vector is None:
        return named
    name = names[vector]
    if isinstance(frame.schema[vector].dataType, types.ArrayType):
        dense = (
            f"1 AS type, 0 AS size, array(0) AS indices, CAST({name} AS array<double>) AS values"
        )
        struct = functions.expr(f"IF({name} IS NULL, NULL, struct({dense}))")
    else:
        struct = functions.unwrap_udt(functions.expr(name))
    return named.select("*", struct.alias(UNWRAPPED))


def select(frame: DataFrame, expressions: Iterable[str]) -> DataFrame:
    """Under short names, since each would else be named by its whole text."""
    return frame.selectExpr(*(f"{sql} AS s{place}" for place, sql in enumerate(expressions)))


def as_double(column: Column, name: str) -> str:
    """The same number that `Column.encode` gives."""
    return f"CAST({as_number(column, name)} AS double)"


def as_number(column: Column, name: str) -> str:
    """Days or microseconds since 1970 for a time, and any other column as it is."""
    # Not timestampdiff, which moves the hour that the session's zone skips in spring.
    minutes = f"unix_date(CAST({name} AS date)) * 1440L + hour({name}) * 60 + minute({name})"
    micros = f"CAST(extract(SECOND FROM {name}) * 1000000 AS bigint)"
    number = {
        "date": f"unix_date({name})",
        "timestamp": f"unix_micros({name})",
        "timestamp_ntz": f"({minutes}) * 60000000 + {micros}",
    }
    return number.get(column.type, name)


# The two columns of `model.vectors`. A vector as it is crosses to Python ten times as slowly.
PACKED_VECTOR = (
    f"IF({_IS_DENSE}, {_VALUES}, concat({_VALUES}, CAST({_INDICES} AS array<double>)))",
    f"CASE WHEN {UNWRAPPED} IS NULL THEN {vectors.ABSENT} WHEN {_IS_DENSE} THEN {vectors.DENSE} "
    f"ELSE {UNWRAPPED}.size END",
)
VECTOR_SIZE = f"IF({_IS_DENSE}, size({_VALUES}), {UNWRAPPED}.size)"


def vector_element(index: int) -> str:
    place = f"CAST(array_position({_INDICES}, {index}) AS int) - 1"
    return f"IF({_IS_DENSE}, get({_VALUES}, {index}), nvl(get({_VALUES}, {place}), 0D))"


def attribute_features(metadata: dict[str, Any], size: int) -> list[Column]:
    """A vector's features, with the names and categories that ML attributes give them."""
    features = unnamed_features(size)
    taken = {feature.name for feature in features}
    for kind, attributes in metadata.get("ml_attr", {}).get("attrs", {}).items():
        for attribute in attributes:
            index, name = attribute["idx"], attribute.get("name")
            if not name or name in taken:
                name = features[index].name
            taken.add(name)
            categories, names = _nominal(attribute | {"type": kind})
            features[index] = Column(name, "int" if categories else "double", categories, names)
    return features


def _column(field: types.StructField, zone: str | None) -> Column:
    kind = field.dataType
    if isinstance(kind, types.StringType | types.CharType | types.VarcharType | types.NullType):
        declared, stored = field.metadata.get("categories"), field.metadata.get(_STORED_TYPE, "")
        return Column(
            field.name,
            "string",
            declared and tuple(declared),
            padded=isinstance(kind, types.CharType) or stored.startswith("char"),
            collated=getattr(kind, "collation", None) not in (None, "UTF8_BINARY"),
        )
    if type(kind).__name__ == "VectorUDT" or (
        isinstance(kind, types.ArrayType) and isinstance(kind.elementType, types.NumericType)
    ):
        return Column(field.name, VECTOR)
    if isinstance(kind, types.NumericType):
        return Column(field.name, kind.simpleString(), *_nominal(field.metadata.get("ml_attr", {})))
    zoned = isinstance(kind, types.TimestampType)
    return Column(field.name, kind.simpleString(), zone=zone if zoned else None)


def _nominal(attribute: dict[str, Any]) -> tuple[tuple[int, ...] | None, tuple[str, ...] | None]:
    names = tuple(attribute.get("vals", ()))
    arities = {"binary": 2, "nominal": len(names) or attribute.get("num_vals", 0)}
    arity = arities.get(attribute.get("type", "numeric"), 0)
    return tuple(range(arity)) or None, names or None


def _arrow_zone(zone: str | None) -> str:
    """Java also writes offsets as Z, +8 or GMT+08:00, and has short names for some zones."""
    zone = _SHORT_ZONES.get(zone or "", zone)
    offset = (zone or "Z").removeprefix("GMT").removeprefix("UTC").removeprefix("UT")
    if offset in ("", "Z"):
        return "UTC"
    if offset[0] not in "+-":
        return str(zone)
    hours, _, minutes = offset[1:].partition(":")
    hours, minutes = (hours[:2], hours[2:]) if len(hours) > 2 else (hours, minutes)
    return f"{offset[0]}{int(hours):02}:{minutes[:2] or '00'}"
