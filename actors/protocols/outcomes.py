"""From a recorded reply to the events that settle its work. The same after a crash as before."""

import hashlib
import json
from collections.abc import Sequence

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Work
from peerjury.events.ballots import BY_AN_ANSWER, is_caused_by_an_answer
from peerjury.events.schema import AnswerGiven, Event, TurnAnswered, WorkFailed
from peerjury.events.thinking import without_thinking

# Stored prompts are checked against their hashes, so these words are part of the log's format.
REMINDER = "\n\nYour last reply could not be read. Reply with only the JSON that is asked for."

_LEAST_SHARE = 0.25
"""Of the output, what a cut-off answer must have had for the cut to be its own doing."""
_STUB_TOKENS = 100
_ABOUT_WORK = (
    *("model", "step", "question", "trial"),
    *("mode", "role", "subjects", "repeat", "experiment"),
)


def fingerprint(prompt: Prompt) -> str:
    if prompt.is_plain:
        return hashlib.sha256(prompt.text.encode()).hexdigest()
    # No UTF-8 holds the byte FF, so a conversation cannot share its hash with a plain prompt.
    turns = json.dumps(prompt.contents)
    return hashlib.sha256(b"\xff" + turns.encode()).hexdigest()


def asked_again(prompt: Prompt) -> Prompt:
    return prompt if prompt.schema is None else prompt.ending_with(REMINDER)


def failure(
    work: Work, reason: str, message: str, *, retry: bool, max_tokens: int | None = None
) -> WorkFailed:
    if len(work.subjects) > 1 and work.role == "peer" and is_caused_by_an_answer(reason, message):
        message = f"{message.rstrip('.')}. {BY_AN_ANSWER}"
    about = {key: getattr(work, key) for key in _ABOUT_WORK}
    return WorkFailed(
        work_id=work.id, reason=reason, message=message, retry=retry, max_tokens=max_tokens, **about
    )


def outcome(
    protocol: EvaluationProtocol, work: Work, reply: Reply, *, max_tokens: int, last_chance: bool
) -> Sequence[Event]:
    """Return what the reply settles, or nothing if the model is to be asked once more."""
    if reply.finish == "refusal":
        return [failure(work, "refusal", "The model or its provider declined.", retry=False)]
    try:
        if not reply.text.strip():
            raise Unreadable("The reply was empty.")
        events = protocol.read(work, reply)
        answered = isinstance(events[0], AnswerGiven | TurnAnswered)
        if answered and _is_stub(reply, reply.max_tokens or max_tokens):
            raise Unreadable("Thinking left only the start of an answer.")
        return events
    except Unreadable as unreadable:
        if reply.finish == "length":
            if reply.max_tokens and reply.max_tokens < max_tokens:
                return []  # The cap was raised between the reply and its reading.
            # Asking again would pay for the same cut-off reply.
            message = (
                f"The output cap of {max_tokens} tokens ran out before a usable reply. "
                f"Raise max_tokens for {work.model} and run again."
            )
            return [failure(work, "output_cap", message, retry=True, max_tokens=max_tokens)]
        if last_chance:
            message = str(unreadable) or "The reply could not be read."
            return [failure(work, unreadable.reason, message, retry=False)]
        return []


def _is_stub(reply: Reply, max_tokens: int) -> bool:
    """Tell whether the cap went on thinking, so that the text is no measure of the model."""
    if reply.finish != "length":
        return False
    answer = without_thinking(reply.text)
    if reply.usage and reply.usage.reasoning:
        return reply.usage.reasoning > (1 - _LEAST_SHARE) * reply.usage.output
    if answer != reply.text:
        return len(answer) < _LEAST_SHARE * len(reply.text)
    # Some servers neither show thinking nor count it apart. Then only a gross gap gives it away.
    spent = reply.usage.output if reply.usage else max_tokens
    return approximate_tokens([answer]) < min(_STUB_TOKENS, spent / 10)
