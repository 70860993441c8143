"""Held-out quality on public tables, beside scikit-learn's forest and MLlib's.

    python jobs/accuracy.py FOLDER [TABLE ...]

FOLDER holds the tables as Parquet. Every fifth row is held out.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bench.inputs import Inputs
from bench.tables import HELD_OUT, TRAINING, Real
from bench.workloads import ADULT, AIRLINE, CENSUS, KDD99, forests
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import Training
from dtree_spark.predictor import Predictor
from dtree_spark.settings.parameters import Settings

TABLES = [
    ADULT,
    Real("bank_marketing", label="y"),
    Real("skin", label="skin"),
    Real("diabetes_130_hospitals", label="readmitted", dropped=("encounter_id", "patient_nbr")),
    CENSUS,
    KDD99,
    AIRLINE,
    Real("diamonds", label="price", regression=True),
    Real(
        "california_housing", label="median_house_value", regression=True, holes=("total_bedrooms",)
    ),
]
_MOST_ROWS = 400_000  # for default forests: scikit-learn's takes 2 GB for so many
_SEEDS = (1, 2, 3)


def quality(table: Real, truth: Any, predicted: Any, shares: Any) -> list[float]:
    """R2, or accuracy and, for two classes, AUC."""
    if table.regression:
        return [r2_score(truth, predicted)]
    # MLlib has a share for class 0 also where the labels are 1 and 2.
    auc = [roc_auc_score(truth, shares[:, -1])] if len(set(truth)) == 2 else []
    return [accuracy_score(truth, predicted), *auc]


def quality_of(model: Any, table: Real, rows: pd.DataFrame) -> list[float]:
    features = rows.drop(columns=table.label)
    shares = None if table.regression else model.predict_proba(features)
    return quality(table, rows[table.label], model.predict(features), shares)


def cell(*runs: list[float]) -> str:
    return " / ".join(f"{figure:.4f}" for figure in np.mean(runs, axis=0))


def with_defaults(table: Real, training: pd.DataFrame, held: pd.DataFrame) -> list[str]:
    def ours(algorithm: str, rows: pd.DataFrame) -> Predictor:
        task = "regression" if table.regression else "classification"
        settings = Settings.of(algorithm=algorithm, task=task, labelCol=table.label)
        return Predictor(Training(FrameSource.from_pandas(rows), settings).model())

    tree, fewer = ours("cart", training), training[:: -(-len(training) // _MOST_ROWS)]
    cells = [cell(quality_of(tree, table, held)), f"{tree.num_leaves:,}"]
    cells.append(cell(quality_of(ours("forest", fewer), table, held)))
    numbers = pd.concat([fewer, held])
    for text in numbers.drop(columns=table.label).select_dtypes(["object", "str"]):
        numbers[text] = numbers[text].astype("category").cat.codes
    kind = RandomForestRegressor if table.regression else RandomForestClassifier
    known, forest = numbers[: len(fewer)], kind(random_state=0, n_jobs=-1)
    forest.fit(known.drop(columns=table.label), known[table.label])
    return [*cells, cell(quality_of(forest, table, numbers[len(fewer) :]))]


def beside_mllib(table: Real, training: Inputs, held: Inputs) -> list[str]:
    """MLlib needs a bin for each category, and one for those that training lacked."""
    bins = max([31, *training.pandas.select_dtypes(["object", "str"]).nunique(dropna=False)]) + 1
    ours, mllib = forests(table, 10, bins)
    fits = (ours.but(seed=seed).prepare(training, seed, None)() for seed in _SEEDS)
    runs = [quality_of(model.predictor, table, held.pandas) for model in fits]
    scored = mllib.prepare(training, 1, None)().transform(held.frame)
    label = f"{table.label} code" if f"{table.label} code" in scored.columns else table.label
    probability = (
        scored["prediction"] if table.regression else vector_to_array(scored["probability"])
    )
    found = scored.select(label, "prediction", probability).collect()
    return [cell(*runs), cell(quality(table, *map(np.array, zip(*found, strict=True))))]


def main(data: Path, names: list[str]) -> None:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    quiet = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    spark = SparkSession.builder.config(map={"spark.driver.memory": "8g", **quiet}).getOrCreate()
    titles = ["Table", "CART", "Its leaves", "Forest", "scikit-learn's", "Forest of 20", "MLlib's"]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for table in TABLES:
            if not names or table.stem in names:
                folder = table.folder(1, data, Path(scratch))
                training, held = (
                    Inputs(spark, table, folder / part) for part in (TRAINING, HELD_OUT)
                )
                cells = with_defaults(table, training.pandas, held.pandas)
                cells += beside_mllib(table, training, held)
                print(f"| {table.stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    main(**vars(parser.parse_args()))
