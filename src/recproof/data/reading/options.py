"""The settings for reading a log."""

from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import AfterValidator

from recproof.settings import CommaSeparated, Settings


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("give a zone's IANA name, such as Europe/London")
    return name


class Reading(Settings):
    """Reading"""

    user: str | None = None
    """The column of user ids, if its name doesn't tell."""
    item: str | None = None
    """The column of item ids."""
    time: str | None = None
    """The column of times."""
    rating: str | None = None
    """The column of ratings."""
    quantity: str | None = None
    """The column of quantities. A purchase of 0 or less is a return."""
    price: str | None = None
    """The column of unit prices."""
    event: str | None = None
    """The column of event types, such as view and purchase."""
    session: str | None = None
    """The column of shopping session ids."""
    order: str | None = None
    """The column of order ids."""
    position: str | None = None
    """The column that orders events with equal times."""
    items: Any = None
    """A table of item attributes."""
    users: Any = None
    """A table of user attributes."""
    missing: Annotated[tuple[str, ...], CommaSeparated] = ("NA", "NULL", "\\N")
    """What stands for no user, besides an empty cell."""
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The zone whose midnight ends a day. Times with no offset stand as written."""
