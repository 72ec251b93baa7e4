"""From scores to lists. Exclusions, the cut at k, ties and filling happen here, for every model."""

from recproof.models.ranking.picking import (
    ItemVectors,
    Picking,
    best_by_charts,
    best_by_links,
    best_by_rows,
    best_by_scores,
    best_by_vectors,
    extend,
    fill,
)

__all__ = [
    "ItemVectors",
    "Picking",
    "best_by_charts",
    "best_by_links",
    "best_by_rows",
    "best_by_scores",
    "best_by_vectors",
    "extend",
    "fill",
]
