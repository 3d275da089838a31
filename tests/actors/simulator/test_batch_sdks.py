"""The providers' own SDKs create, list and collect batches from the simulator."""

import json

import pytest

from peerjury.events.plan.persona import Persona

ASKED = {"one": "Why is ice slippery?", "two": "Why is tar sticky?"}


def chat(text):
    return {"model": "ash", "max_tokens": 900, "messages": [{"role": "user", "content": text}]}


def strictly(kind, model):
    """An SDK builds its objects without checking them."""
    return kind.model_validate(model.model_dump(exclude_unset=True))


def test_openai(server):
    openai = pytest.importorskip("openai")
    route = "/v1/chat/completions"
    lines = [
        json.dumps({"custom_id": key, "method": "POST", "url": route, "body": chat(text)})
        for key, text in ASKED.items()
    ]
    server.batches.endings = ["completed", "expired"]
    with openai.OpenAI(api_key="none", base_url=f"{server.url}/v1") as client:
        file = client.files.create(file=("asked.jsonl", "\n".join(lines).encode()), purpose="batch")
        asked = {"input_file_id": file.id, "endpoint": route, "completion_window": "24h"}
        made = [client.batches.create(**asked).id for _ in range(2)]
        assert [batch.id for batch in client.batches.list(limit=1)] == made[::-1]
        whole, cut = (strictly(openai.types.Batch, client.batches.retrieve(each)) for each in made)
        results = list(map(json.loads, client.files.content(whole.output_file_id).iter_lines()))
        assert {result["custom_id"] for result in results} == set(ASKED)
        reply = openai.types.chat.ChatCompletion.model_validate(results[0]["response"]["body"])
        assert reply.choices[0].message.content
        assert client.files.content(cut.error_file_id).json()["error"]["code"] == "batch_expired"
        assert client.files.delete(file.id).deleted
    assert not server.batches.uploads


def test_anthropic(server):
    anthropic = pytest.importorskip("anthropic")
    requests = [{"custom_id": key, "params": chat(text)} for key, text in ASKED.items()]
    with anthropic.Anthropic(api_key="none", base_url=server.url) as client:
        batches = client.messages.batches
        made = [batches.create(requests=requests).id]
        server.personas["ash"] = Persona(latency_s=3600)
        made.append(batches.create(requests=requests).id)
        listed = [strictly(type(batch), batch) for batch in batches.list(limit=1)]
        assert [batch.id for batch in listed] == made[::-1]
        assert [batch.processing_status for batch in listed] == ["in_progress", "ended"]
        results = {each.custom_id: each.result for each in batches.results(made[0])}
    assert results.keys() == ASKED.keys()
    assert all(result.message.content[0].text for result in results.values())


def test_gemini(server):
    genai = pytest.importorskip("google.genai")
    requests = [{"contents": text, "metadata": {"key": key}} for key, text in ASKED.items()]
    with genai.Client(api_key="none", http_options={"base_url": server.url}) as client:
        made = [
            client.batches.create(model="ash", src=requests, config={"display_name": name})
            for name in ("first", "second")
        ]
        listed = client.batches.list(config={"page_size": 1})
        assert [batch.display_name for batch in listed] == ["second", "first"]
        batch = client.batches.get(name=made[0].name)
    assert batch.state.name == "JOB_STATE_SUCCEEDED"
    replies = {each.metadata["key"]: each.response.text for each in batch.dest.inlined_responses}
    assert replies.keys() == ASKED.keys()
    assert all(replies.values())
