"""The page that `tide run` publishes, in headless Chromium with no network."""

import re
from io import BytesIO

import pandas as pd
import pytest
from pypdf import PdfReader

import tide
from tests.commands import tide_command
from tests.report.pages import HOSTILE, mentions, opened

pytestmark = pytest.mark.services

WIDTHS = [1280, 360]


@pytest.fixture
def visit(browser):
    """Opens a folder's report, and fails on any message in the console, any request, or sideways scrolling."""
    pages = []

    def visit(out, width, **options):
        page, heard = opened(browser, out / "report.html", width, **options)
        pages.append((page, heard))
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield visit
    for page, heard in pages:
        page.close()
        assert not heard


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
        "#scores .line": 4,
        "#timeline .stems": 1,
        "#vertex .line": 1,
        **({"#drawing .arc": 10, "#drawing .node": 30} if width > 800 else {}),  # on a phone it scrolls sideways
        "[data-measure='components.giant'] .line": 1,
        "[data-measure='communities.count'] .line": 1,
        "#health .line": 2,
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
        complete = table["time"].drop_duplicates().nlargest(2).min()
        table = table[(table["model"] == shown.get_attribute("data-model")) & (table["time"] == complete)]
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
    out = published(tmp_path, pd.DataFrame(rows, columns=["src", "dst", "time"]), "--time-unit", "s")
    page = visit(out, width, bypass_csp=True)  # so that it is the escaping that is tested
    wanted = [vertex.replace("\x1b", "\\x1b") for vertex in reversed(ids)]
    assert page.locator("#top .who").all_text_contents() == wanted
    assert page.locator("#drawing .node").count() == len(ids)
    for row, vertex in zip(page.locator("#ranking .row").all(), wanted, strict=True):
        row.click()
        assert page.locator("#vertex h3").text_content() == vertex
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.locator("script").count(), page.locator("img, bdi *").count()) == (2, 0)
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("width", WIDTHS)
def test_two_events(visit, tmp_path, width):
    frame = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "time": ["2026-01-01 09:00", "2026-01-01 10:30"]})
    page = visit(published(tmp_path, frame), width)
    assert "b leads with 1." in page.locator("#answers").inner_text()
    assert page.locator("#incomplete").is_visible()


@pytest.fixture(scope="module")
def evening(tmp_path_factory):
    """Fifty accounts in a fixed order, of which `acct-39` is 40th, and one that has a surge from 20:00 to 21:00."""
    counts = {f"acct-{i:02}": [70 - i] * 24 for i in range(50)} | {"star": [8] * 20 + [300] + [8] * 3}
    frame = pd.concat([mentions(counts), pd.DataFrame({"src": "superfan", "dst": "star", "time": [20] * 25})])
    frame["time"] = pd.to_datetime(frame["time"], unit="h", origin="2026-01-01")
    return published(tmp_path_factory.mktemp("evening"), frame, "--window", "1h", "--analyze", "degree")


def words(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


@pytest.mark.parametrize("width", WIDTHS)
def test_the_explorer_by_mouse(visit, evening, width):
    page = visit(evening, width)
    assert words(page, "#moment") == "1 Jan 2026, 23:00"
    page.locator("#ranking .row").nth(39).click()
    assert words(page, "#vertex").startswith("acct-39 Place 40, with a score of 31,")
    page.click("#later")
    assert "provisional" in words(page, "#moment")
    page.click("#timeline .pins .pin")
    assert (words(page, "#moment"), words(page, "#ranking .row")) == ("1 Jan 2026, 21:00", "1 star 325")
    assert re.search("21:00 surge: 325 events from 301 sources.* superfan 25 fan0 1", words(page, "#vertex"))
    page.click("#vertex table .link")
    assert words(page, "#vertex").startswith("superfan Not in the top 51")
    page.locator("#drawing .node").first.click()
    assert words(page, "#vertex").startswith("acct-00 Place 1,")
    page.locator("#vertex .plot").click(position={"x": 43, "y": 50})
    assert words(page, "#moment") == "1 Jan 2026, 01:00"


@pytest.mark.parametrize("width", WIDTHS)
def test_the_explorer_by_keyboard(visit, evening, width):
    page = visit(evening, width)

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#time")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    assert (words(page, "#moment"), words(page, "#ranking .row")) == ("1 Jan 2026, 21:00", "1 star 325")
    tab_to("#search")
    page.keyboard.type("ACCT-3")
    assert page.locator("#ranking .row").count() == 10
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    assert words(page, "#vertex").startswith("acct-31 Place 33,")
    page.fill("#search", "nobody at all")
    assert "Nobody on this page matches" in words(page, "#listed")
    page.locator("#timeline .events .name").press("Enter")
    assert words(page, "#vertex").startswith("star Place 1,")


def test_without_scripts_the_page_still_tells_the_story(browser, evening):
    page, _ = opened(browser, evening / "report.html", 1280, java_script_enabled=False)
    assert not page.locator("#explorer").is_visible()
    assert "21:00 star surge" in words(page, "#timeline") and "21:00 star" in words(page, "#leads")
    assert page.locator("#drawing .node").first.is_visible()


def test_at_every_width_bars_show_and_ids_stay_on_one_line(visit, full, evening):
    for page in (visit(full, 1280), visit(evening, 1280)):
        for width in (320, 570, 870, 920, 960):
            page.set_viewport_size({"width": width, "height": 800})
            boxes = "all => all.map(one => one.getBoundingClientRect().toJSON())"
            assert width < 560 or min(box["width"] for box in page.locator("#top .bar svg").evaluate_all(boxes)) > 40
            assert max(box["height"] for box in page.locator(".name").evaluate_all(boxes)) < 28
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_no_printed_page_ends_with_a_heading(visit, full):
    page = visit(full, 1280)
    headings = [text for text in page.locator("section > h2").all_text_contents() if text != "Explore"]
    texts = [" ".join(sheet.extract_text().split()) for sheet in PdfReader(BytesIO(page.pdf(format="A4"))).pages]
    assert all(any(heading in text for text in texts) for heading in headings)
    assert not [text[-40:] for text in texts if text.endswith(tuple(headings))]
