"""What the pages say, against what `--json` prints."""

import html
import json
import re
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recproof as rp
from benchmarks.pages import audit, downloads, rounds_to
from recproof.report.axes import Axis
from recproof.report.views import page_of
from recproof.report.words import Digits
from tests.report.runs import MODELS, SETTINGS, log


def words(markup):
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


def test_every_figure_equals_the_one_in_json(kind, run_of, html_of):
    found = audit(html_of(kind), json.loads(json.dumps(run_of(kind).to_dict())))
    assert found.wrong == []
    assert min(found.downloaded, found.shown) >= 8


def test_the_audit_notices_a_wrong_figure(run_of, html_of):
    page, record = html_of("backtest"), run_of("backtest").to_dict()
    shown = re.sub(r'(<td class="figure"><span class="text">)0\.', r"\g<1>1.", page, count=1)
    assert len(audit(shown, record).wrong) == 1
    record["filling"] = []
    assert audit(page, record).wrong


def test_each_row_shows_its_own_segment(run_of, html_of):
    body = next(body for name, _, body in downloads(html_of("gate")) if name == "segment")
    lines = [words(row).split() for row in re.findall("<tr><th.*?</tr>", body, re.DOTALL)]
    rows = run_of("gate").comparisons("segment")
    assert [line[0] for line in lines] == [row["slice"]["segment"] for row in rows]
    for line, row in zip(lines, rows, strict=True):
        assert rounds_to(row["difference"], next(one for one in line if "." in one))


def test_the_first_screen_gives_the_lift_and_its_interval(run_of):
    gate = run_of("gate")
    large, verdict = page_of(gate).panels[0].large, gate.verdicts[0]
    low, _, high = large.note.split()[-3:]
    for value, text in ((verdict.lift, large.text), (verdict.low, low), (verdict.high, high)):
        assert rounds_to(value, text)


@pytest.mark.parametrize(
    ("status", "headline"),
    [
        ("pass", "Ship the candidate."),
        ("fail", "Don’t ship the candidate."),
        ("inconclusive", "Not enough evidence to ship the candidate."),
    ],
)
def test_a_gate_leads_with_its_decision(run_of, status, headline):
    finding = rp.Finding("mine", status, "candidate: so it is.", remedy="Mend it.")
    page = page_of(replace(run_of("gate"), findings=[finding], decision=status))
    assert page.headline == headline
    assert ("The mine check" in page.lede) == (status != "pass")
    assert "Mend it." in page.html()


def lists_that_hit(users=400, **rates):
    """Each model hits a random share of the users. The first is the baseline."""
    random, user = np.random.default_rng(0), np.arange(users)
    lists = {
        label: pl.DataFrame({"user": user, "item": 1 - (random.random(users) < rate), "rank": 1})
        for label, rate in rates.items()
    }
    return rp.score(lists, pl.DataFrame({"user": user, "item": 0}), metrics="ndcg@1")


@pytest.mark.parametrize(
    ("rates", "said"),
    [
        ({"old": 0.3}, "old scores 0.2"),
        ({"old": 0.3, "new": 0.6}, "new leads, and its lead over old is real."),
        ({"old": 0.3, "new": 0.31}, "not enough evidence"),
        ({"old": 0.6, "new": 0.3}, "No model beats old."),
        ({"old": 0.2, "a": 0.5, "b": 0.8}, "over a, the next best, is clear."),
        ({"old": 0.2, "a": 0.6, "b": 0.6}, "the next best, could be chance."),
    ],
)
def test_without_a_gate_it_says_who_leads_and_whether_that_is_real(rates, said):
    page = page_of(lists_that_hit(**rates))
    assert said in f"{page.headline} {page.lede}"
    assert [section.title for section in page.sections if section] == ["Leaderboard", "Method"]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("backtest", "leaderboard metrics filling daily segment group repeats trade-off"),
        ("backtest", "long-tail parity confusion"),
        ("scored", "roc precision-recall confusion"),
        ("ab", "lifts arms daily group sample-ratio"),
        ("loop", "ctr coverage gini head_share"),
        ("inspect", "columns daily activity long-tail"),
    ],
)
def test_plot_gives_the_pages_own_figures(run_of, html_of, kind, names):
    for name in names.split():
        drawn = run_of(kind).plot(name)._repr_html_()
        assert drawn[drawn.index("<figure") : drawn.index("</figure>")] in html_of(kind)


def test_plot_names_what_there_is(run_of):
    assert run_of("backtest").plot("daily", "coverage@5").title == "coverage@5 at each cutoff"
    with pytest.raises(rp.InputError, match="daily"):
        run_of("backtest").plot("dayly")
    with pytest.raises(rp.InputError, match="ndcg@5"):
        run_of("backtest").plot("daily", "ndcg@10")


def test_every_metric_explains_itself_where_it_appears(run_of):
    result = run_of("backtest")
    sentences = {one.name: one.summary[1:30].replace("`", "") for one in result.measures}
    figures = [figure for figure in page_of(result).figures if figure.metric]
    assert [one.title for one in figures if sentences[one.metric] not in one.caption] == []


def test_real_lists_mark_what_the_user_then_chose(run_of):
    result = run_of("backtest")
    last = np.datetime64(result.protocol["cutoffs"][-1])
    window = pl.col("time").is_between(last, last + 14, "left")
    bought = log().events.filter(window, event="purchase")
    people = result.tables["people"].filter(part="list")
    pairs = set(bought.select("user", "item").rows())
    assert people["hit"].to_list() == [pair in pairs for pair in people["user", "item"].rows()]
    assert people["hit"].any()
    assert set(people["model"]) == set(MODELS)
    assert people["title"].null_count() == 0


def test_the_closing_command_makes_the_same_run(shop, shop_csv, cli, tmp_path):
    shop.users.write_csv(users := tmp_path / "the users.csv")
    settings = SETTINGS | {"baseline": "old", "users": users, "segments": "3,8", "fill": False}
    models = {"old": "popular", "new": "recent-popular"}
    first = rp.evaluate(shop_csv, models, metrics="recall@3", by="age:40", **settings)
    again = cli(*shlex.split(" ".join(page_of(first).sections[-1].command))[1:], "--json")
    assert again.json["metrics"] == first.to_dict()["metrics"]


def test_the_command_of_scored_lists_makes_the_same_run(shop, cli, tmp_path):
    past, future = shop.events.head(12_000), shop.events.tail(3_000)
    lists = past.select("user", "item").unique(maintain_order=True).with_row_index("rank")
    for name, table in {"lists": lists, "truth": future, "past": past}.items():
        table.write_csv(tmp_path / f"{name}.csv")
    files = tmp_path / "lists.csv", tmp_path / "truth.csv"
    first = rp.score(*files, history=tmp_path / "past.csv")
    again = cli(*shlex.split(" ".join(page_of(first).sections[-1].command))[1:], "--json")
    assert again.json["metrics"] == first.to_dict()["metrics"]


def test_an_experiments_command_makes_the_same_run(cli, tmp_path):
    rows = {"side": ["x", "y"] * 40, "a": np.arange(80) % 7, "b": np.arange(80) % 5}
    pl.DataFrame(rows).write_csv(path := tmp_path / "test.csv")
    first = rp.ab(path, metrics=["b", "a"], variant="side", control="y", lower_is_better="a")
    again = cli(*shlex.split(" ".join(page_of(first).sections[-1].command))[1:], "--json")
    assert again.json["comparisons"] == first.to_dict()["comparisons"]


@pytest.mark.parametrize(
    ("figure", "text"),
    [
        ((0.23431, 0.22521, 0.24341), "0.234"),
        ((0.23431, 0.1, 0.4), "0.23"),
        ((1234.56, 1100.0, 1400.0), "1,235"),
        ((0.000412, None, None), "0.000412"),
        ((-0.00001, -0.2, 0.2), "0.00"),
    ],
)
def test_no_more_digits_than_the_interval_supports(figure, text):
    assert Digits.fitting([figure])(figure[0]) == text


@given(st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 6)), min_size=1, max_size=4))
def test_an_axis_holds_its_values_and_labels_its_ticks_apart(values):
    axis = Axis.of(values, Digits.of(values))
    assert all(0 <= axis.at(value) <= 100 for value in values)
    assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 8
