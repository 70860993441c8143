"""What a newcomer meets: a table as it is, and the names of other libraries."""

import numpy as np
import pandas as pd
import pytest

from dtree_spark import AdaBoostClassifier, CARTClassifier, DTreeError, ForestClassifier, read_table
from dtree_spark.cli import main
from dtree_spark.data.frames import FrameSource
from dtree_spark.dropin.preset import Preset, grow


def with_tickets(rows=900):
    random = np.random.default_rng(0)
    signal = random.random(rows) < 0.5
    tickets = random.integers(rows * 2, size=rows).astype(str)
    label = signal ^ (random.random(rows) < 0.25)
    return pd.DataFrame({"ticket": tickets, "signal": signal, "label": label})


@pytest.mark.parametrize("ensemble", [ForestClassifier, AdaBoostClassifier])
def test_an_ensemble_does_not_memorise_ticket_numbers(ensemble):
    importances = ensemble(numTrees=20).fit(with_tickets()).predictor.feature_importances
    assert importances["signal"] > 0.9


def test_the_drop_in_spends_its_bins_on_rare_values_where_mllib_would_sample():
    amounts = np.concatenate([np.zeros(19_000), np.arange(1.0, 1001)])
    labels = (amounts > 200) * 1.0
    frame = pd.DataFrame({"features": list(amounts[:, None]), "label": labels})
    model = grow(FrameSource.from_pandas(frame), Preset.from_mllib(maxBins=32, maxDepth=1))
    assert abs(model.trees[0].threshold[0] - 200) < 35


def test_other_libraries_names_lead_to_ours(tmp_path, capsys):
    model = CARTClassifier().fit(with_tickets())
    with pytest.raises(AttributeError, match=r"predictor\.feature_importances"):
        _ = model.featureImportances
    with pytest.raises(DTreeError, match="in featureCols"):
        CARTClassifier(featuresCol=["a", "b"])
    with pytest.raises(DTreeError, match="numTrees"):
        ForestClassifier(n_estimators=3)
    with pytest.raises(DTreeError, match="needs a SparkSession"):
        read_table(None, "example:weather")
    model.predictor.save(tmp_path / "tree.json")
    assert main(["show", str(tmp_path / "tree.json"), "--output", str(tmp_path / "tree.jpg")]) == 2
    assert ".svg" in capsys.readouterr().err
