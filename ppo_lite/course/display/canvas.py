"""Boxes, arrows and colours for the diagrams."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from .figures import show
from .palette import INDIGO, INK, OLIVE, SKY, WINE

Point = tuple[float, float]

# What a colour means, in every diagram.
WEIGHTS, COMPUTE, DATA, FROZEN = INDIGO, SKY, OLIVE, WINE


class Canvas:
    """A drawing area 100 units wide, with the origin at the bottom left."""

    def __init__(self, axes: Axes, height: float) -> None:
        self.axes = axes
        axes.set(xlim=(0, 100), ylim=(0, height), aspect="equal")
        axes.axis("off")

    def box(self, at: Point, width: float, height: float, text: str, colour: str) -> None:
        """A labelled box, centred on `at`."""
        corner = (at[0] - width / 2, at[1] - height / 2)
        self.axes.add_patch(
            FancyBboxPatch(
                corner,
                width,
                height,
                boxstyle="round,pad=0,rounding_size=1",
                facecolor=to_rgba(colour, 0.16),
                edgecolor=colour,
                linewidth=1.5,
            )
        )
        self.text(at, text)

    def text(
        self, at: Point, text: str, colour: str = INK, align: str = "center", bold: bool = False
    ) -> None:
        weight = "bold" if bold else "normal"
        self.axes.text(*at, text, ha=align, va="center", color=colour, size=9, weight=weight)

    def arrow(
        self, start: Point, end: Point, bend: float = 0.0, colour: str = INK, dashed: bool = False
    ) -> None:
        self.axes.add_patch(
            FancyArrowPatch(
                start,
                end,
                arrowstyle="-|>",
                mutation_scale=12,
                color=colour,
                linewidth=1.2,
                connectionstyle=f"arc3,rad={bend}",
                linestyle="--" if dashed else "-",
                shrinkA=0,
                shrinkB=0,
            )
        )


def diagram(height: float) -> Callable[[Callable[[Canvas], None]], Callable[[], None]]:
    """Make a function that shows a drawing, with its docstring as the text description."""

    def decorate(draw: Callable[[Canvas], None]) -> Callable[[], None]:
        def shown() -> None:
            description = " ".join((draw.__doc__ or "").split())
            show(
                lambda axes: draw(Canvas(axes, height)),
                description=description,
                height=0.071 * height + 0.1,
            )

        shown.__doc__ = draw.__doc__
        return shown

    return decorate
