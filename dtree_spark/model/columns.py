"""The columns that a model knows, and how their values become the numbers that trees split on."""

import base64
import contextlib
import datetime as dt
import decimal
import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError

UNSEEN = -1.0  # the code of a category that training did not meet
EPOCH = dt.datetime(1970, 1, 1)
_TRUTHS = {"true": True, "false": False}
_PLAIN_TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}
_FLAGS = ("ordered", "partial", "padded", "collated")
_INTERVAL = re.compile(r"[\[(]{0}, {0}[\])]".format(r"(-?inf|-?\d+(?:\.\d+)?(?:e[-+]\d+)?)"))
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")


def is_known_type(name: str) -> bool:
    return name in _PLAIN_TYPES or bool(_DECIMAL.fullmatch(name))


def type_name(kind: pa.DataType) -> str:
    """Spark SQL's name for the type that holds an Arrow type's values, else Arrow's own."""
    if pa.types.is_dictionary(kind):
        return type_name(kind.value_type)
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    if pa.types.is_unsigned_integer(kind):
        return "bigint"
    wider = {"large_string": "string", "string_view": "string", "null": "string"}
    wider |= {"large_binary": "binary", "halffloat": "float", "date64[ms]": "date"}
    names = {str(plain): name for name, plain in _PLAIN_TYPES.items()} | wider
    return names.get(str(kind), str(kind))


@dataclass(frozen=True)
class Column:
    """A feature or a label. It is categorical if it has `categories`, and ordered if not.

    Ordered values are compared as doubles: dates as days and timestamps as microseconds since 1970.
    """

    name: str
    type: str = "double"  # as Spark SQL spells it
    categories: tuple[Any, ...] | None = None
    category_names: tuple[str, ...] | None = None  # what an indexer's codes stand for
    zone: str | None = None  # where a `timestamp` is printed, and read if it comes without a zone
    missing_share: float = field(default=0.0, compare=False)  # in the training table
    recipe: dict[str, Any] | None = field(default=None, compare=False)  # how its text was read
    ordered: bool = False  # whether the categories rank in their order, as S, M and L do
    partial: bool = False  # whether training met further categories, which no split lists
    padded: bool = False  # of type CHAR(n), whose trailing spaces are no part of a value
    collated: bool = False  # whether its table may take different texts as equal

    @property
    def is_integer(self) -> bool:
        return self.type.endswith("int")

    @property
    def is_time(self) -> bool:
        return self.type == "date" or self.type.startswith("timestamp")

    @property
    def is_time_of_day(self) -> bool:
        """Such a time is held as a timestamp on 1970-01-01."""
        return (self.recipe or {}).get("notation") == "clock"

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.type.startswith(("float", "double", "decimal"))

    @property
    def has_small_codes(self) -> bool:
        """Whether the categories are whole numbers from 0 to 9,999, or as many as there are."""
        values = self.categories or ()
        most = max(len(values), 10_000)
        small = all(0 <= value < most and value % 1 == 0 for value in values if self.is_number)
        return self.is_number and small and not self.partial

    @property
    def arrow_type(self) -> pa.DataType:
        digits = _DECIMAL.fullmatch(self.type)
        return pa.decimal128(*map(int, digits.groups())) if digits else _PLAIN_TYPES[self.type]

    def encode(self, values: pa.Array | np.ndarray) -> np.ndarray:
        """Numbers for the router: NaN where missing, and for a category its code or UNSEEN."""
        if isinstance(values, np.ndarray):
            if self.categories is None and self.is_number:
                return values
            values = pa.array(values)
        kind = values.type
        if pa.types.is_nested(kind):
            raise DTreeError(
                f"Column {self.name!r} holds {kind}, but the model was trained on {self.type}.",
                f"Cast it to {self.type}.",
                column=self.name,
            )
        if self.categories is None:
            if self.is_number and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
                return values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
            if self.is_number and pa.types.is_decimal(kind):  # Arrow's direct cast rounds badly
                return self.encode(values.cast(pa.string()).cast(pa.float64()))
            if self.is_time and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
                return self._encode_times(values)
        if pa.types.is_null(kind):
            return np.full(len(values), np.nan)
        coded = values if pa.types.is_dictionary(kind) else values.dictionary_encode()
        known = [*map(self.encode_one, self.check_text(coded.dictionary).to_pylist()), np.nan]
        places = coded.indices.cast(pa.int32()).fill_null(len(known) - 1)
        return np.array(known)[places.to_numpy()]

    def check_text(self, values: pa.Array) -> pa.Array:
        """Spark lets any bytes pass for text."""
        try:
            values.validate(full=True)
        except pa.ArrowInvalid:
            raise not_unicode(self.name) from None
        return values

    def encode_one(self, value: Any) -> float:
        if _is_missing(value):
            return math.nan
        if self.categories is not None:
            return self._code(value)
        if isinstance(value, str) and not value.strip():
            return math.nan
        try:
            if not self.is_time:
                return float(value)
            if self.is_time_of_day and isinstance(value, str | dt.time):
                clock = str(value).strip()
                value = f"1970-01-01 {'0' * (clock.find(':') == 1)}{clock}"
            if isinstance(value, str):
                value = dt.datetime.fromisoformat(value.strip())
            if isinstance(value, dt.date | np.datetime64):
                moment = value.astype("M8[us]") if isinstance(value, np.datetime64) else value
                return float(self._encode_times(pa.array([moment]))[0])
        except TypeError, ValueError:
            pass
        wanted = "dates, such as 2024-01-31" if self.is_time else "numbers"
        raise DTreeError(
            f"Column {self.name!r} holds {value!r}, but the model was trained on {wanted}.",
            "Correct the value, or leave it empty if it is unknown.",
            column=self.name,
            value=value,
        )

    def decode(self, number: float) -> Any:
        """The value of an ordered column that a threshold stands for."""
        if not self.is_time or not math.isfinite(number):
            return number
        try:
            if self.type == "date":
                return EPOCH.date() + dt.timedelta(days=math.floor(number))
            return pa.scalar(math.floor(number), pa.timestamp("us", self.zone)).as_py()
        except OverflowError:  # Python's years end at 9999, and Spark's do not
            return number

    def cuts(self, thresholds: np.ndarray) -> np.ndarray:
        """For each threshold, the greatest double that takes the left branch.

        A column that was learnt as float32 treats 0.7 as it treated the float32 nearest to 0.7.
        """
        if self.type != "float":
            return thresholds
        with np.errstate(over="ignore"):
            last = thresholds.astype(np.float32)
            last = np.where(last > thresholds, np.nextafter(last, -np.inf), last)
            middle = (last.astype(np.float64) + np.nextafter(last, np.inf)) / 2
            return np.where(middle.astype(np.float32) > last, np.nextafter(middle, -np.inf), middle)

    def _encode_times(self, values: pa.Array) -> np.ndarray:
        zoned = getattr(values.type, "tz", None)
        values = values.cast(pa.timestamp("us", zoned), safe=False)
        if zoned and not self.zone:
            values = pc.local_timestamp(values)
        elif self.zone and not zoned:
            values = pc.assume_timezone(values, self.zone, ambiguous="latest", nonexistent="latest")
        if self.type == "date":
            values = values.cast(pa.date32()).cast(pa.int32())
        return values.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    def _code(self, value: Any) -> float:
        codes = self._codes
        if self.type == "string":
            spelt = (codes[text] for text in self._spellings(value) if text in codes)
            return next(spelt, UNSEEN)
        code = codes.get(value)
        if code is None and self.is_time:
            code = codes.get(Column(self.name, self.type, zone=self.zone).encode_one(value))
        elif code is None:
            value = _parse_plain(value)
            is_single = self.type == "float" and isinstance(value, float)
            code = codes.get(float(np.float32(value)) if is_single else value)
        return UNSEEN if code is None else code

    def _spellings(self, value: Any) -> Iterator[Any]:
        """Training takes as text whatever Arrow has no type for, and columns of mixed types."""
        text = str(value)
        yield text.rstrip(" ") if self.padded else text
        if hasattr(value, "closed"):  # pandas turns an interval's ends into floats beside a gap
            yield re.sub(r"\.0\b", "", text)
            yield re.sub(r"(?<![.\d])\d+(?=[,\])])", r"\g<0>.0", text)
        if isinstance(value, Hashable):
            yield value
        if isinstance(value, int | float | np.number):  # for a column that pandas.cut made
            for band, low, high in self._intervals:
                if (
                    low < value < high
                    or (value, band[0]) == (low, "[")
                    or (value, band[-1]) == (high, "]")
                ):
                    yield band

    @cached_property
    def _intervals(self) -> list[tuple[str, float, float]]:
        found = filter(None, map(_INTERVAL.fullmatch, self.categories or ()))
        return [(match[0], float(match[1]), float(match[2])) for match in found]

    @cached_property
    def _codes(self) -> dict[Any, float]:
        """By category, and by what another reader would make of it: `"7"` for 7, or the reverse."""
        exact = {value: float(code) for code, value in enumerate(self.categories or (), 1)}
        if self.is_time:
            instants = self._encode_times(pa.array(list(exact), self.arrow_type)).tolist()
            return dict(zip(instants, exact.values(), strict=True)) | exact
        aliases: dict[Any, float] = {}
        for value, code in exact.items():
            alias = _parse_plain(value.rstrip(" ") if self.padded else value)
            if alias != value or type(alias) is not type(value):
                aliases[alias] = UNSEEN if alias in aliases else code
        return aliases | exact

    def to_json(self) -> dict[str, Any]:
        described: dict[str, Any] = {"name": self.name, "type": self.type}
        if self.categories is not None:
            described["categories"] = [json_value(value) for value in self.categories]
        optional = ("category_names", "zone", "missing_share", "recipe", *_FLAGS)
        extras = {name: getattr(self, name) for name in optional}
        return described | {name: extra for name, extra in extras.items() if extra}

    @staticmethod
    def from_json(described: dict[str, Any]) -> Column:
        kind = described["type"]
        if not is_known_type(kind) or not isinstance(described["name"], str):
            raise ValueError("a column has no name or an unknown type")
        categories, names = described.get("categories"), described.get("category_names")
        if categories is not None:
            categories = tuple(map(_JSON_READERS.get(kind.partition("(")[0], int), categories))
        if names is not None and len(names) != len(categories or ()):
            raise ValueError("a column's categories and their names differ in number")
        zone, share = described.get("zone"), float(described.get("missing_share", 0))
        flags = {name: bool(described.get(name)) for name in _FLAGS}
        names, recipe = names and tuple(names), dict(described.get("recipe", {})) or None
        column = Column(described["name"], kind, categories, names, zone, share, recipe, **flags)
        column.decode(0)  # raises if the time zone is unknown
        return column


def not_unicode(name: str) -> DTreeError:
    return DTreeError(
        f"Column {name!r} holds text that is not UTF-8.",
        "Read it in its own encoding, or in Spark convert it with decode(CAST(column AS BINARY), "
        "'ISO-8859-1').",
        column=name,
    )


def same_name(name: str, names: Sequence[str]) -> str:
    """The one of `names` that Spark, which ignores case, would take; else `name` itself."""
    alike = [] if name in names else [other for other in names if other.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else name


def spelling_key(text: str) -> str:
    """What a slip of case, width, spacing or a final stop leaves unchanged."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().removesuffix(".").split())


def json_value(value: Any) -> Any:
    """A category in a form that JSON holds exactly."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, decimal.Decimal) or value in (math.inf, -math.inf):
        return str(value)
    return value


_JSON_READERS: dict[str, Callable[[Any], Any]] = {
    "string": str,
    "binary": base64.b64decode,
    "boolean": bool,
    "float": float,
    "double": float,
    "decimal": decimal.Decimal,
    "date": dt.date.fromisoformat,
    "timestamp": dt.datetime.fromisoformat,
    "timestamp_ntz": dt.datetime.fromisoformat,
}


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True


def _parse_plain(value: Any) -> Any:
    """The truth value or number that a text or a decimal spells, or else the value itself."""
    if not isinstance(value, str | decimal.Decimal):
        return value
    text = str(value).strip().lower()
    for parse in (_TRUTHS.__getitem__, int, float):
        with contextlib.suppress(KeyError, ValueError):
            return parse(text)
    return value
