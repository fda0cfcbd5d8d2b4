import numpy as np
import pandas as pd
import pytest
from scipy.stats import nbinom

import tide
from tests.engines.comparing import on_cluster
from tests.trends.rhythms import changes_of, columns_of, counts_of, detection, eventful, popularity, rhythm
from tide.kernels.surges import _log_tail
from tide.trends.changes import MEMORY, find_changes
from tide.trends.episodes import episodes, largest

SANREMO = "sanremo/Sanremo2016_final-activity.txt.gz"


def changes(frame, model=None, **reading):
    return tide.changes(tide.read(frame, **reading).history(model, every=1))


def steady(batches=40, vertices=8, sources=20):
    return np.full((batches, vertices), sources)


def listed(counts):
    found = changes_of(counts, np.random.default_rng(0))
    return set(zip(found.time, found.vertex, found.change, strict=True))


@pytest.mark.parametrize("noise", ["gamma", "lognormal", "uneven", "clumped"])
@pytest.mark.parametrize("rates", [np.full(3, 10), np.full(40, 20), popularity(1000)], ids=["few", "alike", "skewed"])
def test_a_stream_without_change_seldom_lists_anything(noise, rates):
    rng = np.random.default_rng(0)
    found = changes_of(counts_of(np.outer(rhythm(500), rates), rng, noise), rng)
    assert found.time.nunique() <= 0.05 * 500


@pytest.mark.parametrize(("sources", "factor"), [(10, 5), (30, 0)])
def test_a_fivefold_surge_and_a_silence_are_found_within_two_batches(sources, factor):
    assert detection(sources, factor, 300, np.random.default_rng(0)) >= 0.9


@pytest.mark.parametrize(
    ("name", "every"),
    [
        (SANREMO, "10min"),
        ("sx-mathoverflow.txt.gz", "1w"),
        ("CollegeMsg.txt.gz", "1d"),
        ("soc-sign-bitcoinotc.csv.gz", "1w"),
        ("out.radoslaw_email", "1d"),
    ],
)
def test_real_data_has_changes_until_its_receivers_are_shuffled(data, name, every):
    frame = pd.read_csv(data / name, sep="," if "csv" in name else r"\s+", header=None, comment="%")
    time = frame.select_dtypes("number").iloc[:, -1].to_numpy(np.int64)
    shares = []
    for dst in (frame[1], np.random.default_rng(0).permutation(frame[1])):
        history = tide.read({"src": frame[0], "dst": dst, "time": time}).history(tide.Snapshot(), every=every)
        shares.append(tide.changes(history).time.nunique() / len(history))
    assert shares[1] <= 0.05 < shares[0]


def test_sanremo_has_the_evenings_surges_and_none_at_four(data):
    history = tide.read(data / SANREMO).history(every="10min")
    found = find_changes(history)
    main = largest(episodes(found, history.clock), 8).to_pandas()
    rows = set(zip(main.time.dt.strftime("%H:%M"), main.vertex, main.change, main.observed, strict=True))
    assert {("23:00", 77, "surge", 2712), ("20:20", 150, "surge", 1892)} <= rows
    assert found.to_pandas().time.max() < pd.Timestamp("2016-02-14 03:30Z")


def test_equal_accounts_and_a_rise_by_half_are_no_change():
    assert not listed(steady(vertices=3, sources=10))
    counts = steady(sources=10)
    counts[30:, 0] = 15
    assert not listed(counts)


def test_a_leader_that_is_silent_for_ten_batches_is_listed_all_along():
    counts = steady()
    counts[:, 0] = [100] * 30 + [0] * 10
    assert listed(counts) == {(time, 0, "lull") for time in range(31, 40)}


def test_three_that_rise_eightfold_surge_and_make_nobody_quiet():
    counts = steady()
    counts[38:, :3] *= 8
    assert listed(counts) == {(39, vertex, "surge") for vertex in range(3)}


def test_night_makes_no_lulls_and_no_surge_of_whoever_stays_up():
    counts = steady(sources=100)
    counts[30:, 1:] = 5
    assert not listed(counts)
    assert not listed(counts[::-1])


def test_a_spike_is_listed_once_and_leaves_no_lull():
    counts = steady(70)
    counts[30, 0] = 2000
    assert listed(counts) == {(31, 0, "surge")}


def test_a_small_change_is_found_over_several_batches():
    counts = steady(sources=4)
    counts[26:, 0] = 0
    found = changes_of(counts, np.random.default_rng(0))
    assert set(found.vertex) == {0} and found.batches.min() > 1 and found.time.max() == 39


@pytest.mark.parametrize("target", [0, 99])
def test_one_loud_sender_is_no_surge(target):
    frame = pd.DataFrame(columns_of(steady(), np.random.default_rng(0)))
    loud = pd.DataFrame({"src": 7, "dst": target, "time": np.repeat(np.arange(26, 40), 500)})
    assert changes(pd.concat([frame, loud])).empty


@pytest.mark.parametrize("undirected", [False, True])
def test_the_counts_are_those_of_the_events(undirected):
    frame = eventful()
    found = changes(frame, undirected=undirected)
    assert list(found) == ["time", "vertex", "change", "observed", "expected", "sources", "q", "batches"]
    assert set(found.change) == {"surge", "lull"} and found.q.max() <= 0.025
    if undirected:
        frame = pd.concat([frame, frame.rename(columns={"src": "dst", "dst": "src"})])
    for row in found.itertuples():
        senders = frame.src[(frame.dst == row.vertex) & frame.time.between(row.time - row.batches, row.time - 1)]
        assert (row.observed, row.sources) == (len(senders), senders.nunique())
        assert (row.observed > row.expected) == (row.change == "surge")


def test_a_time_depends_on_the_last_batches_alone():
    frame = eventful()
    whole = changes(frame)
    for time in whole.time.unique()[::3]:
        alone = pd.concat([frame[frame.time.between(time - MEMORY, time - 1)], frame[:1].assign(time=time)])
        found = tide.changes(tide.read(alone).graph(every=1))
        pd.testing.assert_frame_equal(found, whole[whole.time == time].reset_index(drop=True), check_exact=True)


def test_the_model_the_order_the_weights_and_the_partitions_do_not_show():
    frame = eventful().astype({"src": str}).assign(dst=lambda rows: "v" + rows.dst.astype(str))
    whole = changes(frame)
    other = tide.read(frame.sample(frac=1, random_state=0).assign(weight=-2.0), weight="weight")
    for history in (other.history(tide.Window(2), every=1), on_cluster(tide.read(frame)).history(every=1)):
        pd.testing.assert_frame_equal(tide.changes(history), whole, check_exact=True)


def test_a_lower_rate_lists_the_rows_whose_q_is_within_it():
    history = tide.read(eventful()).history(every=1)
    many, few = tide.changes(history, fdr=0.2), tide.changes(history, fdr=1e-4)
    assert 0 < len(few) < len(many)
    pd.testing.assert_frame_equal(few, many[many.q <= 1e-4].reset_index(drop=True))


def test_batches_with_no_interactions_have_no_changes():
    frame = pd.DataFrame({"src": range(9), "dst": pd.array([None] * 9, "Int64"), "time": range(9), "op": "add_vertex"})
    for events in (tide.read(frame), on_cluster(tide.read(frame))):
        assert tide.changes(events.history(every=1)).empty


def test_bad_arguments_and_short_streams():
    events = tide.read({"src": [1, 2], "dst": [2, 3], "time": [0, 1]})
    assert tide.changes(events.history(every=1)).empty and tide.changes(events.graph(every=9)).empty
    with pytest.raises(tide.InputError, match="false discovery rate"):
        tide.changes(events.history(every=1), fdr=5)
    with pytest.raises(tide.InputError, match="not Events"):
        tide.changes(events)


@pytest.mark.parametrize(("mean", "dispersion"), [(0.1, 20), (10, 0.1), (5000, 0.005)])
def test_tails_are_those_of_scipy(mean, dispersion):
    tail = _log_tail.py_func
    law, high, low = nbinom(1 / dispersion, 1 / (1 + mean * dispersion)), 2 * mean // 1 + 3.0, mean // 2 * 1.0
    assert tail(high, float(mean), float(dispersion), True) == pytest.approx(law.logsf(high - 1), abs=1e-4)
    assert tail(low, float(mean), float(dispersion), False) == pytest.approx(law.logcdf(low), abs=1e-4)


@pytest.mark.parametrize("model", [tide.Window(1), tide.Decay(0.1), tide.Snapshot()])
def test_a_graph_that_has_advanced_has_the_changes_of_the_whole_input(model):
    rows = [(fan, star, hour, "add") for hour in range(41) for star in "abc" for fan in range(10)]
    rows += [(fan, "b", 39, "add") for fan in range(10, 80)] + [(fan, "a", 38, "delete") for fan in range(10)]
    events = pd.DataFrame(rows, columns=["src", "dst", "time", "op"])
    graph = tide.read(events[events["time"] < 38]).graph(model, every=1)
    for hour in (38, 39, 40):
        graph = graph.advance(tide.read(events[events["time"] == hour]))
    surge = [[40, "b", "surge", 80, 10.0, 80]]
    assert tide.changes(graph).iloc[:, :6].values.tolist() == surge
    later = graph.advance(at=100).advance()
    pd.testing.assert_frame_equal(tide.changes(later), tide.changes(tide.read(events).graph(model, every=1)))
