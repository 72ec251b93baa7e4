"""What models are asked and judged against: an exam of lists, and exams of pairs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Bools, Codes, Floats, Ints
from recproof.data.lists import OUTSIDE, Truth
from recproof.data.rows import Rows
from recproof.data.splits import Fold
from recproof.data.train import Request
from recproof.metrics import Context, Pairs


@dataclass(frozen=True, eq=False)
class PairExam:
    """Pairs of user and item whose rating, or label, is to be predicted.

    Attributes:
        request: The users who have any.
        labels: Their slices, one row per user.
        owners: Each pair's place in `request`.
        items: Each pair's item, numbered as in the exam's truth.
        actual: Each pair's rating, or its label of 0 or 1.
        scale: The highest rating less the lowest.
        miss_weight: How many pairs each one labelled 0 stands for, if they are a sample.
    """

    request: Request
    labels: pl.DataFrame
    owners: Codes
    items: Codes
    actual: Floats
    scale: float = 1.0
    miss_weight: float = 1.0

    @classmethod
    def of(cls, request: Request, labels: pl.DataFrame, items: Rows, actual: Floats) -> Self:
        """For those of the request's users who have any `items`."""
        users = np.flatnonzero(items.lengths)
        items = items.take(users)
        return cls(request.take(users), labels[users], items.owners, items.values, actual)

    @property
    def asked(self) -> Rows:
        """The items as a model takes them. The pairs must be in order of user."""
        items = np.where(self.items < len(self.request.train.item_ids), self.items, OUTSIDE)
        return Rows.group(self.owners, len(self.request), items)

    @property
    def repeats(self) -> Bools:
        """Marks the pairs whose user had already seen the item."""
        seen, wide = self.request.history.seen, np.int64(2**32)
        return np.isin(self.owners * wide + self.items, seen.owners * wide + seen.values)

    def marked(self, predicted: Floats, context: Context) -> Pairs:
        """The pairs with a model's answer, which is NaN where it has none."""
        missing = np.isnan(predicted)
        kept = ~missing if missing.any() else slice(None)
        columns = self.owners[kept], self.actual[kept], predicted[kept], self.owners[missing]
        return Pairs(len(self.request), *columns, self.scale, self.miss_weight, context)

    def part(self, places: Ints) -> tuple[Self, Ints]:
        """The exam of some pairs alone, and the rows of a model's answer that it takes."""
        users, owners = np.unique(self.owners[places], return_inverse=True)
        part = replace(
            self,
            request=self.request.take(users),
            labels=pl.DataFrame(),
            owners=owners.astype(np.int32),
            items=self.items[places],
            actual=self.actual[places],
        )
        return part, places


@dataclass(frozen=True, eq=False)
class Exam:
    """A request that every model gets, and what its lists are judged against.

    Attributes:
        request: The scored users: those with something relevant to find.
        truth: Their relevant items.
        labels: Their slices, one row per user.
        item_labels: The items' slices, one row for each of `truth.item_ids`.
        context: What metrics know of the catalogue.
        left_out: Counts of who and what is not scored, by reason.
        misses: Counts of relevant items that no model could have found, by reason.
        fold: The fold that it was made from, if any. Sessions give one fold many exams.
        pairs: The exams of `ratings` and of `labels`, where metrics read them.
    """

    request: Request
    truth: Truth
    labels: pl.DataFrame
    item_labels: pl.DataFrame
    context: Context
    left_out: Counter[str]
    misses: Counter[str]
    fold: Fold | None = None
    pairs: dict[str, PairExam] = field(default_factory=dict)

    @cached_property
    def owners(self) -> Codes:
        """The user of each relevant item."""
        return self.truth.items.owners

    @property
    def items(self) -> Codes:
        """Each relevant item."""
        return self.truth.items.values

    @property
    def repeats(self) -> Bools:
        """Marks the relevant items that their user had already seen."""
        return self.truth.among(self.request.history.seen)

    def part(self, places: Ints) -> tuple[Self, Ints]:
        """The exam of some relevant items alone, and the rows of a model's answer that it takes."""
        users, counts = np.unique(self.owners[places], return_counts=True)
        request, truth = self.request.take(users), self.truth.part(places, counts)
        return replace(self, request=request, truth=truth, labels=pl.DataFrame()), users


Paper = Exam | PairExam
