"""dtree-spark compare"""

import json
from typing import Annotated, Any

lazy from pyspark.sql import DataFrame

from dtree_spark.cli import data, training
from dtree_spark.cli.flags import flag
from dtree_spark.cli.options import Paths, TableOptions, Values
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.words import printable
lazy from dtree_spark.common import storage
lazy from dtree_spark.dropin.comparing.comparison import compare
lazy from dtree_spark.spark.opening import open_table

_SETTINGS = {
    "algorithm", "task", "labelCol", "featureCols", "dropCols", "categoricalCols", "featuresCol",
    "categoricalFeaturesInfo", "weightCol", "impurity", "maxDepth", "maxBins",
    "minInstancesPerNode", "minInfoGain", "numTrees", "featureSubsetStrategy", "subsamplingRate",
    "bootstrap", "stepSize", "seed",
}  # fmt: skip
_LONGEST_TEST = 120


class Options(TableOptions):
    """Here the settings default to MLlib's: depth 5, 32 bins, and 20 trees in an ensemble.
    Without --algorithm or --num-trees, CART, ID3 and C4.5 all take part."""

    test_fraction: float = flag("The share to hold out.", default=0.2, ge=0, lt=1)
    repeats: int = flag("Report the median of so many fits.", default=1, ge=1)
    json_: str | bool = flag("Also write JSON here, or print it.", "[FILE]", default=False)
    settings: Annotated[Values, training.settings_group(_SETTINGS)]

    @property
    def outputs(self) -> Paths:
        return (self.json_,) if isinstance(self.json_, str) and self.json_ != "-" else ()


def run(options: Options) -> str:
    values = options.settings
    if "numTrees" in values:
        values = {"algorithm": "forest"} | values
    Settings.of(**values)  # to refuse a mistake before Spark starts

    def work(frame: DataFrame) -> dict[str, Any]:
        with open_table(frame) as source:
            settings = training.settings_for(source, values)
        algorithm = settings.algorithm if "algorithm" in values else None
        report = compare(frame, settings, algorithm, options.test_fraction, options.repeats)
        for target in filter(None, options.outputs):
            storage.write(target, f"{_as_json(report)}\n".encode())
        return report

    report = data.with_table(options, work, verbatim=training.verbatim_columns(values))
    return _as_json(report) if options.json_ and not options.outputs else _as_text(report)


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
    if report["random_draws"]:
        return ["Each ensemble makes its own random draws, so their trees differ."]
    is_boosted = "numTrees" in report["settings"]
    if not (difference := report["first_difference"]):
        return [f"The drop-in's {'trees are' if is_boosted else 'tree is'} the same as MLlib's."]
    *path, theirs, ours = (
        printable(test if len(test) <= _LONGEST_TEST else f"{test[:_LONGEST_TEST]}...")
        for test in (*difference["path"], difference["mllib"], difference["drop_in"])
    )
    reason = (
        "On so many rows MLlib takes its thresholds from a random sample, which also changes its "
        "own tree from one partitioning to another."
        if report["mllib_samples"]
        else "Boosting fits fractional targets, where rounding decides between equal splits."
        if is_boosted
        else "Rounding can decide a tie under entropy, or with fractional labels or weights."
    )
    return [
        f"The trees first differ {'where ' + ' and '.join(path) if path else 'at the root'}:",
        f"  MLlib:    {theirs}",
        f"  Drop-in:  {ours}",
        reason,
    ]
