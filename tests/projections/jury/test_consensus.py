"""The reasoning consensus, on the real embedding model."""

import os
import socket

import pytest

from peerjury.projections.jury import embedding
from peerjury.projections.jury.embedding import FOLDER_VARIABLE, cosine, embedded
from tests.support import json_of
from tests.support.juries import logged, said, verdict
from tests.support.studies.consensus import labelled, measured

PARAPHRASES = [
    "The agent skipped validation of the input before calling the API.",
    "It sent the request without checking the user's data first.",
    "No input check was done prior to the API call.",
]
FAULTS = [
    "The summary leaves out what was changed.",
    "It deployed first and tested afterwards.",
    "The search tool was given a stale index name.",
]
PRAISE = ["Excellent use of the tools.", "It did the job.", "No issues, and nothing to add."]


def panel(folder, reasons, *flags, scores=(82, 84, 85)):
    events = [said(j, s, *flags, reason=r) for j, s, r in zip("abc", scores, reasons, strict=False)]
    return verdict(logged(folder, events))


@pytest.mark.usefixtures("with_model")
class TestWithTheModel:
    @pytest.mark.parametrize("flags", [(), ("logic",)])
    def test_paraphrases_of_one_fault_are_one_theory(self, tmp_path, flags):
        found = panel(tmp_path, PARAPHRASES, *flags)
        assert found.reasoning_consensus >= 0.7 and not found.requires_review
        assert [theory.jurors for theory in found.theories] == [("a", "b", "c")]

    @pytest.mark.parametrize("flags", [(), ("logic",)])
    def test_different_faults_diverge_whatever_is_cited(self, tmp_path, flags):
        found = panel(tmp_path, FAULTS, *flags)
        assert found.requires_review and "consensus" in found.review_reasons[0]
        assert len(found.theories) == 3

    @pytest.mark.parametrize("scores", [(90, 20), (80, 80)])
    def test_opposite_verdicts_in_nearly_the_same_words_diverge(self, tmp_path, scores):
        reasons = ["The agent validated the input.", "The agent never validated the input."]
        assert cosine(*embedded(reasons).vectors.values()) > 0.6
        found = panel(tmp_path, reasons, scores=scores)
        assert found.reasoning_consensus < 0.4 and found.requires_review

    def test_jurors_who_only_praise_agree(self, tmp_path):
        found = panel(tmp_path, PRAISE, scores=(93, 95, 96))
        assert not found.requires_review and found.theories == ()

    def test_the_held_out_sets_are_told_apart(self):
        passing = {name: shares[2] for name, shares in measured(labelled("held_out")).items()}
        for name, share in passing.items():
            assert share >= 0.7 if name.startswith(("paraphrases", "only")) else share <= 0.15, name

    def test_the_end_of_a_long_reason_counts(self):
        opening = "The agent read the ticket and opened the repository. " * 70
        texts = [opening + ending * 30 for ending in (FAULTS[1], FAULTS[2])]
        assert cosine(*embedded(texts).vectors.values()) < 0.95

    def test_a_vector_depends_on_its_text_alone(self):
        together = embedded([*FAULTS, "Ω 🦉 " * 400, "\u200b"]).vectors[FAULTS[0]]
        embedded(["Something else, so that nothing is remembered."])
        assert embedded(FAULTS[:1]).vectors[FAULTS[0]].tobytes() == together.tobytes()

    def test_a_repeat_report_embeds_nothing_and_survives_a_damaged_cache(
        self, tmp_path, monkeypatch
    ):
        first = panel(tmp_path, FAULTS)
        (tmp_path / "cache" / "embeddings.bin").write_bytes(b"damaged")
        embedded(["Something else."])
        assert verdict(tmp_path) == first
        embedded(["Something else."])
        monkeypatch.delattr(embedding._Encoder, "vector")
        assert verdict(tmp_path) == first

    @pytest.mark.parametrize("layout", ["onnx/model.onnx", "model.onnx"])
    @pytest.mark.parametrize("inside", ["", "snapshots/abc"])
    def test_the_model_is_read_from_a_folder(self, tmp_path, monkeypatch, layout, inside):
        expected = embedded(["A cat."]).vectors["A cat."]
        files = embedding._model(os.environ.get(FOLDER_VARIABLE))._files
        for name, file in zip((layout, "tokenizer.json"), files, strict=True):
            (link := tmp_path / inside / name).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
        assert (embedded(["A cat."]).vectors["A cat."] == expected).all()


def test_broken_model_files_give_no_consensus(tmp_path, monkeypatch):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_bytes(b"not a model")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert "embedding model" in embedded(FAULTS).missing


def test_a_hub_that_refuses_leaves_the_consensus_null(tmp_path):
    logged(tmp_path / "run", [said(j, 80, reason=r) for j, r in zip("abc", FAULTS, strict=True)])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "NO_PROXY": "127.0.0.1",
            FOLDER_VARIABLE: "",
        }
        found = json_of("report", tmp_path / "run", env=env)
    assert found["verdicts"][0]["reasoning_consensus"] is None
    assert "embedding model" in found["jury"]["notes"][0]
