"""Held-out accuracy or R2 of gradient boosting, beside LightGBM's and scikit-learn's.

All three have their default settings, and get text as categories.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accuracy import TABLES
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, r2_score

from dtree_spark import GradientBoostingClassifier, GradientBoostingRegressor
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.reader import Source

_FOLDS = 5
_ONE_FOLD_ROWS = 10_000  # a larger table is tested on its fifth fold alone
_FEWEST_ROWS = 100  # below this, the peers' leaves of 20 rows hardly allow a split
_MOST_CATEGORIES = 255  # that scikit-learn takes; more are given to it as codes
type Table = tuple[str, pd.DataFrame, bool]  # whose last column is `label`; whether it is a number


def tables(folder: Path) -> Iterator[Table]:
    for real in TABLES:
        for path in folder.rglob(f"{real.stem}.parquet"):
            frame = pd.read_parquet(path).drop(columns=[*real.dropped])
            yield real.stem, frame.assign(label=frame.pop(real.label)), real.regression
    for path in sorted(folder.rglob("*.arff")):
        read: Any = Source(str(path), ReadOptions.of()).table
        frame = read.to_pandas().sample(frac=1, random_state=0)
        label = frame.pop(frame.columns[-1])
        if len(frame) >= _FEWEST_ROWS:
            yield path.stem, frame.assign(label=label), label.dtype.kind in "if"


def learners(regression: bool) -> dict[str, Any]:
    if regression:
        peers = LGBMRegressor(verbose=-1), HistGradientBoostingRegressor(random_state=0)
    else:
        peers = LGBMClassifier(verbose=-1), HistGradientBoostingClassifier(random_state=0)
    ours = GradientBoostingRegressor() if regression else GradientBoostingClassifier()
    return dict(zip(("dtree-spark", "LightGBM", "scikit-learn"), (ours, *peers), strict=True))


def quality(learner: Any, frame: pd.DataFrame, regression: bool) -> float:
    folds, truth, predicted = np.arange(len(frame)) % _FOLDS, [], []
    numbers = frame.drop(columns="label").set_axis(range(frame.shape[1] - 1), axis=1)
    for name, column in numbers.select_dtypes(exclude="number").items():
        coded = column.astype("category")
        is_many = coded.nunique() > _MOST_CATEGORIES and not isinstance(learner, LGBMClassifier)
        numbers[name] = coded.cat.codes if is_many else coded
    for fold in range(0 if len(frame) <= _ONE_FOLD_ROWS else _FOLDS - 1, _FOLDS):
        held = folds == fold
        if hasattr(learner, "settings"):
            predicted += [*learner.fit(frame[~held]).predictor.predict(frame[held])]
        else:
            predicted += [*learner.fit(numbers[~held], frame.label[~held]).predict(numbers[held])]
        truth += [*frame.label[held]]
    return (r2_score if regression else accuracy_score)(truth, predicted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tables as Parquet and ARFF")
    parser.add_argument("names", nargs="*", help="tables to use (default: all)")
    options, figures = parser.parse_args(), []
    print(f"| Table | Rows | {' | '.join(learners(False))} |\n{'|---' * 5}|")
    for name, frame, regression in tables(options.folder):
        if not options.names or name in options.names:
            figures.append([quality(e, frame, regression) for e in learners(regression).values()])
            cells = " | ".join(f"{figure:.4f}" for figure in figures[-1])
            print(f"| {name} | {len(frame):,} | {cells} |", flush=True)
    print(f"| Mean | | {' | '.join(f'{mean:.4f}' for mean in np.mean(figures, axis=0))} |")


if __name__ == "__main__":
    main()
