import json
from pathlib import Path

import pytest

import dtree_spark as dt
from tests.training import random_table

GRID = {"maxDepth": [1, 4, None], "impurity": ["gini", "entropy"]}


@pytest.fixture
def expected(command):
    rows = random_table(1, 200)
    rows.to_parquet("rows.parquet")
    return dt.tune(dt.CARTClassifier(prune="none"), rows, GRID, folds=4, metric="auc")


def test_the_table_is_printed_and_the_best_model_saved(command, expected):
    grid = "max-depth=1,4,none", "impurity=gini,entropy"
    flags = "--prune", "none", "--folds", 4, "--metric", "auc", "--model", "m.json"
    done = command("train", "rows.parquet", "--tune", *grid, *flags)
    assert done.out.split()[-30:] == repr(expected).split()[-30:]
    assert "max-depth  impurity" in done.out
    assert done.err.count("Binned") == 1
    assert dt.load("m.json").to_text() == expected.best_model.predictor.to_text()


def test_a_file_gives_the_grid_and_json_has_the_results(command, expected):
    Path("c.toml").write_text(
        'prune = "none"\nfolds = 4\nmetric = "auc"\n'
        '[tune]\nmaxDepth = "1,4,none"\nimpurity = ["gini", "entropy"]\n'
    )
    result = json.loads(command("train", "rows.parquet", "--config", "c.toml", "--json").out)
    assert result["tuning"] == expected.results.to_dict("records")
    assert result["auc"] == expected.best_score


def test_algorithms_are_compared_and_the_best_is_tested(command, expected):
    flags = "--tune", "algorithm=id3,c45", "--test", "rows.parquet"
    out = command("train", "rows.parquet", *flags).out
    assert out.index("3-fold") < out.index("c45") < out.index("Tested on a table")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--tune max-dept=1,2", "no setting 'max-dept' to tune"),
        ("--tune max-depth=1,deep", "--max-depth cannot be 'deep'"),
        ("--tune max-depth=", "no list of values for --max-depth"),
        ("--tune max-depth", "--tune cannot be"),
        ("--tune label=a,b", "label cannot be tuned"),
        ("--tune seed=1,2 --metric r2", "r2 does not apply to classification"),
        ("--tune seed=1,2 --split 50", "exclude each other"),
        ("--metric auc", "Add --tune"),
    ],
)
def test_a_mistake_is_refused_before_the_table_is_read(command, flags, message):
    assert message in command("train", "absent.csv", *flags.split(), status=2).err
