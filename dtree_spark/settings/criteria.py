"""Each criterion's task, and its "module:class" in `learn.splitting.criteria`.

A task's first criterion is its default.
"""

CRITERIA = {
    "gini": ("classification", "gini:Gini"),
    "entropy": ("classification", "entropy:Entropy"),
    "variance": ("regression", "variance:Variance"),
}


def criteria_for(task: str) -> list[str]:
    return [name for name, (own, _) in CRITERIA.items() if own == task]
