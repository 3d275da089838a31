"""Short names for runs that are shown together."""

import re
from collections import Counter
from collections.abc import Sequence


def short_names(locations: Sequence[str]) -> list[str]:
    """Name each run by as few of its location's last parts as tell it from the others."""
    paths = [tuple(filter(None, re.split(r"[/\\]", each))) or (each,) for each in locations]
    names, seen = [], Counter[str]()
    for path in paths:
        others = set(paths) - {path}
        sizes = (n for n in range(1, len(path)) if all(path[-n:] != o[-n:] for o in others))
        name = "/".join(path[-next(sizes, len(path)) :])
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
