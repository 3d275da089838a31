"""Refusing a key that was typed into a plan, since the plan is stored in the log and shared.

The plan's own validators cannot do it: they also read the plans that earlier releases stored.
No message quotes what it refuses.
"""

from collections.abc import Iterator, Mapping
from string import Template
from urllib.parse import unquote, urlsplit

from peerjury.events.errors import BadInput
from peerjury.events.plan.models import ModelSpec, SearchSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.redaction import Redactor
from peerjury.events.secret_patterns import is_typed_key, path_has_key

_AS_A_KEY = (
    "Put it in the environment or in .env, and name its variable in api_key_env, or in a header "
    'such as headers: {x-api-key: "${MY_KEY}"}.'
)
_IN_AN_ADDRESS = (
    f"{_AS_A_KEY} If the server needs it in the path, leave base_url out and give the address in "
    "the provider's variable, such as OPENAI_BASE_URL."
)
_IN_A_HEADER = 'Write "${MY_KEY}" in its place, and put it in the environment or in .env.'


def refuse_keys(plan: Plan, *, in_texts: bool) -> None:
    redactor = Redactor(folders=[plan.folder])
    places: list[tuple[tuple[str | int, ...], ModelSpec | SearchSpec | None]] = [
        *((("models", index), model) for index, model in enumerate(plan.models)),
        (("search",), plan.search),
    ]
    for place, spec in places:
        for setting, name, remedy in _keys_in(spec, redactor) if spec else ():
            raise BadInput(
                f"{plan.where(*place, setting)}: {name} looks like a secret, and the plan is "
                f"stored in the log. {remedy}"
            )
    for path, text in _texts(plan.stored(), ()) if in_texts else ():
        if redactor.answer(text) != text:
            raise BadInput(
                f"{plan.where(path[0])}: {'.'.join(path)} holds what looks like a secret, and the "
                "plan is stored in the log. Remove it, or write a placeholder in its place."
            )


def _keys_in(spec: ModelSpec | SearchSpec, redactor: Redactor) -> Iterator[tuple[str, str, str]]:
    def is_key(name: str, value: str) -> bool:
        return is_typed_key(name, value) or redactor.answer(value) != value

    if path_has_key(spec.base_url) or is_key("", unquote(urlsplit(spec.base_url or "").path)):
        yield "base_url", "a part of base_url's path", _IN_AN_ADDRESS
    if isinstance(spec, SearchSpec):
        return
    for name, text in spec.headers.items():
        # With a variable in it, the rest is a word such as Bearer.
        judged_name = "" if Template(text).get_identifiers() else name
        if is_key(judged_name, text):
            yield "headers", f"the header {name}", _IN_A_HEADER
    for path, text in _texts(spec.params, ("params",)):
        if is_key(path[-1], text):
            yield "params", ".".join(path), _AS_A_KEY


def _texts(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _texts(inner, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner, path)
