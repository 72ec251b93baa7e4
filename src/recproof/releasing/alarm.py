"""Telling somebody that a release failed."""

import json
import re
import time
import urllib.request
from collections.abc import Sequence

from recproof.data.reading.urls import expanded, scheme_of
from recproof.errors import InputError
from recproof.journal import note
from recproof.releasing.options import Releasing

_PAUSES = (0, 1, 4)


def webhook_url(options: Releasing) -> str | None:
    """The URL itself is the secret, so no message ever quotes it."""
    url = options.webhook and expanded(options.webhook)
    if url and scheme_of(url) not in ("http", "https"):
        raise InputError("The webhook must be a URL that starts with http:// or https://.")
    return url or None


def alarm(
    options: Releasing,
    status: str,
    message: str,
    version: str | None = None,
    reasons: Sequence[str] = (),
) -> None:
    """Log a failure and post it. Chat services show `text`; the other keys are for programs."""
    store = options.store and str(options.store)
    facts = {"status": status, "store": store, "version": version, "reasons": reasons}
    note(status, "ERROR", message=message, reasons=reasons)
    if not (url := webhook_url(options)):
        return
    sender = f"recproof release into {store}" if store else "recproof release"
    lines = [f"{sender}: {_without_data(message) if status == 'failed' else message}", *reasons]
    # Angle brackets would let it mention people or link, in a chat.
    text = "\n".join(lines).replace("<", "‹").replace(">", "›")
    body = json.dumps({"text": text, **facts}).encode()
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=10).close()
            return
        except Exception as error:  # the release's own failure is the one to report
            reason = f"{type(error).__name__} {getattr(error, 'code', '')}".strip()
    note("webhook", "WARNING", reason=f"Not delivered: {reason}")


def _without_data(message: str) -> str:
    """An error quotes its evidence, or gives it after a colon or on later lines."""
    unquoted = re.sub(r"(?<!\w)'.*'(?!\w)", "'…'", message.splitlines()[0])
    return re.split(r": |, such as", unquoted)[0].rstrip(".") + ". The release's log has more."
