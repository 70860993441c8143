"""The two kinds of row, what each records, and the Markdown tables of those records."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from bench.runner import Measured, Runner
from bench.sides import Side
from bench.tables import Numeric, Skipped

Record = dict[str, Any]


@dataclass(frozen=True)
class Race:
    """Its ratio is the peer's time over ours."""

    name: str
    title: str
    ours: Side
    peer: Side
    once: bool = False

    def measure(self, runner: Runner) -> Record:
        ours, peer = runner.measure(self.ours, self.peer, once=self.once)
        sides = {"ours": _summary(self.ours, ours), "peer": _summary(self.peer, peer)}
        return sides | {"ratio": peer.seconds / ours.seconds}


@dataclass(frozen=True)
class Cost:
    """A figure of our own runs, in memory or time. Later sides count as peers."""

    name: str
    title: str
    sides: Sequence[Side]
    figure: Callable[[Runner, Sequence[Side], list[Measured]], tuple[float, str]]  # and its parts
    once: bool = False

    def measure(self, runner: Runner) -> Record:
        found = runner.measure(*self.sides, once=self.once)
        figure, parts = self.figure(runner, self.sides, found)
        sides = list(map(_summary, self.sides, found, strict=True))
        return {"figure": figure, "parts": parts, "sides": sides}


def time_ratio(runner: Runner, sides: Sequence[Side], found: list[Measured]) -> tuple[float, str]:
    base, larger = found
    times = (_timed(measured.seconds, len(measured.runs)) for measured in (larger, base))
    return larger.seconds / base.seconds, " against ".join(times)


def slowest_ratio(
    runner: Runner, sides: Sequence[Side], found: list[Measured]
) -> tuple[float, str]:
    longest = max(measured.seconds for measured in found[1:])
    return longest / found[0].seconds, slowest(runner, sides, found)[1]


def slowest(runner: Runner, sides: Sequence[Side], found: list[Measured]) -> tuple[float, str]:
    times = [measured.seconds for measured in found]
    return max(times), ", ".join(f"{seconds:.3g} s" for seconds in times)


def more_seconds(runner: Runner, sides: Sequence[Side], found: list[Measured]) -> tuple[float, str]:
    return found[1].seconds - found[0].seconds, time_ratio(runner, sides, found)[1]


def bytes_per_cell(
    runner: Runner, sides: Sequence[Side], found: list[Measured]
) -> tuple[float, str]:
    table, cached = sides[0].table, max(run.cached_bytes for run in found[0].runs)
    if not cached or not isinstance(table, Numeric):
        raise Skipped("the table is too small to be cached")
    cells = runner.inputs(table).frame.count() * table.stored
    files = max(run.scratch_bytes for run in found[0].runs)
    sizes = f"{cached >> 20:,} MB with Spark and {files >> 20:,} MB in files, for {cells:,} cells"
    return max(cached, files) / cells, sizes


def worker_mb(runner: Runner, sides: Sequence[Side], found: list[Measured]) -> tuple[float, str]:
    peaks = [max(run.worker_bytes for run in measured.runs) >> 20 for measured in found]
    return max(peaks), ", ".join(f"{peak:,} MB" for peak in peaks)


def driver_mb(runner: Runner, sides: Sequence[Side], found: list[Measured]) -> tuple[float, str]:
    base, larger = _driver_peaks(found)
    return larger - base, f"grows by {larger:,} MB against {base:,} MB"


def driver_growth_mb(
    runner: Runner, sides: Sequence[Side], found: list[Measured]
) -> tuple[float, str]:
    peaks = _driver_peaks(found)
    times = (f"{peak:,} MB in {m.seconds:.3g} s" for peak, m in zip(peaks, found, strict=True))
    return max(peaks), ", ".join(times)


def _driver_peaks(found: list[Measured]) -> list[int]:
    return [max(run.driver_bytes for run in measured.runs) >> 20 for measured in found]


def markdown(records: Sequence[Record]) -> str:
    races = [_race_cells(record) for record in records if "ratio" in record]
    costs = [_cost_cells(record) for record in records if "figure" in record]
    absent = [{"Not measured": r["title"], "Why": r["reason"]} for r in records if "reason" in r]
    return "\n\n".join(_table(rows) for rows in (races, costs, absent) if rows)


def _summary(side: Side, measured: Measured) -> Record:
    return {
        "name": side.name,
        "settings": side.settings,
        "seconds": measured.seconds,
        "qualities": measured.qualities,
        "phases": measured.phases,
        "runs": [asdict(run) for run in measured.runs],
    }


def _race_cells(record: Record) -> dict[str, str]:
    ours, peer, ratio = record["ours"], record["peer"], record["ratio"]
    return {
        "Workload": record["title"],
        "Peer": peer["name"],
        "Peer's time": _timed(peer["seconds"], len(peer["runs"])),
        "Our time": _timed(ours["seconds"], len(ours["runs"])),
        "Ratio": f"{ratio:.2f}x",
        "Peer's quality": _span(peer["qualities"]),
        "Our quality": _span(ours["qualities"]),
        "Our phases": ", ".join(f"{name} {spent:.1f} s" for name, spent in ours["phases"].items()),
    }


def _cost_cells(record: Record) -> dict[str, str]:
    return {
        "Memory and growth": record["title"],
        "Figure": f"{round(record['figure'], 2):g}",
        "From": record["parts"],
    }


def _timed(seconds: float, runs: int) -> str:
    return f"{seconds:.3g} s{' (once)' * (runs == 1)}"


def _span(qualities: list[float]) -> str:
    ends = sorted({f"{pick(qualities):.4f}" for pick in (min, max) if qualities})
    return " to ".join(ends)


def _table(rows: list[dict[str, str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join(
        [line(rows[0]), "|---" * len(rows[0]) + "|", *(line(r.values()) for r in rows)]
    )
