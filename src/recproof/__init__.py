"""Is this recommender better than the one we have, for whom, and is it safe to ship?"""

import importlib
from typing import TYPE_CHECKING, Any

from recproof.version import __version__ as __version__

# Names load on first use, so that `recproof --help` doesn't wait for Polars and Numba.
_HOMES = {
    "Assignment": "experiments.assignment",
    "Check": "checks.base",
    "Endpoint": "models.outside.endpoint",
    "Finding": "finding",
    "Fitted": "models.fitted",
    "InputError": "errors",
    "ListsFile": "models.outside.files",
    "Log": "data.log",
    "ModelContract": "api.contract",
    "Result": "result.result",
    "Rolling": "data.splits",
    "Store": "store.versions",
    "ab": "api.ab",
    "check": "api.check",
    "evaluate": "api.evaluate",
    "fit": "api.fit",
    "inspect": "api.inspect",
    "load": "api.load",
    "loop": "api.loop",
    "metric": "metrics",
    "off_policy": "api.off_policy",
    "plan": "api.plan",
    "read": "api.read",
    "release": "api.release",
    "score": "api.score",
    "simulate": "api.simulate",
    "tune": "api.tune",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from recproof.api.ab import ab as ab
    from recproof.api.check import check as check
    from recproof.api.contract import ModelContract as ModelContract
    from recproof.api.evaluate import evaluate as evaluate
    from recproof.api.fit import fit as fit
    from recproof.api.inspect import inspect as inspect
    from recproof.api.load import load as load
    from recproof.api.loop import loop as loop
    from recproof.api.off_policy import off_policy as off_policy
    from recproof.api.plan import plan as plan
    from recproof.api.read import read as read
    from recproof.api.release import release as release
    from recproof.api.score import score as score
    from recproof.api.simulate import simulate as simulate
    from recproof.api.tune import tune as tune
    from recproof.checks.base import Check as Check
    from recproof.data.log import Log as Log
    from recproof.data.splits import Rolling as Rolling
    from recproof.errors import InputError as InputError
    from recproof.experiments.assignment import Assignment as Assignment
    from recproof.finding import Finding as Finding
    from recproof.metrics import metric as metric
    from recproof.models.fitted import Fitted as Fitted
    from recproof.models.outside.endpoint import Endpoint as Endpoint
    from recproof.models.outside.files import ListsFile as ListsFile
    from recproof.result.result import Result as Result
    from recproof.store.versions import Store as Store
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'recproof' has no attribute '{name}'")
        return getattr(importlib.import_module(f"recproof.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
