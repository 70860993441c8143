"""Divides rows by their label, so that the sample can hold enough rows of every rare stratum.

A stratum is a class or, for regression, the targets of one sign and order of magnitude.
"""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common import limits
from dtree_spark.model.columns import Column

type Strata = (
    dict[Any, int] | None
)  # the rows of each; None if uncounted, or too many to be classes

_RARE = 20  # times fewer rows than the largest stratum has
_MOST_RARE = 32
# No round number lies on a boundary, where Java's logarithm could round otherwise than NumPy's.
_SHIFT, _ABOVE_ZERO = 0.4, 1100


def magnitude_sql(target: str) -> str:
    return (
        f"signum({target}) * (rint(coalesce(log2(abs({target})), 0) + {_SHIFT}D) + {_ABOVE_ZERO})"
    )


def magnitudes(targets: np.ndarray) -> np.ndarray:
    """The twin of `magnitude_sql`. It ascends with the target."""
    powers = np.log2(np.abs(targets), out=np.zeros(len(targets)), where=targets != 0, dtype=float)
    return np.sign(targets) * (np.rint(powers + _SHIFT) + _ABOVE_ZERO)


def count(label: Column, values: pa.Array) -> Strata:
    if label.categories is None:
        values = pa.array(magnitudes(label.encode(values)))
    else:
        values = values.cast(label.arrow_type, safe=False)
    counted = values.value_counts()
    return of(label, counted.field("values"), counted.field("counts"))


def of(label: Column, strata: pa.Array, rows: pa.Array) -> Strata:
    if len(strata) > limits.CLASSES:
        return None
    total: Counter[Any] = Counter()  # 0.0 and -0.0 are one
    for stratum, size in zip(label.check_text(strata).to_pylist(), rows.to_pylist(), strict=True):
        total[stratum] += size
    return total


def merge(one: Strata, other: Strata) -> Strata:
    if one is None or other is None:
        return None
    total = Counter(one) + Counter(other)
    return total if len(total) <= limits.CLASSES else None


def rare(label: Column, strata: Strata) -> dict[Any, int]:
    """The rarest first. A target is rare only beyond all the common ones."""
    if not strata:
        return {}
    most = max(strata.values()) / _RARE
    found = [stratum for stratum, rows in strata.items() if 3 <= rows <= most]
    if label.categories is None:
        common = [stratum for stratum, rows in strata.items() if rows > most]
        found = [stratum for stratum in found if not min(common) < stratum < max(common)]
    found.sort(key=lambda stratum: (strata[stratum], stratum))
    return {stratum: strata[stratum] for stratum in found[:_MOST_RARE]}
