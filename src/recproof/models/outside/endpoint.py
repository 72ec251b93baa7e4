"""A recommender behind an HTTP endpoint as a model."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event, Lock
from typing import Any, ClassVar
from urllib.parse import quote, unquote

import numpy as np
import urllib3
from pydantic import Field

from recproof.data.lists import Lists
from recproof.data.log import Log
from recproof.data.names import named_like
from recproof.data.rankings import Rankings
from recproof.data.reading.lists import table_by_user
from recproof.data.reading.urls import expanded, redacted
from recproof.data.train import Request, Train
from recproof.errors import InputError, ModelError, examples, unknown
from recproof.models.outside.calls import Caller, CallError
from recproof.models.outside.frozen import Frozen, lists_for

_SLOT = re.compile(r"\{([a-z_:]+)\}")
_SLOTS = ("user", "user:int", "k", "history", "exclude")
_HEADER = re.compile(r"[\w-]+:[ -~]*", re.ASCII)
# An endpoint that has yet to give one list is given up after this many failures of each kind.
_MOST_PASSING, _MOST_FAILURES = 30, 1000


class Endpoint(Frozen):
    """One request for each user. A failed request scores 0, and is never filled.

    `{user}`, `{user:int}`, `{k}`, `{history}` and `{exclude}` are filled in the URL and the body.
    `${NAME}` is an environment variable, there and in the headers.
    """

    name: ClassVar[str] = "endpoint"

    url: str = Field(repr=False)
    """With no `{user}` here and no body, `user` and `k` are added as parameters."""
    body: Any = Field(default=None, repr=False)
    """JSON to POST, as a table or as text. Without it, the request is a GET."""
    headers: Any = Field(default=None, repr=False)
    """A table, or one `Name: value`."""
    items: str | None = None
    """The path to the item ids in the reply, such as `data.results.id`, if names don't tell."""
    concurrency: int = Field(default=8, ge=1, le=256)
    """The most requests in flight at once."""
    timeout: float = Field(default=10, gt=0, le=600)
    """Seconds for each try."""
    retries: int = Field(default=2, ge=0, le=10)
    """Further tries after a time-out, a lost connection, or status 408, 429, 500 or 502-504."""

    @property
    def spec(self) -> str:
        return redacted(self.url)

    def cutoffs(self, log: Log) -> None:
        return None

    def fit(self, train: Train) -> "Connected":
        url, body = self._templates()
        headers = {"Accept": "application/json", **self._headers()}
        if login := re.match(r"\w+://([^/?]*)@", url):
            headers = urllib3.make_headers(basic_auth=unquote(login[1])) | headers
            url = url.replace(f"{login[1]}@", "", 1)
        if not re.match(r"https?://[^/?{]+($|[/?])", url):
            raise InputError(f"Can't call {self.spec}. Write it as http://host/path?user={{user}}.")
        caller = Caller(headers, self.timeout, self.retries, self.concurrency)
        return Connected(self, url, body, caller)

    def _templates(self) -> tuple[str, Any]:
        try:
            body = json.loads(self.body) if isinstance(self.body, str) else self.body
            url, body = expanded(self.url), _each_text(json.loads(json.dumps(body)), expanded)
        except (TypeError, json.JSONDecodeError):
            raise InputError(
                f'The body for {self.spec} is not JSON. Put slots in quotes, as in "{{user}}".'
            ) from None
        slots = _SLOT.findall(url + json.dumps(body))
        for slot in set(slots) - set(_SLOTS):
            raise unknown(f"slot in the request to {self.spec}:", slot, _SLOTS)
        if set(slots) <= {"k"}:
            if body is not None:
                raise InputError(f'The request to {self.spec} names no user. Add "{{user}}".')
            url += ("&" if "?" in url else "?") + "user={user}" + "&k={k}" * (not slots)
        return url, body

    def _headers(self) -> dict[str, str]:
        given = self.headers or {}
        lines = [f"{k}:{v}" for k, v in given.items()] if isinstance(given, Mapping) else [given]
        lines = [expanded(str(line)).strip() for line in lines]
        if not all(map(_HEADER.fullmatch, lines)):
            raise InputError(f"A header for {self.spec} is not `Name: value` on one ASCII line.")
        return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


@dataclass(eq=False, repr=False)
class Connected:
    """`failures` counts the failed requests so far, by reason."""

    endpoint: Endpoint
    url: str
    body: Any
    caller: Caller
    failures: Counter[str] = field(default_factory=Counter)
    answered: bool = False

    def recommend(self, request: Request) -> Lists:
        answers = self._ask_all(request)
        failed = np.array([answer is None for answer in answers], np.bool_)
        if len(request) > 1 and not self.answered:
            raise ModelError(
                f"{self.endpoint.spec} gave no list in {self.failures.total():,} requests.\n"
                f"  They ended in: {examples(dict(self.failures.most_common()))}\n"
                "Check its URL, its headers, and the path to the items in its reply."
            )
        if not any(answers):
            return replace(Lists.blank(len(request), request.k), failed=failed)
        table = table_by_user(request.users, [answer or [] for answer in answers])
        rankings = Rankings.of(table, self.endpoint.spec)
        found = replace(lists_for(request, rankings), failed=failed)
        known = len(request) == 1 or (found.items >= 0).any()
        rankings.require_shared("item", known, request.train.item_ids, "the log")
        return found

    def _ask_all(self, request: Request) -> list[list[str] | None]:
        answers: list[list[str] | None] = [None] * len(request)
        rows, passing, lock, stop = iter(range(len(request))), 0, Lock(), Event()

        def work() -> None:
            nonlocal passing
            while not stop.is_set() and (row := next(rows, None)) is not None:
                try:
                    answers[row], self.answered = self._ask(request, row), True
                except CallError as error:
                    with lock:
                        self.failures[str(error)] += 1
                        passing += error.passing
                        hopeless = (
                            passing >= _MOST_PASSING or self.failures.total() >= _MOST_FAILURES
                        )
                    if hopeless and not self.answered:
                        return

        count = min(self.endpoint.concurrency, len(request) or 1)
        with ThreadPoolExecutor(count) as pool:
            try:
                for worker in [pool.submit(work) for _ in range(count)]:
                    worker.result()
            finally:
                stop.set()  # Ctrl-C must not wait for every user
        return answers

    def _ask(self, request: Request, row: int) -> list[str]:
        def value(slot: str) -> Any:
            if slot == "k":
                return request.k
            if slot.startswith("user"):
                user = request.users[row]
                if slot == "user:int" and not re.fullmatch(r"0|-?[1-9]\d{0,30}", user):
                    raise CallError("a user id that is no integer")
                return user if slot == "user" else int(user)
            rows = request.history.sequences if slot == "history" else request.excluded
            codes = rows.values[rows.starts[row] : rows.starts[row + 1]]
            return request.train.item_ids.gather(codes).to_list()

        def as_words(slot: re.Match[str]) -> str:
            filling = value(slot[1])
            return ",".join(filling) if isinstance(filling, list) else str(filling)

        def in_url(slot: re.Match[str]) -> str:
            text = quote(as_words(slot), safe="")
            return text if text.strip(".") else text.replace(".", "%2E")  # `..` would climb

        def in_body(text: str) -> Any:
            whole = _SLOT.fullmatch(text)
            return value(whole[1]) if whole else _SLOT.sub(as_words, text)

        reply = self.caller.call(_SLOT.sub(in_url, self.url), _each_text(self.body, in_body))
        return _items(reply, self.endpoint.items)[: request.k]


def _each_text(template: Any, change: Any) -> Any:
    if isinstance(template, dict):
        return {key: _each_text(value, change) for key, value in template.items()}
    if isinstance(template, list):
        return [_each_text(value, change) for value in template]
    return change(template) if isinstance(template, str) else template


def _items(reply: Any, path: str | None) -> list[str]:
    """Follow the path, through each entry of a list, and then follow usual names."""
    try:
        for step in re.findall(r"[^.\[\]$*]+", path or ""):
            if isinstance(reply, list):
                reply = reply[int(step)] if step.isdecimal() else [entry[step] for entry in reply]
            else:
                reply = reply[step]
        if isinstance(reply, dict):
            (key,) = named_like("items", list(reply)) or [
                k for k in reply if type(reply[k]) is list
            ]
            reply = reply[key]
        if reply and isinstance(reply[0], dict):
            (key,) = named_like("item", list(reply[0])) or named_like("id", list(reply[0]))
            reply = [entry[key] for entry in reply]
    except (LookupError, TypeError, ValueError):
        reply = None
    if not isinstance(reply, list) or not all(map(_is_id, reply)):
        raise CallError("a reply with no list of item ids")
    return [item if isinstance(item, str) else str(int(item)) for item in reply]


def _is_id(item: Any) -> bool:
    if isinstance(item, float):
        return item.is_integer() and abs(item) < 2**53
    return type(item) is int or (type(item) is str and item.isprintable() and bool(item.strip()))
