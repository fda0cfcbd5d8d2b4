"""Reading a page without a browser, and streams whose story is known."""

import json
import re
from html import unescape

import pandas as pd

import tide
from tide.report.digest import Digest

HOSTILE = [
    "<script>window.ran=1</script>",
    '"><img src=x onerror="window.ran=1">',
    "</title></svg></style><b>bold",
    "{{ 7*7 }} &amp; $x$",
    "=1+1",
    "[red]\x1b[31m",
]


def text_of(html, section=None):
    """The words of a page, or of the section with an id."""
    html = re.search(f'<section id="{section}".*?</section>', html, re.S)[0] if section else html
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<script.*?</script>|<[^>]*>", "", html, flags=re.S)).split())


def explored(html):
    """The data of a page's explorer."""
    return json.loads(re.search('<script type="application/json" id="data">(.*?)</script>', html, re.S)[1])


def mentions(counts):
    """Events in which `counts[vertex][time]` fans mention a vertex."""
    rows = [(f"fan{i}", who, time) for who, row in counts.items() for time, n in enumerate(row) for i in range(n)]
    return pd.DataFrame(rows, columns=["src", "dst", "time"])


def story():
    """`fading` stops and `comet` starts at time 6. `burst` has only the last batch, which is incomplete."""
    steady = {f"steady{i}": [20 - 2 * i] * 13 for i in range(6)}
    return mentions(steady | {"fading": [30] * 6, "comet": [0] * 6 + [40] * 7, "burst": [0] * 12 + [120]})


def results_of(events, models=None, algorithms="degree", every=1, **range_):
    models = models or [tide.Decay()]
    return {m.label: tide.analyze(events.history(m, every=every, samples=32, **range_), algorithms) for m in models}


def digest_of(events, models=None, algorithms="degree", every=1, **range_):
    return Digest.of(results_of(events, models, algorithms, every, **range_))


def opened(browser, path, width, **options):
    """A file in a browser with no network, and a list that gathers its messages, errors and further requests."""
    page, heard = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options), []
    page.on("console", lambda message: heard.append(message.text))
    page.on("pageerror", lambda error: heard.append(error.message))
    page.on("request", lambda request: request.url == path.as_uri() or heard.append(request.url))
    page.goto(path.as_uri())
    return page, heard
