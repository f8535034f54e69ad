"""One colour per objective, throughout the course. The palette is safe for colour-blind readers."""

from collections import Counter
from collections.abc import Iterable
from itertools import cycle
from typing import Any

INK, GREY = "#222222", "#808080"
INDIGO, SKY, WINE, OLIVE = "#332288", "#56B4E9", "#882255", "#999933"

RESERVED = {
    "policy gradient": "#CC79A7",
    "unclipped": "#D55E00",
    "fixed KL": "#E69F00",
    "adaptive KL": "#009E73",
    "clip": "#0072B2",
    "TRPO": "#6B4400",
    "GRPO": "#785EF0",
    "exact": INK,
    "true": INK,
}
"""A series gets one of these if its label is the key, alone or followed by a comma or a space."""


def styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour and a line style for each label. Series that share a colour differ in style."""
    reserved = {label: _reserved(label) for label in labels}
    # Indigo and sky are too close to the clip's blue to share a panel with an objective.
    beside_objective = set(reserved.values()) - {None, INK}
    spare = cycle((WINE, OLIVE, GREY) if beside_objective else (INDIGO, SKY, WINE, OLIVE, GREY))
    used, result = Counter[str](), {}
    for label, colour in reserved.items():
        colour = colour or next(spare)
        result[label] = {"color": colour, "linestyle": ("-", "--", ":", "-.")[used[colour] % 4]}
        used[colour] += 1
    return result


def _reserved(label: str) -> str | None:
    words = f"{label} ".replace(",", " ")
    return next((colour for key, colour in RESERVED.items() if words.startswith(f"{key} ")), None)
