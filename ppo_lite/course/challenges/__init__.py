"""The judge of every challenge, by name. A challenge is extra, unless a teacher counts it."""

from importlib import import_module
from pkgutil import iter_modules

from ..checker.exercise import Judge

JUDGES: dict[str, Judge] = {
    name: judge
    for module in iter_modules(__path__)
    if module.name.startswith("lesson")
    for name, judge in import_module(f".{module.name}", __name__).JUDGES.items()
}
