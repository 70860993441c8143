"""The second scan: rows become blocks of codes.

A block codes its categories with dictionaries of its own, so that text is read only once. When all
blocks have reported theirs, those codes are translated to the table's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError
from dtree_spark.data import hashing
from dtree_spark.data.binning.bins import MISSING, Bins
from dtree_spark.data.binning.blocks import Block, runs
from dtree_spark.data.binning.summary import Summary, Values, Weights, extremes_of
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import Batch, check_weights
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix

_BLOCK_ROWS = 1 << 16
_BLOCK_BYTES = 4 << 20


class LocalBlock(NamedTuple):
    numbers: FeatureMatrix
    coded: list[np.ndarray]  # for each of `Roles.coded`; 0 where missing
    dictionaries: list[pa.Array] | None  # None once `coded` holds the table's codes
    targets: list[np.ndarray]
    weights: np.ndarray | None
    groups: np.ndarray | None  # hashes
    marked: np.ndarray | None
    fingerprint: int


@dataclass(frozen=True)
class BlockEncoder:
    roles: Roles
    bins: Bins  # of `roles.numbered`
    sparse: bool

    def __call__(self, batches: Iterator[Batch]) -> Iterator[tuple[LocalBlock, Summary]]:
        def size(batch: Batch) -> tuple[int, int]:
            texts = sum(column.nbytes for column in batch.coded)
            return batch.numbers.height, batch.numbers.nbytes + texts // 8

        binned = (self._bin(batch) for batch in batches if batch.numbers.height)
        return map(self._encode, runs(binned, size, (_BLOCK_ROWS, _BLOCK_BYTES)))

    def _encode(self, batches: list[Batch]) -> tuple[LocalBlock, Summary]:
        numbers = FeatureMatrix.stack([batch.numbers for batch in batches])
        hashes = hashing.row_hashes(numbers)
        coded: list[np.ndarray] = []
        dictionaries, found, labels = [], [], []
        parts = zip(*(batch.coded for batch in batches), strict=True)
        of_features, features = hashes, len(self.roles.features) - numbers.width
        for column, arrays in zip(self.roles.coded, parts, strict=True):
            codes, dictionary = _dictionary_encode(column, arrays, len(coded) < features)
            of_values = hashing.value_hashes(dictionary)
            of_rows = np.insert(of_values, 0, 0).take(codes)
            hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + of_rows
            if len(coded) < features:
                of_features = hashes
            else:
                labels.append(of_rows)
            coded.append(codes)
            dictionaries.append(dictionary)
            found.append(Values.of(dictionary, of_values, np.bincount(codes)[1:]))
        by_target = zip(*(batch.targets for batch in batches), strict=True)
        targets = [np.concatenate(parts) for parts in by_target]
        weighed = [batch.weights for batch in batches if batch.weights is not None]
        weights = np.concatenate(weighed) if weighed else None
        for column_numbers in targets if weights is None else [*targets, weights]:
            hashes = hashing.mix(hashes) + hashing.bits(column_numbers)
        groups = marked = None
        if self.roles.group:
            encoded = pa.concat_arrays([batch.groups for batch in batches]).dictionary_encode()
            distinct = Column(self.roles.group).check_text(encoded.dictionary)
            of_values = np.append(hashing.value_hashes(distinct), np.uint64(0))
            groups = of_values.take(encoded.indices.fill_null(-1).to_numpy())
            hashes += groups
        if self.roles.marker:
            marks = pa.concat_arrays([batch.marks for batch in batches]).fill_null(False)
            marked = marks.to_numpy(zero_copy_only=False)
            hashes += marked
        fingerprint = int(hashing.mix(hashes).sum())
        held = [*coded, *targets, *weighed]
        summary = Summary(
            rows=numbers.height,
            stored_cells=len(numbers.values),
            code_bytes=numbers.nbytes + sum(array.nbytes for array in held),
            dictionary_bytes=sum(dictionary.nbytes for dictionary in dictionaries),
            fingerprint=fingerprint,
            missing=np.array(
                [*_missing_counts(numbers), *(np.sum(codes == MISSING) for codes in coded)]
            ),
            values=found,
            extremes=extremes_of(np.reshape(targets, (len(targets), numbers.height))),
            weights=None
            if weights is None
            else Weights.of(weights, of_features, _mix([*labels, *map(hashing.bits, targets)])),
        )
        return LocalBlock(
            numbers, coded, dictionaries, targets, weights, groups, marked, fingerprint
        ), summary

    def _bin(self, batch: Batch) -> Batch:
        if batch.weights is not None:
            check_weights(batch.weights, self.roles.weight)
        for label, target in zip(self.roles.targets, batch.targets, strict=True):
            if np.isinf(target).any():
                raise DTreeError(
                    f"The label {label.name!r} holds an infinite number, which has no mean.",
                    "Filter those rows out, or make their label null.",
                    column=label.name,
                )
        if self.bins.categorical.any():
            self._check_categories(batch.numbers)
        return batch._replace(numbers=self.bins.encode(batch.numbers, self.sparse))

    def _check_categories(self, numbers: FeatureMatrix) -> None:
        """In a vector, a category is a whole number below the feature's arity."""
        if numbers.is_sparse:
            kept = self.bins.categorical[numbers.columns]
            values, features = numbers.values[kept], numbers.columns[kept]
        else:
            features = np.flatnonzero(self.bins.categorical)
            values = numbers.matrix()[:, features]
        arities = (self.bins.sizes - 1)[features]
        wrong = (values < 0) | (values >= arities) | (values > np.floor(values))
        if wrong.any():
            index = np.broadcast_to(features, values.shape)[wrong][0]
            raise DTreeError(
                f"Feature {index} of {self.roles.vector!r} holds {values[wrong][0]:g}, but is "
                f"declared to hold the categories 0 to {self.bins.sizes[index] - 2}.",
                "Raise its number of categories in categoricalFeaturesInfo, or recode it.",
            )


@dataclass(frozen=True)
class Codebook:
    """Translates local blocks to the table's codes."""

    dictionaries: list[pa.Array | None]  # for each of `Roles.coded`; None for one left out
    number_places: np.ndarray  # where a local block's numbers go among the final features
    coded_places: np.ndarray  # and their coded features, those left out aside
    code_type: np.dtype

    def translate(self, local: LocalBlock) -> LocalBlock:
        if local.dictionaries is None:
            return local
        coded = []
        for codes, own, table in zip(
            local.coded, local.dictionaries, self.dictionaries, strict=True
        ):
            if table is not None:
                # A value that the table lacks means that the source changed, which is caught later.
                places = pc.index_in(own, table).fill_null(0).to_numpy() + 1
                lookup = np.insert(places, 0, MISSING).astype(np.min_scalar_type(len(table)))
                coded.append(lookup.take(codes))
        return local._replace(coded=coded, dictionaries=None)

    def block(self, local: LocalBlock) -> Block:
        local = self.translate(local)
        codes, count = local.numbers, len(self.coded_places)
        if count:
            matrix = np.empty((codes.width + count, codes.height), self.code_type)
            matrix[self.number_places] = codes.matrix().T
            for place, column in zip(self.coded_places, local.coded, strict=False):
                matrix[place] = column
            codes = FeatureMatrix.dense(matrix.T)
        labels = np.column_stack(local.targets or [codes - 1 for codes in local.coded[count:]])
        return Block(codes, labels, local.weights, local.groups, local.marked, local.fingerprint)


def _mix(hashes: list[np.ndarray]) -> np.ndarray:
    return reduce(lambda first, second: hashing.mix(first) + second, hashes)


def _dictionary_encode(
    column: Column, parts: Sequence[pa.Array], is_feature: bool
) -> tuple[np.ndarray, pa.Array]:
    values = pa.concat_arrays([part.cast(column.arrow_type, safe=False) for part in parts])
    if pa.types.is_floating(values.type):  # one zero, and NaN as missing
        values = pa.array(values.to_numpy(zero_copy_only=False) + 0.0, from_pandas=True)
    if column.padded and is_feature:  # a label keeps its padding, so that predictions equal it
        values = pc.ascii_rtrim(values, " ")
    encoded = values.dictionary_encode()
    column.check_text(encoded.dictionary)
    codes = encoded.indices.fill_null(-1).to_numpy() + 1
    return codes.astype(np.min_scalar_type(len(encoded.dictionary))), encoded.dictionary


def _missing_counts(codes: FeatureMatrix) -> np.ndarray:
    places = np.flatnonzero(codes.values == MISSING)
    columns = codes.columns[places] if codes.is_sparse else places % max(1, codes.width)
    return np.bincount(columns, minlength=codes.width)
