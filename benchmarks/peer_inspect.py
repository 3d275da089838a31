"""Inspect AI's side of `benchmarks.peer`, run by the Python that has it.

Each model is a task. Inspect pays for each sample, so there are two ways to count: every call is
a sample, or a sample is an answer whose scorer sends three ballots. Prompts come ready made,
ballots go unread and the display is off, all of which spares it work. Its log is the default one.
"""

import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, mean, scorer


def sending(ballots):
    """Keep the ballots out of the scorer's arguments, which Inspect would copy into its log."""

    @scorer(metrics=[mean()])
    def judged():
        async def score(state, target):
            sent = (get_model().generate(prompt) for prompt in ballots[state.sample_id - 1])
            replies = await asyncio.gather(*sent)
            return Score(value=sum(bool(reply.completion) for reply in replies))

        return score

    return judged()


def tasks(url, journal, concurrency, graded):
    questions, ballots = defaultdict(list), defaultdict(list)
    for line in journal.read_bytes().splitlines():
        body = json.loads(line.partition(b" ")[2])
        kind = ballots if graded and "response_format" in body else questions
        kind[body["model"]].append(body["messages"][-1]["content"])
    config = GenerateConfig(max_connections=concurrency)
    for name, asked in questions.items():
        dealt = [ballots[name][first :: len(asked)] for first in range(len(asked))]
        yield inspect_ai.Task(
            name=name,
            dataset=[Sample(prompt, id=number) for number, prompt in enumerate(asked, 1)],
            scorer=sending(dealt) if graded else None,
            model=get_model(f"openai-api/mock/{name}", base_url=url, api_key="none", config=config),
        )


if __name__ == "__main__":
    url, journal, concurrency = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    every = list(tasks(url, journal, concurrency, graded=sys.argv[4] == "4"))
    folder = str(journal.with_name("inspect"))
    logs = inspect_ai.eval(every, max_tasks=len(every), log_dir=folder, display="none")
    assert all(log.status == "success" for log in logs), [log.error for log in logs]
