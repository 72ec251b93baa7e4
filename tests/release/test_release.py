import json
import resource
import sys
from datetime import datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest

import recproof as rp
from recproof.releasing import alarm, recipe, steps
from recproof.releasing.feedback import with_feedback
from recproof.releasing.pipeline import STEPS
from recproof.store import events
from tests.helpers import events as small_log

pytestmark = pytest.mark.usefixtures("no_report")

OWN_MODEL = """
import numpy as np
import tuned_by_hand

class Mine:
    def fit(self, train):
        self.weights = (train.matrix.T @ train.matrix).toarray()
        self.weights /= 1 + np.sqrt(self.weights.diagonal())

    def scores(self, request):
        scores = request.history.matrix() @ self.weights
        return np.where(scores > 0, tuned_by_hand.SIGN * scores, -np.inf)
"""


def compared(outcome):
    """The comparisons that the gate made, as check and baseline."""
    findings = [one for one in outcome.gate.findings if one.check in ("beats", "no-worse")]
    return {(one.check, one.message.split(" against ")[1].split()[0]) for one in findings}


def click(project, user="u1", item="i1", time="2024-07-05T10:00:00.000Z"):
    row = {"time": time, "user": user, "item": item, "event": "click"}
    events.append(project.store.events / "live", [events.line(row)])


def test_a_first_release_faces_popular_and_keeps_everything(project, cli):
    assert project.configure("random").release().status == "rejected"
    assert project.store.pointer().champion is None
    ran = cli("release", project.configure("item-knn").file, "--json")
    assert (ran.code, ran.json["status"], ran.json["version"]) == (0, "published", "v2")
    assert [json.loads(line)["step"] for line in ran.err.splitlines()[-8:]] == list(STEPS)
    run = rp.load(project.store.folder())
    assert (run.baseline, run.decision) == ("popular", "pass")
    assert {"model.zip", "report.html", "lists.parquet"} < set(project.store.record("v2")["files"])
    assert not {"model.zip", "lists.parquet"} & set(project.store.record("v1")["files"])
    offline = rp.fit(project.folder / "orders.parquet", "item-knn", train="90d")
    assert rp.Fitted.load(project.store.folder()).recommend().equals(offline.recommend())
    assert "blocked by beats" in repr(project.store).splitlines()[2]


def test_the_same_rows_in_another_order_and_a_default_spelt_out_change_nothing(released):
    log = released.folder / "orders.parquet"
    pl.read_parquet(log).reverse().write_parquet(log)
    assert released.configure("als:sweeps=15,factors=8").release().status == "unchanged"
    assert len(released.store.versions()) == 2


def test_a_routine_refresh_need_not_beat_itself(released):
    check = '[[check]]\nname = "beats"\nbaseline = "current"'
    outcome = (
        released.configure("als:factors=8", f'current = "popular"\n{check}').export().release()
    )
    assert (outcome.status, compared(outcome)) == ("published", {("no-worse", "popular")})
    drift = [one for one in outcome.gate.findings if one.check == "embedding-drift"]
    assert (drift[-1].status, drift[-1].message[:5]) == ("pass", "saved")


def test_a_routine_refresh_that_has_become_no_better_than_chance_is_rejected(released):
    shuffled = pl.col("user").shuffle(seed=0)
    released.events = released.events.with_columns(shuffled)
    outcome = released.export().release()
    assert (outcome.status, outcome.reasons[0][:8]) == ("rejected", "no-worse")


def test_other_settings_face_the_champion_whatever_checks_the_file_has(released, cli, webhook):
    released.configure("als:factors=1", '[[check]]\nname = "floor"\nlimit = 0.0')
    ran = [cli("release", released.file, "--webhook", webhook.url) for _ in range(2)]
    assert [one.code for one in ran] == [1, 1]
    assert "Nothing has changed since v3 was rejected" in ran[1].out
    assert [(post["status"], post["version"]) for post in webhook.posts] == [("rejected", "v3")]
    assert "against champion" in webhook.posts[0]["reasons"][0]
    assert released.store.pointer().champion == "v2"


def test_a_new_library_faces_the_stored_lists_and_need_only_be_no_worse(released, monkeypatch):
    monkeypatch.setattr(recipe, "_versions", lambda package: {package: "99"})
    outcome = released.export().release()
    assert outcome.message == "v3 is the champion: changed from v2 in its libraries."
    assert compared(outcome) == {("no-worse", "champion"), ("no-worse", "popular")}
    before = rp.load(released.store.folder("v2"))
    assert outcome.gate.protocol["cutoffs"] == before.protocol["cutoffs"]
    champion = outcome.gate.table().filter(model="champion")["value"].to_list()
    assert champion == pytest.approx(before.table().filter(model="candidate")["value"].to_list())


def test_a_bug_in_a_module_that_the_model_imports_is_caught(project):
    (project.folder / "own_model.py").write_text(OWN_MODEL)
    (helper := project.folder / "tuned_by_hand.py").write_text("SIGN = 1")
    assert project.configure("own_model:Mine").release().status == "published"
    helper.write_text("SIGN = 1  # only a comment")
    assert project.release().status == "unchanged"
    helper.write_text("SIGN = -1")
    outcome = project.release()
    assert (outcome.status, project.store.record("v2")["change"]) == ("rejected", "source")
    assert "against champion" in outcome.reasons[0]


def test_a_version_runs_the_code_that_was_gated(project):
    (project.folder / "kept_model.py").write_text(OWN_MODEL.replace("tuned_by_hand", "kept_sign"))
    (helper := project.folder / "kept_sign.py").write_text("SIGN = 1")
    project.configure("kept_model:Mine").release()

    def lists():
        return rp.Fitted.load(project.store.folder("v1"), trust_code=True).recommend()

    before = lists()
    helper.write_text("SIGN = -1")
    assert project.release().status == "rejected"
    assert lists().equals(before)
    assert sys.modules["kept_sign"].SIGN == -1
    for name in ("kept_model", "kept_sign"):
        (project.folder / f"{name}.py").unlink()
        del sys.modules[name]
    assert lists().equals(before)


def test_a_model_that_saves_only_part_of_itself_is_rejected(project):
    saving = """
    def save(self, folder):
        np.save(folder / "w.npy", self.weights)

    @classmethod
    def load(cls, folder):
        model = cls()
        model.weights = np.triu(np.load(folder / "w.npy"))
        return model
"""
    source = OWN_MODEL.replace("import tuned_by_hand", "").replace("tuned_by_hand.SIGN", "1")
    (project.folder / "forgetful.py").write_text(source + saving)
    assert project.configure("forgetful:Mine").release().reasons[0].startswith("saved-model")


def test_other_label_rules_are_no_routine(released):
    outcome = released.configure("als:factors=8", split='train = "3d"').release()
    assert (outcome.status, released.store.record("v3")["change"]) == ("rejected", "rules")
    assert "against champion" in outcome.reasons[0]


def test_a_rollback_outlasts_later_runs_until_they_are_forced(released):
    released.store.rollback()
    click(released)
    assert released.release().status == "unchanged"
    assert released.export().release().reasons[0].startswith("rolled-back")
    assert released.store.pointer().champion == "v1"
    assert released.release(force=True).status == "published"


def test_a_model_on_trial_is_not_crowned_and_ages_with_the_champion(released):
    store = released.store
    store.rollback()
    assert released.configure("item-knn").release(challenger=True).version == "v3"
    assert released.export().release().message.startswith("v3 is on trial against v1")
    refresh = released.configure("popular").release(challenger=True)
    assert refresh.message == "v4 is the champion: a routine refresh of v1."
    assert released.configure("item-knn").release().message.startswith("v5 is the challenger")
    assert (store.pointer().champion, store.pointer().challenger) == ("v4", "v5")


def test_a_damaged_champion_is_made_again(released):
    (released.store.folder() / "model.zip").write_bytes(b"PK")
    assert released.release().message == "v3 is the champion: a routine refresh of v2."


def test_an_export_that_was_cut_short_is_rejected(released):
    assert released.export(days_ago=6).release().reasons[0].startswith("lost-events")


def test_a_stalled_export_fails_freshness_however_much_feedback_comes(released):
    click(released, time=f"{datetime.now():%Y-%m-%dT%H:%M:%S}.000Z")
    outcome = released.configure("als:factors=8", '[[check]]\nname = "freshness"').release()
    assert outcome.reasons[0].startswith("freshness")


def test_the_next_release_learns_from_feedback_and_keeps_its_whole_window(released):
    before = rp.Fitted.load(released.store.folder())
    for item in ("i1", "i2", "no such item"):
        click(released, "newcomer", item)
    assert released.release().status == "published"
    after = rp.Fitted.load(released.store.folder())
    assert len(after.train.coded) == len(before.train.coded) + 2
    assert (before.top("newcomer")[0][1], after.top("newcomer")[0][1] > 0) == (None, True)


def test_feedback_joins_as_if_it_had_been_exported():
    exported = small_log(ann="A@1 B@2.5", bob="B@1")
    users = pl.DataFrame({"user": ["ann", "bob"], "age": [30, 40]})
    sent = small_log(ann="B@2.6 A@3", cat="A@2", dan="A@2").with_columns(
        pl.col("time").dt.replace_time_zone("UTC"),
        event=pl.Series(["purchase"] * 3 + ["click"]),
        rating=pl.lit(None, pl.Float64),
    )
    joined = with_feedback(rp.read(exported, users=users, timezone="Etc/GMT-2"), sent, None)
    late = small_log(ann="A@3", cat="A@2").with_columns(pl.col("time") + timedelta(hours=2))
    expected = rp.read(pl.concat([exported, late]), users=users)
    assert joined.fingerprint() == expected.fingerprint()


def test_steps_one_by_one_publish_the_data_that_was_validated(released):
    released.export()
    with pytest.raises(rp.InputError, match="No release is under way"):
        released.release(step="publish")
    assert released.release(step="ingest").status == "pending"
    (released.folder / "orders.parquet").write_text("overwritten meanwhile")
    with pytest.raises(rp.InputError, match="The next step is validate"):
        released.release(step="publish")
    with pytest.raises(rp.InputError, match="changed since this release began"):
        released.release(step="validate", max_lost=1)
    statuses = [released.release(step=step).status for step in (*STEPS[1:], "publish")]
    assert statuses == ["pending"] * 6 + ["published"] * 2
    assert released.store.record("v3")["data"]["events"] == len(released.events)
    assert {"gaps", "no-worse", "saved-model"} < {
        f.check for f in rp.load(released.store.folder()).findings
    }


def test_a_retry_of_a_publish_that_was_cut_off_publishes_nothing(released, monkeypatch):
    released.export()
    for step in STEPS[:-1]:
        released.release(step=step)
    with monkeypatch.context() as patch:
        patch.setattr(rp.Store, "publish", lambda *_, **__: sys.exit())
        with pytest.raises(SystemExit):
            released.release(step="publish")
    with pytest.raises(rp.InputError, match="cut off"):
        released.release(step="publish")
    assert released.store.pointer().champion == "v2"


def test_tuning_that_finds_no_winner_still_refreshes_the_champion(released, monkeypatch):
    pytest.importorskip("optuna")
    search = steps.search

    def misled(*given):
        found = search(*given)
        return SimpleNamespace(best="als:factors=1", trials=found.trials, to_dict=found.to_dict)

    monkeypatch.setattr(steps, "search", misled)
    released.configure(
        "als:factors=8", '[tune]\ntrials = 2\nspace = "factors=1..2"\ntuning_folds = 1'
    )
    outcome = released.export().release(tune=True)
    assert outcome.message == "v3 is the champion: a routine refresh of v2."
    assert "tuning" in {one.check for one in outcome.gate.findings}
    assert len(rp.load(released.store.folder()).charts["tuning"]["trials"]) == 2


def test_ignored_items_stay_out_of_the_saved_model(released):
    best = rp.Fitted.load(released.store.folder()).top("stranger")[0][0]
    released.store.rollback()
    released.configure("item-knn", f'[evaluate]\nignore_items = ["{best}"]').release()
    assert best not in rp.Fitted.load(released.store.folder("v3")).recommend()["item"]


@pytest.mark.parametrize("limit", [100, 3_000, 50_000])
def test_a_disk_that_fills_leaves_the_champion_and_no_litter(released, limit):
    released.export()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(rp.InputError, match="too large"):
            released.release()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    released.store.verify(released.store.folder().name)
    assert (len(released.store.versions()), released.store.draft.exists()) == (2, False)


def test_secrets_reach_neither_the_log_nor_the_store(released, cli, webhook, monkeypatch):
    monkeypatch.setattr(alarm, "_PAUSES", (0, 0))
    webhook.status = 500
    released.file.write_text(
        released.configure("random")
        .file.read_text()
        .replace("[log]", f'webhook = "{webhook.url}"\n[log]')
    )
    ran = cli("release", released.file)
    assert (len(webhook.posts), "Not delivered: HTTPError 500" in ran.err) == (2, True)
    stored = b"".join(
        path.read_bytes() for path in released.store.root.rglob("*.*") if path.is_file()
    )
    assert "s3cr3t" not in ran.out + ran.err + stored.decode("latin-1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("candidate", "mine", "no model labelled 'candidate'"),
        ('store = "store"', "", "Say where versions go"),
        ('store = "store"', 'stor = "store"', "Did you mean 'store'"),
        ('"store"', '"s3://bucket/store"', "a folder on a disk"),
        ("folds = 1", 'split = "time"', "needs the rolling backtest"),
        ('"item-knn"', '"lists.csv"', "can't be retrained"),
        ('"orders.parquet"', '"."', "read as part of the log"),
        ("[log]", 'webhook = "file:///x"\n[log]', "must be a URL"),
    ],
)
def test_a_bad_file_gets_a_message(project, cli, old, new, message):
    project.file.write_text(project.file.read_text().replace(old, new))
    ran = cli("release", project.file)
    assert (ran.code, message in ran.err, "Traceback" in ran.err) == (2, True, False)


def test_a_webhook_given_as_a_flag_hears_of_a_broken_file(project, cli, webhook):
    project.file.write_text("[models")
    assert cli("release", project.file, "--webhook", webhook.url).code == 2
    assert "is not TOML" in webhook.posts[0]["text"]


def test_a_watch_that_takes_in_the_store_is_refused(project, cli):
    ran = cli("release", project.file, "--watch", project.folder)
    assert (ran.code, "would set off another" in ran.err) == (2, True)


def test_mlflow_gets_settings_metrics_losses_and_the_report(released, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.chdir(released.folder)
    uri = f"sqlite:///{released.folder}/mlflow.db"
    gate = released.export().release(mlflow=uri).gate
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("recproof").experiment_id])
    assert (run.info.run_name, run.info.status) == ("v3", "FINISHED")
    assert run.data.params["settings.factors"] == "8"
    assert run.data.metrics["ndcg_at_10"] == gate.table().filter(model="candidate")["value"][0]
    curve = client.get_metric_history(run.info.run_id, "training_loss")
    losses = rp.Fitted.load(released.store.folder()).losses()["training"].to_list()
    assert [one.value for one in sorted(curve, key=lambda one: one.step)] == losses
    assert [one.path for one in client.list_artifacts(run.info.run_id)] == ["report.html"]
    assert released.release(force=True, mlflow="nowhere://at-all").status == "published"
