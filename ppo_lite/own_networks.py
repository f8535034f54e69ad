"""Take in networks of the user's own, so that they train as their author expects."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from .envs.layout import parts_of

Network = nn.Module | Callable[[int, int], nn.Module]
"""A module, or a function that builds one from its numbers of inputs and outputs."""


def build_networks(**plans: tuple[Any, int, int]) -> list[nn.Module]:
    """For each name, a `Network` and its numbers of inputs and outputs -> a module.

    Weights that existed before are copied, and what the networks share stays shared.
    """
    new: set[int] = set()
    with register_module_parameter_registration_hook(lambda _, __, weight: new.add(id(weight))):
        networks = [_built(name, *plan) for name, plan in plans.items()]
    # A plain function may stand in for a network that only has to act.
    modules = {i: n for i, n in enumerate(networks) if isinstance(n, nn.Module)}
    copies: dict[int, Any] = {
        id(w): w for n in modules.values() for w in n.parameters() if id(w) in new
    }
    given = [network for network, _, _ in plans.values()]
    for i, module in modules.items():
        if module is given[i] or any(id(weight) not in new for weight in module.parameters()):
            networks[i] = copy.deepcopy(module, copies)
    return networks


def _built(name: str, network: Any, inputs: int, outputs: int) -> Any:
    if isinstance(network, nn.Module):
        return network
    wanted = f"{name}= takes a module, or a function (num_inputs, num_outputs) that returns one"
    try:
        built = network(inputs, outputs) if callable(network) else network
    except TypeError as error:
        raise TypeError(f"{wanted}. Calling it failed: {error}") from error
    if not callable(built):
        raise TypeError(f"{wanted}. Got {built!r}.")
    return built


def refuse_whole_numbers(space: gym.Space) -> None:
    """There is no telling whether a network wants its pixels or indices raw, or standardised."""
    for part in parts_of(space).values():
        if isinstance(part, gym.spaces.Box) and part.low.dtype.kind in "iu" and part.high.max() > 1:
            raise ValueError(
                f"Your network would get the whole numbers of {part} standardised. If it scales "
                "pixels or looks up indices itself, set normalize_observations=False. If you want "
                "them standardised, give the observation space the dtype np.float32."
            )


def note_context(layers: Iterable[nn.Module], context: list[Tensor], check: bool) -> None:
    """Note in each layer the `context` that its weights rely on, which is 0 until it has learnt.

    With `check`, a layer that relies on what another policy has learnt is refused.
    """
    for layer in [each for each in layers if list(each.parameters(recurse=False))]:
        if check and any(tensor.any() for tensor in vars(layer).get("relies_on", ())):
            raise ValueError(
                "This network comes from a trained agent. Without that agent's observation "
                "normaliser and the spread of its actions, it would not act as it did. To go on "
                "from an agent, use ppo.train(..., start=agent). To take only its weights, build "
                "a new network and call its load_state_dict."
            )
        vars(layer)["relies_on"] = context


def run_actor(actor: nn.Module, x: Tensor, size: int) -> Tensor:
    """`actor(x)`, checked: inputs `[B, D]` -> `[B, size]`."""
    outputs, wanted = _run("actor", actor, x), (x.shape[0], size)
    if not isinstance(outputs, Tensor) or outputs.shape != wanted:
        got = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise ValueError(
            f"The actor must return logits or means of shape {list(wanted)}, not {got}."
        )
    return outputs


def run_critic(critic: nn.Module, x: Tensor) -> Tensor:
    """`critic(x)`, checked: inputs `[..., D]` -> `[...]`. It always sees plain rows, `[B, D]`."""
    rows = x.flatten(0, -2) if x.ndim > 1 else x[None]
    values = _run("critic", critic, rows)
    if not isinstance(values, Tensor) or values.numel() != rows.shape[0]:
        got = list(values.shape) if isinstance(values, Tensor) else type(values).__name__
        raise ValueError(f"The critic must return one value per observation, not {got}.")
    return values.reshape(x.shape[:-1])


def _run(name: str, network: nn.Module, x: Tensor) -> Any:
    try:
        return network(x)
    except Exception as error:
        error.add_note(f"This was in the {name}, which was given inputs of shape {list(x.shape)}.")
        raise
