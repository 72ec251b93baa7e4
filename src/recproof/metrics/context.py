"""What metrics know besides the lists: their settings, and the catalogue's traits."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from recproof.arrays import Bools, Codes, Ints
from recproof.data.codes import encode
from recproof.data.features import item_vectors, kind_of, unit_rows
from recproof.data.grouping import Grouping
from recproof.data.names import trait_column
from recproof.data.train import Train
from recproof.errors import Undefined, unknown
from recproof.metrics.conventions import CONVENTIONS, Convention, ConventionName
from recproof.settings import Settings
from recproof.threads import single_blas_thread

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

HEAD_SHARE = 0.2
_FACTORS = 32


class Measuring(Settings):
    """The settings that only some metrics read."""

    category: str | None = None
    """The item attribute that holds categories, if its name doesn't tell."""
    creator: str | None = None
    """The item attribute that holds creators, such as the artist, brand or seller."""
    distance: str | None = None
    """The item attributes, joined by commas, that say how unlike two items are, or `log` to learn
    that from who chose them. By default an embedding column, else categories, else the log."""
    protected: str | None = None
    """The attribute of users or items whose groups the parity metrics compare."""
    threshold: float | None = None
    """The score from which a pair is predicted to be a hit. By default 0.5, for probabilities."""
    convention: ConventionName | None = None
    """Give the ranking metrics as another library defines them."""


@dataclass(frozen=True, eq=False)
class Protected:
    """The groups that parity is measured over. They are the same in every fold."""

    grouping: Grouping
    names: pl.Series
    of_users: bool


@dataclass(frozen=True, eq=False)
class Context:
    """One fold's catalogue. Each trait is worked out once, for all models and slices."""

    window: Train
    options: Measuring = field(default_factory=Measuring)
    blocked: Bools | None = None
    protected: Protected | None = None

    @property
    def train(self) -> Train:
        """The training window. Without one, a metric that asks for it is undefined."""
        self.require_events()
        return self.window

    def require_events(self) -> None:
        if not self.window.user_count:
            raise Undefined("it needs the training events; give them with --history")

    @property
    def convention(self) -> Convention:
        return CONVENTIONS[self.options.convention]

    @cached_property
    def eligible(self) -> Ints:
        """The catalogue items that may be recommended."""
        if self.window.item_ids.is_empty():
            raise Undefined("it needs a catalogue; give one with --items or --history")
        items = np.arange(len(self.window.item_ids))
        return items if self.blocked is None else items[~self.blocked]

    @cached_property
    def places(self) -> Codes:
        """Each item's place by popularity among the eligible, from 0; the blocked come last."""
        order = self.train.bestsellers
        places = np.full(len(order), len(order), np.int32)
        order = order if self.blocked is None else order[~self.blocked[order]]
        places[order] = np.arange(len(order))
        return places

    @cached_property
    def long_tail(self) -> Bools:
        """Marks the items outside the most popular fifth."""
        return self.places >= HEAD_SHARE * len(self.eligible)

    @cached_property
    def categories(self) -> "csr_matrix":
        """Items by categories. An item in several is shared equally among them."""
        return self._memberships("category")

    @cached_property
    def creators(self) -> "csr_matrix":
        """Items by creators, likewise."""
        return self._memberships("creator")

    @cached_property
    def vectors(self) -> "csr_matrix":
        """A vector of length 1 for each item, or of zeros. No model has a say in them."""
        items, chosen = self.window.items, self.options.distance
        columns = [] if items is None else items.get_columns()
        if chosen is None:
            names = [column.name for column in columns if kind_of(column) == "vector"]
            names = names or list(filter(None, [self._column("category")]))
        else:
            names = [] if chosen == "log" else [name.strip() for name in chosen.split(",")]
        if not names:
            return self._learnt_vectors()
        return item_vectors(pl.DataFrame(columns), names)

    def _learnt_vectors(self) -> "csr_matrix":
        """The items' audiences, reduced by a randomised SVD (Halko, Martinsson and Tropp, 2011)."""
        from scipy.sparse import csr_matrix

        audiences = unit_rows(self.train.matrix.T.tocsr())
        random = np.random.default_rng(self.train.seed)
        basis = random.standard_normal((audiences.shape[1], _FACTORS), np.float32)
        with single_blas_thread():
            for _ in range(3):
                basis = np.linalg.qr(audiences.T @ (audiences @ basis))[0]
        return unit_rows(csr_matrix(audiences @ basis))

    def _column(self, trait: str) -> str | None:
        columns = [] if self.window.items is None else self.window.items.columns
        chosen: str | None = getattr(self.options, trait)
        if chosen and chosen not in columns:
            raise unknown(f"item attribute for --{trait}:", chosen, columns)
        return chosen or trait_column(trait, columns)

    def _memberships(self, trait: str) -> "csr_matrix":
        from scipy.sparse import csr_matrix

        items, column = self.window.items, self._column(trait)
        if items is None or column is None or not items[column].count():
            raise Undefined(f"it needs each item's {trait}; give --items, and perhaps --{trait}")
        members = Grouping(column, column).members(items).unique(maintain_order=True)
        rows, (groups, names) = members["row"].to_numpy(), encode(members["label"])
        shares = 1 / np.bincount(rows)[rows]
        return csr_matrix((shares, (rows, groups)), shape=(len(items), len(names)))
