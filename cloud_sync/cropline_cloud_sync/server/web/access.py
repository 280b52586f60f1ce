"""Nothing is served without the token, or the cookie that logging in with it gives."""

import hashlib
import hmac
from importlib import resources
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cropline_cloud_sync.server.web.load import LoadLimit

SESSION_S = 14 * 86_400
HEADERS = {
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def guarded(app: ASGIApp, token: str, https: bool) -> ASGIApp:
    """A new token ends every session."""
    digest = hashlib.sha256(f"session {token}".encode()).hexdigest()
    # Cookies ignore ports, so two servers on one computer need different names.
    name = f"cropline-{digest[:8]}"
    guard = _Guard(app, token)
    return LoadLimit(SessionMiddleware(guard, digest[8:], name, SESSION_S, https_only=https))


class _Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self._token = app, token.encode()
        self._form = (resources.files(__package__) / "login.html").read_text("utf-8")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket" and not self._admits(HTTPConnection(scope)):
            await send({"type": "websocket.close", "code": 1008})
        else:
            answer = (
                await self._answer(Request(scope, receive)) if scope["type"] == "http" else None
            )
            await (answer or self.app)(scope, receive, send_with_headers)

    async def _answer(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path == "/login":
            return await self._log_in(request)
        if self._admits(request):
            if (request.method, path) != ("POST", "/logout"):
                return None
            request.session.clear()
            return RedirectResponse("/login", 303)
        is_page = "text/html" in request.headers.get("accept", "") and request.method == "GET"
        if is_page and not path.startswith(("/api", "/metrics")):
            return RedirectResponse("/login", 303)
        advice = "send Authorization: Bearer TOKEN, with the token in the server's data folder."
        return JSONResponse({"detail": advice}, 401, {"WWW-Authenticate": "Bearer"})

    async def _log_in(self, request: Request) -> Response:
        if request.method != "POST":
            return HTMLResponse(self._form)
        form = await request.body()
        if not self._is_token(parse_qs(form.decode("latin-1")).get("token", [""])[0]):
            return HTMLResponse(self._form.replace(" hidden>", ">"), 401)
        request.session["in"] = True
        return RedirectResponse("/", 303)

    def _admits(self, connection: HTTPConnection) -> bool:
        headers = connection.headers
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._is_token(token)
        # A browser sends the cookie for other sites' requests too, but it names them.
        origin = headers.get("origin")
        ours = origin is None or origin.partition("://")[2] == headers.get("host")
        return ours and bool(connection.session.get("in"))

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(errors="replace"), self._token)
