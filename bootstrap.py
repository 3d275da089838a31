#!/usr/bin/env python3
"""Install peerjury into .venv, with nothing but Python, and run it or its tests.

python3 bootstrap.py demo [OPTIONS]    or any other peerjury command
python3 bootstrap.py test [OPTIONS]    --all adds the slow tests; other options go to pytest
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def succeeds(*arguments: str) -> bool:
    return subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT, stdout=sys.stderr) == 0


def install(target: str, stamp: Path) -> None:
    wanted = f"{ROOT}\n".encode() + (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    if not Path(PYTHON).exists():
        venv.create(VENV, with_pip=True)
    # Without bytecode every Ray actor takes twice as long to start.
    with_uv = ("uv", "pip", "install", "-q", "--compile-bytecode", "--python", PYTHON, "-e", target)
    # uv is several times faster, but only pip knows the user's pip settings.
    installed = succeeds("pip", "install", "-q", "uv") and succeeds(*with_uv)
    if not (installed or succeeds("pip", "install", "-q", "-e", target)):
        sys.exit("The install failed; the cause is above. Fix it, delete .venv and try again.")
    succeeds("compileall", "-q", "peerjury", "events", "projections", "actors")
    stamp.write_bytes(wanted)


def main(arguments: "list[str]") -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"peerjury needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        install(".[dev]", VENV / "installed-dev")
        # Tests of one file share their fixtures. Each worker may start a Ray, so there are few.
        spread = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
        # By default the files with the fewest tests go last, and those are Ray's long ones.
        spread.append("--no-loadscope-reorder")
        options = [each for each in arguments[1:] if each != "--all"]
        chosen = [] if "--all" in arguments else ["-m", "not slow"]
        return subprocess.call([PYTHON, "-m", "pytest", *spread, *chosen, *options], cwd=ROOT)
    install(".", VENV / "installed")
    if os.name == "posix":  # So that a signal sent to this process reaches the run.
        os.execv(PYTHON, [PYTHON, "-m", "peerjury", *arguments])
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the run, which stops cleanly.
    return subprocess.call([PYTHON, "-m", "peerjury", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
