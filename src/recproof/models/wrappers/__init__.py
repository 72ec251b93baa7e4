"""Models made of other models."""

import pkgutil

from recproof.models.wrappers.base import Wrapper, unwrapped

# Found by name when asked for, as a user's own model is. The switch runs backtests of its own,
# so it lives in a higher layer.
WRAPPERS = {
    "mmr": "models.wrappers.diversify:Mmr",
    "unlike-recent": "models.wrappers.diversify:UnlikeRecent",
    "popularity-penalty": "models.wrappers.popularity_penalty:PopularityPenalty",
    "fallback": "models.wrappers.fallback:Fallback",
    "blend": "models.wrappers.blend:Blend",
    "objective": "models.wrappers.objective:Objective",
    "switch": "switching:Switch",
}

__all__ = ["WRAPPERS", "Wrapper", "unwrapped", "wrapper_class"]


def wrapper_class(name: str) -> type[Wrapper]:
    """The wrapper of one of the names in `WRAPPERS`."""
    found: type[Wrapper] = pkgutil.resolve_name(f"recproof.{WRAPPERS[name]}")
    return found
