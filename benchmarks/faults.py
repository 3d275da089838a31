"""The long fault suite: every scenario of the tests, over many seeds. Any broken promise raises.

python -m benchmarks.faults [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

from tests.support.faults import namespaces, scenarios


def lost_nodes(folder, seed):
    with namespaces.Cluster() as cluster:
        return scenarios.lost_nodes(cluster, folder, seed)


def main(seeds):
    chosen = [scenarios.kills, scenarios.storm]
    if reason := namespaces.why_not():
        print(f"Skipping the full disk and the cluster: {reason}")
    else:
        chosen += [scenarios.full_disk, lost_nodes]
    print("Simulated provider")
    for scenario in chosen:
        found = []
        for seed in range(100, 100 + seeds):
            with tempfile.TemporaryDirectory() as scratch:
                found.append(scenario(Path(scratch), seed))
        print(
            f"{scenario.__name__}: {seeds} seeds, {sum(f.calls for f in found):,} calls, "
            f"{sum(f.repeated for f in found)} repeated of {sum(f.allowed for f in found)} allowed",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
