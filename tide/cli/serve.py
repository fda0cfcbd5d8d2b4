"""`tide serve`."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from tide.errors import InputError


def serve(
    *,
    state: Annotated[str, Option(metavar="DIR", help="The state to answer from.")],
    out: Annotated[str | None, Option(metavar="DIR", help="Its output. Default: where the state publishes.")] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any other address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name by which clients reach the server.")
    ] = None,
    token_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the token that clients must send. Default: $TIDE_TOKEN.")
    ] = None,
) -> None:
    """Answer HTTP requests about a state and its output, and follow its commits."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "httptools"))):
        raise InputError("The server needs an extra: pip install 'tide-graph[serve]'.")
    from tide.serve.access import LOOPBACK, Access, read_token
    from tide.serve.server import run_server

    access = Access(LOOPBACK if host == "localhost" else host, allow_host or (), read_token(token_file))
    with suppress(KeyboardInterrupt):
        run_server(state, out, access, port)
