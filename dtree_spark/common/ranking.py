"""The rows in the order of one class's probability, and the figures that follow from it."""

from typing import NamedTuple

import numpy as np

_MOST_DECIMALS = 22  # higher powers of ten are no doubles


class Ranking(NamedTuple):
    """Steps of tied rows, from the highest probability down. None is empty."""

    least: np.ndarray  # the probabilities of a step are at least this
    beyond: np.ndarray  # and below this, unless they are 1
    positives: np.ndarray  # the weight of its rows of the class
    negatives: np.ndarray  # and of the others

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve. A tie counts half."""
        if not (self.positives.any() and self.negatives.any()):
            return None
        hits, others = self.positives / self.positives.sum(), self.negatives / self.negatives.sum()
        return float((others * (hits.cumsum() - hits / 2)).sum().clip(0, 1))

    @property
    def average_precision(self) -> float | None:
        if not self.positives.any():
            return None
        precision = self.positives.cumsum() / (self.positives + self.negatives).cumsum()
        return float(np.average(precision, weights=self.positives))

    def thresholds(self) -> np.ndarray:
        """A short number in the gap below each step, so that rounding moves no row across it."""
        low, high = self.beyond[1:], self.least[:-1]
        half = np.maximum((high - low) / 2, 10.0**-_MOST_DECIMALS)
        scale = 10.0 ** np.ceil(-np.log10(half))
        short = np.round((low + half) * scale) / scale
        return np.append(np.where((low < short) & (short < high), short, high), 0.0)

    def spread(self, most: int) -> np.ndarray:
        """The positions of at most so many steps, evenly along the ROC curve."""
        if len(self.least) <= most:
            return np.arange(len(self.least))
        way = sum(side.cumsum() / (side.sum() or 1) for side in (self.positives, self.negatives))
        assert isinstance(way, np.ndarray)
        marks = np.linspace(way[0], way[-1], most)[:-1]
        return np.union1d(way.searchsorted(marks), [len(way) - 1])

    def calibration(self, buckets: int, by_weight: bool = False) -> dict[str, np.ndarray]:
        """Of the buckets that hold rows, ascending. A probability on an edge is in the lower."""
        weights = self.positives + self.negatives
        if by_weight:
            above = (weights.cumsum() - weights / 2) / weights.sum()
            places = np.floor((1 - above) * buckets)
        else:
            places = np.ceil(self.least * buckets).clip(1)
        places = np.unique(places, return_inverse=True)[1]
        weight = np.bincount(places, weights)
        predicted = np.bincount(places, weights * (self.least + self.beyond) / 2) / weight
        return {
            "predicted": predicted.round(10),  # a step is wider than further digits
            "observed": np.bincount(places, self.positives) / weight,
            "weight": weight,
        }
