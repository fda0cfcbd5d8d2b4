"""Feeds as Activity Streams 2.0 collections (https://www.w3.org/TR/activitystreams-core/)."""

from urllib.parse import quote, urlencode

from tide.queries.feed import Page, Post
from tide.serve.parameters import FeedQuery

Document = dict[str, object]
CONTEXT: Document = {"@context": ["https://www.w3.org/ns/activitystreams", {"tide": "urn:tide:"}]}


def collection(base: str, query: FeedQuery, page: Page) -> Document:
    """A whole feed, which holds its first page. `base` is the server's URL, with a last slash."""
    first = collection_page(base, query, None, page)
    return {"type": "OrderedCollection", "id": first["partOf"], "name": f"The feed of {query.vertex}", "first": first}


def collection_page(base: str, query: FeedQuery, cursor: str | None, page: Page) -> Document:
    """The page that starts after `cursor`. Each but the last links to the next."""
    named = {"vertex": query.vertex, "model": query.model or [], "follows": query.follows, "kinds": query.kinds}
    feed = urlencode(named, doseq=True, quote_via=quote)
    first, cursors = f"{base}feed/page?{feed}&limit={query.limit}", page.cursors
    document: Document = {
        "type": "OrderedCollectionPage",
        "id": first if cursor is None else f"{first}&cursor={cursor}",
        "partOf": f"{base}feed?{feed}",
        "orderedItems": list(map(_activity, page, cursors, strict=True)),
    }
    if page.more:
        document["next"] = f"{first}&cursor={cursors[-1]}"
    return document


def _activity(post: Post, cursor: str) -> Document:
    """An event's cursor is its time and its key, so its id is the same in every feed and at every commit."""
    activity: Document = {"type": "Activity", "id": f"urn:tide:event:{cursor}", "actor": _party(post.src)}
    if post.dst is not None:
        activity["object"] = _party(post.dst)
    activity["tide:time" if isinstance(post.time, int) else "published"] = post.time
    if post.kind:
        activity["tide:kind"] = post.kind
    if post.weight is not None:
        activity["tide:weight"] = post.weight
    activity["tide:share"] = post.share
    return activity


def _party(vertex: str) -> Document:
    """The id is given as `name`, which readers take as plain text, while `summary` and `content` are HTML."""
    escaped = vertex if vertex.isascii() and vertex.isalnum() else quote(vertex, safe="")
    return {"type": "Object", "id": f"urn:tide:vertex:{escaped}", "name": vertex}
