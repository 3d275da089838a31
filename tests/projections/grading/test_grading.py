import gzip
import json

import pytest

from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.projections.grading.grader import gradable, grade
from tests.support import data
from tests.support.logs import ballot, report

CASES = [
    ("York", "The answer is New York.", False),
    ("York", "It is York, and not New York.", True),
    ("New York", "It is New York City.", True),
    ("Mexico", "Mexico City", False),
    ("Virginia", "It lies in West Virginia.", False),
    ("West Virginia", "It lies in West Virginia.", True),
    ("polar", "It is non-polar.", False),
    ("president", "The Vice President does.", False),
    ("carbon", "Carbon dioxide", False),
    ("carbon dioxide", "It is carbon dioxide.", True),
    ("Shakespeare", "William Shakespeare wrote it.", True),
    ("battery", "New battery", True),
    ("18", "She sells 9 eggs.\n#### 18", True),
    ("9 * 2 = 18\n#### 18", "She has 18 eggs, so 18 * 2 = 36\nA: 36", False),
    ("#### 1,200", "The final answer is $\\boxed{1{,}200}$.", True),
    ("18", "#### Step 1\nShe has 16.\n#### Step 2\nShe makes **$18** for 9 eggs.", True),
    ("18", "**Final Answer:**\n\\[\n18\n\\]", True),
    ("18", "### Final Answer\nJanet makes **\\$18.00** in 1 day.", True),
    ("18", "**Answer:** 18 (since 16 - 3 - 4 = 9)", True),
    ("18", "Answer: 9 × 2 = 18 dollars", True),
    ("18", "<think>The answer is 18.</think>The answer is 20.", False),
    ("18", "<think>The answer is 18", None),
    ("18", "The answer is 20. Wait, I slipped. The answer is 18.", True),
    ("18", '{"steps": "9 times 2", "answer": 18}', True),
    ("18", "<answer>18</answer> from 9 eggs", True),
    ("18", "So she makes $18 a day. Hope that helps!", True),
    ("18", "18\n\nShe sells 9 eggs at $2.", True),
    ("18", "The answer is eighteen.", True),
    ("42", "Forty-two", True),
    ("18", "The answer is 18 or 20.", None),
    ("18", "She makes 18 dollars from 9 eggs.", None),
    ("18", "She makes 20 dollars from 10 eggs.", False),
    ("18", "I cannot tell.", None),
    ("18", "", None),
    ("18", "The answer is 180.", False),
    ("18", "The answer is -18.", False),
    ("18", "The answer is 18.4.", False),
    ("-3", "Answer: −3", True),
    ("0", "Answer: 0", True),
    ("0.5", "\\boxed{\\frac{1}{2}}", True),
    ("1/3", "Answer: 0.333", True),
    ("1/3", "Answer: 0.3", False),
    ("2.5", "Answer: 2½", True),
    ("3.14", "Answer: 3.14159", True),
    ("25", "Answer: 25%", True),
    ("25%", "Answer: 0.25", True),
    ("1500000", "Answer: $1.5 million", True),
    ("2 million", "Answer: 2 billion", False),
    ("12 km", "It is 12km.", True),
    ("12", "The area is 12 m².", True),
    ("5", "Answer: 5/0", False),
    ("5", "9" * 9000, False),
    ("B", "B", True),
    ("(b)", "The correct answer is **B) Paris**.", True),
    ("B", "A: too small\nB: fits\nC: too large\nAnswer: B", True),
    ("A", "A) too small\nB) fits\nC) too large", None),
    ("A", "A good case can be made for (C).", False),
    ("A", "The answer is A because it fits.", True),
    ("B", "I would choose option C.", False),
    ("B", "Answer: B or C", None),
    ("B", "It is not (B).", None),
    ("B", "Let me think.\nA: B", True),
    ("B) Paris", "Paris, of course.", True),
    ("Paris", "The capital of France is **Paris**.", True),
    ("Paris", "Many say Paris. Final answer: Lyon", False),
    ("Paris", "It is Lyon, not Paris.", False),
    ("Paris", "It is Lyon or Paris.", None),
    ("Paris", "A comparison is hard.", False),
    ("the Côte d'Ivoire", "COTE D’IVOIRE", True),
    ("12 Angry Men", "Answer: 12 Monkeys", False),
    ("C. S. Lewis", "It was written by C. S. Lewis", True),
    ("C++", "Answer: C#", False),
    ("北京", "首都是北京。", True),
    ("no", "Yes, there is no doubt about it.", False),
    ("True", "The statement is true.", True),
    ("3/4", "\\boxed{-\\dfrac34}", False),
    ("-\\frac{3}{4}", "\\boxed{\\frac{-3}{4}}", True),
    ("1.25e-9", "Answer: 3 × 10⁻⁹", False),
    ("4E+00", "4", True),
    ("1.50E+03", "Answer: 1500", True),
    ("1.50E+03", "Answer: 1.5", False),
    ("30^\\circ", "It is 30°.", True),
    ("35000", "一共是3万5千元。", True),
    ("1234.5", "Die Antwort lautet 1.234,50 Euro.", True),
    ("42", "الجواب هو ٤٢", True),
    ("B", "答案是B或C。", None),
    ("B", "正解はＢです。", True),
    ("B", "\\[\nThe\\ answer\\ is\\ (B)\\ 220.\n\\]", True),
    ("B", "Ответ: C", False),
    ("A", "La respuesta es A la derecha.", None),
    ("A", "\\boxed{A = 5}", None),
    ("कमल", "कोमल", False),
    ("भारत", "यह भारत है।", True),
    ("パン", "答えはパンダです。", False),
    ("고양이", "고양이입니다.", True),
    ("서울", "서울이 아닙니다.", False),
    ("กรุงเทพ", "เมืองหลวงคือกรุงเทพ", True),
    ("15", "他买了 3 本书，每本 5 元，所以一共花了15元。", True),
    ("5", "他买了 3 本书，每本 5 元，所以一共花了15元。", False),
    ("15", "他花了15元，因为 3 本书每本 5 元。", True),
    ("15", "3冊で1冊5円なので、15円です。", True),
    ("15", "3 books cost $5 each, so he paid $15.", True),
    ("3", "3 books cost $5 each, so he paid $15.", False),
    ("15", "He paid $15, so he is broke.", True),
    ("15", "Answer: 15, so 5 are left.", True),
    ("1800", "Die Antwort ist 1.800 Euro.", True),
    ("1.8", "Die Antwort ist 1.800 Euro.", False),
    ("1800", "Die Antwort ist 1.800 Meter.", None),
    ("1900", "Die Antwort ist 1.800 Meter.", False),
    ("1.800", "Die Antwort ist 1800.", None),
    ("1.125", "La réponse est 1,125.", None),
    ("1250000", "La respuesta es 1.250.000.", True),
    ("3.142", "Answer: 3.142", True),
    ("12 km", "Answer: 12 metres", False),
    ("12 km", "Answer: 12 kilometres", True),
    ("12 km", "Answer: 12", True),
    ("2 hours", "Answer: 120 minutes", True),
    ("12 km", "Answer: 12,000 m", True),
    ("12 km", "Answer: 12,000 g", None),
    ("$0.50", "Answer: 50 cents", True),
    ("2 hours", "Answer: 100 minutes", None),
    ("125", "Answer: 0.125", False),
    ("1939-1945", "From 1939-1945.", True),
    ("SELECT id FROM users WHERE age > 18", "SELECT id FROM users WHERE age < 18", False),
    ("SELECT id FROM users WHERE age > 18", "SELECT id FROM users WHERE age >= 18", False),
    ("SELECT id FROM users WHERE age > 18", "select id from users where age>18;", True),
    ("5 degrees below normal", "It is 2.5 degrees below normal.", False),
    ("5 degrees Celsius", "It is -5 degrees Celsius.", False),
    ("-5 degrees Celsius", "It is 5 degrees Celsius.", False),
    ("-5 degrees Celsius", "It is −5 degrees Celsius.", True),
    ("3 pm", "3 am", False),
    ("3 pm", "It opens at 3 PM.", True),
    ("$5", "€5", False),
    ("€5", "It costs $5.", False),
    ("$5", "It costs 5 dollars.", True),
    ("5 km", "It is $5$ km.", True),
    ("20°C", "It is 20°F.", False),
    ("true", "That is not true.", False),
    ("false", "That isn't true.", True),
    ("no", "No idea.", None),
    ("no", "I cannot say yes or no.", None),
    ("no", "No problem, yes it is.", False),
    ("no", "No, one is enough.", True),
    ("yes", "> Yes", True),
]


@pytest.mark.parametrize(("reference", "answer", "expected"), CASES, ids=range(len(CASES)))
def test_the_final_statement_decides(reference, answer, expected):
    assert grade(answer, reference) is expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("It is neon.", True),
        ("Answer: Iron", False),
        ("Neon oxide, I think.", False),
        ("Answer: B and C", None),
        ("Answer: B. Franklin", False),
        ("Iron or neon.", None),
        ("It is not neon.", None),
        ("\\boxed{0.50}", False),
        ("\\boxed{-0.5}", None),
    ],
)
def test_an_option_may_be_given_by_its_text(answer, expected):
    asked = "Which is a noble gas?\n\nA. Iron\nB. Neon\nC. Neon oxide\nD. 1/2\nE. B. Franklin"
    assert grade(answer, "B", asked) is expected


def test_the_model_labelled_cases():
    pytest.importorskip("math_verify")
    for case in map(json.loads, data("../cases/grading.jsonl").read_bytes().splitlines()):
        assert grade(case["answer"], case["reference"]) is (case["expect"] == "right"), case


def test_an_essay_is_no_reference():
    essay = (
        "Plants turn light, water and carbon dioxide into sugar, and give off oxygen as they do."
    )
    assert not gradable(essay)
    assert not gradable("  ")
    assert grade(essay, essay) is None


@pytest.mark.parametrize(
    "reference",
    [
        '[{"name": "cancel_reservation", "kwargs": {"reservation_id": "Z7GOZK"}}]',
        '[{"name": "respond", "kwargs": {"answer": "18"}}]',
        "[{'name': 'refund'}]",
        '["search", "book"]',
        '```json\n{"city": "Paris"}\n```',
        "[true, false]",
        'get_weather(city="Paris")',
        "[clock.now()]",
        "<call><name>refund</name></call>",
    ],
)
def test_structured_data_is_not_graded_as_text(reference):
    assert not gradable(reference)
    assert grade("Your reservation is cancelled.", reference) is None


@pytest.mark.parametrize(
    "reference", ["[1, 4]", "{1, 2}", "sin(x)", "f'(x)", "Mercury (planet)", "<answer>4</answer>"]
)
def test_brackets_alone_do_not_make_a_reference_structured(reference):
    assert gradable(reference)


@pytest.mark.slow
def test_every_gsm8k_label_is_matched():
    golds = map(json.loads, data("gsm8k/test.jsonl").read_bytes().splitlines())
    lines = gzip.decompress(data("gsm8k/example_model_solutions.jsonl.gz").read_bytes())
    matched = 0
    for gold, row in zip(golds, map(json.loads, lines.splitlines()), strict=True):
        for solver in (value for value in row.values() if isinstance(value, dict)):
            grades = {grade(solver["solution"], r) for r in (gold["answer"], row["ground_truth"])}
            matched += grades == {solver["is_correct"]}
    assert matched == 5276


@pytest.mark.parametrize(
    ("other", "accuracy"), [("n/a", 1), ("#N/A", 1), ("NA", 1), ("TBD.", 1), ("Na", 0.5)]
)
def test_a_placeholder_is_no_reference(other, accuracy):
    events = []
    for q, reference in enumerate(["Paris", other] * 3):
        events.append(QuestionAsked(question=str(q), text="Where?", reference=reference))
        events.append(AnswerGiven(question=str(q), model="a", text="Paris"))
        events.append(ballot(q, "j", {"a": 8}))
    assert [each.accuracy.value for each in report(events).truth.references.models] == [accuracy]
