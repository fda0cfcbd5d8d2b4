"""The steps that take a stored record from one format to the next. They work on JSON alone, and never change."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Step = Callable[[dict[str, Any]], dict[str, Any]]


def _manifest_from_1(record: dict[str, Any]) -> dict[str, Any]:
    """What Katz left with its default alpha is on another scale, so the next run works it out again."""
    analyze = _analyze_from_1(record["shown"].get("analyze", {}))
    analyze = {name: options for name, options in analyze.items() if not _runs_default_katz(name, options)}
    warm = {model: _warm_from_1(entries, analyze) for model, entries in record["warm"].items()}
    added: dict[str, Any] = {"topics": {}, "pace": {}, "table_version": None, "whole_from": None, "erased": []}
    return record | {"shown": record["shown"] | {"analyze": analyze}, "warm": warm} | added


def _run_from_1(record: dict[str, Any]) -> dict[str, Any]:
    """`textbook` is never stored. It names the tables that `tide.job.publishing.rescaling` has yet to upgrade."""
    analyze = _analyze_from_1(record["settings"]["analyze"])
    textbook = [name for name in ("katz", "refine") if _runs_default_katz(name, analyze.get(name, {}))]
    return record | {"settings": record["settings"] | {"analyze": analyze}, "state": None, "textbook": textbook}


def _runs_default_katz(name: str, options: dict[str, Any]) -> bool:
    katz = options.get("of", {}) if name in ("refine", "top_probability") else options
    return "automatic" in katz and katz.get("name", name) == "katz" and katz["alpha"] is None


def _analyze_from_1(algorithms: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Format 1 has the algorithm that `refine` or `top_probability` runs as Python prints it."""
    return {
        name: options | {"of": _printed_options(options["of"])} if name in ("refine", "top_probability") else options
        for name, options in algorithms.items()
    }


def _printed_options(printed: str) -> dict[str, Any]:
    """
    >>> _printed_options("ExpectedDegree(direction='in', sources=('a', 'b'))")
    {'name': 'expected_degree', 'direction': 'in', 'sources': ['a', 'b']}
    """
    built_in = {"PageRank": "pagerank", "ExpectedDegree": "expected_degree", "StrongComponents": "strong_components"}
    kind = printed.partition("(")[0]
    built_in |= {name.title(): name for name in ("degree", "katz", "hits", "betweenness", "components", "core")}
    built_in |= {name.title(): name for name in ("triangles", "clustering", "distance", "spread")}
    options: dict[str, Any] = {"name": built_in[kind]} if kind in built_in else {}
    for name, text in re.findall(r"(\w+)=(\([^()]*\)|'[^']*'|[^,()]+)", printed):
        with suppress(ValueError, SyntaxError):  # as for a function
            value = ast.literal_eval(text)
            options[name] = list(value) if isinstance(value, tuple) else value
    return options


def _warm_from_1(entries: dict[str, Any], last_run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 names an entry by a printed list, which starts with the algorithm's name and, for a user's program,
    goes on with the hash of its code. Only the algorithms of the last run have files."""
    warm = {}
    for key, entry in entries.items():
        name, *rest = ast.literal_eval(key)
        name = name if isinstance(name, str) else name[0]
        if entry["files"] and name in last_run:
            code = rest if rest and re.fullmatch(r"[0-9a-f]{16}", str(rest[0])) else None
            warm[name] = {"settings": last_run[name], "code": code, "files": entry["files"]}
    return warm


MANIFEST_STEPS: dict[int, Step] = {1: _manifest_from_1}
RUN_STEPS: dict[int, Step] = {1: _run_from_1}
