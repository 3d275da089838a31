import pytest

pytest.register_assert_rewrite("tests.support", "tests.engine.panel", "tests.faults.trial")


@pytest.fixture(autouse=True, scope="session")
def _no_settings_of_the_user():
    """A developer's own cluster must never receive a test's work."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("RAY_ADDRESS", "PEERJURY_NO_RAY", "PEERJURY_TOKEN"):
            patch.delenv(variable, raising=False)
        yield
