"""Lesson 10's picture of a trust region, for a policy with two weights."""

from collections.abc import Callable
from typing import Any

import torch
from matplotlib.axes import Axes
from torch import Tensor

from ...display.figures import Panel
from ...display.palette import GREY, INK, RESERVED

__all__ = ["trust_region"]


def trust_region(
    fisher: Tensor,
    true_kl: Callable[[Tensor], Tensor],
    delta: float,
    plain: Tensor,
    natural: Tensor,
    **settings: Any,
) -> Panel:
    """The ellipse of `fisher` `[2, 2]`, the edge of the true region, and two steps `[2]`.

    `true_kl` maps steps `[..., 2]` to their KLs `[...]`. The level lines of the linear model
    are drawn too: its gradient is `fisher` times `natural`, up to a factor.
    The window fits the ellipse. Give `xlim` and `ylim` to hold it still while `delta` changes.
    """
    extent = (2 * delta * fisher.inverse().diagonal()).sqrt()
    height = float(max(1.5 * extent[1], 0.55 * extent[0]))
    left, right = settings.get("xlim", (-3 * height, 3 * height))
    bottom, top = settings.get("ylim", (-height, height))
    xs, ys = torch.linspace(left, right, 241), torch.linspace(bottom, top, 121)
    steps = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1)
    model_kl = 0.5 * (steps @ fisher * steps).sum(-1)
    gain = steps @ fisher @ natural / (natural @ fisher @ natural)  # 1 at the natural step

    def draw(axes: Axes) -> None:
        levels = torch.arange(-60, 61) / 2
        axes.contour(xs, ys, gain, levels, colors=GREY, linewidths=0.5, linestyles="-")
        axes.contourf(xs, ys, model_kl, [-1, delta], colors=RESERVED["TRPO"], alpha=0.15)
        axes.contour(xs, ys, true_kl(steps), [delta], colors=INK, linewidths=1.2, linestyles="--")
        for label, step, key in (("plain", plain, "policy gradient"), ("natural", natural, "TRPO")):
            arrow = {"arrowstyle": "-|>", "color": RESERVED[key], "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", tuple(step.tolist()), (0, 0), arrowprops=arrow | {"linewidth": 2})
            axes.plot([], [], color=RESERVED[key], label=f"{label} step")
        axes.fill([], [], color=RESERVED["TRPO"], alpha=0.15, label="model KL ≤ δ")
        axes.plot([], [], "--", color=INK, linewidth=1.2, label=f"true KL = δ = {delta:g}")
        axes.plot([], [], color=GREY, linewidth=0.5, label="equal gain")
        axes.plot(0, 0, "o", color=INK, markersize=4, zorder=5)
        axes.set(aspect="equal", **settings)
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=3.8,
            ncols=5,
            columnspacing=1.0,
            handlelength=1.5,
        )

    return draw
