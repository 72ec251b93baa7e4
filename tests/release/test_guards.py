"""What goes wrong in a month of nightly releases."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import recproof as rp
from recproof.checks import days
from recproof.releasing.feedback import with_feedback
from tests.helpers import events as small_log

pytestmark = pytest.mark.usefixtures("no_report")
USER, ITEM, TIME = pl.col("user"), pl.col("item"), pl.col("time")


def blockers(outcome):
    return {reason.partition(":")[0] for reason in outcome.reasons}


@pytest.mark.parametrize("change", [{"user": USER.str.slice(1)}, {"user": ITEM, "item": USER}])
def test_an_export_with_other_ids_is_rejected(project, change):
    project.configure("popular").release()
    project.events = project.events.with_columns(**change)
    assert "lost-ids" in blockers(project.export().release(max_drop=9))


def test_a_refresh_that_lost_its_accuracy_is_rejected(project):
    project.release()
    misjoined = pl.when(pl.int_range(pl.len()) % 2 == 0).then(USER.shuffle(1)).otherwise(USER)
    project.events = project.events.with_columns(user=misjoined)
    assert "metric-drop" in blockers(project.export().release())


def test_a_live_export_that_stalls_is_rejected(project, monkeypatch):
    now = datetime.now(UTC)
    project.events = project.events.with_columns(TIME + (now.replace(tzinfo=None) - TIME.max()))
    project.configure("popular", '[[check]]\nname = "gaps"\nwarn = true').export().release()

    def after(count):
        class Later(datetime):
            now = staticmethod(lambda zone: now + timedelta(days=count))

        monkeypatch.setattr(days, "datetime", Later)
        return project.release()

    assert after(7).status == "unchanged"
    assert blockers(after(9)) == {"freshness"}


def test_a_release_without_user_data_names_nobody(project, monkeypatch):
    monkeypatch.undo()
    crawl = project.events[-2000:].with_columns(
        user=pl.lit("jane@mail.example"),
        time=datetime(2024, 6, 1) + pl.duration(seconds=pl.int_range(2000)),
    )
    project.events = pl.concat([project.events, crawl])
    outcome = project.configure(more="[evaluate]\nuser_data = false").export().release()
    assert "bots" in blockers(outcome)
    files = project.store.folder(outcome.version).iterdir()
    assert [file.name for file in files if b"jane@" in file.read_bytes()] == []


def test_another_edit_does_not_crown_a_challenger_or_bring_one_back(released):
    assert released.configure("als:factors=8", "[evaluate]\nsegments = [5, 12]")
    assert released.release(challenger=True).message.startswith("v3 is the challenger")
    released.configure("als:factors=8", "[evaluate]\nsegments = [5, 12]\nignore_items = ['i7']")
    released.release()
    assert released.store.pointer().champion == "v2"
    released.store.rollback(challenger=True)
    released.configure("als:factors=8", "[evaluate]\nsegments = [5, 12]\nignore_items = ['i8']")
    assert blockers(released.release()) == {"rolled-back"}


def test_a_new_model_ends_the_trial_of_one_that_never_faced_it(released):
    released.store.publish("v1", "v2", challenger=True)
    outcome = released.configure("als:factors=8", "[evaluate]\nsegments = [5, 12]").release()
    assert outcome.message.endswith("That ends the trial of v1, which never faced it.")
    with pytest.raises(rp.InputError, match="no challenger"):
        released.store.promote()


def test_the_model_before_a_change_outlives_its_refreshes(released):
    for _ in range(2):
        released.release(force=True, keep=1)
    assert [one["version"] for one in released.store.versions()] == ["v4", "v3", "v1"]


def test_a_post_holds_no_cell_and_a_models_exit_is_a_failure(project, webhook, cli):
    (project.folder / "quitter.py").write_text("class Mine:\n  def fit(self, train): exit()")
    project.configure("quitter:Mine")
    assert cli("release", project.file, "--webhook", webhook.url).code == 2
    project.events = project.events.with_columns(time=pl.lit("jane@mail.example"))
    project.events.write_parquet(project.folder / "orders.parquet")
    assert "jane@" in cli("release", project.file, "--webhook", webhook.url).err
    assert [post["status"] for post in webhook.posts] == ["failed"] * 2
    assert "jane@" not in json.dumps(webhook.posts)


def test_feedback_that_would_spoil_a_release_is_left_out():
    exported = small_log(ann="A@1.9 B@2").with_columns(
        event=pl.lit("purchase"), rating=pl.Series([1.0, 5.0])
    )
    sent = [
        ("ann", "A", "purchase", None),  # already exported, on a clock seven hours behind
        ("NULL", "A", "click", None),
        ("bob", "A", "dislike", 1.0),
        ("bob", "B", "rate", 10.0),
        ("cat", "B", "purchase", 10.0),
        ("dan", "B", "rate", 5.0),
        *[("robot", "A", "click", None)] * 1501,
    ]
    table = pl.DataFrame(sent, ["user", "item", "event", "rating"], orient="row").with_columns(
        time=datetime(2024, 1, 3, 4, tzinfo=UTC) + pl.duration(seconds=pl.int_range(len(sent)))
    )
    joined = with_feedback(rp.read(exported), table, None).events
    assert joined.select("user", "rating")[2:].rows() == [("cat", None), ("dan", 5.0)]
