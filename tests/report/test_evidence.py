"""From a figure to its evidence, in the file and in the served page, through Chromium."""

import re
import threading
from contextlib import ExitStack
from itertools import permutations
from urllib.parse import parse_qsl, urlencode

import pytest

from peerjury.app.importing import import_files
from peerjury.app.reviewing import decide
from peerjury.events.messages.types import Message
from peerjury.events.schema import (
    AnswerGiven,
    Criterion,
    JudgmentCast,
    Mark,
    Origin,
    QuestionAsked,
    WorkFailed,
)
from peerjury.projections.cache import open_tables
from peerjury.report.pages.evidence import Evidence, PageBudget
from peerjury.report.render.html import as_html
from peerjury.server.pages import views
from tests.support import data, peerjury, write_log
from tests.support.router import served
from tests.support.runs import ballot, file_of, report_of

expect = pytest.importorskip("playwright.sync_api").expect

SHOWN = ".question-view:not([hidden])"
BALLOTS = f"{SHOWN} > .fold:not([hidden]) > .ballots > li:not([hidden])"
CHAT = (Message.of("assistant", 'Open "C:\\temp" and\nwait.'), Message.of("assistant", "Done."))
MARKDOWN = """# Plan
Do **this first**, with \\(x\\):
```py
print("<b>")
```
| a | b |
|--:|---|
| 1 | 2 |

![pixel](https://example.org/p.png) <img src="https://example.org/q.png"> <b>bold</b>
[one](javascript:alert(1)) [two](#evidence) [three](//example.org/)"""
SAID = {(2, "a"): "Done.", (3, "b"): "Zeno’s paradox", (4, "a"): MARKDOWN}


def battle(question, judge, first, second, reason, role="peer"):
    return JudgmentCast(
        question=question,
        judge=judge,
        role=role,
        mode="blind",
        marks=(Mark(model=first), Mark(model=second)),
        winner="first" if first < second else "second",
        reason=reason,
    )


def pairs():
    for number in range(20):
        name = f"q{number}"
        yield QuestionAsked(question=name, text=f"Question {number}?", category="art")
        for model in "abc":
            text = SAID.get((number, model), f"For example, {model} on {name}.")
            chat = CHAT if (number, model) == (2, "a") else ()
            yield AnswerGiven(question=name, model=model, text=text, messages=chat)
        for judge in "aj":
            for first, second in permutations("abc", 2):
                yield battle(name, judge, first, second, f"{first} or {second}, says {judge}.")
    yield battle("q0", "ann", "a", "b", "Mine.", "person")
    for number in range(120):
        yield battle(None, "j", "a", "b", f"Stray {number}.")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    members = ("ax", "by", "cz", "jy")
    labs = [{"name": name, "model": f"simulated/{name}", "lab": lab} for name, lab in members]
    return write_log(tmp_path_factory.mktemp("pairs"), pairs(), plan={"models": labs})


@pytest.fixture(scope="module")
def addresses(run):
    """The file holds all of the run, and the server has room for less than half."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setattr(views, "_PAGE_BUDGET", PageBudget(rows=300))
        yield {"file": file_of(run), "served": stack.enter_context(served([run]))}


@pytest.fixture(params=["file", "served"])
def page(request, addresses, visit):
    return visit(addresses[request.param])


def follow(page, **filters):
    page.evaluate(
        """(hash) => new Promise((done) => {
            addEventListener('hashchange', () => done(), {once: true});
            location.hash = hash;
        })""",
        f"#evidence?{urlencode(filters)}",
    )
    expect(page.locator("#evidence")).to_have_attribute("aria-busy", "false")


def test_search_finds_what_the_reader_sees_with_a_total_and_pages(page):
    search, found = page.get_by_label("Search"), page.locator("#found")
    search.fill("for example")
    expect(found).to_contain_text("20 of 20 questions and 0 of 120 judgments without a question")
    expect(page.locator(SHOWN)).to_have_count(15)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#pages")).to_contain_text("Page 2 of 2")
    expect(page.locator(SHOWN)).to_have_count(5)
    for words, question in (
        ('"C:\\temp" and wait', "q2"),
        ("do this first,", "q4"),
        ("zeno's", "q3"),
    ):
        search.fill(words)
        expect(found).to_contain_text("1 of 20 questions and 0 of 120")
        expect(page.locator(SHOWN)).to_have_attribute("data-key", question)
    expect(page.locator(".battles > li:visible")).to_have_count(8)
    search.fill("stray 119")
    expect(found).to_contain_text("0 of 20 questions and 1 of 120")
    expect(page.locator(".battles > li:visible")).to_contain_text("Stray 119.")
    page.get_by_text("Clear the filters").click()
    expect(found).to_contain_text("20 of 20 questions and 120 of 120")


def test_a_search_of_the_whole_log_shows_that_it_is_busy(addresses, visit, monkeypatch):
    page, release, search = visit(addresses["served"]), threading.Event(), Evidence.searched
    monkeypatch.setattr(Evidence, "searched", lambda *given: release.wait(60) and search(*given))
    page.get_by_label("Search").fill("c on q19")
    expect(page.locator("#found")).to_contain_text("Searching the whole log")
    release.set()
    expect(page.locator("#found")).to_contain_text("1 of 20")
    expect(page.locator(SHOWN)).to_have_attribute("data-key", "q19")


@pytest.mark.slow
def test_a_question_and_a_ballot_have_links_and_a_battle_shows_both_sides(page):
    follow(page, text="c on q18")
    page.get_by_role("link", name="Link to question q18").click()
    expect(page.locator("#found")).to_contain_text("the question “q18”")
    page.locator(".battles > li:visible", has_text="c or b, says j.").locator(".seq").click()
    page.reload()
    expect(page.locator(".battles > li:visible")).to_contain_text("c against b b wins")
    sides = page.locator(".sides .quoted:visible")
    expect(sides).to_have_text(["For example, c on q18.", "For example, b on q18."])


def test_the_evidence_repeats_the_figure_and_scores_each_closed_question(page):
    page.locator('#head-to-head rect[aria-label^="c against a"]').click()
    for words in ("Head to head", "0%", "c against a", "0 won, 40 lost"):
        expect(page.locator("#figure")).to_contain_text(words)
    closed = page.locator(f"{SHOWN}:not([open]) > summary .figure")
    expect(closed).to_have_text(["0 won, 2 lost, 0 tied0%"] * 14)
    row = page.locator("#standings tbody tr").first
    row.get_by_role("link").click()
    expect(page.locator("#figure")).to_contain_text(row.locator(".bounded b").inner_text())


def test_markdown_is_rendered_on_request_and_can_neither_run_nor_fetch(page):
    follow(page, question="q4", model="a")
    written = page.locator(f'{SHOWN} .answer[data-key="a"] .prose')
    assert written.text_content() == MARKDOWN
    page.get_by_label("Render Markdown").check()
    shown = page.locator(f'{SHOWN} .answer[data-key="a"] .rendered')
    expect(written).to_be_hidden()
    expect(shown.locator("h1, strong, pre, td")).to_have_text(
        ["Plan", "this first", 'print("<b>")', "1", "2"]
    )
    expect(shown).to_contain_text("\\(x\\)")
    expect(shown).to_contain_text("<b>bold</b>")
    expect(page.locator("img")).to_have_count(0)
    expect(shown.locator("[href]")).to_have_attribute("href", "https://example.org/p.png")
    page.get_by_label("Render Markdown").uncheck()
    expect(written).to_be_visible()


def test_a_biass_link_shows_only_its_ballots(addresses, visit):
    page = visit(addresses["file"])
    page.evaluate("document.querySelectorAll('#bias details').forEach((fold) => fold.open = true)")
    for kind, judge, favoured in (("Self", "a", "a"), ("Same-lab", "j", "b")):
        fold = page.locator("#bias details", has=page.locator("summary", has_text=f"{kind} bias"))
        fold.get_by_role("link", name=judge, exact=True).click()
        expect(page.locator("#figure")).to_contain_text(f"{kind} bias")
        heads = page.locator(BALLOTS).evaluate_all(
            "(all) => all.map((li) => [...li.querySelectorAll('p bdi')].map((b) => b.textContent))"
        )
        assert len(heads) == 15 * 4
        assert all(by == judge and favoured in sides for by, *sides in heads)


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury", "battles", "hostile"])
@pytest.mark.slow
def test_the_server_finds_what_the_page_finds(made, visit, kind):
    page, evidence = (
        visit(file_of(made[kind])),
        Evidence(open_tables(made[kind]), report_of(made[kind])),
    )
    links = page.evaluate(
        "[...document.querySelectorAll('[href^=\"#evidence?\"]')].map(a => a.hash)"
    )
    searches = [dict(parse_qsl(link.partition("?")[2])) for link in sorted(set(links))]
    searches = [s for at, s in enumerate(searches) if "event" not in s or at % 10 == 0]
    for text in ("the", "a", "#7", "not counted", "List<T>", '" data', "(.*", "example.", "ada"):
        searches += [{"text": text}, {"text": text, "mode": "blind"}, searches[-1] | {"text": text}]
    found = page.evaluate(
        """(searches) => searches.map((search) => {
            const { holds } = seeker(search, specOf(document.getElementById('evidence')).alike);
            const all = [...document.querySelectorAll('.question-view')];
            return tally(all.map((one) => filterCard(one, search, holds)).filter(Boolean));
        })""",
        searches,
    )
    for search, tally in zip(searches, found, strict=True):
        assert vars(evidence.searched(PageBudget(), search)[1].found) == tally, search


def test_an_audit_shows_the_cited_name_the_claims_and_their_sources(made, visit):
    audit = report_of(made["audit"]).audit
    cell, claim = next(
        (cell, claim)
        for cell in audit.matrix
        for claim in cell.claims
        if "identity_substituted" in claim.flags and claim.source
    )
    page = visit(file_of(made["audit"]))
    page.evaluate(
        "document.querySelectorAll('#matrix details').forEach((fold) => fold.open = true)"
    )
    listed = page.locator("#matrix tr", has=page.get_by_text(f"#{claim.seq}", exact=True)).last
    listed.get_by_role("link", name=claim.evaluator).click()
    expect(page.locator("#figure")).to_contain_text(listed.locator(".prose").first.text_content())
    answer = page.locator(".answer:visible")
    expect(answer).to_contain_text(f"Says that it rated {claim.cited}")
    row = answer.locator(".claims li", has=page.get_by_text(cell.metric, exact=True))
    for words in (claim.typed, claim.source, "not counted: identity substituted"):
        expect(row).to_contain_text(words)
    expect(page.locator("#evidence .quoted:empty")).to_have_count(0)
    counted = sum(claim.counted for cell in audit.matrix for claim in cell.claims)
    expect(page.locator(".claims .badge").get_by_text(re.compile("^counted"))).to_have_count(
        counted
    )


def test_a_conversation_keeps_its_context_turns_criteria_and_origin(tmp_path, visit):
    asked = {"system": "Be brief.", "context": "Refunds take a week.", "rubric": "By the policy."}
    origin = Origin(source="runs/main", sha256="0", line=7, version="4f2a")
    mark = Mark(model="a", score=7, criteria=(Criterion(name="tone", value=6),))
    events = [
        QuestionAsked(question="q", text="Hi. When?", turns=("Hi.", "When?"), **asked),
        AnswerGiven(question="q", model="a", text="Soon.", earlier=("Hello.",), origin=origin),
        JudgmentCast(question="q", judge="j", role="peer", mode="blind", marks=(mark,)),
    ]
    page = visit(file_of(write_log(tmp_path, events)))
    evidence = Evidence(open_tables(tmp_path), report_of(tmp_path))
    for words in (*asked.values(), "turn 1] Hello.", "runs/main", "4f2a", "tone"):
        follow(page, text=words)
        expect(page.locator(SHOWN).get_by_text(words)).to_be_visible()
        assert evidence.searched(PageBudget(), {"text": words})[1].found.questions == 1


def test_every_ballot_that_is_not_counted_says_why(tmp_path, visit):
    def cast(judge, model="a", question="q", mode="blind", **mark):
        marks = (Mark(model=model, **({"score": 5} | mark)),)
        return JudgmentCast(question=question, judge=judge, role="peer", mode=mode, marks=marks)

    events = {
        "the judge wrote an answer": cast("a"),
        "names were shown": cast("j", mode="named"),
        "the order was fixed": cast("j", mode="fixed"),
        "the judge gave no valid score": cast("k", score=None, rejected="11"),
        "the judge had scored this answer before": cast("j", anchor=True),
        "the judge or the category weighs 0": cast("light"),
        "the rules exclude": cast("barred"),
        "the answer had failed": cast("j", "b"),
    }
    failed = WorkFailed(
        question="q", model="b", step="answer", reason="unavailable", message="No.", retry=False
    )
    rules = {"judge_weights": {"light": 0}, "exclude": {"judges": ["barred"]}}
    write_log(tmp_path, [*events.values(), cast("j"), failed], plan={"rules": rules})
    page = visit(file_of(tmp_path))
    for seq, why in enumerate(events, 2):
        row = page.locator(".marks li", has=page.get_by_text(f"#{seq}", exact=True))
        expect(row).to_contain_text(f"not counted: {why}")
        expect(page.locator("#coverage")).to_contain_text(f"Not counted: 1 score, because {why}")
    expect(page.locator(".standing")).to_have_count(len(events))


def test_a_persons_decision_stands_and_is_never_called_not_counted(tmp_path, visit):
    heard = [ballot("q", name, {"a": score}, role="juror") for name, score in (("j", 1), ("k", 9))]
    write_log(tmp_path, [AnswerGiven(question="q", model="a", text="So."), *heard])
    for person, score in (("ann", 2), ("bob", 3)):
        decide(tmp_path, "q", "a", score, None, person)
    with served([tmp_path]) as url:
        page = visit(url)
        follow(page, model="a")
        page.get_by_role("link", name="Open the item").click()
        expect(page.locator(".case")).to_contain_text("bob decided on 3")
        page.close()
    page = visit(file_of(tmp_path))
    expect(page.locator(".standing")).to_have_text(
        ["replaced by the decision of bob", "a person's decision, which stands"]
    )
    expect(page.locator(".question-view > summary .figure")).to_have_text("a person's decision3.0")
    assert "not counted" not in page.locator("main").text_content().lower()
    assert "not counted" not in peerjury("explain", tmp_path, "a", "--all").stdout.lower()


def test_a_file_without_room_says_that_its_search_covers_only_a_part(run, visit, tmp_path):
    (tmp_path / "cut.html").write_text(as_html(open_tables(run), report_of(run), 120_000), "utf-8")
    page = visit((tmp_path / "cut.html").as_uri())
    held = page.locator(".question-view:not([data-unasked])").count()
    expect(page.locator("#evidence > .warning")).to_contain_text(f"holds {held} of 20 questions")
    expect(page.locator("#found")).to_contain_text("in this file")


def test_a_question_that_is_cut_keeps_the_ballots_that_were_sought(run):
    evidence = Evidence(open_tables(run), report_of(run))
    (view,), _ = evidence.searched(PageBudget(rows=5), {"text": "Mine."})
    assert [row["judge"] for row in view.battles] == ["ann"]
    assert view.rows_left_out == 12 and not view.figure


def test_prd_says_why_it_counts_4800_of_8000_and_is_searched_whole(tmp_path):
    said = peerjury(
        "import", data("prd/battles-with-reasons.jsonl.gz"), "--out", tmp_path / "run"
    ).stdout
    assert "Not counted: 3,200 battles, because the judge wrote" in " ".join(said.split())
    import_files([data("prd/answers.jsonl")], tmp_path / "run")
    coverage = report_of(tmp_path / "run").coverage
    assert (coverage.matches, *vars(*coverage.uncounted).values()) == (
        4800,
        "battles",
        "self",
        3200,
    )
    evidence = Evidence(open_tables(tmp_path / "run"), report_of(tmp_path / "run"))
    assert evidence.searched(PageBudget(), {"text": "for example"})[1].found.questions == 58
    for odd in ("a' " * 660, "\0\\", "#" + "9" * 30):
        assert not evidence.searched(PageBudget(), {"text": odd, "page": "9" * 99})[
            1
        ].found.questions
