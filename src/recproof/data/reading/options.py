"""The settings for reading a table, and a log."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator

from recproof.data.reading.urls import shown_path
from recproof.settings import CommaSeparated, Settings


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("give a zone's IANA name, such as Europe/London")
    return name


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("give an encoding's name, such as cp1252 or utf-16") from None
    return name


NO_ID = ("NA", "NULL", "\\N")
Zone = Annotated[str, AfterValidator(_known_zone)]


class Format(Settings):
    """Reading"""

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of text files that are not UTF-8, such as cp1252."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    query: str | None = None
    """The SQL query, or the table, for a database URL."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, point or comma, where the numbers don't tell."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, dmy, mdy or ymd, where the dates don't tell."""

    def beside(self) -> Self:
        """The settings for another table than the main one, which has its own sheet or query."""
        return self.model_copy(update={"sheet": None, "query": None})


class Reading(Format):
    """Reading"""

    user: str | None = None
    """The column of user ids, if its name doesn't tell. Without a header, its number."""
    item: str | None = None
    """The column of item ids."""
    time: str | None = None
    """The column of times. Here and below, `none` says that there is no such column."""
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
    missing: Annotated[tuple[str, ...], CommaSeparated] = NO_ID
    """What stands for no user, besides an empty cell."""
    timezone: Zone | None = None
    """The zone whose midnight ends a day. Times with no offset stand as written."""

    def given(self) -> dict[str, Any]:
        """The settings that were given, without secrets. A table in memory is left out."""
        given = self.model_dump(exclude_unset=True, exclude_none=True, exclude={"items", "users"})
        tables = {"items": self.items, "users": self.users}
        return given | {key: shown for key, one in tables.items() if (shown := shown_path(one))}
