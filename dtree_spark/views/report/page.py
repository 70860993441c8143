"""The HTML report: one file, with its script, styles and data inside."""

import json
import math
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import jinja2

from dtree_spark.common.errors import DTreeError
from dtree_spark.views import rule_sets, words
from dtree_spark.views.drawing import scene
from dtree_spark.views.drawing.cards import Cards
from dtree_spark.views.outline import Outline
from dtree_spark.views.report import embedding, explorer, plots, quality, summary

_MOST_FEATURES = 30
# In the order in which they run. A page holds only those that it needs.
_ANSWERING = ["elements", "numbers", "router", "model", "form"]
_EXPLAINING = ["contributions", "reasons"]
_DRAWING = ["nodes", "layout", "viewport", "canvas", "details", "folding", "query", "search"]
_DRAWING = [f"tree/{name}" for name in (*_DRAWING, "trace")]
_RANKING = ["charts", "thresholds"]


def to_html(outline: Outline, evaluation: Mapping[str, Any] | None = None) -> str:
    model = outline.whole
    if evaluation is not None and not isinstance(evaluation, Mapping):
        raise DTreeError(f"The evaluation is a {type(evaluation).__name__}.", "Give a dict.")
    is_rule_set, embedded = model.is_rule_set, embedding.embed(outline)
    shares = zip(model.features, model.importances().tolist(), strict=True)
    ranked = sorted(((c.name, share) for c, share in shares if share > 0), key=lambda p: -p[1])
    figures = evaluation or quality.on_training_rows(outline)
    confusion, ranking = quality.confusion(figures), quality.ranking(figures, model)
    return _template().render(
        _of_rules(outline) if is_rule_set else _of_tree(outline),
        title=summary.title(model),
        kind=summary.kind_text(outline),
        task=summary.task_text(model),
        facts=summary.facts(outline),
        is_rule_set=is_rule_set,
        is_ensemble=model.is_ensemble and not is_rule_set,
        is_summed=outline.is_summed,
        is_classifier=model.is_classifier,
        embedded=embedded,
        most_megabytes=embedding.MOST_MEGABYTES,
        importances=ranked[:_MOST_FEATURES],
        unranked=len(ranked[_MOST_FEATURES:]),
        quality=figures,
        is_tested=bool(evaluation),
        confusion=confusion,
        ranking=ranking,
        curve=plots.pruning(model.training.get("pruning_curve")),
        losses=plots.losses(model),
        left_out=model.training.get("left_out") or {},
        settings={name: _setting(value) for name, value in model.settings.items()},
        scripts=[
            *_ANSWERING,
            *_EXPLAINING * embedded.has_contributions,
            *(["rules"] if is_rule_set else _DRAWING),
            *_RANKING * bool(ranking),
        ],
    )


def _of_tree(outline: Outline) -> dict[str, Any]:
    cards = Cards(outline)
    return {
        "drawn": explorer.describe(outline, cards),
        "drawn_text": summary.drawn_text(outline),
        "keys": scene.legend(outline, cards),
        "has_classes": outline.model.is_classifier,
    }


def _of_rules(outline: Outline) -> dict[str, Any]:
    model = outline.whole
    return {"rules": rule_sets.rules(model), "default": rule_sets.default_text(model)}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dtree_spark.views.report", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"figure": _figure, "percent": words.percent}
    return environment.get_template("report.html")


def _figure(number: Any) -> str:
    if not isinstance(number, Real) or not math.isfinite(number):
        return "n/a"
    number = float(number)
    is_whole = abs(number) >= 1000 or number == int(number)
    return f"{number:,.0f}" if is_whole and abs(number) < 1e15 else f"{number:.4g}"


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
