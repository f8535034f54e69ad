"""Lesson 06: one network or two?"""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ...checker.exercise import RESULT, Answer, Case, Exercise, Facts, Mistake, gradients_of
from ...checker.inputs import numbers
from ...networks import NormalizedActor
from ..lesson01.exercises import action_log_prob

State = tuple[Tensor, Tensor]


def tie_weights(view: nn.Sequential, source: nn.Sequential) -> None:
    for ours, theirs in zip(view, source):
        if isinstance(ours, nn.Linear) and isinstance(theirs, nn.Linear):
            ours.weight, ours.bias = theirs.weight, theirs.bias


def unroll(cell: nn.LSTMCell, inputs: Tensor, state: State) -> tuple[Tensor, State]:
    """`[T, N, D]` and two `[N, H]` -> `[T, N, H]` and two `[N, H]`."""
    outputs = []
    for step in inputs:
        state = cell(step, state)
        outputs.append(state[0])
    return torch.stack(outputs), state


def sync_old_policy(old_pi: nn.Module, pi: nn.Module) -> None:
    old_pi.load_state_dict(pi.state_dict())


def ratio_from_frozen(pi: nn.Module, old_pi: nn.Module, obs: Tensor, actions: Tensor) -> Tensor:
    """`[B, D]`, `[B]` -> `[B]`."""
    return _ratio(pi(obs), old_pi(obs).detach(), actions)


def _ratio(logits: Tensor, old_logits: Tensor, actions: Tensor) -> Tensor:
    return (action_log_prob(logits, actions) - action_log_prob(old_logits, actions)).exp()


def _values(module: nn.Module) -> list[Tensor]:
    return [tensor.clone() for tensor in module.state_dict().values()]


def _equal(first: list[Tensor], second: list[Tensor]) -> bool:
    return len(first) == len(second) and all(map(torch.equal, first, second))


@torch.no_grad()
def _nudge(tensors: Iterator[Tensor]) -> None:
    for tensor in tensors:
        tensor += 1


def _tie_cases() -> Iterator[Case]:
    def network(sizes: tuple[int, ...]) -> nn.Sequential:
        layers = [m for pair in zip(sizes, sizes[1:]) for m in (nn.Linear(*pair), nn.Tanh())]
        return nn.Sequential(*layers[:-1])

    for sizes in ((2, 3), (4, 5, 2), (3, 6, 5, 2)):
        yield {"view": network(sizes), "source": network(sizes)}


def _observe_tie(answer: Answer, case: Case) -> Facts:
    view, source = case.values()
    before = _values(source)
    answer(view, source)
    facts: Facts = {
        "whether source keeps its parameters": _equal(_values(source), before),
        "whether view has all the parameters of source": _equal(_values(view), _values(source)),
    }
    _nudge(source.parameters())
    pairs = zip(view.named_parameters(), source.parameters())
    return facts | {
        "whether view follows when source is trained": _equal(_values(view), _values(source)),
        "the list of parameters that are not the very same object in both": [
            name for (name, ours), theirs in pairs if ours is not theirs
        ],
    }


def _tie_with(how: str) -> Answer:
    def tie(view: nn.Sequential, source: nn.Sequential) -> None:
        for (name, ours), theirs in zip(list(view.named_parameters()), source.parameters()):
            layer, kind = name.split(".")
            if how == "data":
                ours.data = theirs.data
            elif (how == "weights" and kind == "weight") or (how == "first" and layer == "0"):
                setattr(view[int(layer)], kind, theirs)

    return tie


def _unroll_cases() -> Iterator[Case]:
    for steps, envs, size, hidden in ((2, 1, 1, 1), (1, 2, 3, 4), (5, 3, 2, 4), (3, 6, 4, 2)):
        yield {
            "cell": nn.LSTMCell(size, hidden),
            "inputs": numbers(steps, envs, size),
            "state": (numbers(envs, hidden, scale=1), numbers(envs, hidden, scale=1)),
        }


def _unroll_with(slip: str) -> Answer:
    def wrong(cell: nn.LSTMCell, inputs: Tensor, first: State) -> tuple[Tensor, State]:
        state, outputs = first, []
        for step in inputs:
            if slip == "detached":
                state = (state[0].detach(), state[1].detach())
            if slip in ("c_not_carried", "c_dropped"):
                state = (state[0], first[1])
            previous, state = state, cell(step, first if slip == "not_carried" else state)
            outputs.append(
                previous[0] if slip == "late" else state[1 if slip == "cell_state" else 0]
            )
        if slip == "c_dropped":
            state = (state[0], first[1])
        return torch.stack(outputs), first if slip == "first_state" else state

    return wrong


def _observe_unroll(answer: Answer, case: Case) -> Facts:
    result = answer(*case.values())
    outputs = result[0] if isinstance(result, tuple | list) and result else None
    return {RESULT: result} | gradients_of(outputs, {"inputs": case["inputs"]})


def _actor(inputs: int, actions: int) -> NormalizedActor:
    """An actor whose normaliser has seen data of its own."""
    actor = NormalizedActor(inputs, actions, hidden=5)
    actor.observe(numbers(9, inputs) + numbers(1, inputs))
    return actor


def _sync_cases() -> Iterator[Case]:
    yield {"old_pi": nn.Linear(2, 3), "pi": nn.Linear(2, 3)}
    yield {"old_pi": _actor(4, 2), "pi": _actor(4, 2)}
    nested = [nn.Sequential(nn.Linear(2, 3), _actor(3, 4)) for _ in range(2)]
    yield {"old_pi": nested[0].requires_grad_(False), "pi": nested[1]}


def _observe_sync(answer: Answer, case: Case) -> Facts:
    old_pi, pi = case.values()
    before = _values(pi)
    answer(old_pi, pi)
    facts: Facts = {
        "whether pi is unchanged": _equal(_values(pi), before),
        "whether pi can still be trained": all(p.requires_grad for p in pi.parameters()),
        "whether old_pi has the parameters of pi": _equal(
            list(old_pi.parameters()), list(pi.parameters())
        ),
        "whether old_pi has the buffers of pi": _equal(list(old_pi.buffers()), list(pi.buffers())),
    }
    for kind, tensors in (("parameters", pi.parameters()), ("buffers", pi.buffers())):
        synced = _values(old_pi)
        _nudge(tensors)
        facts[f"whether old_pi stays put when the {kind} of pi change"] = _equal(
            _values(old_pi), synced
        )
    return facts


def _sync_with(parameters: str, buffers: str) -> Answer:
    """Each of the two is copied, aliased or skipped."""

    def sync(old_pi: nn.Module, pi: nn.Module) -> None:
        for how, kind in ((parameters, nn.Module.parameters), (buffers, nn.Module.buffers)):
            for ours, theirs in zip(kind(old_pi), kind(pi)):
                if how != "skip":
                    ours.data = theirs.data if how == "alias" else theirs.data.clone()

    return sync


def _frozen_cases() -> Iterator[Case]:
    for batch, inputs, actions in ((2, 1, 2), (1, 4, 3), (7, 3, 5)):
        yield {
            "pi": nn.Linear(inputs, actions),
            "old_pi": nn.Linear(inputs, actions),
            "obs": numbers(batch, inputs),
            "actions": (torch.arange(batch) + 1) % actions,
        }


def _observe_frozen(answer: Answer, case: Case) -> Facts:
    weights = {f"{name}.weight": case[name].weight for name in ("pi", "old_pi")}
    result = answer(*case.values())
    return {RESULT: result} | gradients_of(result, weights)


EXERCISES = {
    "tie_weights": Exercise(
        tie_weights,
        _tie_cases,
        observe=_observe_tie,
        mistakes=[
            Mistake(
                "copied_not_shared",
                "The numbers are copied, so the two agree now and part at the next optimiser step.",
                sync_old_policy,
            ),
            Mistake(
                "storage_shared_only",
                "They share storage, but are still separate Parameters: a gradient computed "
                "through view would never reach an optimiser that holds those of source.",
                _tie_with("data"),
            ),
            Mistake(
                "biases_forgotten",
                "Some parameters are still separate. Are the biases tied?",
                _tie_with("weights"),
            ),
            Mistake("first_layer_only", "Only the first layer is tied.", _tie_with("first")),
            Mistake(
                "direction_reversed",
                "source has lost its weights. It is view that should give up its own.",
                lambda view, source: tie_weights(source, view),
            ),
            Mistake(
                "nothing_changed",
                "view is as it was. Assigning to a local name or a loop variable changes nothing "
                "for the caller: set attributes on the layers.",
                lambda view, source: source,
            ),
        ],
    ),
    "unroll": Exercise(
        unroll,
        _unroll_cases,
        gradients=["inputs"],
        observe=_observe_unroll,
        mistakes=[
            Mistake(
                "state_not_carried",
                "Every step starts from the initial state, so nothing is remembered.",
                _unroll_with("not_carried"),
            ),
            Mistake(
                "c_not_carried",
                "Only h is carried from step to step. The memory is the pair (h, c).",
                _unroll_with("c_not_carried"),
                _unroll_with("c_dropped"),
            ),
            Mistake(
                "outputs_one_step_late",
                "The outputs are one step late: each is the h from before the call to the cell.",
                _unroll_with("late"),
            ),
            Mistake(
                "initial_state_ignored",
                "The sequence starts from zeros, not from the state that was passed in.",
                lambda cell, inputs, state: unroll(cell, inputs, (0 * state[0], 0 * state[1])),
            ),
            Mistake(
                "cell_state_as_output",
                "These outputs are c, the second half of the state. The output is h.",
                _unroll_with("cell_state"),
            ),
            Mistake(
                "initial_state_returned",
                "The outputs are right, but the state returned is the one that came in.",
                _unroll_with("first_state"),
            ),
            Mistake(
                "state_detached",
                "The values are right, but no gradient flows from one step to the one before, "
                "so the network could not learn what to remember.",
                _unroll_with("detached"),
            ),
        ],
    ),
    "sync_old_policy": Exercise(
        sync_old_policy,
        _sync_cases,
        observe=_observe_sync,
        mistakes=[
            Mistake(
                "alias",
                "old_pi shares storage with pi, so it follows every optimiser step and the ratio "
                "is always 1. Copy the numbers, not the references.",
                _sync_with("alias", "alias"),
                _sync_with("alias", "skip"),
                _sync_with("alias", "copy"),
            ),
            Mistake(
                "alias_of_buffers",
                "The buffers of old_pi share storage with those of pi, so its normaliser "
                "is not frozen. Copy the numbers, not the references.",
                _sync_with("copy", "alias"),
            ),
            Mistake(
                "buffers_missed",
                "The parameters are copied, but not the buffers, such as a normaliser's mean. "
                "The two networks then see different inputs.",
                _sync_with("copy", "skip"),
            ),
            Mistake(
                "direction_reversed",
                "This overwrites pi with old_pi, which undoes the last update.",
                lambda old_pi, pi: sync_old_policy(pi, old_pi),
            ),
            Mistake(
                "nothing_changed",
                "old_pi is as it was. Assigning to the name old_pi, or returning a new network, "
                "changes nothing for the caller: write into the one that was passed in.",
                lambda old_pi, pi: copy.deepcopy(pi),
            ),
        ],
    ),
    "ratio_from_frozen": Exercise(
        ratio_from_frozen,
        _frozen_cases,
        observe=_observe_frozen,
        mistakes=[
            Mistake(
                "old_recomputed_from_live",
                "Both probabilities come from pi, so the ratio is 1 however far it has moved.",
                lambda pi, old_pi, obs, actions: ratio_from_frozen(pi, pi, obs, actions),
            ),
            Mistake(
                "every_action_in_every_row",
                "[:, actions] picks all B actions in every row. Each row needs only its own.",
                lambda pi, old_pi, obs, actions: (
                    pi(obs).softmax(-1) / old_pi(obs).detach().softmax(-1)
                )[:, actions],
            ),
            Mistake(
                "logits_not_normalised",
                "The networks return logits, which become log-probabilities only once normalised.",
                lambda pi, old_pi, obs, actions: (
                    (pi(obs) - old_pi(obs).detach()).gather(1, actions[:, None])[:, 0].exp()
                ),
            ),
        ],
    ),
}
