"""The trajectories that tau-bench writes: a reward and a trace for each trial of each task."""

from collections.abc import Iterator

from peerjury.datasets.readers.chats import failed, replied
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects


def _rows(source: Source) -> Iterator[Row]:
    """Only the file's name tells the model. A task's instruction is for its simulated user."""
    model = source.path.name.removesuffix(".gz").removesuffix(".jsonl").removesuffix(".json")
    seen = set()
    for place, record in json_objects(source):
        info, question = record["info"], {"question": str(record["task_id"])}
        key = question | {"model": model, "trial": record.get("trial", 0)}
        wanted = info.get("task", {}).get("instruction")
        if wanted and (record["task_id"], wanted) not in seen:
            seen.add((record["task_id"], wanted))
            cells = {"question_text": wanted, "user_scenario": wanted}
            yield Row("questions", place, question | cells)
        if record["traj"]:
            yield Row("answers", place, key | {"answer": replied(record["traj"])})
            yield Row("scores", place, key | {"judge": "reward", "score": record["reward"]})
        else:
            yield Row("answers", place, key | failed(info.get("error") or "It has no trace."))


register(
    ImportFormat(
        "tau-bench",
        lambda _, first: {"task_id", "reward", "info", "traj"} <= first.keys(),
        _rows,
        scale=(0.0, 1.0),
    )
)
