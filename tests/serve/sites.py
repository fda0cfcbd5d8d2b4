"""A job with a state, and a server over it in this process."""

from dataclasses import dataclass

import pandas as pd
from fastapi.testclient import TestClient

import tide
from tide.serve.app import create_app

START = pd.Timestamp("2026-01-01", tz="UTC")
ODD = "<b>ü/../x?&=#%20 y"  # an id that must survive URLs and JSON


def hours(first, last):
    """The events of some hours of one simulated stream. In hour 6 everyone mentions `ODD`."""
    events = tide.simulate(vertices=40, per_batch=60, batches=24).events.to_pandas()
    crowd = {"src": [f"user{i}" for i in range(40)], "dst": ODD, "time": START + pd.Timedelta("390min")}
    own = {"src": [ODD], "dst": "user1", "time": START + pd.Timedelta("400min")}
    events = pd.concat([events, *(pd.DataFrame(rows | {"kind": "mention"}) for rows in (crowd, own))])
    hour = (events["time"] - START) // pd.Timedelta("1h")
    return events[(first <= hour) & (hour < last)].reset_index(drop=True)


@dataclass
class Site:
    job: tide.Job

    @classmethod
    def at(cls, folder, events, reading=None, **options):
        defaults = {"every": "1h", "samples": 16, "analyze": "degree,pagerank", "out": folder / "out"}
        site = cls(tide.Job(state=folder / "state", **defaults | options))
        site.job.run(events, **{"kind": "kind"} if reading is None else reading)
        return site

    def run(self, events):
        return self.job.run(events, kind="kind")

    def table(self, name):
        return pd.read_parquet(self.job.out / name).drop(columns="date", errors="ignore")

    def client(self, access=None):
        """It makes no connection, and follows the state only inside a `with` block."""
        return TestClient(create_app(self.job.state, self.job.out, access), base_url="http://127.0.0.1")


def get(client, route, status=200, **parameters):
    response = client.get(route, params=parameters)
    assert response.status_code == status, response.text
    return response.json()
