"""A model saved by each released format still opens, and gives the lists that it gave then.

`python -m tests.models.test_saved_format` writes the sample for a new format. Never rewrite one.
"""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import recproof as rp
from recproof.models import builtin, saving

SAMPLES = Path(__file__).parents[1] / "fixtures/models"


def answers(fitted):
    """For each model in the chain: a known user's list, a stranger's, and a live visitor's."""
    user, visit = fitted.train.user_ids[0], dict.fromkeys(fitted.train.item_ids[:2], 5)
    parts = [replace(fitted, recommender=part) for part in fitted.recommender.models]
    return [
        [one.top(user, 3), one.top("stranger", 3), one.top(k=3, history=visit)] for one in parts
    ]


@pytest.mark.parametrize("version", range(1, saving.FORMAT_VERSION + 1))
def test_every_kind_of_model_opens_with_its_lists(version):
    folder = SAMPLES / f"format-{version}"
    expected = json.loads((folder / "lists.json").read_text())
    for (spec, lists), found in zip(expected.items(), answers(rp.Fitted.load(folder)), strict=True):
        for then, now in zip(lists, found, strict=True):
            assert [item for item, _ in now] == [item for item, _ in then], spec
            assert dict(now) == pytest.approx(dict(then), abs=1e-3), spec


def write_sample():
    shop = rp.simulate(users=20, items=16, events=500, days=30)
    events = shop.events.with_columns(watch_time=pl.int_range(pl.len()) % 7, duration="price")
    sizes, specs = {"factors": 2, "epochs": 3, "sweeps": 3}, []
    for kind in map(builtin.model_class, builtin.NAMES):
        specs.append(kind(**{key: sizes[key] for key in sizes if key in kind.model_fields}).spec)
    specs += [
        "als:factors=2,feedback=explicit",
        "content:columns=category+title",
        "fm:factors=2,sweeps=3,feedback=explicit",
        "item-knn:similarity=pearson",
        "mmr:base=item-knn",
        "popularity-penalty:base=item-knn",
        "blend:models=popular+markov",
        "objective:base=popular,watch=relative",
        "objective:base=markov,events=(view=1,cart=2)",
        "switch:models=popular+buy-again",
    ]
    vectors = pl.concat_list(pl.col("price").sin(), pl.col("price").cos())
    log = rp.read(events, users=shop.users, items=shop.items.with_columns(vector=vectors))
    fitted = rp.fit(log, {"model": "fallback", "models": specs})
    folder = SAMPLES / f"format-{saving.FORMAT_VERSION}"
    folder.mkdir(parents=True)
    fitted.save(folder)
    lines = (
        f"{json.dumps(k)}: {json.dumps(v)}" for k, v in zip(specs, answers(fitted), strict=True)
    )
    (folder / "lists.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_sample()
