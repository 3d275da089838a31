"""The offline file, read as text."""

import html
import re

import httpx
import pytest

from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, QuestionAsked, WorkFailed
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.report.model import Paragraph
from peerjury.report.pages.document import render, report_body
from peerjury.report.pages.evidence import PageBudget
from peerjury.report.render.html import as_html
from peerjury.report.topics import Sources
from peerjury.report.topics.coverage import coverage
from peerjury.report.topics.criteria import criteria
from peerjury.report.topics.standings import standings_section
from tests.support import peerjury, records, write_log
from tests.support.logs import battle, report, tournament
from tests.support.router import served
from tests.support.runs import ballot, contest, html_of, report_of

RANKED = "standings head-to-head judges coverage evidence"


def sections(page):
    return set(re.findall(r'<section id="([\w-]+)"', page)) - {"findings", "check"}


def warnings(page):
    top = page[page.index("<main") : page.index('<ul class="findings">')]
    return html.unescape(" ".join(re.findall(r'class="warning"[^>]*>(.*)', top)))


@pytest.mark.parametrize(
    ("kind", "present", "absent"),
    [
        ("tournament", f"{RANKED} categories bias questions cost", "audit verdicts stopping"),
        ("adaptive", f"{RANKED} stopping", "audit"),
        ("scores", f"{RANKED} truth tradeoffs", "cost"),
        ("battles", f"{RANKED} truth", "categories tradeoffs"),
        ("audit", "audit weights matrix flags identity arbiters evidence", "standings bias"),
        ("claims", "audit weights matrix flags", "arbiters cost"),
        ("jury", "verdicts evidence", "audit head-to-head"),
        ("empty", "", f"{RANKED} bias cost"),
    ],
)
def test_a_page_has_the_sections_that_its_run_has_data_for(made, kind, present, absent):
    found = sections(html_of(made[kind]))
    assert found >= set(present.split()) and not found & set(absent.split())


def test_a_shadow_trial_leads_with_what_switching_would_gain(made, tmp_path):
    roles = {"ada": "answer", "di": "answer", "j1": "judge", "j2": "judge"}
    models = [{"name": n, "model": f"simulated/{n}", "roles": [r]} for n, r in roles.items()]
    plan = {"models": models, "routing": {"shadow": {"incumbent": "di", "sample": 1}}}
    with served([made["scores"]], plan, shadow=tmp_path) as url:
        for number in range(3):
            asked = {"model": "art", "messages": [{"role": "user", "content": f"{number}?"}]}
            httpx.post(f"{url}/v1/chat/completions", json=asked, timeout=60).raise_for_status()
    page = html.unescape(html_of(tmp_path))
    assert "shadow" in sections(page)
    assert f'<ul class="findings">\n<li>{report_of(tmp_path).shadow.finding}' in page


def test_what_a_reader_must_know_stands_above_the_findings(made):
    said = warnings(html_of(made["stopped"]))
    assert all(part in said for part in ("budget ran out", "a was substituted", "1 failed answer"))
    said = warnings(html_of(made["audit"]))
    assert "Simulated" in said and "Albatross and Rook rated a look-alike" in said
    assert "unfinished" in warnings(html_of(made["empty"]))
    assert not warnings(html_of(made["scores"]))


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury"])
def test_a_run_has_a_page_at_every_stage(made, kind):
    whole = open_tables(made[kind])
    for seq in range(2, whole.head.seq, whole.head.seq // 6):
        tables = whole.as_of(seq)
        page = as_html(tables, build_report(tables))
        assert max(map(int, re.findall(r"(?<!&)#(\d+)<", page)), default=0) <= seq
        assert f"events 1 to {seq:,}" in page


@pytest.mark.parametrize("kind", ["hostile", "audit"])
def test_another_process_writes_the_same_bytes(made, tmp_path, kind):
    out = tmp_path / "report.html"
    peerjury("report", made[kind], "--format", "html", "--out", out, env={"PYTHONHASHSEED": "5"})
    assert out.read_bytes() == html_of(made[kind]).encode()


def test_the_evidence_says_what_the_rules_count(made):
    def uncounted(**rules):
        return html_of(made["scores"], **rules).count(">not counted: ")

    assert uncounted() == 20 * 4
    assert uncounted(exclude_self=False) == 0
    assert uncounted(exclude_self=False, judge_weights={"bo": 0}) == 20 * 4
    assert uncounted(exclude_self=False, exclude={"questions": ["q1"]}) == 4 * 4


@pytest.mark.parametrize("room", [PageBudget(rows=2_500), PageBudget(bytes=600_000)])
def test_a_page_without_room_keeps_the_named_questions_and_says_what_it_left_out(tmp_path, room):
    tables = open_tables(write_log(tmp_path, contest("abcd", 300)))
    report = build_report(tables)
    body = report_body(tables, report, room)
    held = set(re.findall(r'question-view" data-key="(\w+)"', body))
    assert {each.question for each in report.questions.hardest} < held
    assert f"holds {len(held)} of 300 questions and {16 * len(held):,} of 4,800 judgments" in body
    assert len(held) < 300 and len(body.encode()) < room.bytes + 10_000
    assert "To stay small" not in report_body(tables, report, PageBudget())


def test_one_vast_question_is_cut_and_not_dropped(tmp_path):
    events = [
        QuestionAsked(question="q", text="Why?"),
        AnswerGiven(question="q", model="a", text="y" * 150_000),
        *(ballot("q", f"j{n}", {"a": 5, "b": 6}, "z" * 5_000) for n in range(200)),
    ]
    tables = open_tables(write_log(tmp_path, events))
    body = report_body(tables, build_report(tables), PageBudget(bytes=1_000_000))
    assert "Left out: 50,000 more characters" in body
    assert f"Left out: {400 - body.count('z' * 5_000)} more rows" in body


def test_an_events_number_is_its_line(made):
    page, line = html_of(made["scores"]), records(made["scores"], "JudgmentCast")[17]
    reason = line["marks"][0]["reason"]
    assert set(re.findall(rf'#(\d+)</a></small></p>.*said">{reason}<', page)) == {str(line["seq"])}


def test_a_command_in_a_sentence_is_set_as_code_and_the_rest_stays_text():
    said = Paragraph("Ask `peerjury serve` about <b>`<i>`</b>.")
    shown = "Ask <code>peerjury serve</code> about &lt;b&gt;`&lt;i&gt;`&lt;/b&gt;."
    assert shown in render("plain.html", title="", parts=[said])


def test_a_lean_to_the_first_answer_of_a_battle_is_told_once(tmp_path):
    orders = [(number, pair) for number in range(30) for pair in ("ab", "ba")]
    votes = [battle(*pair, "first" if n % 5 else "tie", n, "j") for n, pair in orders]
    page = html_of(write_log(tmp_path, votes))
    assert "position 1 +0.40" in page and "position 2" not in page


def test_criteria_say_which_models_never_met(tmp_path):
    def marks(pair):
        return [Mark(model=m, score=5, criteria=[{"name": "tone", "value": 5}]) for m in pair]

    ballots = [
        JudgmentCast(question=pair, judge=pair, role="peer", mode="blind", marks=marks(pair))
        for pair in ("ab", "cd")
    ]
    [section] = criteria(Sources(report_of(write_log(tmp_path, ballots))))
    table = next(iter(section.parts))
    assert sorted(map(tuple, (row[:2] for row in table.rows))) == list(
        zip("1122", "abcd", strict=True)
    )


def test_standings_give_each_models_questions_where_they_differ_widely():
    def columns(events):
        return next(iter(standings_section(report(events).standings, "elo").parts)).columns

    even = [battle("a", "b", question=number) for number in range(9)]
    assert "Questions" not in columns(even)
    assert "Questions" in columns([*even, battle("c", "a", question=0)])


def test_coverage_says_what_an_audit_counts_and_when_a_failure_is_scored(made):
    assert re.search(r"The ranking counts \d+ of \d+ claims", html_of(made["audit"]))
    failed = WorkFailed(
        model="a", step="answer", question="9", reason="refusal", message="No.", retry=False
    )
    events = [*tournament({"a": 8, "b": 6, "c": 4}, 3), ballot("9", "j", {"b": 5, "c": 4}), failed]
    leads = [
        next(coverage(Sources(report(events, failed_answers=rule)))).lead
        for rule in ("exclude", "lowest")
    ]
    assert ["never becomes a score" in lead for lead in leads] == [True, False]
