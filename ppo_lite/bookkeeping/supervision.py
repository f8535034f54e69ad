"""Show how a run is going, and keep what it has learnt if it is interrupted or blows up."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import Tensor

from .history import History
from .progress import make_progress

RESCUE = (
    "The run up to step {} is this error's .run. Right now, in a notebook, that is "
    "sys.last_value.run. Go on from its agent with ppo.train(..., start=run.agent)."
)


@contextmanager
def supervised(history: History, total_steps: int, progress_bar: bool) -> Iterator[None]:
    """An interrupt only leaves the block. A NaN's error gets the last good run, as `.run`."""
    history.listeners.append(last_good := LastGood(history))
    try:
        with make_progress(total_steps, "step", progress_bar) as progress:
            history.listeners.append(partial(progress.add_row, "", 0))
            history.listeners.append(lambda row: progress.reach(int(row["steps"])))
            yield
    except FloatingPointError as error:
        last_good.rescue(error)
        raise
    except KeyboardInterrupt:
        history.interrupted = True
        steps = history.rows[-1]["steps"] if history.rows else 0
        message = f"Interrupted at step {steps}: this is the run so far."
        # With no place in the code to point at, a warning is a single line.
        warnings.warn_explicit(message, UserWarning, "ppo.train", 0)


class LastGood:
    """Holds the weights after the latest update whose diagnostics were finite."""

    def __init__(self, history: History) -> None:
        self.history, self.policy = history, history.agent.policy
        self._keep()

    def __call__(self, row: dict[str, float]) -> None:
        if all(math.isfinite(row[name]) for name in ("kl", "entropy", "value_loss")):
            self._keep()

    def rescue(self, error: Exception) -> None:
        """Put the run back to that point, and hand it to `error`."""
        self.policy.zero_grad()
        self.policy.load_state_dict(self.weights)
        self.history.agent.reward_scale = self.policy.reward_scale.value = self.scale
        del self.history.rows[self.rows :]
        vars(error)["run"] = self.history.run()
        if self.rows:
            error.add_note(RESCUE.format(self.history.rows[-1]["steps"]))

    def _keep(self) -> None:
        self.rows, self.scale = len(self.history.rows), self.history.agent.reward_scale
        self.weights = {
            name: each.clone() if type(each) is Tensor else each
            for name, each in self.policy.state_dict().items()
        }
