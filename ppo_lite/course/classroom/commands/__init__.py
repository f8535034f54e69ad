"""The commands of `ppo-lite`. Each adds its own options, and imports its work only when run."""

from pathlib import Path

FOLDER = "ppo-course"


def path(text: str) -> Path:
    return Path(text).expanduser()  # Windows shells leave ~ as it is
