"""The time for each seed of a stacked comparison, against separate runs and other libraries.

    python benchmarks/stacking.py [cartpole] [pendulum] [scaling] [--rejax PYTHON]

The sides run in turn on one core, and each scores its final policies on 20 episodes.
PYTHON is an interpreter that has rejax==0.1.3 and gymnax==0.0.9.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import psutil
import torch
from footprint import footprint
from sides import final_return, theirs

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN

SEEDS, ROUNDS = 32, 4


def compare(task: str, config: ppo.Config, seeds: int, seed: int, **more: object) -> float:
    arms = {"": more.pop("objective", ppo.Clip())}
    result = ppo.compare(task, arms, config, seeds, seed, n_jobs=1, progress_bar=False, **more)
    return result.scores[""].mean()


def sb3(task: str, config: ppo.Config, seeds: int, seed: int) -> float:
    runs = (theirs(task, config, seed * seeds + each) for each in range(seeds))
    return float(np.mean([final_return(task, run, 20) for run in runs]))


def own_clip(mb: ppo.Minibatch):
    return ppo.clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, 0.2)


def race(task: str, config: ppo.Config, others: dict[str, tuple[Callable, int]]) -> None:
    """In each round the stack trains all its seeds, and a side that goes seed by seed a quarter."""
    sides = {"stacked": (lambda *given: compare(*given, stacked=True), SEEDS)} | others
    for side, _ in sides.values():  # the first run of each pays for imports
        side(task, replace(config, total_steps=1), 1, 0)
    seconds, scores = ({name: [] for name in sides} for _ in range(2))
    for seed in range(ROUNDS):
        for name, (side, seeds) in sides.items():
            start = time.perf_counter()
            scores[name].append(side(task, config, seeds, seed))
            seconds[name].append((time.perf_counter() - start) / seeds)
    for name in sides:
        ratios = np.divide(seconds[name], seconds["stacked"])
        print(
            f"{task}, {name}: {np.median(seconds[name]):.2f} s a seed, "
            f"{np.median(ratios):.1f} times the stack's ({min(ratios):.1f} to {max(ratios):.1f}); "
            f"score {np.mean(scores[name]):.0f}",
            flush=True,
        )


def against_rejax(python: str) -> None:
    script = Path(__file__).with_name("rejax_side.py")
    for seed in range(ROUNDS - 1):
        start = time.perf_counter()
        compare("CartPole-v1", SHORT_RUN, SEEDS, seed, stacked=True)
        ours = time.perf_counter() - start
        command = [python, script, json.dumps(asdict(SHORT_RUN)), str(SEEDS)]
        first, compiled, score = json.loads(subprocess.check_output(command))
        print(
            f"{SEEDS} seeds: ours {ours:.1f} s; Rejax {first:.1f} s ({first / ours:.2f} times), "
            f"and {compiled:.1f} s once compiled ({compiled / ours:.2f} times); score {score:.0f}",
            flush=True,
        )


def scaling() -> None:
    code = (
        "import time, ppo_lite as ppo; from ppo_lite.course import SHORT_RUN as c; "
        "t = time.perf_counter(); "
        "ppo.compare('CartPole-v1', {{'': ppo.Clip()}}, c, {}, n_jobs=1, stacked=True); "
        "print(time.perf_counter() - t)"
    )
    before, many, after = (footprint("-c", code.format(n * SEEDS)) for n in (1, 10, 1))
    ratio = 2 * float(many.output) / (float(before.output) + float(after.output))
    print(f"Ten times the seeds: {ratio:.1f} times the time, in {many.megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time stacked comparisons.")
    parser.add_argument("parts", nargs="*", default=["cartpole", "pendulum", "scaling"])
    parser.add_argument("--rejax", metavar="PYTHON")
    options, process = parser.parse_args(), psutil.Process()
    if hasattr(process, "cpu_affinity"):  # not on macOS. JAX has no other limit on its threads.
        process.cpu_affinity(process.cpu_affinity()[-1:])
    torch.set_num_threads(1)  # also while SB3's policies are scored
    separate = {"separate": (compare, SEEDS // ROUNDS)}
    if "cartpole" in options.parts:
        own = (lambda *given: compare(*given, objective=own_clip, stacked=True)), SEEDS
        more = {"stacked, own objective": own, "SB3": (sb3, SEEDS // ROUNDS)}
        race("CartPole-v1", SHORT_RUN, separate | more)
    if options.rejax:
        against_rejax(options.rejax)
    if "pendulum" in options.parts:
        race("Pendulum-v1", ppo.PRESETS["Pendulum-v1"], separate)
    if "scaling" in options.parts:
        scaling()


if __name__ == "__main__":
    main()
