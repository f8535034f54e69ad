"""Watch over an update: refuse what would spoil the weights, and measure what happened."""

import math

from torch import Tensor

from ..batch import Batch, Minibatch
from ..objectives import AdaptiveKL, Clip, FixedKL, Objective, PolicyGradient, Unclipped
from .clip_range import ClipRange

BUILT_IN = (PolicyGradient, Unclipped, FixedKL, AdaptiveKL, Clip)


class Monitor:
    """For one update. It never changes what is learnt."""

    def __init__(self, batch: Batch, objective: Objective, progress: float) -> None:
        if len(batch) == 0:
            raise ValueError("The batch is empty: every step of its rollout was an autoreset step.")
        self.objective, self.progress = objective, progress
        self.steps, self.first_ratio_error = 0, 0.0
        self.lengths = {"actor": 0.0, "critic": 0.0}
        self.own_range = None if type(objective) in BUILT_IN else ClipRange()

    def begin_step(self, mb: Minibatch) -> Minibatch:
        if self.steps == 0:
            self.first_ratio_error = (mb.ratio - 1).abs().max().item()
        if self.own_range:
            self.own_range.watch(mb)
        return mb

    def checked(self, surrogate: object) -> Tensor:
        return checked_surrogate(surrogate)

    def require_finite(self, surrogate: Tensor, critic_loss: Tensor | None = None) -> None:
        if critic_loss is not None:
            require_finite("The critic's loss", critic_loss.item(), self.steps + 1, self.progress)
        require_finite("The actor's loss", -surrogate.item(), self.steps + 1, self.progress)

    def end_step(self, lengths: dict[str, float]) -> None:
        """`lengths` are those of the networks' gradients, before clipping."""
        self.steps += 1
        for name, length in lengths.items():
            require_finite(f"The {name}'s gradient", length, self.steps, self.progress)
            self.lengths[name] = self.lengths.get(name, 0.0) + length

    def report(self, after: Minibatch, learning_rate: float) -> dict[str, float]:
        """`after` holds the whole batch, as the updated policy sees it."""
        # An objective that does not clip is measured against the usual range, for comparison.
        epsilon = getattr(self.objective, "epsilon", Clip.epsilon)
        epsilon *= after.clip_scale if isinstance(self.objective, Clip) else 1
        measured, steps = diagnostics(after, epsilon), max(self.steps, 1)
        if self.own_range:
            declared = measured["clip_fraction"] if hasattr(self.objective, "epsilon") else None
            measured["clip_fraction"] = self.own_range.fraction(after.ratio, declared)
        return measured | {
            **{f"{name}_grad_norm": total / steps for name, total in self.lengths.items()},
            "first_ratio_error": self.first_ratio_error,
            "optimizer_steps": self.steps,
            "learning_rate": learning_rate,
        }


def require_finite(what: str, value: float, step: int, progress: float) -> None:
    if not math.isfinite(value):
        raise FloatingPointError(
            f"{what} is NaN or infinite ({value}) at optimiser step {step} of an update, "
            f"{progress:.0%} into the run. Check the objective and the advantages, "
            "or lower the learning rate."
        )


def checked_surrogate(surrogate: object) -> Tensor:
    if not isinstance(surrogate, Tensor) or surrogate.numel() != 1:
        got = f"shape {list(surrogate.shape)}" if isinstance(surrogate, Tensor) else repr(surrogate)
        raise TypeError(
            f"The objective must return a scalar tensor, such as a .mean(), but returned {got}."
        )
    if not surrogate.requires_grad:
        raise ValueError(
            "The objective carries no gradient. Compute it from mb.log_prob, mb.ratio or mb.kl, "
            "without .detach(), .item() or NumPy."
        )
    return surrogate


def diagnostics(mb: Minibatch, epsilon: float) -> dict[str, float]:
    """Where an update left the policy. `mb` holds the whole batch."""
    ratio, spread = mb.ratio, mb.returns.var(correction=0).item()
    unexplained = (mb.returns - mb.old_values).var(correction=0).item()
    return {
        "kl": mb.kl.mean().item(),
        "entropy": mb.entropy.mean().item(),
        "clip_fraction": ((ratio - 1).abs() > epsilon).float().mean().item(),
        "min_ratio": ratio.min().item(),
        "max_ratio": ratio.max().item(),
        "value_loss": 0.5 * ((mb.values - mb.returns) ** 2).mean().item(),
        "explained_variance": 1 - unexplained / spread if spread > 0 else math.nan,
    }
