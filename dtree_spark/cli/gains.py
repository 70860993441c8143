"""dtree-spark gains"""

import argparse
from typing import Any

from dtree_spark.cli import data, flags, training
from dtree_spark.settings.parameters import GAIN_SETTINGS, Settings
lazy from dtree_spark.evaluation.gain_table import GainTable
lazy from dtree_spark.spark.evaluation import gains
lazy from dtree_spark.spark.opening import open_table


def declare(parser: flags.Parser) -> None:
    parser.add_argument("--counts", action="store_true", help="Add each value's class counts.")
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    training.declare(parser, omit=Settings.model_fields.keys() - set(GAIN_SETTINGS))
    data.declare(parser)


def run(given: argparse.Namespace) -> None:
    values = training.checked_values(given)

    def measure(rows: Any) -> GainTable:
        with training.name_flags(), open_table(rows) as source:
            settings = training.settings_for(source, values | {"task": "classification"})
            chosen = {name: value for name, value in settings.given().items() if name != "task"}
            return gains(source, **chosen)

    table = data.with_training_table(given, values, measure)
    if given.json:
        print(table.to_json(given.counts))
    else:
        print(f"{table}\n\n{table.counts_text()}" if given.counts else table)
