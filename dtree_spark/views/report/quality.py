"""The report's figures of how well the model predicts."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.metrics import accuracy, r2
from dtree_spark.model.model import Model
from dtree_spark.views import words
from dtree_spark.views.outline import Outline
from dtree_spark.views.results import curves

_MOST_CLASSES = 30  # in the confusion matrix
_MOST_LETTERS = 40  # of the matrix's headings, side by side


def on_training_rows(outline: Outline) -> dict[str, Any]:
    """What the leaves alone can tell. They say nothing of a vote."""
    model, tree = outline.model, outline.tree
    if outline.whole.is_ensemble or model.is_rule_set or not tree.weight[0]:
        return {}
    basis = "weights" if outline.is_weighted else "rows"
    method = (
        f"From the training {basis} in the leaves, which flatter the tree. Test it on new rows."
    )
    leaves = np.flatnonzero(tree.feature < 0)
    if len(model.labels) > 1:
        if not model.is_classifier:
            return {}
        method = f"For {model.labels[0].name}. {method}"
    if not model.is_classifier:
        error = float(tree.impurity[leaves] @ tree.weight[leaves] / tree.weight[0])
        return {"method": method, "rmse": math.sqrt(error), "r2": r2(error, tree.impurity.item(0))}
    weights, classes = outline.counts[leaves, model.outputs[0]], outline.classes[0]
    choices = outline.choices[0][leaves]
    right = accuracy(choices[:, None] == np.arange(len(classes)), weights)
    quality = {"method": method, "accuracy": right, "classes": classes}
    return quality | {"confusion": ragged.sums(choices, weights, len(classes)).T}


def confusion(quality: Mapping[str, Any]) -> dict[str, Any] | None:
    """Of the commonest classes, each cell with its share of the row."""
    if quality.get("confusion") is None:
        return None
    counts, classes = np.asarray(quality["confusion"], float), list(quality.get("classes", ()))
    if counts.shape != (len(classes), len(classes)):
        raise DTreeError(
            f"The evaluation has {len(classes)} classes but a confusion matrix of shape "
            f"{counts.shape}.",
            "Give a row and a column for each class.",
        )
    totals = counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    counts = counts[np.ix_(kept, kept)]
    shares = counts / np.where(totals > 0, totals, 1)[kept, None]
    return {
        "classes": [classes[place] for place in kept],
        "rows": np.dstack([counts, shares]).tolist(),
        "omitted": len(classes) - len(kept),
        "is_wide": sum(len(str(classes[place])) for place in kept) > _MOST_LETTERS,
    }


def ranking(quality: Mapping[str, Any], model: Model) -> dict[str, Any] | None:
    """For each class that the tested rows have, its curves against the rest."""
    names = words.category_texts(model.labels[0])
    ranked = [one for one in quality.get("ranked") or () if one["class"] in names]
    predicted, actual = _weights(quality, axis=0), _weights(quality, axis=1)
    costs = model.decision.costs or quality.get("costs")
    found = [
        one
        | {"start": _start(one, predicted), "costs": _prices(costs, names, one["class"], actual)}
        for one in ranked
        if one["positives"][-1] and one["negatives"][-1]
    ]
    if not found:
        return None
    is_rarer_first = len(names) == 2 and found[0]["positives"][-1] < found[-1]["positives"][-1]
    return {"classes": found, "first": 0 if is_rarer_first or len(names) > 2 else len(found) - 1}


def _start(ranked: Mapping[str, Any], predicted: dict[str, float]) -> int:
    """The threshold that flags about as many rows as the model's own decision does."""
    flagged = np.add(ranked["positives"], ranked["negatives"])
    decided = predicted.get(ranked["class"], ranked["positives"][-1])
    return int(np.abs(flagged - decided).argmin())


def _prices(costs: Any, names: list[str], name: str, actual: dict[str, float]) -> dict[str, float]:
    at = names.index(name) if costs else 0
    found = curves.prices(costs, at, [actual.get(each, 1) for each in names])
    outcomes = zip(("hit", "miss", "alarm", "pass"), found, strict=True)
    return {outcome: float(f"{price:.6g}") for outcome, price in outcomes}


def _weights(quality: Mapping[str, Any], axis: int) -> dict[str, float]:
    """By predicted class, or along axis 1 by actual class."""
    if quality.get("confusion") is None:
        return {}
    return dict(zip(quality["classes"], np.sum(quality["confusion"], axis).tolist(), strict=True))
