"""Whether two names mean one model.

Names meet through case, separators and provider prefixes, never through nearness: one more word,
digit or `+` is another model. A dated snapshot matches its undated base, but not another snapshot.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

_Status = Literal["matched", "substituted", "unresolved"]

_MONTH, _DAY = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
_SNAPSHOT = re.compile(
    rf"""(?<=[\W_])(?:
        20[2-9]\d[-_.]?{_MONTH}(?:[-_.]?{_DAY})?    # 2026-01-15, 20260115, 2026-01
      | {_MONTH}-20[2-9]\d | [2-9]\d{_MONTH}{_DAY}  # 08-2024, 260115
      | 0[1-9]-{_DAY} | 1[0-2]-{_DAY}$              # 05-06
      | {_MONTH}{_DAY} | 2[3-9]{_MONTH}             # 0613, 2512
      | 00\d                                        # 001
    )(?![^\W_])""",
    re.VERBOSE,
)
# What a host adds to a name: a region and vendor, a revision, or a way of serving it.
_HOSTING = re.compile(
    r"^(?:(?:us|us-gov|eu|apac|au|ca|jp|global)\.)?"
    r"(?:amazon|anthropic|cohere|meta|mistral|openai)\.(?=[a-z])"
    r"|-v\d:\d$|[:@](?:latest|free|nitro|floor|online|default)$"
)
_BEDROCK_REVISION = re.compile(r"(anthropic\.claude-[a-z]+(?:-\d+)+)-v1$")
_WEIGHTS_FILE = re.compile(r"\.(?:gguf|ggml|bin|safetensors|llamafile)$|^(?:[/~]|\.+/|[a-z]:\\)")
_QUANTISATION = re.compile(r"[-_.](?:ud-)?(?:i?q\d\w*|b?fp?(?:16|32)|gguf)(?![a-z0-9]).*")
_AZURE = re.compile(r"https://[\w.-]+\.azure\.(?:com|us|cn)(?:[:/?]|$)")
_STAGES = ("preview", "exp", "beta", "v")
# Providers' own aliases and what each may be served as, both without separators or dates.
_ALIASES = {
    "gpt5.6": r"gpt5\.6sol",
    "deepseekchat": r"deepseek(v[\d.]+(flash)?|flash)",
    "deepseekreasoner": r"deepseek(r1|v[\d.]+(flash|pro)?|flash)",
    "grok4fast": r"grok4fastreasoning",
    "grok4.1fast": r"grok4\.1fastreasoning",
}
_ASIDE = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """Reduce a name to what tells it from others: `MiMo V2.5` and `mimo_v2-5` give `mimov2.5`."""
    return _joined(_words(_lower(name)))


def _lower(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", name.replace("+", " plus "))


def _joined(words: Iterable[str]) -> str:
    """Drop separators, except between digits, where 4.1 and 41 differ."""
    return re.sub(r"(?<=\d) (?=\d)", ".", " ".join(words)).replace(" ", "")


@dataclass(frozen=True)
class _Parts:
    """A name without its provider: all of it, the words that are not a date, and the date."""

    whole: str
    base: tuple[str, ...]
    snapshot: str

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(name: str) -> "_Parts":
        bare = re.split(r"[/\\]|: ", _lower(name).rstrip("/"))[-1]
        bare = _HOSTING.sub("", _BEDROCK_REVISION.sub(r"\1", bare))
        dates = re.sub(r"\D", "", "".join(_SNAPSHOT.findall(bare)))
        words = _words(_SNAPSHOT.sub(" ", bare))
        # Version 4.0 is version 4.
        base = [w for i, w in enumerate(words) if not (i and w == "0" and words[i - 1].isdigit())]
        return _Parts(spelling(bare), tuple(base), dates)

    def could_be(self, other: "_Parts") -> bool:
        """Whether the dates allow one model: one is absent, or one abbreviates the other."""
        short, long = sorted((self.snapshot, other.snapshot), key=len)
        return long.endswith(short) or short in (long[2:6], long[:6])


def served_status(requested: str, served: str | None, *, deployment: bool = False) -> _Status:
    """Compare the id that a provider says it served with the one that was asked for."""
    if not served or not served.strip():
        return "unresolved"
    if is_same_model(requested, served) or _is_alias(requested, served):
        return "matched"
    # A file or a deployment may be called anything, so its name never refutes a model.
    if deployment or _WEIGHTS_FILE.search(_lower(served)):
        return "unresolved"
    return "substituted"


def is_deployment(provider: str, base_url: str | None) -> bool:
    """Say whether a model's id is a name that its user chose, as on Azure."""
    return provider.lower() == "azure" or bool(_AZURE.match(_lower(base_url or "")))


def is_same_model(name: str, other: str) -> bool:
    """Say whether `other` is another spelling of `name`, or a file of weights named after it."""
    if _same_service(name, other):
        return True
    if not _WEIGHTS_FILE.search(_lower(other)):
        return False
    steps = re.split(r"[/\\]|--", re.sub(r"\.[a-z]+$", "", _lower(other)))
    wanted = _QUANTISATION.sub("", _lower(name))
    return any(_same_service(wanted, _QUANTISATION.sub("", step)) for step in steps)


def _is_alias(requested: str, served: str) -> bool:
    asked, given = _Parts.of(requested), _Parts.of(served)
    if asked.snapshot:
        return False
    if meant := _ALIASES.get(_joined(asked.base)):
        return bool(re.fullmatch(meant, _joined(given.base)))
    # Without a version, `latest` stands for any version of that family and size.
    family = [word for word in asked.base if word != "latest"]
    words = [word for word in given.base if not word.isdigit() and word not in _STAGES]
    return "latest" in asked.base and family == words


def _same_service(requested: str, served: str) -> bool:
    def key(parts: _Parts) -> tuple[str, str]:
        # Hosts move the version about: claude-sonnet-4.5 is served as claude-4.5-sonnet.
        words = [word for word in parts.base if word != "latest"]
        return "".join(w for w in words if not w.isdigit()), _joined(filter(str.isdigit, words))

    asked, given = _Parts.of(requested), _Parts.of(served)
    same = key(asked) == key(given) and asked.could_be(given)
    return same if asked.base else requested == served


@dataclass(frozen=True)
class Resolution:
    """What a cited name turned out to be. `model` is None where it is unresolved."""

    status: _Status
    model: str | None


class Directory:
    """The known models, each an id with its other names. Targets come before the catalogue."""

    def __init__(
        self,
        targets: Iterable[tuple[str, Iterable[str]]],
        catalogue: Iterable[tuple[str, Iterable[str]]] = (),
    ) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)
        for model, names in targets:
            self._names[model] += names
        self._targets = set(self._names)
        same_id = {_lower(model): model for model in self._targets}
        for model, names in catalogue:
            self._names[same_id.get(_lower(model), model)] += names
        self._parts = {model: _Parts.of(model) for model in self._names}
        self._index: dict[tuple[str, str], list[str]] = defaultdict(list)
        for model, names in self._names.items():
            for key in self._keys(model, names):
                if model not in self._index[key]:
                    self._index[key].append(model)

    def _keys(self, model: str, names: list[str]) -> Iterable[tuple[str, str]]:
        yield "exact", model
        yield "id", spelling(model)
        yield "bare", self._parts[model].whole
        lab = spelling(model.rpartition("/")[0].rpartition("/")[2])
        if model in self._targets:
            yield from (("called", _lower(name)) for name in names)
        for name in (model, *names):
            parts = _Parts.of(name)
            if parts.whole:
                for prefix in {"", lab}:
                    yield "name", prefix + parts.whole
                    yield "base", prefix + _joined(parts.base)

    def candidates(self, cited: str) -> list[str]:
        """Return the ids that a name fits equally well, by the most exact reading that fits any."""
        parts = _Parts.of(cited)
        for key in (("exact", cited.strip()), ("called", _lower(cited)), ("id", spelling(cited))):
            if found := self._index.get(key):
                return found
        by_id = self._index.get(("bare", parts.whole), [])
        by_name = self._index.get(("name", parts.whole), [])
        for found in (by_id, by_name):
            if among_targets := [model for model in found if model in self._targets]:
                return among_targets
        if found := by_id or by_name:
            return found
        kin = self._index.get(("base", _joined(parts.base)), [])
        return [m for m in kin if parts.could_be(self._parts[m])] or self._in_pieces(cited)

    def _in_pieces(self, cited: str) -> list[str]:
        """Read `Name (id)` or `Name (Lab)`. Any other aside may be a variant, so is not ignored."""
        pieces = [_ASIDE.sub(" ", cited), *_ASIDE.findall(cited)]
        if len(pieces) == 1 or any(map(_ASIDE.search, pieces)):
            return []
        return [
            model
            for model in self.candidates(pieces[0])
            if all(
                model in self.candidates(aside)
                or spelling(aside) in map(spelling, model.split("/")[:-1])
                for aside in pieces[1:]
            )
        ]

    def find(self, name: str) -> str | None:
        """Return the one model that a name means, if there is exactly one."""
        found = self.candidates(name)
        found = [model for model in found if model in self._targets] or found
        return found[0] if len(found) == 1 else None

    def resolve(self, cited: str | None, target: str) -> Resolution:
        """Say whether a name cited for a target is that target, another model, or unknown."""
        if not cited or not spelling(cited):
            return Resolution("unresolved", None)
        found = self.candidates(cited)
        rivals = [model for model in found if model in self._targets and model != target]
        if target in found:
            # A name that fits two targets says nothing of which was meant.
            return Resolution("unresolved", None) if rivals else Resolution("matched", target)
        said, wanted = _Parts.of(cited), self._parts[target]
        dated = [_Parts.of(model) for model in found] + [said]
        if not rivals and any(self._is_snapshot(parts, wanted) for parts in dated):
            if all(parts.could_be(wanted) for parts in dated):
                return Resolution("matched", target)
            other = [model for model in found if self._parts[model].snapshot]
            return Resolution("substituted", other[0] if other else cited.strip())
        if len(rivals or found) == 1:
            return Resolution("substituted", (rivals or found)[0])
        return Resolution("unresolved", None)

    @staticmethod
    def _is_snapshot(one: _Parts, other: _Parts) -> bool:
        return _joined(one.base) == _joined(other.base) and bool(one.snapshot or other.snapshot)

    def look_alikes(self, target: str) -> list[str]:
        """Return the other models whose name starts with the same word, nearest in name first."""
        mine = self._parts[target]

        def distance(model: str) -> int:
            return len(set(mine.base) ^ set(self._parts[model].base))

        kin = [
            model
            for model, parts in self._parts.items()
            if parts.base[:1] == mine.base[:1] and self.resolve(model, target).model != target
        ]
        return sorted(kin, key=distance)
