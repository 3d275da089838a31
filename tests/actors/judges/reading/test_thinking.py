"""What is an answer's own text: not the thinking before it, and its LaTeX with every backslash."""

import json

import pytest

from peerjury.actors.judges.reading.replies import json_values
from peerjury.events.thinking import without_thinking

MARKERS = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ('<Thinking effort="low">', "</Thinking>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]


@pytest.mark.parametrize(("opens", "closes"), MARKERS)
def test_answers_and_ballots_drop_the_same_thinking(opens, closes):
    assert without_thinking(f"\n{opens}Is it five?{closes}\n\nFour.") == "Four."
    assert without_thinking(f"Is it five?\n{closes}Four.") == "Four."
    assert without_thinking(f"{opens}Is it five? Or") == ""
    assert json_values(f'{opens}{{"A": 5}}{closes}{{"A": 4}}') == [{"A": 4}]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>a</think><reasoning>b</reasoning> Four.", "Four."),
        ("<think>Strip `</think>`, then.</think>Use `</think>`.", "Use `</think>`."),
        ("<think>An <analysis>x</analysis> first.</think>Four.", "Four."),
        ('<think>Say "hi".</think>"Hi," she said.', '"Hi," she said.'),
        ("Hm.\n</think>\n\nre.sub(r'^.*</think>', '', x)", "re.sub(r'^.*</think>', '', x)"),
        ("<|channel|>analysis<|message|>Hm<|end|><|channel|>final<|message|>4<|return|>", "4"),
    ],
)
def test_only_the_opening_thinking_goes(reply, answer):
    assert without_thinking(reply) == answer


@pytest.mark.parametrize(
    "answer",
    [
        "Use re.sub(r'^.*</think>', '', reply) to strip it.",
        "```python\nre.sub(r'^.*</think>', '', reply)\n```",
        "Run sed 's/.*</think>//' on it.",
        'Call reply.split("x</think>y") first.',
        "Drop everything up to </think> and keep the rest.",
        "</think> is the tag that ends it.",
        "The output is:\n```\nhm\n</think>\nFour\n```\nSo cut there.",
        "Models write\n<think>\nhm\n</think>\nand then answer.",
        "My report:\n<analysis>It is sound.</analysis>\nShip it.",
        "  Four.\n",
    ],
)
def test_an_answer_that_speaks_of_the_markers_is_whole(answer):
    assert without_thinking(answer) == answer


@pytest.mark.parametrize(
    "question",
    [
        r"What is \frac{3}{4} \times 8?",
        r"Is 3 \times 8 \neq 25?",
        r"Find \beta, if \theta = \rho and x \rightarrow \text{zero}.",
        r"What is $\tan x$ as $x \to 0$, if $\nu \ne 1$?",
        r"Simplify \sqrt{2} \times \binom{4}{2}.",
    ],
)
def test_latex_is_kept_whether_or_not_its_backslashes_were_doubled(question):
    for written in (f'"{question}"', json.dumps(question)):
        assert json_values(f'{{"question": {written}}}') == [{"question": question}]


@pytest.mark.parametrize(
    "question",
    ["Pick one:\nd) $5\ne) $6", "Sort:\nequal\ttext\tto\nnot", "If $x = 1$, pick:\nd) 1\ne) 2"],
)
def test_new_lines_and_tabs_are_not_taken_for_latex(question):
    assert json_values(json.dumps({"question": question})) == [{"question": question}]
