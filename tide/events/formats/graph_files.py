"""GEXF and GraphML files, as tables of their edges or their nodes.

They are parsed with ElementTree, since NetworkX's readers refuse or drop the forms of time that Gephi writes.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import starmap
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import pyarrow as pa

from tide.errors import InputError
from tide.events.values.cells import INTERVALS, TIMESTAMPS, ends_later, ends_refusal, has_ends, time_lists
from tide.events.values.ids import TEXT, as_integers

Record = dict[str, str | None]
EDGE_TYPE = "edge type"  # the column that says whether each edge is directed


def is_xml(head: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|!DOCTYPE|gexf|graphml)", head))


def graph_table(pieces: Iterable[bytes], label: str, nodes: bool = False, drops_ends: bool = False) -> pa.Table:
    """A row for each time of each edge, with its attributes; or else a row for each of the `nodes`.

    Edges with end times are refused, unless the reading `drops_ends`.
    """
    elements = _elements(pieces, label)
    try:
        records = list(
            _records(elements if nodes or drops_ends else _endless(elements, label), "node" if nodes else "edge")
        )
    except (ParseError, LookupError, ValueError) as error:  # the last two are for encodings that Expat lacks
        raise error if isinstance(error, InputError) else InputError(f"{label} is not valid XML: {error}.") from None
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: pa.array([record.get(name) for record in records], TEXT) for name in names}
    if records and not nodes:
        ends = {end: as_integers(columns[end]) for end in ("src", "dst")}
        columns |= ends if all(end is not None for end in ends.values()) else {}
    return pa.table(columns)


def _elements(pieces: Iterable[bytes], label: str) -> Iterator[tuple[str, Element]]:
    """The start and the end of each element, whose tag has lost its namespace."""
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    root = None
    for piece in pieces:
        parser.feed(piece)
        for event, element in parser.read_events():  # type: ignore[misc]
            assert isinstance(element, Element)
            element.tag = element.tag.rpartition("}")[2]
            if (root := root or element.tag) not in ("gexf", "graphml"):
                raise InputError(f"{label} is XML, but neither GEXF nor GraphML: save its events as CSV.")
            yield str(event), element
    parser.close()


def _endless(elements: Iterable[tuple[str, Element]], label: str) -> Iterator[tuple[str, Element]]:
    """The same elements, or a refusal at the first edge that has an end time."""
    for event, element in elements:
        if event == "end" and element.tag == "edge":
            spans = ((_start(spell), spell.get("end") or spell.get("endopen")) for spell in _spells(element))
            if any(starmap(ends_later, spans)) or has_ends(element.get(INTERVALS, "")):
                raise ends_refusal(label)
        yield event, element


def _spells(edge: Element) -> list[dict[str, str]]:
    """The attributes of each instant or interval at which an edge is there."""
    return [each.attrib for each in edge.iter() if each.tag in ("spell", "slice")] or [edge.attrib]


def _start(spell: dict[str, str]) -> str | None:
    return spell.get("timestamp") or spell.get("start") or spell.get("startopen")


def _records(elements: Iterable[tuple[str, Element]], wanted: str) -> Iterator[Record]:
    titles: dict[str | None, str] = {}
    defaults: Record = {}
    graph: dict[str, str] = {}
    for event, element in elements:
        if event == "start":
            graph = graph | element.attrib if element.tag == "graph" else graph
        elif element.tag in ("attributes", "key") and element.get("class", element.get("for", "all")) in (
            wanted,
            "all",
        ):
            for declared in [element] if element.tag == "key" else element:
                titles[declared.get("id")] = title = declared.get("title") or declared.get("attr.name") or ""
                defaults |= {title: declared.findtext("default")} if title else {}
        elif element.tag == "node" == wanted:
            own: Record = {name: element.get(name) for name in ("id", "label") if name in element.attrib}
            yield defaults | _values(element, titles) | own
        elif element.tag == "edge" == wanted:
            yield from _edge_records(element, defaults | _values(element, titles), graph)
        if event == "end" and element.tag in ("node", "edge"):
            element.clear()


def _values(element: Element, titles: dict[str | None, str]) -> Record:
    """The attributes of a node or an edge. One that changes over time has no one value, and is left empty."""
    pairs = [(each.get("for"), each.get("value")) for each in element.iterfind("attvalues/attvalue")]
    pairs += [(each.get("key"), each.text) for each in element.iterfind("data")]
    values: Record = {}
    for key, value in pairs:
        if title := titles.get(key, key):
            values[title] = value if values.get(title, value) == value else None
    return values


def _edge_records(edge: Element, values: Record, graph: dict[str, str]) -> Iterator[Record]:
    usual = graph.get("defaultedgetype") or graph.get("edgedefault") or "undirected"  # as the GEXF schema has it
    direction = edge.get("type") or {"true": "directed", "false": "undirected"}.get(edge.get("directed", ""), usual)
    ends: Record = {"src": edge.get("source"), "dst": edge.get("target"), EDGE_TYPE: direction}
    record = (
        ends | values | {name: edge.get(name) for name in ("weight", "kind", "label") if name in edge.attrib} | ends
    )
    times = [_start(spell) for spell in _spells(edge)]
    for form in (TIMESTAMPS, INTERVALS):
        if form in edge.attrib:
            times = time_lists(pa.array([edge.get(form)]), form)[0].as_py() or [None]
    for time in times:
        time = time or record.get("time") or graph.get("timestamp") or graph.get("start")
        yield record | {"time": time} if time else record
