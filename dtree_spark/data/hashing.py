"""Hashes that depend on content alone, so that no result depends on where a row lies."""

from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common.jit import inlined
from dtree_spark.model.matrix import FeatureMatrix

_U = np.uint64
_XX = [_U(prime) for prime in (
    0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63,
    0x27D4EB2F165667C5,
)]  # fmt: skip


def mix(keys: np.ndarray, salt: np.ndarray | int = 0) -> np.ndarray:
    """SplitMix64: the `salt`-th random word of the stream that each key seeds."""
    step = np.atleast_1d(salt % 2**64 if isinstance(salt, int) else salt).astype(_U) + _U(1)
    return random_word(keys.astype(_U, copy=False), step)


@inlined
def random_word(keys: Any, step: Any) -> Any:
    """`mix` with the salt `step - 1`, of arrays or, in a kernel, of one key."""
    words = keys + step * _U(0x9E3779B97F4A7C15)
    words ^= words >> _U(30)
    words *= _U(0xBF58476D1CE4E5B9)
    words ^= words >> _U(27)
    words *= _U(0x94D049BB133111EB)
    words ^= words >> _U(31)
    return words


def uniform(words: np.ndarray) -> np.ndarray:
    """Random words as numbers from 0 up to 1."""
    return (words >> _U(11)).view(np.int64) * 2.0**-53


def bits(numbers: np.ndarray) -> np.ndarray:
    """The bits of doubles, with one form for zero and one for NaN."""
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(_U)


def row_hashes(cells: FeatureMatrix) -> np.ndarray:
    """Zeros add nothing, so a row of numbers hashes alike whether it is sparse or dense."""
    words = cells.values
    if words.dtype.kind == "f":
        words = bits(words)
        words ^= words >> _U(32)
    factors = mix(np.arange(cells.width)) | _U(1)
    if cells.is_sparse:
        running = np.concatenate([np.zeros(1, _U), np.cumsum(words * factors[cells.columns])])
        return mix(np.diff(running[cells.row_starts]))
    return mix(np.einsum("rc,c->r", cells._replace(values=words).matrix(), factors))


def value_hashes(values: pa.Array) -> np.ndarray:
    from pandas.util import hash_array  # Numba cannot compile in a module with a lazy name

    texts = values if pa.types.is_binary(values.type) else values.cast(pa.string())
    return hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)


def xxhash64(numbers: np.ndarray) -> np.ndarray:
    """What Spark's `xxhash64` gives for one double column."""

    def rotated(words: np.ndarray, places: int) -> np.ndarray:
        return (words << _U(places)) | (words >> _U(64 - places))

    words = (rotated(bits(numbers) * _XX[1], 31) * _XX[0]) ^ (_XX[4] + _U(42 + 8))
    words = rotated(words, 27) * _XX[0] + _XX[3]
    words = (words ^ (words >> _U(33))) * _XX[1]
    words = (words ^ (words >> _U(29))) * _XX[2]
    return (words ^ (words >> _U(32))).view(np.int64)
