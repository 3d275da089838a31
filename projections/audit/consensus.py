"""Which claims count, under the strict reading and as substituted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from peerjury.events.plan.audit import AuditRules
from peerjury.projections.audit import comparing, sourcing
from peerjury.projections.audit.comparing import value_of
from peerjury.projections.audit.figures import CitedIdentity, Flag, FlagKind
from peerjury.projections.audit.matrix import ClaimMatrix, Entry
from peerjury.projections.audit.sourcing import cells_of
from peerjury.projections.common.grouping import group_by

NOT_THE_METRIC: frozenset[FlagKind] = frozenset(
    {"missing", "denominator_mismatch", "availability_as_openness"}
)


@dataclass(frozen=True)
class Screening:
    """The claims of a matrix, sorted into those that count and those that are flagged."""

    identities: list[CitedIdentity]
    flags: list[Flag]
    kinds: Mapping[Entry, Sequence[FlagKind]]
    """The flags that touch each entry, its report's identity included."""
    counted: Mapping[str, set[Entry]]
    """For `strict` and for `as_substituted`."""


class _Marking:
    """Collects flags, and the entries that each one touches."""

    def __init__(self, matrix: ClaimMatrix, rules: AuditRules) -> None:
        self._rules = rules
        self._reports = group_by(matrix.entries, lambda entry: (entry.evaluator, entry.target))
        self.flags: list[Flag] = []
        self.kinds: dict[Entry, list[FlagKind]] = {entry: [] for entry in matrix.entries}

    def add(self, flags: Iterable[Flag], touched: Sequence[Entry] | None = None) -> None:
        for flag in flags:
            self.flags.append(flag)
            for entry in touched or self._reports.get((flag.evaluator, flag.target), ()):
                if flag.metric in (None, entry.metric) and flag.kind not in self.kinds[entry]:
                    self.kinds[entry].append(flag.kind)

    def without(self, kinds: Iterable[FlagKind], entries: Iterable[Entry]) -> list[Entry]:
        barred = frozenset(kinds)
        return [entry for entry in entries if barred.isdisjoint(self.kinds[entry])]

    def best(self, entries: Iterable[Entry]) -> list[Entry]:
        """Set flagged claims aside, unless they are all that their cell has."""
        kept = []
        for cell in cells_of(entries).values():
            for kind in sorted(self._rules.set_aside):
                cell = self.without([kind], cell) or cell
            kept += cell
        return kept


def screen(matrix: ClaimMatrix, rules: AuditRules) -> Screening:
    """Flag claims in an order that keeps one fault from causing another.

    What is not about the target or not the metric goes first, so that it neither becomes an
    outlier nor makes one of a sound claim.
    """
    marking = _Marking(matrix, rules)
    cited = sourcing.cited_identities(matrix)
    for identity, entries in cited.items():
        if identity.status != "matched":
            marking.add([sourcing.identity_flag(identity, entries[0].seq)], entries)
    named = marking.without(("identity_substituted", "identity_unresolved"), matrix.entries)
    marking.add(sourcing.mismatched_denominators(matrix))
    marking.add(sourcing.availability_as_openness(matrix))
    # "On a router" is no figure, but its fault has just been named.
    named_already = {
        (flag.evaluator, flag.target, flag.metric) for flag in marking.flags if flag.metric
    }
    marking.add(
        f
        for f in sourcing.missing(matrix)
        if (f.evaluator, f.target, f.metric) not in named_already
    )
    marking.add(sourcing.stale(matrix, rules, set(named)))
    marking.add(sourcing.weak_sources(matrix, rules))

    cited_instead: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for identity, entries in cited.items():
        if identity.status == "substituted" and identity.resolved:
            pair = identity.target, identity.resolved
            cited_instead[pair] += marking.without(NOT_THE_METRIC, entries)
    measured = marking.without(NOT_THE_METRIC, named)
    borrowed = list(comparing.borrowed_figures(matrix, measured, cited_instead, rules))
    marking.add(borrowed)
    # One borrowed figure may be a coincidence, so it is still tested; a borrowed report is not.
    elsewhere = {(flag.evaluator, flag.target) for flag in borrowed if flag.metric is None}
    measured = [entry for entry in measured if (entry.evaluator, entry.target) not in elsewhere]

    genuine = marking.without(["identity_substituted"], measured)
    compared = cells_of(marking.best(genuine))
    for cell, entries in cells_of(measured).items():
        valid = compared.get(cell, [])
        marking.add(comparing.outliers(valid, rules))
        # A claim that is already set aside can be an outlier too, but makes none.
        sound = [value_of(entry) for entry in marking.without(["outlier"], valid)]
        aside = (comparing.outlier(entry, sound, rules) for entry in entries if entry not in valid)
        marking.add(filter(None, aside))

    strict = set(marking.best(genuine))
    of_the_metric = marking.without(NOT_THE_METRIC, matrix.entries)
    swapped = {entry for entry in of_the_metric if "identity_substituted" in marking.kinds[entry]}
    counted = {"strict": strict, "as_substituted": strict | swapped}
    return Screening(list(cited), marking.flags, marking.kinds, counted)
