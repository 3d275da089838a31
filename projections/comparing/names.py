"""The names and the order of runs that are shown together."""

import re
from collections import Counter
from collections.abc import Sequence


def in_counting_order(locations: Sequence[str]) -> list[str]:
    """Undo a shell's order of numbered runs, in which night-10 comes before night-2.

    Any other order was chosen, as that of two runs may be, and is kept.
    """
    parts = [re.split(r"(\d+)", each) for each in locations]
    numbers = [each[1::2] for each in parts]
    alike = len({tuple(each[::2]) for each in parts}) == 1
    if len(locations) < 3 or not alike or numbers != sorted(numbers):
        return list(locations)
    return sorted(locations, key=lambda each: [*map(int, re.findall(r"\d+", each))])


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
