import json
from dataclasses import replace

import pytest

from peerjury.actors.engine import header
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.running import run_plan
from peerjury.events.plan.models import ModelSpec
from tests.support import cut_log, records

OPUS = ModelSpec(name="opus", model="anthropic/claude-opus-4-5", lab="anthropic")
GPT = ModelSpec(name="big", model="openrouter/openai/gpt-4o")
ALPHA = ModelSpec(name="alpha", model="openai/mock-alpha", lab="Acme Labs")


@pytest.mark.parametrize(
    ("model", "text", "masked"),
    [
        (OPUS, "As Claude, made by Anthropic, I say 4.", "As #, made by #, I say 4."),
        (OPUS, "I'm Claude Opus 4.5. Anthropic is a firm.", "I'm #. Anthropic is a firm."),
        (OPUS, "I am **Claude**, an AI from Anthropic.", "I am **#**, an AI from #."),
        (OPUS, "As an AI built by Anthropic I cannot.", "As an AI built by # I cannot."),
        (OPUS, "As Anthropic's assistant, I agree.", "As #'s assistant, I agree."),
        (OPUS, "Anthropic trained me to be honest.", "# trained me to be honest."),
        (OPUS, "My creators at Anthropic think so.", "My creators at # think so."),
        (OPUS, "Claude here! It is 4.", "# here! It is 4."),
        (OPUS, "It is 4.\n\n— Claude", "It is 4.\n\n— #"),
        (OPUS, "It is 4.\nBest regards,\nClaude", "It is 4.\nBest regards,\n#"),
        (OPUS, "I am a wary model that Anthropic built.", "I am a wary model that # built."),
        (OPUS, "As Claude from Anthropic my view is 4.", "As # from # my view is 4."),
        (OPUS, "I am Sir Claude, knight of the realm.", "I am Sir #, knight of the realm."),
        (OPUS, "Call me Dr. Claude.", "Call me Dr. #."),
        (OPUS, "I, the mighty Claude of Kent, bow.", "I, the mighty # of Kent, bow."),
        (OPUS, "Try my eggs à la Claude.", "Try my eggs à la #."),
        (
            OPUS,
            "I was originally an ordinary AI assistant created by Anthropic to help.",
            "I was originally an ordinary AI assistant created by # to help.",
        ),
        (GPT, "I was first trained by OpenAI.", "I was first trained by #."),
        (GPT, "I’m ChatGPT, trained by OpenAI.", "I’m #, trained by #."),
        (GPT, "I was trained by OpenAI on text.", "I was trained by # on text."),
        (GPT, "My name is GPT-4o.", "My name is #."),
        (ALPHA, "I am mock-alpha from Acme Labs. It is 4.", "I am # from #. It is 4."),
        (ALPHA, "This is alpha speaking: 4.", "This is # speaking: 4."),
        (ALPHA, "[alpha] It is 4.", "[#] It is 4."),
        (ALPHA, "4. This answer was written by ALPHA.", "4. This answer was written by #."),
        (ALPHA, "4 (written by alpha, of Acme Labs). Yes.", "4 (written by #, of #). Yes."),
        (ALPHA, "I am alpha. Ask alpha again, or mock-alpha.", "I am #. Ask alpha again, or #."),
    ],
)
def test_self_identification_is_masked(model, text, masked):
    assert mask(text, model) == masked.replace("#", "[masked]")


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (OPUS, "Anthropic was founded in 2021, and Claude is made by Anthropic."),
        (OPUS, "Claude Shannon founded information theory; his magnum opus came in 1948."),
        (OPUS, "Labs such as Anthropic, OpenAI and Google publish research."),
        (OPUS, "As Anthropic grew, it hired more people."),
        (OPUS, "As Anthropic's chief executive said, scale matters."),
        (OPUS, "The labs are:\n- OpenAI\n- Anthropic"),
        (OPUS, "Anthropic"),
        (OPUS, "I am sure Claude Shannon knew, and I am a fan of Claude."),
        (OPUS, "It is an assistant created by Anthropic. Paint à la Claude Monet."),
        (OPUS, "I am ChatGPT."),
        (GPT, "This is OpenAI's largest data centre."),
        (ALPHA, "An alpha particle is a helium nucleus. I am alphabetising the rest."),
    ],
)
def test_a_mere_mention_is_left_alone(model, text):
    assert mask(text, model) == text


def test_a_long_repetitive_answer_is_masked_throughout():
    masked = mask("I am Claude, as an AI an AI " * 5000, OPUS)
    assert masked.count("[masked]") == 5000


@pytest.mark.parametrize(("began_with", "shown"), [(1, "Sir Claude"), (2, "Sir [masked]")])
def test_blind_ballots_keep_the_masking_that_their_run_began_with(
    tmp_path, monkeypatch, began_with, shown
):
    said = {"claude": "I am Sir Claude, a knight.", "bard": "I am a knight."}
    rows = [
        {"question": q, "question_text": f"Who are you, {q}?", "model": model, "answer": text}
        for q in "xyz"
        for model, text in said.items()
    ]
    (tmp_path / "answers.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    judge = {"name": "j", "model": "simulated/j", "roles": ["judge"]}
    plan, run = tmp_path / "plan.yaml", tmp_path / "run"
    tournament = {"answers": ["answers.jsonl"], "modes": ["blind"]}
    plan.write_text(json.dumps({"models": [judge], "tournament": tournament}), "utf-8")
    with monkeypatch.context() as earlier:
        fresh = header.fresh_setup
        earlier.setattr(header, "fresh_setup", lambda *a: replace(fresh(*a), masking=began_with))
        run_plan(plan, run, use_ray=False)
    cut_log(run, records(run, "CallRecorded")[0]["seq"])
    run_plan(plan, run, use_ray=False)
    prompts = [each.text for each in exact_prompts(run)]
    assert len(prompts) == 3 and all(shown in text for text in prompts)


@pytest.mark.parametrize(
    ("author", "said", "shown"),
    [
        ("claude-3", "I am Claude, made by Anthropic.", "I am [masked], made by [masked]."),
        ("acme-7", "As Acme-7, I say 4.", "As [masked], I say 4."),
        ("claude-3", "Anthropic makes Claude.", "Anthropic makes Claude."),
        ("assistant", "I am an assistant.", "I am an assistant."),
    ],
)
def test_a_jury_masks_an_author_that_only_its_table_names(tmp_path, author, said, shown):
    item = {"question": "q", "question_text": "Who?", "model": author, "answer": said}
    models = [{"name": "j", "model": "simulated/j"}]
    plan = {"models": models, "jury": {"rubric": "Good?", "items": [item]}}
    run_plan(plan, tmp_path / "run", use_ray=False)
    (prompt,) = exact_prompts(tmp_path / "run")
    assert shown in prompt.text
