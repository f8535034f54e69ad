"""Find the slip that explains a wrong answer, among an exercise's own and the common ones."""

from collections.abc import Collection, Sequence
from functools import cache

from .exercise import (
    Answer,
    CaseResult,
    Exercise,
    Exercises,
    Outcome,
    attempt,
    is_extreme,
    is_gradient,
    same_outcome,
)
from .slips import argument_mends, common_mends, helper_mends

Named = tuple[str, str]
"""A slip's name, and its advice."""


class Search:
    """Runs the answer, its mends and the known mistakes on the cases, each at most once."""

    def __init__(self, exercise: Exercise, answer: Answer, results: Sequence[CaseResult]) -> None:
        self.exercise, self.answer, self.results = exercise, answer, results
        self._attempt = cache(lambda answer, i: attempt(exercise, answer, results[i].case))
        # The failed cases come first, because they end most comparisons at once.
        self.every = sorted(range(len(results)), key=lambda i: not results[i].failed)
        self.ordinary = [i for i in self.every if not is_extreme(results[i].case)]
        facts = [pair for result in results for pair in result.reference.facts.items()]
        self.gradients = {key for key, _ in facts if is_gradient(key)}
        flowing = {key for key, value in facts if is_gradient(key) and value.any()}
        self.constants = self.gradients - flowing

    def wrong_helper(self, others: Exercises) -> Named | None:
        """Another exercise's function, if that is all that is wrong."""
        for mend in helper_mends(self.answer, others):
            if self._alike(mend.answer, self.exercise.solution, self.every):
                return mend.name, mend.advice
        return None

    def slip(self) -> Named | None:
        """A known mistake, or else a common slip, or else one of each. None unless it is sure."""
        for mistake in self.exercise.mistakes:
            if any(self._alike(self.answer, wrong, self.every) for wrong in mistake.answers):
                return mistake.name, mistake.advice
        if known := self._known(self.answer):
            return known
        if self._has_right_values(self.answer):
            return None
        mends = [*common_mends(self.answer), *argument_mends(self.answer, self.results[0].case)]
        for mend in mends:
            if self._has_right_values(mend.answer):
                return mend.name, mend.advice
        for mend in mends:
            if mend.combines and (known := self._known(mend.answer)):
                advice = f"Two things are wrong. {mend.advice} Apart from that: {known[1]}"
                return f"{mend.name} and {known[0]}", advice
        return None

    def is_right_on_paper(self) -> bool:
        """Whether there are ordinary cases, and the answer's values are right on them all."""
        return bool(self.ordinary) and self._has_right_values(self.answer)

    def _known(self, answer: Answer) -> Named | None:
        """The one mistake that shows on the ordinary cases just as `answer`'s fault does."""
        for ignored in (set(), self.constants):  # a forgotten detach does not hide another slip
            if self._alike(answer, self.exercise.solution, self.ordinary, ignored):
                return None
            alike = [
                (mistake.name, mistake.advice)
                for mistake in self.exercise.mistakes
                if any(self._alike(answer, one, self.ordinary, ignored) for one in mistake.answers)
            ]
            if len(alike) == 1:
                return alike[0]
        return None

    def _has_right_values(self, answer: Answer) -> bool:
        return self._alike(answer, self.exercise.solution, self.ordinary, self.gradients)

    def _alike(
        self, ours: Answer, theirs: Answer, cases: list[int], ignored: Collection[str] = ()
    ) -> bool:
        return all(same_outcome(self._run(ours, i), self._run(theirs, i), ignored) for i in cases)

    def _run(self, answer: Answer, case: int) -> Outcome:
        if answer is self.answer:
            return self.results[case].outcome
        if answer is self.exercise.solution:
            return self.results[case].reference
        return self._attempt(answer, case)
