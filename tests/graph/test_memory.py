import time
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tide
from tests.streams import edge_rows, random_events
from tide.engines import spilling
from tide.graph import log
from tide.kernels import memory


@pytest.mark.parametrize("ordered", [False, True])
def test_a_long_stream_goes_to_disk_and_gives_the_same_results(monkeypatch, ordered):
    frame = random_events(events=30_000, vertices=300, batches=30, text=True)
    frame["op"] = np.where(frame.index % 500 == 0, "delete", "add")
    frame = frame.sort_values("time") if ordered else frame
    held = tide.read(frame).history(every=1)
    expected = tide.degree(held).to_pandas()
    monkeypatch.setattr(spilling, "BUDGET", 100_000)
    monkeypatch.setattr(log, "_STRETCH", 4096)
    monkeypatch.setattr(log, "_SMALL", 100)
    spilled = tide.read(frame).history(every=1)
    (kept,) = spilled.logs.collect()
    assert sum(piece.key.nbytes for piece in kept.pieces if not spilling.on_disk(piece.key)) < 100_000 / 3
    assert edge_rows(spilled[-1]) == edge_rows(held[-1])
    pd.testing.assert_frame_equal(tide.degree(spilled).to_pandas(), expected)


def test_the_input_itself_goes_to_disk(monkeypatch, tmp_path):
    frame = random_events(events=200_000)
    for number in range(8):
        frame[number::8].to_parquet(tmp_path / f"{number}.parquet", index=False)
    monkeypatch.setattr(spilling, "BUDGET", 1_000_000)
    before = pa.total_allocated_bytes()
    events = tide.read(tmp_path)
    assert pa.total_allocated_bytes() - before < 1_500_000 < 24 * len(frame)
    files = [part.schema.metadata[b"file"] for part in events.table.parts.collect()]
    assert len(set(files)) == 8
    assert edge_rows(events.graph(tide.Window(1), every=1)) == edge_rows(
        tide.read(frame).graph(tide.Window(1), every=1)
    )


@pytest.mark.parametrize("limit", [1e3, 3e4])
def test_a_job_that_cannot_fit_is_pointed_to_spark(monkeypatch, limit):
    monkeypatch.setattr(spilling, "memory_limit", lambda: limit)
    with pytest.raises(tide.InputError, match="spark="):
        tide.pagerank(tide.read(random_events(vertices=400)).graph(every=1))


@pytest.mark.parametrize("view", ["graph", "history"])
@pytest.mark.parametrize("model", [tide.Decay(0.8), tide.Window(2)])
@pytest.mark.parametrize("algorithm", [tide.degree, tide.katz, tide.pagerank])
def test_tables_go_with_their_scores_although_the_warm_state_stays(view, model, algorithm):
    kept = getattr(tide.read(random_events()), view)(model, every=1)
    scores = algorithm(kept)
    blocks = [weakref.ref(block) for block in scores.tables.collect()]
    del scores
    assert blocks and kept.produced
    assert not any(block() for block in blocks)


def test_memory_is_recycled_only_when_no_view_of_it_is_left():
    first = memory.aligned(1 << 21, np.float32)
    address, view = first.ctypes.data, first[5:].reshape(-1, 1).T
    del first
    other = memory.aligned(1 << 21, np.float32)
    assert not np.shares_memory(other, view)
    del view
    assert memory.aligned(1 << 21, np.float32).ctypes.data == address


def test_spare_memory_does_not_pile_up_as_sizes_change_and_goes_back_when_idle():
    pool = memory._Pool()
    for size in [*np.geomspace(1e6, 1e7, 400), *np.geomspace(1e7, 1e6, 4000)]:
        pool.lease(int(size))
        assert sum(len(spare.block) for spare in pool.spares) <= 3e7
    assert 0 < len(pool.spares) <= 2
    pool.tidy(time.monotonic())
    assert not pool.spares
