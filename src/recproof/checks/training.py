"""What a model's loss curves say of its training."""

from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Floats
from recproof.checks.base import ModelCheck
from recproof.checks.evidence import Evidence
from recproof.display import percent
from recproof.errors import Undefined
from recproof.finding import Finding, Status
from recproof.models.base import Losses

_FEWEST_EPOCHS = 3


class TrainingCheck(ModelCheck):
    """A check on the `losses` of a model's last fit."""

    group: ClassVar[str] = "training"
    by_default = "blocks"

    def curves(self, label: str, evidence: Evidence) -> tuple[Floats, Floats]:
        """The training and the validation loss after each epoch. The latter may be empty."""
        losses = Losses.of(evidence.latest(label).inner[0])
        if not losses.training:
            raise Undefined("it keeps no losses")
        if rows := losses.rows(label):
            evidence.keep("losses", pl.DataFrame(rows))
        training, validation = np.array(losses.training), np.array(losses.validation)
        if len(training) < _FEWEST_EPOCHS:
            raise Undefined(f"it trained for fewer than {_FEWEST_EPOCHS} epochs")
        return training, validation


class Convergence(TrainingCheck):
    """The training loss has fallen, and has levelled off.

    A loss that is still falling only warns: stopping early can be a choice.
    """

    name: ClassVar[str] = "convergence"
    remedy = "If it never fell, check the learning rate and the labels. Otherwise train for longer."

    limit: float = Field(default=0.15, gt=0)
    """The share of the loss's whole fall that the last fifth of the epochs may bring."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        loss = self.curves(label, evidence)[0]
        path = f"{loss[0]:.4g} to {loss[-1]:.4g} in {len(loss):,} epochs"
        fall = loss[0] - loss[-1]
        # A flat, noisy curve ends below its start half the time, so the fall must outweigh rises.
        if not np.isfinite(loss).all() or fall <= max(0, 4 * np.quantile(np.diff(loss), 0.8)):
            return self.finding("fail", f"the loss did not fall: it went from {path}.")
        tail = max(1, len(loss) // 5)
        late = (loss[-tail - 1] - loss[-1]) / fall * (len(loss) - 1) / (5 * tail)
        message = f"the loss fell from {path}, {percent(late)} of that in the last fifth."
        return self.finding("pass" if late <= self.limit else "warn", message, late, self.limit)


class LossSpikes(TrainingCheck):
    """The training loss never jumps far above its best so far."""

    name: ClassVar[str] = "loss-spikes"
    remedy = "Lower the learning rate, clip the gradients, or look for a damaged batch."

    limit: float = Field(default=0.2, gt=0)
    """The largest jump, as a share of the best loss so far, or of its whole fall if more."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        loss = np.nan_to_num(self.curves(label, evidence)[0], nan=1e300, posinf=1e300)
        best = np.minimum.accumulate(loss)
        jumps = (loss - best) / np.maximum(np.abs(best), max(loss[0] - best[-1], 1e-8))
        spikes = (
            f"epoch {at + 1}: {loss[at]:.4g} after {best[at]:.4g}"
            for at in np.flatnonzero(jumps > self.limit)
        )
        worst = min(float(jumps.max()), 1e6)
        message = f"the loss's largest jump is {percent(worst)} (limit {percent(self.limit)})."
        return self.at_most(worst, self.limit, message, spikes)


class Overfitting(TrainingCheck):
    """The validation loss ends near its best, and not far above the training loss.

    A wide gap only warns while the validation loss is still at its best, unless `gap` is set.
    """

    name: ClassVar[str] = "overfitting"
    remedy = "Stop earlier, raise the regularization, or use fewer factors."

    limit: float = Field(default=0.1, ge=0)
    """How far the validation loss may end above its best, as a share of that."""
    gap: float = Field(default=2.0, ge=0)
    """How many times the training loss it may be, beyond the ratio of the first epoch."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        training, validation = self.curves(label, evidence)
        if not len(validation):
            raise Undefined("it keeps no validation loss")
        if not np.isfinite(validation).all():
            return self.finding("fail", "the validation loss is not a number.")
        best, size = validation.min(), np.maximum(np.abs(training), 1e-12)
        rise = (validation[-1] - best) / max(abs(best), 1e-12)
        gaps = validation[0] / size[0], validation[-1] / size[-1]
        message = (
            f"the validation loss ends at {validation[-1]:.4g}, {percent(rise)} above its best in "
            f"epoch {validation.argmin() + 1}, against a training loss of {training[-1]:.4g}."
        )
        wide = gaps[1] > self.gap * max(gaps[0], 1)
        strict = wide and (rise > 0.02 or "gap" in self.model_fields_set)
        status: Status = "fail" if rise > self.limit or strict else "warn" if wide else "pass"
        return self.finding(status, message, rise, self.limit)
