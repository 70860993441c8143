"""Models move both ways between MLlib and us."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.ml import classification
from pyspark.ml.linalg import Vectors
from pyspark.mllib import tree

import dtree_spark
from dtree_spark import CARTClassifier, DTreeError, ID3Classifier, ml, mllib
from tests.dropin.tables import assert_same_outputs, body, mixed_case, strange_rows

KINDS = pytest.mark.parametrize(
    ("name", "classes"),
    [("DecisionTree", 3), ("DecisionTree", 0), ("RandomForest", 3), ("RandomForest", 0)],
)


@KINDS
def test_ml_models_move_both_ways(spark, tmp_path, name, classes):
    case = mixed_case(classes)
    frame, rows = case.frame(spark), strange_rows(case).frame(spark)
    more = {"numTrees": 3} if name == "RandomForest" else {}
    theirs, ours = (each.fit(frame) for each in case.estimators(name, leafCol="leaf", **more))
    theirs.save(str(tmp_path / "theirs"))
    ours.save(str(tmp_path / "ours"))
    opened = type(ours).load(str(tmp_path / "theirs"))
    assert opened.toDebugString == theirs.toDebugString
    assert opened.featureImportances.toArray() == pytest.approx(theirs.featureImportances.toArray())
    assert_same_outputs(theirs, opened, rows)
    assert dtree_spark.load(tmp_path / "theirs").model == opened.predictor.model
    taken = type(theirs).load(str(tmp_path / "ours"))
    assert taken.toDebugString == ours.toDebugString
    assert taken.featureImportances.toArray() == pytest.approx(ours.featureImportances.toArray())
    assert_same_outputs(taken, ours, rows)


@KINDS
def test_rdd_models_move_both_ways(spark, tmp_path, name, classes):
    case, context = mixed_case(classes), spark.sparkContext
    case = case._replace(matrix=np.c_[case.matrix, np.zeros(len(case.labels))])  # never tested
    more = {"maxDepth": 3} | ({"numTrees": 4, "seed": 1} if name == "RandomForest" else {})
    theirs = case.train(getattr(tree, name), context.parallelize(case.points(), 1), **more)
    ours = case.train(getattr(mllib, name), case.points(), **more)
    theirs.save(context, str(tmp_path / "theirs"))
    ours.save(context, str(tmp_path / "ours"))
    opened = type(ours).load(context, str(tmp_path / "theirs"))
    taken = type(theirs).load(context, str(tmp_path / "ours"))
    for one, other in ((theirs, opened), (taken, ours)):
        assert (repr(one), body(one)) == (repr(other), body(other))
        rows = strange_rows(case).matrix
        assert list(map(other.predict, rows)) == pytest.approx(list(map(one.predict, rows)))
    served = dtree_spark.load(tmp_path / "theirs")
    assert served.predict(rows).tolist() == list(map(opened.predict, rows))
    assert len(served.rules(tree=0)) == (len(served.model.trees[0]) + 1) // 2
    assert "feature 2" in served.to_svg()
    assert "feature 2" in served.to_html()


@pytest.fixture(scope="module")
def saved(spark, tmp_path_factory):
    path, case = tmp_path_factory.mktemp("mllib") / "tree", mixed_case(3)
    case.estimators()[0].fit(case.frame(spark)).save(str(path))
    return path


def test_mllibs_tree_is_shown_without_pyspark(saved):
    code = (
        "import sys; sys.modules['pyspark'] = None; from dtree_spark.cli import main; "
        f"sys.exit(main(['show', {str(saved)!r}]))"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert dtree_spark.load(saved).to_text().strip() in shown.stdout


def rewrite(folder, change):
    nodes = pq.read_table(folder / "data").sort_by("id")
    shutil.rmtree(folder / "data")
    (folder / "data").mkdir()
    pq.write_table(change(nodes), folder / "data/part-0.parquet")


def replace_text(folder, old, new):
    for part in folder.glob("metadata/part-*"):
        part.write_text(part.read_text().replace(old, new))


def looped(nodes):
    place = nodes.schema.get_field_index("leftChild")
    return nodes.set_column(place, "leftChild", [nodes["leftChild"].to_numpy().clip(max=0)])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: shutil.rmtree(folder / "data"), "a file in it is absent"),
        (lambda folder: shutil.rmtree(folder / "metadata"), "holds no saved model"),
        (lambda folder: rewrite(folder, lambda nodes: nodes[:-1]), "some of its nodes are absent"),
        (lambda folder: rewrite(folder, looped), "do not make a tree"),
        (lambda folder: replace_text(folder, '"numFeatures":4', '"numFeatures":1'), "not a whole"),
        (lambda folder: replace_text(folder, "DecisionTree", "FM"), "a FMClassificationModel"),
    ],
)
def test_a_damaged_folder_is_refused(saved, tmp_path, damage, message):
    damage(shutil.copytree(saved, tmp_path / "copy"))
    with pytest.raises(DTreeError, match=message):
        dtree_spark.load(tmp_path / "copy")


def test_another_kind_of_model_is_named(saved):
    with pytest.raises(DTreeError, match="holds a DecisionTreeClassificationModel"):
        ml.DecisionTreeRegressionModel.load(str(saved))


def test_saving_replaces_a_model_only_when_told_to_on_any_store(saved):
    model, path = ml.DecisionTreeClassificationModel.load(str(saved)), "viewfs://test/data/dropin"
    model.save(path)
    with pytest.raises(DTreeError, match="already exists"):
        model.save(path)
    model.setThresholds([0.2, 0.3, 0.5]).write().overwrite().save(path)
    assert type(model).load(path).predictor.model.decision.thresholds == (0.2, 0.3, 0.5)


@pytest.fixture
def plain():
    random = np.random.default_rng(0)
    colours = random.choice(["blue", "green", "red", "white"], 200)
    rows = pd.DataFrame({"colour": colours, "size": random.normal(size=200).round(2)})
    return rows.assign(label=np.where((colours == "green") ^ (rows["size"] > 0.5), 5, 2))


def test_mllib_predicts_as_a_native_tree_does(spark, tmp_path, plain):
    model = CARTClassifier(prune="none").fit(plain)
    ml.save_for_mllib(model, tmp_path / "ml")
    mllib.save_for_mllib(model.predictor, tmp_path / "mllib")
    codes = plain["colour"].map(["blue", "green", "red", "white"].index)
    rows = np.c_[codes, plain["size"]]
    expected = model.predictor.predict(plain).tolist()
    taken = classification.DecisionTreeClassificationModel.load(str(tmp_path / "ml"))
    assert [taken.predict(Vectors.dense(row)) for row in rows] == expected
    taken = tree.DecisionTreeModel.load(spark.sparkContext, str(tmp_path / "mllib"))
    assert list(map(taken.predict, rows)) == expected
    assert (
        list(map(mllib.DecisionTreeModel.load(None, tmp_path / "mllib").predict, rows)) == expected
    )
    forest = dtree_spark.ForestClassifier(numTrees=3).fit(plain)
    ml.save_for_mllib(forest, tmp_path / "forest")
    taken = classification.RandomForestClassificationModel.load(str(tmp_path / "forest"))
    expected = forest.predictor.predict(plain).tolist()
    assert [taken.predict(Vectors.dense(row)) for row in rows] == expected


def test_a_tree_that_mllib_cannot_hold_is_refused_with_the_reason(tmp_path, plain):
    gappy = pd.DataFrame({"size": [1, 2, 3, 4, None], "label": [0, 0, 1, 1, 0]})
    stripes = pd.DataFrame({"size": np.arange(80) / 2, "label": np.arange(80) % 2})
    for module, estimator, rows, reason in [
        (ml, ID3Classifier(), plain, "a branch for each category of 'colour'"),
        (ml, CARTClassifier(), gappy, "missing values of 'size'"),
        (mllib, CARTClassifier(), stripes, "79 levels deep"),
    ]:
        with pytest.raises(DTreeError, match=reason):
            module.save_for_mllib(estimator.fit(rows), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_drop_in_that_mllib_cannot_hold_is_saved_for_us_alone(spark, tmp_path, caplog):
    rows = pd.DataFrame({"features": [[1.0], [2.0], [np.nan]], "label": [0, 1, 0]})
    ml.DecisionTreeClassifier().fit(rows).save(str(tmp_path / "model"))
    assert "Only dtree-spark will load" in caplog.text
    assert ml.DecisionTreeClassificationModel.load(str(tmp_path / "model")).predict([np.nan]) == 0
    with pytest.raises(Exception, match="Expected class name"):
        classification.DecisionTreeClassificationModel.load(str(tmp_path / "model"))
