"""The page that `tide run` publishes, in headless Chromium with no network."""

import shutil

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.report.pages import HOSTILE

pytestmark = pytest.mark.services

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
WIDTHS = [1280, 360]


@pytest.fixture(scope="module")
def visit():
    """Opens a folder's report, and fails on any message in the console, any request, or sideways scrolling."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"])

        def visit(out, width):
            # The page's own policy is bypassed, so that it is the escaping that is tested.
            page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, bypass_csp=True)
            heard, address = [], (out / "report.html").as_uri()
            page.on("console", lambda message: heard.append(message.text))
            page.on("pageerror", lambda error: heard.append(error.message))
            page.on("request", lambda request: heard.append(request.url))
            page.goto(address)
            assert heard == [address]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            return page

        yield visit
        browser.close()


def published(folder, frame, *options):
    frame.to_parquet(folder / "events.parquet")
    done = tide_command("run", folder / "events.parquet", "--every", "1h", "--out", folder / "out", *options)
    assert done.status == 0, done.err
    return folder / "out"


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    frame = tide.simulate(vertices=400, per_batch=400, batches=24).events.to_pandas()
    options = "--decay 0.8 --window 2h --snapshot --analyze katz,degree,components,communities --samples 32"
    return published(tmp_path_factory.mktemp("full"), frame, *options.split())


@pytest.mark.parametrize("width", WIDTHS)
def test_every_chart_is_drawn(visit, full, width):
    page = visit(full, width)
    for selector, least in {
        "#ranks .line": 4,
        "#movers .line": 2,
        "#drawing .arc": 10,
        "#drawing .node": 30,
        "[data-measure='components.giant'] .line": 1,
        "[data-measure='communities.count'] .line": 1,
        "#health .line, #health .stems": 3,
        "#missed table": 2,
    }.items():
        boxes = page.locator(selector).evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")
        assert len(boxes) >= least, selector
        assert all(max(box["width"], box["height"]) > 3 and 0 <= box["left"] <= box["right"] <= width for box in boxes)


def test_the_top_rows_equal_the_tables(visit, full):
    page = visit(full, WIDTHS[0])
    tables = page.locator("table.top").all()
    assert len(tables) == 6
    for shown in tables:
        table = pd.read_parquet(full / shown.get_attribute("data-algorithm"))
        table = table[(table["model"] == shown.get_attribute("data-model")) & (table["time"] == table["time"].max())]
        top = table.sort_values("rank").head(10)
        assert shown.locator(".who").all_text_contents() == top["vertex"].tolist()
        assert list(map(float, shown.locator(".score").all_text_contents())) == pytest.approx(top["mean"], rel=5e-3)
        assert [float(cell.get_attribute("title")) for cell in shown.locator(".score").all()] == top["mean"].tolist()
        errors = [float(text.lstrip("± ")) for text in shown.locator("td.error").all_text_contents()]
        reach = (top["high"] - top["mean"]).tolist() if top["stderr"].any() else []
        assert errors == pytest.approx(reach, rel=0.05)


@pytest.mark.parametrize("width", WIDTHS)
def test_hostile_ids_stay_text(visit, tmp_path, width):
    ids = [*HOSTILE, "W" * 100]
    rows = [(ids[i - 1], who, 3600 * hour) for hour in range(4) for i, who in enumerate(ids) for _ in range(1 + i)]
    page = visit(published(tmp_path, pd.DataFrame(rows, columns=["src", "dst", "time"]), "--time-unit", "s"), width)
    wanted = [vertex.replace("\x1b", "\\x1b") for vertex in reversed(ids)]
    assert page.locator("#top .who").all_text_contents() == wanted
    assert page.locator("#drawing .node").count() == len(ids)
    assert page.locator("script, img").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("width", WIDTHS)
def test_two_events(visit, tmp_path, width):
    frame = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "time": ["2026-01-01 09:00", "2026-01-01 10:30"]})
    page = visit(published(tmp_path, frame), width)
    assert "c leads, ahead of b." in page.locator("#answers").inner_text()
    assert page.locator("#incomplete").is_visible()
