"""Views on a set of vertices, and vertex attributes."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import tide
from tests.models.replay import random_changes, surviving, table_of
from tests.streams import edge_rows, random_events


def test_a_subgraph_has_the_same_samples_as_the_whole():
    events, wanted = tide.read(random_events()), np.arange(0, 40, 2)
    expected = [edge for edge in edge_rows(events.graph(every=1)) if int(edge[0]) % 2 == int(edge[1]) % 2 == 0]
    for vertices in (wanted, set(wanted.tolist()), pd.Series(wanted), map(str, wanted)):
        assert edge_rows(events.subgraph(vertices).graph(every=1, at=12)) == expected != []


@pytest.mark.parametrize("seed", range(3))
def test_a_subgraph_keeps_its_own_additions_and_deletions(seed):
    rows, wanted = random_changes(seed, count=120), {"v0", "v1", "v3"}
    graph = tide.read(table_of(rows)).subgraph(wanted).graph(tide.Snapshot(), every=1, at=12)
    expected = [event for event in surviving(rows, 12) if {*event[:2]} <= wanted | {None}]
    assert Counter(edge[:3] for edge in edge_rows(graph)) == Counter(event for event in expected if event[1])


def test_a_subgraph_of_nobody_says_that_it_is_empty():
    with pytest.raises(tide.InputError, match="no events"):
        tide.read(random_events()).subgraph(["nobody"]).graph(every=1)


@pytest.mark.parametrize("model", [tide.Decay(), tide.Window(3)], ids=repr)
@pytest.mark.parametrize("ids", [[2, 3, 99], ["2", "3", "99"], [2.0, 3.0, 99.0]])
def test_attributes_are_joined_onto_every_time(model, ids):
    people = pd.DataFrame({"name": ["two", "three", "absent"], "id": ids, "rank": [7, 8, 9]}, index=[5, 3, 1])
    table = tide.degree(tide.read(random_events(), attributes=people).history(model, every=4)).to_pandas()
    assert list(table.columns[-3:]) == ["rank", "name", "vertex_rank"]
    assert table["name"].fillna("").tolist() == [{2: "two", 3: "three"}.get(v, "") for v in table["vertex"]]


def test_attributes_match_ids_as_text_and_last_through_advance():
    events = tide.read({"src": ["007"], "dst": ["7"], "time": [0]})
    graph = events.with_attributes({"who": ["7", None, "new"], "name": ["seven", "nobody", "newcomer"]}).graph(every=1)
    table = tide.degree(graph.advance(tide.read({"src": ["7"], "dst": ["new"], "time": [1]}))).to_arrow().to_pylist()
    assert {row["vertex"]: row["name"] for row in table} == {"007": None, "7": "seven", "new": "newcomer"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [({"id": [1, 2, 1], "name": list("abc")}, "more than one row for the vertex '1'"), ({}, "attributes have no")],
)
def test_attributes_that_cannot_be_joined_are_refused(table, cause):
    with pytest.raises(tide.InputError, match=cause):
        tide.read(random_events(), attributes=table)


@pytest.mark.parametrize(("count", "error"), [(100, 0), (50_000, 0.2)])
def test_the_census_estimates_the_number_of_ids(count, error):
    ids = np.arange(count)
    graph = tide.read({"src": ids, "dst": ids[::-1], "time": ids % 3}).graph(every=1)
    assert graph.census.vertices == pytest.approx(count, rel=error)
