"""Packages that a release made still open. Never regenerate or edit them."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from peerjury.app.package import export_package
from peerjury.app.verifying import verify
from tests.app.test_verify import edit_figures, redo_checksums
from tests.support.imports import command, result


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "packages" / "0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def package(released, tmp_path):
    return shutil.copytree(released / "import", tmp_path / "package")


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury", "import"])
def test_it_opens_and_is_neither_faulted_nor_confirmed(released, kind):
    found = result("verify", released / kind, status=4)
    assert (found["ok"], found["problems"]) == (False, [])
    assert "peerjury 0.1.0" in found["unconfirmed"][0]
    assert found["figures"] > 50


def test_a_wrong_checksum_is_a_fault_in_any_release(package):
    (package / "report.md").write_text("We won.")
    found = result("verify", package, status=1)
    assert [each["file"] for each in found["problems"]] == ["report.md"]


@pytest.mark.parametrize(
    "claim",
    [
        {"peerjury": "0.2.0", "corrections": 0},
        {"peerjury": "0.1.0", "log_format": 1},
        {"peerjury": "99"},
    ],
)
def test_naming_another_release_does_not_excuse_swapped_ranks(package, tmp_path, claim):
    def swap(figures):
        first, second = figures["standings"][:2]
        first["rank"], second["rank"] = second["rank"], first["rank"]

    export_package(package, forged := tmp_path / "forged")
    versions = forged / "versions.json"
    versions.write_text(json.dumps(json.loads(versions.read_text()) | claim))
    redo_checksums(forged)
    assert verify(forged).ok  # Every figure is confirmed, whoever made it.
    edit_figures(forged, swap)
    said = command("verify", forged, status=4).output
    assert "standings.rank" in said and "OK" not in said
