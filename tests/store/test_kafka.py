"""Kafka as the source, against librdkafka's own test cluster, which speaks the wire protocol on 127.0.0.1."""

from threading import Event

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.store.brokers import FETCH, LIST_OFFSETS, Cluster, as_json
from tests.store.feeds import arrivals, contents
from tests.streams import edge_rows
from tide.job.sources.topic import Connection
from tide.state.inspection import describe_state
from tide.state.opening import open_graph

pytestmark = pytest.mark.services
EVENTS, PARTS = arrivals(4, text=True)
NOT_LEADER, TIMED_OUT = 6, 7
LONG_AGO = 1_700_000_000_000  # a timestamp


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def other():
    with Cluster() as cluster:
        yield cluster


def as_lines(events):
    return events.to_csv(header=False, index=False).splitlines()


def whole(events=EVENTS):
    return edge_rows(tide.read(events).graph(every=1))


@pytest.mark.parametrize("encode", [as_json, as_lines])
def test_each_record_counts_once(cluster, tmp_path, encode, monkeypatch):
    monkeypatch.setattr("tide.job.sources.kafka._SPAN", 7)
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


def distinct(count, name="old"):
    return pd.DataFrame({"src": [f"{name}{i}" for i in range(count)], "dst": "hub", "time": 0})


def job_in(folder, **more):
    return tide.Job(every=1, analyze="degree", state=folder, **more)


def assert_refused_and_then_read(folder, url, cause, read, unread):
    """The run is refused and changes nothing. With the flag it reads just `unread`, and later runs need no flag."""
    before = contents(folder)
    with pytest.raises(tide.InputError, match=f"{cause}.*skip_lost_offsets=True"):
        job_in(folder).run(url)
    assert contents(folder) == before
    assert job_in(folder, skip_lost_offsets=True).run(url).record["rows"] == len(unread)
    assert job_in(folder).run(url).record["rows"] == 0
    assert edge_rows(open_graph(folder)) == whole(pd.concat([read, unread]))


@pytest.mark.parametrize("error", [NOT_LEADER, TIMED_OUT])
@pytest.mark.parametrize("answered", range(4))
def test_a_failed_request_for_offsets_loses_no_record(cluster, tmp_path, error, answered):
    events = distinct(100)
    for part in (events[:50], events[50:]):
        cluster.send(as_json(part), partitions=1)
        cluster.fail(LIST_OFFSETS, *[0] * answered, error)
        cluster.fail(FETCH, NOT_LEADER)
        assert job_in(tmp_path, skip_lost_offsets=True).run(cluster.url).record["rows"] == 50
    assert edge_rows(open_graph(tmp_path)) == whole(events)


def test_requests_for_offsets_that_keep_failing_are_an_error(cluster, tmp_path):
    job = job_in(tmp_path / "state", kafka={"socket.timeout.ms": 1500})
    cluster.send(as_json(EVENTS))
    cluster.fail(LIST_OFFSETS, *[NOT_LEADER] * 1000)
    with pytest.raises(tide.TideError, match="Not leader"):
        job.run(cluster.url)
    cluster.recover(LIST_OFFSETS)
    assert job.run(cluster.url).record["rows"] == len(EVENTS)


@pytest.fixture
def one_identity(monkeypatch):
    """The test cluster cannot truncate, so a topic is made anew and filled again, and this hides its new id."""
    describe = Connection.describe

    def described(connection):
        identity, held = describe(connection)
        return identity._replace(topic="the same"), held

    monkeypatch.setattr(Connection, "describe", described)


@pytest.mark.parametrize(
    ("count", "left", "grown"),
    [(100, 98, 0), (100, 98, 1), (100, 98, 2), (100, 98, 30), (1000, 300, 0), (1000, 300, 5), (1000, 300, 900)],
)
def test_a_truncated_log_is_read_from_where_it_was_cut(cluster, tmp_path, one_identity, count, left, grown):
    old, new = distinct(count), distinct(grown, "new")
    for part in (old[: count // 2], old[count // 2 :]):
        cluster.send(as_json(part), partitions=1, timestamp=LONG_AGO)
        job_in(tmp_path).run(cluster.url)
    cluster.make_anew()
    cluster.send(as_json(old[:left]), partitions=1, timestamp=LONG_AGO)
    cluster.elect()
    cluster.send(as_json(new), partitions=1, timestamp=LONG_AGO)  # so that only the epoch tells them apart
    assert_refused_and_then_read(tmp_path, cluster.url, f"only up to {left}: it was truncated", old, new)


@pytest.mark.parametrize("topic_ids", [True, False])
@pytest.mark.parametrize(("count", "partitions"), [(30, 4), (100, 4), (150, 4), (150, 2)])
def test_a_topic_that_was_made_anew_is_read_from_its_start(tmp_path, topic_ids, count, partitions):
    old, new = distinct(100), distinct(count, "new")
    with Cluster(topic_ids) as cluster:
        cluster.send(as_json(old))
        job_in(tmp_path).run(cluster.url)
        cluster.make_anew(partitions)
        cluster.send(as_json(new), partitions=partitions, timestamp=LONG_AGO)
        assert_refused_and_then_read(tmp_path, cluster.url, "made anew", old, new)


def test_a_topic_of_the_same_name_on_another_cluster_is_read_from_its_start(cluster, other, tmp_path):
    old, new = distinct(100), distinct(150, "new")
    cluster.send(as_json(old))
    job_in(tmp_path).run(cluster.url)
    other.send(as_json(new))
    assert_refused_and_then_read(tmp_path, other.url, "another cluster", old, new)


def test_the_same_cluster_at_other_addresses_and_a_copy_at_the_same_offsets_go_on(cluster, other, tmp_path):
    events = distinct(120)
    first, second, _ = (f"kafka://{broker}/mentions" for broker in cluster.brokers.split(","))
    for url, part in ((first, events[:40]), (second, events[40:80]), (other.url, events[80:])):
        cluster.send(as_json(part))
        other.send(as_json(part), timestamp=LONG_AGO)
        assert job_in(tmp_path).run(url).record["rows"] == 40
    assert edge_rows(open_graph(tmp_path)) == whole(events)


@pytest.mark.parametrize(("left", "grown", "stamped"), [(998, 9, 0), (300, 0, 0), (300, 900, LONG_AGO)])
def test_a_copy_that_lagged_is_read_from_where_it_parts(cluster, other, tmp_path, left, grown, stamped):
    old, new = distinct(1000), distinct(grown, "new")
    cluster.send(as_json(old), partitions=1, timestamp=LONG_AGO)
    job_in(tmp_path).run(cluster.url)
    other.send(as_json(old[:left]), partitions=1, timestamp=stamped)
    other.send(as_json(new), partitions=1)
    assert_refused_and_then_read(tmp_path, other.url, f"another cluster.*only up to {left}", old, new)


def test_equal_values_are_other_events_where_the_timestamp_is_the_time(cluster, tmp_path):
    values, reading = ['{"src": "a", "dst": "b"}'] * 8, {"time": "kafka_timestamp"}
    job = tide.Job(every="1h", analyze="degree", state=tmp_path, skip_lost_offsets=True)
    for timestamp in (LONG_AGO, LONG_AGO + 1000):
        cluster.make_anew()
        cluster.send(values, timestamp=timestamp)
        assert job.run(cluster.url, **reading).record["rows"] == 8


def test_a_poll_that_finds_nothing_commits_nothing(cluster, tmp_path):
    class Polls(Event):
        left = 3

        def wait(self, _):
            self.left -= 1
            if not self.left:
                self.set()

    cluster.send(as_json(EVENTS))
    assert len(list(job_in(tmp_path).follow(cluster.url, stop=Polls()))) == 1
    assert describe_state(tmp_path)["commit"] == 1


def test_the_variables_of_kubernetes_are_no_settings(cluster, monkeypatch):
    kinds = ["SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_TCP_CLIENTS", "PORT", "PORT_9092_TCP", "PORT_9092_TCP_ADDR"]
    for service in ("TIDE_KAFKA", "TIDE_KAFKA_BOOTSTRAP", "TIDE_KAFKA_0_EXTERNAL"):
        for kind in kinds:
            monkeypatch.setenv(f"{service}_{kind}", "127.0.0.1")
    cluster.send(as_json(EVENTS))
    assert job_in(None).run(cluster.url).record["rows"] == len(EVENTS)
    monkeypatch.setenv("TIDE_KAFKA_SASL_KERBEROS_SERVICE_NAM", "kafka")
    with pytest.raises(tide.InputError, match="the variable TIDE_KAFKA_SASL_KERBEROS_SERVICE_NAM"):
        job_in(None).run(cluster.url)


@pytest.mark.parametrize(
    ("arguments", "config", "told"),
    [
        (["--kafka", "sasl.password:hunter2"], "", "setting 1 has no ="),
        (["--kafka", "sasl.password", "hunter2"], "", "not shown"),
        (["--kafka", "sasl.password=", "hunter2"], "", "not shown"),
        (["--kafka=sasl.password=my", "hunter2"], "", "not shown"),
        (["--kafka", "sasl.password", "--hunter2"], "", "not shown"),
        (["--kafka.sasl.password:hunter2"], "", "not shown"),
        (["--kafka", "client.id=a", "--kafka", "sasl.password:hunter2=="], "", "name of setting 2"),
        (["--kafka", "sasl.password:" + "hunter2" * 100 + "="], "", "name of setting 1"),
        (["--kafka", "debug=all,hunter2"], "", "debug"),
        (["--kafka", "security.protocol=" + "hunter2" * 100], "", "Invalid value"),
        (["--kafka", "socket.timeout.ms=1000 sasl.password=hunter2"], "", "whole number"),
        (["--kafka", "stats_cb=hunter2"], "", "stats_cb"),
        ([], 'kafka = "sasl.password:hunter2"', "setting 1 has no ="),
        ([], '"kafka.sasl.password:hunter2" = true', "no option"),
        ([], "[kafka]\nsasl.password.hunter2 = true", "name of setting 1"),
        ([], '[[kafka]]\nsasl.password = "hunter2="', "name of setting 1"),
        ([], "kafka = {hunter2 = 1, hunter2 = 2}", "line 1"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistyped_setting_is_not_echoed(cluster, tmp_path, capfd, arguments, config, told):
    (tmp_path / "job.toml").write_text(config)
    done = tide_command("run", cluster.url, "--every", 1, "--config", tmp_path / "job.toml", *arguments)
    assert done.status == 2 and told in done.err
    assert "hunt" not in repr((done, capfd.readouterr())).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    "rest", ["127.0.0.1:hunter2/t", "127.0.0.1:1,sasl.password=hunter2/t", "127.0.0.1:1/t?sasl.password=hunter2"]
)
def test_a_secret_in_the_url_is_not_echoed(rest):
    done = tide_command("run", f"kafka://{rest}", "--every", 1)
    assert done.status == 2 and "hunter2" not in repr(done)


@pytest.mark.parametrize("url", ["kafka://me:hunter2@127.0.0.1:1/t", "kafka://127.0.0.1:1/t?sasl.password=hunter2"])
def test_commands_that_take_no_topic_do_not_echo_its_secrets(url):
    done = tide_command("inspect", url)
    assert done.status == 2 and "hunter2" not in repr(done)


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


def test_json_in_the_frame_of_a_schema_registry_is_read(cluster, tmp_path):
    job = tide.Job(every=1, analyze="degree", state=tmp_path)
    for schema, part in zip([10, 0x7B0D, 255, 1 << 24], PARTS, strict=True):  # ids that spell a line end, or no UTF-8
        cluster.send([b"\0" + schema.to_bytes(4) + value.encode() for value in as_json(part)])
        job.run(cluster.url)
    assert edge_rows(open_graph(tmp_path)) == whole()


@pytest.mark.parametrize(
    "payload", [b"\x06ann\x06bob\x02", b"\x00\n\x03ann\x12\x03bob\x18\x01"], ids=["avro", "protobuf"]
)
def test_binary_formats_are_refused_by_name(cluster, payload):
    cluster.send([b"\0" + (7).to_bytes(4) + payload] * 4)
    for skip in (False, True):
        with pytest.raises(tide.InputError, match=r"mentions\[\d\] offset 0 is Avro or Protobuf \(schema 7 "):
            tide.Job(every=1).run(cluster.url, skip_bad_rows=skip)
