"""Who may ask for what. Every request passes here before any route sees it."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
UPLOAD_LIMIT, _FORM_LIMIT = 500_000_000, 1_000_000
_CODERS_PATHS = ("/code", "/api/desk", "/api/desk/answer", "/api/desk/undo")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    """The token travels in the address and not in a cookie, which other ports of this computer would get."""

    port: int
    share: str | None = None
    token: str = field(default_factory=secrets.token_urlsafe)

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?token={self.token}"

    @property
    def hosts(self) -> list[str]:
        return [f"{name.lower()}:{self.port}" for name in (LOOPBACK, "localhost", self.share) if name]


class Guard:
    def __init__(self, app: ASGIApp, access: Access, is_coder: Callable[[str], bool]) -> None:
        self._app, self._access, self._is_coder = app, access, is_coder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        app = self._app
        if refusal := self._refusal(Request(scope)):
            status, problem = refusal
            is_page = not scope["path"].startswith("/api/")
            app = (
                PlainTextResponse(problem, status) if is_page else JSONResponse({"problem": problem}, status)
            )
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        path, headers, token = request.scope["path"], request.headers, request.query_params.get("token", "")
        host = headers.get("host", "")
        if host not in self._access.hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "textimate answers only its own pages, at its own address."
        if path in _CODERS_PATHS:
            if not self._is_coder(token):
                return 403, "This link is not valid any more. Ask for a new one."
        elif not path.startswith("/static/"):
            # The socket that the request came in on decides, since a client can claim any Host.
            is_local = request.scope["server"][0] == LOOPBACK
            if not (is_local and secrets.compare_digest(token.encode(), self._access.token.encode())):
                return 403, "Open the whole address that textimate app printed. It changes at each start."
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        limit = UPLOAD_LIMIT if path == "/api/files" else _FORM_LIMIT
        if int(headers.get("content-length", 0)) > limit:
            return 413, f"That is over the limit of {limit // 1_000_000} MB."
        return None
