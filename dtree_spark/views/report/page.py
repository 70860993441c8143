"""The HTML report: one file, with its script, styles and data inside."""

import json
import math
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import jinja2
import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.metrics import accuracy, r2
from dtree_spark.views import boosting, words
from dtree_spark.views.drawing import scene
from dtree_spark.views.drawing.cards import Cards
from dtree_spark.views.outline import Outline
from dtree_spark.views.report import explorer, plots

_MOST_CLASSES = 30  # in the confusion matrix
_MOST_FEATURES = 30


def to_html(outline: Outline, evaluation: Mapping[str, Any] | None = None) -> str:
    model = outline.whole
    if evaluation is not None and not isinstance(evaluation, Mapping):
        raise DTreeError(f"The evaluation is a {type(evaluation).__name__}.", "Give a dict.")
    cards = Cards(outline)
    shares = zip(model.features, model.importances().tolist(), strict=True)
    ranked = sorted(((c.name, share) for c, share in shares if share > 0), key=lambda p: -p[1])
    quality = evaluation or _on_training_rows(outline)
    return _template().render(
        title=", ".join(label.name for label in model.labels),
        heading=scene.heading(outline),
        facts=_facts(outline),
        keys=scene.legend(outline, cards),
        is_ensemble=model.is_ensemble,
        is_summed=outline.is_summed,
        importances=ranked[:_MOST_FEATURES],
        unranked=len(ranked[_MOST_FEATURES:]),
        quality=quality,
        confusion=_confusion(quality),
        curve=plots.pruning(model.training.get("pruning_curve")),
        losses=plots.losses(model),
        left_out=model.training.get("left_out") or {},
        settings={name: _setting(value) for name, value in model.settings.items()},
        tree=explorer.describe(outline, cards),
    )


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


def _facts(outline: Outline) -> dict[str, Any]:
    model = outline.whole
    empty = sum(int(model.empty_leaves(tree).sum()) for tree in model.trees)
    facts = {
        "Training rows": model.training.get("rows", outline.tree.rows.item(0)),
        "Rows without a label": model.training.get("unlabelled_rows") or None,
        "Rounds": boosting.kept_rounds(model) if outline.is_summed else None,
        "Trees": len(model.trees) if model.is_ensemble else None,
        "Leaves": empty + sum(int((tree.feature < 0).sum()) for tree in model.trees),
        "Depth": max(tree.depth for tree in model.trees),
        "Features used": len(model.used_features),
        "Out-of-bag score": model.training.get("oob_score"),
    }
    return {name: fact for name, fact in facts.items() if fact is not None}


def _on_training_rows(outline: Outline) -> dict[str, Any]:
    """What the leaves alone can tell. They say nothing of an ensemble's vote."""
    model, tree = outline.model, outline.tree
    if outline.whole.is_ensemble or not tree.weight[0]:
        return {}
    basis = "weights" if outline.is_weighted else "rows"
    method = (
        f"From the training {basis} in the leaves, which flatter the tree. Test it on new rows."
    )
    leaves = np.flatnonzero(tree.feature < 0)
    if len(model.labels) > 1:
        if not model.is_classifier:
            return {}
        method = f"For {model.labels[0].name}. {method}"
    if not model.is_classifier:
        error = float(tree.impurity[leaves] @ tree.weight[leaves] / tree.weight[0])
        return {"method": method, "rmse": math.sqrt(error), "r2": r2(error, tree.impurity.item(0))}
    weights, classes = outline.counts[leaves, model.outputs[0]], outline.classes[0]
    choices = outline.choices[0][leaves]
    right = accuracy(choices[:, None] == np.arange(len(classes)), weights)
    quality = {"method": method, "accuracy": right, "classes": classes}
    return quality | {"confusion": ragged.sums(choices, weights, len(classes)).T}


def _confusion(quality: Mapping[str, Any]) -> dict[str, Any] | None:
    """Of the commonest classes, each cell with its share of the row."""
    if quality.get("confusion") is None:
        return None
    counts, classes = np.asarray(quality["confusion"], float), list(quality.get("classes", ()))
    if counts.shape != (len(classes), len(classes)):
        raise DTreeError(
            f"The evaluation has {len(classes)} classes but a confusion matrix of shape "
            f"{counts.shape}.",
            "Give a row and a column for each class.",
        )
    totals = counts.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    counts = counts[np.ix_(kept, kept)]
    shares = counts / np.where(totals > 0, totals, 1)[kept, None]
    return {
        "classes": [classes[place] for place in kept],
        "rows": np.dstack([counts, shares]).tolist(),
        "omitted": len(classes) - len(kept),
    }
