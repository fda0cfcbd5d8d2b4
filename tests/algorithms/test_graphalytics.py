"""The validation graphs of LDBC Graphalytics, under the snapshot and in every lane of a decay that keeps all."""

import numpy as np
import pandas as pd
import pytest

import tide

pytestmark = pytest.mark.parametrize("model", [tide.Snapshot(), tide.Decay(0.5)], ids=repr)
KINDS = pytest.mark.parametrize("kind", ["dir", "undir", "example-directed", "example-undirected"])


def load(data, model, task, kind):
    """The graph, and the expected value of each vertex."""
    folder, undirected = data / "graphalytics", "undir" in kind
    if "example" in kind:
        edges, answers = folder / "example" / f"{kind}.e", folder / "example" / f"{kind}-{task.upper()}"
    else:
        edges, answers = folder / task / f"{kind}-input{'.e' * (task == 'sssp')}", folder / task / f"{kind}-output"
    lines = [line.split() for line in edges.read_text().splitlines() if line.strip()]
    if edges.suffix == ".e":
        rows = [(int(src), int(dst), float(weight)) for src, dst, weight in lines]
    else:
        pairs = {(int(src), int(dst)) for src, *others in lines for dst in others}
        rows = [(*pair, 1.0) for pair in ({tuple(sorted(pair)) for pair in pairs} if undirected else pairs)]
    wanted = pd.read_csv(answers, sep=" ", names=["vertex", "value"], index_col="vertex")["value"].astype(float)
    frame = pd.DataFrame([*rows, *((vertex, None, 1.0) for vertex in wanted.index)], columns=["src", "dst", "weight"])
    frame = frame.astype({"dst": "Int64"}).assign(time=0, op=np.where(frame["dst"].isna(), "add_vertex", "add"))
    return tide.read(frame, weight="weight", undirected=undirected).graph(model, every=1, samples=16), wanted


def column(scores, wanted, name="mean"):
    return scores.to_pandas().set_index("vertex")[name][wanted.index]


@KINDS
@pytest.mark.parametrize("task", ["bfs", "sssp"])
def test_distance(data, model, task, kind):
    graph, wanted = load(data, model, task, kind)
    scores = tide.distance(graph, 2 if kind == "example-undirected" else 1, weight=task == "sssp")
    np.testing.assert_allclose(column(scores, wanted), wanted.where(wanted < 1e18), rtol=1e-9)


@KINDS
def test_components(data, model, kind):
    graph, wanted = load(data, model, "wcc", kind)
    scores = tide.components(graph)
    assert scores.summary.set_index("measure")["mean"]["components.count"] == wanted.nunique()
    assert (column(scores, wanted) == (wanted == wanted.mode()[0])).all()
    assert graph.samples > 1 or (column(scores, wanted, "label") == wanted).all()


@pytest.mark.parametrize("kind", ["dir", "undir"])
def test_pagerank(data, model, kind):
    graph, wanted = load(data, model, "pr", kind)
    np.testing.assert_allclose(column(tide.pagerank(graph, tol=1e-6), wanted), wanted, rtol=1e-4)


class PlainPageRank(tide.VertexProgram):
    edge, steps = "ignore", 2

    def initial(self, vertex):
        return 1 / vertex.count

    def message(self, state, vertex):
        return state / max(vertex.out_degree, 1)

    def pool(self, state, vertex):
        return state if vertex.out_degree == 0 else 0

    def update(self, state, total, vertex):
        return 0.15 / vertex.count + 0.85 * (total + vertex.pooled / vertex.count)


@pytest.mark.parametrize("kind", ["example-directed", "example-undirected"])
def test_a_program_takes_synchronous_steps(data, model, kind):
    graph, wanted = load(data, model, "pr", kind)
    np.testing.assert_allclose(column(PlainPageRank()(graph), wanted), wanted, rtol=1e-5)


@pytest.mark.parametrize("kind", ["undir", "example-undirected"])
def test_clustering(data, model, kind):
    graph, wanted = load(data, model, "lcc", kind)
    np.testing.assert_allclose(column(tide.clustering(graph), wanted), wanted, atol=1e-9)
