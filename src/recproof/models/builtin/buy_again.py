"""The user's own past purchases: hard to beat wherever repeats count."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import Model
from recproof.models.inputs.links import Links
from recproof.models.ranking import Picking, best_by_links


@dataclass(frozen=True, eq=False)
class Habits:
    """Links each item to itself, so that a user's history is their list."""

    itself: Links

    def recommend(self, request: Request) -> Lists:
        history = request.history.seen_events
        counts = Links.of(history.items, history.per_item(np.ones(len(history.events.values))))
        popularity = request.train.popularity
        # Too slight to outweigh one purchase, however often the item was bought.
        nudge = 1 + 1e-7 * popularity / (popularity.max() + 1)
        return best_by_links(Picking.of(request), counts, self.itself, nudge)


class BuyAgain(Model):
    """What the user has bought most often, with ties going to the more popular item.

    It has nothing to offer where repeats are excluded.
    """

    name: ClassVar[str] = "buy-again"

    def fit(self, train: Train) -> Habits:
        return Habits(Links.of(Rows.identity(len(train.item_ids))))
