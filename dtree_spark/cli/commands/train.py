"""dtree-spark train"""

import contextlib
import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

from dtree_spark.cli import data, testing, training
from dtree_spark.cli.flags import flag, flag_of
from dtree_spark.cli.options import Paths, Values
from dtree_spark.cli.tuning import values_to_try
from dtree_spark.common.errors import DTreeError
from dtree_spark.settings.parameters import Settings
lazy from dtree_spark.evaluation import tuning, validation
lazy from dtree_spark.learn.fit import Training
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.spark.opening import open_table
lazy from dtree_spark.tables import files
lazy from dtree_spark.views import boosting
lazy from dtree_spark.views.results.evaluation import Evaluation
lazy from dtree_spark.views.results.tuning import Scores
lazy from dtree_spark.views.words import percent, printable

log = logging.getLogger("dtree_spark")
_PRINTED_LINES = 100
_PRINTED_FEATURES = 8
_LONG_LIST = re.compile(r"( in \{.{60}.*?,) .{20,}\}")


class Options(testing.TestOptions):
    model: str | None = flag("Save the model here.", "FILE")
    test: str | None = flag("Test the model on this table.", "DATA")
    split: str | int | float | None = flag(
        "Also train on so many percent of the rows, and test on the others.", "PERCENT"
    )
    folds: int | None = flag("Also cross-validate in K folds. With --tune, the default is 3.", "K")
    tune: dict[str, Any] | None = flag(
        "Cross-validate every combination of these values, as in max-depth=4,8,12 "
        "impurity=gini,entropy, and train with the best."
    )
    metric: str | None = flag(
        "What --tune compares: accuracy, kappa, precision, recall, f1, auc, average_precision, "
        "log_loss, brier, cost, rmse, mae or r2. Default: accuracy or rmse, or else what --costs "
        "or --loss minimises.",
        "NAME",
    )
    metricLabel: str | int | bool | None = flag("The one class that --metric is about.", "CLASS")
    settings: Annotated[Values, training.settings_group()]

    @property
    def inputs(self) -> Paths:
        return *super().inputs, self.test

    @property
    def outputs(self) -> Paths:
        return self.model, *super().outputs


def run(options: Options) -> str:
    search, held_out = _search(options), _choose_method(options)
    values = options.settings | (search.tried[0] if search else {})

    @contextlib.contextmanager
    def open_training(table: Any, values: Values) -> Iterator[Training]:
        with open_table(table) as source:
            settings = training.settings_for(source, values)
            binned = Training(source, settings, will_draw=bool(held_out or search))
            if "task" not in values:
                training.check_classes(binned.table.roles.labels[0], binned.table.rows)
            yield binned

    @contextlib.contextmanager
    def open_best(table: Any) -> Iterator[tuple[Scores | None, Training]]:
        if not search:
            with open_training(table, values) as binned:
                yield None, binned
            return
        with open_table(table) as source:
            columns = training.settings_for(source, values).given().items()
        named = {name: value for name, value in columns if name.endswith(("Col", "Cols"))}
        candidates = [Settings.of(**each.given() | named) for each in search.candidates]
        completed = search._replace(candidates=candidates)
        with completed.run(lambda settings: open_training(table, settings.given())) as best:
            yield best

    def train(table: Any) -> tuple[Predictor, Evaluation | None, Scores | None]:
        with open_best(table) as (scores, binned):
            result = held_out(binned) if held_out else None
            predictor = Predictor(binned.model())
        if options.model:
            predictor.save(options.model)
            log.info("Saved the model as %s", options.model)
        if options.test:  # read by the flags for DATA, and by the model's column types
            test = partial(testing.evaluate_table, predictor)
            verbatim = testing.verbatim_columns(lambda: predictor)
            of_test = options.model_copy(update={"data": options.test})
            result = data.with_batches(of_test, test, predictor.model, verbatim)
        if result and scores:
            result["tuning"] = scores.records()
        testing.write_outputs(options, predictor, result)
        return predictor, result, scores

    predictor, result, scores = data.with_training_table(options, values, train, options.test)
    if result and options.json_:
        return result.to_json()
    tried = scores and scores.text(lambda name: flag_of(name)[2:])
    parts = _shorten(predictor, options.model), _of_ensemble(predictor), tried, result
    return "\n\n".join(str(part) for part in parts if part)


def _search(options: Options) -> tuning.Search | None:
    """Checked before the table is read."""
    if options.tune is None:
        if options.metric is not None or options.metricLabel is not None:
            name = "--metric-label" if options.metric is None else "--metric"
            raise DTreeError(f"{name} says what --tune compares.", "Add --tune, or leave it out.")
        return None
    if options.split is not None:
        raise DTreeError("--tune and --split exclude each other.", "Use --folds or --test.")
    tried = values_to_try(options.tune)
    candidates = [Settings.of(**options.settings | values) for values in tried]
    folds = validation.checked_folds(tuning.USUAL_FOLDS if options.folds is None else options.folds)
    metric = tuning.checked_metric(options.metric, candidates, options.metricLabel)
    return tuning.Search(tried, candidates, folds, metric, options.metricLabel)


def _choose_method(options: Options) -> Callable[[Training], Evaluation] | None:
    """How to test on rows of DATA, if at all."""
    folds = options.folds
    if options.tune:  # the best setting's folds are tested in full only for what needs that
        is_needed = options.test is None and (options.json_ or options.metrics or options.report)
        folds = (folds or tuning.USUAL_FOLDS) if is_needed else None
    methods = {"--test": options.test, "--split": options.split, "--folds": folds}
    chosen = [name for name, value in methods.items() if value is not None]
    if len(chosen) > 1:
        raise DTreeError(f"{chosen[0]} and {chosen[1]} exclude each other.", "Give one.")
    if not chosen and (options.json_ or options.metrics):
        name = "--json" if options.json_ else "--metrics"
        raise DTreeError(f"{name} gives an evaluation.", "Add --test, --split or --folds.")
    if folds is not None:
        return partial(validation.by_folds, count=validation.checked_folds(folds))
    if options.split is not None:
        return partial(validation.by_split, share=validation.checked_share(options.split))
    if (test := options.test) is not None and not test.startswith("example:"):
        is_absent = not test or (data.is_local_file(options, test) and not files.local_roots(test))
        if is_absent:
            raise files.not_found(test)
    return None


def _of_ensemble(predictor: Predictor) -> str:
    """What one member cannot tell."""
    if not predictor.model.is_ensemble or predictor.model.is_rule_set:
        return ""
    ranked = sorted(predictor.feature_importances.items(), key=lambda pair: -pair[1])
    shares = (f"{printable(name)} {percent(share)}" for name, share in ranked[:_PRINTED_FEATURES])
    count = len(predictor.model.trees)
    lines = [f"Most important{f' in all {count:,} trees' * (count > 1)}: {', '.join(shares)}"]
    if outcome := boosting.outcome_text(predictor.model):
        lines.append(outcome)
    if predictor.oob_score is not None:
        measure = "accuracy" if predictor.classes else "R2"
        lines.append(f"Out-of-bag {measure}: {predictor.oob_score:.4f}")
    return "\n".join(lines)


def _shorten(predictor: Predictor, model: str | None) -> str:
    """The upper levels of a long tree, which say more than its first branch would."""
    whole = str(predictor)
    headed = predictor.model.is_ensemble and not predictor.model.is_rule_set
    lines = whole.split("\n")
    heading, lines = lines[:headed], lines[headed:]
    depths = sorted((len(line) - len(line.lstrip("| "))) // 4 for line in lines)
    levels = max(1, depths[_PRINTED_LINES]) if len(lines) > _PRINTED_LINES else None
    upper = predictor.to_text(max_depth=levels).split("\n")[:_PRINTED_LINES]
    kept = [_LONG_LIST.sub(r"\1 ...}", line) for line in upper]
    if kept == lines:
        return whole
    how = (
        f"run: dtree-spark show {model}"
        if model
        else "add --model FILE, then dtree-spark show FILE"
    )
    cut = f"to {len(kept):,} of {len(lines):,} lines" if len(kept) < len(lines) else "at long lists"
    wanted = "all of a tree" if headed else "all"
    return "\n".join(
        [*heading, *kept, f"\nCut {cut}. To see {wanted}, {how}{' --tree N' * headed}"]
    )
