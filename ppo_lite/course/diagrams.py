"""Every lesson's diagrams. Each function shows one, or, if it takes data, returns a panel."""

from .lessons import modules_named

_DIAGRAMS = {
    name: getattr(module, name)
    for module in modules_named("diagrams").values()
    for name in module.__all__
}
globals().update(_DIAGRAMS)
__all__ = sorted(_DIAGRAMS)
