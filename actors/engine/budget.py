"""What has been spent, and what the calls in flight could still cost."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import orjson

from peerjury.actors.calls import Prompt
from peerjury.actors.engine.job import ModelConfig
from peerjury.events.cost import call_usd
from peerjury.events.schema import Record

_FRAMING_TOKENS = 64
_ATTACHMENT_MARGIN = 3
"""An attachment's tokens are only an estimate, and some models count a multiple of it."""
_LEAST_CAP = 1024
_OVERRUN_MARGIN = 1.25
_UNTRIED_MARGIN = 10
"""A model that has yet to reply, or has overrun its cap, may bill many times its reservation."""


def most_usd(config: ModelConfig, prompt: Prompt) -> float | None:
    """Return a bound on a call's cost: a token for every byte, and the whole output cap."""
    if config.price is None:
        return None
    tokens = _most_input_tokens(prompt)
    price = config.price.at(tokens)
    rate = max(price.input, price.cache_write or 0)
    cap = prompt.max_tokens or config.endpoint.max_tokens
    return (tokens * rate + cap * price.output) / 1e6 + (price.call or 0)


def _most_input_tokens(prompt: Prompt) -> int:
    attached = _ATTACHMENT_MARGIN * sum(each.tokens for each in prompt.attachments)
    return len(prompt.text.encode()) + len(orjson.dumps(prompt.schema)) + attached + _FRAMING_TOKENS


class Budget:
    """Counts as spent whatever may have been: unconfirmed calls, and those that a crash hid."""

    def __init__(self, limit: float | None, configs: Mapping[str, ModelConfig]) -> None:
        self.limit = limit
        self.spent = 0.0
        self.unpriced = 0
        self.reserved = 0.0
        """What the log's last `BudgetReserved` says."""
        self.overruns: dict[str, str] = {}
        """A warning for each model that has billed more than was set aside."""
        self._configs = configs
        self._reservations: dict[str, str] = {}
        """The model of each call in flight."""
        self._held: defaultdict[str, dict[str, float]] = defaultdict(dict)
        """By model, what each of those calls could cost."""
        self._subtotals: dict[str, float] = {}
        """By model, so that a call does not add up all the others in flight."""
        self._batched: dict[str, float] = {}
        self.in_batches = 0.0
        """The most that open batches can still cost. A crash loses none of it."""
        self._unconfirmed: defaultdict[str, float] = defaultdict(float)
        """The part of `spent` that no provider confirmed, by its cause."""
        self._dearest: dict[str, float] = {}
        self._longest: Counter[str] = Counter()
        self._replies: Counter[str] = Counter()

    def note(self, record: Record) -> None:
        match record["type"]:
            case "CallRecorded":
                self._note_call(record)
            case "BudgetReserved":
                self.reserved = record["usd"]
            case "RunResumed" | "ExperimentStarted":
                self.spent += self.reserved
                self._unconfirmed["calls in flight at a crash"] += self.reserved
                self.reserved = 0.0
                self._replies.clear()  # Another server may answer this time.

    def _note_call(self, call: Record) -> None:
        model, usd, tokens = call["model"], self.charge(call), call.get("output_tokens") or 0
        self.spent += usd or 0
        self.unpriced += usd is None
        self._replies[model] += "fault" not in call
        self._longest[model] = max(self._longest[model], tokens)
        if usd is None:
            return
        if call.get("unconfirmed"):
            cause = call.get("message") or "The reply had no token counts."
            self._unconfirmed[f"calls to {model} ({cause})"] += usd
        elif model in self.overruns:
            self._dearest[model] = max(self._dearest[model], usd)
        elif (reserved := call.get("reserved_usd")) is not None:
            self._dearest[model] = usd
            self.overruns[model] = (
                f"{model} billed more than its max_tokens and price allow: a call with "
                f"{call.get('input_tokens') or 0:,} tokens in and {tokens:,} out cost ${usd:.4f}, "
                f"and ${reserved:.4f} was reserved. Its later calls reserve more, but budget_usd "
                "cannot stop a call in flight. Check that its server obeys the cap, and that its "
                "price is right."
            )
        if model in self._dearest:
            self._add_up(model)

    def charge(self, call: Record) -> float | None:
        if (usd := call_usd(call)) is not None:
            return usd
        config = self._configs.get(call["model"])
        if call.get("unconfirmed") or config is None or config.price is None:
            return call.get("reserved_usd")
        # The call was made before the plan gave a price.
        price = config.price.at(call.get("input_tokens") or 0)
        return call_usd({**call, "price": price.model_dump()})

    def most(self, config: ModelConfig, prompt: Prompt) -> float | None:
        """Return what to set aside for a call."""
        usd = most_usd(config, prompt)
        return None if usd is None else self._allowing(config.endpoint.name, usd)

    def _allowing(self, model: str, usd: float) -> float:
        return max(usd, _OVERRUN_MARGIN * self._dearest.get(model, 0))

    @property
    def in_flight(self) -> float:
        return sum(self._subtotals.values())

    def _add_up(self, model: str) -> None:
        held = self._held[model].values()
        if model in self._dearest:
            self._subtotals[model] = sum(self._allowing(model, usd) for usd in held)
        else:
            self._subtotals[model] = sum(held)

    def is_too_soon(self, model: str, usd: float | None) -> bool:
        """Say whether a call must wait for replies to show what models really bill."""
        if self.limit is None or not self._reservations:
            return False
        if len(self._held[model]) > self._replies[model]:
            return True
        if self._keeps_to_cap(model):
            return False
        busy = (name for name, calls in self._held.items() if calls)
        doubted = [self._subtotals[name] for name in busy if not self._keeps_to_cap(name)]
        at_risk = _UNTRIED_MARGIN * (sum(doubted) + (usd or 0))
        return bool(doubted) and self.spent + at_risk > self.limit

    def _keeps_to_cap(self, model: str) -> bool:
        return self._replies[model] > 0 and model not in self.overruns

    def excess(self) -> str | None:
        """Say by how much the budget was exceeded, if it was."""
        if self.limit is None or self.spent <= self.limit or not self.overruns:
            return None
        return f"The budget of ${self.limit:g} is exceeded by ${self.spent - self.limit:.4f}."

    def fitted(self, config: ModelConfig, prompt: Prompt) -> Prompt:
        """Lower a cap that nobody chose, where it alone would stop the run.

        A thinking budget in `params` must stay under the cap, so then the cap is left alone.
        """
        endpoint, price = config.endpoint, config.price
        if (
            self.limit is None
            or self._reservations
            or not endpoint.cap_is_default
            or endpoint.params
        ):
            return prompt
        if self._batched:  # Their money may yet come free.
            return prompt
        short = self.spent + (most_usd(config, prompt) or 0) - self.limit
        if short <= 0 or price is None or not price.output:
            return prompt
        affordable = endpoint.max_tokens - short * 1e6 / price.at(_most_input_tokens(prompt)).output
        # A reply that this cuts short is money lost, so there must be ample room.
        cap = max(_LEAST_CAP, 2 * self._longest[endpoint.name], int(affordable / 2))
        return replace(prompt, max_tokens=cap) if cap < endpoint.max_tokens else prompt

    def hold(self, work_id: str, model: str, usd: float | None) -> bool:
        """Set money aside for a call, if there is enough. Only a function may lack a price."""
        if self.limit is None or usd is None:
            return True
        # A crash or a wave of timeouts spends every reservation, so leave room to go on after it.
        room = (self.limit - self.spent - self.in_batches) / (2 if self._reservations else 1)
        if self.in_flight + usd > room:
            return False
        self._reservations[work_id], self._held[model][work_id] = model, usd
        self._add_up(model)
        return True

    def release(self, work_id: str) -> None:
        if (model := self._reservations.pop(work_id, None)) is not None:
            del self._held[model][work_id]
            self._add_up(model)

    def has_room(self, usd: float | None) -> bool:
        """Say whether there is money for one more request in a batch."""
        if self.limit is None:
            return True
        return usd is not None and self.spent + self.in_flight + self.in_batches + usd <= self.limit

    def hold_for_batch(self, work_id: str, usd: float | None) -> None:
        if usd and work_id not in self._batched:
            self._batched[work_id] = usd
            self.in_batches += usd

    def release_from_batch(self, work_id: str, *, lost: bool = False) -> None:
        usd = self._batched.pop(work_id, 0)
        self.in_batches = self.in_batches - usd if self._batched else 0
        if lost:
            self.spent += usd
            self._unconfirmed["batches that were given up"] += usd

    def shortfall(self, config: ModelConfig, usd: float) -> str:
        """Say why the next call cannot be made, and where the money went."""
        limit, model = self.limit or 0, config.endpoint.name
        left = limit - self.spent
        state = f"has ${left:.4f} left" if left >= 0 else f"is exceeded by ${-left:.4f}"
        lines = [
            f"The budget of ${limit:g} {state}, and the next call to {model} could cost ${usd:.4f}."
        ]
        if left > limit / 2 and model not in self.overruns and config.price and config.price.output:
            lines.append("That allows for the longest reply, so a lower max_tokens needs less.")
        if unconfirmed := sum(self._unconfirmed.values()):
            cause = max(self._unconfirmed, key=self._unconfirmed.__getitem__)
            lines.append(
                f"Of the ${self.spent:.4f} counted as spent, ${unconfirmed:.4f} may not have "
                f"been billed. The largest part is for {cause}."
            )
        return "\n".join([*lines, *self.overruns.values()])
