"""A baseline runs with its own code and files, or not at all."""

import asyncio
import json
from contextlib import aclosing

import pytest

import peerjury
from peerjury.actors.calls import Prompt
from peerjury.actors.providers.functions import FunctionClient, function_endpoint
from peerjury.events.plan.models import ModelSpec
from tests.support import engine, records

IMPORTS = "from shop.core import WORD\ndef answer(row): return WORD"
IMPORTS_LATE = "def answer(row):\n    from shop.core import WORD\n    return WORD"
READS = "def answer(row): return open('prompt.txt').read()"
SPAWNS = """import subprocess, sys
def answer(row):
    code = "from shop.core import WORD; print(WORD, end='')"
    return subprocess.check_output([sys.executable, "-P", "-c", code], text=True)"""


@pytest.fixture(autouse=True)
def _in_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def checkouts(folder, entry, code, packages=".", head="."):
    for root, word in (("base", "GOOD"), (head, "BROKEN")):
        package = {"shop/__init__.py": "", "shop/core.py": f"WORD = {word!r}"}
        write(folder / root / packages, package)
        write(folder / root, {entry: code, "prompt.txt": word})


def reply(folder, target, rival=None, **settings):
    model = ModelSpec(name="old", model=f"python/{target}:answer", **settings)
    rivals = [ModelSpec(name="new", model=f"python/{rival}:answer")] if rival else []

    async def sent():
        async with aclosing(FunctionClient(function_endpoint(model, folder, rivals))) as client:
            return await client.send(Prompt("Hi"))

    found = asyncio.run(sent())
    return found.fault or found.text


@pytest.mark.parametrize(
    ("entry", "code", "packages"),
    [
        ("shop/main.py", IMPORTS, "."),
        ("evals/entry.py", IMPORTS_LATE, "."),
        ("app.py", READS, "."),
        ("evals/entry.py", IMPORTS, "src"),
        ("app.py", SPAWNS, "libs/python"),
    ],
    ids=["package", "late import", "relative file", "src", "subprocess"],
)
def test_a_second_checkout_is_found_without_a_root(tmp_path, monkeypatch, entry, code, packages):
    checkouts(tmp_path, entry, code, packages)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / packages))
    assert reply(tmp_path, f"base/{entry}") == "GOOD"
    assert reply(tmp_path, entry) == "BROKEN"


@pytest.mark.parametrize("target", ["base/shop/main.py", "shop/main.py", "shop.main"])
def test_a_root_is_the_working_folder_and_the_import_root(tmp_path, target):
    code = "from shop.core import WORD\ndef answer(row): return WORD + open('prompt.txt').read()"
    checkouts(tmp_path, "shop/main.py", code)
    assert reply(tmp_path, target, root="base") == "GOODGOOD"


def test_a_candidate_beside_the_baseline_is_not_imported(tmp_path, monkeypatch):
    checkouts(tmp_path, "shop/main.py", IMPORTS, head="head")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "head"))
    assert reply(tmp_path, "base/shop/main.py", rival="head/shop/main.py") == "GOOD"


def test_variants_still_share_the_plans_files(tmp_path):
    code = "import common\ndef answer(row): return common.WORD + open('prompt.txt').read()"
    files = {"v1/app.py": code, "v2/app.py": code, "common.py": "WORD = 'a'", "prompt.txt": "b"}
    write(tmp_path, files)
    assert reply(tmp_path, "v1/app.py", rival="v2/app.py") == "ab"


@pytest.mark.parametrize("editable", [True, False])
def test_an_installed_candidate_is_not_imported(tmp_path, monkeypatch, editable):
    checkouts(tmp_path, "app.py", IMPORTS, "parts/shop/lib" if editable else "parts/shop/src")
    site = tmp_path / ".venv/site-packages"
    if editable:
        hook = f"""import sys
from importlib.machinery import PathFinder
class Hook:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{str(tmp_path / "parts/shop/lib")!r}])
sys.meta_path.append(Hook)"""
        write(site, {"sitecustomize.py": hook})
    else:
        source = json.dumps({"url": (tmp_path / "parts/shop").as_uri(), "dir_info": {}})
        write(site, {"shop/__init__.py": "", "shop/core.py": "WORD = 'BROKEN'"})
        write(site / "shop-1.dist-info", {"direct_url.json": source, "RECORD": "shop/core.py,,"})
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert reply(tmp_path, "base/app.py") == "GOOD"
    assert reply(tmp_path, "app.py") == "BROKEN"


def test_a_baseline_that_reads_the_candidates_file_gives_no_answer(tmp_path):
    code = f"def answer(row): return open({str(tmp_path / 'prompt.txt')!r}).read()"
    checkouts(tmp_path, "app.py", code)
    fault = reply(tmp_path, "base/app.py")
    assert fault.kind == "denied" and "base/prompt.txt" in fault.message


def plan(entry):
    models = [
        {"name": "old", "model": f"python/base/{entry}:answer", "concurrency": 1},
        {"name": "judge", "model": "simulated/judge", "roles": ["judge"]},
        {"name": "other", "model": "simulated/other", "roles": ["answer"]},
    ]
    return {"models": models, "tournament": {"questions": ["Hi"], "modes": ["blind"]}}


def test_a_checkout_that_cannot_be_told_is_refused_until_it_has_a_root(tmp_path, out):
    checkouts(tmp_path, "evals/entry.py", IMPORTS)
    (tmp_path / "evals/entry.py").unlink()
    document = plan("evals/entry.py")
    with pytest.raises(peerjury.BadInput, match=r"shop/core\.py.*`root`"):
        peerjury.run(document, out, use_ray=False)
    document["models"][0]["root"] = "absent"
    with pytest.raises(peerjury.BadInput, match="absent; to choose another folder, set `root`"):
        peerjury.run(document, out, use_ray=False)
    (tmp_path / "base/.git").touch()
    assert reply(tmp_path, "base/evals/entry.py") == "GOOD"


@pytest.mark.slow
def test_on_ray_a_baseline_has_its_own_code_and_its_files_are_logged(tmp_path, out):
    checkouts(tmp_path, "shop/main.py", IMPORTS)
    file = engine.saved(plan("shop/main.py") | {"tournament": {"questions": "q.txt"}}, tmp_path)
    write(tmp_path, {"q.txt": "Where is my parcel?"})
    peerjury.run(file, out)
    assert [a["text"] for a in records(out, "AnswerGiven") if a["model"] == "old"] == ["GOOD"]
    (call,) = [each for each in records(out, "CallRecorded") if each["model"] == "old"]
    files = {path.removeprefix("$* in ") for path in call["files"]}
    assert files == {"main.py", "core.py", "__init__.py"}
