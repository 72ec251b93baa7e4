"""How many units and days a test needs, and the smallest effect that it could find."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import ndtri

from recproof.display import MISSING, Summary, Table, counted, percent
from recproof.errors import InputError
from recproof.experiments.assignment import Shares
from recproof.experiments.contrast import SMALL_ARM
from recproof.experiments.record import Recorded, signed
from recproof.settings import Relative, Settings
from recproof.statistics.clustered import CONFIDENCE
from recproof.statistics.sequential import single_look_level

_USUAL_DAYS = 14
_ROUNDS = 60
_LOOKS = (
    "one: at an end declared with `recproof ab --end`. daily: always-valid intervals, with which "
    "a test may stop as soon as it has a verdict. The power is that of the last look."
)


class Planning(Settings):
    """What is known before a test."""

    mean: PositiveFloat
    """The metric's level today, per unit: a rate such as 0.02, or a mean."""
    sd: PositiveFloat | None = None
    """Its standard deviation between units. Leave it out for a share of units."""
    lift: Annotated[Relative, Field(gt=-1)] | None = None
    """The relative change to find, as 5% or 0.05. Without it, the smallest that could be found."""
    units: Annotated[int, Field(gt=0, le=10**12)] | None = None
    """How many units there will be, in all the arms together."""
    daily: PositiveFloat | None = None
    """How many units enter each day. One who returns counts once."""
    days: Annotated[int, Field(gt=0, le=36_500)] | None = None
    """How long the test will run."""
    shares: Shares = Field({"A": 0.5, "B": 0.5})
    """The split, with the control first."""
    metric_count: PositiveInt = 1
    """How many metrics will be compared, since the correction costs power."""
    power: Annotated[float, Field(ge=0.5, lt=1)] = 0.8
    """The chance of finding the effect, if it is there."""


class Sizing(Recorded):
    """What `recproof.plan` worked out, for one look at the end and for daily looks."""

    kind = "plan"

    def summary(self) -> Summary:
        rows = [
            [
                row["looks"],
                f"{row['units']:,}",
                f"{row['days']:,}" if row["days"] else MISSING,
                percent(row["lift"], signed=True),
                signed(row["difference"]),
            ]
            for row in self.record["metrics"]
        ]
        table = Table(["looks", "units", "days", "lift", "difference"], rows)
        return Summary(self._preamble(), [("All the arms together", table)], [("Looks", _LOOKS)])

    def _preamble(self) -> Iterator[tuple[str, str]]:
        plan = self.record["protocol"]
        spread = "as a share of units"
        if plan["sd"]:
            spread = f"with a standard deviation of {plan['sd']:g} in every arm"
        split = ", ".join(f"{arm} {share:.0%}" for arm, share in plan["shares"].items())
        yield "Metric", f"A mean of {plan['mean']:g}, {spread}."
        tests = counted(plan["metric_count"] * (len(plan["shares"]) - 1), "comparison")
        yield "Test", f"{split}; two-sided at 5% over {tests}, with {plan['power']:.0%} power."


def size(plan: Planning) -> Sizing:
    """By the normal approximation, for the smallest variant, at Holm's strictest level."""
    if plan.sd is None and max(plan.mean, plan.mean * (1 + (plan.lift or 0))) >= 1:
        raise InputError("A share of units stays below 1. For any other metric, give --sd.")
    if len(plan.shares) < 2:
        raise InputError("--shares needs two arms or more, as in A=90,B=10.")
    units = plan.units or (plan.daily and plan.days and math.ceil(plan.daily * plan.days))
    if bool(plan.lift) == bool(units):
        raise InputError(
            "Give either --lift, to learn the units needed, or --units (or --daily and --days), "
            "to learn the smallest lift that could be found."
        )
    rows = [_solve(plan, int(units or 0), looks) for looks in ("one", "daily")]
    return Sizing({"protocol": plan.model_dump(), "metrics": rows, "findings": []})


def _solve(plan: Planning, given: int, looks: str) -> dict[str, Any]:
    """The boundary depends on the days, and a share's spread on the lift, so this repeats."""
    control, *variants = plan.shares.values()
    level = (1 - CONFIDENCE) / (len(variants) * plan.metric_count)
    units, difference, days = given, plan.mean * (plan.lift or 0), plan.days
    fewest = SMALL_ARM / min(plan.shares.values())  # below this, the approximation flatters
    for _ in range(_ROUNDS):
        look = level if looks == "one" else single_look_level(level, days or _USUAL_DAYS)
        errors = float(ndtri(plan.power) - ndtri(look / 2))
        before, after = (
            plan.sd**2 if plan.sd else max(0, rate * (1 - rate))
            for rate in (plan.mean, plan.mean + difference)
        )
        reach = errors * math.sqrt(before / control + after / min(variants))
        if given:
            difference = reach / math.sqrt(given)
        else:
            units = math.ceil(max(fewest, min(reach / abs(difference), 1e9) ** 2))
        days = math.ceil(units / plan.daily - 1e-9) if plan.daily and not (given and days) else days
    figures = {"units": units, "days": days, "lift": difference / plan.mean}
    return {"looks": looks, "slice": {}} | figures | {"difference": difference}
