import pytest

ONLY_CHECKED = (
    "AWS_BEARER_TOKEN_BEDROCK",
    "GATEWAY_KEY",
    "GOOGLE_CLOUD_PROJECT",
    "TENANT_KEY",
    "VERTEX_TOKEN",
)
"""Variables that `check --offline` looks for."""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PEERJURY_NO_RAY", "1")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    for name in ONLY_CHECKED:
        monkeypatch.setenv(name, "never-sent")
