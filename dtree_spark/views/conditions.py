"""Which values of one feature take a branch, or a whole path."""

import math
from typing import NamedTuple

from dtree_spark.model.tree import LEAF, STOP, Tree


class Condition(NamedTuple):
    """An ordered feature uses `above` and `up_to`; a categorical one, `codes` and `negated`."""

    feature: int
    above: float | None = None
    up_to: float = math.inf
    codes: tuple[int, ...] = ()
    negated: bool = True  # every value but `codes`, unseen ones included
    takes_missing: bool = False
    saw_missing: bool = False  # whether training rows lacked the feature

    @property
    def takes_no_value(self) -> bool:
        if self.above is not None:
            return self.above >= self.up_to
        return not self.negated and not self.codes

    @property
    def takes_every_value(self) -> bool:
        return self.above is None and self.up_to == math.inf and self.negated and not self.codes

    def merge(self, other: Condition) -> Condition:
        """The values that pass both conditions."""
        first, second = (other, self) if self.negated else (self, other)
        if first.negated:
            codes = {*first.codes, *second.codes}
        elif second.negated:
            codes = set(first.codes).difference(second.codes)
        else:
            codes = set(first.codes).intersection(second.codes)
        bounds = [bound for bound in (self.above, other.above) if bound is not None]
        return Condition(
            self.feature,
            max(bounds, default=None),
            min(self.up_to, other.up_to),
            tuple(sorted(codes)),
            first.negated,
            self.takes_missing and other.takes_missing,
            self.saw_missing or other.saw_missing,
        )


def stop_condition(tree: Tree, node: int) -> Condition | None:
    """The values for which a split has no branch, so that its node answers."""
    feature, stops_missing = tree.feature.item(node), tree.missing.item(node) == STOP
    if tree.otherwise.item(node) != STOP or not math.isnan(tree.threshold.item(node)):
        return Condition(feature, negated=False, takes_missing=True) if stops_missing else None
    start = tree.first_listed[node]
    codes = tuple(tree.listed[start : start + tree.listed_count[node]].tolist())
    return Condition(feature, codes=codes, takes_missing=stops_missing)


def branch_conditions(tree: Tree, node: int) -> list[Condition]:
    """One for each stored branch of a node, in the order of its children."""
    if (feature := tree.feature.item(node)) == LEAF:
        return []
    missing, saw = tree.missing.item(node), tree.saw_missing.item(node)
    if not math.isnan(threshold := tree.threshold.item(node)):
        return [
            Condition(feature, None, threshold, (), True, missing == 0, saw),
            Condition(feature, threshold, math.inf, (), True, missing == 1, saw),
        ]
    start, otherwise = tree.first_listed.item(node), tree.otherwise.item(node)
    run = slice(start, start + tree.listed_count.item(node))
    ways = dict(zip(tree.listed[run].tolist(), tree.listed_branch[run].tolist(), strict=True))
    groups: list[list[int]] = [[] for _ in range(tree.child_count.item(node))]
    for code, way in ways.items():
        groups[way].append(code)
    if otherwise != STOP:
        groups[otherwise] = [code for code, way in ways.items() if way != otherwise]
    return [
        Condition(feature, None, math.inf, tuple(codes), way == otherwise, way == missing, saw)
        for way, codes in enumerate(groups)
    ]
