"""A folder for each lesson. Spoilers: these files hold the solutions."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from ..checker.exercise import Exercise, Judge, Trial

_FOLDERS = sorted(each.name for each in iter_modules(__path__) if each.name.startswith("lesson"))

BY_LESSON: dict[str, dict[str, Exercise | Trial]] = {
    folder.removeprefix("lesson"): import_module(f".{folder}.exercises", __name__).EXERCISES
    for folder in _FOLDERS
}
"""The exercises of each lesson, by its number, such as "05"."""

EXERCISES = {name: exercise for lesson in BY_LESSON.values() for name, exercise in lesson.items()}

JUDGES: dict[str, Judge] = {
    name: judge
    for folder in _FOLDERS
    if find_spec(f".{folder}.challenge", __name__)
    for name, judge in import_module(f".{folder}.challenge", __name__).JUDGES.items()
}
"""The judge of every challenge, by name. A challenge is extra, unless a teacher counts it."""
