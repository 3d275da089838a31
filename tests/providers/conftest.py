import pytest

from tests.providers.mock import Mock


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "for-the-mock")
    with Mock() as server:
        yield server
        server.shutdown()
