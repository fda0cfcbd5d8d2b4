"""Small streams with ties and deletions, and each sample's events worked out from the exported masks."""

from collections import namedtuple
from datetime import datetime

import networkx as nx
import pandas as pd
from hypothesis import strategies as st

import tide

Event = namedtuple("Event", "src dst time kind weight lanes")
MODELS = [tide.Decay(0.6), tide.Window(3), tide.Snapshot()]


def rows(vertices=7, most=40):
    ends, ops = st.integers(0, vertices - 1), st.sampled_from(["add"] * 14 + ["delete", "delete", "delete_vertex"])
    row = st.tuples(ends, ends, st.integers(0, 5), st.sampled_from(["x", "y"]), st.sampled_from([0.5, 1.0, 3.0]), ops)
    return st.lists(row, min_size=most // 3, max_size=most).map(lambda found: [*FIRST, *found])


FIRST = [(0, 1, 6, "x", 1.0, "add"), (1, 2, 6, "y", 1.0, "add")]  # so that both kinds and these vertices are there


def read(found, text=False, weighted=False, **options):
    frame = pd.DataFrame(found, columns=["src", "dst", "time", "kind", "weight", "op"])
    frame["dst"] = frame["dst"].astype("Int64").mask(frame["op"].str.endswith("vertex"))
    if text:
        frame = frame.assign(**{end: "v" + frame[end].astype("string") for end in ("src", "dst")})
    return (
        tide.read(frame, weight="weight", **options) if weighted else tide.read(frame.drop(columns="weight"), **options)
    )


@st.composite
def graphs(draw, weighted=False, models=MODELS):
    """Under any model, directed or not, and made at once or by advancing, with late events."""
    found, model, samples = draw(rows()), draw(st.sampled_from(models)), draw(st.sampled_from([16, 48, 96]))
    options = {"text": draw(st.booleans()), "undirected": draw(st.booleans()), "weighted": weighted}
    cut = draw(st.sampled_from([len(found), len(found) // 2]))
    graph = read(found[:cut], **options).graph(model, every=1, samples=samples)
    return graph.advance(read(found[cut:], **options)) if found[cut:] else graph


def events_of(graph, kinds=None):
    """The edges of the aggregate graph, each with the set of the samples that hold it."""
    found = []
    for edge in graph.edges.to_dict("records"):
        bits = int.from_bytes(edge["mask"], "little")
        lanes = frozenset(i for i in range(graph.samples) if bits >> i & 1)
        found.append(Event(edge["src"], edge["dst"], edge["time"], edge.get("kind"), edge.get("weight", 1), lanes))
    return [event for event in found if kinds is None or event.kind in kinds]


def vertices_of(graph):
    return sorted({end for event in events_of(graph) for end in event[:2]})


def networks(graph, direction="out", kinds=None):
    """The aggregate graph, and then each sample, on all the vertices and with edges that point along `direction`."""
    events, vertices, made = events_of(graph, kinds), vertices_of(graph), []
    for lane in [None, *range(graph.samples)]:
        network = nx.DiGraph() if graph.traits.directed and direction != "both" else nx.Graph()
        network.add_nodes_from(vertices)
        step = -1 if direction == "in" else 1
        network.add_edges_from(event[:2][::step] for event in events if lane is None or lane in event.lanes)
        made.append(network)
    return made


def records(frame):
    """The rows of a pandas or Spark DataFrame as plain tuples."""
    found = frame.itertuples(index=False) if isinstance(frame, pd.DataFrame) else frame.collect()
    return [tuple(map(_plain, row)) for row in found]


def _plain(value):
    if hasattr(value, "__len__") and not isinstance(value, str):
        return list(value)
    return None if pd.isna(value) else value.timestamp() if isinstance(value, datetime) else value
