"""The methods that were corrected after a release, so that its packages are not taken for forged.

A package records how many of these its maker knew. `verify` lists the differences that a later
one explains, and faults every other.
"""

from fnmatch import fnmatchcase

CORRECTIONS: tuple[tuple[str, str], ...] = (
    # Add at the end, and never remove or reorder. First, with spaces between them, the keys of
    # report.json (without list indexes; each covers all below it) or the package's files that
    # change; * stands for anything. Then what was corrected, for the user.
    ("warnings", "Answers that the output cap cut off are warned of."),
    ("identities.status warnings", "Aliases and Azure deployments are not called substitutions."),
    ("truth findings", "A model's thinking is left out before its answer is graded."),
    (
        "standings.*.low standings.*.high standings.rank_interval findings warnings",
        "Intervals allow for rare extreme answers, and clear leads for failures and rivals' votes.",
    ),
    (
        "standings.adjusted_score standings.rank categories head_to_head tradeoffs",
        "The adjusted score, and so the order, allows for how each judge uses the scale.",
    ),
    ("findings", "The headline follows people's labels, and a finding on truth has its interval."),
    ("truth", "A person's later label replaces their earlier one, and scales are made alike."),
    ("stopping", "The stopping rule allows for rare extreme answers, failures and rivals' votes."),
    (
        "bias.self bias.lab bias.affinity* bias.battles.self bias.battles.lab findings",
        "Self bias, lab bias and affinity must stand out from a judge's ordinary tastes.",
    ),
    ("warnings", "A judge that tells answers apart no better than chance is warned of."),
    (
        "truth findings",
        "The grader reads signs, formulas, other languages, and an option given by its text.",
    ),
    ("bias.name* findings", "Name bias allows for scores that an end of the scale holds still."),
    ("agreement.blocs findings", "Blocs must stand out from differences on rare bad answers."),
    ("shadow findings", "A shadow trial's gain allows for rare large differences."),
    ("bias.*.low bias.*.high", "A bias is not known exactly because a few questions agree."),
)


def correction_of(name: str, *, since: int) -> str | None:
    """Return why a figure or file may differ in a package that knew only `since` corrections."""
    for patterns, why in reversed(CORRECTIONS[since:]):
        if any(fnmatchcase(f"{name}.", f"{pattern}.*") for pattern in patterns.split()):
            return why
    return None
