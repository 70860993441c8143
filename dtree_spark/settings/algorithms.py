"""One record for each algorithm. Nothing else tells algorithms apart by name."""

from dataclasses import dataclass, field, replace
from typing import Any

from dtree_spark.settings.pruning import PRUNING_PARAMETERS

_CLASSES = ("classification",)
_TREE = frozenset({"maxLeafNodes", *PRUNING_PARAMETERS})
_FOREST = {"numTrees", "featureSubsetStrategy", "subsamplingRate", "bootstrap"}
_BOOSTING = {
    "numTrees", "stepSize", "regParam", "loss", "quantile", "subsamplingRate",
    "featureSubsetStrategy", "earlyStoppingRounds", "validationFraction", "validationIndicatorCol",
    "monotoneConstraints",
}  # fmt: skip


@dataclass(frozen=True)
class Algorithm:
    name: str
    title: str
    # As "module:function", since the learner lies above the settings: (Trainer, Draw) -> Trained.
    fit: str = "dtree_spark.learn.single_tree:fit"
    tasks: tuple[str, ...] = ("classification", "regression")
    parameters: frozenset[str] = frozenset()  # beyond those that every algorithm takes
    defaults: dict[str, Any] = field(default_factory=dict)  # for settings that are not given
    multiway: bool = False  # a branch for each category
    integer_categories: int = 0  # integers of up to so many values are categories, and bands too
    like_j48: bool = False  # gain ratio, rows divided at gaps, and J48's tolerances and printing
    like_mllib: bool = False  # MLlib's bins, candidates and arithmetic
    bagged: bool = False  # each tree draws its rows
    boosted: bool = False  # each tree depends on those before it
    by_gradients: bool = False  # its trees fit the gradients of a loss, and are summed


_RECORDS = [
    Algorithm(
        "cart",
        "CART",
        parameters=_TREE - {"subtreeRaising"}
        | {"labelCols", "impurity", "maxFeatures", "splitter", "monotoneConstraints"},
        defaults={"prune": "auto"},
    ),
    Algorithm(
        "id3",
        "ID3",
        tasks=_CLASSES,
        parameters=_TREE - {"subtreeRaising"},
        defaults={"impurity": "entropy"},
        multiway=True,
        integer_categories=32,
    ),
    Algorithm(
        "c45",
        "C4.5",
        tasks=_CLASSES,
        parameters=_TREE,
        defaults={"impurity": "entropy", "prune": "error-based", "minInstancesPerNode": 2},
        multiway=True,
        like_j48=True,
    ),
    Algorithm(
        "rules",
        "Rule set",
        "dtree_spark.learn.ensembles.rule_sets.fit:fit",
        tasks=_CLASSES,
        parameters=frozenset({"confidenceFactor", "subtreeRaising"}),
        defaults={"impurity": "entropy", "prune": "error-based", "minInstancesPerNode": 2},
        multiway=True,
        like_j48=True,
    ),
    Algorithm(
        "forest",
        "Forest",
        "dtree_spark.learn.ensembles.forest:fit",
        parameters=frozenset(
            {"impurity", "maxLeafNodes", "splitter", "monotoneConstraints", *_FOREST}
        ),
        defaults={"numTrees": 100},
        bagged=True,
    ),
    Algorithm(
        "adaboost",
        "AdaBoost",
        "dtree_spark.learn.ensembles.adaboost:fit",
        tasks=_CLASSES,
        parameters=frozenset({"impurity", "numTrees", "stepSize"}),
        defaults={"numTrees": 50, "maxDepth": 1},
        boosted=True,
    ),
    Algorithm(
        "boosting",
        "Gradient boosting",
        "dtree_spark.learn.ensembles.boosting:fit",
        parameters=frozenset(_BOOSTING),
        defaults={"stepSize": 0.1, "maxDepth": 6, "maxBins": 255},
        boosted=True,
        by_gradients=True,
    ),
]
ALGORITHMS = {record.name: record for record in _RECORDS}
SPECIFIC_PARAMETERS = frozenset().union(*(record.parameters for record in _RECORDS))

# The drop-ins, which no setting names.
MLLIB_TREE = Algorithm("mllib", "MLlib", parameters=SPECIFIC_PARAMETERS, like_mllib=True)
MLLIB_FOREST = replace(
    ALGORITHMS["forest"], name="mllib", parameters=SPECIFIC_PARAMETERS, like_mllib=True
)
MLLIB_BOOSTING = replace(
    MLLIB_TREE,
    fit="dtree_spark.learn.ensembles.mllib_boosting:fit",
    boosted=True,
    by_gradients=True,
)


def find_algorithm(name: str) -> Algorithm:
    """A model's file may name one that a later release added."""
    known = ALGORITHMS | {MLLIB_TREE.name: MLLIB_TREE}
    return known.get(name) or Algorithm(name, name)
