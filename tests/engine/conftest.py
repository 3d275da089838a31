import pytest

from peerjury.actors.providers.simulated.server import SimulatedServer
from tests.engine.panel import personas


@pytest.fixture
def server():
    with SimulatedServer(personas(4)) as server:
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"
