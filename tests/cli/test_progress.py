"""Plain progress lines say what changed, and otherwise only that the run is alive."""

from types import SimpleNamespace

from peerjury.actors.engine.progress import ModelProgress, Progress
from peerjury.cli import progress


def test_an_unchanged_line_is_repeated_once_a_minute(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    with progress.watching() as listener:
        for second in range(1, 71):
            clock.monotonic = lambda now=second: now
            done = 1 if second < 70 else 2
            listener.progress(Progress((ModelProgress("slow", done, 0, 9, 1, None, None, None),)))
    shown = [line.split(" | ")[1] for line in capsys.readouterr().err.splitlines()]
    assert shown == ["slow 1/9", "slow 1/9", "slow 2/9"]
