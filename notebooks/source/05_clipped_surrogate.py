# %% [markdown]
r"""
# 05 · The clipped surrogate

The unclipped surrogate led our goat into the sea, because it pays for every further step, however long. The KL penalty saved the goat by charging for distance, but then we needed a rule to find the right price. PPO's best-known answer is blunter. It charges nothing, and once an action's probability has changed by 20%, it simply **stops paying**.

This is the last piece. By the end of this lesson you will have the whole of PPO on one page.

**After this lesson you can**

- write the clipped surrogate, and say why it needs a minimum as well as a clip;
- explain what stops a clipped update, and why the clip is still no bound;
- add early stopping, an entropy bonus and annealing;
- write PPO down from start to finish;
- compare five objectives fairly, and say what the clip is good for.

*About 75 minutes. Builds on lessons 02 to 04.*
"""

# %% tags=["setup"]
from dataclasses import replace

import torch

import ppo_lite as ppo
from ppo_lite.course import CAUTIOUS, SHORT_RUN, challenge, check, choice, cliff_env, counted
from ppo_lite.course import diagrams, explore, make_cliff, maps, playground, plots, prepare, show
from ppo_lite.course import slider, tally, use, watch

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Stop paying

Recall lesson 03's surrogate. Each sample adds $\rho_t \hat A_t$ to it, where $\hat A_t$ is the sample's estimated advantage, and $\rho_t = \pi_\theta(a_t \mid s_t) / \pi_{\text{old}}(a_t \mid s_t)$ is its probability ratio.

Take a good action, with an advantage of $+1$ and an old probability of 0.5. If we raise that probability to 0.6, the ratio is 1.2, and the sample pays 1.2. If we raise it to 0.9, the sample pays 1.8. But we trust the surrogate only near the old policy. So let the sample pay 1.2 at most. Then the optimiser has no reason to go beyond 0.6.

In general, choose a small number $\epsilon$ (epsilon), usually 0.2, and call $[1 - \epsilon, 1 + \epsilon]$ the **clip range**. The function $\mathrm{clip}(\rho, 1 - \epsilon, 1 + \epsilon)$ leaves $\rho$ alone inside the range, and returns the nearer end outside it. Our first attempt is to use this clipped ratio in place of the ratio.

That attempt has a flaw. One optimiser step serves many samples, and a step that helps most of them can push one the *wrong* way. Suppose that our good action falls to a probability of 0.25, so that its ratio is 0.5. The clipped ratio is 0.8, and it stays 0.8 however much further the action falls. The objective hides the damage, and has no gradient with which to repair it.

We want to ignore *gains* beyond the range, and still count *losses* in full. So we compute both terms, and keep the worse one:

$$
L^{\text{CLIP}}(\theta) = \hat{\mathbb{E}}_t\left[\, \min\Big( \rho_t\, \hat A_t ,\; \mathrm{clip}(\rho_t, 1 - \epsilon, 1 + \epsilon)\, \hat A_t \Big) \right] . \tag{1}
$$

As before, $\hat{\mathbb{E}}_t$ is the mean over the batch's steps. At a ratio of 1.8, our sample now pays $\min(1.8, 1.2) = 1.2$. At a ratio of 0.5, it pays $\min(0.5, 0.8) = 0.5$.

This is the **clipped surrogate**, and "PPO" nearly always means this objective. It is a pessimist's version of the unclipped surrogate, and is never above it. Near $\rho = 1$ the two are the same, so the first step is still the policy gradient's.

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

Only two cases are flat: those beyond the **corner**, which is at $1 + \epsilon$ for a positive advantage, and at $1 - \epsilon$ for a negative one. There the sample is **silent**: it adds nothing to the gradient. The first and the last row are the work of the minimum. Without it they would be flat too.
:::

Here is the whole objective in one sentence: **follow the unclipped surrogate, but stop pushing a sample once it has moved far enough in the direction that it wanted.**

> **Why does other code say `max`?** Optimisers minimise, so most code writes the *loss* $-L^{\text{CLIP}}$. Since $-\min(x, y) = \max(-x, -y)$, the minimum of two objectives becomes the maximum of two losses. It is the same formula.

**Question 1.** Are clipped samples thrown away?

<details><summary>Answer</summary>

No. Every ratio starts at 1, so every sample has its say in the first step. A sample is silent only while it is beyond its corner. If later steps drag it back, it pushes again. And it helps to train the critic throughout.

</details>

## 3. The same step, three ways

Back to the cliff, where the grass is richer towards the edge, and a fall costs 10. In fog, the goat has the same three probabilities on every square, so each policy is a point in a triangle. Twice now we have started from the cautious goat, with its return of 3.4, and taken 200 gradient steps on one batch. The unclipped surrogate ended at −3.9, and the penalty with $\beta = 2$ at about 5.5.

Here is the same batch for the third time, with your objective.
"""

# %%
cliff = make_cliff()
old = torch.tensor(CAUTIOUS)  # the probabilities of "inland", "straight" and "seaward"


def true_return(probs):
    return cliff.expected_return(cliff.in_fog(probs))


def clip(epsilon):
    """Your clipped surrogate with this ε, as an objective: a function of a minibatch."""
    return lambda mb: my_clip(mb.log_prob, mb.old_log_prob, mb.advantages, epsilon)


earlier = {"unclipped": ppo.Unclipped(), "fixed KL": ppo.FixedKL(beta=2)}
earlier_paths = {name: cliff.update_in_fog(each, SEED) for name, each in earlier.items()}

# %% [markdown]
r"""
**Predict.** The cautious goat goes seaward with probability 0.2. Where is that after 200 steps with $\epsilon = 0.2$?

? Near 0.24 :: Yes. The clip range is about ratios, and 0.2 × 1.2 = 0.24.
? Near 0.4 :: That would add ε to the probability. But the clip range is about ratios, so ε is a share of the old probability.
? Near 1, since nothing charges for distance :: Nothing charges for it, but beyond the corner nothing pays for it either.
"""

# %% tags=["widget", "drawing"]
# Draws the clipped climb over its own objective, and all three climbs over the true return.
my_clip = use("clipped_surrogate")
visits = cliff.visitation(cliff.in_fog(old))
shares = visits[:, None] / visits.sum() * old  # of the batch, for each square and action
weighted = shares.numel() * shares * cliff.advantages(cliff.in_fog(old))


def draw_three_ways(epsilon):
    def objective(probs):  # on an endless batch
        logs = cliff.in_fog(probs).log().flatten(), cliff.in_fog(old).log().flatten()
        return ppo.clipped_surrogate(*logs, weighted.flatten(), epsilon).clamp(min=-0.599)

    def own_landscape(axes):
        title = "The clipped objective, and the clip range"
        maps.fog_landscape(objective, {"clip": path}, label="objective", levels=30, title=title)(
            axes
        )
        seaward, inland = torch.meshgrid(*[torch.linspace(0, 1, 201)] * 2, indexing="xy")
        ratios = torch.stack([inland, 1 - inland - seaward, seaward], -1) / old
        axes.contour(seaward, inland, (ratios - 1).abs().amax(-1), [epsilon], colors="k")

    path = cliff.update_in_fog(clip(epsilon), SEED)
    paths = {
        f"{name}, {true_return(each[-1]):.1f}".replace("-", "−"): each
        for name, each in (earlier_paths | {"clip": path}).items()
    }
    title = f"True return, from {true_return(old):.1f}"
    return own_landscape, maps.fog_landscape(true_return, paths, title=title)


explore(
    draw_three_ways,
    "Left: the clipped objective, cut off at −0.6. Inside the black outline, all three ratios are "
    "in the clip range. Right: three climbs from the white dot, and their final returns.",
    height=3.6,
    epsilon=slider("ε", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], start=0.2),
)

# %% tags=["claim"]
# Claim: on most batches the clip stops at the rim. With ε = 0.4 it gains as much as the penalty.
narrow, wide = (cliff.update_in_fog(clip(epsilon), SEED) for epsilon in (0.2, 0.4))
stops = torch.stack([cliff.update_in_fog(clip(0.2), s)[-1] for s in ppo.derive_seeds(SEED, 11)])
at_the_rim = (stops / old - torch.tensor([0.8, 1.2, 1.2])).abs().amax(1) < 0.1
assert at_the_rim.sum() > 5 and all(4.3 < true_return(stop) < 4.8 for stop in stops[at_the_rim])
assert abs(narrow[-1, 0] / old[0] - 0.8) < 0.05 and 5.3 < true_return(wide[-1]) < 5.9
free_path, held_path = earlier_paths.values()
assert abs(true_return(free_path[-1]) + 3.9) < 0.05 and 5.2 < true_return(held_path[-1]) < 5.8
assert torch.allclose(narrow[1], free_path[1], atol=1e-5)

# %% [markdown]
r"""
::: result
All three goats set off in the same direction, that of the policy gradient. They differ in what stops them.

| Objective | Its shape | Where the goat stops |
|---|---|---|
| unclipped | a tilted plane | Only at the end of the triangle, where it walks into the sea. |
| fixed KL | the plane minus a bowl | Where one more step would cost as much as it pays. |
| clip | the same plane inside the clip range, bent down outside it | At the rim of the range, with "inland" about 20% less likely, and the other two about 20% more. |

The clip's step raises the return to about 4.6. That is less than the penalty's, but only because the step is shorter. Move the slider to 0.4, and the two gain about the same.

The stop depends a little on the batch. In 14 of 100 other batches that we tried, the goat slid on past the rim, and traded some "straight" for more "seaward".
:::

### Where did the KL term go?

Nothing replaces it. The clip has no spring that pulls back a sample which has gone too far the right way. So you might expect the objective to be level beyond the blue dot. In the left panel it falls from there towards the lower right, gently at first and then faster. Why?

On the cliff, "seaward" has a positive advantage on the inner rows, and a negative one on the edge. In fog, all of these samples have the same ratio. Once it passes $1 + \epsilon$, the good samples stop paying. But the samples from the edge are moving the wrong way, so they go on costing, and the objective falls. **The gains run out, and the losses do not.**

A network ties its samples together in the same way, through its shared weights. But the effect does not need shared weights. Even in a single state, going too far in one direction can lower the objective, because the probabilities must add up to 1. Take three equally likely actions, whose advantages are $+2$, $+1$ and $-3$. We move their three logits in a straight line, in the direction of the policy gradient.
"""

# %% tags=["drawing"]
# Draws three ratios, and the objectives, along a straight line through one state's logits.
my_clip = use("clipped_surrogate")
three = torch.tensor([2.0, 1.0, -3.0])  # with equal probabilities, the gradient is parallel to this
distances, uniform = torch.linspace(0, 2, 81), torch.zeros(3).log_softmax(0)
line = (distances[:, None] * three).log_softmax(1)
line_ratios = (line - uniform).exp()
along = {
    "unclipped": (line_ratios * three).mean(1),
    "clip": torch.tensor([float(my_clip(logs, uniform, three, 0.2)) for logs in line]),
}
by_action = {f"advantage {a:+g}".replace("-", "−"): r for a, r in zip(three, line_ratios.T)}
axis = {"xlabel": "distance along the line"}
show(
    plots.lines(distances, by_action, hlines={"_low": 0.8, "_high": 1.2}, ylabel="ratio", **axis),
    plots.lines(distances, along, ylabel="objective", **axis),
    description="One state's three ratios along a line, with the clip range from 0.8 to 1.2 in "
    "grey, and the two objectives along the same line.",
)

# %% tags=["claim"]
# Claim: the clipped objective peaks where the second action starts to lose, and then falls far.
peak = along["clip"].argmax()
assert 0 < peak == line_ratios[:, 1].argmax() and along["clip"][-1] < 0.5 * along["clip"][peak]
assert (along["unclipped"].diff() > 0).all() and line_ratios[peak, 0] > 1.4

# %% [markdown]
r"""
At first both good actions gain, at the expense of the bad one. Then the bad action has little left to give, and the best action starts to take probability from the second best. The best action stopped paying at 1.2, while the second one's loss counts in full. So along this line the clipped objective has a peak, and then falls. The PPO paper's Figure 2 shows such a peak along a real update of a network.

### What we gain over the penalty

The penalty's step grew with the size of the advantages, which is why no one $\beta$ suited every task. The clip's corners are at $1 \pm \epsilon$, whatever that size. Let us make all advantages ten times as large. We divide the learning rate by ten, so that the first step stays the same.
"""


# %%
def magnified(objective, factor):
    def with_larger_advantages(mb):
        mb.advantages = factor * mb.advantages
        return objective(mb)

    return cliff.update_in_fog(with_larger_advantages, SEED, learning_rate=0.2 / factor)[-1]


# %% tags=["varies"]
my_clip = use("clipped_surrogate")
ends = {}
for name, objective in {"fixed KL": earlier["fixed KL"], "clip": clip(0.2)}.items():
    usual, tenfold = ends[name] = [true_return(magnified(objective, k)) for k in (1, 10)]
    print(f"{name:8}  return {usual:.1f}, and with tenfold advantages {tenfold:.1f}")

# %% tags=["claim"]
# Claim: the penalty now ends in the sea, and the clip ends where it did.
assert ends["fixed KL"][1] < -2 and abs(ends["clip"][0] - ends["clip"][1]) < 0.15

# %% [markdown]
r"""
The penalty's goat is back in the sea, and the clip's goat has not noticed. Multiplying the advantages makes the clip's hill taller, and leaves its top where it was. So $\epsilon$ is a length of step, like lesson 04's target, but it needs no KL and no rule to adapt it.

## 4. Is the clip a bound?

The goat in fog stops at the rim, on most batches. Does a network? The usual gauge is the **clip fraction**: the share of samples whose ratio is outside the range, on either side. It counts the silent samples, and also those that went the wrong way.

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
The fog lifts, and we train a network on the cliff, as in lessons 03 and 04. The best return is 24. A run has 2,000 steps, which make about nine batches. Each update is 16 optimiser steps on the whole batch, at a learning rate that suits the clip well.

We look at all the ratios after one update, and at the most extreme ratios of every update in whole runs.
"""

# %%
epsilon = 0.2
seeds = 32
config = replace(SHORT_RUN, num_envs=16, horizon=16, minibatch_size=256, total_steps=2000)
config = replace(config, epochs=16, learning_rate=0.005)


def compare(arms):
    return ppo.compare(cliff_env, arms, config, seeds, SEED, stacked=True)


def one_update():
    """The first batch of a run, as the policy sees it after the update."""
    with ppo.seeded(SEED), ppo.Envs(cliff_env, config.num_envs, SEED) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, config)
        batch = ppo.make_batch(ppo.collect(envs, policy, config.horizon), config)
        ppo.update(policy, ppo.make_optimizers(policy, config), batch, clip(epsilon), config)
    return ppo.Minibatch(policy, batch)


# %% tags=["drawing"]
# Defines draw_ratios, which draws the ratios of one update and of whole runs.
def draw_ratios(mb, result):
    ratios = mb.ratio.detach()
    highest, lowest = (result.curves("clip", key)[1] for key in ("max_ratio", "min_ratio"))
    edges = {"_low": 1 - epsilon, "_high": 1 + epsilon}
    show(
        plots.histogram(
            {
                "positive advantage": ratios[mb.advantages > 0],
                "negative advantage": ratios[mb.advantages < 0],
            },
            bins=24,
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
    print(f"The largest ratio in any run is {largest:.1f}.")


# %% [markdown]
r"""
**Predict.** With $\epsilon = 0.2$, what is the largest ratio that we will see in any run?

? 1.2, since the ratio is clipped there :: This is the commonest belief about PPO, and it is false. The clip changes the objective, and never touches the policy's probabilities.
? A little more, such as 1.3 :: Even a typical update goes further than that, and we are asking about the most extreme of them all.
? More than 2 :: Yes. A sample stops pushing at its corner, and other things keep moving it.
"""

# %% tags=["varies"]
my_clip, my_fraction = use("clipped_surrogate"), use("clip_fraction")
after, plain = one_update(), compare({"clip": clip(epsilon)})
draw_ratios(after, plain)

# %% tags=["claim"]
# Claim: in runs that learn well, ratios leave the range in nearly every update, and some by far.
highest, lowest = (plain.curves("clip", key)[1] for key in ("max_ratio", "min_ratio"))
assert (highest > 1.2).mean() > 0.9 and (lowest < 0.8).mean() > 0.9
assert highest.max() > 2 and ppo.iqm(highest.mean(1)).low > 1.35
assert plain.summary()["clip"].iqm > 19 and 8 <= highest.shape[1] <= 10
# Claim: in one update many samples leave it, and some of them the wrong way.
assert my_fraction(after.ratio, 0.2) > 0.15
assert ((after.ratio - 1) * after.advantages.sign() < -0.2).any()

# %% [markdown]
r"""
::: result
On the left, many samples lie outside the range. Some even went the wrong way: look for positive advantages below 0.8, and negative ones above 1.2. On the right, nearly every update breaks the range on both sides.

> **Misconception: "PPO keeps the ratio within $1 \pm \epsilon$".** Clipping removes a sample's *incentive* to go further. It builds no wall, so it bounds neither the ratio nor the KL.

Three things carry a silent sample onwards. One optimiser step can jump far past the corner. Adam has momentum, so it keeps going after the gradient has stopped. And the other samples keep moving the weights that all of them share.
:::

### Early stopping

If you want a firmer limit, watch the KL and act on it. **Early stopping** measures the mean KL on each minibatch before its step, and abandons the rest of the update once that exceeds a threshold. In our package the threshold is `Config.max_kl`.
"""

# %%
threshold = 0.01
with_a_brake = replace(config, max_kl=threshold)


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
stop_early = {"stopping early": ppo.Arm(clip(epsilon), with_a_brake)}
stopping = plain | compare(stop_early)  # | puts two results side by side
draw_stopping(stopping)

# %% tags=["claim"]
# Claim: early stopping cuts updates short and lowers the KL, which still ends above the threshold.
histories = [run.history for run in stopping.runs["stopping early"]]
cut_short = torch.tensor([kl for h in histories for kl in h["kl"][h["optimizer_steps"] < 16]])
assert len(cut_short) > 0.7 * sum(len(h["kl"]) for h in histories)
assert (cut_short > threshold).float().mean() > 0.95
free, braked = (ppo.iqm(stopping.curves(name, "kl")[1].mean(1)) for name in stopping.runs)
assert free.beats(braked)

# %% [markdown]
r"""
::: result
Early stopping cuts the updates short, and holds the KL below that of the clip alone. But it notices a step only after it has been taken, so the KL ends *above* the threshold, by as much as one step can add.
:::

That makes it no substitute for a sensible learning rate. Add `learning_rate=0.05` beside `max_kl`, and run these cells again. Now a single step overshoots the threshold several times over.

## 5. Two companions

### The entropy bonus

Clipping discourages one long update. It does not stop many short ones from making the policy certain too early, and we have seen that a certain policy stops learning. It no longer **explores**: it never tries the actions that do not yet look best.

We can pay the policy to stay undecided. Lesson 04 called $-\log \pi(a)$ the surprise at an action. A policy's average surprise at its *own* actions is its **entropy**:

$$
H(s) = -\sum_a \pi_\theta(a \mid s) \log \pi_\theta(a \mid s) .
$$

It is 0 for a certain policy, and largest for a uniform one: with three actions, $\log 3 \approx 1.1$. PPO can add it to the objective with a small weight $c$. The paper uses 0.01 on Atari games, and none on its simulated robots.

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

Early in training, long steps are useful. Near the end they mostly shake a good policy about. So it is common to **anneal** the learning rate: shrink it linearly to 0 over the run. For Atari the paper shrinks $\epsilon$ by the same factor. The two belong together, because the rate sets how fast the ratios move, and $\epsilon$ sets where the pushing stops.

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
Each companion is one line in the objective. `mb.params` holds the logits, and `mb.progress` is the share of the run that is over. The annealed arm shrinks the learning rate too, through its config. We exaggerate the bonus, with $c = 0.1$, so that it shows in a short run.
"""

# %%
bonus = 0.1


def clip_with_bonus(mb):
    return my_bonus(clip(epsilon)(mb), mb.params, bonus)


def annealed_clip(mb):
    narrower = float(my_schedule(epsilon, 0.0, mb.progress))
    return clip(narrower)(mb)


arms = {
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

? The entropy bonus :: The bonus changes where the policy is heading. It does not bring the steps to an end.
? Annealing :: Yes. The learning rate and ε both end near 0, and so must the steps.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
my_bonus, my_schedule = use("with_entropy_bonus"), use("linear_schedule")
companions = plain | compare(arms)
draw_companions(companions)
companions

# %% tags=["claim"]
# Claim: both keep the entropy up, annealing takes the KL down, and both cost return in this run.
last_entropy, last_kl = (
    {name: ppo.iqm(companions.curves(name, key)[1][:, -1]) for name in companions.runs}
    for key in ("entropy", "kl")
)
assert all(last_entropy[name].beats(last_entropy["clip"]) for name in arms)
assert last_kl["annealed"].high < 0.2 * min(last_kl["clip"].low, last_kl["with bonus"].low)
assert all(companions.summary()["clip"].beats(companions.summary()[name]) for name in arms)

# %% [markdown]
r"""
::: result
Each does its job. The bonus keeps the policy undecided, and annealing brings the steps down towards nothing. The annealed policy keeps more entropy too, because it has moved less far from its uniform start.

Neither is free, as the table shows. The cliff needs little exploration, and this run ends while the goat is still improving. So here both of them lower the final return. They are meant for long runs, in which a policy has time to settle on a poor habit, or to be shaken out of a good one.
:::

With the package's `ppo.Clip()`, the same settings are `entropy_coef`, and `anneal_clip` together with `anneal_learning_rate`.

## 6. PPO on one page

You have now written every formula in PPO. Here is how they fit together.
"""

# %%
diagrams.whole_ppo()

# %% [markdown]
r"""
Start with an actor $\pi_\theta$ and a critic $\hat V$, both with random weights. Then repeat three things.

**1. Collect** (lesson 02). Let the actor play $T$ steps in each of $N$ environments. Store the states, actions, rewards and end flags, and the critic's values. Store each action's log-probability too. From now on, that stored number is $\log \pi_{\text{old}}(a_t \mid s_t)$.

**2. Estimate** (lesson 02). Work backwards through the rollout, and compute the TD errors, the advantages, and the critic's targets:

$$
\delta_t = r_t + \gamma \hat V(s_{t+1}) - \hat V(s_t) , \qquad \hat A_t = \delta_t + \gamma \lambda\, \hat A_{t+1} , \qquad \hat R_t = \hat A_t + \hat V(s_t) .
$$

After a terminated step, $\hat V(s_{t+1})$ counts as 0. At the end of any episode, and of the rollout, $\hat A_{t+1}$ counts as 0. Once the targets are computed, normalise the advantages. All of these numbers now stay fixed.

**3. Update** (lessons 03 and 05). For each of $K$ epochs, shuffle the batch, and cut it into minibatches of $M$ samples. For each minibatch:

- compute the ratios with the actor as it is now, $\rho_t = \exp\big( \log \pi_\theta(a_t \mid s_t) - \log \pi_{\text{old}}(a_t \mid s_t) \big)$;
- step the actor *up* the mean of $\min\big( \rho_t \hat A_t ,\; \mathrm{clip}(\rho_t, 1 - \epsilon, 1 + \epsilon)\, \hat A_t \big)$;
- step the critic *down* the mean of $\tfrac{1}{2} \big( \hat V(s_t) - \hat R_t \big)^2$.

Then throw the batch away, and collect a new one. Early stopping, the entropy bonus and annealing are optional additions to step 3.

That is all of **proximal policy optimisation**. "Proximal" means "nearby": each update looks for a better policy near the old one. In the package, the three steps are `ppo.collect`, `ppo.make_batch` and `ppo.update`. In lesson 07 you will write the loop yourself.

**Question 2.** You set $K = 1$ and $M = NT$: one optimiser step per batch. What does $\epsilon$ do?

<details><summary>Answer</summary>

Nothing. The only gradient is taken where all ratios are 1, in the middle of the range, and there it is the policy gradient. The algorithm is then lesson 02's A2C. Clipping matters only from the second step on a batch.

</details>

## 7. Five objectives, one loop

Change the actor's line in step 3, and the same loop runs any of our five objectives: the plain policy gradient of lesson 01, and the four surrogates. Three of them have a **restraint**, something that holds an update back. Which is best?

The PPO paper compared the four surrogates on seven simulated robots. Its Table 1 scales the returns so that a random policy gets 0, and the best result 1:

| Objective | Settings | Scaled return |
|---|---|---|
| unclipped | | −0.39 |
| fixed KL | $\beta$ = 0.3, 1, 3, 10 | 0.62, 0.71, 0.72, 0.69 |
| adaptive KL | $d_{\text{targ}}$ = 0.003, 0.01, 0.03 | 0.68, 0.74, 0.71 |
| clip | $\epsilon$ = 0.1, 0.2, 0.3 | 0.76, **0.82**, 0.70 |

There is one large gap, between no restraint and any restraint. The other gaps are small, and with three seeds for each robot and no intervals, it is hard to know what to make of them. The paper also used the same learning rate for every row. We will hold our own contest on the cliff, in two rounds.

### Round 1: one learning rate for all

Every arm gets the same experience and the same number of optimiser steps. The learning rate is 0.02, four times that of section 4, which is bold on purpose. Each restraint's own setting is the best of five values, which we tried beforehand on other seeds. Where values were too close to call, we took the one whose worst seed did best.

| Objective | Values tried, with the best in bold |
|---|---|
| fixed KL | $\beta$ = 0.1, 0.3, **1**, 3, 10 |
| adaptive KL | $d_{\text{targ}}$ = 0.01, 0.03, **0.1**, 0.3, 1 |
| clip | $\epsilon$ = 0.05, 0.1, **0.2**, 0.4, 0.8 |
"""

# %%
my_clip = use("clipped_surrogate")
shared_rate = 0.02
objectives = {
    "policy gradient": ppo.PolicyGradient(),
    "unclipped": ppo.Unclipped(),
    "fixed KL": ppo.FixedKL(beta=1),
    "adaptive KL": ppo.AdaptiveKL(target=0.1),
    "clip": clip(0.2),
}


def contest(rates):
    entrants = {
        name: ppo.Arm(objective, replace(config, learning_rate=rates[name]))
        for name, objective in objectives.items()
    }
    return compare(entrants)


# %% [markdown]
r"""
**Predict.** Each objective's final return comes with a 95% interval. Where will the largest gap be between those intervals?

? Between the clip and all the others :: The clip is the famous one. But on the triangle, the penalty stopped the goat just as well.
? Between the policy gradient and the four surrogates :: The ratio makes the surrogate right near the old policy. It does nothing to keep the policy there.
? Between the three with a restraint and the two without :: Yes, as in the paper's table.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
first_round = contest(dict.fromkeys(objectives, shared_rate))
plots.comparison(
    first_round, f"Learning curves and final returns of {counted(len(objectives), 'objective')}."
)
first_round

# %% tags=["claim"]
# Claim: each restraint beats each objective without one, and the three end close together.
first = first_round.summary()
without, restrained = list(objectives)[:2], list(objectives)[2:]
assert all(first[a].beats(first[b]) for a in restrained for b in without)
assert all(19 < first[name].iqm < 23 for name in restrained)
assert all(
    first_round.scores[name].min() < 2 and first_round.scores[name].max() > 18 for name in without
)

# %% [markdown]
r"""
::: result
**Any restraint beats none.** The intervals of the clip and of both penalties lie wholly above those of the other two. Without a restraint, training is a lottery: a few seeds do well, and others are ruined. The three restraints end close together, at about 21. The dots show that a restraint makes ruin rarer, but does not rule it out.
:::

### Round 2: each at its own best rate

Was that fair? A small learning rate is a restraint too, and we denied it to the two objectives that have no other. So we also tuned the rate for each objective. Each objective had ten tries in all. The three with a setting of their own had spent five on that setting, and tried five more rates, from 0.00125 to 0.04. The other two spent all ten on rates, from 0.001 to 0.02. Close calls again went to the better worst seed, and no winner lay at an end of its range.

**Both searches are precomputed**, by `benchmarks/tune_objectives.py` in the course's repository. The best of several noisy results is partly luck, which is why the winners run here on fresh seeds.
"""

# %%
best_rates = {
    "policy gradient": 0.002,
    "unclipped": 0.003,
    "fixed KL": 0.01,
    "adaptive KL": 0.0025,
    "clip": 0.0025,
}


# %% tags=["drawing"]
# Defines draw_rounds, which draws the final returns of both rounds on one scale.
def draw_rounds(first, second):
    titles = f"All at a learning rate of {shared_rate:g}", "Each at its own best rate"
    show(
        *(
            plots.scores(result.scores, title=title, xlim=(-5, 25))
            for result, title in zip((first, second), titles)
        ),
        description="The final returns of both rounds: a dot for each of "
        f"{counted(len(first.seeds), 'seed')}, and their IQM with its 95% interval.",
    )


# %% [markdown]
r"""
**Predict.** What becomes of the gap?

? It stays, since a long climb on the surrogate ends in the sea :: With a small rate, 16 steps are no long climb. They end while the surrogate is still right.
? It closes :: Yes. On this small task, a well-chosen learning rate is restraint enough.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
second_round = contest(best_rates)
draw_rounds(first_round, second_round)
second_round

# %% tags=["claim"]
# Claim: all five are now close, with narrow intervals. The rate mattered far more without restraint.
second = second_round.summary()
assert all(each.iqm > 19.5 and each.high - each.low < 3.5 for each in second.values())
assert not any(second[a].iqm > second[b].iqm + 1.5 for a in restrained for b in without)
assert all(second[name].iqm > 21 and second[name].iqm - first[name].iqm > 6 for name in without)
assert all(second[name].iqm - first[name].iqm < 3.5 for name in restrained)

# %% [markdown]
r"""
::: result
**The gap closes.** The two objectives without a restraint have caught up, and all five end within a few points of the best return, 24. The intervals are narrow, so this is a finding, and not a lack of data: on this task, a restraint gains nothing once the rate is tuned.

Now compare the two panels. The bold learning rate cost each of the two objectives without a restraint more than six points. It cost the three with a restraint far less.
:::

### So what is a restraint for?

Each round showed one learning rate for each objective. To see both rounds in one picture, we take the surrogate with no restraint, with a penalty and with the clip, and train each at four rates.
"""

# %% tags=["varies"]
my_clip = use("clipped_surrogate")
rates = [0.001, 0.003, 0.01, 0.03]
surrogates = {"unclipped": ppo.Unclipped(), "fixed KL": ppo.FixedKL(beta=1), "clip": clip(0.2)}
sweep = compare(
    {
        f"{name}, {rate:g}": ppo.Arm(objective, replace(config, learning_rate=rate))
        for name, objective in surrogates.items()
        for rate in rates
    }
)
scores = torch.stack([torch.tensor(each) for each in sweep.scores.values()], dim=1)
by_rate = dict(zip(surrogates, scores.split(len(rates), dim=1)))  # each [seeds, rates]
axis = {"xscale": "log", "xticks": rates, "xticklabels": [f"{rate:g}" for rate in rates]}
show(
    plots.lines(rates, by_rate, xlabel="learning rate", ylabel="final return", **axis),
    description=f"The final return at each learning rate: the IQM of {counted(seeds, 'seed')}, "
    "with its 95% interval.",
)

# %% tags=["claim"]
# Claim: the unclipped surrogate has a peak, and both restraints have a plateau of nearly its height.
slow, peak, past, far = (ppo.iqm(column) for column in by_rate["unclipped"].T)
assert all(peak.beats(each) for each in (slow, past, far))
for name in ("fixed KL", "clip"):
    too_slow, *plateau = (ppo.iqm(column) for column in by_rate[name].T)
    assert plateau[0].beats(too_slow) and plateau[-1].beats(far)
    assert all(peak.iqm - 4 < each.iqm < peak.iqm + 1 for each in plateau)

# %% [markdown]
r"""
At the smallest rate, all three learn too slowly for so short a run. After that, the unclipped surrogate has a **peak**: it is excellent at 0.003, and clearly worse at three times that rate. The penalty and the clip have a **plateau**, and do well over a tenfold range. **What a restraint buys here is tolerance of a badly chosen step size.**

That is worth a great deal. We found the best rates by training thousands of goats, which nobody can afford with a robot or a language model. There you guess a rate, and you want an objective that forgives the guess.

**Now change this and see.** Add 0.1 to `rates`. The clip's plateau ends there, and the penalty's goes on. Remember section 4: the clip stops paying for a long step, but it does not pull the policy back.

So our contest gives no reason to prefer the clip to a penalty. In round 2 the clip even tends to come last, a point or two behind the best. A run has only nine updates, and the clip stops each one pushing at 20%. (Try `clip(0.8)` at the clip's rate, and it draws level.) The clip's appeal is that it is simple: it needs one stored number for each sample, no KL, and no rule to adapt a price. And the cliff is one small task. In the course's repository, `docs/benchmarks.md` repeats the paper's table on three others, and there too the unclipped surrogate comes last, while most of the other intervals overlap.

Here is the median goat that your clipped surrogate trained in round 2.
"""

# %% tags=["varies"]
median = second_round.scores["clip"].argsort()[seeds // 2]
watch(cliff_env, second_round.runs["clip"][median].agent, seed=SEED)

# %% [markdown]
r"""
**Question 3.** One run logs a clip fraction of 0% in every update, and another 70%. What do you suspect in each?

<details><summary>Answer</summary>

At 0% the ratios never reach the corners. The steps may be needlessly small, or a bug may be holding the ratio at 1, as one in the next lesson does. At 70% most samples are outside the range, so the policy is moving much further than $\epsilon$ suggests. Lower the learning rate or the number of epochs, and check that the ratios start at 1.

</details>

## 8. The playground

This section is extra, so stay as long as you like. The playground trains eight seeds whenever you press **Train**, in a few seconds. Earlier tries stay on the plot, and **Watch it play** shows the latest agent. A curve counts an episode only when it ends, so it lags behind the final return, which is measured afterwards. It starts on CartPole with `my_own`, which is your clipped surrogate. Here are three things to try.

- Choose the unclipped surrogate, and compare its KL with the clip's. Then lower its learning rate to 0.001.
- Set $K = 1$, and train both the clip and the policy gradient. Question 2 says what you should see.
- Take the minimum out of `my_own`, so that it returns `(mb.ratio.clamp(1 - epsilon, 1 + epsilon) * mb.advantages).mean()`. What happens to the KL?

You can write any objective in `my_own`. It gets the slider for $\epsilon$ because it has a parameter of that name.
"""

# %% tags=["widget"]
my_clip = use("clipped_surrogate")


def my_own(mb, epsilon):
    return my_clip(mb.log_prob, mb.old_log_prob, mb.advantages, epsilon)


playground(SEED, my_own=my_own)

# %% [markdown]
r"""
## What to remember

- The clipped surrogate stops paying a sample once its ratio has moved by $\epsilon$ in the direction that it wanted. Beyond that corner, the sample's gradient is 0.
- The minimum keeps the gradient of samples that moved the wrong way. Gains run out and losses do not, and that holds an update back.
- Clipping removes an incentive. It bounds neither the ratio nor the KL, and early stopping acts one step late.
- An entropy bonus delays certainty. Annealing shrinks the steps towards the end.
- PPO repeats three things: collect a rollout, estimate its advantages, and take $K$ epochs of clipped steps.
- A restraint makes training forgive a bad step size. The clip is the simplest one, and not always the best.

## Challenge: `fenced_surrogate`

*Extra, unless your teacher sets it. About 20 minutes.*

The clip is no bound. Can you design an objective that does keep the ratios near 1, and still learns?

Your function gets the same three tensors as `clipped_surrogate`, and returns a scalar to maximise. The judge lets a small network climb it for 200 steps of Adam, on one batch of 64 samples. Then it asks two things.

- **Stay inside the fence.** Every ratio must end between 0.7 and 1.3.
- **Earn enough.** The clipped surrogate with $\epsilon = 0.2$ gains the most when every sample has reached its corner. Your final ratios must earn at least 80% of that gain, so standing still will not do.

There are three batches, with advantages of very different sizes. Within a batch, most advantages are small, and a few are large. Try the clip itself first, to see how far its ratios stray.

<details><summary>Hint</summary>

Sketch one sample's objective against its ratio, as in section 2. When other samples drag it past its corner, what slope would bring it back?

</details>

<details><summary>Another hint</summary>

In lesson 04, a parabola had its top at $\rho = 1 + A / \beta$. Must all samples have the same $\beta$?

</details>
"""


# %% tags=["challenge"]
def fenced_surrogate(log_prob, old_log_prob, advantages):
    """Three [B] tensors -> a scalar to maximise."""
    ### BEGIN SOLUTION
    # Lesson 04's parabola, with a price for each sample that puts its top at that sample's corner.
    # This is the objective of Xie and others' Simple Policy Optimization.
    change = (log_prob - old_log_prob).exp() - 1
    price = advantages.abs() / 0.2
    return (change * advantages - price * change**2 / 2).mean()
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("fenced_surrogate")
verdict

# %% tags=["claim"]
# Claim: the challenge can be met.
assert verdict

# %% [markdown]
r"""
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
- Wang and others, [Truly Proximal Policy Optimization](https://arxiv.org/abs/1903.07940), shows that the clip does not bound the ratio. It and Xie and others' [Simple Policy Optimization](https://arxiv.org/abs/2401.16025) each propose a repair, so try the challenge first.
- Engstrom and others, [Implementation Matters in Deep Policy Gradients](https://arxiv.org/abs/2005.12729), finds that details of the code, and not the objective, explain most of PPO's lead over its predecessor TRPO.
"""
