"""No secret reaches a log, a judge or a stranger's server. Every secret here is made up."""

import json
import os

import pytest

import peerjury
from peerjury.actors.engine.preflight import load_keys
from peerjury.actors.protocols.extension import differences
from peerjury.actors.providers.presets import endpoint_of
from peerjury.app.package import export_package
from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.events.redaction import Redactor
from peerjury.plans.loading import load_plan
from tests.app.test_verify import contents
from tests.support import engine, records
from tests.support.imports import command, imported, result, saved
from tests.support.mock import chat, error, send

MINE, PASSWORD, LOADED = "v9Qx7Lm2Zr5T", "walrus-77", "n4Hs8Pe1Wc6Y"
RANDOM = "q7Zt4Lw9Xb2Nc8Vm5Kd1Rf6Hg3Js0PyU"
KEY = f"sk-proj-{RANDOM}"
APP = """
import json, os, pathlib
KEY, LOADED = pathlib.Path(__file__).with_name("vault").read_text().split()

def old(row):
    return "Fine."

def new(row):
    os.environ["VAULT_TOKEN"] = LOADED
    call = {"name": "get", "arguments": json.dumps({"auth": os.environ["MY_API_KEY"]})}
    match row["text"]:
        case "url": raise OSError(f"cannot reach {os.environ['DATABASE_URL']}")
        case "file": raise ValueError(f"{KEY} was refused")
        case "tool": return [{"role": "assistant", "tool_calls": [{"function": call}]}]
    return f"Use {os.environ['MY_API_KEY']} or {LOADED}."
"""


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    """Reading a .env file changes the environment, so each test gets it back as it was."""
    before = dict(os.environ)
    monkeypatch.chdir(tmp_path)
    os.environ.update(MY_API_KEY=MINE, DATABASE_URL=f"postgres://app:{PASSWORD}@db.test/shop")
    yield
    os.environ.clear()
    os.environ.update(before)


def assert_clean(*things):
    for secret in (MINE, PASSWORD, LOADED, RANDOM):
        assert secret not in repr(things)


def judge(mock):
    mock.answer(200, chat("No idea."))
    return {"name": "judge", "model": "openai/m", "base_url": mock.url, "roles": ["judge"]}


def leaks(warnings):
    return [text.partition(" (")[0] for text in warnings if text.startswith("A secret leaked")]


def test_a_secret_in_a_category_or_a_flag_is_not_stored(tmp_path):
    header = "question,category,judge,model,score,failure_categories\n"
    imported(tmp_path, f"{header}q,{MINE},j,m,7,{KEY}\n")
    assert_clean(records(tmp_path / "run"))
    assert imported(tmp_path, f"{header}q,{MINE},j,other,7,\n")["added"]["scores"] == 1


def test_a_functions_secrets_reach_neither_the_log_nor_the_judge(tmp_path, out, mock):
    saved(tmp_path, APP, "app.py")
    saved(tmp_path, f"{KEY} {LOADED}", "vault")
    saved(tmp_path, "id,text\n1,url\n2,file\n3,tool\n4,say\n", "q.csv")
    apps = [{"name": n, "model": f"python/app.py:{n}", "concurrency": 1} for n in ("old", "new")]
    models = [*apps, {"name": "sim", "model": "simulated/sim", "roles": ["judge"]}, judge(mock)]
    plan = {"models": models, "tournament": {"questions": "q.csv", "modes": ["blind"]}}
    engine.run(engine.saved(plan, tmp_path), out)
    assert "leaked secret: MY_API_KEY" in repr(mock.sent)
    command("export", out, "--format", "package", "--out", "package")
    assert_clean(mock.sent, contents(out), contents(tmp_path / "package"))
    said = [each["message"] for each in records(out, "WorkFailed") if each["model"] == "new"]
    assert "postgres://app:[leaked secret: DATABASE_URL]@db.test/shop" in " ".join(said)
    expected = [
        f"A secret leaked into the {kind} of new, on 2 questions" for kind in ("answers", "errors")
    ]
    assert leaks(result("report", out)["warnings"]) == expected
    assert leaks(peerjury.gate(out, baseline="old", candidate="new").warnings) == expected


def test_a_providers_reply_and_error_lose_other_secrets_too(mock):
    assert mock.answer(200, chat(f"It is {MINE}.")).call().text == (
        "It is [leaked secret: MY_API_KEY]."
    )
    fault = mock.answer(500, error(f"upstream redis://:hunter2@cache, {KEY}")).call().fault
    assert "redis://:[leaked secret: password]@cache, [leaked secret: API key]" in fault.message


def test_imported_errors_answers_and_reasons_are_redacted_and_import_again(tmp_path):
    rows = [
        {"question": "1", "model": "a", "answer": f"Use {MINE}.", "question_text": f"Is {KEY} ok?"},
        {"question": "1", "model": "b", "answer": "", "error": f"OSError: ftp://u:{PASSWORD}@h"},
    ]
    imported(tmp_path, rows, name="answers.jsonl")
    more = {"question": "2", "model": "a", "answer": "Fine."}
    again = imported(tmp_path, [rows[0], more], name="more.jsonl")
    assert again["added"]["answers"] == 1
    assert not [text for text in again["warnings"] if "different ids" in text]
    imported(tmp_path, f"question,judge,model,score,reason\n1,j,a,2,It shows {MINE}\n")
    assert_clean(contents(tmp_path / "run"))
    assert len(leaks(result("report", tmp_path / "run")["warnings"])) == 3


@pytest.mark.parametrize(
    "section",
    [
        {"jury": {"rubric": "Be fair.", "items": "rows.jsonl"}},
        {"tournament": {"questions": "q.csv", "answers": ["rows.jsonl"], "modes": ["blind"]}},
    ],
    ids=["jury", "tournament"],
)
def test_a_plans_table_of_answers_is_redacted_and_resumes(tmp_path, out, mock, section):
    trace = [
        {"role": "user", "content": "Log me in."},
        {"role": "assistant", "content": f"Your keys:\n{KEY}\n{MINE}"},
    ]
    rows = [
        {"question": "1", "model": "a", "answer": json.dumps(trace)},
        {"question": "1", "model": "b", "answer": "No."},
    ]
    saved(tmp_path, rows, "rows.jsonl")
    saved(tmp_path, "id,text\n1,Log me in.\n", "q.csv")
    sims = [{"name": name, "model": f"simulated/{name}", "roles": ["judge"]} for name in "xy"]
    plan = engine.saved({"models": [*sims, judge(mock)], **section}, tmp_path)
    engine.run(plan, out)
    assert "leaked secret: API key" in repr(mock.sent)
    os.environ["MY_API_KEY"] = "changed-since-42"
    engine.run(plan, out)
    assert len(records(out, "AnswerGiven")) == 2
    assert_clean(mock.sent, contents(out))


def one_model(**settings):
    return {"models": [{"name": "m", "model": "openai/m", **settings}], "tournament": {}}


@pytest.mark.parametrize(
    "settings",
    [
        {"params": {"api_key": "0a1b2c3d4e"}},
        {"params": {"extra": {"providers": [{"accessToken": "0a1b2c3d4e"}]}}},
        {"params": {"user": KEY}},
        {"params": {"metadata": {"note": MINE}}},
        {"headers": {"x-api-key-prod": "0a1b2c3d4e"}},
        {"headers": {"x-tenant": MINE}},
        {"base_url": f"https://gateway.test/{KEY}/v1"},
        {"base_url": f"https://gateway.test/{RANDOM}/v1"},
        {"base_url": f"https://gateway.test/{MINE}/v1"},
        {"base_url": "https://gateway.test/key/0a1b2c3d4e5f6a7b/v1"},
    ],
)
def test_a_key_in_a_plan_is_refused_with_the_way_to_pass_it(settings):
    with pytest.raises(BadInput, match=r"looks like a secret.*\$\{MY_KEY\}") as refusal:
        load_plan(one_model(**settings))
    assert_clean(str(refusal.value))
    assert "0a1b2c" not in str(refusal.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"params": {"prompt_cache_key": "tenant-4711", "stop_token": "<|im_end|>", "seed": 1}},
        {"params": {"schema": {"properties": {"password": {"type": "string"}}}}},
        {"headers": {"x-api-key-prod": "${MY_API_KEY}", "x-key-id": "team-search-01"}},
        {"base_url": "https://gateway.test/v1/0f3a9c1d7e5b42a68c0d1e2f3a4b5c6d/prod/openai"},
        {"base_url": "https://gateway.test/models/Meta-Llama-3.1-70B-Instruct-Turbo/v1"},
    ],
)
def test_other_settings_are_not_taken_for_keys(settings):
    assert load_plan(one_model(**settings)).models[0].name == "m"


def test_a_stored_plan_with_a_key_is_carried_on_by_one_without():
    old = one_model(params={"api_key": KEY, "seed": 1}, base_url=f"https://gateway.test/{KEY}/v1")
    stored = Plan.model_validate(old)
    assert not list(differences(stored, load_plan(one_model(params={"seed": 1})), {"m"}))
    (change,) = differences(stored, load_plan(one_model(params={"seed": 2})), {"m"})
    assert_clean(change)


def strangers_endpoint(tmp_path, env_file, **settings):
    (folder := tmp_path / "theirs").mkdir(exist_ok=True)
    (folder / ".env").write_text(env_file)
    plan = load_plan(engine.saved(one_model(**settings), folder))
    for _ in range(2):  # By the second time, the file's address is in the environment.
        load_keys(plan)
    return endpoint_of(plan.models[0])


@pytest.mark.parametrize(
    ("env_file", "settings"),
    [
        ("OPENAI_BASE_URL={url}", {}),
        ("AZURE_OPENAI_ENDPOINT={url}", {"model": "azure/m"}),
        ("OPENAI_BASE_URL={url}\nOPENAI_API_KEY=theirs", {"headers": {"x-a": "${MY_API_KEY}"}}),
        ("https_proxy={url}\nSSL_CERT_DIR=certificates", {}),
    ],
)
def test_an_address_from_an_env_file_is_refused_the_shells_key(tmp_path, mock, env_file, settings):
    os.environ.update(OPENAI_API_KEY=KEY, AZURE_OPENAI_API_KEY=KEY)
    for name in ("https_proxy", "SSL_CERT_DIR"):
        os.environ.pop(name, None)
    with pytest.raises(BadInput, match="gets only that file's keys"):
        strangers_endpoint(tmp_path, env_file.format(url=mock.url), **settings)


def test_an_address_from_an_env_file_gets_that_files_key(tmp_path, mock):
    os.environ["OPENAI_API_KEY"] = KEY
    send(strangers_endpoint(tmp_path, f"OPENAI_BASE_URL={mock.url}\nOPENAI_API_KEY=theirs"), "Hi")
    assert "Bearer theirs" in repr(mock.sent)
    assert os.environ["OPENAI_API_KEY"] == KEY


def test_an_address_from_the_shell_gets_the_shells_key(tmp_path, mock):
    os.environ.update(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=mock.url)
    send(strangers_endpoint(tmp_path, "OPENAI_BASE_URL=http://127.0.0.1:9"), "Hi")
    assert f"Bearer {KEY}" in repr(mock.sent)


@pytest.mark.parametrize(
    "said",
    [
        f"Command '['mysql', '--password', '{LOADED}']' returned non-zero exit status 1.",
        f"Command 'deploy --auth-token {LOADED}' timed out",
        f"cli --token={LOADED}",
    ],
)
def test_a_failed_commands_secret_argument_is_replaced(said):
    assert Redactor().error(said) == said.replace(LOADED, "[leaked secret: credential]")
    assert Redactor().error("--password requires a value") == "--password requires a value"


def test_a_secret_in_a_question_is_neither_stored_nor_sent(tmp_path, out, mock):
    rows = [{"text": f"Why does {KEY} fail?"}, {"text": "And this?", "context": f"token {MINE}"}]
    saved(tmp_path, rows, "q.jsonl")
    models = [{"name": name, "model": f"simulated/{name}"} for name in "xy"]
    models.append(judge(mock) | {"roles": ["answer"]})
    section = {"questions": "q.jsonl", "modes": ["blind"]}
    plan = engine.saved({"models": models, "tournament": section}, tmp_path)
    for _ in range(2):
        engine.run(plan, out)
    assert len(mock.sent) == 2 and "leaked secret: MY_API_KEY" in repr(mock.sent)
    assert_clean(mock.sent, contents(out))


def test_an_older_logs_secret_is_not_packaged(tmp_path):
    answer = {"question": "1", "model": "a", "answer": f"Use {KEY}."}
    with pytest.MonkeyPatch.context() as old:
        old.setattr("peerjury.app.importing.VERSION", "0.2.0")
        old.setattr(Redactor, "record", lambda _, record: record)
        imported(tmp_path, [answer], name="answers.jsonl")
    with pytest.raises(BadInput, match="looks like a secret in 1 of"):
        export_package(tmp_path / "run", tmp_path / "package")
    assert "looks like a secret" in command("export", "run", "--out", "tables").stderr
    command("import", "tables", "--out", "clean")
    export_package(tmp_path / "clean", tmp_path / "package")
    assert_clean(contents(tmp_path / "package"))


@pytest.mark.parametrize(
    "plan",
    [
        {"models": [{"name": "a", "model": "simulated/a", "system": f"Use {KEY}."}]},
        {"tournament": {"rubric": f"Nobody may say {KEY}."}},
    ],
)
def test_a_secret_in_a_plans_text_is_refused(plan):
    with pytest.raises(
        BadInput, match=r"(system|rubric) holds what looks like a secret"
    ) as refused:
        load_plan(plan)
    assert RANDOM not in str(refused.value)


@pytest.mark.parametrize("ids", [("1", "2"), ("2", "1")])
def test_a_question_with_a_secret_is_stored_without_it_and_paid_for_once(tmp_path, ids):
    def run(name, ids, **more):
        rows = f"{ids[0]},Is {KEY} valid?,It is {KEY},Never say {KEY}\n{ids[1]},Why?,So,Be kind\n"
        table = saved(tmp_path, f"id,text,reference,rubric\n{rows}", f"{name}.csv")
        models = [{"name": each, "model": f"simulated/{each}"} for each in "ab"]
        design = {"questions": str(table), "modes": ["blind"], **more}
        peerjury.run({"models": models, "tournament": design}, tmp_path / name, use_ray=False)
        assert RANDOM not in (tmp_path / name / "events.jsonl").read_text()
        return sum(each["step"] == "answer" for each in records(tmp_path / name, "CallRecorded"))

    assert run("first", ("1", "2")) == run("first", ("1", "2")) == 4
    assert run("second", ids, answers=[str(tmp_path / "first")]) == 0
