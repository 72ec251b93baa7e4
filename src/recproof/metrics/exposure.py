"""How often each item is shown: what the metrics of a whole fold read."""

from dataclasses import dataclass

from recproof.arrays import Ints
from recproof.data.train import Train
from recproof.metrics.context import Context


@dataclass(frozen=True, eq=False)
class Exposure:
    """The slots that some catalogue items take in the lists of some users.

    Attributes:
        counts: The slots of each of `items`. The counts of disjoint sets of users add.
        items: Catalogue codes: all that are eligible, or those of one slice.
    """

    counts: Ints
    items: Ints
    users: int
    k: int
    context: Context

    @property
    def train(self) -> Train:
        """The training window."""
        return self.context.train

    @property
    def popularity(self) -> Ints:
        """The training users of each of `items`."""
        return self.train.popularity[self.items]
