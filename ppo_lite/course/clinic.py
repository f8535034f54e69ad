"""Lesson 09's bug clinic: a healthy PPO, and patients that each have one fault."""

from .lessons.lesson09.environments import Pasture, PatientG
from .lessons.lesson09.listing import source
from .lessons.lesson09.patients import (
    PatientA,
    PatientB,
    PatientC,
    PatientD,
    PatientE,
    PatientF,
    PatientZero,
)
from .lessons.lesson09.program import Program

__all__ = [
    "Pasture",
    "PatientA",
    "PatientB",
    "PatientC",
    "PatientD",
    "PatientE",
    "PatientF",
    "PatientG",
    "PatientZero",
    "Program",
    "source",
]
