"""A tree as text, in the layout of Weka's J48."""

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.views import boosting, words
from dtree_spark.views.outline import EMPTY, Outline

_J48_SLACK = 1e-6


def heading(outline: Outline) -> str:
    """Which member of an ensemble this is."""
    model, index = outline.whole, outline.index
    text = f"Tree {index} of {len(model.trees):,}"
    return f"{text} ({boosting.place_text(model, index)})" if outline.is_summed else text


def to_text(outline: Outline, max_depth: int | None = None) -> str:
    """One line for each branch; a leaf ends in its answer and (weight/errors).

    So does a split at `max_depth`, followed by an ellipsis.
    """
    if max_depth is not None and max_depth < 1:
        raise DTreeError(
            f"A tree cannot be cut at depth {max_depth}.", "Give a depth of 1 or more."
        )
    tree, answers = outline.tree, outline.prediction_texts
    weights = tree.weight.tolist()
    errors = (outline.errors if outline.model.is_classifier else np.zeros(len(tree))).tolist()
    like_j48 = outline.algorithm.like_j48

    def amount(weight: float) -> str:
        # Weights that sum to 1, as in boosting, would all round to nothing.
        return words.weight_text(weight) if like_j48 or not 0 < weight < 0.1 else f"{weight:.2g}"

    def leaf(node: int) -> str:
        slack = _J48_SLACK if like_j48 else 1e-12 * weights[node]
        wrong = f"/{amount(errors[node])}" if errors[node] > slack else ""
        return f": {answers[node]} ({amount(weights[node])}{wrong})"

    if outline.is_leaf(0):
        return leaf(0)
    lines = []
    for depth, (parent, child, condition) in outline.walk(empty=True):
        if max_depth and depth >= max_depth:
            continue
        if child == EMPTY:
            ending = f": {answers[parent]} (0.0)"
        elif outline.is_leaf(child):
            ending = leaf(child)
        else:
            ending = f"{leaf(child)} ..." if depth + 1 == max_depth else ""
        lines.append(f"{'|   ' * depth}{outline.condition_text(condition)}{ending}")
    return "\n".join(lines)
