"""Lesson 09: the bug clinic. Spoilers: this file names every patient's fault."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from torch import Tensor

from ..checker.exercise import Answer, Case, Exercise, Failure, Mistake, Trial, Unusable
from ..clinic import PatientA, PatientB, PatientC, PatientD, PatientE, PatientF, Program
from ..probes import CONFIG, ProbeEnv, run_probes
from .inputs import floats, numbers

Pair = tuple[type[Program], type[Program]]


def explained_variance(predictions: Tensor, targets: Tensor) -> Tensor:
    """`[B]` twice -> scalar."""
    return 1 - (targets - predictions).var() / targets.var()


def repair_a_and_b() -> Pair:
    return _restore(PatientA, "critic_loss"), _restore(PatientB, "advantages")


def repair_c_and_d() -> Pair:
    return _restore(PatientC, "make_policy"), _restore(PatientD, "iterate")


def repair_e_and_f() -> Pair:
    return _restore(PatientE, "look"), _restore(PatientF, "actor_loss")


def _restore(patient: type[Program], part: str) -> type[Program]:
    return type(f"Repaired{patient.__name__[-1]}", (patient,), {part: getattr(Program, part)})


def examine(program: type[Program]) -> tuple[str, str] | None:
    """What is still wrong with a program, and the evidence. None if it is healthy."""
    report = run_probes(program.train)
    if report.failed:
        return f'fails the probe "{report.failed[0]}"', repr(report)

    # Action 1 pays, but so large an entropy bonus must keep the policy near uniform.
    config = replace(
        CONFIG,
        normalize_observations=True,
        normalize_advantages=False,
        reward_scale=1.0,
        entropy_coef=20.0,
    )
    run = program.train(lambda: ProbeEnv((-1, 0.2, 1), lambda s, a, t: (s, a, True, False)), config)
    error, entropy = run.history["first_ratio_error"].max(), run.history["entropy"][-1]
    if not error < 1e-5:
        return "does not start its updates at ratio 1", f"The first ratio is off by {error:.2g}."
    if not entropy > 0.6:
        return "grows certain when it should be paid not to", (
            f"We set entropy_coef to {config.entropy_coef:g}, which should hold the entropy at "
            f"0.69. It ends at {entropy:.2f}. The bonus is missing, or has the wrong sign."
        )
    if not run.history["kl"].max() > 1e-6:
        return "measures a KL of 0 while it learns", "What does it take for the old policy?"
    if run.agent.policy.normalizer is None or run.agent.policy.normalizer.count == 0:
        return "never updates its normaliser", "It must still learn from every batch."
    return None


def _judge(patients: Pair, answer: Answer) -> Failure | None:
    try:
        repaired = answer()
    except NotImplementedError:
        return Failure(
            "not_written",
            "Replace the line `raise NotImplementedError` in both classes, run that cell, and then "
            "run this one again. To check the first class on its own, put `pass` in the second.",
            "",
        )
    if not (
        isinstance(repaired, tuple | list)
        and len(repaired) == 2
        and all(isinstance(r, type) and issubclass(r, p) for r, p in zip(repaired, patients))
    ):
        names = " and of ".join(patient.__name__ for patient in patients)
        raise Unusable(f"The return statement should give two classes: subclasses of {names}.")
    progress = ""
    for patient, program in zip(patients, repaired):
        if finding := examine(program):
            advice = f"{progress}{program.__name__} still {finding[0]}."
            return Failure(f"{patient.__name__} not repaired", advice, finding[1])
        progress = f"{program.__name__} is healthy. "
    return None


def _variance_cases() -> Iterator[Case]:
    yield {"predictions": floats([1, 2]), "targets": floats([0, 4])}
    yield {"predictions": floats([11, 12, 16]), "targets": floats([1, 2, 6])}
    for size in (3, 20):
        yield {"predictions": numbers(size), "targets": numbers(size)}


HEALTHY = "Both pass every probe, start at ratio 1, and keep their entropy."
EXERCISES: dict[str, Exercise | Trial] = {
    "explained_variance": Exercise(
        explained_variance,
        _variance_cases,
        [
            Mistake(
                "unexplained",
                "This is the share that is left unexplained.",
                lambda predictions, targets: 1 - explained_variance(predictions, targets),
            ),
            Mistake(
                "arguments_swapped",
                "The errors are compared with the predictions' variance, not with the targets'.",
                lambda predictions, targets: explained_variance(targets, predictions),
            ),
            Mistake(
                "mean_squared_error",
                "This uses the mean squared error. The errors' variance ignores a constant offset.",
                lambda p, targets: 1 - (targets - p).square().mean() / targets.var(correction=0),
            ),
        ],
    ),
    "repair_a_and_b": Trial(repair_a_and_b, partial(_judge, (PatientA, PatientB)), HEALTHY),
    "repair_c_and_d": Trial(repair_c_and_d, partial(_judge, (PatientC, PatientD)), HEALTHY),
    "repair_e_and_f": Trial(repair_e_and_f, partial(_judge, (PatientE, PatientF)), HEALTHY),
}
