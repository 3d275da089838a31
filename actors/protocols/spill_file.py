"""Texts that wait on disk. In batches every answer arrives before any ballot is sent."""

import os
import tempfile
import weakref
from collections.abc import Iterator, MutableMapping


class SpillFile:
    """A scratch file that only grows. It holds nothing that the log lacks."""

    def __init__(self, content: bytes = b"") -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(content)

    def __reduce__(self) -> tuple[type["SpillFile"], tuple[bytes]]:
        self._file.seek(0)
        return SpillFile, (self._file.read(),)

    def put(self, text: str) -> tuple[int, int]:
        start = self._file.seek(0, os.SEEK_END)
        return start, self._file.write(text.encode(errors="surrogatepass"))

    def get(self, start: int, size: int) -> str:
        self._file.seek(start)
        return self._file.read(size).decode(errors="surrogatepass")


class SpilledTexts(MutableMapping[str, str]):
    def __init__(self, spill_file: SpillFile) -> None:
        self._spill_file = spill_file
        self._places: dict[str, tuple[int, int]] = {}

    def __getitem__(self, key: str) -> str:
        return self._spill_file.get(*self._places[key])

    def __setitem__(self, key: str, text: str) -> None:
        self._places[key] = self._spill_file.put(text)

    def __delitem__(self, key: str) -> None:
        del self._places[key]

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
