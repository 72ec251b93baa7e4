import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import recproof as rp
from recproof.models.base import Losses
from recproof.models.inputs.attributes import shared_features
from recproof.models.specs import as_model
from tests.models.measures import (
    assert_best,
    every_score,
    new_item_recall,
    next_item_hit_rate,
    window,
)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs the neural extra")


def test_without_the_extra_the_models_are_listed_and_name_it(shop_csv):
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from recproof.models import builtin; from recproof.cli.app import main\n"
        "[builtin.model_class(name) for name in builtin.NAMES]\n"
        f"main(['evaluate', {str(shop_csv)!r}, '--folds', '1', '-m', 'gru'])"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.returncode == 2
    assert ".[neural]" in ran.stderr


def test_gru_finds_the_next_item_more_often_than_popularity(torch, purchases):
    found = next_item_hit_rate(purchases, "gru:epochs=8")
    assert found > 2 * next_item_hit_rate(purchases, "popular")


def test_deepfm_finds_new_items_more_often_than_als(torch, purchases):
    assert new_item_recall(purchases, "deepfm:epochs=10") > 2 * new_item_recall(purchases, "als")


def test_the_hidden_state_is_pytorchs_and_moves_with_each_event(torch, purchases):
    fitted = rp.fit(purchases.log, "gru:epochs=2,factors=6")
    gru, history = fitted.recommender, fitted.train.item_ids[:5].to_list()
    cell = torch.nn.GRU(6, 6).requires_grad_(False)
    for ours, theirs in zip([*gru.gates, *gru.biases], cell.parameters(), strict=True):
        theirs.copy_(torch.tensor(ours))
    expected = cell(torch.tensor(gru.item_vectors[:5, :6]))[0].numpy()
    states = np.vstack(
        [gru.hidden_states(fitted.request(history=history[:n])) for n in range(1, 6)]
    )
    np.testing.assert_allclose(states, expected, atol=1e-5)
    assert (np.abs(np.diff(states, axis=0)).sum(axis=1) > 0.01).all()


@pytest.mark.parametrize("shared", [False, True])
def test_the_fitted_towers_score_as_the_network_does(shared, torch, shop):
    from recproof.models.inputs.links import Links
    from recproof.models.neural.tower_network import TowerNetwork
    from recproof.models.neural.towers import user_features

    train = window(shop.log)
    people, things = shared_features(train.users), shared_features(train.items)
    model = as_model("deepfm:validation=0,factors=5")
    network = TowerNetwork(model, train, people, things, shared).requires_grad_(False)
    torch.manual_seed(0)
    for weights in network.parameters():
        weights.normal_(0, 0.3)
    users = user_features(Links.from_matrix(network.known), network.width, network.people)
    everything = np.tile(train.slots.astype(int), (users.shape[0], 1))
    shallow, whole = network.scores(users, network.things, np.arange(len(everything)), everything)
    assert (whole - shallow).std() > 0.1

    fitted, request = network.frozen(train, people, Losses()), train.request(train.user_ids, 7)
    np.testing.assert_allclose(every_score(fitted, request), whole, atol=1e-4)
    assert_best(fitted.recommend(request), whole.numpy())
    few = replace(fitted, candidates=10)
    candidates = shallow >= shallow.topk(10).values[:, -1:]
    assert_best(few.recommend(request), np.where(candidates, whole, -np.inf))
    longer = few.recommend(replace(request, k=30))
    assert (longer.items[:, :7] == few.recommend(request).items).all()


def test_training_keeps_the_best_epoch_and_leaves_pytorch_as_it_was(torch, shop):
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    stopped = rp.fit(shop.log, "ncf:patience=1,learning_rate=0.05")
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before
    best = stopped.losses()["validation"].arg_min() + 1
    assert len(stopped.losses()) == best + 1
    exact = rp.fit(shop.log, f"ncf:epochs={best},learning_rate=0.05")
    assert stopped.recommend().equals(exact.recommend())


@pytest.mark.parametrize("model", ["ncf", "gru"])
def test_divergence_is_an_error(model, torch, shop):
    with pytest.raises(rp.InputError, match="diverged"):
        rp.fit(shop.log, f"{model}:learning_rate=1e6")
