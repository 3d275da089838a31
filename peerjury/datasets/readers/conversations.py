"""Questions that are conversations: `messages` to continue, or `turns` to answer in order."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from peerjury.datasets.columns import OWN_CONTEXT
from peerjury.datasets.readers.attachments import Attacher, with_attachments
from peerjury.datasets.readers.options import with_options
from peerjury.datasets.tables.cells import as_text
from peerjury.datasets.tables.lists import listed_in
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable
from peerjury.events.base import Fact, Notice, storable
from peerjury.events.conversation import readable
from peerjury.events.messages.parts import Attach
from peerjury.events.messages.reading import UnknownShape, is_chat, read_chat, read_tools
from peerjury.events.messages.types import Message, Part

CHAT_COLUMNS = ("messages", "turns")
TOOL_COLUMNS = ("tools", "functions", "function")
_SENT_KEYS = ("role", "from", "type", "content", "value", "parts", "text")
_BLOCK_KEYS = {"type", "text", "cache_control", "cachePoint"}
_SHARED = ("system", "context", "rubric", "tools")
_LIKE_MESSAGES = re.compile(r"""\s*\[[\s[]*\{.*["']role["']\s*:.*\}[\s\]]*\]\s*""", re.S)
_SHAPES = {
    "messages": 'Write them as JSON: [{"role": "user", "content": "Hello"}].',
    "turns": 'Write them as JSON: ["Name a fruit.", "And another?"].',
}


class _Unusable(Exception):
    """A cell is no conversation to continue. A row that is not asked can do without it."""


@dataclass(frozen=True)
class _Conversation:
    messages: tuple[Message, ...] = ()
    turns: tuple[str, ...] = ()

    @property
    def said(self) -> Sequence[str]:
        return self.turns or [each.text for each in self.messages]

    def ending(self, words: str) -> "_Conversation":
        if self.turns:
            return replace(self, turns=(*self.turns[:-1], words))
        *earlier, last = self.messages
        if words != last.text:
            parts = (*(part for part in last.parts if part.text is None), Part(text=words))
            last = Message(role=last.role, parts=parts)
        return replace(self, messages=(*earlier, last))


def with_whole_questions(table: InputTable, text: str, notice: Notice) -> InputTable:
    """Check the conversations, and make the column `text` each question as one reads it.

    Options go under the user's last words.
    """
    # An import makes no call, so it takes a question even if its image is lost.
    attacher = Attacher(table, strict=table.named is not None)
    table = with_attachments(_with_tools(_with_system_text(table)), attacher)
    texts = table.texts(text)
    found = _conversations(table, texts, attacher, notice)
    attacher.report(notice)
    if any(name in table for name in CHAT_COLUMNS):
        table = table.without(*CHAT_COLUMNS)
    if not found:
        return _without_private(with_options(table, text, notice), notice)
    last = [found[row].said[-1] if row in found else each for row, each in enumerate(texts)]
    table = table.with_columns({text: last, **_references(table, found)})
    table = with_options(table, text, notice)
    texts = table.texts(text)
    chats = [_Conversation()] * len(table)
    for row, chat in found.items():
        chats[row] = chat = chat.ending(texts[row] or "")
        texts[row] = readable(chat.messages, chat.turns)
    changed = {
        text: texts,
        "messages": [_stored(chat.messages) for chat in chats],
        "turns": [as_json(chat.turns) for chat in chats],
    }
    return _without_private(table.with_columns(changed), notice)


def as_json(values: Sequence[object]) -> str | None:
    return storable(json.dumps(values, ensure_ascii=False)) if values else None


def _stored(facts: Sequence[Fact]) -> str | None:
    return as_json([each.model_dump(exclude_defaults=True) for each in facts])


def _with_system_text(table: InputTable) -> InputTable:
    """Anthropic and Bedrock write a system prompt as blocks. An older run asked their JSON."""
    if "system" not in table or (table.named and table.named.old_run):
        return table
    cells = table.texts("system")
    texts = {cell: _text_of_blocks(cell) for cell in set(cells) if cell}
    return table.with_columns({"system": [cell and texts[cell] for cell in cells]})


def _text_of_blocks(cell: str) -> str | None:
    items = listed_in(cell) if cell.lstrip().startswith("[") else None
    if not items or not all(isinstance(b, dict) and b and b.keys() <= _BLOCK_KEYS for b in items):
        return cell
    try:
        return read_chat({"system": items, "messages": []}).messages[0].text or None
    except UnknownShape:
        return cell


def _with_tools(table: InputTable) -> InputTable:
    """Make the column `tools` of one that lists JSON objects. Any other is the user's own."""
    for column in (name for name in TOOL_COLUMNS if name in table):
        listed = [listed_in(cell or "") or [] for cell in table.texts(column)]
        if not any(isinstance(item, dict) for items in listed for item in items):
            continue
        tools = []
        for row, items in enumerate(listed):
            try:
                tools.append(_stored(read_tools(items)))
            except UnknownShape as problem:
                raise table.fault(row, str(problem)) from None
        return table.without(column).with_columns({"tools": tools})
    return table


def _conversations(
    table: InputTable, texts: Sequence[str | None], attacher: Attacher, notice: Notice
) -> dict[int, _Conversation]:
    """Read each row's conversation, and refuse one that is not understood."""
    found: dict[int, _Conversation] = {}
    left_out: list[str] = []
    unsent: set[str] = set()
    exported, named = EXPORT_MARK in table, table.named
    for row, (text, *cells) in enumerate(zip(texts, *map(table.texts, CHAT_COLUMNS), strict=True)):
        given = {
            name: cell
            for name, cell in zip(CHAT_COLUMNS, cells, strict=True)
            if cell and cell.strip() not in ("", "[]")
        }
        text = (text or "").strip()
        if not given and not exported and _is_like_messages(text):
            given, text = {"messages": text}, ""
        try:
            if given:
                attach = partial(attacher.attach, row)
                found[row] = _conversation(given, "" if exported else text, unsent, attach)
        except (UnknownShape, _Unusable) as problem:
            # Its text alone is another question. An earlier release asked that, and must resume.
            is_asked = "model" not in table and (not text or (named and not named.old_run))
            if isinstance(problem, UnknownShape) or is_asked:
                raise table.fault(row, str(problem)) from None
            left_out.append(f"{table.place(row)}: {problem}")
    if left_out:
        notice(f"{left_out[0]} Such conversations ({len(left_out):,} in all) are left out.")
    if unsent:
        names = ", ".join(repr(key[:40]) for key in sorted(unsent)[:20])
        notice(f"{table.path}: only a message's role and content are sent, and not {names}.")
    return found


def _is_like_messages(text: str) -> bool:
    return text.startswith("[") and bool(_LIKE_MESSAGES.fullmatch(text) or is_chat(listed_in(text)))


def _conversation(
    cells: Mapping[str, str], text: str, unsent: set[str], attach: Attach
) -> _Conversation:
    if len(cells) > 1:
        raise _Unusable("the row has both messages and turns. Keep one.")
    ((column, cell),) = cells.items()
    if (items := listed_in(cell)) is None:
        raise _Unusable(f"the {column} {cell.strip()[:60]!r} are not a list. {_SHAPES[column]}")
    if column == "turns":
        chat = _Conversation(turns=tuple(map(_turn, items)))
        blank = not all(each.strip() for each in chat.turns)
    else:
        # BFCL has a list of messages for each turn.
        given = items[0] if len(items) == 1 and is_chat(items[0]) else items
        said = read_chat(given, attach).messages
        chat = _Conversation(tuple(m for m in said if m.role != "system" or not _is_blank(m)))
        blank = any(map(_is_blank, chat.messages))
    if blank or not chat.said:
        raise _Unusable(f"one of the {column} is empty. Fill it in, or remove it.")
    if chat.messages and (role := chat.messages[-1].role) not in ("user", "tool"):
        raise _Unusable(
            f"the conversation ends with the {role}, so there is nothing to answer. It must end "
            "with the user; put a reply that you expect in `reference`."
        )
    same = (readable(chat.messages, chat.turns), *chat.said)
    if text and text.split() not in [each.split() for each in same]:
        raise UnknownShape(f"the row has a text, and {column} that say something else. Keep one.")
    if all(each.is_text for each in chat.messages):
        fields = (pair for item in items if isinstance(item, dict) for pair in item.items())
        unsent.update(str(key) for key, value in fields if value and key not in _SENT_KEYS)
    return chat


def _is_blank(message: Message) -> bool:
    return message.is_text and not message.text.strip()


def _turn(item: object) -> str:
    if isinstance(item, str):
        return storable(item)
    said = read_chat([{"role": "user", **item}]).messages if isinstance(item, dict) else ()
    if len(said) != 1 or said[0].role != "user" or not said[0].is_text:
        raise UnknownShape(
            f"turns are the user's, and only text, but one is {item!r:.60}. Call them messages."
        )
    return said[0].text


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
    """What differs between a question's answers is a contestant's own. Only a context is kept."""
    for column in _SHARED if "model" in table else ():
        if column not in table:
            continue
        given: dict[str | None, set[str]] = defaultdict(set)
        for question, cell in zip(table.texts("question"), table.texts(column), strict=True):
            given[question].add((cell or "").strip())
        mixed = [question for question, cells in given.items() if len(cells) > 1]
        if mixed and column == "context" and OWN_CONTEXT not in table:
            table = table.with_columns({OWN_CONTEXT: table.texts(column)}, without=[column])
        elif mixed:
            notice(
                f"{table.path}: the answers to {mixed[0]!r:.60} differ in their {column}, so that "
                "column is taken for each model's own, and no judge sees it. To show it, give "
                "each answer a question id of its own."
            )
            table = table.without(column)
    return table
