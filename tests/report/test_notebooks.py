"""Every notebook runs from top to bottom, and its figures render."""

from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
SPECIFICATIONS = """
import altair
altair.renderers.register("specification", lambda chart: {"application/vnd.vegalite+json": chart})
altair.renderers.enable("specification");
"""
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def executed(path, folder):
    """The outputs of a notebook's cells, with charts as Vega-Lite specifications."""
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SPECIFICATIONS))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def charts(outputs):
    return [data for output in outputs for kind, data in output.get("data", {}).items() if "vegalite" in kind]


@each_notebook
def test_no_output_is_committed(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


@pytest.mark.services
@each_notebook
def test_it_runs_and_draws(path, tmp_path):
    from vl_convert import vegalite_to_svg

    figures = charts(executed(path, tmp_path))
    assert figures
    for figure in figures:
        drawn = vegalite_to_svg(figure)
        assert "role-mark" in drawn
        assert "NaN" not in drawn
