"""From a table and settings to a model."""

import logging
import time
from dataclasses import replace
from pkgutil import resolve_name

from dtree_spark.common.threads import local_cores
from dtree_spark.data import roles
from dtree_spark.data.binning.build import bin_table
from dtree_spark.data.draws import ALL, Draw
from dtree_spark.data.keys import with_keys
from dtree_spark.data.source import Source, binned_bytes
from dtree_spark.learn.growing.ordered import list_ordered
from dtree_spark.learn.growing.presets import layout_for
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.model.columns import same_name
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.model.trimming import trim_categories
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")

_MOST_SHARES = 8
_J48_TIE = 1e-6  # blended probabilities tie only up to rounding


def driver_room(settings: Settings, cores: int, shares_host: bool) -> int:
    """The bytes of binned rows up to which a table is worked on by this process's threads."""
    if settings.record.bagged and cores > local_cores():  # a forest has work for every executor
        return 0
    # In local mode the tasks would take that memory on the same machine.
    return (settings.localMemoryInMB << 20) * (min(cores, _MOST_SHARES) if shares_host else 1)


def fit(source: Source, settings: Settings) -> Model:
    return Training(source, settings).model()


class Training:
    """A table that has been binned once, on any draw of whose rows a model can be grown."""

    def __init__(self, source: Source, settings: Settings, will_draw: bool = False) -> None:
        """`will_draw` says that folds or shares will be drawn beyond those that `settings` need."""
        started, names = time.perf_counter(), [column.name for column in source.columns]
        if getattr(source, "ignores_case", False):
            settings = settings.respell(lambda name: same_name(name, names))
        room, record = driver_room(settings, source.cores, source.shares_host), settings.record
        assigned = roles.assign(source.columns, settings, source.vector_features)
        table = bin_table(source, assigned, settings, room)
        layout = layout_for(table, settings)
        if table.is_local or binned_bytes(table.rows, table.bytes_per_row, layout.span) <= room:
            table = table.collect()
        if will_draw or settings.draws_rows(table.rows):
            table = with_keys(table, settings.seed)
        table = replace(table, blocks=table.blocks.keep())
        self.table, self.settings, self.trainer = table, settings, Trainer.of(table, settings)
        decision = Decision(tie_slack=_J48_TIE * record.like_j48)
        self.decision = decision.with_thresholds(settings.thresholds or None, layout.values)
        size = f"{count_text(table.rows, 'row')} of {count_text(table.bins.width, 'feature')}"
        seconds = time.perf_counter() - started
        log.info(f"Binned {size} in {seconds:.1f} s", extra={"phase": "binning"})

    def model(self) -> Model:
        """Of all the rows, as users get it."""
        started = time.perf_counter()
        model = trim_categories(self.grow(ALL))
        if curve := model.training.get("pruning_curve"):
            grown, kept = curve["leaves"][0], curve["leaves"][curve["chosen"]]
            if kept < grown:
                log.info(f"Pruned {grown:,} leaves to {kept:,}")
        for name, (low, high) in model.training.get("clipped", {}).items():
            log.warning(
                f"Clipped {name!r} to {low:g} .. {high:g}: no feature explains its outliers"
            )
        nodes, seconds = sum(map(len, model.trees)), time.perf_counter() - started
        log.info(f"Grew {count_text(nodes, 'node')} in {seconds:.1f} s", extra={"phase": "growing"})
        return model

    def grow(self, draw: Draw) -> Model:
        """A model that knows every category of the table, so that it can score the blocks."""
        table, settings, weights = self.table, self.settings, self.table.summary.weights
        trained: Trained = resolve_name(settings.record.fit)(self.trainer, draw)
        facts = {
            "rows": int(weights.total) if table.copies and weights else table.rows,
            "unlabelled_rows": table.counts.total - table.counts.labelled,
            "left_out": table.roles.left_out,
        }
        model = Model(
            settings.algorithm,
            table.roles.features,
            table.roles.labels,
            tuple(list_ordered(tree, table.roles.features) for tree in trained.trees),
            table.roles.vector,
            trained.aggregation,
            self.decision,
            settings.for_file(),
            facts | trained.notes,
        )
        if table.copies > 1 and not settings.record.boosted:  # its rows stood for several each
            for tree in model.trees:
                counted = tree.real_counts()[:, model.outputs[0]].sum(axis=1)
                tree.rows[:] = counted.clip(max=2**62).round()
        return model

    def scorer(self, model: Model) -> Scorer:
        """Scores the codes of this table's blocks."""
        return Scorer(model, [self.table.bins.splits(tree) for tree in model.trees])
