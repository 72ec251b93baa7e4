"""Matrix factorisation that learns an order."""

from typing import ClassVar

from recproof.models.learning.sampling import Sampled


class Bpr(Sampled):
    """Bayesian personalised ranking (Rendle and others, 2009).

    A score is a dot product plus the item's bias. The loss is `-log sigmoid(s - t)`, where `s`
    is the score of one of the user's items and `t` that of a drawn one.
    """

    name: ClassVar[str] = "bpr"
    pairwise: ClassVar[bool] = True
