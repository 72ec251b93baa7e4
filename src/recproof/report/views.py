"""A result's page, and its figures one at a time. Each is made from what `--json` prints."""

import importlib
from pathlib import Path

from recproof.errors import InputError, unknown
from recproof.report.layout import Figure, Page
from recproof.store.export import Target, write_text
from recproof.store.saved import Saved

# Imported on use, so that an experiment's page doesn't wait for the models.
_PAGES = {
    "backtest": "backtest",
    "gate": "backtest",
    "ab": "experiment",
    "loop": "loop",
    "off-policy": "off_policy",
    "inspect": "inspection",
    "tuning": "tuning",
}


def page_of(result: Saved) -> Page:
    """The page of a result of any kind."""
    if result.kind not in _PAGES:
        raise InputError(f"A {result.kind} has no report. Print it, or use its table().")
    module = importlib.import_module(f"recproof.report.pages.{_PAGES[result.kind]}")
    page: Page = module.page(result, result.to_dict())
    return page


def write_page(result: Saved, path: Target) -> None:
    """The ending is checked, so that a slip can't write over a log or a run."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is one page, so its name must end in .html: {path}")
    write_text(path, page_of(result).html())


def figure(result: Saved, name: str | None = None, metric: str | None = None) -> Figure:
    """By default the page's first figure, and of several for one name, the deciding metric's."""
    figures = page_of(result).figures
    if not figures:
        raise InputError("This result has no figures to draw.")
    named = [one for one in figures if one.name == (name or figures[0].name)]
    if not named:
        raise unknown("figure", str(name), dict.fromkeys(one.name for one in figures))
    chosen = [one for one in named if metric in (None, one.metric)]
    if not chosen:
        raise unknown("metric", str(metric), [one.metric for one in named if one.metric])
    return chosen[0]
