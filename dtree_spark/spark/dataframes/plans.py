"""Reads a DataFrame's physical plan, to tell whether Arrow is sure to give the same rows.

Whatever is not known here to mean the same to both is left to Spark.
"""

import datetime as dt
import decimal
import json
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.data import expressions
from dtree_spark.data.expressions import Call, Expression
from dtree_spark.data.parquet import Scan
from dtree_spark.data.roles import VECTOR
from dtree_spark.data.source import Unavailable
from dtree_spark.model.columns import Column, is_known_type

_SPELLINGS = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_WIDTHS = ["boolean", "tinyint", "smallint", "int", "bigint", "float", "double"]
_LITERALS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(_WIDTHS[1:5], int),
    **dict.fromkeys(_WIDTHS[5:], float),
    "boolean": "true".__eq__,
    "string": str,
    "date": dt.date.fromisoformat,
    "decimal": decimal.Decimal,
}
_COMPARISONS = {
    "EqualTo": pc.equal,
    "LessThan": pc.less,
    "LessThanOrEqual": pc.less_equal,
    "GreaterThan": pc.greater,
    "GreaterThanOrEqual": pc.greater_equal,
}
_TESTS = {
    "And": pc.and_kleene,
    "Or": pc.or_kleene,
    "Not": pc.invert,
    "IsNull": pc.is_null,
    "IsNotNull": pc.is_valid,
    "IsNaN": expressions.is_nan,
    "In": expressions.is_among,
}
_FILLS = {"Coalesce": pc.coalesce, "NaNvl": expressions.unless_nan}
_PACKAGES = "org.apache.spark.sql.catalyst.expressions", "org.apache.spark.sql.execution"
_VECTOR_TYPES = "org.apache.spark.ml.linalg.VectorUDT", "org.apache.spark.mllib.linalg.VectorUDT"
_ASSEMBLER = "org.apache.spark.ml.feature.VectorAssembler$"


class _Typed(NamedTuple):
    expression: Expression
    type: str


def scan_of(plan: Any, names: list[str]) -> Scan:
    """Of a plan that only selects from, renames, widens and filters one scan of files."""
    *steps, leaf = nodes = json.loads(plan.toJSON())
    kinds = list(map(_kind, nodes))
    if kinds[-1] != "FileSourceScanExec" or {*kinds[:-1]} - {"ProjectExec", "FilterExec"}:
        raise Unavailable("The plan does more than read files.")
    attributes = [attribute for (attribute,) in leaf["output"]]
    stored = {each["name"]: type_of(each["dataType"]) for each in attributes}
    known = {_id(each): _Typed(each["name"], stored[each["name"]]) for each in attributes}
    outputs, conditions = list(known.values()), []
    for depth, step in reversed(list(enumerate(steps))):
        if "condition" in step:
            conditions.append(_read(iter(step["condition"]), known).expression)
            continue
        outputs = [
            _assembly(plan.apply(depth).projectList().apply(place).child(), column, known)
            if "ScalaUDF" in map(_kind, column[1:2])
            else _read(iter(column), known)
            for place, column in enumerate(step["projectList"])
        ]
        known = dict(zip((_id(column[0]) for column in step["projectList"]), outputs, strict=True))
    condition = reduce(lambda *both: Call(pc.and_kleene, both), conditions) if conditions else None
    columns = dict(zip(names, (output.expression for output in outputs), strict=True))
    return Scan(stored, columns, condition)


def type_of(described: Any) -> str:
    """From a type's JSON. A text with a collation is of no known type."""
    if isinstance(described, str):
        if is_known_type(kind := _SPELLINGS.get(described, described)):
            return kind
    elif described.get("class") in _VECTOR_TYPES:
        return VECTOR
    elif described["type"] == "array" and (kind := type_of(described["elementType"])) in _WIDTHS:
        return f"array<{kind}>"
    raise Unavailable(f"A column holds {described}.")


def _kind(node: dict[str, Any]) -> str:
    package, _, name = node["class"].rpartition(".")
    return name if package in _PACKAGES else node["class"]


def _id(node: dict[str, Any]) -> int:
    return node["exprId"]["id"]


def _read(nodes: Iterator[dict[str, Any]], known: dict[int, _Typed]) -> _Typed:
    """The next expression. Each node is followed by those of its children."""
    node = next(nodes)
    children = [_read(nodes, known) for _ in range(node["num-children"])]
    kind, arguments = _kind(node), tuple(child.expression for child in children)
    are_plain = all(is_known_type(child.type) for child in children)
    match kind:
        case "AttributeReference":
            return known[_id(node)]
        case "Alias":
            return children[0]
        case "Literal":
            return _literal(node["value"], type_of(node["dataType"]))
        case "Cast" if _widens(children[0].type, wanted := type_of(node["dataType"])):
            wider = Column("", wanted).arrow_type
            return _Typed(Call(expressions.widen, (*arguments, wider)), wanted)
        case "AtLeastNNonNulls" if are_plain:
            return _Typed(Call(expressions.have_values, (node["n"], *arguments)), "boolean")
        case _ if kind in _COMPARISONS and are_plain:
            return _Typed(Call(expressions.compare, (_COMPARISONS[kind], *arguments)), "boolean")
        case _ if kind in _TESTS and are_plain:
            return _Typed(Call(_TESTS[kind], arguments), "boolean")
        case _ if kind in _FILLS and are_plain:
            return _Typed(Call(_FILLS[kind], arguments), children[0].type)
    raise Unavailable(f"The plan has a {kind}.")


def _widens(given: str, wanted: str) -> bool:
    return {given, wanted} <= {*_WIDTHS} and _WIDTHS.index(given) <= _WIDTHS.index(wanted)


def _literal(text: str | None, kind: str) -> _Typed:
    """A timestamp is written in the session's zone, where some hours occur twice."""
    if not (parse := _LITERALS.get(kind.partition("(")[0])):
        raise Unavailable(f"The plan has a {kind}.")
    value = None if text is None else parse(text)
    return _Typed(pa.scalar(value, Column("", kind).arrow_type), kind)


def _assembly(udf: Any, column: list[dict[str, Any]], known: dict[int, _Typed]) -> _Typed:
    """VectorAssembler's function takes one struct, in which names and values take turns."""
    if not udf.function().getClass().getName().startswith(_ASSEMBLER):
        raise Unavailable("The plan calls a function of the user's.")
    struct, nodes = column[2], iter(column[3:])
    if _kind(struct) != "CreateNamedStruct":
        raise Unavailable("The assembler's input was built elsewhere.")
    inputs = [_read(nodes, known) for _ in range(struct["num-children"])][1::2]
    if any(each.type != "double" or isinstance(each.expression, pa.Scalar) for each in inputs):
        raise Unavailable("The assembler joins more than columns of numbers.")
    return _Typed(Call(expressions.assemble, tuple(each.expression for each in inputs)), VECTOR)
