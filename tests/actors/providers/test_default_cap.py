"""The default cap suits reasoning models, and gives way where a small model refuses it."""

import pytest

from tests.support.mock import Mock, chat, endpoint, error, send

SMALL_OUTPUT = "max_tokens is too large: {cap}. This model supports at most 4096 completion tokens."
SMALL_CONTEXT = (
    "This model's maximum context length is 4096 tokens. However, you requested 16400 tokens "
    "(16 in the messages, {cap} in the completion)."
)
LONG_PROMPT = (
    "This model's maximum context length is 128000 tokens. However, you requested 216384 tokens "
    "(200000 in the messages, {cap} in the completion)."
)


@pytest.mark.parametrize(
    ("words", "most", "settings", "caps", "faults"),
    [
        (SMALL_OUTPUT, 4096, {}, [16384, 8192, 4096], ["adapted", "adapted", None]),
        (SMALL_CONTEXT, 4000, {}, [16384, 2048, 2048], ["adapted", None, None]),
        (SMALL_OUTPUT, 4096, {"max_tokens": 16384}, [16384] * 3, ["denied"] * 3),
        (LONG_PROMPT, 0, {}, [16384] * 3, ["rejected"] * 3),
    ],
    ids=["small output", "small context", "the plan's own cap", "a long prompt"],
)
def test_only_a_refused_default_is_lowered(words, most, settings, caps, faults):
    def respond(sent):
        cap = sent.body["max_tokens"]
        return (400, error(words.format(cap=cap))) if cap > most else (200, chat())

    with Mock() as mock:
        mock.respond = respond
        replies = send(endpoint("openai/m", base_url=mock.url, **settings), "a", "b", "c")
        mock.shutdown()
    assert [sent.body["max_tokens"] for sent in mock.sent] == caps
    assert [reply.fault and reply.fault.kind for reply in replies] == faults
