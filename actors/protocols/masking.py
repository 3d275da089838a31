"""Hiding the places where an answer names its own author.

Only self-identification is masked. A model that writes about its lab as a topic is left alone,
since a gap there would spoil the answer and point at the author besides.
"""

import re
from functools import lru_cache

from peerjury.events.plan.models import IMPORTED, ModelSpec

MASK = "[masked]"
MASKING = 2
"""The version of these rules. A run keeps the one it began with, so its prompts' hashes hold."""

# What the models of a family call themselves and their makers, whatever the plan calls them.
_KIN = {
    "claude": ("anthropic",),
    "gpt": ("chatgpt", "openai"),
    "chatgpt": ("gpt", "openai"),
    "gemini": ("google deepmind", "google", "deepmind", "bard"),
    "gemma": ("google deepmind", "google", "deepmind"),
    "llama": ("meta",),
    "grok": ("xai",),
    "qwen": ("alibaba cloud", "alibaba", "tongyi"),
    "kimi": ("moonshot",),
    "glm": ("chatglm", "zhipu", "z.ai"),
    "mixtral": ("mistral",),
    "phi": ("microsoft",),
    "mimo": ("xiaomi",),
    "smollm": ("hugging face",),
}
_LABS = {"openai": "gpt", "anthropic": "claude", "google": "gemini", "meta": "llama", "xai": "grok"}
_GENERIC = frozenset({"the", "model", "test", "local", "chat", "new", "big", "small", "large"})

_MADE = "made|built|created|developed|trained|designed|written|generated|produced|provided|powered"
_FILLER = (
    rf"(?:an?|the|your|just|actually|ai|artificial|intelligence|large|language|helpful|friendly"
    rf"|virtual|model|llm|assistant|chatbot|system|called|named|known|as|from|by|at|of|based|on"
    rf"|that|which|was|team|lab|{_MADE})\b"
)
_I_AM = r"I(?: am|['’]m| was| have been|['’]ve been| used to be)"
_MACHINE = r"(?:AI|model|assistant|chatbot|program|system)"
_GAP = r"[ \t,*_\"“”(]{1,4}"
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|\n|$")


def unlisted_author(name: str) -> ModelSpec:
    """Stand in for an author that the plan does not list, so that its name can be masked."""
    return ModelSpec.model_construct(name=name, model=f"{IMPORTED}/{name}")


def mask(text: str, model: ModelSpec | None, rules: int = MASKING) -> str:
    """Replace the model's name, id, family and lab wherever the text claims them as its own."""
    if model is None:
        return text
    terms = _terms(model.name, model.model_id, model.lab)
    lowered = text.lower()
    if not any(_words(term)[0] in lowered for term in terms):
        return text
    term, claim = _patterns(terms, rules)
    pieces, done = [], 0
    while found := claim.search(text, done):
        # The rest of the sentence tends to go on about the author: "..., made by Anthropic".
        ending = _SENTENCE_END.search(text, found.end())
        end = ending.end() if ending else len(text)
        pieces += [text[done : found.start()], term.sub(MASK, text[found.start() : end])]
        done = end
    masked = "".join(pieces) + text[done:]
    if pieces and not model.model_id.isalpha():
        # In an answer that has named its author, an id that is no ordinary word is no topic.
        return re.sub(rf"\b{re.escape(model.model_id)}\b", MASK, masked, flags=re.IGNORECASE)
    return masked


def _words(term: str) -> list[str]:
    return re.findall(r"[^\W_]+", term) or [term]


@lru_cache(maxsize=4096)
def _terms(name: str, model_id: str, lab: str | None) -> tuple[str, ...]:
    own = {name.lower(), model_id.lower(), *model_id.lower().split("/")} - {""}
    stems = {stem for term in own for stem in re.findall(r"[a-z]{3,}", term)}
    families = {found[0] for term in own if (found := re.match(r"[a-z]{3,}", term))} - _GENERIC
    families |= stems & _KIN.keys()
    if lab:
        own.add(lab.lower())
        families.add(_LABS.get(lab.lower(), lab.lower()))
    own |= families | {kin for family in families for kin in _KIN.get(family, ())}
    return tuple(sorted(own, key=lambda term: (-len(term), term)))


@lru_cache(maxsize=1024)
def _patterns(terms: tuple[str, ...], rules: int) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for a name with its version, and for a claim to be or come from one."""
    names = "|".join(r"[-_ ./:]?".join(map(re.escape, _words(term))) for term in terms)
    version = r"(?:[-.:]?\d\w*|-\w+| v?\d\w*| (?-i:[A-Z][A-Za-z]+)\b){0,5}"
    term = rf"(?<![^\W_])(?:{names}){version}(?![^\W_])"
    who = rf"(?:{_FILLER}{_GAP}){{0,10}}{term}"
    whole = rf"{who}(?:['’]s)?(?:{_GAP}(?:{_FILLER}|{term})){{0,10}}[*_\"”)]{{0,3}}"
    close = r"(?=[ \t]*(?:[,.;:!—–()\]]|$)| (?:I|my|and|but|so|here|speaking)\b)"
    opening = r"(?:^|(?<=[.!?:;,—–(])|\b(?:but|and|so|speaking)\b)[ \t*_]{0,4}"
    introduction = r"\b(?:I am|I['’]m|my name is|my name['’]s|call me|I go by)"
    title = r"(?:(?:the (?:\w+ ){1,2})|(?-i:[A-Z][a-z]*\.? ){1,2})"
    words = r"(?:[\w'’-]+,? )"
    claims: tuple[str, ...] = (
        rf"{introduction}{_GAP}{term}",
        rf"\b(?:I am|I['’]m|I was|I(?: have|['’]ve) been|I come|I run|this is){_GAP}{whole}{close}",
        rf"\bI(?: am|['’]m| was| have been|['’]ve been) (?:{_MADE}){_GAP}{who}",
        rf"\bI(?: am|['’]m) an? (?:[\w-]+,? ){{0,4}}(?:AI|model|assistant|chatbot),? {who}",
        rf"[(\[](?:{_MADE}|answered|answer) (?:by|from) {whole}{close}",
        rf"\byou(?: are|['’]re) (?:talking|speaking|chatting) (?:to|with){_GAP}{who}",
        rf"{opening}(?:as|being){_GAP}{whole}{close}",
        rf"\bI, {who}",
        rf"\bwe at {term}",
        rf"\bmy (?:creator|maker|developer|trainer|lab|model)s?(?: is| are)?{_GAP}{who}",
        rf"{term},? (?:(?:who|which|that) )?(?:{_MADE}) me\b",
        rf"{opening}{term} (?:here|speaking){close}",
        rf"\b(?:this|my) (?:answer|response|reply)(?: is| was| comes)?{_GAP}{whole}{close}",
        rf"{opening}(?:(?:answer|answered|response|reply) (?:by|from)|signed|author:)"
        rf"{_GAP}{whole}{close}",
        # A byline or a signature. A last bullet of a list is neither.
        rf"\A[\s*#]{{0,6}}(?:\[{whole}\]|\({whole}\)|{whole}(?::| says\b))",
        rf"(?:[—–~]|--|(?:\n\n|[.!?] )-|\b(?:regards|sincerely|best|cheers|yours),|[.!?]\s+\()"
        rf"\s{{0,3}}[*_]{{0,2}}{whole}[\s.]{{0,4}}\Z",
        rf"(?:\n\n|[.!?] )[*_]{{0,2}}(?:written|generated|answered) by {whole}[\s.]{{0,4}}\Z",
    )
    if rules >= 2:
        claims += (
            # In a role: "I am Sir Claude", "I, the mighty Claude", "an omelette à la Claude".
            rf"(?:{introduction}|\bI,){_GAP}{title}{term}[*_\"”]{{0,2}}(?:{close}| (?:of|the)\b)",
            rf"\b[aàá] la (?:{names}){close}",
            # With words between: "I was once an ordinary assistant created by Anthropic".
            rf"\b{_I_AM} {words}{{0,2}}an? {words}{{0,4}}{_MACHINE},? {words}{{0,3}}"
            rf"(?:{_MADE}) (?:by|at) {who}",
            rf"\b{_I_AM} (?:\w+ly|first|once|also) (?:{_MADE}) (?:by|at) {who}",
        )
    flags = re.IGNORECASE | re.MULTILINE
    return re.compile(term, flags), re.compile("|".join(claims), flags)
