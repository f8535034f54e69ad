"""Return per environment step: our PPO and Stable-Baselines3 (SB3), both on our presets' settings.

    python benchmarks/returns.py [--seeds N]

Each figure is an interquartile mean over seeds, with a 95% bootstrap interval. Training returns
are interpolated between rollouts, and "whole run" is their average over all steps.
"""

import argparse

import joblib
import numpy as np
from scipy import stats
from sides import final_return, ours, theirs

import ppo_lite as ppo
from ppo_lite.study.summary import bootstrap_tail

MEASURES = ("a quarter of the steps", "half of the steps", "whole run", "final, likeliest actions")


def measure(side: object, task: str, seed: int) -> list[float]:
    config = ppo.PRESETS[task]
    result = side(task, config, seed)
    known = ~np.isnan(result.returns)
    grid = np.linspace(0, config.total_steps, 101)
    curve = np.interp(grid, result.steps[known], result.returns[known])
    return [curve[25], curve[50], curve.mean(), final_return(task, result)]


def gap(first: np.ndarray, second: np.ndarray, axis: int = 0) -> np.ndarray:
    return stats.trim_mean(first, 0.25, axis) - stats.trim_mean(second, 0.25, axis)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare two PPOs' returns, step for step.")
    parser.add_argument("--seeds", type=int, default=10)
    seeds, cell = parser.parse_args().seeds, "{:.0f} ({:.0f} to {:.0f})"
    if seeds < 6:
        parser.error("An interval needs at least 6 seeds.")
    print("| Task | Return | ppo-lite | SB3 | Difference |\n|---|---|---|---|---|")
    for task in ("CartPole-v1", "Pendulum-v1"):
        jobs = [joblib.delayed(measure)(s, task, n) for s in (ours, theirs) for n in range(seeds)]
        both = np.reshape(joblib.Parallel(-1)(jobs), (2, seeds, -1))
        for column, name in enumerate(MEASURES):
            pair = tuple(both[:, :, column])
            interval = stats.bootstrap(
                pair,
                gap,
                confidence_level=1 - 2 * bootstrap_tail(seeds),
                method="percentile",
                rng=0,
            ).confidence_interval
            cells = [cell.format(*row) for row in (*map(ppo.iqm, pair), (gap(*pair), *interval))]
            print(f"| {task} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
