import logging
import threading

import pytest

from dtree_spark.learn import warm_up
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
