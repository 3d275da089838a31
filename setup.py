"""Lists the packages, which pyproject.toml cannot find under its mapping of the three layers."""

from setuptools import find_packages, setup

layers = find_packages(include=["actors*", "events*", "projections*"])
setup(packages=sorted({*find_packages(include=["peerjury*"]), *(f"peerjury.{n}" for n in layers)}))
