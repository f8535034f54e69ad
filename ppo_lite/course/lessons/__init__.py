"""A folder for each lesson, which is found by its name. Spoilers: they hold the solutions."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType

from ..checker.exercise import Exercise, Judge, Trial


def modules_named(name: str) -> dict[str, ModuleType]:
    """That module of every lesson that has one, by the lesson's number, such as "05"."""
    folders = sorted(each.name for each in iter_modules(__path__) if each.ispkg)
    return {
        folder.removeprefix("lesson"): import_module(f".{folder}.{name}", __name__)
        for folder in folders
        if find_spec(f".{folder}.{name}", __name__)
    }


BY_LESSON: dict[str, dict[str, Exercise | Trial]] = {
    number: module.EXERCISES for number, module in modules_named("exercises").items()
}
"""The exercises of each lesson, by its number."""

EXERCISES = {name: exercise for lesson in BY_LESSON.values() for name, exercise in lesson.items()}

JUDGES: dict[str, Judge] = {
    name: judge
    for module in modules_named("challenge").values()
    for name, judge in module.JUDGES.items()
}
"""The judge of every challenge, by name. A challenge is extra, unless a teacher counts it."""
