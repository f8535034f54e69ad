"""A code cell's stored outputs, as HTML. Pictures become files beside the page."""

import base64
import io
import json
import re
import shutil
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image

from ppo_lite.course.display.stills import WIDGET_MIME

from .widgets import widget_html

Output = dict[str, Any]
_YOURS = re.compile(r"(?m)^Using your .*\n")  # untrue here, where the model solution ran


class Results:
    """What `running.run` kept of a lesson. Its pictures go into `address`, under `files`."""

    def __init__(self, kept: Path, files: Path, address: str) -> None:
        self.kept, self.files, self.address = kept, files, address
        self.outputs = json.loads((kept / "outputs.json").read_text(encoding="utf-8"))
        shutil.copytree(kept, files / address, ignore=shutil.ignore_patterns("*.json"))

    def html(self, cell: int, only_figures: bool = False) -> list[str]:
        """A piece of HTML for each output of the code cell with this number."""
        outputs, pieces = _tidied(self.outputs[cell]), []
        about = self.kept / str(cell) / "widget.json"
        widget = json.loads(about.read_text(encoding="utf-8")) if about.exists() else {}
        for number, output in enumerate(outputs):
            data = output["data"]
            if "image/png" in data and data["text/plain"] == widget.get("description"):
                pieces.append(widget_html(widget, self.files, f"{self.address}/{cell}"))
            elif "image/png" in data:
                pieces.append(self._figure(output, f"{self.address}/{cell}-{number}"))
            elif only_figures or (number and _is_caption(data, outputs[number - 1]["data"])):
                continue
            elif "text/html" in data:
                pieces.append(f'<div class="printed">{data["text/html"]}</div>')
            else:
                pieces.append(f'<pre class="printed">{escape(data["text/plain"])}</pre>')
        return pieces

    def _figure(self, output: Output, name: str) -> str:
        png, text = base64.b64decode(output["data"]["image/png"]), output["data"]["text/plain"]
        (self.files / f"{name}.png").write_bytes(png)
        image, width = Image.open(io.BytesIO(png)), output["metadata"]["image/png"]["width"]
        still = ""
        if getattr(image, "is_animated", False):  # its first frame stands in while it is stopped
            image.save(self.files / f"{name}-still.png")
            still = f' data-still="{name}-still.png"'
        size = f'width="{width}" height="{round(width * image.height / image.width)}"'
        return (
            f'<figure class="stored"><img src="{name}.png" alt="{escape(text)}" {size}{still} '
            f'loading="lazy"><figcaption>{escape(text)}</figcaption></figure>'
        )


def _tidied(outputs: list[Output]) -> list[Output]:
    """Text that arrived in pieces is joined, and progress lines and download bars go."""
    tidy: list[Output] = []
    for is_stream, group in groupby(outputs, lambda output: output["output_type"] == "stream"):
        if is_stream:
            text = _YOURS.sub("", "".join(output["text"] for output in group))
            tidy.append({"data": {"text/plain": text}})
        else:
            tidy += (each for each in group if each["data"].keys() != {WIDGET_MIME, "text/plain"})
    return [output for output in tidy if output["data"] != {"text/plain": ""}]


def _is_caption(data: Output, previous: Output) -> bool:
    """In a notebook, a picture's description is repeated in an output of its own."""
    return "image/png" in previous and data.get("text/plain") == previous["text/plain"]
