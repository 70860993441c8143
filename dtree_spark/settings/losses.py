"""Each loss of gradient boosting: its task, and its class in `learn.ensembles.losses`.

A task's first loss is its default.
"""

LOSSES = {
    "log": ("classification", "LogLoss"),
    "squared": ("regression", "Squared"),
    "absolute": ("regression", "Absolute"),
    "quantile": ("regression", "Quantile"),
    "poisson": ("regression", "Poisson"),
}
USUAL_QUANTILE = 0.9


def losses_for(task: str) -> list[str]:
    return [name for name, (own, _) in LOSSES.items() if own == task]
