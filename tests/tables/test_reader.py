import gzip
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from chispa import assert_df_equality
from sklearn.datasets import dump_svmlight_file

import dtree_spark
from dtree_spark import DTreeError, read_table
from dtree_spark.tables import limits

ROWS = "".join(f"{n},{n}.5,c{n % 3}\n" for n in range(100))
PLAIN = f"id,x,kind\n{ROWS}"
RICH = """id;`a.b`;price;share;day;moment;iso;flag;code;region
1;"say ""hi""; ok";1.200,5;{n}%;31.01.2024;3/31/2024 2:30 AM;2024-01-31T10:00:00Z;TRUE;007;Köln
2,0; '=1+1 ;NA;;1.2.2024;1/2/2024 13:05;;false;12;NA

;;;;;;;;;
-3;?;0,25;NA;NA;;2024-01-31 10:00:00+02:00;;12;€ Süd
"""
RICH += "".join(f"{n};b;1;{n},5%;;;;true;1;Köln\n" for n in range(20)) + "9;b;1;1%;;;;true;1;KÖLN\n"
RICH = RICH.replace("{n}", "5")
CHINESE = "色泽|密度\n" + "青绿|0.697\n乌黑|0.774\n浅白|0.245\n" * 5


@pytest.fixture
def as_large(monkeypatch):
    """From when it is called, Spark reads every text file."""

    def as_large():
        for name, size in {"SMALL_BYTES": 0, "HEAD_BYTES": 500, "PART_BYTES": 500}.items():
            monkeypatch.setattr(limits, name, size)

    return as_large


def saved(folder, content, name="t.csv"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_same(left, right):
    assert left.dtypes == right.dtypes
    assert sorted(left.collect(), key=repr) == sorted(right.collect(), key=repr)


def test_an_example_is_typed_and_a_wrong_name_answered(spark):
    weather = read_table(spark, "example:weather")
    assert (weather.count(), dict(weather.dtypes)["windy"]) == (14, "boolean")
    with pytest.raises(DTreeError, match="Did you mean 'weather'"):
        read_table(spark, "example:wether")


def test_examples_are_read_from_a_zipped_package(tmp_path):
    home = Path(dtree_spark.__file__).parent
    with zipfile.ZipFile(tmp_path / "package.zip", "w") as archive:
        for path in [*home.rglob("*.py"), *home.rglob("*.csv")]:
            archive.write(path, path.relative_to(home.parent))
    code = "from dtree_spark.tables import files as f; print(f.__file__, f.example('fish').head)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "package.zip")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert b"package.zip" in printed
    assert b"no surfacing" in printed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain [1].csv", PLAIN),
        ("rich.csv", RICH),
        ("titled.csv", ("Übersicht\nas of;today\n" + RICH).encode("cp1252")),
        ("marked.csv.gz", gzip.compress(PLAIN.encode("utf-8-sig"))),
        ("wide.csv", PLAIN.replace("\n", "\r\n").encode("utf-16")),
        ("chinese.csv", CHINESE.replace("|", ",").encode("gbk")),
        ("bare.txt", ROWS),
        ("gaps.csv", "Title\n" + PLAIN.replace(",7.5", ",NA") + "\n,,\n \n1,,NA\n"),
        ("numbers.csv", ",x\n0,1.5\n1,2.5\n,x\n,\n2,?\n"),
        ("broken.csv", PLAIN.replace("c1", '"c\n1"')),
        ("lines.jsonl", '{"z": 1, "code": "12", "a": "2024-01-31"}\n{"z": 2.5, "code": null}\n'),
    ],
    ids=lambda value: value if len(value) < 16 else "",
)
def test_spark_reads_a_large_file_as_the_driver_reads_a_small_one(
    spark, tmp_path, as_large, name, content
):
    path = saved(tmp_path, content, name)
    small = read_table(spark, path)
    as_large()
    large = read_table(spark, path)
    assert (large.isLocal(), small.isLocal()) == (False, True)
    assert_same(large, small)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,ten,c1", "Column 'x' holds 'ten' among its numbers"),
        ("7,1", "A row of .* where the table has 3: '7, 1'"),
        ("7,1,c1,more", "where the table has 3: '7, 1, c1, more'"),
        ('7,1,"c1', "opens a quote"),
    ],
)
def test_a_late_fault_is_named_before_any_action(spark, tmp_path, as_large, row, message):
    as_large()
    with pytest.raises(DTreeError, match=message):
        read_table(spark, saved(tmp_path, f"{PLAIN}{row}\n"))


def test_late_values_of_a_large_file_keep_their_meaning(spark, tmp_path, as_large):
    rows = PLAIN.replace("\n", ",\n").replace("kind,", "kind,late")
    late = '7,NA,café,2.5\n?,"1,200.5","c' + "\n1,2.5,c1," * 99 + '",3\n'
    as_large()
    found = read_table(spark, saved(tmp_path, (rows + late).encode("cp1252"))).collect()
    assert found[100:] == [(7, None, "café", 2.5), (None, 1200.5, "c" + "\n1,2.5,c1," * 99, 3)]


def test_large_files_are_matched_by_their_columns_names(spark, tmp_path, as_large):
    saved(tmp_path, "Title\na,b\n" + "p,1\n" * 5, "a.csv")
    saved(tmp_path, "b;a\n" + "1;p\n" * 5, "b.csv")
    as_large()
    assert read_table(spark, tmp_path).collect() == [("p", 1)] * 10


def test_folders_named_by_a_key_give_a_column(spark, tmp_path):
    saved(tmp_path, "x,y\n1,a\n", "year=2023/part.csv")
    saved(tmp_path, "x,y\n2,b\n", "year=2024/part.csv")
    assert sorted(read_table(spark, tmp_path).collect()) == [(2023, 1, "a"), (2024, 2, "b")]


@pytest.mark.parametrize("format", ["parquet", "orc", "csv", "json"])
def test_what_spark_wrote_is_read_here_and_on_another_store(spark, tmp_path, as_large, format):
    frame = spark.sql("SELECT id AS a, 'p\"' || id AS b FROM range(0, 6, 1, 2)")
    places = [str(tmp_path / "out"), f"viewfs://test/data/read_{format}"]
    for place in places:
        frame.write.format(format).save(place, header=True)
        assert_same(read_table(spark, place), frame)
    as_large()
    assert_same(read_table(spark, places[1]), frame)


def test_catalog_tables_and_absent_sources(spark, tmp_path):
    spark.range(3).createOrReplaceTempView("three")
    assert_df_equality(read_table(spark, "three"), read_table(spark, "table:three"))
    saved(tmp_path, PLAIN, "sales.csv")
    with pytest.raises(DTreeError, match=r"Did you mean 'sales\.csv'"):
        read_table(spark, tmp_path / "sale.csv")
    for source in ("no_such_table", "viewfs://test/data/none.csv"):
        with pytest.raises(DTreeError, match="There is no file"):
            read_table(spark, source)


def test_arff_keeps_declared_values_and_their_order(spark, tmp_path):
    text = """% A comment
@relation r
@attribute 'sky colour' {red, '?', blue, unused}
@attribute n INTEGER [0, 9]
@attribute day DATE "yyyy-MM-dd"
@data
blue,1.5,2024-01-31
'?',?,?
?,2,2024-02-01
"""
    frame = read_table(spark, saved(tmp_path, text, "t.arff"))
    assert frame.schema["sky colour"].metadata == {"categories": ["red", "?", "blue", "unused"]}
    assert frame.dtypes[1:] == [("n", "double"), ("day", "date")]
    assert [row[:2] for row in frame.collect()] == [("blue", 1.5), ("?", None), (None, 2)]


def test_libsvm_as_scikit_learn_writes_it(spark, tmp_path):
    matrix, path = [[0.5, 0, 2e-7], [0, 0, 0], [0, -1, 0]], str(tmp_path / "t.svm")
    dump_svmlight_file(matrix, [1, 0, 2], path, comment="from 0")
    rows = read_table(spark, path).collect()
    assert [row.label for row in rows] == [1, 0, 2]
    assert [row.features.toArray().tolist() for row in rows] == matrix


@pytest.mark.parametrize("line", ["1 2:1 1:1", "1 1:x", "1 -1:2", "1 3", "one 1:1"])
def test_a_damaged_libsvm_line_is_quoted(spark, tmp_path, line):
    with pytest.raises(DTreeError, match=f"line reads '{line}'"):
        read_table(spark, saved(tmp_path, f"1 0:1\n{line}\n", "t.svm"))


def test_libsvm_is_told_by_its_content(spark, tmp_path):
    frame = read_table(spark, saved(tmp_path, "1 1:0.5 3:2\n0 2:1\n", "t.txt"))
    assert [(r.label, list(r.features)) for r in frame.collect()] == [
        (1, [0.5, 0, 2]),
        (0, [0, 1, 0]),
    ]
