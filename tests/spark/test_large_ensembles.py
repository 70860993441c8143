import numpy as np
import pytest

from dtree_spark import ForestClassifier
from dtree_spark.model import packed
from dtree_spark.spark.dataframes import feed
from tests.training import random_table


@pytest.mark.parametrize("buffered_bytes", [10_000, 1 << 20])
def test_a_packed_forest_scores_as_the_predictor_does(
    spark, configure, monkeypatch, buffered_bytes
):
    monkeypatch.setattr(packed, "_WORTH_PACKING", 0)
    monkeypatch.setattr(feed, "_BUFFERED_BYTES", buffered_bytes)
    configure("spark.sql.execution.arrow.maxRecordsPerBatch", "64")
    frame = random_table(0, 1000, classes=3)
    model = ForestClassifier(numTrees=5).fit(frame)
    assert isinstance(packed.for_executors(model.predictor.model).trees, packed.PackedTrees)

    scored = model.transform(spark.createDataFrame(frame.reset_index())).orderBy("index").collect()
    expected = model.predictor.predict_proba(frame)
    np.testing.assert_array_equal([row.probability.toArray() for row in scored], expected)
