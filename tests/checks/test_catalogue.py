"""The catalogue in docs/checks.md is made from the checks. Run this file to bring it up to date."""

import inspect
from pathlib import Path

from recproof.checks import default_suite

PAGE = Path(__file__).parents[2] / "docs" / "checks.md"
MARK = "<!-- The rest is made from docstrings by: python tests/checks/test_catalogue.py -->\n"
RUNS = {"blocks": "", "warns": "", None: " *Runs only when asked for.*"}


def one_line(text):
    return " ".join(inspect.cleandoc(text).split())


def setting(name, field):
    default = field.get_default(call_default_factory=True)
    shown = f" = {list(default) if isinstance(default, tuple) else default!r}".lower()
    shown = "" if field.is_required() or default in (None, {}, [], ()) else shown.replace("'", '"')
    required = " (required)" * field.is_required()
    return f"- `{name}{shown}`{required}: {one_line(field.description)}"


def catalogue():
    parts, group = [], None
    for kind in (case.kind for case in default_suite()):
        if kind.group != group:
            parts.append(f"### {(group := kind.group).capitalize()}")
        kind.model_rebuild()
        parts.append(f"**`{kind.name}`** {one_line(kind.__doc__)}{RUNS[kind.by_default]}")
        fields = {n: f for n, f in kind.model_fields.items() if n not in ("warn", "model")}
        parts += ["\n".join(setting(*field) for field in fields.items())] * bool(fields)
    return "\n" + "\n\n".join(parts) + "\n"


def test_the_catalogue_is_current():
    assert PAGE.read_text().split(MARK)[1] == catalogue()


def test_every_check_has_a_remedy():
    assert [case.kind.name for case in default_suite() if not case.kind.remedy] == []


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().split(MARK)[0] + MARK + catalogue())
