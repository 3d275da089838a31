"""What is taken for a secret, and what is left alone. Every secret here is made up."""

import base64
import json

import pytest

from peerjury.events.redaction import MARKER, Redactor, same_but_for_secrets
from tests.support import data

RANDOM = "q7Zt4Lw9Xb2Nc8Vm5Kd1Rf6Hg3Js0PyU"
KEY = f"sk-proj-{RANDOM}"
PEM = "-----BEGIN " + "PRIVATE KEY-----\n" + f"{RANDOM * 2}\n" * 8 + "-----END PRIVATE KEY-----"


@pytest.fixture
def redactor(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("APP_TOKEN=from-the-file-81\n")
    monkeypatch.setenv("MY_API_KEY", "v9/Qx+7Lm2Zr")
    others = {
        "DATABASE_URL": "postgres://app:w%40lrus7@db.internal/orders",
        "PGPASSWORD": "correct horse battery",
        "DB_PASSWORD": "postgres",
        "REDIS_PASSWORD": "sunshine",
        "VLLM_API_KEY": "not-needed",
        "OTHER_API_KEY": "your-api-key-here",
        "SORT_KEY": "created_at_2024",
        "TOKEN_MODEL": "gpt-4o-mini",
        "MAX_TOKEN": "128000",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
    }
    return Redactor(others, folders=[tmp_path])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("The key is {}.", "v9/Qx+7Lm2Zr"),
        ("GET /orders?k={}", "v9%2FQx%2B7Lm2Zr"),
        ("Use {} to log in.", "from-the-file-81"),
        ("It is {}!", "correct horse battery"),
        ("postgres://app:{}@db.internal/orders", "w%40lrus7"),
        ("redis://:{}@cache:6379", "sunshine"),
        ("mysql://root:{}@10.0.0.7/shop", "Xk29fjQ81Lm"),
        ("Read {} from the file.", KEY),
        ('{{"content":"Key:\\n{}"}}', KEY),
        ("token {}", f"ghp_{RANDOM}Ab1d"),
        ("Here:\n{}\nDone.", PEM),
    ],
)
def test_a_secret_is_replaced_and_nothing_else(redactor, text, secret):
    for redact in (redactor.answer, redactor.error):
        safe = redact(text.format(secret))
        assert MARKER.sub("@@", safe) == text.format("@@")
        assert redact(safe) == safe


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("cannot reach amqp://me:{}@queue", "hunter2"),
        ("cannot reach amqp://me:{}@queue", "p@ss"),
        ("connect(host=db user=app password={} sslmode=require)", "tiger99"),
        ("401 for https://maps.test/v1?key={}&q=1", "0a1b2c3d"),
        ("headers {{'Authorization': 'Bearer {}'}}", RANDOM),
        ("bad key {}", "sk-proj-" + "a" * 30),
        ("cut short at {} (app.py, line 3)", "correct horse batt"),
    ],
)
def test_an_error_loses_whatever_may_be_a_secret(redactor, text, secret):
    assert MARKER.sub("@@", redactor.error(text.format(secret))) == text.format("@@")


@pytest.mark.parametrize("user", ["", "a:", "bob:", "anna:"])
def test_a_secret_in_base64_is_replaced_wherever_it_starts(redactor, user):
    secret, other = (
        base64.b64encode(f"{user}{v}".encode()).decode() for v in ("v9/Qx+7Lm2Zr", "v9")
    )
    before, name, after = MARKER.split(redactor.answer(secret))
    assert name == "MY_API_KEY" and len(before) <= 4 * len(user) / 3 + 1 and len(after) <= 3
    assert redactor.answer(other) == other


@pytest.mark.parametrize(
    "text",
    [
        "Install postgres, and enjoy the sunshine.",
        'OpenAI(api_key="not-needed", model="gpt-4o-mini")  # or your-api-key-here',
        "ORDER BY created_at_2024 LIMIT 128000",
        "postgresql://user:password@localhost:5432/db or postgres://postgres:postgres@db/app",
        "mongodb://admin:S3cureP4ssw0rd@db.example.com and mysql://root:${DB_PASS}@db",
        "export OPENAI_API_KEY=sk-proj-xxxxxxxxxxxxxxxxxxxxxxxx or sk-1234567890abcdef1234567890",
        "AKIAIOSFODNN7EXAMPLE, sk-ant-api03-YOUR_KEY_HERE, pip install sk-learn-contrib-lightning",
        f"The task-{RANDOM} is due; d[key] = hf_hub_download(repo)",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIE...\n-----END RSA PRIVATE KEY-----",
        "See http://localhost:8000/users/@me or write to me@site.test",
    ],
)
def test_an_ordinary_answer_is_left_alone(redactor, text):
    assert redactor.answer(text) == text


def test_an_ordinary_error_is_left_alone(redactor, tmp_path):
    text = f"role postgres may not read {tmp_path}: gpt-4o-mini takes 128000 tokens, api_key=None"
    assert redactor.error(text) == text


def test_a_trace_stays_json_and_is_still_known_as_the_same(redactor):
    trace = json.dumps([{"role": "tool", "content": f"[a*] {PEM}\n{KEY}"}, {"role": "user"}])
    safe = redactor.answer(trace)
    assert RANDOM not in safe and len(json.loads(safe)) == 2
    assert same_but_for_secrets(safe, trace)
    assert not same_but_for_secrets(safe, trace.replace("[a*]", "ab"))


@pytest.mark.parametrize("name", ["prd/answers.jsonl", "gsm8k/test.jsonl"])
def test_published_answers_are_left_alone(redactor, name):
    lines = data(name).read_text("utf-8").splitlines()
    assert lines and [redactor.answer(line) for line in lines] == lines
