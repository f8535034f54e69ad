"""The scoring of benchmarks/table1.py."""

import runpy

import numpy as np
import pytest
from toys import ROOT, Counter, tiny

import ppo_lite as ppo

script = runpy.run_path(str(ROOT / "benchmarks" / "table1.py"))


def test_the_last_episodes_are_weighted_by_their_number():
    history = {
        "episodes": np.array([50, 60, 0, 40]),
        "episode_return": np.array([9, 1, np.nan, 6.0]),
    }
    assert script["last_episodes"](ppo.Run(None, history)) == 3
    run = ppo.train(lambda: Counter(3), config=tiny())
    assert set(run.history["episodes"]) == {16} and script["last_episodes"](run) == 3


def test_random_scores_0_the_best_run_1_and_tasks_count_equally():
    returns = np.full((11, 2), -200.0)
    returns[0], returns[2] = -400, (-100, -150)
    scores = script["normalise"](returns, random=-300)
    assert scores[:3].tolist() == [[-0.5, -0.5], [0.5, 0.5], [1, 0.75]]
    rows = script["table"]({"a": scores, "b": np.zeros((11, 2))}).splitlines()
    assert rows[4] == "| Clip, epsilon 0.2 | 0.82 | 0.44 (0.38 to 0.50) | 0.88 | 0.00 |"
    with pytest.raises(ValueError, match="beat random"):
        script["normalise"](returns, random=0)
