"""What every challenge does with a bad answer, whatever its judge."""

import pytest
import torch

from ppo_lite.course import challenge
from ppo_lite.course.lessons import JUDGES


def raises(*_, **__):
    raise KeyError("my own slip")


def exits(*_, **__):
    raise SystemExit


@pytest.mark.parametrize("name", JUDGES)
def test_an_answer_that_is_missing_broken_or_empty_gets_a_verdict(name):
    assert challenge(name).mistake == "not_written"
    assert challenge(name, 3).mistake == "not_a_function"
    assert "my own slip" in challenge(name, raises).message
    assert not challenge(name, exits) and not challenge(name, lambda *_, **__: None)


def test_a_judge_is_repeatable_and_leaves_the_notebooks_random_numbers_alone(monkeypatch):
    monkeypatch.setitem(JUDGES, "dice", lambda answer: str(answer()))
    before = torch.get_rng_state()
    first, second = (challenge("dice", lambda: torch.rand(3)) for _ in range(2))
    assert first and first == second and torch.equal(before, torch.get_rng_state())


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="no challenge 'gae'"):
        challenge("gae")
