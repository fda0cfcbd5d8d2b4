import gc
import re
import signal
import threading
import time
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tide
from tests.engines.comparing import assert_same_analyses, assert_same_tables
from tests.streams import edge_rows, random_events
from tide.engines import engine_for


@pytest.mark.parametrize("text", [False, True])
def test_masks_do_not_depend_on_the_engine(spark, text):
    frame = random_events(text=text)
    frame["op"] = np.where(frame.index % 50 == 0, "delete", "add")
    first, second = frame[::2], frame[1::2]
    there = tide.read(first, spark=spark).graph(every=1).advance(tide.read(second))
    assert edge_rows(there) == edge_rows(tide.read(frame).graph(every=1))
    assert there.rdd.getNumPartitions() == 3


@pytest.mark.parametrize(
    ("model", "view"), [(tide.Decay(0.7), "graph"), (tide.Decay(0.7), "history"), (tide.Window(3), "history")], ids=repr
)
def test_scores_and_summaries_do_not_depend_on_the_engine(spark, model, view):
    frame, names = random_events(text=True, weighted=True), ["degree", "expected_degree", "katz", "pagerank"]
    here, there = (getattr(tide.read(frame, weight="weight", spark=on), view)(model, every=1) for on in (None, spark))
    assert_same_analyses(here, there, names)


@pytest.mark.parametrize("plan", ["set", "block"])
def test_components_of_text_ids_under_adaptive_execution(spark, plan):
    frame = random_events(events=60, vertices=200, text=True)
    assert spark.conf.get("spark.sql.adaptive.enabled") == "true"
    shuffled = spark.createDataFrame(frame.values.tolist(), list(frame.columns)).repartition("dst")
    here, there = (tide.read(source).graph(tide.Window(6), every=1, plan=plan) for source in (frame, shuffled))
    assert_same_analyses(here, there, ["components"])
    jobs = spark.sparkContext._jsc.sc().statusStore().jobsList(None)
    names = [jobs.apply(i).description() for i in range(8)]
    assert any(name.isDefined() and re.match("Tide: .*components (at|up to) 12", name.get()) for name in names)


def test_components_of_long_chains_by_block(spark):
    ids = np.random.default_rng(0).permutation(600)
    frame = pd.DataFrame({"src": ids[:-1], "dst": ids[1:], "time": 0}).drop(index=250)
    graph = tide.read(frame, spark=spark).graph(tide.Snapshot(), every=1, plan="block")
    labels = tide.components(graph).to_pandas().set_index("vertex")["label"]
    assert labels[ids].tolist() == [ids[:251].min()] * 251 + [ids[251:].min()] * 349


def test_results_come_back_as_a_dataframe(spark):
    scores = tide.degree(tide.read(random_events(), spark=spark).history(every=4))
    frame = scores.to_spark()
    assert frame.columns == ["time", "vertex", "mean", "stderr", "low", "high", "rank"]
    assert_same_tables(scores.to_pandas(), pd.DataFrame(frame.collect(), columns=frame.columns))


def test_advancing_starts_warm_and_releases_its_caches(spark):
    def cached():
        gc.collect()
        return set(spark.sparkContext._jsc.getPersistentRDDs()) - before

    before = set(spark.sparkContext._jsc.getPersistentRDDs())
    graph = tide.read(random_events(), spark=spark).graph(tide.Decay(0.999), every=1)
    steps, sizes = [], []
    for batch in range(12, 16):
        steps.append(tide.pagerank(graph).summary.set_index("measure")["mean"]["pagerank.iterations"])
        graph = graph.advance(tide.read({"src": [1], "dst": [2], "time": [batch]}))
        sizes.append(len(cached()))
    assert max(steps[1:]) < steps[0]
    assert sizes[1] == sizes[-1]
    del graph
    assert not cached()


def test_an_error_in_a_task_arrives_as_itself(spark):
    graph = tide.read({"src": [1, 2], "dst": [2, 1], "time": [0, 0]}, spark=spark).graph(every=1)
    with pytest.raises(tide.ConvergenceError, match=r"katz\.alpha="):
        tide.katz(graph, alpha=2)


def test_dataframes_and_rdds_outlive_what_made_them(spark):
    graph = tide.read(random_events(), spark=spark).graph(every=1)
    expected = len(edge_rows(graph)), len(tide.degree(graph).to_pandas()), 3
    derived = graph.edges.filter("time >= 0"), tide.degree(graph).to_spark().select("vertex"), graph.rdd.map(len)
    del graph
    gc.collect()
    spark.sparkContext._jvm.System.gc()
    tide.read(random_events(), spark=spark).graph(every=1)
    assert tuple(table.count() for table in derived) == expected


def test_an_interrupt_cancels_the_job_and_leaves_the_graph_usable(spark):
    graph, tracker = tide.read(random_events(), spark=spark).graph(every=1), spark.sparkContext.statusTracker()

    def wait_until(wanted):
        deadline = time.monotonic() + 60
        while not wanted() and time.monotonic() < deadline:
            time.sleep(0.02)
        return wanted()

    def interrupt():
        wait_until(tracker.getActiveJobsIds)
        signal.raise_signal(signal.SIGINT)

    assert wait_until(lambda: not tracker.getActiveJobsIds())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # as in a notebook, without PySpark's own
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            graph.logs.map(lambda _: time.sleep(600)).keep()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert wait_until(lambda: not tracker.getActiveJobsIds())
    assert sum(graph.logs.map(len).collect()) == 600


def test_blocks_arrive_whole_and_in_order_however_they_are_cut(spark, monkeypatch):
    monkeypatch.setattr("tide.engines.spark.engine._TASK", 3_000_000)
    table = pa.table({"n": np.arange(2_000_000)})
    parts = engine_for(spark).distribute([table[:700_000], table[700_000:700_005], table[700_005:]])
    moved = parts.flat_map(lambda some: [(1, some[:3]), (1, some[3:])]).exchange(3)
    assert pa.concat_tables(parts.beside(moved).keep().collect()).equals(
        pa.concat_tables([table[:700_005], table, table[700_005:]])
    )


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("sides", [0, 1, 2])
def test_each_task_gets_all_that_is_shared_and_just_its_own(spark, kept, sides):
    engine = engine_for(spark)
    common = engine.distribute([1, 2, 3]).flat_map(lambda number: [number, 10 * number])
    mail = engine.distribute([0]).flat_map(lambda _: [(0, 100), (3, 400), (3, 401)]).exchange(4)
    own = [mail.keep().map(lambda number: -number), mail][:sides]
    found = (common.keep() if kept else common).shared(4, *own).map_parts(lambda _, blocks: [sorted(blocks)]).collect()
    signs, mine = [-1, 1][:sides], [[100], [], [], [400, 401]]
    assert found == [sorted([1, 2, 3, 10, 20, 30, *(sign * n for sign in signs for n in some)]) for some in mine]


@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
def test_reading_the_whole_log_gives_what_being_sent_a_part_does(spark, monkeypatch, model):
    frame, tables = random_events(text=True), []
    frame["op"] = np.where(frame.index % 50 == 0, "delete", "add")
    for share in (0, 2):
        monkeypatch.setattr("tide.plans.by_set._MUCH", share)
        graph = tide.read(frame, spark=spark).graph(model, every=1, at=8)
        tide.pagerank(graph)
        tables.append(tide.pagerank(graph.advance(at=9)).to_arrow())
    assert tables[0].equals(tables[1])


@pytest.mark.parametrize("how", ["keep", "split", "post"])
def test_notes_describe_the_blocks_that_are_held_when_a_lost_partition_comes_out_differently(spark, tmp_path, how):
    """The second task waits until the first one's partition has been cached, and then taken from the cache."""
    context, go = spark.sparkContext, tmp_path / "go"
    before, storage = set(context._jsc.getPersistentRDDs()), context._jvm.org.apache.spark.storage
    scheduler = context._jsc.sc().dagScheduler()
    (master := scheduler.getClass().getDeclaredField("blockManagerMaster")).setAccessible(True)

    def draw(index):
        while index and not go.exists():
            time.sleep(0.02)
        (tmp_path / f"{index}-{(drawn := uuid4().int)}").touch()
        return [drawn * 2 + 1, drawn * 2]

    def held_of_the_first():
        blocks = (storage.RDDBlockId(number, 0) for number in set(context._jsc.getPersistentRDDs()) - before)
        return list(filter(master.get(scheduler).contains, blocks))

    def lose():
        try:
            while len(held_of_the_first()) < 1 + (how == "split"):  # which caches the whole, and then a kind
                time.sleep(0.02)
            while blocks := held_of_the_first():
                master.get(scheduler).removeBlock(blocks[0])
        finally:
            go.touch()

    threading.Thread(target=lose, daemon=True).start()
    parts = engine_for(spark).distribute([0, 1]).flat_map(draw)
    if how == "split":
        held = parts.split(lambda number: number % 2, 2, str)
    else:
        held = [parts.keep(str) if how == "keep" else parts.map(lambda number: (None, number)).post(str)[0]]
    assert sorted(held[0].notes) == sorted(str(number) for some in held for number in some.collect())
    assert [int(note) % 2 for note in held[0].notes] == [1, 0, 1, 0]
    assert len(list(tmp_path.glob("0-*"))) == 2


def test_an_error_in_a_users_function_arrives_once_with_its_traceback(spark):
    def broken(sample):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine") as raised:
        tide.map_samples(tide.read(random_events(), spark=spark).graph(every=1, samples=16), broken)
    assert "in broken" in raised.value.__notes__[-1]


@pytest.mark.parametrize("plan", ["set", "block"])
def test_a_job_writes_the_files_that_it_does_in_process(spark, tmp_path, plan):
    """Core numbers run by set under either plan, and the window is empty at one of the times."""
    frame = random_events(events=900, vertices=300, batches=3).replace({"time": {2: 5}})
    job = tide.Job(every=1, start=1, models=[tide.Window(2)], analyze="degree,core", plan=plan, out=tmp_path / "there")
    here, there = replace(job, plan="auto", out=tmp_path / "here").run(frame), job.run(frame, spark=spark)
    for name in ("degree", "core"):
        pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / side / name) for side in ("here", "there")))
    assert there.latest == here.latest
    [(first_rows, expected)] = ((there.scores[model]["core"], some["core"]) for model, some in here.scores.items())
    assert first_rows.to_spark().count() == len(expected.to_pandas())


def test_a_job_by_set_does_not_shuffle_its_tables(spark, tmp_path, monkeypatch):
    monkeypatch.delattr("tide.job.publishing.tables._joined")
    result = tide.Job(every=1, samples=32, analyze="degree", out=tmp_path).run(random_events(), spark=spark)
    assert result.record["times_published"] == pd.read_parquet(tmp_path / "degree")["time"].nunique() > 0


def test_workers_do_not_search_their_libraries_for_garbage(spark):
    def searched(_):
        import numba

        return any(found is vars(numba) for found in gc.get_objects())

    parts = engine_for(spark).distribute([0, 1])
    assert not all(any(parts.map(searched).collect()) for _ in range(8))


def test_a_large_input_gets_more_partitions_unless_they_are_set(spark):
    engine = engine_for(spark)
    assert engine.partitions_for(10**9) == 3
    spark.conf.unset("spark.tide.partitions")
    spark.conf.set("spark.tide.taskMemory", "1g")
    try:
        assert (engine.memory, engine.partitions_for(1000), engine.partitions_for(10**9)) == (1 << 30, 4, 94)
        spark.conf.set("spark.tide.taskMemory", "lots")
        with pytest.raises(tide.InputError, match="taskMemory must be a size"):
            engine.partitions_for(1)
    finally:
        spark.conf.set("spark.tide.partitions", "3")
        spark.conf.unset("spark.tide.taskMemory")


def test_the_rdd_has_each_edge_with_its_mask(spark):
    frame = random_events()
    graph = tide.read(spark.createDataFrame(frame)).graph(every=1, samples=32)
    found = pa.Table.from_batches(graph.rdd.collect()).to_pandas()
    expected = tide.read(frame).graph(every=1, samples=32).edges
    assert sorted(found.itertuples(index=False)) == sorted(expected.itertuples(index=False))
    with pytest.raises(tide.InputError, match="not on Spark"):
        _ = tide.read(frame).graph(every=1).rdd
