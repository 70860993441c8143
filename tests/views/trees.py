"""Models built by hand or at random, so that the views are tested apart from the learner."""

import datetime as dt
import math
import random
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa

from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.saving.file import dumps, loads
from dtree_spark.model.tree import BLEND, STOP, Tree
from dtree_spark.predictor import Predictor

YES_NO = Column("y", "string", ("no", "yes"))


def split(feature, test, *children, missing=STOP, otherwise=STOP, saw=False):
    """`test` is a threshold or {code: branch}. A leaf is its class weights, or (weight, mean)."""
    return locals()


def grow(root, regression=False):
    specs, listed = [root], []
    for spec in specs:
        specs += spec["children"] if isinstance(spec, dict) else ()
    width = len(specs[-1]) - regression
    tree, next_child = Tree.leaves(len(specs), width), 1
    for node, spec in enumerate(specs):
        if not isinstance(spec, dict):
            tree.weight[node] = spec[0] if regression else sum(spec)
            tree.stats[node] = spec[regression:]
            continue
        tree.feature[node], tree.gain[node] = spec["feature"], 0.1
        tree.first_child[node], tree.child_count[node] = next_child, len(spec["children"])
        next_child += len(spec["children"])
        tree.missing[node], tree.otherwise[node] = spec["missing"], spec["otherwise"]
        tree.saw_missing[node] = spec["saw"]
        if isinstance(spec["test"], dict):
            tree.first_listed[node], tree.listed_count[node] = len(listed), len(spec["test"])
            listed += sorted(spec["test"].items())
        else:
            tree.threshold[node] = spec["test"]
    for node in np.flatnonzero(tree.feature >= 0)[::-1]:
        below = slice(tree.first_child[node], tree.first_child[node] + tree.child_count[node])
        tree.weight[node] = tree.weight[below].sum()
        shares = tree.weight[below, None] / tree.weight[node] if regression else 1
        tree.stats[node] = (tree.stats[below] * shares).sum(axis=0)
    tree.rows[:] = np.ceil(tree.weight)
    codes, branches = np.array(listed, np.int32).reshape(-1, 2).T.copy()
    means = {"values": tree.stats, "stats": tree.values} if regression else {}
    return Tree(**vars(tree) | means | {"listed": codes, "listed_branch": branches})


def predictor(features, *roots, label=YES_NO, algorithm="cart", thresholds=None, **rest):
    """Passed through the model file, whose checks reject a tree that was built wrongly."""
    rest["decision"] = Decision(thresholds, tie_slack=1e-6 * (algorithm == "c45"))
    labels = label if type(label) is tuple else (label,)
    trees = tuple(grow(root, labels[0].categories is None) for root in roots)
    return Predictor(loads(dumps(Model(algorithm, tuple(features), labels, trees, **rest)), "test"))


def chain(depth):
    """x = 1 to depth + 1, labelled by parity."""
    node = (depth % 2, 1 - depth % 2)
    for x in range(depth, 0, -1):
        node = split(0, x + 0.5, (1 - x % 2, x % 2), node, missing=1)
    return predictor([Column("x")], node)


def weather():
    features = [
        Column("outlook", "string", ("foggy", "overcast", "rainy", "sunny")),
        Column("humidity"),
        Column("windy", "boolean", (False, True)),
    ]
    rainy = split(2, {1: 0, 2: 1}, (0, 3), (2, 0))
    sunny = split(1, 77.5, (0, 2), (3, 1), missing=1)
    root = split(0, {2: 0, 3: 1, 4: 2}, (0, 4), rainy, sunny)
    return predictor(features, root, label=Column("play", "string", ("no", "yes")), algorithm="id3")


def missing_is_the_signal():
    return predictor([Column("x")], split(0, math.inf, (3, 0), (0, 3), missing=1, saw=True))


def _times(*texts):
    return [dt.datetime.fromisoformat(text) for text in texts]


AWKWARD = (
    "it's",
    'say "hi"',
    "back\\slash\\",
    "<b>&amp;</b>",
    "a.b",
    "`tick`",
    "=1+1",
    "${env:HOME}",
)
AWKWARD += (
    "</script><script>document.title='x'</script>",
    "\\N ]]>",
    "青绿",
    "a, b",
    "two\nlines",
    "",
)
_CLOSE = [1.0, math.nextafter(1, 2), 0.0, 3e-9, 1700000001.0, 1700000002.0, 1.5e308, 1.7e308]
_CLOCK = _times(
    "1969-12-31 23:59:59.5", "2024-03-31 00:59:59.9996", "2024-03-31 01:00", "9000-01-01"
)
_CLOCK += _times("2024-03-31 01:00:00.000001", "9000-01-01 00:00:00.000017")
_ZONED = [time.replace(tzinfo=dt.UTC) for time in _CLOCK]
_DAYS = [dt.date(1969, 12, 31), dt.date(2024, 2, 28), dt.date(2024, 2, 29), dt.date(2025, 1, 1)]
_MONEY = [Decimal(text) for text in ("-1.10", "0.30", "19.99", "123456789012345678.91")]
# Each column, and the values that rows have in it. A category's last value is unseen.
COLUMNS = {
    Column("unit.price"): [*_CLOSE, -math.inf, math.inf, -0.1, 0.1, 0.2, 5e-324, 1e-300],
    Column('it\'s `a` "f"', "float"): [float(np.float32(x)) for x in (0.1, 0.2, 1, 1.0000001)],
    Column("=big\\", "bigint"): [-5, 0, 7, 2**53, 2**53 + 1, 2**53 + 2, 2**62 + 1],
    Column("money", "decimal(22,2)"): _MONEY,
    Column("day", "date"): _DAYS,
    Column("at", "timestamp", zone="Europe/Oslo"): _ZONED,
    Column("clock", "timestamp_ntz"): _CLOCK,
    Column("<shop>", "string", AWKWARD): [*AWKWARD, "IT'S"],
    Column("select", "boolean", (False, True)): [False, True],
    Column("code", "int", (-1, 7, 30)): [-1, 7, 30, 8],
    Column("level", "double", (0.1, 2.0)): [0.1, 2.0, 2.5],
    Column("holiday", "date", tuple(_DAYS[:3])): _DAYS,
    Column("slot", "timestamp", tuple(_ZONED[:3]), zone="UTC"): _ZONED[:4],
    Column("price band", "decimal(22,2)", tuple(_MONEY[:3])): _MONEY,
    Column("raw", "binary", (b"\x00'", b"a")): [b"\x00'", b"a", b"b"],
}


def random_rows(count, seed=0):
    rng = random.Random(seed)
    table = {}
    for column, values in COLUMNS.items():
        blanks = [None, math.nan] if column.type in ("float", "double") else [None]
        table[column.name] = pa.array(rng.choices(values + blanks, k=count), column.arrow_type)
    return pa.table(table)


def random_model(seed, algorithm="cart", depth=4, trees=1, label=None, columns=COLUMNS, **rest):
    """Every kind of test that the algorithm can make, on every type of column."""
    rng = random.Random(seed)
    label = label or Column("y", "string", AWKWARD[:3])
    features = list(columns)

    def node(left):
        if left == 0 or (left < depth - 1 and rng.random() < 0.1):
            if label.categories is None:
                return rng.randint(1, 9), rng.gauss(0, 100)
            weights = [rng.randint(0, 3) for _ in label.categories]
            weights[rng.randrange(len(weights))] += 1
            return weights
        feature = rng.randrange(len(features))
        column, ways, otherwise = features[feature], 2, STOP
        missing = BLEND if algorithm == "c45" else rng.randrange(2)
        if column.categories is None:
            low, high = sorted(map(column.encode_one, rng.sample(columns[column], 2)))
            test = rng.choice([low, low, low / 2 + high / 2, math.inf])
            if math.isnan(test) or (test == math.inf and algorithm == "c45"):
                test = low
            missing = 1 if test == math.inf and algorithm != "c45" else missing
        else:
            codes = range(1, len(column.categories) + 1)
            codes = sorted(rng.sample(codes, rng.randint(1, min(4, len(codes)))))
            if algorithm in ("id3", "c45"):
                test, ways = {code: way for way, code in enumerate(codes)}, len(codes)
                if algorithm == "id3":
                    missing = rng.choice([STOP, ways])
                    ways += missing != STOP
            elif rng.random() < 0.15:
                test, otherwise = {}, 1 - missing
            else:
                otherwise = rng.randrange(2) if algorithm == "mllib" else missing
                test = dict.fromkeys(codes, 1 - otherwise)
        children = [node(left - 1) for _ in range(ways)]
        saw = rng.random() < 0.5
        return split(feature, test, *children, missing=missing, otherwise=otherwise, saw=saw)

    roots = [node(depth) for _ in range(trees)]
    return predictor(features, *roots, label=label, algorithm=algorithm, **rest)


def balanced(depth, features=10, seed=0):
    """A full binary tree with 2 ** depth leaves."""
    rng = random.Random(seed)

    def node(left, bounds):
        if left == 0:
            return rng.randint(0, 9), rng.randint(1, 9)
        feature = rng.randrange(features)
        low, high = bounds.get(feature, (0, 1))
        cut = low + (high - low) * rng.uniform(0.3, 0.7)
        below = (node(left - 1, bounds | {feature: side}) for side in ((low, cut), (cut, high)))
        return split(feature, cut, *below, missing=rng.randrange(2))

    return predictor([Column(f"x{place}") for place in range(features)], node(depth, {}))


def summed(link, base, count, label=None, weights=None, thresholds=None, **rest):
    """The leaf values are of the order of 100 times the weights."""
    model = random_model(len(base), "boosting", 2, trees=count, label=Column("y"), **rest).model
    aggregation = Aggregation("sum", weights and (weights,) * count, base, link)
    model = replace(model, labels=(label or model.labels[0],), aggregation=aggregation)
    return Predictor(model.with_thresholds(thresholds))
