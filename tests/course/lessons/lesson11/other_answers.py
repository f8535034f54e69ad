import torch


def lstm_update(gates, c):
    parts = gates.view(len(c), 4, -1)
    opened = 1 / (1 + (-parts).exp())
    c = torch.addcmul(opened[:, 1] * c, opened[:, 0], torch.tanh(parts[:, 2]))
    return [opened[:, 3] * torch.tanh(c), c]


def unroll_with_resets(cell, inputs, h, c, fresh):
    outputs, last = torch.zeros(*fresh.shape, h.shape[1]), []
    for n in range(len(h)):
        state = h[n], c[n]
        for t in range(len(inputs)):
            state = cell(inputs[t, n], (0 * h[n], 0 * c[n]) if fresh[t, n] else state)
            outputs[t, n] = state[0]
        last.append(state[1])
    return outputs, torch.stack(last)


def cut_into_sequences(field, length):
    starts, envs = range(0, len(field), length), range(field.shape[1])
    return torch.stack([field[t : t + length, n] for t in starts for n in envs], 1)
