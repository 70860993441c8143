"""A large ensemble in the form in which it travels to executors and waits there."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree

_WORTH_PACKING = 32 << 20  # bytes


class PackedTrees(Sequence[Tree]):
    """Compressed trees, each opened anew when it is asked for. They serve for scoring only."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._packed = [self._pack(tree) for tree in trees]

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, index: Any) -> Any:
        content, size = self._packed[index]
        return pickle.loads(pa.decompress(content, size, "zstd"))

    @staticmethod
    def _pack(tree: Tree) -> tuple[bytes, int]:
        unused = {
            name: np.empty(0) for name in ("rows", "impurity", "gain", "saw_missing", "counts")
        }
        content = pickle.dumps(replace(tree, **unused), protocol=5)
        return pa.compress(content, "zstd", asbytes=True), len(content)


def for_executors(model: Model) -> Model:
    if len(model.trees) == 1 or sum(tree.nbytes for tree in model.trees) < _WORTH_PACKING:
        return model
    packed = replace(model, trees=PackedTrees(model.trees))
    vars(packed).update(used_features=model.used_features, blends=model.blends)  # cached
    return packed
