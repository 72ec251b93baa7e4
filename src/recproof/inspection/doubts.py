"""What looks wrong in a log."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recproof.data.log import Log
from recproof.display import counted, percent
from recproof.evaluation.segments import mostly_cold
from recproof.finding import Finding

_PLACEHOLDER = (
    r"(?i)^(-1|n/?a|nan|null|none|nil|undefined|unknown|guest|anonymous|\(not set\)|\\N)$"
)
_SET_ASIDE_SHARE = 0.05
_DUPLICATE_SHARE = 0.01
_HEAVY_SHARE, _HEAVY_TIMES_MEDIAN = 0.05, 100
_DESCRIBED_SHARE = 0.9
_GAP_DAYS = 7
_USERS_PER_FOLD = 100


def doubts_about(
    log: Log, timeline: dict[str, Any] | None, backtest: dict[str, Any] | None
) -> Iterator[Finding]:
    """Warnings, each with what to do about it."""
    yield from _rows(log)
    yield from _ids(log)
    if timeline and timeline["longest_gap"] >= _GAP_DAYS:
        yield _warn(
            "gap",
            f"There are no events for {timeline['longest_gap']:,} days from "
            f"{timeline['longest_gap_from']}.",
            "Look for missing files, or for wrong dates.",
        )
    if backtest:
        yield from _population(backtest["segments"], backtest["folds"], log.has("session"))


def _population(segments: dict[str, int], folds: int, has_sessions: bool) -> Iterator[Finding]:
    total = sum(segments.values())
    if (users := total / folds) < _USERS_PER_FOLD:
        yield _warn(
            "thin",
            f"A fold would score about {counted(round(users), 'user')}, so intervals will be wide.",
            "Lengthen --horizon, or use --split last.",
        )
    yield from mostly_cold(segments, has_sessions)


def _rows(log: Log) -> Iterator[Finding]:
    rows = log.accounting()["rows"]
    for reason, count in log.set_aside.items():
        if count > _SET_ASIDE_SHARE * rows:
            yield _warn(
                "set-aside",
                f"{percent(count / rows)} of the rows are set aside: {reason}.",
                "The figures will speak only for the rest.",
            )
    copies = len(log) - log.coded.hash_rows().n_unique()
    if log.has("time") and copies > _DUPLICATE_SHARE * len(log):
        yield _warn(
            "duplicates",
            f"{percent(copies / len(log))} of the rows repeat another in every cell.",
            "They are kept. Look for exports that overlap.",
        )


def _ids(log: Log) -> Iterator[Finding]:
    for role, ids in (("user", log.user_ids), ("item", log.item_ids)):
        counts = np.bincount(log.coded[role].to_numpy(), minlength=len(ids))
        if len(odd := ids.filter(ids.str.contains(_PLACEHOLDER))):
            yield _warn(
                "placeholder-ids",
                f"Some {role} ids look like stand-ins for no {role}.",
                "Name them with --missing." if role == "user" else "Empty those cells.",
                odd.to_list(),
            )
        top = int(counts.argmax())
        usual = max(_HEAVY_SHARE * len(log), _HEAVY_TIMES_MEDIAN * np.median(counts[counts > 0]))
        if role == "user" and counts[top] > usual:
            yield _warn(
                "heavy-user",
                f"One user has {percent(counts[top] / len(log))} of all events.",
                "If it is a robot or a shared account, name it with --missing.",
                [f"user {ids[top]}"],
            )
        share = 1 - len(log.unlisted.get(role, ())) / np.count_nonzero(counts)
        if share < _DESCRIBED_SHARE:
            yield _warn(
                "attributes",
                f"The {role} table describes only {percent(share)} of the log's {role}s.",
                "Export the same ids in both.",
            )


def _warn(check: str, message: str, remedy: str, examples: Sequence[str] = ()) -> Finding:
    return Finding(check, "warn", message, examples=list(examples[:5]), remedy=remedy)
