"""Seeded streams for tests."""

import numpy as np
import pandas as pd


def random_events(seed=0, events=600, vertices=40, batches=12, text=False, weighted=False):
    """Heavy-tailed, with self-loops, parallel edges and identical rows. Times are counters."""
    rng = np.random.default_rng(seed)
    src, dst = ((rng.zipf(slope, events) * step) % vertices for slope, step in ((1.2, 7), (1.4, 1)))
    frame = pd.DataFrame({"src": src, "dst": dst, "time": rng.integers(0, batches, events)})
    if text:
        frame = frame.assign(src=[f"v{i}" for i in src], dst=[f"v{i}" for i in dst])
    return frame.assign(weight=rng.integers(1, 40, events) / 8) if weighted else frame


def edge_rows(graph):
    """The aggregate graph as a sorted list, the same on either engine."""
    edges = graph.edges
    edges = edges if isinstance(edges, pd.DataFrame) else pd.DataFrame(edges.collect(), columns=edges.columns)
    return sorted((str(e.src), str(e.dst), e.time, bytes(e.mask)) for e in edges.itertuples())
