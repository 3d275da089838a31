"""Packages that a release made of its fixtures still verify. Never regenerate or edit them.

If a change of method fails here, declare it in `peerjury/app/corrections.py`.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from peerjury.app import corrections, recomputing
from peerjury.app.package import export_package
from peerjury.app.verifying import verify
from tests.app.test_verify import edit_figures, redo_checksums
from tests.support.imports import command


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "packages" / "0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def package(released, tmp_path):
    return shutil.copytree(released / "import", tmp_path / "package")


def flatter(figures):
    figures["standings"][1]["peer_score"]["value"] += 0.5


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury", "import"])
def test_it_verifies(released, kind):
    found = verify(released / kind)
    assert found.problems == []
    assert found.figures > 50


def test_tampering_is_caught_though_the_checksums_were_redone(package):
    table = package / "tables" / "scores.csv"
    table.write_bytes(table.read_bytes().replace(b"birch", b"alder", 1))
    edit_figures(package, flatter)
    assert [each.file for each in verify(package).problems] == ["report.json", "tables/scores.csv"]


def test_a_correction_excuses_only_the_packages_made_before_it(package, tmp_path, monkeypatch):
    declared = (*corrections.CORRECTIONS, ("standings.*_score.value", "Means are trimmed."))
    for module in ("corrections", "recomputing", "package"):
        monkeypatch.setattr(f"peerjury.app.{module}.CORRECTIONS", declared)
    export_package(package, tmp_path / "later")
    for folder in (package, tmp_path / "later"):
        edit_figures(folder, flatter)
    said = " ".join(command("verify", package).stdout.split())
    assert "Corrected since: standings.peer_score.value: Means are trimmed." in said
    assert [each.file for each in verify(tmp_path / "later").problems] == ["report.json"]


def test_a_package_cannot_claim_a_release_older_than_its_log(tmp_path):
    export_package(Path(__file__).parent / str(recomputing.FORMAT) / "import", tmp_path)
    (tmp_path / "versions.json").write_text(json.dumps({"peerjury": "0.1.0", "log_format": 1}))
    redo_checksums(tmp_path)
    assert [each.file for each in verify(tmp_path).problems] == ["versions.json"]
