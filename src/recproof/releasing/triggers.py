"""When to release: on a schedule, or once new files are complete."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import psutil
from pydantic import AfterValidator, Field

from recproof.data.calendar import DAY
from recproof.data.reading.urls import expanded, redacted, scheme_of, scrubbed
from recproof.errors import InputError, import_extra
from recproof.journal import note
from recproof.settings import Settings

Listing = dict[str, Any]
_INTERVAL = re.compile(r"([1-9]\d{0,3}) ?([smhdw])")
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_UNFINISHED = re.compile(r"(?i)\.(part|partial|filepart|tmp|crdownload|_copying_)$|/_temporary/")


def _schedule(text: str) -> str:
    if not (_INTERVAL.fullmatch(text) or _TIME_OF_DAY.fullmatch(text)):
        raise ValueError("give an interval such as 1d, 6h or 30m, or a time of day such as 03:00")
    return text


class Triggers(Settings):
    """When to release again."""

    every: Annotated[str, AfterValidator(_schedule)] | None = None
    """Keep running, and release at an interval such as 1d, or daily at a time such as 03:00."""
    watch: str | None = None
    """Keep running, and release when the files in this folder or bucket prefix change."""
    settle: float = Field(30, gt=0, le=86_400)
    """For how many seconds watched files must stay as they are, to count as complete."""


def next_time(every: str, after: datetime, timezone: str | None) -> datetime:
    """A time of day is on the log's clock, or in UTC."""
    if interval := _INTERVAL.fullmatch(every):
        return after + timedelta(**{_UNITS[interval[2]]: int(interval[1])})
    hour, minute = map(int, every.split(":"))
    local = after.astimezone(ZoneInfo(timezone) if timezone else UTC)
    today = local.replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
    return next(one for one in (today, today + DAY) if one.astimezone(UTC) > after).astimezone(UTC)


def occasions(triggers: Triggers, timezone: str | None) -> Iterator[str]:
    """Yields its reason each time that a release is due. An interval or a watch starts with one."""
    every, due = triggers.every, datetime.now(UTC)
    if every and _TIME_OF_DAY.fullmatch(every):
        due = next_time(every, due, timezone)
        note("waiting", until=due.isoformat(timespec="seconds"))
    watch = Watch(triggers.watch, triggers.settle) if triggers.watch else None
    while True:
        ready = watch is None or watch.is_complete()
        changed, scheduled = watch and watch.is_new(), every and datetime.now(UTC) >= due
        if ready and (changed or scheduled):
            if watch:
                watch.take()
            if every and scheduled:
                due = next_time(every, datetime.now(UTC), timezone)
            yield "new files" if changed else "schedule"
            note("waiting", until=due.isoformat(timespec="seconds") if every else "files change")
        time.sleep(triggers.settle / 4 if watch else 0.25)


class Watch:
    """A folder's files are complete once they have settled, and none is still being written."""

    def __init__(self, place: str, settle: float) -> None:
        self.place, self.settle = place, settle
        self._taken: Listing = {}
        self._seen, self._since, self._held_by = _listing(place), time.monotonic(), ""

    def is_complete(self) -> bool:
        try:
            listing = _listing(self.place)
        except InputError as error:  # a bucket may be out of reach for a while
            return self._hold(str(error))
        if listing != self._seen:
            self._seen, self._since = listing, time.monotonic()
        if time.monotonic() - self._since < self.settle:
            return False
        new = {name for name in listing if listing[name] != self._taken.get(name)}
        unfinished = [*filter(_UNFINISHED.search, new), *(new and new & _open_for_writing())]
        return self._hold(f"{min(unfinished)} is not complete") if unfinished else True

    def is_new(self) -> bool:
        return self._seen != self._taken

    def take(self) -> None:
        self._taken, self._held_by = self._seen, ""

    def _hold(self, reason: str) -> bool:
        if reason != self._held_by:
            note("waiting", "WARNING", reason=reason)
        self._held_by = reason
        return False


def _listing(place: str) -> Listing:
    """Each file's size and time."""
    where = expanded(place)
    if scheme_of(where):
        return _bucket_listing(place)
    if not (root := Path(where).expanduser().resolve()).exists():
        raise InputError(f"There is no {place} to watch. Give the folder that the log is in.")
    listing = {}
    for path in [root, *root.rglob("*")]:
        with suppress(FileNotFoundError):
            if path.is_file():
                listing[os.fspath(path)] = path.stat().st_size, path.stat().st_mtime_ns
    return listing


def _bucket_listing(place: str) -> Listing:
    fsspec = import_extra("fsspec", "bucket")
    try:
        files, prefix = fsspec.url_to_fs(expanded(place), use_listings_cache=False)
        found = files.find(prefix, detail=True)
        return {name: repr(info) for name, info in found.items()}
    except Exception as error:  # each cloud's library has errors of its own
        raise InputError(f"Can't list {redacted(place)}: {scrubbed(error, place)}") from None


def _open_for_writing() -> set[str]:
    """As far as this user may see. A stalled upload has settled, and is not complete."""
    processes = psutil.process_iter(["open_files"])
    files = (file for process in processes for file in process.info["open_files"] or ())
    return {file.path for file in files if getattr(file, "mode", "r") != "r"}
