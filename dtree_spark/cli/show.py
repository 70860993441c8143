"""dtree-spark show"""

import argparse
import contextlib
import inspect
import logging
from pathlib import PurePath

from dtree_spark.cli import flags, session
from dtree_spark.common.errors import DTreeError
lazy from dtree_spark.cli.outputs import check_file
lazy from dtree_spark.common import storage
lazy from dtree_spark.common.storage import local_path
lazy from dtree_spark.loading import load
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
    "sql": "to_sql",
}
# The keywords of the predictor's members, and their flags.
_OPTIONS = {
    "tree": "--tree",
    "max_depth": "--depth",
    "target": "--class",
    "top": "--top",
    "dialect": "--dialect",
    "output": "--value",
    "label": "--label",
}


def declare(parser: flags.Parser) -> None:
    add = parser.add_argument
    parser.add_needed("model", help="A file that `train --model` saved.")
    add(
        "--format",
        choices=[*_MEMBERS],
        help="csv is the rules as a table. Default: as --output ends, else text.",
    )
    add("--output", dest="file", help="Write here, not to standard output.")
    add("--tree", type=int, metavar="N", help="A member of an ensemble, from 0.")
    add(
        "--depth",
        dest="max_depth",
        type=int,
        metavar="N",
        help="text, dot, svg: how many levels.",
    )
    add("--class", dest="target", metavar="CLASS", help="rules, csv, sql: only this class.")
    add("--top", type=int, metavar="N", help="rules, csv: only the best N.")
    add("--dialect", help="sql: spark (the default), duckdb, sqlite or postgres.")
    add(
        "--value",
        dest="output",
        choices=["prediction", "probability", "leaf"],
        help="sql: what to compute. Default: the prediction, or the probability of --class.",
    )
    add("--label", metavar="COL", help="rules, csv, sql: which of several labels.")
    session.declare(parser)


def run(given: argparse.Namespace) -> None:
    suffix = PurePath(given.file or "").suffix.lower().lstrip(".")
    if not given.format and suffix in ("png", "jpg", "jpeg", "gif", "pdf"):
        raise DTreeError(f"A tree is not drawn as {suffix}.", "End the name in .svg or .html.")
    format = given.format or (suffix if suffix in _MEMBERS else "text")
    member = getattr(Predictor, _MEMBERS[format])
    options = {key: value for key in _OPTIONS if (value := getattr(given, key)) is not None}
    for key in options.keys() - inspect.signature(member).parameters.keys():
        raise DTreeError(f"{_OPTIONS[key]} does not apply to --format {format}.", "Leave it out.")
    if format == "sql" and "target" in options:
        options.setdefault("output", "probability")
    check_file(given.file, given.model)
    is_here = all(local_path(path) for path in (given.model, given.file) if path)
    with contextlib.nullcontext() if is_here else session.start(given, is_light=True):
        predictor = load(given.model)
        text = member(predictor, **options).removesuffix("\n")
        if (count := len(predictor.model.trees)) > 1 and given.tree is None and format != "sql":
            log.warning("This is tree 0 of %s; --tree picks another", f"{count:,}")
        if given.file:
            storage.write(given.file, f"{text}\n".encode())
        else:
            print(text)
