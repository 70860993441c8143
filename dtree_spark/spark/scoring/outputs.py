"""The columns that scoring adds. It needs no Spark, so the command can do without."""

import functools
import json
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.model.contributions import require_additive
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.rows.encoder import Given, given_in
from dtree_spark.model.scorer import Scorer
from dtree_spark.spark.scoring.explaining import Explainer
from dtree_spark.views.outline import Outline
from dtree_spark.views.rules import Paths

DOUBLES = "array<double>"  # an output of this type becomes an ML vector
AMOUNTS, TEXTS = "map<string,double>", "array<string>"


class Output(NamedTuple):
    name: str
    type: str  # in Spark SQL
    # From a batch's cells and answers. It travels to the executors, so it holds no model itself.
    compute: Callable[..., pa.Array]
    metadata: dict[str, Any] | None = None
    quotes: bool = False  # whether `compute` also takes the values that were given

    def of(
        self, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray, given: Given
    ) -> pa.Array:
        return self.compute(scorer, cells, answers, *[given] * self.quotes)


def named(model: Model, names: dict[str, Any]) -> list[Output]:
    """By the keys of OUTPUT_COLUMNS."""
    outputs, endings = [], model.name_endings
    for output, (label, ending) in enumerate(zip(model.labels, endings, strict=True)):
        if name := names["predictionCol"]:
            outputs.append(prediction(name + ending, model, output))
        if model.is_classifier and (name := names["probabilityCol"]):
            shares = probability(name + ending, model, output)
            # The column names its classes, for the evaluator.
            outputs.append(shares._replace(metadata={"label": json.dumps(label.to_json())}))
    if model.is_ensemble and (names["leafCol"] or names["ruleCol"]):
        raise DTreeError(
            "No one leaf accounts for the answer of an ensemble.", "Unset leafCol and ruleCol."
        )
    if name := names["leafCol"]:
        outputs.append(leaf(name))
    if name := names["ruleCol"]:
        outputs.append(rule(name))
    if names.get("contributionsCol") or names.get("reasonsCol"):
        for output, ending in enumerate(endings):
            outputs += explanations(model, names, output, ending)
    if model.is_classifier and (name := names["rawPredictionCol"]):
        outputs += [probability(name + ending, model, at) for at, ending in enumerate(endings)]
    return outputs


def prediction(name: str, model: Model, output: int = 0) -> Output:
    if not model.is_classifier:
        return Output(name, "double", lambda _, __, answers: pa.array(answers[:, output]))
    label = model.labels[output]
    classes = pa.array(label.categories, label.arrow_type)
    return Output(
        name,
        label.type,
        lambda scorer, _, answers: classes.take(scorer.model.decide(answers, output)),
    )


def probability(name: str, model: Model, output: int = 0) -> Output:
    columns = model.outputs[output]
    return Output(name, DOUBLES, _shares(columns.start, columns.stop))


@functools.cache  # so that scoring can tell that two outputs are the same
def _shares(start: int, stop: int) -> Callable[[Scorer, FeatureMatrix, np.ndarray], pa.Array]:
    return lambda _, __, answers: as_lists(answers[:, start:stop])


def leaf(name: str) -> Output:
    return Output(name, "int", lambda scorer, cells, _: pa.array(scorer.ends(cells)))


def rule(name: str) -> Output:
    def texts(scorer: Scorer, cells: FeatureMatrix, _: np.ndarray) -> pa.Array:
        nodes, paths, kept = scorer.ends(cells), _paths(scorer), scorer.encoder.kept
        ends, places = np.unique(nodes, return_inverse=True)
        found = paths.texts(ends)
        used = scorer.model.used_features
        gaps = np.isnan(np.column_stack([nodes, *map(cells.column, kept.searchsorted(used))]))
        if len(rows := np.flatnonzero(gaps.any(axis=1))):
            keys = np.column_stack([nodes[rows], np.packbits(gaps[rows], axis=1)])
            _, first, among = np.unique(keys, axis=0, return_index=True, return_inverse=True)
            places[rows] = len(found) + among
            found += [
                paths.text(nodes[row], set(used[gaps[row, 1:]].tolist())) for row in rows[first]
            ]
        return pa.array(found, pa.string()).take(places)

    return Output(name, "string", texts)


@functools.lru_cache(maxsize=1)
def _paths(scorer: Scorer) -> Paths:
    return Paths(Outline(scorer.model, 0))


def explanations(model: Model, names: dict[str, Any], output: int, ending: str) -> list[Output]:
    if names["contributionsCol"] or not model.is_rule_set:
        require_additive(model)
    most = names["numReasons"]
    if not isinstance(most, Integral) or most < 1:
        problem = f"numReasons cannot be {most!r}."
        raise DTreeError(problem, "Give a whole number from 1 up.", kind="setting", value=most)
    explainer, outputs = Explainer(output, int(most), local_cores()), []
    if name := names["contributionsCol"]:
        outputs.append(Output(name + ending, AMOUNTS, explainer.contributions))
    if name := names["reasonsCol"]:
        outputs.append(Output(name + ending, TEXTS, explainer.reasons, quotes=True))
    return outputs


def as_lists(matrix: np.ndarray) -> pa.Array:
    bounds = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(bounds, np.ascontiguousarray(matrix, np.float64).ravel())


def compute_all(
    outputs: Sequence[Output], scorer: Scorer, table: Any, chunks: Sequence[FeatureMatrix]
) -> dict[str, pa.ChunkedArray]:
    """`chunks` are the cells of a pandas or Arrow table."""
    made: dict[str, list[pa.Array]] = {output.name: [] for output in outputs}
    start = 0
    for cells in chunks:
        batch = scorer, cells, scorer.answers(cells), given_in(table, start)
        for output in outputs:
            made[output.name].append(output.of(*batch))
        start += cells.height
    return {name: pa.chunked_array(parts) for name, parts in made.items()}


def check_names(present: list[str], added: list[str]) -> None:
    taken = {name.casefold() for name in present}
    for name in added:
        if name.casefold() in taken:
            raise DTreeError(
                f"There is already a column {name!r}.",
                "Rename or drop it, or give the model's output another name (predictionCol, "
                "probabilityCol and so on).",
                column=name,
            )
        taken.add(name.casefold())
