"""Judges that are the same model as some contestants, which they may favour unseen."""

from collections.abc import Iterator

from peerjury.projections.tables import Tables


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
