"""What every request passes first: the token, the size limit and the metrics."""

import hmac
import time
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from prometheus_client import CollectorRegistry, Histogram
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recproof.errors import InputError, ModelError
from recproof.journal import note
from recproof.serving.answering import Answerer
from recproof.serving.messages import ForUser
from recproof.serving.options import TOKEN, is_loopback

_OPEN = ("/health", "/docs", "/openapi.json")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Json(Response):
    """NaN is written as null."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


def failure(error: Exception) -> Json:
    """The caller's mistake is explained. The server's own goes to the log."""
    if isinstance(error, InputError) and not isinstance(error, ModelError):
        return Json({"detail": str(error)}, 422)
    note("failed", "ERROR", reason=f"{type(error).__name__}: {error}")
    return Json({"detail": "The model could not answer. The server's log says why."}, 500)


class Guard:
    """ASGI middleware. It answers a well-formed `GET /recommend` itself.

    FastAPI's routing and parsing would cost that route more than the model does.
    """

    def __init__(
        self,
        app: ASGIApp,
        answerer: Answerer,
        token: str | None,
        paths: set[str],
        registry: CollectorRegistry,
    ) -> None:
        self.app, self.answerer, self.paths = app, answerer, paths
        self.token = token and token.encode()
        seconds = Histogram(
            "recproof_request_seconds", "Time to answer a request.", ["path", "status"],
            buckets=_BUCKETS, registry=registry,
        )  # fmt: skip
        self.seconds = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, path = time.perf_counter(), scope["path"]

        async def counted(message: Message) -> None:
            if status := message.get("status"):
                known = path if path in self.paths else "other"
                self.seconds(known, status).observe(time.perf_counter() - started)
            await send(message)

        response = self._refusal(scope) or await self._recommended(scope)
        if response is None:
            body = await self._body(receive)
            if body is not None:
                return await self.app(scope, _replay(body, receive), counted)
            limit = self.answerer.options.max_body
            response = Json({"detail": f"The body is over the limit of {limit:,} bytes."}, 413)
        return await response(scope, receive, counted)

    def _refusal(self, scope: Scope) -> Json | None:
        headers = dict(scope["headers"])
        if scope["path"] in _OPEN:
            return None
        if self.token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.token):
                return None
            detail = "Send the server's token, as in Authorization: Bearer TOKEN."
            return Json({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # A web page can reach loopback under a name of its own, and so can a proxy.
        if not _names_loopback(headers.get(b"host", b"localhost")):
            return Json({"detail": f"Ask for localhost, or set {TOKEN} on the server."}, 403)
        return None

    async def _recommended(self, scope: Scope) -> Json | None:
        if scope["path"] != "/recommend" or scope["method"] != "GET":
            return None
        pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        blocked = [value for name, value in pairs if name == "blocked"]
        try:
            asked = ForUser.model_validate({**dict(pairs), "blocked": blocked})
        except ValidationError:
            return None
        try:
            return Json(await self.answerer.answer_soon(asked))
        except Exception as error:
            return failure(error)

    async def _body(self, receive: Receive) -> bytes | None:
        """`None` once it passes the limit, whatever length it declared."""
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > self.answerer.options.max_body:
                return None
        return bytes(body)


def _names_loopback(host: bytes) -> bool:
    if host.partition(b":")[0] in (b"127.0.0.1", b"localhost"):
        return True
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname)
    except ValueError:
        return False


def _replay(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
