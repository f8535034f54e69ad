# %% [markdown]
r"""
# 04 · The KL-penalty surrogate

Lesson 03 left us with a surrogate that is right near the old policy, and a theorem that says: maximise it, minus a constant times the distance moved. The theorem's constant was useless. Can we keep the idea, and find a constant that works?

**After this lesson you can**

- compute the KL divergence between two policies, and say why its direction matters;
- estimate it from samples in three ways, and explain a negative estimate;
- predict how far a KL penalty lets the policy move;
- let the algorithm choose the penalty's weight for itself.

*About 65 minutes. Builds on lessons 01 to 03.*
"""

# %% tags=["setup"]
from dataclasses import dataclass, replace

import torch

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, check, counted, explore, plots
from ppo_lite.course import prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. How far has a policy moved?

The learning rate limits how far the *weights* move, but that is the wrong distance. Add 100 to every logit, and the policy does not change at all. Add 2 to one of two equal logits, and a coin toss becomes 88 to 12. We need to measure the change in *behaviour*. In one state, the **Kullback-Leibler divergence** from the old policy to the new one is

$$
\mathrm{KL}(\text{old} \,\Vert\, \text{new}) = \sum_a \pi_{\text{old}}(a) \log \frac{\pi_{\text{old}}(a)}{\pi_\theta(a)} = \mathbb{E}_{a \sim \pi_{\text{old}}}\left[ -\log \rho \right] , \tag{1}
$$

where $\rho = \pi_\theta(a) / \pi_{\text{old}}(a)$ is lesson 03's ratio. Call $-\log \pi(a)$ a policy's *surprise* at $a$. The KL is how much more the old policy's actions surprise the new policy than the old one, on average.

Two facts about the ratio will carry this whole lesson. First, its mean is 1:

$$
\mathbb{E}_{a \sim \pi_{\text{old}}}[\rho] = \sum_a \pi_\theta(a) = 1 . \tag{2}
$$

Second, the logarithm lies below its tangent at 1: $\log \rho \le \rho - 1$, with equality only at $\rho = 1$. Together they give $\mathrm{KL} \ge \mathbb{E}[1 - \rho] = 0$. So the KL is never negative, and it is 0 only when the two policies agree.

### Exercise 1: `categorical_kl`

*Difficulty ●●○ · about 7 minutes*

Compute equation (1) for each of `B` states, from the logits of the old and of the new policy. Gradients must flow to `logits`, and the result must stay finite when logits are in the hundreds.

<details><summary>Hint</summary>

Turn both sets of logits into log-probabilities first, as in lesson 01. Which policy's *probabilities* do you need as well?

</details>
"""


# %% tags=["exercise"]
def categorical_kl(old_logits, logits):
    """Two [B, n_actions] tensors -> KL(old || new) for each row, [B]."""
    ### BEGIN SOLUTION
    old = torch.log_softmax(old_logits, dim=-1)
    new = torch.log_softmax(logits, dim=-1)
    return (old.exp() * (old - new)).sum(dim=-1)
    ### END SOLUTION


# %% tags=["check"]
check("categorical_kl")

# %% [markdown]
r"""
The KL is not symmetric, so it is no true distance. Let the old policy be a coin toss between two actions.
"""

# %%
p = torch.linspace(0.002, 0.998, 499)  # the new probability of the first action
new_logits, old_logits = torch.stack([p, 1 - p], dim=1).log(), torch.zeros(len(p), 2)


def both_directions():
    return my_kl(old_logits, new_logits), my_kl(new_logits, old_logits)


# %% [markdown]
r"""
**Predict.** The new policy all but abandons one of the two actions. Which KL becomes large?

? KL(old ‖ new) :: Yes. The old policy still takes that action half of the time, and the new one is hugely surprised by it.
? KL(new ‖ old) :: No. This one averages over the new policy's actions, and none of them surprises a coin toss much.
? Both :: Both grow, but only one of them grows without limit. Ask whose actions each one averages over.
"""

# %% tags=["drawing"]
# Draws both directions of the KL against the new policy.
my_kl = use("categorical_kl")
forward, backward = both_directions()
old_first = old_logits[0].softmax(0)[0]
show(
    plots.lines(
        p,
        {"KL(old ‖ new)": forward, "KL(new ‖ old)": backward},
        xlabel=f"new probability of the first action (the old one is {old_first:.2g})",
        ylabel="KL",
    ),
    description="Both directions of the KL, against the new probability of one of two actions.",
)

# %% tags=["claim"]
# Claim: the directions agree nearby, only one is unbounded, and a KL of 0.01 is about 57 to 43.
nearby = (p - 0.5).abs() < 0.1
assert torch.allclose(forward[nearby], backward[nearby], rtol=0.03, atol=1e-6)
assert backward.max() < 0.7 and forward.max() > 2.4
assert abs(forward[(p - 0.57).abs().argmin()] - 0.01) < 0.001

# %% [markdown]
r"""
::: result
For small changes the two agree. But $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$ goes to infinity when the new policy abandons an action that the old one used, while the other direction never exceeds $\log 2$ here. Abandoning an action is exactly the collapse of lesson 01, so this is the direction that we want.
:::

We have the old policy's samples, so an average under the old policy is the easier one to estimate. **Until lesson 13, "the KL" always means $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$.** For a sense of scale: a KL of 0.01 takes a coin toss to about 57 to 43.

## 2. Estimating the KL from samples

Equation (1) needs the old probability of *every* action. Many implementations store only the log-probability of the action taken, and estimate the KL from the sampled ratios. Three estimators are in use:

$$
k_1 = -\log \rho , \qquad k_2 = \tfrac{1}{2} (\log \rho)^2 , \qquad k_3 = (\rho - 1) - \log \rho .
$$

- $k_1$ is equation (1) as it stands, so it is unbiased. But it is negative whenever the action became more likely, and its average is a small difference between large terms.
- $k_3$ adds $\rho - 1$, which has mean zero by equation (2). That is lesson 02's baseline trick again: no bias, and when the policies are close, the added term cancels most of the noise. (If a rare action has become common, its huge ratio makes $k_3$ the noisier one.) By the tangent inequality, it is never negative.
- $k_2$ is what $k_3$ becomes for small changes. With $y = \log \rho$, we have $k_3 = e^y - 1 - y = \tfrac{1}{2} y^2 + \tfrac{1}{6} y^3 + \cdots$. Dropping the later terms makes it biased.

### Exercise 2: `kl_estimates`

*Difficulty ●○○ · about 5 minutes*

Return the tuple `(k1, k2, k3)`, each with one entry per sample.

<details><summary>Hint</summary>

All three are functions of $\log \rho$, so compute that first. Which policy is on top in $\rho$?

</details>
"""


# %% tags=["exercise"]
def kl_estimates(log_prob, old_log_prob):
    """Two [B] tensors -> a tuple of three [B] tensors."""
    ### BEGIN SOLUTION
    log_ratio = log_prob - old_log_prob
    k1 = -log_ratio
    k2 = 0.5 * log_ratio**2
    k3 = log_ratio.exp() - 1 - log_ratio
    return k1, k2, k3
    ### END SOLUTION


# %% tags=["check"]
check("kl_estimates")

# %% [markdown]
r"""
We draw 2,000 minibatches of 64 actions from an old policy with four actions, and average each estimator over each minibatch. We do so for a small change of policy, and for a large one.
"""

# %%
minibatches, minibatch_size = 2000, 64
changes = {"small": 0.15, "large": 2.0}  # how far the logits move

torch.manual_seed(SEED)
old = torch.tensor([0.4, 0.3, 0.2, 0.1]).log()
actions = torch.multinomial(old.exp(), minibatches * minibatch_size, replacement=True)
actions = actions.reshape(minibatches, minibatch_size)


def truth_and_estimates(size):
    """The true KL, and the averages of k1, k2 and k3 over each minibatch."""
    new = (old + size * torch.tensor([1.0, -1.0, 0.0, 0.5])).log_softmax(0)
    per_sample = my_estimates(new[actions].flatten(), old[actions].flatten())
    k1, k2, k3 = (k.reshape(actions.shape).mean(1) for k in per_sample)
    return my_kl(old[None], new[None])[0], k1, k2, k3


# %% [markdown]
r"""
**Predict.** The true KL is positive. For the small change, how often is the *average* of 64 values of $k_1$ negative?

? Never, because a KL cannot be negative :: The true KL cannot. But k₁ is right only on average, and a minibatch can fall below zero.
? In about one minibatch in a hundred :: It happens far more often. Even after averaging 64 values, the noise is larger than this small KL.
? In about one minibatch in three :: Yes. Even after averaging 64 values, the noise is larger than this small KL.
"""

# %% tags=["drawing"]
# Draws a histogram of the three estimators for each change.
my_kl = use("categorical_kl")
my_estimates = use("kl_estimates")

results = {name: truth_and_estimates(size) for name, size in changes.items()}
panels = [
    plots.histogram(
        {"k1": k1, "k2": k2, "k3": k3},
        bins=60,
        vlines={"true KL": truth},
        xlabel="estimate from one minibatch",
        ylabel="minibatches",
        title=f"A {name} change: k1 is negative in {(k1 < 0).float().mean():.0%}",
    )
    for name, (truth, k1, k2, k3) in results.items()
]
show(
    *panels,
    description="Histograms of the three estimators with the true KL marked, for minibatches of "
    f"{counted(minibatch_size, 'action')}.",
)

# %% tags=["claim"]
# Claim: k1 is noisy and often negative; k2 is biased for a large change; k3 is neither.
truth, k1, k2, k3 = results["small"]
assert 0.27 < (k1 < 0).float().mean() < 0.4 and k1.std() > 10 * k3.std()
assert abs(k2.mean() / truth - 1) < 0.05 and abs(k3.mean() / truth - 1) < 0.02
truth, k1, k2, k3 = results["large"]
assert k2.mean() > 1.5 * truth and k3.std() < k1.std()
assert abs(k1.mean() / truth - 1) < 0.03 and abs(k3.mean() / truth - 1) < 0.03

# %% [markdown]
r"""
::: result
For the small change, $k_1$ is negative in about a third of the minibatches, while $k_2$ and $k_3$ are sharp and lie on top of each other. So an occasional negative "approximate KL" in somebody's log need not be a bug. It is probably $k_1$.
:::

Now look at the large change, on the right. There $k_2$ is far off, and $k_3$ is still centred on the truth.

Our package stores all the old logits, which is cheap with few actions, so its `mb.kl` is exact.

## 3. The penalty

Now take lesson 03's bound, and make two practical changes. Replace the constant by a weight $\beta$ (beta) that we choose. Replace the maximum KL over all states by the mean over the batch's states:

$$
L^{\text{KL}}(\theta) = \hat{\mathbb{E}}_t\left[\, \rho_t\, \hat A_t - \beta\, \mathrm{KL}_t \,\right] , \tag{3}
$$

where $\mathrm{KL}_t$ is equation (1) in the state $s_t$. The PPO paper calls this *fixed KL*, although it is $\beta$ that is fixed. **Both changes give up the guarantee.** A small mean allows a large change in a rare state, and says nothing about states outside the batch. What remains is a heuristic with the theorem's shape.

### Exercise 3: `kl_penalty_surrogate`

*Difficulty ●○○ · about 4 minutes*

Write equation (3), as an objective to maximise. `kl` holds $\mathrm{KL}_t$ for each sample.

<details><summary>Hint</summary>

The first term is lesson 03's surrogate, $L^{\text{CPI}}$. The penalty can only hold the policy back if gradient flows through it.

</details>
"""


# %% tags=["exercise"]
def kl_penalty_surrogate(log_prob, old_log_prob, advantages, kl, beta):
    """Four [B] tensors, beta: float -> a scalar to maximise."""
    ### BEGIN SOLUTION
    ratio = torch.exp(log_prob - old_log_prob)
    return (ratio * advantages - beta * kl).mean()
    ### END SOLUTION


# %% tags=["check"]
check("kl_penalty_surrogate")

# %% [markdown]
r"""
### How far does it let the policy go?

The KL is at its minimum when the policies agree, so there its gradient is zero, and the first step is still the policy gradient. After that the penalty acts like a spring. We can work out where the spring stops us.

Take one state, with exact advantages $A$, and write the ratio as $\rho = 1 + x$. For a small change $\log \rho \approx x$, so $k_2$ gives $\mathrm{KL} \approx \tfrac{1}{2} \mathbb{E}[x^2]$. The advantages have mean zero, so $\mathbb{E}[\rho A] = \mathbb{E}[x A]$, and the objective is

$$
\mathbb{E}\left[\, x A - \tfrac{1}{2} \beta x^2 \,\right] .
$$

That is a parabola for each action, with its peak at $x = A / \beta$. We chose each $x$ freely, so we must check that the new probabilities still add up to 1. By equation (2), they do if $\mathbb{E}[x] = 0$. That holds for $x = A / \beta$, because the advantages have mean zero. So the best new policy, and its distance from the old one, are

$$
\rho \approx 1 + \frac{A}{\beta} , \qquad \mathrm{KL} \approx \frac{\mathbb{E}[A^2]}{2 \beta^2} . \tag{4}
$$

The widget checks this without the approximation. The old policy tosses a coin between an action with advantage $+A$ and one with $-A$. We work out your objective for many new policies, and a dot marks the best of them.
"""

# %%
better = torch.linspace(0.002, 0.998, 499)  # the new probability of the better action
log_probs = torch.stack([better, 1 - better], dim=1).log()
coin = torch.tensor([0.5, 0.5]).log()  # a "batch" that holds each of the two actions once


def kl_by_policy():
    return my_kl(coin.expand_as(log_probs), log_probs)


def objective_by_policy(size, beta):
    advantages = torch.tensor([size, -size], dtype=torch.float32)
    pairs = zip(log_probs, kl_by_policy())
    return torch.stack([my_penalty(new, coin, advantages, kl.expand(2), beta) for new, kl in pairs])


# %% [markdown]
r"""
With $A = 1$, a weight of $\beta = 5$ gives a KL of about 0.02. Now suppose that we measure rewards in other units, which makes $A = 10$.

**Predict.** Which $\beta$ gives a KL of 0.02 now?

? Still 5, since only the units changed :: The advantages change with the units, but the KL does not. So the same penalty now holds back a pull that is ten times as strong.
? 50, ten times as much :: Yes. Both terms of the objective are then ten times as large, and its peak is where it was.
? 0.5, a tenth as much :: That weakens the spring just when the pull has grown, so the step gets longer still.
"""

# %% tags=["widget", "drawing"]
# Draws the objective with and without the penalty, under sliders for β and A.
my_kl = use("categorical_kl")
my_penalty = use("kl_penalty_surrogate")


def draw_penalty(beta, size):
    penalised = objective_by_policy(size, beta)
    best = penalised.argmax()
    kl, predicted = kl_by_policy()[best], size**2 / 2 / beta**2
    panel = plots.lines(
        better,
        {"fixed KL": penalised, "unclipped": objective_by_policy(size, 0.0)},
        dots=[(better[best], penalised[best])],
        vlines={"old policy": coin[0].exp()},
        xlabel="new probability of the better action",
        ylabel="objective",
        ylim=(-size, size),
        title=f"KL at the maximum: {kl:.2g}. Equation (4) says {predicted:.2g}",
    )
    return panel


explore(
    draw_penalty,
    "The unclipped and the penalised objective, against the new probability of the better action.",
    beta=slider("β", [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50], start=5),
    size=slider("advantage A", [0.1, 0.3, 1, 3, 10], start=1),
)

# %% tags=["claim"]
# Claim: equation (4) holds for small steps, and only the ratio of A to β matters.
kls = kl_by_policy()
step = {pair: kls[objective_by_policy(*pair).argmax()] for pair in ((1, 5), (10, 5), (10, 50))}
assert abs(step[1, 5] - 0.02) < 0.002 and abs(step[10, 50] - 0.02) < 0.002
assert step[10, 5] > 20 * step[1, 5]

# %% [markdown]
r"""
::: result
Ten times the advantage multiplies the KL by more than twenty, and it takes $\beta = 50$ to bring it back. (Equation (4) overestimates such long steps. It was derived for short ones.) **$\beta$ does not set the step. The ratio of the advantages to $\beta$ does.**
:::

In training we normalise the advantages, which removes the units of reward. Yet that does not make one $\beta$ right everywhere. The estimates are part signal and part noise, and across many similar states the noise largely cancels. So the $A$ in equation (4) is only the signal, whose size normalising does not fix. It depends on the task, and on how much is left to learn.

## 4. A fixed $\beta$ in training

`Penalty` wraps your function as an objective for `ppo.train`. `SHORT_RUN` holds the settings of lesson 03, with $K = 8$ epochs, and `stacked=True` makes `ppo.compare` several times faster by training the seeds together. We first compare three values of $\beta$ on CartPole.
"""

# %%
config = SHORT_RUN  # lesson 03's settings: 20 updates of about 1,000 steps, learning rate 0.01
betas = (0.03, 1, 30)
seeds = 8


@dataclass(frozen=True)
class Penalty:
    beta: float

    def __call__(self, mb):
        return my_penalty(mb.log_prob, mb.old_log_prob, mb.advantages, mb.kl, self.beta)


# %% tags=["drawing"]
# Defines draw_fixed, which draws the return and the KL for each β.
def draw_fixed(fixed):
    show(
        plots.curves(fixed, ylabel="episode return"),
        plots.curves(fixed, "kl", yscale="log", ylabel="KL of each update"),
        description="The return and the KL(old ‖ new) of each update over training, for each beta.",
        height=3.5,
    )


# %% [markdown]
r"""
**Predict.** Which $\beta$ learns fastest?

? 0.03, which allows the longest steps :: Its steps are the longest, but too long to trust, much like those of the unclipped surrogate.
? 1, in the middle :: Yes. Its steps are long enough to make progress, and short enough for the surrogate to hold.
? 30, which is the safest :: It is safe, but its steps are so short that the agent crawls.
"""

# %% tags=["varies"]
my_penalty = use("kl_penalty_surrogate")
arms = {f"fixed KL, β = {beta:g}": Penalty(beta) for beta in sorted(betas)}
fixed = ppo.compare("CartPole-v1", arms, config, seeds=seeds, seed=SEED, stacked=True)
draw_fixed(fixed)
fixed

# %% tags=["claim"]
# Claim: β sets the KL over orders of magnitude, and β = 1 does best during training.
weak, middle, strong = (ppo.iqm(fixed.curves(name, "kl")[1][:, :5].mean(1)).iqm for name in arms)
assert weak > 10 * middle and middle > 30 * strong
average = [ppo.iqm(fixed.curves(name)[1].mean(1)).iqm for name in arms]
assert average[1] == max(average) and fixed.summary()["fixed KL, β = 30"].iqm < 100
assert fixed.scores["fixed KL, β = 1"].min() > 50

# %% [markdown]
r"""
::: result
With $\beta = 0.03$ the spring is too weak: the steps are huge, and learning suffers. With $\beta = 30$ it is too strong, and the agent crawls. $\beta = 1$ does best, and none of its runs collapses.
:::

The table can differ from the ends of the curves. A curve counts an episode only when it ends, so a good run's curve lags behind its policy, or stops early. The table scores each final policy on fresh episodes.

Does a $\beta$ carry over to another task? We take the middle one of our values, and use it to swing up a pendulum. There the action is a real number, so the policy is a bell curve whose centre and width are learned, and the sum in equation (1) becomes an integral. Nothing else changes. We use this task only to see its KL, and stop long before it is learned.
"""

# %%
pendulum_steps = 12_000


def middle_arm(result):
    """The name of the arm in the middle, and the β that it was trained with."""
    name = list(result.runs)[len(result.runs) // 2]
    return name, float(result.runs[name][0].history["beta"][0])


def on_pendulum(name, beta):
    arms, shorter = {name: Penalty(beta)}, replace(config, total_steps=pendulum_steps)
    # The final return is not used, so one episode will do to measure it.
    return ppo.compare(
        "Pendulum-v1", arms, shorter, seeds=seeds, seed=SEED, episodes=1, stacked=True
    )


# %% tags=["drawing"]
# Defines draw_tasks, which draws the KL of each update on both tasks.
def kl_by_task(fixed, pendulum):
    """The KLs [seeds, updates] of the arm that ran on both, for as many updates as both made."""
    (name,) = pendulum.runs
    kls = {"CartPole": fixed.curves(name, "kl")[1], "Pendulum": pendulum.curves(name, "kl")[1]}
    updates = min(kl.shape[1] for kl in kls.values())
    return {task: kl[:, :updates] for task, kl in kls.items()}


def draw_tasks(fixed, pendulum):
    kls = kl_by_task(fixed, pendulum)
    updates = kls["Pendulum"].shape[1]
    show(
        plots.lines(
            range(1, updates + 1),
            kls,
            xlabel="update",
            ylabel="KL of each update",
            ylim=(0, None),
            title=f"The same β = {middle_arm(pendulum)[1]:g}, on two tasks",
        ),
        description=f"The KL(old ‖ new) over {counted(updates, 'update')}, on CartPole and on "
        "Pendulum.",
    )


# %% [markdown]
r"""
**Predict.** With the same $\beta$, how do the KLs of the updates compare on the two tasks?

? They are about equal, since advantages are normalised :: Normalising fixes the size of signal and noise together. The step follows the signal alone, and that differs between tasks.
? They differ, but each stays level :: They do differ. But the signal also changes as the agent learns, and the step changes with it.
? They differ, and each drifts during training :: Yes. The step follows the signal in the advantages, which depends on the task and on the moment.
"""

# %% tags=["varies"]
my_penalty = use("kl_penalty_surrogate")
pendulum = on_pendulum(*middle_arm(fixed))
draw_tasks(fixed, pendulum)

# %% tags=["claim"]
# Claim: with one β the KL falls on CartPole and rises on Pendulum.
cart, swing = (ppo.iqm(kl).iqm for kl in kl_by_task(fixed, pendulum).values())
assert cart[:3].mean() > 2 * swing[:3].mean()
assert cart[:4].mean() > 1.3 * cart[-4:].mean() and swing[-4:].mean() > 1.3 * swing[:4].mean()

# %% [markdown]
r"""
::: result
A fixed $\beta$ is not a fixed step. The same $\beta = 1$ starts with steps several times longer on CartPole than on Pendulum. Then they shrink on the one task, and grow on the other. Whatever step you wanted, this $\beta$ is too weak at some moments and too strong at others.
:::

## 5. Let $\beta$ adapt

What we really care about is the KL, and we can measure it. So choose a **target** $d_{\text{targ}}$ for it (this $d$ is a divergence, not lesson 03's visits), and steer $\beta$ like a thermostat. After each update, measure the mean KL over the batch, $\overline{\mathrm{KL}}$, and set $\beta$ for the *next* update:

$$
\beta \leftarrow
\begin{cases}
\beta / 2 & \text{if } \overline{\mathrm{KL}} \lt d_{\text{targ}} / 1.5 \\
2 \beta & \text{if } \overline{\mathrm{KL}} \gt 1.5\, d_{\text{targ}} \\
\beta & \text{otherwise.}
\end{cases}
$$

This is the PPO paper's rule, and it calls the numbers 1.5 and 2 heuristic. Because $\beta$ changes by a *factor*, ten updates can correct it a thousandfold.

### Exercise 4: `adapt_beta`

*Difficulty ●○○ · about 4 minutes*

Write the rule. All three arguments are plain floats, and `kl` is the measured mean.

<details><summary>Hint</summary>

There are three cases, and each must return a number.

</details>
"""


# %% tags=["exercise"]
def adapt_beta(beta, kl, target):
    """Three floats -> the beta for the next update."""
    ### BEGIN SOLUTION
    if kl < target / 1.5:
        return beta / 2
    if kl > target * 1.5:
        return beta * 2
    return beta
    ### END SOLUTION


# %% tags=["check"]
check("adapt_beta")

# %% [markdown]
r"""
If an objective has a method `adapted`, `ppo.train` calls it after each update, and goes on with the objective that it returns. We start from the smallest and the largest $\beta$ of section 4, a factor of 1,000 apart.
"""

# %%
starting_betas = (0.03, 30)
target = 0.01


@dataclass(frozen=True)
class AdaptivePenalty(Penalty):
    target: float

    def adapted(self, kl):
        return replace(self, beta=float(my_adapt(self.beta, kl, self.target)))


# %% tags=["drawing"]
# Defines draw_adaptive, which draws β and the KL over training.
def draw_adaptive(adaptive):
    line = {f"target {target:g}": target}
    show(
        plots.curves(adaptive, "beta", yscale="log"),
        plots.curves(adaptive, "kl", yscale="log", ylabel="KL of each update", hlines=line),
        description="Beta and the KL(old ‖ new) of each update over training, from each starting "
        "value of beta.",
        height=3.5,
    )


# %% [markdown]
r"""
**Predict.** How many updates, of about 1,000 steps each, will it take until both values of $\beta$ are near 1?

? About five :: Yes. Five doublings make a factor of 32, and each start is about that far from 1.
? About thirty :: That would be so if β moved by about 1 at a time. But it is doubled or halved, which is much faster.
"""

# %% tags=["varies"]
my_penalty, my_adapt = use("kl_penalty_surrogate"), use("adapt_beta")
arms = {f"adaptive KL, from β = {b:g}": AdaptivePenalty(b, target) for b in starting_betas}
adaptive = ppo.compare("CartPole-v1", arms, config, seeds=seeds, seed=SEED, stacked=True)
draw_adaptive(adaptive)
adaptive

# %% tags=["claim"]
# Claim: from either start, β reaches about 1 and the KL its target, and the agent learns.
for name in arms:
    beta, kl = (ppo.iqm(adaptive.curves(name, key)[1]).iqm for key in ("beta", "kl"))
    assert 0.25 < beta[6] < 4 and 0.005 < kl[8:].mean() < 0.02, (beta, kl)
    assert adaptive.summary()[name].iqm > 150

# %% [markdown]
r"""
::: result
About five: the doublings from below meet the halvings from above. From then on the KL stays near its target, while $\beta$ goes on adjusting, and both agents learn.
:::

We still have a number to choose, but it is now a KL, which means the same size of step on every task.

The rule has a weakness, which you can see at the left of the KL plot. It reacts *after* the update. A step that was too long has already been taken.

**Question 1.** Why does the rule leave $\beta$ alone in a band around the target?

<details><summary>Answer</summary>

The measured KL is noisy, and the rule's only moves are large. By equation (4), doubling $\beta$ divides the KL by about four. Without the band, $\beta$ would change after every update, even when the KL was 1% off, and would throw it much further off than it was.

</details>

**Question 2.** To save memory, somebody replaces the exact KL in equation (3) by $k_1$. It is an unbiased estimate, after all. Would the penalty still work?

<details><summary>Answer</summary>

On average yes, but noisily. Its expected gradient is that of the exact KL. But a sample's objective becomes $\rho \hat A + \beta \log \rho$, so the "penalty" pushes *every* sampled action up, even at $\rho = 1$. Only other samples, with other actions in similar states, push back, and many epochs on one batch can fit that noise.

The gradient of $k_3$ is $(\rho - 1)\, \psi$, where $\psi = \nabla \log \pi_\theta$ is the score. So that penalty rests at $\rho = 1$, and pulls each ratio back there, though too weakly to stop a sample with $\hat A \ge \beta$. Only the exact KL also sees the actions that were not sampled.

</details>

## What to remember

- Measure a step by the change in behaviour, $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$, and not by the change in weights.
- From samples, $k_1$ is unbiased and noisy, $k_2$ is biased, and $k_3$ is unbiased and never negative.
- With a suitable $\beta$, the surrogate minus $\beta$ times the mean KL keeps several epochs near the old policy. It is a heuristic, not the theorem.
- The step goes with $A / \beta$, so a fixed $\beta$ means different things on different tasks and at different times.
- The adaptive rule steers $\beta$ towards a target KL, one update late.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("04")

# %% [markdown]
r"""
**Next:** [05 · The clipped surrogate](05_clipped_surrogate.ipynb) gets a similar effect with no KL and no $\beta$.

## Further reading

- Schulman and others, [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347), section 4. Our equation (3) is its equation (8).
- Schulman, [Approximating KL Divergence](http://joschu.net/blog/kl-approx.html), which names $k_1$, $k_2$ and $k_3$.
"""
