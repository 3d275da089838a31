"""The offline file in Chromium. `visit` fails a test on any console error or outside request."""

import re

import pytest

from peerjury.app.importing import import_files
from peerjury.report.topics.findings import opening_and_further
from tests.support import data
from tests.support.runs import ANSWER, AWKWARD, KINDS, NAMES, REASON, SCRIPT, file_of, report_of

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"viewport": {"width": 375, "height": 700}}
UNDRAWN = """[...document.querySelectorAll('[data-chart]')]
    .filter((holder) => holder.checkVisibility() && !holder.querySelector('svg')).length"""
UNFOLD = (
    "document.querySelectorAll('details:not(.question-view *)').forEach((fold) => fold.open = true)"
)
SHOWN = ".question-view:not([hidden])"


def until(page, condition):
    while not page.evaluate(
        f"new Promise((done) => requestAnimationFrame(() => done({condition})))"
    ):
        assert page.evaluate("performance.now()") < 60_000


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_every_kind_of_run_draws_its_charts_within_a_phones_width(made, visit, kind):
    page = visit(file_of(made[kind]), **PHONE)
    page.evaluate(UNFOLD)
    until(page, f"{UNDRAWN} === 0")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert "NaN" not in page.locator("main").inner_html()


@pytest.mark.parametrize("kind", ["scores", "battles", "audit", "jury", "hostile"])
@pytest.mark.slow
def test_every_link_leads_to_something(made, visit, kind):
    page = visit(file_of(made[kind]))
    dead = page.evaluate("""async () => {
        const links = [...document.querySelectorAll('a[href^="#"]')].map((a) => a.hash);
        return [...new Set(links)].filter((href) => {
            const [id, query] = href.slice(1).split('?');
            if (!query) return !document.getElementById(id);
            if (/^event=\\d*[1-9]$/.test(query)) return false;  // A tenth of them will do.
            setFilters(Object.fromEntries(new URLSearchParams(query)));
            return !document.querySelector('.question-view:not([hidden])');
        });
    }""")
    assert dead == []


@pytest.mark.parametrize(
    ("ends", "ticks"),
    [((0.04, 1.2), ["0.1", "0.3", "1"]), ((2, 310), ["3", "10", "30", "100", "300"])],
)
def test_a_logarithmic_axis_has_round_ticks_that_are_labelled_truly(made, visit, ends, ticks):
    drawn = """([least, most]) => {
        const { ticks, tickFormat } = logAxis("", least, most);
        return [ticks, ticks.map((tick) => tickFormat(tick))];
    }"""
    found = visit(file_of(made["scores"])).evaluate(drawn, list(ends))
    assert found == [list(map(float, ticks)), ticks]


def test_a_jury_over_one_model_shows_no_standings_and_no_equal_weights(made, visit):
    page = visit(file_of(made["jury"]))
    expect(page.locator("#standings")).to_have_count(0)
    expect(page.locator("#judges")).to_contain_text("Gives")
    expect(page.locator("#judges")).not_to_contain_text("Weight")


def test_a_cell_of_a_chart_leads_to_its_answers_and_back(made, visit):
    page = visit(file_of(made["scores"]))
    cell = page.locator('#categories rect[aria-label^="bo in law"]')
    cell.hover()
    expect(page.locator("#tip")).to_contain_text("Place 2, on 10 questions")
    place = page.evaluate("scrollY")
    cell.click()
    expect(page.locator("#found")).to_contain_text("10 of 20 questions")
    expect(page.locator("#filters")).to_be_in_viewport()
    expect(page.locator(".answer:visible")).to_have_count(1)
    worst = page.locator(SHOWN).first.get_attribute("data-key")
    expect(page.get_by_text(f"Answer of bo to {worst}.")).to_be_visible()
    expect(page.locator(".said:visible", has_text=f"Reason of cy on {worst}.")).to_have_count(1)
    page.go_back()
    until(page, f"scrollY === {place}")


def test_search_finds_reasons_answers_and_events(made, visit):
    page = visit(file_of(made["scores"]))
    expect(page.locator(SHOWN)).to_have_count(15)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(SHOWN)).to_have_count(5)
    for sought, question in (("REASON of di on q17.", "q17"), ("cy to q3.", "q3"), ("#11", "q1")):
        page.get_by_label("Search").fill(sought)
        expect(page.locator(SHOWN)).to_have_attribute("data-key", question)
    page.reload()
    expect(page.locator(SHOWN)).to_have_attribute("data-key", "q1")
    page.get_by_label("Search").fill("(.*")
    expect(page.locator("#found")).to_contain_text("0 of 20")


def test_a_pairing_leads_to_its_battles_in_both_orders(made, visit):
    page = visit(file_of(made["battles"]))
    page.locator('#head-to-head rect[aria-label^="c against a"]').click()
    reasons = page.locator(".battles .said:visible")
    expect(reasons).to_have_count(6)
    assert set(reasons.all_inner_texts()) == {"Between a and c.", "Between c and a."}


def test_a_models_text_stays_text_character_for_character(made, visit):
    page = visit(file_of(made["hostile"]))
    texts = page.locator(".prose, bdi").all_text_contents()
    assert {ANSWER, REASON, AWKWARD, SCRIPT} <= set(texts)
    assert set(page.locator("#standings td a").all_text_contents()) == set(NAMES)
    assert set(NAMES) <= set(page.locator("#head-to-head svg text").all_text_contents())
    page.locator("#head-to-head svg a").first.hover()
    expect(page.locator("#tip")).to_contain_text(f"{NAMES[0]} against {NAMES[1]}")
    audit = visit(file_of(made["hostile_audit"]))
    assert {SCRIPT, ANSWER} <= set(audit.locator("#matrix td").all_text_contents())
    assert audit.locator('#matrix a[href^="https://example.org/"]').count()
    for each in (page, audit):
        planted = "[data-probe], img, .prose *, main script, [href^='javascript' i]"
        assert each.locator(planted).count() == 0 and each.locator("script").count() == 3


def test_the_policy_would_stop_markup_that_got_in(made, browser):
    page = browser.new_page()
    page.goto(file_of(made["empty"]))
    stopped = page.evaluate("""() => new Promise((done) => {
        addEventListener('securitypolicyviolation', (event) => done(event.violatedDirective));
        const script = Object.assign(document.createElement('script'), {text: 'window.ran = 1'});
        document.body.append(script);
    })""")
    assert stopped == "script-src-elem" and page.evaluate("window.ran") is None
    page.close()


def test_the_sliders_rank_as_the_rules_would(made, visit):
    page = visit(file_of(made["audit"]))

    def ranking(**weights):
        placings = report_of(made["audit"], factor_weights=weights).audit.ranking
        # The page reaches moved weights by other arithmetic, so an exact half may go either way.
        return [
            re.compile(f"^{each.name}: ({each.score - 1e-9:.1f}|{each.score + 1e-9:.1f})$")
            for each in placings
        ]

    totals = page.locator(".sliders li")
    expect(totals).to_have_text(ranking())
    page.get_by_role("slider", name="reasoning").fill("70")
    expect(totals).to_have_text(ranking(reasoning=0.7))
    assert ranking(reasoning=0.7)[0].pattern[:6] != ranking()[0].pattern[:6]
    for key in ("End", "Home"):
        page.get_by_role("slider", name="reasoning").press(key)
    expect(totals).to_have_text(ranking(reasoning=0))
    page.get_by_text("Back to the report's weights").click()
    expect(totals).to_have_text(ranking())


def test_without_scripts_the_findings_standings_and_evidence_remain(made, visit):
    page, report = (
        visit(file_of(made["scores"]), java_script_enabled=False),
        report_of(made["scores"]),
    )
    text = page.locator("main").inner_text()
    opening, further = opening_and_further(report)
    assert all(each in text for each in [*opening, *further, *report.findings[1:]])
    assert "Question q19?" in text
    for row, line in zip(
        report.standings, page.locator("#standings tbody tr:visible").all(), strict=True
    ):
        score = row.adjusted_score
        assert (
            f"{row.model}\t{score.value:.2f} {score.low:.2f} to {score.high:.2f}"
            in line.inner_text()
        )


def test_the_keyboard_reaches_a_charts_figures_and_their_evidence(made, visit):
    page = visit(file_of(made["scores"]))
    page.locator("#head-to-head summary").focus()
    for key in ("Enter", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_contain_text("answers of “ada”, against “bo”")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Search")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_switched(made, visit):
    page = visit(file_of(made["empty"]), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 26)")
    page.get_by_text("Light or dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(252, 252, 250)")


@pytest.mark.slow
def test_fifty_real_models_stay_legible(tmp_path, visit):
    import_files([data("multivac-sample/scores.csv")], tmp_path / "run", scale=(0, 10))
    page = visit(file_of(tmp_path / "run"))
    expect(page.locator("#standings td.span:visible svg")).to_have_count(50)
    overlaps = page.evaluate("""() => {
        const meet = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 10;
        const names = document.querySelectorAll(
            '[data-chart=scatter] [aria-label=text] text, [aria-label="y-axis tick label"] text');
        const boxes = [...names].map((text) => text.getBoundingClientRect());
        const covered = boxes.filter((a) => boxes.some((b) => a !== b && meet(a, b)));
        return [boxes.length > 150, covered.length];
    }""")
    assert overlaps == [True, 0]
