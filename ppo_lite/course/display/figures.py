"""Lay panels out as a figure, and put it in a notebook with its text description."""

import base64
import html
import io
import threading
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import matplotlib.style
import torch
from IPython import display as notebook
from IPython import get_ipython
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ...utils.files import PathLike, write_atomically
from .heartbeat import show_signs_of_life

Panel = Callable[[Axes], object]
"""Anything that draws on one pair of axes. `plots` and `diagrams` make them."""

HEIGHT = 3.3  # inches
DPI = 140
SHOWN_DPI = 90  # shown smaller than drawn, to stay sharp on dense screens

DRAWING = threading.RLock()
"""matplotlib's style is global, and widgets and live curves draw in threads of their own."""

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
    """Set a lesson's kernel up: seed torch, use one thread, print briefly, and time long cells."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    torch.set_printoptions(precision=3, sci_mode=False)
    show_signs_of_life()


def display(bundle: dict, **options: Any) -> None:
    """A script has nowhere to show a picture. It gets the picture's text, once."""
    if hasattr(get_ipython(), "kernel"):
        notebook.display(bundle, **options)
    elif "image/png" in bundle:
        print(bundle["text/plain"] or "A figure.", "(Outside a notebook, use path= to see it.)")


def save_picture(path: PathLike, formats: Sequence[str], write: Callable[..., object]) -> None:
    """`write(file, format=...)`. The suffix chooses the format, so only a picture is replaced."""
    path = Path(path).expanduser()
    kind = path.suffix[1:].lower()
    if kind not in formats:
        raise ValueError(f"The path must end in one of .{', .'.join(formats)}, unlike {path}.")
    write_atomically(path, lambda file: write(file, format=kind))


def render(
    panels: Sequence[Panel], height: float = HEIGHT, rows: int = 1, path: PathLike | None = None
) -> tuple[bytes, int]:
    """The panels side by side as a PNG, and the width in pixels to show it at."""
    width = 7.2 if len(panels) == 1 else 9.6
    # On white whatever the notebook's theme, so that the colours mean the same everywhere.
    with DRAWING, matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
        grid = figure.subplots(
            rows, len(panels) // rows, squeeze=False, gridspec_kw={"wspace": 0.06}
        )
        for panel, axes in zip(panels, grid.flat):
            panel(axes)
        if path is not None:
            save_picture(path, ("png", "pdf", "svg", "jpg"), figure.savefig)
        drawn = io.BytesIO()
        figure.savefig(drawn, format="png", pil_kwargs={"compress_level": 1})
    small = io.BytesIO()
    picture = Image.open(drawn).convert("RGB")
    # A palette makes the file a third of the size. Without k-means, which goes on until under
    # 1000 pixels change, pale bands take on one another's hue.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000).save(small, format="png")
    return small.getvalue(), round(width * SHOWN_DPI)


def picture_bundle(png: bytes, width: int, description: str) -> tuple[dict, dict]:
    """The data and the metadata of an output that shows a picture."""
    data = {"image/png": base64.b64encode(png).decode(), "text/plain": description}
    return data, {"image/png": {"width": width, "alt": description}}


def caption(description: str, width: int) -> str:
    """JupyterLab ignores an image's alt text, so the description is also a caption."""
    style = f"font-size:.85em;max-width:{max(width, 600)}px"
    return f'<div style="{style}">{html.escape(description)}</div>'


def publish(png: bytes, width: int, description: str) -> None:
    """Display a picture, with its caption."""
    data, metadata = picture_bundle(png, width, description)
    display(data, metadata=metadata, raw=True)
    display({"text/html": caption(description, width), "text/plain": description}, raw=True)


class Provisional:
    """An output that can be replaced."""

    _finished: ClassVar[dict[int, list["Provisional"]]] = {}  # by the number of their cell's run

    def __init__(self) -> None:
        self._id: str | None = None

    def show(self, data: dict, metadata: dict | None = None) -> None:
        update, self._id = self._id is not None, self._id or uuid.uuid4().hex
        display(data, metadata=metadata, raw=True, display_id=self._id, update=update)

    def clear(self) -> None:
        if self._id:
            self.show({"text/plain": ""})

    @classmethod
    def finished(cls, *outputs: "Provisional") -> None:
        """These stay, unless their cell goes on to show a figure of its own."""
        cls._finished = {_this_cell(): [*cls._finished.get(_this_cell(), ()), *outputs]}

    @classmethod
    def make_way(cls) -> None:
        for output in cls._finished.pop(_this_cell(), ()):
            output.clear()


def _this_cell() -> int:
    return getattr(get_ipython(), "execution_count", 0)


def show(
    *panels: Panel, description: str = "", height: float = HEIGHT, path: PathLike | None = None
) -> None:
    """Draw the panels side by side. `description` becomes the caption and the alt text.

    With a `path` that ends in .png, .pdf, .svg or .jpg, the figure is also saved there.
    """
    png, width = render(panels, height, path=path)
    Provisional.make_way()
    publish(png, width, description)
