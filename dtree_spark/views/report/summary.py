"""What the report says first: what is predicted and by what, and which tree is drawn."""

from typing import Any

from dtree_spark.model.model import Model
from dtree_spark.views import boosting, rule_sets, words
from dtree_spark.views.outline import Outline

_MOST_NAMED = 4  # classes


def title(model: Model) -> str:
    return f"Predicting {', '.join(words.printable(label.name) for label in model.labels)}"


def kind_text(outline: Outline) -> str:
    model, name = outline.whole, words.printable(outline.algorithm.title)
    if model.is_rule_set:
        return f"{name} of {words.count_text(rule_sets.count(model), 'rule')}"
    if model.is_ensemble:
        return f"{name} with {words.count_text(len(model.trees), 'tree')}"
    return f"{name} tree"


def task_text(model: Model) -> str:
    if not model.is_classifier:
        return "estimates a number" + " for each label" * (len(model.labels) > 1)
    if len(model.labels) > 1:
        return "chooses a class for each label"
    classes, decision = words.category_texts(model.labels[0]), model.decision
    basis = " by thresholds" if decision.thresholds else " by costs" if decision.costs else ""
    if not 1 < len(classes) <= _MOST_NAMED:
        return f"chooses{basis} among {words.count_text(len(classes), 'class', 'classes')}"
    return f"chooses{basis} between the classes {', '.join(classes[:-1])} and {classes[-1]}"


def drawn_text(outline: Outline) -> str:
    """Which member of an ensemble the picture shows. Users count them from 0."""
    model, index, tree = outline.whole, outline.index, outline.tree
    leaves = words.count_text(_leaves(model, index), "leaf", "leaves")
    place = f" ({boosting.place_text(model, index)})" if outline.is_summed else ""
    among = f" of trees 0 to {len(model.trees) - 1:,}" * (len(model.trees) > 1)
    size = f"{leaves}, depth {tree.depth:,} and {words.count_text(tree.rows.item(0), 'row')}"
    return f"Drawn here: tree {index:,}{among}{place}, with {size}."


def facts(outline: Outline) -> dict[str, Any]:
    model = outline.whole
    found = {
        "Training rows": model.training.get("rows", outline.tree.rows.item(0)),
        "Rows without a label": model.training.get("unlabelled_rows") or None,
        "Rounds": boosting.kept_rounds(model) if outline.is_summed else None,
    }
    if not model.is_rule_set:
        is_many = len(model.trees) > 1
        leaves = sum(_leaves(model, tree) for tree in range(len(model.trees)))
        found["Leaves in all trees" if is_many else "Leaves"] = leaves
        found["Greatest depth" if is_many else "Depth"] = max(tree.depth for tree in model.trees)
    found["Features used"] = len(model.used_features)
    metric = "accuracy" if model.is_classifier else "R²"
    found[f"Out-of-bag {metric}"] = model.training.get("oob_score")
    return {name: fact for name, fact in found.items() if fact is not None}


def _leaves(model: Model, number: int) -> int:
    tree = model.trees[number]
    return int((tree.feature < 0).sum() + model.empty_leaves(tree).sum())
