"""The pages in headless Chromium."""

import csv
import shutil
from itertools import pairwise

import pytest

from tests.report.runs import FORMULA, MARKUP, SCRIPT

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_UNFOLD = """for (const one of document.querySelectorAll('[hidden], details')) {
    one.hidden = false; one.open = true }"""
_OUT_OF_BOUNDS = """[...document.querySelectorAll('text, th, td, h1, h3, p, li, code')]
    .filter(one => !one.closest('.scrolls') && one.checkVisibility())
    .filter(one => (box => box.left < 0 || box.right > innerWidth)(one.getBoundingClientRect()))
    .map(one => one.textContent)"""
_TOUCHING_TICKS = """[...document.querySelectorAll('.plot > svg, tfoot svg')].flatMap(svg => {
    const ticks = [...svg.querySelectorAll('text[text-anchor=middle]')]
        .map(one => [one.textContent, one.getBoundingClientRect()]).filter(one => one[1].width);
    return ticks.filter((one, at) => at && one[1].left < ticks[at - 1][1].right).map(one => one[0])
})"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab, html_of, tmp_path):
    """Opens a page from a file. Any message on the console, and any request, fails the test."""
    troubles, path = [], tmp_path / "report.html"
    listeners = {
        "console": lambda message: troubles.append(message.text),
        "pageerror": lambda error: troubles.append(error),
        "request": lambda one: one.url == path.as_uri() or troubles.append(one.url),
    }

    def visit(kind, scheme="light"):
        path.write_text(html_of(kind), encoding="utf-8")
        tab.set_viewport_size({"width": 1100, "height": 800})
        tab.emulate_media(media="screen", color_scheme=scheme)
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert troubles == []


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2


def test_every_page_draws_its_charts_and_fits_a_phone(visit, kind):
    page = visit(kind)
    assert page.locator("b:text-is(''), img").count() == 0
    assert page.locator("script").count() == 1
    page.evaluate(_UNFOLD)
    for width in (1100, 390):
        page.set_viewport_size({"width": width, "height": 800})
        drawn = page.locator(".plot, .intervals").evaluate_all(
            """charts => charts.map(chart => [...chart.querySelectorAll('.mark, .bar, .column')]
                .some(mark => mark.getBoundingClientRect().width > 0))"""
        )
        assert drawn
        assert all(drawn)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(_OUT_OF_BOUNDS) == []
        assert page.evaluate(_TOUCHING_TICKS) == []


def test_hostile_text_is_shown_as_typed(visit):
    page = visit("backtest")
    for place in ("#leaderboard", "#day-by-day .legend", "[data-name=trade-off] .plot", ".person"):
        text = page.locator(place).first.text_content()
        assert [label for label in (SCRIPT, MARKUP, FORMULA) if label not in text] == []
    assert f"User {FORMULA}u" in page.locator(".person summary").first.inner_text()


def test_marks_stand_where_the_axis_says(visit, run_of):
    figure = visit("backtest").locator("[data-name=leaderboard]")
    zero, *_, last = figure.locator("tfoot text").all()
    scale = float(last.text_content()) / (middle(last) - middle(zero))
    drawn = {
        row.locator("th .text").inner_text(): (middle(row.locator(".mark")) - middle(zero)) * scale
        for row in figure.locator("tbody tr").all()
    }
    rows = [row for row in run_of("backtest").rows() if row["metric"] == "ndcg@5"]
    assert drawn == pytest.approx({row["model"]: row["value"] for row in rows}, abs=scale)


def test_a_model_keeps_one_colour_and_shape_and_shares_neither(visit):
    looks = visit("backtest").evaluate(
        """[...document.querySelectorAll('.text.keyed, .legend li, .tip span')]
        .filter(one => one.querySelector('path'))
        .map(one => [one.textContent, one.querySelector('path')])
        .map(([label, path]) => [label, getComputedStyle(path).color, path.getAttribute('d')])"""
    )
    looks = {tuple(look) for look in looks}
    assert [len(set(part)) for part in zip(*looks, strict=True)] == [len(looks)] * 3 == [3] * 3


def test_the_controls_work_by_mouse(visit):
    page = visit("backtest")
    page.get_by_role("link", name="Day by day").click()
    daily = page.locator("#day-by-day")
    daily.get_by_label("coverage@5", exact=True).click()
    assert daily.locator("h3:visible").inner_text() == "coverage@5 at each cutoff"
    daily.locator(".stop:visible").last.hover()
    assert FORMULA in daily.locator(".tip:visible").inner_text()
    with page.expect_download() as download:
        daily.locator(".download:visible").click()
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert {row["metric"] for row in rows} == {"coverage@5"}
    page.get_by_label("new", exact=True).click()
    page.locator(".person:visible summary").nth(1).click()
    assert page.locator(".person[open]:visible .quiet:text-is('new')").count() == 2


def test_the_controls_work_by_keyboard(visit):
    page = visit("backtest")
    page.mouse.move(0, 0)
    daily, seen = page.locator("#day-by-day"), []
    daily.get_by_label("ndcg@5", exact=True).focus()
    for key in ("ArrowRight", "Tab", "Tab"):
        page.keyboard.press(key)
    assert daily.locator("h3:visible").inner_text() == "coverage@5 at each cutoff"
    for key in ("ArrowRight", "End", "Home"):
        page.keyboard.press(key)
        seen.append(daily.locator(".tip:visible b").first.inner_text())
    assert all(one != other for one, other in pairwise(seen))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_and_marks_have_contrast(visit, scheme):
    """WCAG 2 asks 4.5 for text and 3 for graphics."""
    page = visit("gate", scheme)

    def luminances(selector):
        colours = page.locator(selector).evaluate_all(
            "all => [...new Set(all.map(one => getComputedStyle(one).color))]"
        )
        return [luminance(colour) for colour in colours]

    def luminance(colour):
        parts = [int(part) / 255 for part in colour[4:-1].split(",")]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
        return 0.05 + sum(map(float.__mul__, (0.2126, 0.7152, 0.0722), linear))

    paper = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (paper < 0.5) == (scheme == "dark")
    page.evaluate("for (let k = 0; k < 8; k++) document.body.innerHTML += `<i class=k${k}></i>`")
    for selector, least in (("h1, p, small, b, .text", 4.5), ("i", 3)):
        assert min(max(one / paper, paper / one) for one in luminances(selector)) >= least


def test_print_is_light_and_unfolded_with_no_controls(visit):
    page = visit("gate", "dark")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.locator("nav:visible, .choices:visible, details:not([open]):visible").count() == 0
