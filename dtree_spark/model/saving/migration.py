"""Brings the document of an older model file up to the present format."""

from typing import Any

from dtree_spark.settings.algorithms import find_algorithm


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    return _from_1(document) if document["version"] == 1 else document


def _from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Its one wide array held a classifier's class weights, or else the leaf values."""
    labels = old["labels"]
    classes = sum(len(label.get("categories", ())) for label in labels)
    widths = [0, classes, 0] if classes else [len(labels), 0, 0]
    slack = 1e-6 * find_algorithm(old["algorithm"]).like_j48
    kind = {"mean": "mean", "majority": "vote"}[old["vote"]]
    return old | {
        "aggregation": {"kind": kind, "weights": old["tree_weights"]},
        "decision": {"thresholds": old["thresholds"], "tie_slack": slack},
        "trees": [tree | {"widths": widths} for tree in old["trees"]],
    }
