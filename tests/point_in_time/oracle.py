"""Features worked out from their definitions, a label at a time, for events whose times are counters."""

import numpy as np
import pandas as pd

import tide
from tests.streams import random_events

EVERY = 3
# By the end of its columns' names: each model, and the weight of an event by its age in batches and its gap in time.
MODELS = {
    "decay_0.7": (tide.Decay(0.7), lambda age, gap: 0.7**age),
    "window_7": (tide.Window(7), lambda age, gap: 1.0 * (gap <= 7)),
    "decay_power_1.5": (tide.Decay(power=1.5), lambda age, gap: (1.0 + age) ** -1.5),
    "decay_5": (tide.Decay(half_life=5), lambda age, gap: 0.5 ** (age * EVERY / 5)),
    "snapshot": (tide.Snapshot(), lambda age, gap: np.ones(len(age))),
    "decay_table_1_0.5": (tide.Decay([1, 0.5]), lambda age, gap: np.select([age == 0, age == 1], [1, 0.5])),
}
ALL_MODELS = [model for model, _ in MODELS.values()]


def stream(seed, text=False, events=200):
    """Weighted events at the times 0 to 39, with deletions of pairs and vertices, and events with one end."""
    frame = random_events(seed, events, vertices=12, batches=40, text=text, weighted=True)
    ops = ["add", "delete", "delete_vertex", "add_vertex"]
    return frame.assign(op=np.random.default_rng([seed, 1]).choice(ops, events, p=[0.92, 0.05, 0.01, 0.02]))


def pair_labels(seed, text=False, count=25):
    """In no order, with unknown vertices, and with times before the first event and after the last."""
    rng = np.random.default_rng([seed, 2])
    src, dst = ([f"v{i}" for i in ids] if text else ids for ids in rng.integers(0, 14, (2, count)))
    return pd.DataFrame({"src": src, "dst": dst, "time": rng.integers(-2, 46, count)})


def weighted_edges(frame, time, chance, directed):
    """The `src`, `dst` and weight of each edge of the graph at a time."""
    past = frame[frame["time"] < time]
    src, dst, times, weight, op = (past[name].to_numpy() for name in ("src", "dst", "time", "weight", "op"))
    alive = op == "add"
    for row in np.flatnonzero((op == "delete") | (op == "delete_vertex")):
        a, b = src[row], dst[row]
        of_pair = ((src == a) & (dst == b)) | ((src == b) & (dst == a) & (not directed))
        alive &= ~((of_pair if op[row] == "delete" else (src == a) | (dst == a)) & (times <= times[row]))
    weight = weight * chance((time - 1) // EVERY - times // EVERY, time - times)
    return src[alive], dst[alive], weight[alive]


def pair_features(frame, labels, directed=True):
    """What `degree` and `out_degree` give for labels of pairs under all the `MODELS`."""
    rows = []
    for a, b, time in labels[["src", "dst", "time"]].itertuples(index=False):
        rows.append({})
        for suffix, (_, chance) in MODELS.items():
            found = _of_pair(a, b, *weighted_edges(frame, time, chance, directed), directed)
            rows[-1] |= {f"{name}_{suffix}": value for name, value in found.items()}
    return pd.DataFrame(rows, dtype=float)


def _of_pair(a, b, src, dst, weight, directed):
    def tie(one, other):
        return weight[((src == one) & (dst == other)) | ((src == other) & (dst == one))].sum()

    found = {"common_neighbors": sum(tie(a, z) * tie(b, z) for z in {*src, *dst} - {a, b})}
    if directed:
        found |= {"pair": weight[(src == a) & (dst == b)].sum(), "reverse": weight[(src == b) & (dst == a)].sum()}
    else:
        found["pair"] = tie(a, b)
    for end, vertex in (("src", a), ("dst", b)):
        received, sent = weight[dst == vertex].sum(), weight[src == vertex].sum()
        found[f"{end}_degree"], found[f"{end}_out_degree"] = (received, sent) if directed else (received + sent,) * 2
    return found
