"""The benchmark's tables, each kept as two Parquet folders: training and held-out."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.types import DoubleType, StructType

TRAINING, HELD_OUT = "training", "held-out"
WEIGHT = "weight"
_FILE_CELLS = 3_500_000
_HELD_OUT_ROWS = 200_000
CUSTOMERS = 1_000_000  # too many for Spark to broadcast their table
Files = dict[str, list[Callable[[], pa.Table]]]  # for each folder


class Skipped(Exception):
    """A row that cannot be measured here, and why."""


@dataclass(frozen=True, kw_only=True)
class Table(ABC):
    label: str = "label"
    dropped: tuple[str, ...] = ()
    regression: bool = False
    holes: tuple[str, ...] = ()  # numeric columns with missing values
    plan: Literal["scan", "computed", "joined"] = "scan"  # what the DataFrame does with its files

    @abstractmethod
    def name(self, scale: float) -> str: ...

    @abstractmethod
    def files(self, scale: float, data: Path | None) -> Files: ...

    def folder(self, scale: float, data: Path | None, scratch: Path) -> Path:
        """Written once. It gets its name only when it is whole."""

        def write(path: Path, make: Callable[[], pa.Table]) -> None:
            table = make()
            path.parent.mkdir(parents=True, exist_ok=True)
            coded = [name for name in table.column_names if _repeats(table[name])]  # as Spark does
            pq.write_table(table, path, use_dictionary=coded)

        folder = scratch / self.name(scale)
        if not folder.exists():
            draft = scratch / f"{folder.name}.part"
            shutil.rmtree(draft, ignore_errors=True)
            files = {
                draft / part / f"{number:04}.parquet": make
                for part, makers in self.files(scale, data).items()
                for number, make in enumerate(makers)
            }
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write, files, files.values()))
            draft.rename(folder)
        return folder


def _repeats(column: pa.ChunkedArray) -> bool:
    first = column[:20_000]
    return not pa.types.is_nested(column.type) and 2 * len(first.unique()) < len(first)


@dataclass(frozen=True)
class Numeric(Table):
    """Normal, log-normal and tied columns in turn.

    `target` is a noisy, non-linear sum, and `label` is its sign. `customer` is a key to join by.
    """

    rows: int
    width: int = 28

    def name(self, scale: float) -> str:
        return f"{type(self).__name__.lower()}-{self._scaled(scale)}x{self.stored}of{self.width}"

    @property
    def stored(self) -> int:
        """Cells in a row."""
        return self.width

    def files(self, scale: float, data: Path | None) -> Files:
        rows = self._scaled(scale)
        count = max(4, -(-rows * self.stored // _FILE_CELLS))
        sizes = np.diff(np.linspace(0, rows, count + 1).astype(int)).tolist()
        held_out = min(rows, _HELD_OUT_ROWS, 5 * _FILE_CELLS // self.stored)
        return {
            TRAINING: [partial(self._draw, size, 10 + seed) for seed, size in enumerate(sizes)],
            HELD_OUT: [partial(self._draw, held_out // 2, seed) for seed in (0, 1)],
        }

    def _scaled(self, scale: float) -> int:
        return max(1000, round(self.rows * scale))

    def _draw(self, rows: int, seed: int) -> pa.Table:
        random = np.random.default_rng(seed)
        x = random.standard_normal((self.width, rows))
        linear = (0.8 * (-0.85) ** np.arange(self.width)) @ x
        target = linear + x[0] * x[1] - x[2] * x[3] + np.sin(2 * x[4])
        target += random.standard_normal(rows)
        x[1::3], x[2::3] = np.exp(x[1::3]), np.round(x[2::3] * 4).clip(-2)
        columns = {f"x{index}": column for index, column in enumerate(x)}
        columns["customer"] = random.integers(CUSTOMERS, size=rows)
        return pa.table(columns | {"target": target, "label": (target > 0) * 1.0})


@dataclass(frozen=True)
class Graded(Numeric):
    """The label is one of 1,000 bands of the target."""

    def _draw(self, rows: int, seed: int) -> pa.Table:
        table = super()._draw(rows, seed)
        bands = np.floor(1000 / (1 + np.exp(-table["target"].to_numpy() / 1.5)))
        return table.drop_columns("label").append_column("label", pa.array(bands))


@dataclass(frozen=True)
class Gappy(Numeric):
    """Half of the features' cells are missing."""

    def _draw(self, rows: int, seed: int) -> pa.Table:
        table, random = super()._draw(rows, seed), np.random.default_rng([seed, 1])
        for place, name in enumerate(table.column_names[: self.width]):
            gappy = pa.array(table[name].to_numpy(), mask=random.random(rows) < 0.5)
            table = table.set_column(place, name, gappy)
        return table


@dataclass(frozen=True)
class Sparse(Numeric):
    """One vector column. As with words, a few features are common and most are rare."""

    density: float = 0.002

    @property
    def stored(self) -> int:
        return round(self.width * self.density)

    def _draw(self, rows: int, seed: int) -> pa.Table:
        random = np.random.default_rng(seed)
        # A row has one feature from each band, and the bands widen.
        bands = np.geomspace(1, self.width, self.stored + 1).astype(int) - 1
        bands[:-1] += np.arange(self.stored)
        indices = random.integers(bands[:-1], bands[1:], (rows, self.stored), np.int32)
        values = random.standard_normal(indices.shape)
        target = (values * np.cos(indices) * (indices < 40)).sum(axis=1)
        bounds = np.arange(rows + 1, dtype=np.int32) * self.stored
        fields = {
            "type": np.zeros(rows, np.int8),
            "size": np.full(rows, self.width, np.int32),
            "indices": pa.ListArray.from_arrays(bounds, indices.ravel()),
            "values": pa.ListArray.from_arrays(bounds, values.ravel()),
        }
        vectors = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        label = (target + random.standard_normal(rows) / 2 > 0) * 1.0
        schema = StructType().add("features", VectorUDT()).add("label", DoubleType())
        metadata = {"org.apache.spark.sql.parquet.row.metadata": json.dumps(schema.jsonValue())}
        return pa.table({"features": vectors, "label": label}, metadata=metadata)


@dataclass(frozen=True)
class Mixed(Numeric):
    """Skewed numbers and text, and columns for other rows to keep or drop: `EXTRAS`."""

    width: int = 20
    HOLES = ("gappy0", "gappy1", "gappy2", "gappy3")  # 15% missing
    EXTRAS = (*HOLES, "shop", WEIGHT, "target", "label", "grade")

    @classmethod
    def keeping(cls, rows: int, label: str = "label", *kept: str) -> Mixed:
        dropped = tuple(name for name in cls.EXTRAS if name not in (label, *kept))
        return cls(
            rows, label=label, dropped=dropped, regression=label == "target", holes=cls.HOLES
        )

    def _draw(self, rows: int, seed: int) -> pa.Table:
        random = np.random.default_rng(seed)
        x, arities = random.standard_normal((16, rows)), (3, 8, 15, 30)
        codes = [random.integers(arity, size=rows) for arity in arities]
        shop = random.integers(50_000, size=rows)
        target = x[0] - x[1] * x[6] + np.abs(x[7]) + 0.7 * x[12] + 0.3 * np.sin(shop)
        target += sum(np.cos(code * 2.4) for code in codes) / 2 + random.standard_normal(rows) - 1
        columns = {f"amount{at}": np.exp(x[at]) for at in range(6)}
        columns |= {f"count{at}": (x[6 + at] * 10).astype(np.int32) for at in range(6)}
        columns |= {
            f"kind{at}": np.char.add("k", code.astype(str)) for at, code in enumerate(codes)
        }
        for name, values in zip(self.HOLES, x[12:], strict=True):
            columns[name] = pa.array(values, mask=random.random(rows) < 0.15)
        columns["shop"] = np.char.add("s", shop.astype(str))
        columns[WEIGHT] = random.uniform(0.1, 3, rows)
        grade = np.floor(100 / (1 + np.exp(-target)))
        return pa.table(columns | {"target": target, "label": (target > 0) * 1.0, "grade": grade})


@dataclass(frozen=True)
class Real(Table):
    """A Parquet file under --data, of which every fifth row is held out."""

    stem: str

    def name(self, scale: float) -> str:
        return f"{self.stem}-{min(scale, 1):g}"

    def files(self, scale: float, data: Path | None) -> Files:
        path = data and next(data.rglob(f"{self.stem}.parquet"), None)
        if not path:
            raise Skipped(f"--data names no folder with {self.stem}.parquet")
        table = pq.read_table(path)
        fifth = np.arange(len(table)) % 5 == 4

        def spread(among: np.ndarray, most: float, count: int) -> list[Callable[[], pa.Table]]:
            rows = np.flatnonzero(among)
            picked = np.random.default_rng(0).permutation(rows)[: int(most)]
            return [partial(table.take, part) for part in np.array_split(np.sort(picked), count)]

        return {
            TRAINING: spread(~fifth, max(1000, scale * (~fifth).sum()), 4),
            HELD_OUT: spread(fifth, max(1000, scale * _HELD_OUT_ROWS), 2),
        }
