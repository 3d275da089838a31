"""OpenTelemetry's and Langfuse's traces, and scores sent back as evaluation events."""

import base64
import json

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from openai import OpenAI, RateLimitError
from openinference.instrumentation.openai import OpenAIInstrumentor as OpenInference
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.evaluation_events import export_evaluations
from peerjury.app.running import run_plan
from peerjury.datasets.dataset import LeftOut
from peerjury.datasets.readers.datasets import read_dataset
from peerjury.events.errors import BadInput
from peerjury.events.messages.reading import stored_chat
from peerjury.plans.loading import load_rules
from peerjury.projections.cache import open_tables
from tests.support import data, juries, mock, records
from tests.support.imports import command, events, imported, refusal, result, saved
from tests.support.traces import batch, call, said, span

REAL = {
    "langfuse/microsoft-agent-2025-12-17.trace.json": ("Tokyo", ["get_weather"], "stormy"),
    "langfuse/openai-agents-2025-09-30.trace.json": ("Tokyo", ["get_weather"], "sunny"),
    "langfuse/langgraph-python-2025-08-22.trace.json": ("example", ["Web-Search"], "example.com"),
    "langfuse/pydantic-ai-tools-2025-12-04.trace.json": (
        "joke",
        [f"get_{kind}_suggestion" for kind in ("pun", "dad_joke", "one_liner")],
        "It has too many bugs!",
    ),
    "langfuse/google-adk-2025-08-28.trace.json": ("hi", ["say_hello"], "Hello Langfuse"),
    "otlp/tempo_export_with_batches.json": (
        "list all helm releases",
        ["helm_list_releases"],
        "kagent-crds",
    ),
}


def read(folder, *lines):
    return read_dataset(saved(folder, list(lines), "traces.jsonl"), "answers")


def only(dataset):
    (question,), (answer,) = dataset.questions.values(), dataset.answers
    return question, answer


def steps(answer):
    messages = stored_chat(answer).messages
    results = [part.tool_result.text for m in messages for part in m.parts if part.tool_result]
    return [each.name for message in messages for each in message.tool_calls], results


def judged(folder, items, **more):
    run_plan({**juries.plan(items=items), **more}, folder / "run", use_ray=False)
    return folder / "run"


@pytest.mark.parametrize("name", REAL)
def test_real_traces_give_their_request_their_calls_and_their_answer(name):
    asked, called, answered = REAL[name]
    question, answer = only(read_dataset(data(f"traces/{name}"), "answers"))
    calls, results = steps(answer)
    assert asked in question["text"] and answered in answer["text"]
    assert calls == called and len(results) == len(calls) and all(results)
    assert "critic" not in json.dumps(answer) and "function_result" not in json.dumps(answer)
    assert 1 < answer["latency_s"] < 8


def test_an_agents_total_cost_is_not_added_to_that_of_its_calls():
    _, answer = only(read_dataset(data(f"traces/{next(iter(REAL))}"), "answers"))
    assert answer["cost_usd"] == pytest.approx(0.00019125 + 0.000094)


def test_a_jury_judges_a_folder_blind_and_its_scores_go_back_to_their_spans(tmp_path):
    rules = {"checks": {"sunny": {"contains": "sunny"}}}
    run = judged(tmp_path, str(data("traces/langfuse")), rules=rules)
    ballots = [repr(each) for each in exact_prompts(run)]
    assert len(ballots) == 15 and any("stormy" in each for each in ballots)
    assert not any(name in each for each in ballots for name in ("gpt-", "gemini", "call_"))
    cells = [cell for each in records(run, "QuestionAsked") for cell in each["metadata"]]
    assert {"name": "topic", "value": "programming", "hidden": True} in cells

    for _ in range(2):  # The second replaces the first.
        command("export", run, "--format", "otlp", "--out", tmp_path / "out")
    (file,) = (tmp_path / "out").iterdir()
    found = parsed_events(json.loads(file.read_text()))
    stormy = found["8e419d3288419b5d944270505640e183", "b0913e7cd82d72b8"]
    casts = [each for each in records(run, "JudgmentCast") if each["question"].startswith("8e41")]
    assert len(found) == 5
    assert sorted(value for name, value, _ in stormy if name == "score") == sorted(
        each["marks"][0]["score"] for each in casts
    )
    assert ("sunny", 0, "fail") in stormy


def parsed_events(request):
    """OTLP JSON differs from protobuf's own only in its ids, which are hex."""
    for entry in request["resourceLogs"][0]["scopeLogs"][0]["logRecords"]:
        for key in entry.keys() & {"traceId", "spanId"}:
            entry[key] = base64.b64encode(bytes.fromhex(entry[key])).decode()
    found = {}
    for entry in (
        ParseDict(request, ExportLogsServiceRequest()).resource_logs[0].scope_logs[0].log_records
    ):
        assert entry.event_name == "gen_ai.evaluation.result"
        own = {each.key.removeprefix("gen_ai.evaluation."): each.value for each in entry.attributes}
        value = own["score.value"].double_value if "score.value" in own else None
        label = own["score.label"].string_value if "score.label" in own else None
        key = entry.trace_id.hex(), entry.span_id.hex()
        found.setdefault(key, []).append((own["name"].string_value, value, label))
    return found


def test_a_score_that_was_not_given_is_exported_with_no_value_and_no_trace(tmp_path):
    imported(tmp_path, "question,judge,model,score\nq,ann,bob,\nq,cyd,bob,7\n")
    done = command("export", tmp_path / "run", "--format", "otlp", "--out", tmp_path / "out")
    assert "2 of the events are tied to no trace" in done.stderr
    found = parsed_events(json.loads((tmp_path / "out/evaluations-0001.json").read_text()))
    assert found == {("", ""): [("score", None, None), ("score", 7, None)]}


def test_rules_for_an_export_are_laid_over_the_plans_and_their_names_checked(tmp_path):
    plan = saved(tmp_path, "rules: {exclude: {judges: [ann]}}", "plan.yaml")
    imported(tmp_path, "question,judge,model,score\nq,ann,bob,2\nq,cyd,bob,7\n", "--plan", plan)
    export = ("export", tmp_path / "run", "--format", "otlp", "--out", tmp_path / "out", "--rules")
    command(*export, saved(tmp_path, "rank_by: peer_score", "rules.yaml"))
    found = parsed_events(json.loads((tmp_path / "out/evaluations-0001.json").read_text()))
    assert found == {("", ""): [("score", 7, None)]}
    misspelt = saved(tmp_path, "exclude: {judges: [cid]}", "misspelt.yaml")
    with pytest.raises(BadInput, match="cid"):
        export_evaluations(open_tables(tmp_path / "run"), tmp_path / "out", load_rules(misspelt))


def run_agent(tracer):
    """Make one trace with a tool call, and one that ends in an outage."""
    wanted = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    calling = {"role": "assistant", "content": None, "tool_calls": [wanted]}
    first = mock.chat(choices=[{"index": 0, "message": calling, "finish_reason": "tool_calls"}])
    replies = iter([(200, first), (200, mock.chat("It is foggy.")), (429, mock.error("Slow down"))])
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Oslo?"}]
    with mock.Mock() as server, OpenAI(base_url=server.url, api_key="k", max_retries=0) as client:
        server.respond = lambda _: next(replies)
        create = client.chat.completions.create
        with tracer.start_as_current_span("agent", attributes={"app.tier": "gold"}):
            create(model="acme-7", messages=messages, tools=tools)
            messages += [calling, {"role": "tool", "tool_call_id": "c1", "content": "fog"}]
            create(model="acme-7", messages=messages, tools=tools)
        with pytest.raises(RateLimitError), tracer.start_as_current_span("agent"):
            create(model="acme-7", messages=messages[:2])
        server.shutdown()


@pytest.mark.parametrize("convention", ["openinference", "log records", "span attributes"])
def test_traces_that_the_real_sdk_wrote(convention, tmp_path, monkeypatch):
    from opentelemetry.instrumentation._semconv import _OpenTelemetrySemanticConventionStability
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    is_new = convention == "span attributes"
    capture = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    monkeypatch.setenv(capture, "span_only" if is_new else "true")
    monkeypatch.setenv(
        "OTEL_SEMCONV_STABILITY_OPT_IN", "gen_ai_latest_experimental" if is_new else ""
    )
    monkeypatch.setattr(_OpenTelemetrySemanticConventionStability, "_initialized", False)
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracing, logging = TracerProvider(), LoggerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    logging.add_log_record_processor(SimpleLogRecordProcessor(logs))
    instrumentor = OpenInference() if convention == "openinference" else OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=tracing, logger_provider=logging)
    try:
        run_agent(tracing.get_tracer("app"))
    finally:
        instrumentor.uninstrument()
    # A line for each span, with ids in base64.
    lines = [MessageToDict(encode_spans([each])) for each in spans.get_finished_spans()]
    dataset = read(tmp_path, *lines, MessageToDict(encode_logs(logs.get_finished_logs())))
    answer, failure = dataset.answers
    context = spans.get_finished_spans()[1].context
    assert answer["source_span"] == f"{context.trace_id:032x}/{context.span_id:016x}"
    assert (answer["text"], steps(answer)) == ("It is foggy.", (["weather"], ["fog"]))
    assert [each["text"] for each in dataset.questions.values()] == ["Oslo?"] * 2
    assert "app_tier" in dataset.metadata
    assert (failure["type"], failure["reason"]) == ("WorkFailed", "error")
    assert answer["model"] == failure["model"] == "acme-7"


def test_thinking_is_left_out_under_both_conventions(tmp_path):
    parts = [{"type": "reasoning", "content": "SECRET"}, {"type": "text", "content": "Because."}]
    old = {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": [{"type": "text", "text": "Why?"}],
        "gen_ai.completion.0.role": "thinking",
        "gen_ai.completion.0.content": "SECRET",
        "gen_ai.completion.1.content": "<think>SECRET</think>Because.",
    }
    root = span(3, 1, {"output.value": "<think>SECRET</think>Because."})
    new = call(1, reply=[{"role": "assistant", "parts": parts}])
    dataset = read(tmp_path, batch(new, span(2, 1, old), root, call(3, parent=1)))
    assert [each["text"] for each in dataset.answers] == ["Because."] * 3
    assert [each["text"] for each in dataset.questions.values()] == ["Why?"] * 3
    assert "SECRET" not in json.dumps(dataset.answers)


@pytest.mark.parametrize(
    ("spans", "reason"),
    [
        ([span(1, 1, error="KeyError: 'x'"), call(1, parent=1)], "exception"),
        ([span(1, 1), call(1, reply=None, parent=1, error="HTTP 503")], "error"),
        ([call(1, reply="It was cut o", error="Connection reset")], "error"),
        (
            [
                span(1, 1, error="RuntimeError: gave up"),
                call(1, 2, reply=None, parent=1, error="429"),
            ],
            "error",
        ),
        ([call(1, reply=[{"role": "assistant", "parts": []}])], "empty"),
        ([call(1, reply=None, fields={"llm.finish_reason": "content_filter"})], "refusal"),
        ([span(1, 1), call(1, 2, reply=None, parent=1, error="429"), call(1, 3, parent=1)], None),
        ([span(1, 1), span(1, 2, parent=1, error="no file"), call(1, 3, parent=1)], None),
    ],
)
def test_a_trace_that_ended_in_an_error_is_a_failure(spans, reason, tmp_path):
    _, outcome = only(read(tmp_path, batch(*spans)))
    assert outcome.get("reason") == reason
    assert outcome.get("text") == (None if reason else "Because.")


def test_traces_that_cannot_be_understood_are_counted_or_refused(tmp_path):
    bad = [
        span(2, 1, {"http.method": "GET"}, error="500"),
        call(3, ask=None, reply=None),
        call(4, reply=None),
        call(5, fields={"gen_ai.output.messages": '[{"role": "assistant", "par'}),
        call(6, reply={"odd": "shape"}),
    ]
    found = imported(tmp_path, [batch(call(1), *bad)], name="t.json")
    assert found["files"][0]["left_out"] == {
        "no_model_call": 1,
        "no_content": 2,
        "unknown_trace": 2,
    }
    assert found["added"]["answers"] == 1 and not found["added"]["failed_answers"]
    assert "content capture" in refusal(tmp_path, [batch(bad[1])], name="t.json")
    assert "line 2 is not a trace" in refusal(tmp_path, [batch(call(1)), {"a": 1}], name="t.json")


def test_a_model_that_a_tool_calls_does_not_give_the_answer(tmp_path):
    tool = span(1, 3, {"gen_ai.operation.name": "execute_tool"}, parent=2)
    priced = {"gen_ai.usage.cost": "0.25"}
    inner = call(1, 4, "Look it up.", "Found.", parent=3, fields=priced)
    _, answer = only(read(tmp_path, batch(call(1, fields=priced), tool, inner)))
    assert (answer["text"], answer["cost_usd"]) == ("Because.", 0.5)
    assert "cost_usd" not in only(read(tmp_path, batch(call(1), tool, inner)))[1]


def test_earlier_turns_are_part_of_the_question(tmp_path):
    history = [said("user", "Hi."), said("assistant", "Hello."), said("user", "Why?")]
    question, _ = only(read(tmp_path, batch(call(1, ask=history))))
    assert [each["role"] for each in question["messages"]] == ["user", "assistant", "user"]


def test_metadata_cannot_take_one_of_our_columns_or_name_a_user(tmp_path):
    own = {"metadata": {"answer": "x", "reference": "y", "user_id": "ann"}, "user.email": "a@b.c"}
    question, answer = only(read(tmp_path, batch(call(1, fields=own))))
    names = {cell["name"] for cell in question["metadata"]}
    assert names == {"trace_answer", "trace_reference", "trace_name"}
    assert answer["text"] == "Because." and "reference" not in question


def test_one_trace_may_lie_in_several_files_of_a_folder(tmp_path):
    (folder := tmp_path / "spans").mkdir()
    saved(folder, [batch(call(1, parent=1), call(2))], "a.json")
    saved(folder, [batch(span(1, 1, error="KeyError: 'x'"), call(2))], "b.json")
    added = result("import", folder, "--out", tmp_path / "run")["added"]
    assert (added["answers"], added["failed_answers"]) == (1, 1)


def test_two_systems_traces_meet_on_the_same_requests_in_a_tournament(tmp_path):
    files = []
    for start, model in ((10, "old"), (20, "new")):
        spans = [call(start + n, ask=f"Why {n}?", reply=f"For {start}.") for n in range(2)]
        path = saved(tmp_path, [batch(*spans)], f"{model}.json")
        files.append({"file": str(path), "set": {"model": "{file}"}})
    judge = {"name": "j", "model": "simulated/j", "roles": ["judge"]}
    plan = {"models": [judge], "tournament": {"answers": files, "modes": ["blind"]}}
    run_plan(plan, tmp_path / "run", use_ray=False)
    assert len(events(tmp_path / "run", "QuestionAsked")) == 2
    command("export", tmp_path / "run", "--format", "otlp", "--out", tmp_path / "out")
    found = parsed_events(json.loads((tmp_path / "out/evaluations-0001.json").read_text()))
    assert {int(trace, 16) for trace, _ in found} == {10, 11, 20, 21}


def test_langfuses_rows_of_observations_and_pages_of_traces(tmp_path):
    observation = {"id": "o", "traceId": "t1", "type": "GENERATION", "level": "DEFAULT"}
    observation |= {"startTime": "2026-01-01T00:00:00Z", "input": "Why?", "output": "42"}
    trace = {
        "id": "t2",
        "timestamp": "",
        "input": '"How?"',
        "output": "So.",
        "observations": ["o2"],
    }
    dataset = read(tmp_path, observation, {"data": [trace | {"totalCost": 0.5}], "meta": {}})
    assert [each["text"] for each in dataset.questions.values()] == ["Why?", "How?"]
    assert [(a["text"], a.get("cost_usd")) for a in dataset.answers] == [("42", None), ("So.", 0.5)]


def test_a_failure_under_an_alias_counts_against_its_snapshot(tmp_path):
    failed = [call(n, reply=None, error="429", model=m) for n, m in ((2, "acme-7"), (3, "acme"))]
    dataset = read(
        tmp_path, batch(call(1, model="acme-7-2026-01-01"), call(4, model="acme-x"), failed[0])
    )
    assert [each["model"] for each in dataset.answers][::2] == ["acme-7-2026-01-01"] * 2
    dataset = read(tmp_path, batch(call(4, model="acme-x"), failed[1]))
    assert [each["model"] for each in dataset.answers] == ["acme-x", "acme"]


def test_a_model_that_names_itself_in_a_trace_is_masked_for_jurors(tmp_path):
    trace = call(1, reply="I am GPT-4o, made by OpenAI. Because.", model="gpt-4o")
    run = judged(tmp_path, str(saved(tmp_path, [batch(trace)], "t.json")))
    ballots = [repr(each) for each in exact_prompts(run)]
    assert ballots and all("Because." in each and "GPT-4o" not in each for each in ballots)


def test_exported_tables_keep_the_tie_to_the_trace(tmp_path):
    imported(tmp_path, [batch(call(1), call(2, reply=None, error="429"))], name="t.json")
    command("export", tmp_path / "run", "--out", tmp_path / "tables")
    command("import", tmp_path / "tables", "--out", tmp_path / "again")
    outcomes = [each for each in events(tmp_path / "again") if "source_span" in each]
    assert sorted(each["type"] for each in outcomes) == ["AnswerGiven", "WorkFailed"]


@pytest.mark.parametrize(
    ("returned", "answer"),
    [
        ("I cannot say.", "I cannot say."),
        ("None", "Because."),
        ("Result(output='Because.')", "Because."),
        ({"status": "ok"}, "Because."),
    ],
)
def test_the_words_that_the_application_returned_are_the_answer(returned, answer, tmp_path):
    root = span(1, 1, {"output.value": returned})
    assert only(read(tmp_path, batch(root, call(1, parent=1))))[1]["text"] == answer


def test_metadata_can_give_the_question_and_the_model(tmp_path):
    spans = [call(n, fields={"case": "why", "app.build": f"v{n}"}) for n in (1, 2)]
    options = ("--map", "question=case", "--map", "model=app_build")
    imported(tmp_path, [batch(*spans)], *options, name="t.json")
    answers = events(tmp_path / "run", "AnswerGiven")
    assert [(each["question"], each["model"]) for each in answers] == [("why", "v1"), ("why", "v2")]


def test_an_earlier_step_does_not_pass_for_an_answer_that_was_not_recorded(tmp_path):
    unrecorded = {"ask": None, "reply": None}
    after = [call(1, 2, reply="Let me see."), call(1, 3, **unrecorded)]
    retried_inside = [call(2, 2), call(2, 3, **unrecorded, parent=2, error="429")]
    dataset = read(tmp_path, batch(*after, *retried_inside))
    assert only(dataset)[1]["text"] == "Because."
    assert dataset.left_out[LeftOut.NO_CONTENT] == 1
