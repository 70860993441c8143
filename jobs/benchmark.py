"""Times dtree-spark against its peers in one local Spark session, and prints Markdown tables.

The sides of a row take turns, after one earlier fit by each in the session. Times are medians, and
quality is accuracy or R2 on held-out rows. Rows that have a side in common share its measurements.
"""

import argparse
import fnmatch
import json
import math
import os
import sys
import tempfile
import traceback
from datetime import UTC, datetime
from pathlib import Path

from bench import chart
from bench.features import FEATURES
from bench.rows import Cost, Race, Record, markdown
from bench.runner import Runner
from bench.tables import Skipped
from bench.workloads import WORKLOADS
from pyspark.sql import SparkSession

ROWS = WORKLOADS + FEATURES


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, scratch = parser.add_argument, Path(tempfile.gettempdir(), "dtree-spark-benchmark")
    add("names", nargs="*", help="rows to run, as names or patterns (default: all)")
    add("--skip", nargs="+", default=[], metavar="NAME", help="rows to leave out")
    add("--list", action="store_true", help="print the rows' names")
    add("--report", action="store_true", help="print the last recorded result of each row")
    add("--chart", type=Path, metavar="SVG", help="also draw the headline rows")
    add("--repeats", type=int, default=3, help="runs of each side (default: 3)")
    add("--peer-seconds", type=float, default=math.inf, help="time a slower peer only once")
    add("--our-seconds", type=float, default=math.inf, help="likewise for dtree-spark")
    add("--scale", type=float, default=1.0, help="the share of each table's rows to use")
    add("--data", type=Path, help="the folder of the real tables")
    add("--scratch", type=Path, default=scratch, help="where tables are kept between runs")
    add("--results", type=Path, help="the file that rows are added to (SCRATCH/results.jsonl)")
    add("--master", default="local[*]", help="default: local[*]")
    add("--memory", default="8g", help="the JVM's heap (default: 8g)")
    options = parser.parse_args()
    for pattern in options.names + options.skip:
        if not fnmatch.filter((row.name for row in ROWS), pattern):
            parser.error(f"no row is named {pattern!r}. See --list.")
    if options.repeats < 1 or not options.scale > 0:
        parser.error("--repeats and --scale must be above 0.")
    options.scratch = options.scratch.resolve()
    options.results = options.results or options.scratch / "results.jsonl"
    return options


def session(options: argparse.Namespace) -> SparkSession:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    spark = (
        SparkSession.builder.master(options.master)
        .config("spark.driver.memory", options.memory)
        .config("spark.driver.maxResultSize", "0")  # MLlib's deep levels pass the default
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def measured(row: Race | Cost, runner: Runner) -> Record:
    print(row.name, file=sys.stderr, flush=True)
    try:
        found = row.measure(runner)
    except Skipped as reason:
        found = {"reason": str(reason)}
    except Exception as error:  # the other rows are still worth their time
        traceback.print_exc()
        found = {"reason": f"failed: {str(error).strip().partition(chr(10))[0]}", "failed": True}
    finally:
        runner.release()
    when = datetime.now(UTC).isoformat(timespec="seconds")
    cores = runner.spark.sparkContext.defaultParallelism
    setting = {"scale": runner.scale, "spark": runner.spark.version, "cores": cores, "when": when}
    return {"name": row.name, "title": row.title} | setting | found


def run(chosen: list[Race | Cost], options: argparse.Namespace) -> int:
    settings = options.scale, options.data, options.scratch, options.repeats
    slowest = options.peer_seconds, options.our_seconds
    runner, records = Runner(session(options), *settings, *slowest), []
    options.results.parent.mkdir(parents=True, exist_ok=True)
    try:
        for row in chosen:
            records.append(measured(row, runner))
            with options.results.open("a") as results:
                print(json.dumps(records[-1]), file=results)
    finally:
        report(records, options)
    return any(record.get("failed") for record in records)


def report(records: list[Record], options: argparse.Namespace) -> None:
    if options.scale != 1:
        print(f"The tables have {options.scale:g} times the rows that their titles say.\n")
    print(markdown(records))
    if options.chart:
        options.chart.write_text(chart.svg(records))


def main() -> int:
    options = arguments()

    def among(name: str, patterns: list[str]) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)

    chosen = [row for row in ROWS if among(row.name, options.names or ["*"])]
    chosen = [row for row in chosen if not among(row.name, options.skip)]
    if options.list:
        print("\n".join(f"{row.name:24}{row.title}" for row in chosen))
    elif options.report:
        if not options.results.exists():
            sys.exit(f"{options.results} does not exist. Run the benchmark first.")
        recorded = map(json.loads, options.results.read_text().splitlines())
        last = {record["name"]: record for record in recorded if record["scale"] == options.scale}
        report([last[row.name] for row in chosen if row.name in last], options)
    else:
        return run(chosen, options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
