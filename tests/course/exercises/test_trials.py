"""Exercises whose answer is a whole program. nbval sees the lessons' own solutions pass."""

import pytest
from toys import SOURCES, run_cells

import ppo_lite as ppo
from ppo_lite.course import check, clinic
from ppo_lite.course.classroom.editions import solutions_edition
from ppo_lite.course.exercises import EXERCISES
from ppo_lite.course.exercises.lesson09 import examine
from ppo_lite.course.probes import PROBES, ProbeReport, run_probes

pytestmark = pytest.mark.slow

LESSON = solutions_edition(SOURCES[7])
CAPSTONE = next(cell.source for cell in LESSON.cells if cell.source.startswith("def my_ppo"))
RESET = "seen, rows = [current := torch.tensor(envs.reset()[0])], []; done_before[:] = False"


def check_capstone(old, new):
    assert old in CAPSTONE
    namespace = run_cells(LESSON, ["setup", "exercise"])
    exec(CAPSTONE.replace(old, new), namespace)
    return check("my_ppo", namespace["my_ppo"])


@pytest.mark.parametrize("name", ["my_ppo", "repair_a_and_b", "repair_c_and_d", "repair_e_and_f"])
def test_the_reference_passes_and_nonsense_gets_a_verdict(name):
    verdict = check(name, EXERCISES[name].solution)
    assert verdict.passed, verdict.message
    assert check(name, lambda *_: None).mistake == "wrong_form"
    assert check(name, lambda *_: 1 / 0).mistake == "exception"


@pytest.mark.parametrize(
    ("old", "new", "probe"),
    [
        ("valid_steps(terminated | truncated, done_before)", "rewards == rewards", "one reward"),
        ("critic(obs[i]).squeeze(-1)", "critic(obs[i])", "two states"),
        ("rewards * config.reward_scale", "rewards", "one reward"),
        ("seen, rows = [current], []", RESET, "carrying on"),
        ("done_before = (terminated | truncated)[-1]", "pass", "carrying on"),
        ("config.gamma,", "1.0,", "late reward"),
        ("next_values, terminated,", "next_values, terminated | truncated,", "time limit"),
        ("value_loss - surrogate", "value_loss + surrogate", "one choice"),
        ("old_log_prob[i]", "now.detach()", "restraint"),
    ],
)
def test_the_probes_find_a_fault_in_the_capstone(old, new, probe):
    verdict = check_capstone(old, new)
    assert verdict.mistake == f"probe: {probe}" and "Suspect" in verdict.message


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("optimizer.zero_grad()", "pass", "gradients cleared"),
        (
            "= advantages + values",
            "= ppo.normalize_advantages(advantages) + values",
            "formed before",
        ),
        ("*config.hidden_sizes", "64, 64", "hidden_sizes"),
        ("return actor, critic", "return critic, actor", "The order is"),
        ("return actor,", "return lambda obs: actor(obs).softmax(-1),", "must return logits"),
        ("return actor,", "return lambda obs: actor(obs).tolist(),", "must return a tensor"),
        ("torch.no_grad()", "torch.enable_grad()", "under torch.no_grad()"),
    ],
)
def test_a_slip_in_the_capstone_gets_advice_that_fits(old, new, advice):
    verdict = check_capstone(old, new)
    assert not verdict.passed and advice in verdict.message, verdict.message


def test_a_notebook_shows_the_table_and_folds_the_suspect():
    right = {p.name: {obs: sum(span) / 2 for obs, span in p.expected.items()} for p in PROBES}
    assert "<details>" not in ProbeReport(right)._repr_html_()
    report = ProbeReport(right | {"time limit": {1: 1.83}})
    table, folded = report._repr_html_().split("<details>")
    assert "FAIL time limit" in table and "Suspect" not in table
    assert "Suspect" in folded and "narrow" in folded


def test_the_probes_take_a_run():
    report = run_probes(lambda env, config: ppo.train(env, ppo.Clip(), config, seed=5), seed=5)
    assert not report.failed, report


@pytest.mark.parametrize(
    ("patient", "finding"),
    [
        ("A", "two states"),
        ("B", "time limit"),
        ("C", "ratio 1"),
        ("D", "ratio 1"),
        ("E", "restraint"),
        ("F", "certain"),
    ],
)
def test_a_patient_that_is_not_repaired_is_not_discharged(patient, finding):
    assert finding in examine(getattr(clinic, f"Patient{patient}"))[0]


def test_the_first_repair_can_be_checked_before_the_second():
    def unwritten():
        raise NotImplementedError

    assert "`pass`" in check("repair_a_and_b", unwritten).message
    repaired = EXERCISES["repair_a_and_b"].solution()[0]
    verdict = check("repair_a_and_b", lambda: (repaired, type("Mine", (clinic.PatientB,), {})))
    assert "RepairedA is healthy. Mine still fails" in verdict.message


def test_half_a_repair_is_not_enough():
    class StillOwnKL(clinic.PatientE):
        def look(self, rows):
            mb = super().look(rows)
            mb.old_log_prob = rows.old_log_prob
            return mb

    class NoBonus(clinic.PatientF):
        def actor_loss(self, mb):
            return -ppo.Clip()(mb)

    assert "KL of 0" in examine(StillOwnKL)[0] and "certain" in examine(NoBonus)[0]
