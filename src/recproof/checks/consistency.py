"""Features as they were in training, against the same features as logged at serving."""

from typing import ClassVar

import numpy as np
import polars as pl

from recproof.arrays import Bools, Floats
from recproof.checks.base import Check, Data, Share
from recproof.checks.columns import agree, keyed, kind_of, numbers
from recproof.checks.evidence import Evidence
from recproof.display import counted, percent
from recproof.errors import Undefined
from recproof.finding import Finding

_FEWEST_ROWS = 20
_NOISE = 2.3  # two samples of one distribution pass this Kolmogorov-Smirnov bound 1 time in 20,000
_SHIFT = 0.2


class FeatureConsistency(Check):
    """Features logged at serving equal those used in training.

    Rows are paired by whichever of user, item and time both tables have. Where too few pair up,
    distributions are compared. It names each feature's likely fault: missing, retyped, unscaled
    or stale.
    """

    name: ClassVar[str] = "feature-consistency"
    group: ClassVar[str] = "features"
    remedy = "Compute features with one piece of code, and ship the scaler with the model."

    training: Data
    """The features used in training."""
    serving: Data
    """Those logged at serving."""
    ignore: tuple[str, ...] = ()
    """Columns that are not features, such as the label."""
    limit: Share = 0.01
    """The share of a feature's paired rows that may differ."""

    def run(self, evidence: Evidence) -> Finding:
        training, keys = keyed(evidence.log, self.training, "the training features")
        serving, serving_keys = keyed(evidence.log, self.serving, "the serving features")
        names = [name for name in training.columns if name not in (*keys, *self.ignore)]
        if not names or min(len(training), len(serving)) < _FEWEST_ROWS:
            raise Undefined(f"it needs features, and {_FEWEST_ROWS} rows in each table")
        training = training.sort("time", maintain_order=True) if "time" in keys else training
        pairs = _pairs(training, serving, [key for key in keys if key in serving_keys])
        faults = []
        for name in names:
            if name not in serving.columns:
                fault = "missing: serving has no such column"
            elif pairs is None:
                fault = _unlike(training[name], serving[name])
            else:
                fault = self._differing(training, serving[name], pairs, keys)
            faults += [f"{name} is {fault}"] * bool(fault)
        how = "in distribution" if pairs is None else f"over {len(pairs):,} paired rows"
        message = f"{len(faults)} of {counted(len(names), 'feature')} differ at serving, {how}."
        return self.at_most(len(faults), 0, message, faults)

    def _differing(
        self, training: pl.DataFrame, cells: pl.Series, pairs: pl.DataFrame, keys: list[str]
    ) -> str:
        name = cells.name
        trained, served = training[name].gather(pairs["trained"]), cells.gather(pairs["served"])
        wrong = ~_same(trained, served)
        if wrong.mean() <= self.limit:
            return ""
        if fault := _retyped(trained, served):
            return fault
        row = int(wrong.argmax())
        example = f"{_shown(served[row])} for {_shown(trained[row])}"
        where = f"in {percent(wrong.mean())} of rows, as {example}"
        ours, theirs = served.filter(wrong), trained.filter(wrong)
        if ours.n_unique() == 1 < theirs.n_unique() or ours.is_null().mean() > 0.5:  # type: ignore[operator]
            return f"missing {where}"
        if _linear(numbers(theirs).to_numpy(), numbers(ours).to_numpy(), exactly=True):
            return f"unscaled {where}"
        for ids in ([key] for key in keys if key != "time" and "time" in keys):
            history = training.select(*ids, name).with_row_index("earlier")
            asked = training[pairs["trained"]].select(*ids, row=pairs["trained"], **{name: served})
            if history[name].dtype == served.dtype:
                found = asked.filter(wrong).join(
                    history.unique([*ids, name], keep="first"), on=[*ids, name]
                )
                if 2 * (found["earlier"] < found["row"]).sum() > wrong.sum():
                    return f"stale {where}"
        return f"different {where}"


def _pairs(training: pl.DataFrame, serving: pl.DataFrame, keys: list[str]) -> pl.DataFrame | None:
    """The rows of each table that stand for the same request, if there are enough."""
    if not set(keys) - {"time"}:
        return None
    ours = training.select(keys).with_row_index("trained").unique(keys, keep="none")
    pairs = serving.select(keys).with_row_index("served").join(ours, on=keys, maintain_order="left")
    return pairs if len(pairs) >= _FEWEST_ROWS else None


def _same(trained: pl.Series, served: pl.Series) -> Bools:
    if _is_numeric(trained) and _is_numeric(served):
        return agree(numbers(trained).to_numpy(), numbers(served).to_numpy())
    if trained.dtype.is_nested() or served.dtype.is_nested():
        return np.array([a == b for a, b in zip(trained.to_list(), served.to_list(), strict=True)])
    return trained.cast(pl.String).eq_missing(served.cast(pl.String)).to_numpy()


def _retyped(trained: pl.Series, served: pl.Series) -> str:
    if served.drop_nulls().n_unique() < 2 and _is_numeric(served):
        return ""
    before, after = kind_of(trained), kind_of(served)
    if before != after and (before, after) != ("integer", "number"):
        example = served.filter(numbers(served).is_null()) if after == "text" else served
        return f"retyped from {before} to {after}, as in {example.drop_nulls()[0]}"
    return ""


def _unlike(trained: pl.Series, served: pl.Series) -> str:
    """How two samples that can't be paired differ, if they plainly do."""
    noise = _NOISE * (1 / len(trained) + 1 / len(served)) ** 0.5
    was, empty = (one.null_count() / len(one) for one in (trained, served))
    if empty > was + max(noise, 0.05):
        return f"missing in {percent(empty)} of rows, against {percent(was)} in training"
    if trained.dtype.is_nested() or served.dtype.is_nested() or max(was, empty) == 1:
        return ""
    if fault := _retyped(trained, served):
        return fault
    if served.n_unique() == 1 and (trained.cast(pl.String) == str(served[0])).mean() < 0.5:  # type: ignore[operator]
        return f"missing: it is always {served[0]}"
    if not _is_numeric(trained):
        known = trained.cast(pl.String)
        new = 1 - served.cast(pl.String).drop_nulls().is_in(known.implode()).to_numpy().mean()
        usual = known.is_unique().to_numpy().mean()
        is_new = kind_of(trained) == "text" and new > usual + max(noise, _SHIFT)
        return f"different: {percent(new)} of its values are new" * bool(is_new)
    old, now = (np.sort(numbers(one).drop_nulls().to_numpy()) for one in (trained, served))
    points = np.concatenate([old, now])
    below = [np.searchsorted(one, points, side="right") / len(one) for one in (old, now)]
    if np.abs(below[0] - below[1]).max() <= max(noise, _SHIFT):
        return ""
    shape, new_shape = (np.quantile(one, np.linspace(0.1, 0.9, 17)) for one in (old, now))
    return (
        f"{'unscaled' if _linear(shape, new_shape, exactly=False) else 'different'}: its median is "
        f"{np.median(now):.4g} and its spread {now.std():.4g}, for {np.median(old):.4g} and "
        f"{old.std():.4g}"
    )


def _linear(trained: Floats, served: Floats, exactly: bool) -> bool:
    """Whether one is the other in another unit, or in logs."""
    with np.errstate(all="ignore"):
        forms = [(trained, served), (trained, np.log1p(served)), (np.log1p(trained), served)]
        for ours, theirs in forms if len(trained) > 2 else ():
            ratio = np.std(theirs) / np.std(ours)
            is_moved = ours is not trained or theirs is not served or not 0.8 < ratio < 1.25
            if np.corrcoef(ours, theirs)[0, 1] > (0.9999 if exactly else 0.97) and is_moved:
                return True
    return False


def _is_numeric(cells: pl.Series) -> bool:
    return numbers(cells).null_count() == cells.null_count()


def _shown(value: object) -> str:
    return (
        f"{value:.6g}" if isinstance(value, float) else "nothing" if value is None else str(value)
    )
