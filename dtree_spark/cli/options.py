"""The options that commands share."""

import os
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel

from dtree_spark.cli.flags import Group, flag
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.storage import local_path
from dtree_spark.tables.options import ReadOptions
lazy from dtree_spark.loading import load
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.tables.writing.writer import check_writable

type Values = dict[str, Any]
type Paths = tuple[str | None, ...]


class CommandOptions(BaseModel, defer_build=True):
    master: str | None = flag("Spark's. Default: as configured, else local[*].", "URL")
    remote: str | None = flag("A Spark Connect server, sc://HOST:PORT.", "URL")
    quiet: bool = flag("Log only warnings.", default=False)

    @property
    def inputs(self) -> Paths:
        return ()

    @property
    def outputs(self) -> Paths:
        """The single files that the command writes."""
        return ()

    def check_outputs(self) -> None:
        """An older file is replaced, unless it is one that the command uses otherwise."""
        for at, target in enumerate(self.outputs):
            if target and (path := local_path(target)):
                check_writable(path)
                if path.is_dir():
                    problem = f"Cannot write {target}: it is a folder."
                    raise DTreeError(problem, "Name a file.", kind="file")
                check_apart(target, *self.inputs, *self.outputs[:at])


class ModelOptions(CommandOptions):
    model: str = flag("A file that `train --model` saved.", "MODEL", ...)

    @cached_property
    def predictor(self) -> Predictor:
        return load(self.model)

    @property
    def inputs(self) -> Paths:
        return *super().inputs, self.model


class TableOptions(CommandOptions):
    data: str = flag("A file, folder, glob, URL, table:NAME or example:NAME.", "DATA", ...)
    config: str | None = flag("A TOML file; flags override it.", "FILE")
    reading: Annotated[
        Values, Group("reading DATA (guessed unless given)", ReadOptions.model_fields)
    ]

    keeps_rows: ClassVar[bool] = False  # whether every row of DATA has to be answered

    @cached_property
    def read_options(self) -> ReadOptions:
        return ReadOptions.of(**self.reading)

    @property
    def inputs(self) -> Paths:
        return *super().inputs, self.data, self.config


def check_apart(target: str, *inputs: str | None) -> None:
    places = [
        os.path.realpath(p) if name and (p := local_path(name)) else name
        for name in (target, *inputs)
    ]
    if target and places[0] in places[1:]:
        raise DTreeError(
            f"Writing {target} would replace a file that this command uses.", "Name another."
        )
