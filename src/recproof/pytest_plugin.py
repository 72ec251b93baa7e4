"""A gate file as tests: `pytest recproof.toml` makes one test case of each check.

Every pytest run loads this module, so it imports the rest of recproof only for a gate file.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from recproof.errors import InputError

if TYPE_CHECKING:
    from recproof.checks.evidence import Evidence
    from recproof.checks.suites import Case


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "GateFile | None":
    """A TOML file is a gate if it is named `test_*.toml`, or given by name to pytest."""
    named = file_path.name.startswith("test_") or parent.session.isinitpath(file_path)
    if file_path.suffix == ".toml" and file_path.name != "pyproject.toml" and named:
        return GateFile.from_parent(parent, path=file_path)
    return None


class GateFile(pytest.File):
    """The checks of one file. They share one reading of the log and one backtest."""

    _evidence: "Evidence | None" = None

    def collect(self) -> Iterator["CheckItem"]:
        from recproof.checks.suites import suite
        from recproof.config import Config

        try:
            self.gate = Config.read(self.path)
            self.cases = suite(self.gate.checks, self.gate.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        names = [case.kind.name for case in self.cases]
        for place, (name, case) in enumerate(zip(names, self.cases, strict=True)):
            number = f"[{names[: place + 1].count(name)}]" if names.count(name) > 1 else ""
            yield CheckItem.from_parent(self, name=name + number, case=case)

    def evidence(self) -> "Evidence":
        from recproof.engine.evidence import gather

        if self._evidence is None:
            self._evidence = gather(self.cases, **self.gate.arguments())
        return self._evidence

    def teardown(self) -> None:
        self._evidence = None


class CheckItem(pytest.Item):
    """One check. It fails if it would block the gate."""

    def __init__(self, *, case: "Case", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case

    def runtest(self) -> None:
        from recproof.checks.outputs import details

        assert isinstance(self.parent, GateFile)
        try:
            findings = self.case.run(self.parent.evidence())
        except InputError as error:
            raise pytest.fail.Exception(f"Could not run: {error}", pytrace=False) from None
        texts = [(one, "\n".join(details(one))) for one in findings]
        if problems := [f"{one.status}: {text}" for one, text in texts if one.blocks]:
            pytest.fail("\n".join(problems), pytrace=False)
        for text in (text for one, text in texts if one.status == "warn"):
            warnings.warn_explicit(text, UserWarning, str(self.path), 1)
        if all(one.status == "skip" for one in findings):
            raise pytest.skip.Exception(findings[0].message, _use_item_location=True)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
