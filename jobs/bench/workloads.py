"""The main rows: speed against peers, and memory and growth."""

from dataclasses import replace
from typing import Any

from bench import rows
from bench.local_sides import FromPandas, ScikitLearn, Weka
from bench.processes import FirstFit, TrainingJob
from bench.rows import Cost, Race
from bench.sides import (
    Assembled,
    CrossValidated,
    Folds,
    FromPoints,
    FromVectors,
    Ours,
    Repartitioned,
    Side,
    Tuned,
    XGBoost,
)
from bench.tables import Gappy, Graded, Numeric, Real, Sparse, Table
from bench.uses import SINGLE_ROWS, Explaining, PredictingAll, PredictingEach, Reloading, Scoring

CART, C45 = "dtree_spark.CARTClassifier", "dtree_spark.C45Classifier"
MLLIB_TREE = "pyspark.ml.classification.DecisionTreeClassifier"

NUMERIC = Numeric(4_000_000, dropped=("target", "customer"))
TARGETS = Numeric(4_000_000, label="target", dropped=("label", "customer"), regression=True)
COMPUTED, JOINED = replace(NUMERIC, plan="computed"), replace(NUMERIC, plan="joined")
WIDE = replace(NUMERIC, rows=200_000, width=1000)
SPARSE = Sparse(1_000_000, 10_000)
SPARSE_FOR_MLLIB = Sparse(50_000, 10_000)  # it caches 40 kB of each row, zeros included
AIRLINE = Real("airline_delays_3m", label="late", dropped=("delay",))
CENSUS = Real("census_income_kdd", label="income", dropped=("instance_weight",))
KDD99 = Real("kdd99_10pct")
ADULT = Real("adult", label="income")
HOUSING = Real(
    "california_housing", label="median_house_value", dropped=("ocean_proximity",), regression=True
)
GRADED = Graded(100_000, dropped=NUMERIC.dropped)
GAPPY = Gappy(1_000_000, dropped=NUMERIC.dropped)


def numeric(count: int) -> Numeric:
    return replace(NUMERIC, rows=count)


def tuned(depth: int, bins: int = 32) -> dict[str, Any]:
    """Cached node ids speed up MLlib's deep trees only. More `maxMemoryInMB` did not help it."""
    return {"maxDepth": depth, "maxBins": bins, "cacheNodeIds": depth > 10}


def tree(table: Table, depth: int, bins: int = 32, **more: Any) -> Ours:
    learner = "dtree_spark.CARTRegressor" if table.regression else CART
    return Ours(table, learner, {"maxDepth": depth, "maxBins": bins, "prune": "none", **more})


def mllib(table: Table, depth: int, bins: int = 32) -> Assembled:
    learner = "pyspark.ml.regression.DecisionTreeRegressor" if table.regression else MLLIB_TREE
    return Assembled(table, learner, tuned(depth, bins))


def trees(table: Table, depth: int, bins: int = 32) -> tuple[Side, Side]:
    """MLlib needs at least as many bins as a column has categories."""
    return tree(table, depth, bins), mllib(table, depth, bins)


def forests(table: Table, depth: int, bins: int) -> tuple[Side, Side]:
    ours = {"maxDepth": depth, "maxBins": bins, "numTrees": 20}
    module, kind = (
        ("regression", "Regressor") if table.regression else ("classification", "Classifier")
    )
    peer = Assembled(table, f"pyspark.ml.{module}.RandomForest{kind}", tuned(depth, bins) | ours)
    return Ours(table, f"dtree_spark.Forest{kind}", ours), peer


DEPTH_10, MLLIB_10 = trees(NUMERIC, 10)
IN_TASKS = DEPTH_10.but(localMemoryInMB=100)  # too little for the driver to take the table
TENFOLD = tree(numeric(40_000_000), 10)
AIRLINE_FORESTS = forests(AIRLINE, 10, 255)
HUGE_FOREST = Ours(numeric(1_000_000), "dtree_spark.ForestClassifier", {"maxDepth": 20})
HUGE_FOREST_LIFE = [HUGE_FOREST, Reloading.of(HUGE_FOREST), Scoring.of(HUGE_FOREST)]
ONE_XGBOOST_TREE = {"n_estimators": 1, "max_depth": 10, "max_bin": 32, "learning_rate": 1.0}
OUR_FLAGS = {"label": "label", "max-depth": 10, "max-bins": 32, "prune": "none"}
OUR_JOB = TrainingJob(NUMERIC, "dtree_spark", OUR_FLAGS | {"drop": "target,customer"})
MLLIB_JOB = TrainingJob(NUMERIC, "pyspark", tuned(10))
CSV_JOBS = (
    TrainingJob(numeric(2_400_000), "dtree_spark", OUR_FLAGS, from_csv=True),
    TrainingJob(numeric(2_400_000), "pyspark", tuned(10), from_csv=True),
)
FIRST, MLLIB_FIRST = (
    FirstFit(NUMERIC, CART, DEPTH_10.settings),
    FirstFit(NUMERIC, MLLIB_TREE, tuned(10)),
)
GRID: dict[str, list[Any]] = {"maxDepth": [4, 8, 12], "impurity": ["gini", "entropy"]}
TUNED = Tuned(numeric(500_000), CART, {"maxBins": 32, "prune": "none"}, GRID)
MLLIB_TUNED = CrossValidated(numeric(500_000), MLLIB_TREE, {"maxBins": 32}, GRID)
# LightGBM's forest samples without replacement, and draws about as many features at a node.
LIGHTGBM_FOREST = {
    "boosting_type": "rf", "n_estimators": 20, "max_depth": 12, "num_leaves": 4096, "verbose": -1,
    "subsample": 0.632, "subsample_freq": 1, "feature_fraction_bynode": 6 / 28, "n_jobs": -1,
}  # fmt: skip
IN_MEMORY = (
    FromPandas(numeric(1_000_000), CART, {"maxDepth": 18, "prune": "none"}),
    ScikitLearn(numeric(1_000_000), "sklearn.tree.DecisionTreeClassifier", {"max_depth": 18}),
)

BOOSTING = "dtree_spark.GradientBoostingClassifier"
# Every side grows all its trees on all the rows and features.
EVERY_ROUND = {"earlyStoppingRounds": 0, "featureSubsetStrategy": "all"}
HUNDRED = {"numTrees": 100, "maxDepth": 6} | EVERY_ROUND
PEERS_HUNDRED = {"n_estimators": 100, "max_depth": 6, "learning_rate": 0.1}
LIGHTGBM = "lightgbm.LGBMClassifier", PEERS_HUNDRED | {"num_leaves": 64, "verbose": -1}
XGBOOST = "xgboost.XGBClassifier", PEERS_HUNDRED | {"enable_categorical": True}
ON_SPARK = XGBoost(NUMERIC, "xgboost.spark.SparkXGBClassifier", PEERS_HUNDRED)
MLLIB_GBT = Assembled(numeric(500_000), "pyspark.ml.classification.GBTClassifier")
BOOSTED_2M, BOOSTED_FLIGHTS = (
    FromPandas(t, BOOSTING, HUNDRED) for t in (numeric(2_000_000), AIRLINE)
)
SCORED = (
    FromPandas(numeric(1_000_000), BOOSTING, HUNDRED),
    ScikitLearn(numeric(1_000_000), *LIGHTGBM),
)
EXPLAINED = Explaining.of(FromPandas(numeric(100_000), BOOSTING, HUNDRED))
FOR_SHAP = ScikitLearn(
    EXPLAINED.table,
    "sklearn.ensemble.HistGradientBoostingClassifier",
    {"max_iter": 100, "max_depth": 6, "max_leaf_nodes": 64, "early_stopping": False},
)
TWENTY = Ours(numeric(500_000), BOOSTING, {"numTrees": 20, "maxDepth": 5} | EVERY_ROUND)

# Python workers are reused, so their memory is measured before any peer has run in them.
# fmt: off
WORKLOADS: list[Race | Cost] = [
    Race("depth-5", "Numeric 4M, depth 5, 32 bins", *trees(NUMERIC, 5)),
    Race("depth-10", "Numeric 4M, depth 10, 32 bins", DEPTH_10, MLLIB_10),
    Race("bins-255", "Numeric 4M, depth 10, 255 bins", *trees(NUMERIC, 10, 255)),
    Race("depth-18", "Numeric 4M, depth 18, 32 bins", *trees(NUMERIC, 18)),
    Race("by-levels", "Numeric 4M, depth 10, `localMemoryInMB=0`",
         DEPTH_10.but(localMemoryInMB=0), MLLIB_10),
    Race("in-tasks", "Numeric 4M, depth 10, in tasks (`localMemoryInMB=100`)", IN_TASKS, MLLIB_10),
    Race("jvm-10", "Numeric 4M with a computed column, depth 10", *trees(COMPUTED, 10)),
    Race("jvm-18", "Numeric 4M with a computed column, depth 18", *trees(COMPUTED, 18)),
    Race("join", "Numeric 4M behind a join, depth 10", *trees(JOINED, 10)),
    Race("defaults", "Numeric 4M, default settings, against depth 10",
         Ours(NUMERIC, CART), MLLIB_10),
    Race("regression", "Numeric 4M, regression, depth 10", *trees(TARGETS, 10)),
    Race("scoring", "Scoring numeric 4M on Spark, depth 10",
         Scoring.of(DEPTH_10), Scoring.of(MLLIB_10)),
    Race("small", "Numeric 100k, depth 5", *trees(numeric(100_000), 5)),
    Race("airline", "airline_delays_3m, depth 10", *trees(AIRLINE, 10, 255)),
    Race("airline-cart", "airline_delays_3m, default CART, against depth 10",
         Ours(AIRLINE, CART), mllib(AIRLINE, 10, 255)),
    Race("airline-c45", "airline_delays_3m, default C4.5, against depth 10",
         Ours(AIRLINE, C45), mllib(AIRLINE, 10, 255)),
    Race("census", "census_income_kdd, depth 10", *trees(CENSUS, 10, 64)),
    Race("kdd99", "kdd99_10pct, depth 12", *trees(KDD99, 12, 80)),
    Race("forest-airline", "Forest of 20, airline, depth 10", *AIRLINE_FORESTS),
    Race("forest-scoring", "Scoring airline with that forest",
         Scoring.of(AIRLINE_FORESTS[0]), Scoring.of(AIRLINE_FORESTS[1])),
    Race("forest-census", "Forest of 20, census, depth 12", *forests(CENSUS, 12, 64)),
    Race("wide", "Wide 200k x 1,000, depth 8", *trees(WIDE, 8)),
    Race("sparse", "Sparse 50k x 10,000, 0.2% non-zero, depth 8",
         *trees(SPARSE_FOR_MLLIB, 8)),
    Race("sparse-defaults", "Sparse 50k x 10,000, default settings, against depth 10",
         Ours(SPARSE_FOR_MLLIB, CART), mllib(SPARSE_FOR_MLLIB, 10)),
    Race("cross-validator", "`CrossValidator`, 6 settings x 3 folds, numeric 500k",
         replace(TUNED, by_pyspark=True), MLLIB_TUNED),
    Race("tune", "`tune` on the same, against `CrossValidator`", TUNED, MLLIB_TUNED),
    Race("vectors", "Numeric 4M as cached vectors, depth 10, through `dtree_spark.ml`",
         FromVectors(NUMERIC, "dtree_spark.ml.DecisionTreeClassifier", {"maxDepth": 10}),
         FromVectors(NUMERIC, MLLIB_TREE, tuned(10))),

    Cost("cache", "Cached bytes a cell, numeric 4M, 255 bins",
         [tree(NUMERIC, 3, 255, localMemoryInMB=0)], rows.bytes_per_cell),
    Cost("cache-sparse", "Cached bytes a non-zero cell, sparse 1M x 10,000",
         [tree(SPARSE, 3, localMemoryInMB=0)], rows.bytes_per_cell),
    Cost("worker", "MB in a Python worker: numeric 8M at depth 18; with defaults; airline's C4.5",
         [tree(numeric(8_000_000), 18), Ours(numeric(8_000_000), CART),
          Ours(AIRLINE, C45, {"localMemoryInMB": 32})], rows.worker_mb, once=True),
    Cost("worker-gaps", "MB in a Python worker: C4.5 of depth 8 on numeric 1M, half missing",
         [Ours(GAPPY, C45, {"maxDepth": 8, "localMemoryInMB": 32})], rows.worker_mb, once=True),
    Cost("partitions", "Time with four times the partitions",
         [DEPTH_10, Repartitioned(NUMERIC, CART, DEPTH_10.settings)], rows.time_ratio),
    Cost("folds", "Time of ten folds, in default CART fits on airline",
         [Ours(AIRLINE, CART), Folds(AIRLINE, CART)], rows.time_ratio),
    Cost("40m-time", "Time with ten times the rows", [DEPTH_10, TENFOLD], rows.time_ratio),
    Cost("40m-tasks", "The same, from a fit in tasks", [IN_TASKS, TENFOLD], rows.time_ratio),
    Cost("40m-cache", "Cached bytes a cell, numeric 40M", [TENFOLD], rows.bytes_per_cell),
    Cost("40m-worker", "MB in a Python worker: 4M rows; 40M",
         [IN_TASKS, TENFOLD], rows.worker_mb),
    Cost("40m-driver", "More MB in the Python driver with ten times the rows",
         [IN_TASKS, TENFOLD], rows.driver_mb),
    Cost("huge-worker", "MB in a Python worker, 100 trees of depth 20 on 1M rows: train; save and "
         "load; score", HUGE_FOREST_LIFE, rows.worker_mb, once=True),
    Cost("huge-driver", "MB by which the Python driver grows meanwhile",
         HUGE_FOREST_LIFE, rows.driver_growth_mb, once=True),

    Race("xgboost", "Numeric 4M, depth 10, 32 bins, one tree", DEPTH_10,
         XGBoost(NUMERIC, "xgboost.spark.SparkXGBClassifier", ONE_XGBOOST_TREE)),
    Race("boosting", "Boosting, numeric 500k, 20 trees of depth 5", TWENTY, MLLIB_GBT),
    Race("boosting-dropin", "The same through `dtree_spark.ml`",
         replace(MLLIB_GBT, learner="dtree_spark.ml.GBTClassifier"), MLLIB_GBT),
    Race("boosting-scoring", "Scoring those rows with the native model",
         Scoring.of(TWENTY), Scoring.of(MLLIB_GBT)),
    Cost("boosting-rounds", "Time with ten times the rounds",
         [TWENTY, TWENTY.but(numTrees=200)], rows.time_ratio),
    Race("boosting-4m", "Boosting, numeric 4M, 100 trees of depth 6",
         Ours(NUMERIC, BOOSTING, HUNDRED), ON_SPARK),
    Race("boosting-by-levels", "The same, `localMemoryInMB=0`",
         Ours(NUMERIC, BOOSTING, HUNDRED | {"localMemoryInMB": 0}), ON_SPARK, once=True),
    Race("boosting-lightgbm", "100 trees of depth 6, numeric 2M from pandas",
         BOOSTED_2M, ScikitLearn(BOOSTED_2M.table, *LIGHTGBM)),
    Race("boosting-xgboost", "The same", BOOSTED_2M, ScikitLearn(BOOSTED_2M.table, *XGBOOST)),
    Race("flights-lightgbm", "100 trees of depth 6, airline from pandas",
         BOOSTED_FLIGHTS, ScikitLearn(AIRLINE, *LIGHTGBM)),
    Race("flights-xgboost", "The same", BOOSTED_FLIGHTS, ScikitLearn(AIRLINE, *XGBOOST)),
    Race("boosting-predict", "`predictor.predict`, 1M rows, 100 boosted trees",
         PredictingAll.of(SCORED[0]), PredictingAll.of(SCORED[1])),
    Race("contributions", "`predictor.contributions`, 100k rows, 100 trees of depth 6",
         EXPLAINED, Explaining.of(ScikitLearn(EXPLAINED.table, *LIGHTGBM))),
    Race("contributions-shap", "The same",
         EXPLAINED, Explaining(EXPLAINED.table, "shap.TreeExplainer", fitted=FOR_SHAP)),
    Race("points", "500k cached LabeledPoints through `dtree_spark.mllib`, depth 18",
         FromPoints(numeric(500_000), "dtree_spark.mllib.DecisionTree", {"maxDepth": 18}),
         FromPoints(numeric(500_000), "pyspark.mllib.tree.DecisionTree", {"maxDepth": 18})),
    Race("first-fit", "First fit, numeric 4M with a filter, depth 10, kernels cached",
         FIRST, MLLIB_FIRST),
    Race("first-fit-cold", "First fit, the same, on a new host",
         replace(FIRST, compiled=False), MLLIB_FIRST),
    Race("process", "Whole process, numeric 4M, depth 10, kernels cached",
         OUR_JOB, MLLIB_JOB),
    Race("process-cold", "Whole process, numeric 4M, depth 10, on a new host",
         replace(OUR_JOB, compiled=False), MLLIB_JOB),
    Race("process-csv", "Whole process from 1 GB of CSV, numeric 2.4M, depth 10", *CSV_JOBS),
    Race("weka", "C4.5 on adult, from pandas",
         FromPandas(ADULT, C45), Weka(ADULT, "weka.classifiers.trees.J48")),
    Race("pandas", "CART on numeric 1M from pandas, depth 18", *IN_MEMORY),
    Race("pandas-forest", "Forest of 20 on numeric 2M from pandas, depth 12",
         FromPandas(numeric(2_000_000), "dtree_spark.ForestClassifier",
                    {"numTrees": 20, "maxDepth": 12}),
         ScikitLearn(numeric(2_000_000), "lightgbm.LGBMClassifier", LIGHTGBM_FOREST)),
    Race("pandas-housing", "Default regression forest on california_housing, from pandas",
         FromPandas(HOUSING, "dtree_spark.ForestRegressor"),
         ScikitLearn(HOUSING, "sklearn.ensemble.RandomForestRegressor", {"n_jobs": -1})),
    Race("pandas-classes", "CART on numeric 100k with 1,000 classes from pandas, depth 12",
         FromPandas(GRADED, CART, {"maxDepth": 12, "prune": "none"}),
         ScikitLearn(GRADED, "sklearn.tree.DecisionTreeClassifier", {"max_depth": 12})),
    Race("predict", "`predictor.predict`, 1M rows",
         PredictingAll.of(IN_MEMORY[0]), PredictingAll.of(IN_MEMORY[1])),
    Race("predict-one", f"`predictor.predict`, one dict, {SINGLE_ROWS:,} times",
         PredictingEach.of(IN_MEMORY[0]), PredictingEach.of(IN_MEMORY[1])),
]
# fmt: on
