"""Panels that show the thing itself: a policy on its world, a map of values, a landscape.

Like those of `plots`, they go to `show` and `explore`, and extra keywords go to `Axes.set`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.patheffects import withStroke
from torch import Tensor

from .display.figures import Panel
from .display.palette import INK, styles
from .plots import _array, _finish
from .worlds.cliff import Cliff
from .worlds.scenery import ground

__all__ = ["coast", "fog_landscape", "landscape"]

# Pale, so that lines and numbers of any colour show on them.
AMOUNTS = LinearSegmentedColormap.from_list("amounts", ["#FFFFFF", "#F2C14E", "#E0803C"])
HEIGHTS = LinearSegmentedColormap.from_list("heights", ["#8A8A96", "#D2D2D2", "#FFFDF0"])
HALO = [withStroke(linewidth=4, foreground="white")]


def coast(
    cliff: Cliff,
    numbers: Any = None,
    *,
    policy: Any = None,
    walks: Mapping[str, Any] | None = None,
    limits: tuple[float, float] | None = None,
    form: str = "{:.1f}",
    **settings: Any,
) -> Panel:
    """The cliff from above. Squares that no walk can reach stay empty.

    numbers: `[S]`, such as values or visits. Each is written in its square with `form`, and colours
        it on a scale between the `limits`. NaN is left out. Without them, the grass shows.
    policy: `[S, 3]`, as an arrow for each action. A likelier action gets a longer and bolder one.
    walks: by label, the states `[T]` of a walk.
    """
    states = np.arange(len(cliff.states))
    rows, columns = np.divmod(states, cliff.columns)
    reached = _array(cliff.visitation(cliff.in_fog([1 / 3] * 3))) > 1e-7
    choosing = reached & (_array(cliff.end_prob) < 1)

    def draw(axes: Axes) -> None:
        colours = np.array([to_rgb(ground(cliff, int(state))) for state in states])
        if numbers is not None:
            values = _array(numbers).astype(float)
            known = reached & np.isfinite(values)
            scale = Normalize(*(limits or (values[known].min(), values[known].max())))
            colours[rows < cliff.rows - 1] = 0.93
            colours[known] = AMOUNTS(scale(values[known]))[:, :3]
            for row, column, value in zip(rows[known], columns[known], values[known]):
                text = form.format(value)
                text = text.lstrip("-") if float(text.strip("%")) == 0 else text.replace("-", "−")
                axes.text(column, row, text, ha="center", va="center", fontsize=8, color=INK)
        edges = np.arange(cliff.columns + 1) - 0.5, np.arange(cliff.rows + 1) - 0.5
        axes.pcolormesh(*edges, colours.reshape(cliff.rows, -1, 3), edgecolor="#FFFFFF", lw=0.5)
        axes.axhline(cliff.rows - 1.5, color=INK, linewidth=1.5)
        for state in states[choosing] if policy is not None else ():
            for turn, chance in enumerate(_array(policy)[state], -1):
                if chance > 0.03:
                    reach = (0.25 + 0.45 * chance) / np.hypot(1, turn)
                    start, width = (columns[state] - 0.3, rows[state]), 0.01 + 0.07 * chance
                    look = {"width": width, "head_width": 3.5 * width, "length_includes_head": True}
                    axes.arrow(*start, reach, turn * reach, color=INK, linewidth=0, **look)
        for label, style in styles(walks or {}).items():
            walk = _array((walks or {})[label])
            axes.plot(columns[walk], rows[walk], marker="o", label=label, **style)
        grass = [f"grass {reward:g}" for reward in cliff.rewards[:: cliff.columns, 0][:-1]]
        axes.set_yticks(
            range(cliff.rows), [*grass, f"sea {cliff.rewards[-1, 0]:g}".replace("-", "−")]
        )
        axes.set(xticks=range(cliff.columns), ylim=(cliff.rows - 0.5, -0.5), aspect="equal")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        _finish(axes, {"xlabel": "step of the walk"} | settings)

    return draw


def landscape(
    x: Any,
    y: Any,
    heights: Any,
    paths: Mapping[str, Any] | None = None,
    *,
    label: str = "exact return J",
    levels: Any = 12,
    marker: str = "",
    among: Iterable[str] = (),
    **settings: Any,
) -> Panel:
    """Contours of `heights` `[len(y), len(x)]`, lighter where higher, and `paths` `[steps, 2]`.

    A path starts at a white dot, ends at one in its own colour, and has a `marker` at every step.
    `among` lists the labels of another panel, so that a path keeps the colour that it has there.
    """
    style_of = styles([*among, *(paths or {})])

    def draw(axes: Axes) -> None:
        grid = _array(x), _array(y), np.ma.masked_invalid(_array(heights))
        filled = axes.contourf(*grid, levels=levels, cmap=HEIGHTS)
        axes.contour(filled, colors="#666666", linewidths=0.4, linestyles="-")
        axes.figure.colorbar(filled, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=label)
        for name, points in (paths or {}).items():
            path, style = _array(points), style_of[name]
            axes.plot(*path.T, label=name, path_effects=HALO, **style)
            # Without the halo, which would wipe out the markers close by.
            axes.plot(*path.T, marker=marker, linestyle="", color=style["color"])
            dot: dict[str, Any] = {"markersize": 7, "clip_on": False, "markeredgecolor": INK}
            axes.plot(*path[0], "o", color="white", zorder=4, **dot)
            axes.plot(*path[-1], "o", color=style["color"], zorder=5, **dot)
        _finish(axes, settings)

    return draw


def fog_landscape(
    height: Callable[[Tensor], Tensor], paths: Mapping[str, Any] | None = None, **settings: Any
) -> Panel:
    """A `landscape` over every policy of a goat in fog: a triangle, since "straight" is the rest.

    `height` maps one policy's probabilities `[3]` to a scalar. The `paths` are `[steps, 3]`.
    """
    side = torch.linspace(0, 1, 33)
    seaward, inland = torch.meshgrid(side, side, indexing="xy")
    policies = torch.stack([inland, 1 - inland - seaward, seaward], -1)
    inside = policies[..., 1] > -1e-6
    heights = torch.full(inside.shape, torch.nan)
    heights[inside] = torch.vmap(height)(policies[inside].clamp(min=1e-6)).detach().float()
    flat = {name: _array(path)[:, [2, 0]] for name, path in (paths or {}).items()}
    labels = {"xlabel": "probability of “seaward”", "ylabel": "probability of “inland”"}
    return landscape(side, side, heights, flat, **labels | settings)
