"""From a fault, a criterion, a slice or a fall to its answers, in the file and when served."""

from contextlib import ExitStack

import pytest

from peerjury.events.messages.types import Message, Part, ToolCall, ToolResult
from peerjury.events.schema import (
    AnswerGiven,
    Criterion,
    JudgmentCast,
    Mark,
    QuestionAsked,
    WorkFailed,
)
from peerjury.report.pages.evidence import PageBudget
from peerjury.server.pages import views
from tests.report.test_browser import PHONE, SHOWN, until
from tests.report.test_evidence import follow
from tests.support import write_log
from tests.support.router import served
from tests.support.runs import file_of

expect = pytest.importorskip("playwright.sync_api").expect

NEW = {7: 2, 17: 3, 4: 5}
"""The questions on which `new` falls below its usual 8. It fails q12."""
OLD = {7: 3}
TRACE = (
    Message(role="assistant", parts=(Part(tool_call=ToolCall(name="find_order", arguments="{}")),)),
    Message(role="tool", parts=(Part(tool_result=ToolResult(text="No such order", error=True)),)),
    Message.of("assistant", "Sorry."),
)


def events():
    for number in range(20):
        name, cells = f"q{number}", ({"name": "tier", "value": "free" if number % 4 else "paid"},)
        yield QuestionAsked(question=name, text=f"Question {number}?", metadata=cells)
        for trial in (0, 1):
            yield from answers(name, number, trial)


def answers(question, number, trial):
    scores = {"old": OLD.get(number, 9), "new": NEW.get(number, 8)}
    key = {"question": question, "trial": trial}
    if number == 12:
        del scores["new"]
        why = {"reason": "refusal", "message": "It declined.", "retry": False}
        yield WorkFailed(model="new", step="answer", **key, **why)
    for model in scores:
        leaks, called = (model, number, trial) == ("new", 9, 1), (model, number) == ("new", 4)
        text = "Sorry." if called else f"Answer of {model} to {question}.{' hunter2' * leaks}"
        yield AnswerGiven(model=model, text=text, messages=TRACE * called, **key)
    for judge in "jklm":
        marks = tuple(
            Mark(
                model=model,
                trial=trial,
                score=score,
                reason=f"Why {judge} gave {model} {score}.\n" * 6,
                flags=("Made up",) * (score == 2),
                criteria=(Criterion(name="tone", value=1 if number == 19 else 6),),
            )
            for model, score in scores.items()
        )
        yield JudgmentCast(question=question, judge=judge, role="peer", mode="blind", marks=marks)


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    rules = {"checks": {"no_secret": {"not_regex": r"hunter\d"}}}
    run = write_log(tmp_path_factory.mktemp("reasons"), events(), plan={"rules": rules})
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setattr(views, "_PAGE_BUDGET", PageBudget(rows=400))  # So few that it searches.
        yield {"file": file_of(run), "served": stack.enter_context(served([run]))}


@pytest.fixture(params=["file", pytest.param("served", marks=pytest.mark.slow)])
def address(request, addresses):
    return addresses[request.param]


def listed(page, *first):
    for at, question in enumerate(first):
        expect(page.locator(SHOWN).nth(at)).to_have_attribute("data-key", question)


def test_the_worst_answers_come_first_from_a_model_a_criterion_a_fault_or_a_slice(address, visit):
    page = visit(address)
    page.locator("#grid thead").get_by_role("link", name="new").click()
    listed(page, "q12", "q7", "q17", "q4", "q0")
    expect(page.locator(".answer:visible").first).to_contain_text("It declined.")
    expect(page.locator(f"{SHOWN} > summary").first).to_contain_text("2 failed")

    page.locator("#criteria tr", has_text="old").locator(".bounded a").click()
    listed(page, "q19", "q0")
    expect(page.locator(f"{SHOWN} > summary").first).to_contain_text("tone")

    page.get_by_role("combobox", name="Model").select_option("new")
    page.get_by_role("combobox", name="Criterion").select_option("")
    page.get_by_role("combobox", name="Slice").select_option(label="tier: paid")
    expect(page.locator("#found")).to_contain_text("5 of 20")
    listed(page, "q12", "q4", "q0")
    expect(page.locator(".answer:visible")).to_have_count(2)

    # A failure fails every check too.
    for fault, found in (("made_up", ["q7"]), ("refusal", ["q12"]), ("no_secret", ["q12", "q9"])):
        href = page.locator(f'#weaknesses a[href$="fault={fault}"]').first.get_attribute("href")
        page.evaluate("(href) => (location.hash = href)", href)
        listed(page, *found)
        expect(page.locator(SHOWN)).to_have_count(len(found))
    for card in page.locator(SHOWN).all():
        card.locator("summary").first.click()
    expect(page.locator(".answer:visible")).to_have_count(1)
    for words in ("trial 1", "no_secret: failed"):
        expect(page.locator(".answer:visible")).to_contain_text(words)


def test_a_rival_orders_by_the_gap_and_stands_beside_the_answer(address, visit):
    page = visit(address)
    follow(page, model="new")
    page.get_by_role("combobox", name="Against").select_option("old")
    listed(page, "q12", "q17", "q4")
    page.locator(f'{SHOWN}[data-key="q4"] > summary').click()
    new, old = (
        page.locator(f'[data-key="q4"] .answer[data-key="{name}"]').first for name in ("new", "old")
    )
    expect(new.locator(".calls")).to_have_text("Tool calls: find_order")
    expect(new.locator(".error")).to_have_text("Error from call 1, find_order:")
    expect(old.get_by_text("Why j gave old 9.")).to_be_visible()
    left, right = new.bounding_box(), old.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_links_keep_the_model_and_land_on_their_ballot_and_back_returns(address, visit):
    page = visit(address, **PHONE)
    expect(page.locator("#grid tbody tr").first).to_have_text("Question 12?9.0failed")
    line = page.locator("#standings td.span svg").first.bounding_box()
    assert line["x"] >= 0 and 300 < line["width"] <= 375 - line["x"]
    follow(page, model="new")
    card = page.locator('.question-view[data-key="q17"]')
    card.locator("summary").first.click()
    ballot = card.locator(".marks li:visible").last
    seq = ballot.locator(".seq").inner_text()
    ballot.locator(".seq").click()
    expect(page.locator(".linked")).to_contain_text(seq)
    expect(page.locator(".linked")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".answer:visible")).to_have_count(1)
    page.go_back()
    expect(page.locator(SHOWN)).to_have_count(15)
    expect(ballot.locator(".seq")).to_be_in_viewport()
    card.get_by_role("link", name="Link to question").click()
    until(page, "location.hash === '#evidence?question=q17&model=new'")
    expect(card.locator("summary").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_an_audits_weight_can_be_typed(made, visit):
    page = visit(file_of(made["audit"]))
    page.get_by_label("reasoning, in percent").fill("")
    page.keyboard.type("62.5")
    page.keyboard.press("Tab")
    page.reload()
    expect(page.get_by_label("reasoning, in percent")).to_have_value("62.5")
    assert "weight.reasoning=0.625" in page.url


def test_a_flag_and_a_failure_of_one_name_lead_to_their_own_answers(tmp_path, visit):
    def judged(question, *flags):
        marks = (Mark(model="bot", score=5, flags=flags),)
        yield AnswerGiven(question=question, model="bot", text="So.")
        yield JudgmentCast(question=question, judge="j", role="peer", mode="blind", marks=marks)

    why = {"reason": "refusal", "message": "It declined.", "retry": False}
    failed = WorkFailed(model="bot", step="answer", question="q2", **why)
    asked = QuestionAsked(question="q2", text="Will you?")
    run = write_log(tmp_path, [*judged("q0"), *judged("q1", "refusal"), asked, failed])
    page = visit(file_of(run))
    links = {a.inner_text(): a.get_attribute("href") for a in page.locator("#weaknesses a").all()}
    for name, question in (("refusal", "q1"), ("no answer (refusal)", "q2")):
        page.evaluate("(href) => (location.hash = href)", links[name])
        listed(page, question)
        expect(page.locator(SHOWN)).to_have_count(1)
