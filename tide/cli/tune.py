"""`tide tune`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from tide.cli.modelling import Master, Modelling, Set, assignments, spark_session
from tide.cli.printing import Json, print_json, print_table
from tide.cli.reading import Inputs, Reading


def tune(
    inputs: Inputs = None,
    *,
    reading: Reading,
    candidates: Modelling,
    analyze: Annotated[
        str | None, Option(metavar="NAME", help="Predict by this algorithm, not by exact degree.")
    ] = None,
    options: Set = None,
    top: Annotated[int, Option(metavar="K", help="How many of each batch's leaders to predict.")] = 100,
    test: Annotated[float, Option(metavar="SHARE", help="The last batches, which have no say in the choice.")] = 0.5,
    direction: Annotated[str, Option(metavar="in|out|both", help="The edges that count for a vertex.")] = "in",
    to: Annotated[str | None, Option(metavar="T", help="Use only the batches that end by then.")] = None,
    as_json: Json = False,
    master: Master = None,
) -> None:
    """Score half-lives, windows and the snapshot on how well their top k predicts the next batch's.

    Give two or more models to try just those. With --unsampled, each decay is tried both ways.
    """
    from tide.studies.tune import tune

    models = list(dict.fromkeys(replace(candidates, unsampled=False).models() + candidates.models()))
    events = reading.read(inputs, spark_session(master))
    found = tune(
        events,
        every=candidates.every,
        top=top,
        models=models,
        test=test,
        direction=direction,
        end=to,
        algorithm=analyze,
        options=assignments(options),
        samples=candidates.samples,
        seed=candidates.seed,
    )
    if as_json:
        facts = {name: getattr(found, name) for name in ("top", "train_batches", "test_batches", "test_start")}
        print_json({"best": found.best.label, **facts, "models": found.table.to_pylist()})
        return
    table = found.table.drop_columns("chosen")
    for name in ("train", "test", "behind", "stderr"):
        points = [[None if share is None else f"{share:6.1%}" for share in table[name].to_pylist()]]
        table = table.set_column(table.column_names.index(name), f"{name:>6}", points)
    print_table(table)
    print(f"\n{found.verdict}")
