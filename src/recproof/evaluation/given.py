"""An exam from a table of truth, for lists or predictions that already exist."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Bools, Codes, Floats, Ints
from recproof.data.buckets import NUMBERED
from recproof.data.codes import compact, positions
from recproof.data.eligibility import blocked_items
from recproof.data.ids import encode_ids
from recproof.data.lists import Truth
from recproof.data.reading.attributes import Attributes
from recproof.data.reading.source import Source
from recproof.data.relevance import hit_types, minimum_of, usual_minimum
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.errors import InputError
from recproof.evaluation.papers import Exam, PairExam
from recproof.evaluation.rules import Judging
from recproof.evaluation.segments import segments_of
from recproof.evaluation.slicing import Slicing
from recproof.metrics.context import Context, Protected
from recproof.threads import in_parallel


def rating_range(truth: pl.DataFrame) -> pl.Series:
    """The lowest and the highest rating, or nothing."""
    ratings = truth.get_column("rating", default=pl.Series("rating")).cast(pl.Float64)
    ratings = ratings.filter(ratings.is_finite())
    return pl.Series("rating", [ratings.min(), ratings.max()], pl.Float64).drop_nulls()


@dataclass(frozen=True, eq=False)
class Answers:
    """A table of truth, encoded.

    Attributes:
        users: Each row's place in `user_ids`, or -1 if the row is set aside.
        items: Its place in `item_ids`.
        item_ids: The catalogue, followed by any other items that are named.
        ratings: The lowest and the highest rating of the whole truth, if it has any.
    """

    source: Source
    rules: Judging
    users: Codes
    items: Codes
    user_ids: pl.Series
    item_ids: pl.Series
    set_aside: Counter[str]
    ratings: pl.Series

    @classmethod
    def of(cls, source: Source, catalogue: pl.Series, rules: Judging, ratings: pl.Series) -> Self:
        def encoded(role: str) -> tuple[Codes, pl.Series]:
            ids = source.table[role]
            if source.readings.get(role) == NUMBERED:
                return np.arange(len(ids), dtype=np.int32), ids.cast(pl.String)
            return encode_ids(ids, f"the {role} column of {source.name}")

        (users, user_ids), (items, item_ids) = in_parallel(encoded, ["user", "item"])
        faults = {"no user": users < 0, "no item": items < 0}
        if (ignored := blocked_items(item_ids, None, rules.ignore_items, None)) is not None:
            faults["ignored item"] = ignored[items]
        set_aside: Counter[str] = Counter()
        for reason, fault in faults.items():
            if fault.any():
                set_aside[reason] = int(np.count_nonzero(fault | (users < 0))) - set_aside.total()
                users = np.where(fault, np.int32(-1), users)
        if len(catalogue):
            codes = positions(item_ids, catalogue)
            outside = codes < 0
            codes[outside] = len(catalogue) + np.arange(outside.sum())
            items = np.append(codes, np.int32(-1))[items]
            item_ids = pl.concat([catalogue, item_ids.filter(outside)])
        return cls(source, rules, users, items, user_ids, item_ids, set_aside, ratings)

    @cached_property
    def grading(self) -> tuple[str | None, float | None]:
        """The column that tells hits from misses, and its least value for a hit, if not above 0."""
        table, relevant = self.source.table, self.rules.relevant
        grades = [name for name in ("relevance", "label", "event", "rating") if name in table]
        if "event" in grades and relevant and minimum_of(relevant) is None:
            grades = ["event"]
        elif "event" in grades[:-1] and relevant:
            grades.remove("event")
        column = next(iter(grades), None)
        if relevant == "all" or not (column or relevant):
            return None, None
        if column == "event":
            return column, None
        if relevant is None:
            return column, usual_minimum(self.ratings) if column == "rating" else None
        if column is None or (minimum := minimum_of(relevant)) is None:
            raise InputError(
                f"--relevant {relevant} doesn't fit {self.source.name}.\n"
                "Give all, or a minimum for its relevance or rating column."
            )
        return column, minimum

    @cached_property
    def event_types(self) -> list[str]:
        """The truth's, if they tell hits from misses."""
        by_event = self.grading[0] == "event"
        return self.source.table["event"].unique().drop_nulls().to_list() if by_event else []

    @property
    def description(self) -> str:
        column, minimum = self.grading
        which = f" with a {column} {'above 0' if minimum is None else f'of {minimum:g} or more'}"
        if column == "event":
            which = f" of the type {self.rules.relevant or 'purchase'}"
        graded = f"graded by their {self._graded_by}" if self._graded_by else "all of one grade"
        return f"the rows of {self.source.name}{which if column else ''}, {graded}"

    def truth(self, items: Attributes | None) -> Truth:
        """Every user's relevant items. The rows that are not relevant are set aside."""
        users = self.users
        if self.grading[0]:
            users = np.where(self._labels(), users, np.int32(-1))
            self.set_aside["not relevant"] = int((users != self.users).sum())
        rows = Rows.group(users, len(self.user_ids))
        gains = self._numbers(self._graded_by)[rows.values] if self._graded_by else None
        chosen, spend = rows.holding(self.items[rows.values]), self._spend(items)
        return Truth.of(
            chosen, self.item_ids, gains, None, None if spend is None else spend[rows.values]
        )

    def pairs(self, reads: str) -> tuple[Ints | slice, Floats]:
        """The rows that have a rating or a label, and that figure for each."""
        table, usable = self.source.table, self.users >= 0
        if reads == "labels":
            actual = self._labels().astype(np.float64) if self.grading[0] else np.ones(len(table))
        elif "rating" in table.columns:
            actual = table["rating"].cast(pl.Float64).to_numpy()
            usable &= np.isfinite(actual)
        else:
            raise InputError(
                f"The rating metrics need ratings, and {self.source.name} has none.\n"
                "Name their column with --rating."
            )
        rows = slice(None) if usable.all() else np.flatnonzero(usable)
        return rows, actual[rows]

    @property
    def _graded_by(self) -> str | None:
        if self.rules.gain == "binary":
            return None
        if self.rules.gain and self.rules.gain not in self.source.table.columns:
            raise InputError(f"--gain {self.rules.gain} needs that column in {self.source.name}.")
        return self.rules.gain or ("relevance" if self.grading[0] == "relevance" else None)

    def _spend(self, items: Attributes | None) -> Floats | None:
        """What was spent in each row, by its own price or else its item's."""
        table = self.source.table
        if "price" in table.columns:
            prices = table["price"]
        elif items and "price" in items.table.columns:
            prices = items.of(self.item_ids)["price"].gather(self.items)
        else:
            return None
        quantity = table["quantity"].fill_null(1) if "quantity" in table.columns else 1
        return (prices.cast(pl.Float64).fill_null(0) * quantity).to_numpy()

    def _labels(self) -> Bools:
        column, minimum = self.grading
        if column == "event":
            hits = hit_types(self.event_types, self.rules.relevant)
            return self.source.table["event"].is_in(hits).fill_null(False).to_numpy()
        grades = self._numbers(str(column))
        return grades > 0 if minimum is None else grades >= minimum

    def _numbers(self, column: str) -> Floats:
        values = self.source.table[column].to_numpy()
        if column == "rating":
            return np.nan_to_num(values.astype(np.float64), nan=-np.inf)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(
                f"{self.source.name} has a NaN, empty or infinite {column}. Grade every row."
            )
        return values


@dataclass(frozen=True, eq=False)
class GivenExaminer:
    """Sets the exam for a table of truth. Without a history, `train` is only a catalogue.

    `rows` tells which rows of the truth each exam of pairs took.
    """

    answers: Answers
    train: Train
    users: Attributes | None
    items: Attributes | None
    slicing: Slicing
    protected: Protected | None
    k: int
    rows: dict[str, Ints | slice] = field(default_factory=dict)

    def exam(self, of_lists: bool, reads: Collection[str]) -> Exam:
        answers, rules, train = self.answers, self.answers.rules, self.train
        blocked = blocked_items(train.item_ids, None, rules.ignore_items, None)
        context = Context(train, rules, blocked, self.protected)
        truth = answers.truth(self.items) if of_lists else Truth(Rows.empty(0), answers.item_ids)
        scored = (truth.counts > 0) | context.convention.scores_unjudged
        left_out = Counter({"users with nothing relevant": int((~scored).sum())})
        request, labels = self._asked(np.flatnonzero(scored))
        attributes = (
            self.items.of(answers.item_ids) if self.items and self.slicing.of_items else None
        )
        item_labels = pl.DataFrame(self.slicing.item_labels(answers.item_ids, attributes, context))
        pairs = {kind: self._pairs(kind) for kind in reads}
        truth = truth.of_users(scored) if left_out.total() else truth
        return Exam(request, truth, labels, item_labels, context, left_out, Counter(), None, pairs)

    def _pairs(self, reads: str) -> PairExam:
        rows, actual = self.answers.pairs(reads)
        self.rows[reads] = rows
        owners = self.answers.users[rows]
        users: Ints = np.arange(len(self.answers.user_ids))
        if not isinstance(rows, slice):
            users, places = compact(owners, len(users))
            owners = places[owners]
        scale = float(np.ptp(self.answers.ratings.to_numpy())) if len(self.answers.ratings) else 0.0
        return PairExam(*self._asked(users), owners, self.answers.items[rows], actual, scale)

    def _asked(self, users: Ints) -> tuple[Request, pl.DataFrame]:
        """The request for some of the users, and their labels."""
        ids = self.answers.user_ids
        request = self.train.request(ids if len(users) == len(ids) else ids.gather(users), self.k)
        if self.users:
            request = replace(request, attributes=self.users.of(request.users))
        labels = [segments_of(request, self.answers.rules)] if self.train.user_count else []
        return request, pl.DataFrame(
            labels + self.slicing.user_labels(request.users, request.attributes)
        )
