"""`result.plot`: a report's figures, one at a time."""

from typing import Any

from recproof.errors import InputError, unknown
from recproof.report.layout import Figure
from recproof.report.pages import page_of


def plot(result: Any, name: str | None = None, metric: str | None = None) -> Figure:
    """By default the page's first figure, and of several for one name, the deciding metric's."""
    figures = page_of(result).figures
    if not figures:
        raise InputError("This result has no figures to draw.")
    named = [figure for figure in figures if figure.name == (name or figures[0].name)]
    if not named:
        raise unknown("figure", str(name), dict.fromkeys(figure.name for figure in figures))
    chosen = [figure for figure in named if metric in (None, figure.metric)]
    if not chosen:
        raise unknown("metric", str(metric), [one.metric for one in named if one.metric])
    return chosen[0]
