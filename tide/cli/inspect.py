"""`tide inspect`: how the input is read, or what a state holds."""

from typing import Annotated, Any

from typer import Option

from tide.cli.modelling import Master, spark_session
from tide.cli.printing import Json, print_json
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError, plain


def inspect(
    reading: Reading,
    inputs: Inputs = None,
    state: Annotated[str | None, Option(metavar="DIR", help="Say what this state holds.")] = None,
    master: Master = None,
    as_json: Json = False,
) -> None:
    """Say how the input is read, what it holds and which --every suits it; or what a state holds."""
    if not (inputs or state):
        raise InputError("Give the files to inspect, or --state DIR.")
    spark = spark_session(master)
    if state:
        from tide.state.inspection import describe_state

        facts = describe_state(state, spark)
    else:
        from tide.events.summary import describe_events

        facts = describe_events(reading.read(inputs, spark).table)
    if as_json:
        print_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        if value not in (None, {}, []):
            print(f"{name.replace('_', ' '):<{width}}  {plain(_spelt(value))}")


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_spelt(item)}" for name, item in value.items() if item not in (None, {}, []))
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelt, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)
