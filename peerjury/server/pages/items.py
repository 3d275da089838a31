"""A jury's items on pages of their own, where any of them can be found, read whole and decided."""

import math

from markupsafe import Markup
from pydantic import BaseModel, Field

from peerjury.events.conversation import Exchange
from peerjury.events.plan.rules import Rules
from peerjury.projections.jury.verdicts import Verdict
from peerjury.report.cases import (
    CASES_AT_ONCE,
    GROUPS,
    TEXT_BUDGET,
    cases,
    exchanges,
    grouped,
    item_address,
    items_address,
)
from peerjury.report.charts import PageLink
from peerjury.report.pages.document import render
from peerjury.server.pages.rules import in_words
from peerjury.server.pages.views import ServedRun


class Wanted(BaseModel):
    """The query of the page. A `question`, a `model` and a `trial` name one item."""

    question: str = ""
    model: str = ""
    trial: str = ""
    find: str = ""
    group: str = ""
    page: int = Field(1, ge=1)


def _plain(text: str) -> str:
    return " ".join(text.split()).casefold()


def _searched(verdict: Verdict, exchange: Exchange) -> str:
    """Return every word that an item's card shows."""
    texts = [verdict.question, verdict.model, *exchange, verdict.fallback_answer]
    for opinion in verdict.opinions:
        texts += [opinion.juror, opinion.reason, *opinion.failure_categories]
    for ruling in filter(None, [*verdict.rulings, verdict.decision]):
        texts += [ruling.by, ruling.reason]
    return _plain("\0".join(filter(None, texts)))


def items_body(run: ServedRun, rules: Rules | None, wanted: Wanted) -> Markup:
    reading, address, sought = run.read(), run.address, _plain(wanted.find)
    report = reading.under(rules)
    groups = grouped(report.verdicts)
    found = [
        each
        for name, group in groups.items()
        if wanted.group in ("", name)
        for each in group
        if wanted.question in ("", each.question) and wanted.model in ("", each.model)
        if wanted.trial in ("", str(each.trial))
    ]
    if sought:
        said = exchanges(reading.tables, {each.id for each in found})
        found = [each for each in found if sought in _searched(each, said[each.id])]
    last = max(math.ceil(len(found) / CASES_AT_ONCE), 1)
    page = min(wanted.page, last)
    shown = found[(page - 1) * CASES_AT_ONCE : page * CASES_AT_ONCE]
    alone = bool(wanted.question) and len(found) == 1
    page_links = [
        PageLink(text, items_address(address, **wanted.model_dump() | {"page": str(other)}))
        for text, other in (("Previous page", page - 1), ("Next page", page + 1))
        if 1 <= other <= last
    ]
    if alone and (following := next((v for v in groups["waiting"] if v is not found[0]), None)):
        href = item_address(address, following)
        page_links.append(PageLink("Next in the queue", href))
    return render(
        "items.html",
        report=report,
        rules=in_words(rules),
        wanted=wanted,
        groups={name: GROUPS[name].partition(",")[0] for name in groups},
        cases=list(cases(reading.tables, shown, address, math.inf if alone else TEXT_BUDGET)),
        first=(page - 1) * CASES_AT_ONCE + 1,
        found=len(found),
        alone=alone,
        page_links=page_links,
        address=address,
        live=True,
        scale=report.scale,
    )
