"""A model's answers for rows."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import in_threads, local_cores
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.router import RowAssignments, Splits, route_in_parts
from dtree_spark.model.rows.encoder import RowEncoder, in_parts
from dtree_spark.model.tree import LEAF, STOP

_BLENDED_AT_ONCE = 2048  # a row with missing values can end in a great many leaves


class Member(NamedTuple):
    splits: Splits
    votes: np.ndarray  # for each node, what a row that ends there adds to its answer


def _from_root(splits: Splits, cells: FeatureMatrix) -> Iterator[RowAssignments]:
    return route_in_parts(
        splits, cells, RowAssignments.at(0, np.arange(cells.height, dtype=np.int32))
    )


class Scorer:
    """Holds what scoring needs beyond the model, so that it is worked out once."""

    def __init__(self, model: Model, splits: list[Splits] | None = None) -> None:
        """With `splits`, it scores the cells that those are for, and not the encoder's."""
        self.model = model
        self.encoder = RowEncoder(model)
        self._tests = splits
        self._place = np.full(len(model.features) + 1, LEAF, np.int32)  # the last one serves LEAF
        self._place[self.encoder.kept] = np.arange(len(self.encoder.kept))
        self._members: dict[int, Member] = {}

    def member(self, number: int) -> Member:
        if number in self._members:
            return self._members[number]
        model, tree = self.model, self.model.trees[number]
        votes = model.aggregation.terms(number, model.leaf_values(tree))
        splits = (
            self._tests[number]
            if self._tests
            else Splits.of(tree, feature=self._place[tree.feature], threshold=model.cuts(tree))
        )
        if isinstance(model.trees, tuple):  # packed trees are open one at a time
            self._members[number] = Member(splits, votes)
        return Member(splits, votes)

    def ends(self, cells: FeatureMatrix, tree: int = 0) -> np.ndarray:
        """Each row's last node: a leaf, or the split at which it stops or is divided."""
        if self.model.is_rule_set:
            raise DTreeError(
                "A rule set has no leaves, since several rules can cover one row.",
                "Call explain for the rules that cover a row.",
            )
        splits = self.member(tree).splits
        if self.model.blends:
            splits = splits._replace(missing=np.maximum(splits.missing, STOP))
        return next(_from_root(splits, cells)).nodes

    def covers(self, cells: FeatureMatrix, rule: int) -> np.ndarray:
        """Whether each row meets all the conditions of one rule of a rule set."""
        return self._tree_answers(cells, rule).any(axis=1)

    def answers(self, cells: FeatureMatrix) -> np.ndarray:
        """Per row, the class probabilities or the predicted numbers."""
        if self.model.blends and cells.height > _BLENDED_AT_ONCE:
            rows = np.arange(cells.height)
            parts = np.split(rows, rows[_BLENDED_AT_ONCE::_BLENDED_AT_ONCE])
            return self.all_answers(cells.take(part) for part in parts)
        aggregation, count = self.model.aggregation, len(self.model.trees)
        if aggregation.kind == "sum":
            scores = np.zeros((len(aggregation.base_score or ()), cells.height))
            for tree in range(count):
                scores[aggregation.score_of(tree)] += self._tree_answers(cells, tree)[:, 0]
            return aggregation.answers(np.ascontiguousarray(scores.T), count)
        total = self._tree_answers(cells, 0)
        for tree in range(1, count):
            total += self._tree_answers(cells, tree)
        return aggregation.answers(total, count)

    def all_answers(self, chunks: Iterable[FeatureMatrix]) -> np.ndarray:
        return np.concatenate([self.answers(cells) for cells in chunks])

    def table_answers(self, rows: Any) -> np.ndarray:
        parts = in_parts(rows, local_cores())
        return np.concatenate(
            in_threads(lambda part: self.all_answers(self.encoder.chunks(part)), parts, len(parts))
        )

    def _tree_answers(self, cells: FeatureMatrix, tree: int) -> np.ndarray:
        member = self.member(tree)

        def answers(assigned: RowAssignments) -> np.ndarray:
            votes = member.votes.take(assigned.nodes, axis=0)
            if assigned.fractions is None:
                return votes
            return ragged.sums(assigned.rows, votes * assigned.fractions[:, None], cells.height)

        return reduce(np.add, map(answers, _from_root(member.splits, cells)))
