"""Held-out accuracy and size of rule sets, beside recorded figures of C5.0.

FOLDER holds the tables as Parquet and ARFF, and `c50.csv` with the columns table, accuracy and
rules. A row's fold is its index mod 5, and each figure is the mean of the five folds.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dtree_spark import RuleSetClassifier
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.reader import Source

_FOLDS = 5


def read(folder: Path, name: str) -> pd.DataFrame:
    """The label is the last column."""
    for path in folder.rglob(f"{name}.parquet"):
        return pd.read_parquet(path)
    table: Any = Source(str(next(folder.rglob(f"{name}.arff"))), ReadOptions.of()).table
    return table.to_pandas()


def accuracy_and_rules(frame: pd.DataFrame) -> np.ndarray:
    label, figures = frame.columns[-1], []
    for fold in range(_FOLDS):
        held = np.arange(len(frame)) % _FOLDS == fold
        predictor = RuleSetClassifier(labelCol=label).fit(frame[~held]).predictor
        figures.append((predictor.score(frame[held], frame[label][held]), len(predictor.rules())))
    return np.mean(figures, axis=0)


def line(name: str, accuracy: float, rules: float, its_accuracy: float, its_rules: float) -> str:
    return f"| {name} | {accuracy:.4f} | {its_accuracy:.4f} | {rules:.1f} | {its_rules:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="tables to use (default: all)")
    options, figures = parser.parse_args(), []
    print(f"| Table | Accuracy | C5.0's | Rules | C5.0's |\n{'|---' * 5}|")
    for name, *recorded in pd.read_csv(options.folder / "c50.csv").itertuples(index=False):
        if not options.names or name in options.names:
            figures.append([*accuracy_and_rules(read(options.folder, name)), *recorded])
            print(line(name, *figures[-1]), flush=True)
    print(line("Mean", *np.mean(figures, axis=0)))


if __name__ == "__main__":
    main()
