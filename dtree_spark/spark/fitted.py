"""What an estimator's `fit` returns."""

from typing import Any

import pandas as pd
from pyspark.ml import Model
from pyspark.ml.util import MLReadable, MLWritable

from dtree_spark.predictor import Predictor
from dtree_spark.settings import OUTPUT_COLUMNS
from dtree_spark.spark import scoring
from dtree_spark.spark.outputs import Output, named
from dtree_spark.spark.params import Declared
from dtree_spark.spark.persistence import ModelReader, ModelWriter

_ELSEWHERE = {
    "featureImportances": "feature_importances",
    "toDebugString": "to_text()",
    "numNodes": "num_nodes",
}


class TreeModel(Declared, Model, MLReadable, MLWritable):
    """Scores DataFrames. `predictor` is the same model without Spark."""

    def __init__(self, predictor: Predictor, **values: Any) -> None:
        super().__init__(**values)
        self.predictor = predictor

    def __repr__(self) -> str:
        return f"{self.uid}: {self.predictor!r}"

    def __getattr__(self, name: str) -> Any:
        """Points those who expect MLlib's members to where they are."""
        home = _ELSEWHERE.get(name) or (hasattr(Predictor, name) and name[0] != "_" and name)
        hint = f" Use model.predictor.{home}." if home else ""
        raise AttributeError(f"A TreeModel has no {name!r}.{hint}")

    def _repr_svg_(self) -> str | None:
        return self.predictor._repr_svg_()

    def write(self) -> ModelWriter:
        return ModelWriter(self)

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)

    def _outputs(self) -> list[Output]:
        return named(self.predictor.model, {key: self.getOrDefault(key) for key in OUTPUT_COLUMNS})

    def _transform(self, dataset: Any) -> Any:
        if isinstance(dataset, pd.DataFrame):
            outputs = self._outputs()
            scored = scoring.score_pandas(dataset, self.predictor.scorer, outputs)
            scored.attrs |= {output.name: output.metadata for output in outputs if output.metadata}
            return scored
        return scoring.score(dataset, self.predictor.model, self._outputs())


TreeModel.declare(OUTPUT_COLUMNS)
