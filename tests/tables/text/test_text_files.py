"""Files as people save them. The driver reads these, so no test here needs Spark."""

import bz2
import datetime as dt
import gzip
import io
import logging
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.tables import limits
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.reader import Source

CLEAN = """town,price,rooms,sold
"Köln, Süd",1.5,3,yes
Paris,0.25,,no
Paris,,2,yes
Oslo,1200.5,4,no
"""
TABLE = {
    "town": ["Köln, Süd", "Paris", "Paris", "Oslo"],
    "price": [1.5, 0.25, None, 1200.5],
    "rooms": [3, None, 2, 4],
    "sold": ["yes", "no", "yes", "no"],
}
FRAME = pd.DataFrame(TABLE)
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",")
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "decimal commas": GERMAN,
    "grouped digits": GERMAN.replace("1200,5", "1.200,5"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" ", na_rep="NA"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,,\nExported,2024-05-01,,\n,,,\n" + CLEAN,
    "groups above names": "Where,What,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("Oslo", "\n  \n,,,\nOslo") + ",,,\n\n",
    "padding": CLEAN.replace("Paris,", " Paris\u00a0, ").replace('",', '" ,'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "question marks": FRAME.to_csv(index=False, na_rep="?"),
    "all quoted": FRAME.to_csv(index=False, na_rep="NA", quoting=1),
    "weka": CLEAN.replace('"', "'").replace(",,", ",?,"),
    "units": CLEAN.replace("sold\n", "sold\n,EUR,count,\n"),
    "totals": CLEAN + "Total,1202.25,9,\n",
    "joined": CLEAN.replace("Oslo", "town,price,rooms,sold\nOslo"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json by column": FRAME.to_json(),
    "json by rows": FRAME.to_json(orient="split"),
    "json under data": FRAME.to_json(orient="table", index=False),
    "json in utf-16": FRAME.to_json(orient="records", force_ascii=False).encode("utf-16"),
    "joined with marks": CLEAN.replace("Oslo", "\ufefftown,price,rooms,sold\nOslo"),
    "json by index": FRAME.to_json(orient="index"),
    "footnotes": CLEAN + '\n(4 rows affected)\n"Source: sales, 2024"\n',
    "full-width digits": CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "comments": "# made, by, the, shop\n# v2\n" + CLEAN,
    "json array": FRAME.to_json(orient="records", indent=2),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.txt", model=None, verbatim=lambda name: False, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(str(path), ReadOptions.of(**options), model, verbatim).table

    return read


@pytest.fixture
def column(read):
    def column(cells, **options):
        text = "x;y\n" + "".join(f"{cell};a\n" for cell in cells)
        return read(text, **options)["x"].to_pylist()

    return column


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, way):
    assert read(SAVED[way]) == pa.table(TABLE)


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("table.csv", content)
        archive.writestr("__MACOSX/._table.csv", "junk")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_unpacked_and_cut_ones_refused(read, suffix, pack):
    assert read(pack(CLEAN.encode()), f"t.csv.{suffix}") == pa.table(TABLE)
    with pytest.raises(DTreeError, match="Cannot read"):
        read(pack(CLEAN.encode())[:-20], f"t.csv.{suffix}")


def test_a_workbook_is_read_from_its_largest_sheet(read):
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as sheets:
        pd.DataFrame({"note": ["see next"]}).to_excel(sheets, sheet_name="Cover", index=False)
        FRAME.to_excel(sheets, sheet_name="Data", index=False, startrow=2, startcol=1)
        sheets.sheets["Data"]["A1"] = "Sales"
    assert read(book.getvalue(), "t.xlsx") == pa.table(TABLE)
    assert read(book.getvalue(), "t.xlsx", sheet="Cover").to_pydict() == {"note": ["see next"]}
    with pytest.raises(DTreeError, match="Did you mean 'Data'"):
        read(book.getvalue(), "t.xlsx", sheet="data")


def test_chinese_in_gbk(read):
    text = "色泽,密度,好瓜\n青绿,0.697,是\n乌黑,0.774,是\n青绿,0.243,否\n浅白,0.245,否\n"
    assert read(text.encode("gbk")) == read(text)


@pytest.mark.parametrize("rows_above", [3, 50_000])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "café crème"),
        ("cp1252", "Tromsø Århus"),
        ("cp1252", "£x 20°C it\u2019s"),
        ("cp1252", "España Peñíscola"),
        ("cp1250", "Łódź Kraków Gdańsk"),
        ("cp1251", "Москва"),
        ("cp1253", "Αθήνα Πάτρα"),
        ("shift_jis", "東京 大阪 札幌"),
    ],
)
def test_a_few_words_tell_the_encoding_wherever_they_stand(read, encoding, words, rows_above):
    cities = ["Oslo"] * rows_above + words.split()
    text = "city,n\n" + "".join(f"{city},1\n" for city in cities)
    assert read(text.encode(encoding))["city"].to_pylist() == cities


def test_files_without_a_header_keep_their_first_row(read):
    words = read("young\tno\nyoung\tyes\nold\tno\nold\tyes\n")
    assert words.to_pydict()["column1"] == ["young", "young", "old", "old"]
    assert read("5.1,,\n4.9,3.0,a\n4.7,3.2,b\n")["column1"].to_pylist() == [5.1, 4.9, 4.7]
    assert read("name,2019,2020\na,5.5,7\nb,6.5,8\n").column_names == ["name", "2019", "2020"]
    assert read("1,2,3,y\n5,7,4,a\n6,8,4,a\n").column_names == ["1", "2", "3", "y"]
    assert read("0,1\n5,7\n6,8\n").column_names == ["0", "1"]


def test_row_numbers_of_pandas_and_r_get_the_name_of_an_identifier(read):
    assert read(FRAME.to_csv()).column_names == ["row_id", *TABLE]
    table = read('"a" "b"\n"1" "x \\"y\\"" 2\n"2" NA 3\n')
    assert table.to_pydict() == {"row_id": [1, 2], "a": ['x "y"', None], "b": [2, 3]}


@pytest.mark.parametrize(
    ("text", "regions"),
    [
        ("region,n\nNA,1\nEU,2\nnone,3\n", ["NA", "EU", "none"]),
        ("region,n\nNA,1\nEU,NA\nnone,3\n", [None, "EU", "none"]),
        ('region,n\n"NA",1\nNA,NA\nEU,3\n', ["NA", None, "EU"]),
        ('"region","n"\n"NA",1\nNA,2\n"EU",3\n', ["NA", None, "EU"]),
    ],
)
def test_na_is_a_category_unless_the_file_uses_it_for_gaps(read, text, regions):
    assert read(text)["region"].to_pylist() == regions


DAY, MOMENT = dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 13, 5)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["9007199254740993", "+1.0"], [9007199254740993, 1]),
        (["1e-3", "-inf", "NaN", ".5"], [0.001, -float("inf"), None, 0.5]),
        (["TRUE", "false"], [True, False]),
        (["\u2212a", "b"], ["\u2212a", "b"]),
        (["\u22122.5", "1,00,000"], [-2.5, 100_000.0]),
        (["0:05", "24:00"], [dt.datetime(1970, 1, 1, 0, 5), dt.datetime(1970, 1, 2)]),
        (["Yes", "No"], ["Yes", "No"]),
        (["1", "2", "more", "more"], ["1", "2", "more", "more"]),
        (["1", "2", "3", "none", "1", "none"], ["1", "2", "3", "none", "1", "none"]),
        ([*map(str, range(12)), "-"], [*range(12), None]),
        ([f"${n}.50" for n in range(12)], [n + 0.5 for n in range(12)]),
        ([f"{n}%" for n in range(12)], [n / 100 for n in range(12)]),
        (["male", "male", "Male", "male.", "AA", "aa", "aa"], ["male"] * 4 + ["AA", "aa", "aa"]),
        (['"two\nlines"', '"say ""hi"""', "5'11\""], ["two\nlines", 'say "hi"', "5'11\""]),
        (["'=1+1", "b"], ["=1+1", "b"]),
        (["2024-01-31", ""], [DAY, None]),
        (["31/01/2024", "1/2/2024"], [DAY, dt.date(2024, 2, 1)]),
        (["1/31/24", "1/2/24"], [DAY, dt.date(2024, 1, 2)]),
        (["31.01.2024", "31.1.2024"], [DAY, DAY]),
        (["31-Jan-2024", "31-JAN-2024"], [DAY, DAY]),
        (["2024-01-31 13:05:00", "2024-01-31T13:05"], [MOMENT, MOMENT]),
        (["1/31/2024 1:05 PM", "1/31/2024 13:05"], [MOMENT, MOMENT]),
        (["2024-01-31T14:05:00+01:00"], [MOMENT.replace(tzinfo=dt.UTC)]),
    ],
)
def test_values_come_back_as_they_were_meant(column, cells, values):
    found = column(cells)
    assert (found, list(map(type, found))) == (values, list(map(type, values)))


def test_an_ambiguous_notation_is_asked_about(column, read):
    with pytest.raises(DTreeError, match=r"'1\.234'.*--decimal point or --decimal comma"):
        column(["1.234", "5"])
    assert column(["1.234", "5"], decimal="comma") == [1234, 5]
    assert read("x;y\n1.234;0,5\n5;1,25\n")["x"].to_pylist() == [1234, 5]
    with pytest.raises(DTreeError, match="--dates dmy or --dates mdy"):
        column(["01/02/2024", "03/04/2024"])
    assert column(["01/02/2024"], dates="mdy") == [dt.date(2024, 1, 2)]


def test_a_stray_word_is_named_and_each_remedy_works(column):
    cells = [*map(str, range(30)), "unknown", "unknown"]
    with pytest.raises(DTreeError, match="Column 'x' holds 'unknown' among its numbers"):
        column(cells)
    assert column(cells, missing=["unknown"]) == [*range(30), None, None]
    assert column(cells, types={"x": "text"}) == cells


@pytest.mark.parametrize("odd", [["unknown"] * 400, [f"<{n}" for n in range(400)]])
def test_many_numbers_never_become_categories_for_the_sake_of_odd_cells(column, odd):
    with pytest.raises(DTreeError, match=f"holds '{odd[0]}' among its numbers"):
        column([*map(str, range(300)), *odd])


def test_codes_that_are_mostly_digits_are_text(column):
    codes = [*map(str, range(100, 400)), *(f"V{n}" for n in range(10))]
    assert column(codes) == codes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "Rome,1,2\n", {}, "Row 6 .* has 3 cells where the table has 4: 'Rome, 1, 2'"),
        (CLEAN + "Rome,1,5,2,no\n", {}, "Row 6 .* has 5 cells"),
        (CLEAN + 'Rome,1,2,"no\nBern,1,2,no\n', {}, "Row 6 .* opens a quote"),
        ("", {}, "is empty"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "is not text in utf-8"),
        (CLEAN, {"types": {"prize": "text"}}, "Did you mean 'price'"),
        (CLEAN, {"types": {"price": "integer"}}, "holds '0.25' among its whole numbers"),
        (CLEAN, {"seperator": ";"}, "Did you mean 'separator'"),
        ('{"a": 1}\n{"a": \n', {}, "Line 2 .* is not JSON"),
        ("@relation r\n@attribute a {x}\n@data\ny\n", {}, "as ARFF: .*y.*line 4"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, content, options, message):
    with pytest.raises(DTreeError, match=message):
        read(content, **options)


def test_options_override_guesses(read):
    table = read("a;b\n1|2\n3|4\n", separator="|", skip=1, header=False)
    assert table.to_pydict() == {"column1": [1, 3], "column2": [2, 4]}
    assert read("город\n1\n".encode("cp1251"), encoding="cp1251").column_names == ["город"]


def test_a_folder_or_glob_is_one_table_whose_columns_match_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,p\n")
    (tmp_path / "b.csv").write_text("Y;x\nq;2.5\n")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("Monthly exports.")
    for source in (tmp_path, tmp_path / "*.csv"):
        assert Source(str(source), ReadOptions()).table.to_pydict() == {
            "x": [1, 2.5],
            "y": ["p", "q"],
        }
    (tmp_path / "c.csv").write_text("x,z\n1,p\n")
    assert Source(str(tmp_path), ReadOptions()).table["z"].to_pylist() == [None, None, "p"]
    (tmp_path / "d.csv").write_text("name,town\nAnn,Oslo\n")
    with pytest.raises(DTreeError, match="differ in the columns 'name', 'town'"):
        Source(str(tmp_path), ReadOptions())


def test_what_must_be_read_whole_is_refused_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_BYTES", 1 << 20)
    with pytest.raises(DTreeError, match="over 1 MB"):
        read(zipped("@relation r\n" + "%\n" * (1 << 20)), "t.arff.zip")


def test_what_is_left_out_is_logged(read, caplog):
    with caplog.at_level(logging.WARNING, "dtree_spark"):
        read("Sales\n" + SAVED["totals"])
    assert "'Sales'" in caplog.text
    assert "'Total, 1202.25, 9'" in caplog.text


MODEL = Model(
    "cart",
    (Column("zip", "string", ("007", "12", "NA", "north")), Column("unit price", "bigint")),
    (Column("y", "string", ("a", "b")),),
    (),
)


def test_a_scoring_file_is_read_by_the_models_types(read):
    text = "Unit_Price,zip,note\n1.5,12,1.50\nNA,NA,?\n2,North,NA\n"
    assert read(text, model=MODEL).to_pydict() == {
        "unit price": [1.5, None, 2],
        "zip": ["12", "NA", "north"],
        "note": [1.5, None, None],
    }
    assert read(text, model=MODEL, verbatim="note".__eq__)["note"].to_pylist() == [
        "1.50",
        "?",
        "NA",
    ]
    assert read("zip,unit price\n12,\n", model=MODEL).schema.types == [pa.string(), pa.int64()]
    with pytest.raises(DTreeError, match="'unit price' holds 'low', but the model was trained on"):
        read("zip,unit price\n12,low\n", model=MODEL)
