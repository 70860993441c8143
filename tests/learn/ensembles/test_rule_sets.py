"""Rule sets, against rules that are known, and against their printed text applied by pandas."""

import re

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

import dtree_spark
from dtree_spark.data import frames
from dtree_spark.learn.ensembles.rule_sets import candidates, sample, selecting
from dtree_spark.learn.ensembles.rule_sets import fit as fitting
from tests.training import fit, large_table, random_table, saved


def fit_rules(frame, **settings):
    return fit(frame, "rules", prune=None, **settings)


def covered(frame, rule):
    """The rows that meet a rule, by its words alone."""
    meets = pd.Series(True, frame.index)
    for text in rule.conditions:
        low, name, sign, value = re.fullmatch(
            r"(?:(\S+) < )?(\w+) (<=|>|=|!=|in|not in|is not) (.+)", text
        ).groups()
        column = frame[name]
        meets &= column.notna()
        if sign in ("<=", ">"):
            meets &= (column <= float(value)) == (sign == "<=")
            meets &= column > float(low or "-inf")
        elif sign != "is not":
            listed = column.astype(str).str.lower().isin(value.strip("{}").split(", "))
            meets &= listed == (sign in ("=", "in"))
    return meets.to_numpy()


def concept(rows=3000):
    """A tree of it must repeat one of the two conjunctions in several branches."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(4, size=(rows, 6)), columns=[*"abcdef"])
    is_yes = (frame.a > 2) & (frame.b > 1) | (frame.c > 2) & (frame.d <= 0)
    return frame.assign(label=np.where(is_yes, "yes", "no"))


CONCEPT = {frozenset({"a > 2", "b > 1"}), frozenset({"c > 2", "d <= 0"})}


def conditions(predictor):
    return {frozenset(rule.conditions) for rule in predictor.rules()}


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_known_concept_comes_out_as_its_own_rules(noise):
    frame = concept()
    flipped = np.random.default_rng(1).random(len(frame)) < noise
    noisy = frame.assign(label=np.where((frame.label == "yes") != flipped, "yes", "no"))
    predictor = fit_rules(noisy)
    assert conditions(predictor) == CONCEPT
    assert predictor.score(frame, frame.label) == 1


def test_one_condition_names_a_set_of_categories():
    store = np.arange(1200) % 30
    frame = pd.DataFrame({"store": [f"s{n:02}" for n in store], "label": store % 10 == 0})
    predictor = fit_rules(frame)
    assert conditions(predictor) == {frozenset({"store in {s00, s10, s20}"})}
    assert predictor.predict([{"store": "s10"}, {"store": "new"}, {"store": None}]).tolist() == [
        True, False, False
    ]  # fmt: skip


def test_a_long_list_of_categories_does_not_memorise_rows(shared):
    """Most cabins hold one passenger, so listing the men who survived would seem to pay."""
    predictor = fit_rules(pd.read_csv(shared / "small" / "titanic.csv"), labelCol="Survived")
    assert "Cabin" in predictor.features
    assert "Cabin" not in predictor.to_text()


@pytest.mark.parametrize(("classes", "weighted"), [(2, False), (4, False), (3, True)])
def test_the_printed_rules_give_the_figures_and_the_predictions(classes, weighted):
    frame = random_table(classes, 1500, classes, missing=0.1, shops=12)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(frame)) ** weighted
    predictor = fit_rules(frame.assign(w=weights), weightCol="w")
    other = random_table(9, 500, classes, missing=0.2, shops=15)
    votes, left = pd.DataFrame(0.0, other.index, predictor.classes), np.ones(len(frame), bool)
    assert len(predictor.rules()) > 3
    for rule in predictor.rules():
        rows = covered(frame, rule)
        right, cases = weights[rows & (frame.label == rule.prediction)].sum(), weights[rows].sum()
        expected = rows.sum(), cases / weights.sum(), right / cases, (right + 1) / (cases + 2)
        assert (rule.rows, rule.support, rule.confidence, rule.vote) == pytest.approx(expected)
        votes.loc[covered(other, rule), rule.prediction] += rule.vote
        left &= ~rows
    default = pd.Series(weights[left]).groupby(frame.label[left].to_numpy()).sum().idxmax()
    assert predictor.to_text().endswith(f"OTHERWISE label = {default} ({left.sum():,} rows)")
    assert (votes.gt(0).sum(axis=1) > 1).any()
    expected = votes.idxmax(axis=1).where(votes.any(axis=1), default)
    assert predictor.predict(other).tolist() == expected.tolist()
    np.testing.assert_allclose(predictor.predict_proba(other).sum(axis=1), 1)


def test_no_single_rule_more_or_less_would_save_bits(monkeypatch):
    seen = []

    def watch(*arguments):
        seen.extend([*arguments, selecting.select(*arguments)])
        return seen[-1]

    monkeypatch.setattr(fitting, "select", watch)
    fit_rules(random_table(5, 600, 3))
    pool, rows, chosen = seen
    covers = np.unpackbits(pool.covers.view(np.uint8), axis=1, bitorder="little").T
    ballots = np.eye(3)[[rule.target for rule in pool.rules]] * pool.confidences[:, None]
    default = np.bincount(rows.labels, rows.cases * ~covers[:, chosen].any(axis=1)).argmax()

    def bits(rules):
        votes = covers[:, rules] @ ballots[rules]
        predicted = np.where(votes.any(axis=1), votes.argmax(axis=1), default)
        wrong = rows.cases[predicted != rows.labels].sum()
        naming = wrong * np.log2(2 * 600 / wrong) + (600 - wrong) * np.log2(600 / (600 - wrong))
        stating = pool.bits[rules].sum() - np.log2(np.arange(len(rules)) + 1).sum()
        return selecting.BIT_PRICE * stating + naming

    assert 3 < len(chosen) < len(pool.rules)
    others = [bits(sorted({*chosen} ^ {rule})) for rule in range(len(pool.rules))]
    assert bits(chosen) <= min(others) + 1e-5


@pytest.mark.parametrize("most", [150_000, 700])
@pytest.mark.parametrize("weights", [{"dropCols": ["w"]}, {"weightCol": "w"}], ids=str)
def test_row_order_cores_and_memory_do_not_change_the_rules(most, weights, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", most)
    frame = large_table(1500)
    frame = pd.concat([frame, frame[:300], frame[:50]])
    expected = fit_rules(frame, maxDepth=5, **weights)
    assert len(expected.rules()) > 2
    monkeypatch.setattr(frames, "local_cores", lambda: 5)
    shuffled = frame.sample(frac=1, random_state=0)
    assert saved(fit_rules(shuffled, maxDepth=5, localMemoryInMB=0, **weights)) == saved(expected)


def test_a_bounded_sample_finds_the_rules_and_all_rows_are_counted(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 500)
    drawn = []

    def watch(*arguments):
        drawn.append(sample.draw_sample(*arguments))
        return drawn[0]

    monkeypatch.setattr(fitting, "draw_sample", watch)
    frame = concept(20_000)
    frame = pd.concat([frame, frame[frame.label == "yes"].iloc[[0] * 2000]])
    predictor = fit_rules(frame)
    assert drawn[0].codes.height < 520
    share = drawn[0].class_cases[1] / drawn[0].class_cases.sum()
    assert share == pytest.approx((frame.label == "yes").mean(), rel=1e-4)
    assert conditions(predictor) == CONCEPT
    assert all(rule.rows == covered(frame, rule).sum() for rule in predictor.rules())


def test_only_the_top_of_a_large_tree_gives_rules(monkeypatch):
    frame = pd.DataFrame({"x": np.arange(1600), "label": np.arange(1600) // 100})
    assert len(fit_rules(frame).rules()) == 15
    monkeypatch.setattr(candidates, "_MOST_NODES", 4)
    assert 0 < len(fit_rules(frame).rules()) <= 8


def risky():
    """Where x is 1, three rows in ten are fraud; elsewhere one in a hundred."""
    x = np.repeat([0, 1], [2000, 300])
    is_fraud = np.arange(len(x)) % 100 < np.where(x, 30, 1)
    return pd.DataFrame({"x": x, "label": np.where(is_fraud, "fraud", "ok")})


@pytest.mark.parametrize(
    "given",
    [{"costs": {"fraud": {"ok": 10}}}, {"thresholds": [0.1, 0.9]}, {"classWeight": {"fraud": 10}}],
    ids=str,
)
def test_a_costly_class_gets_a_rule_where_it_is_a_minority(given):
    assert fit_rules(risky()).rules() == []
    predictor, rows = fit_rules(risky(), **given), [{"x": 0}, {"x": 1}]
    assert predictor.predict(rows).tolist() == ["ok", "fraud"]
    if "classWeight" not in given:
        assert predictor.predict_proba(rows)[:, 0] == pytest.approx([0.01, 0.3], abs=0.06)


def test_with_nothing_to_learn_there_is_only_the_default(tmp_path):
    frame = pd.DataFrame({"x": 1, "label": ["ok"] * 80 + ["fraud"] * 20})
    fit_rules(frame, costs={"fraud": {"ok": 10}}).save(tmp_path / "model.json")
    predictor = dtree_spark.load(tmp_path / "model.json")
    assert str(predictor) == "Rule set of 0 rules:\nOTHERWISE label = fraud (100 rows)"
    assert predictor.predict_proba({"x": 1}) == pytest.approx([0.2, 0.8])
    assert fit_rules(frame.assign(x=range(100), label="ok")).predict({"x": 1}) == "ok"


def test_counts_give_the_rules_of_the_rows_that_they_stand_for():
    frame = random_table(3, 300, 3, missing=0.1)
    copies = np.resize([1, 0, 3, 2, 7], len(frame))
    counted = fit_rules(frame.assign(w=copies), weightCol="w", frequencyWeights=True)
    assert counted.rules() == fit_rules(frame.loc[frame.index.repeat(copies)]).rules() != []


def test_ordered_categories_are_cut_in_their_order():
    size = pd.Categorical.from_codes(np.arange(500) % 5, ["XS", "S", "M", "L", "XL"], ordered=True)
    frame = pd.DataFrame({"size": size, "label": size > "M"})
    predictor = fit_rules(frame)
    assert [rule.conditions for rule in predictor.rules()] in (
        [("size in {L, XL}",)],
        [("size in {XS, S, M}",)],
    )
    assert predictor.score(frame, frame.label) == 1


def test_sparse_vectors_give_the_rules_of_dense_ones():
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 12)).round(1) * (random.random((600, 12)) < 0.08) + 0.0
    dense = pd.DataFrame({"features": map(Vectors.dense, x), "label": x[:, :5].sum(axis=1) > 0.2})
    sparse = dense.assign(features=[Vectors.sparse(12, np.flatnonzero(v), v[v != 0]) for v in x])
    assert fit_rules(sparse).rules() == fit_rules(dense).rules() != []


def test_folds_test_rules_on_rows_that_they_have_not_seen():
    frame = random_table(1, 600, 2)
    found = dtree_spark.cross_validate(dtree_spark.RuleSetClassifier(), frame, folds=3)
    assert 0.65 < found["accuracy"] < fit_rules(frame).score(frame, frame.label)


def test_spark_saves_the_rules_that_pandas_does(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "_MOST_ROWS", 700)
    monkeypatch.setattr(candidates, "_FEW_ROWS", 0)
    frame, settings = large_table(1500), {"maxDepth": 2, "weightCol": "w", "subtreeRaising": False}
    frame.to_parquet(tmp_path / "table.parquet", index=False)
    rows = spark.read.parquet(str(tmp_path / "table.parquet")).repartition(3, "shop")
    model = dtree_spark.RuleSetClassifier(localMemoryInMB=0, **settings).fit(rows)
    assert saved(model) == saved(fit_rules(frame, **settings))
    scored = model.transform(rows).drop("probability", "rawPrediction").toArrow()
    assert len(set(scored["prediction"].to_pylist())) > 1
    assert scored["prediction"].to_pylist() == model.predictor.predict(scored).tolist()
