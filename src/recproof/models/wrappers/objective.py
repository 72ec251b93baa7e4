"""A model trained on labels rather than on raw events."""

from dataclasses import dataclass, replace
from typing import ClassVar

from recproof.data.labels import Labeller, Labels
from recproof.data.lists import Lists
from recproof.data.train import Request, Train
from recproof.models.wrappers.base import Part, Wrapped, Wrapper


@dataclass(frozen=True, eq=False)
class Relabelled(Wrapped):
    """Shows its model only labelled events, while all that a user has seen stays excluded."""

    labeller: Labeller
    window: Train

    def base_window(self, train: Train) -> Train:
        return self.window

    def recommend(self, request: Request) -> Lists:
        live = request.live_history
        return self.base.recommend(
            replace(
                request,
                train=self.window,
                exclusions=request.excluded,
                live_history=None if live is None else self.labeller.history(live),
            )
        )


class Objective(Wrapper, Labels):
    """Trains a model on labels: weights by event type, high ratings, or how much was watched.

    What counts as a hit stays as it was, so objectives can be compared.
    """

    name: ClassVar[str] = "objective"

    base: Part
    """The model to train."""

    def fit(self, train: Train) -> Relabelled:
        labeller = self.labeller(train)
        window = labeller.window(train)
        return Relabelled(self.base.fit(window), labeller, window)
