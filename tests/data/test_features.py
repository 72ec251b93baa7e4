from datetime import date

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.data.features import Vocabulary, cosines, item_vectors, kind_of


def likeness(**columns):
    vectors = item_vectors(pl.DataFrame(columns)).toarray()
    return vectors @ vectors.T


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("category", ["Home office", "Home office", "Toys", "Toys"], "labels"),
        ("blurb", ["A mug that holds a pint"] * 3, "words"),
        ("name", ["Red mug", "Blue mug", "Teapot"], "words"),
        ("genres", [["a", "b"], []], "labels"),
        ("tags", [[4, 17], [4, 9]], "labels"),
        ("brand_id", [4, 17], "labels"),
        ("brandId", [4, 17], "labels"),
        ("paid", [4, 17], "number"),
        ("born", [date(1990, 1, 1), None], "number"),
        ("embedding", [[1, 0], [0, 1], None], "vector"),
        ("embedding", np.eye(2), "vector"),
    ],
)
def test_columns_are_read_by_what_they_hold(name, values, kind):
    assert kind_of(pl.Series(name, values)) == kind
    assert likeness(**{name: values})[0, 0] == pytest.approx(1)


def test_every_column_counts_equally():
    found = likeness(brand=["x", "X ", "y", None], genres=[["a", "b"], ["a"], ["c"], None])
    np.testing.assert_allclose(found[0], [1, (1 + 0.5**0.5) / 2, 0, 0], atol=1e-6)


def test_words_agree_with_scikit_learn():
    from sklearn.feature_extraction.text import TfidfVectorizer

    titles = ["Red tea mug", "Blue mug, blue lid", "Green tea pot", "Théière rouge"]
    theirs = TfidfVectorizer(binary=True).fit_transform(titles).toarray()
    np.testing.assert_allclose(likeness(title=titles), theirs @ theirs.T, atol=1e-6)


def test_near_numbers_are_alike_whatever_the_outliers():
    found = likeness(price=[*map(float, range(98)), 1e12, float("nan")])[0]
    assert 0.99 < found[1] < 1
    assert found[1] > found[8] > found[50] == found[98] == found[99] == 0


def test_own_vectors_outrank_other_columns():
    found = likeness(brand=["x", "x", "x"], vector=[[3.0, 4.0], [-3.0, 0.0], None])
    np.testing.assert_allclose(found[0], [1, -0.6, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1.0], [1.0, 2.0]], "differ in length: 1, 2"),
        ([[1.0], [float("nan")]], "NaN"),
        ([{"a": 1}, {"a": 2}], "gives no features"),
    ],
)
def test_unusable_columns_are_named(values, message):
    with pytest.raises(rp.InputError, match=message):
        likeness(odd=values)


def test_a_vocabulary_applies_to_strangers():
    vocabulary = Vocabulary.learn(pl.DataFrame({"land": ["UK", "FR"], "age": [20, 40]}))
    strangers = pl.DataFrame({"age": [30, 99, None], "land": ["UK", "Mars", None]})
    expected = [[0, 1, 0.5**0.5, 0.5**0.5], [0, 0, 0, 1], [0, 0, 0, 0]]
    np.testing.assert_allclose(vocabulary.matrix(strangers, 3).toarray(), expected, atol=1e-6)
    assert vocabulary.matrix(None, 2).shape == (2, 4)
    assert Vocabulary.learn(None).matrix(None, 2).shape == (2, 0)


def test_cosines_are_products_of_rows(shop):
    vectors = item_vectors(shop.log.items)
    dense = np.vstack([vectors.toarray(), np.zeros(vectors.shape[1])])
    lists = np.random.default_rng(0).integers(-1, 20, (50, 6))
    expected = np.einsum("uif,ujf->uij", dense[lists], dense[lists])
    found = cosines(vectors, lists[:, :, None], lists[:, None, :])
    np.testing.assert_allclose(found, expected, atol=1e-6)
