"""Lay panels out as a figure, and put it in a notebook with its text description."""

import base64
import html
import io
from collections.abc import Callable, Sequence

import matplotlib.style
import torch
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

Panel = Callable[[Axes], object]
"""Anything that draws on one pair of axes. `plots` and `diagrams` make them."""

HEIGHT = 3.3  # inches
DPI = 140
SHOWN_DPI = 90  # shown smaller than drawn, to stay sharp on dense screens

STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 2,
}


def prepare(seed: int) -> None:
    """Set a lesson's kernel up: seed torch, use one thread, and print tensors briefly."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    torch.set_printoptions(precision=3, sci_mode=False)


def render(panels: Sequence[Panel], height: float = HEIGHT, rows: int = 1) -> tuple[bytes, int]:
    """The panels side by side as a PNG, and the width in pixels to show it at."""
    width = 7.2 if len(panels) == 1 else 9.6
    # On white whatever the notebook's theme, so that the colours mean the same everywhere.
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
        grid = figure.subplots(
            rows, len(panels) // rows, squeeze=False, gridspec_kw={"wspace": 0.06}
        )
        for panel, axes in zip(panels, grid.flat):
            panel(axes)
        drawn = io.BytesIO()
        figure.savefig(drawn, format="png", pil_kwargs={"compress_level": 1})
    small = io.BytesIO()
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(small, format="png")
    return small.getvalue(), round(width * SHOWN_DPI)


def publish(png: bytes, width: int, description: str, extra: dict | None = None) -> None:
    """Display a picture. `extra` holds richer forms for the viewers that can show them."""
    display(
        {"image/png": base64.b64encode(png).decode(), "text/plain": description} | (extra or {}),
        metadata={"image/png": {"width": width, "alt": description}},
        raw=True,
    )
    # JupyterLab ignores an image's alt text, so the description is also a caption.
    style = f"font-size:.85em;max-width:{max(width, 600)}px"
    caption = f'<div style="{style}">{html.escape(description)}</div>'
    display({"text/html": caption, "text/plain": description}, raw=True)


def show(*panels: Panel, description: str = "", height: float = HEIGHT) -> None:
    """Draw the panels side by side. `description` becomes the caption and the alt text."""
    publish(*render(panels, height), description)
