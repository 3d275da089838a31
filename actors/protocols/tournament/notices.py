"""What a user should know about a tournament before its first call."""

from collections.abc import Iterator

from peerjury.actors.protocols.ballots import unshown
from peerjury.actors.protocols.tournament.design import Design, spec_of
from peerjury.actors.protocols.tournament.forecast import is_connected
from peerjury.actors.protocols.tournament.workload import Workload, is_current_events
from peerjury.actors.protocols.work import Setup
from peerjury.events.plan.tournament import is_judged


def notices(setup: Setup, workload: Workload) -> Iterator[str]:
    plan, spec = setup.plan, spec_of(setup.plan)
    sizes = [size for _, size in workload.sizes()]
    current = sum(is_current_events(size.category) for size in sizes)
    if current and plan.search is None:
        yield (
            f"Current-events questions ({current} of {len(sizes)}) are ungrounded: models "
            "answer and judge them from memory. Add `search:` to the plan to ground them."
        )
    if "answer" in plan.prompts and (spec.as_written or any(s.is_conversation for s in sizes)):
        yield (
            "Conversations, and with as_written all questions, are sent without your template "
            "'answer'. Put what they need into a model's `system`."
        )
    if any(size.has_scenario for size in sizes):
        yield (
            f"Estimates assume that each conversation runs to max_turns, {spec.max_turns}. One "
            "that the simulated user ends sooner costs less."
        )
    elif users := plan.with_role("user"):
        yield f"{users[0].name} has the role user, but no question has a `scenario` to play."
    yield from unshown(setup, own_rubrics=any(size.has_rubric for size in sizes))
    if spec.ballot == "pairwise":
        yield from _about_pairs(setup, workload)
    design = Design.of(plan)
    only_ballots = is_judged(plan.models) and len(design.judges) == len(plan.active("judge"))
    # After a retirement, the ballots that link two models may be ones that were cast before it.
    if sizes and only_ballots and not plan.retired and not is_connected(design, len(sizes)):
        yield (
            "Some models never meet on another model's ballot, so they cannot be ranked "
            "against each other. Add judges or questions, or raise ballot_size."
        )


def _about_pairs(setup: Setup, workload: Workload) -> Iterator[str]:
    spec = spec_of(setup.plan)
    if "judge" in setup.plan.prompts:
        yield "Pairwise ballots use the template 'judge_pair', so your 'judge' goes unused."
    if "fixed" in spec.modes:
        yield "The mode fixed is left out, since every pair is shown in both orders."
    later = [
        [author for author, tokens in given.items() if tokens]
        for (_, trial), given in workload.given.items()
        if trial >= spec.trials
    ]
    unpaired = (each for each in later if len(each) < 2 or spec.baseline not in (None, *each))
    if count := sum(map(len, unpaired)):
        yield (
            f"Answers with no opponent in their trial ({count:,}) are not judged, since a pair "
            "comes from one trial. Give each model the same trials, or use `ballot: scores`."
        )
