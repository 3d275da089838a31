"""What a comparison of runs found, in plain words."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from peerjury.projections.comparing.compared import ComparedBias, ComparedGroup, ComparedRun
from peerjury.projections.ranking.findings import bounded, first_of, listed


def group_findings(group: ComparedGroup) -> Iterator[str]:
    models, changes = group.models, group.changes
    labels = {run.run: run.label for run in group.runs}
    spec = "+.1%" if group.compared_by in ("accuracy", "pass_rate", "win_rate") else "+.2f"
    # The latest come first, since a long list is cut.
    latest = {run.run: -at for at, run in enumerate(group.runs)}
    moved = [
        f"{each.model} {'rose' if (each.change.value or 0) > 0 else 'fell'} in {labels[each.run]}, "
        + f"by {bounded(each.change, spec)}"
        + (f" on the same {each.paired_questions:,} questions" if each.paired_questions else "")
        for each in sorted(changes, key=lambda each: latest[each.run])
        if each.moved
    ]
    if moved:
        yield f"Beyond the noise: {listed(moved, 6)}."
    if len(models) > 1:
        yield _first_place(group)
        yield from _among_models(group)
    elif not moved and any(each.moved is not None for each in changes):
        yield f"The change in {models[0].model} is within the noise."
    elif not moved:
        yield "The runs are too small, incomplete or unlike in judging to tell a change from noise."
    if absent := [row.model for row in models if not all(row.ranks)]:
        yield f"Not ranked in every run, which also shifts the others' ranks: {listed(absent)}."


def bias_findings(biases: Sequence[ComparedBias]) -> Iterator[str]:
    for fate in ("changed_sign", "held"):
        if named := [f"{b.kind.replace('_', ' ')} ({b.subject})" for b in biases if b.fate == fate]:
            yield f"Biases that {fate.replace('_', ' ')}: {listed(named)}."


def _first_place(group: ComparedGroup) -> str:
    runs = group.runs
    if all(run.winners == runs[0].winners for run in runs):
        return f"First place stays with {listed(runs[0].winners)} from {_span(runs)}."
    stretches = []
    for winners, same in groupby(runs, lambda run: run.winners):
        held = list(same)
        where = f"from {_span(held)}" if held[1:] else f"in {held[0].label}"
        stretches.append(f"{listed(winners) or 'nobody'} {where}")
    leaders = {model for run in runs for model in run.winners}
    tests = {each.exceeds_noise for each in group.changes if each.model in leaders}
    doubt = ", which may be chance" if tests and True not in tests else ""
    return f"First place differs{doubt}: {first_of(stretches, 8)}."


def _span(runs: Sequence[ComparedRun]) -> str:
    return f"{runs[0].label} to {runs[-1].label}"


def _among_models(group: ComparedGroup) -> Iterator[str]:
    changes, labels = group.changes, {run.run: run.label for run in group.runs}
    real: dict[str, list[str]] = {}
    for each in changes:
        if each.exceeds_noise and each.relative.value is not None:
            # It can pass the others by standing still while they fall.
            verbs = ("lost ground", "gained ground") if each.moved is False else ("fell", "rose")
            what = f"{each.model} {verbs[each.relative.value > 0]}"
            real.setdefault(what, []).append(labels[each.run])
    if real:
        said = [f"{what} in {listed(runs, 3)}" for what, runs in real.items()]
        yield f"Beyond the noise, against the other models: {first_of(said, 6)}."
        moved = {each.model for each in changes if each.moved is not False}
        if still := sorted({each.model for each in changes if each.exceeds_noise} - moved):
            yield f"Without the others, the change in {listed(still)} is within the noise."
    elif any(each.relative.low is not None for each in changes):
        yield "No model's change against the others exceeds the noise."
    elif all(each.moved is None for each in changes):
        yield "These figures have no intervals in common, so no change can be told from noise."
