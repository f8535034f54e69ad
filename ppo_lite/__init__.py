"""PPO, small enough to read in one sitting.

Start with `train`, in `training`, and follow its calls:

    Envs              is in `envs`. It flattens observations, fits actions to their bounds, resets
    Policy            is in `policy`. It scales observations (`normalization`), and has `actions`
    make_optimizers   is in `optimizers`
    collect           is in `rollout`. It samples actions, and steps the environments
    make_batch        is in `batch`. It scales rewards, and estimates `advantages`
    update            is in `updating`. It takes gradient steps on one of the `objectives`

`config` lists the settings. The other files here check input, keep records and save agents.
`variants` adds a memory or a central critic, `study` compares runs, and `course` has the lessons.
Import the public names from here, since the file that holds one may change.
"""

from .advantages import gae, normalize_advantages, td_errors
from .agent import Agent, load
from .batch import Batch, Minibatch, make_batch
from .bookkeeping.run import Run
from .config import Config
from .envs import Envs, Step
from .objectives import (
    AdaptiveKL, Clip, FixedKL, Objective, PolicyGradient, Unclipped, adapt_beta, clipped_surrogate,
    kl_penalty_surrogate, policy_gradient_surrogate, unclipped_surrogate,
)  # fmt: skip
from .optimizers import make_optimizers
from .policy import Policy, mlp
from .rollout import Rollout, collect
from .study.arms import Arm
from .study.comparison import compare, compare_trainers
from .study.evaluation import evaluate
from .study.presets import PRESETS
from .study.summary import Comparison, Estimate, iqm
from .study.workers import map_seeds
from .training import train
from .updating import clipped_value_loss, update
from .utils.seeding import derive_seeds, seeded
from .variants import CentralCriticPolicy, Memory, RecurrentCentralCriticPolicy, RecurrentPolicy

__all__ = [
    "PRESETS", "AdaptiveKL", "Agent", "Arm", "Batch", "CentralCriticPolicy", "Clip", "Comparison",
    "Config", "Envs", "Estimate", "FixedKL", "Memory", "Minibatch", "Objective", "Policy",
    "PolicyGradient", "RecurrentCentralCriticPolicy", "RecurrentPolicy", "Rollout", "Run", "Step",
    "Unclipped", "adapt_beta", "clipped_surrogate", "clipped_value_loss", "collect", "compare",
    "compare_trainers", "derive_seeds", "evaluate", "gae", "iqm", "kl_penalty_surrogate", "load",
    "make_batch", "make_optimizers", "map_seeds", "mlp", "normalize_advantages",
    "policy_gradient_surrogate", "seeded", "td_errors", "train", "unclipped_surrogate", "update",
]  # fmt: skip
