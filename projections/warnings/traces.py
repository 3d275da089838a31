"""What the answers' traces hold that bears on whether their judges saw enough."""

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.old_traces import LEFT_OUT, MEDIA
from peerjury.projections.tables import Tables

_OLD_REQUEST = r'"role"\s*:\s*"(system|developer|user|human)"'


def with_unseen_media(tables: Tables) -> pa.Table:
    """Return the ids of the answers that hold media without its bytes, or whose question does."""
    ids = ["question", "model", "trial"]
    answers = tables.read("answers", [*ids, "text", "messages", "old_trace"])
    questions = tables.read("questions", ["question", "messages", "attachments"])
    listed = questions["attachments"].combine_chunks()
    lacking = pc.list_parent_indices(listed).filter(listed.flatten().field("sha256").is_null())
    pictured = questions["question"].take(pa.concat_arrays([lacking, _rows_with_media(questions)]))
    old = pc.and_(answers["old_trace"], pc.match_substring_regex(answers["text"], MEDIA))
    old = pc.or_(old, pc.match_substring(answers["text"], LEFT_OUT))
    found = answers.filter(pc.or_(old, pc.is_in(answers["question"], pictured.combine_chunks())))
    return pa.concat_tables([found, answers.take(_rows_with_media(answers))]).select(ids)


def without_request(tables: Tables) -> set[str]:
    """Return the questions that have no text, nor a trace that holds a request."""
    asked = tables.read("questions", ["question", "text"]).drop_null()
    answers = tables.read("answers", ["question", "text", "messages"])
    messages = answers["messages"].combine_chunks()
    asks = pc.is_in(messages.flatten().field("role"), pa.array(["system", "user"]))
    traced = set(pc.list_parent_indices(messages).filter(asks).to_pylist())
    bare = pc.indices_nonzero(pc.invert(pc.match_substring_regex(answers["text"], _OLD_REQUEST)))
    questions = answers["question"].to_pylist()
    unasked = {questions[row] for row in bare.to_pylist() if row not in traced}
    return unasked - set(asked["question"].to_pylist())


def _rows_with_media(table: pa.Table) -> pa.Array:
    messages = table["messages"].combine_chunks()
    parts = messages.flatten().field("parts")
    attached = parts.flatten().field("attachment")
    unstored = pc.and_(attached.is_valid(), pc.struct_field(attached, "sha256").is_null())
    owners = pc.list_parent_indices(parts).filter(unstored)
    return pc.list_parent_indices(messages).take(owners)
