"""An audit's events, read into claims about known targets and metrics."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow.compute as pc

from peerjury.events.claims import Claim
from peerjury.events.plan.audit import AuditSpec, Factor, KnownModel, Target, metric_key
from peerjury.events.plan.rules import Exclusions
from peerjury.projections.audit import values
from peerjury.projections.common.identity import Directory, spelling
from peerjury.projections.tables import Tables, written_answers

Row = dict[str, Any]

_SYNONYMS = {
    "humanityslastexam": "hle",
    "gpqadiamond": "gpqa",
    "contextwindow": "context",
    "contextlength": "context",
    "outputspeed": "speed",
    "throughput": "speed",
    "inputprice": "price",
    "priceinput": "price",
}


@dataclass(frozen=True, eq=False)
class Entry:
    """What an evaluator claims for one metric of one target."""

    evaluator: str
    target: str
    metric: str
    claim: Claim
    value: float | None
    basis: str | None
    """What the value is measured per, where the evaluator says."""
    seq: int

    @property
    def key(self) -> tuple[str, str, str]:
        return self.evaluator, self.target, self.metric


@dataclass
class Statement:
    """The total that an evaluator gives a target, and the weights that it says it used."""

    seq: int
    total: float | None = None
    weights: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ClaimMatrix:
    """Each evaluator has at most one entry for a cell. Entries are sorted, not in log order."""

    spec: AuditSpec
    date: str
    targets: Mapping[str, Target]
    facts: Mapping[str, KnownModel]
    directory: Directory
    evaluators: tuple[str, ...]
    selves: Mapping[str, str]
    """The target that each evaluator is, where it is one."""
    entries: tuple[Entry, ...]
    statements: Mapping[tuple[str, str], Statement]
    imported: bool
    """Whether the reports were made elsewhere, so that one that is absent was never written."""
    notes: tuple[str, ...]


def is_price(metric: str, factor: Factor) -> bool:
    return factor.better == "lower" and (
        bool(re.search("price|cost", metric.casefold())) or factor.denominator in values.PRICE_BASES
    )


def wanted_basis(metric: str, factor: Factor) -> str | None:
    if is_price(metric, factor):
        return values.price_basis(factor.denominator)
    return spelling(factor.denominator or "") or None


def read_claim(claim: Claim, metric: str, factor: Factor) -> tuple[float | None, str | None]:
    """Return a claim's number in the metric's own unit, and its basis, where it gives them."""
    if claim.label == "missing":
        return None, None
    wanted = wanted_basis(metric, factor)
    if is_price(metric, factor):
        return values.read_price(claim.value, claim.denominator, wanted)
    said = spelling(claim.denominator or "")
    basis = (wanted if wanted in said else said) if wanted and said else None
    if metric_key(metric) == "openness" and factor.anchor is None:
        return values.read_openness(claim.value), basis
    if factor.anchor is None:
        return values.read_percentage(claim.value, claim.denominator), basis
    return values.read_quantity(claim.value, claim.denominator, factor.anchor), basis


def metric_named(name: str, metrics: Iterable[str]) -> str | None:
    known = {metric_key(metric): metric for metric in metrics}
    key = metric_key(name)
    return known.get(key) or known.get(_SYNONYMS.get(key, ""))


def _reports(tables: Tables) -> list[Row]:
    answers = written_answers(tables, ["seq", "work_id", "cited", "claims"])
    return list(answers.filter(pc.greater(pc.list_value_length(answers["claims"]), 0)).to_pylist())


def _targets(spec: AuditSpec, written: Iterable[str]) -> tuple[dict[str, Target], dict[str, str]]:
    """Return the plan's targets with any others that were reported on, and each name's target."""
    targets = {target.id: target for target in spec.targets}
    known = directory_of(spec, targets.values())
    meant: dict[str, str] = {}
    added: dict[str, str] = {}
    # Ids come first, so that a bare name joins the id that it shortens.
    for name in sorted(set(written), key=lambda name: ("/" not in name, name)):
        model = known.find(name)
        if model not in targets:
            model = added.get(spelling(name)) or model or name
            targets.setdefault(model, Target(id=model))
            added.setdefault(spelling(name), model)
            added.setdefault(spelling(name.rpartition("/")[2]), model)
        meant[name] = model
    return targets, meant


def directory_of(spec: AuditSpec, targets: Iterable[Target]) -> Directory:
    return Directory(
        [(target.id, target.names) for target in targets],
        [(row.id, [row.name] if row.name else []) for row in spec.catalogue],
    )


def known_names(tables: Tables) -> tuple[set[str], set[str]]:
    """Return the evaluators, and every name of every target, which rules may exclude."""
    if not (reports := _reports(tables)):
        return set(), set()
    targets, meant = _targets(tables.plan.audit or AuditSpec(), (r["question"] for r in reports))
    names = {name for target in targets.values() for name in (target.id, *target.names)}
    return {report["model"] for report in reports}, names | set(meant)


def read_matrix(tables: Tables, exclude: Exclusions) -> ClaimMatrix | None:
    """Read the claims, or return None where the log is no audit."""
    reports = _reports(tables)
    if not reports and not (tables.kind == "audit" and tables.plan.audit):
        return None
    spec = tables.plan.audit or AuditSpec()
    targets, meant = _targets(spec, (report["question"] for report in reports))
    directory = directory_of(spec, targets.values())
    for name in (*exclude.models, *exclude.questions):
        targets.pop(meant.get(name) or directory.find(name) or name, None)
    reports = [
        {**report, "question": meant[report["question"]]}
        for report in reports
        if report["model"] not in exclude.judges and meant[report["question"]] in targets
    ]
    evaluators = tuple(sorted({report["model"] for report in reports}))
    statements = _stated_totals(tables, spec, directory)
    entries, unknown = _entries(reports, spec, statements)
    notes = []
    if unknown:
        notes.append(
            f"Claims for metrics outside the framework are left out: {', '.join(sorted(unknown))}."
        )
    if spec.targets and (others := set(targets) - {target.id for target in spec.targets}):
        notes.append(f"Ranked, though the plan does not list them: {', '.join(sorted(others))}.")
    rows = {row.id: row for row in spec.catalogue}
    return ClaimMatrix(
        spec=spec,
        date=tables.date,
        targets=targets,
        facts=_facts(rows, targets, directory_of(spec, ())),
        directory=directory,
        evaluators=evaluators,
        selves=_selves(tables, evaluators, directory, targets),
        entries=entries,
        statements=statements,
        imported=bool(reports) and not any(report["work_id"] for report in reports),
        notes=tuple(notes),
    )


def _facts(
    rows: Mapping[str, KnownModel], targets: Iterable[str], catalogue: Directory
) -> dict[str, KnownModel]:
    found = {target: catalogue.find(target) for target in targets}
    return {**rows, **{target: rows[row] for target, row in found.items() if row and row in rows}}


def _selves(
    tables: Tables, evaluators: Iterable[str], directory: Directory, targets: Mapping[str, Target]
) -> dict[str, str]:
    ids = {model.name: model.model for model in tables.plan.models}
    selves = {}
    for evaluator in evaluators:
        found = (directory.find(name) for name in (ids.get(evaluator, evaluator), evaluator))
        if target := next((model for model in found if model in targets), None):
            selves[evaluator] = target
    return selves


def _entries(
    reports: Iterable[Row], spec: AuditSpec, statements: dict[tuple[str, str], Statement]
) -> tuple[tuple[Entry, ...], set[str]]:
    metrics = spec.metrics
    unknown: set[str] = set()
    best: dict[tuple[str, str, str], Entry] = {}

    def fitness(entry: Entry) -> tuple[bool, bool]:
        wanted = wanted_basis(entry.metric, metrics[entry.metric])
        return entry.value is not None, entry.basis in (None, wanted or "input")

    for report in reports:
        evaluator, target, seq = report["model"], report["question"], report["seq"]
        for fields in report["claims"]:
            claim = Claim(**{**fields, "cited": fields["cited"] or report["cited"]})
            if (metric := metric_named(claim.metric, metrics)) is None:
                stated = statements.get((evaluator, target)) or Statement(seq)
                if _note_statement(claim, spec, stated):
                    statements[evaluator, target] = stated
                else:
                    unknown.add(claim.metric)
                continue
            value, basis = read_claim(claim, metric, metrics[metric])
            entry = Entry(evaluator, target, metric, claim, value, basis, seq)
            # A later row corrects an earlier one; but an output price listed beside the input
            # price mixes nothing, and must not displace it.
            if entry.key not in best or fitness(entry) >= fitness(best[entry.key]):
                best[entry.key] = entry
    return tuple(best[key] for key in sorted(best)), unknown


def _note_statement(claim: Claim, spec: AuditSpec, statement: Statement) -> bool:
    """Take in a row named `total` or `weight:FACTOR`, and say whether it was one."""
    key, amount = metric_key(claim.metric), values.read_amount(claim.value)
    if key in ("total", "overall", "score", "totalscore"):
        statement.total = amount
        return True
    factor = metric_named(key.replace("weight", ""), spec.factors) if "weight" in key else None
    if factor and amount is not None:
        statement.weights[factor] = amount / 100 if amount > 1 else amount
    return factor is not None


def _stated_totals(
    tables: Tables, spec: AuditSpec, directory: Directory
) -> dict[tuple[str, str], Statement]:
    if tables.kind != "audit":
        return {}
    marks = tables.read("marks", ["seq", "work_id", "judge", "role", "model", "score", "weights"])
    return {
        (mark["judge"], directory.find(mark["model"]) or mark["model"]): Statement(
            mark["seq"],
            mark["score"],
            {
                metric_named(weight["name"], spec.factors) or weight["name"]: weight["value"]
                for weight in mark["weights"]
            },
        )
        for mark in marks.to_pylist()
        if mark["role"] == "peer" and (mark["work_id"] or tables.scale == (0, 100))
    }
