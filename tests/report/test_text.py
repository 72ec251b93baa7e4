"""Users' text stays text, and their ids stay out when that is asked."""

import csv
from urllib.parse import unquote
from xml.etree import ElementTree

import polars as pl
import pytest

import recproof as rp
from benchmarks.pages import downloads
from recproof.report.command import command
from recproof.report.views import page_of
from tests.report.runs import FORMULA, MARKUP, MODELS, SCRIPT, SETTINGS, USER_MARK, log


def test_no_markup_or_escape_gets_into_a_page_a_notebook_or_a_terminal(kind, run_of, html_of):
    result = run_of(kind)
    notebook = result._repr_html_()
    assert "<table>" in notebook
    for markup in (html_of(kind), notebook, result.plot()._repr_html_()):
        assert SCRIPT not in markup
        assert "<img" not in markup
    assert "\x1b" not in str(result) + html_of(kind)


def test_no_download_holds_a_formula(kind, html_of):
    cells = [
        cell
        for _, rows, _ in downloads(html_of(kind))
        for row in rows
        for cell in (*row, *row.values())
    ]
    assert [one for one in cells if isinstance(one, str) and one.startswith(("=", "@"))] == []


def test_the_terminal_shows_labels_as_typed(shop_csv, cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # so that the progress bar is drawn
    monkeypatch.setenv("TERM", "xterm")
    labels = ["--baseline", SCRIPT, "-m", f"{SCRIPT}=popular", "-m", f"{MARKUP}[/b]=random"]
    ran = cli("evaluate", shop_csv, *labels, "--folds", 1)
    assert f"{MARKUP}[/b] does not beat {SCRIPT}" in ran.out
    assert f"{MARKUP}[/b]" in ran.err


def test_a_saved_chart_is_well_formed_and_holds_its_labels(run_of, tmp_path):
    figures = {figure.name: figure for figure in page_of(run_of("backtest")).figures}
    for name in ("leaderboard", "metrics", "daily", "group", "trade-off"):
        figures[name].save(tmp_path / "chart.svg")
        texts = " ".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
        assert [label for label in MODELS if label not in texts] == []


def test_exported_tables(run_of, tmp_path):
    result = run_of("backtest")
    result.export(tmp_path / "table.csv", by="group")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines()))
    assert {row["model"] for row in rows} == {SCRIPT, MARKUP, f"'{FORMULA}"}
    assert float(rows[0]["value"]) == result.table("group")["value"][0]
    result.export(tmp_path / "table.md")
    assert r"| \</script\>\<b\> | ndcg@5 |" in (tmp_path / "table.md").read_text()
    with pytest.raises(rp.InputError, match=r"\.csv"):
        result.export(tmp_path / "table.xlsx")


def test_a_negative_number_is_no_formula(run_of, tmp_path):
    figure = run_of("backtest").plot("segment")
    figure.save(tmp_path / "changes.csv")
    assert pl.read_csv(tmp_path / "changes.csv")["low"].min() == figure.table()["low"].min() < 0


@pytest.mark.parametrize("kind", ["backtest", "gate"])
def test_one_flag_keeps_users_off_the_page(kind, run_of, cli, tmp_path):
    run_of(kind).save(tmp_path)
    for flag, named in (("--user-data", True), ("--no-user-data", False)):
        assert cli("report", tmp_path, flag).code == 0
        assert (USER_MARK in unquote((tmp_path / "report.html").read_text())) == named


def test_one_flag_keeps_users_out_of_the_whole_folder(run_of, tmp_path):
    rp.evaluate(log(), MODELS, by="user", user_data=False, out=tmp_path, **SETTINGS)
    for path in tmp_path.iterdir():
        text = pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text()
        assert USER_MARK not in unquote(text), path.name
    assert rp.load(tmp_path).rows()[0]["value"] > 0


def test_the_command_holds_no_secret_and_is_safe_to_paste():
    pieces = command("evaluate", ["postgres://ann:hunter2@db/shop"], {"model": ["a; rm x=popular"]})
    assert pieces[1:] == ["postgres://db/shop", "--model 'a; rm x=popular'"]
