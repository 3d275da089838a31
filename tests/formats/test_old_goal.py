"""A run that an earlier release's stopping rule left unfinished."""

import lzma
import shutil
from collections import Counter
from pathlib import Path

import peerjury
from tests.support import records

FOLDER = Path(__file__).parent / "goal"


def test_it_finishes_under_the_new_rule_and_pays_for_nothing_twice(tmp_path):
    log = lzma.decompress((FOLDER / "events.jsonl.xz").read_bytes())
    (tmp_path / "events.jsonl").write_bytes(log)
    shutil.copy(FOLDER / "head.json", tmp_path)
    before = len(records(tmp_path, "CallRecorded"))
    stopping = peerjury.run(FOLDER / "plan.yaml", tmp_path, use_ray=False).report().stopping
    assert stopping.questions_used in (40, 45) and stopping.retired[0].after_questions == 20
    calls = Counter(call["work_id"] for call in records(tmp_path, "CallRecorded"))
    marks = Counter(
        (ballot["question"], ballot["judge"], mark["model"])
        for ballot in records(tmp_path, "JudgmentCast")
        for mark in ballot["marks"]
        if not mark.get("anchor")
    )
    assert len(calls) > before and set(calls.values()) == set(marks.values()) == {1}
