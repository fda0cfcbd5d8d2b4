"""Kafka as the source, against librdkafka's own test cluster, which speaks the wire protocol on 127.0.0.1."""

from threading import Event

import pytest

import tide
from tests.commands import tide_command
from tests.store.brokers import Cluster, as_json
from tests.store.feeds import arrivals, contents
from tests.streams import edge_rows
from tide.store.inspection import describe_state
from tide.store.state import open_graph

pytestmark = pytest.mark.services
EVENTS, PARTS = arrivals(4, text=True)


@pytest.fixture
def cluster():
    return Cluster()


def as_lines(events):
    return events.to_csv(header=False, index=False).splitlines()


def whole(events=EVENTS):
    return edge_rows(tide.read(events).graph(every=1))


@pytest.mark.parametrize("encode", [as_json, as_lines])
def test_each_record_counts_once(cluster, tmp_path, encode, monkeypatch):
    monkeypatch.setattr("tide.store.kafka._SPAN", 7)
    job = tide.Job(every=1, analyze="degree", state=tmp_path)
    for part in PARTS:
        cluster.send([*encode(part), None])  # with a tombstone
        assert job.run(cluster.url).record["rows"] == len(part)
    assert job.run(cluster.url).record["rows"] == 0
    assert edge_rows(open_graph(tmp_path)) == whole()
    assert sum(describe_state(tmp_path)["offsets"]["mentions"].values()) == len(EVENTS) + len(PARTS)
    assert tide.Job(every=1, analyze="degree").run(cluster.url).record["rows"] == len(EVENTS)


def test_executors_read_the_ranges(cluster, tmp_path, spark):
    job = tide.Job(every=1, analyze="degree", state=tmp_path)
    cluster.send(as_json(EVENTS[:90]))
    job.run(cluster.url, spark=spark)
    cluster.send(as_json(EVENTS[90:]))
    job.run(cluster.url)
    assert edge_rows(open_graph(tmp_path)) == whole()


def test_the_markers_of_transactions_are_no_events(cluster, tmp_path):
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": cluster.brokers, "transactional.id": "test"})
    producer.init_transactions(30)
    for part in PARTS:
        producer.begin_transaction()
        cluster.send(as_json(part), producer)
        producer.commit_transaction(30)
        tide.Job(every=1, analyze="degree", state=tmp_path).run(cluster.url)
    assert edge_rows(open_graph(tmp_path)) == whole()


def test_a_bad_value_is_named_and_no_offset_moves(cluster, tmp_path):
    job = tide.Job(every=1, analyze="degree", state=tmp_path / "state")
    cluster.send(as_json(PARTS[0]), partitions=1)
    job.run(cluster.url)
    cluster.send(['{"src": "a", "dst": "b", "time": "soon"}', *as_json(PARTS[1])], partitions=1)
    with pytest.raises(tide.InputError, match=rf"mentions\[0\] offset {len(PARTS[0])}"):
        job.run(cluster.url)
    record = job.run(cluster.url, skip_bad_rows=True, bad_rows=tmp_path / "bad.jsonl").record
    assert (record["rows"], record["skipped_rows"]) == (len(PARTS[1]), 1)


def test_offsets_lost_to_retention_are_an_error(cluster, tmp_path):
    command = ("run", cluster.url, "--every", 1, "--analyze", "degree", "--state", tmp_path)
    cluster.send(as_json(PARTS[0]))
    assert tide_command(*command).status == 0
    before = contents(tmp_path)
    cluster.send(as_json(EVENTS.assign(padding="x" * 50_000)), partitions=1)  # the test cluster keeps 5 MB
    done = tide_command(*command)
    assert done.status == 2 and "mentions[0] were lost to retention" in done.err and contents(tmp_path) == before
    assert tide_command(*command, "--skip-lost-offsets").status == 0
    assert 0 < describe_state(tmp_path)["last_run"]["rows"] < len(EVENTS)


def test_a_topic_that_was_made_anew_is_an_error(cluster, tmp_path):
    job, other = tide.Job(every=1, analyze="degree", state=tmp_path), Cluster()
    cluster.send(as_json(EVENTS))
    job.run(cluster.url)
    other.send(as_json(PARTS[0]))
    with pytest.raises(tide.InputError, match="made anew"):
        job.run(other.url)


def test_settings_are_used_but_never_shown_or_stored(cluster, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TIDE_KAFKA_SASL_PASSWORD", "hunter2-env")
    (config := tmp_path / "job.toml").write_text('[kafka]\nsasl.username = "hunter2-config"\ndebug = "conf"\n')
    cluster.send(as_json(EVENTS))
    command = ("run", cluster.url, "--every", 1, "--analyze", "degree", "--config", config)
    runs = [tide_command(*command, "--state", tmp_path / "job/state", "--out", tmp_path / "job/out")]
    runs.append(tide_command(*command, "--kafka", "security.protocol=hunter2-typo"))
    runs.append(tide_command("run", cluster.url.replace("//", "//me:hunter2@"), "--every", 1))
    monkeypatch.setenv("TIDE_KAFKA_SECURITY_PROTOCOL", "SASL_PLAINTEXT")  # which the test cluster does not speak
    monkeypatch.setenv("TIDE_KAFKA_SASL_MECHANISM", "PLAIN")
    monkeypatch.setenv("TIDE_KAFKA_SOCKET_TIMEOUT_MS", "1500")
    runs.append(tide_command(*command))
    assert [done.status for done in runs] == [0, 2, 2, 1] and "SASL" in runs[-1].err.upper()
    assert "hunter2" not in repr((runs, capfd.readouterr(), contents(tmp_path / "job")))


def test_follow_polls_the_topic(cluster, tmp_path):
    stop, counts = Event(), []
    cluster.send(as_json(PARTS[0]))
    for result in tide.Job(every=1, analyze="degree", state=tmp_path).follow(cluster.url, poll="10ms", stop=stop):
        counts.append(result.record["rows"])
        stop.set() if len(counts) == len(PARTS) else cluster.send(as_json(PARTS[len(counts)]))
    assert counts == list(map(len, PARTS))
