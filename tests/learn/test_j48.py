"""C4.5 and ID3 against the output of Weka's J48 and Id3 on public tables."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import Training
from dtree_spark.predictor import Predictor
from dtree_spark.settings.parameters import Settings
from dtree_spark.tables.text import arff

SETS = """anneal audiology autos breast-cancer car contact-lenses credit-g diabetes glass
hypothyroid ionosphere iris kr-vs-kp labor letter mushroom nursery segment-challenge segment-test
sick soybean splice vote watermelon-2.0-alpha watermelon-3.0 weather.nominal weather.numeric"""
ID3_SETS = "car contact-lenses kr-vs-kp nursery splice weather.nominal"
WEIGHTS = re.compile(r" \(([\d.]+)(?:/([\d.]+))?\)$", re.MULTILINE)


def read_arff(path):
    table = arff.parse(path.read_text(), path.name)
    declared = [field for field in table.schema if field.metadata]
    kinds = {f.name: pd.CategoricalDtype(json.loads(f.metadata[b"categories"])) for f in declared}
    return table.to_pandas().astype(kinds)


def grow(frame, algorithm="c45", **settings):
    *features, label = frame.columns
    chosen = Settings.of(algorithm=algorithm, labelCol=label, featureCols=features, **settings)
    return Predictor(Training(FrameSource.from_pandas(frame), chosen).model())


def assert_prints_as(predictor, path):
    ours, theirs = predictor.to_text().strip(), path.read_text().strip()
    assert WEIGHTS.sub("", ours).splitlines() == WEIGHTS.sub("", theirs).splitlines()
    weights = [
        [[float(n or 0) for n in f] for f in WEIGHTS.findall(text)] for text in (ours, theirs)
    ]
    np.testing.assert_allclose(*weights, atol=0.0101)


@pytest.mark.parametrize("local_memory", [128, 0])
@pytest.mark.parametrize("name", SETS.split())
def test_trees_and_probabilities_equal_j48s(shared, name, local_memory):
    frame = read_arff(shared / "small" / f"{name}.arff")
    unpruned = grow(frame, prune="none", localMemoryInMB=local_memory)
    assert_prints_as(unpruned, shared / "j48" / f"{name}.unpruned.txt")
    pruned = grow(frame, localMemoryInMB=local_memory)
    assert_prints_as(pruned, shared / "j48" / f"{name}.pruned.txt")
    expected = pd.read_csv(shared / "j48" / f"{name}.pred.csv", dtype=str, keep_default_na=False)
    probabilities = expected.iloc[:, 3:].astype(float)
    np.testing.assert_allclose(pruned.predict_proba(frame), probabilities, atol=1e-6)
    assert pruned.predict(frame).tolist() == expected["predicted"].tolist()


@pytest.fixture(scope="module")
def adult(shared):
    frame = pd.read_parquet(shared / "large" / "adult.parquet")
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))[:32_561]


def test_adult_equals_j48s_wherever_it_is_pruned(shared, adult):
    grown = [grow(adult, localMemoryInMB=memory) for memory in (128, 1, 0)]
    assert_prints_as(grown[0], shared / "j48" / "adult-train.pruned.txt")
    assert (grown[0].num_leaves, grown[0].num_nodes) == (564, 710)
    assert grown[0].model.trees == grown[1].model.trees == grown[2].model.trees


def test_subtrees_are_raised_by_spark_aggregations(shared, spark):
    from dtree_spark import C45Classifier, read_table

    table = read_table(spark, str(shared / "small" / "labor.arff"))
    c45 = C45Classifier(labelCol="class", featureCols=table.columns[:-1], localMemoryInMB=0)
    assert_prints_as(c45.fit(table).predictor, shared / "j48" / "labor.pruned.txt")


@pytest.mark.parametrize("name", ID3_SETS.split())
def test_id3_equals_wekas_but_for_empty_leaves(shared, name):
    ours = grow(read_arff(shared / "small" / f"{name}.arff"), "id3").to_text().splitlines()
    theirs = (shared / "j48" / f"{name}.id3.txt").read_text().strip().splitlines()
    assert [
        WEIGHTS.sub("", line).replace("|   ", "|  ") for line in ours if not line.endswith("(0.0)")
    ] == [line for line in theirs if not line.endswith(": null")]
