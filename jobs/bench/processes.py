"""What is timed as a whole process, from its start to its end."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.find_spark_home import _find_spark_home

from bench.inputs import Inputs
from bench.sides import Side, Work
from bench.uses import Applied

_JOBS = Path(__file__).parents[1]
_SUBMITTED_SETTINGS = ("spark.master", "spark.driver.memory", "spark.ui.enabled")


@dataclass(frozen=True)
class Process(Side):
    compiled: bool = True  # False hides the kernel cache
    is_warm = False

    def check(self) -> None:
        """Every script is part of the project."""

    def started(self, command: list[str], inputs: Inputs) -> Work:
        environment = {} if self.compiled else {"TMPDIR": inputs.new_folder()}
        return partial(run_process, command, environment | {"PYSPARK_PYTHON": sys.executable})

    def submitted(self, script: str, arguments: list[str], inputs: Inputs) -> Work:
        is_command = "/" not in script
        script = "bench/mllib_job.py" if self.name == "MLlib" and is_command else script
        command = [f"{_find_spark_home()}/bin/spark-submit"]
        for name in _SUBMITTED_SETTINGS:
            command += ["--conf", f"{name}={inputs.spark.sparkContext.getConf().get(name)}"]
        return self.started([*command, str(_JOBS / script), *arguments], inputs)


@dataclass(frozen=True)
class TrainingJob(Process):
    """To a saved model. The settings are flags."""

    from_csv: bool = False

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        path = f"{inputs.new_folder()}/model"
        flags = [f"--{flag}={value}" for flag, value in (self.settings | {"model": path}).items()]
        data = inputs.csv if self.from_csv else inputs.path
        return self.submitted("train.py", [str(data), *flags], inputs)


@dataclass(frozen=True)
class FirstFit(Process):
    """In a new process and session, from the learner's import to the model."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        arguments = [str(inputs.path), self.learner, json.dumps(self.settings)]
        return self.submitted("bench/first_fit.py", arguments, inputs)

    def seconds(self, result: Any, elapsed: float) -> float:
        return float(result.split()[-1])


@dataclass(frozen=True)
class ScoringJob(Process, Applied):
    """From a saved model to Parquet with the input's columns, the prediction and probabilities."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        folder = inputs.new_folder()
        getattr(model, "predictor", model).save(f"{folder}/model")
        arguments = [f"{folder}/model", str(inputs.path), f"--output={folder}/scored.parquet"]
        return self.submitted("predict.py", arguments, inputs)


@dataclass(frozen=True)
class Python(Process, Applied):
    """The interpreter with these arguments, in which MODEL stands for a saved model's path."""

    arguments: tuple[str, ...] = ()

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        path = f"{inputs.new_folder()}/model.json"
        if model:
            model.predictor.save(path)
        arguments = [path if argument == "MODEL" else argument for argument in self.arguments]
        return self.started([sys.executable, *arguments], inputs)


def run_process(command: list[str], environment: dict[str, str]) -> str:
    # Without this session's gateway, so that the process starts a JVM of its own.
    inherited = {name: value for name, value in os.environ.items() if "PYSPARK_GATEWAY" not in name}
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {(done.stdout + done.stderr)[-500:]}")
    return done.stdout
