"""Turns `--tune` into the values to try."""

from dtree_spark.cli.flags import names_by_key, read_value
from dtree_spark.cli.options import Values
from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.settings.parameters import Settings
lazy from dtree_spark.evaluation.tuning import combinations


def values_to_try(written: Values) -> list[Values]:
    """A flag gives each setting's values as one text with commas, and a TOML file as a list."""
    fields, grid = Settings.model_fields, dict[str, object]()
    names = names_by_key(fields)
    if not written:
        raise DTreeError("--tune names no setting.", "Give one, as in max-depth=4,8,12.")
    for key, values in written.items():
        if not (name := names.get(key)):
            hint = suggestion(key, sorted(names), "See dtree-spark train --help.")
            raise DTreeError(f"There is no setting {key!r} to tune.", hint, kind="setting")
        if name == "task" or name.endswith(("Col", "Cols")):
            raise DTreeError(
                f"{key} cannot be tuned, because it decides how the table is read.",
                "Run the command once for each value.",
                kind="setting",
            )
        if isinstance(values, str):
            words = filter(None, map(str.strip, values.split(",")))
            values = [read_value(word, fields[name].annotation) for word in words]
        grid[name] = values
    return combinations(grid)
