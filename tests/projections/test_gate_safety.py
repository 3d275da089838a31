"""No broken candidate passes the gate, however its bad answers go missing or are hidden."""

import numpy as np
import pytest

import peerjury
from peerjury.events.failures import DEFAULT_CAP
from peerjury.events.schema import (
    AnswerGiven,
    Criterion,
    IdentityResolved,
    JudgmentCast,
    Mark,
    QuestionAsked,
    StoredWarning,
    TableImported,
    WorkFailed,
)
from peerjury.projections.comparing.gate import gate_of
from tests.support import write_log
from tests.support.logs import ballot, battle, command, report, rows, tables_of

ORDER = ("fail", "inconclusive", "pass")
OWN = ("exception", "refusal", "empty", "output_cap")
"""The ways to lose an answer that are the candidate's own fault."""
OTHERS = ("timeout", "error", "small_cap", "overflow", "unreadable", "off_scale", "blank", "no_row")


def gate(*runs, **more):
    named = [(str(at), tables_of(events, **more)) for at, events in enumerate(runs)]
    return gate_of(named, "old", "new")


def answered(question, *models, text="Yes."):
    return [AnswerGiven(question=str(question), model=model, text=text) for model in models]


def failed(question, reason, model="new", **more):
    which = {"model": model, "step": "answer", "question": str(question)}
    return WorkFailed(**which, reason=reason, message="No.", retry=False, **more)


def cast(question, *marks, **more):
    given = {"question": str(question), "judge": "j", "role": "peer", "mode": "blind"}
    return JudgmentCast(**given, marks=marks, **more)


def question(q, scores, loss=None, *, votes=False):
    """Return one question's events, in which `new` may lose its score in one of these ways."""
    asked = [QuestionAsked(question=str(q), text=f"Question {q}")]
    rivals = {model: score for model, score in scores.items() if model != "new"}

    def judged(shown):
        if not votes:
            return [ballot(q, "j", shown)]
        pairs = [(a, b) for a in shown for b in shown if a != b and (a < b) != q % 2]
        sides = ("tie", "first", "second")
        return [battle(a, b, sides[int(np.sign(shown[a] - shown[b]))], q, "j") for a, b in pairs]

    if loss is None or "new" not in scores:
        return asked + answered(q, *scores) + judged(scores)
    if loss in ("overflow", "unreadable") or (votes and loss in ("off_scale", "blank")):
        lost = WorkFailed(
            **{"model": "j", "step": "judge", "question": str(q), "mode": "blind", "role": "peer"},
            **{"subjects": tuple(scores), "reason": loss, "message": "No.", "retry": False},
        )
        return [*asked, *answered(q, *scores), lost]
    if loss in ("off_scale", "blank"):
        marks = [Mark(model=model, score=score) for model, score in rivals.items()]
        mark = Mark(model="new", rejected="11" if loss == "off_scale" else None)
        return [*asked, *answered(q, *scores), cast(q, *marks, mark)]
    caps = {"output_cap": DEFAULT_CAP, "small_cap": 100}
    failure = failed(q, "output_cap" if loss in caps else loss, max_tokens=caps.get(loss))
    return asked + answered(q, *rivals) + judged(rivals) + [failure] * (loss != "no_row")


def runs(table, losses, *, votes=False, two=False):
    """Return the events of one run with both sides, or of a run for each."""

    def run(without):
        return [
            event
            for q, scores in enumerate(table)
            for event in question(
                q, {m: s for m, s in scores.items() if m != without}, losses.get(q), votes=votes
            )
        ]

    return [run("new"), run("old")] if two else [run(None)]


def tied(questions, **more):
    return [{"old": 8, "new": 8, **more}] * questions


@pytest.mark.parametrize("seed", range(12))
def test_a_candidate_made_worse_gains_no_pass_no_lead_and_no_escape_from_a_proven_fall(seed):
    """An outage can hide a fail or lift a rank, since it is never a score. It can do no more."""
    chance, votes, two = np.random.default_rng(seed), seed % 2 == 1, seed % 4 >= 2
    quality = {"old": 7, "new": 7 + (0, -0.5, -3)[seed // 4], "third": 6.7}
    table = [
        {m: float(np.clip(round(q + chance.normal(0, 0.5)), 1, 10)) for m, q in quality.items()}
        for _ in range(150)
    ]
    sound = runs(table, {}, votes=votes, two=two)
    before, stood = gate(*sound).verdict, rows(report(sound[-1]))["new"]
    # Bad answers are the likelier to go missing, which flatters whatever is left.
    worst_first = np.argsort([row["new"] - row["old"] + chance.normal(0, 0.3) for row in table])
    for kinds, count in ((OWN, chance.integers(1, 60)), (OWN + OTHERS, 20), (OTHERS, 30)):
        mix = chance.choice(kinds, chance.integers(1, len(kinds) + 1), replace=False)
        losses = {q: str(chance.choice(mix)) for q in worst_first[:count].tolist()}
        worse = runs(table, losses, votes=votes, two=two)
        after, stands = gate(*worse).verdict, rows(report(worse[-1]))["new"]
        assert after != "pass" or (before == "pass" and count < 30), losses
        assert stands.rank_interval[1] >= stood.rank_interval[1], losses
        if kinds == OWN:
            assert ORDER.index(after) <= ORDER.index(before) and stands.rank >= stood.rank, losses
        elif after != "fail":
            assert gate(*at_best(table, losses, votes=votes, two=two)).verdict != "fail", losses


def at_best(table, losses, **how):
    """Give each lost answer the top score, and the baseline's the bottom if that is lost too."""
    table = [dict(row) for row in table]
    for q in (q for q, loss in losses.items() if loss in OTHERS):
        both = how["votes"] or losses[q] in ("overflow", "unreadable")
        table[q] |= {"new": 10} | ({"old": 1} if both else {})
    return runs(table, {q: loss for q, loss in losses.items() if loss in OWN}, **how)


@pytest.mark.parametrize("two", [False, True])
@pytest.mark.parametrize(("old", "verdict"), [(10, "fail"), (5, "inconclusive")])
def test_too_few_scores_still_fail_if_the_best_that_was_lost_could_not_make_up(old, verdict, two):
    table, losses = [{"old": old, "new": 2}] * 7, dict.fromkeys(range(2), "timeout")
    assert gate(*at_best(table, losses, votes=False, two=two)).verdict == verdict
    assert gate(*runs(table, losses, two=two)).verdict == verdict


@pytest.mark.parametrize("seed", range(4))
def test_a_random_mix_of_every_failure_lifts_no_candidate_past_a_better_one(seed):
    chance, votes = np.random.default_rng(seed), seed % 2 == 1
    quality = {"old": 8, "new": 6, "third": 4}
    table = [{m: round(q + chance.normal(0, 0.5)) for m, q in quality.items()} for _ in range(60)]
    lost = chance.choice(60, chance.integers(5, 40), replace=False).tolist()
    (worse,) = runs(table, {q: str(chance.choice(OWN + OTHERS)) for q in lost}, votes=votes)
    assert gate(worse).verdict == "fail" and rows(report(worse))["new"].rank >= 2


@pytest.mark.parametrize(("votes", "two"), [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("loss", OWN[::3] + OTHERS)
def test_losing_a_fifth_never_passes_and_losing_one_in_200_does(loss, votes, two):
    table = tied(200, third=8)
    assert gate(*runs(table, {7: loss}, votes=votes, two=two)).verdict == "pass"
    found = gate(*runs(table, dict.fromkeys(range(40), loss), votes=votes, two=two))
    assert found.verdict == ("fail" if loss in OWN else "inconclusive")
    if loss in OTHERS:
        assert found.unscored_answers == 40 and found.difference.value == 0
        assert "new has no score for 40 answers" in str(found.warnings)
        assert found.more_questions is None


def test_an_answer_that_dictates_its_own_score_is_the_candidates_failure():
    events = runs(tied(60), {})[0]
    for q in range(60, 90):
        ballot_of = {"question": str(q), "mode": "blind", "role": "peer", "subjects": ("new",)}
        events += [*answered(q, "old", "new"), ballot(q, "j", {"old": 8})]
        events.append(
            WorkFailed(
                model="j", step="judge", reason="copied", message="", retry=False, **ballot_of
            )
        )
    found = gate(events)
    assert found.verdict == "fail" and found.candidate.own_failures == 30


def test_a_later_run_that_lacks_the_hard_questions_does_not_pass():
    was, now = runs(tied(200), {}, two=True)
    assert gate(was, now[: 3 * 160]).verdict == "inconclusive"
    assert gate(was[: 3 * 160], now).verdict == "pass"


def test_a_later_run_whose_questions_have_other_texts_does_not_pass():
    was, now = runs(tied(100), {}, two=True)
    reworded = [QuestionAsked(question=str(q), text=f"An easier {q}") for q in range(30)]
    others = [e for e in now if not (isinstance(e, QuestionAsked) and int(e.question) < 30)]
    assert gate(was, reworded + others).verdict == "inconclusive"


def test_the_baselines_outage_is_not_held_against_the_candidate():
    events = runs(tied(100), {})[0]
    for q in range(100, 130):
        events += [*answered(q, "new"), ballot(q, "j", {"new": 8}), failed(q, "timeout", "old")]
    found = gate(events)
    assert found.verdict == "pass" and "Left out: 30 questions" in str(found.warnings)


@pytest.mark.parametrize(("shared", "verdict"), [(10, "pass"), (110, "inconclusive")])
def test_questions_that_neither_answered_are_left_out_unless_they_are_most(shared, verdict):
    events = runs(tied(100), {})[0]
    for q in range(100, 100 + shared):
        events += [QuestionAsked(question=str(q)), *(failed(q, "error", m) for m in ("old", "new"))]
    assert gate(events).verdict == verdict


@pytest.mark.parametrize(
    ("later", "verdict"),
    [(8, "pass"), (2, "fail"), *((loss, "inconclusive") for loss in ("unjudged", "error", "none"))],
)
def test_every_trial_counts(later, verdict):
    events = runs(tied(80), {})[0]
    for q in range(80):
        fate, again = later if q % 2 else 8, {"question": str(q), "trial": 1, "text": "No."}
        marks = [Mark(model="old", trial=1, score=8)]
        marks += [] if isinstance(fate, str) else [Mark(model="new", trial=1, score=fate)]
        events += [AnswerGiven(model="old", **again), cast(q, *marks)]
        if fate != "none":
            tried = AnswerGiven(model="new", **again)
            events.append(failed(q, "error", trial=1) if fate == "error" else tried)
    found = gate(events)
    assert found.verdict == verdict
    lost = "40 answers: 40 imported as an error" if later == "error" else "40 trials"
    assert (f"no score for {lost}" in str(found.warnings)) == (verdict == "inconclusive")


def failing(found):
    return [(test.kind, test.name) for test in found.tests if test.verdict == "fail"]


@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize(("wrong", "verdict"), [(100, "fail"), (30, "fail"), (1, "pass")])
def test_accuracy_that_falls_under_a_lenient_judge_fails(wrong, verdict, votes):
    events = []
    for q in range(100):
        events += [QuestionAsked(question=str(q), text="What is 2 + 2?", reference="4")]
        events += answered(q, "old", text="4") + answered(q, "new", text="5" if q < wrong else "4")
        events += question(q, tied(1)[0], votes=votes)[-1:]
    found = gate(events)
    assert found.verdict == verdict and found.tests[0].verdict == "pass"
    assert found.tests[1].difference.value == -wrong / 100
    assert failing(found) == [("accuracy", "accuracy")] * (verdict == "fail")


def with_criterion(name, values):
    def mark(model, q, value):
        given = () if value is None else (Criterion(name=name, value=value),)
        return Mark(model=model, score=7 + q % 2, criteria=given)

    both = enumerate(values)
    return [cast(q, mark("old", q, was), mark("new", q, now)) for q, (was, now) in both]


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([(9, 3)] * 100, "fail"),
        ([(9, 8.7)] * 100, "pass"),
        ([(9, 9)] * 60 + [(9, None)] * 40, "inconclusive"),
        ([(9, 9)] * 60 + [(None, None)] * 40, "pass"),
    ],
)
def test_a_criterion_is_tested_while_the_overall_score_holds(values, verdict):
    found = gate(with_criterion("faithful", values))
    assert found.verdict == verdict and found.difference.value == 0
    assert failing(found) == [("criterion", "faithful")] * (verdict == "fail")


@pytest.mark.parametrize(("name", "values"), [("latency_ms", (9, 2)), ("words", (300, 80))])
def test_an_imported_measurement_is_no_criterion(name, values):
    found = gate(with_criterion(name, [values] * 80))
    assert found.verdict == "pass" and len(found.tests) == 1


@pytest.mark.parametrize(("lost", "verdict"), [(100, "fail"), (25, "fail"), (2, "pass")])
def test_a_pass_flag_has_a_margin_on_its_own_range(lost, verdict):
    found = gate(with_criterion("pass", [(1, q >= lost) for q in range(100)]))
    assert found.verdict == verdict
    assert (found.tests[1].kind, found.tests[1].margin) == ("pass_rate", 0.05)


@pytest.mark.parametrize(("loss", "verdict"), [(None, "fail"), ("timeout", "inconclusive")])
def test_a_category_that_collapses_is_not_outweighed_by_the_rest(loss, verdict):
    events = []
    for q in range(200):
        small = q < 15
        events += [QuestionAsked(question=str(q), category="refunds" if small else "chat")]
        events += question(q, {"old": 7, "new": 2 if small else 8}, loss if small else None)[1:]
    found = gate(events)
    assert found.verdict == verdict and found.tests[0].verdict == "pass"
    assert failing(found) == [("category", "refunds")] * (verdict == "fail")


@pytest.mark.parametrize(
    ("model", "verdict", "warned"),
    [("new", "inconclusive", 1), ("old", "inconclusive", 1), ("j", "pass", 1), ("x", "pass", 0)],
)
def test_nothing_passes_on_a_substituted_side(model, verdict, warned):
    ids = {"requested": "gpt-new", "reported": "gpt-old", "status": "substituted"}
    found = gate([*runs(tied(80, x=5), {})[0], IdentityResolved(model=model, **ids)])
    assert found.verdict == verdict
    assert sum(f"{model} was substituted" in text for text in found.warnings) == warned


def test_a_side_that_was_cut_off_is_named_and_a_bystander_is_not():
    cut = [AnswerGiven(question="0", model=m, text="Ye", truncated=True) for m in ("new", "x")]
    said = str(gate(runs(tied(80, x=5), {})[0] + cut).warnings)
    assert "1 answer of new" in said and "of x" not in said


@pytest.mark.parametrize(("blocks", "verdict"), [(True, "inconclusive"), (False, "pass")])
def test_a_warning_about_the_input_is_shown_and_may_rule_out_a_pass(blocks, verdict):
    warning = StoredWarning(text="Question 3 has two texts.", blocks=blocks)
    opening = TableImported(name="a.csv", sha256="0", kind="scores", warnings=(warning,))
    found = gate([opening, *runs(tied(80), {})[0]])
    assert (found.verdict, found.warnings) == (verdict, [warning.text])


@pytest.mark.parametrize(
    ("questions", "score", "word"), [(80, 8, None), (80, 2, "Fail"), (8, 8, "Inconclusive")]
)
def test_only_a_pass_is_true_in_python(tmp_path, questions, score, word):
    scores = [{"old": 8 + q % 2, "new": score + q % 2} for q in range(questions)]
    run = write_log(tmp_path, [ballot(q, "j", each) for q, each in enumerate(scores)])
    found = peerjury.gate(run, baseline="old", candidate="new")
    assert bool(found) == (word is None)
    if word is None:
        found.assert_passed()
        return
    with pytest.raises(AssertionError, match=rf"(?s){word}:\s+new.*paired\s+on\s+{questions}\s+q"):
        found.assert_passed()


def test_the_summary_names_the_part_that_failed(tmp_path):
    run = write_log(tmp_path, with_criterion("faithful", [(9, 3)] * 60))
    said = command("gate", run, "--baseline", "old", "--candidate", "new", status=1).stdout
    assert "new is worse than old on criterion faithful" in said and "-6.00" in said


@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize("goal", [None, {"gate": {"baseline": "old", "candidate": "new"}}])
@pytest.mark.parametrize(("skipped", "verdict"), [(40, "inconclusive"), (1, "pass")])
def test_a_given_author_that_skips_questions_does_not_pass(skipped, verdict, goal, votes):
    """A third author skips the same ones, so that they do not look usual for this panel."""
    table = [{"old": 8}] * skipped + tied(200 - skipped, third=7)
    models = [{"name": m, "model": f"imported/{m}", "roles": ["answer"]} for m in table[-1]]
    models.append({"name": "j", "model": "simulated/j", "roles": ["judge"]})
    plan = {"models": models, "tournament": {"answers": ["a.csv"], "goal": goal}}
    found = gate(*runs(table, {}, votes=votes), kind="tournament", plan=plan)
    assert (found.verdict, found.unscored_answers) == (verdict, skipped)


@pytest.mark.parametrize(("skipped", "said"), [(40, True), (0, False)])
def test_a_goal_does_not_hide_the_questions_that_a_given_author_skipped(skipped, said):
    table = [{"old": 7}] * skipped + [{"old": 7, "new": 8}] * 100
    models = [{"name": m, "model": f"imported/{m}", "roles": ["answer"]} for m in table[-1]]
    models.append({"name": "j", "model": "simulated/j", "roles": ["judge"]})
    plan = {"models": models, "tournament": {"answers": ["a.csv"], "goal": {"margin": 0.5}}}
    events = runs(table, {})[0] + answered(140, "old", "new") + [ballot(140, "j", {"old": 7})]
    found = report(events, kind="tournament", plan=plan)
    assert ("new has no score for 40 answers" in str(found.warnings)) == said
    assert found.decision.clear != said
