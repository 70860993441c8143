"""A file to be scored is read as the training file was, and comes out with all that it held."""

import csv
from pathlib import Path

import pandas as pd
import pytest

from dtree_spark import load

PLAIN = "x,y\n1,low\n2,low\n8,high\n9,high\n"
COMMAS = "x;y\n0,5;low\n1,75;low\n7,25;high\n9,5;high\n"
DAYS = "x,y\n15/01/2024,low\n20/02/2024,low\n15/07/2024,high\n20/08/2024,high\n"
SHARES = "x,y\n10%,low\n20%,low\n80%,high\n90%,high\n"
CLOCKS = "x,y\n07:15,low\n9:45,low\n18:00,high\n21:10,high\n"


@pytest.fixture
def score(command):
    def score(training, new, *flags, status=0):
        Path("old.csv").write_text(training)
        Path("new.csv").write_text(new)
        command("train", "old.csv", "--model", "m.json", *flags)
        done = command("predict", "m.json", "new.csv", "--output", "out.csv", status=status)
        return done.err if status else list(csv.DictReader(Path("out.csv").read_text().split("\n")))

    return score


@pytest.mark.parametrize(
    ("training", "new", "flags"),
    [
        (COMMAS, "x;n\n1,250;a\n8,125;b\n", []),
        (COMMAS, "x,n\n1.25,a\n8.5,b\n", []),
        (DAYS, "x,n\n08/01/2024,a\n01/08/2024,b\n", []),
        (DAYS, "x,n\n01/28/2024,a\n08/01/2024,b\n", []),
        (DAYS, "x,n\n2024-01-08,a\n2024-08-01,b\n", []),
        (PLAIN, "x\n1,5\n8,5\n", []),
        (CLOCKS, "X\n8:05 AM\n8:05 PM\n", []),
        ("x,y\n" + "New York,low\nSan José,high\n" * 2, "x\nNew York\nSan José\n", []),
        (SHARES, "x,n\n15%,a\n85%,b\n", []),
        (CLOCKS, "x,n\n8:05,a\n8:05 PM,b\n", []),
        (PLAIN + "-9,high\n-9,high\n", "x,n\n1,a\n-9,b\n", ["--missing=-9"]),
        ("x,y\n007,low\n007,low\n7,high\n7,high\n", "x,n\n007,a\n7,b\n", []),
    ],
)
def test_a_notation_is_remembered_unless_the_file_shows_another(score, training, new, flags):
    assert [row["prediction"] for row in score(training, new, *flags)] == ["low", "high"]


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        (SHARES, "x,n\n15,a\n85,b\n", "'x' is in plain numbers, but the model was trained on %"),
        (SHARES, "x,n\n5,a\n20%,b\n30%,c\n", "'5', which does not fit the notation"),
        (PLAIN, "x,n\n20,5,a\n", "has 3 cells where the table has 2"),
        (PLAIN, "x,n\n1%,a\n8%,b\n", "'x' is in %"),
        ("low,1,5\nlow,2,7\nhigh,8,5\nhigh,9,7\n", "1,7\n9,5\n", "has no header and 2 columns"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(score, training, new, message):
    flags = ["--label", "column1"] * training.startswith("low")
    assert message in score(training, new, *flags, status=2)


def test_every_row_is_answered_and_other_columns_stay_as_they_were(score, command):
    notes = ["(none)", "007", "", "7.10", "5%", "NA", "Total"]
    rows = zip(notes, ["", "1", "", "2", "3", "3", "9"], strict=True)
    scored = score(PLAIN, "note,x\n" + "".join(f"{note},{x}\n" for note, x in rows))
    assert [row["note"] for row in scored] == notes
    command("predict", "m.json", "new.csv", "--output", "out.parquet")
    assert pd.read_parquet("out.parquet")["note"].fillna("").tolist() == notes


def test_a_row_of_units_that_cannot_be_scored_is_left_out_as_in_training(score):
    text = PLAIN.replace("y\n", "y\n(kg),\n")
    assert [row["prediction"] for row in score(text, text)] == ["low", "low", "high", "high"]


def test_long_whole_numbers_of_json_keep_their_digits(score, command):
    score(PLAIN, PLAIN)
    Path("new.jsonl").write_text('{"x": 1, "k": 12345678901234567891}\n{"x": 9, "k": 1}\n')
    command("predict", "m.json", "new.jsonl", "--output", "keys.csv")
    assert pd.read_csv("keys.csv", dtype=str)["k"].tolist() == ["12345678901234567891", "1"]


def test_a_time_of_day_is_shown_and_given_as_one(score):
    score(CLOCKS, CLOCKS)
    predictor = load("m.json")
    assert "x <= 13:52:30" in predictor.to_text()
    assert list(predictor.predict([{"x": "8:05"}, {"x": "20:00"}])) == ["low", "high"]
