"""PMML's elements, values and expressions as text. A tree is too deep for a recursive writer."""

import datetime as dt
import math
import re
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from dtree_spark.export.inputs import refusal

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def spell(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float() if math.isinf(value):
            return "INF" if value > 0 else "-INF"
        case dt.datetime() if value.tzinfo:
            return value.astimezone(dt.UTC).replace(tzinfo=None).isoformat()
        case dt.date():
            return value.isoformat()
        case bytes():
            return value.hex()
    if _NOT_XML.search(text := str(value)):
        reason = f"XML has no place for a control character, as in {text!r}"
        raise refusal("PMML", reason, "Remove such characters before training")
    return text


def text(value: Any) -> str:
    return escape(spell(value), {"\r": "&#13;"})


def start(tag: str, /, **attributes: Any) -> str:
    given = ((name, value) for name, value in attributes.items() if value is not None)
    return f"<{tag}{''.join(f' {name}={quoteattr(spell(value))}' for name, value in given)}>"


def element(tag: str, /, *content: str, **attributes: Any) -> str:
    opening, inside = start(tag, **attributes), "".join(content)
    return f"{opening}{inside}</{tag}>" if inside else f"{opening[:-1]}/>"


def block(tag: str, /, *content: str, **attributes: Any) -> str:
    """With a line for each part."""
    return "\n".join([start(tag, **attributes), *filter(None, content), f"</{tag}>"])


def field(name: str) -> str:
    return element("FieldRef", field=name)


def constant(value: Any, kind: str = "double") -> str:
    return element("Constant", text(value), dataType=kind)


def apply(function: str, *arguments: str | float) -> str:
    """A number among the arguments is a constant."""
    spelt = (each if isinstance(each, str) else constant(float(each)) for each in arguments)
    return element("Apply", *spelt, function=function)


def derived(name: str, expression: str) -> str:
    return element("DerivedField", expression, name=name, optype="continuous", dataType="double")
