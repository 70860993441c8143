"""The same rows give the same table, however large they are, in whichever order and parts."""

import csv
import io
import random

import pytest

from dtree_spark import DTreeError, read_table
from dtree_spark.tables import limits
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.reader import Source

# For each kind of column: its usual cells, and rare ones that change how all of them are read.
KINDS = [
    (lambda r: str(r.randrange(10_000, 99_999)), ["02134", "7.5", "NA", "", "1e3", "n/a"]),
    (lambda r: f"{r.randrange(1, 999)},{r.randrange(100, 999)}", ["1,5", "1,200.5", "?"]),
    (lambda r: f"{r.randrange(1, 13)}/{r.randrange(1, 13)}/2024", ["31/1/2024", "1/31/2024"]),
    (lambda r: r.choice(["male", "female"]), ["Male", " male ", "NA", "two\nlines", 'a "b"']),
    (lambda r: r.choice(["Malaga", "Koln"]), ["Málaga", "Ko\u0308ln", "東京", "'=1+1"]),
    (lambda r: str(r.randrange(99)), ["5%", "$4", "77D", "-", "#DIV/0!"]),
    (lambda r: r.choice(["true", "FALSE"]), ["", "?", "maybe"]),
    (lambda r: f"{r.randrange(24)}:{r.randrange(60):02}", ["", "1:05 PM", "23:59:59"]),
    (lambda r: "", ["2.5", "late", "2024-01-31"]),
]


def random_rows(r):
    kinds = r.sample(KINDS, 4)
    rows = [[f"r{at}", *(usual(r) for usual, _ in kinds)] for at in range(120)]
    for at, (_, rare) in enumerate(kinds, 1):
        r.choice(rows)[at] = r.choice(rare)
    return rows


def save(folder, parts, separator):
    folder.mkdir()
    for number, rows in enumerate(parts):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([["key", *"abcd"], *rows])
        (folder / f"{number}.csv").write_bytes(text.getvalue().encode())
    return folder


def outcome(read):
    try:
        return read()
    except DTreeError as error:
        return error.column, error.value


@pytest.mark.parametrize("seed", range(60))
def test_order_parts_and_blocks_change_nothing(seed, tmp_path, monkeypatch):
    def read(name, parts):
        table = Source(str(save(tmp_path / name, parts, separator)), ReadOptions()).table
        return table.schema, table.sort_by("key").to_pylist()

    r = random.Random(seed)
    rows, separator, cut = random_rows(r), r.choice(",;\t"), r.randrange(5, 115)
    whole = outcome(lambda: read("whole", [rows]))
    r.shuffle(rows)
    monkeypatch.setattr(limits, "HEAD_BYTES", 400)
    monkeypatch.setattr(limits, "BLOCK_BYTES", r.randrange(50, 900))
    assert outcome(lambda: read("parts", [rows[:cut], rows[cut:]])) == whole


def check_tasks_read_as_one_process(spark, seed, folder, monkeypatch):
    def read(name, parts):
        frame = read_table(spark, save(folder / name, parts, separator))
        return frame.schema, sorted(frame.collect())

    r = random.Random(seed)
    rows, separator, cut = random_rows(r), r.choice(",;\t"), r.randrange(5, 30)
    whole = outcome(lambda: read("whole", [rows]))
    r.shuffle(rows)
    for name, size in {"SMALL_BYTES": 0, "HEAD_BYTES": 400, "PART_BYTES": 1500}.items():
        monkeypatch.setattr(limits, name, size)
    assert outcome(lambda: read("parts", [rows[:cut], rows[cut:]])) == whole


@pytest.mark.parametrize("seed", range(6))
def test_tasks_read_as_one_process_does(spark, seed, tmp_path, monkeypatch):
    check_tasks_read_as_one_process(spark, seed, tmp_path, monkeypatch)
