"""Every example in the manual of release 0.2.0 still works. Never edit the frozen files."""

from pathlib import Path

import pytest

from tests.releases.runner import lay_out, pages, run_page
from tests.support import ROOT

FROZEN = Path(__file__).parent / "0.2.0"

RETIRED = {
    ("simulator", 1): "`python -m peerjury.actors.providers.simulated` is gone",
}
"""Examples that no longer work, with the words by which the changelog says so."""

NOT_RUN = {
    ("README", 1): "installs the project",
    ("quickstart", 1): "installs the project",
    ("architecture", 1): "is a diagram",
    ("tested", 1): "is a benchmark",
    **{("extend", n): "changes a clone's private modules" for n in (1, 2, 3, 4)},
    **{("run-on-a-cluster", n): "has only other programs' commands" for n in (3, 5)},
}

SLOW = {"spend-less", "route-requests", "use-batches", "watch-for-changes"}


@pytest.mark.parametrize(("page", "blocks"), list(pages(FROZEN, RETIRED | NOT_RUN, SLOW)))
def test_the_examples_of_a_page_still_work(page, blocks):
    lay_out(FROZEN)
    run_page(page, blocks)


def test_the_changelog_names_each_retired_example():
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert [words for words in RETIRED.values() if words not in changelog] == []
