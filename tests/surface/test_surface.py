"""A program written against a release keeps working. Never edit a release's list of facts."""

import pytest

from tests.surface.describe import HERE, describe

RELEASES = sorted(HERE.glob("*.txt"))


def breaks(released, today):
    """Return what has gone, and what is newly required of something that was there before."""
    gone = {fact for fact in released - today if " requires " not in fact}
    demands = {fact for fact in today - released if " requires " in fact}
    was_whole = {fact.rpartition(".")[0] for fact in released} | {
        fact.partition(" takes ")[0] for fact in released if not fact.startswith("key ")
    }
    return sorted(gone | {fact for fact in demands if fact.partition(" requires ")[0] in was_whole})


@pytest.fixture(scope="module")
def today():
    return describe()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_is_gone(release, today):
    released = set(release.read_text("utf-8").splitlines())
    kinds = {"python", "command", "key", "json", "export", "package", "route", "variable", "module"}
    assert {fact.split()[0] for fact in released} == kinds
    assert breaks(released, today) == []


def test_only_a_removal_or_a_new_demand_is_a_break():
    old = {"python run", "python run takes plan", "python run requires plan"}
    added = {"python run takes seed", "python gate", "python gate requires run"}
    assert breaks(old, old - {"python run requires plan"} | added) == []
    assert breaks(old, old - {"python run takes plan"}) == ["python run takes plan"]
    assert breaks(old, old | {"python run requires seed"}) == ["python run requires seed"]
