"""Runs compared."""

from collections import defaultdict

from peerjury.projections.comparing.comparison import Comparison
from peerjury.projections.ranking.findings import FIGURE_NAMES
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Table
from peerjury.report.wording import MISSING, SPECS, YES, interval, number


def comparison_parts(comparison: Comparison) -> list[Part]:
    runs, by = comparison.runs, comparison.compared_by
    spec = SPECS[by] if by else ".2f"
    # Folders' names are long, so the tables call the runs by number.
    labels = [f"Run {at}" for at, _ in enumerate(runs, 1)]
    label = {run.run: name for run, name in zip(runs, labels, strict=True)}
    places = [
        [
            row.model,
            *(
                f"{number(value.value, spec)} ({rank})" if rank else MISSING
                for rank, value in zip(row.ranks, row.values, strict=True)
            ),
        ]
        for row in comparison.models
    ]
    warned: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        for text in run.warnings:
            warned[text].append(run.run)
    reading = "Ranks are in brackets."
    if not by:
        reading += " The runs share no measure, so only those can be compared."
    parts: list[Part] = [
        *(Paragraph(f"{', '.join(of)}: {text}", warning=True) for text, of in warned.items()),
        Bullets([f"{name} is {run.run}." for run, name in zip(runs, labels, strict=True)]),
        Heading(f"Rank and {FIGURE_NAMES[by] if by else 'score'}"),
        Table(["Model", *labels], places, reading),
        Heading("Findings"),
        Bullets(comparison.findings),
    ]
    changes = [
        [
            each.model,
            label[each.run],
            f"{each.places_gained:+d}" if each.places_gained else "",
            interval(each.change, f"+{spec}"),
            interval(each.relative, f"+{spec}"),
            YES[each.exceeds_noise],
        ]
        for each in comparison.changes
    ]
    if changes:
        columns = ["Model", "In", "Places", "Change [95%]", "Relative [95%]", "Beyond noise"]
        note = "Relative is the change less the median change of the models in both runs."
        if any(each.paired_questions for each in comparison.changes):
            note += " Where runs share questions, a change is paired on those."
        parts += [Heading("Changes since run 1"), Table(columns, changes, note).filled()]
    biases = [
        [
            bias.kind.replace("_", " "),
            bias.subject,
            *(
                number(value.value, "+.2f") + ("*" if significant else "")
                for value, significant in zip(bias.values, bias.significant, strict=True)
            ),
            bias.fate.replace("_", " "),
        ]
        for bias in comparison.biases
    ]
    if biases:
        note = "* Significant in that run. A bias that faded or appeared may be no different."
        parts += [Heading("Biases"), Table(["Bias", "Of", *labels, "Fate"], biases, note)]
    return parts
