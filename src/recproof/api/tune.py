"""`recproof.tune`."""

from typing import Any

from recproof.data.splits import Split
from recproof.engine.planning import make_plan
from recproof.engine.progress import progress_bar
from recproof.engine.saving import destination, saved
from recproof.metrics import Metric, choose
from recproof.models.specs import as_model
from recproof.store.saved import Folder
from recproof.tuning.options import Tuning
from recproof.tuning.search import search
from recproof.tuning.tuned import Tuned


def tune(
    log: Any,
    model: Any,
    *,
    split: Split | str = "rolling",
    metric: str | Metric = "ndcg@10",
    out: Folder | None = None,
    progress: bool = False,
    **settings: Any,
) -> Tuned:
    """Search for a model's best settings, on folds that end before `evaluate`'s first cutoff.

    Args:
        log: A `Log`, or anything that `read` takes.
        model: One model. Settings that it fixes, as in `als:factors=64`, stay fixed.
        split: The split that you will report on.
        metric: What to make best.
        out: A folder that keeps each trial, and that a later call resumes from.
        progress: Show a progress bar on stderr.
        **settings: `trials`, `seconds`, `tuning_folds` and `space`, and those of `evaluate`.
    """
    options = Tuning(
        **{name: settings.pop(name) for name in Tuning.model_fields if name in settings}
    )
    asked, folder = choose(metric)[0], destination(out)
    plan = make_plan(log, {"tuned": as_model(model)}, split, settings | {"baseline": "tuned"})
    with progress_bar(options.trials, progress) as advance:
        tuned = search(plan, "tuned", asked, options, folder, advance)
    return saved(tuned, folder)
