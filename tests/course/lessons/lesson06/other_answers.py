import copy

import torch


def tie_weights(view, source):
    for name, parameter in source.named_parameters():
        layer, kind = name.split(".")
        view.get_submodule(layer).register_parameter(kind, parameter)


def unroll(cell, inputs, state):
    h, c = state
    outputs = torch.empty(len(inputs), *h.shape)
    for t in range(len(inputs)):
        h, c = cell(inputs[t], (h, c))
        outputs[t] = h
    return outputs, [h, c]


def sync_old_policy(old_pi, pi):
    snapshot = copy.deepcopy(pi).requires_grad_(False)
    pairs = [
        *zip(old_pi.parameters(), snapshot.parameters()),
        *zip(old_pi.buffers(), snapshot.buffers()),
    ]
    for ours, theirs in pairs:
        ours.data = theirs.data


def ratio_from_frozen(pi, old_pi, obs, actions):
    ratios = pi(obs).softmax(1) / old_pi(obs).softmax(1).detach()
    return ratios.gather(1, actions[:, None]).view(-1)


NEVER_NEGATIVE = ["tie_weights", "sync_old_policy", "ratio_from_frozen"]
IN_PLACE = ["tie_weights", "sync_old_policy"]
