"""Which global names a function uses."""

import dis
from collections.abc import Iterator
from types import CodeType

READS, WRITES = ("LOAD_GLOBAL", "LOAD_NAME"), ("STORE_GLOBAL",)


def global_names(code: CodeType, uses: tuple[str, ...] = READS) -> Iterator[str]:
    """The globals that `code` reads, or with `WRITES` assigns to, in its inner functions too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in uses)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant, uses)
