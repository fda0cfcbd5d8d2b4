from collections import Counter

import pandas as pd
import pyarrow as pa
import pytest

import tide
from tests.streams import random_events
from tide.trends.missed import missed


def test_a_dormant_influencer_and_a_rising_star_are_found():
    received = {"has-been": (0, 500), "relic": (1, 400), "dormant": (24, 100), "star": (29, 20), "small": (29, 2)}
    rows = [("x", vertex, time) for vertex, (time, count) in received.items() for _ in range(count)]
    events = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"]))
    found = tide.compare(events, tide.degree, every=1, top=3)
    assert found.window == tide.Window(5)
    assert found.to_pandas()["vertex"].tolist() == ["dormant", "star", "small"]
    assert found.dormant["vertex"].tolist() == ["dormant"]
    assert found.rising_stars["vertex"].tolist() == ["star", "small"]
    assert "window 5 misses 1 (dormant) and the snapshot misses 2" in repr(found)


@pytest.mark.parametrize("algorithm", ["expected_degree", tide.expected_degree])
def test_ranks_match_a_count(algorithm):
    frame = random_events(text=True)
    found = tide.compare(tide.read(frame), algorithm, every=1, top=15, decay=0.5, window=2, at=9, direction="out")
    table, frame = found.to_pandas(), frame[frame.time < 9]
    assert table["mean"].tolist() == (0.5 ** (8 - frame.time)).groupby(frame.src).sum().nlargest(15).tolist()
    for name, flag, start in (("window", "dormant", 7), ("snapshot", "rising_star", 0)):
        counts = Counter(frame.src[frame.time >= start])
        ranks = [1 + sum(n > counts[v] for n in counts.values()) if counts[v] else 999 for v in table["vertex"]]
        assert table[f"{name}_rank"].fillna(999).tolist() == ranks
        assert table[flag].tolist() == [rank > 15 for rank in ranks]


def test_nobody_is_missed_by_a_tie_or_found_with_no_score():
    decayed = pa.table({"vertex": ["z", "y", "w"], "mean": [3.0, 2.0, 0.0]})
    window = pa.table({"vertex": ["a", "b", "c", "z", "y"], "mean": [1.0, 1.0, 1.0, 1.0, 0.0]})
    assert missed(decayed, {"window": window}, 3)["dormant"].to_pylist() == [False, True]
    assert missed(decayed, {"window": window}, 10)["dormant"].to_pylist() == [False, True]


def test_ids_stay_text_in_a_notebook():
    events = tide.read({"src": ["x", "x"], "dst": ["<script>", "b"], "time": [0, 1]})
    assert "&lt;script&gt;" in tide.compare(events, every=1, window=1)._repr_html_()


def test_an_empty_graph_gives_an_empty_table():
    assert tide.compare(tide.read(random_events()), every=1, at=0).to_pandas().empty


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top": 0}, "top"),
        ({"decay": 1}, "window="),
        ({"window": "3d"}, "unit"),
        ({"algorithm": "fame"}, "no algorithm"),
        ({"algorithm": repr}, "must give scores"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(tide.InputError, match=cause):
        tide.compare(tide.read(random_events()), every=1, **options)
