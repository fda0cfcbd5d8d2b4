"""Letting events and graphs out again: slices, tables, other libraries and exported files."""

import json
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.events.reads import T, read_rows

NAMES = ["ann", "007", 'b<&"o;b', "Lee, Zoë", "7"]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    ends = {end: random.choice(NAMES, 40) for end in ("src", "dst")}
    times = pd.to_datetime((T + random.integers(0, 4 * 3600, 40)) * 10**6 + 250, unit="us", utc=True)
    return pd.DataFrame(ends | {"time": times, "weight": random.random(40), "kind": random.choice(["RT", "MT"], 40)})


def read(frame, **options):
    return tide.read(frame, weight="weight", split="none", **options)


def test_where_and_to_pandas_agree_with_pandas(frame):
    events = read(frame)
    wanted = frame[(frame.kind == "RT") & (frame.weight > 0.3) & (frame.time >= "2024-01-31 10:00Z")]
    found = events.where("kind=RT", "weight>0.3").where("time>=2024-01-31T10:00")
    assert found.to_pandas().values.tolist() == wanted.values.tolist() and len(found) == len(wanted) > 0
    assert len(events.where("src=7")) == (frame.src == "7").sum()
    with pytest.raises(tide.InputError, match="no 'city'"):
        events.where("city=Rome")


def test_where_keeps_deletions_and_forgets_negative_weights():
    source = {
        "u": [1, 1, 1],
        "v": [2, 3, 2],
        "t": [T, T, T + 1],
        "stars": [5, -1, None],
        "op": ["add", "add", "delete"],
    }
    events = tide.read(source, weight="stars")
    with pytest.raises(tide.InputError, match="degree and expected_degree"):
        tide.pagerank(events.graph(every="1h"))
    kept = events.where("stars>2")
    assert kept.traits.negative is None and kept.to_pandas()["op"].tolist() == ["add", "delete"]
    assert kept.to_pandas()["time"][0] == pd.Timestamp(T, unit="s", tz="UTC")


@pytest.mark.parametrize("undirected", [False, True])
def test_the_whole_graph_weighs_each_edge_by_its_chance(frame, undirected):
    graph = read(frame, undirected=undirected).graph(tide.Decay(0.5), every="1h")
    ages = (frame.time.max().floor("h") - frame.time.dt.floor("h")) / pd.Timedelta("1h")
    expected = nx.from_pandas_edgelist(
        frame.assign(weight=frame.weight * 0.5**ages),
        "src",
        "dst",
        True,
        nx.MultiGraph if undirected else nx.MultiDiGraph,
    )
    matrix = nx.to_numpy_array(expected, graph.vertices)
    assert graph.to_scipy().toarray() == pytest.approx(matrix)
    for simple in (False, True):
        assert nx.to_numpy_array(graph.to_networkx(simple=simple), graph.vertices) == pytest.approx(matrix)
    sample, known = graph.sample(21), set(frame[["time", "weight", "kind"]].itertuples(index=False))
    edges = sample.to_networkx()
    assert {(data["time"], data["weight"], data["kind"]) for *_, data in edges.edges(data=True)} < known
    assert nx.to_numpy_array(edges, sample.vertices) == pytest.approx(sample.to_scipy().toarray())


@pytest.mark.parametrize("ids", [int, str])
def test_the_whole_graph_has_the_events_and_vertices_that_no_sample_holds(ids):
    ages = np.arange(400)
    events = pd.DataFrame({"src": map(ids, ages + 10), "dst": map(ids, ages % 3), "time": 399 - ages})
    graph = tide.read(events).graph(tide.Decay(power=1), every=1, samples=16)
    assert len(graph.edges) < 200 and graph.vertices == sorted({*events["src"], *events["dst"]})
    exact = dict.fromkeys(events["src"], 0) | pd.Series(1 / (1 + ages)).groupby(events["dst"]).sum().to_dict()
    assert dict(zip(graph.vertices, graph.to_scipy().sum(axis=0), strict=True)) == pytest.approx(exact)
    for simple in (False, True):
        assert dict(graph.to_networkx(simple=simple).in_degree(weight="weight")) == pytest.approx(exact)


@pytest.mark.parametrize(("name", "load"), [("g.gexf", nx.read_gexf), ("g.graphml", nx.read_graphml)])
@pytest.mark.parametrize("undirected", [False, True])
def test_an_export_reads_back_to_the_same_events(file, frame, name, load, undirected):
    source, facts = file(frame.to_parquet(), "in.parquet"), file("id,city,start\nann,Rome,3\n", "facts.csv")
    options = ["--weight", "weight", "--split", "none", "--attributes", facts, *["--undirected"] * undirected]
    for _ in range(2):  # it replaces its own file
        assert tide_command("export", source, "--snapshot", "--out", name, *options).status == 0

    def counted(rows):
        return Counter((*(sorted(row[:2]) if undirected else row[:2]), *row[2:]) for row in rows)

    graph, expected = load(name), counted(frame.values.tolist())
    time = "start" if name == "g.gexf" else "time"
    assert (
        counted((u, v, pd.Timestamp(d[time]), d["weight"], d["kind"]) for u, v, d in graph.edges(data=True)) == expected
    )
    again = tide.read(name, weight="weight")
    assert counted(again.to_pandas().values.tolist()) == expected
    assert graph.is_directed() == again.traits.directed != undirected
    assert graph.nodes["ann"]["city"] == "Rome" and graph.graph.get("mode", "dynamic") == "dynamic"
    assert dict(graph.nodes(data="pagerank")) == pytest.approx(nx.pagerank(graph), rel=2e-3)


def test_export_from_a_state_and_as_csv(file):
    source = file(f"src,dst,time\n1,2,{T}\n3,2,{T + 3600}\n")
    tide.Job("1h", tide.Decay(0.5), analyze="degree", state="state").run(source)
    assert tide_command("export", "--state", "state", "--out", "g.csv", "--analyze", "expected_degree").status == 0
    assert pd.read_csv("g.csv")[["chance", "dst_expected_degree"]].values.tolist() == [[0.5, 1.5], [1, 1.5]]
    assert read_rows("g.csv") == read_rows(source)


def test_a_csv_export_keeps_its_ids_but_no_formula(file):
    kept, formulas = ["007", "1e5", "1" * 19, "MARCH1", "-7"], ["=1+1", "+4420", "@ann", "@SUM(A1)", "-1+cmd|x"]
    source = file("src,dst,time\n" + "".join(f"{id},b,{T + i}\n" for i, id in enumerate(kept + formulas)))
    assert tide_command("export", source, "--snapshot", "--split", "none", "--out", "g.csv").status == 0
    assert pd.read_csv("g.csv", dtype=str)["src"].tolist() == kept + [f"'{id}" for id in formulas]


def test_what_cannot_be_exported_is_refused(file):
    source = file(f"src,dst,time\na\x01,b,{T}\n")
    for name, message in (("g.json", "names no format"), ("g.gexf", "control code")):
        finished = tide_command("export", source, "--snapshot", "--out", name)
        assert finished.status == 2 and message in finished.err


def test_years_and_exact_models_without_a_batch_length(file):
    source = file("src,dst,time\na,b,2019-06-01\na,c,2020-03-01\nb,c,2020-03-04\n")
    events = tide.read(source)
    assert [time.isoformat()[:10] for time in events.history(every="1y").times] == ["2020-01-01", "2021-01-01"]
    assert len(events.graph(tide.Snapshot()).edges) == 3 and len(events.graph(tide.Window("7d")).edges) == 2
    assert len(events.graph(tide.Window("1y"), at="2020-03-02").edges) == 2
    with pytest.raises(tide.InputError, match="every=, the batch length"):
        events.graph()
    top = json.loads(tide_command("run", source, "--snapshot", "--window", "2d", "--analyze", "degree", "--json").out)
    assert {row["model"]: row["mean"] for row in top if row["rank"] == 1} == {"snapshot": 2, "window 2d": 1}
