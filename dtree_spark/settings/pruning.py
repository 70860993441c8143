"""One record for each method of pruning."""

from typing import NamedTuple


class PruningMethod(NamedTuple):
    name: str
    # As "module:function" in `learn.pruning`: (Tree, Pruner) -> the pruned tree or, with
    # `by_alpha`, each node's alpha. The least alpha to keep is then given or chosen.
    function: str
    parameters: tuple[str, ...] = ()  # each of which implies the method
    by_alpha: bool = False
    holds_out: bool = False  # whether it always needs held-out rows
    counts_errors: bool = False  # and so serves classes only
    guarded: bool = False  # against outliers and columns of many categories


_RECORDS = [
    PruningMethod("none", "classic:keep"),
    PruningMethod("auto", "alphas:cost_complexity", by_alpha=True, guarded=True),
    PruningMethod(
        "error-based",
        "error_based:prune",
        ("confidenceFactor", "subtreeRaising"),
        counts_errors=True,
    ),
    PruningMethod("pessimistic", "classic:pessimistic", counts_errors=True),
    PruningMethod("reduced-error", "classic:reduced_error", holds_out=True),
    PruningMethod("minimum-error", "classic:minimum_error", counts_errors=True),
    PruningMethod("critical-value", "alphas:critical_value", ("criticalValue",), by_alpha=True),
    PruningMethod("cost-complexity", "alphas:cost_complexity", ("ccpAlpha",), by_alpha=True),
    PruningMethod("optimal", "sizes:optimal", ("prunedLeaves",)),
]
PRUNING_METHODS = {record.name: record for record in _RECORDS}
METHOD_OF = {name: record for record in _RECORDS for name in record.parameters}
PRUNING_PARAMETERS = {
    "prune",
    "validateSplits",
    "validationFraction",
    "validationIndicatorCol",
    *METHOD_OF,
}
