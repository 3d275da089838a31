"""Standings, weights and arbiters under people's labels. All data here is simulated."""

import numpy as np
import pytest
from scipy.stats import norm

from peerjury.events.plan.rules import Rules
from peerjury.projections.report import build_report
from peerjury.report.overview import overview
from peerjury.report.render.terminal import as_text
from peerjury.report.topics import Sources, sections
from tests.support.studies.people import QUALITY, cast, liking
from tests.support.worlds import answered, asked, battle, scored, scores_of

pytestmark = pytest.mark.filterwarnings("error")


def report(events, **rules):
    return build_report(scores_of(events).tables, Rules(**rules))


def label(question, given, judge="ann", **head):
    return scored(question, judge, given, role="person", **head)


def text(found):
    return " ".join(as_text(sections(Sources(found))).split())


def file_of(**more):
    return {"type": "TableImported", "name": "f.csv", "sha256": "-", "kind": "scores", **more}


def panel_for_a(questions=50):
    return [scored(q, judge, {"A": 7 + q % 2, "B": 5}) for q in range(questions) for judge in "jk"]


def test_a_hundred_labels_overturn_a_liking_that_the_whole_panel_shares():
    found = [report(liking(seed)) for seed in range(10)]
    assert {each.standings[0].model for each in found} == {"liked"}
    assert all(each.findings[0].startswith("best is first by people's 100") for each in found)
    rows = [row for each in found for row in each.truth.standings]
    assert np.mean([row.score.low < QUALITY[row.model] < row.score.high for row in rows]) > 0.9


@pytest.mark.parametrize(("scoring", "voting"), [(True, True), (False, True), (False, False)])
def test_either_side_may_score_or_vote(scoring, voting):
    truth = report(liking(0, scoring=scoring, voting=voting, labels=300)).truth
    assert [row.model for row in truth.standings] == list(QUALITY)
    assert [row.panel_rank for row in truth.standings] == [2, 1, 3, 4]
    assert truth.correction.measure == ("win_rate" if voting else "mean_score")
    assert truth.correction.further_width < truth.correction.width
    # Two answers' qualities as people feel them differ by a normal with this deviation.
    rate = norm.cdf((7 - np.array([6.2, 5.5, 4.5])) / np.hypot(0.8, 0.5) / np.sqrt(2)).mean()
    assert truth.standings[0].score.low < (rate if voting else 7) < truth.standings[0].score.high


def test_people_who_put_b_three_points_above_a_make_the_headline():
    found = report(
        [*panel_for_a(), *(label(q, {"A": 4 + q % 2, "B": 7 + q % 2}) for q in range(50))]
    )
    assert [row.score.value for row in found.truth.standings] == pytest.approx([7.5, 4.5], abs=0.05)
    assert overview(found).findings[:3] == [
        "B is better than A by people's labels, and that is settled.",
        "The judges alone prefer A.",
        "By people's 100 labels, B scores 7.50 on a scale of 1 to 10, against 4.50 for A.",
    ]
    assert "clearly ahead of A" in found.findings[0] and "alone prefers A" in found.findings[0]
    assert not any("A is first" in each for each in found.findings)
    shown = text(found)
    assert shown.index("by people's labels") < shown.index("by adjusted score")
    assert "random sample" in shown and "clearly: B above A" in shown and "add questions" in shown


def test_labels_keep_their_own_scale():
    labels = [label(q, {"A": 20, "B": 90}) for q in range(20)]
    truth = report([*panel_for_a(), file_of(scale=(0, 100)), *labels]).truth
    assert truth.correction.scale == (0, 100) and truth.correction.further_labels == 60
    assert [row.score.value for row in truth.standings] == pytest.approx([90, 20], abs=1)


def test_review_decisions_and_labels_of_unjudged_answers_stay_out():
    decisions = [label(q, {"A": 1, "B": 9}, mode="named") for q in range(30)]
    found = report([*panel_for_a(), *decisions])
    assert found.truth.standings == [] and found.findings[0].startswith("A is first by adjusted")
    labels = [label(q, {"A": 8, "B": 5}, "bob") for q in range(40, 52)]
    found = report([*panel_for_a(), *decisions, *labels])
    counts = found.truth.correction
    assert (counts.labels, counts.not_blind, counts.unused) == (20, 60, 4)
    assert "The panel agrees" in found.findings[0] and "review decisions" in text(found)


@pytest.mark.parametrize("head", [{"mode": "named"}, {"work_id": "w"}])
def test_a_corrected_label_replaces_the_slip(head):
    right = [label(q, {"A": 7 + q % 2}, **head) for q in range(12)]
    slipped = report([*panel_for_a(), label(1, {"A": 1}, **head), *right]).truth
    assert slipped == report([*panel_for_a(), *right]).truth
    assert slipped.people.scores.jury.value == pytest.approx(1)


def test_a_later_file_replaces_an_earlier_one_but_a_crowd_in_one_file_all_counts():
    crowd = [
        file_of(),
        *(battle(1, "crowd", *pair, "first", role="person") for pair in ("AB", "BA")),
    ]
    assert report([*panel_for_a(), *crowd]).truth.people.judgments == 2
    assert report([*panel_for_a(), *crowd, *crowd[:2]]).truth.people.judgments == 1


def test_a_sweep_of_five_questions_is_no_clear_lead():
    found = report([*panel_for_a(), *(label(q, {"A": 1, "B": 10}) for q in range(5))])
    assert "leave that place open to A" in found.findings[0]
    assert found.truth.standings[0].score.low < 7


def test_an_order_that_few_labels_leave_to_the_panel_is_not_called_peoples_own():
    labels = [label(q, {"A": 4 + 5 * (q % 2), "B": 8 - 4 * (q % 2)}) for q in range(6)]
    found = report([*panel_for_a(), *labels])
    assert found.findings[0].startswith("A is first by people's 12 labels and the panel")
    assert "agrees" not in found.findings[0]
    headline, figures = overview(found).findings[:2]
    assert headline.startswith("A is ahead by the labels so far, but that is not settled: B could")
    assert figures.startswith("By people's 12 labels, with the judges filling the gaps, A scores")
    assert "do not conflict" not in text(found)


def test_an_open_order_in_which_everything_has_a_label_is_peoples_own():
    labels = [label(q, {"A": 4 + 5 * (q % 2), "B": 8 - 4 * (q % 2)}) for q in range(50)]
    first = report([*panel_for_a(), *labels]).findings[0]
    assert "open to B" in first and "and the panel" not in first


def test_a_model_without_a_label_is_not_first_by_people():
    found = report([*panel_for_a(), *(label(q, {"B": 6}) for q in range(20))])
    assert found.findings[0] == (
        "A is first only by prediction from the panel: none of people's 20 labels is of it."
    )


def test_a_model_without_a_label_has_no_interval_and_is_not_beaten():
    a, b = report([*panel_for_a(), *(label(q, {"A": 8}) for q in range(20))]).truth.standings
    assert (b.score.low, b.labelled_questions, a.rank_interval) == (None, 0, (1, 2))


def test_one_vote_and_three_references_make_no_finding_without_an_interval():
    events = [battle(0, "ann", "a", "b", "first", role="person")]
    for q in range(4):
        events += [asked(q, reference="1"), scored(q, "j", {"a": 9, "b": 6, "c": 3})]
        events += [answered(q, m, str(int(q < n))) for m, n in {"a": 3, "b": 2, "c": 1}.items()]
    found = report(events)
    said = " ".join(found.findings)
    assert found.findings[0].startswith("a is first by adjusted") and "1 label from people" in said
    assert "correlate" not in said and "100.0%" not in said


def test_agreement_on_decided_pairs_stands_beside_a_jury_that_seldom_ties():
    events = []
    for q in range(45):
        given = {"a": 2, "b": 1 + (q >= 9)}
        events.append(label(q, given))
        events += [scored(q, f"j{j}", {"a": 2, "b": 1} if j == q % 9 else given) for j in range(9)]
    found = report(events)
    people = found.truth.people
    assert people.verdicts.jury.value < min(j.agreement.value for j in people.verdicts.judges)
    assert (people.decided.jury.value, people.decided.cases) == (1, 9)
    assert "of the 9 that they decided" in " ".join(found.findings) and "Decided" in text(found)


def misled(sight):
    """`a` is right more often, and four judges prefer `b` whatever it says."""
    rng, events = np.random.default_rng(0), []
    for q in range(60):
        right = {"a": rng.random() < 0.8, "b": rng.random() < 0.3}
        events += [
            asked(q, reference="1"),
            *(answered(q, m, str(int(r))) for m, r in right.items()),
        ]
        for judge in ("keen", *"wxyz"):
            gives = {m: sight * r if judge == "keen" else 2 * (m == "b") for m, r in right.items()}
            if not sight:
                gives = dict.fromkeys(right, 0)
            events.append(scored(q, judge, {m: 4 + x + rng.random() for m, x in gives.items()}))
    return events


def test_fitted_weights_apply_where_their_held_out_gain_is_established():
    equal, fitted = report(misled(3)), report(misled(3), judge_weights="fitted")
    assert (equal.standings[0].model, fitted.standings[0].model) == ("b", "a")
    assert "weights fitted to the references" in " ".join(fitted.findings)
    assert fitted.truth.references.judging == equal.truth.references.judging


def test_a_pair_that_people_decided_and_only_its_author_judged_is_no_finding():
    events = [battle(9, "a", "a", "b", "first"), battle(9, "ann", "a", "b", "first", role="person")]
    for q in range(3):
        events += [
            battle(q, "j", "a", "b", "tie"),
            battle(q, "ann", "a", "b", "tie", role="person"),
        ]
    said = " ".join(report(events).findings)
    assert "gave people's verdict" in said and "decided" not in said


ALL_ALIKE = [*panel_for_a(), *(label(q, {"A": 7}) for q in range(12))]


@pytest.mark.parametrize("events", [misled(0), panel_for_a(), ALL_ALIKE])
def test_otherwise_judges_count_equally_and_the_report_says_so(events):
    fitted = report(events, judge_weights="fitted")
    assert fitted.standings == report(events).standings
    assert "Judges count equally" in " ".join(fitted.findings)


@pytest.mark.parametrize("truth", ["references", "scores", "votes"])
@pytest.mark.parametrize("as_scores", [True, False])
def test_an_experiment_says_which_line_up_was_right(truth, as_scores):
    rng, events = np.random.default_rng(0), []
    for q in range(40):
        true = dict(zip("ab", rng.permutation([3.0, 8.0]).tolist(), strict=True))
        events += cast(q, "j", {m: rng.uniform(1, 10) for m in true}, as_scores)
        for name, given in {"sound": true, "wrong": {m: 11 - x for m, x in true.items()}}.items():
            for arbiter in ("one", "two"):
                events += cast(q, arbiter, given, as_scores, role="arbiter", experiment=name)
        if truth == "references":
            events += [
                asked(q, reference="8"),
                *(answered(q, m, f"{x:g}") for m, x in true.items()),
            ]
        else:
            events += cast(q, "ann", true, truth == "scores", role="person")
    found = report(events)
    assert [each.agreement for each in found.reconciliation.experiments] == [1, 1]
    sound, wrong = (each for each in found.reconciliation.checks if each.arbiter is None)
    assert sound.agreement.value == pytest.approx(1) and sound.gain.low > 0 > wrong.gain.high
    assert len(found.reconciliation.checks) == 6
    assert "wrong was clearly less right than sound" in text(found)


@pytest.mark.parametrize("scoring", [True, False])
def test_refusals_are_not_hidden_by_labels_of_the_answers_that_came(scoring):
    events = []
    for q in range(60):
        given = {"b": 7 + q % 2, "c": 4}
        if q % 5 < 3:
            failure = {"type": "WorkFailed", "step": "answer", "reason": "refusal", "message": ""}
            events.append({**failure, "work_id": f"w{q}", "question": str(q), "model": "a"})
        else:
            given["a"] = 9
        events += [*cast(q, "j", given, True), *cast(q, "ann", given, scoring, role="person")]
    headline = report(events, failed_answers="exclude").findings[0]
    assert headline.startswith("a is first") and "clearly" not in headline
    assert "36 answers that it failed" in headline
    rows = {row.model: row for row in report(events, failed_answers="lowest").truth.standings}
    assert rows["b"].rank == 1
    assert rows["a"].score.value == pytest.approx(4.2 if scoring else 0.4, abs=0.03)


@pytest.mark.parametrize(("labels", "voting"), [(10, False), (15, False), (10, True)])
def test_a_few_noisy_labels_never_reverse_a_sound_panel(labels, voting):
    for seed in range(12):
        rng, events, felt = np.random.default_rng(seed), [], []
        for question in range(40):
            true = dict(zip("abcde", rng.normal(7 - 0.4 * np.arange(5), 0.5), strict=True))
            events += cast(question, "j", true, True)
            noisy = {model: x + rng.normal(0, 2.5) for model, x in true.items()}
            for part in [noisy] if voting else [{model: x} for model, x in noisy.items()]:
                felt += cast(question, "ann", part, not voting, role="person")
        sample = [felt[at] for at in rng.choice(len(felt), labels, replace=False)]
        order = [row.model for row in report(events + sample).truth.standings]
        assert order[0] in "ab" and order[-1] in "de", seed


@pytest.mark.parametrize(("lost", "clear"), [(1, True), (25, False)])
def test_a_lead_by_labels_must_survive_the_leaders_unscored_answers(lost, clear):
    events = []
    for q in range(60):
        given = {"b": 6 + q % 2, "c": 4} | ({"a": 9} if q >= lost else {})
        events += [scored(q, "j", given), label(q, given)]
    assert ("clearly ahead" in report(events).findings[0]) == clear
