"""Watch over an update: refuse what would spoil the weights, and measure what happened."""

import inspect
import math
from contextlib import suppress
from numbers import Real

from torch import Tensor

from .batch import Batch, Minibatch
from .objectives import Clip, Objective


class Monitor:
    """For one update. It never changes what is learnt."""

    def __init__(self, batch: Batch, objective: Objective, progress: float) -> None:
        if len(batch) == 0:
            raise ValueError("The batch is empty: every step of its rollout was an autoreset step.")
        self.objective, self.progress = objective, progress
        self.steps, self.first_ratio_error = 0, 0.0
        self.actor_norms = self.critic_norms = 0.0  # sums over the steps

    def see_minibatch(self, mb: Minibatch) -> None:
        if self.steps == 0:
            self.first_ratio_error = (mb.ratio - 1).abs().max().item()

    def see_losses(self, surrogate: object, critic_loss: Tensor | None = None) -> None:
        """Raise unless what the objective returned is a finite scalar with a gradient."""
        if not isinstance(surrogate, Tensor) or surrogate.numel() != 1:
            got = f"shape {list(surrogate.shape)}" if isinstance(surrogate, Tensor) else surrogate
            raise TypeError(
                f"The objective must return a scalar tensor, such as a .mean(), but returned {got}."
            )
        if not surrogate.requires_grad:
            raise ValueError(
                "The objective carries no gradient. Compute it from mb.log_prob, mb.ratio or "
                "mb.kl, without .detach(), .item() or NumPy."
            )
        if critic_loss is not None:
            self._require_finite("The critic's loss", critic_loss.item())
        self._require_finite("The actor's loss", -surrogate.item())

    def see_gradients(self, actor_norm: float, critic_norm: float) -> None:
        """The lengths of one step's gradients, before clipping."""
        self._require_finite("The actor's gradient", actor_norm)
        self._require_finite("The critic's gradient", critic_norm)
        self.steps += 1
        self.actor_norms += actor_norm
        self.critic_norms += critic_norm

    def report(self, after: Minibatch, learning_rate: float) -> dict[str, float]:
        """`after` holds the whole batch, as the updated policy sees it."""
        epsilon = epsilon_of(self.objective)
        epsilon *= after.clip_scale if isinstance(self.objective, Clip) else 1
        return diagnostics(after, epsilon) | {
            "actor_grad_norm": self.actor_norms / max(self.steps, 1),
            "critic_grad_norm": self.critic_norms / max(self.steps, 1),
            "first_ratio_error": self.first_ratio_error,
            "optimizer_steps": self.steps,
            "learning_rate": learning_rate,
        }

    def _require_finite(self, what: str, value: float) -> None:
        if not math.isfinite(value):
            raise FloatingPointError(
                f"{what} is NaN or infinite ({value}) at optimiser step {self.steps + 1} of an "
                f"update, {self.progress:.0%} into the run. Check the objective and the "
                "advantages, or lower the learning rate."
            )


def epsilon_of(objective: Objective) -> float:
    """Its attribute `epsilon`, or its parameter of that name, or else the usual 0.2."""
    epsilon = getattr(objective, "epsilon", None)
    if epsilon is None:
        with suppress(KeyError, ValueError):
            epsilon = inspect.signature(objective).parameters["epsilon"].default
    return float(epsilon) if isinstance(epsilon, Real) else Clip.epsilon


def diagnostics(mb: Minibatch, epsilon: float) -> dict[str, float]:
    """Where an update left the policy. `mb` holds the whole batch."""
    ratio, spread = mb.ratio, mb.returns.var(correction=0).item()
    unexplained = (mb.returns - mb.old_values).var(correction=0).item()
    return {
        "kl": mb.kl.mean().item(),
        "entropy": mb.entropy.mean().item(),
        "clip_fraction": ((ratio - 1).abs() > epsilon).float().mean().item(),
        "clip_range": epsilon,
        "min_ratio": ratio.min().item(),
        "max_ratio": ratio.max().item(),
        "value_loss": 0.5 * ((mb.values - mb.returns) ** 2).mean().item(),
        "explained_variance": 1 - unexplained / spread if spread > 0 else math.nan,
    }
