"""What a run gives back."""

from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

import pyarrow as pa

from tide.analysis.results import Measure, Ranked
from tide.api.scores import Scores
from tide.state.settings import plain

Results = dict[str, dict[str, Scores]]  # by model, then by algorithm


@dataclass(frozen=True, repr=False)
class Result:
    """`record` is the `last_run` of `run.json`. `latest` has an item for each model, at its last time: `model`,
    `time`, `complete`, the `summary` measures and each algorithm's `top` rows.

    `scores[model][algorithm]` has the first rows of each time that this run reported. It is empty if there was
    nothing new, and `latest` is then that of the run before. With `out`, `changes` has the surges and lulls of those
    times.
    """

    record: dict[str, Any]
    latest: list[dict[str, Any]]
    scores: Results = field(default_factory=dict)
    changes: pa.Table | None = None

    def __repr__(self) -> str:
        return f"<tide.Result: {self.record['rows']:,} rows read, {self.record['times_published']:,} times published>"


def latest_of(results: Results, rows: int, complete: bool = False) -> list[dict[str, Any]]:
    """The items of `Result.latest`. With `complete`, each is of its model's last complete time, if it has one."""
    found = []
    for model, scores in results.items():
        view = next(iter(scores.values())).view
        times = (time for time in reversed(view.moments) if not complete or view.census.complete(view.clock, time))
        if (time := next(times, None)) is None:
            continue
        top = {}
        for name, one in scores.items():
            if one.schema is not None:
                last = one.ranked(rows).flat_map(partial(_tables_at, time))
                top[name] = sorted((row for part in last.collect() for row in part.to_pylist()), key=itemgetter("rank"))
        summary = {measure.measure: measure.mean for measure in measures_of(scores) if measure.time == time}
        facts = {"model": model, "time": view.clock.value(time), "complete": bool(summary["complete"])}
        found.append(facts | {"summary": summary, "top": top})
    return plain(found)


def _tables_at(time: int, block: Ranked) -> list[pa.Table]:
    return [block.table] if block.time == time else []


def one_table(results: Results) -> pa.Table:
    """`algorithm, time, model, vertex, ...`: all the rows that the scores hold."""
    tables = [
        block.labelled(one.view.clock, model).add_column(0, "algorithm", pa.repeat(name, len(block.table)))
        for model, scores in results.items()
        for name, one in scores.items()
        if one.schema is not None
        for block in sorted(one.ranked().collect(), key=lambda block: (block.time, block.first_rank))
    ]
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({"algorithm": []})


def measures_of(scores: dict[str, Scores]) -> list[Measure]:
    """Those of all the algorithms under one model, each once."""
    return list({(m.time, m.measure): m for one in scores.values() for m in one.measures}.values())
