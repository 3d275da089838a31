import pytest

from peerjury.projections.jury.embedding import FOLDER_VARIABLE, embedded


@pytest.fixture
def with_model():
    if missing := embedded(["Is the model at hand?"]).missing:
        pytest.skip(missing)


@pytest.fixture
def without_model(monkeypatch, tmp_path):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "no model"))
