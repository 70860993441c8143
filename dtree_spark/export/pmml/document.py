"""A model as a PMML 4.4 document that answers as the predictor does.

PMML leaves open who wins a tied vote, and has neither thresholds nor our links. So a classifier
of several trees is a chain, whose last model works out the probabilities and the decision.
"""

from functools import cache
from typing import Any

from dtree_spark.export.exits import with_cuts
from dtree_spark.export.inputs import check_names, check_size, input_columns
from dtree_spark.export.pmml import trees
from dtree_spark.export.pmml.fields import Feature, data_field, data_type, schema
from dtree_spark.export.pmml.markup import apply, block, derived, element, field, spell
from dtree_spark.model.model import Model
from dtree_spark.views import labels

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_NUMBER: dict[str, Any] = {"optype": "continuous", "dataType": "double"}


def to_pmml(model: Model, label: str | None = None) -> str:
    writer = _Writer(model, labels.find_label(model, label))
    body = writer.classifier() if model.is_classifier else writer.regressor()
    check_names([*writer.inputs, writer.label.name, *writer.made], "PMML")
    fields = [data_field(feature.column) for feature in writer.features.values()]
    header = element("Header", element("Application", name="dtree-spark"))
    dictionary = block("DataDictionary", data_field(writer.label, is_label=True), *fields)
    document = block("PMML", header, dictionary, body, xmlns=_NAMESPACE, version="4.4")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


class _Writer:
    def __init__(self, model: Model, output: int) -> None:
        self.model, self.label, self.own = model, model.labels[output], model.outputs[output]
        self.aggregation, self.classes = model.aggregation, self.label.categories or ()
        self.trees = [with_cuts(model, tree) for tree in model.trees]
        self.features = {at: Feature(each) for at, each in input_columns(model, "PMML").items()}
        self.inputs = [feature.name for feature in self.features.values()]
        self.made: list[str] = []  # the names of the further fields
        self._nodes, self._terms = 0, cache(self._tree_terms)
        self._derived: list[str] = []
        self._segments: list[str] = []
        self._totals: list[str] = []  # which the segments pass on to the last

    def regressor(self) -> str:
        aggregation, output = self.aggregation, self._output()
        if not self.model.is_ensemble:
            values = aggregation.answers(self._terms(0), 1)[:, 0]
            return trees.regression_tree(self.features, self.trees[0], values, self.label, output)
        self._sum(range(len(self.trees)), 0)
        scale, (base,) = 1 / aggregation.divisor(len(self.trees)), aggregation.base_score or (0.0,)
        term = element("NumericPredictor", name=self._totals[0], coefficient=scale)
        last = block(
            "RegressionModel",
            schema(self._totals, self.label),
            output,
            element("RegressionTable", term, intercept=base),
            functionName="regression",
            normalizationMethod="exp" if aggregation.link == "log" else None,
        )
        return self._chain("regression", last)

    def classifier(self) -> str:
        model, aggregation = self.model, self.aggregation
        if not (model.is_ensemble or model.is_rule_set or model.blends):
            shares = aggregation.answers(self._terms(0), 1)
            answers = shares, model.decision.decide(shares), self.label, self._output()
            return trees.classification_tree(self.features, self.trees[0], *answers)
        if model.blends:
            probabilities = self._blended()
        elif model.is_rule_set:
            probabilities = self._voted()
        else:
            probabilities = self._linked() if aggregation.kind == "sum" else self._averaged()
        last = self._deciding(self._derive("share", probabilities))
        return self._chain("classification", last) if self._segments else last

    def _blended(self) -> list[str]:
        fields, shares = trees.blended(self.features, self.trees[0], self._terms(0))
        self.made += fields
        self._derived += fields.values()
        return shares

    def _voted(self) -> list[str]:
        votes = self._class_sums()
        [whole] = self._derive("votes", [apply("sum", *votes)])
        return [
            apply("if", apply("greaterThan", whole, 0), apply("/", own, whole), default)
            for own, default in zip(votes, self.aggregation.default or (), strict=True)
        ]

    def _linked(self) -> list[str]:
        bases, link = self.aggregation.base_score or (), self.aggregation.link
        scores = [
            apply("+", self._sum(range(at, len(self.trees), len(bases)), 0), base)
            for at, base in enumerate(bases)
        ]
        if link != "softmax":
            scores = [apply("*", scores[0], f) for f in (0, 2 if link == "half-logit" else 1)]
        [highest] = self._derive("highest", [apply("max", *scores)])
        powers = self._derive("power", [apply("exp", apply("-", s, highest)) for s in scores])
        [whole] = self._derive("powers", [apply("sum", *powers)])
        return [apply("/", power, whole) for power in powers]

    def _averaged(self) -> list[str]:
        divisor = self.aggregation.divisor(len(self.trees))
        return [apply("/", votes, divisor) for votes in self._class_sums()]

    def _class_sums(self) -> list[str]:
        """JPMML rescales a classification tree's probabilities, which could break a tie."""
        return [self._sum(range(len(self.trees)), at) for at in range(len(self.classes))]

    def _deciding(self, shares: list[str]) -> str:
        """`Decision.decide`, as a tree whose first true node wins."""
        decision, scores = self.model.decision, shares
        if decision.thresholds:
            scores = list(map(_over_threshold, shares, decision.thresholds, strict=True))
        elif decision.costs:
            scores = [
                apply("sum", *(apply("*", s, -cost) for s, cost in zip(shares, own, strict=True)))
                for own in zip(*decision.costs, strict=True)
            ]
        scores = self._derive("score", scores)
        [bar] = self._derive("bar", [apply("-", apply("max", *scores), decision.tie_slack)])
        self._derive("wins", [apply("if", apply("greaterOrEqual", s, bar), 1, 0) for s in scores])
        tests = (
            element("SimplePredicate", field=name, operator="greaterThan", value=0)
            for name in self.made[-len(scores) :]
        )
        nodes = (element("Node", t, score=c) for t, c in zip(tests, self.classes, strict=True))
        return block(
            "TreeModel",
            schema(self._totals or self.inputs, self.label),
            self._output(shares),
            block("LocalTransformations", *self._derived),
            block("Node", "<True/>", *nodes),
            functionName="classification",
        )

    def _tree_terms(self, number: int) -> Any:
        terms = self.aggregation.terms(number, self.model.leaf_values(self.trees[number]))
        return terms if self.aggregation.kind == "sum" else terms[:, self.own]

    def _sum(self, numbers: range, place: int) -> str:
        """Adds a segment for one column of what these trees add up to, and gives its field."""
        members = [
            trees.regression_tree(self.features, self.trees[at], self._terms(at)[:, place])
            for at in numbers
        ]
        self._nodes += sum(member.count("<Node") for member in members)
        check_size(self._nodes, "PMML")
        name = f"total({len(self._totals)})"
        self._totals.append(name)
        self.made.append(name)
        output = block("Output", element("OutputField", name=name, isFinalResult=False, **_NUMBER))
        content = schema(self.inputs), output, _segmentation("sum", members)
        self._segments.append(block("MiningModel", *content, functionName="regression"))
        return field(name)

    def _derive(self, noun: str, expressions: list[str]) -> list[str]:
        names = [f"{noun}({at})" for at in range(len(expressions))]
        self.made += names
        self._derived += map(derived, names, expressions, strict=True)
        return list(map(field, names))

    def _chain(self, function: str, last: str) -> str:
        chain = _segmentation("modelChain", [*self._segments, last])
        return block("MiningModel", schema(self.inputs, self.label), chain, functionName=function)

    def _output(self, shares: list[str] | None = None) -> str:
        """`shares` are the probabilities, unless the model itself gives them."""
        names = [f"probability({spell(value)})" for value in self.classes]
        kind = {"optype": "categorical", "dataType": data_type(self.label)} if names else _NUMBER
        fields = [
            element("OutputField", shares[at], name=name, feature="transformedValue", **_NUMBER)
            if shares
            else element("OutputField", name=name, feature="probability", value=value, **_NUMBER)
            for at, (name, value) in enumerate(zip(names, self.classes, strict=True))
        ]
        if "prediction" not in (*self.inputs, self.label.name):  # the label's field has it too
            fields.insert(0, element("OutputField", name="prediction", **kind))
        self.made += names
        return block("Output", *fields) if fields else ""


def _segmentation(method: str, members: list[str]) -> str:
    segments = (block("Segment", "<True/>", member) for member in members)
    return block("Segmentation", *segments, multipleModelMethod=method)


def _over_threshold(share: str, threshold: float) -> str:
    ratio = apply("/", share, threshold) if threshold else float("inf")
    return apply("if", apply("greaterThan", share, 0), ratio, 0)
