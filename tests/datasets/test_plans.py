"""A bad plan gets its file, its line and a remedy, before any money is spent."""

import pytest

from peerjury.events.errors import BadInput
from peerjury.plans.loading import load_plan
from tests.support.engine import run

PLAN = """\
seed: 7
models:
  - name: ash
    model: simulated/ash
  - name: birch
    model: simulated/birch
tournament:
  questions_per_model: 1
"""
SECRET = "sk-proj-0123456789abcdefghijklmnopqrstuvwxyz"
BIRCH = "    model: simulated/birch\n"
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sede", r"line 1: sede: unknown key. Did you mean 'seed'\?"),
        (BIRCH, BIRCH + "    concurency: 2\n", r"line 7: .*Did you mean 'concurrency'"),
        (BIRCH, BIRCH + "    concurrency: 0\n", r"line 7: .*greater than 0"),
        ("name: birch", "name: ash", r"duplicate name 'ash' at .*line 5"),
        ("  - name: birch\n" + BIRCH, "", r"line 2: .*no other model can judge"),
        ("simulated/birch", "birch", r"line 6: .*provider/id"),
        ("simulated/birch", "antropic/birch", r"line 6: .*anthropic"),
        (BIRCH, "    model: openai/x\n    api_key_env: UNSET_KEY\n", r"line 7: .*UNSET_KEY.*\.env"),
        (BIRCH, BIRCH + f"    api_key: {SECRET}\n", r"line 7: .*api_key_env"),
        (BIRCH, BIRCH + f"    api_key_env: {SECRET}\n", r"line 7: .*environment variable"),
        (BIRCH, BIRCH + f"    base_url: http://u:{SECRET}@127.0.0.1\n", r"line 7: .*no password"),
        (BIRCH, BIRCH + "    base_url: localhost:8000\n", r"line 7: .*whole address"),
        ("seed: 7", "seed: 7\nseed: 8", r"line 2: 'seed' is given twice"),
        ("seed: 7", "budget_usd: .nan", r"line 1: budget_usd"),
        ("  questions", "\tquestions", r"line 8: .*spaces, not tabs"),
        ("seed: 7", "seed:\xa07", r"line 1: there is a no-break space"),
        ("  questions", "\xa0\xa0questions", r"line 8: .*no-break space"),
        ("seed: 7", "```yaml\nseed: 7", r"line 1: .*code fence"),
        ("seed: 7", "seed: [7", r"line 2: this is not valid YAML"),
        ("seed: 7", "seed: !!python/object/apply:int [7]", r"line 1: YAML tags"),
        ("seed: 7", "jury: {rubric: x}", r"one of tournament and jury"),
        ("seed: 7", "prompts: {juge: x.jinja}", r"Did you mean 'judge'"),
        ("seed: 7", "seed: " + "[" * 5000, r"nest over 64 deep"),
        ("seed: 7", "seed: &a [*a]", r"nest over 64 deep"),
        ("seed: 7\n", BOMB, r"aliases expand"),
        (PLAN, "", r"no models"),
        (PLAN, "- a list", r"line 1: expected lines of `key: value`"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_plan_is_explained_and_leaves_nothing(tmp_path, out, old, new, message):
    path = tmp_path / "plan.yaml"
    path.write_text(PLAN.replace(old, new), "utf-8")
    with pytest.raises(BadInput, match=message) as refusal:
        run(path, out)
    assert SECRET not in str(refusal.value)
    assert not out.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_plan_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "plan.yaml"
    path.write_text(PLAN.replace("name: ash", "name: Ω ≥ 四 🦉"), encoding, newline=newline)
    assert [model.name for model in load_plan(path).models] == ["Ω ≥ 四 🦉", "birch"]


def test_names_that_yaml_would_mangle_stay_as_typed_and_merges_work(tmp_path):
    path = tmp_path / "plan.yaml"
    path.write_text(
        "models:\n"
        "  - &base {name: no, model: simulated/a, concurrency: 3, "
        "price: {input: 1e-1, output: 1}}\n"
        "  - {<<: *base, name: 007}\n"
        "  - {<<: *base, name: 2026-01-15}\n",
        "utf-8",
    )
    models = load_plan(path).models
    assert [model.name for model in models] == ["no", "007", "2026-01-15"]
    assert (models[2].concurrency, models[2].price.input) == (3, 0.1)
