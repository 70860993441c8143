"""One tree as people read it: each node's branches, their wording, and what each node answers."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.tree import LEAF, STOP, Tree, class_shares
from dtree_spark.settings.algorithms import find_algorithm
from dtree_spark.views import boosting, words
from dtree_spark.views.conditions import Condition, branch_conditions

EMPTY = -1  # in place of a child: a branch that no training row took


class Branch(NamedTuple):
    parent: int
    child: int  # or EMPTY
    condition: Condition


def member(model: Model, tree: int) -> Tree:
    count = len(model.trees)
    if not isinstance(tree, Integral) or not 0 <= tree < count:
        raise DTreeError(
            f"There is no tree {tree!r}: the model has {words.count_text(count, 'tree')}.",
            f"Give a number from 0 to {count - 1}." if count > 1 else "Name none.",
        )
    return model.trees[tree]


def subtree_totals(tree: Tree, own: np.ndarray) -> np.ndarray:
    """Each node's number plus those of all nodes below it."""
    totals, parents = own.copy(), tree.parents()
    for level in list(tree.levels())[:0:-1]:
        np.add.at(totals, parents[level], totals[level])
    return totals


def preorder(tree: Tree) -> np.ndarray:
    """Each node's number, when a node comes before its subtrees, and those from left to right."""
    sizes, parents = subtree_totals(tree, np.ones(len(tree), int)), tree.parents()
    before, numbers = ragged.offsets(sizes), np.zeros(len(tree), int)
    for level in list(tree.levels())[1:]:
        in_elders = before[level] - before[tree.first_child[parents[level]]]
        numbers[level] = numbers[parents[level]] + 1 + in_elders
    return numbers


class Outline:
    """Every view reads a tree through this, so that they all say the same.

    A summed tree predicts no label, so its `model` is a regression of its score. `whole` is
    always the model that it belongs to.
    """

    def __init__(self, model: Model, tree: int = 0) -> None:
        self.algorithm = find_algorithm(model.algorithm)
        self.index = tree
        self.tree = member(model, tree)
        self.whole, self.is_summed = model, model.aggregation.kind == "sum"
        self.model = boosting.as_regression(model, tree) if self.is_summed else model
        if self.is_summed:
            self.tree = self.model.trees[0]
        self.features: list[int] = self.tree.feature.tolist()
        self.categories = cache(lambda feature: words.category_texts(model.features[feature]))
        self._thresholds: dict[int, dict[float, str]] = {}

    def is_leaf(self, node: int) -> bool:
        return node == EMPTY or self.features[node] == LEAF

    def is_multiway(self, node: int) -> bool:
        return math.isnan(self.tree.threshold.item(node)) and self.tree.otherwise.item(node) == STOP

    def branches(self, node: int, empty: bool = False) -> list[Branch]:
        """In printed order. `empty` adds those of a multiway split that are not stored."""
        feature, first = self.features[node], self.tree.first_child.item(node)
        conditions = enumerate(branch_conditions(self.tree, node), first)
        found = [Branch(node, child, condition) for child, condition in conditions]
        if empty and found and self.is_multiway(node):
            listed = {code for branch in found for code in branch.condition.codes}
            found += [
                Branch(node, EMPTY, Condition(feature, codes=(code,), negated=False))
                for code in range(1, len(self.categories(feature)) + 1)
                if code not in listed
            ]
            found.sort(key=lambda branch: branch.condition.codes or (math.inf,))
        return found

    def walk(self, empty: bool = False) -> Iterator[tuple[int, Branch]]:
        """Every branch with its parent's depth, depth first."""
        waiting = [iter(self.branches(0, empty))]
        while waiting:
            for branch in waiting[-1]:
                yield len(waiting) - 1, branch
                if not self.is_leaf(branch.child):
                    waiting.append(iter(self.branches(branch.child, empty)))
                    break
            else:
                waiting.pop()

    @cached_property
    def parents(self) -> list[int]:
        return self.tree.parents().tolist()

    @cached_property
    def names(self) -> dict[int, str]:
        """Of the used features."""
        used = set(self.features) - {LEAF}
        return {feature: words.printable(self.model.features[feature].name) for feature in used}

    def threshold(self, feature: int, number: float, exact: bool = False) -> str:
        """Two thresholds of one feature never read the same. Unless `exact`, J48 rounds them."""
        if exact and self.algorithm.like_j48:
            return words.threshold_text(self.model.features[feature], number)
        if feature not in self._thresholds:
            column, like_j48 = self.model.features[feature], self.algorithm.like_j48
            numbers = set(self.tree.threshold[self.tree.feature == feature].tolist())
            texts = {each: words.threshold_text(column, each, like_j48) for each in numbers}
            uses = Counter(texts.values())
            self._thresholds[feature] = {
                each: text if uses[text] == 1 or column.is_time else words.exact_number(each)
                for each, text in texts.items()
            }
        return self._thresholds[feature][number]

    def condition_text(self, condition: Condition, exact: bool = False) -> str:
        """A condition in words, such as `age <= 40 or missing`."""
        name = self.names[condition.feature]
        above, is_range = condition.above, condition.up_to < math.inf
        if above is not None and is_range and not condition.takes_no_value:
            bound = self.threshold(condition.feature, above, exact)
            return f"{bound} < {name} {self.outcome(condition._replace(above=None), exact)}"
        return f"{name} {self.outcome(condition, exact)}"

    def outcome(self, condition: Condition, exact: bool = False) -> str:
        """What follows the feature's name, for a condition with one bound at most.

        Unless `exact`, a few categories are named in place of "not the others", which is easier
        to read but says nothing of unseen values.
        """
        if condition.takes_no_value:
            return "is missing" if condition.takes_missing else "in {}"
        if condition.takes_every_value:
            return "is anything" if condition.takes_missing else "is not missing"
        if condition.above is not None:
            text = f"> {self.threshold(condition.feature, condition.above, exact)}"
        elif condition.up_to < math.inf:
            text = f"<= {self.threshold(condition.feature, condition.up_to, exact)}"
        elif cut := not exact and self._cut_in_order(condition):
            text = cut
        else:
            values, negated = self._categories_to_name(condition, exact)
            if len(values) == 1:
                text = f"{'!=' if negated else '='} {values[0]}"
            else:
                listed = (json.dumps(v, ensure_ascii=False) if "," in v else v for v in values)
                text = f"{'not in' if negated else 'in'} {{{', '.join(listed)}}}"
        return f"{text} or missing" if condition.takes_missing and condition.saw_missing else text

    def _cut_in_order(self, condition: Condition) -> str | None:
        """One branch of a split of ordered categories, such as `<= M`."""
        column, texts = self.model.features[condition.feature], self.categories(condition.feature)
        if not column.ordered or column.partial:
            return None
        taken = np.isin(np.arange(1, len(texts) + 1), condition.codes) != condition.negated
        changes = np.flatnonzero(taken[1:] != taken[:-1])
        return f"{'<=' if taken[0] else '>'} {texts[changes[0]]}" if len(changes) == 1 else None

    def _categories_to_name(self, condition: Condition, exact: bool) -> tuple[list[str], bool]:
        """The categories to name, and whether the branch takes all but those."""
        texts, codes = self.categories(condition.feature), condition.codes
        column = self.model.features[condition.feature]
        may_invert = (not exact or column.type == "boolean") and not column.partial
        if condition.negated and may_invert and 0 < len(texts) - len(codes) <= min(len(codes), 4):
            return [text for code, text in enumerate(texts, 1) if code not in codes], False
        return [texts[code - 1] for code in codes], condition.negated

    @cached_property
    def answers(self) -> np.ndarray:
        """A rule's nodes have none, so every view of a tree refuses a rule set here."""
        if self.whole.is_rule_set:
            raise DTreeError(
                "A rule set is no tree, so it has no picture, nested form or table of nodes.",
                "Use to_text, rules, rules_csv or to_html (--format text, rules, csv or html).",
            )
        return self.model.leaf_values(self.tree)

    @cached_property
    def counts(self) -> np.ndarray:
        """What the views state of a node's rows. Class weights are no part of it."""
        return self.tree.real_counts()

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.counts[:, self.model.outputs[0]].sum(axis=1)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each class's share of a node's rows, which class weights set apart from its answer."""
        return class_shares(self.counts, self.model.outputs)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the counts are of weights, which must then not be stated as rows."""
        return not np.allclose(self.sizes, self.tree.rows, rtol=1e-9)

    @cached_property
    def choices(self) -> list[np.ndarray]:
        """For each label of a classifier, the position of every node's class."""
        return [self.decision.decide(self.answers[:, output]) for output in self.model.outputs]

    @property
    def decision(self) -> Decision:
        """Thresholds weigh an ensemble's answer, and not one member's."""
        return Decision() if self.whole.is_ensemble else self.whole.decision

    @cached_property
    def classes(self) -> list[list[str]]:
        """For each label, its classes in words."""
        return list(map(words.category_texts, self.model.labels))

    @cached_property
    def predictions(self) -> list[Any]:
        """Every node's answer in the label's own type; a tuple where there are several labels."""
        if self.model.is_classifier:
            columns = self._chosen_values(map(words.category_values, self.model.labels))
        else:
            columns = self.answers.T.tolist()
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    @cached_property
    def prediction_texts(self) -> list[str]:
        if self.model.is_classifier:
            columns = self._chosen_values(self.classes)
        else:
            spreads = (self.answers.max(axis=0) - self.answers.min(axis=0)).tolist()
            numbers = self.answers.copy()
            if self.is_summed and abs(numbers[0, 0]) < 1e-5 * spreads[0]:
                numbers[0] = 0  # the gradients at a root cancel, but for their rounding
            columns = [
                [words.estimate_text(mean, spread) for mean in means]
                for means, spread in zip(numbers.T.tolist(), spreads, strict=True)
            ]
        if len(columns) == 1:
            return columns[0]
        return [f"[{', '.join(parts)}]" for parts in zip(*columns, strict=True)]

    @cached_property
    def errors(self) -> np.ndarray:
        """The weight outside each node's class, averaged over the labels."""
        values, nodes = self.tree.stats, np.arange(len(self.tree))
        wrong = [
            values[:, output].sum(axis=1) - values[nodes, output.start + choice]
            for output, choice in zip(self.model.outputs, self.choices, strict=True)
        ]
        return np.mean(wrong, axis=0)

    def _chosen_values(self, options: Iterable[Any]) -> list[list[Any]]:
        return [
            [values[place] for place in choice.tolist()]
            for values, choice in zip(options, self.choices, strict=True)
        ]
