import sys

import pytest

SIZED = """
class Shortest:
    def fit(self, train):
        self.items = sorted(train.item_ids, key=len)

    def recommend(self, request):
        return [self.items] * len(request)
"""


@pytest.fixture
def evaluate(cli, shop_csv, tmp_path, monkeypatch):
    """Runs `recproof evaluate` on a file in another folder than the working one."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "orders.csv").write_bytes(shop_csv.read_bytes())

    def run(text, *flags):
        (tmp_path / "recproof.toml").write_text(text)
        return cli("evaluate", tmp_path / "recproof.toml", *flags)

    return run


def test_the_file_gives_what_the_flags_give(evaluate, cli, shop, shop_csv, tmp_path):
    (tmp_path / "sized.py").write_text(SIZED)
    shop.events.unique("user").select("user", "item", rank=1).write_csv(tmp_path / "lists.csv")
    text = """
        log = { path = "orders.csv" }
        split = { horizon = "7d" }
        evaluate = { metrics = ["recall@5"], trained_until = 2024-05-01 }
        [models]
        knn = { model = "item-knn", neighbours = 5 }
        file = "lists.csv"
        mine = "sized:Shortest"
    """
    from_file = evaluate(text, "--json").json
    models = ["knn=item-knn:neighbours=5", f"file={tmp_path / 'lists.csv'}", "mine=sized:Shortest"]
    flags = ["--horizon=7d", "--metric=recall@5", "--trained-until=2024-05-01", "--json"]
    from_flags = cli("evaluate", shop_csv, *flags, *(f"--model={model}" for model in models)).json
    assert from_file["metrics"] == from_flags["metrics"]


def test_flags_outrank_the_file(evaluate):
    text = 'log.path = "orders.csv"\nsplit.folds = 5\nmodels.only = "popular"'
    assert evaluate(text, "--folds", 1, "--json").json["protocol"]["folds"] == 1
    assert evaluate(text, "--split", "last", "--json").json["protocol"]["split"] == "last"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modles]", "Did you mean 'models'?"),
        ("[split]\nfold = 3", "Did you mean 'folds'?"),
        ("[log]\nfolds = 3", "belongs under [split]"),
        ('[check]\nname = "beats"', "[[check]]"),
        ('log = "orders.csv"', "[log]"),
        ("[log]\npath = orders.csv", "line 2"),
        ("", "names no log"),
    ],
)
def test_a_mistake_is_named(evaluate, text, message):
    ran = evaluate(text)
    assert (ran.code, message in ran.err) == (2, True), ran.err
