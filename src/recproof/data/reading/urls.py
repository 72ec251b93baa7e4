"""URLs, which may hold secrets, and text that takes its secrets from the environment."""

import os
import re
from urllib.parse import unquote

from recproof.errors import InputError

_URL = re.compile(
    r"(?P<scheme>[\w+.-]+)://(?:(?P<login>[^\s?]*|[^\s/]*)@)?(?P<place>[^?#]*)"
    r"(?:\?(?P<query>[^#]*))?(?:#(?P<part>.*))?",
    re.DOTALL,
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def scheme_of(text: str) -> str | None:
    """`s3` for `s3://bucket/key`; `None` for a path."""
    url = _URL.fullmatch(text)
    return url["scheme"].lower() if url else None


def split_part(text: str) -> tuple[str, str | None]:
    """A URL or path, and the query or sheet that follows its `#`."""
    if url := _URL.fullmatch(text):
        return (text[: url.start("part") - 1], url["part"]) if url["part"] else (text, None)
    path, mark, part = text.rpartition("#")
    return (path, part) if mark and os.path.isfile(path) else (text, None)


def redacted(text: str) -> str:
    """A URL without its login and its parameters. Any other text stands as it is."""
    url = _URL.fullmatch(text)
    return f"{url['scheme']}://{url['place']}" if url else text


def shown_path(given: object) -> str | None:
    """A path, or a redacted URL with its query or sheet. `None` for a table in memory."""
    if not isinstance(given, str | os.PathLike):
        return None
    where, part = split_part(os.fspath(given))
    return redacted(where) + (f"#{part}" if part else "")


def expanded(text: str) -> str:
    """`text` with each `${NAME}` replaced by that environment variable."""
    for name in _VARIABLE.findall(text):
        if name not in os.environ:
            raise InputError(f"The environment variable {name} is not set. Export it and retry.")
    return _VARIABLE.sub(lambda match: os.environ[match[1]], text)


def scrubbed(error: BaseException, typed: str) -> str:
    """The first line of a library's message, without the secrets of the URL that was typed."""
    secrets = [os.environ[name] for name in _VARIABLE.findall(typed)]
    if url := _URL.fullmatch(expanded(typed)):
        secrets += [(url["login"] or "").split(":", 1)[-1]]
        secrets += [pair.split("=", 1)[-1] for pair in (url["query"] or "").split("&")]
    message = str(error).strip().partition("\n")[0] or type(error).__name__
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
