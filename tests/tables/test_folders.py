"""A folder is the table that it holds."""

import base64
import json
import struct

import deltalake
import pandas as pd
import pytest

from dtree_spark import DTreeError, read_table
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.reader import Source


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_parquet(path)


def test_subfolders_keys_and_every_files_columns_count(spark, tmp_path):
    put(tmp_path / "shop=007" / "a.parquet", sold=[1], city=["Oslo"])
    put(tmp_path / "shop=a%2Fb" / "late" / "b +.parquet", sold=[2], town=["Rome"])
    put(tmp_path / "shop=__HIVE_DEFAULT_PARTITION__" / "c.parquet", sold=[3])
    found = read_table(spark, tmp_path).select("sold", "city", "town", "shop")
    assert sorted(found.collect()) == [
        (1, "Oslo", None, "007"),
        (2, None, "Rome", "a/b"),
        (3, None, None, None),
    ]


def test_a_folders_name_may_recur_in_the_paths_of_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "csv" / "from=csv").mkdir(parents=True)
    (tmp_path / "csv" / "from=csv" / "a.csv").write_text("x,y\n1,a\n")
    assert Source("csv", ReadOptions()).table.to_pylist() == [{"from": "csv", "x": 1, "y": "a"}]


def test_delta_is_read_at_its_current_version(spark, tmp_path):
    deltalake.write_deltalake(tmp_path, pd.DataFrame({"shop": ["007"], "sold": [9]}))
    rows = pd.DataFrame({"shop": ["007", "007", "12"], "sold": [1, 2, 3]})
    deltalake.write_deltalake(tmp_path, rows, mode="overwrite")
    deltalake.DeltaTable(tmp_path).delete("sold = 2")
    assert sorted(read_table(spark, tmp_path).collect()) == [("007", 1), ("12", 3)]
    with pytest.raises(DTreeError, match="Delta"):
        read_table(spark, tmp_path / "*.parquet")


def test_rows_in_a_deletion_vector_are_gone(spark, tmp_path):
    """The log is written as Delta's protocol says, since deltalake rewrites files instead."""
    deltalake.write_deltalake(tmp_path, pd.DataFrame({"sold": [1, 2, 3]}))
    log = tmp_path / "_delta_log" / f"{0:020}.json"
    actions = {k: v for line in log.read_text().splitlines() for k, v in json.loads(line).items()}
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors",))
    actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7} | features
    second_row = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 1)  # as Roaring
    actions["add"]["deletionVector"] = {
        "storageType": "i",
        "pathOrInlineDv": base64.z85encode(second_row + bytes(2)).decode(),
        "sizeInBytes": len(second_row),
        "cardinality": 1,
    }
    log.write_text("\n".join(json.dumps({kind: action}) for kind, action in actions.items()))
    assert sorted(read_table(spark, tmp_path).collect()) == [(1,), (3,)]


def test_a_stream_counts_only_what_it_committed(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    for name in ("done", "failed"):
        (tmp_path / f"{name}.csv").write_text(f"state,n\n{name},1\n")
    entry = json.dumps({"path": "hdfs://moved/from/done.csv"})
    (tmp_path / "_spark_metadata" / "0").write_text(f"v1\n{entry}")
    for source in (tmp_path, tmp_path / "*.csv"):
        assert Source(str(source), ReadOptions()).table["state"].to_pylist() == ["done"]


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
@pytest.mark.parametrize("below", ["", "data"])
def test_a_table_that_needs_its_catalog_is_refused(tmp_path, kind, mark, below):
    put(tmp_path / "data" / "a.parquet", sold=[1])
    (tmp_path / mark).parent.mkdir()
    (tmp_path / mark).write_text("{}")
    with pytest.raises(DTreeError, match=f"{kind}.*table:CATALOG"):
        Source(str(tmp_path / below), ReadOptions())
