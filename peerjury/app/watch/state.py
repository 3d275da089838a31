"""What a watch remembers between restarts. The rounds' own logs hold the results."""

from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ValidationError

from peerjury.events.errors import PeerjuryError
from peerjury.events.outputs import replace_file

STATE_FILE = "watch.json"

AlertKind = Literal["identity", "regression", "divergence", "stopped"]


class Round(BaseModel):
    number: int
    began: AwareDatetime
    cause: Literal["first", "interval", "version"]
    sighted: dict[str, str] = {}
    """The new versions that probes saw before it, by model."""
    over: bool = False
    """It has been compared with the round before, and gets no more calls."""
    usd: float | None = 0.0

    @property
    def folder(self) -> str:
        return f"round-{self.number:04}"


class Alert(BaseModel):
    id: str
    """The same for the same change, however often it is noticed or sent."""
    at: AwareDatetime
    kind: AlertKind
    model: str | None
    round: int
    text: str


class State(BaseModel):
    rounds: list[Round] = []
    probe_usd: float | None = 0.0
    alerts: list[Alert] = []
    unlogged: list[str] = []
    unsent: list[str] = []

    @classmethod
    def load(cls, folder: Path) -> "State":
        try:
            return cls.model_validate_json((folder / STATE_FILE).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise PeerjuryError(
                f"{folder / STATE_FILE} is damaged. Restore it from a copy, or choose another "
                "--out; the rounds beside it are ordinary runs, and stay readable."
            ) from None

    def save(self, folder: Path) -> None:
        replace_file(folder / STATE_FILE, self.model_dump_json(indent=2).encode(), sync=True)
