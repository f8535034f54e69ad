"""Panels for `show` and `explore`. Extra keywords go to `Axes.set`: xlabel, ylim, yscale, title."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from .. import Run
from ..study.summary import Comparison, iqm
from ..utils.files import PathLike
from .display.figures import Panel, Provisional, publish, render, show
from .display.palette import GREY, INDIGO, INK, OLIVE, SKY, styles

__all__ = [
    "bars",
    "comparison",
    "curves",
    "dashboard",
    "histogram",
    "lines",
    "predictions",
    "rollout_grid",
    "scores",
]

Marks = Mapping[str, float]
"""Reference lines, by label."""

HISTORY_LABELS = {
    "episode_return": "return of finished episodes",
    "kl": "KL(old ‖ new) of each update",
    "beta": "β",
}
FLOOR = 1e-8
DASHBOARD = (  # the history's key, a title, and whether the scale is logarithmic
    ("episode_return", "return", False),
    ("kl", "KL", True),
    ("clip_fraction", "clip fraction", False),
    ("first_ratio_error", "first ratio's error", True),
    ("entropy", "entropy", False),
    ("explained_variance", "explained variance", False),
    ("actor_grad_norm", "actor's gradient", True),
    ("critic_grad_norm", "critic's gradient", True),
)


def lines(
    x: Any,
    series: Mapping[str, Any],
    *,
    hlines: Marks | None = None,
    vlines: Marks | None = None,
    dots: Sequence[tuple[float, float]] = (),
    shade: tuple[float, float] | None = None,
    among: Iterable[str] = (),
    **settings: Any,
) -> Panel:
    """Each series against `x`. A series `[seeds, len(x)]` becomes its IQM with a 95% band.

    `among` lists the labels of another panel, so that a series keeps the colour that it has there.
    """
    style_of = styles([*among, *series])

    def draw(axes: Axes) -> None:
        for label, values in series.items():
            _line(axes, _array(x), _array(values), label, style_of[label])
        for dot in dots:
            axes.plot(*map(_array, dot), "o", color=INK, markersize=7, zorder=5)
        if shade:
            axes.axvspan(*shade, color=GREY, alpha=0.12, linewidth=0)
        if np.issubdtype(_array(x).dtype, np.integer):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        _finish(axes, settings, hlines, vlines)

    return draw


def bars(
    names: Sequence[str], series: Mapping[str, Any], *, hlines: Marks | None = None, **settings: Any
) -> Panel:
    """A group of bars for each name, with one bar for each series."""

    def draw(axes: Axes) -> None:
        width = 0.8 / len(series)
        for i, (label, style) in enumerate(styles(series).items()):
            x = np.arange(len(names)) - 0.4 + (i + 0.5) * width
            axes.bar(x, _array(series[label]), 0.92 * width, color=style["color"], label=str(label))
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.set_xticks(range(len(names)), names)
        _finish(axes, settings, hlines)

    return draw


def histogram(
    series: Mapping[str, Any], bins: Any = 40, *, vlines: Marks | None = None, **settings: Any
) -> Panel:
    """The distribution of each series' values."""

    def draw(axes: Axes) -> None:
        values = {label: _array(samples).ravel() for label, samples in series.items()}
        edges = np.histogram_bin_edges(np.concatenate(list(values.values())), bins)
        for label, style in styles(series).items():
            counts = np.histogram(values[label], edges)[0]
            axes.stairs(counts, edges, fill=True, alpha=0.2, color=style["color"])
            axes.stairs(counts, edges, label=str(label), linewidth=1.5, **style)
        _finish(axes, {"ylabel": "count"} | settings, vlines=vlines)

    return draw


def curves(
    result: Comparison,
    key: str = "episode_return",
    *,
    hlines: Marks | None = None,
    **settings: Any,
) -> Panel:
    """One entry of the history over training: each arm's IQM over seeds, with a 95% band."""

    def draw(axes: Axes) -> None:
        for name, style in styles(result.runs).items():
            _line(axes, *result.curves(name, key), name, style)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        label = HISTORY_LABELS.get(key, key.replace("_", " "))
        _finish(axes, {"xlabel": "environment steps", "ylabel": label} | settings, hlines)

    return draw


def predictions(targets: Any, predicted: Any, **settings: Any) -> Panel:
    """A dot for each prediction against its target, and the line on which exact ones would lie."""

    def draw(axes: Axes) -> None:
        x = _array(targets)
        axes.plot([x.min(), x.max()], [x.min(), x.max()], color=GREY, linewidth=1, label="exact")
        axes.plot(x, _array(predicted), "o", color=INDIGO, markersize=4, label="predicted")
        _finish(axes, {"xlabel": "target", "ylabel": "prediction"} | settings)

    return draw


def scores(samples: Mapping[str, Any], *, baseline: str | None = None, **settings: Any) -> Panel:
    """A row for each name: a dot for each seed, and the IQM with its 95% interval.

    The row named by `baseline` is grey, with a line through its IQM. The others share a colour.
    """
    if baseline is not None and baseline not in samples:
        raise ValueError(f"The baseline must be one of {list(samples)}. Got {baseline!r}.")

    def draw(axes: Axes) -> None:
        for row, (name, style) in enumerate(styles(samples).items()):
            values, colour = _array(samples[name]), style["color"]
            centre, low, high = iqm(values)
            if baseline is not None:
                colour = GREY if name == baseline else INDIGO
            if name == baseline:
                axes.axvline(centre, color=GREY, linewidth=1, linestyle=(0, (4, 3)), zorder=1)
            spread = np.linspace(0.14, 0.34, len(values))
            axes.plot(values, row + spread, ".", color=colour, alpha=0.6)
            axes.plot([low, high], [row, row], color=colour, linewidth=3)
            axes.plot(centre, row, "D", color=colour, markeredgecolor="white", markersize=8)
        axes.set_yticks(range(len(samples)), [textwrap.fill(str(name), 18) for name in samples])
        axes.set_ylim(len(samples) - 0.4, -0.5)
        _finish(axes, {"xlabel": "return of the final policy"} | settings)

    return draw


def rollout_grid(valid: torch.Tensor, horizon: int, minibatch_size: int, **settings: Any) -> Panel:
    """Episodes over time, from `valid` `[steps, N]`, with the second rollout and one minibatch."""

    def draw(axes: Axes) -> None:
        real = _array(valid).T
        shades = np.where(real, (~real).cumsum(1) % 2, np.nan)  # autoreset steps stay white
        axes.imshow(
            shades,
            cmap=ListedColormap([SKY, OLIVE]),
            vmin=0,
            vmax=1,
            alpha=0.5,
            aspect="auto",
            interpolation="nearest",
        )
        corner = (horizon - 0.5, -0.5)
        axes.add_patch(
            Rectangle(corner, horizon, len(real), fill=False, linewidth=2.5, clip_on=False)
        )
        samples = np.argwhere(real[:, horizon : 2 * horizon])
        rows, steps = np.random.default_rng(0).permutation(samples)[:minibatch_size].T
        axes.plot(steps + horizon, rows, "o", color=INK, markersize=3)
        axes.set(
            xlabel="step",
            ylabel="environment",
            yticks=range(0, len(real), 1 + len(real) // 9),
            **settings,
        )

    return draw


def comparison(
    result: Comparison,
    description: str = "Learning curves and final returns.",
    *,
    path: PathLike | None = None,
) -> None:
    """Show a comparison's learning curves beside its final returns, and save them to any `path`."""
    show(
        curves(result, title="During training"),
        scores(result.scores, title="At the end (a dot is a seed)"),
        description=description,
        height=3.8,
        path=path,
    )


def dashboard(
    run: Run, reference: Run | None = None, *, title: str = "", path: PathLike | None = None
) -> None:
    """Show a run's diagnostics, over a `reference` run's in grey, and save them to any `path`."""

    def panel(key: str, label: str, log: bool) -> Panel:
        def draw(axes: Axes) -> None:
            for shown, colour, width in ((reference, "#BBBBBB", 3), (run, INDIGO, 1.5)):
                if shown is not None and key in shown.history:
                    known = np.isfinite(shown.history[key])
                    steps = shown.history.get("steps", np.arange(len(known)))[known]
                    values = shown.history[key][known].clip(FLOOR if log else -np.inf)
                    axes.plot(steps, values, ".-", color=colour, linewidth=width, markersize=3)
            if not axes.lines:
                axes.text(0.5, 0.5, "not recorded", ha="center", transform=axes.transAxes)
            elif log:
                _log_scale(axes)
            if key == "explained_variance":
                axes.set_ylim(-1, 1.05)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.set(title=label, xlabel="steps" if "steps" in run.history else "iteration")
            if key == "clip_fraction" and len(ranges := run.history.get("clip_range", np.zeros(0))):
                start = "from " if ranges[0] != ranges[-1] else ""
                axes.set_title(f"{label}, ε {start or '= '}{ranges[0]:.2g}")
            if title:
                axes.figure.suptitle(title, x=0.005, ha="left", fontweight="bold")

        return draw

    if not isinstance(run, Run):
        raise TypeError(f"dashboard needs a run, as ppo.train returns it. Got {run!r}.")
    description = f"{title}: eight" if title else "Eight"
    description += " diagnostics over training. On the log scales, 0 stands for 1e-8 or less."
    description += " The run to compare with is grey." if reference else ""
    panels = [panel(*entry) for entry in DASHBOARD]
    Provisional.make_way()
    publish(*render(panels, height=4.9 if title else 4.6, rows=2, path=path), description)


def _log_scale(axes: Axes) -> None:
    """Whole decades. If a line touches `FLOOR`, the tick there reads 0."""
    axes.set_yscale("log")
    axes.yaxis.set_minor_formatter(NullFormatter())
    low, high = np.log10(axes.get_ylim())
    if not any((_array(line.get_ydata()) <= FLOOR).any() for line in axes.lines):
        axes.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
        return
    floor = round(np.log10(FLOOR))
    stride = max(2, int(np.ceil((high - floor) / 5)))
    powers = range(floor + stride, int(np.ceil(high)) + stride, stride)
    ticks = {FLOOR: "0"} | {10.0**power: f"$10^{{{power}}}$" for power in powers}
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(FLOOR / 3, max(ticks))
    axes.minorticks_off()


def _array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return values.detach().numpy()
    if isinstance(values, list | tuple):
        return np.array([_array(value) for value in values])
    return np.asarray(values)


def _line(axes: Axes, x: np.ndarray, y: np.ndarray, label: str, style: dict[str, Any]) -> None:
    if y.ndim == 2:
        y, low, high = iqm(y)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    # A point whose neighbours were not measured would be a line of no length.
    known = np.pad(np.isfinite(y.astype(float)), 1)
    lone = np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:]).tolist()
    axes.plot(x, y, label=str(label), marker="." if lone else "", markevery=lone, **style)


def _finish(
    axes: Axes, settings: dict[str, Any], hlines: Marks | None = None, vlines: Marks | None = None
) -> None:
    """Apply the settings, add reference lines, and put the legend where it covers no data."""
    axes.set(**settings)
    dashes = iter([(0, (4, 3)), (0, (1, 2)), (0, (6, 2, 1, 2))] * 9)
    for add, marks in ((axes.axhline, hlines), (axes.axvline, vlines)):
        for label, position in (marks or {}).items():
            style = "-" if label.startswith("_") else next(dashes)  # "_" keeps it out of the legend
            add(float(position), color=GREY, linewidth=1, linestyle=style, label=label, zorder=1)
    labels = axes.get_legend_handles_labels()[1]
    if len(labels) > 1:
        room = {1: 90, 2: 58}.get(len(axes.figure.axes), 36)  # characters across one panel
        widths = [len(label) + 7 for label in labels]
        columns = len(labels) if sum(widths) <= room else max(1, room // max(widths))
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=3.8,
            ncols=columns,
            columnspacing=1.2,
            handlelength=2.6,
        )
