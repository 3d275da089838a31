"""Which models a gate tests, and under which rules."""

from collections.abc import Sequence

from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.checks.answers import cells_of, stored_columns
from peerjury.projections.ranking.findings import listed
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.tables import Tables


def _contestants(fits: Fits) -> list[str]:
    """Return who could be tested, with any imported model that failed every question."""
    scores = fits.judged.counted.scores
    failures = scores.tables.read("failures", ["model", "step"]).to_pylist()
    failed = {row["model"] for row in failures if row["step"] == "answer"}
    ranked = {name for name, is_in in zip(scores.models, scores.contestants, strict=True) if is_in}
    return sorted(ranked | failed.difference(scores.rules.exclude.models))


def side_names(
    runs: list[str], fits: list[Fits], baseline: str | None, candidate: str | None
) -> tuple[str, str]:
    was, now = _contestants(fits[0]), _contestants(fits[-1])
    for run, known in ((runs[0], was), (runs[-1], now)):
        if not known:
            raise BadInput(f"{run} has no answers to test. Name a tournament, jury or import.")
    if len(runs) == 1 and (not baseline or not candidate or baseline == candidate):
        raise BadInput(
            "Name two different models with --baseline and --candidate, or give a second run. "
            "To test one model alone, name it with --candidate and put `require` in the rules. "
            f"{runs[0]} has {listed(was, 8)}."
        )
    both = sorted(set(was) & set(now))
    usual = both if len(both) == 1 and not (baseline or candidate) else []
    found = []
    for run, name, known in ((runs[0], baseline, was), (runs[-1], candidate, now)):
        if name is None and len(usual or known) > 1:
            raise BadInput(
                f"{run} has {listed(known, 8)}. Choose one with --model, or one of each run with "
                "--baseline and --candidate."
            )
        if name is not None and name not in known:
            raise BadInput(f"{run} has no model {name!r}. {suggest(name, known)}")
        found.append(name or (usual or known)[0])
    return found[0], found[1]


def lone_candidate(run: str, fits: Fits, candidate: str | None) -> str | None:
    """Return the model to test without a baseline, if there is one and something is required."""
    known = _contestants(fits)
    if not fits.counted.scores.rules.require or not known or (not candidate and len(known) > 1):
        return None
    if candidate and candidate not in known:
        raise BadInput(f"{run} has no model {candidate!r}. {suggest(candidate, known)}")
    return candidate or known[0]


def baseline_rules(baseline: Tables, given: Rules, candidate: Rules) -> Rules:
    """Give an earlier run the candidate's built-in checks, where it has their columns."""
    reads_columns = any(check.columns for check in candidate.checks.values())
    stored = stored_columns(baseline) if reads_columns else {}
    checks = {
        name: check
        for name, check in candidate.checks.items()
        if all(cells_of(column, stored) for column in check.columns)
    }
    require = {name: rule for name, rule in candidate.require.items() if name in checks}
    return given.model_copy(update={"checks": checks, "require": require})


def common_figure(fits: Sequence[Fits]) -> Figure | None:
    one_scale = len({each.counted.scores.scale for each in fits}) == 1
    choices: list[Figure] = [fits[0].ranked_by, "elo", "adjusted_score"]
    for name in choices:
        usable = one_scale or not name.endswith("score")
        if usable and all(each.of(name).rated.any() for each in fits):
            return name
    return None


def given_sides(
    baseline: str | None, candidate: str | None, model: str | None, *, two_runs: bool
) -> tuple[str | None, str | None]:
    """Return the baseline's name and the candidate's, as far as they were given."""
    if model is not None and (baseline or candidate or not two_runs):
        raise BadInput(
            "--model names one model of two runs. Give two runs and only --model, or name "
            "--baseline and --candidate instead."
        )
    return baseline or model, candidate or model
