"""Inspect's logs, as `.eval` archives or as JSON, and its data sets."""

import sys
import zlib
from collections.abc import Iterator
from typing import Any

from peerjury.datasets.readers.chats import asked, criteria, ended, failed, replied, with_rest
from peerjury.datasets.readers.options import any_of
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables import files
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects, json_value
from peerjury.events.errors import BadInput
from peerjury.events.schema import Record

# Inspect packs its logs with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_GRADES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_HEADERS = ("header.json", "_journal/start.json")
"""A log that is still being written, or whose run was killed, has only the second."""
_DATA_SET_KEYS = {
    "input",
    "target",
    "ideal",
    "id",
    "choices",
    "metadata",
    "sandbox",
    "files",
    "setup",
}


def _is_log(source: Source, first: Record) -> bool:
    if source.is_archive:
        return source.path.suffix.lower() == ".eval"
    return isinstance(first.get("eval"), dict) and "task" in first["eval"]


def _parts(source: Source) -> Iterator[Record]:
    return _unpacked(source) if source.is_archive else _json_parts(source)


def _log_rows(source: Source) -> Iterator[Row]:
    parts = _parts(source)
    log = next(parts)
    run, headline = log["eval"], _headline(log)
    for place, sample in enumerate(parts, 1):
        # Every task counts its samples from 1.
        key = {"question": f"{run['task']}/{sample['id']}"}
        yield Row("questions", place, key | _question(sample, run["task"]))
        key |= {"model": run["model"], "trial": sample.get("epoch", 1) - 1}
        error = sample.get("error") or {}
        if "await scorer(" in (error.get("traceback") or ""):  # The answer is not at fault.
            yield Row("answers", place, key | _answer(sample))
            lost = {"judge": headline[0] or "scorer", "score": None, "reason": error["message"]}
            yield Row("scores", place, key | lost)
            continue
        yield Row("answers", place, key | (failed(error) if error else _answer(sample)))
        if sample.get("scores") and not error:
            yield Row("scores", place, key | _scores(sample["scores"], *headline))


def _headline(log: Record) -> tuple[str | None, str | None]:
    """Return the scorer that gives Inspect's main figure, and the key in its value, if any."""
    results = log.get("results") or {}
    if (stated := results.get("headline") or {}).get("scorer"):
        return stated["scorer"], stated.get("score")
    first: Record = next(iter(results.get("scores") or ()), {})
    if first.get("scorer"):
        return first["scorer"], first.get("name")
    # A log that is unfinished has no results.
    scorer: Record = next(iter(log["eval"].get("scorers") or ()), {})
    metrics = scorer.get("metrics")
    return scorer.get("name"), next(iter(metrics), None) if isinstance(metrics, dict) else None


def _reference(sample: Record) -> Any:
    """Inspect wants all of several options, and any one of several texts."""
    target = sample.get("target", sample.get("ideal"))
    if not isinstance(target, list) or len(target) < 2:
        return next(iter(target), None) if isinstance(target, list) else target
    if sample.get("choices") and all(len(str(each)) == 1 for each in target):
        return "All of: " + ", ".join(map(str, target))
    return any_of(target)


def _json_parts(source: Source) -> Iterator[Record]:
    _, log = next(json_objects(source))
    yield log
    yield from log.get("samples") or ()


def _unpacked(source: Source) -> Iterator[Record]:
    """Yield the header and then the samples, holding one at a time."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            # A sample that was tried again is stored again, and the last of a name stands.
            parts = {part.filename: part for part in archive.infolist()}
            if sum(part.file_size for part in parts.values()) > files.MAX_FILE_BYTES:
                raise files.too_large(source.path)
            if any(part.file_size > files.MAX_PART_BYTES for part in parts.values()):
                raise BadInput(
                    f"{source.path} has a part over {files.MAX_PART_BYTES >> 20} MiB once "
                    "decompressed. Write the log without its images, or without that sample."
                )
            header = next((name for name in _HEADERS if name in parts), _HEADERS[0])
            for name in (header, *(n for n in parts if n.startswith("samples/") and n[-1] != "/")):
                with archive.open(name) as part:
                    # With no size, a part that understates its own is unpacked whole.
                    yield json_value(part.read(parts[name].file_size + 1), f"{source.path} {name}")
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError) as error:
        raise BadInput(f"{source.path} is a cut or damaged log ({error}). Copy it again.") from None


def _question(sample: Record, task: str | None = None) -> Record:
    return asked(_attached(sample["input"], sample)) | {
        "options": sample.get("choices"),
        "reference": _reference(sample),
        "category": (sample.get("metadata") or {}).get("category") or task,
    }


def _answer(sample: Record) -> Record:
    output = sample.get("output") or {}
    choice: Record = next(iter(output.get("choices") or ()), {})
    messages = sample.get("messages") or []
    given = sample["input"] if isinstance(sample["input"], list) else []
    # The model's part starts at the first reply that the input did not hold.
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    own = replies[sum(message["role"] == "assistant" for message in given) :]
    # A solver may add examples of replies. Inspect marks those that the model made.
    own = [at for at in replies if messages[at].get("source") == "generate" and at in own] or own
    said = messages[own[0] :] if own else [choice.get("message") or {}]
    if len(said) == 1 and output.get("completion"):  # What the scorers saw.
        said = [{**said[0], "content": output["completion"]}]
    usage = (sample.get("model_usage") or {}).values()
    return ended(
        replied(_attached(said, sample), _attached(_tools(sample), sample)),
        choice.get("stop_reason"),
    ) | {
        "latency_s": output.get("time") if len(said) == 1 else sample.get("working_time"),
        # With a second model, the grader's cost cannot be told from the answer's.
        "cost_usd": next(iter(usage)).get("total_cost") if len(usage) == 1 else None,
    }


def _tools(sample: Record) -> list[Record]:
    """Return the tools that were on offer, which only the calls to a model name."""
    calls = [event for event in sample.get("events") or () if event.get("event") == "model"]
    own = [call for call in calls if call.get("model") == calls[0].get("model")]
    return list({tool["name"]: tool for call in own for tool in call.get("tools") or ()}.values())


def _attached(value: Any, sample: Record) -> Any:
    """Put back the long texts that a log stores once and points to."""
    if isinstance(value, list):
        return [_attached(each, sample) for each in value]
    if isinstance(value, dict):
        return {key: _attached(each, sample) for key, each in value.items()}
    if isinstance(value, str) and value.startswith("attachment://"):
        return (sample.get("attachments") or {}).get(value.removeprefix("attachment://"), value)
    return value


def _scores(scores: Record, judge: str | None, key: str | None) -> Record:
    """The headline scorer is the judge. The others, and a score's named parts, are criteria."""
    values = {}
    for scorer, score in scores.items():
        value = score["value"]
        parts = value.items() if isinstance(value, dict) else [(scorer, value)]
        values[scorer] = {name: _GRADES.get(str(part).lower(), part) for name, part in parts}
    judge = judge or next(iter(scores))
    judge = judge if judge in scores else judge.rpartition("/")[2]
    own = values.pop(judge, {})
    # Of several parts, only the log can say which is the score. Without it, the user must choose.
    key = next(iter(own), None) if len(own) < 2 else key if key in own else None
    chosen = {"score": own.pop(key or "", None)} if key or not own else {}
    others = {name: value for parts in (own, *values.values()) for name, value in parts.items()}
    reason = scores.get(judge, {}).get("explanation")
    return {"judge": judge, "reason": reason} | chosen | criteria(others)


def _data_set_rows(source: Source) -> Iterator[Row]:
    for number, (line, sample) in enumerate(json_objects(source), 1):
        cells = {"question": sample.get("id", number)} | _question(sample)
        read = ["input", "target", "ideal", "id", "choices"]
        if {*(sample.get("metadata") or ())} <= {"category"}:
            read.append("metadata")
        yield Row("questions", line, with_rest(cells, sample, *read))


register(
    ImportFormat(
        "Inspect",
        _is_log,
        _log_rows,
        records=lambda source: enumerate(_parts(source)),
        unit="sample",
        suffixes=(".eval",),
        scale=(0.0, 1.0),
    )
)
register(
    ImportFormat(
        "Inspect data set",
        lambda _, first: "input" in first and first.keys() <= _DATA_SET_KEYS,
        _data_set_rows,
    )
)
