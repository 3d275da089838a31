"""The `jury:` section of a plan, and the rules that turn jurors' scores into verdicts."""

from peerjury.events.base import Setting
from peerjury.events.plan.section import Section


class JurySpec(Section):
    """Jurors score outputs or traces against a rubric."""


class JuryRules(Setting):
    """The weights and thresholds behind a verdict."""
