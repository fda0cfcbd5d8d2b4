"""librdkafka's own test cluster, which speaks the wire protocol on 127.0.0.1, with the faults that it can play."""

import ctypes
import json
from functools import cache

TOPIC = "mentions"
FETCH, LIST_OFFSETS = 1, 2  # Kafka's numbers for these requests


@cache
def librdkafka():
    """The library that confluent-kafka has loaded, whose test cluster has no Python API."""
    from confluent_kafka import cimpl

    library = ctypes.CDLL(cimpl.__file__)  # which finds the symbols of what it is linked to
    library.rd_kafka_conf_new.restype = library.rd_kafka_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return library


class Cluster:
    """Three brokers. Without `topic_ids` they have no controller, so that a client cannot learn a topic's id."""

    def __init__(self, topic_ids=True):
        library, error = librdkafka(), (ctypes.create_string_buffer(512), ctypes.c_size_t(512))
        config = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(config, b"log_level", b"3", *error)
        self._client = ctypes.c_void_p(library.rd_kafka_new(0, config, *error))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._client, 3))
        self.brokers = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        self.url = f"kafka://{self.brokers}/{TOPIC}"
        if topic_ids:
            library.rd_kafka_mock_set_controller_id(self._cluster, 1)
        self._create(4)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        librdkafka().rd_kafka_mock_cluster_destroy(self._cluster)
        librdkafka().rd_kafka_destroy(self._client)

    def send(self, values, producer=None, partitions=4, timestamp=0):
        """Send value i to partition i % `partitions`. A `timestamp` of 0 is the present."""
        from confluent_kafka import Producer

        producer = producer or Producer({"bootstrap.servers": self.brokers, "log_level": 3})
        for i, value in enumerate(values):
            producer.produce(TOPIC, value, partition=i % partitions, timestamp=timestamp)
        assert producer.flush(60) == 0

    def fail(self, request, *errors):
        """Answer the next requests of a kind with these error codes, of which 0 lets one through."""
        codes = (ctypes.c_int * len(errors))(*errors)
        librdkafka().rd_kafka_mock_push_request_errors_array(self._cluster, request, ctypes.c_size_t(len(codes)), codes)

    def recover(self, request):
        librdkafka().rd_kafka_mock_clear_request_errors(self._cluster, request)

    def elect(self):
        """Give partition 0 a new leader, and so a later epoch."""
        assert librdkafka().rd_kafka_mock_partition_set_leader(self._cluster, TOPIC.encode(), 0, 2) == 0

    def make_anew(self, partitions=4):
        """Delete the topic and create it again, with another id."""
        assert librdkafka().rd_kafka_mock_topic_delete(self._cluster, TOPIC.encode()) == 0
        self._create(partitions)

    def _create(self, partitions):
        assert librdkafka().rd_kafka_mock_topic_create(self._cluster, TOPIC.encode(), partitions, 3) == 0


def as_json(events):
    return [json.dumps(row) for row in events.to_dict("records")]
