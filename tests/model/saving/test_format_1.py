"""Models that 0.2.0 saved, with its answers. They stand for users' and are never written again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.tuning import CrossValidatorModel

from dtree_spark import load
from dtree_spark.model.saving.file import VERSION

FOLDER = Path(__file__).parents[2] / "fixtures" / "format-1"
SAVED = json.loads((FOLDER / "answers.json").read_text("utf-8"))


@pytest.mark.parametrize("name", SAVED["files"])
def test_a_file_gives_its_answers_also_once_saved_again(name, tmp_path):
    old, expected = load(FOLDER / f"{name}.json"), SAVED["files"][name]
    rows = SAVED["vector_rows" if old.model.vector else "rows"]
    old.save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_bytes())["version"] == VERSION
    for predictor in (old, load(tmp_path / "new.json")):
        assert predictor.predict(rows).tolist() == expected["prediction"]
        assert predictor.to_text() == expected["text"]
        assert predictor.feature_importances == pytest.approx(expected["importances"])
        if predictor.classes:
            shares = predictor.predict_proba(rows)
            shares = np.hstack(shares) if isinstance(shares, list) else shares
            assert shares.tolist() == expected["probability"]


@pytest.mark.parametrize("name", SAVED["folders"])
def test_a_spark_folder_gives_its_answers_also_once_saved_again(spark, name, tmp_path):
    kind = CrossValidatorModel if name == "tuned" else PipelineModel
    old, expected = kind.load(str(FOLDER / name)), SAVED["folders"][name]
    old.save(str(tmp_path / "new"))
    for model in (old, kind.load(str(tmp_path / "new"))):
        rows = model.transform(spark.createDataFrame(pd.DataFrame(SAVED["whole_rows"]))).collect()
        found = {column: [row[column] for row in rows] for column in expected}
        found["probability"] = [vector.toArray().tolist() for vector in found["probability"]]
        assert found == expected
