"""Decision trees on Apache Spark.

Names are imported when first used, so that serving a saved tree needs no PySpark.
"""

from dtree_spark.common import storage as _storage
lazy from dtree_spark.common.errors import DTreeError, ModelFileError
lazy from dtree_spark.loading import load
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.spark import stores as _stores
lazy from dtree_spark.spark.estimators import (
    AdaBoostClassifier,
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    ForestClassifier,
    ForestRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    RuleSetClassifier,
)
lazy from dtree_spark.spark.evaluation import cross_validate, evaluate, gains, percentage_split
lazy from dtree_spark.spark.evaluator import TreeEvaluator
lazy from dtree_spark.spark.fitted import TreeModel
lazy from dtree_spark.spark.tuning import tune
lazy from dtree_spark.tables.reader import read_table

_storage.other_stores = lambda: _stores

__all__ = [
    "AdaBoostClassifier",
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "DTreeError",
    "ForestClassifier",
    "ForestRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "ModelFileError",
    "Predictor",
    "RuleSetClassifier",
    "TreeEvaluator",
    "TreeModel",
    "cross_validate",
    "evaluate",
    "gains",
    "load",
    "percentage_split",
    "read_table",
    "tune",
]
