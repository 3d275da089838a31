"""Every trial of given answers is judged once: by tournaments, juries and arbiters."""

import csv
import random
from collections import Counter

import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import Message, Part, ToolResult
from peerjury.events.schema import AnswerGiven, JudgmentCast, Origin, QuestionAsked
from tests.support import juries, records
from tests.support.engine import report
from tests.support.panel import opened, play, simulated_mind, simulated_plan

pytestmark = pytest.mark.usefixtures("without_model")

MODELS = ("ash", "birch", "cedar", "elm")
DESIGNS = {
    "full": {},
    "sparse": {"judges_per_answer": 2, "ballot_size": 3, "repeats": 2},
    "pairwise": {"ballot": "pairwise"},
    "goal": {"goal": "winner"},
}
QUESTIONS = [QuestionAsked(work_id=f"row {n}", question=n, text=f"What is {n}?") for n in "12"]


def text_of(question, model, trial):
    return f"[Simulated answer, quality {3 + trial}.00, style x] {question}{len(model)}{trial}"


def given(trials, models=MODELS):
    return [
        AnswerGiven(
            work_id=f"{question} {model} {trial}",
            question=question,
            model=model,
            trial=trial,
            text=text_of(question, model, trial),
            origin=Origin(source="answers.csv", sha256="-"),
        )
        for question in "12"
        for model in models
        for trial in trials
    ]


def plan_of(**design):
    return simulated_plan({name: {} for name in MODELS}, questions="table", **design)


def sent(*stretches):
    return sorted((work.id, prompt) for each in stretches for work, prompt, _ in each.calls)


def judged(stretch):
    casts = [event for event in stretch.events if isinstance(event, JudgmentCast)]
    return Counter((cast.question, m.model, m.trial) for cast in casts for m in cast.marks)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_every_trial_is_judged_alike_and_kills_change_no_call(design):
    plan, inputs = plan_of(**design), [*QUESTIONS, *given(range(3))]
    whole = play(plan, given=inputs)
    counts = judged(whole)
    assert counts.keys() == {answer.id for answer in given(range(3))}
    assert all(
        count == counts[question, model, 0] for (question, model, _), count in counts.items()
    )
    for work, prompt, _ in whole.calls:
        assert all(text_of(work.question, each, work.trial) in prompt for each in work.subjects)
    stretches, chance = [play(plan, given=inputs, most_calls=1)], random.Random(1)
    while stretches[-1].calls:
        stretches.append(play(plan, stretches[-1].events, disorder=chance, most_calls=7))
    assert sent(*stretches) == sent(whole)
    assert sum(f.calls for f in opened(plan, given=inputs).protocol.forecast()) == len(whole.calls)


def test_trials_added_to_a_finished_run_cost_only_their_own_ballots():
    first = play(plan_of(), given=[*QUESTIONS, *given([0])])
    later = play(plan_of(), first.events, given=given([1]))
    assert {work.trial for work, _, _ in later.calls} == {1}
    assert sent(first, later) == sent(play(plan_of(), given=[*QUESTIONS, *given([0, 1])]))


def test_only_the_first_trial_is_asked_for_and_a_lone_later_one_is_still_scored():
    inputs = [*QUESTIONS, *given([0, 1], ["ash"])]
    whole = play(plan_of(), given=inputs)
    asked = {(work.model, work.trial) for work, _, _ in whole.calls if work.step == "answer"}
    assert asked == {(name, 0) for name in MODELS[1:]}
    assert {model for _, model, trial in judged(whole) if trial} == {"ash"}
    forecast = opened(plan_of(), given=inputs).protocol.forecast()
    assert sum(each.calls for each in forecast) == len(whole.calls)
    (notice,) = opened(plan_of(ballot="pairwise"), given=inputs).protocol.notices()
    assert "no opponent in their trial (2)" in notice


def test_a_ballot_that_failed_for_good_settles_only_its_own_trial():
    plan = plan_of(modes=["blind"])
    usual = simulated_mind(plan)

    def mind(work, prompt):
        return "No." if work.trial == 1 else usual(work, prompt)

    first = play(plan, given=[*QUESTIONS, *given([1, 2]), *given([0])], mind=mind, most_calls=5)
    rest = play(plan, first.events, mind=mind)
    assert len(dict(sent(first, rest))) == len(sent(first, rest)) == 2 * 3 * len(MODELS)


def table(folder, texts):
    with (path := folder / "answers.csv").open("w", newline="") as file:
        rows = [("q", "What is 6 x 7?", "Forty-two", "agent", *each) for each in enumerate(texts)]
        header = "question", "question_text", "reference", "model", "trial", "answer"
        csv.writer(file).writerows([header, *rows])
    return str(path)


def marks(run, role):
    return sorted(
        (cast["judge"], cast["marks"][0].get("trial", 0), cast.get("repeat", 0))
        for cast in records(run, "JudgmentCast")
        if cast["role"] == role
    )


SOUND = "[Simulated trace, quality 9]"
DISPUTED = "[Simulated trace, quality 8.4, faults: documentation, sequencing, tool_calls]"


def test_a_jury_judges_each_trial_and_repeat_once_and_an_arbiter_gets_the_disputed_trial(tmp_path):
    items, run = table(tmp_path, [SOUND, DISPUTED]), tmp_path / "run"
    arbiter = juries.juror("chief", roles=["arbiter"])
    for repeats in (1, 2, 2):
        plan = juries.plan(arbiter, items=items, repeats=repeats, on_divergence="arbiter")
        assert run_plan(plan, run, use_ray=False).reason == "complete"
        assert len(set(marks(run, "juror"))) == len(marks(run, "juror")) == 3 * 2 * repeats
    assert set(marks(run, "arbiter")) == {("chief", 1, 0)}
    prompts = [*exact_prompts(run)]
    assert all(DISPUTED in each.text for each in prompts if each.step == "arbitrate")
    assert all("Forty-two" in each.text for each in prompts if each.step == "judge")
    verdicts = juries.report(run).verdicts
    assert [(each.trial, len(each.opinions)) for each in verdicts] == [(0, 3), (1, 3)]


def test_a_tournament_cut_off_resumes_and_its_arbiter_rules_on_each_trial(tmp_path):
    texts = [text_of("q", "agent", trial) for trial in range(3)]
    models = [juries.juror(name, simulated={"leniency": n}) for n, name in enumerate(MODELS)]
    models = [
        *({**each, "roles": ["judge"]} for each in models),
        juries.juror("chief", roles=["arbiter"]),
    ]
    plan = {"models": models, "tournament": {"answers": table(tmp_path, texts), "modes": ["blind"]}}
    run_plan(plan, whole := tmp_path / "whole", use_ray=False)
    assert {trial for _, trial, _ in marks(whole, "arbiter")} == {0, 1, 2}
    shown = [each.text for each in exact_prompts(whole) if each.step == "arbitrate"]
    assert [sum(text in prompt for prompt in shown) for text in texts] == [1, 1, 1]
    lines = (whole / "events.jsonl").read_bytes().splitlines(keepends=True)
    casts = [n for n, line in enumerate(lines) if b'"JudgmentCast"' in line]
    for end in (casts[2], casts[7] + 1, casts[-2] + 1):
        (run := tmp_path / str(end)).mkdir()
        (run / "events.jsonl").write_bytes(b"".join(lines[:end]))
        assert run_plan(plan, run, use_ray=False).reason == "complete"
        assert len(records(run, "CallRecorded")) == len(records(whole, "CallRecorded")) == 15
        assert all(marks(run, role) == marks(whole, role) for role in ("peer", "arbiter"))


def test_a_jury_can_hide_references(tmp_path):
    plan = juries.plan(items=table(tmp_path, [SOUND]), show_references=False)
    run_plan(plan, tmp_path / "run", use_ray=False)
    assert ["Forty-two" in each.text for each in exact_prompts(tmp_path / "run")] == [False] * 3


def lone_author(**tournament):
    judges = [{"name": n, "model": f"simulated/{n}", "roles": ["judge"]} for n in MODELS[1:]]
    models = [{"name": "ash", "model": "simulated/ash", "roles": ["ask", "answer"]}, *judges]
    return {"models": models, "tournament": {"questions_per_model": 3, **tournament}}


@pytest.mark.parametrize(("design", "judges"), [({}, 3), ({"judges_per_answer": 2}, 2)])
def test_a_tournament_scores_a_single_author(tmp_path, design, judges):
    assert run_plan(lone_author(**design), tmp_path, use_ray=False).reason == "complete"
    modes = Counter(cast["mode"] for cast in records(tmp_path, "JudgmentCast"))
    assert (modes["blind"], modes["fixed"]) == (3 * judges, 0)
    assert [each.model for each in report(tmp_path).standings] == ["ash"]


@pytest.mark.parametrize("design", [{"ballot": "pairwise"}, {"goal": {"margin": 1}}])
def test_pairs_and_goals_need_a_second_author(tmp_path, design):
    with pytest.raises(BadInput, match="needs at least two models that answer"):
        run_plan(lone_author(**design), tmp_path, use_ray=False)


def test_a_question_that_cannot_be_sent_is_refused_only_if_someone_must_answer_it():
    stray = Message(role="tool", parts=(Part(tool_result=ToolResult(text="Found.")),))
    asked = [each.model_copy(update={"messages": (stray,)}) for each in QUESTIONS]
    assert opened(plan_of(), given=[*asked, *given([0])]).protocol.forecast()
    with pytest.raises(BadInput, match="a result without its call"):
        opened(plan_of(), given=[*asked, *given([0], MODELS[1:])]).protocol.forecast()


def test_a_jury_judges_every_trial_of_an_earlier_run_once(tmp_path):
    run_plan(juries.plan(items=table(tmp_path, [SOUND, DISPUTED])), tmp_path / "a", use_ray=False)
    for _ in range(2):
        run_plan(juries.plan(items=str(tmp_path / "a")), tmp_path / "b", use_ray=False)
        assert len(records(tmp_path / "b", "CallRecorded")) == 6
    assert marks(tmp_path / "b", "juror") == marks(tmp_path / "a", "juror")
