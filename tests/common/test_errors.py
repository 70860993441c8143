"""An error's facts survive the way from a task to the driver."""

import pytest

from dtree_spark import CARTClassifier, DTreeError, evaluate
from dtree_spark.spark import failures


def facts(error):
    return error.kind, error.column, error.value, str(error).endswith(error.remedy)


def test_from_a_task_that_trains(spark):
    rows = spark.range(9).selectExpr("id * 1.5D AS x", "id % 2 AS label", "id - 1 AS w")
    with pytest.raises(DTreeError) as caught:
        CARTClassifier(weightCol="w", localMemoryInMB=0).fit(rows)
    assert facts(caught.value) == ("input", "w", -1, True)
    assert caught.value.remedy.startswith("Make every weight")


def test_from_a_task_that_scores(spark):
    model = CARTClassifier().fit(spark.range(9).selectExpr("id * 1.5D AS x", "id > 4 AS label"))
    odd = spark.createDataFrame([("it's \n]", True)], "x string, label boolean")
    for action in (model.transform(odd).collect, lambda: evaluate(model, odd)):
        with pytest.raises(DTreeError) as caught, failures.explain_failures():
            action()
        assert facts(caught.value) == ("input", "x", "it's \n]", True)
