"""The manual's GitHub Actions workflow is valid, and pays for the baseline's answers once."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, records

GUIDE = (ROOT / "docs/guides/gate-a-change.md").read_text("utf-8")
PLAN, WORKFLOW = re.findall(r"^```yaml\n(.*?)^```", GUIDE, re.M | re.S)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_accepts_the_workflow():
    def lint(workflow):
        return subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)

    assert (done := lint(WORKFLOW)).returncode == 0, done.stdout
    assert lint(WORKFLOW.replace("id: kept", "id: x")).returncode


def test_a_second_push_keeps_the_baselines_answers(tmp_path):
    steps = {s.get("name"): s.get("run") for s in yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]}
    names = ("Check out the baseline", "Answer and judge", "Gate")
    script = '\n. "$GITHUB_ENV"\n'.join(steps[name] for name in names)
    rows = [json.dumps({"text": f"What is {n} squared?"}) for n in range(20)]
    (tmp_path / "questions.jsonl").write_text("\n".join(rows), "utf-8")
    (tmp_path / "app.py").write_text("from bot import answer", "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def git(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *arguments], cwd=tmp_path, check=True, capture_output=True)

    def commit_bot(body):
        (tmp_path / "bot.py").write_text(f"def answer(row): {body}", "utf-8")
        git("add", "app.py", "bot.py")
        git("commit", "--no-gpg-sign", "-m", "Change the bot")

    git("init")
    commit_bot("return 'A square.'")

    def push(commit, body):
        if (tmp_path / "base").exists():
            git("worktree", "remove", "--force", "base")
            git("reset", "--hard", "HEAD^1")
        commit_bot(body)
        (tmp_path / "gate.yaml").write_text(PLAN.replace("openai/", "simulated/"), "utf-8")
        env = os.environ | {"PATH": path, "GITHUB_SHA": commit, "GITHUB_ENV": "./env"}
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True)
        assert (tmp_path / "comment.md").exists(), done.stderr.decode()
        return done.returncode

    assert push("1", "return 'Its square.'") == 4
    assert push("2", "return '' if int(row['text'].split()[2]) % 2 else 'Its square.'") == 1
    assert "It failed" in (tmp_path / "comment.md").read_text("utf-8")
    calls = records(tmp_path / "runs/now", "CallRecorded")
    assert {c["model"] for c in calls if c["step"] == "answer"} == {"candidate"}
    answers = records(tmp_path / "runs/now", "AnswerGiven")
    assert {each["text"] for each in answers if each["model"] == "baseline"} == {"A square."}
