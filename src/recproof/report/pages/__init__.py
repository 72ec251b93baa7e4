"""A page for each kind of run. Each is made from the figures that `--json` prints."""

import importlib
from typing import Any

from recproof.report.layout import Page

# Imported on use, so that an experiment's page doesn't wait for the models.
_MODULES = {
    "backtest": "backtest",
    "ab": "experiment",
    "loop": "loop",
    "off-policy": "off_policy",
    "inspect": "inspection",
    "tuning": "tuning",
}


def page_of(result: Any) -> Page:
    """The page of a result of any kind."""
    record = result.to_dict()
    module = importlib.import_module(f"{__name__}.{_MODULES[record.get('kind', 'backtest')]}")
    page: Page = module.page(result, record)
    return page
