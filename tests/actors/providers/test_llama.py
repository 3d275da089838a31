"""Tournaments on a real model. It is too small to judge well, so this proves the plumbing."""

import json
import os

import jsonschema
import pytest

from peerjury.actors.calls import Prompt
from tests.support import COMMAND, data, engine, json_of, records
from tests.support.mock import SCHEMA, endpoint, send
from tests.support.real_models import llama, relay, trial

SERVER, MODEL = (os.environ.get(f"PEERJURY_LLAMA_{name}") for name in ("SERVER", "MODEL"))

pytestmark = pytest.mark.skipif(
    not (SERVER and MODEL),
    reason="set PEERJURY_LLAMA_SERVER and PEERJURY_LLAMA_MODEL, which .ci/llama prints",
)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with llama(SERVER, MODEL, log, "-a", "smol") as address:
        yield address


@pytest.mark.parametrize("provider", ["llamacpp", "openai"])
def test_the_schema_is_enforced(url, provider):
    model = endpoint(f"{provider}/smol", base_url=url, max_tokens=30, temperature=0)
    (reply,) = send(model, Prompt("Write a poem about the sea.", SCHEMA))
    jsonschema.validate(json.loads(reply.text), SCHEMA)


@pytest.mark.parametrize("provider", ["llamacpp", "anthropic"])
def test_the_cap_holds_and_a_prompt_too_long_is_rejected(url, provider):
    model = endpoint(f"{provider}/smol", base_url=url, max_tokens=5, temperature=0)
    capped, too_long = send(model, "Write a long story.", "word " * 5000)
    assert (capped.finish, capped.usage.output) == ("length", 5)
    assert too_long.fault.kind == "rejected"


def test_published_questions_through_a_kill_and_a_resume(url, tmp_path):
    settings = {"model": "llamacpp/smol", "max_tokens": 48}
    addresses, folder = dict.fromkeys(["first", "second"], url), tmp_path / "trial"
    path = data("formats/mgsm/mgsm_en.tsv")
    figures = trial(COMMAND, addresses, path, folder, count=2, settings=settings)
    assert figures["identities"] == ["matched"]
    # Even at temperature 0, it now and then copies the form instead of filling it in.
    assert figures["scores"] == 4 - figures["failed_ballots"] > 0
    assert figures["status"] in ((0, 3) if figures["failed_ballots"] else (0,))
    calls = records(folder / "run", "CallRecorded")
    assert all(call["input_tokens"] and 0 < call["output_tokens"] <= 48 for call in calls)


def test_mt_bench_second_turns_carry_the_models_own_first_answer(url, tmp_path):
    path, run = data("formats/mt-bench/question.jsonl"), tmp_path / "run"
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()[:2]]
    systems = {"llamacpp": "You are a poet.", "anthropic": "You are a pirate."}
    with relay(dict.fromkeys(systems, url)) as (address, received):
        models = [
            {"name": wire, "model": f"{wire}/smol", "base_url": f"{address}/{wire}/v1"}
            | {"system": system, "max_tokens": 16, "temperature": 0, "roles": ["answer"]}
            for wire, system in systems.items()
        ]
        models.append({"name": "judge", "model": "simulated/judge", "roles": ["judge"]})
        section = {"questions": str(path), "total_questions": 2, "modes": ["blind"]}
        engine.run({"models": models, "tournament": section}, run)
    sent = [
        [("system", body.get("system"))] * ("system" in body)
        + [(each["role"], each["content"]) for each in body["messages"]]
        for body in received
    ]
    answers = records(run, "AnswerGiven")
    assert (len(answers), len(sent)) == (4, 8)
    assert len({answer["earlier"][0] for answer in answers}) > 2
    for answer in answers:
        first, second = next(
            r["turns"] for r in rows if str(r["question_id"]) == answer["question"]
        )
        opening = [("system", systems[answer["model"]]), ("user", first)]
        assert opening in sent
        assert [*opening, ("assistant", *answer["earlier"]), ("user", second)] in sent


def test_one_line_grades_a_real_models_answers(url, tmp_path):
    rows = "text,reference\nWhat is 2 + 2?,4\nWhat is the capital of France?,Paris\n"
    (tmp_path / "q.csv").write_text(rows, "utf-8")
    line = "run", "q.csv", "--model", "openai/smol", "--out", "run", "--no-ray"
    env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
    report = json_of(*line, env=env, cwd=tmp_path)
    (graded,) = report["truth"]["references"]["models"]
    assert (report["ranked_by"], graded["answered"]) == ("accuracy", 2)
    assert report["standings"][0]["accuracy"]["value"] == graded["correct"] / 2
    assert all(call["output_tokens"] for call in records(tmp_path / "run", "CallRecorded"))
