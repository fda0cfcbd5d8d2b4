"""`python docs/reference.py` writes docs/reference.md from the docstrings of Tide's public names."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import tide

HEAD = """# API reference

This page is built from the docstrings by `python docs/reference.py`. The [Python API](python.md) page is the way in.
"""
# What these inherit is for Tide's own use, so only the members that they define are listed.
OWN_MEMBERS = ("Events", "Graph", "History", "Job", "Scores")
INHERITED = {"Scores": ("top", "summary", "to_pandas", "to_arrow", "to_spark"), "Decay": ("plot", "unsampled")}


def call(name: str, function: object) -> str:
    """How a function is called, without its annotations."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self" and p.name[0] != "_"]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}"


def text(thing: object) -> str:
    """A docstring as Markdown, with its examples indented as code."""
    paragraphs = (inspect.getdoc(thing) or "").split("\n\n")
    return "\n\n".join("    " + part.replace("\n", "\n    ") if part.startswith(">>>") else part for part in paragraphs)


def sections(name: str) -> Iterator[str]:
    thing = getattr(tide, name)
    built = name in ("Decay", "Window", "Job") or not inspect.isclass(thing)
    yield f"## `tide.{name}`\n\n" + (f"    {call(name, thing)}\n\n" if built else "") + text(thing)
    own = [member for member in vars(thing) if member[0] != "_"] if name in OWN_MEMBERS else []
    for member in [*INHERITED.get(name, ()), *own]:
        value = getattr(thing, member)
        if inspect.isfunction(value):
            yield f"### `{name}.{member}`\n\n    {call(member, value)}\n\n{text(value)}".rstrip()
        elif isinstance(value, property):
            yield f"### `{name}.{member}`\n\n{text(value)}".rstrip()


def page() -> str:
    return "\n\n".join([HEAD.rstrip(), *(section for name in tide.__all__ for section in sections(name))]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
