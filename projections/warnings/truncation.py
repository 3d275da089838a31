"""The warning about answers that the output cap cut off, which a run and its report share."""


def truncation_warning(model: str, count: int) -> str:
    answers = "1 answer" if count == 1 else f"{count:,} answers"
    return (
        f"The output cap cut off {answers} of {model}. Such answers are judged as they stand, "
        "which may lower its score. For whole ones, raise its max_tokens and start a new run."
    )
