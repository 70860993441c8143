"""The model as the report's script holds it, so that it can answer a typed row."""

import datetime as dt
import json
import math
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.contributions import require_additive
from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree
from dtree_spark.views import boosting, words
from dtree_spark.views.outline import Outline

MOST_MEGABYTES = 20  # of an ensemble's trees
_MOST_OPTIONS = 1000
_COPIED = ["feature", "first_child", "child_count", "missing", "otherwise", "first_listed"]
_COPIED += ["listed_count", "listed", "listed_branch", "weight"]


class Embedding(NamedTuple):
    model: dict[str, Any]
    trees: str  # as JSON, which holds no text of the user's
    is_whole: bool  # if not, the drawn tree stands alone

    @property
    def has_contributions(self) -> bool:
        return "quadrature" in self.model


def embed(outline: Outline) -> Embedding:
    model = outline.whole
    can_do_without = model.is_ensemble and not model.is_rule_set
    if trees := _trees(model, MOST_MEGABYTES * 1e6 if can_do_without else math.inf):
        return Embedding(_model(model, outline.index) | _for_contributions(model), trees, True)
    alone = replace(
        outline.model, trees=(outline.tree,), aggregation=Aggregation(), decision=outline.decision
    )
    described = _model(alone, 0) | {"is_part_of_score": outline.is_summed}
    return Embedding(described, _trees(alone, math.inf), False)


def sparse(table: np.ndarray, first_column: int = 0) -> dict[str, list[Any]]:
    """A table by node without its zeros, since most classes are absent from most nodes."""
    nodes, columns = table.nonzero()
    return {
        "first": ragged.offsets(np.bincount(nodes, minlength=len(table))).tolist(),
        "column": (columns + first_column).tolist(),
        "number": table[nodes, columns].tolist(),
    }


def _model(model: Model, drawn: int) -> dict[str, Any]:
    aggregation = model.aggregation
    width = 1 if aggregation.kind == "sum" else model.outputs[-1].stop
    spreads = np.ptp(model.leaf_values(model.trees[drawn]), axis=0)
    return {
        "drawn": drawn,
        "base_score": aggregation.base_score or [0] * width,
        "divisor": 1 if model.is_rule_set else aggregation.divisor(len(model.trees)),
        "link": "rules" if model.is_rule_set else aggregation.link,
        "default": aggregation.default,
        "decision": asdict(model.decision),
        "labels": [
            {
                "name": words.printable(label.name),
                "start": output.start,
                "classes": words.category_texts(label),
                "spread": spreads.item(output.start),
            }
            for label, output in zip(model.labels, model.outputs, strict=True)
        ],
        "fields": {feature: _field(model, feature) for feature in model.used_features.tolist()},
    }


def _for_contributions(model: Model) -> dict[str, Any]:
    try:
        require_additive(model)
    except DTreeError:
        return {}
    on_a_path = min(len(model.used_features), max(tree.depth for tree in model.trees))
    points, weights = np.polynomial.legendre.leggauss(max(1, (on_a_path + 1) // 2))
    quadrature = np.column_stack([(points + 1) / 2, weights / 2]).tolist()
    return {"quadrature": quadrature, "score_names": _score_names(model)}


def _score_names(model: Model) -> list[str]:
    """Of what the contributions add up to."""
    if model.aggregation.kind == "sum" and model.aggregation.link != "identity":
        scores = range(len(model.aggregation.base_score or [0]))
        return [words.printable(boosting.score_name(model, score)) for score in scores]
    names = []
    for label in model.labels:
        name = words.printable(label.name)
        classes = [f"probability of {name} = {text}" for text in words.category_texts(label)]
        names += classes or [f"predicted {name}"]
    return names


def _trees(model: Model, most_bytes: float) -> str:
    """Empty if they take more."""
    written, size = [], 0
    for number in range(len(model.trees)):
        written.append(json.dumps(_tree(model, number), separators=(",", ":"), allow_nan=False))
        if (size := size + len(written[-1])) > most_bytes:
            return ""
    return f"[{','.join(written)}]"


def _tree(model: Model, number: int) -> dict[str, Any]:
    """Arrays by node, named as in `Tree`, which parse faster than an object for each node."""
    tree, aggregation = model.trees[number], model.aggregation
    terms = aggregation.terms(number, model.leaf_values(tree)) * tree.can_answer()[:, None]
    return {name: getattr(tree, name).tolist() for name in _COPIED} | {
        "threshold": [
            None if math.isnan(cut) else _as_typed(model.features[feature], cut)
            for feature, cut in zip(tree.feature.tolist(), model.cuts(tree).tolist(), strict=True)
        ],
        "terms": sparse(terms, aggregation.score_of(number)),
    }


def _field(model: Model, feature: int) -> dict[str, Any]:
    """A list offers the categories that the trees name, or all of them if they are few."""
    column = model.features[feature]
    field: dict[str, Any] = {"name": words.printable(column.name), "zone": column.zone}
    if column.categories is None:
        timed = "date" if column.type == "date" else "datetime-local"
        return field | {"type": timed if column.is_time else "number"}
    texts = words.category_texts(column)
    codes = np.arange(1, len(texts) + 1)
    if len(texts) > _MOST_OPTIONS:
        codes = np.unique(np.concatenate([_listed(tree, feature) for tree in model.trees]))
    return field | {
        "options": [(code, texts[code - 1]) for code in codes.tolist()],
        "is_partial": column.partial or len(codes) < len(texts),
    }


def _listed(tree: Tree, feature: int) -> np.ndarray:
    splits = tree.feature == feature
    return tree.listed[ragged.spans(tree.first_listed[splits], tree.listed_count[splits])]


def _as_typed(column: Column, threshold: float) -> float | str:
    """A time as the milliseconds since 1970 that its clock shows; an infinity as text."""
    if math.isinf(threshold):
        return "Infinity" if threshold > 0 else "-Infinity"
    if column.type == "date":
        return threshold * 86_400_000
    if column.is_time:
        moment = column.decode(threshold)
        ahead = moment.utcoffset() if isinstance(moment, dt.datetime) else None
        return threshold / 1000 + (ahead or dt.timedelta()).total_seconds() * 1000
    return threshold
