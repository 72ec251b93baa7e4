"""`recproof.loop`."""

from typing import Any

from recproof.api.simulate import simulate
from recproof.closed_loop.loop import Loop, run
from recproof.closed_loop.world import Looping
from recproof.data.shop import Shop
from recproof.engine.progress import progress_bar
from recproof.engine.saving import destination, saved
from recproof.models.specs import labelled_models
from recproof.store.saved import Folder

_MODELS = ("popular", "item-knn", "re-ranked=popularity-penalty:base=item-knn")


def loop(
    models: Any = None,
    *,
    shop: Shop | None = None,
    out: Folder | None = None,
    progress: bool = False,
    **settings: Any,
) -> Loop:
    """Let models run a generated shop, and watch what their own lists teach them.

    Args:
        models: As for `evaluate`. The first is the baseline of the true effects. By default
            `popular`, `item-knn`, and `item-knn` under a popularity penalty.
        shop: One from `simulate`. By default, a small one with a month of history.
        out: A folder for the saved run and its `report.html`.
        progress: Show a progress bar on stderr.
        **settings: `rounds`, `k`, `repeats` and `seed`.
    """
    looping, labelled = Looping(**settings), labelled_models(models or _MODELS)
    folder = destination(out)
    shop = shop or simulate(events=10_000, days=30, seed=looping.seed)
    with progress_bar(looping.rounds * len(labelled), progress) as advance:
        result = run(shop, labelled, looping, advance)
    return saved(result, folder)
