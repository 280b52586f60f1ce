"""Refuses requests that are too large, too slow or too many, before any work is done on them."""

import asyncio
import time

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cropline_cloud_sync.protocol.rate import RateLimit

MAX_BODY_BYTES = 100_000
BODY_WITHIN_S = 10
MAX_REQUESTS_A_SECOND = 1000
MAX_OPEN_REQUESTS = 500


class _Refused(Exception):
    def __init__(self, status: int, detail: str) -> None:
        again = {"Retry-After": "1"} if status in (429, 503) else {}
        self.response = JSONResponse({"detail": detail}, status, again | {"Connection": "close"})


class LoadLimit:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self._open = app, 0
        self._rate = RateLimit(MAX_REQUESTS_A_SECOND)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        try:
            unread = [await self._admit(Request(scope, receive))]
        except _Refused as refusal:
            await refusal.response(scope, receive, send)
            return
        except ClientDisconnect:
            return

        async def receive_again() -> Message:
            if not unread:
                # Told that the client has left, a file's response ends unsent, which is an error.
                await asyncio.Future()
            return {"type": "http.request", "body": unread.pop()}

        self._open += 1
        try:
            await self.app(scope, receive_again, send)
        finally:
            self._open -= 1

    async def _admit(self, request: Request) -> bytes:
        if not self._rate.admits(request.client.host if request.client else "", time.monotonic()):
            raise _Refused(429, f"over {MAX_REQUESTS_A_SECOND} requests a second. Ask less often.")
        body = b""
        try:
            async with asyncio.timeout(BODY_WITHIN_S):
                async for part in request.stream():
                    if len(body := body + part) > MAX_BODY_BYTES:
                        raise _Refused(413, f"the body is over {MAX_BODY_BYTES} bytes, the limit.")
        except TimeoutError:
            raise _Refused(408, f"the body did not come within {BODY_WITHIN_S} s.") from None
        if self._open >= MAX_OPEN_REQUESTS:
            raise _Refused(503, f"{MAX_OPEN_REQUESTS} requests are waiting already. Try again.")
        return body
