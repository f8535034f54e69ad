"""Where the lessons are: inside the package if it came from a wheel, and beside it if not."""

from pathlib import Path

from .editions import find_sources

_PACKAGED = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "notebooks"


def lesson_sources() -> dict[str, Path]:
    """The source of each lesson, by a name such as "05_clipped_surrogate"."""
    return {source.stem: source for source in find_sources(NOTEBOOKS)}
