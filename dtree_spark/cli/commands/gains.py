"""dtree-spark gains"""

from typing import Annotated, Any

from dtree_spark.cli import data, training
from dtree_spark.cli.flags import flag
from dtree_spark.cli.options import TableOptions, Values
from dtree_spark.settings.parameters import GAIN_SETTINGS
lazy from dtree_spark.evaluation.gain_table import GainTable
lazy from dtree_spark.spark.evaluation import gains
lazy from dtree_spark.spark.opening import open_table


class Options(TableOptions):
    counts: bool = flag("Add each value's class counts.", default=False)
    json_: bool = flag("Print JSON.", default=False)
    settings: Annotated[Values, training.settings_group(GAIN_SETTINGS)]


def run(options: Options) -> str:
    def measure(rows: Any) -> GainTable:
        with open_table(rows) as source:
            settings = training.settings_for(source, options.settings | {"task": "classification"})
            chosen = {name: value for name, value in settings.given().items() if name != "task"}
            return gains(source, **chosen)

    table = data.with_training_table(options, options.settings, measure)
    if options.json_:
        return table.to_json(options.counts)
    return f"{table}\n\n{table.counts_text()}" if options.counts else str(table)
