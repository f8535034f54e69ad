"""Hopper-v5 for a million steps, beside CleanRL's published return. It needs the `mujoco` extra.

    python benchmarks/hopper.py [--seeds N]

The settings are the PPO paper's, with the learning rate annealed and the gradient clipped as in
CleanRL. The 2,048 steps of a rollout come from 8 copies instead of 1, which is faster.
"""

import argparse
from dataclasses import replace

import numpy as np
from table1 import PAPER, last_episodes

import ppo_lite as ppo

TASK = "Hopper-v5"
CONFIG = replace(PAPER, num_envs=8, horizon=256, anneal_learning_rate=True, max_grad_norm=0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train Hopper for a million steps.")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    result = ppo.compare(TASK, {"clip": ppo.Clip()}, CONFIG, options.seeds)
    for name, returns in {
        "Last 100 training episodes": [last_episodes(run) for run in result.runs["clip"]],
        "Likeliest actions": [ppo.evaluate(r.agent, TASK, 20).mean() for r in result.runs["clip"]],
    }.items():
        each = ", ".join(f"{value:.0f}" for value in returns)
        print(f"{name}: {np.mean(returns):.0f} +- {np.std(returns):.0f} ({each})")


if __name__ == "__main__":
    main()
