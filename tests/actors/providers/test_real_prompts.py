"""The check that real servers' prompts go through can fail."""

import pytest

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.outcomes import asked_again
from tests.support.real_models import check_prompts

ROWS = [("Which is a gas?", ["Iron", "Neon"], "B"), ("What is 1 + 2?", [], "3")]
WHOLE = ["Question: Which is a gas?\nA. Iron\nB. Neon", "Question: What is 1 + 2?"]


def check(prompts):
    check_prompts([{"messages": [{"content": prompt}]} for prompt in prompts], ROWS)


def test_a_reference_or_a_lost_option_is_noticed():
    check([*WHOLE, asked_again(Prompt(WHOLE[0], schema={})).text])
    with pytest.raises(AssertionError, match="Sent only where"):
        check([*WHOLE, WHOLE[1] + "\t3"])
    with pytest.raises(AssertionError, match="No whole question"):
        check([WHOLE[0].removesuffix("\nB. Neon"), WHOLE[1]])
