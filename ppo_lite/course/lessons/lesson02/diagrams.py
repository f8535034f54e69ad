"""Lesson 02's diagram."""

from ...display.canvas import COMPUTE, Canvas, diagram
from ...display.palette import GREY, WINE

__all__ = ["episode_ends"]


@diagram(36)
def episode_ends(c: Canvas) -> None:
    """Nine steps of one environment, cut by a termination, a time limit and the end of the
    rollout. All three stop the GAE sum. Only the termination drops the next state's value."""
    for t in range(9):
        x = 6 + 10 * t + 2 * (t // 3)
        c.box((x, 23), 6.5, 6, f"$\\delta_{t}$", COMPUTE)
        if t % 3 != 2:
            c.arrow((x + 6.7, 23), (x + 3.3, 23))
    ends = (
        (32, "terminated", "next value is 0"),
        (64, "truncated", "next value is\n$\\hat V$(final observation)"),
        (96, "rollout stops", "next value is\n$\\hat V$(next observation)"),
    )
    for x, name, value in ends:
        c.axes.plot([x, x], [5, 34], color=WINE, linewidth=2)
        c.text((x - 1.5, 31), name, WINE, align="right", bold=True)
        c.text((x - 1.5, 12), value, align="right")
    c.text(
        (50, 1.5), "time runs to the right; the sum flows to the left, and never across a bar", GREY
    )
