"""A language model small enough to train in seconds, and the loop that writes with it."""

import torch
from torch import Tensor, nn

__all__ = ["Transformer", "sample"]

HEADS = 4


class Transformer(nn.Module):
    """One causal layer: its output at a position depends only on the tokens up to there.

    It knows `words` different tokens, and reads at most `length` of them. It has no dropout, so
    the function that trains is the function that acted.
    """

    def __init__(self, words: int, length: int, width: int = 32) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(length, width)
        self.layer = nn.TransformerEncoderLayer(
            width, HEADS, 2 * width, dropout=0.0, batch_first=True
        )
        self.head = nn.Linear(width, words)

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens `[B, L]` -> logits `[B, L, words]`. Position i predicts the token at i + 1."""
        length = tokens.shape[1]
        no_peeking = nn.Transformer.generate_square_subsequent_mask(length)
        inputs = self.words(tokens) + self.places.weight[:length]
        return self.head(self.layer(inputs, no_peeking, is_causal=True))


@torch.no_grad()
def sample(model: nn.Module, prompts: Tensor, steps: int, end: int) -> tuple[Tensor, Tensor]:
    """Continue `prompts` `[B, P]` one token at a time, each up to its first `end` token.

    Returns the whole texts `[B, P + steps]`, padded with `end`, and the log-probability
    `[B, steps]` with which each new token was drawn. On the padding, that is 0.
    """
    tokens, log_probs = prompts, []
    done = torch.zeros(len(prompts), 1, dtype=torch.bool)
    for _ in range(steps):
        choices = model(tokens)[:, -1].log_softmax(-1)
        token = torch.multinomial(choices.exp(), 1)
        log_probs.append(choices.gather(1, token).masked_fill(done, 0))
        tokens = torch.cat([tokens, token.masked_fill(done, end)], dim=1)
        done |= token == end
    return tokens, torch.cat(log_probs, dim=1)
