import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dtree_spark import Predictor
from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import Training
from dtree_spark.settings.parameters import Settings


@pytest.mark.parametrize("convert", [lambda table: table, pa.Table.from_pandas])
def test_a_long_table_is_scored_in_order(monkeypatch, convert):
    monkeypatch.setattr("dtree_spark.model.scorer.local_cores", lambda: 3)
    x = np.random.default_rng(0).integers(10, size=160_001)
    table = pd.DataFrame({"x": x, "label": x % 3}, index=np.arange(len(x))[::-1] / 2)
    predictor = Predictor(
        Training(FrameSource.from_pandas(table.iloc[:500]), Settings.of(prune="none")).model()
    )
    assert (predictor.predict(convert(table)) == x % 3).all()
