"""Slices, trials, checks, attachments and real data sets, in Chromium."""

import pytest

from peerjury.app.importing import import_files
from peerjury.events.attachments.staging import stage_inline
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.events.store import open_store
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.report.render.html import as_html
from tests.report.test_browser import SHOWN
from tests.report.test_first_screen import priced
from tests.report.test_reasons import events, listed
from tests.support import data, write_log
from tests.support.attachments import data_url, picture
from tests.support.router import served
from tests.support.runs import ballot, file_of

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"viewport": {"width": 390, "height": 844}}
HIDDEN_WIDTH = "(boxes) => boxes.map((box) => box.scrollWidth - box.clientWidth)"


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    rules = {"checks": {"no_secret": {"not_regex": r"hunter\d"}}, "pass_score": 6}
    return write_log(tmp_path_factory.mktemp("agents"), events(), plan={"rules": rules})


def read_a_slice(page):
    rows = page.locator("#slices tbody tr")
    expect(rows).to_have_count(4)
    rows.filter(has_text="paid").get_by_role("link", name="new").click()
    expect(page.locator("#found")).to_contain_text("5 of 20")
    listed(page, "q12", "q4", "q0")


def test_a_slice_leads_to_its_worst_answers_in_a_file(agents, tmp_path, visit):
    tables, file = open_tables(agents), tmp_path / "report.html"
    file.write_bytes(as_html(tables, build_report(tables, by=["tier"])).encode())
    read_a_slice(visit(file.as_uri(), **PHONE))


@pytest.mark.slow
def test_served_slices_outlast_a_change_of_rules_and_a_run_without_the_column(agents, made, visit):
    with served([agents, made["scores"]], by=["tier"]) as url:
        page = visit(url)
        page.locator(".runs a").last.click()
        expect(page.locator("#findings")).to_contain_text("The run kept no column 'tier'.")
        page.locator(".runs a").nth(1).click()
        page.locator("#rules-panel summary").click()
        page.get_by_role("combobox", name="Rank by").select_option("peer_score")
        expect(page.locator("#slices thead")).to_contain_text("Peer")
        page.locator("#rules-panel summary").click()
        read_a_slice(page)
        page.close()


def test_trials_are_in_the_result_and_a_check_leads_to_its_failures(agents, visit):
    page = visit(file_of(agents))
    expect(page.locator(".findings")).to_contain_text(
        "old passes a question 2 times out of 2 in 95% of cases, against 80% for new."
    )
    expect(page.locator("#trials tbody tr")).to_have_count(4)
    page.locator("#checks tr", has_text="new").get_by_role("link", name="3", exact=True).click()
    listed(page, "q12", "q9")
    expect(page.locator(SHOWN)).to_have_count(2)


def test_a_flaky_question_leads_to_that_models_trials(tmp_path, visit):
    def trials():
        for number in range(6):
            for trial in (0, 1):
                scores = {"steady": 9, "flaky": 2 if (number, trial) == (3, 1) else 9}
                given = ballot(f"q{number}", "j", scores)
                marks = tuple(mark.model_copy(update={"trial": trial}) for mark in given.marks)
                yield given.model_copy(update={"marks": marks})

    page = visit(file_of(write_log(tmp_path, trials(), plan={"rules": {"pass_score": 6}})))
    page.locator("#trials").get_by_role("link", name="q3").click()
    expect(page.locator(".answer:visible > summary .title")).to_have_text(["flaky", "flaky"])


def test_an_open_result_says_how_many_more_questions_it_needs(tmp_path, visit):
    page = visit(file_of(write_log(tmp_path, priced({"big": (8, 0.01), "small": (7.6, 0.001)}))))
    for words in ("not settled", "more questions would probably settle it", "may be just as good"):
        expect(page.locator(".findings")).to_contain_text(words)


def test_a_jurys_fault_leads_to_its_item(made, visit):
    page = visit(file_of(made["jury"]))
    expect(page.locator(".findings")).to_contain_text("logic and sequencing, each in 1 of 5")
    page.locator("#weaknesses").get_by_role("link", name="logic").click()
    expect(page.locator(SHOWN)).to_have_count(1)
    expect(page.locator(".answer:visible > summary")).to_contain_text("logic")


def test_a_file_shows_a_questions_image_within_a_phones_width(tmp_path, visit):
    image = stage_inline(data_url(picture()))
    asked = QuestionAsked(question="q", text="Which colour?", attachments=(image,))
    answer = AnswerGiven(question="q", model="a", text="Red.")
    run = write_log(tmp_path, [asked, answer, ballot("q", "j", {"a": 5})])
    open_store(run).add_attachment(picture())
    page = visit(file_of(run), **PHONE)
    page.locator("#standings").get_by_role("link", name="a", exact=True).click()
    expect(page.locator(".attachment img")).to_be_visible()
    expect(page.locator(".attachment img")).to_have_js_property("naturalWidth", 40)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_multivac_opens_on_a_phone_with_its_result_and_whole_standings(tmp_path, visit):
    files = [data(f"multivac-sample/{name}") for name in ("scores.csv", "answers.jsonl.gz")]
    import_files(files, tmp_path, scale=(0, 10))
    page = visit(file_of(tmp_path), **PHONE)
    expect(page.locator(".findings li").last).to_be_in_viewport(ratio=1)
    warning = page.locator("details.warning").first
    closed = warning.bounding_box()["height"]
    warning.click()
    assert closed < 70 < warning.bounding_box()["height"]
    rows = page.locator("#standings > .grid tbody tr")
    expect(rows.first).to_contain_text("gpt_5_4")
    expect(rows.nth(18)).to_contain_text("grok_code_fast10.00 †")
    assert page.locator("#standings > .grid .scroll").evaluate_all(HIDDEN_WIDTH) == [0, 0]


@pytest.mark.slow
def test_llmfaos_warning_calls_its_numbered_judges_judges_and_needs_no_plan(tmp_path, visit):
    import_files([data("llmfao/crowd-comparisons.csv")], tmp_path)
    warning = visit(file_of(tmp_path)).locator("#findings .warning", has_text="chance")
    expect(warning).to_contain_text("judge “15” (r = ")
    expect(warning.locator("code")).to_have_text("exclude: {judges: [NAME]}")
    expect(warning).not_to_contain_text("plan")
