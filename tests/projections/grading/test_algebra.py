import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from peerjury.projections.grading import grader
from peerjury.projections.grading.grader import grade
from tests.support.imports import command, imported, result

algebra = pytest.importorskip("peerjury.projections.grading.algebra")

CASES = [
    (r"5\sqrt{3}", "5", False),
    (r"\sqrt{75}", r"5\sqrt3", True),
    ("√75", r"5\sqrt3", True),
    (r"\sqrt{2}", "1.41", True),
    ("2^{10}", "1024", True),
    ("2^{10}", "2", False),
    ("2^{2005}+1", "2^{2005}", False),
    (r"2\pi", "2", False),
    ("2", r"2\pi", False),
    (r"\sqrt{12}", r"$2\sqrt{3}$ $\mathrm{ft}^3/\mathrm{s}$", True),
    ("16", r"16 $\mathrm{cm^3}$", True),
    ("2", "2x", False),
    ("x - 4", "x + 4", False),
    ("(x+1)^2", "x^2+2x+1", True),
    (r"\sqrt{x^2}", "x + 0", None),
    (r"\frac{1}{\sqrt2}", r"\frac{\sqrt{2}}{2}", True),
    (r"-\frac{\sqrt2}{2}", r"\frac{\sqrt{2}}{2}", False),
    ("0.1x + 0.2x", r"\frac{3x}{10}", True),
    (r"\frac{\cos x}{\sin x}", r"\cot x", True),
    ("(1+i)^2", "2i", True),
    ("(1,4]", "[1,4)", False),
    (r"x \in [-2, 7]", "[-2,7]", True),
    (r"(3,\infty) \cup (-\infty,2)", r"(-\infty, 2) \cup (3, \infty)", True),
    (r"(3, \pi/2)", r"\left( 3, \frac{\pi}{2} \right)", True),
    ("(2, 1)", "(1, 2)", False),
    ("3, 2, 1", "1, 2, 3", None),
    ("3, 2, 1", r"\{1, 2, 3\}", True),
    (r"1 + \sqrt{19}, 1 - \sqrt{19}", r"1 \pm \sqrt{19}", True),
    ("5", "x = 5", True),
    ("x = 6", "x = 5", False),
    ("y = 3 + 2x", "y = 2x + 3", True),
    ("2x - y = -3", "y = 2x + 3", None),
    ("3 < x", "x > 3", True),
    ("52_9", "52_8", None),
    (r"\begin{pmatrix} 0.5 \\ 2 \end{pmatrix}", r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}", True),
    (r"\begin{pmatrix} 2 \\ 1 \end{pmatrix}", r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}", False),
]


@pytest.mark.parametrize(("answer", "reference", "expected"), CASES)
def test_formulas_are_compared_by_value_off_the_main_thread(answer, reference, expected):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(grade, rf"So \boxed{{{answer}}}.", reference).result() is expected


@pytest.mark.parametrize(
    "answer",
    [
        "9^{9^{9^9}}",
        "(9^9^9^9, 1)",
        "((9^{99})^{99})^{99}",
        r"9^\frac{99999999}{1}",
        r"\sqrt[0.0000001]{9}",
        "(99!)! + 1",
        "(9^999,999,999, 1)",
        r"999999999! \pi",
        r"1e999999999 \pi",
        r"\cos(\cos(\cos(999i)))",
        r"\sum_{n=1}^{\infty} n^{-n}",
        r"\binom{99999999}{9999999}",
        "(" * 40 + "x^2" + ")" * 40,
        "x^2+" * 1000 + "1",
        "print('x')^2",
        r"\text{print(1)}^2 + 1",
    ],
    ids=lambda answer: answer[:30],
)
def test_what_is_endless_or_code_never_reaches_the_parser(answer, monkeypatch):
    monkeypatch.setattr(algebra, "latex2sympy", lambda *_, **__: pytest.fail("It was parsed."))
    assert grade(rf"\boxed{{{answer}}}", r"2\pi") is None
    assert grade(rf"\boxed{{{answer}}}", "9") is None


def test_no_text_is_evaluated_as_python(monkeypatch):
    """sympy's one way from text to `eval` may see a number's digits, and nothing else."""
    from sympy.parsing import sympy_parser

    seen, parse = [], sympy_parser.parse_expr
    monkeypatch.setattr(
        sympy_parser, "parse_expr", lambda text, *a, **k: seen.append(text) or parse(text, *a, **k)
    )
    algebra.same.cache_clear()
    for answer, reference, _ in [*CASES, ("dir() + 1", "x^2", None), ("id(x) + 1", "x^2", None)]:
        grade(rf"\boxed{{{answer}}}", reference)
    assert all(text.replace(".", "").isdigit() for text in seen)


def test_without_the_extra_formulas_are_ungraded_and_the_report_says_so(tmp_path, monkeypatch):
    pairs = [(r"5\sqrt{3}", "5"), (r"\sqrt{4} \pi", r"2\pi"), (r"\frac12", "0.5")]
    rows = [
        {"question": n, "model": "m", "answer": rf"\boxed{{{answer}}}", "reference": reference}
        for n, (answer, reference) in enumerate(pairs)
    ]
    imported(tmp_path, rows, name="a.jsonl")

    def graded():
        (row,) = result("report", tmp_path / "run")["truth"]["references"]["models"]
        advice = "pip install" in command("report", tmp_path / "run", "--format", "markdown").stdout
        return row["correct"], row["ungraded"], row["accuracy"]["value"], advice

    assert graded() == (2, 0, pytest.approx(2 / 3), False)
    command("export", tmp_path / "run", "--format", "package", "--out", tmp_path / "package")
    monkeypatch.setattr(grader, "find_spec", lambda _: None)
    assert graded() == (1, 2, 0.5, True), "an answer that was never read cannot raise accuracy"
    found = result("verify", tmp_path / "package", status=4)
    assert "math extra is not installed" in found["unconfirmed"][0]


def test_numbers_choices_and_texts_do_not_import_sympy():
    code = (
        f"import sys; from {grader.__name__} import grade\n"
        "assert all(grade(f'Answer: {x}', x) for x in ('1/2', 'B', 'Paris'))\n"
        "assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
