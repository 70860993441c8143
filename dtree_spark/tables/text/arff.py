"""Weka's ARFF, whose header declares each column's type."""

import datetime as dt
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from dtree_spark.common.errors import DTreeError

WEIGHT = "instance_weight"
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{},]|[^\s{},%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's SimpleDateFormat, by which a date is declared.
_LETTERS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H"}
_LETTERS |= {"h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "E": "%a", "Z": "%z", "X": "%z"}


class _Attribute(NamedTuple):
    field: pa.Field
    convert: Callable[[str], Any]
    zero: Any  # what a sparse row omits


def parse(text: str, source: str) -> pa.Table:
    attributes: list[_Attribute] = []
    rows, weights, is_data = [], [], False
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        try:
            if tokens and is_data:
                has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
                weights.append(float(tokens[-2]) if has_weight else 1.0)
                rows.append(_row(tokens[:-3] if has_weight else tokens, attributes))
            elif tokens and tokens[0].lower() == "@attribute":
                attributes.append(_attribute(_unquote(tokens[1]), tokens[2:]))
            is_data |= line.strip().lower().startswith("@data")
        except (ValueError, LookupError) as error:
            problem = f"Cannot read {source} as ARFF: {error}, in line {number:,}."
            raise DTreeError(problem, "Mend that line.", kind="file") from None
    if not attributes or not is_data:
        raise DTreeError(f"{source} lacks @attribute or @data.", "Name its format with --format.")
    columns: list[Any] = [*zip(*rows, strict=True)] or [[]] * len(attributes)
    fields = [attribute.field for attribute in attributes]
    if set(weights) - {1.0}:
        marked = pa.field(WEIGHT, pa.float64(), metadata={"recipe": '{"role": "weight"}'})
        columns, fields = [weights, *columns], [marked, *fields]
    return pa.table(list(map(list, columns)), schema=pa.schema(fields))


def _attribute(name: str, tokens: list[str]) -> _Attribute:
    kind = tokens[0].lower()
    if kind == "{":
        values = _values(tokens[1 : tokens.index("}")])
        declared = {value: value for value in map(_unquote, values)}

        def known(value: str) -> str:
            if value not in declared:
                raise ValueError(f"{value!r} is no value of {name!r}")
            return value

        field = pa.field(name, pa.large_string(), metadata={"categories": json.dumps([*declared])})
        return _Attribute(field, known, next(iter(declared), None))
    if kind == "date":
        pattern = _unquote(tokens[1]) if tokens[1:] else "yyyy-MM-dd'T'HH:mm:ss"
        letters = r"'([^']*)'|([A-Za-z])\2*"
        form = re.sub(letters, lambda m: m[1] or _LETTERS.get(m[0]) or _LETTERS[m[2]], pattern)
        time = pa.timestamp("us", "UTC" if "%z" in form else None)
        field = pa.field(name, time if re.search("%[HI]", form) else pa.date32())
        return _Attribute(field, lambda value: dt.datetime.strptime(value, form), None)
    if kind == "string":
        return _Attribute(pa.field(name, pa.large_string()), str, None)
    if not kind.startswith(("numeric", "real", "integer")):
        raise ValueError(f"the type {kind!r} is not supported")
    return _Attribute(pa.field(name, pa.float64()), float, 0.0)


def _row(tokens: list[str], attributes: list[_Attribute]) -> list[Any]:
    values = _values(tokens)
    if tokens[0] == "{":
        row = [attribute.zero for attribute in attributes]
        places, values = list(map(int, values[1:-1:2])), values[2:-1:2]
    elif len(values) == len(attributes):
        row, places = [None] * len(values), list(range(len(values)))
    else:
        raise ValueError(f"there are {len(values)} values for {len(attributes)} attributes")
    for at, value in zip(places, values, strict=True):
        row[at] = None if value == "?" else attributes[at].convert(_unquote(value))
    return row


def _values(tokens: list[str]) -> list[str]:
    """Commas and white space separate alike."""
    return [token for token in tokens if token != ","]


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
