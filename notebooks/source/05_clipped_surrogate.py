# %% [markdown]
r"""
# 05 · The clipped surrogate

The unclipped surrogate fails because it pays for every further step, however long. The KL penalty answers by charging for distance, and then needs a controller to set the price. PPO's best-known answer is blunter: once an action's probability has changed by 20%, **stop paying**.

**After this lesson you can**

- write the clipped surrogate, and give its value and gradient in each of six cases;
- say why it needs a minimum as well as a clip;
- show that clipping does not bound the change in policy, and add a rule that does more;
- say what a fair comparison of the five objectives shows, and what it does not;
- try any of them, with any settings, in a playground.

*About 75 minutes. Builds on lessons 03 and 04.*
"""

# %% tags=["setup"]
import copy
from dataclasses import replace

import torch

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, check, choice, counted, explore, playground
from ppo_lite.course import plots, prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Clip, and take the minimum

As before, $\rho_t = \pi_\theta(a_t \mid s_t) / \pi_{\text{old}}(a_t \mid s_t)$ is the ratio and $\hat A_t$ the advantage estimate. Choose a small number $\epsilon$ (epsilon), usually 0.2, and call $[1 - \epsilon, 1 + \epsilon]$ the **clip range**. The function $\mathrm{clip}(\rho, 1 - \epsilon, 1 + \epsilon)$ leaves $\rho$ alone inside the range, and returns the nearer end outside it.

A first attempt is to use the clipped ratio in place of the ratio. Outside the range, a sample's term is then constant and its gradient is zero, so nothing is gained by going further. That is what we wanted.

But it cuts both ways. All samples share one network, so a step that helps most of them can push one the *wrong* way, and make a good action much less likely. If its ratio falls below $1 - \epsilon$, the clipped term no longer notices the damage, and has no gradient to repair it. We want to ignore *gains* beyond the range, and still count *losses* in full. So we compute both terms, and keep the worse:

$$
L^{\text{CLIP}}(\theta) = \hat{\mathbb{E}}_t\left[\, \min\Big( \rho_t\, \hat A_t ,\; \mathrm{clip}(\rho_t, 1 - \epsilon, 1 + \epsilon)\, \hat A_t \Big) \right] . \tag{1}
$$

This is the **clipped surrogate**, and "PPO" nearly always means this objective. It is a pessimistic version of the unclipped surrogate $L^{\text{CPI}}$, and never above it. Near $\rho = 1$ the two are the same, so the first step is still the policy gradient.

### Exercise 1: `clipped_surrogate`

*Difficulty ●●○ · about 10 minutes*

Write equation (1), as an objective to maximise.

<details><summary>Hint</summary>

`torch.clamp` clips, and `torch.minimum` compares two tensors entry by entry.

</details>
"""


# %% tags=["exercise"]
def clipped_surrogate(log_prob, old_log_prob, advantages, epsilon):
    """Three [B] tensors, epsilon: float -> a scalar to maximise."""
    ### BEGIN SOLUTION
    ratio = torch.exp(log_prob - old_log_prob)
    clipped = torch.clamp(ratio, 1 - epsilon, 1 + epsilon)
    return torch.minimum(ratio * advantages, clipped * advantages).mean()
    ### END SOLUTION


# %% tags=["check"]
check("clipped_surrogate")

# %% [markdown]
r"""
## 2. The six cases

The advantage is positive or negative, and the ratio is below, inside or above the range. That makes six cases. The widget calls your function on a single sample, and lets autograd find the slope.

**Predict.** In how many of the six is the slope zero?

? In two :: Yes. Which two? Decide, and then visit all six with the controls.
? In four: wherever the ratio is outside the range :: That holds for the clip without the minimum. Visit all six with the controls, and see what the minimum changes.
"""

# %% tags=["widget", "drawing"]
# Draws one sample's objective and its slope, under controls for the advantage, the ratio and ε.
my_clip = use("clipped_surrogate")


def value_and_slope(ratio, advantage, epsilon):
    ratio = torch.tensor([float(ratio)], requires_grad=True)
    value = my_clip(ratio.log(), torch.zeros(1), torch.tensor([advantage]), epsilon)
    return value.item(), torch.autograd.grad(value, ratio)[0].item()


def draw_case(sign, ratio, epsilon):
    advantage = float(sign)
    ratios = torch.linspace(0.203, 2.003, 181)
    values, slopes = torch.tensor([value_and_slope(r, advantage, epsilon) for r in ratios]).T
    value, slope = value_and_slope(ratio, advantage, epsilon)
    corner = abs(ratio - (1 + advantage * epsilon)) < 1e-6
    common = {"xlabel": "ratio ρ (the clip range is shaded)", "shade": (1 - epsilon, 1 + epsilon)}
    return (
        plots.lines(
            ratios,
            {"unclipped": ratios * advantage, "clip": values},
            dots=[(ratio, value)],
            ylabel="the sample's objective",
            title=f"Value {value:.2f}",
            **common,
        ),
        plots.lines(
            ratios,
            {"unclipped": torch.full_like(ratios, advantage), "clip": slopes},
            dots=[(ratio, slope)],
            ylabel="its slope in ρ",
            ylim=(-1.2, 1.2),
            title=f"Slope {round(slope, 2) + 0:g}" + (" (at a corner)" if corner else ""),
            **common,
        ),
    )


explore(
    draw_case,
    "One sample's clipped and unclipped objective, and their slopes, against the ratio.",
    height=3.0,
    sign=choice("advantage", ["+1", "-1"]),
    ratio=slider("ratio ρ", [i / 20 for i in range(5, 41)], start=1.45),
    epsilon=slider("ε", [0.1, 0.2, 0.3, 0.4, 0.5], start=0.2),
)

# %% tags=["claim"]
# Claim: the table below.
cases = [value_and_slope(ratio, a, 0.2) for a in (1.0, -1.0) for ratio in (0.5, 1.1, 1.5)]
table = [(0.5, 1), (1.1, 1), (1.2, 0), (-0.8, 0), (-1.1, -1), (-1.5, -1)]
assert torch.allclose(torch.tensor(cases), torch.tensor(table), atol=1e-5)

# %% [markdown]
r"""
::: result
| Advantage | Ratio | The action has become | Value | Slope in $\rho$ |
|---|---|---|---|---|
| positive | below the range | much less likely: wrong way | $\rho \hat A$ | $\hat A$: push up |
| positive | inside | about as likely | $\rho \hat A$ | $\hat A$: push up |
| positive | above the range | much more likely: far enough | $(1 + \epsilon) \hat A$ | **0** |
| negative | below the range | much less likely: far enough | $(1 - \epsilon) \hat A$ | **0** |
| negative | inside | about as likely | $\rho \hat A$ | $\hat A$: push down |
| negative | above the range | much more likely: wrong way | $\rho \hat A$ | $\hat A$: push down |

Only two cases are flat: those beyond the *corner*, at $1 + \epsilon$ or $1 - \epsilon$. The first and the last row are the work of the minimum. Without it they would be flat too.
:::

Here is the whole objective in one sentence: **follow the unclipped surrogate, but stop pushing a sample once it has moved far enough in the direction that it wanted.**

> **Why does other code say `max`?** Optimisers minimise, so most code writes the *loss* $-L^{\text{CLIP}}$. Since $-\min(x, y) = \max(-x, -y)$, the minimum of two objectives becomes the maximum of two losses. It is the same formula.

**Question 1.** Are clipped samples thrown away?

<details><summary>Answer</summary>

No. Every ratio starts at 1. A sample is silent only while it is outside the range on its preferred side, whichever samples moved it there. If later steps drag it back in, it speaks again. And it trains the critic throughout.

</details>

## 3. Along one real update

That was one sample. What does the objective of a whole batch look like? The PPO paper's Figure 2 answers by walking in a straight line through the weights, from those before an update to those after it, and a little beyond. We redraw it for a partly trained CartPole agent, and one update with your function, at a gentler learning rate than in training. `ppo.collect`, `ppo.make_batch` and `ppo.update` are the three calls inside the loop of `ppo.train`.

The next cell names the settings that the rest of this lesson uses. When you have been through it once, change `epsilon` here and run everything below again.
"""

# %%
epsilon = 0.2
seeds = 8  # for each arm of a comparison
config = SHORT_RUN  # lesson 03's settings: 8 epochs, learning rate 0.01


def clip(mb):
    return my_clip(mb.log_prob, mb.old_log_prob, mb.advantages, epsilon)


def one_update():
    """A partly trained policy, a batch that it collected, and the policy after one update."""
    early = replace(config, total_steps=3000)
    before = ppo.train("CartPole-v1", clip, early, SEED, progress_bar=False).agent.policy
    after, gentle = copy.deepcopy(before), replace(config, learning_rate=0.003)
    with ppo.seeded(SEED), ppo.Envs("CartPole-v1", config.num_envs, SEED) as envs:
        batch = ppo.make_batch(ppo.collect(envs, before, config.horizon), config)
        ppo.update(after, ppo.make_optimizers(after, gentle), batch, clip, gentle)
    return before, batch, after


# %% [markdown]
r"""
**Predict.** The unclipped surrogate will keep rising along this line. What will the clipped one do?

? Keep rising, only more slowly :: Each sample that moves the right way stops paying at its corner, so the gains run out. Run the cell to see what is left then.
? Level off, and stay level :: That is nearly what the clip does without the minimum. With it, samples that move the wrong way go on costing.
? Rise to a peak, and then fall :: Yes. Run the cell, and see where the peak lies compared with the update itself.
"""

# %% tags=["varies", "drawing"]
# Makes one update, and draws four objectives along the straight line through it.
my_clip = use("clipped_surrogate")

before, batch, after = one_update()
between = copy.deepcopy(before).requires_grad_(False)
fractions, rows = torch.linspace(0, 2, 51), []
for fraction in fractions:
    for mixed, start, end in zip(between.parameters(), before.parameters(), after.parameters()):
        mixed.copy_(torch.lerp(start, end, fraction).detach())
    mb = ppo.Minibatch(between, batch)
    rows.append(
        {
            "unclipped": ppo.Unclipped()(mb),
            "no minimum": (mb.ratio.clamp(1 - epsilon, 1 + epsilon) * mb.advantages).mean(),
            "fixed KL, β = 1": ppo.FixedKL(1)(mb),
            "clip": clip(mb),
            "mean KL": mb.kl.mean(),
        }
    )
along = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
mean_kl = along.pop("mean KL")
axis = {"xlabel": "distance along the update (0: old weights)", "vlines": {"the update": 1}}
show(
    plots.lines(
        fractions, along, ylabel="objective on the batch", title=f"With ε = {epsilon}", **axis
    ),
    plots.lines(fractions, {"mean KL": mean_kl}, ylabel="mean KL(old ‖ new)", **axis),
    description="Four objectives, and the mean KL, along the straight line through one update.",
    height=4.2,
)

# %% tags=["claim"]
# Claim: the clipped surrogate is the lowest of the three, and peaks near the update, at a small KL.
peak = along["clip"].argmax()
assert (along["clip"] <= torch.minimum(along["unclipped"], along["no minimum"]) + 1e-6).all()
assert along["unclipped"].argmax() > 40 and along["clip"][-1] < 0.95 * along["clip"][peak]
late_rise = {name: curve[-1] - curve[25] for name, curve in along.items()}
assert late_rise["no minimum"] < 0.7 * late_rise["unclipped"]
assert 0.5 < fractions[peak] < 1.5 and 0.003 < mean_kl[peak] < 0.05

# %% [markdown]
r"""
::: result
All the surrogates leave the old policy with the same slope. The unclipped one goes on rising. Clipping with no minimum makes it flatten. With the minimum it has a *peak*, as with the KL penalty, and close to where the update landed: beyond that, the samples that moved the right way have stopped paying, while those that moved the wrong way go on costing. The KL at the peak is a few hundredths at most. The paper, on a hopping robot, found about 0.02.
:::

So where did the KL term go? Nothing replaces it: no spring pulls back a sample that has gone too far the right way. What holds an update back is that the samples cannot move on their own. They share the network's weights, and the probabilities in one state must add up to 1. Going further therefore pushes some samples the wrong way, and those still count. In exchange, the best step does not depend on the size of the advantages, as the penalty's did. Multiply them all by 10, and the whole curve is multiplied by 10, with its highest point in the same place.

## 4. Does clipping bound the ratio?

The usual gauge of how hard an update presses against the clip is the **clip fraction**: the share of samples whose ratio is outside the range, on either side. It includes the wrong-way samples, which still have a gradient.

### Exercise 2: `clip_fraction`

*Difficulty ●○○ · about 3 minutes*

Return that share, as a number between 0 and 1.

<details><summary>Hint</summary>

The mean of a tensor of zeros and ones is a share. `.float()` turns booleans into those.

</details>
"""


# %% tags=["exercise"]
def clip_fraction(ratio, epsilon):
    """ratio: [B], epsilon: float -> a single number."""
    ### BEGIN SOLUTION
    outside = (ratio - 1).abs() > epsilon
    return outside.float().mean()
    ### END SOLUTION


# %% tags=["check"]
check("clip_fraction")

# %% [markdown]
r"""
We look at the ratios after the update above, and at the most extreme ratios of every update in several whole runs.
"""


# %% tags=["drawing"]
# Defines draw_ratios, which draws the ratios of one update and of whole runs.
def draw_ratios(result):
    ratios = ppo.Minibatch(after, batch).ratio.detach()
    highest, lowest = (result.curves("clip", key)[1] for key in ("max_ratio", "min_ratio"))
    edges = {"_low": 1 - epsilon, "_high": 1 + epsilon}
    show(
        plots.histogram(
            {
                "positive advantage": ratios[batch.advantages > 0],
                "negative advantage": ratios[batch.advantages < 0],
            },
            vlines=edges,
            xlabel=f"ratio (the lines mark {1 - epsilon:g} and {1 + epsilon:g})",
            ylabel="samples",
            title=f"One update: clip fraction {float(my_fraction(ratios, epsilon)):.0%}",
        ),
        plots.lines(
            range(1, highest.shape[1] + 1),
            {"largest": highest, "smallest": lowest},
            hlines=edges,
            xlabel="update",
            ylabel="ratio",
            title=f"IQM of {counted(len(result.seeds), 'whole run')}",
        ),
        description="A histogram of the ratios after one update, and the largest and smallest "
        "ratio of each update over training.",
    )
    largest = max(run.history["max_ratio"].max() for run in result.runs["clip"])
    usual = result.curves("clip", "clip_fraction")[1].mean()
    print(f"Largest ratio in any run: {largest:.1f}. Mean clip fraction: {usual:.0%}.")


# %% [markdown]
r"""
**Predict.** With $\epsilon = 0.2$, what is the largest ratio that we will see?

? 1.2, since the ratio is clipped there :: This is the commonest belief about PPO, and it is false. The clip changes the objective, and never touches the policy's probabilities.
? A little more, such as 1.3 :: The first few updates do end near there. Later ones go further, and we are asking about the most extreme of them all.
? More than 2 :: Yes. The clip stops pushing a sample, and other things keep moving it.
"""

# %% tags=["varies"]
my_clip, my_fraction = use("clipped_surrogate"), use("clip_fraction")
plain = ppo.compare("CartPole-v1", {"clip": clip}, config, seeds, SEED, stacked=True)
draw_ratios(plain)

# %% tags=["claim"]
# Claim: ratios leave the range in nearly every update, and sometimes by far.
ratios = ppo.Minibatch(after, batch).ratio.detach()
highest, lowest = (plain.curves("clip", key)[1] for key in ("max_ratio", "min_ratio"))
largest = max(run.history["max_ratio"].max() for run in plain.runs["clip"])
usual = plain.curves("clip", "clip_fraction")[1].mean()
assert my_fraction(ratios, 0.2) > 0.1 and largest > 2
assert (highest > 1.2).mean() > 0.85 and (lowest < 0.8).mean() > 0.85
# Claim: some samples leave it the wrong way, and the clip fraction averages about a fifth.
assert ((ratios - 1) * batch.advantages.sign() < -0.2).any() and 0.1 < usual < 0.35

# %% [markdown]
r"""
::: result
On the left, look for the wrong-way samples: positive advantages below 0.8, and negative ones above 1.2. In these healthy runs the clip fraction averages about 20%, and a single update can reach half.

> **Misconception: "PPO keeps the ratio within $1 \pm \epsilon$".** Nearly every update breaks that range, and some ratios pass 2. Clipping removes a sample's *incentive* to go further. It builds no wall. One optimiser step can jump far past the corner, Adam's momentum keeps going after the gradient has stopped, and the samples still inside the range keep moving the weights that all samples share.
:::

If you want a firmer limit, watch the KL and act on it. **Early stopping** measures the mean KL on each minibatch before its step, and abandons the update once that exceeds a threshold. In our package the threshold is `Config.max_kl`. To see it at work we allow 16 epochs at a modest learning rate, and set a strict threshold.
"""

# %%
threshold = 0.005
many = replace(config, epochs=16, learning_rate=0.002, total_steps=9_000)
braking = {"clip": clip, "clip, stopping early": ppo.Arm(clip, replace(many, max_kl=threshold))}


# %% tags=["drawing"]
# Defines draw_stopping, which draws the optimiser steps and the KL of each update.
def draw_stopping(result):
    label = "optimiser steps per update"
    show(
        plots.curves(result, "optimizer_steps", ylabel=label, ylim=(0, None)),
        plots.curves(result, "kl", hlines={f"threshold, {threshold}": threshold}, ylim=(0, None)),
        description="The optimiser steps and the KL of each update, with and without early stopping.",
        height=3.6,
    )


# %% [markdown]
r"""
**Predict.** With early stopping, will the KL of an update be at most the threshold?

? Yes, since the update stops there :: It stops when it finds that the threshold has been passed. Ask yourself when it can first find that out.
? No, it will end somewhat above it :: Yes. A step is measured only after it has been taken.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
# The final return is not used, so one episode will do to measure it.
stopping = ppo.compare("CartPole-v1", braking, many, seeds, SEED, episodes=1, stacked=True)
draw_stopping(stopping)

# %% tags=["claim"]
# Claim: early stopping cuts updates short and lowers the KL, which still ends above the threshold.
histories = [run.history for run in stopping.runs["clip, stopping early"]]
cut_short = torch.tensor([kl for h in histories for kl in h["kl"][h["optimizer_steps"] < 32]])
assert len(cut_short) > 0.5 * sum(len(h["kl"]) for h in histories)
assert (cut_short > threshold).float().mean() > 0.7
free, braked = (ppo.iqm(stopping.curves(name, "kl")[1].mean(1)).iqm for name in braking)
assert braked < 0.7 * free

# %% [markdown]
r"""
::: result
Early stopping cuts the updates short, and holds the KL well below that of the clip alone. But it notices a step only after it has been taken, so the KL ends *above* the threshold, by as much as one step can add. That makes it no substitute for a sensible learning rate. Set `learning_rate=0.05` in `many`, run the cells again, and a single step overshoots the threshold many times over.
:::

## 5. Two companions

### The entropy bonus

Clipping discourages long updates. It does not stop a hundred updates from making the policy certain too early, and lesson 01 showed that a certain policy stops learning. The **entropy** of the policy in a state measures its uncertainty:

$$
H(s) = -\sum_a \pi_\theta(a \mid s) \log \pi_\theta(a \mid s) .
$$

It is 0 for a certain policy, and largest for a uniform one. PPO can add it to the objective with a small weight $c$ (the paper uses 0.01 on Atari games, and 0 on its robots):

$$
L^{\text{CLIP}}(\theta) + c\; \hat{\mathbb{E}}_t\left[ H(s_t) \right] . \tag{2}
$$

### Exercise 3: `with_entropy_bonus`

*Difficulty ●●○ · about 6 minutes*

Write equation (2). `surrogate` is the scalar $L^{\text{CLIP}}$, `logits` are the new policy's for `B` states, and `coef` is $c$. Stay finite when logits are in the hundreds.

<details><summary>Hint</summary>

Sum over actions, average over states, and count your minus signs: more uncertainty must give a *larger* result.

</details>
"""


# %% tags=["exercise"]
def with_entropy_bonus(surrogate, logits, coef):
    """surrogate: scalar tensor, logits: [B, n_actions], coef: float -> a scalar to maximise."""
    ### BEGIN SOLUTION
    log_probs = torch.log_softmax(logits, dim=-1)
    entropy = -(log_probs.exp() * log_probs).sum(dim=-1)
    return surrogate + coef * entropy.mean()
    ### END SOLUTION


# %% tags=["check"]
check("with_entropy_bonus")

# %% [markdown]
r"""
### Annealing

Early in training, long steps are useful. Near the end they mostly shake a good policy about. So it is common to **anneal** the learning rate: shrink it linearly to 0 over the run. For Atari the paper shrinks $\epsilon$ by the same factor. The two belong together: the rate sets how fast the ratios move, and $\epsilon$ where the pushing stops. With $\epsilon$ alone shrinking, we should expect full-sized steps to overshoot an ever narrower range.

### Exercise 4: `linear_schedule`

*Difficulty ●○○ · about 3 minutes*

Go in a straight line from `start`, at `progress` 0, to `end`, at `progress` 1. Beyond 1, stay at `end`.

<details><summary>Hint</summary>

Cap `progress` first.

</details>
"""


# %% tags=["exercise"]
def linear_schedule(start, end, progress):
    """Three floats -> a float."""
    ### BEGIN SOLUTION
    progress = min(progress, 1.0)
    return start + progress * (end - start)
    ### END SOLUTION


# %% tags=["check"]
check("linear_schedule")

# %% [markdown]
r"""
The bonus and the shrinking $\epsilon$ are one line each in the objective. `mb.params` holds the logits, and `mb.progress` the share of the run that is over. The annealed arm shrinks the learning rate too, through its config. We exaggerate the bonus, with $c = 0.1$, so that it shows in a short run. (With `ppo.Clip()`, the same settings are `entropy_coef`, and `anneal_clip` together with `anneal_learning_rate`.)
"""

# %%
bonus = 0.1


def clip_with_bonus(mb):
    return my_bonus(clip(mb), mb.params, bonus)


def annealed_clip(mb):
    narrower = float(my_schedule(epsilon, 0.0, mb.progress))
    return my_clip(mb.log_prob, mb.old_log_prob, mb.advantages, narrower)


arms = {
    "clip": clip,
    "with bonus": clip_with_bonus,
    "annealed": ppo.Arm(annealed_clip, replace(config, anneal_learning_rate=True)),
}


# %% tags=["drawing"]
# Defines draw_companions, which draws the entropy and the KL over training.
def draw_companions(result):
    show(
        plots.curves(result, "entropy", title=f"With ε = {epsilon} and c = {bonus}"),
        plots.curves(result, "kl", yscale="log"),
        description="The entropy and the KL over training: plain, with an entropy bonus, and annealed.",
    )


# %% [markdown]
r"""
**Predict.** Which of the two brings the KL down most by the end?

? The entropy bonus :: The bonus changes where the policy is heading. It does nothing to shorten the steps.
? Annealing :: Yes. The learning rate and ε both end near 0, and so must the steps.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
my_bonus, my_schedule = use("with_entropy_bonus"), use("linear_schedule")
companions = ppo.compare("CartPole-v1", arms, config, seeds, SEED, stacked=True)
draw_companions(companions)
companions

# %% tags=["claim"]
# Claim: the bonus keeps the entropy up, and annealing takes the KL down.
late = {
    key: {
        name: ppo.iqm(companions.curves(name, key)[1][:, -3:].mean(1)).iqm
        for name in companions.runs
    }
    for key in ("entropy", "kl")
}
assert late["entropy"]["with bonus"] > late["entropy"]["clip"] + 0.03
assert late["entropy"]["annealed"] > late["entropy"]["clip"]
assert late["kl"]["annealed"] < 0.2 * late["kl"]["clip"]

# %% [markdown]
r"""
::: result
Each does its job: the bonus keeps the policy uncertain, and annealing brings the steps down towards nothing. (Annealing holds the entropy up too, presumably because the policy moves less.)
:::

Neither companion need raise the *return*: compare the intervals in the table. This run is short, and CartPole needs little **exploration**: trying actions that do not yet look best.

## 6. Five objectives, one loop

You have now met five objectives: the plain policy gradient, and the four surrogates below. The PPO paper compared those four on seven simulated robots, with a million steps and three seeds for each. Its Table 1 scales the returns so that a random policy gets 0 and the best result 1:

| Objective | Settings | Scaled return |
|---|---|---|
| unclipped | | −0.39 |
| fixed KL | $\beta$ = 0.3, 1, 3, 10 | 0.62, 0.71, 0.72, 0.69 |
| adaptive KL | $d_{\text{targ}}$ = 0.003, 0.01, 0.03 | 0.68, 0.74, 0.71 |
| clip | $\epsilon$ = 0.1, 0.2, 0.3 | 0.76, **0.82**, 0.70 |

It reports that several epochs on the plain policy gradient did as badly as unclipped, or worse.

We reran these eleven settings on CartPole, Acrobot and Pendulum, with five seeds each. Unclipped came last there too, at 0.44, and $\beta = 10$ was too stiff, at 0.63. The other nine lay between 0.82 and 0.91, with two clips on top but most intervals overlapping. That study is precomputed: `benchmarks/table1.py` in the course's repository repeats it, and `docs/benchmarks.md` has the whole table.

Our own contest would be easy to rig, with settings that suit the clip. So each objective was tuned beforehand on nine settings, with eight seeds each: the learning rates 0.003, 0.01 and 0.03, each with three values of the setting that limits its step.

| Objective | Values tried, the best in bold | Best rate | Final return in tuning |
|---|---|---|---|
| policy gradient | $K$ = **1**, 2, 8 | 0.003 | 182 |
| unclipped | $K$ = 1, 2, **8** | 0.003 | 245 |
| fixed KL | $\beta$ = 0.3, 1, **3** | 0.01 | 399 |
| adaptive KL | $d_{\text{targ}}$ = 0.003, 0.01, **0.03** | 0.01 | 418 |
| clip | $\epsilon$ = **0.1**, 0.2, 0.3 | 0.01 | 429 |

**That search is precomputed**, by `benchmarks/tune_objectives.py`. The best of nine noisy results is partly luck, so the winners now run live on fresh seeds. This takes under a minute.
"""

# %%
contest_seeds = 16
slower = replace(config, learning_rate=0.003)


def tuned_clip(mb):
    return my_clip(mb.log_prob, mb.old_log_prob, mb.advantages, 0.1)


tuned = {
    "policy gradient": ppo.Arm(ppo.PolicyGradient(), replace(slower, epochs=1)),
    "unclipped": ppo.Arm(ppo.Unclipped(), slower),
    "fixed KL": ppo.FixedKL(beta=3),
    "adaptive KL": ppo.AdaptiveKL(target=0.03),
    "clip": tuned_clip,
}

# %% [markdown]
r"""
**Predict.** What will most surely set the clip apart from the tuned unclipped surrogate?

? Its best runs will be better :: They may be. But CartPole's return stops at 500, and a lucky unclipped run can come close to that. The surer gap is at the other end of the dots.
? Its worst runs will be far better :: Yes. Look at the dots on the right of the figure: each one is a seed.
? Nothing, once both are tuned :: Tuning does rescue the unclipped surrogate from disaster. But look at the dots, each of which is a seed.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
finale = ppo.compare("CartPole-v1", tuned, config, contest_seeds, SEED, stacked=True)
plots.comparison(
    finale, f"Learning curves and final returns of {counted(len(tuned), 'objective')}."
)
finale

# %% tags=["claim"]
# Claim: the clip is at or near the top, far ahead of the policy gradient, and safer than unclipped.
final = {name: estimate.iqm for name, estimate in finale.summary().items()}
assert final["clip"] > 0.85 * max(final.values()) and final["clip"] > 1.5 * final["policy gradient"]
assert final["fixed KL"] > 1.2 * final["policy gradient"]
worst_four = {name: sum(sorted(scores)[:4]) for name, scores in finale.scores.items()}
assert worst_four["unclipped"] < 0.75 * min(worst_four["clip"], worst_four["fixed KL"])

# %% [markdown]
r"""
::: result
**Reuse with restraint pays.** The clip ends at or near the top, far ahead of the policy gradient with its single epoch. The fixed penalty beats the policy gradient too.

**The rest is less tidy than the paper's table.** The unclipped surrogate is no disaster here, because tuning gave it a small learning rate, which is a crude restraint of its own. Look at the dots, though: its worst runs are far below those of the clip or of the fixed penalty. What these two buy most surely is *reliability*. The adaptive penalty can still have bad runs, and fall well short of its return in tuning.
:::

A curve and a final return can differ a great deal, because they measure different things. The curve shows episodes that *ended* during training. A good episode lasts up to 500 steps, so it counts late, or is still going when training stops. The curve of a good run therefore lags behind, and it stops where most seeds had no more finished episodes. The final return is that of the last policy, on fresh episodes.

Do not make too much of any ranking. This is one easy task, and each winner lies at an edge of the values tried, so a wider search might lift any of them. The paper's table has one large gap, between no restraint and any restraint, much of it from one robot. Among the rest its gaps are far smaller, and it gives no intervals. What can be said for the clip without any contest is that it needs only one stored number per sample, no KL and no controller, and that $\epsilon$ has no units.

**Question 2.** You set $K = 1$ and $M = NT$: one optimiser step per batch. What does $\epsilon$ do?

<details><summary>Answer</summary>

Nothing. The only gradient is taken where all ratios are 1, in the middle of the range, and there it is the policy gradient. The algorithm is then A2C. Clipping matters only from the second step on a batch.

</details>

**Question 3.** One run logs a clip fraction of 0% in every update, and another 70%. What do you suspect in each?

<details><summary>Answer</summary>

At 0% the ratios never reach the corners. The steps may be needlessly small, or a bug may be holding the ratio at 1, as one in the next lesson does. At 70% most samples are outside the range, so the policy is moving much further than $\epsilon$ suggests. Lower the learning rate or the number of epochs, and check that the ratios start at 1.

</details>

## 7. Your turn

The playground trains eight seeds whenever you press **Train**, in a few seconds. Earlier tries stay on the plot. `my_own` is your clipped surrogate, and it gets the slider for $\epsilon$ because it has a parameter of that name. Write any objective that you like in its place.

This section is extra, so stay as long as you like. Here are three things to try.

- Raise the learning rate to 0.03. Which objective copes best, and what does its KL do?
- Set $K = 1$, and compare the clip with the policy gradient. Then set $K = 32$.
- Take the unclipped surrogate to the goat's hill, and press **Watch it play**. Where does the goat end up?

In a notebook of your own, `from ppo_lite.course import playground` and `playground()` is all that you need.
"""

# %% tags=["widget"]
my_clip = use("clipped_surrogate")


def my_own(mb, epsilon):
    return my_clip(mb.log_prob, mb.old_log_prob, mb.advantages, epsilon)


playground(SEED, my_own=my_own)

# %% [markdown]
r"""
## What to remember

- The clipped surrogate stops rewarding a sample once its ratio has moved by $\epsilon$ in the direction that it wanted.
- The minimum keeps the gradient of samples that moved the wrong way. In a loss, it appears as a maximum.
- Clipping removes an incentive. It bounds neither the ratio nor the KL, and early stopping acts one step late.
- An entropy bonus delays certainty. Annealing shrinks the steps towards the end.
- Staying near the old policy makes reuse more reliable. The clip is a simple and effective way to do it.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("05")

# %% [markdown]
r"""
**Next:** [06 · One network or two?](06_one_network_or_two.ipynb) asks where $\pi_{\text{old}}$ actually lives.

## Further reading

- Schulman and others, [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347). Our equation (1) is its equation (7). You now have what you need to read all of it.
- Spinning Up's [PPO](https://spinningup.openai.com/en/latest/algorithms/ppo.html) uses early stopping on the KL.
- Engstrom and others, [Implementation Matters in Deep Policy Gradients](https://arxiv.org/abs/2005.12729), finds that details of the code, and not the objective, explain most of PPO's lead over its predecessor TRPO.
"""
