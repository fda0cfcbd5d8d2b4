"""Each algorithm as NetworkX computes it on one multigraph, and the lanes of a graph as such multigraphs."""

import math
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np

import tide


def multigraph(edges, directed):
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_weighted_edges_from((edge.src, edge.dst, getattr(edge, "weight", 1.0)) for edge in edges)
    return graph


def lanes(graph):
    """Made from the exported masks, and so without any code that the algorithms use."""
    edges = list(graph.edges.itertuples())
    held = ([edge for edge in edges if edge.mask[i // 8] >> i % 8 & 1] for i in range(graph.samples))
    return [multigraph(some, graph.traits.directed) for some in held]


def plain(graph):
    simple = nx.Graph(graph)
    simple.remove_edges_from(list(nx.selfloop_edges(simple)))
    return simple


def degree(graph):
    return dict((graph.in_degree if graph.is_directed() else graph.degree)(weight="weight"))


def katz(graph, alpha):
    summed = nx.from_numpy_array(nx.to_numpy_array(graph), create_using=nx.DiGraph, nodelist=list(graph))
    scores = nx.katz_centrality_numpy(summed, alpha, normalized=False, weight="weight")
    return {vertex: score - 1 for vertex, score in scores.items()}


def pagerank(graph, sources=None):
    jumps = sources and {source: 1 for source in sources if source in graph}
    return {} if jumps == {} else nx.pagerank(graph, personalization=jumps, tol=1e-12, max_iter=1000)


def hits(graph, side):
    """From a dense decomposition, since NetworkX's answer is arbitrary where the top singular values tie."""
    matrix = nx.to_numpy_array(graph)
    hubs, values, authorities = np.linalg.svd(matrix)
    top = values > values[0] * (1 - 1e-9)
    weights = hubs[:, top].sum(axis=0)
    scores = hubs[:, top] @ weights if side == "hub" else weights @ authorities[top]
    return dict(zip(graph, scores / scores.sum(), strict=True))


def weak(graph):
    return list(nx.connected_components(graph.to_undirected()))


def strong(graph):
    return list(nx.strongly_connected_components(graph.to_directed()))


def giant(groups):
    return dict.fromkeys(min(groups, key=lambda group: (-len(group), min(group))), 1)


def distance(graph, sources, direction="out", weight=True):
    graph = graph.to_directed()
    graph = graph.reverse() if direction == "in" else graph
    if direction == "both":
        graph = nx.MultiGraph(list(graph.edges(data=True)))
    here = [source for source in sources if source in graph]
    return (
        nx.multi_source_dijkstra_path_length(graph, here, weight="weight" if weight else lambda *_: 1) if here else {}
    )


def top_by_degree(graph, k):
    scores = degree(graph)
    ties = Counter(scores.values())
    above = {score: sum(count for other, count in ties.items() if other > score) for score in ties}
    return {vertex: min(max(k - above[score], 0) / ties[score], 1) for vertex, score in scores.items()}


def contracts(sources):
    """By name: Tide's call, NetworkX's, what a vertex scores that NetworkX leaves out, and the tolerance."""

    def both(ours, theirs, missing=0.0, tol=1e-9, **options):
        return partial(ours, **options), partial(theirs, **options), missing, tol

    def betweenness(graph):
        return nx.betweenness_centrality(nx.DiGraph(graph) if graph.is_directed() else nx.Graph(graph))

    return {
        "degree": both(tide.degree, degree),
        "katz": both(tide.katz, katz, tol=1e-4, alpha=0.002),
        "pagerank": both(tide.pagerank, pagerank, tol=1e-4),
        "pagerank personalised": both(tide.pagerank, pagerank, tol=1e-4, sources=sources),
        "hits": both(tide.hits, hits, tol=1e-4, side="authority"),
        "hits of hubs": both(tide.hits, hits, tol=1e-4, side="hub"),
        "components": both(tide.components, lambda graph: giant(weak(graph))),
        "strong_components": both(tide.strong_components, lambda graph: giant(strong(graph))),
        "core": both(tide.core, lambda graph: nx.core_number(plain(graph))),
        "triangles": both(tide.triangles, lambda graph: nx.triangles(plain(graph))),
        "clustering": both(tide.clustering, lambda graph: nx.clustering(plain(graph))),
        "betweenness": both(partial(tide.betweenness, pivots=1000), betweenness),
        "distance": both(tide.distance, distance, math.nan, sources=sources),
        "distance in": both(tide.distance, distance, math.nan, sources=sources, direction="in"),
        "distance both": both(tide.distance, distance, math.nan, sources=sources, direction="both"),
        "distance in hops": both(tide.distance, distance, math.nan, sources=sources, weight=False),
        "top_probability": both(partial(tide.top_probability, algorithm=tide.degree), top_by_degree, k=4),
        "map_samples": both(partial(tide.map_samples, function=degree), degree),
    }
