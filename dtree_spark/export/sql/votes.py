"""From a rule set's votes to probabilities, in SQL."""

from collections.abc import Callable

from dtree_spark.export.sql.dialects import Dialect
from dtree_spark.model.model import Model
from dtree_spark.views import rule_sets
from dtree_spark.views.conditions import Condition


def with_probabilities(
    model: Model,
    dialect: Dialect,
    passes: Callable[[Condition], str],
    body: Callable[[list[str]], str],
) -> str:
    """What `body` makes of the classes' probabilities.

    A rule adds to every class, but is written three times only: for its class's votes, for the
    doubt that all classes get, and for the total.
    """
    aggregation, number = model.aggregation, dialect.number
    assert aggregation.weights and aggregation.default
    factors = aggregation.error_weights or (1.0,) * len(aggregation.default)
    zero = number(0.0)
    sums = [[zero] for _ in range(len(factors) + 2)]
    for rule in range(rule_sets.count(model)):
        chain, conditions = model.trees[rule], rule_sets.conditions(model, rule)
        leaf, target = rule_sets.Covering.of(chain)
        whole = aggregation.terms(rule, chain.values)[leaf].sum().item()
        amounts = {target: aggregation.weights[rule], -2: aggregation.doubt(rule), -1: whole}
        for place, amount in amounts.items():
            covers = dialect.chain(list(map(passes, conditions)), " AND ")
            sums[place].append(f"CASE WHEN {covers} THEN {number(amount)} ELSE {zero} END")
    *votes, doubt, total = dialect.bound_names(len(sums), "vote")
    shares = [
        f"CASE WHEN {total} > 0 THEN ({vote} + {doubt}) / {number(factor)} / {total} "
        f"ELSE {number(default)} END"
        for vote, factor, default in zip(votes, factors, aggregation.default, strict=True)
    ]
    return dialect.bind(list(map(dialect.long_sum, sums)), body(shares), "vote")
