"""Ordered categories are split at a threshold on their codes, which a model stores as a list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.model.columns import Column
from dtree_spark.model.tree import STOP, Tree


def list_ordered(tree: Tree, features: Sequence[Column]) -> Tree:
    """A value that is no category goes with the missing ones or, in C4.5, stops at the node."""
    if not any(column.ordered for column in features):
        return tree
    arities = np.array([len(c.categories or ()) * c.ordered for c in features] + [0])[tree.feature]
    otherwise = np.where(arities > 0, np.maximum(tree.missing, STOP), tree.otherwise)
    nodes, codes = ragged.owners(arities), ragged.spans(np.ones_like(arities), arities)
    branches = codes > tree.threshold[nodes]
    kept = branches != otherwise[nodes]
    owners = np.append(ragged.owners(tree.listed_count), nodes[kept])
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(tree))
    return replace(
        tree,
        threshold=np.where(arities > 0, np.nan, tree.threshold),
        otherwise=otherwise.astype(np.int32),
        first_listed=ragged.offsets(counts)[:-1],
        listed_count=counts.astype(np.int32),
        listed=np.append(tree.listed, codes[kept])[order].astype(np.int32),
        listed_branch=np.append(tree.listed_branch, branches[kept])[order].astype(np.int32),
    )
