"""Comparisons on a cluster, and workers whose parent dies."""

import os
import runpy
import subprocess
import sys
import time
from functools import partial

import distributed
import gymnasium as gym
import joblib
import psutil
import pytest
import torch
from toys import ROOT, TINY, same_weights

import ppo_lite as ppo


def same_results(first, second):
    return first.table() == second.table() and all(
        all(map(same_weights, first.runs[name], second.runs[name])) for name in first.runs
    )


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
        remote = study()
    assert marker.exists() and same_results(remote, local)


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
