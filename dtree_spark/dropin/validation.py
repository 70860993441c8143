"""MLlib chooses its thresholds without the rows that are marked for validation."""

import contextlib
from collections.abc import Iterator

import numpy as np

from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, Source
from dtree_spark.model.columns import Column


class UnmarkedSample(Source):
    """A source whose marked rows stay out of a sample that would take every row."""

    def __init__(self, source: Source) -> None:
        self._source, self.columns = source, source.columns
        self.cores, self.shares_host = source.cores, source.shares_host
        self.ignores_case = getattr(source, "ignores_case", False)

    def vector_features(self, name: str) -> list[Column]:
        return self._source.vector_features(name)

    @contextlib.contextmanager
    def shortcut(self, roles: Roles, room: int) -> Iterator[Source | None]:
        with self._source.shortcut(roles, room) as quicker:
            yield quicker and UnmarkedSample(quicker)

    def count(self, roles: Roles) -> RowCounts:
        return self._source.count(roles)

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        if sample_filter.passes_all:
            return self._source.batches(roles).map(_unmarked)
        return self._source.numbers(roles, sample_filter)

    def batches(self, roles: Roles) -> Partitions[Batch]:
        return self._source.batches(roles)

    def fetch(self, roles: Roles, counts: RowCounts) -> Source:
        return UnmarkedSample(self._source.fetch(roles, counts))


def _unmarked(batch: Batch) -> Batch:
    assert batch.marks is not None
    rows = np.flatnonzero(~batch.marks.fill_null(False).to_numpy(zero_copy_only=False))
    weights = None if batch.weights is None else batch.weights.take(rows)
    return Batch(batch.numbers.take(rows), weights=weights)
