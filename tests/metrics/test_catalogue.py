"""The catalogue in docs/metrics.md is made from the metrics. Run this file to update it."""

import inspect
from pathlib import Path

import pytest

from recproof.metrics import catalogue

PAGE = Path(__file__).parents[2] / "docs" / "metrics.md"
MARK = "<!-- The rest is made from docstrings by: python tests/metrics/test_catalogue.py -->\n"


def tables():
    lines = []
    for family, metrics in catalogue().items():
        lines += ["", f"### {family}", "", "| Metric | Better | Definition |", "|---|---|---|"]
        for one in metrics:
            better = "higher" if one.higher_is_better else "lower"
            marks = " †" * (one.reads == "exposure") + " ‡" * (not one.merges)
            definition = " ".join(inspect.getdoc(one.function).split())
            lines.append(f"| `{one.typed}`{marks} | {better} | {definition} |")
    return "\n".join(lines) + "\n"


def test_the_catalogue_is_current():
    assert PAGE.read_text().split(MARK)[1] == tables()


def test_the_command_lists_every_metric_with_its_docstring(cli):
    text = " ".join(cli("list", "metrics").out.split())
    metrics = [one for family in catalogue().values() for one in family]
    assert [one.name for one in metrics if f"{one.typed} {one.summary}" not in text] == []


@pytest.mark.parametrize(
    ("what", "name"), [("models", "als"), ("checks", "beats"), ("splits", "next-item")]
)
def test_the_other_lists_explain_each_entry(cli, what, name):
    summaries = {entry["name"]: entry["summary"] for entry in cli("list", what, "--json").json}
    assert name in summaries
    assert all(summaries.values())


def test_a_misspelt_list_is_refused(cli):
    ran = cli("list", "metric")
    assert (ran.code, "Did you mean 'metrics'" in ran.err) == (2, True)


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().split(MARK)[0] + MARK + tables())
