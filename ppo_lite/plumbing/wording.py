"""Numbers in sentences."""


def counted(number: int, noun: str) -> str:
    """Such as "1 seed" and "20,000 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
