"""Table 1 of the PPO paper: eleven objective settings, scored as the paper scores them.

    python benchmarks/table1.py [--suite mujoco] [--keep FOLDER] [--scheduler ADDRESS]

A run's result is its mean return over the last 100 training episodes, taken from whole rollouts.
On each task, random actions score 0 and the best run scores 1. A setting's score is the mean over
tasks and seeds, with a 95% bootstrap interval that redraws each task's seeds.
"""

import argparse
import contextlib
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
from scipy import stats

import ppo_lite as ppo
from ppo_lite.study.summary import bootstrap_tail

SETTINGS = {  # the objective, and its score in the paper
    "No clipping or penalty": (ppo.Unclipped(), -0.39),
    "Clip, epsilon 0.1": (ppo.Clip(0.1), 0.76),
    "Clip, epsilon 0.2": (ppo.Clip(0.2), 0.82),
    "Clip, epsilon 0.3": (ppo.Clip(0.3), 0.70),
    "Adaptive KL, target 0.003": (ppo.AdaptiveKL(0.003), 0.68),
    "Adaptive KL, target 0.01": (ppo.AdaptiveKL(0.01), 0.74),
    "Adaptive KL, target 0.03": (ppo.AdaptiveKL(0.03), 0.71),
    "Fixed KL, beta 0.3": (ppo.FixedKL(0.3), 0.62),
    "Fixed KL, beta 1": (ppo.FixedKL(1), 0.71),
    "Fixed KL, beta 3": (ppo.FixedKL(3), 0.72),
    "Fixed KL, beta 10": (ppo.FixedKL(10), 0.69),
}

# No annealing and no early stopping, so that only the objective holds an update back.
SMALL = ppo.Config(num_envs=16, horizon=64, minibatch_size=512, epochs=10, learning_rate=3e-3)
# The paper's Table 3. It lists no gradient clipping. Normalisation is the package's default.
PAPER = ppo.Config(
    num_envs=1,
    horizon=2048,
    minibatch_size=64,
    epochs=10,
    total_steps=1_000_000,
    learning_rate=3e-4,
    max_grad_norm=None,
)
ROBOTS = "HalfCheetah Hopper InvertedDoublePendulum InvertedPendulum Reacher Swimmer Walker2d"
SUITES = {
    "classic": {
        "CartPole-v1": replace(SMALL, total_steps=50_000),
        "Acrobot-v1": replace(SMALL, total_steps=40_000),
        "Pendulum-v1": replace(SMALL, total_steps=60_000, gamma=0.9, normalize_observations=False),
    },
    "mujoco": {f"{robot}-v5": PAPER for robot in ROBOTS.split()},
}


def last_episodes(run: ppo.Run, wanted: int = 100) -> float:
    """The mean return over the last rollouts that together ended `wanted` episodes."""
    counts, returns = run.history["episodes"][::-1], run.history["episode_return"][::-1]
    used = (counts > 0) & (counts.cumsum() - counts < wanted)
    if not used.any():
        raise ValueError("No episode ended during a run. Train for more steps.")
    return float(np.average(returns[used], weights=counts[used]))


def random_return(task: str, episodes: int = 100) -> float:
    total = 0.0
    with gym.make(task) as env:
        env.action_space.seed(0)
        for episode in range(episodes):
            env.reset(seed=episode)
            done = False
            while not done:
                _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                total, done = total + float(reward), terminated or truncated
    return total / episodes


def normalise(returns: np.ndarray, random: float) -> np.ndarray:
    """One task's returns `[settings, seeds]`, with random at 0 and the best at 1."""
    if returns.max() <= random:
        raise ValueError("No run beat random actions, so there is no scale. Train for more steps.")
    return (returns - random) / (returns.max() - random)


def table(scores: dict[str, np.ndarray]) -> str:
    """Markdown, from each task's scores `[settings, seeds]`."""

    def overall(*tasks: np.ndarray, axis: int = -1) -> np.ndarray:
        return np.mean([task.mean(axis) for task in tasks], axis=0)

    tasks = tuple(scores.values())
    level = 1 - 2 * bootstrap_tail(tasks[0].shape[1])
    low, high = stats.bootstrap(
        tasks, overall, axis=1, confidence_level=level, method="percentile", rng=0
    ).confidence_interval
    lines = [f"| Objective | Paper | Ours (95% interval) | {' | '.join(scores)} |"]
    lines.append("|---" * (3 + len(tasks)) + "|")
    for row, (name, (_, paper)) in enumerate(SETTINGS.items()):
        ours = f"{overall(*tasks)[row]:.2f} ({low[row]:.2f} to {high[row]:.2f})"
        each = " | ".join(f"{task[row].mean():.2f}" for task in tasks)
        lines.append(f"| {name} | {paper:.2f} | {ours} | {each} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="Rerun the PPO paper's Table 1.")
    parser.add_argument("--suite", choices=SUITES, default="classic")
    parser.add_argument("--tasks", nargs="+", metavar="ID", help="only these of the suite")
    parser.add_argument("--seeds", type=int, help="default: 5, and the paper's 3 for mujoco")
    parser.add_argument("--steps", type=int, help="for each run, in place of the suite's")
    parser.add_argument(
        "--keep", metavar="FOLDER", type=Path, help="store finished tasks, and resume"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    options = parser.parse_args()
    suite, seeds = SUITES[options.suite], options.seeds or (3 if options.suite == "mujoco" else 5)
    if not set(options.tasks or ()) <= suite.keys():
        parser.error(f"This suite has the tasks {', '.join(suite)}.")
    if seeds < 2:
        parser.error("An interval needs at least 2 seeds.")

    arms, scores = {name: objective for name, (objective, _) in SETTINGS.items()}, {}
    with contextlib.ExitStack() as stack:
        if options.scheduler:
            from distributed import Client

            stack.enter_context(Client(options.scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        for task in options.tasks or suite:
            config = replace(suite[task], total_steps=options.steps or suite[task].total_steps)
            random = random_return(task)
            kept = options.keep and options.keep / f"{task}-{seeds}x{config.total_steps}.npy"
            if kept and kept.exists():
                returns = np.load(kept)
            else:
                runs = ppo.compare(task, arms, config, seeds, episodes=1).runs
                returns = np.array([[last_episodes(run) for run in runs[name]] for name in arms])
                if kept:
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    np.save(kept, returns)
            print(f"{task}: random {random:.0f}, best run {returns.max():.0f}", flush=True)
            scores[task] = normalise(returns, random)
    print(table(scores))


if __name__ == "__main__":
    main()
