"""The `tournament:` section of a plan."""

from peerjury.events.plan.section import Section


class TournamentSpec(Section):
    """Models ask, answer and judge."""
