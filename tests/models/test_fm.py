from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.optimize import least_squares
from scipy.sparse import csr_matrix

import recproof as rp
from recproof.data.features import Vocabulary
from recproof.data.rows import Rows
from recproof.models.inputs.links import Links
from recproof.models.learning.gibbs import Chain, Side
from recproof.models.learning.machine import Stretch


def second_order(features, parameters):
    """Rendle's equation, pair by pair."""
    linear = features @ parameters[:, 0]
    return linear + sum(
        features[:, i] * features[:, j] * (parameters[i, 1:] @ parameters[j, 1:])
        for i, j in combinations(range(len(parameters)), 2)
    )


class WithoutNoise:
    """Makes each draw of a parameter its conditional mean."""

    def __getattr__(self, name):
        return np.zeros if name == "standard_normal" else getattr(np.random.default_rng(0), name)


@pytest.mark.parametrize("negatives", [0, 3])
def test_a_sweep_agrees_with_one_on_the_full_design_matrix(negatives):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"kind": list("aabbb"), "size": [1.0, 2.0, 2.5, 4.0, 9.0]})
    words = Vocabulary.learn(table)
    described, units = words.matrix(table, 5), np.full(3, 4.0)
    users, items = (Side.start(words, described, True, units, random) for _ in "ui")
    rated = Rows.of_lengths([2, 3, 1, 2, 2], np.array([0, 1, 1, 2, 3, 4, 0, 2, 3, 4], np.int32))
    targets = Links.of(rated, random.normal(size=10))
    chain = Chain(users, items, targets, negatives, WithoutNoise())
    noise, parameters = chain.noise, np.vstack([users.parameters, items.parameters])
    error = chain.sweep()

    who, what = (
        np.append(rated.owners, np.arange(25) // 5),
        np.append(rated.values, np.arange(25) % 5),
    )
    design = np.hstack([users.holders.T.toarray()[who], items.holders.T.toarray()[what]])
    wanted = np.append(targets.weights, np.zeros(25))
    weights = np.append(np.ones(10), (negatives * rated.lengths / 5).repeat(5))
    means = np.vstack([side.means[side.groups] for side in (users, items)])
    priors = np.vstack([side.precisions[side.groups] for side in (users, items)])
    for place in np.ndindex(parameters.shape):
        parameters[place] = 0
        without = second_order(design, parameters)
        parameters[place] = 1
        slope = second_order(design, parameters) - without
        pull = weights @ (slope * (wanted - without)) / noise + priors[place] * means[place]
        parameters[place] = pull / (weights @ slope**2 / noise + priors[place])
    np.testing.assert_allclose(
        np.vstack([users.parameters, items.parameters]), parameters, atol=1e-6
    )
    errors = wanted - second_order(design, parameters)
    assert error == pytest.approx(np.average(errors**2, weights=weights))


def test_a_user_is_placed_by_ridge_regression_on_the_full_equation():
    random = np.random.default_rng(0)
    attributes, items, ratings = (
        random.normal(size=(2, 3)),
        random.normal(size=(6, 3)),
        np.arange(6),
    )
    prior, penalty = random.normal(size=3), np.array([1.0, 2.0, 3.0])
    design = np.hstack([np.tile([0.6, 0.8, 1], (6, 1)), np.eye(6)])

    def predicted(own):
        return second_order(design, np.vstack([attributes, own, items]))

    def residuals(own):
        return np.append(predicted(own) - ratings, penalty**0.5 * (own - prior))

    stretch = Stretch(items, np.zeros((6, 2)), attributes, prior, penalty, np.zeros((4, 4)))
    events = Links.of(Rows.of_lengths([6], np.arange(6, dtype=np.int32)), ratings)
    (user,) = stretch.users(csr_matrix([[0.6, 0.8]]), events, np.zeros(1))
    found = user[0] + items[:, 0] + items[:, 1:] @ user[1:]
    np.testing.assert_allclose(found, predicted(least_squares(residuals, prior).x), atol=1e-5)


@pytest.fixture(scope="module")
def tastes():
    """Young users rate games 4.5 and books 1.5, and old users the reverse. Some have no rating."""
    random = np.random.default_rng(0)
    users = pl.DataFrame({"user": range(62), "age": ["young", "old"] * 31})
    items = pl.DataFrame({"item": range(40), "kind": ["game", "book"] * 20})
    who, what = np.nonzero(random.random((60, 40)) < 0.4)
    stars = np.where(who % 2 == what % 2, 4.5, 1.5) + random.normal(0, 0.3, len(who))
    return pl.DataFrame({"user": who, "item": what, "rating": stars}), users, items


@pytest.mark.parametrize("model", ["fm", "content-regression"])
def test_attributes_place_a_user_with_no_ratings(model, tastes):
    ratings, users, items = tastes
    fitted = rp.fit(rp.read(ratings, users=users, items=items), model)
    found = fitted.predict([60, 60, 61, 61, 0], [0, 1, 0, 1, "unknown"])["prediction"]
    assert found.to_list() == pytest.approx([4.5, 1.5, 1.5, 4.5, 3], abs=0.3)


def test_ratings_place_a_user_with_no_attributes(tastes):
    fitted = rp.fit(tastes[0], "fm:validation=0.1,feedback=explicit")
    history = {2: 4.5, 3: 1.5, 4: 4.5, 5: 1.5, 6: 4.5, 7: 1.5}
    found = fitted.predict(None, [0, 1], history=history)["prediction"]
    assert found.to_list() == pytest.approx([4.5, 1.5], abs=0.4)
    assert fitted.losses()["validation"][-1] < 0.3


def test_the_rating_scale_makes_no_difference(tastes):
    def predicted(factor):
        fitted = rp.fit(tastes[0].with_columns(pl.col("rating") * factor), "fm:sweeps=20")
        return fitted.predict(0, range(40))["prediction"].to_numpy() / factor

    np.testing.assert_allclose(predicted(1), predicted(64), atol=1e-3)


def test_on_ratings_the_lists_follow_events_and_the_predictions_follow_ratings(tastes):
    both, events, stars = (
        rp.fit(tastes[0], f"fm:sweeps=6,feedback={one}") for one in ("auto", "implicit", "explicit")
    )
    assert both.recommend().equals(events.recommend())
    assert both.predict(0, range(40)).equals(stars.predict(0, range(40)))


def test_a_short_chain_finds_planted_tastes():
    """Priors that are learnt from the first sweep flatten the factors."""
    random = np.random.default_rng(0)
    users, items = random.normal(size=(2_000, 2)), random.normal(size=(500, 2))
    who, what = random.integers(2_000, size=40_000), (500 * random.random(40_000) ** 2).astype(int)
    tastes = 0.4 * (users[who] * items[what]).sum(axis=1)
    log = pl.DataFrame({"user": who, "item": what, "rating": random.normal(3 + tastes, 0.6)})
    found = rp.fit(log, "fm:feedback=explicit,sweeps=40", relevant="all").predict(who, what)[
        "prediction"
    ]
    assert np.std(found.to_numpy() - tastes) < 0.35
