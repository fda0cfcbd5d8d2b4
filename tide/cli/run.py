"""`tide run`: the main job."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tide.cli.modelling import At, Master, Modelling, Set, Tol, assignments, spark_session, split
from tide.cli.printing import Json, print_json, print_table
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError, plain
from tide.notices import inform

if TYPE_CHECKING:
    from tide.job.job import Job
    from tide.job.result import Result

always_on_spark = ContextVar("always_on_spark", default=False)  # as under spark-submit, whose master is then used


@dataclass(frozen=True)
class Analysing:
    at: At = None
    start: Annotated[str | None, Option("--from", metavar="T", help="The first batch end to report.")] = None
    end: Annotated[str | None, Option("--to", metavar="T", help="The last one. With --state, later events wait.")] = (
        None
    )
    analyze: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Default: degree,katz, or expected_degree,pagerank with --weight."),
    ] = None
    options: Set = None
    tol: Tol = None
    plan: Annotated[str, Option(metavar="auto|set|block", help="How Spark shares out the analysis.")] = "auto"


@dataclass(frozen=True)
class Writing:
    top: Annotated[int, Option(metavar="K", help="How many vertices of the last time to print.")] = 10
    out: Annotated[str | None, Option(metavar="DIR", help="Write the tables of every batch, and report.html.")] = None
    keep: Annotated[int | None, Option(metavar="K", help="Write only the top K of each time.")] = None
    retain: Annotated[
        str | None, Option(metavar="LENGTH", help="Drop the reports that are older than this, as with 90d.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace tables that have other settings.")] = False
    replace_history: Annotated[
        bool, Option("--replace-history", help="Publish times again although the input lacks events that they had.")
    ] = False
    csv: Annotated[str | None, Option(metavar="FILE", help="Also write this run's results as one CSV file.")] = None


@dataclass(frozen=True)
class Scheduling:
    state: Annotated[
        str | None, Option(metavar="DIR", help="Carry on from the last run, reading only what is new.")
    ] = None
    lateness: Annotated[
        str | None, Option(metavar="LENGTH", help="How far back late events change reports (default: two batches).")
    ] = None
    fail_if_stale: Annotated[
        str | None, Option(metavar="LENGTH", help="Exit with 1 if the newest event is older than this.")
    ] = None
    mark_read: Annotated[
        list[str] | None, Option(metavar="PATH", help="Record this file or folder as read, without counting it.")
    ] = None
    skip_lost_offsets: Annotated[
        bool, Option("--skip-lost-offsets", help="Carry on although Kafka has dropped unread records.")
    ] = False


def run(
    *,
    inputs: Inputs = None,
    reading: Reading,
    modelling: Modelling,
    analysing: Analysing,
    writing: Writing,
    as_json: Json = False,
    scheduling: Scheduling,
    no_state: Annotated[
        bool, Option("--no-state", help="Ignore --state and its options in a config file, as for a backfill.")
    ] = False,
    kafka: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A Kafka client setting. Put secrets in TIDE_KAFKA_*.")
    ] = None,
    follow: Annotated[bool, Option("--follow", help="Keep polling the source, until SIGTERM.")] = False,
    poll: Annotated[str, Option(metavar="LENGTH", help="The pause between polls with --follow.")] = "10s",
    master: Master = None,
    checkpoint_dir: Annotated[
        str | None, Option(metavar="DIR", help="Where Spark checkpoints. Dynamic allocation needs one.")
    ] = None,
) -> None:
    """Analyse events batch by batch, print the top of the last time, and write tables and a report."""
    from tide.job.job import Job

    if not inputs:
        raise InputError("Give the input: files, a folder, a table, kafka://brokers/topic or table:db.name.")
    if no_state and follow:
        raise InputError("--follow needs a state, so it cannot go with --no-state.")
    scheduling = Scheduling() if no_state else scheduling
    chosen: dict[str, Any] = {"analyze": split(analysing.analyze), "options": assignments(analysing.options)}
    job = Job(
        every=modelling.every,
        models=modelling.models(),
        samples=modelling.samples,
        seed=modelling.seed,
        kafka=assignments(kafka, "--kafka"),
        **vars(analysing) | vars(writing) | vars(scheduling) | chosen,
    )
    spark = _session(master)
    if checkpoint_dir is not None:
        spark = _checkpointing(spark, checkpoint_dir, job, inputs)
    if not follow:
        _tell(job, job.run(inputs, spark=spark, **reading.options), as_json)
        return
    with _until_terminated() as stop:
        for result in job.follow(inputs, poll=poll, stop=stop, spark=spark, **reading.options):
            _tell(job, result, as_json)


def show(result: Result, top: int = 10, as_json: bool = False) -> None:
    """Print the top of the last time, under each model."""
    if as_json:
        print_json([record for item in result.latest for record in _records(item, top)])
        return
    for item in result.latest if top else ():
        _show_model(item, top)
    if top and any(_estimated(rows[:top]) for item in result.latest for rows in item["top"].values()):
        print("low..high is the 95% interval of simulation error: it narrows with more --samples.")


def _tell(job: Job, result: Result, as_json: bool) -> None:
    record = result.record
    show(result, job.top, as_json)
    sys.stdout.flush()
    if record["times_published"]:
        span = " to ".join(dict.fromkeys([record["first_time"], record["last_time"]]))
        inform(f"Published {span} in {job.out}: open report.html there.")
    elif not result.scores:
        inform("There is nothing new to report." if result.latest else "There are no events yet.")


@contextmanager
def _until_terminated() -> Iterator[Event]:
    """An event that SIGTERM sets, so that the run in hand is finished first."""
    stop = Event()
    # Setting it takes a lock that the interrupted thread may hold.
    before = signal.signal(signal.SIGTERM, lambda *_: Thread(target=stop.set).start())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGTERM, before)


def _session(master: str | None) -> Any:
    if master is None and always_on_spark.get():
        from tide.engines.spark.engine import session

        return session()
    return spark_session(master)


def _checkpointing(spark: Any, folder: str, job: Job, inputs: list[str]) -> Any:
    """The job's SparkSession, with its checkpoints in a folder."""
    from tide.engines import engine_for
    from tide.files.locating import session_for
    from tide.files.writing import Reads

    if engine_for(spark := session_for([*inputs, job.out, job.state], spark)).spark is None:
        raise InputError("--checkpoint-dir is for classic Spark: give --master, or use spark-submit.")
    from tide.engines.spark.engine import set_checkpoint_folder

    Reads.of(inputs, spark=spark).folder(folder, "--checkpoint-dir", ["1/rdd-1/part-00000"])
    set_checkpoint_folder(spark, folder)
    return spark


def _show_model(item: dict[str, Any], top: int) -> None:
    import pyarrow as pa

    summary = item["summary"]
    growing = "" if item["complete"] else " (incomplete: the batch may still grow)"
    print(f"{plain(item['model'])} at {item['time']}{growing}")
    print(f"{summary['events']:,.0f} events so far, {summary['edges']:,.0f} edges in the graph\n")
    for name, rows in item["top"].items():
        if not rows:
            print(f"{name}: the graph has no vertices\n")
            continue
        hidden = ("rank", "stderr", *(() if _estimated(rows[:top]) else ("low", "high")))
        names = ["rank", *(column for column in rows[0] if column not in hidden)]
        alpha = f" (alpha {summary[f'{name}.alpha']:.4g})" if f"{name}.alpha" in summary else ""
        print_table(pa.Table.from_pylist(rows[:top]).select(names), name + alpha)
        print()
    if measures := _unranked(item):
        print_table(pa.table({"measure": list(measures), "mean": list(measures.values())}))
        print()


def _records(item: dict[str, Any], top: int) -> list[dict[str, Any]]:
    """One model's top rows, and the measures of the algorithms that have none."""
    found = [{"algorithm": name} | row for name, rows in item["top"].items() for row in rows[:top]]
    found += [{"measure": name, "mean": value} for name, value in _unranked(item).items()]
    return [{name: item[name] for name in ("time", "model", "complete")} | record for record in found]


def _estimated(rows: list[dict[str, Any]]) -> bool:
    return any(row["low"] != row["high"] for row in rows)


def _unranked(item: dict[str, Any]) -> dict[str, float]:
    """The measures of the algorithms that give no table."""
    summary = item["summary"].items()
    return {name: value for name, value in summary if "." in name and name.partition(".")[0] not in item["top"]}
