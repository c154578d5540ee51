"""Whom the server answers, and what it lets a browser do with an answer."""

import ipaddress
import logging
import socket
import traceback

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1_000_000  # in one request: enough for a few thousand people
# The calculator's script sends this header. A browser lets another site's page send it only after
# asking the server, which refuses. So it marks our own page, whatever address a proxy gives that.
_FROM_OUR_PAGE = "x-calculator"
_HEADERS = {
    "content-security-policy": "frame-ancestors 'none'",  # the page itself states the rest
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def refusal(status: int, message: str) -> Response:
    """Return an error in the same form as those of `POST /predict`."""
    return JSONResponse({"errors": [{"message": message}]}, status)


def is_loopback(host: str) -> bool:
    """Tell whether only this machine can reach a host."""
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


class Guard:
    """Refuses other sites' pages and large requests, and keeps values out of the log."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app = app
        self.host = host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MOST_BYTES:
                raise HTTPException(
                    413,
                    f"A request may have up to {MOST_BYTES:,} bytes. For more people, use "
                    "`hazardformer predict`.",
                )
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            respond = self._refusal(Headers(scope=scope)) or self.app
            await respond(scope, limited, with_headers)
        except Exception as error:
            # The error's text may hold a person's values, so only its type and place are logged.
            where = "".join(traceback.format_tb(error.__traceback__))
            logging.getLogger(__name__).error("%s%s", where, type(error).__name__)
            await refusal(500, "This is a fault in hazardformer.")(scope, receive, with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if not port.isdecimal():
            name = host
        if not self._is_ours(name.strip("[]")):
            return refusal(400, "This server does not answer to that name. Give it as --host.")
        same_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not (same_origin or _FROM_OUR_PAGE in headers):
            return refusal(403, "This server does not answer pages of other sites.")
        return None

    def _is_ours(self, name: str) -> bool:
        """Refuse unknown names, as another site can point its own at us (DNS rebinding)."""
        if is_loopback(name) or name == self.host:
            return True
        if is_loopback(self.host):
            return False
        return _address(name) is not None or name == socket.gethostname().lower()


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
