"""The names of the files in a run's folder, and where its disposable files go otherwise."""

import os
from pathlib import Path

LOG_FILE = "events.jsonl"
HEAD_FILE = "head.json"
ATTACHMENTS_FOLDER = "attachments"


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "peerjury"
