"""Feeds beside SQLite and Spark SQL, neighbours and paths beside NetworKit on each sample, explain beside pandas."""

import sqlite3
import time
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

import tide
from benchmarks.harness import Row, Timing, local_spark, public_data, timed
from benchmarks.streams import heavy_tailed
from tide.graph.networkit import networkit_graph
from tide.graph.whole import expected_edges

PAGE = 15
# SQLite gets the best of these for each group of readers. Each is answered from covering indexes in memory.
QUERIES = {
    "by followed": "SELECT e.src, e.dst, e.time FROM follows f CROSS JOIN by_src e ON e.src = f.dst "
    f"WHERE f.src = ? ORDER BY e.time DESC LIMIT {PAGE}",
    "by list": "SELECT src, dst, time FROM by_src WHERE src IN (SELECT dst FROM follows WHERE src = ?) "
    f"ORDER BY time DESC LIMIT {PAGE}",
    "by time": "SELECT e.src, e.dst, e.time FROM by_time e CROSS JOIN follows f ON f.src = ? AND f.dst = e.src "
    f"ORDER BY e.time DESC LIMIT {PAGE}",
}


def rows(large):
    yield from feeds(100_000, 1_900_000, target=None)
    if sanremo := public_data("sanremo/Sanremo2016_final-activity.txt.gz"):
        yield from walks("Sanremo", tide.read(sanremo).graph(every="1h"), drawn=96)
        yield explain(tide.read(sanremo).graph(every="1h"))
    if large:
        yield from walks("300k vertices", tide.read(heavy_tailed(300_000, 200_000, 24)).graph(every=1), drawn=8)
        yield on_spark(heavy_tailed(300_000, 200_000, 24))
        yield from feeds(2_000_000, 38_000_000, target=5)


def feeds(vertices, count, target):
    """Every event is a post, and makes its `src` follow its `dst`. No two have one time, so that the order is one."""
    table = heavy_tailed(vertices, count // 19, 19)
    src, dst, times = table["src"].to_numpy(), table["dst"].to_numpy(), 1_700_000_000_000_000 + np.arange(count) * 1000
    graph = tide.read(table.set_column(2, "time", pa.array(times, pa.timestamp("us", "UTC")))).graph(
        tide.Snapshot(), every="1d"
    )
    pairs = np.sort(src.astype(np.int64) << 32 | dst)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    degree, rng = np.bincount(pairs >> 32), np.random.default_rng(0)
    groups = {"100 or more": rng.choice(np.flatnonzero(degree >= 100), 1000, replace=False)}
    for size in (20, 100, 1000, 10_000)[: 3 + (degree.max() > 10_000)]:
        groups[f"about {size:,}"] = np.argsort(abs(degree - size), kind="stable")[:20]
    pairs = pairs[np.isin(pairs >> 32, np.concatenate(list(groups.values())))]
    database, loading = _database(src, dst, times, pairs)
    del table, src, dst, times, pairs
    tide.feed(tide.read({"src": [1, 2], "dst": [2, 1], "time": [0, 0]}).graph(tide.Snapshot(), every=1), 1)
    name = f"{vertices:,} vertices, {count:,} events"
    indexing = timed(lambda: tide.feed(graph, int(degree.argmax())))
    yield Row("feed, first of a graph", "Python", name, indexing, "SQLite, loading sorted rows", loading)
    for group, readers in groups.items():
        readers = readers.tolist()

        def read(readers=readers):
            return [list(tide.feed(graph, reader, PAGE)) for reader in readers]

        first, again, (query, peer) = timed(read), timed(read, 20), _best_query(database, readers)
        found = [[(post.src, post.dst, round(post.time.timestamp() * 1e6)) for post in page] for page in again.result]
        assert found == peer.result and first.result == again.result
        sqlite, each = f"SQLite, {query}", peer.seconds / len(readers)
        note = f"a read of {PAGE} rows; {len(readers) / again.seconds:,.0f} a second"
        wanted, feature = target if group == "100 or more" else None, f"feed of one who follows {group}"
        yield Row(f"{feature}, read again", "Python", name, _each(again, readers), sqlite, each, wanted, note)
        if group == "100 or more":
            yield Row(f"{feature}, first read", "Python", name, _each(first, readers), sqlite, each, wanted)
            many = timed(partial(tide.feed, graph, readers, PAGE), 5)
            assert many.result["dst"].tolist() == [row[1] for page in peer.result for row in page]
            yield Row(feature, "Python, 1,000 in a DataFrame", name, _each(many, readers), sqlite, each, wanted)


def _database(src, dst, times, pairs):
    """Just the readers' rows are in `follows`, which can only help SQLite."""
    database, order = sqlite3.connect(":memory:"), np.sort(src.astype(np.int64) << 32 | np.arange(len(src)))
    order &= 0xFFFFFFFF
    tables = {
        "by_time": ("(time INTEGER PRIMARY KEY, src, dst)", (times, src, dst), None),
        "by_src": ("(src INT, time INT, dst, PRIMARY KEY (src, time)) WITHOUT ROWID", (src, times, dst), order),
        "follows": (
            "(src INT, dst INT, PRIMARY KEY (src, dst)) WITHOUT ROWID",
            (pairs >> 32, pairs & 0xFFFFFFFF),
            None,
        ),
    }
    began, size = time.perf_counter(), 5000
    for name, (shape, columns, places) in tables.items():
        database.execute(f"CREATE TABLE {name} {shape}")
        marks = f"({','.join('?' * len(columns))})"
        for start in range(0, len(columns[0]), size):
            some = slice(start, start + size) if places is None else places[start : start + size]
            block = np.stack([column[some] for column in columns], axis=1)
            database.execute(f"INSERT INTO {name} VALUES {','.join([marks] * len(block))}", block.ravel().tolist())
    database.commit()
    return database, time.perf_counter() - began


def _best_query(database, readers):
    def read(query):
        return [database.execute(query, (reader,)).fetchall() for reader in readers]

    timings = {name: timed(partial(read, query), 3) for name, query in QUERIES.items()}
    return min(timings.items(), key=lambda item: item[1].seconds)


def walks(name, graph, drawn):
    """Questions about the top 20 by degree and about 20 at random. NetworKit's graphs are built beforehand."""
    import networkit

    ranking, rng = tide.degree(graph).to_pandas()["vertex"].to_numpy(), np.random.default_rng(0)
    edges, size = graph.edges, int(ranking.max()) + 1
    masks = np.frombuffer(b"".join(edges["mask"]), np.uint8).reshape(len(edges), -1)
    pairs = edges["src"].to_numpy() << 32 | edges["dst"].to_numpy()
    lanes = [np.unique(pairs), *(np.unique(pairs[masks[:, i // 8] >> i % 8 & 1 > 0]) for i in range(drawn))]
    aggregate, *samples = (networkit_graph(size, held >> 32, held & 0xFFFFFFFF, None, True) for held in lanes)
    scale, name = graph.samples / drawn, f"{name}, {len(edges):,} edges, {graph.samples} samples"
    note = "a question, with its table" + (f"; NetworKit scaled from {drawn} samples" if scale > 1 else "")

    def two_hops(vertex):
        counts = Counter()
        for sample in samples:
            near = set(sample.iterInNeighbors(vertex))
            counts.update(near.union(*map(sample.iterInNeighbors, near)) - {vertex})
        return pd.Series(counts, dtype=float) / drawn

    def distances(pair):
        found = Counter()
        for sample in samples:
            hops = networkit.distance.BidirectionalBFS(sample, *pair, storePred=False).run().getDistance()
            found[int(hops) if hops < size else -1] += 1
        return pd.Series(found) / drawn

    def shortest(pair):
        search = networkit.distance.BidirectionalBFS(aggregate, *pair).run()
        return len(search.getPath()) + 1 if search.getDistance() < size else None

    for who, vertices in {"top 20": ranking[:20].tolist(), "20 at random": rng.choice(ranking, 20).tolist()}.items():
        ends = list(zip(rng.choice(ranking, 20).tolist(), vertices, strict=True))
        ours = timed(lambda vertices=vertices: [tide.neighbors(graph, v, 2, direction="in") for v in vertices], 4)
        theirs = timed(lambda vertices=vertices: list(map(two_hops, vertices)))
        _agree([found.set_index("neighbor")["share"] for found in ours.result], theirs.result, scale)
        peer = theirs.seconds * scale / 20
        yield Row(f"two hops into the {who}", "Python", name, _each(ours, ends), "NetworKit", peer, 10, note)
        ours = timed(lambda ends=ends: [tide.path(graph, *pair) for pair in ends], 4)
        theirs = timed(lambda ends=ends: list(map(distances, ends)), 2)
        _agree([found.set_index(found["distance"].fillna(-1))["share"] for found in ours.result], theirs.result, scale)
        ways = timed(lambda ends=ends: list(map(shortest, ends)), 2)
        assert ways.result == [None if found["path"][0] is None else found["distance"][0] for found in ours.result]
        peer = (theirs.seconds * scale + ways.seconds) / 20
        yield Row(f"path to the {who}", "Python", name, _each(ours, ends), "NetworKit", peer, None, note)
        many = timed(partial(tide.path, graph, pd.DataFrame(ends)), 4)
        yield Row(f"path to the {who}", "Python, 20 at once", name, _each(many, ends), "NetworKit", peer, 10, note)


def explain(graph):
    """pandas gets the edges indexed by `dst`, with their chances worked out beforehand."""
    scores, edges = tide.degree(graph), expected_edges(graph).to_pandas().rename(columns={"weight": "part"})
    edges, top = edges.set_index("dst").sort_index()[["src", "part"]], scores.top(20)["vertex"].tolist()
    ours = timed(lambda: [scores.explain(vertex) for vertex in top], 4)
    theirs = timed(lambda: [edges.loc[v].groupby("src")["part"].sum().sort_values(ascending=False) for v in top], 4)
    _agree([found.set_index("source")["part"] for found in ours.result], theirs.result, 1)
    note = "pandas gives the parts alone, without events or shares"
    return Row("explain a top degree", "Python", "Sanremo", _each(ours, top), "pandas", theirs.seconds / 20, None, note)


def on_spark(table):
    """Both sides start from cached events. Spark SQL too merges only the newest events of each of the followed."""
    spark = local_spark(**{"spark.sql.shuffle.partitions": "4"})
    events, readers = spark.createDataFrame(table).cache(), np.unique(table["src"][:2000]).tolist()
    graph = tide.read(events).graph(tide.Snapshot(), every=1)
    query = f"""
        WITH follows AS (SELECT DISTINCT src vertex, dst FROM {{events}} JOIN {{readers}} USING (src)),
        newest AS (
            SELECT *, row_number() OVER (PARTITION BY src ORDER BY time DESC) n FROM {{events}}
            WHERE src IN (SELECT dst FROM follows)),
        shown AS (
            SELECT vertex, time, row_number() OVER (PARTITION BY vertex ORDER BY time DESC) place
            FROM follows JOIN newest ON newest.src = follows.dst WHERE n <= {PAGE})
        SELECT vertex, time FROM shown WHERE place <= {PAGE}"""
    asked = spark.createDataFrame(pa.table({"src": readers}))
    ours = timed(lambda: tide.feed(graph, asked, PAGE).select("vertex", "time").collect(), 2)
    theirs = timed(lambda: spark.sql(query, events=events, readers=asked).collect(), 2)
    spark.stop()
    assert sorted(ours.result) == sorted(theirs.result)
    name = f"{len(table):,} events"
    return Row(f"{len(readers):,} feeds", "Spark, local[2]", name, ours, "Spark SQL", theirs.seconds)


def _agree(ours, theirs, scale):
    """The shares are equal, or, where the peer has just some of the samples, ours count those samples too."""
    for mine, peer in zip(ours, theirs, strict=True):
        gaps = mine.sub(peer / scale, fill_value=0).to_numpy()
        assert (gaps > -1e-9).all() and (scale > 1 or (gaps < 1e-9).all())


def _each(timing, questions):
    return Timing(timing.seconds / len(questions), timing.megabytes)
