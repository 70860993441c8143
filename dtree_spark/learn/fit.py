"""From a table and settings to a model."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data import roles
from dtree_spark.data.binning.build import bin_table
from dtree_spark.data.draws import ALL, Draw
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.keys import with_keys
from dtree_spark.data.source import Source
from dtree_spark.learn import presets
from dtree_spark.learn.ensembles.adaboost import boost
from dtree_spark.learn.ensembles.forest import grow_forest
from dtree_spark.learn.growing.ordered import list_ordered
from dtree_spark.learn.growing.trainer import Trainer
from dtree_spark.learn.pruning.outliers import clip_outliers
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.model.tree import Tree
from dtree_spark.model.trimming import trim_categories
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")

_PREDICTED_SHARE = 0.05  # of the held-out error


def fit_frame(frame: Any, settings: Settings) -> Model:
    """Fit a pandas DataFrame in this process."""
    return fit(FrameSource.from_pandas(frame), settings)


def fit(source: Source, settings: Settings) -> Model:
    return Training(source, settings).model()


class Training:
    """A table that has been binned once, on any draw of whose rows a model can be grown."""

    def __init__(self, source: Source, settings: Settings, will_draw: bool = False) -> None:
        """`will_draw` says that folds or shares will be drawn beyond those that `settings` need."""
        if getattr(source, "ignores_case", False):
            settings = settings.respell([column.name for column in source.columns])
        started, self.settings = time.perf_counter(), settings
        assigned = roles.assign(source.columns, settings, source.vector_features)
        table = bin_table(source, assigned, settings)
        layout, budget = presets.layout_for(table, settings), settings.localMemoryInMB << 20
        needed = max(table.task_bytes_per_row(layout), 2 * table.bytes_per_row) * table.rows
        # One small tree is grown soonest on the driver; a forest has work for every executor.
        if needed <= budget and (not settings.grows_forest or source.cores <= local_cores()):
            table = table.collect()
        self.method = settings.pruning(table.rows)
        if will_draw or settings.draws_rows(table.rows):
            table = with_keys(table, settings.seed)
        self.table = table
        self.params = presets.grower_params(table, layout, settings)
        self.trainer = Trainer(table, settings.maxMemoryInMB << 20, budget)
        self._check_thresholds()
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
        settings = self.settings
        if settings.grows_forest:
            return self._model(*grow_forest(self.trainer, self.params, settings, draw))
        if settings.algorithm == "adaboost":
            trees, estimator_weights = boost(self.trainer, self.params, settings, draw)
            return replace(
                self._model(trees, {}), vote="majority", tree_weights=tuple(estimator_weights)
            )
        tree, notes = self._single_tree(draw)
        return self._model([tree], notes)

    def _single_tree(self, draw: Draw) -> tuple[Tree, dict[str, Any]]:
        """Outliers that no split predicts make every tree seem worse than a leaf on held-out rows.

        So a tree is also grown with them clipped, and wins unless the first does predict them.
        """
        tree, notes = self._pruner(self.method, draw).tree()
        if self.method == "auto" and (table := clip_outliers(self.table)):
            layout = presets.layout_for(table, self.settings)
            params = presets.grower_params(table, layout, self.settings)
            trainer = replace(self.trainer, table=table)
            other, others = Pruner(trainer, params, self.settings, self.method, draw).tree()
            (whole, gain), (_, other_gain) = _held_out_gain(notes), _held_out_gain(others)
            if not gain > other_gain + _PREDICTED_SHARE * whole:
                ends = table.summary.extremes[:, [0, -1]].tolist()
                clipped = dict(zip(self.settings.label_names, ends, strict=True))
                return layout.finish(other), others | {"clipped": clipped}
        return self.params.layout.finish(tree), notes

    def pruning_path(self) -> dict[str, Any]:
        """Every subtree that cost-complexity pruning can give."""
        pruner = self._pruner("cost-complexity", ALL)
        return pruner.path(pruner.grow([ALL])[0])

    def scorer(self, model: Model) -> Scorer:
        """Scores the codes of this table's blocks."""
        return Scorer(model, [self.table.bins.splits(tree) for tree in model.trees])

    def _pruner(self, method: str, draw: Draw) -> Pruner:
        return Pruner(self.trainer, self.params, self.settings, method, draw)

    def _model(self, trees: Sequence[Tree], notes: dict[str, Any]) -> Model:
        table, settings, weights = self.table, self.settings, self.table.summary.weights
        facts = {
            "rows": int(weights.total) if table.copies and weights else table.rows,
            "unlabelled_rows": table.counts.total - table.counts.labelled,
            "left_out": table.roles.left_out,
        }
        model = Model(
            settings.algorithm,
            table.roles.features,
            table.roles.labels,
            tuple(list_ordered(tree, table.roles.features) for tree in trees),
            vector=table.roles.vector,
            thresholds=tuple(settings.thresholds) if settings.thresholds else None,
            class_weights=self.params.layout.class_weights,
            settings=settings.for_file(),
            training=facts | notes,
        )
        if table.copies > 1 and settings.algorithm != "adaboost":
            for tree in model.trees:
                tree.rows[:] = (
                    model.counts(tree)[:, model.outputs[0]].sum(axis=1).clip(max=2**62).round()
                )
        return model

    def _check_thresholds(self) -> None:
        thresholds, classes = self.settings.thresholds, self.params.layout.values
        if thresholds and len(thresholds) != classes:
            raise DTreeError(
                f"There are {len(thresholds)} thresholds for {classes} classes.",
                "Give one for each class, in the order of the classes.",
            )


def _held_out_gain(notes: dict[str, Any]) -> tuple[float, float]:
    """A single leaf's error, and by how much the chosen tree's is lower."""
    curve = notes["pruning_curve"]
    errors = curve["held_out_error"]
    return errors[-1], errors[-1] - errors[curve["chosen"]]
