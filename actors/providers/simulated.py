"""`python -m peerjury.actors.providers.simulated`, the simulator's released command."""

import runpy

if __name__ == "__main__":
    runpy.run_module("peerjury.actors.simulator", run_name="__main__")
