"""People who chose this chose that next."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.data.lists import Lists
from recproof.data.rows import Rows, sums_by
from recproof.data.train import Request, Train
from recproof.models.base import Model, Range, Space
from recproof.models.inputs.links import Links
from recproof.models.inputs.sequences import latest, require_order, sessions_of
from recproof.models.inputs.signals import event_weights
from recproof.models.ranking import Picking, best_by_links


@dataclass(frozen=True, eq=False)
class Chain:
    """For each item, the chance of each item that has followed it."""

    chances: Links

    def recommend(self, request: Request) -> Lists:
        last = Links.of(latest(request.history.sequences, 1))
        return best_by_links(Picking.of(request), last, self.chances)


class Markov(Model):
    """A first-order Markov chain: what most often follows the user's last item in a session."""

    name: ClassVar[str] = "markov"
    space: ClassVar[Space] = {"reach": Range(1, 20, log=True)}

    reach: int = Field(1, ge=1, le=50)
    """How many steps later an item still counts as following. At `n` steps it counts `1 / n`."""

    def fit(self, train: Train) -> Chain:
        require_order(train, self.name)
        history, width = sessions_of(train), len(train.item_ids)
        items, sessions = history.sequences.values, history.events.owners
        strength = event_weights(history)
        steps = []
        for gap in range(1, self.reach + 1):
            earlier = np.flatnonzero((sessions[:-gap] == sessions[gap:]) & (strength[gap:] > 0))
            steps.append((items[earlier], items[earlier + gap], strength[earlier + gap] / gap))
        sources, targets, weights = map(np.concatenate, zip(*steps, strict=True))
        by_source = Rows.group(sources, width)
        followers, places = by_source.holding(targets[by_source.values]).merged(width)
        counts = sums_by(places, weights[by_source.values], len(followers.values))
        return Chain(Links.of(followers, counts / followers.totals(counts)[followers.owners]))
