"""Tournaments on a real model. It is too small to judge well, so this proves the plumbing."""

import json
import os

import jsonschema
import pytest

from peerjury.actors.calls import Prompt
from tests.support import COMMAND, data, records
from tests.support.mock import SCHEMA, endpoint, send
from tests.support.real_models import llama, trial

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
