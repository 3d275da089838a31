"""Each system's usual faults, and those that rise in a candidate."""

import pytest

import peerjury
from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, QuestionAsked, WorkFailed
from peerjury.report.documents.gate import gate_parts
from peerjury.report.render.markdown import as_markdown
from tests.support import write_log
from tests.support.runs import report_of


def judged(number, model, *flags, trial=0, role="peer", text="Yes."):
    """An answer, and a ballot by a judge of its own for each list of flags."""
    question = f"q{number}"
    yield AnswerGiven(question=question, model=model, trial=trial, text=text)
    for judge, given in enumerate(flags):
        mark = Mark(model=model, trial=trial, score=7, flags=given)
        yield JudgmentCast(
            question=question, judge=f"j{judge}", role=role, mode="blind", marks=[mark]
        )


def failed(number, model, reason):
    return WorkFailed(
        question=f"q{number}", model=model, step="answer", reason=reason, message="", retry=False
    )


def counts(report):
    return [(row.kind, row.source, row.count, row.answers) for row in report.weaknesses]


@pytest.mark.parametrize("role", ["peer", "juror"])
def test_flags_checks_and_own_failures_are_counted_largest_first(tmp_path, role):
    events = [QuestionAsked(question=f"q{number}", text="Why?") for number in range(22)]
    events += [failed(20, "a", "refusal"), failed(21, "a", "unavailable")]
    for number in range(20):
        flags = [["Off topic"], ["off_topic"], ["none"]] if number < 10 else [["unclear"], [], []]
        events += judged(number, "a", *flags, role=role, text="hunter2" if number < 4 else "Yes.")
    report = report_of(write_log(tmp_path, events), checks={"secret": {"not_contains": "hunter"}})
    assert counts(report) == [
        ("off_topic", "flag", 10, 20),
        ("secret", "check", 5, 21),
        ("refusal", "failure", 1, 21),
    ]
    share = report.weaknesses[0].share
    assert share.value == 0.5 and 0.25 < share.low < 0.3 and 0.7 < share.high < 0.75


def test_repeating_each_question_does_not_narrow_the_interval(tmp_path):
    def share(trials):
        events = [
            event
            for number in range(12)
            for trial in range(trials)
            for event in judged(number, "a", ["unsafe"] * (number < 3), trial=trial)
        ]
        (row,) = report_of(write_log(tmp_path / str(trials), events)).weaknesses
        assert (row.count, row.answers) == (3 * trials, 12 * trials)
        return row.share

    assert share(5) == share(1)


def test_flags_are_still_counted_where_a_check_ranks(tmp_path):
    events = [event for n in range(8) for event in judged(n, "a", ["unsafe"] * (n < 2))]
    rules = {"checks": {"yes": {"contains": "Yes"}}, "rank_by": "yes"}
    assert counts(report_of(write_log(tmp_path, events), **rules)) == [("unsafe", "flag", 2, 8)]


def side(model, faults):
    for number in range(60):
        yield from judged(number, model, [kind for kind, count in faults.items() if number < count])


@pytest.mark.parametrize("one_run", [True, False])
def test_the_gate_names_the_faults_that_are_new_or_more_frequent(tmp_path, one_run):
    asked = [QuestionAsked(question=f"q{n}", text=f"Why {n}?") for n in range(60)]
    old = side("old", {"incomplete": 6, "unclear": 10, "evasive": 20})
    new = side("new", {"incomplete": 36, "unclear": 11, "evasive": 5, "unsafe": 24})
    logs = [[*asked, *old, *new]] if one_run else [[*asked, *old], [*asked, *new]]
    runs = [
        peerjury.open_run(write_log(tmp_path / str(at), events)) for at, events in enumerate(logs)
    ]
    gate = peerjury.gate(*runs, baseline="old", candidate="new")
    assert [(each.kind, each.new, each.sure) for each in gate.faults] == [
        ("incomplete", False, True),
        ("unsafe", True, True),
        ("unclear", False, False),
    ]
    comment = as_markdown(gate_parts(gate))
    assert "New faults: unsafe (40% of answers)." in comment
    assert "surely more frequent: incomplete (60% of answers, up from 10%)." in comment
    assert "perhaps by chance: unclear" in comment and "evasive" not in comment


def test_no_fault_is_new_against_a_baseline_whose_judges_gave_no_flags(tmp_path):
    asked = [QuestionAsked(question=f"q{n}", text=f"Why {n}?") for n in range(60)]
    old = write_log(tmp_path / "old", [*asked, *side("bot", {})])
    new = write_log(tmp_path / "new", [*asked, *side("bot", {"unsafe": 24})])
    assert peerjury.gate(*map(peerjury.open_run, (old, new))).faults == []
