"""The panel against references and people. All data here is simulated."""

from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.stats import binomtest, mannwhitneyu

from peerjury.events.plan.rules import Rules
from peerjury.projections.arbiters.disputes import PanelMeans
from peerjury.projections.judging.panel import Panel
from peerjury.projections.truth.report import truth_report
from peerjury.report.render.terminal import as_text
from peerjury.report.topics.truth import truth_parts
from tests.support.worlds import answered, asked, battle, scored, scores_of, sections

pytestmark = pytest.mark.filterwarnings("error")

SKILL = {"a": 0.9, "b": 0.7, "c": 0.5, "d": 0.2}


def truth_of(events, **rules):
    return sections(scores_of(events, rules=Rules(**rules)))[3]


def exam(sight, shared=0.0, questions=150, seed=0):
    """Each judge adds `sight` points for a right answer; `shared` noise fools them all alike."""
    rng, events, seen = np.random.default_rng(seed), [], {judge: ([], []) for judge in sight}
    for question in range(questions):
        right = {model: bool(rng.random() < skill) for model, skill in SKILL.items()}
        events.append(asked(question, reference="So it is 12.\n#### 12"))
        events += [answered(question, m, f"The answer is {11 + r}.") for m, r in right.items()]
        common = dict(zip(SKILL, rng.normal(0, shared, 4), strict=True))
        for judge, points in sight.items():
            given = {m: 4 + points * r + common[m] + rng.normal() for m, r in right.items()}
            events.append(scored(question, judge, given))
            for model, score in given.items():
                seen[judge][right[model]].append(score)
    return events, seen


def test_a_run_with_nothing_to_check_against_has_no_truth():
    assert truth_of([asked(1), scored(1, "j", {"a": 5})]) is None


def test_accuracy_tracking_and_each_judges_sight():
    events, seen = exam({"blind": 0, "keen": 3})
    references = truth_of(events).references
    assert [row.model for row in references.models] == list(SKILL)
    for row in references.models:
        wilson = binomtest(row.correct, 150).proportion_ci(method="wilson")
        assert (row.accuracy.low, row.accuracy.high) == pytest.approx(tuple(wilson))
        assert row.accuracy.value == pytest.approx(SKILL[row.model], abs=0.1)
    assert references.correlation.value > 0.95 and references.rank_correlation == pytest.approx(1)
    blind, keen = references.judging.judges
    assert blind.agreement.low < 0.5 < blind.agreement.high
    wrong, right = seen["keen"]
    area = mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)
    assert keen.agreement.value == pytest.approx(area)
    assert keen.fitted_weight > 0.9 and references.judging.fitted.gain.low > 0


def test_weights_fitted_to_noise_gain_nothing_on_held_out_questions():
    sight = {f"j{each}": 0 for each in range(25)}
    runs = [truth_of(exam(sight, questions=20, seed=seed)[0]) for seed in range(8)]
    held_out = [truth.references.judging.fitted.agreement.value for truth in runs]
    assert np.mean(held_out) < 0.56  # On the questions that they were fitted to, about 0.72.


@pytest.mark.parametrize(("shared", "worth"), [(0, 6), (1, 6 / 3.5)])
def test_effective_judges_come_from_errors_and_not_from_raw_agreement(shared, worth):
    judging = truth_of(exam(dict.fromkeys("uvwxyz", 4), shared)[0]).references.judging
    assert judging.effective_judges == pytest.approx(worth, rel=0.12)


def test_what_cannot_be_graded_is_shown_and_no_judge_is_blamed_for_it():
    events = [asked(1, reference="4"), asked(2, reference="It all depends on many things. " * 4)]
    for question in (1, 2):
        texts = {"a": "4", "b": "5", "c": "Who knows?"}
        events += [answered(question, model, text) for model, text in texts.items()]
        events.append(scored(question, "j", {"a": 8, "b": 2, "c": 10}))
    truth = truth_of(events)
    counts = [(row.answered, row.correct, row.ungraded) for row in truth.references.models]
    assert counts == [(1, 1, 0), (1, 0, 0), (1, 0, 1)]
    assert (truth.references.questions, truth.references.ungradable_questions) == (1, 1)
    assert truth.references.judging.judges[0].agreement.value == 1
    text = as_text(truth_parts(truth))
    assert "ungraded answer" in text and "References left out" in text


def test_references_check_pairwise_judges_too():
    events = []
    for question in range(12):
        events.append(asked(question, reference="B"))
        events += [
            answered(question, m, text) for m, text in {"a": "B", "b": "C", "c": "B"}.items()
        ]
        for pair in permutations("abc", 2):
            events.append(battle(question, "keen", *pair, "second" if pair[0] == "b" else "first"))
            events.append(battle(question, "lazy", *pair, "first"))
    judging = truth_of(events).references.judging
    assert [judge.agreement.value for judge in judging.judges] == [1, 0.5]
    assert (judging.cases, judging.jury.value, judging.without_position.agreement.value) == (
        24,
        0.75,
        1,
    )
    assert judging.judges[0].agreement.low < 1


@pytest.mark.parametrize("people_score", [True, False])
@pytest.mark.parametrize("judges_score", [True, False])
def test_people_are_a_reference_whichever_way_each_side_votes(people_score, judges_score):
    rng, events = np.random.default_rng(0), []

    def cast(question, judge, given, as_scores, **head):
        if as_scores:
            return [scored(question, judge, given, **head)]
        return [
            battle(question, judge, a, b, "first" if given[a] > given[b] else "second", **head)
            for a, b in combinations(given, 2)
        ]

    for question in range(15):
        given = dict(zip("abc", rng.uniform(1, 10, 3), strict=True))
        events += cast(question, "ann", given, people_score, role="person")
        events += cast(question, "true", given, judges_score)
        events += cast(question, "contrary", {m: 11 - s for m, s in given.items()}, judges_score)
    people = truth_of(events, judge_weights={"contrary": 0.5}).people
    assert [(j.judge, j.agreement.value, j.cases) for j in people.verdicts.judges] == [
        ("contrary", 0, 45),
        ("true", 1, 45),
    ]
    assert people.verdicts.jury.value == 1
    if people_score and judges_score:
        assert [judge.agreement.value for judge in people.scores.judges] == pytest.approx([-1, 1])
    else:
        assert people.scores is None


def test_votes_that_match_nothing_say_so():
    truth = truth_of(
        [battle(1, "j", "a", "b", "first"), battle(2, "ann", "a", "b", "tie", role="person")]
    )
    assert truth.people.verdicts is None
    assert "none on answers that the panel judged" in as_text(truth_parts(truth))


def with_crashes():
    """`a` is right whenever it answers, but crashes on half of the questions. `b` errs once."""
    events = []
    for question in range(10):
        texts = {"b": "4" if question else "5"} | ({"a": "4"} if question % 2 else {})
        events += [asked(question, reference="4"), *(answered(question, *t) for t in texts.items())]
        events.append(scored(question, "j", {m: 8 if m == "a" else 7 for m in texts}))
        if "a" not in texts:
            failure = {"type": "WorkFailed", "step": "answer", "reason": "refusal"}
            events.append({**failure, "question": str(question), "model": "a"})
    return events


@pytest.mark.parametrize(
    ("rule", "accuracy", "totals"),
    [("lowest", {"b": 0.9, "a": 0.5}, [4.5, 7]), ("exclude", {"a": 1, "b": 0.9}, [8, 7])],
)
def test_own_failures_count_in_accuracy_and_in_the_totals_that_arbiters_amend(
    rule, accuracy, totals
):
    scores = scores_of(with_crashes(), rules=Rules(failed_answers=rule))
    rows = truth_report(Panel(scores), np.ones(1)).references.models
    assert [(row.model, row.accuracy.value) for row in rows] == list(accuracy.items())
    assert [mean for mean, _ in PanelMeans(scores, battles=False).of_models().values()] == totals
