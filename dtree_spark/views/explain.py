"""The splits that one row meets on its way down."""

import math
from collections.abc import Mapping
from typing import Any

from dtree_spark.model.columns import UNSEEN
from dtree_spark.model.scorer import Scorer
from dtree_spark.model.tree import BLEND
from dtree_spark.views import words
from dtree_spark.views.outline import Outline


def explain(outline: Outline, scorer: Scorer, row: Mapping[str, Any]) -> list[str]:
    """Root first. Each line is true of the row, also where a value is missing or unseen."""
    cells = scorer.encoder.one(row)
    numbers = dict(zip(scorer.encoder.kept.tolist(), cells.matrix()[0].tolist(), strict=True))

    def oddity(feature: int) -> str | None:
        column, name = outline.model.features[feature], outline.names[feature]
        if math.isnan(numbers[feature]):
            return f"{name} is missing"
        if column.categories is None or column.partial or numbers[feature] != UNSEEN:
            return None
        given = f" = {words.value_text(row[column.name])}" if column.name in row else ""
        return f"{name}{given} was not seen in training"

    node, steps = int(scorer.ends(cells, outline.index)[0]), []
    if not outline.is_leaf(node):
        feature = outline.features[node]
        reason = oddity(feature)
        if reason is None:
            value = outline.categories(feature)[int(numbers[feature]) - 1]
            reason = f"{outline.names[feature]} = {value} has no training rows here"
        if math.isnan(numbers[feature]) and outline.tree.missing[node] == BLEND:
            steps.append(f"{reason}, so the answers of all its branches are blended")
        else:
            steps.append(f"{reason}, so the answer is that of the rows which came this far")
    while node:
        parent = outline.parents[node]
        condition = next(way.condition for way in outline.branches(parent) if way.child == node)
        text, reason = outline.condition_text(condition, exact=True), oddity(condition.feature)
        is_plain = reason is None or (
            math.isnan(numbers[condition.feature]) and text.endswith(("is missing", "or missing"))
        )
        steps.append(text if is_plain else f"{reason}, and goes with {text}")
        node = parent
    return steps[::-1]
