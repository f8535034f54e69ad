"""Give each of the five objectives the same tuning budget, for the contest of lesson 05.

    python benchmarks/tune_objectives.py [OBJECTIVE ...]

Each objective gets ten tries on the goat's cliff, and all take the same number of optimiser steps.
One that has a setting of its own tries five values at the lesson's learning rate, and then five
other rates with the best value. The others try ten learning rates. The seeds here are not those
that the lesson then measures the winners on. It fails if a winner lies on an edge of its grid,
where a wider search might have found a better one.

Values whose IQM lies within the leader's interval are tied. Of those, the one whose worst seed does
best wins.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, cliff_env

SEEDS, TUNING_SEED = 64, 1000
CONFIG = replace(SHORT_RUN, num_envs=16, horizon=16, minibatch_size=256, total_steps=2000)
CONFIG = replace(CONFIG, epochs=16, learning_rate=0.02)
RATES = (0.00125, 0.0025, 0.005, 0.01, 0.02, 0.04)
FINE_RATES = (0.001, 0.0014, 0.002, 0.003, 0.004, 0.006, 0.008, 0.011, 0.015, 0.02)
OBJECTIVES: dict[str, tuple[Callable[..., ppo.Objective], tuple[float, ...]]] = {
    "policy gradient": (ppo.PolicyGradient, ()),
    "unclipped": (ppo.Unclipped, ()),
    "fixed KL": (ppo.FixedKL, (0.1, 0.3, 1, 3, 10)),
    "adaptive KL": (ppo.AdaptiveKL, (0.01, 0.03, 0.1, 0.3, 1)),
    "clip": (ppo.Clip, (0.05, 0.1, 0.2, 0.4, 0.8)),
}


def best_of(title: str, arms: dict[float, ppo.Arm]) -> tuple[float, bool]:
    """Print the final return at each value. Returns the best, and whether it is inside the grid."""
    named = {f"{value:g}": arm for value, arm in arms.items()}
    result = ppo.compare(cliff_env, named, CONFIG, SEEDS, TUNING_SEED, stacked=True)
    scores = {value: result.scores[f"{value:g}"] for value in arms}
    estimates = {value: ppo.iqm(scores[value]) for value in arms}
    leader = max(estimates.values(), key=lambda estimate: estimate.iqm)
    tied = [value for value in arms if estimates[value].iqm >= leader.low]
    best = max(tied, key=lambda value: scores[value].min())
    print(f"{title}\n{result}\nBest: {best:g}\n", flush=True)
    return best, min(arms) < best < max(arms)


def tune(name: str) -> bool:
    """Tune one objective. Returns whether its winners lie inside their grids."""
    make, values = OBJECTIVES[name]
    objective, rates, inside = make(), FINE_RATES, True
    if values:
        value, inside = best_of(f"{name}: its own setting", {v: ppo.Arm(make(v)) for v in values})
        objective, rates = make(value), RATES
    arms = {rate: ppo.Arm(objective, replace(CONFIG, learning_rate=rate)) for rate in rates}
    _, rate_inside = best_of(f"{name}: the learning rate", arms)
    return inside and rate_inside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("objectives", nargs="*", help='such as "fixed KL" (default: all five)')
    names = parser.parse_args().objectives or list(OBJECTIVES)
    if not set(names) <= set(OBJECTIVES):
        parser.error(f"the objectives are: {', '.join(OBJECTIVES)}")
    on_an_edge = [name for name in names if not tune(name)]
    if on_an_edge:
        raise SystemExit(f"Widen the grid of {' and '.join(on_an_edge)}: the best is on an edge.")


if __name__ == "__main__":
    main()
