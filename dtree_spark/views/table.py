"""A tree as a table with one row for each stored node."""

from typing import Any

import numpy as np
import pandas as pd

from dtree_spark.views import words
from dtree_spark.views.outline import Outline


def nodes(outline: Outline) -> pd.DataFrame:
    """`test` leads into the node; `feature` and `gain` belong to the split that it makes."""
    tree, model = outline.tree, outline.model
    conditions = [""] * len(tree)
    for _, branch in outline.walk():
        conditions[branch.child] = outline.condition_text(branch.condition)
    names = [model.features[f].name if f >= 0 else None for f in outline.features]
    return pd.DataFrame(
        {
            "node": np.arange(len(tree)),
            "parent": tree.parents(),
            "depth": tree.depths(),
            "test": conditions,
            "feature": pd.Series(names, dtype=object),  # as text, a leaf's None would be NaN
            "rows": tree.rows,
            "weight": tree.weight,
            "distribution": _distributions(outline),
            "impurity": np.nan if outline.is_summed else tree.impurity,
            "gain": tree.gain,
            "prediction": outline.predictions,
        }
    )


def _distributions(outline: Outline) -> list[Any]:
    """The weight of each class, or the mean of each label; by label first if there are several."""
    values, labels = outline.tree.stats, outline.model.labels
    names = [label.name for label in labels]
    if not outline.model.is_classifier:
        return _dicts(names, outline.answers.tolist())
    per_label = [
        _dicts(words.category_values(label), values[:, output].tolist())
        for label, output in zip(labels, outline.model.outputs, strict=True)
    ]
    return per_label[0] if len(labels) == 1 else _dicts(names, zip(*per_label, strict=True))


def _dicts(keys: Any, rows: Any) -> list[dict[Any, Any]]:
    return [dict(zip(keys, row, strict=True)) for row in rows]
