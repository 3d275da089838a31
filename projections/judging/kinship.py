"""Which models are related: those of one lab, and judges that are a contestant's model."""

import re
from collections.abc import Iterator, Sequence

from peerjury.projections.tables import Tables

_FAMILIES = {
    "openai": r"(?:chat)?gpt(?![- ]?(?:j|neo|4all))|^o\d",
    "anthropic": "claude",
    "google": "gemini|gemma|bard|palm",
    "meta": "llama",
    "xai": "grok",
    "alibaba": "qwen|qwq",
    "deepseek": "deepseek",
    "mistral": "mistral|mixtral|codestral|magistral",
    "moonshot": "kimi",
    "zhipu": "(?:chat)?glm",
    "microsoft": "phi",
}
_FAMILY = re.compile(
    "(?<![a-z])(?:{})(?![a-z])".format("|".join(f"(?P<{k}>{v})" for k, v in _FAMILIES.items()))
)


def labs_of(tables: Tables, names: Sequence[str]) -> list[str | None]:
    """Return each model's `lab`, or else the maker of the first well-known family in its id."""
    specs = {spec.name: spec for spec in tables.plan.models}

    def lab(name: str) -> str | None:
        spec = specs.get(name)
        if spec and spec.lab:
            return spec.lab.casefold()
        found = _FAMILY.search((spec.model_id if spec else name).rpartition("/")[2].casefold())
        return found.lastgroup if found else None

    return [lab(name) for name in names]


def same_model_warnings(tables: Tables) -> Iterator[str]:
    """Name each judge that shares a model with some, and not all, of the others that answered.

    Its scores for its own name never count. Those for its model under another name do.
    """
    plan = tables.plan
    # A gateway puts the lab before the id.
    ids = {m.name: m.model_id.rpartition("/")[2].casefold() for m in plan.models}
    if plan.audit or len(set(ids.values())) == len(ids):
        return
    authors = set(tables.read("answers", ["model"])["model"].unique().to_pylist())
    for judge in (model.name for model in plan.with_role("judge")):
        others = authors - {judge}
        kin = {author for author in others if ids.get(author) == ids[judge]}
        if kin and kin != others:
            yield (
                f"The judge {judge} is the same model as {', '.join(sorted(kin))}, but not as "
                f"{', '.join(sorted(others - kin))}. Models favour their own writing, and these "
                "scores count. Use a judge that is the same model as none of them."
            )
