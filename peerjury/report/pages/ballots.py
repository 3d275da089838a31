"""Scores and battles as HTML.

A page holds tens of thousands, on which a template would spend most of the page's time. A search
reads `.prose` and `bdi`, which hold the columns that search.py lists.
"""

from collections.abc import Iterable
from functools import lru_cache
from html import escape
from urllib.parse import quote_plus

from markupsafe import Markup

from peerjury.events.schema import Record
from peerjury.report.wording import clipped, number

_name = lru_cache(4096)(escape)
_quoted = lru_cache(4096)(quote_plus)
_number = lru_cache(4096)(number)


def mark_items(marks: Iterable[Record], model: str) -> Markup:
    of_model = f"&amp;model={_quoted(model)}"
    return Markup("".join([_mark(row, of_model) for row in marks]))


def battle_items(battles: Iterable[Record], has_trials: bool, has_answers: bool) -> Markup:
    sides = '<details class="sides scripted"><summary>Both answers</summary></details>'
    return Markup("".join([_battle(row, has_trials, sides * has_answers) for row in battles]))


def _mark(row: Record, of_model: str) -> str:
    score, counted, slot = row["score"], row["counted"], row["position"]
    given = f"<b>{_number(score, 'g')}</b>"
    if counted is not None and counted != score:
        given += f" counts as <b>{_number(counted)}</b>"
    if row["rejected"]:
        given += f" gave <bdi>{escape(clipped(row['rejected']))}</bdi>"
    for each in row["criteria"]:
        name, value = _name(each["name"]), _number(each["value"], "g")
        given += f' <span class="badge"><bdi>{name}</bdi> {value}</span>'
    for flag in row["flags"]:
        given += f' <bdi class="badge bad">{_name(flag)}</bdi>'
    terms = (f", slot {slot}" if slot else "") + (", author's name masked" if row["masked"] else "")
    return f"{_ballot(row, f' data-slot={slot}' if slot else '', given, terms, of_model)}</li>\n"


def _battle(row: Record, has_trials: bool, sides: str) -> str:
    first, second, winner = _name(row["model_a"]), _name(row["model_b"]), _name(row["winner"])
    won = {"first": first, "second": second}.get(winner)
    given = (
        f'<span><bdi class="side">{first}</bdi> against <bdi class="side">{second}</bdi></span> '
        f"<b>{f'{won} wins' if won else winner.replace('_', ' ')}</b>"
    )
    data, terms = f' data-winner="{winner}"', ""
    if has_trials:
        data += f' data-trials="{row["trial_a"]} {row["trial_b"]}"'
        terms = f", trials {row['trial_a']} and {row['trial_b']}"
    return f"{_ballot(row, data, given, terms, '')}{sides}</li>\n"


def _ballot(row: Record, data: str, given: str, terms: str, of_model: str) -> str:
    """All but the row is HTML already."""
    seq, mode, standing, reason = row["seq"], _name(row["mode"]), row["standing"], row["reason"]
    if row["round"]:
        terms = f", round {row['round']}{terms}"
    if row["experiment"]:
        terms = f", in {_name(row['experiment'])}{terms}"
    if row["repeat"]:
        terms = f", repeat {row['repeat']}{terms}"
    aside = ' class="aside"' if row["counted"] is None else ""
    said = f'<bdi class="standing">{_name(standing)}</bdi>' if standing else ""
    if reason:
        said += f'<div class="prose said">{escape(clipped(reason))}</div>'
    return (
        f'<li data-mode="{mode}" data-bias="{row["bias"]}"{data}{aside}>'
        f'<p><bdi class="judge">{_name(row["judge"] or "")}</bdi> {given} <small>{mode}{terms} '
        f'<a class="seq" href="#evidence?event={seq}{of_model}">#{seq}</a></small></p>{said}'
    )
