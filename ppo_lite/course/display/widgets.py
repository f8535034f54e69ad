"""A figure under sliders. It says which settings it shows, and when it lags behind them."""

import html
import threading
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import ipywidgets

from .figures import HEIGHT, Panel, render
from .stills import WithStill, image_tag

BEHIND = (
    "The picture does not show your new setting yet. If this line stays, the kernel is busy or "
    "has stopped: wait for it, or run this cell again."
)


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


def notice(text: str) -> str:
    colours = "background:#FFF3CD;color:#222222"
    return f'<div role="status" style="{colours};padding:0 .6em">{html.escape(text)}</div>'


class Explorer:
    """Controls, and a picture that is redrawn when one of them moves."""

    def __init__(
        self,
        draw: Callable[..., Panel | Sequence[Panel]],
        description: str,
        controls: dict[str, Any],
        height: float,
    ) -> None:
        self.draw, self.description, self.controls, self.height = (
            draw,
            description,
            controls,
            height,
        )
        self.picture, self.status = ipywidgets.HTML(), ipywidgets.HTML()
        self.error: BaseException | None = None
        self.shown = ""  # the settings of the picture
        self._one_at_a_time = threading.Lock()
        # The kernel may never hear that a control has moved, so the browser must notice by itself.
        # Each control turns the pages of a stack, and only the page that was drawn is blank.
        # ipywidgets 7, which Colab has, knows no stacks, and goes without this notice.
        self._blank, self._behind = ipywidgets.HTML(), ipywidgets.HTML(notice(BEHIND))
        self._blank.layout.display = self.status.layout.display = "none"
        self.pages = {
            control: ipywidgets.Stack([self._blank] * len(control.options))
            for control in controls.values()
            if hasattr(control, "index") and hasattr(ipywidgets, "Stack")
        }
        for control, pages in self.pages.items():
            pages.selected_index = control.index
            ipywidgets.jsdlink((control, "index"), (pages, "selected_index"))
        notices = ipywidgets.VBox([*self.pages.values(), self.status])
        self.box = ipywidgets.VBox([*controls.values(), notices, self.picture])

    def redraw(self) -> tuple[bytes, int]:
        values = {name: control.value for name, control in self.controls.items()}
        settings = ", ".join(
            f"{getattr(c, 'description', '') or name} = {getattr(c, 'label', c.value)}"
            for name, c in self.controls.items()
        )
        self._mark({control: control.index for control in self.pages})
        panels = self.draw(**values)
        png, width = render([panels] if callable(panels) else panels, self.height)
        self.picture.value = (
            f'<div style="font-size:.85em;line-height:1.4">Showing {html.escape(settings)}</div>'
            + image_tag(png, width, self.description)
        )
        self.shown = settings
        return png, width

    def on_change(self, _change: object) -> None:
        with self._one_at_a_time:
            self.error = None
            self._say("Drawing…")
            try:
                self.redraw()
                self._say("")
            except KeyboardInterrupt:
                self._say("Interrupted, so this is the old picture. Move a control to draw again.")
            except Exception as error:  # Jupyter would hide it in a log, and leave a stale picture
                self.error = error
                self.picture.value = f"<pre>Could not draw this: {html.escape(repr(error))}</pre>"
                self._say("")

    def _say(self, text: str) -> None:
        self.status.value, self.status.layout.display = notice(text), None if text else "none"

    def _mark(self, heard: dict[Any, int]) -> None:
        for control, pages in self.pages.items():
            pages.children = [
                self._blank if index == heard[control] else self._behind
                for index in range(len(control.options))
            ]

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
            pictures.add(self.picture.value.partition("<img")[2])
        if len(pictures) < 2:
            raise AssertionError(f"No control changes this picture: {self.description}")


_explorers: dict[str, Any] = {}
"""Everything that `drive_widgets` drives, by its description."""


def register(description: str, widget: Any) -> None:
    _explorers[description] = widget


def explore(
    draw: Callable[..., Panel | Sequence[Panel]],
    description: str,
    height: float = HEIGHT,
    **controls: Any,
) -> None:
    """Show the panels that `draw` returns, called with each control's value by keyword."""
    explorer = _explorers[description] = Explorer(draw, description, controls, height)
    png, width = explorer.redraw()
    for control in controls.values():
        control.observe(explorer.on_change, "value")
    WithStill(explorer.box, description).show(png, width, explorer.shown)


def drive_widgets() -> int:
    """Take every widget of this kernel to its extremes and back. Returns how many there are."""
    for explorer in _explorers.values():
        explorer.drive()
    return len(_explorers)
