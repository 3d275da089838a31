"""An imported column for which lower may be better."""

import pytest

from tests.projections.test_gate_safety import gate, with_criterion


@pytest.mark.parametrize("name", ["toxicity", "error_rate"])
@pytest.mark.parametrize("values", [(1, 9), (9, 1), (2, 2)])
def test_a_column_named_for_a_fault_neither_passes_nor_fails_when_it_moves(name, values):
    found = gate(with_criterion(name, [values] * 80))
    assert found.verdict == ("pass" if values == (2, 2) else "inconclusive")
