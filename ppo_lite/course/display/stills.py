"""Put a widget on the page so that a still picture stands in wherever it cannot work."""

import base64
import html

import ipywidgets

from .figures import Provisional, caption, picture_bundle

WIDGET_MIME = "application/vnd.jupyter.widget-view+json"
STILL = "ppo-lite-still"

# A saved notebook refers to its widgets by a number that only their kernel knows. Without that
# kernel JupyterLab prints an error, and not the picture that is stored with the widget. These rules
# spot a widget that did not come to life, and reveal a copy of the picture in the caption below it.
_DEAD = ".jp-OutputArea-child:has(> .jp-OutputArea-output.lm-Panel):not(:has(.ppo-lite-live))"
_STYLE = (
    f"<style>{_DEAD}:has(+ .jp-OutputArea-child .{STILL}) {{display: none}}"
    f"{_DEAD} + .jp-OutputArea-child .{STILL} {{display: block !important}}"
    ".jp-OutputArea .ppo-lite-hint {display: none}</style>"
)
# A notebook that JupyterLab does not trust shows the stored picture, and loses those rules.
_HINT = '<div class="ppo-lite-hint">If this picture has no controls, run the cell.</div>'


def image_tag(png: bytes, width: int, description: str) -> str:
    return (
        f'<img alt="{html.escape(description)}" width="{width}" style="max-width:100%" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )


class WithStill:
    """A widget and its caption, which stay in one place when their still picture is replaced."""

    def __init__(self, widget: ipywidgets.DOMWidget, description: str) -> None:
        widget.add_class("ppo-lite-live")
        model = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        self.view = {WIDGET_MIME: model}
        self.description, self.outputs = description, (Provisional(), Provisional())

    def show(self, png: bytes, width: int, settings: str = "") -> None:
        """`settings` says what the still picture shows."""
        Provisional.make_way()
        data, metadata = picture_bundle(png, width, self.description)
        self.outputs[0].show(data | self.view, metadata)
        note = f"This is a still picture{settings and ', with '}{settings}. "
        note += "Run the cell to use its controls."
        still = (
            f'<div class="{STILL}" style="display:none">{image_tag(png, width, self.description)}'
            f"<p><b>{html.escape(note)}</b></p></div>"
        )
        # `without_widget` relies on the order of these parts.
        text = f"{_STYLE}{still}{_HINT}\n{caption(self.description, width)}"
        self.outputs[1].show({"text/html": text, "text/plain": self.description})


def without_widget(data: dict) -> None:
    """Reduce one of these outputs to what a notebook needs that is stored for reading."""
    if data.pop(WIDGET_MIME, None) and data.keys() == {"text/plain"}:
        data["text/plain"] = ""  # a library's widget, such as a download's bar, stuck at 0%
    if data.get("text/html", "").startswith(_STYLE):
        note = data["text/html"].partition("<p><b>")[2].partition("</b>")[0]
        text = data["text/html"].partition("</div>\n")[2]
        data["text/html"] = text.replace("</div>", f" {note}</div>")
