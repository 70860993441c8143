"""Arrow reads a DataFrame's Parquet files only where it gives the rows that Spark does."""

import datetime as dt
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions

from dtree_spark import DTreeError, ml
from dtree_spark.data.binning import build
from dtree_spark.data.parquet import Part
from dtree_spark.data.roles import VECTOR
from dtree_spark.data.source import Unavailable
from dtree_spark.model.rows import vectors
from dtree_spark.spark.dataframes import direct, schema
from dtree_spark.spark.dataframes.source import SparkSource
from tests.cluster import injection
from tests.training import estimator, fit, large_table, random_table, saved

ARROW, SPARK = "Arrow", "Spark"
COLUMNS = {
    "x": "double: 1.5, -2, 0, NULL, 1e300, 'Infinity'",
    "nan": "double: 'NaN', 1, NULL, 3, 'NaN', -1",
    "single": "float: 0.1, 0.7, NULL, 16777216, -1, 2",
    "tiny": "tinyint: -128, 127, 0, 1, NULL, 1",
    "n": "int: 1, 2, 3, 16777217, 2, NULL",
    "big": "bigint: 9007199254740993, 9007199254740992, NULL, -1, 0, 7",
    "flag": "boolean: true, false, NULL, true, false, true",
    "text": "string: 'a', 'A', '', NULL, 'é', 'null'",
    "day": "date: '2024-02-29', '1969-12-31', NULL, '1500-03-01', '9999-12-31', '2024-03-01'",
    "price": "decimal(7,2): 0.10, -99999.99, NULL, 2.50, 0, 1",
    "amount": "decimal(38,10): 1e27, 0.1, NULL, -1, 0, 3",
    "instant": "timestamp: '2024-11-03 05:30:00Z', '2024-11-03 06:30:00Z', NULL, "
    "'1500-03-01 00:00:00Z', '9999-12-30 00:00:00Z', '1969-12-31 23:59:59.999999Z'",
    "clock": "timestamp_ntz: '2024-03-10 02:30:00', '1500-03-01', NULL, '1970-01-01', NULL, NULL",
}


def comparable(array):
    """A vector is its numbers, whether it is sparse or dense."""
    if not pa.types.is_struct(array.type):
        return array.to_pylist()
    found = []
    for numbers, size in (cell.values() for cell in array.to_pylist()):
        if size >= 0:
            half = len(numbers) // 2
            numbers = Vectors.sparse(size, numbers[half:], numbers[:half]).toArray().tolist()
        found.append(None if size == vectors.ABSENT else numbers)
    return found


def sparks_columns(frame):
    packed = [column.name for column in schema.describe(frame) if column.type == VECTOR]
    plain = frame.drop(*packed).toArrow()
    for name in frame.columns:
        if name in packed:
            cells = [row[0] for row in frame.select(name).collect()]
            yield comparable(vectors.as_array(*vectors.pack(cells, name)))
        else:
            yield plain[name].to_pylist()


def reader(frame):
    """Who reads the frame. If Arrow does, it must give Spark's rows."""
    frame = schema.by_position(frame)[0]
    if not (found := direct.find_files(frame, frame.columns)):
        return SPARK
    scan, groups = found
    try:
        batches = list(Part(groups, scan, True))
    except Unavailable:
        return SPARK
    ours = [[v for batch in batches for v in comparable(batch[name])] for name in frame.columns]
    rows = [sorted(map(repr, zip(*each, strict=True))) for each in (ours, sparks_columns(frame))]
    assert rows[0] == rows[1]
    return ARROW


@pytest.fixture(scope="module")
def values(spark):
    def column(name, kind, cells):
        cases = (f"WHEN {at} THEN CAST({cell} AS {kind})" for at, cell in enumerate(cells))
        return f"CASE id {' '.join(cases)} END AS {name}"

    parts = {name: described.split(": ") for name, described in COLUMNS.items()}
    columns = (column(name, kind, cells.split(", ")) for name, (kind, cells) in parts.items())
    return spark.range(6, numPartitions=2).selectExpr("id", *columns)


@pytest.fixture(scope="module")
def folder(values, tmp_path_factory):
    values.write.parquet(path := str(tmp_path_factory.mktemp("direct") / "table"))
    return path


@pytest.fixture(scope="module")
def table(spark, folder):
    return spark.read.parquet(folder)


@pytest.fixture
def rewritten(spark, tmp_path):
    def rewrite(frame, *keys):
        path = str(tmp_path / str(len(list(tmp_path.iterdir()))))
        frame.write.partitionBy(*keys).parquet(path)
        return spark.read.parquet(path)

    return rewrite


@pytest.fixture
def files(spark, tmp_path):
    """Arrow writes a file of each set of columns. The first argument is Spark's reader."""

    def write(read, *tables, **options):
        for number, columns in enumerate(tables):
            pq.write_table(pa.table(columns), tmp_path / f"{number}.parquet", **options)
        return read.parquet(str(tmp_path))

    return write


FILTERS = {
    "x > 0 OR n <= 2": ARROW,
    "NOT (x >= 0 AND flag)": ARROW,
    "x IS NULL OR isnan(nan)": ARROW,
    "NOT isnan(nan) AND n IS NOT NULL": ARROW,
    "nan > 2": SPARK,
    "x < double('NaN')": SPARK,
    "single = 0.1F OR single > 0.7D": ARROW,
    "n = single OR big = 9007199254740992D": ARROW,
    "big = 9007199254740993 OR tiny < -127": ARROW,
    "n IN (1, 3, NULL) OR text IN ('null', '')": ARROW,
    "n NOT IN (1, 3)": ARROW,
    "n NOT IN (1, NULL) OR flag": ARROW,
    "text > 'Z' AND text != 'a'": ARROW,
    "text COLLATE UTF8_LCASE = 'a'": SPARK,
    "day BETWEEN '1500-03-01' AND '2024-02-29'": ARROW,
    "price >= 0.10 AND price < 2.50": ARROW,
    "instant > '2024-11-03 06:00:00'": SPARK,
    "n % 2 = 0": SPARK,
    "rand(1) < 0.5": SPARK,
    "_metadata.row_index > 0": SPARK,
}


@pytest.mark.parametrize("condition", FILTERS)
def test_a_filter(table, condition):
    assert reader(table.where(condition).select("id", "x", "text")) == FILTERS[condition]


def assembled(frame, *names, **options):
    return VectorAssembler(inputCols=names, outputCol="features", **options).transform(frame)


PLANS = {
    "every type": (ARROW, lambda t: t),
    "swapped names": (ARROW, lambda t: t.selectExpr("x AS n", "N AS x", "x AS y").where("x > 1")),
    "wider types": (
        ARROW,
        lambda t: t.selectExpr("double(single)", "double(big)", "float(n)", "int(flag)"),
    ),
    "narrower type": (SPARK, lambda t: t.selectExpr("float(x)")),
    "decimal as double": (SPARK, lambda t: t.selectExpr("double(amount)")),
    "collation": (SPARK, lambda t: t.selectExpr("text COLLATE UTF8_LCASE")),
    "constants": (ARROW, lambda t: t.selectExpr("n", "'it''s'", "1.50", "double(NULL)")),
    "dropna": (ARROW, lambda t: t.dropna(subset=["nan", "text"])),
    "dropna of a few": (ARROW, lambda t: t.dropna(thresh=12)),
    "dropna with a constant": (ARROW, lambda t: t.selectExpr("nan", "1D AS weight").dropna()),
    "fillna": (ARROW, lambda t: t.fillna(7).fillna("none").fillna(True).where("nan > 2")),
    "no row passes": (ARROW, lambda t: t.where("n > 99999999")),
    "no row can pass": (SPARK, lambda t: t.where("false")),
    "limit": (SPARK, lambda t: t.limit(2)),
    "sample": (SPARK, lambda t: t.sample(0.5, 1)),
    "union": (SPARK, lambda t: t.union(t)),
    "file's name": (SPARK, lambda t: t.select("n", "_metadata.file_name")),
    "assembled": (ARROW, lambda t: assembled(t.fillna(0), "x", "single", "n")),
    "assembled after a filter": (ARROW, lambda t: assembled(t.where("n < 3"), "x", "n")),
    "assembled, skipping": (ARROW, lambda t: assembled(t, "nan", "n", handleInvalid="skip")),
    "assembled, keeping": (SPARK, lambda t: assembled(t, "nan", "n", handleInvalid="keep")),
    "another function": (SPARK, lambda t: t.select(array_to_vector(functions.array("id")))),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_plan(table, name):
    expected, change = PLANS[name]
    assert reader(change(table)) == expected


def test_zeros_of_either_sign(spark, files):
    """Spark takes them for equal, except when it passes over a row group by its dictionary."""
    rows = files(spark.read, {"x": [-0.0, -1.0]}, {"x": [0.0, 1.0]}, {"x": [-0.0, 0.0]})
    for condition in ("x = 0", "x >= 0", "x <= -0.0D", "x IN (0, 5)", "NOT x < 0"):
        assert reader(rows.where(condition)) == SPARK
    assert {reader(rows.where(f"x {sign} 0")) for sign in ("<", ">")} == {ARROW}


def test_partition_columns(values, rewritten):
    rows = rewritten(values.select("x", "n", "text", "day", "price"), "n", "text", "day")
    assert reader(rows) == ARROW
    assert reader(rows.select("n")) == ARROW
    assert reader(rows.where("n % 2 = 0 AND (x > 0 OR text = 'A')")) == ARROW
    assert reader(rows.where("n = 99")) == SPARK
    assert reader(rows.where(rows.n == rows.select(functions.min("n")).scalar())) == SPARK


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("decimal(5,2)", "1.50"),
        ("float", "0.1"),
        ("boolean", "true"),
        ("timestamp", "2024-11-03 01%3A30%3A00"),
        ("string", "007"),
    ],
)
def test_a_folder_overrides_a_column_of_its_files(spark, tmp_path, configure, kind, value):
    configure("spark.sql.session.timeZone", "America/New_York")
    (tmp_path / f"key={value}").mkdir()
    pq.write_table(pa.table({"x": [1.0], "key": [9]}), tmp_path / f"key={value}/0.parquet")
    assert reader(spark.read.schema(f"x double, KEY {kind}").parquet(str(tmp_path))) == ARROW


def test_merged_schemas(spark, files):
    first = {"a": [1], "list": [[1.0, 2.0]], "day": [dt.date(2024, 1, 1)]}
    rows = files(spark.read.option("mergeSchema", True), first, {"b": ["x", None], "a": [2, 3]})
    assert reader(rows) == ARROW
    assert reader(rows.select("b")) == ARROW
    assert reader(rows.where("day IS NULL")) == ARROW


@pytest.mark.parametrize(
    ("declared", "second"),
    [
        ("a bigint", {"A": [2]}),
        ("a bigint", {"a": pa.array([2], pa.int32())}),
        ("a bigint", {"a": pa.array([2], pa.uint32())}),
        ("a bigint", {"a": [2], "A": [3]}),
        ("a bigint, b bigint", {"a": [2]}),
    ],
)
def test_files_that_differ_from_the_schema(spark, files, declared, second):
    assert reader(files(spark.read.schema(declared), {"a": [1]}, second)) == SPARK


def test_the_types_that_arrow_restores(spark, files):
    moments = [dt.datetime(2024, 11, 3, 5, 30, tzinfo=dt.UTC), None]
    columns = {
        "coded": pa.array(["b", None]).dictionary_encode(),
        "large": pa.array(["b", None], pa.large_string()),
        "zoned": pa.array(moments, pa.timestamp("ms", "Asia/Tokyo")),
        "fixed": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "span": pa.array([1, None], pa.duration("s")),
    }
    rows = files(spark.read, columns)
    assert (reader(rows.drop("span")), reader(rows)) == (ARROW, SPARK)


def test_times(spark, values, table, folder, rewritten, configure):
    """Spark writes a timestamp as INT96 unless it is told otherwise."""
    times = values.select("n", "day", "instant")
    configure("spark.sql.session.timeZone", "America/New_York")
    assert reader(table.select("instant", "clock")) == ARROW
    configure("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MILLIS")
    assert reader(rewritten(times)) == ARROW
    configure("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    old = rewritten(times)
    assert [reader(old.select(name)) for name in times.columns] == [ARROW, SPARK, SPARK]
    assert reader(spark.read.option("datetimeRebaseMode", "LEGACY").parquet(folder)) == SPARK
    configure("spark.sql.parquet.int96RebaseModeInRead", "LEGACY")
    assert [reader(table.select(name)) for name in ("n", "instant")] == [ARROW, SPARK]


def test_decimals_in_the_legacy_format(values, rewritten, configure):
    configure("spark.sql.parquet.writeLegacyFormat", "true")
    assert reader(rewritten(values.selectExpr("price", "amount", "array(id, 1)"))) == ARROW


def test_nested_columns_and_names_with_dots(spark, files):
    rows = files(spark.read, {"a": [{"b": 1}], "a.b": [2], "c d`": [3]})
    assert reader(rows.drop("a")) == ARROW
    assert reader(rows.select("a.b")) == SPARK


def test_stored_vectors_and_arrays(spark, rewritten):
    dense, sparse = Vectors.dense(1, np.nan, 0), Vectors.sparse(3, {2: 5})
    cells = [(0, dense, [1, 2]), (1, sparse, None), (2, None, []), (3, Vectors.sparse(3, {}), [3])]
    rows = rewritten(spark.createDataFrame(cells, ["id", "vector", "array"]))
    assert reader(rows) == ARROW
    assert reader(rows.where("id IN (1, 2)")) == ARROW
    assert reader(assembled(rows.where("id = 1"), "id", "vector")) == SPARK


def test_catalog_tables(spark):
    try:
        columns = "n int, code char(3), name string COLLATE UTF8_LCASE, key int"
        spark.sql(f"CREATE TABLE direct ({columns}) USING parquet PARTITIONED BY (key)")
        spark.sql("INSERT INTO direct VALUES (1, 'a', 'a', 1), (2, 'b', 'B', 2)")
        spark.sql("ALTER TABLE direct ADD COLUMN added int DEFAULT 7")
        spark.sql("INSERT INTO direct (n, added, key) VALUES (3, 8, 2)")
        rows = spark.table("direct")
        assert reader(rows.select("n", "key").where("key > 1")) == ARROW
        assert {reader(rows.select(name)) for name in ("code", "name", "added")} == {SPARK}
    finally:
        spark.sql("DROP TABLE IF EXISTS direct")


def test_a_cached_plan_is_left_to_spark(spark, files):
    """Its rows are those of the files as they were."""
    rows = files(spark.read, {"n": [1, 2]}).cache()
    try:
        assert reader(rows.where("n > 1")) == SPARK
    finally:
        rows.unpersist()


def test_odd_paths(spark, tmp_path):
    folder = tmp_path / "a b%20#?é+"
    folder.mkdir()
    for number, name in enumerate(["no suffix", "100%.parquet", "_hidden.parquet", ".hidden"]):
        pq.write_table(pa.table({"n": [number]}), folder / name)
    pq.write_table(pa.table({"n": pa.array([], pa.int64())}), folder / "no rows.parquet")
    (tmp_path / "link").symlink_to(folder)
    assert reader(spark.read.parquet(str(folder), f"file://{tmp_path}/link")) == ARROW
    assert reader(spark.read.option("pathGlobFilter", "1*").parquet(str(folder))) == ARROW
    assert reader(spark.read.parquet(f"{tmp_path}/link/no rows.parquet")) == SPARK


def test_other_stores_and_formats(spark, tmp_path):
    spark.range(2).write.parquet(stored := f"viewfs://test/data/{tmp_path.name}")
    spark.range(2).write.orc(other := str(tmp_path / "orc"))
    assert {reader(spark.read.parquet(stored)), reader(spark.read.orc(other))} == {SPARK}


@pytest.fixture
def scans(monkeypatch):
    """The kinds of source that fits have tried to bin."""
    tried, scan = [], build._scan

    def watched(source, *arguments):
        tried.append(type(source).__name__)
        return scan(source, *arguments)

    monkeypatch.setattr(build, "_scan", watched)
    return tried


@pytest.fixture
def by_the_jvm(monkeypatch):
    def fit_rows(trained, rows):
        with monkeypatch.context() as patch:
            patch.setattr(SparkSource, "shortcut", build.Source.shortcut)
            return saved(trained.fit(rows))

    return fit_rows


@pytest.fixture(scope="module")
def large(spark, tmp_path_factory):
    """Too large to be its own sample."""
    path = tmp_path_factory.mktemp("large")
    large_table(130_000).to_parquet(path, partition_cols=["colour"], row_group_size=20_000)
    return spark.read.parquet(str(path))


@pytest.mark.parametrize("memory", [64, 0])
def test_one_model_by_either_way(table, large, scans, by_the_jvm, memory):
    cases = [
        (table.drop("id").withColumnRenamed("flag", "label"), {"weightCol": "w"}),
        (large.where("wide < 9 OR flag").fillna({"fine": 0}), {"weightCol": "w", "maxDepth": 3}),
    ]
    for rows, settings in cases:
        rows = rows if "w" in rows.columns else rows.withColumn("w", functions.lit(0.5))
        trained = estimator(localMemoryInMB=memory, **settings)
        assert saved(trained.fit(rows)) == by_the_jvm(trained, rows)
    assert scans == ["ParquetSource", "SparkSource"] * 2


def test_the_drop_in_on_assembled_and_stored_vectors(large, rewritten, scans, by_the_jvm):
    """The assembler makes a sparse vector of a row with many zeros."""
    rows = large.fillna(0).selectExpr("*", "coarse > 1 AS high", "fine > 1 AS higher")
    rows = assembled(rows, "coarse", "high", "higher", "wide").select("features", "label")
    trained = ml.DecisionTreeClassifier(maxDepth=4)
    expected = by_the_jvm(trained, rows)
    assert saved(trained.fit(rows)) == saved(trained.fit(rewritten(rows))) == expected
    assert scans == ["SparkSource", "ParquetSource", "ParquetSource"]


def test_no_rows_and_a_null_vector_get_their_messages(spark, table, files, scans):
    with pytest.raises(DTreeError, match="has no rows"):
        estimator(labelCol="flag").fit(table.where("n > 99999999"))
    with pytest.raises(DTreeError, match="holds a null"):
        estimator().fit(files(spark.read, {"features": [[1.0], None], "label": [0, 1]}))
    assert scans == ["ParquetSource"] * 2


def test_a_task_that_meets_nan_leaves_the_table_to_spark(table, scans):
    rows = table.where("nan > 2").selectExpr("id", "x", "flag AS label")
    assert estimator(localMemoryInMB=0).fit(rows).predictor.nodes()["rows"][0] == 3
    assert scans == ["ParquetSource", "SparkSource"]


@pytest.fixture
def changing(spark, tmp_path):
    """A table, a way to replace its file by one of the same size, and the model of each file."""
    old = random_table(0, 200)[["fine", "flag", "label"]]
    new = old.assign(flag=~old.flag)
    path, other = tmp_path / "old.parquet", tmp_path / "new.parquet"
    for frame, where in ((old, path), (new, other)):
        frame.to_parquet(where, compression=None)
    os.utime(path, (0, 0))
    models = (saved(fit(frame, maxDepth=2)) for frame in (old, new))
    return spark.read.parquet(str(path)), lambda: shutil.copy(other, path), *models


def test_a_file_that_changed_before_the_fit_is_left_to_spark(changing, scans):
    rows, change, _, new = changing
    change()
    assert saved(estimator(maxDepth=2).fit(rows)) == new
    assert scans[-1:] == ["SparkSource"]


@pytest.mark.parametrize("memory", [64, 0])
def test_a_file_that_changes_between_scans_is_read_anew(changing, scans, monkeypatch, memory):
    rows, change, _, new = changing
    choose = build._choose_bins
    monkeypatch.setattr(build, "_choose_bins", lambda *given: (change(), choose(*given))[1])
    assert saved(estimator(maxDepth=2, localMemoryInMB=memory).fit(rows)) == new
    assert scans[-2:] == ["ParquetSource", "SparkSource"]


def test_a_file_that_changes_after_binning_is_needed_only_if_blocks_are_lost(
    spark, changing, monkeypatch, tmp_path
):
    rows, change, old, _ = changing
    trained = estimator(maxDepth=2, localMemoryInMB=0)
    injection.on_the_driver(monkeypatch, "level 1:", change)
    assert saved(trained.fit(rows)) == old
    injection.on_the_driver(monkeypatch, "level 1:", lambda: injection.evict(spark))
    with pytest.raises(DTreeError, match=r"old\.parquet has changed.* not being written"):
        trained.fit(spark.read.parquet(str(tmp_path / "old.parquet")))


@pytest.mark.parametrize("memory", [64, 0])
def test_a_join_and_a_python_function_are_computed_once(spark, large, scans, by_the_jvm, memory):
    seen = spark.sparkContext.accumulator(0)

    def count(batches):
        for batch in batches:
            seen.add(len(batch))
            yield batch

    shops = spark.range(30).selectExpr("'s' || id AS shop", "id % 7 AS region")
    joined = large.select("shop", "wide", "fine", "label").join(shops, "shop", "left")
    rows = joined.mapInArrow(count, joined.schema)
    trained = estimator(maxDepth=3, localMemoryInMB=memory)
    model = saved(trained.fit(rows))
    assert (seen.value, scans) == (130_000, ["SpilledSource"])
    assert model == by_the_jvm(trained, joined)
