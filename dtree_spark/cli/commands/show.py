"""dtree-spark show"""

import contextlib
import inspect
import logging
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, Literal

from dtree_spark.cli import session
from dtree_spark.cli.flags import flag, flag_of
from dtree_spark.cli.options import ModelOptions, Paths
from dtree_spark.common.errors import DTreeError
from dtree_spark.export.formats import EXPORTS, find_export
lazy from dtree_spark.common import storage
lazy from dtree_spark.common.storage import local_path
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.views.outline import Outline
lazy from dtree_spark.views.text import heading

log = logging.getLogger("dtree_spark")
_MEMBERS = {
    "text": "to_text",
    "json": "to_json",
    "rules": "rules_text",
    "csv": "rules_csv",
    "dot": "to_dot",
    "svg": "to_svg",
    "png": "to_png",
    "html": "to_html",
}
# The options that are keywords of the predictor's members.
_KEYWORDS = {"depth": "max_depth", "class_": "target", "value": "output"}
_KEYWORDS |= {name: name for name in ("tree", "top", "dialect", "label")}
Format = Literal[*_MEMBERS, "history", *EXPORTS]  # type: ignore[valid-type]


class Options(ModelOptions):
    format: Format | None = flag(
        "csv is the rules as a table, and history is boosting's loss by round, as CSV. Default: "
        "by --output, else text."
    )
    output: str | None = flag("Write here, not to standard output.", "FILE")
    tree: int | None = flag("A member of an ensemble, from 0.")
    depth: int | None = flag("text, dot, svg, png: how many levels.")
    class_: str | None = flag("rules, csv, sql: only this class.", "CLASS")
    top: int | None = flag("rules, csv: only the best N.")
    dialect: str | None = flag("sql: spark (the default), duckdb, sqlite or postgres.")
    value: Literal["prediction", "probability", "leaf"] | None = flag(
        "sql: what to compute. Default: the prediction, or the probability of --class."
    )
    label: str | None = flag("rules, csv, sql, pmml: which of several labels.", "COL")

    @property
    def outputs(self) -> Paths:
        return (self.output,)


def run(options: Options) -> str | None:
    suffix = PurePath(options.output or "").suffix.lower().lstrip(".")
    if not options.format and suffix in ("jpg", "jpeg", "gif", "pdf"):
        raise DTreeError(
            f"A tree is not drawn as {suffix}.", "End the name in .png, .svg or .html."
        )
    format = options.format or (suffix if suffix in (*_MEMBERS, *EXPORTS) else "text")
    if format in ("onnx", "png") and not options.output:
        raise DTreeError(f"{format} is no text to print.", f"Add --output model.{format}.")
    is_export = format in EXPORTS
    member = _member(format)
    keywords = {}
    for name, value in options.model_dump(include={*_KEYWORDS}, exclude_none=True).items():
        if _KEYWORDS[name] not in inspect.signature(member).parameters:
            problem = f"{flag_of(name)} does not apply to --format {format}."
            raise DTreeError(problem, "Leave it out.")
        keywords[_KEYWORDS[name]] = value
    if format == "sql" and "target" in keywords:
        keywords.setdefault("output", "probability")
    is_here = all(local_path(path) for path in (options.model, options.output) if path)
    with contextlib.nullcontext() if is_here else session.start(options, is_light=True):
        shown = options.predictor.model if is_export else options.predictor
        made = member(shown, **keywords)
        if format in _MEMBERS:
            _name_tree(options.predictor, options.tree)
        if options.output:
            storage.write(options.output, _as_bytes(made))
    return None if options.output else made.removesuffix("\n")


def _as_bytes(made: Any) -> bytes:
    if isinstance(made, str):
        return f"{made.removesuffix('\n')}\n".encode()
    return made if isinstance(made, bytes) else made.SerializeToString()


def _member(format: str) -> Callable[..., Any]:
    if format in EXPORTS:
        return find_export(format)
    return _history if format == "history" else getattr(Predictor, _MEMBERS[format])


def _history(predictor: Predictor) -> str:
    if (history := predictor.history) is None:
        raise DTreeError("The model has no loss by round.", "Train one with --algorithm boosting.")
    return history.to_csv(index=False, lineterminator="\n")


def _name_tree(predictor: Predictor, tree: int | None) -> None:
    if not predictor.model.is_ensemble or predictor.model.is_rule_set:
        return
    outline = Outline(predictor.model, tree or 0)
    text = f"This is t{heading(outline)[1:]}"
    if tree is None and len(predictor.model.trees) > 1:
        log.warning("%s; --tree picks another", text)
    elif outline.is_summed:
        log.info("%s", text)
