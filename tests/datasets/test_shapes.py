"""Shapes of real files that were once refused or misread, each beside a neighbouring case."""

import json

import pytest

from peerjury.events.errors import BadInput
from tests.datasets.test_tools import header, sample
from tests.support.datasets import question_events
from tests.support.imports import events, imported, marks, refusal, result, saved

SCORES = "question,judge,model,score\n"
ONE_HOT = "model_a,model_b,winner_model_a,winner_model_b,winner_tie\n"


def scores(folder):
    return [mark.get("score") for mark in marks(folder / "run")]


@pytest.mark.parametrize("words", [("true", "false"), ("PASS", "Fail"), ("yes", "no")])
@pytest.mark.parametrize(("options", "ends"), [((), [1, 0]), (("--scale", "1:5"), [5, 1])])
def test_verdicts_are_the_ends_of_the_scale(tmp_path, words, options, ends):
    imported(tmp_path, SCORES + "q,j,x,{}\nq,j,y,{}\nq,j,z,\n".format(*words), *options)
    assert scores(tmp_path) == [*ends, None]


def test_json_booleans_are_labels(tmp_path):
    rows = [{"question": 1, "judge": "j", "model": m, "score": m == "x"} for m in "xy"]
    imported(tmp_path, rows, "--role", "person", name="labels.jsonl")
    assert scores(tmp_path) == [1, 0]


def test_failed_beside_numbers_is_no_score(tmp_path):
    imported(tmp_path, SCORES + "q,j,x,1\nq,j,y,0\nq,j,z,failed\n")
    assert scores(tmp_path) == [1, 0, None]


@pytest.mark.parametrize(
    "head",
    [
        "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3",
        "question,correct_answer,distractor1,distractor2,distractor3",
    ],
)
def test_wrong_answers_become_shuffled_options(tmp_path, head):
    rows = "".join(f"Which of these is a gas ({n})?,Neon,Iron,Zinc,Tin\n" for n in range(20))
    asked = question_events(saved(tmp_path, f"{head}\n{rows}"))
    assert {each.reference for each in asked} == set("ABCD")
    assert all(f"\n{each.reference}. Neon" in each.text and "Zinc" in each.text for each in asked)


def test_wrong_answers_without_the_right_one_are_refused(tmp_path):
    with pytest.raises(BadInput, match="no column 'reference'"):
        question_events(saved(tmp_path, "question,distractor1\nWhich is a gas?,Iron\n"))


def test_a_winner_in_a_column_for_each_outcome(tmp_path):
    found = imported(tmp_path, ONE_HOT + "x,y,1,0,0\nx,y,0,0,1\nx,y,FALSE,TRUE,FALSE\nx,y,0,0,0\n")
    winners = [each["winner"] for each in events(tmp_path / "run", "JudgmentCast")]
    assert (winners, found["added"]["failed_ballots"]) == (["first", "tie", "second"], 1)


@pytest.mark.parametrize("cells", ["1,1,0", "0.7,0.2,0.1", "0.7,0,0"])
def test_two_winners_or_probabilities_are_refused(tmp_path, cells):
    assert "line 2: one of winner_model_a" in refusal(tmp_path, f"{ONE_HOT}x,y,{cells}\n")


@pytest.mark.parametrize(
    "table",
    [
        "question,model_a,model_b,winner\n" + "".join(f"{q},y,x,model_b\n" for q in range(12)),
        SCORES + "".join(f"{q},ann,x,9\n{q},ann,y,{2 + q % 2}\n" for q in range(12)),
    ],
    ids=["votes", "scores"],
)
def test_peoples_labels_rank_models_without_answers_or_judges(tmp_path, table):
    imported(tmp_path, table, "--role", "person")
    standings = result("report", tmp_path / "run")["truth"]["standings"]
    assert [row["model"] for row in standings] == ["x", "y"]


@pytest.mark.parametrize(("other", "recall"), [("", 0.5), ("NaN", 0.5), ("broken", 1)])
def test_an_empty_score_keeps_its_rows_other_metrics(tmp_path, other, recall):
    table = f"question,judge,model,score,context_recall\n1,j,m,0.5,1\n2,j,m,{other},0\n"
    imported(tmp_path, table, "--scale", "0:1")
    (criterion,) = result("report", tmp_path / "run")["criteria"]
    assert criterion["standings"][0]["peer_score"]["value"] == recall


def test_an_object_is_refused_with_the_paths_that_would_work(tmp_path):
    rows = [{"question": 1, "model": {"id": "m", "size": 7}, "answer": "Yes."}]
    assert "model.id, model.size" in refusal(tmp_path, rows, name="a.jsonl")
    imported(tmp_path, rows, "--map", "model=model.id", name="a.jsonl")
    assert events(tmp_path / "run", "AnswerGiven")[0]["model"] == "m"
    with pytest.raises(BadInput, match=r"question\.stem"):
        question_events(saved(tmp_path, [{"question": {"stem": "Who?"}}], "q.jsonl"))


def test_battles_without_a_winner_get_a_mapping_for_battles(tmp_path):
    assert "Try --map winner=COLUMN" in refusal(tmp_path, "model_a,model_b,outcome\nx,y,tie\n")


def harness(tmp_path, *options, **more):
    line = {
        "doc_id": 0,
        "doc": {"topic": "sums"},
        "target": "2",
        "arguments": [["1+1?", {"until": []}]],
        "resps": [["two"]],
        "metrics": ["acc", "acc_norm"],
        "acc": 0,
        "acc_norm": 1,
    }
    return imported(tmp_path, [line | more], "--set", "model=m", *options, name="samples.jsonl")


@pytest.mark.parametrize(("metric", "score"), [("acc_norm", 1), ("acc", 0)])
def test_a_mapping_picks_a_metric_and_a_key_of_the_tools_own(tmp_path, metric, score):
    found = harness(tmp_path, "--map", f"score={metric}", "--map", "category=doc.topic")
    assert (scores(tmp_path), found["warnings"]) == ([score], [])
    assert events(tmp_path / "run", "QuestionAsked")[0]["category"] == "sums"


@pytest.mark.parametrize("target", [["2", "two"], "['2', 'two']"])
def test_the_harness_keeps_every_target_and_names_its_other_metrics(tmp_path, target):
    (warning,) = harness(tmp_path, target=target)["warnings"]
    assert "the score is acc," in warning and "--map score=acc_norm" in warning
    assert events(tmp_path / "run", "QuestionAsked")[0]["reference"] == "One of: 2 | two"


def test_inspects_score_is_never_just_the_first_key(tmp_path):
    graded = {"match": {"value": {"refused": 0, "right": 1}}}
    log = header() | {"samples": [sample(1, scores=graded, metadata={"topic": "sums"})]}
    message = refusal(tmp_path, json.dumps(log), name="log.json")
    assert "refused, right" in message and "--map score=" in message
    options = "--map", "score=right", "--map", "category=metadata.topic"
    imported(tmp_path, json.dumps(log), *options, name="log.json")
    assert scores(tmp_path) == [1]
    assert events(tmp_path / "run", "QuestionAsked")[0]["category"] == "sums"


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind."}],
        [{"type": "text", "text": "Be brief.\n\nBe kind.", "cache_control": {"type": "ephemeral"}}],
        [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}, {"text": "Be kind."}],
    ],
)
def test_a_system_prompt_in_blocks_is_their_text(tmp_path, blocks):
    own = '[{"text": "Be brief.", "priority": 1}]'
    rows = [{"text": f"Why {n}?", "system": each} for n, each in enumerate((blocks, own, None))]
    asked = question_events(saved(tmp_path, rows, name="questions.jsonl"))
    assert [each.system for each in asked] == ["Be brief.\n\nBe kind.", own, None]
