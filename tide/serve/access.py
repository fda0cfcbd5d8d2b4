"""Who may ask: the rule for addresses, the Host header and the token."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from hmac import compare_digest
from pathlib import Path

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tide.errors import InputError
from tide.serve.limits import QUERY_BYTES, Refusal
from tide.serve.responses import refused

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "TIDE_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,1024}")
_HOST = re.compile(r"(?:([\w.-]+)|\[([0-9a-f:.]+)\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_EVERY_ADDRESS = ("0.0.0.0", "::")


def read_token(path: Path | None) -> str | None:
    """The token in a file, or else in the environment. No error quotes the path, which may be the token by mistake."""
    if path is None:
        return os.environ.get(TOKEN_VARIABLE)
    try:
        return path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"Cannot read the file that --token-file names: {error.strerror}.") from None


@dataclass(frozen=True)
class Access:
    """The `address` to listen on, further `hosts` by which clients name the server, and the `token` that they send."""

    address: str = LOOPBACK
    hosts: Sequence[str] = ()
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise InputError("The token must be 16 to 1,024 ASCII characters, with no spaces.")
        if self.token is None and self.address != LOOPBACK:
            raise InputError(
                f"Any address but {LOOPBACK} needs a token: set {TOKEN_VARIABLE}, or give --token-file. "
                "`openssl rand -hex 32` makes one."
            )
        for host in self.hosts:
            if not (found := _HOST.fullmatch(host)) or found[3]:
                raise InputError(f"--allow-host takes a name such as tide.example.org, with no port, not {host!r}.")

    @property
    def names(self) -> frozenset[str]:
        """What the Host header may name."""
        own = () if self.address in _EVERY_ADDRESS else (self.address,)
        return frozenset(name.strip("[]").lower() for name in (LOOPBACK, "localhost", *own, *self.hosts))


class Guard:
    """ASGI middleware that comes before every route.

    A web page can make a browser send requests to 127.0.0.1 under the page's own name (DNS rebinding). The Host
    header gives that away.
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._names, self._token = app, access.names, access.token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (self._app if refusal is None else refused(refusal))(scope, receive, send)

    def _refusal(self, scope: Scope) -> Refusal | None:
        headers = Headers(scope=scope)
        host = _HOST.fullmatch(",".join(headers.getlist("host")))
        if host is None or (host[1] or host[2]).lower() not in self._names:
            return Refusal(400, "The Host header does not name this server. `tide serve --allow-host` adds a name.")
        if self._token is not None:
            scheme, _, sent = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(sent.strip().encode(), self._token.encode()):
                return Refusal(401, "Send the server's token in the header `Authorization: Bearer TOKEN`.")
        if len(scope["query_string"]) > QUERY_BYTES:
            return Refusal(414, f"A query may have at most {QUERY_BYTES:,} bytes.")
        return None
