"""PySpark's own docstrings and examples, with nothing but the import changed."""

import doctest
import re

import pytest
from pyspark.ml import classification, regression
from pyspark.mllib import tree

from dtree_spark import ml
from tests.jvm import SPARK_HOME


@pytest.mark.parametrize(
    "documented",
    [
        classification.DecisionTreeClassifier,
        regression.DecisionTreeRegressor,
        tree.DecisionTree.trainClassifier,
        tree.DecisionTree.trainRegressor,
    ],
    ids=lambda documented: documented.__name__,
)
def test_docstrings_hold(spark, tmp_path, documented):
    text = documented.__doc__.replace("pyspark.mllib.tree", "dtree_spark.mllib")
    names = vars(ml) | {"spark": spark, "sc": spark.sparkContext, "temp_path": str(tmp_path)}
    examples = doctest.DocTestParser().get_doctest(text, names, documented.__name__, None, 0)
    results = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    ).run(examples)
    assert results.attempted > 5
    assert not results.failed


def run_example(spark, folder, capsys, name, ours):
    path = SPARK_HOME / "examples/src/main/python" / f"{name}_example.py"
    if not path.exists():
        pytest.skip("this PySpark comes without its examples")
    code = path.read_text()
    if ours:
        code, changed = re.subn(
            r"from pyspark\.(mllib|ml)\.(tree|classification|regression) import (?=Decis|Random)",
            r"from dtree_spark.\1 import ",
            code,
        )
        assert changed == 1
    # So that both runs share the session, find the data and split it alike.
    code = re.sub(r"SparkContext\(.*\)", "session.sparkContext", code)
    code = re.sub(r"\w+\.stop\(\)", "", code).replace("[0.7, 0.3]", "[0.7, 0.3], 1")
    code = code.replace("data/mllib", f"{SPARK_HOME}/data/mllib").replace(
        "target/tmp", f"{folder}/{ours}"
    )
    capsys.readouterr()
    exec(compile(code, name, "exec"), {"__name__": "__main__", "session": spark})
    return re.sub(r"uid=\w+", "", capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.parametrize("api", ["ml", "mllib"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_tree_examples_print_the_same(spark, tmp_path, capsys, api, task):
    name = f"{api}/decision_tree_{task}"
    theirs, ours = (run_example(spark, tmp_path, capsys, name, ours) for ours in (False, True))
    assert "Error" in theirs
    assert ours == theirs


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ml/random_forest_classifier", "mllib/random_forest_regression"])
def test_forest_examples_run_and_learn(spark, tmp_path, capsys, name):
    printed = run_example(spark, tmp_path, capsys, name, ours=True)
    assert float(re.search(r"Error = (\S+)", printed)[1]) < 0.1
