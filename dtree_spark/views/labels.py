"""Finds the label and the class that a user names."""

from typing import Any

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.model.model import Model
from dtree_spark.views import words


def find_label(model: Model, label: str | None) -> int:
    """Its position among the model's labels. A model's only label need not be named."""
    names = [column.name for column in model.labels]
    if label is None and len(names) > 1:
        raise DTreeError(f"The model predicts {listing(names)}.", "Name one of them as the label.")
    if label is not None and label not in names:
        raise DTreeError(f"The model has no label {label!r}.", suggestion(label, names))
    return 0 if label is None else names.index(label)


def find_class(model: Model, output: int, target: Any) -> int:
    """Its position among one label's classes, from its value or from its printed text."""
    if not model.is_classifier:
        raise DTreeError("A regression model has no classes.", "Ask for its prediction instead.")
    column = model.labels[output]
    texts = words.category_texts(column)
    if target is None:
        raise DTreeError("A probability belongs to a class.", f"Give one of {listing(texts)}.")
    if isinstance(target, str) and target in texts:
        return texts.index(target)
    code = column.encode_one(target)
    if not code > 0:
        raise DTreeError(
            f"{column.name!r} has no class {target!r}.", suggestion(str(target), texts)
        )
    return int(code) - 1
