"""Arithmetic on runs of different lengths that lie end to end in one array."""

import numpy as np


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.asarray(lengths).cumsum(out=bounds[1:])
    return bounds


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions of the given runs, one run after another."""
    bounds = offsets(lengths)
    return (starts - bounds[:-1]).repeat(lengths) + np.arange(bounds[-1])


def owners(lengths: np.ndarray) -> np.ndarray:
    """For each position, the run that it belongs to."""
    return np.arange(len(lengths)).repeat(lengths)


def sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Add up the rows of `values` by group, in their order, so that floats round reproducibly."""
    width = values.shape[1]
    places = (groups[:, None].astype(np.int64) * width + np.arange(width)).ravel()
    totals = np.bincount(places, values.ravel(), count * width)
    return totals.astype(np.float64, copy=False).reshape(count, width)


def batches(costs: np.ndarray, budget: float) -> list[slice]:
    """Cut a sequence into slices that cost at most `budget`, or hold a single item."""
    spent = offsets(costs)
    slices, start = [], 0
    while start < len(costs):
        stop = max(start + 1, int(spent.searchsorted(spent[start] + int(budget), "right")) - 1)
        slices.append(slice(start, stop))
        start = stop
    return slices
