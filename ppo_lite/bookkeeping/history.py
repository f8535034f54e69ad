"""Record a run as it goes."""

from collections.abc import Callable

from ..agent import Agent
from ..objectives import Objective
from ..policy import Policy
from ..rollout import Rollout
from .run import Run

Callback = Callable[[Agent, dict[str, float]], object]

MISMATCH = (
    "The first ratio is not 1, so what trains is not what acted. An actor must be free of noise "
    "and treat each row on its own (for an LSTM, set Config.lstm_size), and a Memory's outputs "
    "must be the h that it carries on."
)


class History:
    """A row for each iteration of one run. The `listeners` hear of each."""

    def __init__(self, policy: Policy, team_size: int, callback: Callback | None) -> None:
        self.agent = Agent(policy, team_size=team_size)
        self.callback, self.stopped = callback, False
        self.rows: list[dict[str, float]] = []
        self.listeners: list[Callable[[dict[str, float]], object]] = []
        self.interrupted = False

    def record(
        self, steps: int, rollout: Rollout, objective: Objective, diagnostics: dict[str, float]
    ) -> None:
        row = {"steps": steps, "episode_return": rollout.episode_return, **diagnostics}
        if hasattr(objective, "beta"):
            row["beta"] = objective.beta
        row["episodes"] = len(rollout.episode_returns)
        self.rows.append(row)
        self.agent.reward_scale = self.agent.policy.reward_scale.value
        if self.agent.policy.own_networks and row["first_ratio_error"] > 0.01:
            raise ValueError(MISMATCH)
        for listener in self.listeners:
            listener(row)
        if self.callback is not None:
            self.stopped = bool(self.callback(self.agent, dict(row)))

    def run(self) -> Run:
        return Run.from_rows(self.agent, self.rows, self.interrupted)
