"""MLlib's `toDebugString`, below its header."""

import math
from collections.abc import Iterator

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.dropin import binary
from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree


def java_number(number: float) -> str:
    """As Java's `Double.toString` writes it."""
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = np.format_float_scientific(number, trim="0").partition("e")
    return f"{digits}E{int(exponent)}"


def tree_text(model: Model) -> str:
    return "".join(_lines(model, model.trees[0], 2))


def forest_text(model: Model, api: binary.Api) -> str:
    weights = [f" (weight {java_number(w)})" * (api == "ml") for w in binary.tree_weights(model)]
    return "".join(
        f"  Tree {number}{weights[number]}:\n" + "".join(_lines(model, tree, 4))
        for number, tree in enumerate(model.trees)
    )


def _lines(model: Model, tree: Tree, margin: int) -> Iterator[str]:
    left = binary.left_sets(tree, model.arities)
    bounds, members = ragged.offsets(left.sizes).tolist(), left.members.tolist()
    predicted = binary.predictions(model.with_thresholds(None), tree).tolist()
    features, thresholds = tree.feature.tolist(), tree.threshold.tolist()
    children, learned = tree.first_child.tolist(), np.where(tree.saw_missing, tree.missing, -1)
    pending = [(0, " " * margin, "")]  # each node with the line that leads into it
    while pending:
        node, indent, heading = pending.pop()
        yield heading
        if features[node] < 0:
            yield f"{indent}Predict: {java_number(predicted[node])}\n"
            continue
        if math.isnan(thresholds[node]):
            listed = ",".join(f"{member}.0" for member in members[bounds[node] : bounds[node + 1]])
            signs, operand = ("in", "not in"), f"{{{listed}}}"
        else:
            signs, operand = ("<=", ">"), java_number(thresholds[node])
        for side, word in ((binary.RIGHT, "Else"), (binary.LEFT, "If")):
            missing = " or missing" if learned[node] == side else ""
            line = f"{indent}{word} (feature {features[node]} {signs[side]} {operand}{missing})\n"
            pending.append((children[node] + side, indent + " ", line))
