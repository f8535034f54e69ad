"""Steps per second against Stable-Baselines3 (SB3) on the same settings, and where our time goes.

    python benchmarks/speed.py [--pairs N]

The sides run in turn. The profile comes from one more run, with a stopwatch around four calls.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from sides import ours, theirs

import ppo_lite as ppo
from ppo_lite import updating

PLAIN = ppo.Config(  # SB3's defaults
    total_steps=20_000, learning_rate=3e-4, normalize_observations=False, reward_scale=1.0
)
TASKS = {
    "CartPole-v1": replace(PLAIN, num_envs=4, horizon=128, minibatch_size=128, epochs=4),
    "Pendulum-v1": replace(PLAIN, num_envs=16, horizon=128, minibatch_size=256, epochs=10),
}
PARTS = {
    "environments": [(ppo.Envs, "step")],
    "forward passes": [(torch.nn.Sequential, "forward")],
    "backward passes": [(torch.Tensor, "backward")],
    "clipping and Adam": [(updating, "clip_grad_norm_"), (torch.optim.Adam, "step")],
}


def profile(task: str, config: ppo.Config) -> str:
    spent = dict.fromkeys(PARTS, 0.0)

    def timed(part: str, method: Callable) -> Callable:
        def call(*arguments: object) -> object:
            start = time.perf_counter()
            result = method(*arguments)
            spent[part] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as patches:
        for part, methods in PARTS.items():
            for cls, name in methods:
                patches.enter_context(patch.object(cls, name, timed(part, getattr(cls, name))))
        total = ours(task, config, 0).seconds
    spent["all else"] = total - sum(spent.values())
    return ", ".join(f"{part} {seconds / total:.0%}" for part, seconds in spent.items())


def main() -> None:
    parser = argparse.ArgumentParser(description="Time two PPOs on the same settings.")
    parser.add_argument("--pairs", type=int, default=9)
    pairs = parser.parse_args().pairs
    sides = ours, lambda *arguments: theirs(*arguments, our_units=False)
    for task, config in TASKS.items():
        for side in sides:  # the first run of each pays for imports
            side(task, replace(config, total_steps=1), 0)
        rows = []
        for seed in range(pairs):
            results = [side(task, config, seed) for side in sides]
            rows.append([result.seconds / result.steps[-1] for result in results])
        us, them = np.array(rows).T
        ratios = them / us
        print(
            f"{task}: {np.median(ratios):.2f} times SB3's steps per second "
            f"({ratios.min():.2f} to {ratios.max():.2f} over {pairs} pairs); "
            f"{1 / np.median(us):.0f} against {1 / np.median(them):.0f}.\n"
            f"  Our time: {profile(task, config)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
