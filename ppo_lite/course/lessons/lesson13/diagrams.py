"""Lesson 13's diagram."""

from ...display.canvas import COMPUTE, DATA, FROZEN, WEIGHTS, Canvas, diagram

__all__ = ["three_models"]


@diagram(47)
def three_models(c: Canvas) -> None:
    """The sampler and the trainer read the same weights. The sampler's log-probabilities are
    stored as the old policy. The reference has frozen weights of its own. The ratio compares the
    trainer with the old policy, and the penalty compares the old policy with the reference."""
    c.box((31, 42), 58, 7, "the policy's weights: changed by every optimiser step", WEIGHTS)
    c.box((85, 42), 26, 7, "pretrained weights:\nnever changed", FROZEN)
    for x, text, colour in (
        (14, "1. trainer\nall tokens at once", WEIGHTS),
        (48, "1. sampler\none token at a time", WEIGHTS),
        (85, "3. reference\nall tokens at once", FROZEN),
    ):
        c.arrow((x, 38.5), (x, 33.5), colour=colour)
        c.box((x, 29.5), 24, 8, text, COMPUTE)
        c.arrow((x, 25.5), (x, 20.5))
    c.box((14, 16.5), 24, 8, "$\\log \\pi_\\theta$\nnew at every step", DATA)
    c.box(
        (48, 16.5),
        24,
        8,
        "2. old policy: $\\log \\pi_{\\mathrm{old}}$\nstored for one update",
        DATA,
    )
    c.box((85, 16.5), 24, 8, "$\\log \\pi_{\\mathrm{ref}}$\nof the same tokens", DATA)
    uses = (14, 48, "the ratio, and its clip"), (48, 85, "the penalty (section 3)")
    for left, right, text in uses:
        middle = (left + right) / 2
        c.arrow((left + 4, 12.5), (middle - 3, 6))
        c.arrow((right - 4, 12.5), (middle + 3, 6))
        c.text((middle, 3.5), text, bold=True)
