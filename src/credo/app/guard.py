"""Admit only small requests that know the token and come from the page itself."""

import secrets
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 2**16
_HEADERS = {
    # Plotly sets styles on its own elements.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serves `app` under /`token`/. Any port is allowed in the Host, as a tunnel changes it."""

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str]) -> None:
        self._app, self._token, self._hosts = app, token, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            response = PlainTextResponse(*refusal, headers={"Connection": "close"})
            await response(scope, receive, with_headers)
        else:
            await self._app({**scope, "root_path": f"/{self._token}"}, receive, with_headers)

    def _refusal(self, path: str, headers: Headers) -> tuple[str, int] | None:
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host) not in self._hosts:
            return "This server does not answer to that host name.", 403
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "Requests from other sites are refused.", 403
        if not secrets.compare_digest(path[1:].partition("/")[0].encode(), self._token.encode()):
            return "Open the whole address that credo interview printed when it last started.", 403
        if "transfer-encoding" in headers:
            return "A request must state its length.", 411
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return f"A request may have up to {MOST_BYTES:,} bytes.", 413
        return None
