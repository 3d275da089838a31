"""The JSON or JSON Lines results of `promptfoo eval --output`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from peerjury.datasets.readers.chats import asked, criteria, ended, failed
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.cells import as_text
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.base import digest
from peerjury.events.schema import Record

_ERRORED = 2
"""The `failureReason` of a test that did not run. A failed assertion has an `error` too."""
_LONGEST_LABEL = 40


def _recognises(source: Source, first: Record) -> bool:
    summary = first.get("results")
    if isinstance(summary, dict):
        return {"results", "stats"} <= summary.keys()
    return "success" in first and all(
        isinstance(first.get(key), dict) for key in ("provider", "prompt")
    )


def _results(source: Source) -> list[Record]:
    found = [each for _, each in json_objects(source)]
    return found[0]["results"]["results"] if "results" in found[0] else found


def _rows(source: Source) -> Iterator[Row]:
    """A question is a test's variables, and a contestant a provider with one of the prompts."""
    results = _results(source)
    several = len(set(map(_label, results))) > 1
    seen: Counter[tuple[str, str]] = Counter()
    described: set[str] = set()
    for place, (result, model) in enumerate(
        zip(results, _told_apart(results, several), strict=True), 1
    ):
        test = result.get("testCase") or {}
        given = test.get("vars") or result.get("vars") or {}
        variables = {k: as_text(v) or "" for k, v in given.items() if not k.startswith("__")}
        question = digest(variables or as_text(test.get("description") or result.get("testIdx")))
        key = {"question": question, "model": model, "trial": seen[question, model]}
        if question not in described:
            described.add(question)
            cells = _variables(variables, result) if several else _prompt(result["prompt"]["raw"])
            cells["category"] = (test.get("metadata") or {}).get("category")
            yield Row("questions", place, {"question": question} | cells)
        seen[question, model] += 1
        yield Row("answers", place, key | (answer := _answer(result)))
        if "error" not in answer and (score := _score(result)):
            yield Row("scores", place, key | score)


def _told_apart(results: list[Record], several: bool) -> list[str]:
    """Name each result's contestant. One provider may enter twice, under other settings."""
    entries = [(_contestant(each, several), each.get("promptIdx") or 0) for each in results]
    columns = defaultdict(list)
    for name, column in sorted(set(entries)):
        columns[name].append(column)
    return [
        f"{name} #{columns[name].index(column) + 1}" if columns[name][1:] else name
        for name, column in entries
    ]


def _label(result: Record) -> str:
    """Results before version 3 name a prompt by `display`."""
    return as_text(result["prompt"].get("label") or result["prompt"].get("display")) or ""


def _contestant(result: Record, several: bool) -> str:
    name = result["provider"].get("label") or result["provider"]["id"]
    label = _label(result)
    if len(label) > _LONGEST_LABEL or "\n" in label:
        label = f"prompt {digest(label)[:6]}"
    return f"{name} ({label})" if several else str(name)


def _prompt(raw: str) -> Record:
    try:
        return asked(json.loads(raw) if raw.lstrip().startswith("[") else raw)
    except (ValueError, LookupError, TypeError):
        return asked(raw)


def _variables(variables: dict[str, str], result: Record) -> Record:
    """Leave out the variables that only assertions use, which may hold the right answer."""
    raw = result["prompt"]["raw"]
    shown = {k: v for k, v in variables.items() if v in raw or json.dumps(v)[1:-1] in raw}
    lines = [f"{name}: {value}" if len(shown) > 1 else value for name, value in shown.items()]
    return asked("\n".join(lines)) if lines else _prompt(raw)


def _answer(result: Record) -> Record:
    response = result.get("response") or {}
    if response.get("error") or "output" not in response:
        return failed(response.get("error") or result.get("error") or "There is no output.")
    latency = None if response.get("cached") else result.get("latencyMs")
    return ended(response["output"], response.get("finishReason")) | {
        "latency_s": None if latency is None else latency / 1000,
        "cost_usd": result.get("cost") or None,  # It is 0 where the price is not known.
    }


def _score(result: Record) -> Record | None:
    """A test with no assertions passes unjudged, and one whose grader broke fails unjudged."""
    grading: dict[str, Any] = result.get("gradingResult") or {}
    checks = grading.get("componentResults") or ()
    if result.get("failureReason") == _ERRORED or any(map(_grader_failed, checks)):
        return {"judge": "promptfoo", "score": None, "reason": result.get("error")}
    if not checks:
        return None
    cells = {"judge": "promptfoo", "score": result["score"], "reason": grading.get("reason")}
    # A named metric may be called `pass` too.
    named = criteria(result.get("namedScores") or {})
    named = {f"{name}_score" if name == "pass" else name: value for name, value in named.items()}
    return cells | named | {"pass": result.get("success", grading.get("pass"))}


def _grader_failed(check: Record) -> bool:
    """Some versions mark this. In others, such a check has the grader's usage but no assertion."""
    unmarked = "tokensUsed" in check and not check.keys() & {"assertion", "componentResults"}
    return bool(
        (check.get("metadata") or {}).get("graderError") or (unmarked and not check["pass"])
    )


register(
    ImportFormat(
        "promptfoo",
        _recognises,
        _rows,
        records=lambda source: enumerate(_results(source), 1),
        unit="result",
        scale=(0.0, 1.0),
        hashed_ids=True,
    )
)
