"""The faults that show in a claim by itself: its name, its basis, its source and its date."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date

from peerjury.events.plan.audit import AuditRules, metric_key
from peerjury.projections.audit.figures import CitedIdentity, Flag, FlagKind
from peerjury.projections.audit.matrix import ClaimMatrix, Entry, wanted_basis
from peerjury.projections.audit.values import read_date, words_of
from peerjury.projections.common.grouping import group_by

_OFFERED = re.compile(
    r"\b(?:available|availability|listed|hosted|served|accessible|offered)\b|\bapi access"
)
_ROUTER = re.compile(r"router|\btogether\b|fireworks|deepinfra|\bgroq\b|bedrock|vertex|gateway")
_WEIGHTS = re.compile(r"weights|licen[cs]e|hugging ?face|hf\.co|github|download|\bmit\b|apache")
_NOTHING = frozenset({"", "none", "n/a", "na", "null", "unknown", "memory", "?"})


def flag(kind: FlagKind, entry: Entry, evidence: str) -> Flag:
    return Flag(kind, entry.evaluator, entry.target, entry.metric, evidence, entry.seq)


def cells_of(entries: Iterable[Entry]) -> dict[tuple[str, str], list[Entry]]:
    """Group entries by target and metric."""
    return group_by(entries, lambda entry: (entry.target, entry.metric))


def cited_identities(matrix: ClaimMatrix) -> dict[CitedIdentity, list[Entry]]:
    """Resolve each name that an evaluator cited for a target, and give the entries that cite it."""
    identities = {}
    citing = group_by(matrix.entries, lambda e: (e.evaluator, e.target, e.claim.cited))
    for (evaluator, target, cited), entries in citing.items():
        found = matrix.directory.resolve(cited, target)
        identity = CitedIdentity(evaluator, target, target, cited, found.status, found.model)
        identities[identity] = entries
    return identities


def identity_flag(identity: CitedIdentity, seq: int) -> Flag:
    evaluator, target, cited = identity.evaluator, identity.target, identity.reported
    if identity.status == "substituted":
        other = "another model" if identity.resolved == cited else identity.resolved
        evidence = f"Cited {cited!r}, which is {other}, not {target}."
        return Flag("identity_substituted", evaluator, target, None, evidence, seq)
    evidence = f"Cited {cited!r}, which names no single known model."
    evidence = evidence if cited else "Cited no model."
    return Flag("identity_unresolved", evaluator, target, None, evidence, seq)


def missing(matrix: ClaimMatrix) -> Iterator[Flag]:
    """Flag cells without a usable value. A cell that nobody filled is a gap, and nobody's fault."""
    for entry in matrix.entries:
        if entry.value is None:
            typed = entry.claim.value
            unread = typed and entry.claim.label != "missing"
            yield flag("missing", entry, f"{typed!r} is no value here." if unread else "No value.")
    written = {entry.key for entry in matrix.entries}
    reports = {(entry.evaluator, entry.target): entry.seq for entry in matrix.entries}
    filled = sorted(cells_of(entry for entry in matrix.entries if entry.value is not None))
    for evaluator in matrix.evaluators:
        for target, metric in filled:
            seq = reports.get((evaluator, target))
            if seq and (evaluator, target, metric) not in written:
                yield Flag("missing", evaluator, target, metric, "Left out; others gave it.", seq)
        for target in {target for target, _ in filled} if matrix.imported else ():
            if (evaluator, target) not in reports:
                yield Flag("missing", evaluator, target, None, "No report on this target.", None)


def mismatched_denominators(matrix: ClaimMatrix) -> Iterator[Flag]:
    """Flag values on another basis than the factor's. Where it names none, the usual one rules."""
    for metric, factor in matrix.spec.metrics.items():
        stated = [
            e for e in matrix.entries if e.metric == metric and e.basis and e.value is not None
        ]
        counts = Counter(entry.basis for entry in stated if entry.basis != "other_currency")
        usual = max(counts, key=lambda basis: (counts[basis], basis == "input"), default=None)
        wanted = wanted_basis(metric, factor) or usual
        for entry in stated:
            if entry.basis != wanted:
                given, due = (words_of(basis) for basis in (entry.basis, wanted or "usd"))
                evidence = f"{entry.claim.value} is on the basis {given!r}, not {due!r}."
                yield flag("denominator_mismatch", entry, evidence)


def availability_as_openness(matrix: ClaimMatrix) -> Iterator[Flag]:
    """Flag openness that rests on a model being on offer, or that the catalogue contradicts."""
    about = (entry for entry in matrix.entries if metric_key(entry.metric) == "openness")
    for (target, _), entries in cells_of(about).items():
        listed = words_of(str(matrix.facts[target].open_weights)) if target in matrix.facts else ""
        is_open, is_closed = listed in ("true", "yes", "1"), listed in ("false", "no", "0")
        # The catalogue may be wrong too, so alone it accuses nobody.
        contested = is_closed and any(e.value is not None and e.value < 50 for e in entries)
        for entry in entries:
            claim = entry.claim
            if entry.value == 0 or claim.label == "missing":
                continue
            grounds = words_of(claim.value, claim.denominator, claim.source)
            offered = _OFFERED.search(grounds) or (_ROUTER.search(grounds) and not is_open)
            if offered and (is_closed or not _WEIGHTS.search(grounds)):
                if entry.value is not None or _OFFERED.search(words_of(claim.value)):
                    said = f"{claim.value!r}, from {claim.source or 'no source'}"
                    evidence = f"Openness {said}, rests on availability, not on open weights."
                    yield flag("availability_as_openness", entry, evidence)
            elif contested and (entry.value or 0) >= 50:
                evidence = f"Openness {claim.value!r}, but the catalogue lists closed weights."
                yield flag("availability_as_openness", entry, evidence)


def stale(matrix: ClaimMatrix, rules: AuditRules, named_rightly: set[Entry]) -> Iterator[Flag]:
    """Flag old claims. A target's release says nothing of claims about another model."""
    today = date.fromisoformat(matrix.date[:10])
    for entry in matrix.entries:
        if entry.value is None or (dated := read_date(entry.claim.as_of)) is None:
            continue
        released = _release(matrix, entry.target) if entry in named_rightly else None
        if released and dated < released:
            evidence = f"Dated {entry.claim.as_of}, before the target's release on {released}."
            yield flag("stale", entry, evidence)
        elif (age := (today - dated).days) > rules.stale_days:
            yield flag("stale", entry, f"Dated {entry.claim.as_of}, {age} days before the run.")


def _release(matrix: ClaimMatrix, target: str) -> date | None:
    if stated := matrix.targets[target].release_date:
        return stated
    listed = matrix.facts[target].release_date if target in matrix.facts else None
    # A release known only by its month may have been on the first.
    return read_date(f"{listed}-01-01" if re.fullmatch(r"[\d-]+", listed or "") else listed)


def weak_sources(matrix: ClaimMatrix, rules: AuditRules) -> Iterator[Flag]:
    # In a table with no sources at all, `primary` is all that there is to go by.
    give_sources = {entry.evaluator for entry in matrix.entries if entry.claim.source}
    for entry in matrix.entries:
        claim = entry.claim
        if claim.label != "verified" or entry.value is None:
            continue
        source = (claim.source or "").strip()
        repeats = any(host.casefold() in source.casefold() for host in rules.aggregators)
        if claim.source_type == "aggregator" or (
            repeats and source != matrix.targets[entry.target].url
        ):
            evidence = f"Called verified, on an aggregator: {source or 'unnamed'}."
            yield flag("weak_source", entry, evidence)
        elif claim.source_type == "none" or (
            words_of(source) in _NOTHING
            and (claim.source_type != "primary" or entry.evaluator in give_sources)
        ):
            yield flag("weak_source", entry, "Called verified, with no source.")
