"""A model as an ONNX graph that answers as the predictor does.

Each tree is an operator of its own. A runtime adds up the trees of one operator in any order, and
rounding would then decide a tied vote otherwise than the predictor does.
"""

import json
from typing import Any

import numpy as np

from dtree_spark.export.exits import exits, with_cuts
from dtree_spark.export.inputs import category_doubles, check_names, input_columns, refusal
from dtree_spark.export.onnx.graph import DOUBLE, Graph, describe, onnx
from dtree_spark.export.onnx.trees import votes_of
from dtree_spark.model.columns import UNSEEN, Column, json_value
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model


def to_onnx(model: Model) -> Any:
    columns = input_columns(model, "ONNX")
    endings = model.name_endings
    kinds = ["prediction", "probability"][: 1 + model.is_classifier]
    names = [column.name for column in columns.values()]
    names += [kind + ending for ending in endings for kind in kinds]
    check_names(names, "ONNX")
    for feature, column in columns.items():
        _check_empty_text(model, feature, column)
    graph, outputs, facts = Graph(names), [], {}
    cells = graph.add("Concat", *(_encode(graph, each) for each in columns.values()), axis=1)
    answers = _answers(graph, model, cells, {at: place for place, at in enumerate(columns)})
    for label, own, ending in zip(model.labels, model.outputs, endings, strict=True):
        name = f"prediction{ending}"
        if label.categories is None:
            graph.add("Gather", answers, own.start, axis=1, name=name)
            outputs.append(describe(name, float))
            continue
        classes, shares = _classes(label), f"probability{ending}"
        graph.add("Slice", answers, [own.start], [own.stop], [1], name=shares)
        graph.add("Gather", classes, _decide(graph, model.decision, shares), name=name)
        outputs += [describe(name, classes.dtype), describe(shares, float, len(classes))]
        facts[f"classes{ending}"] = json.dumps([*map(json_value, label.categories)])
    return graph.model([*map(_describe_input, columns.values())], outputs, facts)


def _describe_input(column: Column) -> Any:
    if column.type == "string":
        return describe(column.name, object, 1, meaning="Text; empty if missing")
    unit = "Days" if column.type == "date" else "Microseconds"
    meaning = f"{unit} since 1970" if column.is_time else "A number"
    meaning = "1 for true and 0 for false" if column.type == "boolean" else meaning
    return describe(column.name, float, 1, meaning=f"{meaning}; NaN if missing")


def _check_empty_text(model: Model, feature: int, column: Column) -> None:
    if column.type == "string" and (code := column.encode_one("")) > 0:
        for tree in model.trees:
            for node in np.flatnonzero(tree.feature == feature).tolist():
                ways = (condition for condition, _ in exits(tree, node))
                if any(((code in c.codes) != c.negated) != c.takes_missing for c in ways):
                    reason = f"it tells an empty {column.name!r} from a missing one"
                    raise refusal("ONNX", reason, "Replace empty texts before training")


def _encode(graph: Graph, column: Column) -> str:
    """As `Column.encode`."""
    if column.categories is None:
        return column.name
    codes, unseen = (
        np.arange(1.0, len(column.categories) + 1),
        {"default_tensor": np.array([UNSEEN])},
    )
    if column.type == "string":
        known = dict(zip(column.categories, codes, strict=True)) | {"": np.nan}
        table = {"keys_strings": [*known], "values_tensor": np.array([*known.values()])}
        return graph.add("LabelEncoder", column.name, **table, **unseen)
    value = column.name
    if column.type == "float":
        value = graph.add("Cast", graph.add("Cast", value, to=onnx.TensorProto.FLOAT), to=DOUBLE)
    table = {"keys_tensor": np.array(category_doubles(column, "ONNX")), "values_tensor": codes}
    coded = graph.add("LabelEncoder", value, **table, **unseen) if len(codes) else value
    return graph.add("Where", graph.add("IsNaN", value), value, coded)


def _answers(graph: Graph, model: Model, cells: str, places: dict[int, int]) -> str:
    """As `Scorer.answers`."""
    aggregation, totals = model.aggregation, dict[int, str]()
    for number, tree in enumerate(model.trees):
        terms = aggregation.terms(number, model.leaf_values(tree))
        votes = votes_of(graph, cells, places, with_cuts(model, tree), terms)
        score = aggregation.score_of(number)
        totals[score] = graph.add("Add", totals[score], votes) if score in totals else votes
    total = graph.add("Concat", *totals.values(), axis=1)
    if model.is_rule_set:
        whole = graph.add("ReduceSum", total, [1])
        is_covered = graph.add("Greater", whole, 0.0)
        shares = graph.add("Div", total, graph.add("Where", is_covered, whole, 1.0))
        return graph.add("Where", is_covered, shares, aggregation.default)
    if aggregation.kind != "sum":
        return graph.add("Div", total, float(aggregation.divisor(len(model.trees))))
    scores = graph.add("Add", total, aggregation.base_score)
    if aggregation.link in ("identity", "log"):
        return graph.add("Exp", scores) if aggregation.link == "log" else scores
    if aggregation.link != "softmax":
        scores = graph.add("Mul", scores, [0.0, 2.0 if aggregation.link == "half-logit" else 1.0])
    return graph.add("Softmax", scores, axis=1)


def _decide(graph: Graph, decision: Decision, shares: str) -> str:
    """As `Decision.decide`."""
    scores = shares
    if decision.thresholds:
        ratios = graph.add("Div", shares, decision.thresholds)
        scores = graph.add("Where", graph.add("Greater", shares, 0.0), ratios, 0.0)
    elif decision.costs:
        for actual, costs in enumerate(decision.costs):
            spent = graph.add("Mul", graph.add("Gather", shares, [actual], axis=1), costs)
            scores = graph.add("Sub", scores if actual else 0.0, spent)
    if decision.tie_slack:
        bar = graph.add("Sub", graph.add("ReduceMax", scores, [1]), decision.tie_slack)
        scores = graph.add("Cast", graph.add("GreaterOrEqual", scores, bar), to=DOUBLE)
    return graph.add("ArgMax", scores, axis=1, keepdims=0)


def _classes(label: Column) -> np.ndarray:
    """Those of a type that ONNX lacks are given as text."""
    values = label.categories or ()
    if label.is_integer or label.type in ("boolean", "float", "double"):
        return np.array(values)
    return np.array([str(json_value(value)) for value in values], object)
