"""What editors see. `python -m tests.test_typing` rewrites the stubs."""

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
    return spelt(field.annotation)


def spelt(kind):
    text = inspect.formatannotation(kind).replace("typing.", "").replace("List", "list")
    return re.sub(r"Annotated\[(\w+), [^\]]*\]", r"\1", text)


def constructor(kind, annotate):
    keywords = (
        f"{each.name}: {annotate(each)} = {each.default!r}"
        for each in inspect.signature(kind).parameters.values()
    )
    return f"    def __init__(self, *, {', '.join(keywords)}) -> None: ..."


def native_lines():
    yield "from typing import Any, Literal"
    yield "from dtree_spark.spark import estimators"
    for name in sorted({*dtree_spark.__all__} - {*ESTIMATORS}):
        yield f"from {getattr(dtree_spark, name).__module__} import {name} as {name}"
    for name in ESTIMATORS:
        kind = getattr(dtree_spark, name)
        yield f'class {name}(estimators.{name}):\n    """{kind.__doc__}"""'
        yield constructor(kind, lambda each: annotation(each.name, each.default))


def drop_in_lines():
    for name in ml.__all__:
        if name.endswith(("Classifier", "Regressor")):
            yield f"class {name}:"
            yield constructor(getattr(ml, name), lambda each: spelt(each.annotation))


def stubs():
    others = STUB.parent / "dropin" / "constructors.pyi"
    for path, lines in ((STUB, native_lines()), (others, drop_in_lines())):
        text = "\n".join(
            ['"""Written by tests/test_typing.py from the declared parameters."""', *lines]
        )
        for step in (["check", "--select=I", "--fix", "--quiet"], ["format"]):
            command = [sys.executable, "-m", "ruff", *step, "--stdin-filename", path]
            text = subprocess.check_output(command, input=text, text=True)
        yield path, text


def test_the_stubs_list_the_declared_parameters():
    for path, text in stubs():
        assert path.read_text() == text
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
        "dtree_spark.ID3Classifier().fit(None).predictor.nothing": "attr-defined",
        "ml.GBTClassifier(maxIter=3)": "",
        "ml.GBTClassifier(numTrees=3)": "call-arg",
        "dtree_spark.load('a').to_pmml().nothing": "attr-defined",
    }
    script = tmp_path / "script.py"
    script.write_text(
        "\n".join(["import dtree_spark; from dtree_spark import ml, sklearn", *calls])
    )
    command = [sys.executable, "-m", "mypy", script]
    told = subprocess.run(command, capture_output=True, text=True, cwd=STUB.parents[1]).stdout
    found = dict(re.findall(r"script\.py:(\d+): error: .*\[([\w-]+)\]", told))
    assert found == {str(line): code for line, code in enumerate(calls.values(), 2) if code}


if __name__ == "__main__":
    for path, text in stubs():
        path.write_text(text)
