"""End training and drawing at once, except while an answer is being judged."""

import contextlib
from collections.abc import Iterator
from typing import NoReturn

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import ppo_lite as ppo

from .....study.stack.training import train_stack
from .... import explore, playground, show, watch
from ....checker.borrowing import in_place_of, swapped
from ....display.figures import render
from ....worlds.pretrained import load_models


class Stopped(BaseException):
    """Not an Exception, so that the notebook's own `except Exception` lets it through."""


class AskedForInput(BaseException):
    """Not an Exception, so that a loop which asks again after any error still ends."""


def refuse_input(*_arguments: object, **_keywords: object) -> NoReturn:
    raise AskedForInput


def _stop(*_arguments: object, **_keywords: object) -> None:
    # This runs with the globals of the function that it replaces.
    from ppo_lite.course.classroom.grading.replay.stopping import Stopped

    raise Stopped


def _skip(*_arguments: object, **_keywords: object) -> None:
    pass


def _before_torch_steps(*_arguments: object) -> None:
    pass


_TRAINING = (
    *(ppo.train, ppo.compare, ppo.compare_trainers, ppo.map_seeds, ppo.evaluate, train_stack),
    *(ppo.Envs.step, ppo.Optimizer.step, _before_torch_steps, load_models, render),
)
_SKIPPED = (show, explore, playground, watch, torch.set_default_device)  # checks run on the CPU
_STOPPED = in_place_of(_TRAINING, _stop) | in_place_of(_SKIPPED, _skip)
_RUNNING = {function: function.__code__ for function in _STOPPED}


@contextlib.contextmanager
def training_stopped() -> Iterator[None]:
    """A loop that the student wrote ends at its first optimiser step."""
    with register_optimizer_step_pre_hook(_before_torch_steps), swapped(_STOPPED):
        yield


def training_allowed() -> contextlib.AbstractContextManager[None]:
    return swapped(_RUNNING)
