"""Spark gives what this process gives."""

import pandas as pd
import pytest

import tide
from tests.models.replay import random_changes, table_of

ROWS = table_of(random_changes(1, count=900, vertices=60, span=40, deleting=0.03))


@pytest.fixture(scope="module")
def both(spark):
    return tide.read(ROWS), tide.read(ROWS, spark=spark)


def test_tune(both):
    models = [tide.Decay(0.5), tide.Decay(power=1), tide.Window(5), tide.Snapshot()]
    pd.testing.assert_frame_equal(*(tide.tune(events, every=2, top=5, models=models).to_pandas() for events in both))


def test_compare(both):
    here, there = (tide.compare(events, tide.degree, every=1, top=10).to_pandas() for events in both)
    pd.testing.assert_frame_equal(here, there)
    assert here["rising_star"].any()


def test_rising_where_events_have_left_a_window(both):
    here, there = (events.history(tide.Window(3), every=1) for events in both)
    assert here.times == there.times
    here, there = (tide.degree(history).rising(over=4) for history in (here, there))
    pd.testing.assert_frame_equal(here, there)
    assert len(here) == 10


@pytest.mark.parametrize("model", [tide.Decay(0.95), tide.Window(30)], ids=repr)
def test_spread(both, model):
    options = {"probability": 0.5, "same_time": True}
    here, there = (
        tide.spread(events.graph(model, every=1), ["v1", "v2", "v3"], **options).to_pandas() for events in both
    )
    pd.testing.assert_frame_equal(here, there)
    assert here["mean"].between(0.1, 0.9).any()
