import datetime as dt
import math
import random
import sqlite3
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.frames import FrameSource
from dtree_spark.export.sql import expression
from dtree_spark.learn.fit import Training
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.tree import BLEND
from dtree_spark.predictor import Predictor
from dtree_spark.settings.parameters import Settings
from tests.export import engines
from tests.training import fit, random_table
from tests.views import trees
from tests.views.trees import predictor, random_model, random_rows, split, summed

ROWS = random_rows(300)


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgresql", "spark"])
def engine(request, tmp_path_factory):
    """The dialect, and a function from a table and expressions to rows."""
    dialect = request.param
    if dialect == "postgresql":
        with engines.postgresql_server() as connection:
            yield dialect, partial(engines.in_postgresql, connection)
    elif dialect == "spark":
        spark = request.getfixturevalue("spark")
        yield dialect, partial(engines.in_spark, spark, tmp_path_factory.mktemp("sql"))
    else:
        yield dialect, getattr(engines, f"in_{dialect}")


def check(engine, models, rows=ROWS, tolerance=0, floor=0):
    """Every output of every model, in one query."""
    dialect, run = engine
    expected = []
    for model in models:
        expected.append((model.to_sql(dialect), model.predict(rows)))
        if model.model.algorithm != "rules":
            expected.append((model.to_sql(dialect, "leaf"), model.leaf(rows)))
        if model.classes:
            last = model.to_sql(dialect, "probability", model.classes[-1])
            expected.append((last, model.predict_proba(rows)[:, -1]))
    found = zip(*run(rows, [expression for expression, _ in expected]), strict=True)
    for column, (_, answers) in zip(found, expected, strict=True):
        if answers.dtype.kind == "f":
            np.testing.assert_allclose(column, answers, rtol=tolerance, atol=floor)
        else:
            assert list(column) == answers.tolist()


@pytest.mark.parametrize("algorithm", ["cart", "id3", "mllib"])
def test_random_trees_answer_as_the_predictor(engine, algorithm):
    check(engine, [random_model(seed, algorithm) for seed in range(4 if "spark" in engine else 25)])


def test_trained_trees_answer_as_the_predictor(engine):
    frame = random_rows(150, seed=1).drop_columns("raw").to_pandas()
    frame["y"] = np.random.default_rng(0).choice(["a", "b", "c"], len(frame))
    given = {"labelCol": "y", "prune": "none", "maxDepth": 4}
    models = [
        Training(FrameSource.from_pandas(frame), Settings(algorithm=name, **given)).model()
        for name in ("cart", "id3", "c45")
    ]
    assert all(len(model.trees[0]) > 5 for model in models)
    check(engine, map(Predictor, models), tolerance=1e-12)


def test_regression_and_class_thresholds_answer_as_the_predictor(engine):
    weighed = [random_model(2, thresholds=given) for given in [(0.6, 0.1, 0.3), (0.5, 0.0, 0.5)]]
    check(engine, [random_model(1, "id3", label=Column("y")), *weighed])


def test_c45_blends_as_the_predictor(engine):
    models = [random_model(seed, "c45", 3) for seed in range(2 if "spark" in engine else 12)]
    models.append(random_model(0, "c45", 3, thresholds=(0.6, 0.1, 0.3)))
    check(engine, models, tolerance=1e-12)


def test_a_deep_c45_tree_blends_within_the_nesting_limits(engine):
    node = (1, 2)
    for x in range(30, 0, -1):
        node = split(x % 2, x + 0.5, (x % 3, 1), node, missing=BLEND)
    values = [None, *range(0, 33, 4)]
    rows = pa.Table.from_pylist([{"a": a, "b": b} for a in values for b in values])
    check(engine, [predictor([Column("a"), Column("b")], node, algorithm="c45")], rows, 1e-12)


def test_ensembles_vote_as_the_predictor(engine):
    boosted = {"aggregation": Aggregation("vote", (0.3, 0.1, 0.2))}
    models = [
        random_model(1, "forest", 2, trees=5),
        random_model(2, "forest", 2, trees=3, label=Column("y")),
        random_model(3, "forest", 2, trees=3, thresholds=(0.2, 0.0, 0.8)),
        random_model(4, "adaboost", 2, trees=3, **boosted),
    ]
    check(engine, models)


@pytest.mark.parametrize(("count", "tolerance"), [(250, 0), (1100, 1e-10)])
def test_a_large_forest_parses(engine, count, tolerance):
    count = min(count, 300) if "spark" in engine else count  # which is slow to parse
    forest = random_model(1, "forest", 1, trees=count, label=Column("y"))
    check(engine, [forest], tolerance=tolerance)


def test_summed_trees_answer_as_the_predictor(engine):
    three, base = Column("y", "int", (3, 5, 8)), (0.1, -0.2, 0.3)
    models = [
        summed("identity", (2.5,), 1),
        summed("log", (-0.5,), 3, weights=0.01),
        summed("logit", (0.3,), 1, trees.YES_NO, 0.01),
        summed("half-logit", (0.0,), 3, trees.YES_NO, 0.01, thresholds=(0.2, 0.8)),
        summed("softmax", base, 6, three, 0.01),
        summed("softmax", base, 6, three, 0.01, thresholds=(0.7, 0.1, 0.2)),
    ]
    check(engine, models, tolerance=1e-11)


@pytest.mark.filterwarnings("ignore:overflow")
def test_extreme_scores_do_not_overflow(engine):
    three = Column("y", "int", (3, 5, 8))
    models = [
        summed("log", (0.0,), 3, weights=10.0),
        summed("logit", (0.0,), 3, trees.YES_NO, 10.0),
        summed("softmax", (0.0,) * 3, 6, three, 10.0, thresholds=(0.5, 0.0, 0.5)),
    ]
    assert {0, math.inf} < set(models[0].predict(ROWS))
    check(engine, models, tolerance=1e-10, floor=1e-290)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"], indirect=True)
def test_trained_boosting_and_constraints_answer_as_the_predictor(engine):
    two, three, numbers = (random_table(1, 200, classes, 0.1) for classes in (2, 3, 0))
    boosted = {"algorithm": "boosting", "prune": None, "numTrees": 3, "maxDepth": 2}
    falling = {"monotoneConstraints": {"fine": 1, "coarse": -1}, "maxDepth": 4}
    counts = numbers.assign(label=numbers.label.abs())
    models = [
        fit(three, **boosted),
        fit(counts, task="regression", loss="poisson", **boosted),
        fit(two, **falling),
        fit(two, "forest", prune=None, numTrees=2, **falling),
    ]
    check(engine, models, pa.Table.from_pandas(two), tolerance=1e-12)


def test_costs_decide_as_in_the_predictor(engine):
    label, costs = Column("y", "int", (3, 5, 8)), {3: {5: 4.1, 8: 2.3}, 8: {3: 0.3, 8: 0.2}}
    models = [
        random_model(2, "c45", 2, label=label),
        random_model(3, "forest", 2, trees=3, label=label),
        summed("softmax", (0.1, -0.2, 0.3), 3, label, 0.01),
    ]
    costly = [model.with_decision(costs=costs) for model in models]
    two = summed("logit", (0.3,), 2, trees.YES_NO, 0.01)
    costly.append(two.with_decision(costs={"no": {"yes": 6}}))
    for before, after in zip([*models, two], costly, strict=True):
        assert (before.predict(ROWS) != after.predict(ROWS)).any()
    check(engine, costly, tolerance=1e-11)


def test_rule_sets_vote_as_the_predictor(engine):
    frame = random_table(1, 400, 3, 0.1, shops=12)
    decisions = [{}, {"costs": {"c0": {"c1": 3}}}, {"thresholds": [0.5, 0.2, 0.3]}]
    models = [fit(frame, "rules", prune=None, maxDepth=3, **given) for given in decisions]
    assert all(len(model.rules()) > 2 for model in models)
    models.append(fit(frame, "rules", prune=None, maxDepth=0))
    rows = pa.Table.from_pandas(random_table(2, 200, 3, 0.2, shops=15))
    check(engine, models, rows, tolerance=1e-12)


def test_a_boosted_tree_alone_gives_what_it_adds():
    model = summed("logit", (0.3,), 2, trees.YES_NO, 0.01)
    found = engines.in_sqlite(ROWS, [model.to_sql("sqlite", tree=at) for at in (0, 1)])
    odds = np.exp(0.3 + np.sum(found, axis=1))
    np.testing.assert_allclose(odds / (1 + odds), model.predict_proba(ROWS)[:, 1])
    with pytest.raises(DTreeError, match="no probability"):
        model.to_sql("sqlite", "probability", "yes", tree=0)


def test_an_ensemble_of_many_classes_runs_in_sqlite():
    forest = random_model(1, "forest", 2, trees=2, label=Column("y", "int", tuple(range(130))))
    check(("sqlite", engines.in_sqlite), [forest])


def test_a_member_of_an_ensemble_can_be_exported():
    forest = random_model(1, "forest", trees=3)
    found = engines.in_duckdb(ROWS, [forest.to_sql("duckdb", "leaf", tree=2)])
    assert [leaf for (leaf,) in found] == forest.leaf(ROWS, tree=2).tolist()


def test_close_and_extreme_numbers_are_told_apart(engine):
    pairs = [(0, 3e-9), (1700000001, 1700000002), (1.5e308, 1.7e308), (1, math.nextafter(1, 2))]
    cuts = [1.5e-9, 1700000001.5, 1.6e308, 1.0]
    models = [predictor([Column("x")], split(0, cut, (1, 0), (0, 1), missing=0)) for cut in cuts]
    dialect, run = engine
    rows = pa.table({"x": np.ravel(pairs)})
    found = run(rows, [model.to_sql(dialect) for model in models])
    assert [(found[2 * at][at], found[2 * at + 1][at]) for at in range(4)] == [("no", "yes")] * 4


def test_any_double_survives_sqlites_parser():
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-320, 307) for _ in range(20_000)]
    numbers += [round(rng.uniform(0, 1000), rng.randint(1, 9)) for _ in range(20_000)]
    spelt = map(expression.find_dialect("sqlite").number, numbers)
    connection = sqlite3.connect(":memory:")
    assert [connection.execute(f"SELECT {text}").fetchone()[0] for text in spelt] == numbers


@pytest.mark.slow
def test_a_tree_3000_deep_runs(engine):
    check(engine, [trees.chain(3000)], pa.table({"x": [1.0, 2, 1500, 1501, 3000, 3001, None]}))


def test_a_bushy_tree_stays_within_the_nesting_limits(engine):
    rows = pa.table({f"x{at}": np.random.default_rng(at).random(200) for at in range(10)})
    model = trees.balanced(10)
    found = engine[1](rows, [model.to_sql(engine[0], "leaf")])
    assert [leaf for (leaf,) in found] == model.leaf(rows).tolist()


def test_classes_keep_their_type_and_their_text(engine):
    labels = [Column("y", "string", trees.AWKWARD), Column("y", "int", (-1, 30))]
    labels.append(Column("y", "boolean", (False, True)))
    if engine[0] != "sqlite":  # which has neither type
        labels.append(Column("y", "date", (dt.date(2024, 1, 1), dt.date(2025, 1, 1))))
        labels.append(Column("y", "decimal(3,1)", (Decimal("0.1"), Decimal("2.5"))))
    check(engine, [random_model(3, label=label) for label in labels])


def test_a_vector_is_read_as_an_array(engine):
    columns = {Column("f0"): [0.5, 1.0, 2.0], Column("f1", "double", (0.0, 1.0, 2.0)): []}
    values = [0.0, 0.5, 1.0, 2.0, 3.0, math.nan]
    rows = pa.table({"features": [[a, b] for a in values for b in values]})
    models = [random_model(seed, "mllib", columns=columns, vector="features") for seed in range(3)]
    check(engine, models, rows)


def test_a_single_leaf_is_a_constant():
    assert predictor([Column("x")], (1, 3)).to_sql() == "'yes'"


def test_sqlite_reports_an_absent_column():
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        engines.in_sqlite(pa.table({"z": [1]}), [trees.chain(2).to_sql("sqlite")])


def test_each_of_several_labels_is_exported():
    labels = (trees.YES_NO, Column("size", "int", (1, 2)))
    model = predictor([Column("x")], split(0, 1.5, (1, 0, 0, 1), (0, 1, 1, 0)), label=labels)
    expressions = [model.to_sql("sqlite", label=name) for name in ("y", "size")]
    assert engines.in_sqlite(pa.table({"x": [1, 2]}), expressions) == [("no", 2), ("yes", 1)]
    with pytest.raises(DTreeError, match="Name one of them"):
        model.to_sql()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dialect": "duck"}, "Did you mean 'duckdb'"),
        ({"output": "proba"}, "Did you mean 'probability'"),
        ({"output": "probability"}, "Give one of 'no', 'yes'"),
        ({"output": "probability", "target": "Yes"}, "Did you mean 'yes'"),
        ({"target": "yes"}, "takes no class"),
        ({"tree": 1}, "There is no tree 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(DTreeError, match=message):
        trees.weather().to_sql(**arguments)


def test_models_too_large_for_sql_are_refused(monkeypatch):
    monkeypatch.setattr(expression, "MOST_CHARACTERS", 100)
    with pytest.raises(DTreeError, match="Train a smaller one"):
        trees.balanced(6).to_sql()
