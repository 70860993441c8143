"""The page's script restates the router, the aggregation, the decision and the contributions."""

import datetime as dt
import random
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from pyspark.mllib.regression import LabeledPoint

from dtree_spark import mllib
from dtree_spark.model.columns import Column
from dtree_spark.predictor import Predictor
from dtree_spark.views.report import embedding
from tests.training import fit, random_table
from tests.views import trees
from tests.views.trees import predictor, split

UNSEEN = {"string": "(another value)", "double": 77.0}
# Types each row into the form, and reads what the page then shows and what lies behind that.
TYPE_ROWS = """rows => rows.map(typed => {
    for (const [id, text] of Object.entries(typed)) byId(id).value = text;
    byId("row").requestSubmit();
    const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
    const row = readRow(), scores = model.score_names ?? [];
    return {
        text: byId("answer").value,
        answers: answersFor(row),
        steps: all("#details li", step => step.textContent),
        node: all(".node.selected.on-path", node => +node.dataset.node),
        rules: all("#rules .on-path", line => line.sectionRowIndex),
        contributions: scores.map((_, column) => contributionsTo(column, row)),
    };
})"""


def fitted(algorithm, classes, **settings):
    task = {"task": "classification" if classes else "regression"}
    table = random_table(1, 300, classes, missing=0.1)
    return fit(table, algorithm, **task | {"prune": None} | settings)


def poisson():
    table = random_table(1, 300, 0, missing=0.1)
    table["label"] = table.label.abs()
    return fit(table, "boosting", prune=None, task="regression", loss="poisson", numTrees=3)


def two_labels():
    table = random_table(1, 200, 3).assign(second=lambda rows: rows.fine > 0.2)
    return fit(table, labelCols=["label", "second"], maxDepth=4)


def drop_in():
    rng = np.random.default_rng(0)
    matrix = np.c_[rng.normal(size=(200, 2)), rng.integers(4, size=200)]
    labels = matrix[:, 0] * matrix[:, 1] + matrix[:, 2] % 2 > 0.5
    points = list(map(LabeledPoint, labels * 1.0, matrix, strict=True))
    return mllib.GradientBoostedTrees.trainClassifier(points, {2: 4}, numIterations=4).predictor


def of_awkward_columns(algorithm, **rest):
    zone = ZoneInfo("Europe/Oslo")
    columns = {
        Column("x"): [0.0, 3e-9, 1.5e308],
        Column("single", "float"): [float(np.float32(x)) for x in (0.1, 0.7, 1)],
        Column("day", "date"): [dt.date(2024, 2, day) for day in (1, 2, 3)],
        Column("at", "timestamp", zone=zone.key): [
            dt.datetime(2024, 7, 1, hour, 30, tzinfo=zone) for hour in (1, 2, 3)
        ],
        Column("shop", "string", ("a", "b", "c")): [],
    }
    return trees.random_model(5, algorithm, 5, columns=columns, **rest)


COSTS = {"c0": {"c1": 7, "c2": 3}, "c2": {"c1": 0.5}}
MODELS = {
    "id3": lambda: fitted("id3", 3),
    "c45": lambda: fitted("c45", 3, prune="none"),
    "cart": lambda: fitted("cart", 3, prune="none").with_decision(costs=COSTS),
    "regression": lambda: fitted("cart", 0, prune="none"),
    "two labels": two_labels,
    "forest": lambda: fitted("forest", 3, numTrees=5).with_decision(thresholds=[0.5, 0.2, 0.3]),
    "regression forest": lambda: fitted("forest", 0, numTrees=3, maxDepth=5),
    "adaboost": lambda: fitted("adaboost", 3, numTrees=6, maxDepth=2),
    "boosting": lambda: fitted("boosting", 2, numTrees=5),
    "softmax": lambda: fitted("boosting", 3, numTrees=3).with_decision(costs=COSTS),
    "poisson": poisson,
    "monotone": lambda: fitted("forest", 2, numTrees=2, monotoneConstraints={"fine": 1}),
    "rules": lambda: fitted("rules", 3),
    "costly rules": lambda: fitted("rules", 2, costs={"c1": {"c0": 4}}),
    "drop-in": drop_in,
    "awkward id3": lambda: of_awkward_columns("id3", thresholds=(0.5, 0.2, 0.3)),
    "awkward c45": lambda: of_awkward_columns("c45"),
    "awkward cart": lambda: of_awkward_columns("cart"),
}


def values_for(model, feature):
    """Missing and unseen ones, and those on and beside each threshold."""
    column = model.features[feature]
    if column.categories is not None:
        return [None, UNSEEN.get(column.type), *column.categories]
    cuts = np.concatenate([tree.threshold[tree.feature == feature] for tree in model.trees])
    cuts = cuts[np.isfinite(cuts)].tolist() or [0.0]
    if column.is_time:
        step = 1 if column.type == "date" else 60e6
        found = [column.decode(cut + step * way) for cut in cuts for way in (0, 1)]
    else:
        found = [value for cut in cuts for value in (cut, np.nextafter(cut, np.inf), cut - 1)]
    return [None] * (len(found) // 4) + found


def typed(column, value):
    if value is None:
        return ""
    if column.categories is not None:
        return str(int(column.encode_one(value)))
    return f"{value:%Y-%m-%dT%H:%M}" if isinstance(value, dt.datetime) else str(value)


def type_rows(page, model, count=15):
    rng, columns = random.Random(0), {at: model.features[at] for at in model.used_features}
    values = {at: values_for(model, at) for at in columns}
    rows = [dict.fromkeys(columns)]
    rows += [{at: rng.choice(values[at]) for at in columns} for _ in range(count)]
    texts = [{f"field-{at}": typed(columns[at], row[at]) for at in row} for row in rows]
    named = [{columns[at].name: value for at, value in row.items()} for row in rows]
    return named, page.evaluate(TYPE_ROWS, texts)


def targets(model):
    """What the page explains, in its order."""
    if model.aggregation.link.endswith("logit"):
        return [{}]
    return [
        {"target": target, "label": label.name}
        for label in model.labels
        for target in label.categories or [None]
    ]


@pytest.mark.parametrize("kind", MODELS)
def test_the_page_answers_as_the_predictor(show, kind):
    ours = MODELS[kind]()
    model, last = ours.model, len(ours.model.trees) - 1
    rows, shown = type_rows(show(ours.to_html(tree=last)), model)
    assert len({each["text"] for each in shown}) > 2
    for row, page in zip(rows, shown, strict=True):
        if model.is_classifier:
            expected = np.hstack(ours.predict_proba(row))
            classes = [part.rpartition(" (")[0] for part in page["text"].split("), ")]
            predicted = np.atleast_1d(np.array(ours.predict(row), object))
            assert classes == [str(each).lower().removesuffix(".0") for each in predicted]
        else:
            expected = [ours.predict(row)]
            assert float(page["text"]) == pytest.approx(expected[0], rel=1e-3)
        np.testing.assert_allclose(page["answers"], expected, rtol=1e-12, atol=1e-15)
        if "rules" in kind:
            lines = [line.partition(" (vote")[0] for line in ours.explain(row)]
            covering = [rule.leaf for rule in ours.rules() if rule.statement in lines]
            assert page["rules"] == (covering or [last])
        else:
            steps = [
                line.replace("= 77 was", "= (another value) was")
                for line in ours.explain(row, last)
            ]
            assert (page["node"], page["steps"]) == ([ours.leaf(row, last)], steps)
    for column, target in enumerate(() if "rules" in kind else targets(model)):
        found = [page["contributions"][column] for page in shown]
        expected = pd.concat([ours.contributions(row, **target) for row in rows])
        amounts = pd.DataFrame([each["byFeature"] for each in found])
        np.testing.assert_allclose(amounts, expected.iloc[:, model.used_features], atol=1e-12)
        assert found[0]["base"] == pytest.approx(ours.base_value(**target), abs=1e-12)


def reasons(page):
    return [line.split("\n") for line in page.locator("#contributions li").all_inner_texts()]


def test_the_contributions_are_listed_strongest_first_whatever_the_offset(show):
    low, high = (1, 2e10), (1, 2e10 + 4)
    root = split(0, 0.5, (2, 2e10), split(1, 0.5, low, high, missing=0), missing=0)
    page = show(predictor([Column("a"), Column("b")], root, label=Column("y")).to_html())
    assert page.is_hidden("#reasons")
    page.fill("#field-0", "0")
    page.fill("#field-1", "1")
    assert reasons(page) == [["a = 0", "-1.5"], ["b = 1", "+0.5"]]
    assert "predicted y is 20000000000: the base value of 20000000001," in page.inner_text(
        "#balance"
    )


def test_any_class_can_be_explained(show):
    page = show(predictor([Column("x")], split(0, 1, (3, 1), (0, 4), missing=0)).to_html())
    page.click("[type=submit]")
    assert reasons(page) == [["x is missing", "-0.375"]]
    page.select_option("#explained", label="probability of y = no")
    assert reasons(page) == [["x is missing", "+0.375"]]


@pytest.mark.parametrize("algorithm", ["forest", "boosting"])
def test_an_ensemble_over_the_limit_answers_by_the_drawn_tree(show, monkeypatch, algorithm):
    monkeypatch.setattr(embedding, "MOST_MEGABYTES", 0.001)
    ours = fitted(algorithm, 0, numTrees=4, maxDepth=3)
    page = show(ours.to_html(tree=2))
    assert "limit of 0.001 MB, so the answer is the drawn tree's alone" in page.inner_text("#row")
    rows, shown = type_rows(page, Predictor(replace(ours.model, trees=ours.model.trees[2:3])).model)
    rows = pd.DataFrame(rows).reindex(columns=ours.features)
    alone = ours.nodes(2).prediction[ours.leaf(rows, 2)]
    np.testing.assert_allclose([each["answers"][0] for each in shown], alone)
    assert shown[0]["text"].startswith("Adds ") == (algorithm == "boosting")
    assert page.locator("#reasons").count() == 0


def test_a_comma_is_a_decimal_mark_or_gets_a_message(show):
    root = split(0, 10, (1, 0), (0, 1), missing=1)
    page = show(predictor([Column("x")], root).to_html())
    for text, read in {
        "7,25": "7.25",
        " -0,125 ": "-0.125",
        "1e3": "1000",
        "1234,567": "1234.567",
    }.items():
        page.fill("#field-0", text)
        assert (reasons(page)[0][0], page.inner_text("#fields .fault")) == (f"x = {read}", "")
    for text, advice in {
        "7,250": "7250 or 7.250",
        "1,234.5": "grouping",
        "7 kg": "units",
        "0x10": "number",
    }.items():
        page.fill("#field-0", text)
        assert advice in page.inner_text("#fields .fault")
        assert page.inner_text("#answer") == "No answer: check x."
        assert page.locator(".on-path").count() == 0


def test_half_a_date_is_not_taken_for_a_missing_one(show):
    page = show(predictor([Column("day", "date")], split(0, 9, (1, 0), (0, 1))).to_html())
    page.focus("#field-0")
    page.keyboard.type("03")
    page.click("[type=submit]")
    assert page.inner_text("#answer") == "No answer: check day."
