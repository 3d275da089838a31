"""The public surface of whichever peerjury is installed, as one fact a line.

It uses public names alone, so it describes any release. To pin a new one, run at its commit:

    python tests/surface/describe.py > tests/surface/VERSION.txt
"""

import ast
import csv
import dataclasses
import inspect
import json
import re
import shutil
import subprocess
import sys
import typing
from collections.abc import Mapping
from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
import pyarrow.parquet as pq
from click.testing import CliRunner
from pydantic import BaseModel

import peerjury
from peerjury.cli import cli

HERE = Path(__file__).resolve().parent
RUNS = ("tournament", "jury", "audit", "import")
BUILT_BY_USERS = ("Estimate", "Judgment")
MODULES = ("peerjury", "peerjury.actors.providers.simulated")
VARIABLE = re.compile(r"_?PEERJURY_\w+|[A-Z_]+_(API_KEY|BASE_URL|API_BASE|ENDPOINT)|RAY_ADDRESS")
COMMANDS = (
    *(f"report {run}" for run in RUNS),
    *(f"replay {run}" for run in ("tournament", "audit")),
    "explain tournament ash",
    "compare tournament tournament",
    "route tournament",
    "verify tournament",
    "review jury --min-score 0",
    "review jury --question {item}",
    "check small.json",
    "run small.json --out small --no-ray",
    "arbitrate small --plan arbiters.yaml --no-ray",
    "watch small.json --once --no-ray",
    "import battles.csv --out battles",
    "report battles",
)
INPUTS = {
    "small.json": json.dumps(
        {
            "models": [{"name": name, "model": f"simulated/{name}"} for name in "abc"],
            "tournament": {"total_questions": 3, "modes": ["blind"]},
        }
    ),
    "battles.csv": "question,judge,model_a,model_b,winner\nq,j,a,b,model_a\nr,j,a,b,model_b\n",
}
REQUESTS = (
    *(f"GET {path}" for path in ("/", "/stamp", "/runs/1", "/runs/1/stamp", "/v1/models")),
    *(f"POST {path}" for path in ("/view", "/runs/1/view", "/runs/1/decisions")),
    "GET /v1/models/{task}",
    "POST /v1/chat/completions",
)


def python_names():
    for name in peerjury.__all__:
        found, where = getattr(peerjury, name), f"python {name}"
        yield where
        if inspect.isfunction(found) or name in BUILT_BY_USERS:
            yield from parameters(where, found)
        if inspect.isfunction(found):
            returned = typing.get_type_hints(found).get("return")
            yield from attributes(f"{where}()", returned)
        elif issubclass(found, Exception):
            yield from (f"{where} is a {base.__name__}" for base in found.__mro__[1:])
        else:
            yield from members(where, found)


def parameters(where, function):
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"{where} takes {each.name}"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{where} takes {each.name} at {at}"
        if each.default is not each.empty:
            yield f"{where} takes {each.name} = {each.default!r}"
        elif each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield f"{where} requires {each.name}"


def members(where, kind, within=()):
    """Name each attribute by its path, since the classes along it are not public."""
    hints = (
        typing.get_type_hints(kind, localns=lazy_imports(kind.__module__))
        if dataclasses.is_dataclass(kind)
        else {}
    )
    if issubclass(kind, BaseModel):
        hints = {name: field.annotation for name, field in kind.model_fields.items()}
    for name in {*hints, *dir(kind)} - set(dir(BaseModel)) | set(hints):
        if name.startswith("_"):
            continue
        if name in hints:
            yield f"{where}.{name}"
            yield from attributes(f"{where}.{name}", hints[name], (*within, kind))
        elif not within:  # The helpers of a nested class are its own affair.
            yield f"{where}.{name}"
            if inspect.isfunction(method := getattr(kind, name)):
                yield from parameters(f"{where}.{name}", method)


@cache
def lazy_imports(module):
    """Return the names that a module imports for its annotations alone."""
    names = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec("\n".join(map(ast.unparse, node.body)), names)
    return names


def attributes(where, hint, within=()):
    if origin := typing.get_origin(hint):
        inner = typing.get_args(hint)
        for each in inner[1:] if origin in (dict, Mapping) else inner:
            yield from attributes(where, each, within)
    elif inspect.isclass(hint) and hint not in within:
        if hint.__name__ in peerjury.__all__:
            yield f"{where} holds {hint.__name__}"
        elif dataclasses.is_dataclass(hint) or issubclass(hint, BaseModel):
            yield from members(where, hint, (*within, None))


def commands():
    context = click.Context(cli)
    for name in cli.list_commands(context):
        where, position = f"command {name}", 0
        yield where
        for each in cli.get_command(context, name).params:
            spellings = each.opts
            if isinstance(each, click.Argument):
                position += 1
                spellings = [f"argument {position}"]
            for flag in spellings:
                yield f"{where} takes {flag}{' alone' if getattr(each, 'is_flag', 0) else ''}"
                yield from (f"{where} takes {flag} {c}" for c in getattr(each.type, "choices", ()))
                if each.required:
                    yield f"{where} requires {flag}"
                if isinstance(each.default, str | int) and each.default:
                    yield f"{where} takes {flag} = {each.default}"


def settings():
    for kind in ("plan", "rules"):
        schema = json.loads(output(f"schema {kind}"))
        yield from schema_keys(f"key {kind}", schema, schema["$defs"])


def schema_keys(where, schema, definitions):
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{where} may be {value}" for value in schema.get("enum", ()))
    if "const" in schema:
        yield f"{where} may be {schema['const']}"
    yield from (f"{where} requires {key}" for key in schema.get("required", ()))
    for key, inner in schema.get("properties", {}).items():
        yield f"{where}.{key}"
        yield from schema_keys(f"{where}.{key}", inner, definitions)
    parts = map(schema.get, ("items", "additionalProperties", "propertyNames"))
    for inner in (*parts, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from schema_keys(where, inner, definitions)


def output(line):
    done = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    assert done.exit_code == 0, f"{line}: {done.output}"
    return done.stdout


def json_keys(where, value):
    if isinstance(value, list):
        for each in value:
            yield from json_keys(where, each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{where}.{key}"
            yield from json_keys(f"{where}.{key}", each)


def results():
    item = peerjury.open_run("jury").report().to_dict()["verdicts"][0]["question"]
    for line in COMMANDS:
        found = json.loads(output(f"{line.format(item=item)} --format json"))
        name = line.split()[0]
        # These two print the report, whose keys the stored runs already pin.
        yield from json_keys(
            f"json {name}",
            dict.fromkeys(found) if "--no-ray" in line and name != "watch" else found,
        )


def exports():
    for run in (*RUNS, "battles"):
        for form in ("csv", "parquet"):
            output(f"export {run} --format {form} --out {run}-{form}")
            for path in Path(f"{run}-{form}").iterdir():
                yield from (f"export {path.name} has {column}" for column in columns(path))
    output("export tournament --format package --out package")
    yield from (f"package has {path.name}" for path in Path("package").iterdir())


def columns(path):
    if path.suffix == ".parquet":
        return pq.read_schema(path).names
    with path.open(encoding="utf-8-sig", newline="") as file:
        return next(csv.reader(file))


def routes():
    command = [sys.executable, "-m", "peerjury", "serve", "small", "jury", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if line.startswith("Serving")).split()[2]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                yield from answered(client)
        finally:
            server.kill()


def answered(client):
    task = client.get("/v1/models").json()["data"][0]["id"]
    chat = {"model": task, "messages": [{"role": "user", "content": "Hello."}]}
    for request in REQUESTS:
        method, path = request.format(task=task).split(" ", 1)
        response = client.request(method, path, json=chat if "chat" in path else {})
        where = f"route {request}"
        if response.status_code not in (404, 405):
            yield where
        yield from (f"{where} sends {h}" for h in response.headers if h.startswith("x-peerjury"))
        if path.startswith("/v1"):
            yield from json_keys(f"{where} gives ", response.json())


def variables():
    package = Path(peerjury.__file__).parent
    for path in (*package.glob("*.py"), *package.glob("*/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and VARIABLE.fullmatch(str(node.value)):
                yield f"variable {node.value}"


def modules():
    for module in MODULES:
        said = subprocess.check_output([sys.executable, "-m", module, "--help"], text=True)
        yield from (f"module {module} takes {flag}" for flag in re.findall(r"--[a-z-]+", said))


def describe():
    """Work in a copy of the frozen runs, so that every release is asked the same."""
    parts = (python_names, commands, settings, results, exports, routes, variables, modules)
    with TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copytree(HERE.parent / "formats" / "1", ".", dirs_exist_ok=True)
        for name, text in INPUTS.items():
            Path(name).write_text(text, "utf-8")
        return {fact for part in parts for fact in part()}


if __name__ == "__main__":
    print(*sorted(describe()), sep="\n")
