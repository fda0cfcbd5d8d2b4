"""Every notebook runs from top to bottom, and its figures are drawn in a browser that has no network."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest

from tests.report.pages import opened

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def executed(path, folder):
    """What a notebook's cells display. The kernel has its own thread, as the browser's event loop holds this one."""
    from nbclient import NotebookClient

    client = NotebookClient(nbformat.read(path, as_version=4), timeout=300, resources={"metadata": {"path": folder}})
    with ThreadPoolExecutor(1) as thread:
        cells = thread.submit(client.execute).result().cells
    return [output["data"] for cell in cells for output in cell.get("outputs", ()) if "data" in output]


@each_notebook
def test_no_output_is_committed(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


@pytest.mark.services
@each_notebook
def test_it_runs_and_draws(path, tmp_path, browser):
    outputs = executed(path, tmp_path)
    charts = [output for output in outputs if "alt." in output.get("text/plain", "")]
    assert charts and all("NaN" not in chart["image/svg+xml"] for chart in charts)
    shown = "".join(output.get("text/html") or output.get("image/svg+xml", "") for output in outputs)
    (tmp_path / "outputs.html").write_text(f'<meta charset="utf-8">{shown}', "utf-8")
    page, heard = opened(browser, tmp_path / "outputs.html", 1280)
    assert not heard and page.locator("svg.marks").count() == len(charts)
    for chart in page.locator("svg.marks").all():
        assert max(chart.locator(".role-mark").evaluate_all("all => all.map(one => one.getBBox().width)")) > 20
