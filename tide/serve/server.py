"""Running the application in this process, under Uvicorn."""

import gc
import socket
import sys

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tide.errors import InputError
from tide.notices import inform
from tide.serve.access import Access
from tide.serve.app import create_app
from tide.serve.limits import REQUEST_BYTES
from tide.serve.watcher import Folder

_SWITCH_INTERVAL = 0.0005  # seconds. At Python's 5 ms, a request would wait that long for each turn of a loading thread


def run_server(state: Folder, out: Folder | None, access: Access, port: int) -> None:
    """Serve until the process is interrupted. With port 0 the system chooses one."""
    family = socket.AF_INET6 if ":" in access.address else socket.AF_INET
    try:  # before the state is loaded, which may take long
        listener = socket.create_server((access.address, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"Cannot listen on {access.address}, port {port}: {error.strerror}.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(state, out, access)
        config = uvicorn.Config(
            app,
            http=_BoundedProtocol,
            ws="none",
            workers=1,
            log_level="warning",
            access_log=False,  # since URLs hold ids
            server_header=False,
        )
        config.load()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.freeze()  # or each full collection would stall requests while it searches all of Numba's objects
        host = f"[{access.address}]" if family == socket.AF_INET6 else access.address
        inform(f"Serving at http://{host}:{listener.getsockname()[1]}/, as /openapi.json describes.")
        uvicorn.Server(config).run([listener])


class _BoundedProtocol(HttpToolsProtocol):
    """Uvicorn's quick parser would gather headers without end, before the guard has seen any of them."""

    _received = 0  # bytes of a request that is not yet whole

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        super().data_received(data)
        if self._received > REQUEST_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request may have at most {REQUEST_BYTES:,} bytes.")

    def on_message_complete(self) -> None:
        self._received = 0
        super().on_message_complete()
