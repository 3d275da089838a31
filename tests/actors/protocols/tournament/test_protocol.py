"""Events in, work out: what is pending, whatever the order of arrival, failures and extensions."""

import json
import random
import re
from collections import Counter, defaultdict
from heapq import heappop, heappush

import pytest

from peerjury.actors.calls import SEARCH, Reply
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.rehearsal import rehearse
from peerjury.events.plan.models import SearchSpec
from peerjury.events.schema import AnswerGiven, JudgmentCast, QuestionAsked
from tests.support.panel import DATE, opened, play, simulated_mind, simulated_plan

NAMES = ("xenon", "yttrium", "zircon", "wolfram", "vanadium", "uranium", "thorium")
DESIGNS = {
    "full": {},
    "split": {"ballot_size": 2, "modes": ["blind"], "repeats": 2},
    "sparse": {"judges_per_answer": 2, "ballot_size": 3, "bias_sample": 0.4},
}


def plan_of(models=4, persona=None, **tournament):
    if "questions" not in tournament and "total_questions" not in tournament:
        tournament.setdefault("questions_per_model", 2)
    return simulated_plan(dict.fromkeys(NAMES[:models], persona or {}), **tournament)


def calls_of(*parts):
    return sorted((work.id, prompt) for each in parts for work, prompt, _ in each.calls)


def only(kind, played):
    return [event for event in played.events if isinstance(event, kind)]


def scored(played):
    return Counter(
        (ballot.question, ballot.judge, ballot.mode, ballot.repeat, mark.model)
        for ballot in only(JudgmentCast, played)
        for mark in ballot.marks
        if not mark.anchor
    )


def given(count=1, **fields):
    return [
        QuestionAsked(work_id=f"row {n}", question=str(n), text=f"What is {n} + 2?", **fields)
        for n in range(count)
    ]


def replying(plan, **replies):
    """Return a mind that gives these replies, by step, and is otherwise the simulated one."""
    usual = simulated_mind(plan)
    return lambda work, prompt: replies.get(work.step, usual)(work, prompt)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_order_and_crashes_change_no_prompt_and_the_forecast_is_exact(design):
    plan = plan_of(5, questions_per_model=1, **design)
    whole = play(plan)
    assert calls_of(play(plan, disorder=random.Random(1))) == calls_of(whole)
    parts, chance = [play(plan, most_calls=1)], random.Random(2)
    while parts[-1].calls:
        parts.append(play(plan, parts[-1].events, disorder=chance, most_calls=4))
    assert calls_of(*parts) == calls_of(whole)
    forecast = {(f.model, f.step): f.calls for f in opened(plan).protocol.forecast()}
    assert forecast == Counter((work.model, work.step) for work, _, _ in whole.calls)


def test_finished_questions_are_let_go_while_an_old_log_is_folded():
    events = play(plan_of()).events
    protocol = opened(plan_of(), events).protocol
    rounds = protocol._rounds
    assert rounds.questions and not any(map(rounds.open_in, rounds.questions))
    # A question's own text stays until the log has shown that no further trial follows.
    assert not list(protocol.pending()) and not rounds.questions


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_model_that_was_down_is_filled_in_and_nothing_else(design):
    plan, questions = plan_of(5, questions="table", **design), given(4)
    mind = simulated_mind(plan)
    first = play(
        plan, given=questions, mind=lambda w, p: mind(w, p) if w.model != "xenon" else None
    )
    assert not any(key[-1] == "xenon" for key in scored(first))
    second = play(plan, first.events)
    assert scored(second) == scored(play(plan, given=questions))
    failed = {work.id for work, _, reply in first.calls if reply is None}
    assert failed <= {work.id for work, _, _ in second.calls}
    assert not play(plan, second.events).calls


@pytest.mark.parametrize(
    "more",
    [{"questions_per_model": 3}, {"modes": ["blind", "named"]}, {"repeats": 2}, {"bias_sample": 1}],
)
def test_an_extended_run_ends_with_the_scores_of_a_fresh_one(more):
    base = {"modes": ["blind"], "bias_sample": 0.5}
    first = play(plan_of(**base))
    second = play(plan_of(**base | more), first.events)
    assert scored(second) == scored(play(plan_of(**base | more)))
    assert len({work for work, _ in calls_of(first, second)}) == len(first.calls) + len(
        second.calls
    )


def test_an_added_judge_judges_everything_and_nobody_else_is_called():
    plan = plan_of(5)
    judge = plan.models[4].model_copy(update={"roles": ("judge",)})
    plan = plan.model_copy(update={"models": (*plan.models[:4], judge)})
    calls = play(plan, play(plan_of(4)).events).calls
    assert Counter((work.model, work.step) for work, _, _ in calls) == {(judge.name, "judge"): 24}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_newcomer_joins_the_same_way_through_crashes(design):
    old, plan = play(plan_of(6, questions_per_model=1, **design)), plan_of(7, **design)
    joined = play(plan, old.events)
    assert set(scored(joined).values()) == {1}
    assert len(only(AnswerGiven, joined)) == 7 * 14
    forecast = sum(each.calls for each in joined.protocol.forecast())
    assert forecast == len(old.calls) + len(joined.calls)
    parts = [play(plan, old.events, most_calls=1)]
    while parts[-1].calls:
        parts.append(play(plan, parts[-1].events, disorder=random.Random(3), most_calls=60))
    assert calls_of(*parts) == calls_of(joined)


@pytest.mark.parametrize(("judges", "count"), [(3, 3), ("all", 6)])
def test_a_newcomer_is_judged_beside_two_anchors(judges, count):
    old = play(plan_of(6, questions="table", modes=["blind"]), given=given())
    plan = plan_of(7, questions="table", modes=["blind"], judges_per_newcomer=judges)
    ballots = only(JudgmentCast, play(plan, old.events))[6:]
    returning = [sorted(m.anchor for m in b.marks) for b in ballots if b.judge != "thorium"]
    assert returning == [[False, True, True]] * count


def test_a_plan_that_nobody_replied_to_leaves_no_trace():
    refused = play(plan_of(questions_per_model=9), mind=lambda work, prompt: None)
    assert calls_of(play(plan_of(), refused.events)) == calls_of(play(plan_of()))


def test_a_total_is_shared_among_the_askers_and_the_categories():
    asked = only(QuestionAsked, play(plan_of(total_questions=10, modes=["blind"])))
    assert sorted(Counter(question.asker for question in asked).values()) == [2, 2, 3, 3]
    assert len({question.category for question in asked}) == 5


def test_a_model_that_writes_too_few_is_asked_for_the_rest():
    run = play(plan_of(2, {"habits": ["too_few"]}, questions_per_model=4, modes=["blind"]))
    prompts = [text for work, text, _ in run.calls if (work.step, work.model) == ("ask", "xenon")]
    assert [int(text.split()[1]) for text in prompts] == [4, 2, 1]
    assert only(QuestionAsked, run)[0].text in "".join(text for _, text, _ in run.calls[1:6])
    assert len(only(QuestionAsked, run)) == 8


@pytest.mark.parametrize(
    "reply",
    [
        '["Why?", "How?", "When?"]',
        'Sure:\n```json\n{"questions": ["Why?", "Why?", "How?"]}\n```',
        '[{"text": "Why?", "category": "Astrology"}, {"Question": "How?"}]',
        '{"question": "Why?"}\n{"question": "How?"}',
        '{"creative": ["Why?"], "Current_Events": ["How?"]}',
        "1. Why?\n2. How?",
    ],
)
def test_questions_are_read_as_models_write_them_and_askers_stay_distinct(reply):
    plan = plan_of(2, modes=["blind"])
    asked = only(QuestionAsked, play(plan, mind=replying(plan, ask=lambda *_: reply)))
    assert sorted(question.text for question in asked) == ["How?", "How?", "Why?", "Why?"]
    assert len({question.question for question in asked}) == 4
    assert {question.category for question in asked} <= set(plan.tournament.categories)


def test_an_asker_that_echoes_the_form_loses_only_its_own_questions():
    plan = plan_of(3, modes=["blind"])
    usual = simulated_mind(plan)
    echo = replying(plan, ask=lambda w, p: p.text if w.model == "xenon" else usual(w, p))
    run = play(plan, mind=echo)
    assert len(only(JudgmentCast, run)) == 4 * 3
    assert not play(plan, run.events).calls


def test_only_a_named_ballot_holds_a_name():
    run = play(plan_of(persona={"habits": ["names_itself"]}))
    for work, prompt, _ in run.calls:
        assert any(name in prompt for name in NAMES) == (work.mode == "named")
    for ballot in only(JudgmentCast, run):
        assert {mark.masked for mark in ballot.marks} == {ballot.mode != "named"}
        if ballot.mode == "fixed":
            assert tuple(mark.model for mark in ballot.marks) == NAMES[:4]


@pytest.mark.parametrize("shown", [False, True])
def test_references_reach_judges_only_if_the_plan_shows_them(shown):
    run = play(plan_of(questions="table", show_references=shown), given=given(reference="SECRET"))
    assert {work.step for work, prompt, _ in run.calls if "SECRET" in prompt} == (
        {"judge"} if shown else set()
    )
    assert all(DATE in prompt for _, prompt, _ in run.calls)


@pytest.mark.parametrize("thinking", ["<think>hmm</think>\n", "hmm</think>"])
def test_thinking_is_not_part_of_an_answer(thinking):
    plan = plan_of(questions="table")
    run = play(plan, given=given(), mind=replying(plan, answer=lambda *_: f"{thinking}Four."))
    assert {answer.text for answer in only(AnswerGiven, run)} == {"Four."}


def test_answerers_and_judges_see_the_same_evidence():
    plan = plan_of(questions="table").model_copy(update={"search": SearchSpec(service="searxng")})
    found = json.dumps([{"title": "T", "url": "https://example.org", "text": "FRESH"}])
    questions = [*given(category="Current-Events"), given(2, category="factual")[1]]
    run = play(plan, given=questions, mind=replying(plan, search=lambda *_: found))
    assert [work.question for work, _, _ in run.calls if work.model == SEARCH] == ["0"]
    for work, prompt, _ in run.calls:
        assert ("FRESH" in prompt) == (work.question == "0" and work.model != SEARCH)
    assert not run.protocol.notices()


def test_a_question_answered_without_evidence_never_gets_any():
    plan = plan_of(questions="table").model_copy(update={"search": SearchSpec(service="searxng")})
    down = replying(plan, search=lambda *_: None)
    first = play(plan, given=given(category="current events"), mind=down, most_calls=2)
    assert {work.step for work, _, _ in play(plan, first.events).calls} == {"answer", "judge"}


def test_notices_tell_of_ungrounded_questions_and_of_models_that_never_meet():
    assert "(2 of 10) are ungrounded" in opened(plan_of(5)).protocol.notices()[0]
    assert "never meet" in opened(plan_of(2, categories=["art"])).protocol.notices()[0]
    assert not opened(plan_of(3, categories=["art"])).protocol.notices()


def test_labels_go_past_z():
    models = {f"m{n}": {} for n in range(28)}
    plan = simulated_plan(models, questions="table", modes=["blind"], ballot_size=30)
    run = play(plan, given=given(), most_calls=29)
    assert re.findall(r"<<<Answer (\w+)", run.calls[-1][1])[-3:] == ["Z", "AA", "AB"]
    assert all(mark.score for mark in only(JudgmentCast, run)[0].marks)


def test_a_budget_keeps_few_questions_open():
    plan = plan_of(questions="table")
    for budget, open_questions in ((None, 100), (1, 18)):
        protocol = opened(plan.model_copy(update={"budget_usd": budget}), given=given(100)).protocol
        assert len({work.question for work in protocol.pending()}) == open_questions


def test_priorities_keep_the_slowest_model_busy_to_the_end():
    """On a virtual clock, with latencies that are unequal and vary."""
    plan, chance = plan_of(5, questions_per_model=20, modes=["blind"]), random.Random(0)
    protocol, mind = opened(plan).protocol, simulated_mind(plan)
    pace = dict(zip(NAMES, (3, 2.5, 1, 0.5, 0.2), strict=False))
    queues, flying, busy, spent, now = defaultdict(list), [], Counter(), Counter(), 0
    while True:
        for work in protocol.pending():
            heappush(queues[work.model], (work.priority, work.id, work))
        for model, queue in queues.items():
            while queue and busy[model] < 8:
                latency = pace[model] * chance.lognormvariate(0, 0.3)
                heappush(flying, (now + latency, heappop(queue)[2]))
                busy[model] += 1
                spent[model] += latency
        if not flying:
            break
        now, work = heappop(flying)
        busy[work.model] -= 1
        for event in protocol.read(work, Reply(mind(work, protocol.prompt(work)))):
            protocol.fold(event)
    assert 1 <= now / (max(spent.values()) / 8) < 1.1


@pytest.mark.parametrize(
    "ballot", [{}, {"ballot": "pairwise"}, {"rubric": "Be right. " * 30, "criteria": ["tone"]}]
)
def test_the_forecast_of_input_tokens_is_close_to_the_prompts_sent(ballot):
    plan = plan_of(3, **ballot)
    protocol = opened(plan).protocol
    sent = sum(approximate_tokens([protocol.prompt(work).text]) for work in rehearse(protocol))
    forecast = sum(each.input_tokens for each in opened(plan).protocol.forecast())
    # The rehearsal's questions are shorter than the forecast assumes.
    assert sent <= forecast <= 1.12 * sent
