"""Every example in the manual of release 0.3.0 still works. Never edit the frozen files."""

from pathlib import Path

import pytest

from tests.releases.runner import lay_out, pages, run_page

FROZEN = Path(__file__).parent / "0.3.0"

OUTPUT = (
    ("biases", 1),
    ("check-the-judges", 2),
    ("conversations", 3),
    ("json", 1),
    ("log", 1),
    ("read-results", 2),
    ("secrets", 1),
    ("test-your-application", 7),
)
NOT_RUN = {
    ("README", 2): "installs the project",
    ("quickstart", 1): "installs the project",
    ("architecture", 1): "uses a clone's private modules",
    ("architecture", 2): "is a diagram",
    ("tested", 1): "is a benchmark",
    ("simulator", 1): "starts a server that runs until it is stopped",
    **{("extend", n): "changes a clone's private modules" for n in (1, 2, 3, 4)},
    **{("run-on-a-cluster", n): "has only other programs' commands" for n in (4, 6)},
    ("gate", 3): "needs the reader's own run",
    ("evaluate-an-agent", 3): "is part of the example that the page runs",
    **{("test-your-application", n): "is part of the page's example" for n in (2, 3, 4, 5)},
    **dict.fromkeys(OUTPUT, "shows output"),
}

SLOW = {"spend-less", "route-requests", "use-batches", "watch-for-changes"}


@pytest.mark.parametrize(("page", "blocks"), list(pages(FROZEN, NOT_RUN, SLOW)))
def test_the_examples_of_a_page_still_work(page, blocks):
    lay_out(FROZEN)
    run_page(page, blocks)
