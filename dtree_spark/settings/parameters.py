"""Every training parameter, declared once.

The estimators' parameters, the command's flags, the TOML keys and docs/parameters.md all derive
from `Settings`.
"""

import contextlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self

import pydantic

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.settings import consistency
from dtree_spark.settings.algorithms import ALGORITHMS, SPECIFIC_PARAMETERS, Algorithm
from dtree_spark.settings.costs import checked_costs
from dtree_spark.settings.criteria import CRITERIA
from dtree_spark.settings.losses import LOSSES, losses_for
from dtree_spark.settings.pruning import METHOD_OF, PRUNING_METHODS, PruningMethod

GAIN_SETTINGS = (
    "labelCol", "featureCols", "dropCols", "categoricalCols", "featuresCol",
    "categoricalFeaturesInfo", "weightCol", "maxBins", "localMemoryInMB"
)  # fmt: skip
# Settings that differ only in these share a binned table. Any other is taken to change it.
_AFTER_BINNING = {
    "classWeight", "thresholds", "impurity", "maxDepth", "minInstancesPerNode", "minInfoGain",
    "minInstancesPerSplit", "minWeightFractionPerNode", "minPurity", "maxLeafNodes", "maxFeatures",
    "splitter", "prune", "validateSplits", "validationFraction", *METHOD_OF, "pruneTree",
    "numTrees", "featureSubsetStrategy", "subsamplingRate", "bootstrap", "stepSize",
    "maxMemoryInMB", "regParam", "loss", "quantile", "earlyStoppingRounds", "costs",
}  # fmt: skip
_TOO_FEW_TO_HOLD_OUT = 100
_TOO_FEW_TO_STOP_EARLY = 10_000
_USUAL_PATIENCE = 20
if TYPE_CHECKING:
    _Algorithm = str
    _Criterion = str
    _Pruning = str
    _Loss = str
else:
    _Algorithm, _Criterion = Literal[*ALGORITHMS], Literal[*CRITERIA]
    _Pruning, _Loss = Literal[*PRUNING_METHODS], Literal[*LOSSES]

# The parameters of what `transform` adds, each with its default and its description.
OUTPUT_COLUMNS: dict[str, tuple[Any, str]] = {
    "predictionCol": ("prediction", "The output column of predictions. Empty for none."),
    "probabilityCol": ("probability", "The output column of class probabilities. Empty for none."),
    "rawPredictionCol": (
        "rawPrediction",
        "The probabilities again, for MLlib's evaluators and OneVsRest. Empty for none.",
    ),
    "leafCol": ("", "An output column for the id of the node at which a row ends."),
    "ruleCol": ("", "An output column for the splits that lead to that node, as text."),
    "contributionsCol": ("", "An output column for each feature's SHAP value, as a map."),
    "reasonsCol": ("", "An output column for the strongest of those contributions, as texts."),
    "numReasons": (3, "The most reasons for a row."),
}


def parameter(
    default: Any, description: str, task: str = "", shapes_tree: bool = True, **limits: Any
) -> Any:
    """`task` is the one that it applies to, if not both. The records say which algorithms."""
    extra: dict[str, Any] = {"task": task, "shapes_tree": shapes_tree}
    return pydantic.Field(default, description=description, json_schema_extra=extra, **limits)


class Settings(pydantic.BaseModel):
    """None stands for a default that depends on the algorithm or on the table."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    algorithm: _Algorithm = parameter("cart", "The kind of model.")
    task: Literal["classification", "regression"] = parameter(
        "classification", "Whether the label is a class or a number."
    )

    labelCol: str = parameter("label", "The column to predict. Rows without it are left out.")
    labelCols: list[str] | None = parameter(
        None, "Several columns to predict with one tree, instead of labelCol.", min_length=1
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
    costs: dict[Any, dict[Any, float]] | None = parameter(
        None,
        "As {actual: {predicted: cost}}; an error that is not listed costs 1. The class of least "
        "expected cost is predicted.",
        "classification",
        title="ACTUAL:PREDICTED=COST ...",
    )

    impurity: _Criterion | None = parameter(
        None, "What a split reduces. Default: gini, or variance for regression."
    )
    maxDepth: int | None = parameter(
        None, "The most splits on a path. Default: no cap (AdaBoost: 1; boosting: 6).", ge=0
    )
    maxBins: int | None = parameter(
        None,
        "The most bins of an ordered column. Default: 255 for boosting or above 100,000 rows, "
        "else 65,535.",
        ge=2,
        le=65_535,
    )
    minInstancesPerNode: int | None = parameter(
        None,
        "The fewest rows in a branch. Default: one per million rows (forests: ten), "
        "at least 1 (C4.5: 2). For boosting, one per hundred rows, up to 20.",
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
    maxLeafNodes: int | None = parameter(None, "The most leaves; the best splits come first.", ge=2)
    maxFeatures: int | float | str | None = parameter(
        None, "How many features each node draws: a number, a fraction, sqrt, log2 or onethird."
    )
    splitter: Literal["best", "random"] = parameter(
        "best", "Whether each feature offers its best cut or a random one."
    )
    monotoneConstraints: dict[str, Literal[-1, 0, 1]] | None = parameter(
        None,
        "As {feature: 1} if the prediction may only rise with it, or -1 if it may only fall. With "
        "two classes, that is the second's probability.",
    )

    prune: _Pruning | None = parameter(
        None,
        "How the tree is cut back. Default: auto for CART, error-based for C4.5, none for ID3.",
    )
    confidenceFactor: float = parameter(
        0.25, "For error-based pruning; lower prunes more.", "classification", ge=1e-6, le=0.5
    )
    subtreeRaising: bool = parameter(
        True, "Whether error-based pruning may put a node's largest branch in its place."
    )
    ccpAlpha: float | None = parameter(
        None,
        "For cost-complexity pruning, the price of a leaf. Default: chosen on held-out rows.",
        ge=0,
    )
    criticalValue: float | None = parameter(
        None,
        "For critical-value pruning, the gain to exceed. Default: chosen on held-out rows.",
        ge=0,
    )
    prunedLeaves: int | None = parameter(None, "For optimal pruning, the most leaves.", ge=1)
    validateSplits: bool = parameter(
        False, "Refuse each split that does not lower the error on held-out rows."
    )
    validationFraction: float | None = parameter(
        None, "The share of the rows to hold out for pruning or early stopping.", gt=0, lt=1
    )
    validationIndicatorCol: str | None = parameter(
        None, "A boolean column that marks the rows to hold out for pruning or early stopping."
    )
    groupCol: str | None = parameter(
        None, "Rows that agree in this column stay together in folds, held-out rows and bags."
    )

    numTrees: int | None = parameter(
        None,
        "The trees of a forest, or the most rounds. Default: 100, but 50 for AdaBoost and 500 for "
        "boosting that stops early.",
        ge=1,
        le=100_000,
    )
    featureSubsetStrategy: int | float | str = parameter(
        "auto",
        "How many features each node draws: all, sqrt, log2, onethird, a number or a fraction. "
        "In a forest, auto is sqrt for classes, onethird for regression and all for one tree. In "
        "boosting it is half.",
    )
    subsamplingRate: float = parameter(
        1.0, "The rows that each tree draws, as a share of the table.", gt=0, le=1
    )
    bootstrap: bool = parameter(True, "Whether a tree may draw a row more than once.")
    stepSize: float = parameter(
        1.0, "The learning rate, a factor on each round's part. Boosting: 0.1.", gt=0, le=10
    )
    regParam: float = parameter(1.0, "The L2 penalty on leaf values.", ge=0)
    loss: _Loss | None = parameter(
        None, "What boosting reduces. Default: log, or squared for regression."
    )
    quantile: float | None = parameter(
        None, "For the quantile loss, which one to predict. Default: 0.9.", "regression", gt=0, lt=1
    )
    earlyStoppingRounds: int | None = parameter(
        None,
        "Stop after so many rounds without a lower held-out loss, and keep the best. 0 never "
        "stops. Default: 20 above 10,000 rows or if rows are held out, else 0.",
        ge=0,
    )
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
            # Of a union's errors, the one that got furthest into the value says most.
            errors = failure.errors()
            own = (each for each in errors if each["loc"][:1] == errors[0]["loc"][:1])
            error = max(own, key=lambda each: len(each["loc"]))
        if isinstance(cause := error.get("ctx", {}).get("error"), DTreeError):
            raise cause
        name, wanted = str(error["loc"][0]), error["msg"].removeprefix("Input should be ")
        remedy = f"Make it {wanted}." if wanted != error["msg"] else f"{wanted}: correct it."
        raise DTreeError(
            f"{name} cannot be {values[name]!r}.", remedy, value=values[name], kind="setting"
        )

    @classmethod
    def applies(cls, name: str, algorithm: Algorithm, task: str) -> bool:
        fits = name not in SPECIFIC_PARAMETERS or name in algorithm.parameters
        return fits and cls._extra(name)["task"] in ("", task)

    @classmethod
    def only_for(cls, name: str) -> str:
        """The algorithms and the task that a parameter applies to, if not all."""
        takers = [key for key, record in ALGORITHMS.items() if name in record.parameters]
        return ", ".join(filter(None, [*takers, cls._extra(name)["task"]]))

    @classmethod
    def misuse_error(cls, name: str, algorithm: Algorithm, task: str) -> DTreeError:
        problem = f"{name} does not apply to {algorithm.name} {task}, only to {cls.only_for(name)}."
        return DTreeError(problem, "Leave it out.", kind="setting")

    @classmethod
    def declarations(cls) -> dict[str, tuple[Any, str]]:
        """The default and the description of each parameter of the estimators."""
        return {
            name: (field.default, field.description or "")
            for name, field in cls.model_fields.items()
            if name not in ("algorithm", "task")
        }

    @property
    def record(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    def value(self, name: str) -> Any:
        """A setting or, where it is not given, the algorithm's default."""
        own = getattr(self, name)
        is_given = own is not None and name in self.model_fields_set
        return own if is_given else self.record.defaults.get(name, own)

    def given(self) -> dict[str, Any]:
        """The settings that the user has set, even if to their defaults."""
        return self.model_dump(exclude_unset=True)

    def respell(self, spell: Callable[[str], str]) -> Self:
        """With the name of each column passed through `spell`."""
        named = {k: v for k, v in self.given().items() if k.endswith(("Col", "Cols")) and v}
        named |= {} if self.labelCols else {"labelCol": self.labelCol}
        spelt: dict[str, Any] = {
            k: spell(v) if isinstance(v, str) else [*map(spell, v)] for k, v in named.items()
        }
        if self.monotoneConstraints:
            directions = self.monotoneConstraints.items()
            spelt["monotoneConstraints"] = {spell(name): way for name, way in directions}
        return self.model_copy(update=spelt)

    def for_binning(self) -> dict[str, Any]:
        """Those that the binned table and its rows' keys depend on."""
        return self.model_dump(exclude=_AFTER_BINNING)

    def for_file(self) -> dict[str, Any]:
        """What a model file says of its settings: those that shaped its trees."""
        method = self.pruning()
        # In the order of declaration, whether or not `prune` was given.
        implied = {"prune": method.name, "stepSize": self.value("stepSize")}
        if self.record.by_gradients:
            implied |= {name: self.value(name) for name in self.record.defaults}
            implied["loss"] = self.loss_name
        complete = self.model_copy(update=implied)
        return {
            name: value
            for name, value in complete.model_dump(mode="json", exclude_none=True).items()
            if self._extra(name)["shapes_tree"] and self.applies(name, self.record, self.task)
            if METHOD_OF.get(name, method) == method
        }

    @property
    def label_names(self) -> list[str]:
        return self.labelCols or [self.labelCol]

    @property
    def draws_bags(self) -> bool:
        return self.record.bagged and (self.bootstrap or self.subsamplingRate < 1)

    @property
    def loss_name(self) -> str:
        return self.loss or ("quantile" if self.quantile else losses_for(self.task)[0])

    def patience(self, rows: float = math.inf) -> int:
        """The rounds without a lower held-out loss after which boosting stops; 0 for never."""
        if self.earlyStoppingRounds is not None:
            return self.earlyStoppingRounds
        return _USUAL_PATIENCE * (self.chooses_held_rows or rows > _TOO_FEW_TO_STOP_EARLY)

    @property
    def chooses_held_rows(self) -> bool:
        return bool(self.validationIndicatorCol or self.validationFraction)

    def pruning(self, rows: float = math.inf) -> PruningMethod:
        """The method for a table of so many rows. A method's own parameter implies it."""
        implied = [METHOD_OF[name].name for name in METHOD_OF if name in self.model_fields_set]
        method = PRUNING_METHODS[self.prune or [*implied, self.value("prune") or "none"][0]]
        too_small = rows < _TOO_FEW_TO_HOLD_OUT and not self.chooses_held_rows
        return PRUNING_METHODS["none"] if method.guarded and too_small else method

    @property
    def alpha(self) -> float | None:
        """Of a method that prunes by one, if it is given."""
        method = self.pruning()
        return (
            getattr(self, method.parameters[0]) if method.by_alpha and method.parameters else None
        )

    def holds_out(self, rows: float = math.inf) -> bool:
        if self.record.by_gradients:
            return self.chooses_held_rows or self.patience(rows) > 0
        method = self.pruning(rows)
        return self.validateSplits or method.holds_out or (method.by_alpha and self.alpha is None)

    def draws_rows(self, rows: float) -> bool:
        is_sampled = self.draws_bags or self.subsamplingRate < 1
        return is_sampled or (self.holds_out(rows) and not self.validationIndicatorCol)

    def drawn_features(self, width: int) -> int:
        """How many of the features each node chooses among."""
        is_ensemble = self.record.bagged or self.record.by_gradients
        wanted = self.featureSubsetStrategy if is_ensemble else self.maxFeatures
        text = "all" if wanted is None else str(wanted).lower()
        if text == "auto" and self.record.by_gradients:
            text = "0.5"
        elif text == "auto":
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

    def declared_label(self, label: Any, present: list[Any]) -> Any:
        """The label, with any classes that these settings declare beyond those `present`."""
        return label

    @classmethod
    def _extra(cls, name: str) -> Any:
        return cls.model_fields[name].json_schema_extra

    @pydantic.field_validator(
        "algorithm", "task", "impurity", "prune", "splitter", "loss", mode="before"
    )
    @classmethod
    def _ignore_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @pydantic.field_validator("costs", mode="before")
    @classmethod
    def _check_costs(cls, value: Any) -> Any:
        return None if value is None else checked_costs(value)

    @pydantic.model_validator(mode="after")
    def _check_together(self) -> Self:
        consistency.check(self)
        return self
