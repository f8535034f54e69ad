"""Lesson 11's diagram."""

from typing import Any

from matplotlib.axes import Axes
from torch import Tensor

from ...display.figures import Panel
from ...display.palette import GREY, INDIGO

__all__ = ["bars_by_episode"]


def bars_by_episode(heights: Tensor, fresh: Tensor, **settings: Any) -> Panel:
    """A bar for each step of a rollout, and a line before each `fresh` step. Both are `[T]`."""
    starts = fresh.nonzero().flatten().tolist()

    def draw(axes: Axes) -> None:
        axes.bar(range(len(heights)), heights.tolist(), 0.7, color=INDIGO)
        for start in starts:
            axes.axvline(start - 0.5, color=GREY, linewidth=1, linestyle="--")
        label = "step of the rollout (dashed: a new episode)"
        axes.set(xlabel=label, xticks=[0, *starts], **settings)

    return draw
