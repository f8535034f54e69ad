"""A repair passes if it does what the healthy program does, however it is written."""

import inspect
import re
import textwrap

import pytest
from toys import SOURCES, run_cells

from ppo_lite.course import check, cliff_env, clinic
from ppo_lite.course.classroom.editions import solutions_edition
from ppo_lite.course.lessons import EXERCISES
from ppo_lite.course.lessons.lesson09.examination import examine

PARTS = "critic_loss", "advantages", "make_policy", "iterate", "look", "actor_loss"
FAULTY = dict(zip("ABCDEF", PARTS))
MASKED = "gamma * goes_on * next"
UNMASKED = "gamma * ~terminated[t] * next"
BONUS = "+ self.config.entropy_coef * mb.entropy.mean()"
TOO_EARLY = "self.observe(batch)\n            return self.update(batch)"


@pytest.fixture(scope="module")
def lesson():
    return run_cells(solutions_edition(SOURCES[9]), ["setup"])


def pasted(lesson, letter, *edits):
    """The repair that a student gets by pasting the listed method over the stub, and editing it."""
    listing = clinic.source(getattr(clinic, f"Patient{letter}")).data
    method = re.search(rf"def {FAULTY[letter]}\(.*?(?=\n *def \w+\(\s*self|\Z)", listing, re.S)[0]
    for old, new in zip(edits[::2], edits[1::2]):
        assert old in method
        method = method.replace(old, new)
    namespace = dict(lesson)
    stub = f"def repair():\n    class Mine(Patient{letter}):\n        {method}\n    return Mine"
    exec(stub, namespace)
    return namespace["repair"]()


def test_a_listing_is_the_whole_class():
    listing = clinic.source(clinic.Program).data
    assert textwrap.dedent(listing) == inspect.getsource(clinic.Program)


def test_a_folded_listing_holds_the_same_code_and_starts_closed():
    plain, folded = clinic.source(clinic.PatientA), clinic.source(clinic.PatientA, folded=True)
    assert folded.data == plain.data and "<details" not in plain._repr_html_()
    assert folded._repr_html_().startswith("<details><summary>")
    assert folded._repr_html_().endswith(f"</summary>{plain._repr_html_()}</details>")


def test_patient_g_pays_more_for_a_zigzag_than_for_the_best_walk():
    def earned(env, actions):
        env.reset(seed=0)
        return sum(env.step(action)[1] for action in actions)

    best, zigzag = [2] * 3 + [1] * 7, [2] * 3 + [0, 2] * 3 + [1]
    assert [earned(cliff_env(), walk) for walk in (best, zigzag)] == [24, 21]
    assert [earned(clinic.PatientG(), walk) for walk in (best, zigzag)] == [36, 45]
    assert earned(clinic.PatientG(0.5), best) > earned(clinic.PatientG(0.5), zigzag)


@pytest.mark.parametrize(
    ("letter", "edits"),
    [
        ("A", (".unsqueeze(-1)", "")),
        ("A", ("mb.returns", "mb.returns[:, None]")),
        ("A", (".unsqueeze(-1)", "", "0.5 * ", "")),
        ("B", (MASKED, UNMASKED)),
        ("C", (".train()", "")),
        ("C", ("0.1", "0.0")),
        ("C", (".train()", "", "0.01", "1.0")),
        ("C", (".train()", "", "*self.config.hidden_sizes", "64, 64")),
        ("C", (".train()", "", "*self.config.hidden_sizes", "256", "0.01", "0.5")),
        ("C", (".train()", "", "*self.config.hidden_sizes", "32, 4, 32")),
        ("C", (".insert(2, nn.Dropout(0.1))", "")),
        ("C", ("def actor", "torch.rand(3)\n            def actor", ".train()", ".eval()")),
        ("D", (TOO_EARLY, "log = self.update(batch); self.observe(batch); return log")),
        ("E", ("self.policy(rows.obs)", "rows.old_params")),
        ("F", ("loss +", "loss -")),
        ("F", (BONUS, "- self.config.entropy_coef * mb.entropy.sum() / len(mb.obs)")),
    ],
)
def test_a_right_repair_of_a_pasted_method_passes(lesson, letter, edits):
    assert examine(pasted(lesson, letter, *edits)) is None


@pytest.mark.parametrize(
    ("letter", "edits", "finding"),
    [
        ("A", (), "critic's gradients"),
        ("A", (".unsqueeze(-1)", "", ".mean()", ".sum()"), "critic's gradients"),
        ("A", (".unsqueeze(-1)", "", ".square()", ".abs()"), "critic's gradients"),
        ("A", (".unsqueeze(-1)", "", "0.5 * ", "5 * "), "10 times what they should be"),
        ("B", (), "value targets"),
        ("B", (MASKED, UNMASKED, "gamma * lam", "gamma * 0.95"), "value targets"),
        ("B", (MASKED, UNMASKED, "| truncated[t]", ""), "value targets"),
        ("B", (MASKED, "gamma * (goes_on | truncated[t]) * next"), "value targets"),
        ("C", (), "ratio 1"),
        ("C", ("*self.config.hidden_sizes", "64, 64"), "ratio 1"),
        ("C", (".train()", "", "0.01", "100.0"), "initial weights"),
        ("C", (".train()", "", "nn.Dropout(0.1)", "nn.LayerNorm(7)"), "ppo.mlp"),
        ("C", (".insert(2, nn.Dropout(0.1))", ".append(nn.Softmax(-1))"), "differ from"),
        ("C", ("Dropout(0.1)", "Dropout(1.0)"), "differ from"),
        ("D", (), "ratio 1"),
        ("D", ("self.observe(batch)", "pass"), "normaliser"),
        ("E", (), "KL of 0"),
        ("E", ("return mb", "mb.old_log_prob = rows.old_log_prob; return mb"), "KL of 0"),
        ("E", ("return mb", "mb.old_params = rows.old_params; return mb"), "actor's gradients"),
        ("F", (), "look at the entropy's term"),
        ("F", ("loss +", "loss -", ".mean()", ".sum()"), "look at the entropy's term"),
        ("F", (BONUS, "- 0.01 * mb.entropy.mean()"), "stay the same when we change"),
        ("F", (BONUS, ""), "stay the same when we change"),
        ("F", ("loss +", "loss -", "0.2", "0.21"), "each term of that loss"),
    ],
)
def test_a_fault_that_is_left_or_swapped_for_another_is_found(lesson, letter, edits, finding):
    assert finding in " ".join(examine(pasted(lesson, letter, *edits)))


def test_the_first_repair_can_be_checked_before_the_second():
    def unwritten():
        raise NotImplementedError

    assert "`pass`" in check("repair_a_and_b", unwritten).message
    repaired = EXERCISES["repair_a_and_b"].solution()[0]
    verdict = check("repair_a_and_b", lambda: (repaired, type("Mine", (clinic.PatientB,), {})))
    assert "RepairedA is healthy. Mine is not healthy yet" in verdict.message
