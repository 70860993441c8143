import logging

import pytest

from dtree_spark.learn import warm_up


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "forest", "adaboost"])
def test_warming_up_searches_both_kinds_of_column_in_silence(algorithm, monkeypatch, caplog):
    models, fit = [], warm_up.fit
    monkeypatch.setattr(warm_up, "fit", lambda *given: models.append(fit(*given)))
    with caplog.at_level(logging.INFO, "dtree_spark"):
        warm_up.fit_toy_table(algorithm, "classification")
        warm_up.log.info("heard again")
    assert [column.name for column in models[0].features] == ["number", "kind"]
    assert caplog.messages == ["heard again"]
