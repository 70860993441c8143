"""Any model as MLflow's `python_function` flavor, which is served without PySpark or a pickle.

MLflow's own `mlflow.spark` takes the Spark models as they are.
"""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.common.extras import require
from dtree_spark.loading import load
from dtree_spark.predictor import Predictor

mlflow = require("mlflow", "mlflow")
__all__ = ["load_model", "log_model", "save_model"]
_METHODS = ("predict", "predict_proba")


def log_model(model: Any, name: str = "model", **options: Any) -> Any:
    """Log a fitted model or a predictor. `options` go to `mlflow.pyfunc.log_model`."""
    with _described(model, options) as described:
        return mlflow.pyfunc.log_model(name=name, **described)


def save_model(model: Any, path: str | os.PathLike[str], **options: Any) -> None:
    """As `log_model`, into a new folder."""
    with _described(model, options) as described:
        mlflow.pyfunc.save_model(os.fspath(path), **described)


def load_model(model_uri: str) -> Predictor:
    """The predictor itself, opened by this release and not by the code that was logged with it."""
    flavor = mlflow.models.Model.load(model_uri).flavors.get("python_function", {})
    if flavor.get("loader_module") != __name__:
        problem = f"{model_uri} was not saved by {__name__}."
        raise DTreeError(problem, "Load it with the flavor that saved it.", kind="file")
    with tempfile.TemporaryDirectory() as scratch:
        folder = mlflow.artifacts.download_artifacts(model_uri, dst_path=scratch)
        return load(Path(folder, flavor["data"]))


@contextlib.contextmanager
def _described(model: Any, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    predictor = getattr(model, "predictor_", None) or getattr(model, "predictor", model)
    if not isinstance(predictor, Predictor):
        raise DTreeError(
            f"Cannot log a {type(model).__name__}.",
            "Give a fitted model or a predictor; for a pipeline, call dtree_spark.ml.to_predictor.",
        )
    is_named = hasattr(model, "feature_names_in_") or not hasattr(model, "n_features_in_")
    with tempfile.TemporaryDirectory() as scratch:
        predictor.save(file := Path(scratch, "model.json"))
        # The package travels with the model, since no index can be trusted to hold it.
        code = [str(Path(__file__).parent), *(options.get("code_paths") or ())]
        usual = {"signature": _signature(predictor, is_named), "pip_requirements": _requirements()}
        if extra := options.pop("extra_pip_requirements", None):
            usual["pip_requirements"] += extra
        own = {"loader_module": __name__, "data_path": str(file), "code_paths": code}
        yield usual | options | own


def _requirements() -> list[str]:
    needed = (each for each in metadata.requires("dtree-spark") or () if "extra ==" not in each)
    names = (re.split(r"[^\w.-]", each)[0] for each in needed)
    return [f"{name}=={metadata.version(name)}" for name in names]


def _signature(predictor: Predictor, is_named: bool) -> Any:
    """Of any type, or MLflow would refuse integers for doubles, and categories for text."""
    types, model = mlflow.types, predictor.model
    names = [model.features[at].name for at in model.used_features.tolist() or [0]]
    anything = types.schema.AnyType()
    inputs = [types.ColSpec(anything, name) for name in ([model.vector] if model.vector else names)]
    if not is_named:  # it was fitted on an array
        inputs = [types.ColSpec(anything) for _ in model.features]
    label = model.labels[0]
    kind = "double" if label.is_number else "boolean" if label.type == "boolean" else "string"
    kind = "long" if label.is_integer and model.is_classifier else kind
    return mlflow.models.ModelSignature(
        types.Schema(inputs),
        types.Schema([types.ColSpec(kind)]) if len(model.labels) == 1 else None,
        types.ParamSchema([types.ParamSpec("method", "string", _METHODS[0])]),
    )


class _Served:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        if (method := (params or {}).get("method", _METHODS[0])) not in _METHODS:
            raise DTreeError(f"There is no method {method!r}.", suggestion(method, _METHODS))
        features = self.predictor.features
        if [*rows] == [*range(len(features))] and "0" not in features:  # an array
            is_vector = self.predictor.model.vector
            rows = rows.to_numpy() if is_vector else rows.set_axis(features, axis=1)
        return getattr(self.predictor, method)(rows)


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(load(path))
