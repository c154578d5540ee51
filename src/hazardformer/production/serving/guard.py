"""Whom the server answers, and what it lets a browser do with an answer."""

import ipaddress
import logging
import socket
import traceback

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1_000_000
_HEADERS = {
    "content-security-policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"errors": [{"message": message}]}, status)


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


class Guard:
    """Refuses other sites' pages and large requests, and keeps values out of the log."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app, self.host = app, host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MOST_BYTES:
                words = f"A request may have {MOST_BYTES:,} bytes. Use `hazardformer predict`."
                raise HTTPException(413, words)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            await (self._refusal(Headers(scope=scope)) or self.app)(scope, limited, with_headers)
        except Exception as error:  # whose text may hold a person's values
            where = "".join(traceback.format_tb(error.__traceback__))
            logging.getLogger(__name__).error("%s%s", where, type(error).__name__)
            await refusal(500, "This is a fault in hazardformer.")(scope, receive, with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if not self._is_ours((name if port.isdecimal() else host).strip("[]")):
            return refusal(400, "This server has another name. Start it with that one as --host.")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return refusal(403, "This server answers no other site's page.")
        return None

    def _is_ours(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, but not an address."""
        if is_loopback(name) or name == self.host:
            return True
        return not is_loopback(self.host) and bool(
            _address(name) or name == socket.gethostname().lower()
        )


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
