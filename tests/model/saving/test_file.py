"""The model file. `edited` follows docs/model-file.md, and uses none of the package's code."""

import base64
import contextlib
import datetime as dt
import json
import os
import resource
import signal
import zlib
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtree_spark import DTreeError, Predictor, load
from dtree_spark.common.errors import ModelFileError
from dtree_spark.model.saving import file
from tests.training import fit, random_table, saved

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "format-1" / "every-type.json"
ARRAYS = {
    "feature": "<i4",
    "threshold": "<f8",
    "child_count": "<i4",
    "missing": "<i4",
    "saw_missing": "u1",
    "otherwise": "<i4",
    "listed_count": "<i4",
    "gain": "<f8",
    "rows": "<i8",
    "weight": "<f8",
    "values": "<f8",
    "stats": "<f8",
    "counts": "<f8",
    "impurity": "<f8",
    "listed": "<i4",
    "listed_branch": "<i4",
}
ROWS = random_table(1, 60, missing=0.3, shops=9)
seeded = settings(max_examples=400, derandomize=True, database=None, deadline=None)


@pytest.fixture(scope="module", params=["id3", "c45", "cart", "regression"])
def content(request):
    if request.param == "regression":
        return saved(fit(random_table(0, 80, 0, missing=0.1), task="regression", maxDepth=3))
    return saved(fit(random_table(0, 80, 3, missing=0.1), request.param, maxDepth=3))


@contextlib.contextmanager
def edited(content):
    """Yields the document and its first tree's arrays, then packs them with a right checksum."""
    document = json.loads(content)
    [tree] = document["trees"]
    sizes = dict.fromkeys(["listed", "listed_branch"], tree["listed"])
    for name, width in zip(("values", "stats", "counts"), tree["widths"], strict=True):
        sizes[name] = tree["nodes"] * width
    packed, arrays, start = bytearray(zlib.decompress(base64.b64decode(tree["arrays"]))), {}, 0
    for name, kind in ARRAYS.items():
        arrays[name] = np.frombuffer(packed, kind, sizes.get(name, tree["nodes"]), start)
        start += arrays[name].nbytes
    assert start == len(packed)
    del tree["arrays"], document["checksum"]
    yield document, arrays
    tree["arrays"] = base64.b64encode(zlib.compress(packed)).decode()
    trees = document.get("trees")
    parts = [document | {"trees": None}, *(trees if isinstance(trees, list) else ())]
    document["checksum"] = zlib.crc32("".join(map(json.dumps, parts)).encode())


def opened(document):
    return Predictor(file.loads(json.dumps(document).encode(), "tree.json"))


def check_refused_or_safe(document):
    try:
        predictor = opened(document)
    except ModelFileError as error:
        assert str(error).startswith("tree.json ")
        assert "\n" not in str(error)
        return
    with contextlib.suppress(DTreeError):  # a column may have another name or type now
        assert (predictor.leaf(ROWS) < len(predictor.model.trees[0])).all()
        assert len(predictor.predict(ROWS)) == len(ROWS)
        if predictor.classes:
            assert (predictor.predict_proba(ROWS) >= 0).all()
    assert predictor.to_text()


def test_a_version_1_file_opens():
    """The fixture stands for users' saved models, so it is never written again."""
    predictor = load(VERSION_1)
    usual = {
        "city": "Oslo",
        "member": False,
        "visits": 1,
        "price": Decimal("1.50"),
        "score": 0.25,
        "day": dt.date(2024, 1, 1),
        "seen": pd.Timestamp("2024-01-01 08:00", tz="Europe/Oslo"),
    }
    unusual = {
        "city": "Zürich",
        "member": True,
        "visits": 9,
        "price": Decimal("2.50"),
        "score": None,
        "day": dt.date(2024, 2, 1),
        "seen": pd.Timestamp("2024-01-01 10:00", tz="Europe/Oslo"),
    }
    rows = [usual, *(usual | {name: value} for name, value in unusual.items())]
    assert predictor.features == list(usual)
    assert predictor.predict(rows).tolist() == ["usual", *unusual]


def test_a_loaded_model_saves_the_same_bytes(content):
    assert file.dumps(file.loads(content, "tree.json")) == content


def test_the_documented_layout_is_the_real_one(content):
    with edited(content) as (document, arrays):
        tree = file.loads(content, "tree.json").trees[0]
        for name, array in arrays.items():
            np.testing.assert_array_equal(array, getattr(tree, name).ravel(), name)
    assert saved(opened(document)) == content


def test_other_line_ends_and_a_byte_order_mark_are_harmless(content):
    resaved = content.decode().replace("\n", "\r\n").encode("utf-8-sig")
    assert file.dumps(file.loads(resaved, "tree.json")) == content


def test_a_file_cut_short_anywhere_is_refused(content):
    for length in range(len(content.rstrip())):
        with pytest.raises(ModelFileError, match=r"tree\.json is not a whole .* cut short"):
            file.loads(content[:length], "tree.json")


@seeded
@given(place=st.integers(0, 10**6), byte=st.integers(0, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(content, place, byte):
    damaged = bytearray(content)
    damaged[place % len(content)] = byte
    with contextlib.suppress(ModelFileError):
        assert file.dumps(file.loads(bytes(damaged), "tree.json")) == content


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(ModelFileError, match=r"format version 99, .* Upgrade dtree-spark"):
        opened({"format": "dtree-spark", "version": 99})


@pytest.mark.parametrize("other", [b"", b"[]", b'{"a": 1}', b"PAR1\xff", b"[" * 10**5], ids=len)
def test_another_kind_of_file_is_refused(other, tmp_path):
    (tmp_path / "other").write_bytes(other)
    with pytest.raises(ModelFileError, match="other is not a whole dtree-spark model"):
        load(tmp_path / "other")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("feature", 5),
        ("feature", -2),
        ("child_count", 0),
        ("child_count", 2**31 - 1),
        ("missing", 99),
        ("missing", -3),
        ("otherwise", 99),
        ("listed_count", 99),
        ("listed", 0),
        ("listed_branch", 99),
        ("listed_branch", -1),
        ("weight", -1),
        ("values", np.nan),
    ],
)
def test_an_index_or_count_out_of_range_is_refused(content, name, value):
    with edited(content) as (document, arrays):
        arrays[name if len(arrays[name]) else "stats"][0] = value
    with pytest.raises(ModelFileError, match="there is a fault in"):
        opened(document)


@pytest.mark.parametrize("nodes", [0, 1, 10**6, 10**15, 7.0])
def test_a_wrong_number_of_nodes_is_refused(content, nodes):
    with edited(content) as (document, _):
        document["trees"][0]["nodes"] = nodes
    with pytest.raises(ModelFileError, match=r"impossible size|wrong length|GB of memory"):
        opened(document)


@seeded
@given(data=st.data())
def test_damaged_arrays_are_refused_or_score_safely(content, data):
    with edited(content) as (document, arrays):
        for name in data.draw(
            st.lists(st.sampled_from([n for n in ARRAYS if len(arrays[n])]), min_size=1, max_size=2)
        ):
            array = arrays[name]
            extremes = [np.nan, np.inf, -np.inf, 1e308] if array.dtype.kind == "f" else [2**31 - 1]
            value = data.draw(st.sampled_from([*range(-3, 7), *extremes]))
            array[data.draw(st.integers(0, len(array) - 1))] = np.array(value).astype(array.dtype)
    check_refused_or_safe(document)


WRONG = [None, True, -1, 0, 2.5, "", "date", "majority", [], [1], [[1]], ["a", "a"], [-1, 2, 0], {}]


@pytest.mark.parametrize("part", ["document", "labels", "features", "trees"])
def test_damaged_descriptions_are_refused_or_score_safely(content, part):
    whole = json.loads(content)
    optional = ["categories", "category_names", "zone"]
    for place in range(1 if part == "document" else len(whole[part])):
        for key in whole if part == "document" else [*whole[part][place], *optional]:
            for value in WRONG:
                with edited(content) as (document, _):
                    (document if part == "document" else document[part][place])[key] = value
                check_refused_or_safe(document)


@pytest.mark.parametrize("old", [True, False])
def test_a_save_that_runs_out_of_room_changes_nothing(old, tmp_path):
    predictor, before = fit(ROWS), {"tree.json": VERSION_1.read_bytes()} if old else {}
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with pytest.raises(ModelFileError, match=r"Cannot write .*tree\.json: File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            predictor.save(tmp_path / "tree.json")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_saving_again_keeps_a_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "models" / "v1.json", tmp_path / "current.json"
    load(VERSION_1).save(target)
    target.chmod(0o600)
    link.symlink_to(target)
    fit(ROWS).save(link)
    assert (link.is_symlink(), os.stat(target).st_mode & 0o777) == (True, 0o600)
    assert target.read_bytes() == saved(fit(ROWS))


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(ModelFileError, match=r"Cannot read .*absent\.json: No such file"):
        load(tmp_path / "absent.json")
    with pytest.raises(ModelFileError, match="it is a folder"):
        load(VERSION_1).save(tmp_path)


@pytest.mark.parametrize(
    ("column", "key", "value"),
    [
        (6, "zone", "Nowhere/Else"),
        (6, "zone", 7),
        (3, "type", "decimal(99,2)"),
        (0, "categories", ["Oslo", "Oslo"]),
        (1, "name", "city"),
        (2, "type", "date"),
        (6, "type", "date"),
    ],
)
def test_a_damaged_column_is_refused_or_still_prints(column, key, value):
    with edited(saved(load(VERSION_1))) as (document, _):
        document["features"][column][key] = value
    with contextlib.suppress(ModelFileError):
        assert opened(document).to_text()
