"""The one table of column names: what each kind of table needs, and what else it may be called."""

from collections.abc import Mapping
from typing import NamedTuple

from peerjury.datasets.tables.rows import EXPORT_MARK
from peerjury.events.plan.checks import REFERENCE_COLUMNS
from peerjury.events.schema import QuestionAsked

QUESTION_COLUMNS = {
    field: "question_text" if field == "text" else field
    for field in ("text", "asker", "category", "reference")
}
"""The column for each field of a question that any table may give."""
FURTHER_COLUMNS = tuple(
    field
    for field in QuestionAsked.model_fields
    if field not in ("type", "work_id", "question", "index", *QUESTION_COLUMNS)
)
"""A question's other fields, by their names. In a table of ballots these may be criteria."""
OWN_CONTEXT = "answer_context"
"""What a contestant retrieved for one answer. So is a `context` that differs between answers."""
EARLIER = "earlier"
"""The replies before the last one, for a question with turns."""
TRACE = "trace"
"""In an export, the messages of an answer whose cell has only its final words."""
SOURCE_SPAN = "source_span"
"""An answer's ids in a tracing tool, as TRACE/SPAN."""
TEXT_COLUMNS = ("text", "question_text", "question", "prompt", "problem", "questions")
REFERENCES = REFERENCE_COLUMNS
PASS_COLUMNS = ("pass", "passed", "success", "is_pass", "pass_fail")
EXPORT_COLUMNS = ("experiment", "round", "rejected", "weights", "scale")
"""These have a meaning in an export, and may be criteria in any other table."""
SHEET_COLUMNS = ("item", "instructions", "answer_a", "answer_b", "person")


class TableKind(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...]
    aliases: Mapping[str, tuple[str, ...]]
    """Other names that are read as a column's own, the preferred one first."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)


_OF_A_BALLOT = ("mode", "role", "reason", "trial", "simulated", "judge_lab")
_BALLOT_ALIASES = {"question": ("question_id", "prompt"), "judge": ("worker",)}

KINDS = {
    "scores": TableKind(
        ("question", "judge", "model", "score"),
        (
            *(*_OF_A_BALLOT, *QUESTION_COLUMNS.values(), "position", "failure_categories"),
            *("answer", "ballot", "repeat", "masked", "anchor", "model_lab", EXPORT_MARK),
        ),
        _BALLOT_ALIASES,
    ),
    "battles": TableKind(
        ("model_a", "model_b", "winner"),
        (
            *(*_OF_A_BALLOT, *QUESTION_COLUMNS.values(), "question", "judge"),
            *("trial_a", "trial_b", "model_a_lab", "model_b_lab"),
        ),
        {**_BALLOT_ALIASES, "model_a": ("left",), "model_b": ("right",)},
    ),
    "claims": TableKind(
        ("evaluator", "target", "cited", "metric", "value"),
        ("denominator", "source", "source_type", "label", "as_of"),
        {},
    ),
    "answers": TableKind(
        ("question", "model", "answer"),
        (
            *(*QUESTION_COLUMNS.values(), *FURTHER_COLUMNS, EARLIER, "trial", "repeat"),
            *("error", "failure", "truncated", "latency_s", "cost_usd", OWN_CONTEXT, SOURCE_SPAN),
        ),
        {"question": ("question_id",), "answer": ("messages",)},
    ),
    "questions": TableKind(
        ("question", "question_text"),
        ("asker", "category", "reference", "model", *FURTHER_COLUMNS),
        {},
    ),
    # A plan's `questions`, where `answer` is the reference and `question` may be the text.
    "prompts": TableKind(
        ("text",),
        ("id", "category", "reference", *FURTHER_COLUMNS),
        {
            "text": TEXT_COLUMNS,
            "id": ("question_id", "question"),
            "reference": REFERENCES,
            "messages": ("conversation", "conversations"),
            "system": ("system_prompt",),
        },
    ),
}
RESULT_KINDS = {kind: KINDS[kind] for kind in ("scores", "battles", "claims", "answers")}
"""The kinds that an import tells apart by their required columns."""

EXPECTED = dict.fromkeys(
    (
        *(name for kind in RESULT_KINDS.values() for name in kind.required),
        *(
            name
            for kind in RESULT_KINDS.values()
            for names in kind.aliases.values()
            for name in names
        ),
        *(*KINDS["scores"].optional, *KINDS["claims"].optional, *EXPORT_COLUMNS),
        *("event", "subjects", "sources", "latency_s", "cost_usd"),
    )
)
"""The names that a criterion cannot have in an export."""

REPLIES = (
    "response model_response model_answer model_output output completion prediction generation"
)
_TEXTS = "question_text question prompt input instruction query problem task"
_IDS = "question_id id uid task_id sample_id case_id item_id example_id custom_id"
GUESSES = {
    "question": f"{_IDS} {_TEXTS} case item",
    "question_text": _TEXTS,
    "text": f"text {_TEXTS}",
    "model": "model model_id model_name generator system agent provider candidate author bot",
    "answer": f"{REPLIES} answer reply traj trajectory trace messages turns content text",
    "judge": "judge judge_model grader annotator evaluator rater reviewer scorer worker",
    "score": "score reward rating grade mark",
    "model_a": "model_a left model_1 system_a first",
    "model_b": "model_b right model_2 system_b second",
    "winner": "winner preferred preference choice verdict",
}
"""What other tools call each column, the likeliest first. These are suggested, never applied."""


def is_criterion(column: str) -> bool:
    """Tell whether a column of this name may be a criterion in a table of scores."""
    return column not in (*KINDS["scores"].columns, "id", "index") and not column.endswith("_id")
