"""An evaluation, as a dict that prints as a summary."""

import json
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

lazy import pandas as pd

from dtree_spark.common.errors import DTreeError
from dtree_spark.views import words
from dtree_spark.views.results.curves import USUAL_BUCKETS, Curves

_MOST_CLASSES = 30  # the commonest are printed, and have their curves in the JSON
_SUMMARY = {"accuracy": "Accuracy", "kappa": "Kappa", "rmse": "RMSE", "mae": "MAE", "r2": "R2"}
_LOSSES = {
    "log_loss": "Log loss", "brier": "Brier score", "cost": "Cost per row",
    "pinball": "Pinball loss", "poisson_deviance": "Poisson deviance",
}  # fmt: skip
_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "auc": "AUC"}


class Evaluation(dict[str, Any]):
    """docs/evaluation.md lists the keys. A figure that the rows leave undefined is None."""

    def __init__(self, figures: Mapping[str, Any], curves: Curves | None = None) -> None:
        super().__init__(figures)
        self._curves = curves
        if curves:
            known = figures["per_class"][: len(curves.rankings)]
            self["ranked"] = curves.summary(_commonest(known))

    def curves(self, target: Any = None) -> pd.DataFrame:
        """What follows from flagging the rows whose probability of `target` reaches a threshold.

        `target` is a class, by default the second of two.
        """
        return self._of_classes().by_threshold(target)

    def calibration(
        self, target: Any = None, buckets: int = USUAL_BUCKETS, strategy: str = "uniform"
    ) -> pd.DataFrame:
        """The predicted and the observed rate of `target`, by bucket of its probability.

        Buckets are equally wide or, with the strategy "quantile", about equally heavy.
        """
        return self._of_classes().calibration(target, buckets, strategy)

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def to_json(self) -> str:
        return json.dumps(self, ensure_ascii=False, allow_nan=False)

    def _of_classes(self) -> Curves:
        if not self._curves:
            raise DTreeError(
                "Curves and calibration need the probabilities of classes.", "Test a classifier."
            )
        return self._curves

    def _paragraphs(self) -> Iterator[str]:
        # Without costs, the cost only repeats the accuracy.
        losses = [key for key in _LOSSES if key in self and (key != "cost" or "costs" in self)]
        facts = [["Rows", f"{self['rows']:,}"]]
        if self["unlabelled_rows"]:
            facts.append(["Left out, without a label", f"{self['unlabelled_rows']:,}"])
        yield self["method"]
        for figures in (self, *self.get("other_labels", ())):
            if "other_labels" in self:
                facts.append(["Label", words.printable(figures["label"])])
            facts += [[name, figure(figures[key])] for key, name in _SUMMARY.items() if key in self]
            yield align(facts)
            facts = []
            if losses:
                yield align([[_LOSSES[key], figure(figures[key])] for key in losses])
            if "confusion" in figures:
                yield from _by_class(figures)


def _commonest(per_class: list[dict[str, Any]]) -> list[int]:
    by_support = sorted(range(len(per_class)), key=lambda at: -per_class[at]["support"])
    return sorted(by_support[:_MOST_CLASSES])


def _by_class(figures: dict[str, Any]) -> Iterator[str]:
    per_class, names = figures["per_class"], figures["classes"]
    shown = _commonest(per_class)
    rows = [
        [
            names[at],
            *(figure(per_class[at][key]) for key in (*_RATES, "average_precision")),
            _weight(per_class[at]["support"]),
        ]
        for at in shown
    ]
    average = ["Weighted average", *(figure(figures[key]) for key in _RATES), "", ""]
    yield align([["Class", *_RATES.values(), "Avg precision", "Support"], *rows, average])
    heads = [names[at] for at in shown]
    if sum(map(len, heads)) > 60:  # so many names would not fit side by side
        heads = [f"#{number}" for number, _ in enumerate(shown, 1)]
    rows = [
        [
            head if head == names[row] else f"{head} {names[row]}",
            *(_weight(figures["confusion"][row][column]) for column in shown),
        ]
        for head, row in zip(heads, shown, strict=True)
    ]
    yield align([["Actual \\ predicted", *heads], *rows])
    if len(shown) < len(names):
        yield f"These are the {len(shown)} commonest of {len(names):,} classes. The JSON has all."


def figure(number: float | None) -> str:
    """Four decimals, or four digits where that says more."""
    if number is None:
        return "n/a"
    return f"{number:,.4f}" if number == 0 or 1e-3 <= abs(number) < 1e12 else f"{number:.3e}"


def align(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    """A table whose columns are set to the right, but for those at `left`."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, at: int) -> str:
        padding = " " * (widths[at] - _width(cell))
        return cell + padding if at in left else padding + cell

    return "\n".join(
        "  ".join(map(pad, row, range(len(row)), strict=True)).rstrip() for row in rows
    )


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _weight(weight: float) -> str:
    if isinstance(weight, int):
        return f"{weight:,}"
    return f"{weight:,.2f}" if weight >= 1 else f"{weight:.3g}"
