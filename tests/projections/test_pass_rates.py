"""pass@k and pass^k, and which questions are called flaky."""

import random
from itertools import combinations
from statistics import mean

import pytest

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, QuestionAsked, WorkFailed
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.report.topics import Sources, sections
from tests.support import write_log


def events_of(results):
    """A trial is its judges' scores, the reason of its failure, or None if it left no trace."""
    for question, trials in results.items():
        for trial, result in enumerate(trials):
            about = {"question": question, "model": "m", "trial": trial}
            if isinstance(result, str):
                yield WorkFailed(**about, step="answer", reason=result, message="-", retry=False)
            elif result is not None:
                yield AnswerGiven(**about, text="Done.")
                for judge, score in zip("jk", result, strict=False):
                    marks = (Mark(model="m", trial=trial, score=score),)
                    yield JudgmentCast(
                        question=question, judge=judge, role="peer", mode="blind", marks=marks
                    )


@pytest.fixture
def report(tmp_path_factory):
    def build(results, scale=(0, 1), **rules):
        folder = write_log(tmp_path_factory.mktemp("run"), events_of(results), scale=scale)
        return build_report(open_tables(folder), Rules(**rules))

    return build


def values(report, name, end="value"):
    return [getattr(getattr(row, name), end) for row in report.trials]


def test_the_rates_are_the_shares_of_all_subsets_of_trials(report):
    chance = random.Random(3)
    results = {str(q): [[chance.randint(0, 1)] for _ in range(5)] for q in range(12)}
    found = report(results)
    for name, holds in (("pass_any", any), ("pass_all", all)):
        shares = [
            mean(holds(s for (s,) in some) for t in results.values() for some in combinations(t, k))
            for k in range(1, 6)
        ]
        assert values(found, name) == pytest.approx(shares)


def test_copies_of_a_trial_do_not_narrow_the_interval(report):
    few, many = (report({str(q): [[q % 2]] * n for q in range(10)}) for n in (2, 8))
    assert few.trials[0].pass_all == many.trials[0].pass_all
    assert few.trials[0].pass_all.high - few.trials[0].pass_all.low > 0.5


@pytest.mark.parametrize("loss", [None, [], "server", "exception"])
@pytest.mark.parametrize("rule", ["lowest", "exclude"])
def test_a_missing_or_failed_trial_never_raises_a_rate(report, loss, rule):
    others = {"b": [[1], [1], [0]], "c": [[1], [1], [1]]}
    whole = report({"a": [[1], [0], [0]], **others})
    lossy = report({"a": [[1], loss, loss], **others}, failed_answers=rule)
    for name in ("pass_any", "pass_all"):
        assert values(lossy, name) == values(whole, name)
        assert values(lossy, name, "low") == values(whole, name, "low")
    # Only a model's own failure is known not to be a pass.
    is_own = loss == "exception"
    assert (values(lossy, "pass_all", "high") == values(whole, "pass_all", "high")) == is_own
    assert lossy.consistency.missing == ({} if is_own else {"m": 2})
    assert [each.question for each in lossy.consistency.flaky] == (["a", "b"] if is_own else ["b"])


def test_flaky_questions_are_apart_from_those_on_which_judges_disagree(report):
    results = {"flaky": [[9, 9], [2, 2]], "split": [[9, 6], [9, 2]], "sound": [[7, 7], [8, 8]]}
    found = report(results, (1, 10), pass_score=7)
    assert values(found, "pass_all") == pytest.approx([4 / 6, 1 / 3])
    assert [each.question for each in found.consistency.flaky] == ["flaky"]
    assert [each.question for each in found.consistency.judges_disagree] == ["split"]
    assert found.questions.most_disputed[0].question == "split"


@pytest.mark.parametrize("rules", [{}, {"pass_score": 70}])
def test_without_a_pass_score_on_the_scale_the_report_asks_for_one(report, rules):
    found = report({"a": [[9], [2]]}, (1, 10), **rules)
    assert found.trials == []
    (section,) = (each for each in sections(Sources(found)) if each.id == "trials")
    assert "pass_score" in section.lead


def test_where_nobody_judged_a_trial_passes_by_its_reference(tmp_path):
    asked = [QuestionAsked(question="a", text="6 times 7?", reference="42")]
    asked.append(QuestionAsked(question="b", text="Write a poem."))
    answers = [
        AnswerGiven(question=question, model="m", trial=trial, text=text)
        for question in "ab"
        for trial, text in enumerate(["42", "41", "42"])
    ]
    found = build_report(open_tables(write_log(tmp_path, [*asked, *answers])))
    assert values(found, "pass_all") == pytest.approx([2 / 3, 1 / 3, 0])
    assert values(found, "pass_any") == pytest.approx([2 / 3, 1, 1])
