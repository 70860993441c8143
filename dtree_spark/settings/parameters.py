"""Every training parameter, declared once.

The estimators' parameters, the command's flags, the TOML keys and docs/parameters.md all derive
from `Settings`.
"""

import contextlib
import math
from typing import Any, Literal, Self

import pydantic

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.settings import consistency
from dtree_spark.settings.consistency import IMPURITIES, METHOD_OF
lazy from dtree_spark.model.columns import Column, same_name

Pruning = Literal[
    "none", "auto", "error-based", "pessimistic", "reduced-error", "minimum-error",
    "critical-value", "cost-complexity", "optimal",
]  # fmt: skip
GAIN_SETTINGS = (
    "labelCol", "featureCols", "dropCols", "categoricalCols", "featuresCol",
    "categoricalFeaturesInfo", "weightCol", "maxBins", "localMemoryInMB",
)  # fmt: skip
_TREES = "cart id3 c45"
_TOO_FEW_TO_HOLD_OUT = 100

# What `transform` adds, each with its default name and its description.
OUTPUT_COLUMNS = {
    "predictionCol": ("prediction", "The output column of predictions. Empty for none."),
    "probabilityCol": ("probability", "The output column of class probabilities. Empty for none."),
    "rawPredictionCol": (
        "rawPrediction",
        "The probabilities again, for MLlib's evaluators and OneVsRest. Empty for none.",
    ),
    "leafCol": ("", "An output column for the id of the node at which a row ends."),
    "ruleCol": ("", "An output column for the tests that lead to that node, as text."),
}


def parameter(
    default: Any, description: str, only: str = "", shapes_tree: bool = True, **limits: Any
) -> Any:
    """`only` names the algorithms and the task that the parameter applies to, if not all."""
    extra: dict[str, Any] = {"only": only.split(), "shapes_tree": shapes_tree}
    return pydantic.Field(default, description=description, json_schema_extra=extra, **limits)


class Settings(pydantic.BaseModel):
    """None stands for a default that depends on the algorithm or on the table."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    algorithm: Literal["cart", "id3", "c45", "forest", "adaboost"] = parameter(
        "cart", "The kind of model."
    )
    task: Literal["classification", "regression"] = parameter(
        "classification", "Whether the label is a class or a number."
    )

    labelCol: str = parameter("label", "The column to predict. Rows without it are left out.")
    labelCols: list[str] | None = parameter(
        None, "Several columns to predict with one tree, instead of labelCol.", "cart", min_length=1
    )
    featureCols: list[str] | None = parameter(
        None, "The columns to learn from. Default: all that have no other role, less identifiers."
    )
    dropCols: list[str] | None = parameter(None, "Columns to leave out of the default features.")
    categoricalCols: list[str] | None = parameter(None, "Numeric columns to treat as categories.")
    featuresCol: str | None = parameter(
        None, "One vector column that holds all the features, instead of plain columns."
    )
    categoricalFeaturesInfo: dict[pydantic.NonNegativeInt, pydantic.PositiveInt] | None = parameter(
        None, "The vector's categorical features, as {index: number of categories}."
    )
    weightCol: str | None = parameter(None, "A column of row weights. Weight 0 leaves a row out.")

    frequencyWeights: bool | None = parameter(
        None,
        "Whether each weight is a count of rows. Default: if the table looks like one of counts.",
    )
    classWeight: Literal["balanced"] | dict[Any, pydantic.PositiveFloat] | None = parameter(
        None,
        'A factor on the weight of each class, as {class: factor}, or "balanced" to even them out.',
        "classification",
    )
    thresholds: list[pydantic.NonNegativeFloat] | None = parameter(
        None,
        "One for each class. The class of highest probability over threshold is predicted.",
        "classification",
    )

    impurity: Literal["gini", "entropy", "variance"] | None = parameter(
        None,
        "What a split reduces. Default: gini, or variance for regression.",
        "cart forest adaboost",
    )
    maxDepth: int | None = parameter(
        None, "The most tests on a path. Default: no cap (AdaBoost: 1).", ge=0
    )
    maxBins: int | None = parameter(
        None,
        "The most bins of an ordered column. Default: 65,535 up to 100,000 rows, 255 above.",
        ge=2,
        le=65_535,
    )
    minInstancesPerNode: int | None = parameter(
        None,
        "The fewest rows in a branch. Default: one per million rows (forests: ten), "
        "at least 1 (C4.5: 2).",
        ge=1,
    )
    minInfoGain: float = parameter(0.0, "The least gain for which a node is split.", ge=0)
    minInstancesPerSplit: int = parameter(2, "The fewest rows in a node that is split.", ge=2)
    minWeightFractionPerNode: float = parameter(
        0.0, "The least share of the table's weight in a branch.", ge=0, le=0.5
    )
    minPurity: float | None = parameter(
        None, "A node is not split once one class has this share.", "classification", gt=0, le=1
    )
    maxLeafNodes: int | None = parameter(
        None, "The most leaves; the best splits come first.", f"{_TREES} forest", ge=2
    )
    maxFeatures: int | float | str | None = parameter(
        None,
        "How many features each node draws: a number, a fraction, sqrt, log2 or onethird.",
        "cart",
    )
    splitter: Literal["best", "random"] = parameter(
        "best", "Whether each feature offers its best cut or a random one.", "cart forest"
    )

    prune: Pruning | None = parameter(
        None,
        "How the tree is cut back. Default: auto for CART, error-based for C4.5, none for ID3.",
        _TREES,
    )
    confidenceFactor: float = parameter(
        0.25,
        "For error-based pruning; lower prunes more.",
        f"{_TREES} classification",
        ge=1e-6,
        le=0.5,
    )
    subtreeRaising: bool = parameter(
        True, "Whether error-based pruning may put a node's largest branch in its place.", "c45"
    )
    ccpAlpha: float | None = parameter(
        None,
        "For cost-complexity pruning, the price of a leaf. Default: chosen on held-out rows.",
        _TREES,
        ge=0,
    )
    criticalValue: float | None = parameter(
        None,
        "For critical-value pruning, the gain to exceed. Default: chosen on held-out rows.",
        _TREES,
        ge=0,
    )
    prunedLeaves: int | None = parameter(
        None, "For optimal pruning, the most leaves.", _TREES, ge=1
    )
    validateSplits: bool = parameter(
        False, "Refuse each split that does not lower the error on held-out rows.", _TREES
    )
    validationFraction: float | None = parameter(
        None, "The share of the rows to hold out for pruning.", _TREES, gt=0, lt=1
    )
    validationIndicatorCol: str | None = parameter(
        None, "A boolean column that marks the rows to hold out for pruning.", _TREES
    )
    groupCol: str | None = parameter(
        None, "Rows that agree in this column stay together in folds, held-out rows and bags."
    )

    numTrees: int | None = parameter(
        None,
        "Default: 100 in a forest, 50 rounds of AdaBoost.",
        "forest adaboost",
        ge=1,
        le=100_000,
    )
    featureSubsetStrategy: int | float | str = parameter(
        "auto",
        "How many features each node draws: all, sqrt, log2, onethird, a number or a fraction. "
        "auto is sqrt for classes, onethird for regression and all for one tree.",
        "forest",
    )
    subsamplingRate: float = parameter(
        1.0, "The rows that each tree draws, as a share of the table.", "forest", gt=0, le=1
    )
    bootstrap: bool = parameter(True, "Whether a tree may draw a row more than once.", "forest")
    stepSize: float = parameter(1.0, "A factor on each round's say.", "adaboost", gt=0, le=10)
    seed: int = parameter(1, "Seeds every random draw.", ge=-(2**63), lt=2**63)

    maxMemoryInMB: int = parameter(
        256, "The budget for the histograms of one pass.", shapes_tree=False, ge=0
    )
    localMemoryInMB: int = parameter(
        128,
        "The size under which a node is finished in one task. With 0, every level is a Spark "
        "aggregation.",
        shapes_tree=False,
        ge=0,
    )

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Like the constructor, but a mistake raises one plain DTreeError."""
        for name in values.keys() - cls.model_fields.keys():
            hint = suggestion(name, list(cls.model_fields))
            raise DTreeError(f"There is no setting {name!r}.", hint, kind="setting")
        if isinstance(values.get("featuresCol"), list | tuple):
            raise DTreeError(
                "featuresCol names one vector column.",
                "List plain ones in featureCols.",
                kind="setting",
            )
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except pydantic.ValidationError as failure:
            error = failure.errors()[0]
        if isinstance(cause := error.get("ctx", {}).get("error"), DTreeError):
            raise cause
        name, wanted = str(error["loc"][0]), error["msg"].removeprefix("Input should be ")
        remedy = f"Make it {wanted}." if wanted != error["msg"] else f"{wanted}: correct it."
        raise DTreeError(
            f"{name} cannot be {values[name]!r}.", remedy, value=values[name], kind="setting"
        )

    @classmethod
    def applies(cls, name: str, algorithm: str, task: str) -> bool:
        only = set(cls._extra(name)["only"])
        algorithms, tasks = only - IMPURITIES.keys(), only & IMPURITIES.keys()
        fits = not algorithms or algorithm in algorithms or algorithm == "mllib"
        return fits and (not tasks or task in tasks)

    @classmethod
    def misuse_error(cls, name: str, algorithm: str, task: str) -> DTreeError:
        only = ", ".join(cls._extra(name)["only"])
        problem = f"{name} does not apply to {algorithm} {task}, only to {only}."
        return DTreeError(problem, "Leave it out.", kind="setting")

    def given(self) -> dict[str, Any]:
        """The settings that the user has set, even if to their defaults."""
        return self.model_dump(exclude_unset=True)

    def respell(self, columns: list[str]) -> Self:
        """With the columns named as a table names them, where only the case differs."""

        def spelt(named: Any) -> Any:
            return same_name(named, columns) if isinstance(named, str) else list(map(spelt, named))

        named = {k: v for k, v in self.given().items() if k.endswith(("Col", "Cols")) and v}
        named |= {} if self.labelCols else {"labelCol": self.labelCol}
        return self.model_copy(update={name: spelt(value) for name, value in named.items()})

    def for_file(self) -> dict[str, Any]:
        """What a model file says of its settings: those that shaped its trees."""
        method = self.pruning()
        # In the order of declaration, whether or not `prune` was given.
        values = self.model_copy(update={"prune": method}).model_dump(
            mode="json", exclude_none=True
        )
        unused = {name for name, needed in METHOD_OF.items() if needed != method}
        values = {name: value for name, value in values.items() if name not in unused}
        return {
            name: value
            for name, value in values.items()
            if self._extra(name)["shapes_tree"] and self.applies(name, self.algorithm, self.task)
        }

    @property
    def label_names(self) -> list[str]:
        return self.labelCols or [self.labelCol]

    @property
    def keeps_weightless(self) -> bool:
        """Whether rows of weight 0 count as rows."""
        return False

    @property
    def grows_forest(self) -> bool:
        return self.algorithm == "forest"

    @property
    def draws_bags(self) -> bool:
        return self.grows_forest and (self.bootstrap or self.subsamplingRate < 1)

    @property
    def chooses_held_rows(self) -> bool:
        return bool(self.validationIndicatorCol or self.validationFraction)

    def pruning(self, rows: float = math.inf) -> str:
        """The method for a table of so many rows. A method's own parameter implies it."""
        given = self.given()
        implied = [method for name, method in METHOD_OF.items() if name in given]
        usual = {"cart": "auto", "c45": "error-based"}.get(self.algorithm, "none")
        method: str = self.prune or [*implied, usual][0]
        too_small = rows < _TOO_FEW_TO_HOLD_OUT and not self.chooses_held_rows
        return "none" if method == "auto" and too_small else method

    def holds_out(self, rows: float = math.inf) -> bool:
        tuned = self.ccpAlpha is None and self.criticalValue is None
        methods = ("auto", "reduced-error", "cost-complexity", "critical-value")
        return self.validateSplits or (tuned and self.pruning(rows) in methods)

    def draws_rows(self, rows: float) -> bool:
        return self.draws_bags or (self.holds_out(rows) and not self.validationIndicatorCol)

    def drawn_features(self, width: int) -> int:
        """How many of the features each node chooses among."""
        wanted = self.featureSubsetStrategy if self.grows_forest else self.maxFeatures
        text = "all" if wanted is None else str(wanted).lower()
        if text == "auto":
            usual = "sqrt" if self.task == "classification" else "onethird"
            text = "all" if self.numTrees == 1 else usual
        named = {"all": width, "sqrt": width**0.5, "log2": math.log2(width), "onethird": width / 3}
        if text in named:
            return max(1, math.ceil(named[text]))
        with contextlib.suppress(ValueError):
            if text.isdigit() and int(text) > 0:
                return min(width, int(text))
            if 0 < float(text) <= 1:
                return math.ceil(float(text) * width)
        raise DTreeError(
            f"A node cannot draw {wanted!r} features.",
            "Give all, sqrt, log2, onethird, a whole number from 1 up, or a fraction up to 1.0.",
            kind="setting",
        )

    @property
    def whole_rows(self) -> int:
        """Up to so many rows, the bins must come from all of them however wide the table is."""
        return 0

    def declared_label(self, label: Column, present: list[Any]) -> Column:
        """The label, with any classes that these settings declare beyond those `present`."""
        return label

    @classmethod
    def _extra(cls, name: str) -> Any:
        return cls.model_fields[name].json_schema_extra

    @pydantic.field_validator("algorithm", "task", "impurity", "prune", "splitter", mode="before")
    @classmethod
    def _ignore_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @pydantic.model_validator(mode="after")
    def _check_together(self) -> Self:
        consistency.check(self)
        return self
