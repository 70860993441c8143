"""The words and colours with which the report's script draws one tree."""

from typing import Any

from dtree_spark.views.drawing import colours, scene
from dtree_spark.views.drawing.cards import Cards
from dtree_spark.views.outline import Outline
from dtree_spark.views.report.embedding import sparse


def describe(outline: Outline, cards: Cards) -> dict[str, Any]:
    """Arrays by node."""
    tree, is_classifier = outline.tree, outline.model.is_classifier
    outcomes, exact = [""] * len(tree), {}
    for _, (_, child, condition) in outline.walk():
        outcomes[child] = outline.outcome(condition)
        if (text := outline.outcome(condition, exact=True)) != outcomes[child]:
            exact[child] = text
    drawn = [cards.card(node) for node in range(len(tree))]
    return {
        "impurity": None if outline.is_summed else [f"{n:.4g}" for n in tree.impurity.tolist()],
        "gain": [f"{number:.4g}" for number in tree.gain.tolist()],
        "outcome": outcomes,
        "exact_outcome": exact,  # as `explain` has it, where that differs
        "short_outcome": [scene.short_outcome(outcome) for outcome in outcomes],
        "answer": outline.prediction_texts,
        "rows": [cards.rows_text(node) for node in range(len(tree))],
        "detail": [card.detail for card in drawn],
        "colour": [card.colour for card in drawn],
        "fill": [card.fill for card in drawn],
        "counts": sparse(outline.counts) if is_classifier else None,
        "size": outline.sizes.tolist(),
        "is_weighted": cards.is_weighted,
        "class_colours": [colours.of_class(at) for at in range(max(map(len, outline.classes)))],
    }
