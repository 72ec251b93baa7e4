"""The bestsellers of the aisle that the user knows best."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from recproof.arrays import Keys
from recproof.data.features import Column
from recproof.data.ids import id_keys
from recproof.data.lists import Lists
from recproof.data.names import trait_column
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.errors import InputError, unknown
from recproof.models.base import Model
from recproof.models.builtin.popular import Popular
from recproof.models.inputs.links import Links
from recproof.models.ranking import Picking, best_by_charts, best_by_links


@dataclass(frozen=True, eq=False)
class Aisles:
    """Each item's categories, and each category's items with their popularity."""

    categories: Links
    charts: Links
    keys: Keys

    def recommend(self, request: Request) -> Lists:
        one = Picking(1, request.user_keys, self.keys, Rows.empty(len(request)))
        favourites = best_by_links(one, Links.of(request.history.sequences), self.categories)
        return best_by_charts(Picking.of(request), favourites.items[:, 0].copy(), self._falling)

    @cached_property
    def _falling(self) -> Links:
        """Without the items that nobody has, which would all tie."""
        charts = self.charts.where(self.charts.weights > 0)
        order = np.lexsort((-charts.weights, charts.rows.owners))
        return Links(charts.rows.holding(charts.rows.values[order]), charts.weights[order])


class PopularInCategory(Model):
    """The most popular items in the category where the user has most events.

    An item may have several categories. A user with no history gets no list.
    """

    name: ClassVar[str] = "popular-in-category"

    column: str | None = None
    """The item attribute to go by. By default, the first that is named like a category."""

    def fit(self, train: Train) -> Aisles:
        labels = self._labels(train.items)
        column = Column.learn(labels, at_least=1)
        items, places, _ = column.cells(labels)
        categories = Links.of(Rows.group(items, len(train.item_ids), places))
        members = categories.rows.transposed(len(column.terms))
        charts = Links.of(members, Popular().fit(train).scores[members.values])
        return Aisles(categories, charts, id_keys(column.terms, train.seed))

    def _labels(self, items: pl.DataFrame | None) -> pl.Series:
        names = [] if items is None else items.columns
        name = self.column or trait_column("category", names)
        if items is None or name is None:
            raise InputError(
                f"{self.name} needs each item's category. The items have: "
                f"{', '.join(names) or 'no attributes'}.\n"
                f"Give a table with --items, and name its column, as in {self.name}:column=aisle."
            )
        if name not in names:
            raise unknown("item attribute", name, names)
        # As a list of text, neither a number nor a phrase is taken for anything but a label.
        return items.select(pl.concat_list(name).cast(pl.List(pl.String))).to_series()
