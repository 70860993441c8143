"""Measures sides in turn, and remembers them for the rows that follow."""

import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from bench.inputs import Inputs
from bench.sides import Side
from bench.tables import HELD_OUT, TRAINING, Table
from bench.watch import Run, watched


@dataclass
class Measured:
    runs: list[Run] = field(default_factory=list)
    result: Any = None  # of the last run

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)

    @property
    def qualities(self) -> list[float]:
        return [run.quality for run in self.runs if run.quality is not None]

    @property
    def phases(self) -> dict[str, float]:
        return {
            phase: statistics.median(run.phases.get(phase, 0) for run in self.runs)
            for phase in self.runs[0].phases
        }


@dataclass
class Runner:
    spark: SparkSession
    scale: float
    data: Path | None
    scratch: Path
    repeats: int
    peer_seconds: float
    our_seconds: float
    _measured: dict[str, Measured] = field(default_factory=dict)
    _warm: set[tuple[type, str]] = field(default_factory=set)
    _inputs: dict[tuple[Table, str], Inputs] = field(default_factory=dict)

    def measure(self, ours: Side, *peers: Side, once: bool = False) -> list[Measured]:
        sides = [ours, *peers]
        for side in sides:
            side.check()
        found = [self._measured.setdefault(repr(side), Measured()) for side in sides]
        for turn in range(1 if once else self.repeats):
            for side, measured in zip(sides, found, strict=True):
                most = self.our_seconds if side is ours else self.peer_seconds
                slow = measured.runs and measured.seconds > most
                if len(measured.runs) <= turn and not slow:
                    self._run(side, measured)
        return found

    def inputs(self, table: Table, part: str = TRAINING) -> Inputs:
        if (table, part) not in self._inputs:
            folder = table.folder(self.scale, self.data, self.scratch)
            self._inputs[table, part] = Inputs(self.spark, table, folder / part)
        return self._inputs[table, part]

    def release(self) -> None:
        """Free the inputs that a row cached or loaded."""
        while self._inputs:
            self._inputs.popitem()[1].cleanup.close()

    def _run(self, side: Side, measured: Measured) -> None:
        model = side.source and self._model(side.source)
        if side.is_warm and (kind := (type(side), side.learner)) not in self._warm:
            self._warm.add(kind)
            side.prepare(self.inputs(side.table), 0, model)()
        work = side.prepare(self.inputs(side.table), len(measured.runs) + 1, model)
        run, measured.result = watched(work, self.spark)
        run.seconds = side.seconds(measured.result, run.seconds)
        if side.seeded or not measured.runs:
            run.quality = side.quality(measured.result, self.inputs(side.table, HELD_OUT))
        measured.runs.append(run)
        print(f"  {side.name}: {run.seconds:.2f} s", file=sys.stderr, flush=True)

    def _model(self, side: Side) -> Any:
        measured = self._measured.setdefault(repr(side), Measured())
        if not measured.runs:
            self._run(side, measured)
        return measured.result
