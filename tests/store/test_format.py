"""States that were written once, in format 1, and that every later version must open and carry on from.

Never write them again. If a test here fails, a hash or the format has changed, and stored states would be misread.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import tide
from tests.streams import edge_rows
from tide.state.opening import open_graph

STATES = Path(__file__).with_name("format-1")
MASKS = "73c96b6dff337a46649f8745bd66f774109649f84d5d0998362d6bdc107e920d"


def events():
    """With identical rows, text and integer ids, weights, kinds and a deletion."""
    rows = [(f"u{i % 7}", str(i * i % 11), i // 10, 1 + i % 3 / 2, "ab"[i % 2], "add") for i in range(60)]
    rows += [*rows[40:50], ("u2", "9", 3, 1.0, "a", "delete")]
    return pd.DataFrame(rows, columns=["src", "dst", "time", "weight", "kind", "op"])


def job_on(state):
    return tide.Job(every=1, models=tide.Decay(0.5), samples=32, seed=7, analyze="katz", state=state)


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_a_state_of_format_1_has_the_same_masks_and_carries_on(engine, tmp_path):
    state = shutil.copytree(STATES / engine, tmp_path / "state")
    assert hashlib.sha256(repr(edge_rows(open_graph(state))).encode()).hexdigest() == MASKS

    more = pd.concat([events()[40:50], events()[:5].assign(time=6)])  # third copies, and a new batch
    assert job_on(state).run(events(), weight="weight", batch_id=0).record["rows"] == 0
    job_on(state).run(more, weight="weight", batch_id=1)
    whole = tide.read(pd.concat([events(), more]), weight="weight").graph(tide.Decay(0.5), every=1, samples=32, seed=7)
    assert edge_rows(open_graph(state)) == edge_rows(whole)


def test_equal_events_still_go_to_the_partitions_that_format_1_has_them_in(spark, tmp_path):
    state = shutil.copytree(STATES / "spark", tmp_path / "state")
    twice = tide.read(pd.concat([events(), events()[40:]]), weight="weight")
    graph = open_graph(state, spark=spark).advance(tide.read(events()[40:], weight="weight"))
    assert edge_rows(graph) == edge_rows(twice.graph(tide.Decay(0.5), every=1, samples=32, seed=7))


def test_a_later_format_is_refused(tmp_path):
    (manifest,) = shutil.copytree(STATES / "local", tmp_path / "state").glob("manifests/*")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(tide.InputError, match="format 99"):
        open_graph(tmp_path / "state")
