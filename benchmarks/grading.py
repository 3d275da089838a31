"""The reference grader on other people's answers and keys. It needs the `math` extra."""

import gzip
import json
import re
import sys
from collections import Counter
from string import ascii_uppercase

from peerjury.projections.grading.formulas import formula
from peerjury.projections.grading.grader import grade
from tests.support import DATA

NAMES = {True: "credited", False: "wrong", None: "ungraded"}


def lines(path):
    content = path.read_bytes()
    content = gzip.decompress(content) if path.suffix == ".gz" else content
    return [json.loads(line) for line in content.splitlines()]


def mmlu_pro(subject):
    return json.loads(gzip.decompress((DATA / f"formats/mmlu-pro/{subject}.json.gz").read_bytes()))


def asked(row):
    return "\n".join([row["question"], "", *map("{}. {}".format, ascii_uppercase, row["options"])])


def show(name, grades):
    counts = Counter(grades)
    print(f"{name}: " + ", ".join(f"{counts[key]:,} {word}" for key, word in NAMES.items()))
    return counts


def cases():
    rows = lines(DATA.parent / "cases/grading.jsonl")
    missed = [r for r in rows if grade(r["answer"], r["reference"]) != (r["expect"] == "right")]
    print(f"Model-labelled cases: {len(rows) - len(missed)} of {len(rows)}", *missed)
    return not missed


def gsm8k():
    matched = [
        grade(solver["solution"], row["ground_truth"]) == solver["is_correct"]
        for row in lines(DATA / "gsm8k/example_model_solutions.jsonl.gz")
        for solver in row.values()
        if isinstance(solver, dict)
    ]
    print(f"GSM8K: {sum(matched):,} of {len(matched):,} labels matched")
    return all(matched)


def replies(subject):
    """A letter is clearly stated if the last "answer is (X)" names one and only one."""
    rows = mmlu_pro(subject)
    grades = [grade(row["response"], row["answer"], asked(row)) for row in rows]
    show(f"MMLU-Pro {subject}, GPT-4o's replies", grades)
    stated = lost = 0
    for row, given in zip(rows, grades, strict=True):
        last = row["response"].rpartition("answer is")[2]
        if letter := re.fullmatch(r"[:*\s]*\(?([A-J])\)?[.*\s]*", last):
            stated += 1
            lost += given != (letter[1] == row["answer"])
    theirs = [row["pred"] == row["answer"] for row in rows]
    only = Counter(NAMES[ours] for ours, right in zip(grades, theirs, strict=True) if right)
    print(f"  {lost} of {stated:,} clearly stated letters lost")
    print(f"  of the {sum(theirs):,} that the file's own extractor credits: {dict(only)}")
    return not lost


def options():
    """Each option's text, given as the answer without its letter."""
    right, others = [], []
    for row in mmlu_pro("math") + mmlu_pro("history"):
        key = row["options"][ascii_uppercase.index(row["answer"])]
        for text in row["options"]:
            given = grade(f"Answer: {text}", row["answer"], asked(row))
            (right if text == key else others).append(given)
    show("The right option's text", right)
    return not show("Another option's text", others)[True]


def mathematics():
    """The keys of MMLU-Pro's maths questions as open answers, against rival options."""
    rows = mmlu_pro("math")
    texts = sorted({text.strip("$ ") for row in rows for text in row["options"]})
    fractions = [text for text in texts if re.fullmatch(r"-?\\d?frac\{\d+\}\{\d+\}", text)]
    flipped = [grade(rf"\boxed{{{f'-{t}'.replace('--', '')}}}", t) for t in fractions]
    wrongly = show("Fractions with the opposite sign", flipped)[True]
    same, rivals = [], []
    for row in rows:
        texts = [text.strip("$ ") for text in row["options"]]
        key = texts[ascii_uppercase.index(row["answer"])]
        if "\\" in key and formula(key):
            same.append(grade(rf"\boxed{{z = {key}}}", key))
            for text in sorted({*texts} - {key}):
                rivals.append(grade(rf"\boxed{{{text}}}", key))
                if rivals[-1]:
                    print(f"  credited: {text} for {key}")
    show("Formulas, after `z =` so that they must be parsed", same)
    show("Their rival options", rivals)
    return not wrongly


if __name__ == "__main__":
    met = [cases(), gsm8k(), replies("math"), replies("history"), options(), mathematics()]
    sys.exit(not all(met))
