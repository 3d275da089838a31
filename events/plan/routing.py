"""The `routing:` and `monitoring:` sections of a plan."""

from peerjury.events.base import Name, Setting


class Strategy(Setting):
    """A route pinned by hand."""

    task_type: Name
    primary: Name
    fallback: Name | None = None


class RoutingSpec(Setting):
    """Which model serves which task."""

    strategies: tuple[Strategy, ...] = ()


class MonitoringSpec(Setting):
    """How `peerjury watch` repeats the plan."""

    continuous_eval: bool = True
    re_eval_interval: str = "7d"
    alert_on_divergence: bool = True
    cost_tracking: bool = True
