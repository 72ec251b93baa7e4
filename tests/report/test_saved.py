"""Saved runs, `recproof report`, and the demo."""

import json

import pytest

import recproof as rp
from benchmarks.pages import audit
from recproof.report.views import page_of
from recproof.store.runs import FORMAT_VERSION
from tests.report.runs import FIXTURES, MAKERS, kept


def assert_holds(got, expected):
    """A later release may add keys, and may differ in the last digits."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(got[name], value)
    elif isinstance(expected, list):
        for one, value in zip(got, expected, strict=True):
            assert_holds(one, value)
    else:
        assert got == pytest.approx(expected)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", MAKERS)
def test_runs_of_every_released_format_open_whole(version, name, cli, tmp_path):
    folder = FIXTURES / f"format-{version}" / name
    result = rp.load(folder)
    assert_holds(kept(result), json.loads((folder / "expected.json").read_text()))
    assert cli("report", folder, "--out", tmp_path / "page.html").code == 0
    assert audit((tmp_path / "page.html").read_text(), result.to_dict()).wrong == []
    assert str(result)


def test_a_first_format_run_can_still_be_sliced_anew():
    result = rp.load(FIXTURES / "format-1" / "gate")
    assert result.table("group")["n"].sum() == result.table()["n"].sum()


def test_a_release_that_tuned_shows_its_trials():
    gate, tuned = (rp.load(FIXTURES / "format-1" / name) for name in ("gate", "tuning"))
    gate.charts["tuning"] = tuned.to_dict()
    assert gate.plot("trials").table()["value"].to_list() == [one.value for one in tuned.trials]


def test_a_saved_run_gives_the_same_page(kind, run_of, html_of, cli, tmp_path):
    run_of(kind).save(tmp_path)
    assert type(rp.load(tmp_path)) is type(run_of(kind))
    assert cli("report", tmp_path).out.strip() == str(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text() == html_of(kind)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda record: {}, "holds no saved run"),
        (lambda record: record | {"recproof_run": 99}, "format 99"),
        (lambda record: record | {"kind": "poll"}, "unknown kind 'poll'"),
        (lambda record: record | {"slices": None}, "no whole gate run"),
        (lambda record: record | {"protocol": {}}, "is damaged"),
        (lambda record: record | {"tables": ["lost"]}, "is damaged"),
    ],
)
def test_a_damaged_run_gets_a_message(run_of, cli, tmp_path, damage, said):
    run_of("gate").save(tmp_path)
    record = tmp_path / "run.json"
    record.write_text(json.dumps(damage(json.loads(record.read_text()))))
    ran = cli("report", tmp_path)
    assert (ran.code, said in ran.err, "Traceback" in ran.err) == (2, True, False)


def test_a_page_never_replaces_another_kind_of_file(run_of, cli, tmp_path):
    run_of("ab").save(tmp_path)
    assert cli("report", tmp_path, "--out", tmp_path / "run.json").code == 2
    assert rp.load(tmp_path).to_dict() == run_of("ab").to_dict()


def test_the_demo_tells_its_story(cli, tmp_path):
    ran = cli("demo", "--out", tmp_path)
    gate, lines = rp.load(tmp_path), ran.out.splitlines()
    assert (ran.code, lines[-1]) == (0, "Don't ship the candidate.")
    assert max(map(len, lines)) <= 88
    rows = {line.split()[0]: line.split()[-1] for line in lines if " users  " in line}
    assert rows == dict.fromkeys(["all", "new", "regular", "vip"], "better") | {"cold": "worse"}
    failed = [finding.check for finding in gate.findings if finding.status != "pass"]
    assert failed == ["no-worse", "blocked-items"]
    page = page_of(gate)
    assert "but worse for cold users" in page.lede
    assert {"losses", "drift", "weak-spots"} < {figure.name for figure in page.figures}
    assert audit((tmp_path / "report.html").read_text(), gate.to_dict()).wrong == []
