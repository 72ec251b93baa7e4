"""A model trained on labels rather than on raw events."""

from dataclasses import dataclass, replace
from typing import ClassVar, cast

from recproof.arrays import Floats
from recproof.data.labels import Labeller, Labels
from recproof.data.lists import Lists
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.models.base import PairScorer
from recproof.models.wrappers.base import Around, Wrapped


@dataclass(frozen=True, eq=False)
class Relabelled(Wrapped):
    """Shows its model only labelled events, while all that a user has seen stays excluded."""

    labeller: Labeller
    window: Train

    def base_window(self, train: Train) -> Train:
        return self.window

    def recommend(self, request: Request) -> Lists:
        return self.base.recommend(self.labelled(request))

    def labelled(self, request: Request) -> Request:
        live = request.live_history and self.labeller.history(request.live_history)
        return replace(request, train=self.window, exclusions=request.excluded, live_history=live)


@dataclass(frozen=True, eq=False)
class RelabelledScorer(Relabelled):
    """For a model that scores pairs, so that objectives can be compared by AUC too."""

    def score_pairs(self, request: Request, items: Rows) -> Floats:
        return cast(PairScorer, self.base).score_pairs(self.labelled(request), items)


class Objective(Around, Labels):
    """Trains a model on labels: weights by event type, high ratings, or how much was watched.

    What counts as a hit stays as it was, so objectives can be compared.
    """

    name: ClassVar[str] = "objective"

    def fit(self, train: Train) -> Relabelled:
        labeller = self.labeller(train)
        window = labeller.window(train)
        fitted = self.base.fit(window)
        kind = RelabelledScorer if isinstance(fitted, PairScorer) else Relabelled
        return kind(fitted, labeller, window)
