"""The command, a state and Spark give the features that Python gives in one process."""

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.point_in_time.oracle import EVERY, pair_labels, stream

MODELS = [tide.Decay(half_life=1), tide.Window(7)]
ALGORITHMS = ["degree", "out_degree", "pagerank"]
READING = ["--weight", "weight", "--op", "op"]
MODELLING = ["--every", EVERY, "--half-life", 1, "--window", 7, "--samples", 16]
FRAME = stream(5, text=True, events=400)


def from_events(labels, events=FRAME, **options):
    events = tide.read(events, weight="weight", op="op")
    return tide.features(events, labels, ALGORITHMS, models=MODELS, every=EVERY, samples=16, **options)


def assert_close(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=5e-4, atol=5e-4)


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """The labels, which are in the working folder too, beside the events."""
    monkeypatch.chdir(tmp_path)
    labels = pair_labels(5, text=True).assign(y=1)
    labels.to_csv("labels.csv", index=False)
    FRAME.to_csv("events.csv", index=False)
    return labels


def command(*more, out="out.parquet"):
    return tide_command("features", "--labels", "labels.csv", "--out", out, "--analyze", ",".join(ALGORITHMS), *more)


@pytest.mark.parametrize(("out", "read"), [("out.parquet", pd.read_parquet), ("out.csv.gz", pd.read_csv)])
def test_the_command_writes_what_python_gives_and_may_replace_it(labels, out, read):
    for _ in range(2):
        finished = command("events.csv", *READING, *MODELLING, out=out)
        assert finished.status == 0, finished.err
        assert_close(read(out), from_events(labels))


def test_the_command_writes_over_nothing_else(labels, tmp_path):
    labels.to_csv("mine.csv")
    labels.to_parquet("mine.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for out in ("labels.csv", "events.csv", "mine.csv", "mine.parquet", "out.xlsx"):
        finished = command("events.csv", *READING, *MODELLING, out=out)
        assert (finished.status, out in finished.err) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_csv_keeps_ids_and_dates_but_no_formula(labels, tmp_path):
    (tmp_path / "labels.csv").write_text("vertex,time,day,note\n007,9,2026-01-01,=1+1\n")
    assert command("events.csv", *READING, *MODELLING, out="out.csv").status == 0
    assert pd.read_csv("out.csv", dtype=str).iloc[0, :4].tolist() == ["007", "9", "2026-01-01", "'=1+1"]


def test_a_state_serves_the_features_that_were_trained_on(labels):
    job = tide.Job(EVERY, MODELS, "degree", samples=16, state="state")
    for number, part in enumerate([FRAME["time"] < 20, FRAME["time"] >= 20]):
        job.run(FRAME[part], weight="weight", op="op", batch_id=number)
    present = labels.assign(time=39 + labels["time"] % 6)  # in the last batch, which is not over, and in the next
    expected = from_events(present)
    assert_close(tide.features("state", present, ALGORITHMS), expected)
    present.to_csv("labels.csv", index=False)
    assert command("--state", "state").status == 0
    assert_close(pd.read_parquet("out.parquet"), expected)

    timeless = tide.features(tide.open_graph("state", MODELS[1]), labels.drop(columns="time"), ALGORITHMS)
    assert "pair_window_7" in timeless
    assert_close(timeless, from_events(labels.assign(time=42))[timeless.columns])

    with pytest.raises(tide.InputError, match="row 1 is at 20, but this graph has kept only"):
        tide.features("state", labels.assign(time=20))
    assert_close(tide.features("state", labels.assign(time=48), ALGORITHMS), from_events(labels.assign(time=48)))
    for state in ("state", tide.open_graph("state", MODELS[1])):
        with pytest.raises(tide.InputError, match="is at 49, but the state stands at 42 and lacks the events since"):
            tide.features(state, labels.assign(time=49))
    with pytest.raises(tide.InputError, match="no model 'snapshot'"):
        tide.features("state", present, models=tide.Snapshot())
    with pytest.raises(tide.InputError, match="has just the events that window 7 needs"):
        tide.features(tide.open_graph("state", MODELS[1]), present, models=tide.Snapshot())
    with pytest.raises(tide.InputError, match="has batches of 3"):
        tide.features("state", present, every=1)


def test_on_spark_the_labels_stay_on_the_executors(spark, monkeypatch):
    from pyspark import RDD, cloudpickle

    labels, collected, collect = pair_labels(5, text=True, count=20_000), [], RDD.collect
    frame = spark.createDataFrame(labels).selectExpr("*", "array(time, 1) as pair", "timestamp_ntz'2026-01-01' as day")

    def measured(rdd):
        collected.append(collect(rdd))
        return collected[-1]

    monkeypatch.setattr(RDD, "collect", measured)
    found = from_events(frame, spark.createDataFrame(FRAME))
    assert 0 < len(cloudpickle.dumps(collected)) < 4 * len(labels)
    assert found.dtypes[:5] == frame.dtypes
    assert_close(found.drop("pair", "day").toPandas(), from_events(labels))


@pytest.mark.services
def test_the_command_on_spark_fills_a_folder(spark, labels, tmp_path):
    finished = command("events.csv", *READING, *MODELLING, "--master", "local[2]", out=f"file://{tmp_path}/out")
    assert finished.status == 0, finished.err
    assert_close(pd.read_parquet("out"), from_events(labels))
