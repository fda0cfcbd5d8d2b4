"""The examples in the manual and in docstrings run, and its links lead somewhere."""

import doctest
import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import tide
from tests.commands import tide_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [path for path in sorted(ROOT.glob("tide/**/*.py")) if ">>> " in path.read_text()]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def uses_spark(block):
    return bool(re.search(r"\bspark\b", re.sub("#.*", "", block)))


def python_case(page):
    """The fixture is asked for while the test runs, which is too late for it to be marked by itself."""
    marks = [pytest.mark.spark] if any(map(uses_spark, blocks(page, "python"))) else []
    return pytest.param(page, marks=marks, id=page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    frame = tide.simulate(vertices=300, per_batch=200, batches=49).events.to_pandas()
    frame[:-200].to_csv(tmp_path / "mentions.csv", index=False)
    frame[-200:].to_csv(tmp_path / "next_hour.csv", index=False)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [python_case(page) for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, folder, request):
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        if uses_spark(block):
            names["spark"] = request.getfixturevalue("spark")
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_tide_commands_run(page, folder):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("tide "):
            finished = tide_command(*shlex.split(line, comments=True)[1:])
            assert finished.status == 0, (line, finished.err)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_docstring_examples_hold(path, folder):
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    assert doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_there_and_documented():
    assert [name for name in tide.__all__ if not getattr(tide, name).__doc__] == []


def test_the_reference_is_as_the_docstrings_have_it():
    built = runpy.run_path(str(ROOT / "docs/reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == built, "run python docs/reference.py"
