"""A check and a judge in Python. Each gets the question's row, with the answer."""

import re


def figures_match(row):
    """Every number that the customer is told must be in the retrieved context."""
    told, known = (set(re.findall(r"(?<![-\w])\d+", row[key])) for key in ("answer", "context"))
    return {"score": told <= known, "reason": f"Not in the context: {sorted(told - known)}."}


def overlap(row):
    """Stands in for a model, so that the example needs no key. It only counts shared words."""
    told, known = (set(re.findall("[a-z]{4,}", row[key].lower())) for key in ("answer", "context"))
    told -= {"reply", "source"}
    score = 1 + 9 * len(told & known) / max(len(told), 1)
    reason = f"Words that the context lacks: {', '.join(sorted(told - known)) or 'none'}."
    return {"score": score, "criteria": {"grounded": score}, "reason": reason}
