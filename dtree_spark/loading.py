"""Opens a saved model, whoever saved it and wherever it lies."""

import os

from dtree_spark.common import storage
from dtree_spark.model.saving import file
from dtree_spark.predictor import Predictor
lazy from dtree_spark.dropin.saving.reading import open_folder


def load(path: str | os.PathLike[str]) -> Predictor:
    """Open a saved model, from this machine or from any store of the active Spark session.

    On this machine it may also be the folder of a Spark ML model or pipeline, ours or MLlib's.
    """
    if (local := storage.local_path(path)) and local.is_dir():
        return Predictor(open_folder(local))
    return Predictor(file.loads(storage.read(path), os.fspath(path)))
