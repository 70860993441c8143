"""What tuning found, as a table."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

lazy import pandas as pd

from dtree_spark.views import words
from dtree_spark.views.results.evaluation import align, figure


class Scores(NamedTuple):
    """Each list has an entry for each setting. An undefined figure is NaN."""

    tried: list[dict[str, Any]]
    metric: str
    folds: int
    scores: list[float]
    spreads: list[float]
    ranks: list[int]

    @property
    def best(self) -> int:
        """Of equals, the first."""
        return self.ranks.index(1)

    def records(self) -> list[dict[str, Any]]:
        rows = zip(self.tried, self.scores, self.spreads, self.ranks, strict=True)
        return [
            tried | {self.metric: _defined(score), "std": _defined(spread), "rank": rank}
            for tried, score, spread, rank in rows
        ]

    def table(self) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for name in self.tried[0]:
            values = [tried[name] for tried in self.tried]
            # pandas would turn None into NaN, and whole numbers beside it into fractions.
            columns[name] = pd.Series(
                values, dtype=object if len({*map(type, values)}) > 1 else None
            )
        figures = {self.metric: self.scores, "std": self.spreads, "rank": self.ranks}
        return pd.DataFrame(columns | figures)

    def text(self, spell: Callable[[str], str] = str) -> str:
        """`spell` gives a parameter's name as the reader knows it."""
        names = list(self.tried[0])
        rows = [
            [
                *(words.printable(str(record[name])) for name in names),
                figure(record[self.metric]),
                figure(record["std"]),
                str(record["rank"]),
                "best" * (at == self.best),
            ]
            for at, record in enumerate(self.records())
        ]
        table = align([[*map(spell, names), self.metric, "std", "rank", ""], *rows], left=())
        return f"{self.folds:,}-fold cross-validation of each setting.\n\n{table}"


def _defined(number: float) -> float | None:
    return None if math.isnan(number) else number
