"""Seeded random tables, and a short way to fit one."""

import numpy as np
import pandas as pd

from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import Training
from dtree_spark.model.saving import file
from dtree_spark.predictor import Predictor
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark.estimators import estimator_for

CATEGORICAL = {"colour", "flag", "shop"}


def fit(frame, algorithm="cart", **settings):
    """A pandas DataFrame's unpruned tree."""
    settings = Settings.of(algorithm=algorithm, **{"prune": "none"} | settings)
    return Predictor(Training(FrameSource.from_pandas(frame), settings).model())


def estimator(algorithm="cart", **settings):
    return estimator_for(Settings.of(algorithm=algorithm, **{"prune": "none"} | settings))


def saved(fitted):
    """The bytes that a predictor, or a Spark model's, would save."""
    return file.dumps(getattr(fitted, "predictor", fitted).model)


def random_table(seed, rows, classes=2, missing=0.0, shops=5):
    """Few distinct values, so that ties are common. With 0 classes the label is a number."""
    random = np.random.default_rng(seed)
    shop = random.integers(shops, size=rows)
    frame = pd.DataFrame(
        {
            "coarse": random.integers(4, size=rows) * 0.5,
            "colour": random.choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1]),
            "fine": random.normal(size=rows).round(1) + 0.0,
            "flag": random.random(rows) < 0.3,
            "shop": np.char.add("s", shop.astype(str)),
        }
    )
    signal = frame.fine * (frame.coarse - 0.6) + frame.flag + random.normal(size=shops)[shop]
    signal += (frame.colour == "green") + random.normal(size=rows) / 2
    for name in frame if missing else ():
        kind = object if name in CATEGORICAL else float
        frame[name] = frame[name].astype(kind).where(random.random(rows) >= missing, None)
    label = "c" + (signal.rank() * classes // (rows + 1)).astype(int).astype(str)
    return frame.assign(label=label if classes else signal.round(2))


def large_table(rows, regression=False):
    """Adds columns of distinct numbers, whose bins hang on the sample, and whose sums round."""
    random = np.random.default_rng(rows)
    frame = random_table(rows, rows, classes=0, missing=0.05, shops=30)
    frame["wide"], frame["w"] = random.standard_cauchy(rows), random.lognormal(size=rows)
    target = frame.pop("label") + 2 * np.tanh(frame.wide)
    return frame.assign(label=target if regression else np.digitize(target, [-0.5, 1.5]))
