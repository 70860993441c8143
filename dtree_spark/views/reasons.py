"""A row's strongest contributions in words, such as `debt = 5400 (+0.18)`, or else its rules."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common import ragged
from dtree_spark.model.columns import UNSEEN, Column
from dtree_spark.model.contributions import contributions, require_additive
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.rows.encoder import Given
from dtree_spark.model.scorer import Scorer
from dtree_spark.views import labels, rule_sets, words
from dtree_spark.views.rules import VotingRule

_NOISE = 1e-12  # of a row's largest contribution
_WHOLE_BELOW = 1e15  # a larger amount is shown with an exponent


def find_target(model: Model, target: Any, label: str | None) -> int:
    """The column of the answers that a user names; by default a number, or the second of two."""
    require_additive(model)
    output = labels.find_label(model, label)
    own = model.outputs[output]
    if target is None and own.stop - own.start <= 2:
        return own.stop - 1
    return own.start + labels.find_class(model, output, target)


def usual_targets(model: Model, answers: np.ndarray, output: int) -> np.ndarray:
    """As `find_target`'s default, and among more than two classes each row's predicted one."""
    own = model.outputs[output]
    if own.stop - own.start <= 2:
        return np.full(len(answers), own.stop - 1)
    return own.start + model.decide(answers, output)


def explain(
    scorer: Scorer, row: Mapping[str, Any], label: str | None = None, target: Any = None
) -> list[str]:
    """Every reason of one row."""
    model, cells = scorer.model, scorer.encoder.one(row)
    require_additive(model)
    targets = usual_targets(model, scorer.answers(cells), labels.find_label(model, label))
    if target is not None:
        targets[:] = find_target(model, target, label)
    amounts = contributions(scorer, cells, targets)
    found = reasons(scorer, cells, amounts, amounts.shape[1], lambda name, _: [row.get(name)])
    return found[0].as_py()


def reasons(
    scorer: Scorer, cells: FeatureMatrix, amounts: np.ndarray, most: int, given: Given
) -> pa.Array:
    """For each row, strongest first. A feature that changes nothing is no reason."""
    sizes = np.abs(amounts)
    largest = sizes.max(axis=1, keepdims=True, initial=0)
    sizes = (sizes / np.where(largest > 0, largest, 1)).astype(np.float32)  # so that ties are equal
    strongest = np.argsort(-sizes, axis=1, kind="stable")[:, :most]
    is_reason = np.take_along_axis(sizes, strongest, axis=1) >= _NOISE
    rows, features = np.nonzero(is_reason)[0], strongest[is_reason]
    places = scorer.encoder.kept.searchsorted(scorer.encoder.used)
    facts, order = [pa.array([], pa.string())], np.argsort(features, kind="stable")
    bounds = ragged.offsets(np.bincount(features))
    for used in np.flatnonzero(np.diff(bounds)).tolist():
        own = rows[order[bounds[used] : bounds[used + 1]]]
        column, numbers = scorer.encoder.columns[places[used]], cells.column(places[used])[own]
        facts.append(_facts(column, numbers, own, given))
    by_row = np.empty_like(order)
    by_row[order] = np.arange(len(order))
    signed = _each_once(_signed, _rounded(amounts[rows, features]))
    texts = pc.binary_join_element_wise(pa.concat_arrays(facts).take(by_row), signed, " ")
    return pa.ListArray.from_arrays(ragged.offsets(is_reason.sum(axis=1)).astype(np.int32), texts)


def covering_rules(
    scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray, most: int
) -> list[list[str]]:
    """A rule set's reasons: first the rules for each row's predicted class, the strongest first."""
    model, found = scorer.model, [list[str]() for _ in range(cells.height)]
    decided, rules = model.decide(answers), rule_sets.rules(model)
    assent, dissent = [], []
    for rule in sorted(cast(list[VotingRule], rules), key=lambda rule: -rule.vote):
        text = f"{rule.statement} (vote {rule.vote:.4f})"
        rows = np.flatnonzero(scorer.covers(cells, rule.leaf))
        agrees = decided[rows] == rule_sets.Covering.of(model.trees[rule.leaf]).target
        assent.append((text, rows[agrees]))
        dissent.append((text, rows[~agrees]))
    assented = np.concatenate([np.empty(0, int), *(rows for _, rows in assent)])
    for row in np.setdiff1d(np.concatenate([assented, *(rows for _, rows in dissent)]), assented):
        found[row].append(rule_sets.overruling_text(model, decided[row]))
    for text, rows in assent + dissent:
        for row in rows.tolist():
            found[row].append(text)
    default = rule_sets.default_text(model)
    return [own[:most] or [default] for own in found]


def _facts(column: Column, numbers: np.ndarray, rows: np.ndarray, given: Given) -> pa.Array:
    name = words.printable(column.name)
    if column.categories is not None:
        known = words.category_values(column)
        is_unseen = numbers == UNSEEN
        values = _each_once(
            lambda code: words.value_text(known[int(code) - 1]) if code > 0 else None, numbers
        )
        if is_unseen.any():
            typed = given(column.name, rows[is_unseen])
            texts = [None if value is None else words.value_text(value) for value in typed]
            values = pc.replace_with_mask(values, is_unseen, pa.array(texts, pa.string()))
    elif column.is_time:
        values = _each_once(
            partial(words.threshold_text, column), np.where(np.isnan(numbers), 0, numbers)
        )
    else:
        values = words.exact_numbers(_as_typed(numbers) if column.type == "float" else numbers)
    facts = pc.binary_join_element_wise(name, values, " = ")
    facts = facts.fill_null(f"{name} was not seen in training")
    return pc.if_else(np.isnan(numbers), f"{name} is missing", facts)


def _each_once(text: Callable[[float], str | None], numbers: np.ndarray) -> pa.Array:
    coded = pa.array(numbers).dictionary_encode()
    return pa.array(map(text, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _as_typed(numbers: np.ndarray) -> np.ndarray:
    """Singles by their shortest text: 0.7, not 0.699999988079071."""
    fits = np.abs(numbers) < 1e38
    texts = pa.array(np.where(fits, numbers, 0).astype(np.float32)).cast(pa.string())
    return np.where(fits, texts.cast(pa.float64()), numbers)


def _rounded(amounts: np.ndarray) -> np.ndarray:
    """To the digits that are shown, which leaves few distinct amounts to spell."""
    sizes = np.abs(amounts).clip(1e-300, 1e300)
    unit = 10.0 ** (np.floor(np.log10(sizes)) - 2)
    unit = np.where(sizes < _WHOLE_BELOW, np.minimum(unit, 1), unit)
    return np.rint(amounts / unit) * unit


def _signed(amount: float) -> str:
    return f"({amount:+.0f})" if 100 <= abs(amount) < _WHOLE_BELOW else f"({amount:+.3g})"
