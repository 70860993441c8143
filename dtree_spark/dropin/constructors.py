"""Bases that show notebooks the keywords of MLlib's estimators. Editors read the stub."""

import inspect

from pyspark.ml import classification, regression


def _like(stage: type) -> type:
    return type(stage.__name__, (), {"__signature__": inspect.signature(stage)})


DecisionTreeClassifier = _like(classification.DecisionTreeClassifier)
DecisionTreeRegressor = _like(regression.DecisionTreeRegressor)
GBTClassifier = _like(classification.GBTClassifier)
GBTRegressor = _like(regression.GBTRegressor)
RandomForestClassifier = _like(classification.RandomForestClassifier)
RandomForestRegressor = _like(regression.RandomForestRegressor)
