from collections import Counter

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.models.specs import as_model
from tests.helpers import events
from tests.models.measures import next_item_hit_rate, window


def following(model, log, item):
    return dict(rp.fit(log, model, repeats="allow", fill=False).top(history=[item]))


def test_markov_gives_the_chance_of_each_next_item():
    log = events(a="A@0 B@1 A@2 C@3", b="A@0 B@1 D@2")
    assert following("markov", log, "A") == pytest.approx({"B": 2 / 3, "C": 1 / 3})
    two_steps = {"B": 2 / 4, "C": 1 / 4, "A": 0.5 / 4, "D": 0.5 / 4}
    assert following("markov:reach=2", log, "A") == pytest.approx(two_steps)


def test_markov_links_nothing_across_sessions_or_users():
    log = events(a="A@0 B@1 A@2 C@3", b="D@0 A@1", c="D@2").with_columns(
        session=pl.Series([1, 1, 1, 2, 3, 3, 3])
    )
    assert following("markov", log, "A") == {"B": 1}


def test_session_knn_agrees_with_plain_sets(purchases):
    train = window(purchases.log)
    sessions = [set(one["item"]) for one in train.events.partition_by("session")]
    users = train.user_ids[:20]
    lists = as_model("session-knn:neighbours=9999").fit(train).recommend(train.request(users, 5))
    for user, items, found in zip(users, lists.items, lists.scores, strict=True):
        recent = train.events.filter(user=user)["item"].reverse()[:10]
        scores = Counter()
        for session in sessions:
            shared = sum(1 / n for n, item in enumerate(recent, 1) if item in session)
            scores.update(dict.fromkeys(session, shared / len(session) ** 0.5))
        np.testing.assert_allclose(found, [score for _, score in scores.most_common(5)], rtol=1e-5)
        np.testing.assert_allclose(found, [scores[i] for i in train.item_ids[items]], rtol=1e-5)


def test_session_knn_searches_the_latest_sessions():
    log = events(a="A@0 B@1", b="A@4 C@5", c="A@2 D@3")
    assert set(following("session-knn:sample=2", log, "A")) == {"A", "C", "D"}


@pytest.mark.parametrize("model", ["markov", "session-knn"])
def test_the_next_item_is_found_more_often_than_by_popularity(model, purchases):
    assert next_item_hit_rate(purchases, model) > 2 * next_item_hit_rate(purchases, "popular")


@pytest.mark.parametrize("model", ["markov", "session-knn", "gru"])
def test_a_log_without_times_is_refused(model):
    with pytest.raises(rp.InputError, match="the log has no times"):
        rp.fit(events(a="A@0 B@1").drop("time"), model)
