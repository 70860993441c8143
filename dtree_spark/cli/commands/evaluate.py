"""dtree-spark evaluate"""

from typing import Any

from dtree_spark.cli import data, testing
from dtree_spark.cli.deciding import DecisionOptions
from dtree_spark.cli.flags import flag
lazy from dtree_spark.views.results.evaluation import Evaluation


class Options(testing.TestOptions, DecisionOptions):
    weightCol: str | None = flag(
        "A column of row weights, or '' for none. Default: the model's, if DATA has it.", "COL"
    )


def run(options: Options) -> str:
    def test(table: Any) -> Evaluation:
        result = testing.evaluate_table(options.predictor, table, options.weightCol)
        testing.write_outputs(options, options.predictor, result)
        return result

    verbatim = testing.verbatim_columns(lambda: options.predictor, options.weightCol)
    result = data.with_batches(options, test, data.model_of(options), verbatim)
    return result.to_json() if options.json_ else str(result)
