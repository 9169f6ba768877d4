"""Every address of the app, and what answers it."""

from __future__ import annotations

import mimetypes
from dataclasses import asdict
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from textimate.app import sentence
from textimate.app.answers import Desk
from textimate.app.coding import Codings
from textimate.app.downloads import Downloads
from textimate.app.guard import UPLOAD_LIMIT, Access, Guard
from textimate.app.project import Project, Record
from textimate.app.runs import Runs
from textimate.app.tasks import TASKS
from textimate.app.uploads import ENDINGS, Uploads
from textimate.core.errors import TextimateError

_STATIC = Path(__file__).parent / "static"
mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text, which won't run.


def build(project: Project, access: Access) -> tuple[Guard, Runs]:
    """The application, and its runs, which are to be closed with it."""
    uploads, desk = Uploads(project), Desk(project)
    codings = Codings(project, uploads)
    runs = Runs(project, uploads, codings)
    downloads = Downloads(runs, codings)
    about: Record = {
        "name": project.folder.name,
        "tasks": {name: asdict(task) for name, task in TASKS.items()},
        "endings": ENDINGS,
        "upload_limit": UPLOAD_LIMIT,
        "shared_at": access.share and access.hosts[-1],
    }
    routes = {
        "GET /": lambda: FileResponse(_STATIC / "index.html"),
        "GET /api/project": lambda: about,
        "POST /api/sentence": sentence.scored,
        "GET /api/files": uploads.listed,
        "POST /api/files": uploads.add,
        "POST /api/example": uploads.add_example,
        "GET /api/files/{id}": uploads.shown,
        "PUT /api/files/{id}/reading": uploads.read_again,
        "DELETE /api/files/{id}": uploads.remove,
        "GET /api/measures": runs.measures,
        "GET /api/runs": runs.listed,
        "POST /api/runs": runs.start,
        "GET /api/runs/{id}": runs.shown,
        "POST /api/runs/{id}/cancel": runs.cancel,
        "DELETE /api/runs/{id}": runs.remove,
        "GET /api/runs/{id}/report": downloads.report,
        "GET /api/runs/{id}/table": downloads.table,
        "GET /api/runs/{id}/everything": downloads.everything,
        "GET /api/codings": codings.listed,
        "POST /api/codings": codings.create,
        "GET /api/codings/{id}": codings.shown,
        "DELETE /api/codings/{id}": codings.remove,
        "POST /api/codings/{id}/waves": codings.draw_more,
        "POST /api/codings/{id}/coders/{coder}/link": codings.renew_link,
        "GET /api/codings/{id}/agreement": codings.agreement,
        "POST /api/codings/{id}/settle": codings.settle,
        "GET /api/codings/{id}/table": downloads.codes,
        "GET /code": lambda: FileResponse(_STATIC / "desk.html"),
        "GET /api/desk": desk.shown,
        "POST /api/desk/answer": desk.answer,
        "POST /api/desk/undo": desk.undo,
    }
    app = FastAPI(openapi_url=None)
    for route, answer in routes.items():
        method, path = route.split()
        app.add_api_route(path, answer, methods=[method], response_model=None)  # type: ignore[arg-type]
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (TextimateError, RequestValidationError, Exception):
        app.add_exception_handler(kind, _in_plain_words)
    return Guard(app, access, desk.admits), runs


def _in_plain_words(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, TextimateError):
        return JSONResponse({"problem": str(error)}, 400)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"problem": f'Check "{first["loc"][-1]}". {first["msg"]}.'}, 400)
    fault = "This stopped on a fault in textimate. Please report it, with what its terminal shows."
    return JSONResponse({"problem": fault}, 500)
