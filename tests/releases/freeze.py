"""Freeze a release's documented examples: python tests/releases/freeze.py VERSION [CHECKOUT]."""

import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n", re.M | re.S)


def freeze(version, checkout=HERE.parents[1]):
    """Copy `examples/`, and the code blocks of each page of the manual."""
    checkout, frozen = Path(checkout), HERE / version
    (frozen / "manual").mkdir(parents=True)  # Fails for a release that is already frozen.
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(checkout / "examples", frozen / "examples", ignore=ignore)
    for page in [checkout / "README.md", *(checkout / "docs").rglob("*.md")]:
        if blocks := [found[0] for found in BLOCK.finditer(page.read_text("utf-8"))]:
            with (frozen / "manual" / page.name).open("x", encoding="utf-8") as file:
                file.write("\n".join(blocks))


if __name__ == "__main__":
    freeze(*sys.argv[1:])
