"""The web application: the page's files, and the routes that it calls."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from trigone.core.errors import TrigoneError, expected
from trigone.viewer import edit_routes, read_routes
from trigone.viewer.labelling import Outlining
from trigone.viewer.session import ViewerSession


def create_app(session: ViewerSession, sam: str | Path | None, device: str) -> FastAPI:
    """The application, without access control. `guard.Guard` adds that."""
    app = FastAPI(openapi_url=None)
    app.state.session, app.state.outlining = session, Outlining(sam, device)
    for routes in (read_routes.routes, edit_routes.routes):
        app.include_router(routes, prefix="/api")
    for kind in (TrigoneError, OSError, MemoryError):
        app.add_exception_handler(kind, _error_response)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and browsers then refuse a module
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _error_response(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"message": str(expected(error) or error)}, 422)
