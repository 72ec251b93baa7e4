import itertools
import os
import resource
import shutil
import sys

import pytest

import recproof as rp
from recproof.store import events


def add(store, decision="pass"):
    files = store.draft / "version"
    shutil.rmtree(files, ignore_errors=True)
    files.mkdir(parents=True)
    (files / "model.zip").write_text("a model")
    return store.add(files, {"decision": decision, "inputs": {}})


def publish(store, **options):
    name = add(store)
    store.publish(name, store.pointer().champion, **options)
    return name


def statuses(store):
    return {one["version"]: one["status"] for one in store.versions()}


@pytest.fixture
def store(tmp_path):
    store = rp.Store.create(tmp_path / "store")
    for _ in range(3):
        publish(store)
    return store


def test_rollbacks_walk_back_past_damage_and_never_forward(store):
    publish(store)
    (store.folder("v3") / "model.zip").write_text("a modeL")
    assert [store.rollback(), store.rollback()] == ["v2", "v1"]
    with pytest.raises(rp.InputError, match="no earlier champion"):
        store.rollback()
    assert store.rollback(to="v4") == "v4"
    assert statuses(store) == {
        "v4": "champion",
        "v3": "withdrawn",
        "v2": "withdrawn",
        "v1": "earlier",
    }


@pytest.mark.parametrize(
    ("to", "message"), [("v4", "did not pass"), ("v9", "Unknown version"), ("../x", "Unknown")]
)
def test_only_a_version_that_passed_can_be_rolled_back_to(store, to, message):
    add(store, "inconclusive")
    with pytest.raises(rp.InputError, match=message):
        store.rollback(to)
    assert store.pointer().champion == "v3"


def test_a_rollback_during_a_release_neither_waits_nor_is_undone(store):
    with store.releasing():
        with pytest.raises(rp.InputError, match="Another release"), store.releasing():
            pass
        store.rollback()
        with pytest.raises(rp.InputError, match="changed from v3 to v2"):
            store.publish(add(store), faced="v3")
    assert store.pointer().champion == "v2"


def test_a_challenger_is_promoted_or_withdrawn(store, cli):
    publish(store, challenger=True)
    assert cli("rollback", store.root, "--challenger").out == "v3 is the champion. Withdrawn: v4.\n"
    assert cli("promote", store.root).code == 2
    publish(store, challenger=True)
    assert cli("promote", store.root).out == "v5 is the champion.\n"
    assert (store.pointer().challenger, store.rollback()) == (None, "v3")


def test_pruning_spares_whatever_is_in_use(store):
    publish(store, challenger=True)
    for decision in ("pass", "pass", "fail", "fail"):
        add(store, decision)
    with store.hold("v1"):
        assert store.prune(keep=1) == ["v5", "v7"]
    assert store.prune(keep=1) == ["v1"]
    assert list(statuses(store)) == ["v8", "v6", "v4", "v3", "v2"]
    assert add(store) == "v9"


def test_a_folder_of_other_files_and_a_newer_format_are_refused(store, tmp_path):
    with pytest.raises(rp.InputError, match="holds other files"):
        rp.Store.create(tmp_path)
    (store.root / "store.json").write_text('{"recproof_store": 2}')
    with pytest.raises(rp.InputError, match="Upgrade recproof"):
        rp.Store.create(store.root)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_death_before_any_file_operation_leaves_every_version_whole(store, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # only a power cut would show the difference

    def die_at(moment, root):
        steps = itertools.count()
        watched = ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")
        sys.addaudithook(
            lambda event, _: event in watched and next(steps) == moment and os._exit(9)
        )
        copy = rp.Store(root)
        publish(copy)
        copy.prune(keep=1)

    champions = []
    for moment in itertools.count():
        root = shutil.copytree(store.root, tmp_path / str(moment))
        if not (child := os.fork()):
            try:
                die_at(moment, root)
            finally:
                os._exit(1 if sys.exc_info()[0] else 0)
        code, copy = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), rp.Store(root)
        for name in statuses(copy):
            copy.verify(name)
        champions.append(copy.folder().name)
        publish(copy)
        copy.prune(keep=1)
        if code != 9:
            break
    assert (code, champions) == (0, sorted(champions))
    assert min(champions.count("v3"), champions.count("v4")) > 10


def row(user, event="click"):
    time = "2024-01-01T10:00:00.000Z"
    return events.line({"time": time, "user": user, "item": "i1", "event": event})


def test_ids_come_back_from_the_events_as_they_were(store):
    ids = ["007", "1e3", 'a,"b"', "two\nlines", "=1+1", "Zoë", "Total"]
    events.append(store.events / "live", map(row, ids))
    events.append(store.events / "live", [row("shown", "impression")], events.SHOWN)
    assert events.read_feedback(store.events)["user"].to_list() == ids
    assert set(rp.read(store.events / "live").user_ids) == {*ids, "shown"}


def test_a_lists_impressions_are_the_lines_of_its_events():
    facts, items = {"time": "now", "user": '%b "ann"', "model": "v1"}, ["a\nb", "%d", "é"]
    assert events.impressions(facts, items, 11) == b"".join(
        events.line(facts | {"event": "impression", "item": item, "rank": rank})
        for rank, item in enumerate(items, 11)
    )


def test_half_a_line_is_neither_read_nor_joined_to_the_next(store):
    events.append(store.events / "live", [row("ann")])
    (file,) = store.events.glob("live/*")
    file.write_bytes(file.read_bytes() + row("torn")[:45])
    assert events.read_feedback(store.events)["user"].to_list() == ["ann"]
    events.append(store.events / "live", [row("bob")])
    assert events.read_feedback(store.events)["user"].to_list() == ["ann", "bob"]


def test_events_that_do_not_all_fit_are_all_left_out(store):
    events.append(store.events / "live", [row("ann")])
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, usual[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            events.append(store.events / "live", [row("bob")] * 10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert events.read_feedback(store.events)["user"].to_list() == ["ann"]
