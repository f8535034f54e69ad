"""Numbers in sentences."""


def counted(number: int, noun: str) -> str:
    """A `number` of a `noun`, such as "1 seed" or "20,000 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
