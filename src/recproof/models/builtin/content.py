"""More like what you chose, going by what the items are."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Codes, Floats, Keys
from recproof.data.features import Vocabulary, cosines, describing, unit_rows
from recproof.data.lists import MAX_K, Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Embeddings, Model, Range, Space
from recproof.models.guards import require_memory
from recproof.models.inputs.attributes import ColumnNames, require_features
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import strengths
from recproof.models.learning.factors import pair_products
from recproof.models.learning.neighbours import linked_scores
from recproof.models.ranking import ItemVectors, Picking, best_by_links, best_by_vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_PAIRS = 20_000


@dataclass(frozen=True, eq=False)
class Descriptions:
    """Each item's features, and each feature's items."""

    features: Links
    holders: Links
    feature_keys: Keys
    terms: int

    def recommend(self, request: Request) -> Lists:
        return best_by_links(Picking.of(request), self._profiles(request), self.holders)

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return linked_scores(self._profiles(request), self.holders, items, len(self.features.rows))

    def similar_items(self, picking: Picking, items: Codes) -> Lists:
        described = self.features.matrix(len(self.feature_keys))[items]
        return best_by_links(picking, Links.from_matrix(described), self.holders)

    def _profiles(self, request: Request) -> Links:
        nothing = Rows.empty(len(request))
        strongest = Picking(self.terms, request.user_keys, self.feature_keys, nothing)
        return Links.from_lists(best_by_links(strongest, _shares(request), self.features))


@dataclass(frozen=True, eq=False)
class Directions:
    """Dense item vectors of length 1."""

    vectors: Floats

    @cached_property
    def index(self) -> ItemVectors:
        return ItemVectors.of(self.vectors)

    def recommend(self, request: Request) -> Lists:
        return best_by_vectors(Picking.of(request), self._profiles(request), self.index)

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        profiles = self._profiles(request)
        products = pair_products(profiles, self.vectors, items)
        return np.where(np.repeat(profiles.any(axis=1), items.lengths), products, np.nan)

    def embeddings(self, train: Train) -> Embeddings:
        return Embeddings(self.vectors, self._profiles(train.request(train.user_ids, 1)))

    def _profiles(self, request: Request) -> Floats:
        return np.asarray(_shares(request).matrix(len(self.vectors)) @ self.vectors)


class Content(Model):
    """Scores an item by its mean cosine with the user's items, from the item table alone.

    It goes by the table's vectors if there are any, and otherwise by its attributes and text.
    """

    name: ClassVar[str] = "content"
    space: ClassVar[Space] = {"terms": Range(5, 500, log=True)}

    columns: ColumnNames = None
    """The item columns to go by, joined by +. By default, each is weighted by what it tells."""
    terms: int = Field(50, ge=1, le=MAX_K)
    """How many of a user's strongest features to search by. Vectors are always used whole."""

    def fit(self, train: Train) -> Descriptions | Directions:
        items = pl.DataFrame(train.items)
        vocabulary = Vocabulary.learn(items, self.columns or describing(items))
        require_features(vocabulary, self.name)
        features = vocabulary.matrix(items, len(items))
        if self.columns is None and len(vocabulary.columns) > 1:
            weights = _column_weights(features, vocabulary, train)
            features.data *= np.sqrt(weights)[vocabulary.owners[features.indices]]
        vectors = unit_rows(features)
        if any(column.kind == "vector" for column in vocabulary.columns):
            size = 12 * len(items) * vocabulary.width
            require_memory(self.spec, size, "its item vectors", "Name fewer columns.")
            return Directions(vectors.toarray())
        keys = np.arange(vocabulary.width, dtype=np.uint64)
        terms = min(self.terms, vocabulary.width)
        return Descriptions(
            Links.from_matrix(vectors), Links.from_matrix(vectors.T.tocsr()), keys, terms
        )


def _column_weights(features: "csr_matrix", vocabulary: Vocabulary, train: Train) -> Floats:
    """How well each column tells two items of one user from two of different users.

    This is Fisher's discriminant, taken one column at a time.
    """
    chosen, random = strengths(train.history).rows, np.random.default_rng(train.seed)
    neighbours = np.flatnonzero(np.diff(chosen.owners) == 0)
    weights = np.zeros(len(vocabulary.columns))
    if len(neighbours):
        places = random.choice(neighbours, _PAIRS)
        first, second = chosen.values[places], chosen.values[places + 1]
        for column in range(len(weights)):
            part = features[:, vocabulary.owners == column]
            together, apart = cosines(part, first, np.stack([second, np.roll(second, 1)]))
            weights[column] = (together - apart).mean() / (together.var() + apart.var() + 1e-3)
    # No column is dropped, so that it can still tell apart items that agree on the rest.
    return np.maximum(weights, max(weights.max() / 100, 1e-6))


def _shares(request: Request) -> Links:
    chosen = strengths(request.history)
    return chosen.weighted(chosen.weights / chosen.rows.totals(chosen.weights)[chosen.rows.owners])
