"""What the blocks report about their rows, in a form that merges in any order."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

_SKETCH = 1 << 14  # distinct counts are exact below this, and within 1% or so above


class Values(NamedTuple):
    """The distinct values of a coded column."""

    sketch: np.ndarray  # their lowest hashes
    dictionary: pa.Array | None  # None if too many to send before they are known to matter

    @staticmethod
    def of(dictionary: pa.Array, hashes: np.ndarray) -> Values:
        return Values(np.sort(hashes)[:_SKETCH], dictionary if len(hashes) < _SKETCH else None)

    def merged(self, other: Values) -> Values:
        sketch = np.union1d(self.sketch, other.sketch)[:_SKETCH]
        if len(sketch) == _SKETCH:
            return Values(sketch, None)
        return Values(sketch, union(self.dictionary, other.dictionary))

    @property
    def distinct(self) -> float:
        if len(self.sketch) < _SKETCH:
            return len(self.sketch)
        return (_SKETCH - 1) * 2.0**64 / float(self.sketch[-1])


class Summary(NamedTuple):
    rows: int
    stored_cells: int  # of the numbers
    code_bytes: int
    dictionary_bytes: int
    fingerprint: int  # the sum of the rows' hashes
    missing: np.ndarray  # for each of `Roles.numbered`, then of `Roles.coded`
    values: list[Values]  # for each of `Roles.coded`
    lowest: np.ndarray  # for each of `Roles.targets`
    highest: np.ndarray
    heaviest: float

    def merged(self, other: Summary) -> Summary:
        return Summary(
            self.rows + other.rows,
            self.stored_cells + other.stored_cells,
            self.code_bytes + other.code_bytes,
            self.dictionary_bytes + other.dictionary_bytes,
            (self.fingerprint + other.fingerprint) % 2**64,
            self.missing + other.missing,
            list(map(Values.merged, self.values, other.values, strict=True)),
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            max(self.heaviest, other.heaviest),
        )


def union(*dictionaries: pa.Array) -> pa.Array:
    return pa.concat_arrays(dictionaries).unique()
