"""dtree-spark train"""

import argparse
import logging
import re
from typing import Any

from dtree_spark.cli import data, evaluate, flags, training
lazy from dtree_spark.cli.outputs import check_file
lazy from dtree_spark.learn.fit import Training
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.spark.opening import open_table
lazy from dtree_spark.views.evaluation import Evaluation
lazy from dtree_spark.views.words import percent, printable

log = logging.getLogger("dtree_spark")
_PRINTED_LINES = 100
_PRINTED_FEATURES = 8
_LONG_LIST = re.compile(r"( in \{.{60}.*?,) .{20,}\}")


def declare(parser: flags.Parser) -> None:
    parser.add_argument("--model", metavar="FILE", help="Save the model here.")
    parser.add_argument("--report", metavar="FILE", help="Write an HTML report here.")
    evaluate.declare_methods(parser)
    training.declare(parser)
    data.declare(parser)


def run(given: argparse.Namespace) -> None:
    values = training.checked_values(given)
    held_out, inputs = evaluate.checked_method(given), (given.data, given.config, given.test)
    check_file(given.model, *inputs)
    check_file(given.report, *inputs, given.model)
    check_file(given.metrics, *inputs, given.model, given.report)

    def train(table: Any) -> tuple[Predictor, Evaluation | None]:
        with training.name_flags(), open_table(table) as source:
            binned = Training(source, training.settings_for(source, values), held_out is not None)
            if "task" not in values:
                training.check_classes(binned.table.roles.labels[0], binned.table.rows)
            result = held_out(binned) if held_out else None
            predictor = Predictor(binned.model())
        if given.model:
            predictor.save(given.model)
            log.info("Saved the model as %s", given.model)
        if given.test:
            result = evaluate.on_test_table(given, predictor)
        evaluate.write_outputs(given, predictor, result)
        return predictor, result

    predictor, result = data.with_training_table(
        given, values, train, evaluate.names_a_table(given)
    )
    if result and given.json:
        print(result.to_json())
    else:
        parts = _shorten(predictor, given.model), _of_ensemble(predictor), result
        print("\n\n".join(str(part) for part in parts if part))


def _of_ensemble(predictor: Predictor) -> str:
    """What one member cannot tell."""
    if len(predictor.model.trees) == 1:
        return ""
    ranked = sorted(predictor.feature_importances.items(), key=lambda pair: -pair[1])
    shares = (f"{printable(name)} {percent(share)}" for name, share in ranked[:_PRINTED_FEATURES])
    lines = [f"Most important in all {len(predictor.model.trees):,} trees: {', '.join(shares)}"]
    if predictor.oob_score is not None:
        measure = "accuracy" if predictor.classes else "R2"
        lines.append(f"Out-of-bag {measure}: {predictor.oob_score:.4f}")
    return "\n".join(lines)


def _shorten(predictor: Predictor, model: str | None) -> str:
    """The upper levels of a long tree, which say more than its first branch would."""
    whole, headed = str(predictor), len(predictor.model.trees) > 1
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
