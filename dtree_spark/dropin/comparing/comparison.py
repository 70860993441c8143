"""Trains MLlib, the drop-in and the native algorithms on one split of a table."""

import contextlib
import logging
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml import classification, regression
from pyspark.sql import DataFrame, functions

from dtree_spark import ml
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.sample import WHOLE_ROWS
from dtree_spark.dropin.comparing.difference import first_difference
from dtree_spark.dropin.comparing.preparation import Preparation
from dtree_spark.dropin.preset import BoostingPreset
from dtree_spark.dropin.saving.writing import MLLIB_DEPTH
from dtree_spark.evaluation.metrics import Outcome
from dtree_spark.learn.warm_up import filter_log
from dtree_spark.model.columns import Column
from dtree_spark.settings.algorithms import ALGORITHMS
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark import failures
from dtree_spark.spark.dataframes import schema
from dtree_spark.spark.estimators import estimator_for
from dtree_spark.spark.evaluation import sum_outcomes
from dtree_spark.spark.fitted import TreeModel

log = logging.getLogger("dtree_spark")
COLUMNS = (
    "task", "labelCol", "featureCols", "dropCols", "categoricalCols", "featuresCol",
    "categoricalFeaturesInfo", "weightCol",
)  # fmt: skip
# What both sides are given, with MLlib's defaults.
TREE = {"impurity": None, "maxDepth": 5, "maxBins": 32, "minInstancesPerNode": 1, "minInfoGain": 0}
FOREST = {"numTrees": 20, "featureSubsetStrategy": "auto", "subsamplingRate": 1, "bootstrap": True}
BOOSTING = {"numTrees": 20, "stepSize": 0.1, "featureSubsetStrategy": "all", "subsamplingRate": 1}
_WARM_UP_ROWS = 1.2 * WHOLE_ROWS  # enough to take the paths that a large table takes
_silence_log = partial(filter_log, lambda record: record.levelno >= logging.WARNING)
type Contenders = dict[str, Callable[[DataFrame], Any]]  # by name, how each is fitted


def compare(
    frame: DataFrame, settings: Settings, algorithm: str | None, test_fraction: float, repeats: int
) -> dict[str, Any]:
    """The results as JSON values. Without an `algorithm`, every kind of single tree takes part."""
    if (settings.maxDepth or 0) > MLLIB_DEPTH:
        raise DTreeError(f"MLlib grows no more than {MLLIB_DEPTH} levels.", "Lower maxDepth.")
    with contextlib.ExitStack() as cleanup, failures.explain_failures():
        train, test = (_cache(part, cleanup) for part in _split(frame, test_fraction, settings))
        rows, test_rows = train.count(), test.count()
        columns = {name: getattr(settings, name) for name in COLUMNS}
        with _silence_log():
            root = estimator_for(Settings.of(**columns, maxDepth=0, prune="none")).fit(train)
        preparation = Preparation.fit(train, root.predictor.model, settings.weightCol)
        shared = _shared_values(settings, algorithm, preparation, rows)
        contenders = _on_vectors(preparation, shared) | _native(settings, algorithm, shared)
        warm_up = train
        if rows > 2 * _WARM_UP_ROWS:
            warm_up = _cache(train.sample(_WARM_UP_ROWS / rows, settings.seed), cleanup)
        fitted, seconds = _race(contenders, warm_up, train, repeats)
        qualities = _qualities(test, preparation, fitted)
    results = [
        {"name": name, "fit_seconds": took, "speed_up": seconds[0] / took} | _size(model) | quality
        for name, model, took, quality in zip(contenders, fitted, seconds, qualities, strict=True)
    ]
    model, draws = preparation.model, _draws(shared, len(preparation.model.features))
    samples = rows > max(shared["maxBins"] ** 2, 10_000)
    texts = (tree.toDebugString for tree in fitted[:2])
    names = [column.name for column in model.features]
    return {
        "label": settings.labelCol,
        "task": settings.task,
        "training_rows": rows,
        "test_rows": test_rows,
        "settings": shared,
        "results": results,
        "mllib_samples": samples and any(c.categories is None for c in model.features),
        "random_draws": draws,
        "first_difference": None if draws else first_difference(next(texts), next(texts), names),
    }


def _boosts(shared: dict[str, Any]) -> bool:
    return "stepSize" in shared


def _draws(shared: dict[str, Any], width: int) -> bool:
    """Whether MLlib and the drop-in draw rows or features, each in its own way."""
    if not _boosts(shared):
        return "numTrees" in shared
    preset = BoostingPreset.from_mllib(**_for_mllib(shared))
    return preset.subsamplingRate < 1 or preset.drawn_features(width) < width


def _for_mllib(shared: dict[str, Any]) -> dict[str, Any]:
    values = dict(shared)
    if _boosts(shared):
        values["maxIter"] = values.pop("numTrees")
    if "featureSubsetStrategy" in values:
        values["featureSubsetStrategy"] = str(values["featureSubsetStrategy"])
    return values


def _split(frame: DataFrame, test_fraction: float, settings: Settings) -> list[DataFrame]:
    """Unlike `randomSplit`, this neither sorts the rows nor refuses a map among the columns."""
    drawn = schema.by_position(frame)[0].withColumn("draw", functions.rand(settings.seed))
    parts = (drawn.where(f"draw {sign} {test_fraction}") for sign in (">=", "<"))
    return [part.drop("draw").toDF(*frame.columns) for part in parts]


def _cache(frame: DataFrame, cleanup: contextlib.ExitStack) -> DataFrame:
    cleanup.callback(frame.unpersist)
    return frame.persist()


def _shared_values(
    settings: Settings, algorithm: str | None, preparation: Preparation, rows: int
) -> dict[str, Any]:
    is_ensemble = algorithm and "numTrees" in ALGORITHMS[algorithm].parameters
    defaults: dict[str, Any] = TREE | (FOREST if is_ensemble else {})
    if algorithm and ALGORITHMS[algorithm].by_gradients:
        defaults = TREE | BOOSTING
        if preparation.model.is_classifier and (count := len(preparation.classes)) > 2:
            raise DTreeError(
                f"MLlib's boosting takes two classes, and {settings.labelCol!r} has {count:,}.",
                "Compare forests, or use dtree-spark train.",
            )
    given = settings.given() | {"seed": settings.seed}
    shared: dict[str, Any] = {
        name: given.get(name, defaults.get(name)) for name in (*defaults, "seed")
    }
    needed = preparation.most_categories
    if needed > rows:
        raise DTreeError(
            f"MLlib refuses a column of {needed:,} categories in {rows:,} rows.", "Leave it out."
        )
    if needed > shared["maxBins"]:
        log.info(f"Raised the bins to {needed:,} for all, since MLlib needs one for each category")
        shared["maxBins"] = needed
    return {name: value for name, value in shared.items() if value is not None}


def _on_vectors(preparation: Preparation, shared: dict[str, Any]) -> Contenders:
    """MLlib and the drop-in, which differ in nothing but the import."""
    classifies = preparation.model.is_classifier
    name = "GBT" if _boosts(shared) else "RandomForest" if "numTrees" in shared else "DecisionTree"
    name += "Classifier" if classifies else "Regressor"
    values = _for_mllib(shared) | ({"weightCol": "weight"} if preparation.weight else {})

    def fit(module: Any, frame: DataFrame) -> Any:
        # Prepared anew, since that is a part of their time. The same rows give the same codes.
        prepared = Preparation.fit(frame, preparation.model, preparation.weight)
        return getattr(module, name)(**values).fit(prepared.training(frame))

    theirs = classification if classifies else regression
    return {"MLlib": partial(fit, theirs), "Drop-in": partial(fit, ml)}


def _native(settings: Settings, algorithm: str | None, shared: dict[str, Any]) -> Contenders:
    columns = {name: getattr(settings, name) for name in COLUMNS}
    trees = [r for r in ALGORITHMS.values() if "prune" in r.parameters and settings.task in r.tasks]
    records = [ALGORITHMS[algorithm]] if algorithm else trees
    contenders: Contenders = {}
    for record in records:
        values = shared | {"prune": "none", "maxBins": min(shared["maxBins"], 65_535)}
        if record.by_gradients:  # as many rounds as MLlib's, on as many rows
            values["earlyStoppingRounds"] = 0
        elif record.boosted:  # on stumps, unless a depth is asked for
            values |= {"maxDepth": settings.maxDepth, "stepSize": settings.value("stepSize")}
        values = {k: v for k, v in values.items() if Settings.applies(k, record, settings.task)}
        estimator = estimator_for(Settings.of(algorithm=record.name, **columns, **values))
        contenders[record.title] = estimator.fit
    if "numTrees" not in shared or _boosts(shared):
        usual = Settings.of(algorithm=records[0].name, seed=settings.seed, **columns)
        contenders[f"{records[0].title}, its defaults"] = estimator_for(usual).fit
    return contenders


def _race(
    contenders: Contenders, warm_up: DataFrame, train: DataFrame, repeats: int
) -> tuple[list[Any], list[float]]:
    """Each one's model and median time. All are warmed up first, and then take turns."""
    fitted: dict[str, Any] = {}
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for turn, frame in enumerate([warm_up, *[train] * repeats]):
        for name, fit in contenders.items():
            log.info(f"Timing {name}" if turn else f"Warming up {name}")
            started = time.perf_counter()
            try:
                with _silence_log():
                    fitted[name] = fit(frame)
            except Exception as error:
                if name != "MLlib" or failures.explain_failure(error):
                    raise
                raise _refusal(error) from None
            seconds[name].append(time.perf_counter() - started)
    return list(fitted.values()), [statistics.median(times[1:]) for times in seconds.values()]


def _refusal(error: Exception) -> DTreeError:
    lines = str(getattr(error, "java_exception", error)).strip().splitlines()
    return DTreeError(
        f"MLlib cannot train on this table: {lines[0][:400].rstrip('.')}.",
        "Change that to compare with it, or use dtree-spark train.",
    )


def _size(model: Any) -> dict[str, int]:
    if hasattr(model, "predictor"):
        return {"nodes": model.predictor.num_nodes, "depth": model.predictor.depth}
    trees = getattr(model, "trees", [model])
    return {"nodes": sum(t.numNodes for t in trees), "depth": max(t.depth for t in trees)}


def _qualities(
    test: DataFrame, preparation: Preparation, fitted: list[Any]
) -> list[dict[str, Any]]:
    """One pass scores the held-out rows with every model."""
    classifies, width = preparation.model.is_classifier, len(test.columns)
    kept = [f"c{place}" for place in range(width)]
    scored = preparation.assemble(test, keep=True)
    for model, name in zip(fitted, "ab", strict=False):
        unwanted = {"probabilityCol": "", "rawPredictionCol": ""} if classifies else {}
        scored = model.copy()._set(predictionCol=name, **unwanted).transform(scored)
        if classifies:
            classes = functions.array(*map(functions.lit, preparation.classes))
            scored = scored.withColumn(name, classes[functions.col(name).cast("int")])
    # The native models find their columns by name, so the others get names that no table has.
    added = [f"dtree-spark {place}" for place in range(len(fitted) + 2)]
    scored = scored.select(*kept, "truth", "weight", "a", "b").toDF(*test.columns, *added[:4])
    for model, name in zip(fitted[2:], added[4:], strict=True):
        scored = TreeModel(model.predictor, predictionCol=name, probabilityCol="").transform(scored)
    label = Column("", "string", tuple(preparation.classes)) if classifies else Column("")
    wanted = [
        f"CAST(`{name}` AS {'double' if at == 1 else label.type}) AS c{at}"
        for at, name in enumerate(added)
    ]

    def read(arrays: list[pa.Array]) -> list[Outcome]:
        """Each model's predictions, and then whether they are MLlib's."""
        truth, *guesses = map(label.encode, [arrays[0], *arrays[2:]])
        weights, no_shares = Column("").encode(arrays[1]), np.empty((len(truth), 0))
        agreeing = (2.0 - np.isclose(each, guesses[0], 1e-9, 0) for each in guesses)
        pairs = [
            *((truth, each) for each in guesses),
            *((np.ones(len(truth)), each) for each in agreeing),
        ]
        return [Outcome(*pair, no_shares, weights) for pair in pairs]

    labels = [label] * len(fitted) + [Column("", "boolean", (True, False))] * len(fitted)
    sums = sum_outcomes(scored.selectExpr(*wanted), labels, lambda batches: map(read, batches))
    name = "accuracy" if classifies else "rmse"
    if not sums.rows:
        return [{name: None, "agreement": None}] * len(fitted)
    first = sums.figures(labels)
    figures = [first, *first["other_labels"]]
    return [
        {name: own[name], "agreement": alike["accuracy"]}
        for own, alike in zip(figures, figures[len(fitted) :], strict=False)
    ]
