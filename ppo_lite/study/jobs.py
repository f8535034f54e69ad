"""Run a job in another process as it would run here, or find out that it cannot.

A notebook's code travels by value. The user's own modules are imported afresh for each job, and
compared with what is loaded here.
"""

import importlib
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from unittest.mock import patch

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from .own_modules import Checksums, checksums, own_modules
from .pickling import SCRIPTS, Unpickler, dumps, loads

EDITED = (
    "{0} has been edited in its file since it was imported, so this process still has the old "
    "code. Call importlib.reload({1}), or restart the kernel."
)
_one_at_a_time = threading.RLock()  # a Dask worker's threads share the random generators
_shown: dict[Any, Any] = {}  # the warnings that have been shown once


class OnlyHere(Exception):
    """The job needs something that only the calling process has."""


@dataclass
class JobResult:
    """What a worker sends back."""

    result: Any = None
    error: Exception | None = None
    trace: str = ""
    warned: list[tuple] = field(default_factory=list)

    def deliver(self) -> Any:
        """Give its warnings and its error again, where the user can see them."""
        for text, category, file, line in self.warned:
            warnings.warn_explicit(text, category, file, line, registry=_shown)
        if self.error is not None:
            raise self.error from RuntimeError(f"In the worker process:\n{self.trace}")
        return self.result


class Surroundings:
    """What jobs would see here. Only a worker on this machine (`local`) gets the working folder."""

    def __init__(self, local: bool) -> None:
        self.place = (os.getcwd(), list(sys.path), dict(os.environ)) if local else None
        self.modules = {name: checksums(module) for name, module in own_modules().items()}
        self.specs = {}
        for name, spec in gym.registry.items():
            with suppress(Exception):  # an id that the jobs may not even use must not stop them
                if isinstance(spec.entry_point, str) and spec.entry_point.startswith(SCRIPTS):
                    spec = replace(spec, entry_point=load_env_creator(spec.entry_point))  # type: ignore[arg-type]
                self.specs[name] = dumps(spec)

    def run(self, job: bytes) -> bytes:
        """In a worker: run a `job` from `dumps_with_classes`, and pickle its `JobResult`.

        The job's classes go back as numbers. Sent by value, they would replace the methods of the
        user's own classes with copies that no longer see the notebook's globals.
        """
        outcome, classes = JobResult(), list[type]()
        with (
            _one_at_a_time,
            self._here() if self.place else nullcontext(),
            patch.dict(gym.registry),
        ):
            with warnings.catch_warnings(record=True) as caught:
                try:
                    function, classes = self._unpack(job)
                    checked = self._require_same_modules(set())
                    caught.clear()  # importing has warned the user already
                    try:
                        outcome.result = function()
                    finally:
                        self._require_same_modules(checked)  # those imported inside a function
                except Exception as error:
                    outcome.error, outcome.trace = _portable(error, classes), traceback.format_exc()
            outcome.warned = [(str(w.message), w.category, w.filename, w.lineno) for w in caught]
            return dumps(outcome, classes)

    def _unpack(self, job: bytes) -> tuple[Callable[[], Any], list[type]]:
        with warnings.catch_warnings(action="ignore"):
            unpickler = Unpickler(job)
            try:
                function, classes = unpickler.load(), unpickler.load()
            except Exception as error:
                raise OnlyHere(f"{type(error).__name__}: {error}") from None
            for name in sorted(self.modules):  # the job may reach these through their package
                if name.rpartition(".")[0] in sys.modules:
                    with suppress(Exception):  # unless the job needs it, it may well be broken
                        importlib.import_module(name)
            for name, data in self.specs.items():
                with suppress(Exception):  # it may need a library that this machine lacks
                    gym.registry[name] = loads(data)
        return function, classes

    def _require_same_modules(self, skipped: set[str]) -> set[str]:
        names = self.modules.keys() & sys.modules.keys()
        for name in sorted(names - skipped):
            _require_same(name, self.modules[name], checksums(sys.modules[name]))
        return names

    @contextmanager
    def _here(self) -> Iterator[None]:
        assert self.place is not None
        folder, path, environ = self.place
        for name in own_modules():
            del sys.modules[name]
        importlib.invalidate_caches()
        variables = patch.dict(os.environ, environ, clear=True)
        with chdir(folder), patch.object(sys, "path", path), variables:
            yield


def _require_same(module: str, loaded: Checksums, imported: Checksums) -> None:
    differing = [key for key in loaded if loaded[key] != imported.get(key)]
    for name, is_code in differing:
        if is_code and (name, is_code) in imported:  # a reload keeps what was deleted
            raise RuntimeError(EDITED.format(name, module))
    for name, is_code in differing:
        if not is_code:
            raise OnlyHere(
                f"{name} has another value here than its file gives it. If "
                f"that is because you edited the file, call importlib.reload({module})."
            )


def _portable(error: Exception, classes: list[type]) -> Exception:
    """`error`, or its text if it cannot be unpickled."""
    try:
        loads(dumps(error, classes), classes)
    except Exception:
        return RuntimeError("".join(traceback.format_exception_only(error)).strip())
    return error
