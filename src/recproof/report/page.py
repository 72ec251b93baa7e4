"""One HTML page from a result."""

from typing import Any

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader

from recproof.result import summary
from recproof.result.result import Result


def render(result: Result) -> str:
    """Who won, the tables and the daily curve, in one file that needs no network."""
    record = result.to_dict()
    template = Environment(loader=PackageLoader("recproof.report"), autoescape=True).get_template(
        "run.html"
    )
    return template.render(
        conclusions=summary.conclusions(record),
        preamble=summary.preamble(record),
        tables=summary.tables(record),
        daily=_daily_curve(record) if record["daily"] else None,
    )


def _daily_curve(record: dict[str, Any]) -> str:
    metric = record["metrics"][0]["metric"]
    figure = go.Figure(layout={"template": "simple_white", "yaxis_title": metric})
    for model in record["protocol"]["models"]:
        rows = [row for row in record["daily"] if (row["model"], row["metric"]) == (model, metric)]
        days, values = [row["slice"]["day"] for row in rows], [row["value"] for row in rows]
        figure.add_scatter(x=days, y=values, name=model.replace("<", "&lt;"))
    return str(figure.to_html(full_html=False, include_plotlyjs=True))
