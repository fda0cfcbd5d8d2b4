"""The ASGI application: the routes behind the guard, with each of Tide's errors as a status."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from tide import __version__
from tide.errors import InputError, TideError, UnknownVertexError
from tide.notices import logger
from tide.serve.access import Access, Guard
from tide.serve.limits import Refusal
from tide.serve.responses import refused
from tide.serve.routes import router
from tide.serve.watcher import Folder, Watcher
from tide.serve.workers import Workers

_answering = ContextVar("answering", default=False)
# The notices of a query name vertices, and a log is out of the reach of `tide forget`.
logger.addFilter(lambda _: not _answering.get())


def create_app(state: Folder, out: Folder | None = None, access: Access | None = None) -> FastAPI:
    """An ASGI application over a state and its output, which is by default the folder that the state publishes to.

    It loads the last commit now, and follows the state while it runs.
    """
    watcher, access = Watcher(state, out), access or Access()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.workers = Workers()
        with watcher.watching():
            yield

    app = FastAPI(
        title="Tide",
        version=__version__,
        description="The scores, changes, neighbours, paths and feeds of a state. Each answer is of one commit.",
        docs_url=None,  # both of FastAPI's pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        routes=router.routes,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.watcher = watcher
    app.add_middleware(_Quiet)
    app.add_middleware(Guard, access=access)
    for kind in (TideError, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    if access.token is not None:
        description = app.openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
    return app


class _Quiet:
    """ASGI middleware that keeps the notices of queries out of the log."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        before = _answering.set(scope["type"] == "http")
        try:
            await self._app(scope, receive, send)
        finally:
            _answering.reset(before)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return refused(error)
    if isinstance(error, InputError):
        return refused(Refusal(404 if isinstance(error, UnknownVertexError) else 400, str(error)))
    if isinstance(error, RequestValidationError):
        causes = (f"`{'.'.join(map(str, fault['loc'][1:]))}`: {fault['msg']}." for fault in error.errors())
        return refused(Refusal(400, " ".join(causes)))
    if isinstance(error, HTTPException):
        cause = f"{error.detail}. This server answers GET requests for the paths in /openapi.json."
        return refused(Refusal(error.status_code, cause), error.headers)
    logger.getChild("serve").error("%s", error)
    return refused(Refusal(503, "A file of the output cannot be read. The server's log says why."))
