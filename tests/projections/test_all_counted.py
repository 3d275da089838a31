"""The quick test after an import never hides a score that the standings leave out."""

import pytest

from peerjury.projections.cache import open_tables
from peerjury.projections.scores.all_counted import surely_all_count
from tests.support.imports import command, saved

SCORE = {"question": "q", "judge": "j", "model": "a", "score": 5}
BATTLE = {"question": "q", "judge": "j", "model_a": "a", "model_b": "b", "winner": "tie"}
ODD = [{"role": "person"}, {"role": "arbiter"}, {"mode": "named"}, {"mode": "fixed"}]
ODD += [{"judge": "a"}]


def said(folder, rows, *options):
    table = saved(folder, rows, "table.jsonl")
    return command("import", table, "--out", folder / "run", *options).stdout


@pytest.mark.parametrize(
    ("row", "odd"),
    [
        *((SCORE, odd) for odd in (*ODD, {"score": ""}, {"anchor": "true"})),
        *((BATTLE, odd) for odd in (*ODD, {"judge": "b"})),
    ],
)
def test_an_import_says_what_is_not_counted(tmp_path, row, odd):
    assert "now holds" not in said(tmp_path, [row])
    assert surely_all_count(open_tables(tmp_path / "run"))
    assert ": 1 " in said(tmp_path, [row | {"question": "r"}, row | {"question": "s"} | odd])


def test_the_rules_are_applied(tmp_path):
    plan = saved(tmp_path, "rules: {judge_weights: {j: 0}}", "plan.yaml")
    assert "Not counted: 1" in said(tmp_path, [SCORE, SCORE | {"judge": "k"}], "--plan", plan)


def test_a_failed_answers_score_is_not_counted(tmp_path):
    said(tmp_path, [{"question": "q", "model": "a", "answer": " "}])
    assert "Not counted: 1" in said(tmp_path, [SCORE])
