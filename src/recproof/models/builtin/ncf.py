"""Neural collaborative filtering."""

from typing import ClassVar

from recproof.data.features import Vocabulary
from recproof.data.train import Train
from recproof.models.neural.towers import FIRST, Towers, TwoSided


class Ncf(TwoSided):
    """A dot product and a multilayer network, each with its own embeddings (He et al., 2017).

    A user is embedded by their items instead of by their id, so new users need no refit.
    """

    name: ClassVar[str] = "ncf"

    def fit(self, train: Train) -> Towers:
        self.require_means(train, 4 * len(train.touched), self.factors + FIRST)
        from recproof.models.neural.tower_network import fit_towers

        return fit_towers(self, train, Vocabulary([]), Vocabulary([]), shared=False)
