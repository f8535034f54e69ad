"""Comparisons that resume from disk, and that run on a cluster."""

import os
import runpy
import subprocess
import sys
import threading
import time
from functools import partial

import distributed
import gymnasium as gym
import joblib
import psutil
import pytest
import torch
from toys import ROOT, TINY, same_weights, tiny

import ppo_lite as ppo
from ppo_lite.study import recipes
from ppo_lite.study.fingerprint import _own_source, fingerprint

ENV = "CartPole-v1"
NOTEBOOK = """
import dataclasses, functools, gymnasium as gym, numpy as np, torch
import ppo_lite as ppo

WEIGHT, NAMES, TABLE = 0.5, {"a", "b", "c"}, np.arange(3.0)

@functools.cache
def helper(x, power=2):
    return x**power if "a" in NAMES else helper(x - 1)

def closure(k):
    return lambda mb: torch.mean(mb.ratio) * k

@dataclasses.dataclass
class Objective:
    scale: float = 1.5

    @property
    def bonus(self):
        return TABLE[1] + 7

    def __call__(self, mb):
        return sum(WEIGHT * helper(self.bonus) for _ in "ab") + mb.kl.mean()

class Env(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None):
        return super().reset(seed=seed)

net = torch.nn.Linear(1, 1, bias=False)
net.weight.data.fill_(0.25)
study = Objective(), closure(3), Env, net, ppo.Config(epochs=4), ppo.AdaptiveKL(0.02)
"""


def fingerprint_of(code):
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return fingerprint(namespace["study"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 0.5", "= 0.6"),
        ('"c"}', '"d"}'),
        ("arange(3.0)", "ones(3)"),
        ("power=2", "power=3"),
        ("x**power", "x*power"),
        ("closure(3)", "closure(4)"),
        ("torch.mean", "torch.sum"),
        ("Objective(),", "Objective(2.5),"),
        ("+ 7", "+ 8"),
        ("mb.kl", "mb.entropy"),
        ("Discrete(2)", "Discrete(3)"),
        ("0.25", "0.26"),
        ("epochs=4", "epochs=5"),
        ("AdaptiveKL(0.02)", "FixedKL(0.02)"),
    ],
)
def test_any_change_gives_another_fingerprint(old, new):
    assert old in NOTEBOOK
    assert fingerprint_of(NOTEBOOK.replace(old, new)) != fingerprint_of(NOTEBOOK)


def test_a_fingerprint_survives_comments_and_a_restart():
    code = f"# A comment.\n{NOTEBOOK}\nprint(ppo.study.fingerprint.fingerprint(study))"
    printed = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8")
    assert printed.strip() == fingerprint_of(NOTEBOOK)


def test_what_cannot_be_fingerprinted_is_refused(tmp_path):
    with pytest.raises(ValueError, match="keep="):
        ppo.compare(ENV, {"": partial(print, threading.Lock())}, TINY, keep=tmp_path)


def same_results(first, second):
    return first.table() == second.table() and all(
        all(map(same_weights, first.runs[name], second.runs[name])) for name in first.runs
    )


def test_an_interrupted_study_trains_only_what_is_missing(tmp_path, monkeypatch):
    arms = {"clip": ppo.Clip(), "own": lambda mb: (mb.ratio * mb.advantages).mean()}
    study = partial(ppo.compare, ENV, config=TINY, seeds=2, episodes=2, n_jobs=1)
    whole, trained, original = study(arms), [], recipes.Task.run

    def counted(*arguments):
        trained.append(arguments)
        if len(trained) == 4:
            raise KeyboardInterrupt
        return original(*arguments)

    def runs_trained(*arguments, **changes):
        before = len(trained)
        study(*arguments, keep=tmp_path, **changes)
        return len(trained) - before

    monkeypatch.setattr(recipes.Task, "run", counted)
    with pytest.raises(KeyboardInterrupt):
        runs_trained(arms)
    assert runs_trained(arms) == 1 and runs_trained(arms) == 0
    assert same_results(study(arms, keep=tmp_path), whole)
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    with pytest.warns(UserWarning, match="repeated"):
        assert runs_trained(arms) == 1
    assert runs_trained(arms, seeds=3) == 2
    assert runs_trained(arms | {"clip": ppo.Clip(0.3)}) == 2
    assert runs_trained(arms, config=tiny(gamma=0.9)) == runs_trained(arms, episodes=3) == 4


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as started:
        yield started


@pytest.mark.slow
def test_table_1_is_the_same_from_a_cluster(cluster, monkeypatch, capsys):
    def table(*more):
        small = ["--tasks", "CartPole-v1", "--seeds", "2", "--steps", "1100"]
        monkeypatch.setattr(sys, "argv", ["table1.py", *small, *more])
        runpy.run_path(str(ROOT / "benchmarks" / "table1.py"), run_name="__main__")
        return capsys.readouterr().out

    remote = table("--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks >= 22
    with joblib.parallel_config(backend="sequential"):
        assert "| Fixed KL, beta 10 | 0.69 |" in remote == table()


@pytest.mark.slow
@pytest.mark.parametrize("stacked", [False, True])
def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(cluster, tmp_path, stacked):
    marker, here = tmp_path / "killed", os.getpid()

    def deadly(mb):
        if os.getpid() != here and mb.progress > 0.5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return torch.mean(mb.ratio * mb.advantages)

    arms = {"clip": ppo.Clip(), "deadly": deadly}
    study = partial(
        ppo.compare, lambda: gym.make("CartPole-v1"), arms, TINY, 3, episodes=2, stacked=stacked
    )
    local = study(n_jobs=1)
    with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        remote = study(keep=tmp_path / "runs")
    assert marker.exists() and same_results(remote, local)
    assert len(list((tmp_path / "runs").iterdir())) == 6


def test_the_fingerprint_covers_the_algorithms_own_source():
    assert (ROOT / "ppo_lite" / "objectives.py").read_bytes() in _own_source()


def test_workers_end_with_a_parent_that_is_killed():
    code = """
import time, ppo_lite as ppo
def endless(seed):
    print("started", flush=True)
    time.sleep(600)
ppo.map_seeds(endless, 2, n_jobs=2)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().startswith(b"started")
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()

    def alive():
        return [
            p
            for p in psutil.process_iter(["status"])
            if p in family and p.info["status"] != "zombie"
        ]

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    left = alive()
    for process in left:
        process.kill()
    assert len(family) >= 2 and not left
