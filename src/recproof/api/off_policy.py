"""`recproof.off_policy`."""

from typing import Any

from recproof.data.reading.urls import shown_path
from recproof.engine.saving import destination, saved
from recproof.experiments.logged import Logging, read_logged
from recproof.experiments.off_policy import OffPolicy, estimate
from recproof.experiments.record import as_flags
from recproof.store.saved import Folder


def off_policy(log: Any, policy: Any, *, out: Folder | None = None, **settings: Any) -> OffPolicy:
    """Estimate what a policy would earn, from a log of what another showed and with what chance.

    Args:
        log: One row per item shown: item, reward, propensity, and perhaps user and position.
        policy: `uniform`; or the log's column with the policy's chance of the same choice; or a
            table of item and probability, by user or position if it depends on them. Ranked
            lists (user, item, rank) will do.
        out: A folder for the saved run and its `report.html`.
        **settings: The columns, where their names don't tell: `user`, `item`, `position`,
            `reward` and `propensity`.
    """
    logging = Logging(**settings)
    folder = destination(out)
    flags = {"policy": shown_path(policy), **as_flags(logging)}
    result = estimate(read_logged(log, policy, logging), flags)
    return saved(result, folder)
