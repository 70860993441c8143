"""dtree-spark compare"""

import argparse
import json
from typing import Any

lazy from pyspark.sql import DataFrame

from dtree_spark.cli import data, flags, training
from dtree_spark.common.errors import DTreeError
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.words import printable
lazy from dtree_spark.cli.outputs import check_file
lazy from dtree_spark.common import storage
lazy from dtree_spark.dropin.comparison import compare
lazy from dtree_spark.spark.opening import open_table

_SETTINGS = {
    "algorithm", "task", "labelCol", "featureCols", "dropCols", "categoricalCols", "featuresCol",
    "categoricalFeaturesInfo", "weightCol", "impurity", "maxDepth", "maxBins",
    "minInstancesPerNode", "minInfoGain", "numTrees", "featureSubsetStrategy", "subsamplingRate",
    "bootstrap", "seed",
}  # fmt: skip
_LONGEST_TEST = 120


def declare(parser: flags.Parser) -> None:
    parser.epilog = (
        "Here the settings default to MLlib's: depth 5, 32 bins, and 20 trees in a forest. "
        "Without --algorithm or --num-trees, CART, ID3 and C4.5 all take part."
    )
    parser.add_argument(
        "--test-fraction", type=float, metavar="N", help="The share to hold out. Default: 0.2."
    )
    parser.add_argument(
        "--repeats", type=int, metavar="N", help="Report the median of so many fits. Default: 1."
    )
    parser.add_argument(
        "--json", metavar="FILE", nargs="?", const="-", help="Also write JSON here, or print it."
    )
    training.declare(parser, omit=Settings.model_fields.keys() - _SETTINGS)
    data.declare(parser)


def run(given: argparse.Namespace) -> None:
    if "numTrees" in given and "algorithm" not in given:
        given.algorithm = "forest"
    values = training.checked_values(given)
    fraction = 0.2 if given.test_fraction is None else given.test_fraction
    repeats = 1 if given.repeats is None else given.repeats
    if not 0 <= fraction < 1:
        raise DTreeError(
            f"--test-fraction cannot be {fraction}.", "Make it at least 0 and below 1."
        )
    if repeats < 1:
        raise DTreeError(f"--repeats cannot be {repeats}.", "Make it 1 or more.")
    target = None if given.json == "-" else given.json
    check_file(target, given.data, given.config)

    def work(frame: DataFrame) -> dict[str, Any]:
        with training.name_flags():
            with open_table(frame) as source:
                settings = training.settings_for(source, values)
            algorithm = settings.algorithm if "algorithm" in values else None
            report = compare(frame, settings, algorithm, fraction, repeats)
        if target:
            storage.write(target, f"{_as_json(report)}\n".encode())
        return report

    report = data.with_table(given, work, verbatim=training.unused(values))
    print(_as_json(report) if given.json == "-" else _as_text(report))


def _as_json(report: dict[str, Any]) -> str:
    return json.dumps(report, indent=2, ensure_ascii=False)


def _as_text(report: dict[str, Any]) -> str:
    settings = report["settings"]
    trees = f"{settings['numTrees']:,} trees, " if "numTrees" in settings else ""
    heading = (
        f"{printable(report['label'])}: {report['training_rows']:,} training rows, "
        f"{report['test_rows']:,} held out; {trees}depth {settings['maxDepth']}, "
        f"{settings['maxBins']:,} bins"
    )
    quality = ("Accuracy", "accuracy", "{:.2%}")
    columns = [
        ("", "name", "{}"),
        ("Fit", "fit_seconds", "{:.2f} s"),
        ("Speed-up", "speed_up", "{:.1f}x"),
        ("Nodes", "nodes", "{:,}"),
        ("Depth", "depth", "{}"),
        quality if report["task"] == "classification" else ("RMSE", "rmse", "{:.6g}"),
        ("Agreement", "agreement", "{:.2%}"),
    ]
    rows = [[title for title, _, _ in columns]] + [
        ["-" if result[key] is None else form.format(result[key]) for _, key, form in columns]
        for result in report["results"]
    ]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    table = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in rows
    ]
    return "\n".join([heading, "", *table, "", *_verdict(report)])


def _verdict(report: dict[str, Any]) -> list[str]:
    if "numTrees" in report["settings"]:
        return ["Each forest makes its own random draws, so their trees differ."]
    if not (difference := report["first_difference"]):
        return ["The drop-in's tree is the same as MLlib's."]
    *path, theirs, ours = (
        printable(test if len(test) <= _LONGEST_TEST else f"{test[:_LONGEST_TEST]}...")
        for test in (*difference["path"], difference["mllib"], difference["drop_in"])
    )
    reason = (
        "On so many rows MLlib takes its thresholds from a random sample, which also changes its "
        "own tree from one partitioning to another."
        if report["mllib_samples"]
        else "Rounding can decide a tie under entropy, or with fractional labels or weights."
    )
    return [
        f"The trees first differ {'where ' + ' and '.join(path) if path else 'at the root'}:",
        f"  MLlib:    {theirs}",
        f"  Drop-in:  {ours}",
        reason,
    ]
