"""A rule set as people read it: its rules, its default, and the votes on one row."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree
from dtree_spark.views import labels, words
from dtree_spark.views.conditions import Condition
from dtree_spark.views.outline import Outline
from dtree_spark.views.rules import Paths, Rule, VotingRule, check_top
lazy from dtree_spark.model.scorer import Scorer


class Covering(NamedTuple):
    """The leaf of a rule's chain that meets every condition, and the class that it votes for."""

    leaf: int
    target: int

    @staticmethod
    def of(chain: Tree) -> Covering:
        return Covering(*np.argwhere(chain.values)[0].tolist())


def count(model: Model) -> int:
    """The last tree is no rule, but the default."""
    return len(model.trees) - 1


def conditions(model: Model, rule: int) -> list[Condition]:
    outline, found = Outline(model, rule), []
    node = Covering.of(outline.tree).leaf
    while node:
        parent = outline.parents[node]
        found += [way.condition for way in outline.branches(parent) if way.child == node]
        node = parent
    return found[::-1]


def rules(model: Model, target: Any = None, top: int | None = None) -> list[Rule]:
    """Class by class, the strongest vote first. `target` picks a class; else `top`, the widest."""
    check_top(top)
    found: list[Rule] = [_rule(model, number) for number in range(count(model))]
    if target is not None:
        wanted = labels.find_class(model, 0, target)
        found = [rule for rule in found if Covering.of(model.trees[rule.leaf]).target == wanted]
    elif top is not None:
        found.sort(key=lambda rule: -rule.support)
    return found[:top]


def to_text(model: Model) -> str:
    heading = f"Rule set of {words.count_text(count(model), 'rule')}:"
    return "\n".join([heading, *map(str, rules(model)), default_text(model)])


def default_text(model: Model) -> str:
    """What a row gets that no rule covers."""
    conclusion = _conclusion(model, model.decide(np.array([model.aggregation.default])).item())
    return f"OTHERWISE {conclusion} ({words.count_text(model.trees[-1].rows.item(0), 'row')})"


def overruling_text(model: Model, decided: int) -> str:
    """For a row whose rules all vote for other classes than the one that is predicted."""
    basis = "thresholds" if model.decision.thresholds else "costs"
    return f"By the model's {basis} {_conclusion(model, decided)}, against its rules"


def explain(model: Model, scorer: Scorer, row: Mapping[str, Any]) -> list[str]:
    """The row's gaps, the rules that cover it, and what their votes come to."""
    cells, kept = scorer.encoder.one(row), scorer.encoder.kept.tolist()
    numbers = dict(zip(kept, cells.matrix()[0].tolist(), strict=True))
    lines = [
        f"{words.printable(model.features[at].name)} is missing, so it meets no condition"
        for at in model.used_features.tolist()
        if math.isnan(numbers[at])
    ]
    votes: dict[int, float] = {}
    for number in range(count(model)):
        if scorer.covers(cells, number).item():
            rule, target = _rule(model, number), Covering.of(model.trees[number]).target
            votes[target] = votes.get(target, 0) + rule.vote
            lines.append(f"{rule.statement} (vote {rule.vote:.4f})")
    decided = model.decide(scorer.answers(cells)).item()
    conclusion = _conclusion(model, decided)
    if not votes:
        return [*lines, f"No rule covers the row, so by default {conclusion}"]
    classes, ranked = words.category_texts(model.labels[0]), sorted(votes, key=lambda c: -votes[c])
    tally = ", ".join(f"{votes[target]:.4f} for {classes[target]}" for target in ranked)
    basis = "thresholds" if model.decision.thresholds else "costs" if model.decision.costs else ""
    by = f"by the model's {basis} " if basis and decided != ranked[0] else ""
    return [*lines, f"The votes are {tally}, so {by}{conclusion}"]


def _rule(model: Model, number: int) -> VotingRule:
    outline, votes = Outline(model, number), model.aggregation.weights or ()
    leaf, target = Covering.of(outline.tree)
    support = outline.sizes.item(leaf) / (outline.sizes.item(0) or 1)
    confidence = outline.shares.item(leaf, target)
    lift = confidence / (outline.shares.item(0, target) or 1)
    return VotingRule(
        number,
        Paths(outline).conditions(leaf),
        words.category_values(model.labels[0])[target],
        outline.tree.rows.item(leaf),
        support,
        confidence,
        lift,
        lift * support,
        _conclusion(model, target),
        outline.is_weighted,
        votes[number],
    )


def _conclusion(model: Model, target: int) -> str:
    label = model.labels[0]
    value = words.value_text(words.category_values(label)[target])
    return f"{words.printable(label.name)} = {value}"
