"""Counts where rows end in a finished tree, on all partitions or in one task."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dtree_spark.learn.blocks import Block
from dtree_spark.learn.draws import Draw, Planting
from dtree_spark.learn.table import BinnedTable
from dtree_spark.learn.tally import Tally
from dtree_spark.model.router import Places, Tests, route_in_parts, tested_values


class Ends(NamedTuple):
    """Sums of channels."""

    at_nodes: np.ndarray  # of the rows that end at each node, be it a leaf or a test
    stops: np.ndarray  # each test at which some end, with their code: node << 32 | code
    at_stops: np.ndarray

    def merged(self, other: Ends) -> Ends:
        stops, places = np.unique(np.concatenate([self.stops, other.stops]), return_inverse=True)
        at_stops = np.zeros((len(stops), self.at_stops.shape[1]), np.int64)
        np.add.at(at_stops, places, np.concatenate([self.at_stops, other.at_stops]))
        return Ends(self.at_nodes + other.at_nodes, stops, at_stops)


Counter = Callable[[Tests], Ends]


def on_table(table: BinnedTable, draw: Draw, tally: Tally) -> Counter:
    planting = Planting((draw,))

    def counter(tests: Tests) -> Ends:
        def task(blocks: Iterator[Block]) -> Iterator[tuple[int, Ends]]:
            routed = ((block, part) for block in blocks for part in planting.places(tests, block))
            yield 0, _count(routed, tests, tally)

        return table.aggregate(task, Ends.merged)[0]

    return counter


def in_memory(block: Block, places: Places, tally: Tally) -> Counter:
    def counter(tests: Tests) -> Ends:
        ended = route_in_parts(tests, block.codes, places._replace(nodes=places.nodes.copy()))
        return _count(((block, part) for part in ended), tests, tally)

    return counter


def _count(routed: Iterable[tuple[Block, Places]], tests: Tests, tally: Tally) -> Ends:
    """Rows that end at a node of weight -1 are of no interest."""
    at_nodes = np.zeros((len(tests.feature), tally.channels), np.int64)
    stopped = Ends(at_nodes[:0], np.empty(0, np.int64), at_nodes[:0])
    wanted, is_test = tests.weight != -1, tests.feature >= 0
    for block, places in routed:
        places = places.take(np.flatnonzero(wanted.take(places.nodes)))
        tally.add_rows(block, places, places.nodes, at_nodes)
        places = places.take(np.flatnonzero(is_test.take(places.nodes)))
        if len(places.rows):
            codes = tested_values(tests, block.codes, places).astype(np.int64)
            stops, slots = np.unique(
                places.nodes.astype(np.int64) << 32 | codes, return_inverse=True
            )
            at_stops = np.zeros((len(stops), tally.channels), np.int64)
            tally.add_rows(block, places, slots, at_stops)
            stopped = stopped.merged(Ends(at_nodes[:0], stops, at_stops))
    return stopped._replace(at_nodes=at_nodes)
