"""What editors see. `python tests/test_typing.py` rewrites the package's stub."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import dtree_spark
from dtree_spark import ml
from dtree_spark.settings.parameters import Settings

STUB = Path(dtree_spark.__file__).with_suffix(".pyi")
ESTIMATORS = [name for name in dtree_spark.__all__ if name.endswith(("Classifier", "Regressor"))]


def annotation(name, default):
    if not (field := Settings.model_fields.get(name)):
        return type(default).__name__
    text = inspect.formatannotation(field.annotation).replace("typing.", "")
    return re.sub(r"Annotated\[(\w+), [^\]]*\]", r"\1", text)


def stub():
    lines = ['"""Written by tests/test_typing.py from the declared parameters."""']
    lines += ["from typing import Any, Literal", "from dtree_spark.spark import estimators"]
    for name in dtree_spark.__all__:
        if name not in ESTIMATORS:
            lines.insert(2, f"from {getattr(dtree_spark, name).__module__} import {name} as {name}")
            continue
        kind = getattr(dtree_spark, name)
        keywords = (
            f"{each.name}: {annotation(each.name, each.default)} = {each.default!r}"
            for each in inspect.signature(kind).parameters.values()
        )
        lines += [f"class {name}(estimators.{name}):", f'    """{kind.__doc__}"""']
        lines.append(f"    def __init__(self, *, {', '.join(keywords)}) -> None: ...")
    text = "\n".join(lines)
    for step in (["check", "--select=I", "--fix", "--quiet"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--stdin-filename", STUB]
        text = subprocess.check_output(command, input=text, text=True)
    return text


def test_the_stub_lists_the_declared_parameters():
    assert STUB.read_text() == stub()
    assert STUB.with_name("py.typed").exists()


def test_a_drop_in_shows_mllib_s_keywords():
    assert inspect.signature(ml.GBTRegressor).parameters["maxIter"].default == 20


def test_a_type_checker_knows_each_interface_s_keywords(tmp_path):
    calls = {
        "dtree_spark.CARTClassifier(maxDepth=3, classWeight='balanced').fit": "",
        "dtree_spark.CARTClassifier(numTrees=3)": "call-arg",
        "dtree_spark.ForestRegressor(maxDepth='deep')": "arg-type",
        "sklearn.ForestClassifier(n_estimators=3, max_depth=2).fit": "",
        "sklearn.CARTClassifier(max_depth='deep')": "arg-type",
        "dtree_spark.load('a').to_pmml().nothing": "attr-defined",
    }
    script = tmp_path / "script.py"
    script.write_text("\n".join(["import dtree_spark; from dtree_spark import sklearn", *calls]))
    command = [sys.executable, "-m", "mypy", script]
    told = subprocess.run(command, capture_output=True, text=True, cwd=STUB.parents[1]).stdout
    found = dict(re.findall(r"script\.py:(\d+): error: .*\[([\w-]+)\]", told))
    assert found == {str(line): code for line, code in enumerate(calls.values(), 2) if code}


if __name__ == "__main__":
    STUB.write_text(stub())
