from pathlib import Path

import pytest

from dtree_spark import load


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("", lambda tree: tree.to_text()),
        ("--format json", lambda tree: tree.to_json()),
        ("--format rules --class no --top 1", lambda tree: tree.rules_text("no", 1)),
        ("--format csv --class yes", lambda tree: tree.rules_csv("yes")),
        ("--format dot --depth 1", lambda tree: tree.to_dot(max_depth=1)),
        ("--format svg --tree 0", lambda tree: tree.to_svg()),
        ("--format html", lambda tree: tree.to_html()),
        ("--format sql --dialect duckdb --value leaf", lambda tree: tree.to_sql("duckdb", "leaf")),
        ("--format sql --class no", lambda tree: tree.to_sql("spark", "probability", "no")),
    ],
)
def test_each_format_is_the_predictors(command, weather, words, shown):
    assert command("show", weather, *words.split()).out.strip() == shown(load(weather)).strip()


def test_the_outputs_name_tells_the_format(command, weather):
    assert command("show", weather, "--output", "tree.svg").out == ""
    assert Path("tree.svg").read_text().strip() == load(weather).to_svg().strip()


def test_onnx_pmml_and_png_are_chosen_by_the_outputs_name(command, weather):
    tree = load(weather)
    made = {"onnx": tree.to_onnx().SerializeToString(), "pmml": tree.to_pmml().encode()}
    for suffix, content in (made | {"png": tree.to_png()}).items():
        command("show", weather, "--output", f"tree.{suffix}")
        assert Path(f"tree.{suffix}").read_bytes() == content
    assert "Add --output model.onnx" in command("show", weather, "--format", "onnx", status=2).err
