"""From a recorded reply to the events that settle its work. The same after a crash as before."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.protocols.work import Protocol, Unreadable, Work
from peerjury.events.schema import Event, WorkFailed

# Stored prompts are checked against their hashes, so these words are part of the log's format.
_REMINDER = "\n\nYour last reply could not be read. Reply with only the JSON that is asked for."


def fingerprint(prompt: Prompt) -> str:
    return hashlib.sha256(prompt.text.encode()).hexdigest()


def asked_again(prompt: Prompt) -> Prompt:
    return prompt if prompt.schema is None else replace(prompt, text=prompt.text + _REMINDER)


def failure(
    work: Work, reason: str, message: str, *, retry: bool, max_tokens: int | None = None
) -> WorkFailed:
    return WorkFailed(
        work_id=work.id,
        model=work.model,
        step=work.step,
        question=work.question,
        mode=work.mode,
        role=work.role,
        subjects=work.subjects,
        repeat=work.repeat,
        experiment=work.experiment,
        reason=reason,
        message=message,
        retry=retry,
        max_tokens=max_tokens,
    )


def outcome(
    protocol: Protocol, work: Work, reply: Reply, *, max_tokens: int, last_chance: bool
) -> Sequence[Event]:
    """Return what the reply settles, or nothing if the model is to be asked once more."""
    if reply.finish == "refusal":
        return [failure(work, "refusal", "The model or its provider declined.", retry=False)]
    try:
        if not reply.text.strip():
            raise Unreadable("The reply was empty.")
        return protocol.read(work, reply)
    except Unreadable as unreadable:
        if reply.finish == "length":
            # Asking again would buy the same cut-off reply.
            message = (
                f"The output cap of {max_tokens} tokens ran out before a usable reply. "
                f"Raise max_tokens for {work.model} and run again."
            )
            return [failure(work, "output_cap", message, retry=True, max_tokens=max_tokens)]
        if last_chance:
            message = str(unreadable) or "The reply could not be read."
            return [failure(work, "unreadable", message, retry=False)]
        return []
