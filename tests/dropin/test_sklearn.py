import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import dtree_spark
from dtree_spark import DTreeError
from dtree_spark import sklearn as ours
from dtree_spark.dropin.scikit.parameters import setting_name
from dtree_spark.settings.algorithms import ALGORITHMS
from tests.training import random_table

TABLE = random_table(0, 300, missing=0.1)
X, Y = TABLE.drop(columns="label"), TABLE.label
NUMBERS = np.random.default_rng(0).normal(size=(300, 6)).clip(0)
SIGNS = (NUMBERS[:, 0] + NUMBERS[:, 3] > 0.7).astype(int)


def few_trees(name, parameter="n_estimators"):
    return {parameter: 10} if "Forest" in name or "Boost" in name else {}


@pytest.mark.parametrize("name", ours.__all__)
def test_scikit_learn_s_own_checks_pass(name):
    settings = dict.fromkeys(few_trees(name), 4)
    settings |= {"learning_rate": 0.5} if "Gradient" in name else {}  # some checks want a good fit
    results = check_estimator(getattr(ours, name)(**settings), on_fail=None)
    assert len(results) > 50
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("name", ours.__all__)
def test_each_gives_the_native_estimator_s_model(name):
    estimator = getattr(ours, name)(max_depth=3, random_state=4, **few_trees(name))
    table = TABLE if is_classifier(estimator) else random_table(0, 300, 0, 0.1)
    native = getattr(dtree_spark, name)(maxDepth=3, seed=4, **few_trees(name, "numTrees"))
    expected = native.fit(table).predictor
    assert estimator.fit(X, table.label).predictor_.model.trees == expected.model.trees
    assert estimator.predict(X).tolist() == expected.predict(X).tolist()
    assert estimator.feature_importances_.tolist() == [*expected.feature_importances.values()]


@pytest.mark.parametrize("name", ours.__all__)
def test_every_setting_that_shapes_the_model_is_a_parameter(name):
    estimator = getattr(ours, name)
    names = inspect.signature(estimator).parameters.keys() - {"n_jobs"}
    offered = {setting_name(each, ALGORITHMS[estimator._algorithm]) for each in names}
    native = inspect.signature(getattr(dtree_spark, name)).parameters.keys()
    of_tables = ("Col", "Cols", "InMB", "Info", "Reasons")
    assert offered - {"categoricalCols"} == {
        each for each in native if not each.endswith(of_tables)
    }


def test_an_unpruned_tree_predicts_as_scikit_learn_s():
    given = {"criterion": "log_loss", "max_depth": 2, "min_samples_leaf": 0.1}
    tree = ours.CARTClassifier(prune="none", **given).fit(NUMBERS, SIGNS)
    expected = DecisionTreeClassifier(**given).fit(NUMBERS, SIGNS).predict_proba(NUMBERS)
    np.testing.assert_allclose(tree.predict_proba(NUMBERS), expected)


def test_any_form_of_x_gives_the_same_answers_in_training_and_scoring():
    forms = [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix, pd.DataFrame]
    expected = ours.CARTClassifier().fit(NUMBERS, SIGNS).predict_proba(NUMBERS).tolist()
    for trained_on in forms:
        tree = ours.CARTClassifier().fit(trained_on(NUMBERS), SIGNS)
        assert [tree.predict_proba(form(NUMBERS)).tolist() for form in forms] == [expected] * 5


def test_tables_and_arrays_may_hold_text():
    expected = ours.C45Classifier().fit(X, Y).predict_proba(X).tolist()
    arrow = pa.Table.from_pandas(X)
    for rows, labels in [(arrow, pa.array(Y)), (pl.from_arrow(arrow), pl.Series(Y)), (X.values, Y)]:
        assert ours.C45Classifier().fit(rows, labels).predict_proba(rows).tolist() == expected


def test_they_work_in_scikit_learn_s_tools():
    piped = make_pipeline(StandardScaler(), ours.ForestClassifier(n_estimators=5))
    assert piped.fit(NUMBERS, SIGNS).score(NUMBERS, SIGNS) > 0.95
    search = GridSearchCV(ours.CARTClassifier(), {"max_depth": np.array([0, 5])}, cv=3).fit(X, Y)
    assert search.best_params_ == {"max_depth": 5}
    calibrated = CalibratedClassifierCV(ours.GradientBoostingClassifier(n_estimators=9), cv=3)
    assert calibrated.fit(X, Y).score(X, Y) > 0.7
    copied = pickle.loads(pickle.dumps(search.best_estimator_))
    assert copied.predict(X).tolist() == clone(copied).fit(X, Y).predict(X).tolist()


def test_constraints_categories_and_costs_are_given_in_scikit_learn_s_forms():
    falling = ours.ForestRegressor(n_estimators=3, monotonic_cst=[-1, 0, 0, 0, 0, 0])
    sweep = np.zeros((30, 6)) + np.outer(np.linspace(0, 3, 30), np.eye(6)[0])
    assert (np.diff(falling.fit(NUMBERS, SIGNS).predict(sweep)) <= 0).all()
    codes = (np.arange(300) % 6)[:, None]
    for chosen in ([0], [True], ["x0"]):
        stump = ours.CARTClassifier(max_depth=1, categorical_features=chosen)
        assert stump.fit(codes, codes[:, 0] % 2).score(codes, codes[:, 0] % 2) == 1
    careful = ours.CARTClassifier(max_depth=0, costs={"c1": {"c0": 10}}).fit(X, Y)
    assert set(careful.predict(X)) == {"c1"}


def test_none_lifts_a_limit():
    limits = dict.fromkeys(("max_features", "max_depth", "n_iter_no_change"))
    boosted = ours.GradientBoostingRegressor(n_estimators=1, min_samples_leaf=1, **limits)
    tree = boosted.fit(X, np.arange(300) % 11).predictor_
    assert tree.depth > 6
    assert tree.model.settings.items() >= {
        ("featureSubsetStrategy", "all"),
        ("earlyStoppingRounds", 0),
    }


def test_no_column_of_x_is_left_out_or_taken_for_another():
    rows = pd.DataFrame({"prediction": SIGNS, "label": 0, "weight": 1, "id": range(300)})
    tree = ours.CARTClassifier().fit(rows, SIGNS, sample_weight=np.full(300, 0.5))
    assert tree.feature_importances_.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"min_samples_leaf": 0}, "min_samples_leaf cannot be 0"),
        ({"monotonic_cst": [1]}, "monotonic_cst has 1 entries"),
        ({"categorical_features": [9]}, "does not fit the 5 features"),
    ],
)
def test_a_mistake_is_told_in_scikit_learn_s_names(given, message):
    with pytest.raises(DTreeError, match=message):
        ours.CARTClassifier(**given).fit(X, Y)


def test_a_column_that_cannot_be_split_is_to_be_dropped_from_x():
    with pytest.raises(DTreeError, match=r"or drop it from X\.$"):
        ours.CARTClassifier().fit(X.assign(wait=pd.Timedelta(days=1)), Y)


def test_it_trains_where_there_is_no_java_nor_its_python_package():
    script = """
import sys
sys.modules["pyspark"] = None
from dtree_spark.sklearn import CARTClassifier
print(CARTClassifier().fit([[0], [1]], ["a", "b"]).predict([[2]])[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b\n"
