"""Closed forms under decay, and the unsampled model, against SciPy on the weighted graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

import tide
from tests.commands import tide_command
from tests.engines.comparing import on_cluster

VERTICES = 40
DECAYS = {"0.7": ({"p": 0.7}, lambda age: 0.7**age), "steep": ({"p": 0.05}, lambda age: 0.05**age)}
DECAYS["power"] = {"power": 1.5}, lambda age: (1 + age) ** -1.5


def stream(seed=0, batches=20):
    rng = np.random.default_rng(seed)
    size = 30 * batches
    ends = {end: rng.integers(0, VERTICES, size) ** 2 // VERTICES for end in ("src", "dst")}
    frame = pd.DataFrame(ends | {"time": rng.integers(0, batches, size), "weight": rng.uniform(0.5, 3, size)})
    frame["op"] = rng.choice(["add", "delete"], size, p=[0.93, 0.07])
    return frame[frame["time"] != 7]


def live(frame, time, f, directed=True, least=1e-6):
    """The events in the graph at a time, with their chances."""
    past = frame[frame["time"] < time]
    pair = (lambda row: (row.src, row.dst)) if directed else (lambda row: frozenset((row.src, row.dst)))
    deleted = {pair(row): row.time for row in past[past["op"] == "delete"].sort_values("time").itertuples()}
    adds = past[past["op"] == "add"]
    adds = adds[[row.time > deleted.get(pair(row), -1) for row in adds.itertuples()]]
    adds = adds.assign(f=f(time - 1.0 - adds["time"]))
    return adds[adds["f"] >= least]


def oracle(events, directed, weighted):
    strength = events["f"] * (events["weight"] if weighted else 1)
    matrix = sp.csr_array((strength, (events["dst"], events["src"])), shape=(VERTICES, VERTICES))
    degree = matrix.sum(axis=1) + (0 if directed else matrix.sum(axis=0))
    matrix = matrix if directed else matrix + matrix.T - sp.diags_array(matrix.diagonal())
    here = np.unique(events[["src", "dst"]])
    graph = nx.from_scipy_sparse_array(matrix.T, create_using=nx.DiGraph).subgraph(here)
    katz = spsolve(sp.eye_array(VERTICES, format="csc") - 0.005 * matrix.tocsc(), 0.005 * matrix.sum(axis=1))
    table = pd.DataFrame({"degree": degree, "katz": katz, "walks": katz}).loc[here]
    return table.assign(pagerank=pd.Series(nx.pagerank(graph, tol=1e-12, max_iter=1000)))


class Walks(tide.VertexProgram):
    def message(self, state, vertex):
        return 0.005 * (state + 1)


def assert_as_scipy(found, frame, f, directed=True, weighted=True):
    for name, table in found.items():
        for time, rows in table.groupby("time"):
            wanted = oracle(live(frame, time, f, directed), directed, weighted)[name]
            means = rows.astype({"vertex": int}).set_index("vertex")["mean"].sort_index()
            assert means.index.tolist() == wanted.index.tolist()
            np.testing.assert_allclose(means, wanted, rtol=1e-4, atol=1e-4 * wanted.mean(), err_msg=f"{name} {time}")
        assert not table["stderr"].any()


@pytest.mark.parametrize(
    ("decay", "directed", "weighted", "plan"),
    [
        ("0.7", True, True, "set"),
        ("0.7", False, False, "set"),
        ("steep", True, False, "set"),
        ("power", False, True, "set"),
        ("0.7", True, False, "block"),
        ("0.7", False, True, "block"),
    ],
)
def test_a_history_equals_scipy_at_every_time(decay, directed, weighted, plan):
    frame, (given, f) = stream(), DECAYS[decay]
    events = tide.read(frame, weight="weight", undirected=not directed)
    events = on_cluster(events) if plan == "block" else events
    history = events.history(tide.Decay(**given, sampled=False), every=1, plan=plan)
    assert history.times == list(range(1, 21))
    options = {f"{name}.weight": weighted for name in ("degree", "katz", "pagerank")} | {"katz.alpha": 0.005}
    found = tide.analyze(history, ["degree", "katz", "pagerank", *[Walks()] * weighted], options)
    assert_as_scipy({name: scores.to_pandas() for name, scores in found.items()}, frame, f, directed, weighted)


def test_advancing_with_late_events_equals_scipy():
    frame, graph = stream(1, 12), None
    arrival = frame["time"] + np.random.default_rng(0).integers(0, 3, len(frame))
    for time in range(1, 13):
        new = tide.read(frame[arrival == time - 1], weight="weight")
        graph = graph.advance(new, at=time) if graph else new.graph(tide.Decay(0.7, sampled=False), every=1, at=time)
        found = tide.analyze(graph, ["degree", "katz", "pagerank", Walks()], {"katz.alpha": 0.005})
        tables = {name: scores.to_pandas().assign(time=time) for name, scores in found.items()}
        assert_as_scipy(tables, frame[arrival < time], DECAYS["0.7"][1])


def test_a_scheduled_command_equals_scipy(tmp_path):
    frame, landing = stream(2, 12), tmp_path / "landing"
    landing.mkdir()
    command = ["run", landing, "--every", 1, "--decay", 0.05, "--unsampled", "--weight", "weight", "--lateness", 0]
    command += ["--analyze", "degree,katz,pagerank", "--set", "katz.alpha=0.005"]
    for first, stop in [(0, 5), (5, 6), (6, 7), (7, 11), (11, 12)]:
        frame[frame["time"].between(first, stop - 1)].to_csv(landing / f"{first}.csv", index=False)
        done = tide_command(*command, "--state", tmp_path / "state", "--out", tmp_path / "out")
        assert done.status == 0, done.err
    found = {name: pd.read_parquet(tmp_path / "out" / name) for name in ("degree", "katz", "pagerank")}
    assert set(found["katz"]["model"]) == {"decay 0.05 unsampled"} and found["katz"]["time"].nunique() == 12
    assert_as_scipy(found, frame, DECAYS["steep"][1])
    assert tide.open_graph(tmp_path / "state").model == tide.Decay(0.05, sampled=False)


class Facts(tide.VertexProgram):
    steps, direction = 1, "out"
    sources: tuple = (0, 1)

    def update(self, state, total, vertex):
        return vertex.id + 100 * vertex.value + vertex.in_degree * vertex.out_degree + vertex.loops * vertex.count


@pytest.mark.parametrize(
    "algorithm",
    [
        tide.katz,
        tide.hits,
        Facts(),
        lambda view: tide.pagerank(view, sources=[0]),
        lambda view: tide.map_samples(view, nx.pagerank),
    ],
    ids=["default katz", "hits", "facts", "personal", "mapped"],
)
def test_one_time_by_itself_equals_that_time_among_others(algorithm):
    events, model = tide.read(stream(3, 10), weight="weight"), tide.Decay(0.6, sampled=False)
    among = algorithm(events.history(model, every=1)).to_pandas().query("time == 5").set_index("vertex")["mean"]
    alone = algorithm(events.graph(model, every=1, at=5)).to_pandas().set_index("vertex")["mean"]
    np.testing.assert_allclose(alone.sort_index(), among.sort_index(), rtol=3e-4, atol=3e-4 * among.mean())


class Least(tide.VertexProgram):
    combine = "min"


@pytest.mark.parametrize(
    "name", ["components", "core", "triangles", "betweenness", "top_probability", Least()], ids=str
)
def test_what_needs_samples_says_so(name):
    graph = tide.read(stream()).graph(tide.Decay(sampled=False), every=1)
    with pytest.raises(tide.InputError, match="needs samples"):
        tide.analyze(graph, ["degree", name])
    with pytest.raises(tide.InputError, match="needs samples"):
        tide.neighbors(graph, 0)


@pytest.mark.parametrize("plan", ["set", "block"])
@pytest.mark.parametrize("sampled", [True, False])
def test_the_mean_degree_is_exact(plan, sampled):
    frame = stream(4, 10)
    events = live(frame, 10, DECAYS["0.7"][1])
    graph = on_cluster(tide.read(frame, weight="weight")).graph(tide.Decay(0.7, sampled=sampled), every=1, plan=plan)
    ins, outs = ((events["f"] * events["weight"]).groupby(events[end]).sum() for end in ("dst", "src"))
    back = events[events["src"] != events["dst"]].rename(columns={"src": "dst", "dst": "src"})

    def distinct(rows):
        return (1 - (1 - rows["f"]).groupby([rows["dst"], rows["src"]]).prod()).groupby("dst").sum()

    for options, wanted in [
        ({}, ins),
        ({"direction": "both"}, ins.add(outs, fill_value=0)),
        ({"direction": "net"}, ins.sub(outs, fill_value=0)),
        ({"distinct": True}, distinct(events)),
        ({"distinct": True, "direction": "both"}, distinct(pd.concat([events, back]))),
    ]:
        scores = tide.degree(graph, **options)
        found = scores.to_pandas().set_index("vertex")
        np.testing.assert_allclose(found["mean"], wanted.reindex(found.index, fill_value=0), rtol=1e-11, atol=1e-11)
        assert not found["stderr"].any()
        if sampled:
            own = scores.samples()
            assert own.std(axis=1).max() > 0.5
            np.testing.assert_allclose(own.mean(axis=1), found["mean"][own.index], atol=0.4)


@pytest.mark.parametrize("sampled", [True, False])
@pytest.mark.parametrize("name", ["katz", "pagerank", "degree:in", "degree:net"])
def test_explain_adds_up_to_the_reported_score(sampled, name):
    graph = tide.read(stream(5), weight="weight").graph(tide.Decay(0.5, sampled=sampled), every=1, samples=16)
    name, _, direction = name.partition(":")
    scores = tide.analyze(graph, [name], {"degree.direction": direction} if direction else {})[name]
    means = scores.to_pandas().set_index("vertex")["mean"]
    parts = scores.explain(means.index).groupby("vertex")["part"].sum()
    np.testing.assert_allclose(parts.reindex(means.index, fill_value=0), means, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("undirected", [False, True])
def test_katz_has_a_tenth_of_the_variance_of_its_samples_and_their_mean(undirected):
    events = tide.read(stream(6, 10), weight="weight", undirected=undirected)  # with self-loops, which walks repeat
    runs = [tide.katz(events.graph(every=1, samples=32, seed=seed)) for seed in range(40)]
    top = runs[0].top(30)["vertex"]
    guided = np.array([scores.to_pandas().set_index("vertex")["mean"][top] for scores in runs])
    plain = np.array([scores.samples().mean(axis=1)[top] for scores in runs])
    assert plain.var(axis=0).sum() > 10 * guided.var(axis=0).sum()
    gaps = plain - guided
    assert (np.abs(gaps.mean(axis=0)) < 4 * gaps.std(axis=0) / np.sqrt(len(runs))).all()
