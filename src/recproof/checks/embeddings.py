"""Embeddings from one retrain to the next, and from training to serving."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.checks.base import Check, Data, ModelCheck, Share
from recproof.checks.columns import keyed, numbers
from recproof.checks.evidence import Evidence, Fit
from recproof.data.codes import positions
from recproof.data.train import Train
from recproof.display import percent
from recproof.errors import InputError, Undefined, blamed_on
from recproof.finding import Finding
from recproof.models import saving
from recproof.models.fitted import Fitted

_MOST_ROWS = 20_000
_FROZEN = 1 - 1e-6
_SAME = 0.9999  # passes vectors that were rounded to half precision
_ALL_KEPT = 0.999
_LEEWAY = 0.1
_UNLIKE = 0.25


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each of some ids."""

    ids: pl.Series
    vectors: Array


class EmbeddingDrift(ModelCheck):
    """From one retrain to the next, user and item vectors move, but not too far.

    The two spaces are aligned by a rotation, and compared by mean cosine. The floor is 0.9, less
    the share of events that are new. Below it, the model is refitted once with another seed, and
    the floor drops to just under what that refit reaches, but never to what unrelated vectors
    would. It also fails if a tenth more of the vectors than in that refit have a cosine under 0.25.
    A cosine of 1 despite over 0.1% of new events means that the vectors are frozen.
    """

    name: ClassVar[str] = "embedding-drift"
    group: ClassVar[str] = "embeddings"
    by_default = "blocks"
    remedy = (
        "If unstable, look for ids that no longer match their rows, or for damaged data. If "
        "frozen, for an old checkpoint or a step that didn't run."
    )

    earlier: Data = None
    """The folder of a saved model to compare with. By default, the fold before the last."""
    band: tuple[float, float] | None = None
    """A fixed lowest and highest cosine, as in `[0.7, 0.999]`."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        *before, fit = evidence.recent(label)
        now = vectors_of(fit)
        if self.earlier is not None:
            before = [Fit.of(_saved(self.earlier))]
        if not before:
            raise Undefined("it needs two folds, or an `earlier` model")
        if before[0].fitted is fit.fitted:
            raise Undefined("its last two folds share one fit")
        then, kept = vectors_of(before[0]), _kept_share(fit.train, before[0].train)
        if not (cosines := _aligned(now, then)):
            raise Undefined("the two retrains share too few vectors of one length to align them")
        means = {side: float(values.mean()) for side, values in cosines.items()}
        floors = dict.fromkeys(means, self.band[0] if self.band else kept - _LEEWAY)
        scattered = []
        if not self.band and any(means[side] < floors[side] for side in means):
            # Damaged data leaves a refit near this retrain; a damaged run, near the one before.
            again = vectors_of(_refit(fit))
            with_now, with_then = _aligned(again, now), _aligned(again, then)
            for side in means.keys() & with_now.keys() & with_then.keys():
                healthy = max(kept * with_now[side].mean() - _LEEWAY / 2, with_then[side].mean())
                unrelated = 0.9 * (now[side].vectors.shape[1] / len(cosines[side])) ** 0.5
                floors[side] = min(floors[side], max(float(healthy) - _LEEWAY / 2, unrelated))
                # Where seeds differ widely, a mean hides a minority that has lost all likeness.
                lost = np.mean(cosines[side] < _UNLIKE) - np.mean(with_then[side] < _UNLIKE)
                scattered += [side] * bool(lost > _LEEWAY)
        learns = fit.model is None or fit.model.name != "content"
        ceiling = self.band[1] if self.band else _FROZEN if kept < _ALL_KEPT and learns else np.inf
        unstable = (side for side in means if means[side] < floors[side] or side in scattered)
        faults = [f"{side} are unstable" for side in unstable]
        faults += [f"{side} are frozen" for side in means if means[side] > ceiling]
        for side, values in cosines.items():
            evidence.keep("drift", _histogram(label, side, values, floors[side]))
        parts = [f"{means[side]:.3f} for {side} (floor {floors[side]:.2f})" for side in means]
        message = f"the aligned cosine with the retrain before is {' and '.join(parts)}."
        message += f" Its {' and its '.join(faults)}." * bool(faults)
        worst = min(means, key=lambda side: means[side] - floors[side])
        return self.finding("fail" if faults else "pass", message, means[worst], floors[worst])


class FreshEmbeddings(Check):
    """The vectors that are served are those of the latest trained model, unrotated."""

    name: ClassVar[str] = "fresh-embeddings"
    group: ClassVar[str] = "embeddings"
    remedy = "Rebuild the index or the feature store from the latest model."

    served: Data
    """A table of user or item ids and their vectors, in one list column or one column for each
    dimension; or the folder of a saved model."""
    trained: Data
    """The latest model's, in either form."""
    limit: Share = 0.0
    """The share of its vectors that may be stale or missing."""

    def run(self, evidence: Evidence) -> Finding:
        served, trained = (_given(evidence, one) for one in (self.served, self.trained))
        sides = [side for side in trained if side in served]
        if not sides:
            raise Undefined(f"one holds {', '.join(served)} and the other {', '.join(trained)}")
        faults, total = [], 0
        for side in sides:
            ours, theirs = trained[side], served[side]
            places = positions(ours.ids, theirs.ids)
            same = places >= 0
            if ours.vectors.shape[1] != theirs.vectors.shape[1]:
                same[:] = False
            elif same.any():
                mine, other = _unit(ours.vectors), _unit(theirs.vectors[places])
                same &= ((mine - other) ** 2).sum(axis=1) <= 2 * (1 - _SAME)
            total += len(same)
            for kind, rows in (("stale", ~same & (places >= 0)), ("missing", places < 0)):
                faults += [f"{side[:-1]} {one} is {kind}" for one in ours.ids.filter(rows)]
        share = len(faults) / total
        message = f"{len(faults):,} of {total:,} vectors ({percent(share)}) are stale or missing."
        return self.at_most(share, self.limit, message, faults)


def vectors_of(fit: Fit) -> dict[str, Vectors]:
    """A fitted model's vectors, for `items` and perhaps `users`."""
    show, train = fit.offers("embeddings"), fit.inner[1]
    if not callable(show):
        raise Undefined("it has no embeddings")
    with blamed_on("The model's embeddings"):
        shown = show(train)
        sides = {"items": (train.item_ids, shown.items), "users": (train.user_ids, shown.users)}
    found = {}
    for side, (ids, vectors) in sides.items():
        if vectors is not None:
            if np.ndim(vectors) != 2 or len(vectors) != len(ids):
                raise InputError(f"Embeddings need one row for each of the {len(ids):,} {side}.")
            found[side] = Vectors(ids, np.asarray(vectors))
    return found


def _aligned(now: dict[str, Vectors], before: dict[str, Vectors]) -> dict[str, Floats]:
    """Each shared id's cosine after the best rotation (orthogonal Procrustes)."""
    cosines = {}
    for side in (side for side in now if side in before):
        rows = np.flatnonzero(now[side].vectors[:_MOST_ROWS].any(axis=1))
        places = positions(now[side].ids.gather(rows), before[side].ids)
        shared = (places >= 0) & before[side].vectors[places].any(axis=1)
        ours = _unit(now[side].vectors[rows[shared]])
        theirs = _unit(before[side].vectors[places[shared]])
        # With hardly more rows than dimensions, any two spaces can be made to agree.
        if ours.shape == theirs.shape and len(ours) >= 2 * ours.shape[1]:
            left, _, right = np.linalg.svd(theirs.T @ ours)
            cosines[side] = (theirs @ (left @ right) * ours).sum(axis=1)
    return cosines


def _histogram(label: str, side: str, cosines: Floats, floor: float) -> pl.DataFrame:
    counts, edges = np.histogram(cosines.clip(-1, 1), 40, (-1, 1))
    bins = {"cosine": (edges[1:] + edges[:-1]) / 2, "count": counts}
    return pl.DataFrame(
        {"model": label, "side": side, **bins, "mean": cosines.mean(), "floor": floor}
    )


def _unit(vectors: Array) -> Floats:
    """A vector that holds NaN becomes zeros, and so agrees with none."""
    vectors = np.nan_to_num(vectors.astype(np.float64), posinf=0, neginf=0)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300))


def _kept_share(now: Train, before: Train) -> float:
    """The share of the newer window's events that the older one can have had."""
    if "time" not in now.coded.columns or "time" not in before.coded.columns:
        return min(1.0, len(before.coded) / len(now.coded))
    times = before.coded["time"]
    return float(now.coded["time"].is_between(times.min(), times.max()).sum() / len(now.coded))


def _refit(fit: Fit) -> Fit:
    if fit.model is None:
        raise Undefined("it needs the model's settings for a refit, or a fixed `band`")
    train = replace(fit.train, seed=fit.train.seed ^ 1)
    return replace(fit, fitted=fit.model.fit(train), request=replace(fit.request, train=train))


def _saved(given: Any) -> Fitted:
    return given if isinstance(given, Fitted) else Fitted.load(given)


def _given(evidence: Evidence, given: Any) -> dict[str, Vectors]:
    is_saved = isinstance(given, str | Path) and Path(given, saving.FILE).exists()
    if is_saved or isinstance(given, Fitted):
        return vectors_of(Fit.of(_saved(given)))
    table, keys = keyed(evidence.log, given, "the table of vectors")
    roles, cells = [key for key in keys if key != "time"], table.drop(keys)
    nested = [column for column in cells if column.dtype.is_nested()]
    columns = [numbers(column) for column in cells if not numbers(column).is_null().all()]
    if len(roles) != 1 or not (nested or columns) or table[roles[0]].is_duplicated().any():
        raise InputError(
            "A table of vectors needs one row for each user or each item, and the vectors.\n"
            f"  It has the columns: {', '.join(table.columns[:8])}"
        )
    with blamed_on("Reading the table of vectors"):
        vectors = (
            np.stack(list(nested[0].to_numpy())) if nested else pl.DataFrame(columns).to_numpy()
        )
    return {f"{roles[0]}s": Vectors(table[roles[0]], vectors.astype(np.float64))}
