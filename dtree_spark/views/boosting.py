"""What the views say of summed trees: the score that each adds to, and the loss by round."""

from dataclasses import replace

import numpy as np
lazy import pandas as pd

from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.views import words


def score_name(model: Model, tree: int) -> str:
    """Two classes share one score, that of the second."""
    label, aggregation = model.labels[0], model.aggregation
    if not (classes := words.category_values(label)):
        return f"score of {label.name}"
    place = aggregation.score_of(tree) if aggregation.link == "softmax" else -1
    return f"score of {words.value_text(classes[place])}"


def round_of(model: Model, tree: int) -> int:
    """From 1, as in the history."""
    return tree // len(model.aggregation.base_score or [0]) + 1


def kept_rounds(model: Model) -> int:
    return round_of(model, len(model.trees) - 1)


def place_text(model: Model, tree: int) -> str:
    return (
        f"round {round_of(model, tree):,}, adds to the {words.printable(score_name(model, tree))}"
    )


def as_regression(model: Model, tree: int) -> Model:
    """One tree alone, whose label is its score and whose values are what it adds to that."""
    own = model.trees[tree]
    return replace(
        model,
        labels=(Column(score_name(model, tree)),),
        trees=(replace(own, values=model.aggregation.terms(tree, own.values)),),
        aggregation=Aggregation(),
        decision=Decision(),
    )


def history(model: Model) -> pd.DataFrame | None:
    if not (losses := model.training.get("history")):
        return None
    rounds = range(1, len(losses["training_loss"]) + 1)
    return pd.DataFrame({"round": rounds, "training_loss": 0, "validation_loss": np.nan} | losses)


def outcome_text(model: Model) -> str:
    """The kept round and its losses; nothing for a model without a history."""
    if not (losses := model.training.get("history")):
        return ""
    kept, grown = kept_rounds(model), len(losses["training_loss"])
    rounds = words.count_text(grown, "round")
    figures = (f"{name.replace('_', ' ')} {each[kept - 1]:.6g}" for name, each in losses.items())
    lead = f"Kept the best {kept:,} of {rounds}" if kept < grown else f"After {rounds}"
    return f"{lead}: {', '.join(figures)}"
