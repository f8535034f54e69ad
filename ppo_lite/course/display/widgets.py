"""A figure under sliders, which is a still picture wherever no kernel is running."""

import base64
import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import ipywidgets

from .figures import HEIGHT, Panel, publish, render

WIDGET_MIME = "application/vnd.jupyter.widget-view+json"


def slider(label: str, values: Sequence[float], start: float) -> ipywidgets.SelectionSlider:
    """A slider over `values`, set to the one nearest to `start`."""
    options = [(f"{round(float(value), 6):g}", round(value, 6)) for value in values]
    return ipywidgets.SelectionSlider(
        options=options,
        index=min(range(len(values)), key=lambda i: abs(values[i] - start)),
        description=label,
        continuous_update=False,
        style={"description_width": "13em"},
        layout={"width": "36em", "max_width": "95%"},
    )


def choice(label: str, options: Sequence[str]) -> ipywidgets.Dropdown:
    """A menu, set to its first option."""
    return ipywidgets.Dropdown(
        options=options,
        description=label,
        style={"description_width": "13em"},
        layout={"width": "30em", "max_width": "95%"},
    )


@dataclass
class Explorer:
    """Controls, and a picture that is redrawn when one of them moves."""

    draw: Callable[..., Panel | Sequence[Panel]]
    description: str
    controls: dict[str, Any]
    height: float
    picture: ipywidgets.HTML
    error: Exception | None = None

    def redraw(self) -> tuple[bytes, int]:
        panels = self.draw(**{name: control.value for name, control in self.controls.items()})
        png, width = render([panels] if callable(panels) else panels, self.height)
        self.picture.value = (
            f'<img alt="{html.escape(self.description)}" width="{width}" style="max-width:100%" '
            f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )
        return png, width

    def on_change(self, _change: object) -> None:
        self.error = None
        try:
            self.redraw()
        except Exception as error:  # Jupyter would hide it in a log, and leave a stale picture
            self.error = error
            self.picture.value = f"<pre>Could not draw this: {html.escape(repr(error))}</pre>"

    def drive(self) -> None:
        """Visit every combination of extremes. Raises if one fails, or none changes the picture."""
        controls = list(self.controls.values())
        start = [control.index for control in controls]
        stops = [
            range(len(c.options)) if isinstance(c, ipywidgets.Dropdown) else (0, len(c.options) - 1)
            for c in controls
        ]
        pictures = set()
        for indices in (*product(*stops), start):
            for control, index in zip(controls, indices):
                control.index = index
                if self.error:
                    raise self.error
            pictures.add(self.picture.value)
        if len(pictures) < 2:
            raise AssertionError(f"No control changes this picture: {self.description}")


_explorers: dict[str, Explorer] = {}


def explore(
    draw: Callable[..., Panel | Sequence[Panel]],
    description: str,
    height: float = HEIGHT,
    **controls: Any,
) -> None:
    """Show the panels that `draw` returns, called with each control's value by keyword."""
    explorer = Explorer(draw, description, controls, height, ipywidgets.HTML())
    png, width = explorer.redraw()
    for control in controls.values():
        control.observe(explorer.on_change, "value")
    _explorers[description] = explorer
    box = ipywidgets.VBox([*controls.values(), explorer.picture])
    publish(png, width, description, {WIDGET_MIME: box._repr_mimebundle_()[WIDGET_MIME]})


def drive_widgets() -> int:
    """Take every widget of this kernel to its extremes and back. Returns how many there are."""
    for explorer in _explorers.values():
        explorer.drive()
    return len(_explorers)
