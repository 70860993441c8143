"""dtree-spark show"""

import contextlib
import inspect
import logging
from pathlib import PurePath
from typing import Literal

from dtree_spark.cli import session
from dtree_spark.cli.flags import flag, flag_of
from dtree_spark.cli.options import ModelOptions, Paths
from dtree_spark.common.errors import DTreeError
from dtree_spark.export.formats import EXPORTS, find_export
lazy from dtree_spark.common import storage
lazy from dtree_spark.common.storage import local_path
lazy from dtree_spark.predictor import Predictor

log = logging.getLogger("dtree_spark")
_MEMBERS = {
    "text": "to_text",
    "json": "to_json",
    "rules": "rules_text",
    "csv": "rules_csv",
    "dot": "to_dot",
    "svg": "to_svg",
    "html": "to_html",
}
# The options that are keywords of the predictor's members.
_KEYWORDS = {"depth": "max_depth", "class_": "target", "value": "output"}
_KEYWORDS |= {name: name for name in ("tree", "top", "dialect", "label")}
Format = Literal[*_MEMBERS, *EXPORTS]  # type: ignore[valid-type]


class Options(ModelOptions):
    format: Format | None = flag("csv is the rules as a table. Default: by --output, else text.")
    output: str | None = flag("Write here, not to standard output.", "FILE")
    tree: int | None = flag("A member of an ensemble, from 0.")
    depth: int | None = flag("text, dot, svg: how many levels.")
    class_: str | None = flag("rules, csv, sql: only this class.", "CLASS")
    top: int | None = flag("rules, csv: only the best N.")
    dialect: str | None = flag("sql: spark (the default), duckdb, sqlite or postgres.")
    value: Literal["prediction", "probability", "leaf"] | None = flag(
        "sql: what to compute. Default: the prediction, or the probability of --class."
    )
    label: str | None = flag("rules, csv, sql: which of several labels.", "COL")

    @property
    def outputs(self) -> Paths:
        return (self.output,)


def run(options: Options) -> str | None:
    suffix = PurePath(options.output or "").suffix.lower().lstrip(".")
    if not options.format and suffix in ("png", "jpg", "jpeg", "gif", "pdf"):
        raise DTreeError(f"A tree is not drawn as {suffix}.", "End the name in .svg or .html.")
    format = options.format or (suffix if suffix in (*_MEMBERS, *EXPORTS) else "text")
    is_export = format in EXPORTS
    member = find_export(format) if is_export else getattr(Predictor, _MEMBERS[format])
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
        text = member(shown, **keywords).removesuffix("\n")
        count = len(options.predictor.model.trees)
        if count > 1 and options.tree is None and not is_export:
            log.warning("This is tree 0 of %s; --tree picks another", f"{count:,}")
        if options.output:
            storage.write(options.output, f"{text}\n".encode())
    return None if options.output else text
