"""Where the lessons are: inside the package if it came from a wheel, and beside it if not."""

from pathlib import Path

from ..lessons import BY_LESSON
from .editions import find_sources

_PACKAGED = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "notebooks"


def lesson_sources() -> dict[str, Path]:
    """The source of each lesson, by a name such as "05_clipped_surrogate"."""
    return {source.stem: source for source in find_sources(NOTEBOOKS)}


def lesson_exercises() -> dict[str, list[str]]:
    """The names of each lesson's exercises."""
    return {lesson: list(BY_LESSON[lesson[:2]]) for lesson in lesson_sources()}
