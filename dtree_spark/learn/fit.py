"""From a table and settings to a model."""

import copy
import logging
import math
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pkgutil import resolve_name

from dtree_spark.common.threads import in_threads, local_cores
from dtree_spark.data import roles
from dtree_spark.data.binning.build import bin_table
from dtree_spark.data.draws import ALL, Draw
from dtree_spark.data.keys import with_keys
from dtree_spark.data.source import Source, binned_bytes
from dtree_spark.learn.growing.cutting import CuttingTrainer, Grown, family
from dtree_spark.learn.growing.ordered import list_ordered
from dtree_spark.learn.growing.presets import layout_for
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.model.columns import same_name
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.model.trimming import trim_categories
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")

_MOST_SHARES = 8


def driver_room(settings: Settings, cores: int, shares_host: bool) -> int:
    """The bytes of binned rows up to which a table is worked on by this process's threads."""
    if settings.record.bagged and cores > local_cores():  # a forest has work for every executor
        return 0
    # In local mode the tasks would take that memory on the same machine.
    shares = min(cores, _MOST_SHARES) if shares_host else 1
    if settings.record.by_gradients:  # whose thousands of jobs would cost more than their work
        shares = max(shares, _MOST_SHARES)
    return (settings.localMemoryInMB << 20) * shares


def fit(source: Source, settings: Settings) -> Model:
    return Training(source, settings).model()


def binning_groups(settings: Sequence[Settings]) -> list[list[int]]:
    """The positions of the settings that can share a binned table."""
    keys = [each.for_binning() for each in settings]
    groups: dict[int, list[int]] = {}
    for at, key in enumerate(keys):
        groups.setdefault(keys.index(key), []).append(at)
    return list(groups.values())


def fit_alike(source: Source, settings: Sequence[Settings]) -> list[Model]:
    """What `fit` gives for each of the settings of one binning group."""
    binned = Training(source, settings[0], any(each.draws_rows(math.inf) for each in settings[1:]))
    trainings = [binned, *map(binned.with_settings, settings[1:])]

    def fit_family(members: list[int]) -> list[tuple[int, Model]]:
        sharing = sharing_trees([trainings[at] for at in members])
        return [(at, each.model()) for at, each in zip(members, sharing, strict=True)]

    fitted = in_threads(fit_family, families(trainings), binned.at_once)
    models = dict(pair for pairs in fitted for pair in pairs)
    return [models[at] for at in range(len(settings))]


def families(trainings: Sequence[Training]) -> list[list[int]]:
    """The positions of the trainings of one table whose trees are cuts of the first's."""
    params = [each.trainer.params for each in trainings]
    groups: dict[Hashable, list[int]] = {}
    for at in sorted(range(len(params)), key=lambda at: -params[at].max_depth):
        # Each round of boosting depends on the trees before it.
        key = at if trainings[at].settings.record.boosted else family(params[at])
        groups.setdefault(key, []).append(at)
    return list(groups.values())


def sharing_trees(members: Sequence[Training], grown: Grown | None = None) -> Iterator[Training]:
    """A family whose members keep the trees that they grow for each other."""
    if grown is None and len(members) > 1:
        grown = {}
    for member in map(copy.copy, members):
        if grown is not None:
            member.trainer = CuttingTrainer.around(member.trainer, grown)
        yield member


class Training:
    """A table that has been binned once, on any draw of whose rows a model can be grown."""

    def __init__(self, source: Source, settings: Settings, will_draw: bool = False) -> None:
        """`will_draw` says that folds or shares will be drawn beyond those that `settings` need."""
        started, names = time.perf_counter(), [column.name for column in source.columns]
        self._caseless_names = names if getattr(source, "ignores_case", False) else None
        settings = self._respelt(settings)
        room = driver_room(settings, source.cores, source.shares_host)
        assigned = roles.assign(source.columns, settings, source.vector_features)
        table = bin_table(source, assigned, settings, room)
        layout = layout_for(table, settings)
        if table.is_local or binned_bytes(table.rows, table.bytes_per_row, layout.span) <= room:
            table = table.collect()
        if will_draw or settings.draws_rows(table.rows):
            table = with_keys(table, settings.seed)
        self.table = replace(table, blocks=table.blocks.keep())
        self._adopt(settings)
        size = f"{count_text(table.rows, 'row')} of {count_text(table.bins.width, 'feature')}"
        seconds = time.perf_counter() - started
        log.info(f"Binned {size} in {seconds:.1f} s", extra={"phase": "binning"})

    def with_settings(self, settings: Settings) -> Training:
        """The same table under other settings of its binning group."""
        other = copy.copy(self)
        other._adopt(self._respelt(settings))
        return other

    @property
    def at_once(self) -> int:
        """The models to grow side by side: a tree's first levels and pruning leave cores idle."""
        is_worth_it = self.table.is_local and not self.settings.record.bagged
        return min(2, self.table.threads) if is_worth_it else 1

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

    def _respelt(self, settings: Settings) -> Settings:
        names = self._caseless_names
        return settings.respell(lambda name: same_name(name, names)) if names else settings

    def _adopt(self, settings: Settings) -> None:
        self.settings, self.trainer = settings, Trainer.of(self.table, settings)
        self.decision = self.trainer.decision()
