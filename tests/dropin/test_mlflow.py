import json
import subprocess
import sys

import numpy as np
import pytest

import dtree_spark
from dtree_spark import DTreeError
from dtree_spark.mlflow import load_model, log_model, mlflow, save_model
from dtree_spark.sklearn import CARTRegressor
from tests.training import estimator, random_table, saved

TABLE = random_table(0, 200, 3, 0.1)
MODEL = estimator(maxDepth=5).fit(TABLE)
# What a server does with a request, with the logged code and without PySpark.
SERVER = """
import sys
sys.modules["pyspark"] = None
import mlflow
from mlflow.pyfunc import scoring_server
model = mlflow.pyfunc.load_model(sys.argv[1])
assert sys.modules["dtree_spark"].__file__.startswith(sys.argv[1])
answer = scoring_server.invocations(sys.stdin.read(), "application/json", model,
    model.metadata.get_input_schema())
print(answer.response)
"""


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])  # loading a model adds its code
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    yield
    mlflow.end_run()


def test_a_logged_model_comes_back_whole_and_takes_the_table_as_it_is():
    with mlflow.start_run():
        uri = log_model(MODEL, extra_pip_requirements=["six"]).model_uri
    assert saved(load_model(uri)) == saved(MODEL)
    served, tree = mlflow.pyfunc.load_model(uri), MODEL.predictor
    for rows in (TABLE, TABLE.astype({"shop": "category"}).assign(coarse=1)):
        assert served.predict(rows).tolist() == tree.predict(rows).tolist()
    shares = served.predict(TABLE, params={"method": "predict_proba"})
    assert shares.tolist() == tree.predict_proba(TABLE).tolist()
    with pytest.raises(DTreeError, match="no method 'save'"):
        served.predict(TABLE, params={"method": "save"})
    with open(mlflow.pyfunc.get_model_dependencies(uri)) as file:
        needed = {line.strip().partition("==")[0] for line in file}
    assert {"numba", "six"} < needed
    assert not {"dtree-spark", "pyspark"} & needed


def test_a_request_is_answered_from_the_folder_alone(tmp_path):
    save_model(MODEL.predictor, tmp_path / "model")
    request = json.dumps({"dataframe_records": json.loads(TABLE.to_json(orient="records"))})
    command = [sys.executable, "-c", SERVER, str(tmp_path / "model")]
    answer = json.loads(subprocess.check_output(command, input=request, text=True))
    assert answer["predictions"] == MODEL.predictor.predict(TABLE).tolist()


def test_only_fitted_models_are_logged_and_only_ours_are_loaded(tmp_path):
    rows = np.arange(8.0)[:, None]
    save_model(CARTRegressor().fit(rows, rows[:, 0]), "ours")
    assert load_model("ours").predict({"x0": 3}) == 3
    assert mlflow.pyfunc.load_model("ours").predict(rows).tolist() == rows[:, 0].tolist()
    with pytest.raises(DTreeError, match="Cannot log a CARTClassifier"):
        save_model(dtree_spark.CARTClassifier(), "estimator")
    mlflow.pyfunc.save_model("other", loader_module="json", pip_requirements=[])
    with pytest.raises(DTreeError, match="was not saved by"):
        load_model("other")


def test_both_flavors_score_on_spark(spark, tmp_path):
    table = random_table(0, 200, 3)
    df, expected = spark.createDataFrame(table), MODEL.predictor.predict(table).tolist()
    with mlflow.start_run():
        ours = log_model(MODEL).model_uri
        options = {"pip_requirements": [], "dfs_tmpdir": str(tmp_path / "passing")}
        theirs = mlflow.spark.log_model(MODEL, "spark", **options).model_uri
    again = mlflow.spark.load_model(theirs, dfs_tmpdir=options["dfs_tmpdir"])
    assert [row.prediction for row in again.transform(df).collect()] == expected
    function = mlflow.pyfunc.spark_udf(spark, ours)
    assert [row[0] for row in df.select(function()).collect()] == expected
