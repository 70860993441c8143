"""dtree-spark evaluate"""

import argparse
import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any

lazy import pandas as pd

from dtree_spark.cli import data, flags, session
from dtree_spark.common.errors import DTreeError
lazy from dtree_spark.cli.outputs import check_file
lazy from dtree_spark.common import storage
lazy from dtree_spark.common.storage import local_path
lazy from dtree_spark.evaluation import validation
lazy from dtree_spark.learn.fit import Training
lazy from dtree_spark.loading import load
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.spark.evaluation import evaluate_parts
lazy from dtree_spark.tables import files
lazy from dtree_spark.tables.text.cells import fold_name
lazy from dtree_spark.views.evaluation import Evaluation

log = logging.getLogger("dtree_spark")


def declare(parser: flags.Parser) -> None:
    parser.add_needed("model", help="A file that `train --model` saved.")
    parser.add_argument(
        "--weight",
        dest="weightCol",
        metavar="COL",
        help="A column of row weights, or '' for none. Default: the model's, if DATA has it.",
    )
    parser.add_argument("--report", metavar="FILE", help="Write an HTML report here.")
    declare_outputs(parser)
    data.declare(parser)


def declare_methods(parser: flags.Parser) -> None:
    """The ways in which `train` tests what it has grown."""
    parser.add_argument("--test", metavar="DATA", help="Test the model on this table.")
    parser.add_argument(
        "--split",
        type=str.strip,  # not a type, so that a TOML file may give a number or a text
        metavar="PERCENT",
        help="Also train on so many percent of the rows, and test on the others.",
    )
    parser.add_argument("--folds", type=int, metavar="K", help="Also cross-validate in K folds.")
    declare_outputs(parser)


def declare_outputs(parser: flags.Parser) -> None:
    parser.add_argument("--json", action="store_true", help="Print the evaluation as JSON.")
    parser.add_argument("--metrics", metavar="FILE", help="Write the evaluation here, as JSON.")


def run(given: argparse.Namespace) -> None:
    check_file(given.report, given.data, given.config, given.model)
    check_file(given.metrics, given.data, given.config, given.model, given.report)
    predictor = functools.cache(lambda: load(given.model))

    def test(table: Any) -> Evaluation:
        result = evaluate_table(predictor(), table, given.weightCol)
        write_outputs(given, predictor(), result)
        return result

    model = predictor().model if local_path(given.model) else lambda: predictor().model
    result = data.with_batches(given, test, model, unused(predictor, given.weightCol))
    print(result.to_json() if given.json else result)


def checked_method(given: argparse.Namespace) -> Callable[[Training], Evaluation] | None:
    """How `train` is to test on rows of its own table, if at all."""
    chosen = [f"--{name}" for name in ("test", "split", "folds") if vars(given)[name] is not None]
    if len(chosen) > 1:
        raise DTreeError(f"{chosen[0]} and {chosen[1]} exclude each other.", "Give one.")
    if not chosen and (given.json or given.metrics):
        flag = "--json" if given.json else "--metrics"
        raise DTreeError(f"{flag} gives an evaluation.", "Add --test, --split or --folds.")
    if given.test is not None:
        is_here = local_path(given.test) and session.sees_only_this_machine(given)
        is_file = not given.test.startswith("example:") and not names_a_table(given)
        if not given.test or (is_here and is_file and not files.local_files(given.test)[0]):
            raise files.not_found(given.test)
    if not chosen or given.test:
        return None
    if given.folds is not None:
        return functools.partial(validation.by_folds, count=validation.checked_folds(given.folds))
    return functools.partial(validation.by_split, share=validation.checked_share(given.split))


def names_a_table(given: argparse.Namespace) -> bool:
    return bool(given.test and files.table_name(given.test, vars(given).get("format")))


def on_test_table(given: argparse.Namespace, predictor: Predictor) -> Evaluation:
    """It is read by the flags for DATA, and by the model's column types."""
    of_test = argparse.Namespace(**vars(given) | {"data": given.test})
    test = functools.partial(evaluate_table, predictor)
    return data.with_batches(of_test, test, predictor.model, unused(lambda: predictor))


def evaluate_table(predictor: Predictor, table: Any, weight: str | None = None) -> Evaluation:
    """On a DataFrame, or on batches."""
    more: Iterator[pd.DataFrame] = iter(())
    if not hasattr(table, "sparkSession"):
        more = (batch.to_pandas(types_mapper=pd.ArrowDtype) for batch in table)
        table = next(more)
    meant = predictor.model.settings.get("weightCol") if weight is None else weight
    alike = [name for name in table.columns if meant and fold_name(name) == fold_name(meant)]
    return evaluate_parts(predictor, table, more, alike[0] if len(alike) == 1 else weight)


def unused(predictor: Callable[[], Predictor], weight: str | None = None) -> Callable[[str], bool]:
    """Tells the columns that testing does not read, whose faults therefore do not matter."""

    @functools.cache
    def used() -> set[str]:
        model = predictor().model
        names = [column.name for column in (*model.features, *model.labels)]
        return set(map(fold_name, [*names, weight or model.settings.get("weightCol", "")]))

    return lambda name: fold_name(name) not in used()


def write_outputs(
    given: argparse.Namespace, predictor: Predictor, result: Evaluation | None
) -> None:
    if result and given.metrics:
        storage.write(given.metrics, f"{result.to_json()}\n".encode())
        log.info("Wrote the evaluation as %s", given.metrics)
    if given.report:
        storage.write(given.report, predictor.to_html(result).encode())
        log.info("Wrote the report %s", given.report)
