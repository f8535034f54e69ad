# %% [markdown]
r"""
# 09 · Bug clinic

A broken PPO rarely crashes. It learns a little less, or later, or for the wrong reason, and you cannot tell that from an unlucky seed or a hard task. This lesson teaches you to read other instruments than the return, and then hands you six broken programs.

**After this lesson you can**

- say what each diagnostic should look like, and what it means when it does not;
- narrow a fault down with probe environments;
- find and repair six common bugs.

*About 75 minutes. Builds on lessons 02 and 05 to 08.*
"""

# %% tags=["setup"]
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn  # noqa: F401 (the listings use these, and you will copy from them)

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, check, explore, plots, prepare, show, slider, tally, use
from ppo_lite.course.clinic import (
    PatientA,
    PatientB,
    PatientC,
    PatientD,
    PatientE,
    PatientF,
    Program,
    source,
)
from ppo_lite.course.probes import run_probes

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Is the critic any good?

The obvious gauge is the critic's loss, and it is a poor one. It depends on the units of reward, and it can *rise* while the agent improves, because returns grow and vary more. (The actor's "loss" means even less, as lesson 01 showed.) A better question is what share of the targets' variation the critic predicts. That is its **explained variance**:

$$
\text{EV} = 1 - \frac{\mathrm{Var}(\text{target} - \text{prediction})}{\mathrm{Var}(\text{target})} .
$$

### Exercise 1: `explained_variance`

*Difficulty ●○○ · about 3 minutes*

Write it. You may assume that the targets are not all equal.

<details><summary>Hint</summary>

Either kind of variance will do, as long as you use the same one twice.

</details>
"""


# %% tags=["exercise"]
def explained_variance(predictions, targets):
    """Two [B] tensors -> a single number."""
    ### BEGIN SOLUTION
    return 1 - (targets - predictions).var() / targets.var()
    ### END SOLUTION


# %% tags=["check"]
check("explained_variance")

# %% [markdown]
r"""
In the widget, a critic predicts `slope × target + offset`, plus noise.

**Predict.** A critic predicts every target too high by the same amount. What is its explained variance?

? Exactly 1, as if it were perfect :: Yes. Its errors do not vary, so their variance is 0. Set the slope to 1 and the noise to 0, and move the offset.
? Lower, the larger the amount :: That would be so with the mean squared error. But a variance ignores a constant. Set the slope to 1 and the noise to 0, and move the offset.
? 0, since no prediction is right :: A critic that ignores the state gets 0. This one follows every change in the target, and gets 1.
"""

# %% tags=["widget", "drawing"]
# Draws a critic's predictions against their targets, under three sliders.
my_ev = use("explained_variance")

torch.manual_seed(SEED)
targets, errors = torch.randn(60).sort().values, torch.randn(60)


def draw_critic(slope, offset, noise):
    predictions = slope * targets + offset + noise * errors
    title = f"Explained variance {float(my_ev(predictions, targets)):.2f}"
    return plots.predictions(targets, predictions, title=title)


explore(
    draw_critic,
    "A critic's predictions against their targets, beside the exact ones.",
    slope=slider("slope", [-1, 0, 0.5, 1], start=0.5),
    offset=slider("offset", [0, 1, 2], start=0),
    noise=slider("noise", [0, 0.2, 0.5, 1.5], start=0.2),
)

# %% tags=["claim"]
# Claim: a constant gets 0, noise gets less, and an offset is invisible.
assert abs(my_ev(0 * targets + 2, targets)) < 1e-5 and my_ev(1.5 * errors, targets) < 0
assert my_ev(targets + 2, targets) > 0.9999

# %% [markdown]
r"""
::: result
It is exactly 1. A constant error is invisible, so the offset moves the dots and leaves the number alone.
:::

Now set the slope to 0, for a critic that ignores the state. Without noise it gets 0, and with noise it can fall below that. So 0 means no better than a constant, and 1 is the most that a critic can get. But remember that GAE's targets contain the critic's own predictions, so a value near 1 shows that the critic agrees with itself, and not that it is right.

## 2. A healthy run

All our patients are variations on one short program. Read it first: it is the loop of lesson 07, cut into methods, with the entropy bonus of lesson 05, and the normaliser and two optimisers of lesson 08.
"""

# %%
source(Program)

# %% [markdown]
r"""
| In the listing | Meaning |
|---|---|
| `ppo.Policy(...)` | actor, critic and normaliser; unlike most modules, it starts in `eval()` mode |
| `minibatches(batch, config)` | all minibatches of all $K$ epochs |
| `mb = look(rows)` | those rows, and what the live policy makes of them |
| `mb.values`, `mb.returns`, `mb.log_prob`, `mb.ratio`, `mb.entropy` | one number per sample, shape `[M]` |
| `mb.old_params` | the logits that were stored when acting; the KL is measured against them |
| `part.step(1)` | clip one network's gradient, step at the full learning rate, and clear the gradient |
| `diagnostics` | the numbers for the dashboard |

We will run it and all six patients on CartPole, with these settings.
"""

# %%
seeds = 8
config = replace(
    SHORT_RUN,  # lesson 03's settings: 20,000 steps, in batches of 1,024, with 8 epochs
    learning_rate=0.005,
    normalize_observations=True,
    entropy_coef=0.1,  # exaggerated, as in lesson 05, so that its effect shows in a short run
)
patients = dict(zip("ABCDEF", (PatientA, PatientB, PatientC, PatientD, PatientE, PatientF)))
everyone = {"healthy": Program} | patients


def trainers_of(programs):
    return {name: partial(each.train, "CartPole-v1", config) for name, each in programs.items()}


# %% [markdown]
r"""
That takes about a minute. Then `plots.dashboard` draws the diagnostics of one healthy run. It works for any run from `ppo.train`, too.

**Predict.** Which of these should stay flat throughout a healthy run, to within rounding?

? The KL of each update :: No. It depends on the batch, and nothing in the clip holds it at one value.
? The entropy :: No. It falls as the policy makes up its mind, even with a bonus.
? The first ratio's error :: Yes. Before an update's first step, the policy is still the one that acted, so the ratio is 1.
"""

# %% tags=["varies"]
ward = ppo.compare_trainers("CartPole-v1", trainers_of(everyone), seeds, SEED)
healthy = ward.runs["healthy"][0]
plots.dashboard(healthy, title="The healthy program")

# %% [markdown]
r"""
::: result
Only the first ratio's error is flat. It stays at 0, or as near to 0 as rounding allows.
:::

Here is how to read the panels. The return needs some care. An episode counts only when it ends, so a good run's curve lags behind its policy, or stops early. The final returns in section 3 score the final policy on fresh episodes, and can differ from the curve's end.

| Panel | In this healthy run | If not, suspect |
|---|---|---|
| return | rises, unevenly; the line skips rollouts in which no episode ended | anything at all |
| KL | around 0.01 | Far higher: too high a learning rate, too many epochs, or no clip. Exactly 0: the old policy is not old, or the actor is not being trained. |
| clip fraction | below a half | Far higher: as for the KL. 0 with a KL above 0: just small steps. |
| first ratio's error | below $10^{-5}$ | What trains is not what acted. |
| entropy | falls from $\log 2 = 0.69$, and levels off | A dive: steps too long, or the bonus has the wrong sign. No fall: no signal, or too large a bonus. |
| explained variance | mostly well above 0 | Stuck at 0: the critic ignores the state. |
| gradient norms | finite, and not 0 | 0: a gradient is cut. Huge: unscaled rewards or observations. |

These are rules of thumb, except for the first ratio, which is a law.

On a real task nobody knows the right numbers. On lesson 07's probes we do. `run_probes` takes any trainer, including your own `my_ppo`.
"""

# %% tags=["varies"]
report = run_probes(Program.train, SEED)
report


# %% tags=["claim"]
# Claim: the table above.
def typical(name, key, first=0, last=None):
    return ppo.iqm(ward.curves(name, key)[1][:, first:last].mean(1)).iqm


assert not report.failed and typical("healthy", "first_ratio_error") < 1e-5
assert 0.003 < typical("healthy", "kl") < 0.03 and 0 < typical("healthy", "clip_fraction") < 0.5
assert typical("healthy", "explained_variance") > 0.25 and typical("healthy", "entropy", -5) > 0.45

# %% [markdown]
r"""
## 3. The patients

Each patient rewrites two of the program's methods. One rewrite is harmless, and the other is a bug.

**Predict.** Can you tell every patient from the healthy program by its final returns?

? Yes, each bug clearly costs return :: Several patients have intervals that overlap the healthy program's. CartPole is easy enough to be learned in spite of a bug.
? No, several look healthy :: That is right. Their intervals overlap the healthy program's, although each of them has a real bug.
"""

# %% tags=["varies", "drawing"]
# Draws the final returns of every program.
from ppo_lite.course import counted

show(
    plots.scores(ward.scores, baseline="healthy"),
    description="The final returns of the healthy program and of "
    f"{counted(len(ward.scores) - 1, 'patient')}, with {counted(len(ward.seeds), 'seed')} each. "
    "The dashed line is the healthy IQM.",
    height=4,
)

# %% tags=["claim"]
# Claim: at least two patients look healthy by their returns.
summary = ward.summary()
assert sum(summary[name].high >= summary["healthy"].low for name in patients) >= 2

# %% [markdown]
r"""
::: result
Several of them have intervals that overlap the healthy program's, and a broken one can even come out on top. Seeds differ widely too, so a single run would tell you even less. **"It learns" is no evidence that it is right.**
:::

For each patient, read the dashboard, where the healthy run is grey, and the probes. *Write down a diagnosis.* Only then unfold what the probes suspect, and read the code.
"""


# %%
reports = {}


def examine(name):
    plots.dashboard(ward.runs[name][0], reference=healthy, title=f"Patient {name}")
    reports[name] = run_probes(patients[name].train, SEED)
    return reports[name]


# %% [markdown]
r"""
### Patients A and B
"""

# %% tags=["varies"]
examine("A")

# %%
source(PatientA)

# %% tags=["varies"]
examine("B")

# %%
source(PatientB)

# %% [markdown]
r"""
### Exercise 2: `repair_a_and_b`

*Difficulty ●●○ · about 15 minutes*

Each class needs a mended copy of its patient's one faulty method. In the listing above, select that method from the word `def` to its end, and copy it. In the cell below, select just the words `raise NotImplementedError`, and paste over them. The indentation then fits. Now change as little as you can.

The check gives your repair and the healthy program the same weights and the same data, and compares their numbers and gradients over a few tiny updates. So a repair that swaps the fault for another one does not pass. To try A on its own, put `pass` in B.

<details><summary>Hint for A</summary>

Which network do the dashboard and the first failed probe both point to? Write down the shape of every tensor in its loss.

</details>
<details><summary>Hint for B</summary>

One mask is doing two jobs.

</details>
"""


# %% tags=["exercise"]
def repair_a_and_b():
    class RepairedA(PatientA):
        ### BEGIN SOLUTION
        def critic_loss(self, mb):
            return 0.5 * (mb.values - mb.returns).square().mean()

        ### END SOLUTION

    class RepairedB(PatientB):
        ### BEGIN SOLUTION
        def advantages(self, rewards, values, next_values, terminated, truncated, gamma, lam):
            result, later = torch.zeros_like(rewards), torch.zeros_like(rewards[0])
            for t in reversed(range(len(rewards))):
                goes_on = ~(terminated[t] | truncated[t])
                delta = rewards[t] + gamma * ~terminated[t] * next_values[t] - values[t]
                result[t] = later = delta + gamma * lam * goes_on * later
            return result

        ### END SOLUTION

    return RepairedA, RepairedB


# %% tags=["check"]
check("repair_a_and_b")

# %% [markdown]
r"""
<details><summary>Case notes for A and B, for afterwards</summary>

**A** subtracts `[M]` from `[M, 1]`, so every prediction is compared with every target, and the best that the critic can do is their mean. Its explained variance sinks towards 0, and it cannot tell "two states" apart. Its `actor_loss` is right: the larger of two negated terms is minus the smaller.

**B** treats a time limit as a termination. Its dashboard is normal, because episodes reach the limit only once the agent is good. Only the "time limit" probe sees it. Its `critic_loss` is right: both sides are `[M, 1]`.

</details>

### Patients C and D
"""

# %% tags=["varies"]
examine("C")

# %%
source(PatientC)

# %% tags=["varies"]
examine("D")

# %%
source(PatientD)

# %% [markdown]
r"""
### Exercise 3: `repair_c_and_d`

*Difficulty ●●○ · about 15 minutes*

The same again. These two share a symptom, for different reasons.

<details><summary>Hint for C</summary>

Call its policy twice on the same observations. Would you get the same logits?

</details>
<details><summary>Hint for D</summary>

What changes between acting and the first optimiser step, although no weight does?

</details>
"""


# %% tags=["exercise"]
def repair_c_and_d():
    class RepairedC(PatientC):
        ### BEGIN SOLUTION
        def make_policy(self):
            return super().make_policy().eval()

        ### END SOLUTION

    class RepairedD(PatientD):
        ### BEGIN SOLUTION
        def iterate(self):
            batch = self.gather()
            log = self.update(batch)
            self.observe(batch)
            return log

        ### END SOLUTION

    return RepairedC, RepairedD


# %% tags=["check"]
check("repair_c_and_d")

# %% [markdown]
r"""
<details><summary>Case notes for C and D, for afterwards</summary>

**C** switches dropout on with `.train()`, so each call is a different function, and ratios are clipped because of noise. The error is small while the policy is still near uniform, and then grows. Its `look` is right: it works from the *stored* logits.

**D** updates its observation normaliser between acting and training. The error lasts for as long as the statistics move. The probes miss it, because they run without a normaliser. D's `actor_loss` is the clip in disguise. Lesson 05's objective is $\min(\rho \hat A, 1.2 \hat A)$ for a positive advantage and $\min(\rho \hat A, 0.8 \hat A)$ for a negative one, and `limit` is that second term in both cases.

The probes pass both patients. The first ratio catches both at once.

</details>

### Patients E and F
"""

# %% tags=["varies"]
examine("E")

# %%
source(PatientE)

# %% tags=["varies"]
examine("F")

# %%
source(PatientF)

# %% [markdown]
r"""
### Exercise 4: `repair_e_and_f`

*Difficulty ●●○ · about 12 minutes*

The last two.

<details><summary>Hint for E</summary>

Can a policy whose return changes so much really have a KL of 0?

</details>
<details><summary>Hint for F</summary>

Is its `actor_loss` being minimised or maximised? Ask that of each term.

</details>
"""


# %% tags=["exercise"]
def repair_e_and_f():
    class RepairedE(PatientE):
        ### BEGIN SOLUTION
        def look(self, rows):
            return ppo.Minibatch(self.policy, rows)

        ### END SOLUTION

    class RepairedF(PatientF):
        ### BEGIN SOLUTION
        def actor_loss(self, mb):
            loss = -ppo.clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, 0.2)
            return loss - self.config.entropy_coef * mb.entropy.mean()

        ### END SOLUTION

    return RepairedE, RepairedF


# %% tags=["check"]
check("repair_e_and_f")

# %% [markdown]
r"""
<details><summary>Case notes for E and F, for afterwards</summary>

**E** recomputes the old policy from the live network, the bug of lesson 06. Its KL and clip fraction are exactly 0, because it measures them against itself, and it fails "restraint". With no clip to hold it back, it also loses entropy. Its `critic_loss` is right: `errors @ errors` is the sum of squares.

**F** adds the entropy to a *loss*, and so is paid to become certain. Its entropy dives. No probe sees it, since they use no bonus, and on a task that needs little exploration the return may not show it either. Its `advantages` looks like B's bug, and is right: it first adds the bootstrap, $\gamma$ times the next value, to the reward of each truncated step.

</details>
"""

# %% tags=["claim"]
# Claim: every patient has the symptoms of its case notes.
assert reports["A"].failed[0] == "two states" and abs(typical("A", "explained_variance", -8)) < 0.25
assert reports["B"].failed == ["time limit"] and typical("B", "explained_variance") > 0.25
assert not (reports["C"].failed or reports["D"].failed or reports["F"].failed)
assert typical("C", "first_ratio_error", -5) > 10 * typical("C", "first_ratio_error", 0, 1) > 1e-4
assert typical("D", "first_ratio_error", -5) > 1e-3
assert (
    "restraint" in reports["E"].failed and typical("E", "kl") == typical("E", "clip_fraction") == 0
)
assert typical("E", "entropy", -5) < typical("healthy", "entropy", -5)
assert typical("F", "entropy", -5) < 0.6 * typical("healthy", "entropy", -5)

# %% [markdown]
r"""
## 4. Discharge

We train your six repairs with the healthy run's seed and settings, and average four diagnostics over each run. Where a pair of repairs does not pass its check yet, ours stand in for it.
"""


# %% tags=["drawing"]
# Defines print_signs, which prints a row of mean diagnostics for each history.
def print_signs(histories):
    keys = "first_ratio_error", "kl", "entropy", "explained_variance"
    print(f"{'':8}{'ratio error':>12}{'KL':>8}{'entropy':>9}{'expl. var.':>12}")
    for name, history in histories.items():
        means = [history[key].mean() for key in keys]
        print("{:8}{:12.1g}{:8.3f}{:9.2f}{:12.2f}".format(name, *means))


# %% [markdown]
r"""
**Predict.** Must a correct repair give exactly the healthy program's numbers?

? No, they can differ :: That is right. They may well match, but a harmless rewrite can round differently, and that can grow into another run.
? Yes, since the seed is the same :: They may well match, but they need not. The seed fixes the random numbers, and not how a rewritten formula rounds.
"""

# %% tags=["varies"]
repaired = [*use("repair_a_and_b")(), *use("repair_c_and_d")(), *use("repair_e_and_f")()]
trainers = trainers_of(dict(zip("ABCDEF", repaired)))
after = ppo.compare_trainers(
    "CartPole-v1", trainers, seeds=1, seed=SEED, episodes=1, progress_bar=False
)
histories = {name: runs[0].history for name, runs in ({"healthy": [healthy]} | after.runs).items()}
print_signs(histories)

# %% tags=["claim"]
# Claim: the repaired programs have healthy signs.
for h in histories.values():
    assert h["first_ratio_error"].max() < 1e-5 and 0.002 < h["kl"].mean() < 0.04
    assert h["entropy"].mean() > 0.45 and h["explained_variance"].mean() > 0.15

# %% [markdown]
r"""
::: result
All six have healthy signs. They often match the healthy program to the last digit shown, but they need not, because a harmless rewrite can round differently. That can flip one sampled action, and from there it is another run.
:::

When you refactor a PPO of your own, test it as the checks tested your repairs. Give both versions the same weights and the same minibatch, and compare their gradients with `torch.allclose`. Do not go by final returns.

**Question 1.** The critic's loss has doubled during training, and the return is rising. Should you worry?

<details><summary>Answer</summary>

Not for that reason. Longer episodes bring larger and more varied returns, and the loss is in their units, squared. Look at the explained variance, which has no units.

</details>

**Question 2.** You have written an environment of your own, and PPO does not learn it. All the probes pass, and the first ratio is 1. What next?

<details><summary>Answer</summary>

Suspect the task. Does a random policy ever earn a reward, and can a policy that you write by hand earn more? Does the observation hold all that is needed to decide? Is `terminated` set only when the task is really over? Then make the task easier until it is learned, and put the difficulty back one piece at a time. Tune the settings last.

</details>

## What to remember

- A buggy PPO often learns. The return is the last instrument to trust.
- The first ratio must be 1, and the KL after an update must not be 0.
- Dashboards and probes have different blind spots. Use both.
- Write the diagnosis down before you read the code.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("09")

# %% [markdown]
r"""
**Next:** the core course ends here. Lessons 10 to 13 are optional, and only 12 needs another of them.

- [10 · Trust regions](10_trust_regions.ipynb) derives the method that PPO simplified, from lessons 03 to 05.
- [11 · Memory](11_memory.ipynb) gives the agent an LSTM, and builds on 05 to 07.
- [12 · Many agents](12_many_agents.ipynb) trains a team, and builds on 07 and 11.
- [13 · PPO for language models](13_language_models.ipynb) makes tokens the actions, and builds on 04 to 07.

## Further reading

- Pardo and others, [Time Limits in Reinforcement Learning](https://arxiv.org/abs/1712.00378), on when an episode's end should bootstrap.
"""
