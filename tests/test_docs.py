"""The manual agrees with the code. `python tests/test_docs.py` rewrites docs/parameters.md."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

import dtree_spark
from dtree_spark.settings.parameters import OUTPUT_COLUMNS, Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SELF_CONTAINED = ("README.md", "python.md")
INTRODUCTION = """# Parameters

Each is a keyword of the estimators that it applies to, a key of the settings file, and a flag of
`dtree-spark train`: `maxDepth` is `--max-depth`. In Python the estimator's class stands for
`algorithm` and `task`. A parameter that does not apply, or that contradicts another, is an error,
even if it is set to its default value.
`maxMemoryInMB` and `localMemoryInMB` never change the tree. Categories do not count against
`maxBins`. [Pruning](pruning.md) and [Ensembles](ensembles.md) explain theirs.
"""


def parameters_page():
    lines = [INTRODUCTION, "| Parameter | Default | Only for | Meaning |", "|---|---|---|---|"]
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f"`{field.default!r}`"
        only = Settings.only_for(name)
        values = Settings.model_json_schema()["properties"][name]
        choices = [c for option in values.get("anyOf", [values]) for c in option.get("enum", ())]
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        lines.append(f"| `{name}` | {default} | {only} | {field.description}{listed} |")
    for name, (default, description) in OUTPUT_COLUMNS.items():
        users = "`transform`" if name == "rawPredictionCol" else "`transform`, `predict`"
        lines.append(f"| `{name}` | `{default!r}` | {users} | {description} |")
    return "\n".join(lines) + "\n"


def test_the_reference_lists_the_declared_parameters():
    assert (ROOT / "docs" / "parameters.md").read_text() == parameters_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def examples_on(page):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return "\n".join(block for block in blocks if "/Volumes/" not in block)  # Databricks' own


@pytest.fixture
def readers_names(spark, tmp_path, monkeypatch):
    """The tables, files and models that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow adds a model's code
    number = np.arange(120)
    yes_or_no = np.where((number % 3 == 0) | (number % 20 > 15), "yes", "no")
    table = pd.DataFrame({"zip": (number % 3).astype(str), "humidity": number % 20 * 5})
    table = table.assign(outlook="sunny", windy=number % 2 > 0, play=yes_or_no)
    for name in ("sales.csv", "next-month.csv"):
        table.to_csv(name, index=False)
    model = dtree_spark.CARTClassifier(labelCol="play", dropCols=["zip"]).fit(table)
    df = spark.createDataFrame(table.assign(income=yes_or_no, churned=yes_or_no))
    assembled = spark.createDataFrame(
        [(Vectors.dense(x), x) for x in (0.0, 1.0)], ["features", "label"]
    )
    names = {name: getattr(dtree_spark, name) for name in dtree_spark.__all__}
    tables = {"spark": spark, "df": df, "test": df, "assembled": assembled}
    return names | tables | {"model": model, "predictor": model.predictor, "Path": Path}


@pytest.mark.parametrize("page", list(filter(examples_on, PAGES)), ids=lambda page: page.name)
def test_python_examples_run(page, readers_names):
    given = {"spark": readers_names["spark"]} if page.name in SELF_CONTAINED else readers_names
    # The JVM does not follow this process into the test's folder.
    exec(examples_on(page).replace('"models/', f'"{Path.cwd()}/models/'), given)


if __name__ == "__main__":
    (ROOT / "docs" / "parameters.md").write_text(parameters_page())
