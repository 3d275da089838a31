import pytest

from peerjury.actors.providers.registry import PROVIDERS

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    f"tests.support.fixtures.{name}"
    for name in ("browser", "bucket", "embeddings", "engine", "providers", "runs")
]


@pytest.fixture(autouse=True, scope="session")
def _no_settings_of_the_user():
    """A developer's own cluster or gateway must never receive a test's work."""
    with pytest.MonkeyPatch.context() as patch:
        ours = ("RAY_ADDRESS", "PEERJURY_NO_RAY", "PEERJURY_TOKEN")
        gateways = filter(None, (each.address_variable for each in PROVIDERS.values()))
        for variable in (*ours, *gateways):
            patch.delenv(variable, raising=False)
        yield
