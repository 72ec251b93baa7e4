"""The settings of an experiment's analysis."""

from typing import Annotated, Any, Literal

from pydantic import Field

from recproof.data.calendar import Moment
from recproof.data.reading.options import NO_ID, Format, Zone
from recproof.experiments.assignment import Shares
from recproof.settings import CommaSeparated, Settings

Names = Annotated[tuple[str, ...], CommaSeparated]


class Columns(Format):
    """Where things are in an experiment's table."""

    unit: str | None = None
    """The column of whatever was randomised, usually the user. With `none`, each row is one."""
    variant: str | None = None
    """The column of arms."""
    time: str | None = None
    """The column of times, or of day numbers."""
    event: str | None = None
    """The column of event types, such as impression, click and purchase."""
    item: str | None = None
    """The column of item ids, for `diversity`."""
    value: str | None = None
    """The column of what purchases were worth. Without one, price times quantity."""
    assignments: Any = None
    """A table of every unit and its arm, which brings in those who did nothing."""
    missing: Names = NO_ID
    """What stands for no unit or no arm, besides an empty cell."""
    timezone: Zone | None = None
    """The zone whose midnight ends a day."""


class Design(Settings):
    """How an experiment was set up, and how it is to be judged."""

    control: str | None = None
    """The arm that the others are compared with, if its name doesn't tell."""
    shares: Shares | None = None
    """The planned split, such as A=90,B=10. By default a `planned_share` column, or equal."""
    start: Moment | None = None
    """When the test began. Earlier rows only reduce noise, by CUPED."""
    end: Moment | None = None
    """The last day, if it was fixed in advance. There is then one look, once that day is in."""
    sequential: bool = True
    """Always-valid intervals, where there is a time column and no declared end."""
    test: Literal["auto", "welch", "permutation", "mann-whitney"] = "auto"
    """`auto` is Welch's test, or the permutation test for small or skewed and unequal arms."""
    cuped: Names = ()
    """Columns measured before the test, to reduce noise with."""
    lower_is_better: Names | None = None
    """The metrics that should fall. By default, those with names such as bounce or churn."""
    margin: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of revenue that is profit, for `clv` and `roi`."""
    cost: Annotated[float, Field(gt=0)] | None = None
    """What a variant costs per unit over the control, for `roi`."""
    churn: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of customers lost every 30 days, for `clv@N`."""
    discount: Annotated[float, Field(ge=0)] = 0.1
    """The yearly discount rate, for `clv@N`."""
