# %% [markdown]
r"""
# 03 · Reusing a batch

Experience is the expensive part of reinforcement learning: somebody has to run the simulator, or the robot. Yet A2C takes one small step on each batch and discards it, because after that step the data comes from a policy that no longer exists. Can data from an *old* policy tell us how good a *new* one would be?

**After this lesson you can**

- estimate an expectation under one policy from the samples of another;
- derive the surrogate objective, and point to the step that is an approximation;
- relate its gradient to the policy gradient;
- show what happens when it is maximised without restraint.

*About 70 minutes. Builds on lessons 01 and 02.*
"""

# %% tags=["setup"]
from dataclasses import replace

import torch

import ppo_lite as ppo
from ppo_lite.course import check, counted, diagrams, explore, make_hill, plots
from ppo_lite.course import prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Importance sampling

From now on there are two policies. $\pi_{\text{old}}$ collected the data and is fixed. $\pi_\theta$ starts out equal to it, and moves as we optimise.

Take one state, and any function $f$ of the action. We want the average of $f$ under the new policy, and have only actions drawn from the old. Multiply and divide by the old probability:

$$
\mathbb{E}_{a \sim \pi_\theta}[f(a)] = \sum_a \pi_\theta(a)\, f(a) = \sum_a \pi_{\text{old}}(a)\, \frac{\pi_\theta(a)}{\pi_{\text{old}}(a)}\, f(a) = \mathbb{E}_{a \sim \pi_{\text{old}}}\left[ \frac{\pi_\theta(a)}{\pi_{\text{old}}(a)}\, f(a) \right] . \tag{1}
$$

This is **importance sampling**. An action that the new policy would take twice as often counts twice. It is exact, provided that the old policy gives every action some chance, as a softmax does.

### Exercise 1: `importance_estimate`

*Difficulty ●○○ · about 4 minutes*

`B` actions were drawn from the old policy. For each you have $f(a)$ in `outcomes`, and its probability under both policies. Estimate the right-hand side of equation (1).

<details><summary>Hint</summary>

An expectation under the policy that drew the samples is estimated by a plain average over those samples.

</details>
"""


# %% tags=["exercise"]
def importance_estimate(outcomes, new_prob, old_prob):
    """Three [B] tensors -> a scalar."""
    ### BEGIN SOLUTION
    return (new_prob / old_prob * outcomes).mean()
    ### END SOLUTION


# %% tags=["check"]
check("importance_estimate")

# %% [markdown]
r"""
Exact on average is not the same as useful. Suppose that the old policy takes a rare action 2% of the time. That action has $f = 3$, and the other has $f = 1$. We draw 2,000 batches of 50 actions from the old policy, and make an estimate from each.
"""

# %%
f = torch.tensor([1.0, 3.0])  # for the common action and for the rare one
old_rare = 0.02
batch_count, batch_size = 2000, 50

torch.manual_seed(SEED)
old = torch.tensor([1 - old_rare, old_rare])
batches = torch.multinomial(old, batch_count * batch_size, replacement=True)
batches = batches.reshape(batch_count, batch_size)


def estimates_and_truth(rare):
    new = torch.tensor([1 - rare, rare])
    return torch.tensor([float(my_estimate(f[a], new[a], old[a])) for a in batches]), new @ f


# %% [markdown]
r"""
**Predict.** As the new policy comes to favour the rare action, what happens to the estimates?

? They stay close to the truth :: Only their average does. A batch holds about one rare action, and its weight becomes huge.
? They are right on average, but spread widely :: Yes. Move the slider from 0.02, where the two policies agree, up to 0.8.
? Their average falls below the truth :: Many batches do fall short. But the few with several rare actions overshoot, and make up for them.
"""

# %% tags=["widget", "drawing"]
# Draws a histogram of the estimates, under a slider for the new policy.
my_estimate = use("importance_estimate")
stops = sorted({old_rare, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8})
extremes = torch.cat([estimates_and_truth(rare)[0] for rare in (stops[0], stops[-1])])
edges = torch.linspace(extremes.min() - 0.1, extremes.max() + 0.1, 122)  # one axis for all stops


def draw_estimates(rare):
    estimates, truth = estimates_and_truth(rare)
    return plots.histogram(
        {"estimates": estimates},
        bins=edges,
        vlines={"truth": truth},
        xlabel="estimate from one batch",
        ylabel="batches",
        ymargin=0.3,
        title=f"Truth {truth:.2f}. Estimates: mean {estimates.mean():.2f}, "
        f"standard deviation {estimates.std():.2f}",
    )


explore(
    draw_estimates,
    f"A histogram of {counted(len(batches), 'importance-sampling estimate')}, with the truth marked.",
    rare=slider("new prob. of rare action", stops, start=0.4),
)

# %% tags=["claim"]
# Claim: the estimates stay unbiased while their spread grows. A third miss the rare action.
(near, _), (far, truth) = estimates_and_truth(0.02), estimates_and_truth(0.8)
assert abs(far.mean() - truth) < 0.25 and far.std() > 30 * near.std()
assert 0.3 < (batches.sum(1) == 0).float().mean() < 0.43

# %% [markdown]
r"""
::: result
The mean stays on the truth, but the spread explodes. There is a spike for each number of rare actions in a batch: 0, 1, 2 and so on. About a third of the batches have none. In the others, one or two samples with huge weights decide everything.
:::

The ratios grow as the two policies part, so **old data speaks reliably only about nearby policies.** That is the first of two reasons to stay close. The second is deeper.

## 2. How much better is the new policy?

We could apply equation (1) to whole episodes, but their weight is a product of one ratio per step, and hundreds of factors make the spread hopeless. There is a better way, which starts from an exact statement about two policies.

Let $V_{\text{old}}$ and $A_{\text{old}}$ be the value and the advantage of the *old* policy. Play an episode with the *new* policy, and add up its discounted TD errors under $V_{\text{old}}$. As in GAE, each value in the middle appears once with each sign, and the value after the end is 0:

$$
\sum_t \gamma^t \big( r_t + \gamma V_{\text{old}}(s_{t+1}) - V_{\text{old}}(s_t) \big) = \sum_t \gamma^t r_t - V_{\text{old}}(s_0) .
$$

Now take expectations. On the right, the sum becomes $J(\theta)$, and $V_{\text{old}}(s_0)$ becomes the old policy's expected return $J_{\text{old}}$. On the left, the Bellman equation says that each bracket averages to $A_{\text{old}}(s_t, a_t)$. So

$$
J(\theta) - J_{\text{old}} = \mathbb{E}_{\pi_\theta}\left[ \sum_t \gamma^t A_{\text{old}}(s_t, a_t) \right] = \sum_s d_\theta(s) \sum_a \pi_\theta(a \mid s)\, A_{\text{old}}(s, a) . \tag{2}
$$

The second form only regroups the sum by state: $d_\theta(s) = \sum_t \gamma^t \Pr(s_t = s)$ counts the new policy's visits to $s$, with later visits discounted. (An episode that has ended is in no state.) Equation (2) is the **performance difference lemma**. The improvement is the old advantage of the new actions, added up over the states that the new policy visits.

We can estimate the old advantages, and importance sampling takes care of the new actions. The obstacle is $d_\theta$. To learn where the new policy goes, we would have to run it. So we pretend that it goes where the old one went:

$$
J(\theta) - J_{\text{old}} \;\approx\; L(\theta) = \sum_s d_{\text{old}}(s) \sum_a \pi_\theta(a \mid s)\, A_{\text{old}}(s, a) . \tag{3}
$$

**This is the approximation on which PPO rests.** $L$ is called the **surrogate**, because we optimise it in place of the real thing. Now apply equation (1) to the inner sum. The actions then come from the old policy, and states turn up in its batches as often as it visits them. So we can average over a batch, with GAE's estimates $\hat A_t$ for the advantages:

$$
L^{\text{CPI}}(\theta) = \hat{\mathbb{E}}_t\left[\, \rho_t\, \hat A_t \,\right] ,
\qquad
\rho_t = \frac{\pi_\theta(a_t \mid s_t)}{\pi_{\text{old}}(a_t \mid s_t)} . \tag{4}
$$

$\hat{\mathbb{E}}_t$ means the mean over the batch's steps. As in lesson 01, it counts late visits in full, without $\gamma^t$, and drops a constant factor. $\rho_t$ (rho) is the **probability ratio**, which the PPO paper writes as $r_t(\theta)$. CPI stands for *conservative policy iteration*, the method that this objective comes from. We call it the **unclipped** surrogate, because lesson 05 will clip the ratio.

### Exercise 2: `probability_ratio`

*Difficulty ●○○ · about 5 minutes*

Compute $\rho$ from log-probabilities. It must stay finite when both are around $-200$. The old policy is a constant, so no gradient may flow into `old_log_prob`.

<details><summary>Hint</summary>

The logarithm of a quotient is a difference. Lesson 02 showed how to stop a gradient.

</details>
"""


# %% tags=["exercise"]
def probability_ratio(log_prob, old_log_prob):
    """Two [B] tensors -> [B]."""
    ### BEGIN SOLUTION
    return torch.exp(log_prob - old_log_prob.detach())
    ### END SOLUTION


# %% tags=["check"]
check("probability_ratio")

# %% [markdown]
r"""
A ratio measures *relative* change. Here are three sampled actions, from different states. Each gains or loses 0.1 of probability. For the two common ones, the ratios are 1.2 and 0.8. For the rare one, the ratio is 11.
"""

# %%
my_ratio = use("probability_ratio")
before, after = torch.tensor([0.5, 0.5, 0.01]), torch.tensor([0.6, 0.4, 0.11])
ratios = my_ratio(after.log(), before.log())
print("ratios:", ratios)

# %% tags=["claim"]
# Claim: the ratios are those in the text.
assert torch.allclose(ratios, torch.tensor([1.2, 0.8, 11.0]))

# %% [markdown]
r"""
### Exercise 3: `unclipped_surrogate`

*Difficulty ●○○ · about 3 minutes*

Write equation (4), again for log-probabilities as low as $-200$. From here on, as in the PPO paper, our objectives are things to **maximise**. The training loop adds the minus sign. Also from here on, `old_log_prob` and `advantages` arrive as stored constants, so you need not detach them.

<details><summary>Hint</summary>

You may call your `probability_ratio`.

</details>
"""


# %% tags=["exercise"]
def unclipped_surrogate(log_prob, old_log_prob, advantages):
    """Three [B] tensors -> a scalar to maximise."""
    ### BEGIN SOLUTION
    return (probability_ratio(log_prob, old_log_prob) * advantages).mean()
    ### END SOLUTION


# %% tags=["check"]
check("unclipped_surrogate")

# %% [markdown]
r"""
## 3. The first step

Before the first optimiser step the two policies are equal, so every ratio is 1. The surrogate is then the mean advantage, and normalised advantages have mean 0. Here is a batch of three samples, on which we compare the surrogate's gradient with lesson 02's policy gradient.
"""


# %%
def first_step():
    logits = torch.zeros(2, requires_grad=True)  # one state, two equally likely actions
    actions, advantages = torch.tensor([0, 0, 1]), torch.tensor([1.0, 2.0, -3.0])
    log_prob = logits.log_softmax(0)[actions]

    surrogate = my_surrogate(log_prob, log_prob.detach(), advantages)
    (from_ratio,) = torch.autograd.grad(surrogate, logits, retain_graph=True)
    (from_log,) = torch.autograd.grad((log_prob * advantages).mean(), logits)
    return surrogate, from_ratio, from_log


# %% [markdown]
r"""
**Predict.** The objective is 0, and the ratio is 1 for every sample. Is the gradient 0 too?

? Yes, because the ratio is a constant :: The ratio equals 1 at this point, but it is no constant. Its numerator changes with θ.
? No, it is the policy gradient :: Right. A value of 0 says nothing about the slope. Compare the last two lines of the output.
"""

# %%
my_surrogate = use("unclipped_surrogate")
value, from_ratio, from_log = first_step()
print(f"surrogate:       {value:.3f}")
print("its gradient:   ", from_ratio)
print("policy gradient:", from_log)

# %% tags=["claim"]
# Claim: at ratio 1 the surrogate is 0, and its gradient is the policy gradient.
assert value == 0 and from_ratio.abs().min() > 0.5 and torch.allclose(from_ratio, from_log)

# %% [markdown]
r"""
::: result
The gradient is not 0. It is exactly lesson 02's estimate of the policy gradient.
:::

To see where these numbers come from, differentiate the ratio. Its denominator is a stored number, so the gradient acts on the numerator alone. By the log-derivative trick,

$$
\nabla \rho_t = \frac{\nabla \pi_\theta(a_t \mid s_t)}{\pi_{\text{old}}(a_t \mid s_t)} = \rho_t\, \nabla \log \pi_\theta(a_t \mid s_t) .
$$

> **Misconception: "the ratio is 1, so there is nothing to learn".** A function's value says nothing about its slope. At $\rho_t = 1$ the ratio's gradient is the score, so the surrogate's gradient is the mean of advantage times score.

So the first step on the surrogate is A2C's step. What is new is that the surrogate still means something on the second.

## 4. How far can we trust it?

On the hill, both sides of equation (3) can be computed exactly, with no sampling noise. We start from the coin-tossing goat and move its logits in a straight line, in the direction of the policy gradient.
"""

# %%
hill = make_hill()
coin = torch.full((3, 2), 0.5)
direction = hill.gradient(coin.log()) / hill.gradient(coin.log()).norm()


def along_the_line(distances):
    """The true improvement, the surrogate, and the largest KL (explained below)."""
    rows = []
    for distance in distances:
        new = torch.softmax(distance * direction, dim=-1)
        true = hill.expected_return(new) - hill.expected_return(coin)
        surrogate = hill.visitation(coin) @ (new * hill.advantages(coin)).sum(1)  # equation (3)
        kl = (coin * (coin / new).log()).sum(1)
        rows.append(torch.stack([true, surrogate, kl.max()]))
    return torch.stack(rows).T


far = torch.linspace(0, 12, 121)  # the distances to try

# %% [markdown]
r"""
The two curves must start with the same value and the same slope.

**Predict.** If we keep going for as long as the surrogate rises, what does the true return do?

? It peaks, and then falls :: Yes. The new goat stops visiting the states in which the surrogate expects its gains.
? It rises too, only more slowly :: It rises only at first. The surrogate counts the old goat's visits, and far out the new goat's are quite different.
? It equals the surrogate, since nothing is sampled :: There is no noise, but equation (3) is still an approximation. It uses the old policy's visits.
"""


# %% tags=["drawing"]
# Draws the true improvement and the surrogate along that line.
true, surrogate, max_kl = along_the_line(far)
labels = {"xlabel": "distance moved by the logits", "ylabel": "improvement in J"}
show(
    plots.lines(far, {"true": true, "unclipped surrogate": surrogate}, **labels),
    description="The true improvement and the surrogate, against the distance moved.",
)

# %% tags=["claim"]
# Claim: the surrogate keeps rising. The truth peaks near 3, and then loses over half of its gain.
assert (surrogate.diff() > 0).all() and 2.5 < far[true.argmax()] < 3.5
assert 0 < true[-1] < 0.5 * true.max() and true[-1] < 0.5 * surrogate[-1]

# %% [markdown]
r"""
::: result
Near the old policy the two agree. Further out they part, at first to our benefit. But the truth peaks at a distance of about 3, and then loses more than half of its gain, while the surrogate goes on rising. The direction tells the goat to graze at the foot, which was sound advice for a coin-tosser. Followed to the end, it stops the goat from ever climbing. The surrogate does not notice. It still counts the *old* goat's visits to the top.
:::

### A guarantee

The surrogate's error is a product: how much the visits to a state change, times how much the new policy gains there. Both are small for a small move, so the error grows like the move's *square*. The gain grows like the move itself. So a small enough step along a nonzero gradient always helps.

To say how small, we need a measure of the move. The usual one, which lesson 04 studies, is the **Kullback-Leibler (KL) divergence**: $\mathrm{KL}(s) = \sum_a \pi_{\text{old}}(a \mid s) \log \big( \pi_{\text{old}}(a \mid s) / \pi_\theta(a \mid s) \big)$. Our plots write it as KL(old ‖ new). It is 0 where the policies agree, and positive elsewhere. With $A_{\max}$ for the largest size of any old advantage,

$$
J(\theta) - J_{\text{old}} \;\ge\; L(\theta) - C\, \max_s \mathrm{KL}(s) ,
\qquad
C = \frac{4 \gamma A_{\max}}{(1 - \gamma)^2} . \tag{5}
$$

The right-hand side is a **lower bound** on the improvement. It is 0 at the old policy, so any step that raises it is *guaranteed* to improve the true return.

<details><summary>Proof (optional)</summary>

Let $\alpha = \max_s \tfrac12 \sum_a \lvert \pi_\theta(a \mid s) - \pi_{\text{old}}(a \mid s) \rvert$, the largest share of probability that has moved in any state. From (0.5, 0.5) to (0.7, 0.3), that share is 0.2. Write $\bar A(s)$ for the inner sum of (3), and subtract (3) from (2):

$$
J(\theta) - J_{\text{old}} - L(\theta) = \sum_t \gamma^t \sum_s \Big( \Pr{}_\theta(s_t = s) - \Pr{}_{\text{old}}(s_t = s) \Big)\, \bar A(s) .
$$

**The gain.** Under the old policy the advantages average to zero. We move a share of at most $\alpha$ between advantages that differ by at most $2 A_{\max}$. So $\lvert \bar A(s) \rvert \le 2 \alpha A_{\max}$.

**The visits.** Let an old goat and a new goat share their random numbers. In our example, draw one number between 0 and 1: the old goat grazes if it is below 0.5, and the new goat if it is below 0.7. Each follows its own policy, yet they disagree only with probability 0.2. In general we can hold that to $\alpha$, so after $t$ steps they have parted with probability at most $t \alpha$. Probability that is missing from one state can turn up in another, and count twice. So the differences in the bracket add up, in size, to at most $2 t \alpha$.

**Together.** Since $\sum_t t \gamma^t = \gamma / (1 - \gamma)^2$, the error is at most $\sum_t \gamma^t \cdot 2 t \alpha \cdot 2 \alpha A_{\max} = C \alpha^2$. A standard result, Pinsker's inequality, gives $\alpha^2 \le \max_s \mathrm{KL}(s)$.

</details>

Here is the bound, at the very start of the same line.
"""

# %%
C = 4 * hill.gamma * hill.advantages(coin).abs().max() / (1 - hill.gamma) ** 2
near = torch.linspace(0, 0.02, 41)
true_near, surrogate_near, max_kl_near = along_the_line(near)
bound = surrogate_near - C * max_kl_near

# %% tags=["drawing"]
# Draws the bound beside the true improvement and the surrogate.
panel = plots.lines(
    near,
    {"true": true_near, "unclipped surrogate": surrogate_near, "lower bound": bound},
    hlines={"_zero": 0},
    xticks=torch.linspace(near[0], near[-1], 5).tolist(),
    **labels,
)
show(
    panel,
    description="The true improvement, the surrogate and the lower bound, up to a distance of "
    f"{near[-1]:.3g}.",
)

# %% tags=["claim"]
# Claim: at first the surrogate is the truth. The bound holds, and allows only a tiny step.
assert torch.allclose(true_near, surrogate_near, atol=1e-3)
assert (surrogate - C * max_kl <= true + 1e-5).all() and 0.003 < near[bound.argmax()] < 0.007
assert 1000 < C < 1100

# %% [markdown]
r"""
This close, the surrogate's line lies on top of the truth's. But look at the axes. $C$ is over 1,000, and the bound peaks at a distance of 0.005, where the best step was 3. It also needs exact advantages, and the *maximum* KL over all states, which no batch can tell us. The theory gives us the shape of an algorithm, "surrogate minus a penalty for moving", and not its numbers.

## 5. Epochs and minibatches: $N$, $T$, $M$ and $K$

With the surrogate we can treat a batch like a small supervised data set, and pass over it several times.
"""

# %%
diagrams.batch_reuse()

# %% [markdown]
r"""
| Symbol | In `ppo.Config` | Meaning |
|---|---|---|
| $N$ | `num_envs` | environments that run side by side |
| $T$ | `horizon` | steps of each environment in one rollout |
| $M$ | `minibatch_size` | samples in one optimiser step |
| $K$ | `epochs` | passes over the batch |

The **batch** is the rollout's $NT$ samples, less the few steps spent on resetting. All the optimiser steps on one batch make one **update**, and a rollout with its update is one **iteration**. Throughout an update, the old log-probabilities and the advantages stay as they were when the data was collected.

### Exercise 4: `minibatch_indices`

*Difficulty ●●○ · about 6 minutes*

Plan one epoch. Return a list of index tensors that together contain each index from 0 to `batch_size - 1` exactly once, in a fresh random order on every call. Each has `minibatch_size` entries, except that the last may be shorter.

We shuffle *indices*, and not the data, so that one shuffle serves every field. Shuffling observations, actions and advantages separately would pair each action with a stranger's advantage.

<details><summary>Hint</summary>

Look up `torch.randperm` and `torch.split`.

</details>
"""


# %% tags=["exercise"]
def minibatch_indices(batch_size, minibatch_size):
    """Two integers -> a list of one-dimensional integer tensors."""
    ### BEGIN SOLUTION
    order = torch.randperm(batch_size)
    return list(order.split(minibatch_size))
    ### END SOLUTION


# %% tags=["check"]
check("minibatch_indices")

# %% [markdown]
r"""
## 6. Squeezing one batch dry

From here on we use the package's loop, `ppo.train`. It is lesson 02's `a2c` with epochs and minibatches, plus one safeguard, for every objective: a gradient longer than 0.5 is scaled down to that length. It takes the objective as a function of a minibatch `mb`, with the fields `log_prob`, `old_log_prob`, `advantages` and `kl`, among others. We will also use these calls:

| Call | What it does |
|---|---|
| `ppo.make_batch(rollout, config)` | runs GAE, normalises the advantages, and flattens the valid steps into rows |
| `ppo.Minibatch(policy, rows)` | puts the policy's current outputs beside the stored ones |
| `ppo.evaluate(agent, ...)` | plays fresh episodes; `deterministic=False` samples the actions |
| `ppo.compare(env, arms, ...)` | runs `ppo.train` over seeds for each **arm**, a named objective; `ppo.Arm` gives one its own config |
| `ppo.map_seeds(function, ...)` | calls any function of a seed once for each seed, on all your cores, and lists the results |

The settings below train CartPole in a few seconds. Later lessons import them as `SHORT_RUN`. `replace` makes a copy with some of them changed.
"""

# %%
config = ppo.Config(
    num_envs=32,  # N
    horizon=32,  # T
    minibatch_size=512,  # M
    epochs=8,  # K, which this lesson varies
    total_steps=20_000,
    learning_rate=0.01,
    gamma=0.98,
    gae_lambda=0.9,  # λ
    reward_scale=0.1,
    normalize_observations=False,
    hidden_sizes=(32, 32),
)

# %% tags=["claim"]
# Claim: these are the settings that later lessons import.
from ppo_lite.course import SHORT_RUN

assert config == SHORT_RUN

# %% [markdown]
r"""
The experiment: train a half-decent policy with $K = 1$. Collect one more batch, a small one with $T = 8$, or about 250 samples. Then maximise the surrogate on it for 64 epochs, and stop now and then to measure the *real* return on fresh episodes.
"""

# %%
checkpoints = [0, 1, 2, 4, 8, 16, 32, 64]  # we measure after these numbers of epochs
seeds = 12


def unclipped(mb):
    return my_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages)


# %% [markdown]
r"""
`unclipped` hands your surrogate to the package. The next function is one whole experiment, for one seed.
"""


# %%
def squeeze_one_batch(seed, horizon=8, minibatch_size=128):
    gentle = replace(config, epochs=1, learning_rate=0.005, gae_lambda=0.95, total_steps=25_000)
    agent = ppo.train("CartPole-v1", unclipped, gentle, seed, progress_bar=False).agent
    with ppo.Envs("CartPole-v1", config.num_envs, seed) as envs:
        ppo.collect(envs, agent.policy, 100)  # let the episodes get under way
        batch = ppo.make_batch(ppo.collect(envs, agent.policy, horizon), config)

    optimizer = torch.optim.Adam(agent.policy.actor.parameters(), lr=0.005)
    history = []
    for epoch in range(max(checkpoints) + 1):
        if epoch in checkpoints:
            now = ppo.Minibatch(agent.policy, batch)  # the whole batch, as the policy sees it now
            real = ppo.evaluate(agent, "CartPole-v1", 20, seed, deterministic=False).mean()
            surrogate, kl = unclipped(now).item(), now.kl.mean().item()
            history.append({"epoch": epoch, "surrogate": surrogate, "kl": kl, "real": real})
        for rows in my_indices(len(batch), minibatch_size):
            optimizer.zero_grad()
            (-unclipped(ppo.Minibatch(agent.policy, batch[rows]))).backward()
            optimizer.step()
    return history


# %% tags=["drawing"]
# Defines draw_squeeze, which draws the surrogate, the KL and the real return.
def draw_squeeze(runs):
    epochs = [row["epoch"] for row in runs[0]]
    places = range(len(epochs))
    axis = {"xlabel": "epochs on one batch", "xticks": places, "xticklabels": epochs}
    ylabels = {"surrogate": "surrogate", "kl": "mean KL(old ‖ new)", "real": "real return"}
    panels = []
    for key, ylabel in ylabels.items():
        values = [[row[key] for row in run] for run in runs]
        panels.append(plots.lines(places, {"unclipped": values}, ylabel=ylabel, **axis))
    show(
        *panels,
        description="The surrogate, the KL and the real return, against the number of epochs on "
        f"one batch, over {counted(len(runs), 'seed')}.",
    )


# %% [markdown]
r"""
**Predict.** The optimiser will raise the surrogate. Where is a typical run's real return after 64 epochs?

? Far above its start :: The surrogate would have you think so. But it speaks only for nearby policies, and the KL shows how far this one has gone.
? A little above its start, where it levels off :: A few epochs can help. But nothing stops the policy there, and it goes on to fit the batch's noise.
? Below its start :: Yes. Some seeds are lucky, but the typical one loses while its surrogate rises.
"""

# %% tags=["varies"]
my_surrogate = use("unclipped_surrogate")
my_indices = use("minibatch_indices")
runs = ppo.map_seeds(squeeze_one_batch, seeds=seeds, seed=SEED)
draw_squeeze(runs)

# %% tags=["claim"]
# Claim: the surrogate and the KL keep rising, while the real return ends below its start.
objective, kl, real = (
    ppo.iqm([[row[key] for row in run] for run in runs]).iqm for key in ("surrogate", "kl", "real")
)
assert (objective[1:] > objective[:-1]).all() and kl[-1] > 1 and kl[-1] > 10 * kl[1]
assert real[-1] < 0.9 * real[0]

# %% [markdown]
r"""
::: result
The surrogate rises at every checkpoint: by its own account the optimiser is doing splendidly. Meanwhile the KL explodes, and the real return stops following the surrogate: the typical run ends below its start. The wide band shows that a long step is a gamble, which some seeds win.
:::

Would the optimiser ever stop by itself? Look at equation (4). It is *linear* in each ratio. If $\hat A_t$ is positive, even by pure luck, then raising $\rho_t$ always pays, until the action has probability 1. Nothing in the objective ever says "enough".

So much for one batch. Now we train from the start, with few epochs on each batch and with many, and again with 12 seeds.
"""

# %%
epoch_counts = (1, 16)  # K


# %% tags=["drawing"]
# Defines draw_epochs, which draws the KL of each update beside the final returns.
def draw_epochs(result):
    show(
        plots.curves(result, "kl", yscale="log", ylabel="KL of each update"),
        plots.scores(result.scores, title="At the end (a dot is a seed)"),
        description="For each number of epochs: the KL(old ‖ new) of each update, and the final "
        "return of each seed.",
    )


# %% [markdown]
r"""
In a full training run, each new batch is a chance to repair a bad update.

**Predict.** Is that enough to make 16 epochs safe?

? No, some runs are ruined :: Right. A policy that has become certain of a bad action collects no data that could repair it.
? Yes, fresh data repairs the damage :: It does for some seeds. But the damaged policy collects that data itself, and may never try the better action again.
"""

# %% tags=["varies"]
my_surrogate = use("unclipped_surrogate")
arms = {f"unclipped, K = {k}": ppo.Arm(unclipped, replace(config, epochs=k)) for k in epoch_counts}
result = ppo.compare("CartPole-v1", arms, seeds=seeds, seed=SEED)
draw_epochs(result)
result

# %% tags=["claim"]
# Claim: 16 epochs take far longer steps at first, and leave several runs ruined.
one, many = (ppo.iqm(result.curves(name, "kl")[1][:, :3].mean(1)).iqm for name in result.runs)
assert many > 0.5 and many > 10 * one
ruined = {name: (scores < 50).sum() for name, scores in result.scores.items()}
assert ruined["unclipped, K = 16"] >= 2 and ruined["unclipped, K = 16"] > ruined["unclipped, K = 1"]

# %% [markdown]
r"""
::: result
It is not. Sixteen times the computation buys a lottery ticket. CartPole is forgiving, and a lucky seed may even reach 500, so the two intervals can overlap. But look at the dots: several runs end up ruined, as in lesson 01. (If the KL of a collapsed run falls, that is no recovery: a policy that is already certain has nowhere left to move.)
:::

So we have an objective that can be reused, and that is right near the old policy. What it lacks is a reason to stay there.

**Question 1.** Suppose that the batch were infinitely large and the advantages exact. Could we then maximise the surrogate safely?

<details><summary>Answer</summary>

With a table of logits, like the goat's, we could not end below $J_{\text{old}}$, though we might end far below the best step, as in section 4. A table can improve every state separately, so every inner sum in equation (2) is at least 0, whatever $d_\theta$ is. That is the classic method of *policy iteration*. A network is different: it has to trade one state off against another, and the surrogate tells it to favour the states that the *old* policy visited. If the new policy goes elsewhere, it can lose. Sampling noise then comes on top.

</details>

**Question 2.** Why not simply run several epochs on lesson 02's objective, $\hat{\mathbb{E}}_t[\hat A_t \log \pi_\theta(a_t \mid s_t)]$?

<details><summary>Answer</summary>

It has the same gradient at the first step, but after that it estimates nothing, because it ignores that the actions came from another policy. It is also unbounded. For a sample with a negative advantage, it grows without limit as the action's probability goes to 0. In the ratio form, such a sample can gain no more than $\lvert \hat A_t \rvert$.

</details>

## What to remember

- Importance sampling reweights old samples by the ratio $\rho = \pi_\theta / \pi_{\text{old}}$. It is unbiased, and noisy when the policies differ much.
- The surrogate corrects for the new *actions*, and assumes the old *states*. That is its one *new* approximation: as before, we also drop $\gamma^t$ and estimate the advantages.
- At $\rho = 1$ its gradient is A2C's.
- True improvement is at least the surrogate minus a constant times the maximum KL. The constant is too large to use.
- Maximised freely, the surrogate drives the policy far away, and the return often collapses.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("03")

# %% [markdown]
r"""
**Next:** [04 · The KL-penalty surrogate](04_kl_penalty.ipynb) turns the bound into an algorithm.

## Further reading

- Schulman and others, [Trust Region Policy Optimization](https://arxiv.org/abs/1502.05477). Our equations (2) and (5) are its equations (1) and (9). It credits the lemma to Kakade and Langford (2002).
- Schulman and others, [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347). Our equation (4) is its equation (6), and $N$, $T$, $M$ and $K$ come from its Algorithm 1, whose $N$ "actors" are collectors of data, not networks.
"""
