"""Watch an episode inside a notebook. No display is needed."""

import copy
import io
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ... import Agent
from ...envs.layout import columns_for
from ...envs.making import EnvSource, make_env, side_by_side
from ...utils.files import PathLike
from ...utils.seeding import seeded
from ...utils.validation import require_integer
from ...utils.wording import counted
from .figures import publish, save_picture

WIDTH = 360  # pixels
MOST_FRAMES = 100  # a longer episode skips frames, and keeps its real speed


NEEDS = (
    'To be watched, the environment needs render_mode="rgb_array", and a method render() that '
    "returns a picture as an array [height, width, 3]. Pass something like "
    'lambda: MyEnv(render_mode="rgb_array").'
)

Player = Agent | Tensor | Callable[[Any], Any]


def watch(
    env: EnvSource,
    agent: Player | None = None,
    seed: int = 0,
    max_steps: int = 500,
    *,
    path: PathLike | None = None,
) -> None:
    """Play one episode as an animation: the agent's likeliest actions, or random ones without it.

    In place of an agent, give a table of probabilities `[S, A]` to draw actions from, or any
    function from an observation to an action.
    A function that makes the environment must give it `render_mode="rgb_array"`.
    With a `path` that ends in .gif, .png or .webp, the animation is also saved there.
    """
    png, summary = animate(env, agent, seed, max_steps, path)
    publish(png, WIDTH, summary)


def animate(
    env: EnvSource,
    agent: Player | None,
    seed: int,
    max_steps: int = 500,
    path: PathLike | None = None,
) -> tuple[bytes, str]:
    """An episode as an animated PNG, and a sentence on how it went."""
    require_integer("max_steps", max_steps)
    with seeded(seed), _offscreen(env) as world:
        if isinstance(agent, Agent):
            agent = copy.copy(agent)  # the same weights, with a memory of its own
            agent.reset()
        steps = _play(world, agent, seed)
        next(steps)  # the reset
        frames, stride = [_frame(world)], 1
        total, ending = 0.0, "still going"
        for step in range(1, max_steps + 1):
            reward, terminated, truncated = next(steps)
            total += reward
            if terminated or truncated:
                ending = "terminated" if terminated else "truncated"
                break
            if step % stride == 0:
                frames.append(_frame(world))
            if len(frames) > MOST_FRAMES:
                frames, stride = frames[::2], stride * 2
        milliseconds = stride * 1000 / (getattr(world, "metadata", {}).get("render_fps") or 30)
        durations = [milliseconds] * len(frames) + [1000]  # linger on the last frame
        frames.append(_frame(world))

    whole: dict[str, Any] = {"save_all": True, "append_images": frames[1:], "loop": 0}
    write: Any = partial(frames[0].save, duration=[round(d) for d in durations], **whole)
    if path is not None:
        save_picture(path, ("gif", "png", "webp"), write)
    animation = io.BytesIO()  # an animated PNG: it plays wherever a PNG is shown
    write(animation, format="png")
    who = "Random actions" if agent is None else "The agent"
    summary = f"{who}: return {total:g}, {ending} after {counted(step, 'step')}."
    return animation.getvalue(), summary


Steps = Iterator[tuple[float, bool, bool]]
"""The reward and both flags of each step, after a first entry for the reset."""


def _play(world: Any, agent: Player | None, seed: int) -> Steps:
    team = side_by_side([world])  # a lone agent is a team of one
    if isinstance(agent, Agent):  # `act` finds each part by its key, so only the check matters
        learnt = agent.policy.observation_space, agent.policy.actions.space
        columns_for(learnt, (team.observation_space, team.action_space))
    team.reset(seed)
    space = team.action_space
    space.seed(seed)
    yield 0.0, False, False
    while True:
        actions = [
            _act(agent, team.raw[name], name) if agent is not None and acts else space.sample()
            for name, acts in zip(team.names, team.acting)
        ]
        _, rewards, terminated, truncated = team.step(np.array(actions))
        for name, acts in zip(team.names, team.acting):
            if isinstance(agent, Agent) and not acts:
                agent.reset(name)
        over = not team.acting.any()
        yield rewards.mean(), over and bool(terminated.any()), over and bool(truncated.any())


@torch.no_grad()
def _act(agent: Player, obs: Any, name: Hashable) -> Any:
    if isinstance(agent, Agent):
        return agent.act(obs, name=name)
    return int(torch.multinomial(agent[obs], 1)) if isinstance(agent, Tensor) else agent(obs)


@contextmanager
def _offscreen(env: EnvSource) -> Iterator[Any]:
    """An environment that draws into arrays. pygame is kept from looking for a screen or sound."""
    unset = [name for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER") if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "dummy"))
    try:
        with closing(make_env(env, render_mode="rgb_array")) as world:
            if getattr(world, "render_mode", None) != "rgb_array":
                raise ValueError(NEEDS)
            yield world
    finally:
        for name in unset:
            del os.environ[name]


def _frame(world: Any) -> Image.Image:
    """Grey or in colour, with numbers up to 255, or with fractions of 1."""
    try:
        frame = np.asarray(getattr(world, "render", lambda: None)())
    except NotImplementedError:
        raise ValueError(NEEDS) from None
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"{NEEDS} Its render() gave {frame.shape or frame.item()}.")
    if frame.dtype.kind in "fb" and frame.max() <= 1:
        frame = np.rint(frame * 255.0)
    frame = frame[..., 0] if frame.shape[2:] == (1,) else frame
    image = Image.fromarray(frame.clip(0, 255).astype(np.uint8))
    return image.resize((WIDTH, round(WIDTH * image.height / image.width)), Image.Resampling.BOX)
