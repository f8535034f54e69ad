"""PPO, small enough to read in one sitting.

Read it in the order the data flows:

    config -> envs -> actions -> policy -> rollout -> advantages -> batch -> objectives
    -> updating -> training

On the way, `normalization` scales the inputs, `optimizers` follows the gradient, and `memory` adds
LSTMs. `agent` and `evaluation` use a trained policy; `comparison` and `summary` repeat runs over
seeds. You can skip the folder `plumbing`.

The names below are public. Import them from here: which file holds one may change.
"""

from .advantages import gae, normalize_advantages, td_errors
from .batch import Batch, Minibatch, make_batch
from .config import PRESETS, Config
from .extensions.memory import Memory
from .objectives import (
    AdaptiveKL,
    Clip,
    FixedKL,
    Objective,
    PolicyGradient,
    Unclipped,
    adapt_beta,
    clipped_surrogate,
    clipped_value_loss,
    kl_penalty_surrogate,
    policy_gradient_surrogate,
    unclipped_surrogate,
)
from .plumbing.agent import Agent, load
from .plumbing.envs import Envs, Step
from .plumbing.optimizers import Optimizer, make_optimizers
from .plumbing.run import Run
from .plumbing.seeding import derive_seeds, seeded
from .policy import Policy, mlp
from .rollout import Rollout, collect
from .study.comparison import Arm, compare, compare_trainers
from .study.evaluation import evaluate
from .study.summary import Comparison, Estimate, iqm
from .training import train
from .updating import update

__all__ = [
    "PRESETS",
    "AdaptiveKL",
    "Agent",
    "Arm",
    "Batch",
    "Clip",
    "Comparison",
    "Config",
    "Envs",
    "Estimate",
    "FixedKL",
    "Memory",
    "Minibatch",
    "Objective",
    "Optimizer",
    "Policy",
    "PolicyGradient",
    "Rollout",
    "Run",
    "Step",
    "Unclipped",
    "adapt_beta",
    "clipped_surrogate",
    "clipped_value_loss",
    "collect",
    "compare",
    "compare_trainers",
    "derive_seeds",
    "evaluate",
    "gae",
    "iqm",
    "kl_penalty_surrogate",
    "load",
    "make_batch",
    "make_optimizers",
    "mlp",
    "normalize_advantages",
    "policy_gradient_surrogate",
    "seeded",
    "td_errors",
    "train",
    "unclipped_surrogate",
    "update",
]
