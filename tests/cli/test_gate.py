"""The gate, and the pairing that `compare` and `watch` share with it."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import peerjury
from peerjury.events.schema import (
    AnswerGiven,
    Criterion,
    IdentityResolved,
    JudgmentCast,
    Mark,
    QuestionAsked,
    WorkFailed,
)
from peerjury.projections.cache import open_tables
from peerjury.projections.routing.drift import regressions
from tests.support import data, records, write_log
from tests.support.juries import logged, said
from tests.support.logs import ballot, battle, command, printed, rules_file, tournament

NAMES = ("--baseline", "old", "--candidate", "new")
STATUS = {"pass": 0, "fail": 1, "inconclusive": 4}


def gated(verdict, *arguments):
    found = json.loads(
        command("gate", *arguments, "--format", "json", status=STATUS[verdict]).stdout
    )
    assert found["verdict"] == verdict
    return found


def levels(questions, seed=0):
    return np.random.default_rng(seed).uniform(4, 8, questions)


def side_by_side(gaps):
    pairs = enumerate(zip(levels(len(gaps)), gaps, strict=True))
    return [ballot(q, "j", {"old": level, "new": level + gap}) for q, (level, gap) in pairs]


def alone(scores, judge="j"):
    return [ballot(q, judge, {"bot": score}) for q, score in enumerate(scores)]


def failure(question, reason, model="new", **more):
    which = {"model": model, "step": "answer", "question": str(question)}
    return WorkFailed(**which, reason=reason, message="No.", retry=False, **more)


@pytest.mark.parametrize(
    ("shift", "questions", "verdict"),
    [(0, 60, "pass"), (-0.2, 200, "pass"), (-1, 30, "fail"), (-0.1, 10, "inconclusive")],
)
def test_the_three_verdicts(tmp_path, shift, questions, verdict):
    gaps = shift + np.resize([-0.5, 0.5], questions)
    found = gated(verdict, write_log(tmp_path, side_by_side(gaps)), *NAMES)
    assert found["difference"]["value"] == pytest.approx(shift)
    assert (found["questions"], found["margin"]) == (questions, 0.45)
    assert len(found["regressions"]) == (gaps < 0).sum()
    assert peerjury.gate(tmp_path, baseline="old", candidate="new").to_dict() == found


def test_the_questions_that_it_asks_for_settle_it(tmp_path):
    def run(questions):
        return write_log(tmp_path / str(questions), side_by_side(np.resize([-1, 1], questions)))

    more = gated("inconclusive", run(10), *NAMES)["more_questions"]
    gated("pass", run(10 + more + more % 2), *NAMES)
    gated("inconclusive", run(10 + more // 4 * 2), *NAMES)


@pytest.mark.parametrize("gap", [0, -3, 2])
def test_three_equal_differences_prove_nothing(tmp_path, gap):
    found = gated("inconclusive", write_log(tmp_path, side_by_side([gap] * 3)), *NAMES)
    assert found["difference"]["low"] < -1 < 1 < found["difference"]["high"]


@pytest.mark.parametrize(("questions", "verdict"), [(40, "inconclusive"), (60, "pass")])
def test_right_or_wrong_needs_the_rule_of_three(tmp_path, questions, verdict):
    events = [ballot(q, "j", {"old": 1, "new": 1}) for q in range(questions)]
    gated(verdict, write_log(tmp_path, events, scale=(0, 1)), *NAMES)


@pytest.mark.parametrize(("reason", "verdict"), [("refusal", "fail"), ("timeout", "inconclusive")])
def test_an_own_failure_is_the_lowest_score_and_an_outage_is_no_score(tmp_path, reason, verdict):
    events = side_by_side([0] * 60)
    for question in range(60, 80):
        events += [ballot(question, "j", {"old": 9}), failure(question, reason)]
    found = gated(verdict, write_log(tmp_path, events), *NAMES)
    if reason == "refusal":
        assert (found["difference"]["value"], found["candidate"]["own_failures"]) == (-2, 20)
        assert found["regressions"][0]["failure"] == "refusal"
    else:
        assert (found["questions"], found["unpaired_questions"]) == (60, 20)
        assert found["difference"]["value"] == 0 and "20 answers" in str(found["warnings"])


def test_a_failed_trial_counts_for_its_share(tmp_path):
    events = [ballot(q, "j", {"old": 9, "new": 9}) for q in range(20)]
    events += [AnswerGiven(question=str(q), model="new", text="Yes.") for q in range(20)]
    events += [failure(q, "empty", trial=1) for q in range(20)]
    assert gated("fail", write_log(tmp_path, events), *NAMES)["difference"]["value"] == -4


def test_a_candidate_that_fails_everything_fails(tmp_path):
    asked = [QuestionAsked(question=str(q)) for q in range(20)]
    good = write_log(tmp_path / "good", alone([7] * 20))
    bad = write_log(tmp_path / "bad", asked + [failure(q, "exception", "bot") for q in range(20)])
    assert gated("fail", good, bad)["difference"]["value"] == -6


def test_a_lenient_judge_of_only_one_side_moves_nothing(tmp_path):
    events = side_by_side([-1] * 30) + [ballot(q, "kind", {"new": 10}) for q in range(30)]
    assert gated("fail", write_log(tmp_path / "a", events), *NAMES)["difference"]["value"] == -1
    mutual = [ballot(q, j, {m: 7}) for q in range(99) for j, m in (("old", "new"), ("new", "old"))]
    found = gated("inconclusive", write_log(tmp_path / "b", mutual), *NAMES)
    assert "No judge scored both" in found["warnings"][0]


def votes(model, opponent, won, of=200):
    def vote(q):
        shown = (opponent, model) if q % 2 else (model, opponent)
        return battle(*shown, "first" if (q < won) != q % 2 else "second", q, "j")

    return [*map(vote, range(of))]


@pytest.mark.parametrize("won", [60, 140])
@pytest.mark.parametrize("shown", [("new", "old"), ("old", "new")])
def test_votes_in_one_order_decide_nothing(tmp_path, shown, won):
    events = [battle(*shown, "first" if q < won else "second", q, "j") for q in range(200)]
    found = gated("inconclusive", write_log(tmp_path, events), *NAMES)
    assert "shown first" in found["warnings"][0]


def test_two_models_that_are_both_always_first_can_be_compared(tmp_path):
    winners = list(enumerate(["first", "second"] * 100))
    events = [battle(name, "x", won, q, "j") for name in ("old", "new") for q, won in winners]
    gated("pass", write_log(tmp_path, events), *NAMES)


def test_votes_are_gated_in_the_ranking_figure(tmp_path):
    run = write_log(tmp_path / "met", votes("new", "old", 50))
    found = gated("fail", run, *NAMES)
    elo = {row["model"]: row["elo"]["value"] for row in printed("report", run)["standings"]}
    assert found["difference"]["value"] == pytest.approx(elo["new"] - elo["old"], abs=0.1)
    gated("pass", run, *NAMES, "--margin", 300)
    by_rate = gated("fail", run, *NAMES, "--rules", rules_file(tmp_path, rank_by="win_rate"))
    assert by_rate["difference"]["value"] == -0.5


def test_a_votes_reason_says_which_letter_the_candidate_had(tmp_path):
    vote = battle("old", "new", "first", 1, "j").model_copy(update={"reason": "B is wrong."})
    printed_text = command("gate", write_log(tmp_path, [vote]), *NAMES, status=4).stdout
    assert "j, who saw it as B: B is wrong." in printed_text


def test_votes_against_a_third_model_are_paired_too(tmp_path):
    gap = 400 * np.log10((80 / 120) / (140 / 60))
    one = write_log(tmp_path / "one", votes("old", "x", 140) + votes("new", "x", 80))
    two = [write_log(tmp_path / str(won), votes("bot", "x", won)) for won in (140, 80)]
    for arguments in ([one, *NAMES], [*two, "--model", "bot"]):
        assert gated("fail", *arguments)["difference"]["value"] == pytest.approx(gap, rel=0.01)
    change = next(c for c in printed("compare", *two)["changes"] if c["model"] == "bot")
    assert change["change"]["value"] == pytest.approx(gap / 2, rel=0.01) and change["moved"]


def test_a_refusal_loses_the_vote_but_not_to_an_outage(tmp_path):
    events = votes("new", "old", 5, of=10)
    for question in range(10, 40):
        events += [QuestionAsked(question=str(question)), failure(question, "refusal")]
        answer = AnswerGiven(question=str(question), model="old", text="Yes.")
        events.append(answer if question < 30 else failure(question, "timeout", "old"))
    found = gated("fail", write_log(tmp_path, events), *NAMES)
    assert (found["questions"], found["candidate"]["mean"]) == (30, pytest.approx(5 / 30))


@pytest.mark.parametrize("opponent", [None, "x"])
def test_a_refusal_counts_no_more_where_few_questions_have_a_vote(tmp_path, opponent):
    events = []
    for q in range(200):
        answering = ["new"] if q % 5 == 0 else ["new", "old"]
        events += [QuestionAsked(question=str(q))] + [failure(q, "refusal", "old")] * (q % 5 == 0)
        events += [AnswerGiven(question=str(q), model=name, text="Yes.") for name in answering]
        if opponent:
            met = {"new": "x", "old": "x" if q % 5 == 1 else "y"}
            events += [battle(name, met[name], "tie", q, "j") for name in answering]
        elif q % 5 == 1:
            events.append(
                battle(*(("old", "new") if q % 20 < 10 else ("new", "old")), "tie", q, "j")
            )
    found = peerjury.gate(write_log(tmp_path, events), baseline="old", candidate="new")
    assert found.baseline.mean == pytest.approx(0.8 * 0.5)


def test_a_candidates_own_votes_against_the_baseline_do_not_pass_it(tmp_path):
    events = votes("old", "x", 120) + votes("new", "x", 80)
    events += [battle("old", "x", "second", q, "new") for q in range(200)]
    gated("fail", write_log(tmp_path, events), *NAMES)


@pytest.mark.parametrize("judged", [0, 5])
def test_two_models_that_both_fail_most_questions_do_not_pass(tmp_path, judged):
    events = side_by_side([0] * judged)
    for q in range(judged, 80):
        events += [QuestionAsked(question=str(q))]
        events += [failure(q, "exception", name) for name in ("old", "new")]
    found = gated("inconclusive", write_log(tmp_path, events), *NAMES)
    assert f"Both failed {80 - judged} of the 80" in found["warnings"][0]


def test_a_sample_that_could_have_missed_rare_disasters_does_not_pass(tmp_path):
    def run(questions):
        events = [
            ballot(q, "j", dict.fromkeys(("old", "new"), 9 - (q == 0))) for q in range(questions)
        ]
        return write_log(tmp_path / str(questions), events)

    found = gated("inconclusive", run(30), *NAMES)
    assert "1 question in 11" in found["warnings"][0]
    assert gated("pass", run(30 + found["more_questions"]), *NAMES)["warnings"] == []


def test_two_runs_are_paired_by_what_was_asked_and_not_by_its_number(tmp_path):
    def run(name, order, shift=0, topic="Sum"):
        asked = [QuestionAsked(question=str(at), text=f"{topic} {q}") for at, q in enumerate(order)]
        return write_log(tmp_path / name, asked + alone(levels(30)[order] + shift))

    first = run("first", np.arange(30))
    found = gated("fail", first, run("shuffled", np.arange(30)[::-1], -1))
    assert {row["difference"] for row in found["regressions"]} == {-1}
    other = run("other", np.arange(30), topic="Product")
    assert gated("inconclusive", first, other)["questions"] == 0
    assert printed("compare", first, other)["changes"][0]["paired_questions"] == 0


def test_other_judges_or_rubrics_are_not_compared_in_silence(tmp_path):
    def run(name, events, rubric="Be right.", model="simulated/j", **more):
        plan = {"models": [{"name": "j", "model": model}], "jury": {"rubric": rubric}}
        return write_log(tmp_path / name, events, plan=plan, **more)

    same, kind = alone(levels(60)), alone([10] * 60, "kind")
    first = run("first", same)
    assert gated("pass", first, run("same", same[::-1]))["warnings"] == []
    for later, word in (
        (run("judge", kind), "other judges"),
        (run("model", same, model="simulated/k"), "another model"),
        (run("rubric", same, "Be brief."), "rubric"),
    ):
        assert word in gated("inconclusive", first, later)["warnings"][0]
        compared = printed("compare", first, later)
        assert word in str(compared["runs"][1]["warnings"])
        assert compared["changes"][0]["exceeds_noise"] is None
    found = gated("pass", first, run("joined", same + kind))
    assert found["difference"]["value"] == 0 and "kind" in found["warnings"][0]
    assert (
        "scales differ" in command("gate", first, run("wide", same, scale=(0, 10)), status=2).stderr
    )


HOSTILE = (
    "@all #12 GH-3 ![x](http://a.example/i.png) www.a.example <img src=x> \x00\x1b\uffff ]]>\n# y"
)


@pytest.fixture
def hostile(tmp_path):
    def mark(model, score, reason=None):
        parts = Criterion(name="grounded", value=score), Criterion(name="tone", value=8)
        return Mark(model=model, score=score, reason=reason, criteria=parts)

    events = []
    for q in range(40):
        key = {"question": f"{q}{HOSTILE}"}
        marks = mark("old", 8), mark("new", 8 if q % 2 else 4, HOSTILE)
        events += [
            QuestionAsked(**key, text=HOSTILE, category="chat" if q % 2 else "refunds"),
            AnswerGiven(**key, model="old", text="Yes.", latency_s=1, cost_usd=0.002),
            AnswerGiven(**key, model="new", text="No.", latency_s=2.5, cost_usd=0.004),
            JudgmentCast(**key, judge="j", role="peer", mode="blind", marks=marks),
        ]
    return write_log(tmp_path / "run", events)


def test_the_comment_is_short_and_models_text_stays_text(hostile):
    comment = command("gate", hostile, *NAMES, "--format", "markdown", status=1).stdout
    assert len(comment.splitlines()) <= 20
    for part in ("Fail", "-2.00", "category refunds", "criterion grounded", "0.0040", "2.50 s"):
        assert part in comment
    assert "chat" not in comment and "tone" not in comment
    page = MarkdownIt().enable("table").render(comment)
    assert "i.png" in page
    assert not [live for live in ("<a ", "<img", "<h1", "@all", "#12", "GH-3") if live in page]


def test_junit_is_valid_with_any_characters(hostile, tmp_path):
    command("gate", hostile, *NAMES, "--junit", tmp_path / "gate.xml", status=1)
    suite = ElementTree.parse(tmp_path / "gate.xml").find("testsuite")
    assert suite.get("failures") == "1" and "<img" in suite.find("testcase/failure").text
    passed = command("gate", hostile, *NAMES, "--margin", 5, "--format", "junit").stdout
    assert [part.tag for part in ElementTree.fromstring(passed).find(".//testcase")] == [
        "system-out"
    ]


def test_bad_arguments_name_the_remedy(tmp_path):
    run = write_log(tmp_path, side_by_side([0] * 6))
    for arguments, remedy in (
        ([], "--baseline"),
        ([run], "--model"),
        (["--model", "old"], "two runs"),
        (["--baseline", "old", "--candidate", "nwe"], "new"),
        (["--baseline", "old", "--candidate", "old"], "different"),
        ([*NAMES, "--junit", run / "events.jsonl"], "--junit"),
        *(([*NAMES, "--margin", margin], "under 9") for margin in ("-1", "nan", "35")),
    ):
        assert remedy in command("gate", run, *arguments, status=2).stderr


def test_one_models_two_jury_runs_on_the_same_items(tmp_path):
    def run(name, scores):
        cast = [said(j, s, question=str(q)) for q, s in enumerate(scores) for j in "abc"]
        return logged(tmp_path / name, cast)

    before = 66 + np.resize([-25, 0, 25], 60)
    runs = run("before", before), run("after", before - 29.1 + np.resize([-3, 3], 60))
    compared = printed("compare", *runs)
    (change,) = compared["changes"]
    assert change["change"]["value"] == pytest.approx(-29.1) and change["change"]["high"] < -26
    assert change["exceeds_noise"] and change["paired_questions"] == 60
    assert "agent fell" in compared["findings"][0] and "same 60" in compared["findings"][0]
    assert gated("fail", *runs)["difference"] == change["change"]


def test_pairing_finds_a_fall_that_hard_and_easy_questions_hide(tmp_path):
    def run(name, scores, topic):
        asked = [QuestionAsked(question=str(q), text=f"{topic} {q}") for q in range(60)]
        return open_tables(write_log(tmp_path / name, asked + alone(scores)))

    first, lower = run("first", levels(60), "Sum"), levels(60) - 0.3
    assert list(dict(regressions(first, run("same", lower, "Sum")))) == ["bot"]
    assert not list(regressions(first, run("other", lower, "Product")))


def test_a_fall_that_all_share_on_the_same_questions_is_named(tmp_path):
    runs = [
        write_log(tmp_path / str(level), tournament(dict.fromkeys("abc", level), seed=level))
        for level in (7, 5)
    ]
    assert [(c["moved"], c["exceeds_noise"]) for c in printed("compare", *runs)["changes"]] == [
        (True, False)
    ] * 3


@pytest.fixture
def inspect_logs(tmp_path):
    """A real log, and the same under another model's name with its first answer wrong."""
    real = data("formats/inspect/log.json")
    log = json.loads(real.read_text("utf-8"))
    log["eval"]["model"] = "new"
    log["samples"][0]["scores"]["match"]["value"] = "I"
    (tmp_path / "new.json").write_text(json.dumps(log), "utf-8")
    return real, tmp_path / "new.json"


def test_inspect_logs_go_to_a_verdict_on_their_own_scores(inspect_logs, tmp_path):
    names = ("--baseline", "openai/gpt-4o-mini", "--candidate")
    command("import", *inspect_logs, "--out", tmp_path / "run")
    found = gated("inconclusive", tmp_path / "run", *names, "new")
    assert found["questions"] == 3 and found["difference"]["value"] == pytest.approx(-1 / 3)
    assert [row["question"] for row in found["regressions"]] == ["popularity/1"]
    assert records(tmp_path / "run", "CallRecorded") == []

    command(
        "import", inspect_logs[0], data("formats/inspect/log.eval"), "--out", tmp_path / "tasks"
    )
    found = gated("inconclusive", tmp_path / "tasks", *names, "openai/gpt-4o")
    assert "same questions" in found["warnings"][0]


def test_inspect_logs_go_to_a_verdict_with_no_answering_call(inspect_logs, tmp_path):
    judge = {"name": "judge", "model": "simulated/judge", "roles": ["judge"]}
    plan = {"models": [judge], "tournament": {"answers": list(map(str, inspect_logs))}}
    (tmp_path / "plan.json").write_text(json.dumps(plan), "utf-8")
    command("run", tmp_path / "plan.json", "--out", tmp_path / "run", "--no-ray")
    names = ("--baseline", "openai/gpt-4o-mini", "--candidate", "new")
    found = gated("inconclusive", tmp_path / "run", *names)
    assert found["questions"] == 3 and found["simulated"]
    assert {call["step"] for call in records(tmp_path / "run", "CallRecorded")} == {"judge"}


def table(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return path


@pytest.mark.parametrize(("reworded", "verdict"), [(30, "inconclusive"), (0, "pass")])
def test_imported_questions_whose_texts_conflict_do_not_pass(tmp_path, reworded, verdict):
    def scores(model):
        texts = [f"{model if q < reworded else 'Sum'} {q}" for q in range(80)]
        row = {"judge": "j", "model": model}
        rows = [
            row | {"question": q, "question_text": text, "score": 7 + q % 2}
            for q, text in enumerate(texts)
        ]
        return table(tmp_path / f"{model}.jsonl", rows)

    command("import", scores("old"), scores("new"), "--out", tmp_path / "run")
    assert bool(gated(verdict, tmp_path / "run", *NAMES)["warnings"]) == bool(reworded)


def judged_answers(tmp_path, answer, trials=1):
    rows = [
        {"question": q, "question_text": f"Q{q}", "model": m, "trial": t, "answer": answer(q, m)}
        for q in range(80)
        for m in ("old", "new")
        for t in range(trials)
    ]
    return judged(tmp_path, table(tmp_path / "answers.jsonl", rows))


def judged(tmp_path, answers):
    """Have a simulated judge with a small context score the answers of a table or a run."""
    judge = {"name": "j", "model": "simulated/j", "roles": ["judge"], "context_tokens": 4000}
    plan = {
        "models": [judge | {"simulated": {"noise": 0.1}}],
        "tournament": {"answers": [str(answers)], "modes": ["blind"]},
    }
    command("run", table(tmp_path / "plan.json", [plan]), "--out", tmp_path / "run", "--no-ray")
    return tmp_path / "run"


@pytest.mark.parametrize("trials", [1, 3])
def test_every_imported_trial_is_judged_so_good_ones_pass(tmp_path, trials):
    run = judged_answers(tmp_path, lambda *_: "Fine.", trials)
    gated("pass", run, *NAMES)
    assert printed("report", run)["coverage"]["scores"] == 160 * trials


def test_a_candidate_that_overflows_the_judge_does_not_pass(tmp_path):
    def answer(question, model):
        return "again " * 5000 if model == "new" and question % 4 == 0 else "Fine."

    said = str(gated("fail", judged_answers(tmp_path, answer), *NAMES)["warnings"])
    assert said.count("new failed 20 of 80 answers") == 1


@pytest.mark.parametrize(("served", "verdict"), [("gpt-new", "pass"), ("gpt-old", "inconclusive")])
def test_a_substituted_models_answers_do_not_pass_when_reused(tmp_path, served, verdict):
    status = "matched" if served == "gpt-new" else "substituted"
    events = [IdentityResolved(model="new", requested="gpt-new", reported=served, status=status)]
    for q in map(str, range(80)):
        events += [QuestionAsked(question=q, text=f"Q{q}")]
        events += [AnswerGiven(question=q, model=name, text="Fine.") for name in ("old", "new")]
    gated(verdict, judged(tmp_path, write_log(tmp_path / "kept", events)), *NAMES)
