"""The gain table, against the textbooks' figures and a count by pandas."""

import json
from importlib import resources

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from dtree_spark import DTreeError, gains
from dtree_spark.data import frames
from tests.training import CATEGORICAL, large_table, random_table


def example(name):
    return pd.read_csv(str(resources.files("dtree_spark.tables") / "examples" / f"{name}.csv"))


def test_majors():
    table = gains(example("majors"), labelCol="y")
    assert (table.entropy, table.features.conditional_entropy["x"]) == (1, 0.5)
    assert gains(example("majors"), labelCol="x").entropy == 1.5


def test_weather():
    table = gains(example("weather"), labelCol="play")
    assert str(table) == (
        "play: entropy 0.940 bits, Gini index 0.459, 14 rows\n\n"
        "Feature      Conditional entropy   Gain  Gain ratio  Gini index\n"
        "outlook                    0.694  0.247       0.156       0.343\n"
        "humidity                   0.788  0.152       0.152       0.367\n"
        "windy                      0.892  0.048       0.049       0.429\n"
        "temperature                0.911  0.029       0.019       0.440"
    )
    assert table.counts.loc["outlook"].to_dict("index") == {
        "overcast": {"no": 0, "yes": 4},
        "rainy": {"no": 2, "yes": 3},
        "sunny": {"no": 3, "yes": 2},
    }
    by_day = gains(example("weather"), labelCol="play", featureCols=["day"])
    assert by_day.features.gain["day"] == pytest.approx(0.940, abs=5e-4)


def test_watermelon(shared):
    table = gains(pd.read_csv(shared / "small" / "watermelon-3.0.csv"), labelCol="好瓜")
    expected = {"纹理": 0.381, "含糖率": 0.349, "脐部": 0.289, "密度": 0.262, "根蒂": 0.143}
    expected |= {"敲声": 0.141, "色泽": 0.108, "触感": 0.006}
    assert table.entropy == pytest.approx(0.998, abs=5e-4)
    assert list(table.features.gain.round(3).items()) == list(expected.items())
    assert table.features.threshold.dropna().to_dict() == {"含糖率": "0.126", "密度": "0.3815"}


def figures(values, frame):
    counts = pd.crosstab(values, frame.label, frame.w, aggfunc="sum").fillna(0)
    sizes = counts.sum(axis=1)
    remaining = np.average(entropy(counts, base=2, axis=1), weights=sizes)
    gain = entropy(counts.sum(), base=2) - remaining
    gini = np.average(1 - (counts.div(sizes, axis=0) ** 2).sum(axis=1), weights=sizes)
    return [remaining, gain, gain / entropy(sizes, base=2), gini]


@pytest.mark.parametrize("local", [0, 128])
def test_weights_missing_values_and_thresholds_against_brute_force(local):
    frame = random_table(1, 300, 3, missing=0.15).assign(w=np.resize([0.5, 1, 3.25], 300))
    table = gains(frame, weightCol="w", localMemoryInMB=local)
    for name, found in table.features.iterrows():
        values = frame[name]
        ways = [values.astype(str).fillna("missing")]
        if name not in CATEGORICAL:
            cuts = np.sort(values.dropna().unique())
            ways = [values.fillna(side) <= cut for side in (-99, 99) for cut in cuts]
        expected = max(
            (figures(way, frame) for way in ways if way.nunique() > 1), key=lambda f: f[1]
        )
        assert found[:4].tolist() == pytest.approx(expected)
    by_class = frame.groupby("label").w.sum()
    np.testing.assert_allclose(table.counts.groupby("feature").sum(), [by_class] * 5)
    described = json.loads(table.to_json(counts=True))
    missing = [one for one in described["counts"] if one["value"] is None]
    assert {one["feature"] for one in missing} == CATEGORICAL
    assert "(missing)" in table.counts_text()
    assert "or missing" in table.counts_text()


def test_columns_without_a_split_gain_nothing():
    frame = pd.DataFrame({"same": 1.5, "word": "a", "none": np.nan, "label": [0, 0, 1]})
    table = gains(frame.assign(known=[2.5, 2.5, None]))
    assert table.features.gain_ratio.to_dict() == pytest.approx(
        {"known": 1, "same": 0, "word": 0, "none": 0}
    )
    assert json.loads(table.to_json(counts=True))["counts"][-1]["counts"] == [0, 1]


def test_a_large_table_gives_the_same_figures_in_any_parts(monkeypatch):
    frame = large_table(120_000)
    expected = gains(frame, weightCol="w").to_json(counts=True)
    monkeypatch.setattr(frames, "local_cores", lambda: 11)
    assert gains(frame[::-1], weightCol="w", localMemoryInMB=0).to_json(counts=True) == expected


def test_mistakes_name_their_remedy():
    with pytest.raises(DTreeError, match="put its numbers into groups"):
        gains(random_table(1, 50, 0))
    with pytest.raises(DTreeError, match="Did you mean 'weightCol'"):
        gains(random_table(1, 50), weight="w")
