"""How each SQL engine spells names, values and the splits of one column."""

import datetime as dt
import decimal
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sqlglot import exp

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.export.inputs import MICROSECOND, last_time, raw_column
from dtree_spark.model.columns import EPOCH, Column
from dtree_spark.model.model import Model
from dtree_spark.views.conditions import Condition

_EXACT_INTEGERS = 2**53
_COMPILED_CHARACTERS = 5000
_PLANNED_CHARACTERS = 50_000
_MOST_ARGUMENTS = 100  # SQLite's functions take 127
_CHAIN = 24  # the terms that are added or multiplied without brackets


@dataclass(frozen=True)
class Dialect:
    """The templates take the SQL that they wrap. The defaults are DuckDB's."""

    name: str  # as sqlglot knows it
    double: str = "DOUBLE"
    text: str = "TEXT"
    suffix: str = "e0"  # makes a literal a double, and not a decimal
    is_nan: str | None = "isnan({})"
    binary: str = "unhex('{}')"
    zoned: str = "TIMESTAMPTZ '{}'"
    unzoned: str = "TIMESTAMP '{}'"
    date: str = "DATE '{}'"
    element: str = "{array}[{from_one}]"
    uncollated: str = '({} COLLATE "C")'
    single: str | None = "CAST({} AS REAL)"
    # Names several values so that each is written and worked out once.
    binding: str = "(SELECT {body} FROM (SELECT {named} OFFSET 0) AS {noun}s)"
    bound: str = '"{noun} #{place}"'
    least: str = "least"
    most: str = "greatest"

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def number(self, value: float) -> str:
        if math.isinf(value):
            return f"CAST('{'-' * (value < 0)}Infinity' AS {self.double})"
        text = repr(value)
        return text if "e" in text and self.suffix == "e0" else text + self.suffix

    def literal(self, value: Any) -> str:
        match value:
            case bool():
                return "TRUE" if value else "FALSE"
            case float():
                return self.number(value)
            case int() | decimal.Decimal():
                return f"{decimal.Decimal(value):f}"
            case bytes():
                return self.binary.format(value.hex())
            case dt.datetime() if value.tzinfo:
                return self.zoned.format(value.astimezone(dt.UTC))
            case dt.datetime():
                return self.unzoned.format(value)
            case dt.date():
                return self.date.format(value)
        return exp.Literal.string(value).sql(self.name)

    def comparable(self, sql: str, column: Column) -> str:
        """The column in a form that compares with `comparand` as the predictor would."""
        if column.padded:
            sql = f"rtrim({sql})"
        if column.collated:
            return self.uncollated.format(sql)
        if column.type == "float" and column.categories and self.single:
            return self.single.format(sql)
        if column.type.startswith("decimal") and column.categories is None:
            # By way of text, since engines round the direct cast of a long decimal differently.
            return f"CAST(CAST({sql} AS {self.text}) AS {self.double})"
        return sql

    def comparand(self, value: Any) -> str:
        return self.literal(value)

    def bound_names(self, count: int, noun: str = "score") -> list[str]:
        return [self.bound.format(noun=noun, place=place) for place in range(count)]

    def bind(self, values: list[str], body: str, noun: str = "score") -> str:
        """`body` calls the values by their `bound_names`. An inner binding takes another noun."""
        pairs = zip(values, self.bound_names(len(values), noun), strict=True)
        named = ",\n".join(f"{value} AS {name}" for value, name in pairs)
        return self.binding.format(body=body, values=",\n".join(values), named=named, noun=noun)

    def greatest(self, values: list[str]) -> str:
        highest = values[0]
        for at in range(1, len(values), _MOST_ARGUMENTS):
            highest = f"{self.most}({', '.join([highest, *values[at : at + _MOST_ARGUMENTS]])})"
        return highest

    @staticmethod
    def chain(parts: list[str], sign: str) -> str:
        """Bracketed in groups, since engines parse a chain by recursion."""
        while len(parts) > _CHAIN:
            starts = range(0, len(parts), _CHAIN)
            parts = [f"({sign.join(parts[at : at + _CHAIN])})" for at in starts]
        return sign.join(parts)

    def long_sum(self, terms: list[str]) -> str:
        return f"({self.chain(terms, '\n+ ')})"

    def finish(self, expression: str) -> str:
        return expression


class _DuckDB(Dialect):
    def long_sum(self, terms: list[str]) -> str:
        """Planning a long expression is slow, and several times less so in a function's body."""
        total = super().long_sum(terms)
        if len(total) < _PLANNED_CHARACTERS:
            return total
        return f'list_transform([0], lambda "unused #1": {total})[1]'


class _Spark(Dialect):
    def finish(self, expression: str) -> str:
        """Compiling a long expression is slow, or fails. Spark interprets this function's body."""
        if len(expression) < _COMPILED_CHARACTERS:
            return expression
        return f"zip_with(array(0), array(0), (`unused #1`, `unused #2`) ->\n{expression})[0]"

    def literal(self, value: Any) -> str:
        # Spark replaces ${name} by a setting or an environment variable, even inside quotes.
        return super().literal(value).replace("${", "$\\{")


class _SQLite(Dialect):
    """It has no NaN, and keeps dates and times as ISO 8601 text."""

    def identifier(self, name: str) -> str:
        # In double quotes, the name of an absent column would silently be taken for a string.
        return exp.to_identifier(name, quoted=True).sql("mysql")

    def number(self, value: float) -> str:
        """Its parser can be a bit off, unless the digits lie close to the double."""
        if math.isinf(value):
            return "-9e999" if value < 0 else "9e999"
        if 0 < abs(value) < 1e-280:
            return f"({self.number(value * 2.0**200)} / {self.number(2.0**200)})"
        error = abs(decimal.Decimal(repr(value)) - decimal.Decimal(value))
        return repr(value) if error <= 0.4 * math.ulp(value) else f"{value:.17e}"

    def literal(self, value: Any) -> str:
        return super().literal(float(value) if isinstance(value, decimal.Decimal) else value)

    def comparable(self, sql: str, column: Column) -> str:
        if not column.is_time:
            is_decimal = column.type.startswith("decimal")
            return f"CAST({sql} AS REAL)" if is_decimal else super().comparable(sql, column)
        if column.type == "date":
            return f"substr({sql}, 1, 10)"
        # Its own functions round to milliseconds, so the fraction is read apart.
        rest = f"substr({sql}, 20)"
        offset = f" || ltrim({rest}, '.0123456789')" if column.type == "timestamp" else ""
        seconds = f"strftime('%s', substr({sql}, 1, 19){offset})"
        return f"({seconds} * 1000000 + CAST(round(('0' || {rest}) * 1e6) AS INTEGER))"

    def comparand(self, value: Any) -> str:
        if not isinstance(value, dt.datetime):
            return self.literal(value)
        return str((value - EPOCH.replace(tzinfo=value.tzinfo and dt.UTC)) // MICROSECOND)


DIALECTS = {
    "spark": _Spark(
        "spark",
        text="STRING",
        suffix="D",
        zoned="TIMESTAMP '{}'",
        unzoned="TIMESTAMP_NTZ '{}'",
        element="{array}[{from_zero}]",
        uncollated="CAST({} AS STRING COLLATE UTF8_BINARY)",
        binding="transform(array(array({values})), {noun}s -> {body})[0]",
        bound="{noun}s[{place}]",
    ),
    "duckdb": _DuckDB("duckdb"),
    "sqlite": _SQLite(
        "sqlite",
        double="REAL",
        is_nan=None,
        uncollated="({} COLLATE BINARY)",
        single=None,
        binary="X'{}'",
        zoned="'{}'",
        unzoned="'{}'",
        date="'{}'",
        element="json_extract({array}, '$[{from_zero}]')",
        binding="(SELECT {body} FROM (SELECT {named}))",
        least="min",
        most="max",
    ),
    "postgresql": Dialect(
        "postgres",
        double="float8",
        suffix="::float8",
        is_nan="{}::float8 = 'NaN'",
        binary="decode('{}', 'hex')",
    ),
}


def find_dialect(name: str) -> Dialect:
    folded = str(name).lower()
    dialect = DIALECTS.get("postgresql" if folded == "postgres" else folded)
    if dialect is None:
        raise DTreeError(f"There is no SQL dialect {name!r}.", suggestion(folded, list(DIALECTS)))
    return dialect


class ColumnPredicates:
    """Predicates on one feature. Each is true for the rows meant, and false or null otherwise."""

    def __init__(self, dialect: Dialect, model: Model, feature: int) -> None:
        self.dialect, self.column = dialect, raw_column(model, feature)
        if model.vector:
            array = dialect.identifier(model.vector)
            source = dialect.element.format(array=array, from_zero=feature, from_one=feature + 1)
        else:
            source = dialect.identifier(self.column.name)
        self.value = dialect.comparable(source, self.column)
        is_nan = dialect.is_nan if self.column.is_number else None
        self.is_nan = is_nan and is_nan.format(source)
        self.is_null = f"{source} IS NULL"
        self.is_missing = f"{self.is_null} OR {self.is_nan}" if self.is_nan else self.is_null

    def passes(self, condition: Condition) -> str:
        """For one branch's condition. Safe to join with AND."""
        if condition.takes_no_value:
            return f"({self.is_missing})" if condition.takes_missing else "FALSE"
        if condition.takes_every_value:
            return "TRUE" if condition.takes_missing else f"NOT ({self.is_missing})"
        if condition.codes:
            listed = [self._categories[code - 1] for code in condition.codes]
            one, many = ("<>", "NOT IN") if condition.negated else ("=", "IN")
            predicate = f"{many} ({', '.join(listed)})" if len(listed) > 1 else f"{one} {listed[0]}"
            predicate, passes_nan = f"{self.value} {predicate}", condition.negated
        elif condition.above is not None:
            predicate, passes_nan = self._comparison(">", condition.above), True  # NaN sorts last
        else:
            predicate, passes_nan = self._comparison("<=", condition.up_to), False
        if condition.takes_missing:
            return f"({predicate} OR {self.is_null if passes_nan else self.is_missing})"
        return f"{predicate} AND NOT {self.is_nan}" if passes_nan and self.is_nan else predicate

    @cached_property
    def _categories(self) -> list[str]:
        return [self.dialect.comparand(value) for value in self.column.categories or ()]

    def _comparison(self, sign: str, threshold: float) -> str:
        column, value = self.column, self.value
        bound: Any = column.cuts(np.array([threshold])).item()
        if column.is_time:
            bound = last_time(column, threshold)
        elif abs(threshold) >= _EXACT_INTEGERS:  # the predictor rounds such integers to doubles
            value = f"CAST({value} AS {self.dialect.double})"
        return f"{value} {sign} {self.dialect.comparand(bound)}"
