"""What the learner asks of a table, and the batches in which it gets the rows."""

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.data import hashing, strata
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import Roles, check_width
from dtree_spark.data.strata import Strata
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix

_CELLS_PER_TASK = 128 << 20  # beyond this, more tasks than cores: more executors may yet come


class RowCounts(NamedTuple):
    total: int
    labelled: int
    usable: int  # labelled, and not of weight 0
    strata: Strata = None  # of the usable rows, by `Roles.stratified`

    def merge(self, other: RowCounts) -> RowCounts:
        total, labelled, usable = map(operator.add, self[:3], other[:3], strict=True)
        return RowCounts(total, labelled, usable, strata.merge(self.strata, other.strata))


class Batch(NamedTuple):
    """Usable rows."""

    numbers: FeatureMatrix  # of `Roles.numbered`, as doubles, NaN where missing
    coded: Sequence[pa.Array] = ()  # one for each of `Roles.coded`
    targets: Sequence[np.ndarray] = ()  # one for each of `Roles.targets`
    weights: np.ndarray | None = None
    groups: pa.Array | None = None
    marks: pa.Array | None = None


class SampleFilter(NamedTuple):
    """A cheap first choice of sample rows, which Spark can make without Python.

    A row passes if `xxhash64` of the weighted sum of some of its numbers is at most `ceiling`.
    """

    columns: list[int]  # places in `Roles.numbered`
    factors: list[float]
    blank: float  # stands in for a missing number
    ceiling: int
    rare: Mapping[Any, int]  # strata, each with a ceiling of its own

    @property
    def passes_all(self) -> bool:
        return self.ceiling == 2**63 - 1

    def sums(self, column: Callable[[int], np.ndarray]) -> np.ndarray:
        """Term by term, as Spark adds them. `column` gives the numbers at a place."""
        total: Any = 0.0
        with np.errstate(all="ignore"):
            for values, factor in zip(map(column, self.columns), self.factors, strict=True):
                terms = values * factor
                if np.isnan(terms.sum()):
                    terms[np.isnan(values)] = self.blank * factor
                total = np.add(total, terms, out=terms)
        return total

    def luck(self, column: Callable[[int], np.ndarray]) -> np.ndarray:
        return hashing.xxhash64(self.sums(column))

    def labels(self, roles: Roles) -> tuple[list[Column], list[Column]]:
        """What a batch of filtered rows needs as its `coded` and its `targets`."""
        wanted = [roles.labels[0]] if self.rare else []
        return ([], wanted) if roles.targets else (wanted, [])


class Unavailable(DTreeError):
    """The rows cannot be had in this way. Another way, if there is one, is tried."""

    kind = "file"


class Source(Protocol):
    columns: list[Column]
    cores: int
    shares_host: bool = False  # whether its tasks run beside the driver, as in local mode

    def vector_features(self, name: str) -> list[Column]:
        raise DTreeError(
            f"Column {name!r} holds no vectors.", "Name the features as columns.", column=name
        )

    def shortcut(self, roles: Roles, room: int) -> contextlib.AbstractContextManager[Source | None]:
        """A quicker source of the same rows, which may prove `Unavailable` in any scan.

        The driver has `room` for so many bytes of binned rows.
        """
        return contextlib.nullcontext()

    def count(self, roles: Roles) -> RowCounts: ...

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        """The numbers, weights and wanted labels of at least the rows that pass the filter."""

    def batches(self, roles: Roles) -> Partitions[Batch]: ...

    def fetch(self, roles: Roles, counts: RowCounts) -> Source:
        """A small table as a source in this process, so that it is scanned only once."""
        return self


@runtime_checkable
class TableSource(Source, Protocol):
    """Of a table with named columns."""

    def first_values(self, name: str, rows: int) -> list[Any]: ...


def check_weights(weights: np.ndarray, column: str | None = None) -> None:
    if (wrong := weights[~((weights >= 0) & (weights < np.inf))]).size:
        found = "a missing weight" if np.isnan(wrong[0]) else f"the weight {wrong[0]:g}"
        raise DTreeError(
            f"Column {column!r} holds {found}." if column else f"A row has {found}.",
            "Make every weight a finite number that is not negative, or filter those rows out.",
            column=column,
            value=wrong.item(0),
        )


def binned_bytes(rows: float, bytes_per_row: float, span: int = 1) -> float:
    """What growing takes in one process: the rows twice, or once with their places and amounts."""
    return rows * max(bytes_per_row + 8 + 8 * span, 2 * bytes_per_row)


def task_count(rows: int, columns: int, cores: int) -> int:
    """Every task costs a fixed time in every pass, so there is about one for each core."""
    return cores * (1 + rows * min(columns, 1000) // (_CELLS_PER_TASK * cores))


def unnamed_features(size: int) -> list[Column]:
    check_width(size)  # a sparse vector can claim billions
    return [Column(f"feature {index}") for index in range(size)]
