"""The names of the files in a run's folder."""

LOG_FILE = "events.jsonl"
HEAD_FILE = "head.json"
ATTACHMENTS_FOLDER = "attachments"
