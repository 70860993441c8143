"""Description lengths: what a condition costs to state, and what it saves in naming classes."""

import math

from dtree_spark.views.conditions import Condition


def of_choice(some: float, others: float) -> float:
    """That say which of all these cases are the `some`."""
    if some <= 0 or others <= 0:
        return 0.0
    return some * math.log2(1 + others / some) + others * math.log2(1 + some / others)


def saved(part: list[float], whole: list[float]) -> float:
    """In telling wrong cases from right ones, by knowing which are in a part. Each gives both."""
    return of_choice(*whole) - of_choice(*part) - of_choice(whole[0] - part[0], whole[1] - part[1])


def of_order(count: int) -> float:
    return math.lgamma(count + 1) / math.log(2)


def of_value(condition: Condition, values: int) -> float:
    """That name a condition's threshold or categories, among so many values."""
    if not (listed := len(condition.codes)):
        return math.log2(max(values, 1))
    return of_order(values) - of_order(listed) - of_order(values - listed)
