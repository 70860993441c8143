"""Refuses settings that do not apply, or that contradict each other."""

from typing import Any

from dtree_spark.common.errors import DTreeError
from dtree_spark.settings.criteria import criteria_for
from dtree_spark.settings.losses import losses_for
from dtree_spark.settings.pruning import METHOD_OF
lazy from dtree_spark.settings.parameters import Settings

_EXCLUSIVE = [
    ("labelCol", "labelCols"),
    ("labelCols", "classWeight"),
    ("labelCols", "thresholds"),
    ("labelCols", "costs"),
    ("thresholds", "costs"),
    ("labelCols", "monotoneConstraints"),
    ("validationFraction", "validationIndicatorCol"),
    ("featureCols", "featuresCol"),
    ("featureCols", "categoricalFeaturesInfo"),
    ("featuresCol", "categoricalCols"),
    ("featuresCol", "dropCols"),
]


def check(settings: Settings) -> None:
    if settings.task not in settings.record.tasks:
        raise DTreeError(
            f"{settings.algorithm} predicts classes only.",
            "Use cart for regression.",
            kind="setting",
        )
    given = settings.given()
    for name in given:
        if not settings.applies(name, settings.record, settings.task):
            raise settings.misuse_error(name, settings.record, settings.task)
    for first, second in _EXCLUSIVE:
        if first in given and second in given:
            raise DTreeError(
                f"{first} and {second} contradict each other.", "Set one of them.", kind="setting"
            )
    for name, fitting in (("impurity", criteria_for), ("loss", losses_for)):
        if (chosen := getattr(settings, name)) and chosen not in fitting(settings.task):
            raise DTreeError(
                f"{name} {chosen!r} does not apply to {settings.task}.",
                f"Use {' or '.join(fitting(settings.task))}, or change the task (--task).",
                kind="setting",
            )
    if settings.quantile and settings.loss_name != "quantile":
        raise DTreeError(
            f"quantile does not apply to the {settings.loss} loss.",
            'Leave it out, or set loss="quantile".',
            kind="setting",
        )
    if settings.frequencyWeights and not settings.weightCol:
        raise DTreeError(
            "frequencyWeights describes a column of weights.",
            "Name it as weightCol.",
            kind="setting",
        )
    if settings.thresholds and settings.thresholds.count(0) > 1:
        raise DTreeError(
            "At most one of the thresholds may be 0.", "Raise the others.", kind="setting"
        )
    settings.drawn_features(1)
    _check_pruning(settings, given)


def _check_pruning(settings: Settings, given: dict[str, Any]) -> None:
    method = settings.pruning()
    for name, needed in METHOD_OF.items():
        if name in given and method != needed:
            raise DTreeError(
                f"{name} belongs to {needed.name} pruning, not to {method.name}.",
                f'Leave it out, or set prune="{needed.name}".',
                kind="setting",
            )
    if "prunedLeaves" in method.parameters and not settings.prunedLeaves:
        raise DTreeError("Optimal pruning needs a size.", "Set prunedLeaves.", kind="setting")
    if settings.task == "regression" and method.counts_errors:
        raise DTreeError(
            f"{method.name} pruning counts misclassified rows, so it does not apply to regression.",
            "Use auto, cost-complexity or reduced-error.",
            kind="setting",
        )
    if settings.chooses_held_rows and not settings.holds_out():
        name = "validationFraction" if settings.validationFraction else "validationIndicatorCol"
        raise DTreeError(
            f"{name} chooses rows to hold out, but {method.name} pruning as set needs none.",
            'Leave it out, or set prune="reduced-error".',
            kind="setting",
        )
