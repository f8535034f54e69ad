"""`compare` sees the code, ids, data and folder that `train` sees."""

import importlib
import os
import sys
import threading
import warnings

import gymnasium as gym
import pytest
import torch
from toys import Counter, tiny

import ppo_lite as ppo

pytestmark = pytest.mark.filterwarnings("error:The runs take turns")

WORLD = """
import os
import gymnasium as gym
LEVEL = 1
class Pay(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    factor = 1
    def reset(self, seed=None, options=None): return 0, {}
    def step(self, action): return 0, self.factor * self.pay(), True, False, {}
    def pay(self): return %s
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a module of the user's, and imports or reloads it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(gym.envs.registration, "registry", gym.registry)
    modules, ids = set(sys.modules), set(gym.registry)

    def module(text, name="my_world", load=True):
        path = tmp_path / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        importlib.invalidate_caches()
        if load:
            known = sys.modules.get(name)
            return importlib.reload(known) if known else importlib.import_module(name)

    yield module
    for name in set(sys.modules) - modules:
        if name.startswith("my_"):
            del sys.modules[name]
    for name in set(gym.registry) - ids:
        del gym.registry[name]


def score(env, n_jobs=2, **options):
    config = tiny(total_steps=8, epochs=1)
    result = ppo.compare(env, {"a": ppo.Clip()}, config, 2, episodes=1, n_jobs=n_jobs, **options)
    (only,) = set(result.scores["a"])
    return only


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize("name", ["my_world", "my_src.world"])
def test_a_reloaded_module_runs_as_it_now_is(write, name, stacked):
    for pay in (1, 100):
        write(WORLD % pay, name)
        top = sys.modules[name.split(".")[0]]

        def make(top=top):
            return getattr(top, "world", top).Pay()

        assert score(make, stacked=stacked) == pay


@pytest.mark.parametrize("changed", ["my_world.LEVEL", "my_world.Pay.factor", "my_world.Pay.pay"])
def test_a_value_that_was_changed_in_memory_counts_because_the_runs_stay_here(write, changed):
    world = write(WORLD % "LEVEL")
    write("# a new first line" + WORLD % "LEVEL", load=False)
    ppo.train(world.Pay, config=tiny(total_steps=8))
    assert score(world.Pay) == 1
    exec(f"{changed} = {'lambda _: 3' if changed.endswith('pay') else 3}", {"my_world": world})
    with pytest.warns(UserWarning, match=f"take turns.* {changed} has another value"):
        assert score(world.Pay) == 3


def test_what_a_run_changes_in_a_module_reaches_no_other_run(write):
    world = write(WORLD % "LEVEL" + "def count(seed):\n    Pay.factor += 1\n    return Pay.factor")
    assert ppo.map_seeds(world.count, 5, n_jobs=2) == [2] * 5 and world.Pay.factor == 1


def test_an_edit_without_a_reload_is_named_unless_the_runs_do_not_need_that_module(write):
    world = write(WORLD % 1)
    write(WORLD % 2, load=False)
    with pytest.raises(RuntimeError, match=r"importlib.reload\(my_world\)"):
        score(world.Pay)
    assert score(Counter) == 2


def test_ordinary_python_in_a_module_works_as_it_does_here(write):
    text = """
import dataclasses, enum, functools, pickle
from random import random
@dataclasses.dataclass(frozen=True, slots=True)
class Place:
    x: int
    def blocked(self): return self in WALLS
class Move(enum.Enum):
    UP = (0, 1)
    def __init__(self, dx, dy): self.dy = dy
WALLS, LEVEL = {Place(1)}, 1
@functools.cache
def level(): return globals()["LEVEL"]
def measure(seed):
    return pickle.loads(pickle.dumps(Place(1))).blocked(), Move.UP.dy, level(), random()
"""
    world = write(text)
    there, here = (ppo.map_seeds(world.measure, 2, n_jobs=n) for n in (2, 1))
    assert there == here and here[0][:3] == (True, 1, 1) and here[0] != here[1]


def test_a_notebooks_cached_function_generator_and_class_survive_the_trip():
    notebook = {"__name__": "__main__"}
    code = "import functools, torch\nfrom numpy.random import rand\nGAIN = 1\n"
    code += "@functools.cache\ndef two(): return 2\ndef measure(seed): return two() * rand()\n"
    code += (
        "class Net(torch.nn.Linear):\n    def forward(self, x): return GAIN * super().forward(x)"
    )
    exec(code, notebook)
    there, here = (ppo.map_seeds(notebook["measure"], 2, n_jobs=n) for n in (2, 1))
    assert there == here and here[0] != here[1]
    arms = {"own": ppo.Arm(ppo.Clip(), actor=notebook["Net"])}
    run = ppo.compare(Counter, arms, tiny(), 2, n_jobs=2).runs["own"][0]
    assert type(run.agent.policy.actor) is notebook["Net"]
    notebook["GAIN"] = 0
    assert not notebook["Net"](1, 1)(torch.ones(1, 1)).any()


def test_an_error_that_cannot_be_unpickled_still_says_what_happened(write):
    text = "import warnings\nclass Odd(Exception):\n"
    text += "    def __init__(self, a, b): super().__init__(f'{a} hit {b}')\n"
    world = write(
        text + "def fail(seed):\n    warnings.warn('look out')\n    raise Odd('goat', 'wall')"
    )
    with (
        pytest.warns(UserWarning, match="look out"),
        pytest.raises(RuntimeError, match=r"(?s)Odd: goat hit wall.*with seed"),
    ):
        ppo.map_seeds(world.fail, 2, n_jobs=2)


def test_a_relative_import_inside_a_function_reads_the_file_anew(write):
    pay = "self.log()\n    def log(self):\n        from .rules import PAY\n"
    pay += "        with open('log.txt', 'a') as file: file.write('.')\n        return PAY"
    world = write(WORLD % pay, "my_src.world")
    for pay in (1, 30):
        write(f"PAY = {pay}", "my_src.rules", load=False)
        assert score(world.Pay) == pay


def test_modules_may_import_each_other(write):
    write("import my_world\nPAY = 7", "my_rules", load=False)
    world = write("import my_rules" + WORLD % "my_rules.PAY")
    assert score(lambda: world.Pay()) == 7


def test_an_import_inside_a_function_reads_the_file_anew(write):
    def make():
        from my_world import Pay

        return Pay()

    for pay in (1, 20):
        write(WORLD % pay, load=False)
        assert score(make) == pay


def test_an_import_inside_a_function_gets_the_values_that_were_set_here(write):
    def make():
        from my_world import Pay

        return Pay()

    world = write(WORLD % "LEVEL")
    world.LEVEL = 3
    with pytest.warns(UserWarning, match="my_world.LEVEL"):
        assert score(make) == 3


def test_an_id_inside_a_factory_is_known_and_its_changes_count(write):
    def make():
        return gym.wrappers.TransformReward(gym.make("Mine-v0", disable_env_checker=True), abs)

    for pay in (-2, -30):
        write(WORLD % pay)
        gym.registry.pop("Mine-v0", None)
        gym.register("Mine-v0", "my_world:Pay")
        assert score(make) == -pay


def test_the_working_folder_its_files_and_the_environment_go_along(write, tmp_path, monkeypatch):
    world = write(WORLD % "float(open('pay.txt').read()) + float(os.environ['MY_TIP'])")
    for pay in (1, 2):
        (tmp_path / str(pay)).mkdir()
        os.chdir(tmp_path / str(pay))
        monkeypatch.setenv("MY_TIP", f"0.{pay}")
        (tmp_path / str(pay) / "pay.txt").write_text(str(pay), encoding="utf-8")
        assert score(world.Pay) == pytest.approx(1.1 * pay)


def test_what_cannot_travel_runs_here_and_says_so():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="take turns in this process.*lock"):
        assert score(lambda: lock and Counter()) == 2


def test_the_users_class_comes_back_untouched(write):
    text = "import torch\nGAIN = 1\nclass Net(torch.nn.Linear):\n"
    nets = write(text + "    def forward(self, x): return GAIN * super().forward(x)", "my_nets")
    arms = {"own": ppo.Arm(ppo.Clip(), actor=nets.Net)}
    actor = ppo.compare(Counter, arms, tiny(), 2, n_jobs=2).runs["own"][0].agent.policy.actor
    nets.GAIN = 0
    assert type(actor) is nets.Net and not actor(torch.ones(1, 1)).any()


def test_a_workers_warning_reaches_the_user():
    with pytest.warns(UserWarning, match="look out"):
        score(lambda: warnings.warn("look out", stacklevel=1) or Counter())
