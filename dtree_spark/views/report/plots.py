"""The report's line charts, as coordinates for its template."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtree_spark.model.model import Model
from dtree_spark.views import boosting

_WIDTH, _HEIGHT, _MOST_POINTS = 400, 180, 400


def pruning(curve: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Error against the number of leaves, which is on a logarithmic axis."""
    if not curve or len(curve["leaves"]) < 2:
        return None
    leaves = np.array(curve["leaves"])
    most = max(2, int(leaves.max()))
    across = np.log(leaves) / math.log(most) * _WIDTH
    ticks = sorted({round(most ** (step / 4)) for step in range(5)})
    plot = _lines(across, [curve.get("training_error"), curve.get("held_out_error")])
    plot["across"] = [(math.log(tick, most) * _WIDTH, tick) for tick in ticks]
    if (chosen := curve.get("chosen")) is not None:
        plot["chosen"] = {"x": across[chosen], "leaves": leaves[chosen]}
        plot["alpha"] = curve["alpha"][chosen]
    return plot


def losses(model: Model) -> dict[str, Any] | None:
    """The loss after each round of boosting."""
    history = model.training.get("history")
    if not history or len(history["training_loss"]) < 2:
        return None
    rounds = len(history["training_loss"])
    across = np.linspace(0, _WIDTH, rounds)
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    step = next(step for step in steps if 8 * step >= rounds)
    ticks = sorted({1, *range(step, rounds + 1, step)})
    return _lines(across, [history["training_loss"], history.get("validation_loss")], False) | {
        "across": [(across[tick - 1], tick) for tick in ticks],
        "chosen": {"x": across[boosting.kept_rounds(model) - 1]},
        "outcome": boosting.outcome_text(model),
    }


def _lines(across: np.ndarray, series: list[Any], from_zero: bool = True) -> dict[str, Any]:
    """`series` are those of the training rows and of the held-out rows, if there are any."""
    named = zip(("training_error", "held_out_error"), series, strict=True)
    lines = {name: np.array(each, float) for name, each in named if each}
    every = np.concatenate([*lines.values()])
    low = 0.0 if from_zero else float(np.nanmin(every))
    span = float(np.nanmax(every)) - low or abs(low) or 1
    drawn = np.unique((across * _MOST_POINTS / _WIDTH).round(), return_index=True)[1]
    down = {name: (1 - (each - low) / span) * _HEIGHT for name, each in lines.items()}
    return {
        "lines": {
            name: " ".join(f"{across[at]:.1f},{ys[at]:.1f}" for at in drawn if np.isfinite(ys[at]))
            for name, ys in down.items()
        },
        "down": [((1 - step / 4) * _HEIGHT, low + span * (step / 4)) for step in range(5)],
    }
