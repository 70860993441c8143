"""Seeded random tables with settings, and the ways of giving them to MLlib and to the drop-ins."""

import re
from typing import NamedTuple

import numpy as np
from pyspark.ml import classification, linalg, regression
from pyspark.mllib import linalg as old_linalg
from pyspark.mllib import tree as old_tree
from pyspark.mllib.regression import LabeledPoint
from pyspark.sql.types import StructType

from dtree_spark import ml, mllib

_SCHEMA = StructType().add("label", "double").add("w", "double").add("features", linalg.VectorUDT())


class Case(NamedTuple):
    matrix: np.ndarray
    labels: np.ndarray
    arities: dict[int, int]
    classes: int  # 0 for regression
    settings: dict
    sparse: bool = False
    weights: np.ndarray | None = None

    def vectors(self, module=linalg):
        if not self.sparse:
            return [module.DenseVector(row) for row in self.matrix]
        return [module.SparseVector(len(r), r.nonzero()[0], r[r != 0]) for r in self.matrix]

    def points(self):
        return list(map(LabeledPoint, self.labels, self.vectors(old_linalg), strict=True))

    def frame(self, spark):
        """Held in the JVM, so that MLlib's many passes start no Python worker."""
        weights = np.ones(len(self.labels)) if self.weights is None else self.weights
        rows = list(zip(self.labels.tolist(), weights.tolist(), self.vectors(), strict=True))
        frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, 1), _SCHEMA)
        frame = frame.localCheckpoint()
        nominal = [{"idx": index, "num_vals": arity} for index, arity in self.arities.items()]
        attributes = {"nominal": nominal} if nominal else {}
        described = {"ml_attr": {"num_attrs": self.matrix.shape[1], "attrs": attributes}}
        frame = frame.withMetadata("features", described)
        if self.classes:
            nominal = {"ml_attr": {"type": "nominal", "num_vals": self.classes}}
            frame = frame.withMetadata("label", nominal)
        return frame

    def estimators(self, name="DecisionTree", **more):
        """MLlib's, then ours."""
        module = classification if self.classes else regression
        name += "Classifier" if self.classes else "Regressor"
        settings = self.settings | ({} if self.weights is None else {"weightCol": "w"}) | more
        return getattr(module, name)(**settings), getattr(ml, name)(**settings)

    def train(self, trainer, data, **more):
        if self.classes:
            return trainer.trainClassifier(data, self.classes, self.arities, **self.settings | more)
        return trainer.trainRegressor(data, self.arities, **self.settings | more)

    def trained_on_points(self, spark):
        """MLlib's model, then ours."""
        points = spark.sparkContext.parallelize(self.points(), 2)
        return self.train(old_tree.DecisionTree, points), self.train(mllib.DecisionTree, points)


def random_case(seed, rows=None):
    random = np.random.default_rng(seed)
    rows = rows or int(random.choice([12, 40, 150, 600, 2500]))
    width, bins = int(random.integers(1, 9)), int(random.choice([2, 4, 8, 16, 32, 32, 100]))
    categorical_share, sparse = random.choice([0, 0.4, 0.4, 1]), random.random() < 0.3
    matrix, arities, signal = np.empty((rows, width)), {}, np.zeros(rows)
    for index in range(width):
        if random.random() < categorical_share:
            arities[index] = arity = int(random.integers(2, min(bins, rows, 12) + 1))
            column = random.choice(arity, rows, p=random.dirichlet(np.ones(arity)))
            effect = random.normal(size=arity)[column]
        else:
            effect = random.normal(size=rows)
            column = effect.round(random.choice([0, 1, 12])) * random.choice([1, 1, 1e-5, 1e8])
        matrix[:, index] = column * (random.random(rows) < (0.3 if sparse else 1))
        signal += effect * (matrix[:, index] != 0) * random.normal()
    signal += random.normal(size=rows) * random.choice([0, 0.3, 1.5])
    impurity = ("gini", "entropy", "variance")[seed % 3]
    classes = 0 if impurity == "variance" else int(random.integers(2, 6))
    if classes:
        labels = np.quantile(signal, np.sort(random.random(classes - 1))).searchsorted(signal)
    else:
        labels = np.rint(signal * random.choice([1, 10, 1000])) + random.choice([0, 0, 500])
    settings = {
        "impurity": impurity,
        "maxDepth": int(random.choice([0, 1, 3, 5, 5, 8, 8, 12, 30])),
        "maxBins": bins,
        "minInstancesPerNode": int(random.choice([1, 1, 2, 7])),
        "minInfoGain": float(random.choice([0, 0, 0, 0.01, 0.05])),
    }
    return Case(matrix, labels.astype(float), arities, classes, settings, sparse)


def body(model):
    """`toDebugString` below the header, with each set of categories in ascending order."""
    text = model.toDebugString
    lines = (text() if callable(text) else text).partition("\n")[2]
    return re.sub(
        r"\{(.*?)\}", lambda found: str(sorted(map(float, found[1].split(",")))), lines
    ).splitlines()


def mixed_case(classes):
    """Two ordered features, and categorical ones of few and of many categories."""
    random = np.random.default_rng(classes)
    matrix = np.c_[random.normal(size=(300, 2)).round(1), random.integers(0, [4, 9], (300, 2))]
    signal = matrix[:, 0] + 2 * (matrix[:, 2] == 1) + matrix[:, 3] % 3 + random.normal(size=300)
    labels = np.linspace(-1, 4, classes + 1)[1:-1].searchsorted(signal) if classes else signal
    return Case(matrix, np.rint(labels) + 0.0, {2: 4, 3: 9}, classes, {"maxDepth": 5})


def strange_rows(case):
    """The case's rows, with NaN and with categories that are out of range or fractional."""
    random, shape = np.random.default_rng(0), case.matrix.shape
    strays = random.choice([np.nan, -1, 0.5, 99], shape)
    return case._replace(matrix=np.where(random.random(shape) < 0.2, strays, case.matrix))


def assert_same_outputs(theirs, ours, frame):
    expected, found = (model.transform(frame).drop("features") for model in (theirs, ours))
    assert found.dtypes == expected.dtypes
    for name in {"rawPrediction", "probability"} & {*found.columns}:
        assert found.schema[name].metadata == expected.schema[name].metadata
    expected, found = ([np.hstack(row) for row in each.collect()] for each in (expected, found))
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
