"""Trees as ONNX's TreeEnsemble, whose nodes have two branches and whose leaves hold one number."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from dtree_spark.export.exits import exits, parts
from dtree_spark.export.onnx.graph import INT64, Graph
from dtree_spark.model.tree import BLEND, Tree
from dtree_spark.views.conditions import Condition

# Each condition with what follows it: a leaf's number, or a function that gives further ways.
type Ways = list[tuple[Condition, float | Callable[[], Ways]]]
_UP_TO, _MEMBER = 0, 6


def votes_of(graph: Graph, cells: str, places: dict[int, int], tree: Tree, votes: Any) -> str:
    """[row, column] of what one tree adds. `places` are the features' columns in `cells`."""
    ensemble = _Ensemble(places)
    if (tree.missing == BLEND).any():
        return _blended(graph, cells, ensemble, tree, votes)
    # A leaf feeds one target, so with several columns it holds its row of `votes`.
    is_number = votes.shape[1] == 1
    leaves = (votes[:, 0] if is_number else np.arange(len(tree), dtype=float)).tolist()

    def ways(node: int) -> Ways:
        return [(way, leaves[to] if to == node else below(to)) for way, to in exits(tree, node)]

    def below(node: int) -> Any:
        return leaves[node] if tree.feature[node] < 0 else lambda: ways(node)

    ensemble.add_tree([(Condition(0), below(0))])
    found = ensemble.apply(graph, cells)
    if is_number:
        return found
    return graph.add("GatherND", votes, graph.add("Cast", found, to=INT64))


def _blended(graph: Graph, cells: str, ensemble: _Ensemble, tree: Tree, votes: Any) -> str:
    """Each exit's factor is a small tree, and a leaf's share is the product along its path."""
    found = parts(tree)
    ensemble.add_tree([(Condition(0), 1.0)])  # the root's
    for part in found:
        own = part.condition._replace(takes_missing=False)
        missing = Condition(own.feature, negated=False, takes_missing=True)
        ways: Ways = [(own, 1.0), (_complement(own), 0.0)]
        ways = [way for way in ways if not way[0].takes_no_value]
        ensemble.add_tree([*ways, (missing, part.if_missing)])
    shares = ensemble.apply(graph, cells)
    above = np.array([0, *(part.parent + 1 for part in found)])
    while above.any():  # each step doubles the length of path that is multiplied out
        shares = graph.add("Mul", shares, graph.add("Gather", shares, above, axis=1))
        above = above[above]
    ends = {at: part.end for at, part in enumerate(found, 1) if part.end is not None}
    return graph.add(
        "MatMul", graph.add("Gather", shares, [*ends], axis=1), votes[[*ends.values()]]
    )


def _complement(condition: Condition) -> Condition:
    if condition.above is not None:
        return condition._replace(above=None, up_to=condition.above)
    if condition.up_to < math.inf:
        return condition._replace(above=condition.up_to, up_to=math.inf)
    return condition._replace(negated=not condition.negated)


class _Ensemble:
    """Each tree feeds a target of its own."""

    def __init__(self, places: dict[int, int]) -> None:
        self._places, self._lists = places, defaultdict[str, list[Any]](list)

    def add_tree(self, root: Ways) -> None:
        """Depth first and the true branch first, in which order ONNX's evaluator reads the sets."""
        lists = self._lists
        lists["tree_roots"].append(len(lists["nodes_modes"]))
        if len(root := _resolve(root)) == 1:  # a lone leaf is a node with both branches on it
            root = [(Condition(next(iter(self._places))), root[0][1])] * 2
        waiting: list[tuple[Ways, int, str]] = [(root, -1, "")]
        while waiting:
            ways, parent, side = waiting.pop()
            is_leaf = len(ways := _resolve(ways)) == 1
            number = len(lists["leaf_weights" if is_leaf else "nodes_modes"])
            if side:
                lists[f"nodes_{side}nodeids"][parent] = number
                lists[f"nodes_{side}leafs"][parent] = int(is_leaf)
            if is_leaf:
                lists["leaf_weights"].append(ways[0][1])
                lists["leaf_targetids"].append(len(lists["tree_roots"]) - 1)
            else:
                passing, failing = self._add_node(ways)
                waiting += [(failing, number, "false"), (passing, number, "true")]

    def apply(self, graph: Graph, cells: str) -> str:
        lists: dict[str, Any] = {name: each for name, each in self._lists.items() if each}
        for name in lists.keys() & {"nodes_splits", "leaf_weights", "membership_values"}:
            lists[name] = np.array(lists[name], np.float64)
        lists["nodes_modes"] = np.array(lists["nodes_modes"], np.uint8)
        return graph.add("TreeEnsemble", cells, n_targets=len(lists["tree_roots"]), **lists)

    def _add_node(self, ways: Ways) -> tuple[Ways, Ways]:
        """Gives the ways that pass its test, and the others."""
        ways = sorted(ways, key=lambda way: _rank(way[0]))
        first, mode = ways[0][0], _UP_TO
        if ways[-1][0].takes_no_value:
            count, bound = len(ways) - 1, math.inf
        elif first.negated:
            count, bound = 1, first.up_to
        else:
            count, bound, mode = len(ways) // 2, 0.0, _MEMBER
            codes = sorted(code for condition, _ in ways[:count] for code in condition.codes)
            self._lists["membership_values"] += [*codes, math.nan]
        node = {
            "modes": mode,
            "splits": bound,
            "featureids": self._places[first.feature],
            "missing_value_tracks_true": int(any(way[0].takes_missing for way in ways[:count])),
        } | dict.fromkeys(("truenodeids", "trueleafs", "falsenodeids", "falseleafs"), 0)
        for name, value in node.items():
            self._lists[f"nodes_{name}"].append(value)
        return ways[:count], ways[count:]


def _rank(condition: Condition) -> tuple[bool, ...]:
    """Listed categories or the lower side first, then the rest, and missing values alone last."""
    return condition.takes_no_value, condition.negated, condition.above is not None


def _resolve(ways: Ways) -> Ways:
    """Past the splits that leave no choice."""
    while len(ways) == 1 and callable(ways[0][1]):
        ways = ways[0][1]()
    return ways
