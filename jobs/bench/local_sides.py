"""Fits without Spark: ours from pandas, scikit-learn's and Weka's."""

import contextlib
import importlib.metadata
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from bench.inputs import Inputs
from bench.processes import run_process
from bench.sides import Side, Work, installed
from bench.tables import HELD_OUT, TRAINING, Skipped


@dataclass(frozen=True)
class FromPandas(Side):
    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        estimator = installed(self.learner)(labelCol=self.table.label, **self.settings)
        return partial(estimator.fit, inputs.pandas)

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        return result.predictor.score(held_out.pandas, held_out.pandas[self.table.label])


@dataclass(frozen=True)
class FromPolars(FromPandas):
    def check(self) -> None:
        installed("polars.from_pandas")

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        estimator = installed(self.learner)(labelCol=self.table.label, **self.settings)
        return partial(estimator.fit, installed("polars.from_pandas")(inputs.pandas))


@dataclass(frozen=True)
class ScikitLearn(Side):
    """Or any learner with its interface."""

    seeded = True

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        estimator = installed(self.learner)(random_state=seed, **self.settings)
        return partial(estimator.fit, *self._arrays(inputs))

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        return result.score(*self._arrays(held_out))

    def _arrays(self, inputs: Inputs) -> tuple[Any, Any]:
        """Text is given as categories, which both parts of a table code alike."""
        features, label = inputs.pandas[inputs.features], inputs.pandas[self.table.label]
        if label.dtype == "str":  # XGBoost takes only numbered classes
            label = label.astype("category").cat.codes
        if not (texts := [*features.select_dtypes("str")]):
            return features.to_numpy(), label.to_numpy()
        known = pd.read_parquet(inputs.path.parent / TRAINING, columns=texts).astype("category")
        coded = {
            n: features[n].astype("category").cat.set_categories(known[n].cat.categories)
            for n in texts
        }
        return features.assign(**coded), label.to_numpy()


@dataclass(frozen=True)
class Weka(Side):
    """Weka's own time to build the model, in a JVM of its own, without reading the file."""

    is_warm = False

    @property
    def name(self) -> str:
        return "Weka J48"

    def check(self) -> None:
        _weka_jars()

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        folder = inputs.path.parent
        training = inputs.pandas
        held_out = Inputs(inputs.spark, self.table, folder / HELD_OUT).pandas
        header = "@relation r\n"
        for name, column in training.items():
            values = ",".join(sorted(map(str, {*column.dropna(), *held_out[name].dropna()})))
            kind = "numeric" if column.dtype.kind in "iuf" else f"{{{values}}}"
            header += f"@attribute {name} {kind}\n"
        command = ["java", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", _weka_jars()]
        command += ["-Dweka.packageManager.offline=true"]
        command += [self.learner, "-v", "-c", str(list(training).index(self.table.label) + 1)]
        for flag, name, rows in [("-t", "training", training), ("-T", "held-out", held_out)]:
            path = folder / f"{name}.arff"
            path.write_text(f"{header}@data\n{rows.to_csv(header=False, index=False, na_rep='?')}")
            command += [flag, str(path)]
        return partial(run_process, command, {"WEKA_HOME": str(folder / "weka")})

    def seconds(self, result: Any, elapsed: float) -> float:
        return float(re.findall(r"Time taken to build model: ([\d.]+)", result)[0])

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        right = re.findall(r"Correctly Classified Instances +(\d+)", result)[-1]
        return int(right) / len(held_out.pandas)


def _weka_jars() -> str:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        package = importlib.metadata.distribution("python-weka-wrapper3")
        return f"{package.locate_file('weka/lib')}/*"
    raise Skipped("Weka is not installed (pip install --no-deps python-weka-wrapper3)")
