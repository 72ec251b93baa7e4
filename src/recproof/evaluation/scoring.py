"""Judging lists that already exist against a table of truth."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from recproof.arrays import Codes
from recproof.data.codes import positions
from recproof.data.ids import encode_ids
from recproof.data.lists import OUTSIDE, Lists, Truth
from recproof.data.rankings import Rankings
from recproof.data.reading.attributes import Attributes
from recproof.data.reading.sources import Source
from recproof.data.rows import Rows
from recproof.data.train import Train
from recproof.errors import InputError, unknown
from recproof.evaluation.exam import Exam
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoreboard import Scoreboard
from recproof.evaluation.segments import segments_of
from recproof.metrics import Asked
from recproof.result.result import Result
from recproof.threads import in_parallel

_TOO_MANY_TO_MISS = 10


def score_lists(
    lists: Mapping[str, Source],
    truth: Source,
    train: Train,
    users: Attributes | None,
    metrics: Sequence[Asked],
    by: Sequence[str],
    rules: Judging,
) -> Result:
    """Every user with something relevant is scored, and a missing list scores 0."""
    baseline = rules.baseline or next(iter(lists))
    if baseline not in lists:
        raise unknown("baseline", baseline, lists)
    k = max(asked.k for asked in metrics)
    exam, everyone, set_aside = _exam(truth, train, k)
    exam = _labelled(exam, users, by, rules)
    board = Scoreboard(metrics, list(lists), fill=False)
    matched = {
        label: _matched(_one_set(source, rules.seed), exam, everyone, truth.name)
        for label, source in lists.items()
    }
    board.begin(exam)
    for label, given in matched.items():
        board.add(label, given, given)
    board.end()

    graded = (
        "graded by its relevance column" if exam.truth.gains is not None else "all of one grade"
    )
    protocol = {
        "split": "given",
        **rules.model_dump(mode="json"),
        "folds": 1,
        "repeats": "allow",
        "fill": False,
        "baseline": baseline,
        "models": {label: source.name for label, source in lists.items()},
        "description": f"Lists as given, never filled. Hits: the rows of {truth.name}, {graded}.",
    }
    rows = len(truth.table)
    source = {
        "source": truth.name,
        "rows": rows,
        "used": rows - set_aside.total(),
        "set_aside": dict(set_aside),
    }
    attributes = pl.DataFrame([users.ids.alias("user"), *users.table]) if users else None
    return board.result(protocol, source, baseline, by, attributes, [])


def _exam(source: Source, train: Train, k: int) -> tuple[Exam, pl.Series, Counter[str]]:
    """The exam, every user that the truth names, and the rows that were set aside."""
    table = source.table
    (users, user_ids), (items, item_ids) = in_parallel(
        lambda role: encode_ids(table[role], f"the {role} column of {source.name}"),
        ["user", "item"],
    )
    faults, gains = {"no user": users < 0, "no item": items < 0}, None
    if "relevance" in table.columns:
        gains = table["relevance"].cast(pl.Float64).to_numpy()
        if not np.isfinite(gains).all():
            raise InputError(
                f"{source.name} has a NaN, empty or infinite relevance. Grade every row."
            )
        faults["not relevant"] = gains <= 0
    set_aside: Counter[str] = Counter()
    for reason, fault in faults.items():
        if count := int(np.count_nonzero(fault | (users < 0))) - set_aside.total():
            set_aside[reason], users = count, np.where(fault, np.int32(-1), users)
    if set_aside.total() == len(table):
        raise InputError(
            f"{source.name} has nothing relevant: no row with a user, an item and a gain above 0."
        )

    item_codes = positions(item_ids, train.item_ids)
    outside = item_codes < 0
    item_codes[outside] = len(train.item_ids) + np.arange(outside.sum())
    rows = Rows.group(users, len(user_ids))
    truth = Truth.of(
        rows.holding(item_codes[items[rows.values]]),
        pl.concat([train.item_ids, item_ids.filter(outside)]),
        None if gains is None else gains[rows.values],
    )
    scored = truth.items.lengths > 0
    left_out = Counter({"users with nothing relevant": int((~scored).sum())})
    scored_ids = user_ids
    if left_out.total():
        truth, scored_ids = truth.of_users(scored), user_ids.filter(scored)
    return (
        Exam(train.request(scored_ids, k), truth, pl.DataFrame(), left_out, Counter()),
        user_ids,
        set_aside,
    )


def _labelled(exam: Exam, users: Attributes | None, by: Sequence[str], rules: Judging) -> Exam:
    request, labels = exam.request, {}
    if users:
        users.require_shared(request.users, "the truth")
        attributes = users.of(request.users)
        request, labels = replace(request, attributes=attributes), attributes.to_dict()
    if not request.train.coded.is_empty():
        labels["segment"], by = segments_of(request, rules), ["segment", *by]
    for name in by:
        if name not in labels:
            raise unknown("slice (segments need --history, attributes --users):", name, labels)
    return replace(exam, request=request, labels=pl.DataFrame({name: labels[name] for name in by}))


def _one_set(source: Source, seed: int) -> Rankings:
    if "cutoff" in source.table.columns and source.table["cutoff"].n_unique() > 1:
        raise InputError(
            f"{source.name} has lists for several cutoffs, and score judges one set of lists.\n"
            f"Backtest them instead: recproof evaluate LOG -m {source.name}"
        )
    return Rankings.of(source.table, source.name, seed)


def _matched(rankings: Rankings, exam: Exam, everyone: pl.Series, truth: str) -> Lists:
    """The lists of the scored users. Those without one, and lists without a user, are counted."""
    users = positions(exam.request.users, rankings.user_ids)
    found = int(np.count_nonzero(users >= 0))
    shared = found > 0 or (positions(everyone, rankings.user_ids) >= 0).any()
    rankings.require_shared("user", shared, everyone, truth)
    items = positions(rankings.item_ids, exam.truth.item_ids)
    if _another_id_space(rankings.item_ids, items, exam.truth.item_ids):
        rankings.require_shared("item", False, exam.truth.item_ids, truth)
    exam.misses[f"users with no list in {rankings.source}"] = len(users) - found
    exam.left_out[f"lists in {rankings.source} with no truth"] = len(rankings.user_ids) - found
    codes = np.where(items < 0, np.int32(OUTSIDE), items)
    return Lists(rankings.top(users, codes, exam.request.k))


def _another_id_space(ours: pl.Series, places: Codes, theirs: pl.Series) -> bool:
    """A handful of items can all miss by chance; many can't, nor can ids of another shape."""
    if (places >= 0).any():
        return False

    def shapes(ids: pl.Series) -> set[str]:
        return set(ids.str.replace_all(r"\d+", "0").str.replace_all(r"\pL+", "a").unique())

    return min(len(ours), len(theirs)) >= _TOO_MANY_TO_MISS or not shapes(ours) & shapes(theirs)
