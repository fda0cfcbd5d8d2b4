"""The jobs and events from which version 0.1.0 wrote `format-1/with-output`. Those folders depend on all of it.

Each case has a folder `ENGINE/CASE`, which was at `WRITTEN_AT/ENGINE/CASE`. The job ran once on each of the first two
`parts`, with its number as the `batch_id` where the source is a table in memory. The third part is left for the tests.
"""

from dataclasses import dataclass, field

import pandas as pd

import tide

WRITTEN_AT = "/srv/tide/format-1"


class Walks(tide.VertexProgram):
    in_place = warm = True
    alpha: float = 0.05

    def initial(self, vertex):
        return 0

    def message(self, state, vertex):
        return state + 1

    def update(self, state, total, vertex):
        return self.alpha * total

    def pool(self, state, vertex):
        return 0


# A program's warm state is stored under a digest of its code, which includes the file and line of each method.
for _method in (Walks.initial, Walks.message, Walks.update, Walks.pool):
    _method.__code__ = _method.__code__.replace(co_filename=f"{WRITTEN_AT}/own.py", co_firstlineno=1)


def senders(graph):
    return {vertex: len(graph.pred[vertex]) for vertex in graph}


def parts(dense=False, dated=False):
    """Three deliveries of a batch each. Later ones have a late event, and a copy of a row that came before.

    `dense` starts with a cycle that lowers Katz's default alpha. `dated` makes a batch an hour, around midnight.
    """
    rows = [(f"u{(i * i + i // 5) % 13}", f"u{(i * 5 + i // 7) % 11}", i // 40) for i in range(100)]
    cycle = [("u1", "u2", 0), ("u2", "u1", 0)] * 20 * dense
    deliveries = [
        rows[:40] + cycle,
        [*rows[40:80], ("u3", "u12", 0), rows[0]],
        [*rows[80:], ("u4", "u12", 1), rows[40]],
    ]
    frames = [pd.DataFrame(delivery, columns=["src", "dst", "time"]) for delivery in deliveries]
    if not dated:
        return frames
    start = pd.Timestamp("2026-01-01 21:30", tz="UTC")
    return [frame.assign(time=start + pd.to_timedelta(frame["time"], "h")) for frame in frames]


@dataclass(frozen=True)
class Case:
    """`settings` are a job's, and `shape` is passed to `parts`."""

    settings: dict
    shape: dict = field(default_factory=dict)

    @property
    def parts(self):
        return parts(**self.shape)

    def job(self, **more):
        return tide.Job(**{"every": 1, "models": tide.Decay(0.5), "samples": 16} | self.settings | more)


CASES = {
    # Degree and Katz, as when no algorithm is named.
    "default": Case({}),
    "window": Case(
        {
            "models": [tide.Decay(0.5), tide.Window(1)],
            "analyze": "katz,pagerank",
            "options": {"pagerank.sources": "u1,u5"},
            "keep": 50,
        },
        {"dense": True},
    ),
    "own": Case({"analyze": [Walks, senders]}),
    # Read from `landing/0.csv` and `landing/1.csv`.
    "landing": Case(
        {"every": "1h", "models": [tide.Decay(half_life="2h"), tide.Window("2h")], "analyze": "pagerank"},
        {"dated": True},
    ),
    # Read as JSON from the topic `mentions`. Row i of a part was sent to partition i % 4.
    "kafka": Case({"analyze": "degree"}),
    # One run over the first two parts, without a state. In process only.
    "stateless": Case({"analyze": "degree,pagerank"}),
    # The second run was killed after its commit, when it had published one file. On Spark only.
    "cut-off": Case({"analyze": "pagerank"}),
}
