import inspect

import numpy as np
import pytest
from pyspark.mllib import tree
from pyspark.mllib.linalg import SparseVector
from pyspark.mllib.regression import LabeledPoint

from dtree_spark import DTreeError, mllib
from dtree_spark.dropin.debug import java_number
from tests.dropin.tables import body, mixed_case

GOOD = [LabeledPoint(0, [0, 1]), LabeledPoint(1, [1, 2])]


@pytest.mark.parametrize("name", ["DecisionTree", "RandomForest", "GradientBoostedTrees"])
@pytest.mark.parametrize("method", ["trainClassifier", "trainRegressor"])
def test_signatures_are_mllibs(name, method):
    def signature(module):
        parameters = inspect.signature(getattr(getattr(module, name), method)).parameters
        return [(parameter.name, parameter.default) for parameter in parameters.values()]

    assert signature(mllib) == signature(tree)


def test_points_frames_and_lists_give_one_tree_and_leave_nothing_cached(spark):
    case, context = mixed_case(3), spark.sparkContext
    points, frame = context.parallelize(case.points(), 7), case.frame(spark)
    before = set(context._jsc.getPersistentRDDs())
    models = [case.train(mllib.DecisionTree, data) for data in (points, frame, case.points())]
    assert set(context._jsc.getPersistentRDDs()) <= before
    assert body(models[0]) == body(models[1]) == body(models[2])
    model = models[0]
    zipped = points.map(lambda p: p.label).zip(model.predict(points.map(lambda p: p.features)))
    assert zipped.collect() == points.map(lambda p: (p.label, model.predict(p.features))).collect()


@pytest.mark.parametrize("spread", [False, True], ids=["list", "spark"])
@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([*GOOD, LabeledPoint(2, [0, 0])], "holds 2, but numClasses allows only .* 0 to 1"),
        ([*GOOD, LabeledPoint(0, [2, 0])], "Feature 0 .* holds 2, .* categories 0 to 1"),
        ([*GOOD, LabeledPoint(0, [0, 0, 0])], "a vector of size 3, where vectors of size 2"),
        ([*GOOD, LabeledPoint(0, SparseVector(5, {}))], "a vector of size 5"),
        ([*GOOD, (0, [0, 0])], "holds a tuple, where LabeledPoint is expected"),
        ([], "There are no points"),
    ],
)
def test_what_mllib_rightly_rejects_gets_one_message(request, points, message, spread):
    if spread:
        points = request.getfixturevalue("spark").sparkContext.parallelize(points, 2)
    with pytest.raises(DTreeError, match=message):
        mllib.DecisionTree.trainClassifier(points, 2, {0: 2})


def test_more_categories_than_bins_just_work():
    points = [LabeledPoint(n % 50 % 3 == 0, [n % 50]) for n in range(200)]
    model = mllib.DecisionTree.trainClassifier(points, 2, {0: 50}, maxBins=4)
    assert model.depth() == 1
    assert [model.predict(point.features) for point in points] == [p.label for p in points]


def test_a_forest_is_seeded_and_takes_hard_votes():
    case = mixed_case(3)._replace(settings={})
    first, again, other = (
        case.train(mllib.RandomForest, case.points(), numTrees=5, seed=seed) for seed in (1, 1, 2)
    )
    assert body(first) == body(again) != body(other)
    shares = first.predictor.predict_proba(case.matrix)
    assert np.allclose(shares * 5, np.rint(shares * 5))
    assert [first.predict(row) for row in case.matrix] == shares.argmax(axis=1).tolist()


def test_numbers_print_as_java_prints_them(spark):
    numbers = [0.0, -0.0, 1.0, 0.001, 0.00099, 9999999.5, 1e7, -1.25e-7, 1e300, float("inf")]
    printed = spark.sparkContext._jvm.java.lang.Double.toString
    assert list(map(java_number, numbers)) == list(map(printed, numbers))
