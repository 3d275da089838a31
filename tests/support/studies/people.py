"""A simulated panel that shares a liking, and simulated people who do not."""

from itertools import combinations

import numpy as np

from tests.support.worlds import battle, scored

QUALITY = {"best": 7.0, "liked": 6.2, "third": 5.5, "last": 4.5}


def liking(seed, *, scoring=True, voting=False, labels=100):
    """Three judges all add 1.5 to the second-best model. People do not."""
    rng, events, seen = np.random.default_rng(seed), [], []
    for question in range(120):
        level = rng.normal(0, 0.5)
        true = {model: q + level + rng.normal(0, 0.8) for model, q in QUALITY.items()}
        for judge in "jkl":
            given = {m: x + 1.5 * (m == "liked") + rng.normal(0, 0.5) for m, x in true.items()}
            events += cast(question, judge, given, scoring)
        felt = {model: x + rng.normal(0, 0.5) for model, x in true.items()}
        parts = [{model: x} for model, x in felt.items()]
        for part in [felt] if voting else parts:
            seen += cast(question, "ann", part, not voting, role="person")
    return events + [seen[at] for at in rng.choice(len(seen), labels, replace=False)]


def cast(question, judge, given, as_scores, **head):
    if as_scores:
        return [scored(question, judge, {m: min(max(x, 1), 10) for m, x in given.items()}, **head)]
    return [
        battle(question, judge, a, b, "first" if given[a] > given[b] else "second", **head)
        for a, b in combinations(given, 2)
    ]
