"""What a pipeline's stages make of the raw columns."""

import math
from typing import Any, NamedTuple

import numpy as np
from pyspark.ml.feature import ImputerModel, OneHotEncoderModel, StringIndexerModel, VectorAssembler

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column


class Derived(NamedTuple):
    """One number that is worked out from one raw column."""

    raw: Column
    # By the raw column's code: first for a missing value, and last for an unseen one. None where
    # the raw number stands as it is. NaN where the pipeline would fail or skip the row.
    table: np.ndarray | None = None
    fill: float = math.nan  # what an imputer puts for a missing number
    is_hot: int | None = None  # if given, the number says whether the table's entry is this

    def numbers(self) -> np.ndarray:
        assert self.table is not None
        return self.table if self.is_hot is None else (self.table == self.is_hot) * 1.0

    def by_category(self, count: int) -> Derived:
        """A raw number that is one of so many categories."""
        if self.table is not None:
            return self
        table = np.array([self.fill, *range(count), math.nan])
        return Derived(Column(self.raw.name, "int", tuple(range(count))), table, self.fill)


class Columns:
    """Follows the stages. A column that none has made is a raw number."""

    def __init__(self, types: dict[str, str]) -> None:
        self._types, self.made = types, dict[str, list[Derived]]()

    def get(self, name: str) -> list[Derived]:
        if name not in self.made and self._types.get(name) == "boolean":
            truths = Column(name, "boolean", (False, True))
            return [Derived(truths, np.array([math.nan, 0, 1, math.nan]))]
        return self.made.get(name) or [Derived(Column(name))]

    def add(self, stage: Any) -> None:
        if isinstance(stage, VectorAssembler):
            parts = [each for name in stage.getInputCols() for each in self.get(name)]
            self.made[stage.getOutputCol()] = parts
            return
        steps = {StringIndexerModel: self._index, ImputerModel: self._impute}
        if not (step := (steps | {OneHotEncoderModel: self._one_hot}).get(type(stage))):
            raise DTreeError(
                f"The stage {type(stage).__name__} cannot be folded into a predictor.",
                "Keep only StringIndexer, Imputer, OneHotEncoder and VectorAssembler stages before "
                "the model, and none after it.",
            )
        if stage.isSet("inputCols"):
            inputs, outputs = stage.getInputCols(), stage.getOutputCols()
        else:
            inputs, outputs = [stage.getInputCol()], [stage.getOutputCol()]
        self.made |= zip(outputs, step(stage, [self.get(n)[0] for n in inputs]), strict=True)

    def _index(self, stage: Any, given: list[Derived]) -> list[list[Derived]]:
        made = []
        for source, labels in zip(given, stage.labelsArray, strict=True):
            if source.table is not None and source.raw.type != "boolean":
                raise DTreeError(
                    f"A StringIndexer indexes {source.raw.name!r} a second time.", "Leave it out."
                )
            raw = Column(source.raw.name, "string", tuple(labels))
            other = len(labels) if stage.getHandleInvalid() == "keep" else math.nan
            table = np.array([other, *range(len(labels)), other], float)
            if not math.isnan(source.fill):
                # Only a column of whole numbers has labels without a point.
                is_whole = all(label.removeprefix("-").isdigit() for label in labels)
                code = raw.encode_one(math.trunc(source.fill) if is_whole else source.fill)
                table[0] = table[int(code)]
            made.append([Derived(raw, table)])
        return made

    def _impute(self, stage: Any, given: list[Derived]) -> list[list[Derived]]:
        if not math.isnan(marker := stage.getMissingValue()):
            raise DTreeError(
                f"An Imputer that takes {marker:g} for missing cannot be folded into a predictor.",
                "Replace that value by null before the pipeline.",
            )
        made = []
        for source, fill in zip(given, stage.surrogateDF.head(), strict=True):
            # MLlib casts what it fills in to the column's own type.
            kind = self._types.get(source.raw.name, "double")
            if kind.endswith("int"):
                fill = math.trunc(fill)
            elif kind.startswith("decimal"):
                fill = round(fill, Column("", kind).arrow_type.scale)
            elif kind == "float":
                fill = float(np.float32(fill))
            is_full = source.table is not None or not math.isnan(source.fill)
            made.append([source if is_full else source._replace(fill=fill)])
        return made

    def _one_hot(self, stage: Any, given: list[Derived]) -> list[list[Derived]]:
        made, keeps = [], stage.getHandleInvalid() == "keep"
        for source, size in zip(given, stage.categorySizes, strict=True):
            source = source._replace(fill=np.trunc(source.fill)).by_category(size)
            numbers = source.numbers()
            source = source._replace(table=np.where(numbers < size, numbers, size))
            width = size + keeps - stage.getDropLast()
            made.append([source._replace(is_hot=at) for at in range(width)])
        return made
