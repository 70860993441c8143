"""Grows trees on all the rows, makes rules of them on a sample, and counts those on all again."""

import logging

import numpy as np

from dtree_spark.data.draws import Draw
from dtree_spark.learn.ensembles.rule_sets import candidates, chains
from dtree_spark.learn.ensembles.rule_sets.sample import draw_sample
from dtree_spark.learn.ensembles.rule_sets.selecting import select
from dtree_spark.learn.ensembles.rule_sets.simplifying import Simplifier, confidence
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.learn.histograms.stats_layout import VALUES
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")
_PRIOR_CASES = 2  # with the whole table's shares, added to the rows that no rule covers


def fit(trainer: Trainer, draw: Draw) -> Trained:
    pruner = Pruner(trainer, draw)
    trees = candidates.source_trees(pruner)
    factors = _error_weights(pruner, trees[0].stats[0, VALUES:])
    paths = [path for tree in trees for path in candidates.paths(tree, trainer.table.bins, factors)]
    sample = draw_sample(pruner, trees[-1], factors)
    pool = Simplifier(paths, sample, trainer.table.bins).simplify_all()
    rules = [pool.rules[at] for at in select(pool, sample)]
    log.debug(f"Chose {count_text(len(rules), 'rule')} of {len(pool.rules):,}")

    counted, rest = chains.count(rules, pruner)
    votes = []
    for rule, chain in zip(rules, counted, strict=True):
        cases = chain.stats[chains.covering_leaf(rule), VALUES:] * factors * pruner.case_scale
        votes.append(float(confidence(cases[rule.target], cases.sum())))
    order = sorted(range(len(rules)), key=lambda at: (rules[at].target, -votes[at]))
    whole = trees[0].stats[0, VALUES:]
    default = rest.stats[0, VALUES:] * pruner.case_scale + _PRIOR_CASES * whole / whole.sum()
    aggregation = Aggregation(
        "rules",
        (*(votes[at] for at in order), 0.0),
        default=tuple((default / default.sum()).tolist()),
        error_weights=tuple(factors.tolist()) if np.ptp(factors) else None,
    )
    finished = [chains.finish(counted[at], rules[at], trainer.params) for at in order]
    return Trained([*finished, chains.finish(rest, None, trainer.params)], {}, aggregation)


def _error_weights(pruner: Pruner, class_weights: np.ndarray) -> np.ndarray:
    """What missing each class costs under the thresholds or costs; 1 for the average row."""
    costs = np.array(pruner.layout.error_weights or np.ones(len(class_weights)))
    if not np.ptp(costs):
        return np.ones(len(costs))
    costs = costs.clip(costs.max() * 1e-6)
    return costs / np.average(costs, weights=class_weights)
