"""The `audit:` section of a plan, and the rules that read an audit."""

from peerjury.events.base import Setting
from peerjury.events.plan.section import Section


class AuditSpec(Section):
    """Evaluators rate targets on a fixed framework."""


class AuditRules(Setting):
    """The thresholds behind an audit's flags."""
