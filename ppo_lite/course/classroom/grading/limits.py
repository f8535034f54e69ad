"""What a submission may use."""

from dataclasses import dataclass

FILE_MEGABYTES = 50
CODE_CHARACTERS = 500_000
TRIAL_FACTOR = 12
"""A check that trains gets this many times the time of another."""


@dataclass(frozen=True)
class Limits:
    """For one exercise. It may compute for `seconds`, and sleep or block for as long again.

    Time spent queueing for a core counts as neither, so that a busy machine fails nobody.
    """

    seconds: float = 10
    megabytes: float = 1000
