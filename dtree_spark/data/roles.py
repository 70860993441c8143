"""Decides what each column of a table is for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.model.columns import Column, is_known_type
lazy from dtree_spark.settings.parameters import Settings

VECTOR = "vector"  # as a Column's type: ML vectors, or arrays of numbers
_OUTPUTS = ("prediction", "probability", "rawPrediction")
# The random column by which PySpark's tuners divide the rows, and which they leave in the table.
_TUNERS_DRAW = re.compile(r"\w+_[0-9a-f]{12}_rand")


@dataclass(frozen=True)
class Roles:
    """Until the table is read, a column's `categories` are only those that it declares."""

    features: tuple[Column, ...]
    labels: tuple[Column, ...]
    vector: str | None = None
    weight: str | None = None
    group: str | None = None
    marker: str | None = None  # of the rows for validation
    keeps_weightless: bool = False  # whether rows of weight 0 count as rows
    stratifies: bool = False  # whether the bins are chosen with the label in view
    removable: frozenset[str] = frozenset()  # features that go if they prove to be identifiers
    left_out: dict[str, str] = field(default_factory=dict)  # each with the reason

    @property
    def numbered(self) -> list[Column]:
        """The features that travel as numbers."""
        return [column for column in self.features if self.vector or column.categories is None]

    @property
    def coded(self) -> list[Column]:
        """The features, then the labels, that travel as they are and get a dictionary."""
        plain = () if self.vector else self.features
        return [column for column in (*plain, *self.labels) if column.categories is not None]

    @property
    def targets(self) -> list[Column]:
        return [column for column in self.labels if column.categories is None]

    @property
    def stratified(self) -> Column | None:
        """The label by which the rows are counted, where there are bins to choose."""
        return self.labels[0] if self.stratifies and self.numbered else None

    @property
    def deciding_names(self) -> list[str]:
        """The columns that tell whether a row is used."""
        return [*(label.name for label in self.labels), *filter(None, [self.weight])]

    @property
    def names(self) -> list[str]:
        """Every column that is read, once."""
        return [*dict.fromkeys([*self.plain_names, *filter(None, [self.vector])])]

    @property
    def plain_names(self) -> list[str]:
        """Every column that is read, but for the vector."""
        names = [column.name for column in (*(() if self.vector else self.features), *self.labels)]
        return [*names, *filter(None, (self.weight, self.group, self.marker))]

    def without(self, reasons: dict[str, str]) -> Roles:
        """Leave features out, unless that would leave none."""
        kept = tuple(column for column in self.features if column.name not in reasons)
        return replace(self, features=kept, left_out=self.left_out | reasons) if kept else self


def assign(
    columns: Sequence[Column],
    settings: Settings,
    vector_features: Callable[[str], list[Column]],
) -> Roles:
    """`vector_features` describes the features in a vector column."""
    table = _Table(columns)
    labels = tuple(_label(table.get(name, "label"), settings) for name in settings.label_names)
    taken: dict[str, str] = {}
    for label in labels:
        _claim(taken, label.name, "label")
    declared = (c.name for c in columns if (c.recipe or {}).get("role") == "weight")  # by ARFF
    unused = {*(settings.dropCols or ()), *(settings.featureCols or ()), *taken}
    if weight_name := settings.weightCol or next((n for n in declared if n not in unused), None):
        weight = table.get(weight_name, "weight")
        if not weight.is_number:
            raise DTreeError(
                f"The weight column {weight.name!r} holds {weight.type}.",
                "Cast it to a number.",
                column=weight.name,
            )
        _claim(taken, weight.name, "weight")
    group, marker = settings.groupCol, settings.validationIndicatorCol
    if group and not is_known_type(kind := table.get(group, "group").type):
        raise DTreeError(
            f"The group column {group!r} holds {kind}.",
            "Cast it to text or a number.",
            column=group,
        )
    if marker:
        if (kind := table.get(marker, "validation").type) != "boolean":
            raise DTreeError(
                f"The validation column {marker!r} holds {kind}.",
                f"Cast it to boolean; for a text file, add --types {marker}=boolean.",
                column=marker,
            )
        _claim(taken, marker, "validation mark")
    like_mllib = settings.record.like_mllib
    roles = Roles(
        (),
        labels,
        None,
        weight_name,
        group,
        marker,
        like_mllib,
        stratifies=not like_mllib,
    )
    dropped = {table.get(name, "dropped").name for name in settings.dropCols or ()} | {group}
    dropped |= {column.name for column in columns if _TUNERS_DRAW.fullmatch(column.name)}
    free = [column for column in columns if column.name not in taken.keys() | dropped]
    vector = settings.featuresCol or _default_vector(free, settings)
    if vector:
        _claim(taken, table.get(vector, "features").name, "features")
        features = _vector_features(table.get(vector, "features"), settings, vector_features)
        roles = replace(roles, features=features, vector=vector)
    else:
        roles = _with_plain_features(roles, table, free, taken, settings)
    if not roles.features:
        raise DTreeError("There are no features to learn from.", "Add a column beside the label.")
    check_width(len(roles.features))
    constrained = directions(roles, settings)
    return replace(roles, removable=roles.removable - constrained.keys())


def directions(roles: Roles, settings: Settings) -> dict[str, int]:
    """Each feature's monotone constraint, if it has one. A vector's may be given by position."""
    by_name, found = {column.name: column for column in roles.features}, dict[str, int]()
    by_place = {str(at): column for at, column in enumerate(roles.features) if roles.vector}
    for name, direction in (settings.monotoneConstraints or {}).items():
        if not (column := by_name.get(name) or by_place.get(name)):
            if not direction and name in roles.left_out:
                continue
            problem = f"monotoneConstraints names {name!r}, which is not a feature."
            raise DTreeError(problem, suggestion(name, list(by_name)), column=name)
        if direction and column.categories is not None and not column.ordered:
            raise DTreeError(
                f"monotoneConstraints names {name!r}, whose categories have no order.",
                "Turn it into numbers, or leave its constraint out.",
                column=name,
            )
        found |= {column.name: direction} if direction else {}
    return found


def is_pandas_index(name: str) -> bool:
    """Users never see it as a column, and in a sorted table it gives the label away."""
    return bool(re.fullmatch(r"__index_level_\d+__", name))


def check_width(features: int) -> None:
    if features > limits.FEATURES:
        raise DTreeError(
            f"There are {features:,} features, and the limit is {limits.FEATURES:,}.",
            "Select some of them, or hash them into fewer.",
            kind="limit",
        )


class _Table:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.by_name: dict[str, list[Column]] = {}
        for column in columns:
            self.by_name.setdefault(column.name, []).append(column)

    def get(self, name: str, role: str) -> Column:
        found = self.by_name.get(name, [])
        if not found:
            hint = suggestion(name, list(self.by_name))
            raise DTreeError(f"The {role} column {name!r} is not in the table.", hint, column=name)
        if len(found) > 1:
            raise DTreeError(f"Two columns are named {name!r}.", "Rename or drop one.", column=name)
        return found[0]


def _claim(taken: dict[str, str], name: str, role: str) -> None:
    if name in taken:
        raise DTreeError(
            f"Column {name!r} is named as the {taken[name]} and again as the {role}.",
            "Give it one role.",
            column=name,
        )
    taken[name] = role


def _label(column: Column, settings: Settings) -> Column:
    if not is_known_type(column.type):
        raise DTreeError(
            f"The label {column.name!r} holds {column.type}, which a tree cannot predict.",
            "Make it a column of text, numbers, truth values or dates.",
            column=column.name,
        )
    if settings.task == "classification":
        return replace(column, categories=column.categories or (), ordered=False)
    if not column.is_number:
        raise DTreeError(
            f"The label {column.name!r} holds {column.type}, but regression predicts numbers.",
            "Cast it to a number, or use a classifier.",
            column=column.name,
        )
    return Column(column.name, column.type, recipe=column.recipe)


def _default_vector(free: list[Column], settings: Settings) -> str | None:
    """A vector called `features` stands for the columns that it was assembled from."""
    if settings.featureCols is not None:
        return None
    for column in free:
        if column.type == VECTOR and (column.name == "features" or len(free) == 1):
            return column.name
    if settings.categoricalFeaturesInfo:
        raise DTreeError(
            "categoricalFeaturesInfo describes a vector column, and none is named.",
            "Set featuresCol, or list plain columns in categoricalCols.",
        )
    return None


def _vector_features(
    vector: Column, settings: Settings, describe: Callable[[str], list[Column]]
) -> tuple[Column, ...]:
    if vector.type != VECTOR:
        raise DTreeError(
            f"featuresCol {vector.name!r} holds {vector.type}, not vectors.",
            "List plain columns in featureCols instead.",
        )
    if settings.categoricalCols:
        raise DTreeError(
            f"categoricalCols names plain columns, but the features are in {vector.name!r}.",
            "Use categoricalFeaturesInfo, or list the plain columns in featureCols.",
        )
    features = describe(vector.name)
    for index, arity in (settings.categoricalFeaturesInfo or {}).items():
        if index >= len(features) or arity > limits.CATEGORIES:
            raise DTreeError(
                f"categoricalFeaturesInfo gives feature {index} {arity:,} categories, but the "
                f"vectors have {len(features)} features, counted from 0, and a feature has at "
                f"most {limits.CATEGORIES:,} categories.",
                "Correct that entry.",
            )
        if arity != len(features[index].categories or ()):
            features[index] = Column(features[index].name, "int", tuple(range(arity)))
    return tuple(features)


def _with_plain_features(
    roles: Roles, table: _Table, free: list[Column], taken: dict[str, str], settings: Settings
) -> Roles:
    as_categories = {table.get(name, "categorical").name for name in settings.categoricalCols or ()}
    if settings.featureCols is None:
        names = [column.name for column in free]
        removable = frozenset(names) - as_categories
    else:
        for name in settings.featureCols:
            _claim(taken, table.get(name, "feature").name, "feature")
        names = [name for name in settings.featureCols if name not in (settings.dropCols or ())]
        removable = frozenset()
    reasons = {name: "it is named like a model's output" for name in _OUTPUTS if name in removable}
    indexes = filter(is_pandas_index, sorted(removable))
    reasons |= dict.fromkeys(indexes, "it is the index that pandas saved")
    features = [table.get(name, "feature") for name in names if name not in reasons]
    return replace(
        roles,
        features=tuple(
            _feature(column, column.name in as_categories, settings) for column in features
        ),
        removable=removable,
        left_out=reasons,
    )


def _feature(column: Column, as_categories: bool, settings: Settings) -> Column:
    if column.type == "binary" or not is_known_type(column.type):
        remedy = "Name it as featuresCol" if column.type == VECTOR else "Flatten or cast it"
        raise DTreeError(
            f"Column {column.name!r} holds {column.type}, which a tree cannot split on.",
            f"{remedy}, or leave it out with dropCols.",
            column=column.name,
        )
    if as_categories or settings.record.integer_categories:  # a branch for each band
        column = replace(column, ordered=False)
    if as_categories or column.type in ("string", "boolean"):
        return replace(column, categories=column.categories or ())
    return column
