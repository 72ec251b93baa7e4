"""Finding which column plays which role, by the names that people usually give them."""

import re
from collections.abc import Collection, Mapping

from recproof.data.reading.sources import Source
from recproof.errors import InputError, unknown

_USUAL_NAMES = {
    "user": "user userid uid customer customerid visitor visitorid client clientid member memberid",
    "item": "item itemid iid product productid sku stockcode article articleid movie movieid",
    "time": "time timestamp ts date datetime eventtime eventdate invoicedate orderdate createdat",
    "rating": "rating stars",
    "quantity": "quantity qty",
    "price": "price unitprice",
    "event": "event eventtype eventname action",
    "session": "session sessionid",
    "order": "order orderid invoice invoiceno",
    "position": "position timeframe",
    "released": "released releasedate releasedat",
    "rank": "rank position",
    "score": "score prediction",
    "cutoff": "cutoff",
    "relevance": "relevance",
}


def find_roles(
    source: Source, roles: Mapping[str, str | None], required: Collection[str] = ()
) -> dict[str, str]:
    """The column for each role that has one. `roles` maps each role to a chosen column, or None."""
    columns = source.table.columns
    found = {role: _named(source, column) for role, column in roles.items() if column}
    for role in (role for role in roles if role not in found):
        usual = _USUAL_NAMES[role].split()
        matches = [c for c in columns if _plain(c) in usual and c not in found.values()]
        if len(matches) > 1:
            raise InputError(
                f"More than one column of {source.name} could be the {role}: "
                f"{', '.join(matches)}.\nChoose one with --{role}."
            )
        if matches:
            found[role] = matches[0]
        elif role in required:
            raise InputError(
                f"{source.name} has no column that looks like the {role}.\n"
                f"  It has: {', '.join(columns)}\nName the column with --{role}."
            )
    return {role: found[role] for role in roles if role in found}


def _named(source: Source, column: str) -> str:
    for candidate in (column, *source.table.columns):
        if candidate in source.table.columns and _plain(candidate) == _plain(column):
            return candidate
    raise unknown(f"column in {source.name}:", column, source.table.columns)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
