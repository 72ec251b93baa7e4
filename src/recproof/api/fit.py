"""`recproof.fit`."""

from typing import Any

from recproof.data.reading.events import read_log
from recproof.data.reading.options import Reading
from recproof.engine.fitting import Fitting, fit_model
from recproof.models.fitted import Fitted
from recproof.models.specs import as_model
from recproof.settings import route


def fit(log: Any, model: Any, **settings: Any) -> Fitted:
    """Fit one model, to ask it for lists or to save it.

    Args:
        log: A `Log`, or anything that `read` takes.
        model: A spec such as `"als:factors=32"`, or a model object.
        **settings: Those of `read`, and `train`, `until`, `repeats`, `relevant`, `fill` and
            `seed` as for `evaluate`. By default it learns from the whole log.
    """
    for_reading, for_fitting = route(settings, Reading, Fitting)
    model, fitting = as_model(model), Fitting(**for_fitting)
    return fit_model(read_log(log, Reading(**for_reading)), model, fitting)
