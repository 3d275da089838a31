"""Questions that are conversations: `messages` to continue, or `turns` to answer in order."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from peerjury.datasets.importing.options import printed_list, with_columns, with_options
from peerjury.datasets.tables.cells import as_text
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable
from peerjury.events.base import Notice, storable
from peerjury.events.conversation import readable
from peerjury.events.media import MEDIA
from peerjury.events.schema import ChatMessage

CHAT_COLUMNS = ("messages", "turns")
_SHARED = ("system", "context", "rubric")
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai"), "assistant"),
}
_LIKE_MESSAGES = re.compile(r"""\s*\[\s*\{.*["']role["']\s*:.*\}\s*\]\s*""", re.S)
_SHAPES = {
    "messages": 'Write them as JSON: [{"role": "user", "content": "Hello"}].',
    "turns": 'Write them as JSON: ["Name a fruit.", "And another?"].',
}


class _Unusable(Exception):
    """Says what is wrong with a cell, and the remedy."""


@dataclass(frozen=True)
class _Conversation:
    messages: tuple[ChatMessage, ...] = ()
    turns: tuple[str, ...] = ()

    @property
    def said(self) -> Sequence[str]:
        return self.turns or [each.content for each in self.messages]

    def ending(self, last: str) -> "_Conversation":
        if self.turns:
            return replace(self, turns=(*self.turns[:-1], last))
        return replace(self, messages=(*self.messages[:-1], ChatMessage(role="user", content=last)))


def with_whole_questions(table: InputTable, text: str, notice: Notice) -> InputTable:
    """Check the conversations, and make the column `text` each question as one reads it.

    Options go under the user's last words.
    """
    texts = table.texts(text)
    found = _conversations(table, texts, notice)
    if any(name in table for name in CHAT_COLUMNS):
        table = with_columns(table, {}, without=CHAT_COLUMNS)
    if not found:
        return _without_private(with_options(table, text, notice), notice)
    last = [found[row].said[-1] if row in found else each for row, each in enumerate(texts)]
    table = with_columns(table, {text: last, **_references(table, found)})
    table = with_options(table, text, notice)
    texts = table.texts(text)
    chats = [_Conversation()] * len(table)
    for row, chat in found.items():
        chats[row] = chat = chat.ending(texts[row] or "")
        texts[row] = readable(chat.messages, chat.turns)
    changed = {
        text: texts,
        "messages": [as_json([each.model_dump() for each in chat.messages]) for chat in chats],
        "turns": [as_json(chat.turns) for chat in chats],
    }
    return _without_private(with_columns(table, changed), notice)


def as_json(values: Sequence[object]) -> str | None:
    return storable(json.dumps(values, ensure_ascii=False)) if values else None


def _conversations(
    table: InputTable, texts: Sequence[str | None], notice: Notice
) -> dict[int, _Conversation]:
    """Read each row's conversation. Where a row has a text or an answer too, that can stand."""
    found: dict[int, _Conversation] = {}
    left_out: list[str] = []
    unsent: set[str] = set()
    judged = "score" in table or "winner" in table
    for row, (text, *cells) in enumerate(zip(texts, *map(table.texts, CHAT_COLUMNS), strict=True)):
        given = {
            name: cell
            for name, cell in zip(CHAT_COLUMNS, cells, strict=True)
            if cell and cell.strip() not in ("", "[]")
        }
        text = (text or "").strip()
        if not given and _LIKE_MESSAGES.fullmatch(text) and EXPORT_MARK not in table:
            given, text = {"messages": text}, ""
        try:
            if given:
                found[row] = _conversation(given, text, unsent)
        except _Unusable as problem:
            # A question without its image is another question, unless it was judged already.
            pictured = not judged and any(re.search(MEDIA, cell) for cell in given.values())
            if pictured or (not text and "model" not in table):
                raise table.fault(row, str(problem)) from None
            left_out.append(f"{table.place(row)}: {problem}")
    if left_out:
        notice(f"{left_out[0]} Such conversations ({len(left_out):,} in all) are left out.")
    if unsent:
        names = ", ".join(repr(key[:40]) for key in sorted(unsent)[:20])
        notice(f"{table.path}: only a message's role and content are sent, and not {names}.")
    return found


def _conversation(cells: Mapping[str, str], text: str, unsent: set[str]) -> _Conversation:
    if len(cells) > 1:
        raise _Unusable("the row has both messages and turns. Keep one.")
    ((column, cell),) = cells.items()
    if (items := listed_in(cell)) is None:
        raise _Unusable(f"the {column} {cell.strip()[:60]!r} are not a list. {_SHAPES[column]}")
    if column == "turns":
        chat = _Conversation(turns=tuple(_turn(item, unsent) for item in items))
    else:
        said = (_message(item, unsent) for item in items)
        chat = _Conversation(tuple(m for m in said if m.content.strip() or m.role != "system"))
    if not chat.said or not all(each.strip() for each in chat.said):
        raise _Unusable(f"one of the {column} is empty. Fill it in, or remove it.")
    if chat.messages and (role := chat.messages[-1].role) != "user":
        raise _Unusable(
            f"the conversation ends with the {role}, so there is nothing to answer. It must end "
            "with the user; put a reply that you expect in `reference`."
        )
    same = (readable(chat.messages, chat.turns), *chat.said)
    if text and text.split() not in [each.split() for each in same]:
        raise _Unusable(f"the row has a text, and {column} that say something else. Keep one.")
    return chat


def listed_in(cell: str) -> list[object] | None:
    """Read a list from JSON, or as Python prints one, which is how pandas saves it in a CSV."""
    cell = cell.strip()
    try:
        try:
            value = json.loads(cell)
        except ValueError:
            value = printed_list(cell) or ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None


def _turn(item: object, unsent: set[str]) -> str:
    turn = _message(
        {"role": "user", **(item if isinstance(item, dict) else {"content": item})}, unsent
    )
    if turn.role != "user":
        raise _Unusable(f"turns are the user's, and one is the {turn.role}'s. Call them messages.")
    return turn.content


def _message(item: object, unsent: set[str]) -> ChatMessage:
    if not isinstance(item, dict):
        raise _Unusable(f"the message {item!r:.60} has no role. {_SHAPES['messages']}")
    fields = {str(key): value for key, value in item.items() if value not in (None, [])}
    role = fields.pop("role", None) or fields.pop("from", None)
    content = fields.pop("content", None) or fields.pop("value", "")
    if (word := str(role).strip().lower()) not in _ROLES:
        raise _Unusable(f"a message has the role {role!r:.40}. Use system, user or assistant.")
    if fields.keys() & {"tool_calls", "function_call", "images", "audio"}:
        content = fields
    unsent.update(fields)
    parts = content if isinstance(content, list) else [content]
    return ChatMessage(role=_ROLES[word], content="\n\n".join(map(_text, parts)))


def _text(part: object) -> str:
    if isinstance(part, dict) and part.get("type", "text") in ("text", "input_text", "output_text"):
        part = part.get("text") if part.get("text") is not None else part
    if not isinstance(part, str):
        raise _Unusable(
            f"a message holds {part!r:.60}, and only text can be sent. Write it as text, or "
            "remove the row."
        )
    return storable(part)


def _references(
    table: InputTable, found: Mapping[int, _Conversation]
) -> dict[str, list[str | None]]:
    """Part a list that has a reference for each turn. Otherwise a reference is the last turn's."""
    last, earlier = table.texts("reference"), table.texts("earlier_references")
    for row, chat in found.items() if EXPORT_MARK not in table else ():
        each = listed_in(last[row] or "") if chat.turns else None
        if each and len(each) == len(chat.turns):
            *before, last[row] = map(as_text, each)
            earlier[row] = as_json([text or "" for text in before])
    return {"reference": last, "earlier_references": earlier} if "reference" in table else {}


def _without_private(table: InputTable, notice: Notice) -> InputTable:
    """Leave out what differs between the answers to a question, since it is a contestant's own."""
    for column in _SHARED if "model" in table else ():
        if column not in table:
            continue
        given: dict[str | None, set[str]] = defaultdict(set)
        for question, cell in zip(table.texts("question"), table.texts(column), strict=True):
            given[question].add((cell or "").strip())
        if mixed := [question for question, cells in given.items() if len(cells) > 1]:
            notice(
                f"{table.path}: the answers to {mixed[0]!r:.60} differ in their {column}, so that "
                "column is taken for each model's own, and no judge sees it. To show it, give "
                "each answer a question id of its own."
            )
            table = with_columns(table, {}, without=[column])
    return table
