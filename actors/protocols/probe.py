"""The smallest call, which shows whether a model answers at all."""

from peerjury.actors.calls import Prompt

PROBE = Prompt("Reply with the one word: ready")
PROBE_STEP = "probe"
