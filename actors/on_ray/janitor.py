"""Clears up after a private Ray whose driver was killed. Run as a script, on the standard library.

Most of Ray dies with its driver. Its agents would linger for a minute, and its folder for ever.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress


def main(folder: str, agents: list[str]) -> None:
    # The driver holds the other end, writes nothing, and kills this script if it ends in order.
    sys.stdin.read()
    for agent in agents:
        with suppress(OSError):
            os.kill(int(agent), signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
