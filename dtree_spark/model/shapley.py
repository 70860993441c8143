"""One tree's path-dependent SHAP values, by Gauss-Legendre quadrature.

A known feature follows the row, and an unknown one averages the branches by their cover. For each
feature on the way to a leaf, let z be the share of the cover that takes its branches, o the share
of the row that does, and f(t) = t o + (1 - t) z. The leaf gives a feature

    value * integral from 0 to 1 of (o - z) / f(t) * the product of every f(t),

whose integrand is a polynomial, so a few points are exact (as in Quadrature-TreeSHAP). Unlike
TreeSHAP's recurrences, this does not drift on deep paths. The leaves below a branch share its
factor, so each branch is visited once, for a tile of rows at a time.

A row that stops at a split takes one more branch, which has no cover and the node's own value.
"""

import functools
from typing import NamedTuple

import numpy as np

from dtree_spark.common.jit import helper, kernel, read_only
from dtree_spark.model.matrix import FeatureMatrix, cell
from dtree_spark.model.router import Splits, find_branch
from dtree_spark.model.tree import BLEND, STOP

_TILE = 128
_PATH_CELLS = 1 << 20  # a deep path gets fewer rows at once
_TINY = 1e-300  # keeps 1 / f finite where neither the row nor any cover goes


class Game(NamedTuple):
    """A tree as a game whose players are the features."""

    splits: Splits
    values: np.ndarray  # [node, column]
    shares: np.ndarray  # each node's part of its parent's cover
    # The heaviest leaf's values. All count from these, or a large offset would cost digits.
    origin: np.ndarray
    expected: np.ndarray  # by column
    depth: int

    @staticmethod
    def of(splits: Splits, values: np.ndarray) -> Game:
        shares, reach, depths = np.zeros((3, len(values)))
        _spread_cover(splits, shares, reach, depths)
        reach[splits.feature >= 0] = 0
        origin = values[reach.argmax()]
        expected = origin + reach @ (values - origin)
        return Game(
            splits, read_only(values), shares, read_only(origin), expected, int(depths.max())
        )

    def add_contributions(
        self,
        cells: FeatureMatrix,
        rows: np.ndarray,
        columns: np.ndarray,
        players: np.ndarray,
        amounts: np.ndarray,
    ) -> None:
        """Add to `amounts` [player, row] each row's contributions to its column of the values.

        `players` are columns of the cells, ascending, among them all that the tree splits on.
        """
        if not self.depth or not len(rows):
            return
        places = players.searchsorted(self.splits.feature)
        distinct = np.count_nonzero(np.bincount(places[self.splits.feature >= 0]))
        path = _Path.of(self.depth, min(self.depth, int(distinct)), len(rows))
        cells = cells._replace(values=read_only(cells.values))
        _walk(self, path, cells, rows, columns, places, amounts)


class _Path(NamedTuple):
    """The way from the root to the present node, by depth. Depth 0 holds a neutral branch."""

    points: np.ndarray
    point_weights: np.ndarray
    node: np.ndarray
    way: np.ndarray  # the node's branch that is being visited
    earlier: np.ndarray  # the depth that the last split on the node's feature led to, or 0
    cover: np.ndarray  # z
    row_ways: np.ndarray  # [depth, row]: what the router says at the node
    taken: np.ndarray  # [depth, row]: o
    value: np.ndarray  # [row]: of the present leaf
    # Each of these is [depth, point, row].
    inverse: np.ndarray  # 1 / f
    product: np.ndarray  # of every feature's f so far
    below: np.ndarray  # the sum of value times product, over the leaves that have been visited

    @staticmethod
    def of(depth: int, features: int, rows: int) -> _Path:
        points, weights = _quadrature((features + 1) // 2)
        slots = depth + 1
        tile = max(1, min(rows, _TILE, _PATH_CELLS // (slots * len(points))))
        node, way, earlier = np.zeros((3, slots), np.int64)
        by_row = np.zeros((slots, tile), np.int64), np.ones((slots, tile)), np.zeros(tile)
        inverse, product, below = np.ones((3, slots, len(points), tile))
        return _Path(
            points, weights, node, way, earlier, np.ones(slots), *by_row, inverse, product, below
        )


@functools.cache
def _quadrature(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points from 0 to 1, and their weights."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


@kernel
def _spread_cover(
    splits: Splits, shares: np.ndarray, reach: np.ndarray, depths: np.ndarray
) -> None:
    reach[0] = 1
    for node in range(len(shares)):
        first, count, total = splits.first_child[node], splits.child_count[node], 0.0
        for child in range(first, first + count):
            total += splits.weight[child]
        for child in range(first, first + count):
            shares[child] = splits.weight[child] / total if total > 0 else 1 / count
            reach[child] = reach[node] * shares[child]
            depths[child] = depths[node] + 1


@kernel
def _walk(
    game: Game,
    path: _Path,
    cells: FeatureMatrix,
    rows: np.ndarray,
    columns: np.ndarray,
    places: np.ndarray,
    amounts: np.ndarray,
) -> None:
    splits, tile = game.splits, path.taken.shape[1]
    for start in range(0, len(rows), tile):
        stop = min(start + tile, len(rows))
        own, depth = rows[start:stop], 0
        _open(splits, path, 0, 0, cells, own)
        while True:
            node, way = path.node[depth], path.way[depth]
            if way < splits.child_count[node]:
                child = node if way == STOP else splits.first_child[node] + way
                _enter(path, depth, 0.0 if way == STOP else game.shares[child], len(own))
                if way != STOP and splits.feature[child] >= 0:
                    depth += 1
                    _open(splits, path, depth, child, cells, own)
                    continue
                _end(game, path, depth + 1, child, columns[start:stop])
            elif depth == 0:
                break
            else:
                depth -= 1
            _leave(path, depth, amounts[places[path.node[depth]], start:stop])
            path.way[depth] += 1


@helper
def _open(
    splits: Splits, path: _Path, depth: int, node: int, cells: FeatureMatrix, rows: np.ndarray
) -> None:
    feature, stops = splits.feature[node], False
    for row in range(len(rows)):
        way = find_branch(splits, np.uint32(node), cell(cells, rows[row], feature), np.nan)
        path.row_ways[depth, row] = way
        stops |= way == STOP
    earlier = depth
    while earlier > 0 and splits.feature[path.node[earlier - 1]] != feature:
        earlier -= 1
    path.node[depth], path.way[depth], path.earlier[depth] = node, STOP if stops else 0, earlier
    path.below[depth] = 0.0


@helper
def _enter(path: _Path, depth: int, share: float, count: int) -> None:
    """Go down the present branch. Its f takes the place of its feature's earlier one."""
    earlier, way = path.earlier[depth], path.way[depth]
    cover = path.cover[depth + 1] = path.cover[earlier] * share
    row_ways, before, taken = path.row_ways[depth], path.taken[earlier], path.taken[depth + 1]
    for row in range(count):
        taken[row] = before[row] * ((row_ways[row] == way) + (row_ways[row] == BLEND) * share)
    for at in range(len(path.points)):
        point, rest = path.points[at], (1 - path.points[at]) * cover
        replaced, inverse = path.inverse[earlier, at], path.inverse[depth + 1, at]
        above, product = path.product[depth, at], path.product[depth + 1, at]
        for row in range(count):
            factor = point * taken[row] + rest
            inverse[row] = 1 / (factor + _TINY)
            product[row] = above[row] * (factor * replaced[row])


@helper
def _end(game: Game, path: _Path, depth: int, node: int, columns: np.ndarray) -> None:
    """At a leaf, or where rows stop."""
    for row in range(len(columns)):
        column = np.uint64(columns[row])
        path.value[row] = game.values[node, column] - game.origin[column]
    for at in range(len(path.points)):
        below, product = path.below[depth, at], path.product[depth, at]
        for row in range(len(columns)):
            below[row] = path.value[row] * product[row]


@helper
def _leave(path: _Path, depth: int, amounts: np.ndarray) -> None:
    """Credit the branch with the leaves below, less what the feature's earlier branch will get."""
    earlier = path.earlier[depth]
    taken, cover = path.taken[depth + 1], path.cover[depth + 1]
    taken_before, cover_before = path.taken[earlier], path.cover[earlier]
    for at in range(len(path.points)):
        inverse, inverse_before = path.inverse[depth + 1, at], path.inverse[earlier, at]
        weight, below, total = (
            path.point_weights[at],
            path.below[depth + 1, at],
            path.below[depth, at],
        )
        for row in range(len(amounts)):
            now = (taken[row] - cover) * inverse[row]
            before = (taken_before[row] - cover_before) * inverse_before[row]
            amounts[row] += weight * below[row] * (now - before)
        for row in range(len(amounts)):
            total[row] += below[row]
