"""Sampling, by seeded statistical tests. The main checks are shown to fail on a sampler with the matching fault."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tide
from tests.streams import edge_rows, random_events
from tide.graph import vertices

P, PER_BATCH, BATCHES, SAMPLES = 0.8, 4000, 30, 96


@pytest.fixture(scope="module")
def events():
    """Ids in sequence and shared times are what a weak hash would show on."""
    numbers = np.arange(PER_BATCH * BATCHES)
    return tide.read({"src": numbers, "dst": numbers % 7, "time": numbers // PER_BATCH})


def bits(graph):
    """A row for each event, by its `src`, with a column for each sample."""
    edges, held = graph.edges, np.zeros((PER_BATCH * BATCHES, graph.samples), bool)
    octets = np.frombuffer(b"".join(edges["mask"]), np.uint8).reshape(len(edges), -1)
    held[edges["src"]] = np.unpackbits(octets, axis=1, bitorder="little")
    return held


@pytest.fixture(scope="module")
def held(events):
    return bits(events.graph(tide.Decay(P), every=1))


def inclusion_fits(held, chances):
    """Whether the count of each age in each lane is binomial, one lane at a time and over all of them."""
    counts = held.reshape(BATCHES, PER_BATCH, -1).sum(axis=1)[:-1]
    f = chances[:-1, None]
    z = (counts - PER_BATCH * f) / np.sqrt(PER_BATCH * f * (1 - f))
    return stats.chi2.sf((z**2).sum(axis=0), len(z)).min() > 1e-5 and abs(z.mean()) < 4 / math.sqrt(z.size)


def independent(held):
    """Whether neighbouring events of one age are uncorrelated in a lane, and lane totals vary as a binomial's do."""
    some = held.reshape(BATCHES, PER_BATCH, -1)[-4].astype(float)
    lags = [np.corrcoef(some[:-lag].ravel(), some[lag:].ravel())[0, 1] for lag in (1, 2, 7, 16, 256)]
    spread = some.reshape(-1, 50, some.shape[1]).sum(axis=1).var() / (50 * P**3 * (1 - P**3))
    return max(map(abs, lags)) < 4.5 / math.sqrt(some.size) and 0.93 < spread < 1.07


@pytest.mark.parametrize(
    ("decay", "f"),
    [
        (tide.Decay(P), lambda age: P**age),
        (tide.Decay(half_life=5), lambda age: 0.5 ** (age / 5)),
        (tide.Decay(power=1.5), lambda age: (1.0 + age) ** -1.5),
    ],
    ids=["p", "half-life", "power"],
)
def test_inclusion_by_age_is_f(events, decay, f):
    held = bits(events.graph(decay, every=1))
    assert held[-PER_BATCH:].all()
    assert inclusion_fits(held, f(np.arange(BATCHES)[::-1]))


def test_a_slightly_biased_sampler_fails_that_check(events):
    assert not inclusion_fits(bits(events.graph(tide.Decay(P + 0.002), every=1)), P ** np.arange(BATCHES)[::-1])


def test_events_in_a_lane_are_independent(held):
    assert independent(held)
    sticky = held.copy()
    sticky[1::20] = sticky[::20]
    assert not independent(sticky)


def test_sets_are_independent_and_stratified(held):
    by_set = held.reshape(BATCHES, PER_BATCH, -1, 16).sum(axis=3)
    for age in range(BATCHES):
        assert set(np.unique(by_set[-1 - age])) <= {math.floor(16 * P**age), math.ceil(16 * P**age)}
    across = np.corrcoef(held[-4 * PER_BATCH : -3 * PER_BATCH].T)[np.not_equal.outer(*[np.arange(SAMPLES) // 16] * 2)]
    assert np.abs(across).max() < 5 / math.sqrt(PER_BATCH)


def test_cleared_bits_stay_cleared(events, held):
    graph = events.graph(tide.Decay(P), every=1)
    for time in (31, 32, 40):
        graph = graph.advance(at=time)
        later = bits(graph)
        assert not (later & ~held).any()
        assert later.sum() < held.sum()
        held = later


def test_size_agrees_with_its_expectation_and_bound(held):
    chances = 1 - (1 - np.minimum(1, 16 * P ** np.arange(BATCHES))) ** (SAMPLES // 16)
    size, deviation = held.any(axis=1).sum(), math.sqrt(PER_BATCH * (chances * (1 - chances)).sum())
    assert abs(size - PER_BATCH * chances.sum()) < 4 * deviation
    assert size <= PER_BATCH * (math.ceil(math.log(SAMPLES, 1 / P)) + 1 / (1 - P))


def test_more_samples_keep_the_masks_and_another_seed_does_not(events, held):
    more = bits(events.graph(every=1, samples=100))
    assert more.shape[1] == 112
    assert (more[:, :SAMPLES] == held).all()
    assert (bits(events.graph(every=1, seed=1)) != held).mean() > 0.1


def test_identical_rows_decay_separately():
    graph = tide.read({"src": [1] * 500, "dst": [2] * 500, "time": [0] * 500}).graph(every=1, at=4)
    assert graph.edges["mask"].nunique() == 500


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), calls=st.integers(1, 6), text=st.booleans(), undirected=st.booleans())
def test_masks_do_not_depend_on_order_or_on_splits(seed, calls, text, undirected):
    frame = random_events(seed, 200, 8, text=text, weighted=True)
    frame = frame.assign(kind=np.where(frame.index % 3, "RT", "MT"), weight=frame["weight"] // 3)
    options = {"undirected": undirected, "weight": "weight"}
    whole = tide.read(frame, **options).graph(every=1)
    shuffled = frame.sample(frac=1, random_state=seed)
    graph = tide.read(shuffled[::calls], **options).graph(every=1)
    for call in range(1, calls):
        graph = graph.advance(tide.read(shuffled[call::calls], **options))
    assert edge_rows(graph) == edge_rows(whole)


def test_an_id_is_its_text():
    frame = pd.DataFrame({"src": [7, -3, 0, 2**63 - 1, -(2**63)], "dst": [1, 2, 3, 4, 5], "time": 0})
    numbers, texts = (tide.read(f).graph(every=1, at=3) for f in (frame, frame.astype({"src": str, "dst": str})))
    assert edge_rows(numbers) == edge_rows(texts)
    later = {"src": ["7", "007", "-0", "9223372036854775808"], "dst": ["a"] * 4, "time": [2] * 4}
    found = tide.expected_degree(numbers.advance(tide.read(later)), direction="out").to_pandas().set_index("vertex")
    assert found["mean"][[*later["src"], "0"]].tolist() == pytest.approx([1.64, 1, 1, 1, 0.64])


def test_an_undirected_event_is_the_same_either_way_round():
    frame = random_events()
    swapped = frame.rename(columns={"src": "dst", "dst": "src"})
    graph, other = (tide.read(f, undirected=True).graph(every=1) for f in (frame, swapped))
    assert edge_rows(graph) == edge_rows(other)
    assert (graph.edges["src"] <= graph.edges["dst"]).all()


def test_ids_with_one_hash_are_refused_and_not_merged():
    twin = str(vertices.id_keys(pa.array(["alice"])).view(np.int64)[0])
    with pytest.raises(tide.InputError, match="same 64-bit hash"):
        tide.read({"src": ["alice"], "dst": [twin], "time": [0]}).graph(every=1)


def test_advancing_keeps_the_log_and_its_ids_bounded():
    def batches(start, stop):
        src = np.arange(50 * start, 50 * stop)
        return tide.read({"src": src, "dst": src * 0, "time": src // 50})

    graph = batches(0, 1).graph(tide.Decay(0.5), every=1)
    for time in range(1, 150):
        graph = graph.advance(batches(time, time + 1))
        (log,) = graph.logs.collect()
        assert len(log) < 39 * 50  # the 36 batches that changes look back on are more than the model needs
        assert len(log.vertices) < 82 * 50
    assert edge_rows(graph) == edge_rows(batches(0, 150).graph(tide.Decay(0.5), every=1))
    assert tide.degree(graph).summary.set_index("measure")["mean"]["events"] == 7500
