"""Every built-in model against the contract, and the contract against planted faults."""

import itertools
from typing import ClassVar

import numpy as np
import pytest

from recproof.api.contract import ModelContract
from recproof.data.lists import Lists
from recproof.models import builtin

VARIANTS = [
    "als:feedback=explicit",
    "als:confidence=count,frequency_scaling=0.5,regularization=3",
    "bpr:sampling=popularity",
    "item-knn:similarity=pearson",
    "user-knn:similarity=pearson",
    "mmr:base=als,lambda=0.9",
    "unlike-recent:base=als,lambda=0.95",
    "popularity-penalty:base=item-knn",
    "fallback:models=item-knn+popular",
    "blend:models=item-knn+als",
    "objective:base=item-knn",
    "switch:models=item-knn+popular",
]
LEARNS = {
    "random": "nothing",
    "popular": "popularity",
    "recent-popular": "popularity",
    "bias": "popularity",
    "buy-again": "habit",
    "user-mean": "generosity",
}
NEURAL = ["ncf", "deepfm", "gru"]
BRIEFLY = {name: f"{name}:epochs=5" for name in NEURAL} | {
    name: f"{name}:sweeps=40" for name in ("fm", "content-regression")
}


class TestBuiltIn(ModelContract):
    @pytest.fixture(scope="class", params=[*builtin.NAMES, *VARIANTS])
    @classmethod
    def spec(cls, request):
        if request.param in NEURAL:
            pytest.importorskip("torch")
        return request.param

    @pytest.fixture(autouse=True)
    def _choose(self, spec):
        self.model, self.learns = BRIEFLY.get(spec, spec), LEARNS.get(spec, "taste")


class Cooccurrence:
    def fit(self, train):
        matrix = train.matrix.toarray()
        self.together = matrix.T @ matrix / np.maximum(matrix.sum(axis=0), 1)
        return self

    def scores(self, request):
        return request.history.matrix() @ self.together


class TestAModelOfOnesOwn(ModelContract):
    model = Cooccurrence


class Backwards(Cooccurrence):
    def scores(self, request):
        return -super().scores(request)


class IgnoresExclusions(Cooccurrence):
    def recommend(self, request):
        return Lists(np.argsort(-self.scores(request))[:, : request.k].astype(np.int32))


class NeedsKnownUsers(Cooccurrence):
    def scores(self, request):
        assert (request.rows >= 0).all()
        return super().scores(request)


class NormalisesTheBatch(Cooccurrence):
    def scores(self, request):
        return super().scores(request) - super().scores(request).mean(axis=0)


class Unseeded(Cooccurrence):
    seeds = itertools.count()

    def fit(self, train):
        super().fit(train).together += np.random.default_rng(next(self.seeds)).random(83)


class Remembers(Cooccurrence):
    latest: ClassVar[list] = []

    def fit(self, train):
        self.latest.append(train)
        newest = max(self.latest, key=lambda window: window.cutoff)
        known = newest.events.filter(item=train.item_ids[0])
        super().fit(train).together[:, 0] *= len(known) / len(train.events) * 100


class SavesTooLittle(Cooccurrence):
    def save(self, folder):
        np.save(folder / "together.npy", self.together.astype(np.int8))

    @classmethod
    def load(cls, folder):
        loaded = cls()
        loaded.together = np.load(folder / "together.npy")
        return loaded


@pytest.mark.parametrize(
    ("faulty", "test", "message"),
    [
        (Backwards, "recovers_the_planted_pattern", "recovers 0%"),
        (IgnoresExclusions, "honours_exclusions_and_k", "seen or blocked"),
        (NeedsKnownUsers, "handles_unknown_ids", "NeedsKnownUsers raised"),
        (NormalisesTheBatch, "a_list_does_not_depend_on_who_else_is_asked", "one user at a time"),
        (Unseeded, "is_deterministic", "a refit"),
        (Remembers, "sees_no_future", "after the cutoff"),
        (SavesTooLittle, "survives_saving_and_loading", "saving and loading"),
    ],
)
def test_the_contract_catches(faulty, test, message):
    contract = ModelContract()
    contract.model = faulty
    with pytest.raises((AssertionError, ValueError), match=message):
        getattr(contract, f"test_{test}")()
