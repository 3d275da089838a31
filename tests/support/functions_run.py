"""A real run of Python functions, whose answers are the scores that they are to get."""

import warnings

import peerjury


def run_functions(folder, scores, judges=None, tournament=(), texts=200, **plan):
    """Each answer is an expression in `n`, the question's number, and each judge's one in `x`."""
    lines, models = [], []
    for role, bodies in (("answer", scores), ("judge", judges or {"j": "x"})):
        for name, body in bodies.items():
            given = "x = float(row['answer'])" if role == "judge" else "pass"
            result = body if role == "judge" else f"str({body})"
            lines.append(f"def {name}(row):\n  n = int(row['id']); {given}\n  return {result}\n")
            function = f"python/{folder / 'app.py'}:{name}"
            own = {"roles": [role], "version": "1", "price": {"call": 0.01}, "concurrency": 1}
            models.append({"name": name, "model": function, **own})
    (folder / "app.py").write_text("".join(lines), "utf-8")
    rows = (f"{n},Why {n % texts}?,{'rare' if n % 20 == 0 else 'usual'}\n" for n in range(200))
    (folder / "questions.csv").write_text("id,text,category\n" + "".join(rows), "utf-8")
    spec = {"questions": str(folder / "questions.csv"), **dict(tournament)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A run that stops early warns.
        plan |= {"models": models, "tournament": spec}
        return peerjury.run(plan, folder / "run", use_ray=False)
