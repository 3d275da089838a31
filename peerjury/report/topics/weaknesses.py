"""What each system usually does wrong."""

from collections.abc import Iterator, Mapping, Sequence

from peerjury.projections.common.grouping import group_by
from peerjury.projections.ranking.weaknesses import Source, Weakness
from peerjury.report.cells import Bounded, Cell, Link, Span, answers_of
from peerjury.report.model import Detail, Fold, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import fault_key, fault_name, sentences

_Keys = Mapping[tuple[str, Source], str]

_MOST_ROWS = 500
_NOTE = "Shares are of a model's answers, with 95% intervals."
_FLAGS = "A judges' flag counts when at least half of an answer's judges gave it."
_DECIDED = "The jurors' flags stand on items that people decided, since a decision has no flags."


@topic
def weaknesses(sources: Sources) -> Iterator[Section]:
    report = sources.report
    own = group_by(report.weaknesses, lambda each: each.model)
    ranked = [own[row.model] for row in report.standings if row.model in own]
    flagged = any(each.source == "flag" for each in report.weaknesses)
    decided = flagged and report.reviewed_standings
    note = sentences(_NOTE, _FLAGS if flagged else "", _DECIDED if decided else "")
    every = [each for faults in ranked for each in faults]
    kinds = {(each.kind, each.source) for each in report.weaknesses}
    keys = {each: fault_key(*each, kinds) for each in kinds}
    lead = "What goes wrong most often. Choose a fault to read the answers that have it."
    if len(ranked) == 1:
        table = _every_fault(every, keys, note, None if sources.full else 5)
        yield Section("weaknesses", "Usual faults", lead, [table])
    elif ranked:
        rest = Fold("Every fault", [_every_fault(every, keys, "", None)], printed=sources.full)
        yield Section("weaknesses", "Usual faults", lead, [_commonest(ranked, keys, note), rest])


def _link(fault: Weakness, keys: _Keys) -> Link:
    key = keys[fault.kind, fault.source]
    return Link(fault_name(fault.kind, fault.source), answers_of(fault.model, fault=key))


def _commonest(ranked: Sequence[Sequence[Weakness]], keys: _Keys, note: str) -> Table:
    rows: list[list[Cell]] = []
    for faults in ranked:
        cells: list[Cell] = [faults[0].model]
        for each in faults[:2]:
            cells += [_link(each, keys), Bounded(each.share, ".0%")]
        rows.append(cells if faults[1:] else [*cells, "", ""])
    return Table(["Model", "Most often", "Share", "Next", "Share"], rows, note, printed=10).filled()


def _every_fault(faults: Sequence[Weakness], keys: _Keys, note: str, printed: int | None) -> Table:
    rows: list[list[Cell]] = [
        [
            each.model,
            _link(each, keys),
            f"{each.count:,} of {each.answers:,}",
            Bounded(each.share, ".0%"),
            Span.of(each.share),
        ]
        for each in faults[:_MOST_ROWS]
    ]
    columns = ["Model", "Fault", "Answers", "Share", Detail("95% interval")]
    return Table(columns, rows, note, len(faults) - len(rows), printed, axis="percent")
