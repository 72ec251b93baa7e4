"""Models made of other models."""

from recproof.models.wrappers.base import Wrapper, unwrapped
from recproof.models.wrappers.blend import Blend
from recproof.models.wrappers.diversify import Mmr, UnlikeRecent
from recproof.models.wrappers.fallback import Fallback
from recproof.models.wrappers.objective import Objective
from recproof.models.wrappers.popularity_penalty import PopularityPenalty

# A wrapper that runs evaluations lives in a higher layer, and adds itself here.
WRAPPERS: dict[str, type[Wrapper]] = {
    kind.name: kind for kind in (Mmr, UnlikeRecent, PopularityPenalty, Fallback, Blend, Objective)
}

__all__ = ["WRAPPERS", "Wrapper", "unwrapped"]
