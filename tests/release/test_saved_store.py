"""A store of each format version still opens, serves and takes a release.

Each fixture is a project on a generated shop, with the lists that it gave when it was made.
Never make one again: add another when the format changes.
"""

import json
import shutil
from pathlib import Path

import pytest

import recproof as rp
from recproof.serving.answering import Answerer
from recproof.serving.following import Follower
from recproof.serving.messages import Page
from recproof.serving.options import Serving
from recproof.store.events import read_feedback
from recproof.store.versions import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_store_opens_serves_and_takes_a_release(version, tmp_path):
    shutil.unpack_archive(FIXTURES / f"store-format-{version}.zip", tmp_path)
    store, lists = rp.Store(tmp_path / "store"), json.loads((tmp_path / "lists.json").read_text())
    assert [one["status"] for one in store.versions()] == ["rejected", "champion", "earlier"]
    assert [rp.load(store.folder(name)).passed for name in ("v2", "v3")] == [True, False]
    assert read_feedback(store.events).select("user", "item").rows() == [("u1", "i1")]

    answerer = Answerer(Follower(store, Serving()))
    for name in ("v2", "v1"):
        store.rollback(to=name)
        answerer.follower.refresh()
        replies = answerer.answer(list(lists[name]), Page(k=5))
        assert [[one["item"] for one in reply["items"]] for reply in replies] == [
            *lists[name].values()
        ]
    answerer.follower.close()

    assert rp.release(tmp_path / "recproof.toml", force=True).status == "published"
    assert store.record("v4")["faced"] == "v1"
