"""What stands in the log where a secret was. Readers need it without redaction's patterns."""

import re

MARKER_START = "[leaked secret: "
MARKER = re.compile(re.escape(MARKER_START) + r"([^\]]{1,100})\]")
