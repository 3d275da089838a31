"""Two models and ten questions, which is 40 calls, on a server that sends what it is told."""

from tests.support.engine import plan_for
from tests.support.mock import chat

BALLOT = '{"A": {"reason": "Fine.", "score": 7}, "B": {"reason": "Fine.", "score": 6}}'


def reply_to(sent, **fields):
    return chat(BALLOT if "response_format" in sent.body else "It depends.", **fields)


def pair_on(mock, folder, **model):
    mock.respond = lambda sent: (200, reply_to(sent))
    questions = folder / "questions.txt"
    questions.write_text("".join(f"What is {n} squared?\n" for n in range(10)))
    design = {"questions": str(questions), "modes": ["blind"]}
    return plan_for(mock.url, 2, model=model) | {"tournament": design}
