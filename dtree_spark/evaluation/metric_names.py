"""The figures that models can be compared by, and what some of them need to be told."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Costs, class_position
from dtree_spark.settings.losses import USUAL_QUANTILE

RATES = ("precision", "recall", "f1", "auc", "average_precision")  # which each class has too
OF_PROBABILITIES = ("auc", "average_precision", "log_loss", "brier")
# A task's first is its default.
OF_TASK = {
    "classification": ("accuracy", "kappa", *RATES, "log_loss", "brier", "cost"),
    "regression": ("rmse", "mae", "r2"),
}
METRICS = tuple(name for names in OF_TASK.values() for name in names)
OF_LOSS = {"quantile": "pinball", "poisson": "poisson_deviance"}  # only for models of that loss


class Yardstick(NamedTuple):
    """What a model says about how it is to be judged."""

    costs: Costs | None = None
    loss_metric: str | None = None  # one of OF_LOSS
    quantile: float = USUAL_QUANTILE

    @staticmethod
    def of(settings: Mapping[str, Any], costs: Costs | None = None) -> Yardstick:
        """`settings` are as a model holds them."""
        metric = OF_LOSS.get(settings.get("loss", ""))
        return Yardstick(costs, metric, settings.get("quantile") or USUAL_QUANTILE)


PLAIN = Yardstick()


def known_metric(metric: Any, known: tuple[str, ...] = METRICS) -> str:
    if (name := str(metric).lower()) not in known:
        raise DTreeError(f"There is no metric {name!r}.", suggestion(name, known))
    return name


def check_metric_label(metric: str, wanted: Any) -> None:
    if wanted is not None and metric not in RATES:
        raise DTreeError(
            f"metricLabel does not apply to {metric}.", f"Leave it out, or use {listing(RATES)}."
        )


def is_larger_better(metric: str) -> bool:
    return metric in ("accuracy", "kappa", "r2", *RATES)


def read_metric(figures: Mapping[str, Any], metric: str, label: Column, wanted: Any) -> Any:
    """That of the class `wanted`, if one is."""
    if wanted is None:
        return figures[metric]
    return figures["per_class"][class_position(label, wanted, "metricLabel")][metric]
