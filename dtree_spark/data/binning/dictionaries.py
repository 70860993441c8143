"""Settles the table's categories and classes from those that its blocks found."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning import identifiers
from dtree_spark.data.binning.encoding import LocalBlock
from dtree_spark.data.binning.summary import Summary, Values, union
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import Roles
from dtree_spark.model.columns import Column
lazy from dtree_spark.settings.parameters import Settings


def settle(
    scanned: Roles,
    encoded: Partitions[LocalBlock],
    summary: Summary,
    settings: Settings,
    are_counts: bool,
) -> tuple[Roles, list[pa.Array | None]]:
    """The final roles, and the dictionary of each of `scanned.coded` that is kept."""
    coded = list(zip(scanned.coded, summary.values, strict=True))
    reasons: dict[str, str] = {}
    rows = summary.rows
    for (column, values), gaps in zip(coded, summary.missing[len(scanned.numbered) :], strict=True):
        if column.type == "string" and column.name in scanned.removable and not column.ordered:
            reason = identifiers.text_reason(values.distinct, rows)
            if not reason and not are_counts:
                reason = identifiers.repeated_text_reason(column.name, values, rows - gaps, rows)
            reasons |= {column.name: reason} if reason else {}
    roles = scanned.without(reasons)
    labels = {label.name for label in roles.labels}
    kept = [place for place, (column, _) in enumerate(coded) if column.name not in roles.left_out]
    for place in kept:
        _check_size(*coded[place], coded[place][0].name in labels)
    large = _collect(encoded, [place for place in kept if coded[place][1].dictionary is None])
    dictionaries: list[pa.Array | None] = [None] * len(coded)
    found = {}
    for place in kept:
        column, values = coded[place]
        present = (large[place] if values.dictionary is None else values.dictionary).cast(
            column.arrow_type
        )
        if column.name in labels:
            column = settings.declared_label(column, present.to_pylist())
            _check_whole(column, present)
        # The declared values in their order, then any others, sorted.
        declared = pa.array(column.categories or ()).cast(column.arrow_type)
        dictionaries[place] = dictionary = union(declared, present.sort())
        found[column.name] = _with_categories(column, dictionary)
    names = (column.name for column in (*scanned.numbered, *scanned.coded))
    # A vector's feature may be named like the label, which comes later and is never missing.
    shares = dict(
        reversed(list(zip(names, (summary.missing / summary.rows).tolist(), strict=True)))
    )
    features = roles.features if roles.vector else [found.get(c.name, c) for c in roles.features]
    return replace(
        roles,
        features=tuple(replace(column, missing_share=shares[column.name]) for column in features),
        labels=tuple(found.get(label.name, label) for label in roles.labels),
    ), dictionaries


def _with_categories(column: Column, dictionary: pa.Array) -> Column:
    values, names = tuple(dictionary.to_pylist()), column.category_names
    return replace(column, categories=values, category_names=names and (
        *names, *map(str, values[len(names) :])
    ))  # fmt: skip


def _collect(encoded: Partitions[LocalBlock], places: list[int]) -> dict[int, pa.Array]:
    def dictionaries(items: Iterator[LocalBlock]) -> Iterator[tuple[int, pa.Array]]:
        for local in items:
            yield from ((key, (local.dictionaries or [])[at]) for key, at in enumerate(places))

    if not places:
        return {}
    encoded.describe("collecting categories")
    merged = encoded.fold_by_key(dictionaries, union, len(places))
    return {place: merged[key] for key, place in enumerate(places)}


def _check_size(column: Column, values: Values, is_label: bool) -> None:
    if is_label and values.distinct > limits.CLASSES:
        remedy = "Use regression" if column.is_number else "Name another label"
        raise DTreeError(
            f"The label {column.name!r} has about {values.distinct:,.0f} different values, and a "
            f"classifier takes {limits.CLASSES:,}.",
            f"{remedy}, or group them into fewer classes.",
            column=column.name,
            kind="label" if column.is_number else "limit",
        )
    if values.distinct > limits.CATEGORIES:
        raise DTreeError(
            f"Column {column.name!r} has about {values.distinct:,.0f} different values, and the "
            f"limit is {limits.CATEGORIES:,}.",
            "Leave it out, or group its values.",
            column=column.name,
            kind="limit",
        )


def _check_whole(label: Column, present: pa.Array) -> None:
    if not label.is_number or label.categories:
        return
    numbers = Column(label.name, label.type).encode(present)
    if (odd := numbers[(numbers != np.floor(numbers)) | np.isinf(numbers)]).size:
        raise DTreeError(
            f"The label {label.name!r} holds numbers such as {odd.min():g}, but a classifier "
            "predicts classes.",
            "Use regression (a regressor such as CARTRegressor, or --task regression), or cast the "
            "label to text if these are classes.",
            column=label.name,
            kind="label",
        )
