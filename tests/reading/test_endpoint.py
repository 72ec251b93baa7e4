"""Calling a real local server that is slow, flaky and malformed by turns."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

import recproof as rp
from recproof.models.outside.endpoint import Endpoint
from tests.helpers import events, values

GOOD = b'{"items": ["B", "A"]}'
REPLIES = {
    "html": (200, b"<html>"),
    "shapeless": (200, b'{"items": "B"}'),
    "holed": (200, b'{"items": ["B", null]}'),
    "deep": (200, b"[" * 100_000),
    "huge": (200, b" " * 10_000_001 + GOOD),
    "broken": (500, GOOD),
    "unknown": (404, GOOD),
    "moved": (302, GOOD),
    "away": (503, GOOD),
}


class Handler(BaseHTTPRequestHandler):
    """The user's id says how to misbehave."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        server, length = self.server, int(self.headers["Content-Length"] or 0)
        body = json.loads(self.rfile.read(length) or "null")
        user = body["who"] if body else parse_qs(urlsplit(self.path).query).get("user", [""])[0]
        calls = server.calls[user]
        calls.append({"at": time.monotonic(), "body": body, "path": self.path, **self.headers})
        server.connections.add(self.client_address)
        status, content = REPLIES.get(user, (200, server.reply))
        if len(calls) == 1:
            status = {"flaky": 503, "limited": 429}.get(user, status)
        time.sleep(1 if user == "slow" else 0)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", len(content) + 50 * (user in ("cut", "dripping")))
            self.send_header("Retry-After", {"limited": 1, "away": 3600}.get(user, 0))
            self.send_header("Location", "/?user=good")
            self.end_headers()
            self.wfile.write(content)
            for _ in range(50 * (user == "dripping")):
                time.sleep(0.1)
                self.wfile.write(b" ")
        self.close_connection = user in ("cut", "dripping", "slow", "huge")

    do_GET = do_POST = answer  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.connections, server.reply = defaultdict(list), set(), GOOD
        server.url = f"http://127.0.0.1:{server.server_port}/recs"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def evaluate(model, *users, **settings):
    """Everyone chose A on the first day, and goes on to choose B."""
    log = events(other="B@0", **dict.fromkeys(users, "A@0 B@1"))
    settings = {"train": 1, "horizon": 1, "trained_until": "2024-01-01", **settings}
    return rp.evaluate(log, {"live": model}, metrics="hit_rate@2", **settings)


def hit_rate(result):
    return values(result, "live")["hit_rate@2"]


def test_failures_are_counted_and_score_zero_though_filling_would_hit(server):
    bad = [*REPLIES, "slow", "dripping", "cut"]
    result = evaluate(Endpoint(url=server.url, timeout=0.5, retries=1), "good", "flaky", *bad)
    assert hit_rate(result) == pytest.approx(2 / (2 + len(bad)))
    assert f"{len(bad)} of the {len(bad) + 2} requests" in " ".join(str(result).split())
    twice = {user for user, calls in server.calls.items() if len(calls) == 2}
    assert twice == {"flaky", "broken", "slow", "dripping", "cut"}


def test_retry_after_is_respected(server):
    assert hit_rate(evaluate(server.url, "limited")) == 1
    first, second = server.calls["limited"]
    assert second["at"] - first["at"] >= 1


def test_connections_are_bounded_and_reused(server):
    assert hit_rate(evaluate(f"{server.url}#concurrency=3", *map(str, range(60)))) == 1
    assert len(server.connections) <= 3


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        (["B"], None),
        ({"results": [{"id": "B", "score": 1}], "took": 3}, None),
        ({"ads": ["A"], "recommendations": [{"id": 1, "item_id": "B"}]}, None),
        ({"data": [{"hits": [{"doc": {"code": "B"}}]}]}, "data.0.hits.doc.code"),
    ],
)
def test_the_items_are_found_in_the_reply(reply, path, server):
    server.reply = json.dumps(reply).encode()
    assert hit_rate(evaluate(Endpoint(url=server.url, items=path), "ann", fill=False)) == 1


def test_templates_are_filled_and_ids_stay_text(server, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush")
    user = 'a/b?c=1&"${TOKEN}{k}'
    body = {"who": "{user}", "options": {"count": "{k}", "skip": "{exclude}", "had": "{history}"}}
    headers = {"Authorization": "Bearer ${TOKEN}"}
    evaluate(Endpoint(url=server.url + "/{user}", body=body, headers=headers), user, "..")
    (call,) = server.calls[user]
    assert call["body"] == {"who": user, "options": {"count": 2, "skip": ["A"], "had": ["A"]}}
    assert call["path"] == "/recs/a%2Fb%3Fc%3D1%26%22%24%7BTOKEN%7D%7Bk%7D"
    assert call["Authorization"] == "Bearer hush"
    assert server.calls[".."][0]["path"] == "/recs/%2E%2E"


def test_secrets_are_sent_but_never_shown_or_saved(server, cli, tmp_path):
    events(ann="A@0 B@1", bob="B@0 A@1").write_csv(log := tmp_path / "log.csv")
    url = server.url.replace("//", "//ann:hush@") + "?key=hush"
    flags = ["--train=1", "--horizon=1", "--trained-until=2024-01-01", "--out", tmp_path]
    runs = [
        cli("evaluate", log, "-m", url, *flags),
        cli("evaluate", log, "-m", url + "#items=absent", *flags),
        cli("evaluate", log, "-m", url + "#headers=Key hush", *flags),
        cli("evaluate", log, "-m", url),
    ]
    assert [ran.code for ran in runs] == [0, 2, 2, 2]
    assert server.calls["ann"][0]["authorization"] == "Basic YW5uOmh1c2g="
    assert "hush" not in "".join(ran.out + ran.err for ran in runs)
    assert not any(b"hush" in file.read_bytes() for file in tmp_path.iterdir())


def test_it_is_never_judged_on_days_that_it_learnt_from(server):
    with pytest.raises(rp.InputError, match="--trained-until"):
        evaluate(server.url, "ann", trained_until=None)
    with pytest.raises(rp.InputError, match="--horizon 1d"):
        evaluate(server.url, "ann", horizon=30)
    assert not server.calls


def test_an_endpoint_that_never_answers_stops_the_run_early(server):
    model = Endpoint(url=server.url, body={"who": "broken", "id": "{user}"}, retries=0)
    with pytest.raises(rp.InputError, match="status 500"):
        evaluate(model, *map(str, range(200)))
    assert len(server.calls["broken"]) < 50


def test_items_from_another_id_space_are_refused(server):
    server.reply = b"[17, 4]"
    with pytest.raises(rp.InputError, match="No items in common"):
        evaluate(server.url, "ann", "bob")
