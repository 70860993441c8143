import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dtree_spark import load
from tests.training import random_table

TRAIN = "train", "t.csv", "--algorithm", "boosting", "--max-depth", 2, "--model", "m.json"


@pytest.fixture
def table(command):
    rows = random_table(1, 300)
    rows.to_csv("t.csv", index=False)
    return rows


def test_train_and_show_give_the_losses(command, table):
    printed = command(*TRAIN, "--step-size", 1, "--early-stopping-rounds", 3).out
    history = pd.read_csv(io.StringIO(command("show", "m.json", "--format", "history").out))
    pd.testing.assert_frame_equal(history, load("m.json").history)
    best = history.loc[history.validation_loss.idxmin()]
    assert printed.endswith(
        f"Kept the best {best['round']:.0f} of {len(history)} rounds: training loss "
        f"{best.training_loss:.6g}, validation loss {best.validation_loss:.6g}\n"
    )
    assert "(round 2, adds to the score of c1)" in command("show", "m.json", "--tree", 1).err
    command("train", "t.csv", "--model", "m.json")
    assert "no loss by round" in command("show", "m.json", "--format", "history", status=2).err


def test_constraints_are_read_from_flags_and_files(command, table):
    Path("c.toml").write_text("monotone-constraints = {fine = 1, coarse = -1}")
    for given in ["--monotone-constraints", "Fine=+1", "coarse=-1"], ["--config", "c.toml"]:
        command(*TRAIN, "--num-trees", 2, *given)
        assert load("m.json").model.settings["monotoneConstraints"] == {"fine": 1, "coarse": -1}
    assert "-1, 0 or 1" in command(*TRAIN, "--monotone-constraints", "fine=2", status=2).err


def test_one_round_is_tuned_and_scored_as_an_ensemble(command, table):
    assert "best" in command(*TRAIN, "--num-trees", 1, "--tune", "step-size=0.5,1").out
    predict = "predict", "m.json", "t.csv", "--output", "o.csv"
    assert "No one leaf" in command(*predict, "--rule-col", "why", status=2).err
    command(*predict)
    scored = pd.read_csv("o.csv")
    np.testing.assert_allclose(scored.probability_c1, load("m.json").predict_proba(table)[:, 1])
    right = (scored.prediction == table.label).mean()
    assert f"Accuracy  {right:.4f}" in command("evaluate", "m.json", "t.csv").out
