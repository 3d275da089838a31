"""Clears up after a private Ray whose driver was killed. Run as a script.

On Linux most of Ray dies with its driver, but its agents would linger for a minute, and its folder
for ever.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def main(folder: str, ids: list[str]) -> None:
    # Held from the start, so that psutil can tell if an id has since gone to another process.
    processes = []
    for each in ids:
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(each)))
    # The driver holds the other end, writes nothing, and kills this script if it ends in order.
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
