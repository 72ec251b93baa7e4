"""Days, midnights, and the lengths and moments that users type."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator

DAY = timedelta(days=1)
MAX_DAYS = 36_500


def days(length: str) -> timedelta:
    """The length that a validated `Days` setting stands for."""
    return int(length.removesuffix("d")) * DAY


def _whole_days(length: Any) -> str:
    if isinstance(length, timedelta) and not length % DAY:
        length = length.days
    match = re.fullmatch(r"(\d{1,9}) ?(d|days?|w|weeks?|)", str(length).strip().lower())
    count = int(match[1]) * (7 if match[2].startswith("w") else 1) if match else 0
    if not 0 < count <= MAX_DAYS:
        raise ValueError(f"give whole days or weeks, such as 90d or 2w, up to {MAX_DAYS}d")
    return f"{count}d"


def _iso_moment(moment: Any) -> str:
    text = moment.isoformat() if isinstance(moment, date) else str(moment).strip()
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        raise ValueError("write it as 2024-03-31 or 2024-03-31T18:00")
    datetime.fromisoformat(text)
    return text


Days = Annotated[str, BeforeValidator(_whole_days)]
Moment = Annotated[str, BeforeValidator(_iso_moment)]


def on_clock(moment: str, timezone: str | None) -> datetime:
    """A typed moment on the log's clock: as written if it is naive, else in the log's zone."""
    parsed = datetime.fromisoformat(moment)
    if parsed.tzinfo:
        parsed = parsed.astimezone(ZoneInfo(timezone) if timezone else UTC)
    return parsed.replace(tzinfo=None)


def midnight_before(moment: datetime) -> datetime:
    """The latest midnight that is not after `moment`."""
    return datetime.combine(moment.date(), time())


def midnight_after(moment: datetime) -> datetime:
    """The earliest midnight that is not before `moment`."""
    midnight = midnight_before(moment)
    return midnight if midnight == moment else midnight + DAY


def midnight_of(moment: str, timezone: str | None) -> datetime:
    """The midnight that starts a typed moment's day, on the log's clock."""
    return midnight_before(on_clock(moment, timezone))


def midnight_following(moment: str, timezone: str | None) -> datetime:
    """The first midnight once `moment` is over. A bare date includes the whole of its day."""
    whole_day = len(moment) == len("2024-03-31")
    return midnight_after(on_clock(moment, timezone)) + whole_day * DAY
