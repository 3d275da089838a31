"""Statistics that join the report by being in this folder.

A module here decorates a function with `@statistic`. The function's name becomes a key of the JSON
report, and its result, a dataclass or a plain value, becomes that key's value.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from peerjury.projections.ranking.standings import Fits

_Compute = TypeVar("_Compute", bound=Callable[[Fits], Any])

STATISTICS: dict[str, Callable[[Fits], Any]] = {}


def statistic(compute: _Compute) -> _Compute:
    STATISTICS[compute.__name__] = compute
    return compute


def extra_statistics(fits: Fits) -> dict[str, Any]:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return {name: STATISTICS[name](fits) for name in sorted(STATISTICS)}
