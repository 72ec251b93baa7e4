"""Which items may be recommended. Backtests and the server both ask here."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from recproof.arrays import Bools


def blocked_items(
    item_ids: pl.Series,
    items: pl.DataFrame | None,
    ignored: Sequence[str],
    moment: datetime | None,
) -> Bools | None:
    """Marks the items that are ignored, or not available at `moment`; `None` if there are none.

    `items` has a row for each id. An empty date sets no limit, and an `available_until` that is a
    bare date includes the whole of its day.
    """
    blocked = item_ids.is_in(list(ignored))
    if moment is not None and items is not None:
        if "available_from" in items.columns:
            blocked |= (items["available_from"] > moment).fill_null(False)
        if "available_until" in items.columns:
            until = items["available_until"]
            end = until.dt.offset_by("1d").zip_with(until == until.dt.truncate("1d"), until)
            blocked |= (end <= moment).fill_null(False)
    return blocked.to_numpy(writable=True) if blocked.any() else None
