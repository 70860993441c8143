"""Naive trees that share no code with the engine: lists of rows, recursion and exact fractions.

ID3 and CART are checked node by node, against every split that the node could have made. C4.5
has no freedom in its ties, so it is grown whole and compared.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import pandas as pd
from pytest import approx


class Row(NamedTuple):
    x: dict[str, Any]  # None where missing
    y: Any
    weight: Any


def rows_of(frame, weight=None, number=Fraction):
    rows = []
    for record in frame.to_dict("records"):
        x = {name: None if pd.isna(value) else value for name, value in record.items()}
        rows.append(Row(x, x.pop("label"), number(x.pop(weight, 1))))
    return rows


def weight_of(rows):
    return sum(row.weight for row in rows)


def class_weights(rows):
    weights = Counter()
    for row in rows:
        weights[row.y] += row.weight
    return weights


def mean(rows):
    return sum(row.weight * Fraction(row.y) for row in rows) / weight_of(rows)


def variance(rows):
    centre = mean(rows)
    return sum(row.weight * (Fraction(row.y) - centre) ** 2 for row in rows) / weight_of(rows)


def gini(rows):
    total = weight_of(rows)
    return 1 - sum((weight / total) ** 2 for weight in class_weights(rows).values())


def bits(weights):
    total = sum(weights)
    return -sum(weight / total * math.log2(weight / total) for weight in weights if weight > 0)


def entropy(rows):
    return bits(class_weights(rows).values())


def gain_of(impurity, branches):
    rows = [row for branch in branches for row in branch]
    remaining = sum(weight_of(branch) * impurity(branch) for branch in branches if branch)
    return impurity(rows) - remaining / weight_of(rows)


def values_of(rows, name):
    return sorted({row.x[name] for row in rows} - {None})


def by_value(rows, name, values):
    return [[row for row in rows if row.x[name] == value] for value in values]


class Split(NamedTuple):
    feature: str
    branches: list[list[Row]]
    threshold: float | None = None


def cuts(rows, name):
    """Every threshold, with the missing values on either side, or alone."""
    values, [lacking] = values_of(rows, name), by_value(rows, name, [None])
    known = [row for row in rows if row.x[name] is not None]
    for below, above in itertools.pairwise(values):
        left = [row for row in known if row.x[name] <= below]
        right = [row for row in known if row.x[name] > below]
        yield Split(name, [left, right + lacking], (below + above) / 2)
        if lacking:
            yield Split(name, [left + lacking, right], (below + above) / 2)
    yield Split(name, [known, lacking], math.inf)


def subsets(rows, name):
    """Every way to put the categories, and the missing value, in two sets."""
    groups = [group for group in by_value(rows, name, [*values_of(rows, name), None]) if group]
    for sides in itertools.product((0, 1), repeat=len(groups) - 1):
        branches = [[], []]
        for group, side in zip(groups, (*sides, 1), strict=True):
            branches[side] += group
        yield Split(name, branches)


def multiway(rows, name):
    groups = by_value(rows, name, [*values_of(rows, name), None])
    yield Split(name, [group for group in groups if group])


@dataclass
class Checker:
    """Checks the first tree of an ID3 or CART model."""

    model: Any
    impurity: Any
    categorical: set[str]
    id3: bool = False
    least: int = 1
    max_depth: float = math.inf
    min_gain: float = 0

    def check(self, rows, node=0, depth=0):
        """Returns the number of nodes checked."""
        tree = self.model.trees[0]
        self.check_statistics(rows, node)
        best = self.best_splits(rows) if depth < self.max_depth else []
        if not best:
            assert tree.feature[node] < 0, f"node {node} should be a leaf"
            return 1
        assert tree.feature[node] >= 0, f"node {node} should be split on {best[0].feature}"
        column = self.model.features[tree.feature[node]]
        assert column.name == best[0].feature, f"node {node} tests the wrong column"
        branches = [[] for _ in range(tree.child_count[node])]
        for row in rows:
            branches[self.branch(node, column, row.x[column.name])].append(row)
        same = [split for split in best if partition(split.branches) == partition(branches)]
        assert same, f"node {node} has a worse split than the best"
        assert tree.gain[node] == approx(float(gain_of(self.impurity, branches)), abs=1e-11)
        lacking = any(row.x[column.name] is None for row in rows)
        assert tree.saw_missing[node] == lacking
        if column.name not in self.categorical:
            assert tree.threshold[node] == (same if lacking else best)[0].threshold
        if not lacking and not (self.id3 and column.name in self.categorical):
            assert weight_of(branches[tree.missing[node]]) == max(map(weight_of, branches))
        first = tree.first_child[node]
        return 1 + sum(self.check(of, first + at, depth + 1) for at, of in enumerate(branches))

    def check_statistics(self, rows, node):
        tree, classes = self.model.trees[0], self.model.labels[0].categories
        values = [class_weights(rows)[name] for name in classes] if classes else [mean(rows)]
        assert tree.rows[node] == len(rows)
        assert tree.weight[node] == approx(float(weight_of(rows)), rel=1e-12)
        assert [*tree.values[node], *tree.stats[node]] == approx(
            list(map(float, values)), rel=1e-12
        )
        assert tree.impurity[node] == approx(float(self.impurity(rows)), abs=1e-11)

    def best_splits(self, rows):
        """All that tie, by column and then by threshold; none if the node is a leaf."""
        if len({row.y for row in rows}) == 1:
            return []
        scored = []
        for column in self.model.features:
            of_categories = multiway if self.id3 else subsets
            for split in (of_categories if column.name in self.categorical else cuts)(
                rows, column.name
            ):
                if sum(len(branch) >= self.least for branch in split.branches) >= 2:
                    scored.append((gain_of(self.impurity, split.branches), split))
        best = max((gain for gain, _ in scored), default=-1)
        if best < self.min_gain - 1e-12 or (self.id3 and best < 1e-12):
            return []
        return [split for gain, split in scored if gain >= best - 1e-12]

    def branch(self, node, column, value):
        tree = self.model.trees[0]
        if value is None:
            branch = tree.missing[node]
        elif column.name not in self.categorical:
            branch = int(value > tree.threshold[node])
        else:
            branch = listed(tree, node, column).get(value, tree.otherwise[node])
        assert branch >= 0, f"a training row stops at node {node}"
        return branch


def partition(branches):
    return {frozenset(map(id, branch)) for branch in branches}


def listed(tree, node, column):
    places = range(tree.first_listed[node], tree.first_listed[node] + tree.listed_count[node])
    return {column.categories[tree.listed[at] - 1]: tree.listed_branch[at] for at in places}


@dataclass
class Node:
    weights: Counter
    test: C45Test | None = None
    children: dict[Any, Node] = field(default_factory=dict)  # by category, or by `> threshold`

    def errors(self):
        return self.weights.total() - max(self.weights.values())

    def leaf_errors(self):
        return sum(map(Node.leaf_errors, self.children.values())) if self.test else self.errors()

    def collapse(self):
        if self.leaf_errors() >= self.errors() - 0.001:
            self.test, self.children = None, {}
        for child in self.children.values():
            child.collapse()
        return self

    def probability(self, x, name):
        total = self.weights.total()
        if self.test and x[self.test.feature] is None:
            children = self.children.values()
            return sum(c.weights.total() / total * c.probability(x, name) for c in children)
        child = self.test and self.children.get(self.test.outcome(x))
        return child.probability(x, name) if child else self.weights[name] / total


class C45Test(NamedTuple):
    feature: str
    threshold: float | None
    gain: float
    ratio: float

    def outcome(self, x):
        return x[self.feature] if self.threshold is None else x[self.feature] > self.threshold


@dataclass
class C45:
    """Quinlan's algorithm with the tolerances of Weka's J48. Weights are floats."""

    table: list[Row]
    categorical: set[str]
    least: int = 2
    slack = 1e-6

    def grow(self, rows):
        node = Node(class_weights(rows))
        if weight_of(rows) < 2 * self.least - self.slack or node.errors() < self.slack:
            return node
        node.test = test = self.choose(rows)
        if test:
            known = [row for row in rows if row.x[test.feature] is not None]
            [lacking] = by_value(rows, test.feature, [None])
            for outcome in sorted({test.outcome(row.x) for row in known}):
                branch = [row for row in known if test.outcome(row.x) == outcome]
                share = weight_of(branch) / weight_of(known)
                parts = [row._replace(weight=row.weight * share) for row in lacking]
                node.children[outcome] = self.grow(branch + parts)
        return node

    def choose(self, rows):
        names = list(rows[0].x)
        tests = [(self.nominal if n in self.categorical else self.numeric)(rows, n) for n in names]
        tests = [test for test in tests if test]
        many = {
            n for n in self.categorical if len(values_of(self.table, n)) >= 0.3 * len(self.table)
        }
        gains = [test.gain for test in tests if test.feature not in many or many == set(names)]
        chosen, best = None, 0
        for test in tests if gains else ():
            if test.gain >= sum(gains) / len(gains) - 0.001 and test.ratio > best + self.slack:
                chosen, best = test, test.ratio
        return chosen

    def nominal(self, rows, name):
        branches = by_value(rows, name, values_of(rows, name))
        if sum(weight_of(branch) >= self.least - self.slack for branch in branches) < 2:
            return None
        gain = self.gain(rows, branches)
        return C45Test(name, None, gain, self.ratio(rows, branches, gain))

    def numeric(self, rows, name):
        known = [row for row in rows if row.x[name] is not None]
        least = 0.1 * weight_of(known) / len(class_weights(self.table))
        least = (self.least if least <= self.least else min(least, 25)) - self.slack
        best, chosen, admissible = 0, None, 0
        for below, above in itertools.pairwise(values_of(rows, name)):
            branches = [[r for r in known if (r.x[name] > below) == side] for side in (False, True)]
            if below + 1e-5 < above and min(map(weight_of, branches)) >= least:
                admissible += 1
                if (gain := self.gain(rows, branches)) > best + self.slack:
                    best, chosen = gain, (branches, (below + above) / 2)
        if not chosen or len(known) < 2 * least:
            return None
        best -= math.log2(admissible) / weight_of(rows)
        if best < self.slack:
            return None
        threshold = max(value for value in values_of(self.table, name) if value <= chosen[1])
        return C45Test(name, threshold, best, self.ratio(rows, chosen[0], best))

    def gain(self, rows, branches):
        known = sum(map(weight_of, branches))
        gain = known / weight_of(rows) * gain_of(entropy, branches)
        return 0 if abs(gain * known) < self.slack else gain

    def ratio(self, rows, branches, gain):
        weights = [weight_of(branch) for branch in branches]
        information = bits([*weights, max(0, weight_of(rows) - sum(weights))])
        return 0 if information * weight_of(rows) < self.slack else gain / information


def check_c45(model, expected, node=0):
    """Returns the number of nodes checked."""
    tree, test = model.trees[0], expected.test
    weights = [expected.weights[name] for name in model.labels[0].categories]
    assert tree.stats[node].tolist() == approx(weights, rel=1e-9)
    if not test:
        assert tree.feature[node] < 0, f"node {node} should be a leaf"
        return 1
    assert tree.feature[node] >= 0, f"node {node} should be split on {test.feature}"
    column = model.features[tree.feature[node]]
    assert (column.name, tree.gain[node]) == (test.feature, approx(test.gain, abs=1e-9))
    if test.threshold is None:
        branches = listed(tree, node, column)
    else:
        assert tree.threshold[node] == test.threshold
        branches = {False: 0, True: 1}
    assert branches.keys() == expected.children.keys()
    return 1 + sum(
        check_c45(model, child, tree.first_child[node] + branches[outcome])
        for outcome, child in expected.children.items()
    )
