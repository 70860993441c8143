"""What the estimators and models of `dtree_spark.ml` have in common."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.ml.linalg import DenseVector, SparseVector
from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLWritable

from dtree_spark.common.errors import DTreeError
from dtree_spark.dropin import outputs, points
from dtree_spark.dropin.preset import BoostingPreset, Preset, as_mllib
from dtree_spark.dropin.saving import folders
from dtree_spark.dropin.validation import UnmarkedSample
from dtree_spark.learn.fit import fit
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.rows.tables import is_spark
from dtree_spark.model.scorer import Scorer
from dtree_spark.predictor import Predictor
from dtree_spark.spark.fitting import Fitting
from dtree_spark.spark.opening import open_table
from dtree_spark.spark.params import setter, unknown_parameter
from dtree_spark.spark.scoring import transform
from dtree_spark.spark.scoring.outputs import DOUBLES, Output

type Compute = Callable[[Scorer, FeatureMatrix, np.ndarray], pa.Array]


class _Stage(Params, MLReadable, MLWritable):
    """Parameters, their defaults and their getters come from PySpark's own mixins."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(seed=Preset.model_fields["seed"].default)  # PySpark's varies by process

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in dir(cls):
            method = f"set{name[0].upper()}{name[1:]}"
            if isinstance(inspect.getattr_static(cls, name, None), Param):
                setattr(cls, method, getattr(cls, method, None) or setter(name))

    @classmethod
    def read(cls) -> folders.Reader:
        return folders.Reader(cls)

    def _value(self, name: str) -> Any:
        """None for a parameter that is unset, or that this stage or this Spark lacks."""
        defined = hasattr(type(self), name) and self.isDefined(name)
        value = self.getOrDefault(name) if defined else None
        return None if value == "" else value

    def _loss(self: Any, name: Any) -> str:
        if (loss := str(name).lower()) not in self.supportedLossTypes:
            remedy = f"Use {' or '.join(self.supportedLossTypes)}."
            raise DTreeError(f"The loss cannot be {name!r}.", remedy, kind="setting", value=name)
        return loss


class Trainer(Fitting, _Stage):
    _task: ClassVar[str]
    _model: ClassVar[type[Fitted]]
    _preset: ClassVar[type[Preset]] = Preset

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self.setParams(**values)

    def setParams(self, **values: Any) -> Self:
        known = [param.name for param in self.params]
        for name in values.keys() - {*known}:
            raise unknown_parameter(self, name, known)
        return self._set(**{name: value for name, value in values.items() if value is not None})

    def write(self) -> folders.EstimatorWriter:
        return folders.EstimatorWriter(self)

    def _settings(self) -> Preset:
        own = {param.name for param in self.params} - {"thresholds"}
        values = {name: self._value(name) for name in self._preset.model_fields.keys() & own}
        if "lossType" in values:
            values["lossType"] = self._loss(values["lossType"])
        return self._preset.from_mllib(task=self._task, forest="numTrees" in own, **values)

    def _fitted(self, model: Model) -> Any:
        model = as_mllib(model, self._settings())
        fitted = self._model(model.with_thresholds(self._value("thresholds")))
        return self._copyValues(fitted)._resetUid(self.uid)


class BoostingTrainer(Trainer):
    _preset = BoostingPreset

    def _fit(self, dataset: Any) -> Any:
        settings = self._settings()
        with open_table(dataset) as source:
            model = fit(UnmarkedSample(source) if settings.holds_out() else source, settings)
        return self._fitted(model)

    def fitMultiple(self: Any, dataset: Any, paramMaps: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """A shared table would take its thresholds from the validation rows too."""
        if any(self.copy(values)._settings().holds_out() for values in paramMaps):
            return Estimator.fitMultiple(self, dataset, paramMaps)
        return super().fitMultiple(dataset, paramMaps)


class Fitted(_Stage):
    def __init__(self, model: Model) -> None:
        self._predictor = Predictor(model)
        super().__init__()

    @property
    def predictor(self) -> Predictor:
        """The same model without Spark, with the present `featuresCol` and `thresholds`."""
        now = self._value("featuresCol"), self._value("thresholds")
        self._predictor = self._predictor.adjust(*now)
        return self._predictor

    @property
    def numFeatures(self) -> int:
        return len(self._predictor.model.features)

    @property
    def featureImportances(self) -> SparseVector:
        shares = self._predictor.model.importances()
        return SparseVector(len(shares), np.flatnonzero(shares), shares[shares != 0])

    def predict(self, value: Any) -> float:
        """As in MLlib, a single tree ignores its thresholds here."""
        return self._one(partial(outputs.prediction, self._is_forest), value)

    def predictLeaf(self, value: Any) -> Any:
        return self._one(partial(outputs.leaves, self._is_forest), value)

    def write(self) -> folders.MlWriter:
        return folders.MlWriter(self)

    def _repr_svg_(self) -> str | None:
        return self._predictor._repr_svg_()

    @property
    def _is_forest(self) -> bool:
        """Or any other ensemble."""
        return hasattr(type(self), "trees")

    @property
    def _scorer(self) -> Scorer:
        """Whose answers the outputs are computed from."""
        return self.predictor.scorer

    def _header(self, **sizes: int) -> str:
        model = self._predictor.model
        sizes |= {"numClasses": model.outputs[0].stop} if model.is_classifier else {}
        sizes |= {"numFeatures": self.numFeatures}
        listed = ", ".join(f"{name}={size}" for name, size in sizes.items())
        return f"{type(self).__name__}: uid={self.uid}, {listed}"

    def _one(self, compute: Compute, value: Any) -> Any:
        scorer = self._scorer
        cells = scorer.encoder.from_vectors(*points.pack_vectors([value]))
        made = compute(scorer, cells, scorer.answers(cells))[0].as_py()
        return DenseVector(made) if isinstance(made, list) else made

    def _computations(self) -> tuple[Compute, Compute, Compute]:
        """Of the raw prediction, the probabilities and the prediction."""
        # MLlib's single tree also ignores its thresholds when it has only predictions to give.
        is_forest = self._is_forest
        decides = is_forest or self._value("rawPredictionCol") or self._value("probabilityCol")
        return (
            partial(outputs.raw_predictions, is_forest),
            outputs.probabilities,
            partial(outputs.prediction, bool(decides)),
        )

    def _outputs(self) -> list[Output]:
        """In MLlib's order, and with its metadata, which evaluators and later stages read."""
        model, is_forest = self._predictor.model, self._is_forest
        classes = model.outputs[0].stop
        raw, shares, prediction = self._computations()
        by_class = {"ml_attr": {"num_attrs": classes}}
        nominal = {"ml_attr": {"type": "nominal", "num_vals": classes}}
        by_tree = {"ml_attr": {"num_attrs": len(model.trees)}} if is_forest else None
        possible = [
            Output("rawPredictionCol", DOUBLES, raw, by_class),
            Output("probabilityCol", DOUBLES, shares, by_class),
            Output("predictionCol", "double", prediction, nominal if model.is_classifier else None),
            Output("varianceCol", "double", outputs.variance),
            Output(
                "leafCol",
                DOUBLES if is_forest else "double",
                partial(outputs.leaves, is_forest),
                by_tree,
            ),
        ]
        return [out._replace(name=name) for out in possible if (name := self._value(out.name))]

    def _transform(self, dataset: Any) -> Any:
        if not is_spark(dataset):
            return transform.score_here(dataset, self._scorer, self._outputs())
        return transform.score(dataset, self._scorer.model, self._outputs())
