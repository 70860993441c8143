"""A model as one SQL expression that answers as the predictor does.

Engines limit nesting (SQLite to about 15 CASEs), so a tree is not written split within split. One
CASE follows the largest branch all the way down, and only the smaller ones nest. Functions here
recurse into those smaller branches alone, so no deeper than the logarithm of the tree's size.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.export.sql import links
from dtree_spark.export.sql.dialects import ColumnPredicates, Dialect, find_dialect
from dtree_spark.export.sql.votes import with_probabilities
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.model.tree import BLEND
from dtree_spark.views import boosting, labels
from dtree_spark.views.conditions import Condition, stop_condition
from dtree_spark.views.outline import Outline, member

OUTPUTS = ("prediction", "probability", "leaf")
MOST_CHARACTERS = 50_000_000
_MOST_NESTED = 8  # CASEs within CASEs; further ones are written as `WHEN a AND b`
_BLEND_NESTED = 5  # levels of a blend that are bracketed; those above are multiplied out
_MOST_IN_ORDER = 250  # trees of a mean that engines can add in the scorer's order, so to the bit


def to_sql(
    model: Model,
    dialect: str = "spark",
    output: str = "prediction",
    target: Any = None,
    label: str | None = None,
    tree: int | None = None,
) -> str:
    if output == "leaf" or tree is not None:
        if model.is_rule_set:
            raise DTreeError(
                "A rule set has no trees or leaves, and answers only as a whole.",
                "Ask for its prediction or a probability, and name no tree.",
            )
        alone = member(model, tree or 0)
        if model.aggregation.kind == "sum":
            if output == "probability" and model.is_classifier:
                raise DTreeError(
                    "One boosted tree gives a part of a score, and no probability.",
                    "Leave out the tree, or ask for its prediction.",
                )
            labels.find_label(model, label)
            model, label = boosting.as_regression(model, tree or 0), None
        elif model.is_ensemble:
            model = replace(model, trees=(alone,), aggregation=Aggregation(), decision=Decision())
    writer = _Writer(model, find_dialect(dialect))
    finish = writer.dialect.finish
    if output not in OUTPUTS:
        raise DTreeError(f"SQL cannot give {output!r}.", suggestion(str(output), OUTPUTS))
    if target is not None and output != "probability":
        raise DTreeError(
            f"The {output} takes no class.", "Ask for the probability, or drop the class."
        )
    if output == "leaf":
        outline = writer.outlines[0]
        return finish(_Cases(writer, outline, [*map(str, range(len(outline.tree)))]).sql())
    position = labels.find_label(model, label)
    first = model.outputs[position].start
    if output == "probability":
        return finish(writer.answer(first + labels.find_class(model, position, target)))
    return finish(writer.decision(position) if model.is_classifier else writer.answer(first))


class _Writer:
    def __init__(self, model: Model, dialect: Dialect) -> None:
        self.model, self.dialect = model, dialect
        self.is_sum = model.aggregation.kind == "sum"
        self.outlines = [Outline(model, tree) for tree in range(len(model.trees))]
        scorer = Scorer(model)
        self.votes = [scorer.member(tree).votes for tree in range(len(model.trees))]
        self.total_weight = model.aggregation.divisor(len(model.trees))
        self._predicates = {
            f: ColumnPredicates(dialect, model, f) for f in model.used_features.tolist()
        }
        self._characters = 0

    def passes(self, condition: Condition) -> str:
        return self.track_size(self._predicates[condition.feature].passes(condition))

    def is_missing(self, feature: int) -> str:
        return self.passes(Condition(feature, negated=False, takes_missing=True))

    def track_size(self, sql: str) -> str:
        self._characters += len(sql)
        if self._characters > MOST_CHARACTERS:
            raise DTreeError(
                f"The SQL for this model would pass {MOST_CHARACTERS // 10**6} MB.",
                "Train a smaller one (see maxDepth and numTrees), or score with transform or "
                "predict.",
                kind="limit",
            )
        return sql

    def answer(self, place: int) -> str:
        """One class's probability or one predicted number."""
        if self.model.is_rule_set:
            return self._voted(lambda shares: shares[place])
        if not self.is_sum:
            return self._mean([self._term(tree, place) for tree in range(len(self.votes))])
        if self.model.is_classifier:
            return links.probability(self.dialect, self._scores(), place)
        return links.number(self.dialect, self.model.aggregation.link, self._scores()[place])

    def _voted(self, body: Callable[[list[str]], str]) -> str:
        return with_probabilities(self.model, self.dialect, self.passes, body)

    def _term(self, tree: int, place: int) -> str:
        outline, votes = self.outlines[tree], self.votes[tree][:, place]
        numbers = [self.dialect.number(vote) for vote in votes.tolist()]
        term = _Cases(self, outline, numbers, blends=True).sql()
        if (outline.tree.missing == BLEND).any():
            return f"COALESCE({term},\n{self._blend(outline, votes)})"
        return term

    def _scores(self) -> list[str]:
        """Of summed trees: one for each class, or for each predicted number."""
        dialect, aggregation = self.dialect, self.model.aggregation
        terms = [[dialect.number(base)] for base in aggregation.base_score or ()]
        for tree in range(len(self.votes)):
            terms[aggregation.score_of(tree)].append(self._term(tree, 0))
        scores = list(map(dialect.long_sum, terms))
        if self.model.is_classifier:
            return links.class_scores(dialect, aggregation.link, scores)
        return scores

    def decision(self, output: int) -> str:
        model, dialect = self.model, self.dialect
        classes = [dialect.literal(value) for value in model.labels[output].categories or ()]
        places = range(model.outputs[output].start, model.outputs[output].stop)
        if model.is_rule_set:
            return self._voted(lambda shares: self._best(classes, shares))
        if self.is_sum:
            return self._best(classes, self._scores())
        if model.is_ensemble:
            return self._best(classes, [self.answer(place) for place in places])
        outline, votes = self.outlines[0], self.votes[0]
        answers = [
            classes[choice] for choice in model.decide(votes / self.total_weight, output).tolist()
        ]
        plain = _Cases(self, outline, answers, blends=True).sql()
        if not model.blends:
            return plain
        scores = [self._mean([self._blend(outline, votes[:, place])]) for place in places]
        return f"COALESCE({plain},\n{self._best(classes, scores)})"

    def _mean(self, terms: list[str]) -> str:
        is_short = len(terms) <= _MOST_IN_ORDER
        total = "\n+ ".join(terms) if is_short else self.dialect.long_sum(terms)
        if self.total_weight == 1 and len(terms) == 1:
            return total
        return f"(({total}) / {self.dialect.number(float(self.total_weight))})"

    def _best(self, classes: list[str], shares: list[str]) -> str:
        """`Decision.decide` in SQL. Of summed trees, `shares` are the scores before the link."""
        dialect, decision = self.dialect, self.model.decision
        if len(classes) == 1:
            return classes[0]
        scores = names = dialect.bound_names(len(classes))
        if thresholds := decision.thresholds:
            scores = (
                links.over_thresholds(dialect, names, thresholds)
                if self.is_sum
                else list(map(self._over_threshold, names, thresholds, strict=True))
            )
        elif decision.costs:
            return dialect.bind(shares, self._cheapest(classes, names))
        return dialect.bind(shares, self._highest(classes, scores))

    def _cheapest(self, classes: list[str], names: list[str]) -> str:
        dialect, powers = self.dialect, self.dialect.bound_names(len(names), "power")
        shares, savings = powers if self.is_sum else names, []
        for costs in np.transpose(self.model.decision.costs or ()).tolist():
            pairs = zip(shares, costs, strict=True)
            terms = [f"{share} * {dialect.number(-cost)}" for share, cost in pairs if cost]
            savings.append(self.track_size(dialect.chain(terms or [dialect.number(0.0)], " + ")))
        chosen = self._highest(classes, dialect.bound_names(len(names), "saving"))
        body = dialect.bind(savings, chosen, "saving")
        return dialect.bind(links.powers(dialect, names), body, "power") if self.is_sum else body

    def _highest(self, classes: list[str], scores: list[str]) -> str:
        highest, slack = self.dialect.greatest(scores), self.model.decision.tie_slack
        bar = f"{highest} - {self.dialect.number(slack)}" if slack else highest
        clauses = (
            self.track_size(f"\nWHEN {score} >= {bar} THEN {value}")
            for score, value in zip(scores[:-1], classes, strict=False)
        )
        return f"CASE{''.join(clauses)}\nELSE {classes[-1]} END"

    def _over_threshold(self, share: str, threshold: float) -> str:
        number = self.dialect.number
        ratio = f"{share} / {number(threshold)}" if threshold else number(np.inf)
        return f"CASE WHEN {share} > 0 THEN {ratio} ELSE {number(0.0)} END"

    def _blend(self, outline: Outline, votes: np.ndarray) -> str:
        """The sum over the leaves of their vote times the part of the row that arrives."""
        tree, number = outline.tree, self.dialect.number
        zero, one = number(0.0), number(1.0)
        products: dict[int, list[list[str]]] = {}  # each node's terms, as lists of factors
        heights = [0] * len(tree)
        for node in reversed(range(len(tree))):
            own = [[number(votes.item(node))]] if votes[node] else []
            if outline.is_leaf(node):
                products[node] = own
                continue
            terms, stop = [], stop_condition(outline.tree, node)
            if stop and own:
                terms.append([f"CASE WHEN {self.passes(stop)} THEN {own[0][0]} ELSE {zero} END"])
            for _, child, condition in outline.branches(node):
                part = f"CASE WHEN {self.passes(condition)} THEN {one}"
                if tree.missing[node] == BLEND:
                    share = number(tree.weight.item(child) / tree.weight.item(node))
                    part += f" WHEN {self.is_missing(condition.feature)} THEN {share}"
                part += f" ELSE {zero} END"
                terms += [[self.track_size(part), *factors] for factors in products.pop(child)]
                heights[node] = max(heights[node], heights[child] + 1)
            bracketed = terms and heights[node] <= _BLEND_NESTED
            products[node] = [[_sum_of_products(terms)]] if bracketed else terms
        return _sum_of_products(products[0]) if products[0] else zero


class _Cases:
    """The CASE that gives `answers[node]` for a row's last node; null where `blends` divides it."""

    def __init__(
        self, writer: _Writer, outline: Outline, answers: list[str], blends: bool = False
    ) -> None:
        self.writer, self.outline = writer, outline
        self.answers, self.blends = list(answers), blends
        first, count = outline.tree.first_child.tolist(), outline.tree.child_count.tolist()
        # The answers to write below each node; 1 where they would all be the same.
        self.sizes = [1] * len(answers)
        for node in np.flatnonzero(outline.tree.child_count)[::-1].tolist():
            below = slice(first[node], first[node] + count[node])
            size, found = sum(self.sizes[below]), set(self.answers[below])
            if stop_condition(outline.tree, node) or (
                outline.tree.missing[node] == BLEND and not blends
            ):
                found.add(answers[node])
            if size == count[node] and len(found) == 1:
                self.answers[node] = found.pop()
            else:
                self.sizes[node] = size + 1

    def sql(self, node: int = 0, nesting: int = 0) -> str:
        if self.sizes[node] == 1:
            return self.answers[node]
        *clauses, (_, last) = self._clauses(node, nesting)
        indent = "\n" + "  " * nesting
        whens = "".join(f"{indent}  WHEN {' AND '.join(ifs)} THEN {then}" for ifs, then in clauses)
        return f"CASE{whens}{indent}  ELSE {last}{indent}END"

    def _clauses(self, node: int, nesting: int) -> Iterator[tuple[list[str], str]]:
        """Predicates and result, of which the first that holds applies. The last has none."""
        outline, writer = self.outline, self.writer
        while self.sizes[node] > 1:
            branches, missing = outline.branches(node), outline.tree.missing[node]
            largest = max(reversed(branches), key=lambda branch: self.sizes[branch.child])
            if missing == BLEND:
                result = "NULL" if self.blends else self.answers[node]
                yield [writer.is_missing(outline.features[node])], result
            for _, child, condition in branches:
                if child == largest.child:
                    continue
                predicate = writer.passes(condition)
                if nesting < _MOST_NESTED:
                    yield [predicate], self.sql(child, nesting + 1)
                else:
                    for others, result in self._clauses(child, nesting):
                        yield [writer.track_size(predicate), *others], result
            if stop := stop_condition(outline.tree, node):
                yield [writer.passes(stop)], self.answers[node]
            node = largest.child
        yield [], self.answers[node]


def _sum_of_products(terms: list[list[str]]) -> str:
    return f"({Dialect.chain([Dialect.chain(factors, ' * ') for factors in terms], '\n+ ')})"
