"""A factorisation machine and a network over the same embeddings."""

from typing import ClassVar

from recproof.data.train import Train
from recproof.models.inputs.attributes import shared_features
from recproof.models.neural.towers import FIRST, Towers, TwoSided


class DeepFm(TwoSided):
    """DeepFM (Guo et al., 2017) over a user's items and attributes, and an item's.

    An item that nobody has touched is judged by its attributes alone.
    """

    name: ClassVar[str] = "deepfm"

    def fit(self, train: Train) -> Towers:
        people, things = shared_features(train.users), shared_features(train.items)
        vectors = 2 * len(train.touched) + people.width + things.width
        self.require_means(train, vectors, self.factors + FIRST)
        from recproof.models.neural.tower_network import fit_towers

        return fit_towers(self, train, people, things, shared=True)
