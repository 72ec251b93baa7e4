"""The rating models against worked values and dense, naive twins."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.api.fit import fit

USERS, ITEMS = 60, 30


@pytest.fixture(scope="module")
def truth():
    random = np.random.default_rng(0)
    tastes = random.normal(size=(USERS, 2)) @ random.normal(size=(2, ITEMS))
    return np.clip(3 + 0.5 * tastes + random.normal(0, 0.4, (USERS, 1)), 1, 5)


@pytest.fixture(scope="module")
def known(truth):
    return np.where(np.random.default_rng(1).random(truth.shape) < 0.6, truth, np.nan)


def log_of(known):
    users, items = np.nonzero(~np.isnan(known))
    return pl.DataFrame({"user": users, "item": items, "rating": known[users, items]})


def predictions(fitted):
    users, items = np.indices((USERS, ITEMS)).reshape(2, -1)
    return fitted.predict(users, items)["prediction"].to_numpy().reshape(USERS, ITEMS)


def test_user_mean_takes_the_latest_rating_and_falls_back_to_the_overall_mean():
    log = pl.DataFrame(
        {"user": list("aaab"), "item": list("XXYX"), "rating": [1, 5, 4, 3], "time": [1, 2, 3, 4]}
    ).with_columns(pl.col("time").cast(pl.Date))
    predicted = fit(log, "user-mean").predict(["a", "b", "new"], ["Z", "Y", "X"])
    assert predicted["prediction"].to_list() == [4.5, 3, 4]


def test_bias_is_ridge_regression(known):
    log, mean = log_of(known), np.nanmean(known)
    design = np.hstack([np.eye(USERS)[log["user"]], np.eye(ITEMS)[log["item"]]])
    biases = np.linalg.solve(
        design.T @ design + 5 * np.eye(USERS + ITEMS), design.T @ (log["rating"].to_numpy() - mean)
    )
    expected = mean + biases[:USERS, None] + biases[USERS:]
    np.testing.assert_allclose(predictions(fit(log, "bias")), expected, atol=0.01)


@pytest.mark.parametrize("similarity", ["cosine", "pearson"])
@pytest.mark.parametrize("side", ["user", "item"])
def test_knn_takes_the_weighted_mean_of_the_nearest_deviations(side, similarity, known):
    rows = known if side == "user" else known.T
    rated, means = ~np.isnan(rows), np.nanmean(rows, axis=1, keepdims=True)
    if similarity == "pearson":
        alike, count = np.corrcoef(np.where(rated, rows, means)), 5
    else:  # cosines between sets tie, so all neighbours count
        unit = rated / np.sqrt(rated.sum(axis=1, keepdims=True))
        alike, count = unit @ unit.T, 100
    expected = np.empty_like(rows)
    for row, column in np.ndindex(rows.shape):
        voters = np.flatnonzero(rated[:, column] & (alike[row] > 0))
        voters = voters[np.argsort(-alike[row, voters])[:count]]
        shifts = (rows - means)[voters, column]
        shift = np.average(shifts, weights=alike[row, voters]) if len(voters) else 0
        expected[row, column] = np.clip(means[row, 0] + shift, np.nanmin(rows), np.nanmax(rows))
    found = predictions(
        fit(log_of(known), f"{side}-knn:similarity={similarity},neighbours={count}")
    )
    np.testing.assert_allclose(found if side == "user" else found.T, expected, atol=1e-4)


FACTORS = [
    "svd:regularization=0.02,epochs=150",
    "nmf:regularization=0.02,epochs=300",
    "als:feedback=explicit,regularization=1",
]


@pytest.mark.parametrize("model", FACTORS)
def test_factors_recover_unseen_ratings_on_any_scale_and_for_new_users(model, known, truth):
    def error(found, rows=slice(None)):
        return np.sqrt(np.mean((found - truth[rows])[np.isnan(known[rows])] ** 2))

    fitted, baseline = fit(log_of(known), model), predictions(fit(log_of(known), "bias"))
    assert error(predictions(fitted)) < 0.5 * error(baseline)
    stretched = (predictions(fit(log_of(known * 25 - 75), model)) + 75) / 25
    assert error(stretched) == pytest.approx(error(predictions(fitted)), abs=0.02)

    newcomers = log_of(known[:10]).with_columns(pl.col("user") + USERS)
    users, items = np.indices((10, ITEMS)).reshape(2, -1)
    live = fitted.predict(users + USERS, items, history=newcomers)["prediction"].to_numpy()
    assert error(live.reshape(10, -1), slice(10)) < 0.6 * error(baseline[:10], slice(10))


def test_nmf_has_no_negative_part(known):
    fitted = fit(log_of(known - 3), "nmf")
    for side in ("items", "users"):
        assert fitted.embeddings(side)["vector"].to_numpy().min() >= 0


@pytest.mark.parametrize("model", FACTORS)
def test_the_validation_loss_is_on_ratings_that_did_not_train(model):
    noise = np.random.default_rng(0).integers(1, 6, (USERS, ITEMS)).astype(float)
    losses = fit(log_of(noise), f"{model},validation=0.2").losses()
    assert losses["training"][-1] < 0.5 < 1.8 < losses["validation"][-1]


def test_divergence_is_an_error(known):
    with pytest.raises(rp.InputError, match=r"svd:learning_rate=5\.0 diverged in epoch 1"):
        fit(log_of(known), "svd:learning_rate=5")


@pytest.mark.parametrize("model", ["bias", "svd", "nmf", "user-knn:similarity=pearson"])
def test_a_log_without_ratings_is_refused(model, known):
    with pytest.raises(rp.InputError, match="learns from ratings"):
        fit(log_of(known).drop("rating"), model)
