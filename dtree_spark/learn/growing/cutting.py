"""Grows a tree once for several models: a shallower tree is a cut of a deeper one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from dtree_spark.data.draws import Draw
from dtree_spark.learn.growing.trainer import Trainer
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.tree import Tree

type Grown = dict[Hashable, tuple[float, Tree]]  # each tree with the depth that it was allowed


def family(params: GrowerParams) -> Hashable:
    """Equal for the parameters of one table that choose the same splits, down to any depth."""
    return tuple(
        _hashable(getattr(params, each.name))
        for each in fields(params)
        if each.name not in ("bins", "max_depth")
    )


@dataclass(frozen=True)
class CuttingTrainer(Trainer):
    """Grows only the trees that `grown` lacks, so the deepest model should come first."""

    grown: Grown = field(kw_only=True)

    @staticmethod
    def around(trainer: Trainer, grown: Grown) -> CuttingTrainer:
        parts = {each.name: getattr(trainer, each.name) for each in fields(Trainer)}
        return CuttingTrainer(**parts, grown=grown)

    def grow(self, draws: Sequence[Draw], first: int = 0, same_seed: bool = False) -> list[Tree]:
        depth, kin = self.params.max_depth, family(self.params)
        numbers = [first + at * (not same_seed) for at in range(len(draws))]
        keys = [(kin, draw, number) for draw, number in zip(draws, numbers, strict=True)]
        lacking = [at for at, key in enumerate(keys) if self.grown.get(key, (-1,))[0] < depth]
        if lacking:
            run = slice(lacking[0], lacking[-1] + 1)
            trees = super().grow(draws[run], numbers[run.start], same_seed)
            self.grown.update(zip(keys[run], ((depth, tree) for tree in trees), strict=True))
        trees = [self.grown[key][1] for key in keys]
        return [tree.cut(tree.depths() >= depth).subtree() for tree in trees]


def _hashable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if is_dataclass(value):
        return type(value), *(_hashable(getattr(value, each.name)) for each in fields(value))
    if isinstance(value, tuple | list):  # criteria are tuples that differ only in their type
        return type(value), *map(_hashable, value)
    return value
