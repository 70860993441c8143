"""Rows for the other estimators, features and commands, on tables that nothing was tuned to.

The peer is the nearest thing that MLlib has.
"""

from collections.abc import Iterator
from dataclasses import replace

from bench import rows
from bench.local_sides import FromPolars, ScikitLearn
from bench.processes import Python, ScoringJob
from bench.rows import Cost, Race
from bench.sides import Assembled, CrossValidated, Folds, FromVectors, Gains, Ours, Side
from bench.tables import WEIGHT, Mixed
from bench.uses import Exporting, PredictingFolded, Reading, Reasons, Reloading, Scoring, Testing
from bench.workloads import (
    BOOSTING,
    C45,
    CART,
    HUNDRED,
    LIGHTGBM,
    MLLIB_JOB,
    MLLIB_TREE,
    OUR_JOB,
    TWENTY,
    forests,
    mllib,
    numeric,
    tree,
    trees,
    tuned,
)

SIZES = {"20k": 20_000, "1M": 1_000_000}
PRUNINGS = ["auto", "error-based", "pessimistic", "reduced-error", "minimum-error"]
_COMMAND = ("-m", "dtree_spark.cli")
_ONLY_READING = (
    "import dtree_spark, pyspark.sql; spark = pyspark.sql.SparkSession.builder.getOrCreate(); "
    "dtree_spark.read_table(spark, 'example:weather').collect()"
)


def _pairs(count: int) -> Iterator[tuple[str, str, Side, Side]]:
    plain, holes = Mixed.keeping(count), Mixed.keeping(count, "label", *Mixed.HOLES)
    ours, peer = trees(plain, 10)
    deep = {"maxDepth": 10}
    yield "cart", "CART, depth 10", ours, peer
    yield "pruned", "CART pruned by `auto`, depth 10", Ours(plain, CART, deep), peer
    yield "id3", "ID3, depth 4", Ours(plain, "dtree_spark.ID3Classifier", {"maxDepth": 4}), peer
    yield "c45", "C4.5, missing values, depth 10", Ours(holes, C45, deep), mllib(holes, 10)
    yield "classes", "100 classes, depth 10", *trees(Mixed.keeping(count, "grade"), 10)
    shops = Mixed.keeping(count, "label", "shop")
    named = [f"{kind}{at}" for kind in ("amount", "count") for at in range(6)]
    named += [*(f"kind{at}" for at in range(4)), "shop"]  # or it might be taken for an identifier
    by_name = tree(shops, 2, featureCols=named)
    yield "categories", "Up to 50,000 categories, depth 2", by_name, mllib(shops, 2, 50_001)
    weighted, peer_weighted = trees(Mixed.keeping(count, "label", WEIGHT), 10)
    by_weight = weighted.but(weightCol=WEIGHT), peer_weighted.but(weightCol=WEIGHT)
    yield "weights", "Weights, depth 10", *by_weight
    regressors = forests(Mixed.keeping(count, "target"), 8, 32)
    yield "regression-forest", "Regression forest of 20, depth 8", *regressors
    boosted = Ours(plain, "dtree_spark.AdaBoostClassifier", {"numTrees": 20})
    stumps = {"maxIter": 20, "maxDepth": 1}
    gradient = Assembled(plain, "pyspark.ml.classification.GBTClassifier", stumps)
    yield "adaboost", "AdaBoost against gradient boosting, 20 stumps", boosted, gradient
    twenty = Ours(plain, BOOSTING, TWENTY.settings), replace(gradient, settings={})
    yield "boosting", "20 boosted trees of depth 5", *twenty
    yield (
        "rules",
        "A rule set, against depth 10",
        Ours(plain, "dtree_spark.RuleSetClassifier"),
        peer,
    )
    reasoned = Reasons.of(ours), Scoring.of(peer)
    yield "reasons", "`transform` with reasons, against MLlib's without", *reasoned
    folded = PredictingFolded(plain, "dtree_spark.ml.to_predictor", fitted=peer), Scoring.of(peer)
    yield "folded", "MLlib's pipeline through `to_predictor`, against its `transform`", *folded
    arrays = {"n_estimators": 100, "max_depth": 6, "max_features": None, "n_iter_no_change": None}
    lightgbm = ScikitLearn(plain, *LIGHTGBM)
    scikit = ScikitLearn(plain, "dtree_spark.sklearn.GradientBoostingClassifier", arrays)
    yield "sklearn", "100 boosted trees through `dtree_spark.sklearn`", scikit, lightgbm
    yield "polars", "100 boosted trees from Polars", FromPolars(plain, BOOSTING, HUNDRED), lightgbm
    folds = Folds(plain, CART, ours.settings, 3), CrossValidated(plain, MLLIB_TREE, tuned(10))
    yield "folds", "Three folds against `CrossValidator`", *folds
    yield "transform", "`transform`", Scoring.of(ours), Scoring.of(peer)
    yield "evaluate", "`evaluate`", Testing.of(ours), Testing.of(peer)
    yield "reload", "Saving and loading", Reloading.of(ours), Reloading.of(peer)
    yield "gains", "`gains` against a stump", Gains(plain, "dtree_spark.gains"), mllib(plain, 1)


def _numeric_pairs(count: int) -> Iterator[tuple[str, str, Side, Side]]:
    table, forest = numeric(count), {"maxDepth": 8, "numTrees": 20}
    ours = FromVectors(table, "dtree_spark.ml.RandomForestClassifier", forest)
    peer = replace(ours, learner="pyspark.ml.classification.RandomForestClassifier")
    yield "dropin-forest", "Drop-in forest of 20, depth 8", ours, peer
    yield "dropin-transform", "Its `transform`", Scoring.of(ours), Scoring.of(peer)
    scikit = ScikitLearn(table, "dtree_spark.sklearn.CARTClassifier", {"max_depth": 12})
    theirs = replace(scikit, learner="sklearn.tree.DecisionTreeClassifier")
    yield "sklearn-tree", "`dtree_spark.sklearn`, depth 12", scikit.but(prune="none"), theirs
    native, spark = trees(table, 10)
    yield "predict-job", "Whole process, `predict`", ScoringJob.of(native), ScoringJob.of(spark)


def _python(*arguments: str, fitted: Side | None = None, compiled: bool = True) -> Python:
    table = numeric(SIZES["20k"])
    return Python(table, "dtree_spark", fitted=fitted, compiled=compiled, arguments=arguments)


def _races() -> Iterator[Race]:
    for kind, pairs in (("mixed", _pairs), ("numeric", _numeric_pairs)):
        for size, count in SIZES.items():
            for name, title, ours, peer in pairs(count):
                names = f"{name}-{size.lower()}", f"{title}; {kind} {size}"
                yield Race(*names, ours, peer, once=isinstance(ours, ScoringJob))


_LARGE = tree(Mixed.keeping(SIZES["1M"]), 14)
_OUR_JOB, _MLLIB_JOB = (replace(job, table=numeric(SIZES["20k"])) for job in (OUR_JOB, MLLIB_JOB))
_TEXT = Reading(Mixed.keeping(6_500_000), "dtree_spark.read_table")
# fmt: off
FEATURES: list[Race | Cost] = [
    Race("train-job-20k", "Whole process, `train`; numeric 20k", _OUR_JOB, _MLLIB_JOB, once=True),
    Race("read-csv", "Reading and typing 1 GB of CSV; mixed 6.5M",
         _TEXT, replace(_TEXT, learner="pyspark.sql.DataFrameReader")),
    Cost("read-csv-growth", "Time for 1 GB of CSV, in times that for a tenth",
         [replace(_TEXT, table=Mixed.keeping(650_000)), _TEXT], rows.time_ratio),
    Cost("prunings", f"Time of the slowest pruning, in unpruned fits: none, {', '.join(PRUNINGS)}",
         [_LARGE, *(_LARGE.but(prune=method) for method in PRUNINGS)], rows.slowest_ratio),
    Cost("exports", "Seconds to export 100 boosted trees: SQL; ONNX; PMML",
         [Exporting.of(FromPolars(Mixed.keeping(SIZES["20k"]), BOOSTING, HUNDRED)).but(format=each)
          for each in ("sql", "onnx", "pmml")], rows.slowest),
    Cost("start", "Seconds for `--help`; for `show`",
         [_python(*_COMMAND, "--help"),
          _python(*_COMMAND, "show", "MODEL", fitted=tree(numeric(SIZES["20k"]), 10))],
         rows.slowest),
    Cost("first-example", "Seconds for the first example, not compiled, beyond reading its table",
         [_python("-c", _ONLY_READING),
          _python(*_COMMAND, "train", "example:weather", "--algorithm=c45", compiled=False)],
         rows.more_seconds, once=True),
    *_races(),
]
# fmt: on
