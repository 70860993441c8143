"""A model's columns as PMML's fields, and conditions on them."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Any

from dtree_spark.export.inputs import category_doubles, last_time, refusal
from dtree_spark.export.pmml.markup import apply, block, constant, element, field, spell, text
from dtree_spark.model.columns import Column
from dtree_spark.views.conditions import Condition

_TYPES = {"string": "string", "binary": "string", "boolean": "boolean", "date": "date"}
_TYPES |= {"timestamp": "dateTime", "timestamp_ntz": "dateTime"}
_FITS_AN_ARRAY = re.compile(r'[^"\\\t\r\n]+')  # whose quoting programs read in different ways


def data_type(column: Column) -> str:
    if column.categories is None or column.type in _TYPES:
        return _TYPES.get(column.type, "double")
    if max(map(abs, category_doubles(column, "PMML")), default=0) < 2**31 and column.is_integer:
        return "integer"
    return "float" if column.type == "float" else "double"


def data_field(column: Column, is_label: bool = False) -> str:
    """A feature lists no categories, since any other value would then be invalid."""
    kind, values = data_type(column), column.categories if is_label else None
    listed = [element("Value", value=value) for value in values or ()]
    if not is_label and kind in ("float", "double"):
        listed.append(element("Value", value="NaN", property="missing"))
    optype = "ordinal" if column.is_time else "continuous"
    optype = optype if column.categories is None else "categorical"
    return element("DataField", *listed, name=column.name, optype=optype, dataType=kind)


def schema(names: Iterable[str], label: Column | None = None) -> str:
    target = element("MiningField", name=label.name, usageType="target") if label else ""
    return block("MiningSchema", target, *(element("MiningField", name=name) for name in names))


class Feature:
    def __init__(self, column: Column) -> None:
        self.column, self.name, self.kind = column, column.name, data_type(column)

    def predicate(self, condition: Condition) -> str:
        """For a missing value it is true, or else false or unknown, which a tree takes alike."""
        if condition.takes_no_value:
            return self._simple("isMissing")
        if condition.takes_every_value:
            return "<True/>" if condition.takes_missing else self._simple("isNotMissing")
        operator, values = self._test(condition)
        if not condition.codes:
            test = self._simple(operator, values[0])
        elif len(values) > 1 and all(_FITS_AN_ARRAY.fullmatch(spell(each)) for each in values):
            kind = {"integer": "int", "float": "real", "double": "real"}.get(self.kind, "string")
            quote = '"' * (kind == "string")
            listed = " ".join(quote + text(each) + quote for each in values)
            array = element("Array", listed, type=kind)
            test = element("SimpleSetPredicate", array, field=self.name, booleanOperator=operator)
        else:
            each, join = ("notEqual", "and") if condition.negated else ("equal", "or")
            test = _compound(join, [self._simple(each, value) for value in values])
        return _compound("or", [test, *[self._simple("isMissing")] * condition.takes_missing])

    def factor(self, condition: Condition, if_missing: float) -> str:
        """An expression that is 1 or 0 by the condition, unless the value is missing."""
        present: str | float = float(condition.takes_every_value)
        if not (condition.takes_no_value or condition.takes_every_value):
            operator, values = self._test(condition)
            test = apply(operator, field(self.name), *(constant(v, self.kind) for v in values))
            present = apply("if", test, 1, 0)
        return apply("if", apply("isMissing", field(self.name)), if_missing, present)

    def _test(self, condition: Condition) -> tuple[str, list[Any]]:
        column = self.column
        if condition.codes and column.categories:
            values = [column.categories[code - 1] for code in condition.codes]
            return "isNotIn" if condition.negated else "isIn", values
        operator, bound = "greaterThan", condition.above
        if bound is None:
            operator, bound = "lessOrEqual", condition.up_to
        return operator, [self._time(bound) if column.is_time else bound]

    def _time(self, threshold: float) -> dt.date:
        if not isinstance(self.column.decode(threshold), dt.date):
            reason = f"a split on {self.name!r} lies outside the years 1 to 9999"
            raise refusal("PMML", reason, "Correct such values before training")
        return last_time(self.column, threshold)

    def _simple(self, operator: str, value: Any = None) -> str:
        return element("SimplePredicate", field=self.name, operator=operator, value=value)


def _compound(operator: str, tests: list[str]) -> str:
    if len(tests) == 1:
        return tests[0]
    return element("CompoundPredicate", *tests, booleanOperator=operator)
