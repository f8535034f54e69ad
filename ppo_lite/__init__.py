"""PPO, small enough to read in one sitting.

The files beside this one are plain PPO. Start with `training`, and follow its three calls:

    collect       is in `rollout`, and runs a `policy`, which draws its `actions`
    make_batch    is in `batch`, and estimates `advantages`
    update        is in `updating`, and maximises one of the `objectives`

`config` lists the settings. You need none of the folders: `extensions` has what plain PPO does
without, `study` compares runs, `plumbing` checks input and writes files, and `course` serves the
lessons. Import the public names from here, since the file that holds one may change.
"""

from .advantages import gae, normalize_advantages, td_errors
from .batch import Batch, Minibatch, make_batch
from .config import Config
from .extensions.memory import Memory
from .objectives import (
    AdaptiveKL, Clip, FixedKL, Objective, PolicyGradient, Unclipped, adapt_beta, clipped_surrogate,
    kl_penalty_surrogate, policy_gradient_surrogate, unclipped_surrogate,
)  # fmt: skip
from .extensions.value_clipping import clipped_value_loss
from .plumbing.agent import Agent, load
from .plumbing.envs import Envs, Step
from .plumbing.optimizers import Optimizer, make_optimizers
from .plumbing.run import Run
from .utils.seeding import derive_seeds, seeded
from .policy import Policy, mlp
from .rollout import Rollout, collect
from .study.comparison import Arm, compare, compare_trainers
from .study.evaluation import evaluate
from .study.presets import PRESETS
from .study.summary import Comparison, Estimate, iqm
from .study.workers import map_seeds
from .training import train
from .updating import update

__all__ = [
    "PRESETS", "AdaptiveKL", "Agent", "Arm", "Batch", "Clip", "Comparison", "Config", "Envs",
    "Estimate", "FixedKL", "Memory", "Minibatch", "Objective", "Optimizer", "Policy",
    "PolicyGradient", "Rollout", "Run", "Step", "Unclipped", "adapt_beta", "clipped_surrogate",
    "clipped_value_loss", "collect", "compare", "compare_trainers", "derive_seeds", "evaluate",
    "gae", "iqm", "kl_penalty_surrogate", "load", "make_batch", "make_optimizers", "map_seeds",
    "mlp", "normalize_advantages", "policy_gradient_surrogate", "seeded", "td_errors", "train",
    "unclipped_surrogate", "update",
]  # fmt: skip
