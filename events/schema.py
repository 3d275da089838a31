"""The events: what was asked, said and spent. None holds a figure that can be derived."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args

from peerjury.events.base import Fact
from peerjury.events.claims import Claim
from peerjury.events.messages.types import Attachment, Message, Tool

FORMAT = 3
"""Rises when an earlier release would misread a log. `upgrades.py` reads the earlier ones."""

Kind = Literal["tournament", "audit", "jury", "import"]
Role = Literal["peer", "juror", "arbiter", "person"]
Mode = Literal["blind", "named", "fixed"]
Winner = Literal["first", "second", "tie", "both_bad"]
IdentityStatus = Literal["matched", "substituted", "unresolved"]
StopReason = Literal[
    "complete", "settled", "budget", "credit", "unavailable", "failed", "interrupted", "waiting"
]

DEFAULT_SCALES: Mapping[Kind, tuple[float, float]] = {
    "tournament": (1.0, 10.0),
    "import": (1.0, 10.0),
    "audit": (0.0, 100.0),
    "jury": (0.0, 100.0),
}


class StoredWarning(Fact):
    """A warning about the files or the plan that no other event implies."""

    text: str
    blocks: bool = False
    """No gate passes on this run."""


class RunStarted(Fact):
    """The first event of every log. The plan names key variables, never keys."""

    type: Literal["RunStarted"] = "RunStarted"
    format: int
    version: str
    kind: Kind
    date: str
    seed: int
    scale: tuple[float, float]
    plan: dict[str, Any]
    templates: dict[str, str]
    masking: int = 1
    """The version of the masking rules. Like the templates, it decides what prompts hold."""
    warnings: tuple[StoredWarning, ...] = ()


class RunResumed(Fact):
    """The run carried on, under a plan that is the same or extends the last one."""

    type: Literal["RunResumed"] = "RunResumed"
    format: int = FORMAT
    """That of the events from here on, which may be newer than the one the run began in."""
    version: str
    kind: Kind | None = None
    scale: tuple[float, float] | None = None
    """With `kind`, set where a later import tells what the first one left open."""
    plan: dict[str, Any]
    templates: dict[str, str]
    masking: int = 1
    reopened: tuple[str, ...] = ()
    """Failed work that is pending again, so that it may have another outcome."""
    warnings: tuple[StoredWarning, ...] = ()


class ExperimentStarted(Fact):
    """The run was put before arbiters, under a plan of their own."""

    type: Literal["ExperimentStarted"] = "ExperimentStarted"
    format: int = FORMAT
    experiment: str
    version: str
    date: str
    plan: dict[str, Any]
    templates: dict[str, str]
    masking: int = 1
    reopened: tuple[str, ...] = ()


class TableImported(Fact):
    """The events that follow came from a file made elsewhere."""

    type: Literal["TableImported"] = "TableImported"
    name: str
    sha256: str
    kind: str
    rows: int | None = None
    role: Role | None = None
    scale: tuple[float, float] | None = None
    simulated: bool = False
    mapping: str | None = None
    """The `--map` and `--set` that it was read with, as JSON."""
    warnings: tuple[StoredWarning, ...] = ()
    """Those of the whole import, on its first file."""


class Outcome(Fact):
    """An event that can settle a piece of work. Imported facts have no work id."""

    work_id: str | None = None


class Cell(Fact):
    """A further column of a question's row."""

    name: str
    value: str
    hidden: bool = False
    """It is kept for slicing results, and no template or contestant is given it."""


class QuestionAsked(Outcome):
    """A question entered the run; `index` is its place in the planned order.

    `text` is always the question as one reads it, with any options. `conversation.py` has the rest.
    """

    type: Literal["QuestionAsked"] = "QuestionAsked"
    question: str
    text: str | None = None
    asker: str | None = None
    category: str | None = None
    reference: str | None = None
    index: int | None = None
    messages: tuple[Message, ...] = ()
    """A conversation to continue, which ends with the user or with a tool's result."""
    tools: tuple[Tool, ...] = ()
    turns: tuple[str, ...] = ()
    """The user's turns, each answered in order."""
    earlier_references: tuple[str, ...] = ()
    """For the turns before the last, which has `reference`."""
    system: str | None = None
    """Every contestant is sent it, and judges see it."""
    context: str | None = None
    rubric: str | None = None
    attachments: tuple[Attachment, ...] = ()
    """The images and PDFs of its own columns. `messages` may hold more."""
    user_scenario: str | None = None
    """What a simulated user wants. Judges see it, and contestants never do."""
    metadata: tuple[Cell, ...] = ()
    """The further columns that the plan names, and those that could serve as slices."""

    @property
    def columns(self) -> dict[str, str]:
        """The metadata that templates and functions are given."""
        return {cell.name: cell.value for cell in self.metadata if not cell.hidden}


class Source(Fact):
    """One search result."""

    title: str
    url: str
    text: str
    published: str | None = None


class EvidenceGathered(Outcome):
    """A search was made for a question, or for an audit's target."""

    type: Literal["EvidenceGathered"] = "EvidenceGathered"
    question: str
    service: str
    query: str
    date: str
    sources: tuple[Source, ...] = ()


class TurnAnswered(Outcome):
    """A model replied to a turn before the last. The last one's reply makes the `AnswerGiven`."""

    type: Literal["TurnAnswered"] = "TurnAnswered"
    question: str
    model: str
    trial: int = 0
    turn: int
    """From 1. With a simulated user, the turns of both sides are counted."""
    text: str
    truncated: bool = False
    user: str | None = None
    """The simulated user who said this to `model`. None where `model` spoke."""
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    context: str | None = None
    """These three are as in an answer, and are kept only with a simulated user."""


class Origin(Fact):
    """Where an answer, or the failure to give one, was taken from. This run made no call for it."""

    source: str
    """The name of the table or run."""
    sha256: str
    """The table's hash, or that of the run's line."""
    line: int | None = None
    """In the run's log."""
    question: str | None = None
    """The question's id there, where it was another."""
    version: str | None = None
    contestant: str | None = None
    """A hash of the settings that it was given under, where a run generated it."""
    files: dict[str, str] | None = None
    """With a function's first reused answer, the fingerprints of the files that it had used."""
    simulated: bool = False


class AnswerId(NamedTuple):
    """Identifies an answer. A score names one by its ballot's question and its own `Mark`."""

    question: str
    model: str
    trial: int = 0


class AnswerGiven(Outcome):
    """A model answered. In an audit, `question` is the target and `model` the evaluator.

    A call's latency and cost are in its `CallRecorded`; the two fields here serve imports.
    """

    type: Literal["AnswerGiven"] = "AnswerGiven"
    question: str
    model: str
    trial: int = 0
    """From 0. Each trial is a separate attempt by the model at the question."""
    text: str
    earlier: tuple[str, ...] = ()
    """For a question with turns, the replies before `text`, which is the last."""
    thinking: str | None = None
    """What opened the text of a reused answer. For any other it is in the call's reply."""
    messages: tuple[Message, ...] = ()
    """The trace, where the answer is more than one text. `text` is then its final words."""
    tools: tuple[Tool, ...] = ()
    """Those on offer in the trace."""
    context: str | None = None
    """What the contestant itself retrieved. Judges see it with this answer alone."""
    old_trace: bool = False
    """Set only by an upgrade: `text` is a chat's JSON, which `old_traces.py` lays out."""
    truncated: bool = False
    latency_s: float | None = None
    cost_usd: float | None = None
    cited: str | None = None
    claims: tuple[Claim, ...] = ()
    role: Role | None = None
    experiment: str | None = None
    round: int | None = None
    origin: Origin | None = None
    source_span: str | None = None
    """For an answer from a tracing tool, its ids there, as TRACE/SPAN."""

    @property
    def id(self) -> AnswerId:
        """The question, model and trial that identify this answer."""
        return AnswerId(self.question, self.model, self.trial)


class CheckRun(Outcome):
    """A Python check was run on an answer. Built-in checks are rules, and have no event."""

    type: Literal["CheckRun"] = "CheckRun"
    question: str
    model: str
    trial: int = 0
    check: str
    passed: bool | None = None
    """None where the function crashed, or returned something that is no verdict."""
    reason: str | None = None


class Criterion(Fact):
    """A named part of a score, or a named weight."""

    name: str
    value: float


class Mark(Fact):
    """What a judge said of one answer. Without a valid score it has none, never a zero."""

    model: str
    trial: int = 0
    score: float | None = None
    rejected: str | None = None
    """A score as it was given, where it was unreadable or off the scale."""
    position: int | None = None
    """From 1; absent where the order shown is unknown."""
    reason: str | None = None
    flags: tuple[str, ...] = ()
    """The failure categories cited."""
    criteria: tuple[Criterion, ...] = ()
    masked: bool = False
    """The answer named its own author, and the judge saw that masked."""
    anchor: bool = False
    """The judge had scored this answer already, and saw it again beside a later one."""


class JudgmentCast(Outcome):
    """One ballot, in the order shown. A battle has two marks without scores, and a winner."""

    type: Literal["JudgmentCast"] = "JudgmentCast"
    question: str | None = None
    judge: str | None = None
    role: Role
    mode: Mode
    marks: tuple[Mark, ...]
    winner: Winner | None = None
    reason: str | None = None
    category: str | None = None
    """Only for a ballot without a question."""
    weights: tuple[Criterion, ...] = ()
    """The weights that an audit's evaluator says it used."""
    repeat: int = 0
    """From 0. The same judge was given the same answers again."""
    experiment: str | None = None
    round: int | None = None
    carried_from: str | None = None
    """The run from which a person's label followed its answer."""
    scale: tuple[float, float] | None = None
    """That of such a label, which may not be this run's."""


class ArgumentMade(Outcome):
    """An arbiter argued the side that it was assigned in a debate. This is no ruling."""

    type: Literal["ArgumentMade"] = "ArgumentMade"
    experiment: str
    question: str
    subjects: tuple[str, ...]
    """The authors of the disputed answers, or an audit's target."""
    trial: int = 0
    model: str
    round: int
    side: str
    text: str


ITEM_PREFIX = "item-"
"""Starts a sampled item's id, so that no spreadsheet takes one for a number."""
LABELLER = "labeller"
"""The name of a person who labels without giving one."""


class SampledItem(Fact):
    """One answer, or two in the order shown. A labeller is told only the `id`."""

    id: str
    question: str
    models: tuple[str, ...]
    trial: int = 0


class SampleDrawn(Fact):
    """These items were drawn at random for people, who are shown them in this order."""

    type: Literal["SampleDrawn"] = "SampleDrawn"
    items: tuple[SampledItem, ...]


class LabelWithdrawn(Fact):
    """A person undid their `JudgmentCast` with this `seq`, which then counts nowhere."""

    type: Literal["LabelWithdrawn"] = "LabelWithdrawn"
    label: int


class IdentityResolved(Fact):
    """A provider served `reported` when asked for `requested`. Written whenever that changes."""

    type: Literal["IdentityResolved"] = "IdentityResolved"
    model: str
    requested: str
    reported: str | None = None
    status: IdentityStatus


class PriceTier(Fact):
    """The rates for all of a call's tokens, if it has more than `above` input tokens."""

    above: int
    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None


class PriceInForce(Fact):
    """USD per million tokens, or per call for a search, with where and when it was read."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    call: float | None = None
    source: str
    date: str
    tiers: tuple[PriceTier, ...] = ()
    """In rising order. A `CallRecorded` has none: it holds the rates that applied to it."""

    def at(self, input_tokens: float) -> "PriceInForce":
        """Return the rates of a call with so many input tokens."""
        if not self.tiers:
            return self
        reached = [tier for tier in self.tiers if input_tokens > tier.above]
        rates = reached[-1].model_dump(exclude={"above"}) if reached else {}
        return self.model_copy(update={**rates, "tiers": ()})


SHADOW_STEP = "shadow"
"""The step of a call that the router made, unheard, to compare with the incumbent's answer."""


class CallRecorded(Fact):
    """One request to a provider, with its raw reply or its fault.

    Input tokens include cached ones and output tokens include reasoning; both are absent where
    the provider did not say. The prompt is kept as its hash, since the events rebuild it.
    """

    type: Literal["CallRecorded"] = "CallRecorded"
    work_id: str
    model: str
    step: str
    question: str | None = None
    experiment: str | None = None
    attempt: int
    prompt_sha256: str
    reply: str | None = None
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    """With `messages`, set where the reply is more than one text. `reply` is its transcript."""
    context: str | None = None
    """What a function returned beside its answer."""
    finish: Literal["stop", "length", "refusal"] | None = None
    served: str | None = None
    fault: str | None = None
    message: str | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    latency_s: float | None = None
    price: PriceInForce | None = None
    billed_usd: float | None = None
    """The charge, where the provider states it."""
    unconfirmed: bool = False
    """The call may have been billed, but no usage came back."""
    reserved_usd: float | None = None
    """What was set aside: kept for an unconfirmed call, and for one that cost more than that."""
    node: str | None = None
    batch: str | None = None
    """The batch that it went in. It then has a batch's price, and no latency."""
    files: dict[str, str] | None = None
    """For a function without a version, the fingerprints of files that the call first used."""
    simulated: bool = False


class BatchedCall(Fact):
    """A request in a batch: what its `CallRecorded` will say of it, and the most it can cost."""

    work_id: str
    step: str
    question: str | None = None
    experiment: str | None = None
    attempt: int
    prompt_sha256: str
    reserved_usd: float | None = None


class BatchIntended(Fact):
    """A batch is about to be created. `batch` is the run's own name for it, which it carries."""

    type: Literal["BatchIntended"] = "BatchIntended"
    batch: str
    model: str
    max_tokens: int
    price: PriceInForce | None = None
    calls: tuple[BatchedCall, ...]
    tokens: int | None = None
    """An estimate of its prompts' tokens, by which providers limit their queues."""


class BatchCreated(Fact):
    """The provider has the batch, under this id."""

    type: Literal["BatchCreated"] = "BatchCreated"
    batch: str
    id: str


class BatchEnded(Fact):
    """A batch has ended. Its requests without a `CallRecorded` are pending again."""

    type: Literal["BatchEnded"] = "BatchEnded"
    batch: str
    state: str
    message: str | None = None
    unconfirmed: bool = False
    """The user gave it up, so those requests may have been billed."""
    queue_full: bool = False
    """The provider's queue had no room for it."""


class BudgetReserved(Fact):
    """The most that the calls now in flight can cost. After a crash it counts as spent."""

    type: Literal["BudgetReserved"] = "BudgetReserved"
    usd: float


class WorkFailed(Outcome):
    """Work ended without a result. With `retry`, a later resume tries it again."""

    type: Literal["WorkFailed"] = "WorkFailed"
    model: str
    step: str
    question: str | None = None
    mode: Mode | None = None
    role: Role | None = None
    subjects: tuple[str, ...] = ()
    """The authors on a failed ballot, or the targets of a failed report."""
    trial: int = 0
    """That of the failed answer, or of the answers on a failed ballot."""
    repeat: int = 0
    experiment: str | None = None
    reason: str
    message: str
    retry: bool
    max_tokens: int | None = None
    """Where the output cap was the cause: only a higher one is worth another call."""
    origin: Origin | None = None
    source_span: str | None = None
    """As in `AnswerGiven`."""


class RunStopped(Fact):
    """A stretch of work ended in good order."""

    type: Literal["RunStopped"] = "RunStopped"
    reason: StopReason
    message: str | None = None
    settled: bool = False
    """With the reason `failed`: it was the plan's goal that ended the work."""


Event = (
    RunStarted
    | RunResumed
    | ExperimentStarted
    | TableImported
    | QuestionAsked
    | EvidenceGathered
    | TurnAnswered
    | AnswerGiven
    | CheckRun
    | JudgmentCast
    | ArgumentMade
    | SampleDrawn
    | LabelWithdrawn
    | IdentityResolved
    | CallRecorded
    | BatchIntended
    | BatchCreated
    | BatchEnded
    | BudgetReserved
    | WorkFailed
    | RunStopped
)

EVENT_TYPES: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}

Record = dict[str, Any]
"""An event as stored: plain JSON, for the paths where millions pass."""

LINE_KEYS = frozenset(("seq", "at", "more", "hash"))
"""What the log adds to each event's line."""

OPENINGS = ("RunStarted", "RunResumed", "ExperimentStarted")
"""The events that begin a stretch of work, each with the plan in force."""

_OUTCOMES = frozenset(name for name, kind in EVENT_TYPES.items() if issubclass(kind, Outcome))


def to_record(event: Event) -> Record:
    record = {"type": event.type, **event.model_dump(exclude_defaults=True)}
    if event.type in OPENINGS:
        record.setdefault("format", FORMAT)  # The one default that changes, so it is stored.
    return record


def from_record(record: Mapping[str, Any]) -> Event:
    """Rebuild an event, leaving out what the log added to its line."""
    return EVENT_TYPES[record["type"]].model_validate(record, extra="ignore")


def settled_work(record: Mapping[str, Any]) -> str | None:
    """Return the id of the work that this record settles for good, if any."""
    if record["type"] in _OUTCOMES and not record.get("retry"):
        return record.get("work_id")
    return None
