"""Removes from a model the categories that scoring does not need, which may be personal data."""

from dataclasses import replace
from itertools import compress

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.model.columns import Column, spelling_key
from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree

FEW_CATEGORIES = 64  # a used column of so few stays whole, so that the views can name them all


def trim_categories(model: Model) -> Model:
    """The same answers, since a category that no split lists goes where an unseen one does."""
    starts = ragged.offsets(model.arities[:-1])

    def places(tree: Tree) -> np.ndarray:
        return np.repeat(starts[tree.feature], tree.listed_count) + tree.listed - 1

    needed = np.zeros(starts[-1], bool)
    for tree in model.trees:
        needed[places(tree)] = True
        for at in np.unique(tree.feature[model.empty_leaves(tree) > 0]).tolist():
            needed[starts[at] : starts[at + 1]] = True  # the tree has a branch for each
    used, features = set(model.used_features.tolist()), list(model.features)
    codes = np.zeros(starts[-1], np.int32)
    for at in np.flatnonzero(np.diff(starts)).tolist():
        column, span = features[at], slice(starts[at], starts[at + 1])
        kept = _kept_categories(column, needed[span]) if at in used else needed[span]
        if model.vector or (
            at in used and column.has_small_codes
        ):  # MLlib takes these as positions
            features[at], kept = _with_names_of(column, kept), np.ones(len(kept), bool)
        else:
            features[at] = _with_only(column, kept)
        codes[span] = np.cumsum(kept)
    trees = tuple(replace(tree, listed=codes[places(tree)]) for tree in model.trees)
    return replace(model, features=tuple(features), trees=trees)


def _kept_categories(column: Column, needed: np.ndarray) -> np.ndarray:
    if len(needed) <= FEW_CATEGORIES:
        return np.ones(len(needed), bool)
    if column.type != "string":
        return needed
    # The reader would take an omitted category for a slip in spelling a listed one.
    keys = list(map(spelling_key, column.categories or ()))
    listed = {key for key, is_needed in zip(keys, needed.tolist(), strict=True) if is_needed}
    return np.array([key in listed for key in keys])


def _with_names_of(column: Column, kept: np.ndarray) -> Column:
    if not column.category_names or not kept.any():
        return replace(column, category_names=None)
    entries = zip(column.categories or (), column.category_names, kept.tolist(), strict=True)
    names = (name if is_kept else f"#{code:.0f}" for code, name, is_kept in entries)
    return replace(column, category_names=tuple(names))


def _with_only(column: Column, kept: np.ndarray) -> Column:
    def chosen[Value](values: tuple[Value, ...] | None) -> tuple[Value, ...]:
        return tuple(compress(values or (), kept.tolist()))

    return replace(
        column,
        categories=chosen(column.categories),
        category_names=chosen(column.category_names) or None,
        partial=column.partial or not kept.all(),
    )
