"""Where the values of a plan were typed, for messages about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Places:
    """Where each value of a document stands."""

    file: str = "the plan"
    lines: Mapping[Keys, int] = field(default_factory=dict)

    def where(self, *keys: str | int) -> str:
        """Name the file and the line of these keys, or of the nearest value that holds them."""
        for end in range(len(keys), -1, -1):
            if keys[:end] in self.lines:
                return f"{self.file}, line {self.lines[keys[:end]]}"
        return self.file
