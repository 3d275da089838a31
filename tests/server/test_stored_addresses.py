"""Someone else's run cannot choose where the router sends your keys."""

import pytest

from peerjury.app.routing.policy import RouteSources
from peerjury.events.plan.plan import Plan
from peerjury.server.router.route_table import RouteTable
from tests.support.logs import ballot, tables_of


@pytest.mark.parametrize(
    ("address", "with_plan", "refused"),
    [
        ("https://elsewhere.test/v1", False, True),
        ("https://elsewhere.test/v1", True, False),
        ("http://127.0.0.1:9/v1", False, False),
    ],
)
def test_a_stored_address_gets_no_key(tmp_path, monkeypatch, address, with_plan, refused):
    monkeypatch.setenv("MY_KEY", "not-a-real-key")
    model = {"name": "a", "model": "openai/a", "base_url": address, "api_key_env": "MY_KEY"}
    tables = tables_of([ballot(1, "j", {"a": 8, "b": 5})], plan={"models": [model]})
    monkeypatch.setattr("peerjury.app.routing.policy.open_tables", lambda _: tables)
    sources = RouteSources([tmp_path], Plan(models=[model]) if with_plan else None)
    problem = RouteTable(sources, print).problem("a")
    assert "would send MY_KEY to elsewhere.test" in problem if refused else problem is None
