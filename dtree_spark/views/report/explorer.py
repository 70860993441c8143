"""The data from which the report's script draws a tree and sends a typed row down it."""

import datetime as dt
import math
from typing import Any

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.model.columns import Column
from dtree_spark.views.drawing import colours, scene
from dtree_spark.views.drawing.cards import Cards
from dtree_spark.views.outline import Outline

_COPIED = ["feature", "first_child", "child_count", "missing", "otherwise", "first_listed"]
_COPIED += ["listed_count", "listed", "listed_branch", "rows", "weight"]


def describe(outline: Outline, cards: Cards) -> dict[str, Any]:
    """Arrays by node, named as in `Tree`, which parse faster than an object for each node."""
    tree, model = outline.tree, outline.model
    outcomes = [""] * len(tree)
    for _, branch in outline.walk():
        outcomes[branch.child] = outline.outcome(branch.condition)
    drawn = [cards.card(node) for node in range(len(tree))]
    values = tree.stats if model.is_classifier else tree.values
    nodes, places = values.nonzero()
    return {name: getattr(tree, name).tolist() for name in _COPIED} | {
        "threshold": [
            None if math.isnan(threshold) else _as_typed(model.features[feature], threshold)
            for feature, threshold in zip(outline.features, model.cuts(tree).tolist(), strict=True)
        ],
        "impurity": None if outline.is_summed else [f"{n:.4g}" for n in tree.impurity.tolist()],
        "gain": [f"{number:.4g}" for number in tree.gain.tolist()],
        "outcome": outcomes,
        "short_outcome": [scene.short_outcome(outcome) for outcome in outcomes],
        "answer": outline.prediction_texts,
        "detail": [card.detail for card in drawn],
        "colour": [card.colour for card in drawn],
        "fill": [card.fill for card in drawn],
        # Most classes are absent from most nodes.
        "first_value": ragged.offsets(np.bincount(nodes, minlength=len(tree))).tolist(),
        "value_place": places.tolist(),
        "value": values[nodes, places].tolist(),
        "count": tree.counts[nodes, places].tolist() if tree.counts.size else None,
        # Constraints set a node's probabilities apart from the shares of its weights.
        "probability": tree.values.tolist() if model.is_classifier and tree.values.size else None,
        "score": model.labels[0].name if outline.is_summed else None,
        "size": outline.sizes.tolist(),
        "is_weighted": outline.is_weighted,
        "is_classifier": model.is_classifier,
        "labels": [
            {"name": label.name, "start": output.start, "classes": classes}
            for label, output, classes in zip(
                model.labels, model.outputs, outline.classes, strict=True
            )
        ],
        "class_colours": [colours.of_class(at) for at in range(max(map(len, outline.classes)))],
        "class_thresholds": outline.decision.thresholds,
        "tie_slack": outline.decision.tie_slack,
        "fields": {feature: _field(outline, feature) for feature in outline.names},
    }


def _field(outline: Outline, feature: int) -> dict[str, Any]:
    """A list offers the categories that the tree names, or all of them if they are few."""
    column, tree = outline.model.features[feature], outline.tree
    field: dict[str, Any] = {"name": outline.names[feature], "zone": column.zone}
    if column.categories is None:
        timed = "date" if column.type == "date" else "datetime-local"
        return field | {"type": timed if column.is_time else "number"}
    texts = outline.categories(feature)
    codes = np.arange(1, len(texts) + 1)
    if len(texts) > 1000:
        splits = tree.feature == feature
        listed = ragged.spans(tree.first_listed[splits], tree.listed_count[splits])
        codes = np.unique(tree.listed[listed])
    return field | {"options": [(code, texts[code - 1]) for code in codes.tolist()]}


def _as_typed(column: Column, threshold: float) -> float | str:
    """A time as the milliseconds since 1970 that its clock shows; an infinity as text."""
    if math.isinf(threshold):
        return "Infinity" if threshold > 0 else "-Infinity"
    if column.type == "date":
        return threshold * 86_400_000
    if column.is_time:
        ahead = column.decode(threshold).utcoffset() or dt.timedelta()
        return threshold / 1000 + ahead.total_seconds() * 1000
    return threshold
