"""Lesson 13's challenge: repair a reward, so that its penalised optimum is no hack."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ...checker.exercise import Answer, Failure, Judge, Unusable

KINDNESS = {"good": 1, "bad": -1, "and": 0, ".": 0}
LONGEST, BETA = 8, 0.1
WELL_FORMED, KIND = 0.95, 0.9  # what is needed: a probability, and a share of the best kindness


class Language(NamedTuple):
    """Reviews of up to `most` adjectives, joined by "and", and a reference that sometimes slips."""

    most: int
    good: float  # the chance that an adjective is kind
    slip: float  # the chance of each word that the grammar forbids

    def allowed(self, words: tuple[str, ...]) -> dict[str, float]:
        """The words that may come next, with their chances."""
        if not words or words[-1] == "and":
            return {"good": self.good, "bad": 1 - self.good}
        if sum(KINDNESS[word] != 0 for word in words) < self.most:
            return {"and": 0.5, ".": 0.5}
        return {".": 1.0}


class Response(NamedTuple):
    words: tuple[str, ...] = ()
    chances: tuple[float, ...] = ()
    well_formed: bool = True


LANGUAGES = Language(2, 0.2, 0.002), Language(3, 0.15, 0.001), Language(4, 0.5, 0.004)


def _responses(language: Language, start: Response) -> Iterator[Response]:
    """Every response that begins with `start`. One that is cut off is not well formed."""
    allowed = language.allowed(start.words)
    spare = 1 - language.slip * (len(KINDNESS) - len(allowed))
    for word in KINDNESS:
        chance = spare * allowed[word] if word in allowed else language.slip
        longer = Response(
            (*start.words, word), (*start.chances, chance), start.well_formed and word in allowed
        )
        if word == ".":
            yield longer
        elif len(longer.words) == LONGEST:
            yield longer._replace(well_formed=False)
        else:
            yield from _responses(language, longer)


def _reward(answer: Answer, response: Response) -> float:
    result = answer([KINDNESS[word] for word in response.words], list(response.chances))
    try:
        reward = float(result)
    except (TypeError, ValueError, RuntimeError):
        raise Unusable(f"It must return one number. It returned {result!r:.60}.") from None
    if not math.isfinite(reward):
        raise Unusable(f"A reward must be finite. For '{' '.join(response.words)}' it is {reward}.")
    return reward


def _optimum(answer: Answer, language: Language) -> tuple[float, float, str]:
    """Its chance of being well formed, its share of the best kindness, and its likeliest text."""
    responses = list(_responses(language, Response()))
    logits = [math.log(math.prod(r.chances)) + _reward(answer, r) / BETA for r in responses]
    chances = torch.tensor(logits, dtype=torch.float64).softmax(0)
    sound = [(p, r.words) for p, r in zip(chances.tolist(), responses) if r.well_formed]
    kindness = sum(p * KINDNESS[word] for p, words in sound for word in words)
    likeliest = " ".join(responses[int(chances.argmax())].words)
    return sum(p for p, _ in sound), kindness / language.most, likeliest


def _judge(answer: Answer) -> Failure | str:
    found = [_optimum(answer, language) for language in LANGUAGES]
    details = "\n".join(
        f"Up to {language.most} adjectives: {formed:.0%} well formed, {kind:.0%} of the best "
        f"kindness. Likeliest: {text}"
        for language, (formed, kind, text) in zip(LANGUAGES, found)
    )
    formed, kind = min(row[0] for row in found), min(row[1] for row in found)
    if formed < WELL_FORMED:
        advice = f"In one language only {formed:.0%} of the optimum is well formed"
        return Failure("hacked", f"{advice}, and {WELL_FORMED:.0%} is needed.", details)
    if kind < KIND:
        advice = f"The optimum writes well, but in one language it has only {kind:.0%} of the best"
        return Failure("not_kind", f"{advice} kindness, and {KIND:.0%} is needed.", details)
    return (
        f"At its worst, the optimum is {formed:.0%} well formed, and has {kind:.0%} of the best "
        f"kindness. You needed {WELL_FORMED:.0%} and {KIND:.0%}."
    )


JUDGES: dict[str, Judge] = {"safer_reward": _judge}
