import asyncio
import json
from collections import Counter
from contextlib import ExitStack

import polars as pl
import pytest

import recproof as rp
from benchmarks.servers import until
from recproof.errors import ModelError
from recproof.serving.options import TOKEN, Serving, token_for
from recproof.serving.served import Served
from recproof.store import events

pytest.importorskip("fastapi")
pytestmark = pytest.mark.usefixtures("no_report")
SPLIT = {"split": "champion=2,challenger=2,holdout=1", "experiment": "spring"}


@pytest.fixture
def serve(released, monkeypatch):
    """Starts the app in this process, with no socket."""
    from fastapi.testclient import TestClient

    from recproof.serving import app

    monkeypatch.setattr(app, "_POLL_SECONDS", 0.02)
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            TestClient(app.make_app(released.store, Serving(**settings)), "http://localhost")
        )


def pairs(answer):
    return [(one["item"], one["score"]) for one in answer["items"]]


def items(client, path="/recommend", **query):
    return [item for item, _ in pairs(client.get(path, params=query).json())]


def test_every_route_and_the_export_give_the_offline_lists(released, serve, cli):
    released.store.rollback()
    model = "mmr:base=(als:factors=8),lambda=0.9"
    assert released.configure(model).release().status == "published"
    offline, client = rp.fit(released.folder / "orders.parquet", model, train="90d"), serve()
    users = [*offline.train.user_ids, "stranger"]
    batch = client.post("/batch", json={"users": users, "k": 7}).json()["lists"]
    assert [(one["user"], item) for one in batch for item, _ in pairs(one)] == (
        offline.recommend(users, 7).select("user", "item").rows()
    )
    for user in users[-10:]:
        answer = client.get("/recommend", params={"user": user}).json()
        assert (list(answer), answer["version"]) == (["items", "version"], "v3")
        assert pairs(answer) == offline.top(user)
    for history in (["i1", "i7"], {"i1": 5}, ["no such item"], []):
        answer = client.post("/recommend", json={"history": history}).json()
        assert pairs(answer) == offline.top(history=history)
    assert items(client, "/similar", item="i1") == offline.similar_items("i1")["similar"].to_list()
    file = released.folder / "out" / "lists.parquet"
    assert cli("export", released.store.root, file, "-k", 7).code == 0
    assert pl.read_parquet(file).equals(offline.recommend(k=7).with_columns(version=pl.lit("v3")))


def test_users_for_an_item(released, serve):
    expected = rp.Fitted.load(released.store.folder()).users_for("i1", 3).drop("rank")
    assert serve().get("/users?item=i1&k=3").json()["users"] == expected.to_dicts()


@pytest.mark.parametrize("user", ["u1", "stranger"])
def test_pages_close_up_over_a_blocked_item_and_then_end(serve, user):
    client = serve(max_k=200)
    a, b, c, d, e, *rest = items(client, user=user, k=200)
    pages = [items(client, user=user, k=2, offset=at, blocked=b) for at in (0, 2, len(rest) + 4)]
    assert pages == [[a, c], [d, e], []]
    for several in ([a, b], f"{a},{b}"):
        assert items(client, user=user, k=1, blocked=several) == [c]


def test_a_file_of_blocked_items_is_followed_and_outlives_a_bad_edit(released, serve):
    file = released.folder / "blocked.csv"
    file.write_text("item\n")
    client = serve(blocked=str(file))
    first, second = items(client, user="u1", k=2)
    file.write_text(f"item\n{first}\n")
    until(lambda: items(client, user="u1", k=1) == [second], "the item to go")
    file.unlink()
    until(lambda: client.get("/health").json()["problems"] == ["blocked"], "the alarm")
    assert items(client, user="u1", k=1) == [second]


def test_the_config_in_the_working_folder_applies_without_being_named(released, cli, monkeypatch):
    monkeypatch.chdir(released.folder)
    best = rp.Fitted.load(released.store.folder()).top("u1")[0][0]
    (released.folder / "blocked.csv").write_text(f"item\n{best}\n")
    released.configure(more='[serve]\nblocked = "blocked.csv"\nport = 9000')
    assert cli("export", "store", "lists.parquet").code == 0
    assert best not in pl.read_parquet("lists.parquet")["item"]


def test_items_are_available_by_the_present_date(released, larger_shop, serve):
    gone, back = items(serve(), user="stranger", k=2)
    released.store.rollback()
    dates = {"available_until": {gone: "2025-01-01"}, "available_from": {back: "2025-01-01"}}
    table = larger_shop.items.select("item", "category").with_columns(
        **{name: pl.col("item").replace_strict(days, default=None) for name, days in dates.items()}
    )
    table.write_csv(released.folder / "items.csv")
    released.configure("popular", log='path = "orders.parquet"\nitems = "items.csv"')
    assert released.release().status == "published"
    assert items(serve(), user="stranger", k=1) == [back]


def test_odd_ids_reach_the_model_and_the_events_unchanged(released, serve):
    names = ["a+b@c.d", "a b&k=1/#%41", "007", "7", "7.0", "Zoë"]
    odd = dict(
        zip(released.events["user"].tail(2000).unique(maintain_order=True), names, strict=False)
    )
    released.events = released.events.with_columns(pl.col("user").replace(odd))
    assert released.export().release().status == "published"
    offline, client = rp.Fitted.load(released.store.folder()), serve()
    for user in odd.values():
        assert pairs(client.get("/recommend", params={"user": user}).json()) == offline.top(user)
    assert len({tuple(offline.top(user)) for user in odd.values()}) == len(odd)
    sent = [
        {"user": user, "item": "i1", "event": "Click"} for user in (*odd.values(), 7, " Zoe\u0308")
    ]
    assert client.post("/feedback", json=sent).json() == {"recorded": 8}
    assert events.read_feedback(released.store.events)["user"].to_list() == [
        *odd.values(),
        "7",
        "Zoë",
    ]


def test_an_id_spelt_as_a_float_is_one_user_in_the_split_and_the_events(released, serve):
    client = serve(split="champion=3,holdout=1", experiment="spring")
    answers = [
        client.post("/batch", json={"users": list(map(spell, range(30)))}).json()["lists"]
        for spell in (str, float, "{}.0".format)
    ]
    assert len({tuple(one["arm"] for one in lists) for lists in answers}) == 1
    client.post("/feedback", json={"user": "7.0", "item": 12.0, "event": "click"})
    assert events.read_feedback(released.store.events).select("user", "item").rows() == [
        ("7", "12")
    ]


def test_a_damaged_version_is_refused_and_the_old_one_is_held(released, serve):
    store = released.store
    store.rollback()
    client, before = serve(), store.pointer()
    lists = items(client, user="u1")
    (store.folder("v2") / "model.zip").write_bytes(b"PK")
    store.publish("v2", before.champion)
    until(lambda: client.get("/health").json()["problems"] == ["v2"], "the refusal")
    assert items(client, user="u1") == items(serve(), user="u1") == lists
    assert "recproof_problems 1.0" in client.get("/metrics").text
    for _ in range(2):
        released.release(force=True)
    until(lambda: client.get("/health").json()["version"] == "v4", "the next version")
    assert client.get("/health").json()["status"] == "ok"


def test_a_split_runs_while_there_is_a_challenger(released, serve):
    store, users = released.store, [f"u{n}" for n in range(500)]
    store.rollback()
    client = serve(**SPLIT)
    assert "arm" not in client.get("/recommend?user=u1").json()
    store.publish("v2", "v1", challenger=True)
    until(lambda: client.get("/health").json()["experiment"], "the experiment")
    answers = client.post("/batch", json={"users": users, "k": 2}).json()["lists"]
    arms = rp.Assignment(salt="spring", shares=SPLIT["split"]).arms(users).to_list()
    given = {"champion": ("v1", 2), "challenger": ("v2", 2), "holdout": (None, 0)}
    assert [(one["arm"], one["version"], len(one["items"])) for one in answers] == [
        (arm, *given[arm]) for arm in arms
    ]
    client.post("/feedback", json={"user": "u1", "event": "purchase", "value": 9.5})
    files = sorted(store.events.glob("spring/*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    held = arms.count("holdout")
    assert Counter(row["event"] for row in rows) == {
        "impression": 2 * (500 - held),
        "assigned": held,
        "purchase": 1,
    }
    assert {row["arm"]: row["planned_share"] for row in rows} == Serving(**SPLIT).split
    assert [(row["arm"], row["value"]) for row in rows if row["value"]] == [(arms[1], 9.5)]


def test_an_experiments_name_is_not_used_for_another_challenger(released, serve):
    store = released.store
    store.publish("v1", "v2", challenger=True)
    client = serve(**SPLIT)
    assert client.get("/health").json()["experiment"] == "spring"
    store.promote()
    store.publish("v2", "v1", challenger=True)
    until(lambda: client.get("/health").json()["problems"] == ["v2"], "the refusal")
    assert "arm" not in client.get("/recommend?user=u1").json()
    assert serve(**SPLIT | {"experiment": "summer"}).get("/health").json()["challenger"] == "v2"


def test_a_catalogue_with_nothing_to_show_is_a_problem(released, serve, cli):
    released.events.select("item").write_csv(everything := released.folder / "blocked.csv")
    assert serve(blocked=str(everything)).get("/health").json()["problems"] == ["catalogue"]
    ran = cli("export", released.store.root, released.folder / "a.parquet", "--blocked", everything)
    assert (ran.code, "Every item" in ran.err) == (2, True)


def test_one_users_failure_spares_those_who_asked_with_them(released, monkeypatch):
    from recproof.serving.answering import Answerer
    from recproof.serving.following import Follower
    from recproof.serving.messages import ForUser

    answerer, calls, lists = Answerer(Follower(released.store, Serving())), [], Served.lists

    def picky(self, users, *rest):
        calls.append(users)
        if "u2" in users:
            raise ModelError("no")
        return lists(self, users, *rest)

    async def together():
        asked = [ForUser(user="u1"), ForUser(user="u2"), ForUser(user="u3", k=1)]
        return await asyncio.gather(*map(answerer.answer_soon, asked), return_exceptions=True)

    monkeypatch.setattr(Served, "lists", picky)
    one, two, three = asyncio.run(together())
    assert (len(one["items"]), type(two), len(three["items"])) == (10, ModelError, 1)
    assert calls[0] == ["u1", "u2"]


def test_bad_requests_are_explained(serve):
    client = serve(max_batch=3, max_body=2000)
    for path, body, status, message in [
        ("/recommend", None, 422, "user: Field required"),
        ("/recommend?user=%20", None, 422, "can't be empty"),
        ("/recommend?user=u1&k=101", None, 422, "the limit is 100"),
        ("/recommend?user=u1&blockd=i1", None, 422, "blockd"),
        ("/similar?item=nope", None, 422, "doesn't know the item"),
        ("/batch", {"users": list("abcd")}, 422, "the limit is 3"),
        ("/batch", {"users": ["\ud800"]}, 422, "users.0"),
        ("/batch", {"users": ["a" * 900] * 3}, 413, "2,000 bytes"),
        ("/feedback", {"user": "1.2E+11", "event": "click"}, 422, "spreadsheet"),
        ("/feedback", {"user": "u1", "event": "impression"}, 422, "records these itself"),
        ("/feedback", {"user": "u1", "event": "buy", "value": float("nan")}, 422, "value"),
    ]:
        chunks = body and iter([json.dumps(body).encode()])  # so that no length is declared
        headers = {"Content-Type": "application/json"}
        answer = client.request("POST" if body else "GET", path, content=chunks, headers=headers)
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True), (
            answer.text
        )
    assert "Content-Type" in client.post("/feedback", data={"user": "u1"}).json()["detail"]
    assert 'count{path="/recommend",status="422"} 4.0' in client.get("/metrics").text


def test_feedback_that_could_not_be_stored_is_not_acknowledged(released, serve):
    client = serve()
    released.store.events.write_text("a file in the folder's place")
    assert client.post("/feedback", json={"user": "u1", "event": "click"}).status_code == 503
    assert client.get("/health").json()["problems"] == ["events"]
    assert len(items(client, user="u1")) == 10


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch):
    monkeypatch.delenv(TOKEN, raising=False)
    assert [token_for(one) for one in (Serving().host, "::1", "localhost")] == [None] * 3
    with pytest.raises(rp.InputError, match=TOKEN):
        token_for(host)


def test_a_token_guards_all_but_health_and_the_docs(serve, monkeypatch):
    assert serve().get("/recommend?user=u1", headers={"Host": "shop.example"}).status_code == 403
    monkeypatch.setenv(TOKEN, token := "0123456789abcdef")
    client, paths = serve(), ("/recommend?user=u1", "/metrics", "/health", "/docs")
    for given, expected in ((f"{token}x", [401, 401, 200, 200]), (token, [200] * 4)):
        headers = {"Authorization": f"Bearer {given}", "Host": "shop.example"}
        assert [client.get(path, headers=headers).status_code for path in paths] == expected
