"""Every exercise, by name. Spoilers: these files hold the solutions."""

from importlib import import_module
from pkgutil import iter_modules

from ..checker.exercise import Exercise, Trial

BY_LESSON: dict[str, dict[str, Exercise | Trial]] = {
    name.removeprefix("lesson"): import_module(f".{name}", __name__).EXERCISES
    for name in sorted(module.name for module in iter_modules(__path__))
    if name.startswith("lesson")
}
"""The exercises of each lesson, by its number, such as "05"."""

EXERCISES = {name: exercise for lesson in BY_LESSON.values() for name, exercise in lesson.items()}
