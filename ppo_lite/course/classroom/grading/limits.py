"""What a submission may use."""

from dataclasses import dataclass
from typing import NamedTuple

FILE_MEGABYTES = 50
CODE_CHARACTERS = 500_000
TRIAL_FACTOR = 12
"""A check that trains gets this many times the time of another."""
PATIENCE, MOST_STOPS = 3, 30
"""After so many stops, a statement gets a tenth of the time. After so many, a notebook ends."""


class Size(NamedTuple):
    megabytes: float
    files: int


ARCHIVE = Size(4000, 50_000)
"""Unpacked, with all the archives that it holds."""
INNER_ARCHIVE = Size(250, 5000)
ARCHIVE_DEPTH = 4
WORKSPACE = Size(100, 2000)
"""What is copied of the files around a notebook."""


@dataclass(frozen=True)
class Limits:
    """For one check or statement. It may compute for `seconds`, and sleep for as long again.

    Time spent queueing for a core counts as neither, so that a busy machine fails nobody.
    """

    seconds: float = 10
    megabytes: float = 1000
