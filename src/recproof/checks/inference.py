"""How a fitted model or an endpoint answers requests."""

from dataclasses import replace
from time import perf_counter
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.checks.base import ModelCheck, Share
from recproof.checks.evidence import Evidence, Fit
from recproof.data.train import Request
from recproof.display import counted, percent
from recproof.errors import ModelError, Undefined
from recproof.finding import Finding
from recproof.models.outside.files import ListsFile
from recproof.models.outside.frozen import Frozen
from recproof.models.ranking import fill

_ASKED_AGAIN = 200
_STRANGERS = [str(10**12 + number) for number in range(3)]  # digits, in case ids are numbers


class InferenceCheck(ModelCheck):
    """A check that sends a model requests of its own."""

    group: ClassVar[str] = "inference"

    def live(self, label: str, evidence: Evidence) -> Fit:
        fit = evidence.latest(label)
        if isinstance(fit.model, ListsFile):
            raise Undefined("stored lists answer no requests")
        return fit


class Latency(InferenceCheck):
    """Requests for one user each, sent one after another, are answered quickly."""

    name: ClassVar[str] = "latency"
    remedy = "Profile one request; cache or precompute what doesn't depend on the user."

    percentile: float = Field(default=95, gt=0, le=100)
    """The percentile to judge."""
    limit: float = Field(default=100, gt=0)
    """Its limit, in milliseconds."""
    requests: int = Field(default=200, ge=1, le=1_000_000)
    """How many requests to time, after one that warms up."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        fit, times = self.live(label, evidence), []
        for row in np.arange(self.requests + 1)[:, None] % len(fit.request):
            request, started = fit.request.take(row), perf_counter()
            failed = fit.fitted.recommend(request).failed
            times.append(np.nan if failed is not None and failed[0] else perf_counter() - started)
        answered = 1000 * np.array(times[1:])[~np.isnan(times[1:])]
        if 2 * len(answered) < self.requests:
            return self.finding("fail", f"only {len(answered)} of {self.requests} requests worked.")
        points = {p: np.percentile(answered, p) for p in sorted({50, 95, 99, self.percentile})}
        shown = ", ".join(f"p{point:g} {value:,.1f} ms" for point, value in points.items())
        message = f"{shown} (limit {self.limit:,g} ms at p{self.percentile:g})."
        return self.at_most(points[self.percentile], self.limit, message)


class Availability(InferenceCheck):
    """Few of an endpoint's requests fail or time out."""

    name: ClassVar[str] = "availability"
    by_default = "blocks"
    remedy = "Read the server's log for these users' requests."

    limit: Share = 0.01
    """The share of requests that may fail."""

    def observe(self, fit: Fit, evidence: Evidence) -> tuple[int, list[str]] | None:
        if fit.lists.failed is None:
            return None
        return len(fit.request), fit.request.users.filter(fit.lists.failed).to_list()

    def judge(self, label: str, evidence: Evidence) -> Finding:
        folds = [fold for fold in evidence.observed(self, label) if fold]
        if not folds:
            raise Undefined("it is not an endpoint")
        total, failed = sum(count for count, _ in folds), [u for _, users in folds for u in users]
        share = len(failed) / total
        message = (
            f"{len(failed):,} of {counted(total, 'request')} failed ({percent(share)}; "
            f"limit {percent(self.limit)})."
        )
        return self.at_most(share, self.limit, message, (f"user {user}" for user in failed))


class ColdUsers(InferenceCheck):
    """A user whom the model has never seen gets a list, if only from the popularity fallback.

    An endpoint must bring its own fallback.
    """

    name: ClassVar[str] = "cold-users"
    by_default = "blocks"
    remedy = "Answer unknown users with a fallback, such as the bestsellers."

    def judge(self, label: str, evidence: Evidence) -> Finding:
        fit = self.live(label, evidence)
        users, known = pl.Series("user", _STRANGERS), fit.request.attributes
        request = Request(fit.train, users, np.full(len(users), -1, np.int32), fit.request.k)
        if known is not None:
            request = replace(request, attributes=known.clear(len(users)))
        try:
            own = lists = fit.fitted.recommend(request)
        except ModelError as error:
            return self.finding("fail", "it fails on unknown users.", examples=[error])
        if fit.fill and not isinstance(fit.model, Frozen):
            lists = fill(own, request)
        if without := int((lists.lengths == 0).sum()):
            return self.at_most(without, 0, "unknown users get no list.")
        source = "its own list" if own.lengths.all() else "the popularity fallback"
        return self.at_most(0, 0, f"unknown users get {source}.")


class Determinism(InferenceCheck):
    """The same user gets the same list when asked for again, among other users."""

    name: ClassVar[str] = "determinism"
    by_default = "blocks"
    remedy = "Seed every random draw from the user's id, and break ties by item id."

    limit: Share = 0.0
    """The share of lists that may change."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        fit = self.live(label, evidence)
        rows = np.arange(min(len(fit.request), _ASKED_AGAIN))[::-1].copy()
        again = fit.fitted.recommend(fit.request.take(rows))
        answered = np.ones(len(rows), np.bool_)
        for lists, places in ((fit.lists, rows), (again, slice(None))):
            answered &= True if lists.failed is None else ~lists.failed[places]
        if not answered.any():
            raise Undefined("every request failed")
        changed = (again.items != fit.lists.items[rows]).any(axis=1) & answered
        message = f"{changed.sum()} of {answered.sum()} lists changed when asked for again."
        users = (f"user {user}" for user in fit.request.users.gather(rows[changed]))
        return self.at_most(changed.sum() / answered.sum(), self.limit, message, users)
