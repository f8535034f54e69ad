"""Curves of runs that are still going, drawn quickly enough to be drawn again and again."""

import io
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from ...study.summary import iqm_where_measured
from .figures import DRAWING, SHOWN_DPI
from .palette import INK

Row = Mapping[str, float]
DPI = 110
FLOOR = 1e-8  # a smaller KL is rounding error
ROUND = [1, 2, 5, 10]


class Traces:
    """The rows so far of one arm's runs."""

    def __init__(self) -> None:
        self.rows: dict[int, list[Row]] = {}

    def add(self, seed: int, row: Row) -> None:
        rows = self.rows.setdefault(seed, [])
        if not rows or row["steps"] > rows[-1]["steps"]:  # a late row of a run that has finished
            rows.append(row)

    def curve(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        """Steps `[I]`, and the IQM over seeds `[I]`, at the iterations that most have measured."""
        runs = list(self.rows.values())
        table = np.full((2, max(1, len(runs)), max(map(len, runs), default=0)), np.nan)
        for run, rows in enumerate(runs):
            table[:, run, : len(rows)] = [
                [row.get(k, np.nan) for row in rows] for k in ("steps", key)
            ]
        steps, values = iqm_where_measured(table, axis=1)
        return steps[np.isfinite(values)], values[np.isfinite(values)]

    def latest_return(self) -> float | None:
        values = self.curve("episode_return")[1]
        return float(values[-1]) if len(values) else None


def sketch(
    arms: Mapping[Any, Traces],
    styles: Mapping[Any, dict[str, Any]],
    panels: Mapping[str, str],
    last_step: float | None = None,
) -> tuple[bytes, int]:
    """A panel for each key of `panels`, under its title, as a PNG with the width to show it at.

    It is made of bare lines and text, since matplotlib's axes take several times as long to draw.
    """
    named = [name for name in arms if name != ""]
    width = 7.2 if len(panels) == 1 else 9.6
    columns = max(1, int(width * 14 / (9 + max((len(str(name)) for name in named), default=0))))
    legend = 0.2 * math.ceil(len(named) / columns)
    with DRAWING:
        page = _Page(width, legend + 2.45)
        for number, (key, title) in enumerate(panels.items()):
            left, right = (width * (number + side) / len(panels) for side in (0, 1))
            curves = [(*traces.curve(key), styles[name]) for name, traces in arms.items()]
            box = left + 0.6, right - 0.2, legend + 0.5, legend + 2.15
            _panel(page, box, title, curves, key == "kl", last_step)
        for number, name in enumerate(named):
            x, y = 0.2 + width * (number % columns) / columns, legend - 0.2 * (number // columns)
            page.line([x, x + 0.4], [y - 0.08] * 2, **styles[name])
            page.text(x + 0.5, y - 0.08, str(name), "left")
        return page.png(), round(width * SHOWN_DPI)


class _Page:
    """Positions are in inches, from the bottom left. Pillow writes text ten times as fast."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width, height), dpi=DPI, facecolor="white")
        self.texts: list[tuple[float, float, str, str, float]] = []

    def line(self, x: Any, y: Any, linewidth: float = 2, **style: Any) -> None:
        inches = self.figure.dpi_scale_trans
        self.figure.add_artist(Line2D(x, y, linewidth=linewidth, transform=inches, **style))

    def text(self, x: float, y: float, text: str, align: str, points: float = 9) -> None:
        anchor = {"left": "lm", "center": "mm", "right": "rm"}[align]
        self.texts.append((x, y, text, anchor, points))

    def png(self) -> bytes:
        canvas, png = FigureCanvasAgg(self.figure), io.BytesIO()
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        pen = ImageDraw.Draw(image)
        for x, y, text, anchor, points in self.texts:
            pen.text((x * DPI, image.height - y * DPI), text, INK, _font(points), anchor)
        image.save(png, "png", compress_level=1)
        return png.getvalue()


@cache
def _font(points: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans"), points * DPI / 72)


def _panel(
    page: _Page, box: tuple, title: str, curves: list, logarithmic: bool, last_step: float | None
) -> None:
    left, right, bottom, top = box
    if logarithmic:
        curves = [(x, np.log10(y.clip(FLOOR)), style) for x, y, style in curves]
    steps, values = (np.concatenate([[], *(curve[axis] for curve in curves)]) for axis in (0, 1))
    end = max(last_step or 1, steps.max(initial=0))
    low, high = (values.min(), values.max()) if len(values) else (-2, 0) if logarithmic else (0, 1)
    if logarithmic:
        low, high = math.floor(low), math.floor(high) + 1
    ticks = MaxNLocator(5, steps=ROUND, integer=logarithmic).tick_values(low, high + (low == high))

    def across(x: Any) -> Any:
        return np.interp(x, (0, end), (left, right))

    def up(y: Any) -> Any:
        return np.interp(y, (ticks[0], ticks[-1]), (bottom, top))

    for tick in ticks:
        page.line([left, right], [up(tick)] * 2, color="#DDDDDD", linewidth=0.8)
        page.text(
            left - 0.07, up(tick), f"{10**tick if logarithmic else round(tick, 9):g}", "right"
        )
    for tick in MaxNLocator(5, steps=ROUND, integer=True).tick_values(0, end):
        if tick <= end:
            page.text(across(tick), bottom - 0.13, EngFormatter(sep="")(tick), "center")
    page.text(left, top + 0.17, title, "left", points=11)
    page.text((left + right) / 2, bottom - 0.32, "environment steps", "center")
    for x, y, style in curves:
        page.line(across(x), up(y), marker=".", markevery=[-1][: len(x)], **style)
