"""What a check is, and asking for one by name."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from recproof.checks.evidence import Evidence, Fit
from recproof.errors import InputError, Undefined, unknown
from recproof.evaluation.rules import Rules
from recproof.finding import Finding, Status
from recproof.importing import imported
from recproof.metrics import choose
from recproof.settings import Settings

_PATH = object()
Data = Annotated[Any, _PATH]
"""A path or a table. In a gate file, the path is taken from the file's folder."""
Share = Annotated[float, Field(ge=0, le=1)]
MetricName = Annotated[str, AfterValidator(lambda name: choose(name)[0].name)]
_EXAMPLES = 5


class Check(Settings):
    """One test of a recommender system, with its settings as fields.

    A subclass with a `name` can be asked for by that name. It defines `run`, which looks at the
    `Evidence` and returns a `Finding`, usually through `at_most` or `finding`.
    """

    name: ClassVar[str]
    group: ClassVar[str] = "your own"
    remedy: ClassVar[str] = ""
    by_default: ClassVar[Literal["blocks", "warns"] | None] = None

    warn: bool = False
    """Report a problem without blocking the gate."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if name := vars(cls).get("name"):
            if name in CHECKS and CHECKS[name].is_built_in():
                raise InputError(f"There is already a check named '{name}'. Choose another name.")
            CHECKS[name] = cls

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith(f"{__package__}.")

    @abstractmethod
    def run(self, evidence: Evidence) -> Finding | list[Finding]:
        """Judge the evidence. Raise `Undefined`, with the reason, if it can't be judged."""

    def applies(self, rules: Rules) -> bool:
        """Whether its metrics can be measured under these rules."""
        return True

    def metrics(self) -> list[str]:
        """The metrics that the backtest must measure for this check."""
        return []

    def slices(self) -> list[str]:
        """What the backtest must slice by for this check."""
        return []

    def finding(
        self,
        status: Status,
        message: str,
        observed: float | None = None,
        limit: float | None = None,
        examples: Iterable[object] = (),
    ) -> Finding:
        """A finding of this check. Examples and the remedy come only with a problem."""
        observed = None if observed is None else float(observed)
        if status in ("pass", "skip"):
            return Finding(self.name, status, message, observed, limit)
        shown = [str(example)[:200] for example in islice(examples, _EXAMPLES)]
        return Finding(self.name, status, message, observed, limit, shown, self.remedy)

    def at_most(
        self, observed: float, limit: float, message: str, examples: Iterable[object] = ()
    ) -> Finding:
        """A pass if `observed` is within the limit, and otherwise a failure."""
        return self.finding(
            "pass" if observed <= limit else "fail", message, observed, limit, examples
        )


class ModelCheck(Check):
    """A check that judges each model under test by itself."""

    model: str | None = None
    """The model's label. By default `candidate`, or else every model but the baseline."""

    def observe(self, fit: Fit, evidence: Evidence) -> Any:
        """Something small to keep from each fit, for `evidence.observed`."""

    @abstractmethod
    def judge(self, label: str, evidence: Evidence) -> Finding:
        """Judge one model. The message need not name it."""

    def run(self, evidence: Evidence) -> list[Finding]:
        findings = []
        for label in evidence.under_test(self.model):
            try:
                finding = self.judge(label, evidence)
            except Undefined as reason:
                finding = self.finding("skip", f"{reason}.")
            findings.append(replace(finding, message=f"{label}: {finding.message}"))
        return findings


CHECKS: dict[str, type[Check]] = {}


def as_check(given: Any, locate: Callable[[str], str] = str) -> Check:
    """The check that a name, a `[[check]]` table, a class or an instance stands for."""
    if isinstance(given, Check):
        return given
    if isinstance(given, type) and issubclass(given, Check):
        return given()
    settings = dict(given) if isinstance(given, Mapping) else {"name": given}
    if "name" not in settings:
        raise InputError(f'A check has no name: {settings}\nAdd a line such as name = "beats".')
    kind = _kind(str(settings.pop("name")))
    kind.model_rebuild()
    for key, field in kind.model_fields.items():
        if _PATH in field.metadata and isinstance(settings.get(key), str | os.PathLike):
            settings[key] = locate(os.fspath(settings[key]))
    try:
        return kind(**settings)
    except InputError as error:
        raise InputError(f"In the check '{kind.name}': {error}") from None


def _kind(name: str) -> type[Check]:
    if ":" not in name:
        if name not in CHECKS:
            raise unknown("check", name, CHECKS)
        return CHECKS[name]
    kind = imported(name)
    if not (isinstance(kind, type) and issubclass(kind, Check) and hasattr(kind, "name")):
        raise InputError(f"{name} is not a check. Subclass recproof.Check, and give it a name.")
    return kind
