"""The costs of wrong predictions, as users give them."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from dtree_spark.common.errors import DTreeError

type NamedCosts = dict[Any, dict[Any, float]]  # by actual and then predicted class


def checked_costs(given: Any) -> NamedCosts:
    if not isinstance(given, Mapping) or not all(isinstance(r, Mapping) for r in given.values()):
        raise DTreeError(
            f"costs cannot be {given!r}.",
            'Give {actual: {predicted: cost}}, such as {"fraud": {"ok": 20}}, or on the command '
            "line fraud:ok=20.",
            kind="setting",
        )
    for actual, row in given.items():
        for predicted, cost in row.items():
            if not isinstance(cost, numbers.Real) or not 0 <= float(cost) < math.inf:
                raise DTreeError(
                    f"Predicting {predicted!r} for {actual!r} cannot cost {cost!r}.",
                    "Give a number from 0 up. State a gain as the cost of missing it.",
                    kind="setting",
                )
    return {
        actual: {predicted: float(cost) for predicted, cost in row.items()}
        for actual, row in given.items()
    }
