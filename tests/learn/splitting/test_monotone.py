import numpy as np
import pandas as pd
import pytest

import dtree_spark as dt
from tests.training import random_table, saved

TABLE = random_table(5, 1500, classes=0, missing=0.1)
TABLE["label"] = TABLE.label + 2 * np.sin(3 * TABLE.fine.fillna(0))
TWO = TABLE.assign(label=TABLE.label > 1)
COUNTS = TABLE.assign(label=TWO.label * 3)
FEW = {"numTrees": 5, "stepSize": 0.7}
LEARNERS = {
    "CART": (dt.CARTRegressor, TABLE, {"prune": "none"}),
    "pruned": (dt.CARTRegressor, TABLE, {"prune": "reduced-error"}),
    "classes": (dt.CARTClassifier, TWO, {"prune": "auto", "validationFraction": 0.5}),
    "entropy": (dt.CARTClassifier, TWO, {"impurity": "entropy", "classWeight": "balanced"}),
    "forest": (dt.ForestRegressor, TABLE, {"numTrees": 3, "splitter": "random"}),
    "forest of classes": (dt.ForestClassifier, TWO, {"numTrees": 3, "maxLeafNodes": 30}),
    "log": (dt.GradientBoostingClassifier, TWO, FEW),
    "poisson": (dt.GradientBoostingRegressor, COUNTS, FEW | {"loss": "poisson"}),
} | {
    loss: (dt.GradientBoostingRegressor, TABLE, FEW | {"loss": loss})
    for loss in ("squared", "absolute", "quantile")
}  # fmt: skip


def steps(model, feature):
    """The changes of the prediction as the feature rises, for many rows."""
    sweep = np.arange(-3, 3, 0.1)
    rows = TABLE[:200].loc[np.repeat(range(200), len(sweep))].assign(**{feature: [*sweep] * 200})
    predictor = model.predictor
    found = predictor.predict_proba(rows)[:, 1] if predictor.classes else predictor.predict(rows)
    return np.diff(found.reshape(200, -1))


@pytest.mark.parametrize("name", LEARNERS)
def test_predictions_move_one_way(name):
    kind, frame, settings = LEARNERS[name]
    assert steps(kind(**settings).fit(frame), "fine").min() < -0.01
    settings = settings | {"monotoneConstraints": {"fine": 1, "coarse": -1}}
    model = kind(**settings).fit(frame)
    assert steps(model, "fine").min() >= -1e-15 and steps(model, "fine").max() > 0.01
    assert steps(model, "coarse").max() <= 1e-15
    assert saved(kind(**settings, localMemoryInMB=0).fit(frame[::-1])) == saved(model)


def test_the_best_split_in_the_right_order_is_taken():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "label": [1, 3, 2, 4]}).loc[np.repeat(range(4), 50)]
    model = dt.CARTRegressor(prune="none", monotoneConstraints={"x": 1}).fit(frame)
    assert model.predictor.predict(frame[::50]).tolist() == [1, 2.5, 2.5, 4]


def test_zero_is_no_constraint():
    def trees(directions):
        settings = {"numTrees": 3, "subsamplingRate": 0.7, "monotoneConstraints": directions}
        return dt.GradientBoostingRegressor(**settings).fit(TABLE).predictor.model.trees

    assert trees({"fine": 0, "shop": 0}) == trees({}) == trees(None)


def test_ordered_categories_and_vectors():
    sizes = pd.Categorical([*"SML"] * 20, [*"SML"], ordered=True)
    frame = pd.DataFrame({"size": sizes, "label": [1, 5, 3] * 20})
    tree = dt.CARTRegressor(prune="none", monotoneConstraints={"size": 1})
    assert tree.fit(frame).predictor.predict(frame[:3]).tolist() == [1, 4, 4]
    frame = pd.DataFrame({"features": [[0.0], [1.0], [2.0]] * 20, "label": frame.label})
    tree.setMonotoneConstraints({0: 1})
    assert tree.fit(frame).predictor.predict(frame[:3]).tolist() == [1, 4, 4]


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ({"fin": 1}, "not a feature. Did you mean 'fine'"),
        ({"label": 1}, "not a feature"),
        ({"shop": 1}, "no order"),
        ({"fine": 2}, "cannot be"),
        ({"fine": 1}, "not 3 classes"),
    ],
)
def test_mistakes(directions, message):
    with pytest.raises(dt.DTreeError, match=message):
        dt.CARTClassifier(monotoneConstraints=directions).fit(random_table(0, 50, classes=3))
