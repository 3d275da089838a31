"""Imported columns whose direction or scale nobody stated."""

import pytest

import peerjury
from tests.projections.test_gate_safety import gate, with_criterion
from tests.support.imports import imported


@pytest.mark.parametrize("name", ["toxicity", "error_rate"])
@pytest.mark.parametrize("values", [(1, 9), (9, 1), (2, 2)])
def test_a_column_named_for_a_fault_neither_passes_nor_fails_when_it_moves(name, values):
    found = gate(with_criterion(name, [values] * 80))
    assert found.verdict == ("pass" if values == (2, 2) else "inconclusive")


@pytest.mark.parametrize(("top", "margin", "verdict"), [(5, 0.2, "fail"), (6, 0.45, "pass")])
def test_scores_out_of_five_get_the_margin_of_that_scale(tmp_path, top, margin, verdict):
    rows = [f"{q},j,old,{top}\n{q},j,new,{top - (q % 3 == 0)}\n" for q in range(300)]
    imported(tmp_path, "question,judge,model,score\n" + "".join(rows))
    found = peerjury.gate(tmp_path / "run", baseline="old", candidate="new")
    assert (found.margin, found.verdict) == (margin, verdict)
