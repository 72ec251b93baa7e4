"""HTTP calls that are bounded in time and size, and retried politely."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

import urllib3

MAX_REPLY_BYTES = 10_000_000
MAX_WAIT_SECONDS = 60
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_FIRST_WAIT_SECONDS = 0.1


class CallError(Exception):
    """A request gave no list. The message is ours alone, since a library's may quote secrets."""

    def __init__(self, reason: str, passing: bool = False) -> None:
        super().__init__(reason)
        self.passing = passing


@dataclass(eq=False)
class Caller:
    """Shared by all threads, so that one `Retry-After` holds them all back."""

    headers: dict[str, str] = field(repr=False)
    timeout: float
    retries: int
    connections: int

    def __post_init__(self) -> None:
        self._pool = urllib3.PoolManager(maxsize=self.connections, retries=False)
        self._not_before = 0.0

    def call(self, url: str, body: Any) -> Any:
        """The JSON that answers a GET, or a POST of `body`."""
        for attempt in range(self.retries):
            try:
                return self._once(url, body)
            except CallError as error:
                if not error.passing:
                    raise
            time.sleep(_FIRST_WAIT_SECONDS * 2**attempt)
        return self._once(url, body)

    def _once(self, url: str, body: Any) -> Any:
        while (wait := self._not_before - time.monotonic()) > 0:
            time.sleep(wait)
        deadline = time.monotonic() + self.timeout
        try:
            # A redirect is not followed, since it would take the headers somewhere else.
            reply = self._pool.request(
                "GET" if body is None else "POST",
                url,
                json=body,
                headers=self.headers,
                timeout=urllib3.Timeout(total=self.timeout),
                redirect=False,
                preload_content=False,
            )
            try:
                self._check_status(reply)
                content = _content(reply, deadline)
            finally:
                reply.close()
                reply.release_conn()
        except urllib3.exceptions.HTTPError as error:
            if isinstance(error, urllib3.exceptions.SSLError):
                raise CallError("a TLS error") from None
            late = time.monotonic() >= deadline
            raise CallError("a time-out" if late else "no connection", passing=True) from None
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise CallError("a reply that is not JSON") from None

    def _check_status(self, reply: urllib3.BaseHTTPResponse) -> None:
        if 200 <= reply.status < 300:
            return
        passing = reply.status in _PASSING_STATUSES
        try:
            wait = passing and urllib3.Retry().get_retry_after(reply)
        except urllib3.exceptions.InvalidHeader:
            wait = 0
        if wait and wait > MAX_WAIT_SECONDS:
            raise CallError(f"status {reply.status} with a wait of over {MAX_WAIT_SECONDS} s")
        self._not_before = max(self._not_before, time.monotonic() + (wait or 0))
        raise CallError(f"status {reply.status}", passing)


def _content(reply: urllib3.BaseHTTPResponse, deadline: float) -> bytearray:
    content = bytearray()
    while piece := reply.read1(1 << 16):
        content += piece
        if len(content) > MAX_REPLY_BYTES:
            raise CallError(f"a reply of over {MAX_REPLY_BYTES:,} bytes")
        if time.monotonic() > deadline:
            raise CallError("a time-out", passing=True)
    return content
