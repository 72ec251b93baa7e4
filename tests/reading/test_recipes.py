"""The recipes in the docs, against the real libraries."""

import os
import subprocess
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import recproof as rp
from benchmarks.harness import RECTOOLS, peer_python
from tests.helpers import events, one_fold, values
from tests.test_docs import ROOT, examples

RECIPES = {
    marks.split('"')[1]: text for _, marks, text in examples(ROOT / "docs/recipes.md") if marks
}


def recipe(file, name):
    namespace = {}
    exec(RECIPES[file], namespace)
    return namespace[name]


@pytest.fixture
def clubs(tmp_path, monkeypatch):
    """Three clubs of 20 users with 10 items each. A user has chosen 7, and will choose another."""
    monkeypatch.chdir(tmp_path)
    rows = [
        (
            f"u{user}",
            f"i{user % 3 * 10 + (user // 3 + step) % 10}",
            datetime(2024, 4 + step // 7, 9),
        )
        for user in range(60)
        for step in range(8)
    ]
    rows += [("early", "i0", datetime(2024, 1, 1)), ("late", "i0", datetime(2024, 6, 30))]
    return pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")


def hit_rate(log, model, k=3, **settings):
    result = rp.evaluate(log, {"mine": model}, metrics=f"hit_rate@{k}", fill=False, **settings)
    return values(result, "mine")[f"hit_rate@{k}"]


@pytest.mark.filterwarnings("ignore:OpenBLAS")
@pytest.mark.parametrize(
    ("library", "name"), [("sklearn", "Svd"), ("implicit", "Als"), ("torch", "Autoencoder")]
)
def test_a_recipe_recovers_a_planted_pattern(library, name, clubs):
    pytest.importorskip(library)
    model = recipe(f"with_{library}.py", name)
    assert hit_rate(clubs, model, folds=1, until="2024-06-01") > 0.6  # chance gives 3 in 23


def test_two_matrices_are_judged_only_after_their_training(clubs):
    vectors = np.eye(3)
    np.savez(
        "embeddings.npz",
        user_ids=[f"u{user}" for user in range(30)],
        item_ids=[f"i{item}" for item in range(30)],
        users=vectors[np.arange(30) % 3],
        items=vectors[np.arange(30) // 10],
    )
    model = recipe("with_embeddings.py", "Embeddings")
    assert hit_rate(clubs, model) == 0.5  # half of the users have no vector
    assert rp.evaluate(clubs, model).to_dict()["protocol"]["cutoffs"] == ["2024-05-02"]


@pytest.mark.skipif("RECPROOF_PEERS" not in os.environ, reason="set RECPROOF_PEERS to a folder")
def test_rectools_hands_over_its_lists(clubs):
    clubs.write_csv("orders.csv")
    python = peer_python("rectools", *RECTOOLS)
    subprocess.run([python, "-c", RECIPES["with_rectools.py"]], check=True)
    assert hit_rate(clubs, "rectools.csv", k=10, repeats="allow") == 1


def test_an_object_can_predict_ratings():
    class Lengths:
        def fit(self, train):
            pass

        def recommend(self, request):
            return {}

        def predict(self, users, items):
            return users.str.len_chars() + items.str.len_chars()

    log = events(al="A@0 BB@1", bob="BB@0 A@1").with_columns(rating=5)
    result = rp.evaluate(log, {"mine": Lengths}, split=one_fold(1), metrics="mae")
    assert values(result, "mine") == {"mae": 1, "prediction_coverage": 1}
