import logging
import threading

import numba
import pytest

from dtree_spark.learn import warm_up
from dtree_spark.learn.histograms import compact
from dtree_spark.learn.splitting import search
from dtree_spark.settings.parameters import Settings


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "forest", "adaboost", "boosting"])
def test_warming_up_searches_both_kinds_of_column_in_silence(algorithm, monkeypatch, caplog):
    models, fit = [], warm_up.fit
    monkeypatch.setattr(warm_up, "fit", lambda *given: models.append(fit(*given)))
    with caplog.at_level(logging.INFO, "dtree_spark"):
        warm_up.fit_toy_table(Settings.of(algorithm=algorithm, labelCol="other"))
        warm_up.log.info("heard again")
    assert [column.name for column in models[0].features] == ["number", "kind"]
    assert caplog.messages == ["heard again"]


def test_a_process_warms_each_kind_of_fit_up_once(monkeypatch):
    fitted = []
    monkeypatch.setattr(warm_up, "_started", set())
    monkeypatch.setattr(warm_up, "fit", lambda source, settings: fitted.append(settings.impurity))
    for settings in ({}, {"maxDepth": 3}, {"impurity": "entropy"}):
        warm_up.start(Settings.of(**settings), has_categories=False)
    for thread in threading.enumerate():
        if "warm-up" in thread.name:
            thread.join()
    assert sorted(fitted, key=str) == [None, "entropy"]


@pytest.mark.parametrize(
    ("module", "name"), [(compact, "_compact"), (search, "_score_cuts"), (search, "_score_subsets")]
)
def test_a_fit_needs_one_compiled_form_of_each_large_kernel(module, name, monkeypatch):
    """An array that is only sometimes read-only costs a new host seconds."""
    kernel, signatures = getattr(module, name), set()

    def watched(*arguments):
        signatures.add(numba.typeof(arguments))
        return kernel(*arguments)

    monkeypatch.setattr(module, name, watched)
    warm_up.fit_toy_table(Settings.of())
    assert len(signatures) == 1
