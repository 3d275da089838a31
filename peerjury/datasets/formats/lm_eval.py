"""The samples that lm-evaluation-harness writes with `--log_samples`."""

import re
from collections.abc import Iterator
from typing import Any

from peerjury.datasets.readers.chats import criteria
from peerjury.datasets.readers.options import any_of
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.lists import printed_list
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.schema import Record

_FILE_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT")


def _rows(source: Source) -> Iterator[Row]:
    """The task is in the file's name and the model in its folder's, with `__` for a slash."""
    named = _FILE_NAME.match(source.path.name)
    task = named[1] if named else None
    model = source.path.resolve().parent.name.replace("__", "/") if named else None
    scored: dict[str, Row] = {}
    for line, sample in json_objects(source):
        question = f"{task}/{sample['doc_id']}" if task else str(sample["doc_id"])
        key = {"question": question, "model": model}
        scores = _scores(sample)
        # A document has a line for each filter of its replies, and the first is the headline.
        if question in scored:
            scored[question].cells.update(criteria(scores))
            continue
        cells, answers = _exchange(sample)
        yield Row("questions", line, {"question": question, "category": task} | cells)
        for trial, answer in enumerate(answers):
            yield Row("answers", line, key | {"answer": answer, "trial": trial})
        judge = next(iter(scores), None)
        own = {"judge": judge, "score": scores.pop(judge or "", None)}
        scored[question] = Row("scores", line, key | own | criteria(scores))
    yield from (row for row in scored.values() if row.cells["judge"])


def _scores(sample: Record) -> Record:
    """Leave out metrics such as BLEU, which have no value for one sample."""
    metrics = sample.get("metrics") or [key for key in sample if key not in ("doc_id", "target")]
    suffix = "" if sample.get("filter", "none") == "none" else f",{sample['filter']}"
    return {m + suffix: float(sample[m]) for m in metrics if isinstance(sample.get(m), int | float)}


def _targets(target: Any) -> list[str]:
    """A task that accepts several answers writes their list as Python prints it."""
    several = printed_list(target) if isinstance(target, str) else target
    return list(map(str, several if isinstance(several, list) and several else [target]))


def _exchange(sample: Record) -> tuple[Record, list[Any]]:
    """Return the question and the replies. Of several options, the likeliest is the reply."""
    requests = sample["arguments"]
    if isinstance(requests, dict):
        requests = [list(request.values()) for request in requests.values()]
    targets = _targets(sample["target"])
    cells = {"question_text": requests[0][0], "reference": any_of(targets)}
    if isinstance(requests[0][-1], dict):  # The settings of a request to generate.
        return cells, sample["resps"][0]
    # For acc_mutual_info, each option is asked for once more, without the question.
    options = [str(request[-1]).strip() for request in requests if request[0] or not requests[0][0]]
    if len(set(options)) < 2:  # Only a likelihood was measured, and nothing was chosen.
        return cells, []
    by_number = {str(number): option for number, option in enumerate(options)}
    cells["reference"] = any_of([by_number.get(target, target) for target in targets])
    likelihoods = [float(reply[0][0]) for reply in sample["resps"][: len(options)]]
    return cells, [options[likelihoods.index(max(likelihoods))]]


register(
    ImportFormat(
        "lm-evaluation-harness",
        lambda _, first: {"doc_id", "resps", "arguments"} <= first.keys(),
        _rows,
        below=("*/samples_*.jsonl",),
        picks_score=True,
        scale=(0.0, 1.0),
    )
)
