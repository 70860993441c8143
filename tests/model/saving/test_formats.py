"""Models that 0.2.0 and 0.3.0 saved, with their answers. They are never written again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.tuning import CrossValidatorModel

from dtree_spark import load
from dtree_spark.model.saving.file import VERSION

FIXTURES = Path(__file__).parents[2] / "fixtures"
ANSWERS = {
    folder: json.loads((FIXTURES / folder / "answers.json").read_text("utf-8"))
    for folder in (f"format-{version}" for version in range(1, VERSION + 1))
}


def every(kind):
    return [(folder, name) for folder, saved in ANSWERS.items() for name in saved[kind]]


def answer(expected, name):
    """The last bit of an exponential depends on the processor."""
    return pytest.approx(np.array(expected), rel=1e-14) if "link" in name else expected


@pytest.mark.parametrize(("folder", "name"), every("files"))
def test_a_file_gives_its_answers_also_once_saved_again(folder, name, tmp_path):
    saved = ANSWERS[folder]
    old, expected = load(FIXTURES / folder / f"{name}.json"), saved["files"][name]
    rows = saved["vector_rows" if old.model.vector else "rows"]
    old.save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_bytes())["version"] == VERSION
    for predictor in (old, load(tmp_path / "new.json")):
        assert predictor.predict(rows).tolist() == (
            expected["prediction"] if predictor.classes else answer(expected["prediction"], name)
        )
        assert predictor.to_text() == expected["text"]
        assert predictor.feature_importances == pytest.approx(expected["importances"])
        if predictor.classes:
            shares = predictor.predict_proba(rows)
            shares = np.hstack(shares) if isinstance(shares, list) else shares
            assert shares.tolist() == answer(expected["probability"], name)


@pytest.mark.parametrize(("folder", "name"), every("folders"))
def test_a_spark_folder_gives_its_answers_also_once_saved_again(spark, folder, name, tmp_path):
    saved = ANSWERS[folder]
    kind = CrossValidatorModel if name == "tuned" else PipelineModel
    old, expected = kind.load(str(FIXTURES / folder / name)), saved["folders"][name]
    old.save(str(tmp_path / "new"))
    for model in (old, kind.load(str(tmp_path / "new"))):
        rows = model.transform(spark.createDataFrame(pd.DataFrame(saved["whole_rows"]))).collect()
        found = {column: [row[column] for row in rows] for column in expected}
        found["probability"] = [vector.toArray().tolist() for vector in found["probability"]]
        assert found == expected | {"probability": answer(expected["probability"], name)}
