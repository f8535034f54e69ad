"""How the cost grows with ten times the steps, and shrinks with a second core.

    python benchmarks/scaling.py [--pairs N]

Both use CartPole's preset. Each run of the first has a process of its own, for its memory.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from footprint import footprint
from joblib.externals.loky import get_reusable_executor

import ppo_lite as ppo

TASK = "CartPole-v1"
CONFIG = ppo.PRESETS[TASK]
TRAIN = f"""
import dataclasses, sys, time
import ppo_lite as ppo
for steps in (1, int(sys.argv[1])):  # the first pays for imports
    start = time.perf_counter()
    ppo.train({TASK!r}, config=dataclasses.replace(ppo.PRESETS[{TASK!r}], total_steps=steps))
print(time.perf_counter() - start)
"""


def training(steps: int) -> np.ndarray:
    """Seconds and megabytes."""
    result = footprint("-c", TRAIN, str(steps))
    if not result.ok:
        sys.exit(result.output)
    return np.array([float(result.output.split()[-1]), result.megabytes])


def comparing(n_jobs: int) -> float:
    start = time.perf_counter()
    ppo.compare(TASK, {"clip": ppo.Clip()}, CONFIG, n_jobs=n_jobs, progress_bar=False)
    return time.perf_counter() - start


def ceiling() -> float:
    """What this machine's second core gives two processes that share nothing."""
    steps = 4 * CONFIG.total_steps
    with ThreadPoolExecutor(2) as pool:
        together = max(seconds for seconds, _ in pool.map(training, [steps, steps]))
    return 2 * training(steps)[0] / together


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the effect of more steps, and cores.")
    parser.add_argument("--pairs", type=int, default=3)
    pairs = range(parser.parse_args().pairs)

    runs = np.array([[training(k * CONFIG.total_steps) for k in (1, 10)] for _ in pairs])
    seconds, memory = np.median(runs[:, 1] / runs[:, 0], axis=0)
    print(f"Ten times the steps: {seconds:.1f} times the time, {memory:.3f} times the memory")

    ratios = []
    for _ in pairs:
        alone = comparing(1)
        ratios.append([alone / comparing(2), alone / comparing(2), ceiling()])
        get_reusable_executor().shutdown()
    cold, warm, most = np.median(ratios, axis=0)
    print(f"8 runs on 2 cores: {warm:.2f} times as fast; {cold:.2f} if the workers must start")
    print(f"Two unrelated processes: {most:.2f} times as fast as one after the other")


if __name__ == "__main__":
    main()
