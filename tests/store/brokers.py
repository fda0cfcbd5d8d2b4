"""librdkafka's own test cluster, which speaks the wire protocol on 127.0.0.1."""

import json


class Cluster:
    def __init__(self):
        from confluent_kafka import Producer

        self.producer = Producer({"test.mock.num.brokers": 3, "log_level": 3})
        self.brokers = ",".join(f"{b.host}:{b.port}" for b in self.producer.list_topics(timeout=30).brokers.values())
        self.url = f"kafka://{self.brokers}/mentions"

    def send(self, values, producer=None, partitions=4):
        producer = producer or self.producer
        for i, value in enumerate(values):
            producer.produce("mentions", value, partition=i % partitions)
        assert producer.flush(60) == 0


def as_json(events):
    return [json.dumps(row) for row in events.to_dict("records")]
