"""A replication package: a run's log, and everything that follows from it, with checksums."""

import hashlib
import platform
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import orjson
import yaml

from peerjury.app.exporting import copy_attachments, replacing, write_tables
from peerjury.app.old_logs import logged_secrets
from peerjury.events.attachments.staging import hashes_in
from peerjury.events.base import digest
from peerjury.events.errors import BadInput
from peerjury.events.layout import ATTACHMENTS_FOLDER, HEAD_FILE, LOG_FILE
from peerjury.events.log import LogReader
from peerjury.events.outputs import CHECKSUMS
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import FORMAT, Record
from peerjury.events.store import Location, existing_store
from peerjury.projections.cache import CACHE_FOLDER, open_tables
from peerjury.projections.tables import Tables
from peerjury.report.render.plain import as_json
from peerjury.version import VERSION

VERSIONS = "versions.json"
RULES = "rules.yaml"
FIGURES = "report.json"
FLAGS = "flags.json"
PROMPTS = "prompts.jsonl"
PAGES = ("report.md", "report.html")

_OWN = (
    *(CHECKSUMS, VERSIONS, RULES, FIGURES, PROMPTS, *PAGES, LOG_FILE, HEAD_FILE, CACHE_FOLDER),
    *("README.md", "plan.yaml", FLAGS, "experiments", "templates", "reports", "tables"),
    ATTACHMENTS_FOLDER,
)
_LIBRARIES = ("numpy", "scipy", "pyarrow", "networkx", "onnxruntime")
_FOLDERS = {"peer": "evaluators", "juror": "evaluators", "arbiter": "arbiters", "person": "people"}
_MOST_REPORTS = 1000
_README = """\
# A peerjury replication package
{simulated}
Check it, with no keys and no model call, by running this in its folder:

    peerjury verify .

It was made by peerjury {version}. Its log has {seq} events and ends in the hash `{hash}`.

| File | Holds |
|---|---|
| `report.html`, `report.md`, `report.json` | The results, under `rules.yaml` |
| `flags.json` | The biases found significant, an audit's flags, and identities that did not match |
| `plan.yaml`, `experiments/` | The plan with its defaults written out, and the arbiters' plans |
| `prompts.jsonl`, `templates/` | The exact prompt of each call (an import has none) |
| `reports/` | All that each evaluator, arbiter and person said |
| `tables/` | The raw matrices: scores, battles and claims, with questions, answers and calls |
| `events.jsonl`, `head.json` | The log, from which all of the above is computed |
| `versions.json`, `SHA256SUMS` | What computed it, and a checksum of every file |
"""


def export_package(run: Location, out: Path, rules: Rules | None = None) -> list[str]:
    """Make a package in `out` of the run as it stands. Return the names of its files."""
    existing_store(run)
    _check_not_grown(out)
    if secrets := logged_secrets(run):
        raise BadInput(f"A package holds the whole log, so none was made. {secrets}")
    with replacing(out, _OWN, signs=(CHECKSUMS,)) as draft:
        build_package(run, draft, rules)
        _write(draft / VERSIONS, as_json(_versions()))
        (draft / ".gitattributes").write_bytes(b"* -text\n")  # Or git may change the line ends.
        names = list(package_files(draft))
        listing = "".join(f"{checksum(draft / name)}  {name}\n" for name in names)
        _write(draft / CHECKSUMS, listing)
    return [*names, CHECKSUMS]


def _check_not_grown(out: Path) -> None:
    """A package can be added to as a run, and its log is then the only copy of those events."""
    log, sums = out / LOG_FILE, out / CHECKSUMS
    if log.is_file() and sums.is_file() and checksum(log).encode() not in sums.read_bytes():
        raise BadInput(
            f"The log in {out} has changed since it was packaged, so it is a run of its own and "
            "was left alone. Give --out a new or empty folder."
        )


def build_package(run: Location, folder: Path, rules: Rules | None) -> None:
    """Write all that follows from a log and rules. Nothing else of `run` is read or written."""
    from peerjury.actors.protocols.sent_prompts import exact_prompts

    _copy_log(run, folder)
    tables = open_tables(folder)
    planned = Rules().over(tables.plan.rules)
    rules = (rules or Rules()).over(planned)
    # The plan's own rules may name what an unfinished run has yet to reach; given ones may not.
    _write_results(tables, None if rules.model_dump() == planned.model_dump() else rules, folder)
    _write_plans(tables, rules, folder)
    with (folder / PROMPTS).open("wb") as file:
        for prompt in exact_prompts(folder):
            file.write(orjson.dumps(prompt, option=orjson.OPT_APPEND_NEWLINE))
    _write_reports(folder)
    (folder / "tables").mkdir()
    write_tables(tables, folder / "tables", "csv")
    label = "\n**Simulated:** some or all of this came from simulated models.\n"
    readme = _README.format(
        simulated=label if tables.simulated else "", version=VERSION, **vars(tables.head)
    )
    _write(folder / "README.md", readme)
    shutil.rmtree(folder / CACHE_FOLDER, ignore_errors=True)


def package_files(folder: Path) -> Iterator[str]:
    """Yield the files that the checksums cover: not hidden ones, nor the cache of a `report`."""
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in name.parts)
        if not (path.is_dir() or hidden or name.parts[0] in (CACHE_FOLDER, CHECKSUMS)):
            yield name.as_posix()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def safe_name(name: str) -> str:
    """Return a file name for any model's name, distinct even where case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60].strip("-")
    reserved = re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d", plain)
    return plain if plain == name and not reserved else f"{plain or 'name'}-{digest(name)[:8]}"


def _copy_log(run: Location, folder: Path) -> None:
    """Copy the whole events and their attachments, checked. A live run may be in mid-line."""
    reader = LogReader(run)
    copy_attachments(hashes_in(reader), reader.store, folder)
    with reader.store.read() as log, (folder / LOG_FILE).open("wb") as copy:
        shutil.copyfileobj(log, copy)
        copy.truncate(reader.position.offset)
    (folder / HEAD_FILE).write_bytes(orjson.dumps(reader.position.head))


def _write_results(tables: Tables, rules: Rules | None, folder: Path) -> None:
    from peerjury.projections.report import build_report
    from peerjury.report.printed import report_parts
    from peerjury.report.render.html import as_html
    from peerjury.report.render.markdown import as_markdown

    report = build_report(tables, rules)
    figures = as_json(report)
    _write(folder / FIGURES, figures)
    _write(folder / "report.md", as_markdown(report_parts(report)))
    _write(folder / "report.html", as_html(tables, report))
    _write(folder / FLAGS, as_json(_flags(orjson.loads(figures))))


def _flags(figures: Record) -> Record:
    families = (figures.get("bias") or {}).items()
    return {
        "bias": {
            family: [row for row in rows if isinstance(row, dict) and row.get("significant")]
            for family, rows in families
            if isinstance(rows, list) and family != "notes"
        },
        "audit": (figures.get("audit") or {}).get("flags", []),
        "identities": [row for row in figures["identities"] if row["status"] != "matched"],
    }


def _write_plans(tables: Tables, rules: Rules, folder: Path) -> None:
    _write(folder / RULES, _as_yaml(rules.model_dump(mode="json")))
    for opening in tables.openings:
        name = opening.get("experiment")
        plan = f"experiments/{safe_name(name)}.yaml" if name else "plan.yaml"
        _write(folder / plan, _as_yaml(opening["plan"]))
        for template, text in opening["templates"].items():
            place = folder / (f"experiments/{safe_name(name)}" if name else "templates")
            _write(place / f"{safe_name(template)}.jinja", text)


def _write_reports(folder: Path) -> None:
    """Sort the events in which somebody passes judgment into a file for each."""
    places: dict[tuple[str, str], Path] = {}
    buffered: dict[Path, list[bytes]] = defaultdict(list)
    size = 0
    for record in LogReader(folder):
        if record["type"] == "JudgmentCast":
            author = record.get("judge", "unknown")
        elif record["type"] == "AnswerGiven" and ("claims" in record or "role" in record):
            author = record["model"]
        else:
            continue
        key = _FOLDERS[record.get("role", "peer")], author
        if key not in places:
            # A crowd can have a hundred thousand judges.
            name = safe_name(author) if len(places) < _MOST_REPORTS else "others.all"
            places[key] = folder / "reports" / key[0] / f"{name}.jsonl"
        said = {name: value for name, value in record.items() if name not in ("hash", "more")}
        buffered[places[key]].append(line := orjson.dumps(said) + b"\n")
        if (size := size + len(line)) > 2**26:
            _append(buffered)
            size = 0
    _append(buffered)


def _append(buffered: dict[Path, list[bytes]]) -> None:
    for path, lines in buffered.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.writelines(lines)
    buffered.clear()


def _versions() -> Record:
    versions: Record = {"peerjury": VERSION, "log_format": FORMAT}
    versions["python"] = platform.python_version()
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def _as_yaml(document: Record) -> str:
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False, width=100)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="")
