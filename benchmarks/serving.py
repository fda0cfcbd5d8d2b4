"""Feeds and top lists over HTTP at 1,000 requests a second, first alone and then while runs commit.

The server, the load and the runs are three processes on this machine. Requests are sent on a fixed schedule, and each
is timed from when it was due, so a stall counts against every request that it holds up. The runs are under
`nice`, as the manual advises for a job that shares the server's cores.
"""

import asyncio
import json
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
import pyarrow as pa

import tide
from benchmarks.harness import Row, Timing, apart
from benchmarks.streams import heavy_tailed
from tests.serve.process import served, until

RATE, CONNECTIONS, PAGE, LIMIT = 1000, 64, 15, 0.010
HOURS, PER_RUN = 19, 50_000
START, HOUR = 1_767_225_600_000_000, 3_600_000_000


def rows(large):
    vertices, count, seconds, runs = (2_000_000, 38_000_000, 70, 2) if large else (50_000, 950_000, 12, 2)
    name = f"{vertices:,} vertices, {count:,} events"
    with TemporaryDirectory() as temporary, ProcessPoolExecutor(1, get_context("spawn")) as runner:
        folder = Path(temporary)
        readers, expected = apart(_first_run, folder, vertices, count, runs)
        runner.submit(_compile, folder).result()
        began = time.perf_counter()
        with served(folder / "state", folder / "log") as url, httpx.Client(base_url=url, trust_env=False) as http:
            http.get("/", timeout=60).raise_for_status()
            starting = f"; it started in {time.perf_counter() - began:.1f} s"
            (server,) = (child for child in psutil.Process().children() if "serve" in child.cmdline())
            yield _row("serve", name, server, url, readers, 10, starting)
            done = runner.submit(_later_runs, folder, vertices, runs, seconds / (runs + 2))
            yield _row("serve, while runs commit", name, server, url, readers, seconds, "; runs under nice", runs + 1)
            done.result()
            until(lambda: http.get("/").json()["commit"] == runs + 1)
            _check(http, readers[0], *expected)


def _events(vertices, per_hour, hours, first_hour):
    """No two events have one time, so that a feed has just one right order."""
    table = heavy_tailed(vertices, per_hour, hours, seed=first_hour + 1)
    times = START + first_hour * HOUR + np.arange(len(table)) * (HOUR // per_hour)
    return table.set_column(2, "time", pa.array(times, pa.timestamp("us", "UTC")))


def _job(folder, **options):
    options |= {"state": folder / "state", "out": folder / "out"}
    return tide.Job(every="1h", models=tide.Snapshot(), analyze="degree", keep=1000, **options)


def _first_run(folder, vertices, count, runs):
    """Make the state. Return readers, drawn by how much they write, and the answers that the last commit must give."""
    events = _events(vertices, count // HOURS, HOURS, 0)
    _job(folder, start=(START + HOURS * HOUR) // 10**6).run(events)
    readers = np.random.default_rng(0).choice(events["src"].to_numpy(), 20_000).tolist()
    events = pa.concat_tables([events, *(_events(vertices, PER_RUN, 1, HOURS + run) for run in range(runs))])
    src, dst = events["src"].to_numpy(), events["dst"].to_numpy()
    newest = np.flatnonzero(np.isin(src, dst[src == readers[0]], kind="table"))[::-1][:PAGE]
    feed = [(str(src[row]), str(dst[row])) for row in newest]
    return readers, (feed, np.sort(np.bincount(dst))[::-1][:10].tolist())


def _compile(folder):
    for hour in range(2):
        _job(folder / "small").run(_events(100, 100, 1, hour))


def _later_runs(folder, vertices, runs, seconds_apart):
    os.nice(19)
    began = time.monotonic()
    for run in range(runs):
        time.sleep(max(0, began + run * seconds_apart - time.monotonic()))
        _job(folder).run(_events(vertices, PER_RUN, 1, HOURS + run))


def _check(http, reader, feed, degrees):
    items = http.get("/feed", params={"vertex": reader, "limit": PAGE}).json()["first"]["orderedItems"]
    assert [(item["actor"]["name"], item["object"]["name"]) for item in items] == feed
    assert [row["mean"] for row in http.get("/top").json()["rows"]] == degrees


def _row(feature, name, server, url, readers, seconds, more, last_commit=None):
    """Half of the requests are for feeds, and half for the top 10. They end early once the `last_commit` answers."""
    drawn = np.random.default_rng(seconds).choice(readers, RATE * seconds // 2)
    targets = [target for reader in drawn for target in (f"/feed?vertex={reader}&limit={PAGE}", "/top")]
    cpu = sum(server.cpu_times()[:2])
    waits, commits, peak = asyncio.run(_load(int(url.rpartition(":")[2]), targets, server, last_commit))
    cpu = (sum(server.cpu_times()[:2]) - cpu) / len(waits)
    median, tail, worst = np.percentile(waits, [50, 99, 100])
    note = (
        f"99th percentile of {len(waits):,} requests, with no error, from {len(commits)} commit(s); median "
        f"{median * 1000:.1f} ms, worst {worst * 1000:,.0f} ms; the server took {cpu * 1000:.2f} ms of CPU for each"
    )
    return Row(feature, "HTTP", name, Timing(tail, peak / 1e6), "the limit", LIMIT, 1, note + more)


async def _load(port, targets, server, last_commit):
    """Each request's wait, the commits that answered, and the server's peak memory. A client library would take as
    much CPU as the server does, so this speaks HTTP itself."""
    due, waits, commits, peak = asyncio.Queue(), [], {}, 0
    connect = partial(asyncio.open_connection, "127.0.0.1", port)

    async def send(reader, writer):
        while request := await due.get():
            writer.write(f"GET {request[0]} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            waits.append(time.perf_counter() - request[1])
            assert head.startswith(b"HTTP/1.1 200"), json.loads(body)
            commits.setdefault(int(re.search(rb"tide-commit: (\d+)", head)[1]), request[1])
        writer.close()

    senders = [asyncio.create_task(send(*await connect())) for _ in range(CONNECTIONS)]
    began = time.perf_counter()
    for number, target in enumerate(targets):
        if began + number / RATE > commits.get(last_commit, np.inf) + 1:  # the old graph has been freed by then
            break
        await asyncio.sleep(began + number / RATE - time.perf_counter())
        due.put_nowait((target, began + number / RATE))
        if number % 200 == 0:
            peak = max(peak, server.memory_info().rss)
    for _ in senders:
        due.put_nowait(None)
    await asyncio.gather(*senders)
    return waits, commits, peak
