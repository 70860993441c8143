"""From summed scores to answers, in SQL.

No `exp` gets an argument that could overflow or underflow, since PostgreSQL fails on both.
"""

import math

from dtree_spark.export.sql.dialects import Dialect

_LARGEST_POWER = 690.0  # 10,000 classes' powers still have a finite sum
_OVERFLOW, _UNDERFLOW = 709.78, -745.0


def class_scores(dialect: Dialect, link: str, scores: list[str]) -> list[str]:
    """One for each class, whose softmax is the probabilities."""
    if link == "softmax":
        return scores
    doubled = f"({dialect.number(2.0)} * {scores[0]})"
    return [dialect.number(0.0), doubled if link == "half-logit" else scores[0]]


def number(dialect: Dialect, link: str, score: str) -> str:
    if link == "identity":
        return score
    name, spelt = dialect.bound_names(1)[0], dialect.number
    body = (
        f"CASE WHEN {name} > {spelt(_OVERFLOW)} THEN {spelt(math.inf)} "
        f"WHEN {name} < {spelt(_UNDERFLOW)} THEN {spelt(0.0)} ELSE exp({name}) END"
    )
    return dialect.bind([score], body)


def probability(dialect: Dialect, scores: list[str], place: int) -> str:
    """Of two classes' scores each is needed once, so they need no names."""
    names = dialect.bound_names(len(scores)) if len(scores) > 2 else scores
    one, low, high = map(dialect.number, (1.0, -_LARGEST_POWER, _LARGEST_POWER))
    powers = [
        f"exp({dialect.greatest([low, f'{dialect.least}({high}, {name} - {names[place]})'])})"
        for name in names[:place] + names[place + 1 :]
    ]
    body = f"({one} / ({dialect.chain([one, *powers], ' + ')}))"
    return dialect.bind(scores, body) if len(scores) > 2 else body


def powers(dialect: Dialect, names: list[str]) -> list[str]:
    """These are in proportion to the probabilities."""
    low, highest = dialect.number(-_LARGEST_POWER), dialect.greatest(names)
    return [f"exp({dialect.greatest([low, f'{name} - {highest}'])})" for name in names]


def over_thresholds(dialect: Dialect, names: list[str], thresholds: tuple[float, ...]) -> list[str]:
    """These rank as the probabilities over their thresholds do, and need no `exp`."""
    spelt = dialect.number
    return [
        f"{name} - {spelt(math.log(threshold))}"
        if threshold
        else f"CASE WHEN {name} - {dialect.greatest(names)} < {spelt(_UNDERFLOW)} "
        f"THEN {spelt(-math.inf)} ELSE {spelt(math.inf)} END"
        for name, threshold in zip(names, thresholds, strict=True)
    ]
