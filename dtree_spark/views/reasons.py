"""A row's strongest contributions in words, such as `debt = 5400 (+0.18)`, or else its rules."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from dtree_spark.model.columns import UNSEEN, Column
from dtree_spark.model.contributions import contributions, require_additive
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.rows.encoder import Given
from dtree_spark.model.scorer import Scorer
from dtree_spark.views import labels, rule_sets, words
from dtree_spark.views.rules import VotingRule

_NOISE = 1e-12  # of a row's largest contribution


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
    return reasons(scorer, cells, amounts, amounts.shape[1], lambda name, _: [row.get(name)])[0]


def reasons(
    scorer: Scorer, cells: FeatureMatrix, amounts: np.ndarray, most: int, given: Given
) -> list[list[str]]:
    """For each row, strongest first. A feature that changes nothing is no reason."""
    sizes = np.abs(amounts)
    largest = sizes.max(axis=1, keepdims=True, initial=0)
    sizes = (sizes / np.where(largest > 0, largest, 1)).astype(np.float32)  # so that ties are equal
    strongest = np.argsort(-sizes, axis=1, kind="stable")[:, :most]
    strongest[np.take_along_axis(sizes, strongest, axis=1) < _NOISE] = -1
    texts = np.full(strongest.shape, "", object)
    places = scorer.encoder.kept.searchsorted(scorer.encoder.used)
    for used in np.unique(strongest[strongest >= 0]).tolist():
        rows, ranks = np.nonzero(strongest == used)
        column, numbers = scorer.encoder.columns[places[used]], cells.column(places[used])[rows]
        facts = _facts(column, numbers, rows, given)
        signed = map(_signed, amounts[rows, used].tolist())
        texts[rows, ranks] = list(map("{} ({})".format, facts, signed, strict=True))
    counts = (strongest >= 0).sum(axis=1).tolist()
    return [own[:count] for own, count in zip(texts.tolist(), counts, strict=True)]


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


def _facts(column: Column, numbers: np.ndarray, rows: np.ndarray, given: Given) -> list[str]:
    name = words.printable(column.name)

    def fact(number: float) -> str:
        if math.isnan(number):
            return f"{name} is missing"
        if column.categories is None:
            return f"{name} = {_number_text(column, number)}"
        if number == UNSEEN:
            return f"{name} was not seen in training"
        return f"{name} = {words.value_text(words.category_values(column)[int(number) - 1])}"

    distinct, among = np.unique(numbers, return_inverse=True)
    facts = np.array(list(map(fact, distinct.tolist())), object)[among]
    if column.categories is not None and len(unseen := np.flatnonzero(numbers == UNSEEN)):
        for at, value in zip(unseen, given(column.name, rows[unseen]), strict=True):
            if value is not None:
                facts[at] = f"{name} = {words.value_text(value)}"
    return facts.tolist()


def _number_text(column: Column, number: float) -> str:
    if column.is_time:
        return words.threshold_text(column, number)
    if column.type == "float" and abs(number) < 1e38:  # 0.7, not 0.699999988079071
        number = float(str(np.float32(number)))
    return words.exact_number(float(number))


def _signed(amount: float) -> str:
    return f"{amount:+.0f}" if 100 <= abs(amount) < 1e15 else f"{amount:+.3g}"
