# %% [markdown]
r"""
# 02 · Baselines, critics and GAE

In CartPole every reward is positive, so REINFORCE pushes up *every* action that it tries, and relies on the good ones being pushed a little harder. It asks "how well did things go?" The useful question is "did things go **better than expected**?" This lesson builds the machinery to ask it.

**After this lesson you can**

- define the value, the action value and the advantage, and write their Bellman equation;
- prove that a baseline adds no bias, and say when it lowers the variance;
- derive generalised advantage estimation (GAE), and get it right at every kind of episode boundary;
- train an actor and a critic together.

*About 75 minutes. Builds on lessons 00 and 01.*
"""

# %% tags=["setup"]
from functools import partial

import torch

import ppo_lite as ppo
from ppo_lite.course import check, diagrams, explore, make_hill, plots
from ppo_lite.course import prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. What to expect: $V$, $Q$ and $A$

Recall the reward-to-go, $G_t = r_t + \gamma r_{t+1} + \gamma^2 r_{t+2} + \cdots$. It is random. Three of its averages have names, and all three depend on the policy $\pi$ that is being followed.

| Name | Definition | In words |
|---|---|---|
| **value** | $V(s) = \mathbb{E}[G_t \mid s_t = s]$ | what to expect from this state |
| **action value** | $Q(s, a) = \mathbb{E}[G_t \mid s_t = s, a_t = a]$ | what to expect if we take $a$ first, and then follow $\pi$ |
| **advantage** | $A(s, a) = Q(s, a) - V(s)$ | how much better $a$ is than the policy's usual choice |

Averaging $Q$ over the policy's choice of action gives $V$. And since $G_t = r_t + \gamma G_{t+1}$, where by the Markov property the expectation of $G_{t+1}$ depends only on the next state, $Q$ can be written in terms of $V$:

$$
V(s) = \sum_a \pi(a \mid s)\, Q(s, a) ,
\qquad
Q(s, a) = r(s, a) + \gamma \sum_{s'} P(s' \mid s, a)\, V(s') . \tag{1}
$$

Together these are the **Bellman equation**: the value of a state is the next reward plus the discounted value of the next state, on average. After a termination nothing more is earned, so that "next state" has value 0.

Take the goat that tosses a coin, at the top of the hill. It grazes for 4 and stays, or moves to the foot for nothing. Either way the episode goes on only if night does not fall, which has probability 0.9:

$$
V(\text{top}) = \tfrac12 \big( 4 + \gamma \cdot 0.9\, V(\text{top}) \big) + \tfrac12 \big( 0 + \gamma \cdot 0.9\, V(\text{foot}) \big) .
$$

The foot and the slope give two more linear equations. With $\gamma = 0.9$ the solution is 3.18 at the foot, 3.44 on the slope and 5.53 at the top. That is how lesson 01 got $J = V(\text{foot})$ exactly.

### Exercise 1: `advantages_from_q`

*Difficulty ●○○ · about 5 minutes*

You have $Q$ and the policy's probabilities as tables `[n_states, n_actions]`, with a row per state and a column per action. Return the table of advantages.

<details><summary>Hint</summary>

Get $V$ from the left half of equation (1). `keepdim=True` keeps it as a column, ready to subtract.

</details>
"""


# %% tags=["exercise"]
def advantages_from_q(q, probs):
    """q: [n_states, n_actions], probs: [n_states, n_actions] -> [n_states, n_actions]."""
    ### BEGIN SOLUTION
    values = (probs * q).sum(dim=1, keepdim=True)
    return q - values
    ### END SOLUTION


# %% tags=["check"]
check("advantages_from_q")

# %%
my_advantages = use("advantages_from_q")

hill = make_hill()
coin = torch.full((3, 2), 0.5)  # the goat that tosses a coin in every state
q = hill.q_values(coin)
advantages = my_advantages(q, coin)
show(
    plots.bars(hill.states, dict(zip(hill.actions, q.T)), xlabel="state", ylabel="Q(s, a)"),
    plots.bars(
        hill.states, dict(zip(hill.actions, advantages.T)), xlabel="state", ylabel="A(s, a)"
    ),
    description="The action values and the advantages of grazing and moving, in each of the three "
    "states.",
)

# %% tags=["claim"]
# Claim: Q is positive everywhere, and the advantages average to zero in each state.
assert (q > 0).all() and (coin * advantages).sum(1).abs().max() < 1e-5
assert advantages.argmax(1).tolist() == [0, 1, 0]
foot, slope, top = hill.values(coin).tolist()  # as solved in the text
assert [round(value, 2) for value in (foot, slope, top)] == [3.18, 3.44, 5.53]
assert abs(top - (4 + 0.81 * top) / 2 - 0.81 * foot / 2) < 1e-4

# %% [markdown]
r"""
$Q$ says that everything is good. $A$ says what to do more of and what to do less of. In every state the advantages average to zero under the policy, because $V$ *is* the average of $Q$.

## 2. Baselines

Lesson 01 showed that the score $\psi = \nabla \log \pi_\theta(a \mid s)$ has mean zero. So take any **baseline** $b(s)$, a number that may depend on the state but *not on the action*. Given the state it is a constant, and

$$
\mathbb{E}_{a \sim \pi_\theta}\left[\, b(s)\, \psi \,\right] = b(s) \cdot 0 = 0 .
$$

We may therefore subtract it from the weight in the policy gradient, and the expectation does not move:

$$
\nabla J(\theta) = \mathbb{E}\left[ \sum_t \gamma^t\, \big(G_t - b(s_t)\big)\, \nabla \log \pi_\theta(a_t \mid s_t) \right] . \tag{2}
$$

A baseline adds no bias, however badly it is chosen. What it changes is the variance. Look at one state, and write $g = (G - b)\, \psi$ for one sample of the gradient. A variance is the mean square minus the squared mean. Summed over the components of $g$, with $\lVert g \rVert^2$ for the sum of their squares, it is

$$
\mathbb{E}\left[ \lVert g \rVert^2 \right] - \lVert \mathbb{E}[g] \rVert^2 = \mathbb{E}\left[ (G - b)^2\, \lVert \psi \rVert^2 \right] - \lVert \mathbb{E}[g] \rVert^2 .
$$

The last term does not depend on $b$, so this is a parabola in $b$. Its derivative is $-2\, \mathbb{E}\left[(G - b) \lVert \psi \rVert^2\right]$, which is zero at the best baseline, $b^* = \mathbb{E}\left[G \lVert \psi \rVert^2\right] / \mathbb{E}\left[\lVert \psi \rVert^2\right]$. That is an average of the return, weighted by the size of the score. Ignore the weighting and you get the plain average, $b = V(s)$, which is what everybody uses.

On the hill we can compute the parabola exactly, with no sampling. This function does so for the top of the hill, where the goat grazes with probability `graze`.
"""

# %%
TOP = 2


def gradient_statistics(graze, baselines):
    """At the top: one gradient sample's exact mean and variance for each baseline, and V."""
    probs = torch.tensor([[0.5, 0.5], [0.5, 0.5], [graze, 1 - graze]])
    pi = probs[TOP]
    scores = torch.eye(2) - pi  # row a is the score of action a
    centred = hill.q_values(probs)[TOP] - baselines[:, None]  # E[G - b | a]
    squared = centred**2 + hill.return_variance(probs)[TOP]  # E[(G - b)² | a]
    mean = (pi * centred) @ scores
    return mean, (pi * squared) @ (scores**2).sum(1) - (mean**2).sum(1), hill.values(probs)[TOP]


# %% [markdown]
r"""
The slider below sets that probability. After you have predicted, move it until the goat nearly always grazes.

**Predict.** Does $b = V$ always give less variance than no baseline at all?

? Yes, always :: It usually does. But V ignores the weighting in the best baseline, and that matters when one action is rare. Try 0.95.
? No, it can give more :: Right. It helps the coin-tossing goat, and hurts one that nearly always grazes. Find where that changes.
"""


# %% tags=["widget", "drawing"]
# Draws the mean and the variance against the baseline, under a slider for the policy.
def draw_baseline(graze):
    baselines = torch.linspace(-2, 22, 97)
    mean, variance, value = gradient_statistics(graze, baselines)
    without, with_value = gradient_statistics(graze, torch.tensor([0, value]))[1]
    marks = {"vlines": {"b = 0": 0, "b = V": value}, "xlabel": "baseline b"}
    return (
        plots.lines(
            baselines, {"exact": mean[:, 0]}, ylabel="mean, for “graze”", ylim=(0, 2.5), **marks
        ),
        plots.lines(
            baselines,
            {"exact": variance},
            dots=[(0, without), (value, with_value)],
            ylabel="variance",
            ylim=(0, 2.5 * max(without, with_value)),
            title=f"{without:.1f} without a baseline, {with_value:.1f} with V",
            **marks,
        ),
    )


explore(
    draw_baseline,
    "The mean and the variance of one gradient sample, against the baseline.",
    graze=slider("π(graze | top)", [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99], start=0.5),
)

# %% tags=["claim"]
# Claim: the mean never moves. V helps up to a probability of 0.8, and hurts from 0.9.
for graze in (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99):
    value = gradient_statistics(graze, torch.zeros(1))[2]
    mean, variance, _ = gradient_statistics(graze, torch.tensor([0, value]))
    assert torch.allclose(mean[0], mean[1], atol=1e-5)
    assert (variance[1] < variance[0]) == (graze < 0.85), (graze, variance)
    assert graze != 0.5 or variance[1] < 0.35 * variance[0]

# %% [markdown]
r"""
::: result
The mean is a flat line, as proved. For the coin-tossing goat, $V$ sits at the bottom of the parabola and removes about 70% of the variance. But once the goat grazes nine times in ten, $V$ is *worse* than no baseline. The rare action has by far the larger score, so $b^*$ follows *its* low return, while $V$ follows the high return of the common action. "Subtracting $V$ reduces variance" is a good rule, and not a theorem.
:::

From here on we use $b = V$. Then the weight $G_t - V(s_t)$ has expectation $Q - V = A$, given the state and the action. Those two also fix the score, so we can replace the weight by that expectation:

$$
\nabla J(\theta) = \mathbb{E}\left[ \sum_t \gamma^t\, A(s_t, a_t)\, \nabla \log \pi_\theta(a_t \mid s_t) \right] , \tag{3}
$$

and the rest of this lesson is about finding a good **advantage estimate** $\hat A_t$ to put in it.

## 3. The critic and its errors

Outside toy problems we cannot solve for $V$. So we train a second network, the **critic** $\hat V(s)$, to predict it. The policy's network is then called the **actor**.

A critic is more than a baseline. By the Bellman equation, $r_t + \gamma V(s_{t+1})$ has expectation $Q(s_t, a_t)$. So we can estimate the advantage after a single step, without waiting for the episode to end:

$$
\delta_t = r_t + \gamma\, \hat V(s_{t+1}) - \hat V(s_t) . \tag{4}
$$

This is the **temporal-difference (TD) error**: what we think after the step, minus what we thought before. Using our own estimate in place of the rest of the episode is called **bootstrapping**. If the step terminated the episode, there is no rest, and $\hat V(s_{t+1})$ is replaced by 0.

### Exercise 2: `td_errors`

*Difficulty ●○○ · about 5 minutes*

All tensors are `[T, N]`, as in lesson 01. `values` holds $\hat V(s_t)$. `next_values` holds the critic's output for the observation that each step led to, *even where the step terminated the episode*.

<details><summary>Hint</summary>

No loop is needed. Which one of the three terms must vanish where `terminated` is true?

</details>
"""


# %% tags=["exercise"]
def td_errors(rewards, values, next_values, terminated, gamma):
    """Three [T, N] float tensors, terminated: [T, N] booleans, gamma: float -> [T, N]."""
    ### BEGIN SOLUTION
    return rewards + gamma * next_values * ~terminated - values
    ### END SOLUTION


# %% tags=["check"]
check("td_errors")

# %% [markdown]
r"""
Try it on one step in two environments. Both steps pay 1, and with $\gamma = 0.9$ the critic says 10 before and after. In the first, all goes as expected, so the error is 0. In the second the episode terminates: we expected 10 and got only 1, so the error is $-9$.
"""

# %%
my_td_errors = use("td_errors")
ones, tens = torch.ones(1, 2), torch.full((1, 2), 10.0)
deltas = my_td_errors(ones, tens, tens, torch.tensor([[False, True]]), 0.9)
print("TD errors:", deltas)

# %% tags=["claim"]
# Claim: the errors are 0 and -9.
assert torch.allclose(deltas, torch.tensor([[0.0, -9.0]]), atol=1e-5)

# %% [markdown]
r"""
## 4. Generalised advantage estimation

We now have two estimates of the advantage, with opposite faults.

- $G_t - \hat V(s_t)$ uses the critic only as a baseline, so it does not bias the gradient. But it contains the luck of every later step.
- $\delta_t$ contains the luck of one step only. But $\hat V(s_{t+1})$ depends on the action, so it is no baseline: where the critic is wrong, the gradient is biased.

Between them lies a whole family: take $n$ real rewards, and then bootstrap. Add up $n$ discounted TD errors, and each $\hat V$ in the middle appears once with each sign. For $n = 2$:

$$
\delta_t + \gamma\, \delta_{t+1} = r_t + \gamma r_{t+1} + \gamma^2\, \hat V(s_{t+2}) - \hat V(s_t) .
$$

In general the **$n$-step estimate** is $\hat A_t^{(n)} = \sum_{l=0}^{n-1} \gamma^l\, \delta_{t+l}$. Which $n$ should we pick? **Generalised advantage estimation (GAE)** takes all of them, and gives $\hat A^{(n)}$ the weight $(1 - \lambda)\, \lambda^{n-1}$, for a number $\lambda$ (lambda) with $0 \le \lambda \lt 1$. These weights add up to 1. The term $\gamma^l \delta_{t+l}$ occurs in every estimate with $n \gt l$, and their weights add up to $(1 - \lambda)(\lambda^l + \lambda^{l+1} + \dots) = \lambda^l$. So

$$
\hat A_t = \sum_{l \ge 0} (\gamma \lambda)^l\, \delta_{t+l} ,
\qquad \text{or, step by step,} \qquad
\hat A_t = \delta_t + \gamma \lambda\, \hat A_{t+1} . \tag{5}
$$

TD errors after the episode's end count as 0, so (5) makes sense at $\lambda = 1$ too. There every middle $\hat V$ cancels, and if the sum runs to a termination it is $G_t - \hat V(s_t)$. At $\lambda = 0$ it is $\delta_t$. So $\lambda$ says how far we trust the rewards that we saw, rather than the critic.

### Three ways for the sum to end

Thanks to bootstrapping we need not wait for whole episodes. We run `N` environments for a fixed number of steps `T`, which is called a **rollout**, learn from it, and carry on from where they stand. So there are three kinds of boundary, and at each we must answer two separate questions. Does the *sum* go on? And does the next state have a *value*?
"""

# %%
diagrams.episode_ends()

# %% [markdown]
r"""
The sum stops at all three: what follows belongs to another episode, or has not happened yet. But only a termination makes the next value 0. At a time limit, and where the rollout stops, the world would have gone on, and the critic stands in for what we did not see. If both flags are set, the task did end, and `terminated` wins.

> **Misconception: "done is done".** Take a step with reward 1, $\gamma = 0.5$ and $\hat V(s_t) = 0$, which hits the time limit in a state worth 10. Its advantage is $1 + 0.5 \times 10 = 6$. Treat the limit as a termination and you get 1: the agent is punished for the clock. Nothing crashes, so this bug can live for years.

### Exercise 3: `gae`

*Difficulty ●●● · about 15 minutes*

Write equation (5) for `[T, N]` tensors, with all three boundaries. The flags at row `t` say that step `t` was the last of its episode. At such a step, `next_values` holds the value of that episode's final observation. The parameter is spelled `lam`, because `lambda` is a Python keyword. Leave the arguments unchanged.

<details><summary>Hint 1</summary>

Compare the right half of equation (5) with your `reward_to_go`. What plays the part of the reward, and what the part of the discount?

</details>
<details><summary>Hint 2</summary>

You need two different masks: one inside the TD error, and one for the sum. `|` is the logical "or" of two boolean tensors. You may call your `td_errors`.

</details>
"""


# %% tags=["exercise"]
def gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    """Three [T, N] float tensors, two [T, N] boolean tensors, two floats -> advantages [T, N]."""
    ### BEGIN SOLUTION
    deltas = td_errors(rewards, values, next_values, terminated, gamma)
    goes_on = ~(terminated | truncated)
    result = torch.zeros_like(deltas)
    later = torch.zeros(deltas.shape[1])
    for t in reversed(range(len(deltas))):
        later = deltas[t] + gamma * lam * later * goes_on[t]
        result[t] = later
    return result
    ### END SOLUTION


# %% tags=["check"]
check("gae")

# %% [markdown]
r"""
### Bias against variance

Back on the hill, we put your `gae` into equation (3) and compare the result with the exact gradient. The critic's quality is under our control: its prediction is the true $V$ times a number between 0 (an untrained critic) and 1 (a perfect one). For a batch of episodes, the mean squared error of the gradient is the squared bias, plus the variance of one episode divided by the number of episodes.
"""

# %%
torch.manual_seed(SEED)
ep = hill.sample(coin, 4000)  # fields [T, episodes], an episode a column
exact = hill.gradient(coin.log())  # it takes logits, and log-probabilities will do
discounts = hill.gamma ** torch.arange(len(ep.rewards))[:, None]
scores = torch.nn.functional.one_hot(ep.actions, 2) - 0.5  # softmax_score, for a coin
lambdas = torch.linspace(0, 1, 11)


def squared_bias_and_variance(quality):
    """Two tensors, with an entry for each lambda."""
    critic = quality * hill.values(coin)
    never = torch.zeros_like(ep.done)  # nothing is truncated
    data = ep.rewards, critic[ep.states], critic[ep.next_states], ep.done, never, hill.gamma
    bias, variance = [], []
    for lam in lambdas.tolist():
        per_episode = hill.gradient_estimates(ep, scores, discounts * my_gae(*data, lam))
        bias.append(((per_episode.mean(0) - exact) ** 2).sum())
        variance.append(per_episode.var(0).sum())
    return torch.stack(bias), torch.stack(variance)


# %% [markdown]
r"""
**Predict.** Which critic needs the higher $\lambda$ for the smallest error?

? The untrained one :: Yes. A higher λ relies less on the critic, so less of its error gets into the gradient. Move the quality from 0 to 1.
? The perfect one :: It is the other way round. A perfect critic causes no bias, so a higher λ only adds noise. Move the quality from 0 to 1.
? Neither: λ = 1 is best for both :: λ = 1 has no bias, but it has the most variance, and the error counts both. Move the quality from 0 to 1.
"""

# %% tags=["widget", "drawing"]
# Draws the gradient's error against λ, under sliders for the critic and the batch.
my_gae = use("gae")


def draw_tradeoff(quality, episodes):
    bias, variance = squared_bias_and_variance(quality)
    total = bias + variance / episodes
    panel = plots.lines(
        lambdas,
        {"total": total, "squared bias": bias, "variance": variance / episodes},
        dots=[(lambdas[total.argmin()], total.min())],
        xlabel="λ",
        ylabel="squared error of the gradient",
        ylim=(0, None),
        title=f"The best λ is {lambdas[total.argmin()]:.3g}",
    )
    return panel


explore(
    draw_tradeoff,
    "The gradient's squared bias, its variance and their total, against lambda.",
    quality=slider("quality of the critic", [0, 0.25, 0.5, 0.75, 1], start=0.25),
    episodes=slider("episodes in a batch", [4, 16, 64, 256, 1024], start=64),
)

# %% tags=["claim"]
# Claim: a perfect critic wants λ = 0. A poor one wants more, and more again with a larger batch.
bias, variance = squared_bias_and_variance(1.0)
assert bias.max() < 0.1 and (bias + variance / 64).argmin() == 0
bias, variance = squared_bias_and_variance(0.0)
assert bias[-1] < 0.15 * bias[0] and variance[-1] > 2 * variance[0]
assert (bias + variance / 4).argmin() < (bias + variance / 1024).argmin() >= 7

# %% [markdown]
r"""
::: result
A perfect critic causes no bias, so $\lambda = 0$ is best. The worse the critic, the higher $\lambda$ should be.
:::

Now set the quality to 0.25, and move the other slider. A larger batch favours a higher $\lambda$, because averaging removes variance and does nothing for bias. Real critics are always somewhat wrong, and the PPO paper uses $\lambda = 0.95$.

## 5. Training the critic

The critic learns by regression, so it needs a target for each state. We already have one. $\hat A_t$ estimates $Q(s_t, a_t) - \hat V(s_t)$, so adding the value back gives an estimate of $Q(s_t, a_t)$, and the average of $Q$ over the policy's actions is $V$:

$$
\hat R_t = \hat A_t + \hat V_{\text{old}}(s_t) ,
\qquad
\text{critic's loss} = \frac{1}{2B} \sum_{i=1}^{B} \big( \hat V(s_i) - \hat R_i \big)^2 .
$$

$\hat R_t$ is the **target**, and $\hat V_{\text{old}}$ is the prediction that went into GAE. At $\lambda = 0$ the target is $r_t + \gamma \hat V_{\text{old}}(s_{t+1})$. At $\lambda = 1$ it is the reward-to-go, completed by the critic's value wherever we stopped watching. Code usually calls the targets `returns`.

Targets and advantages are *constants*, although a network helped to compute them. In equation (3) the gradient acts on $\log \pi$ alone. If it could flow into $\hat A$, the optimiser would improve the actor's objective by changing the critic's opinion. If it could flow into $\hat R$, the target would move to meet the prediction. `.detach()` prevents both.

### Exercise 4: `critic_loss`

*Difficulty ●●○ · about 7 minutes*

Write the critic's loss. `predictions` comes straight from a network with one output, so its shape is `[B, 1]`. Gradient must flow into `predictions` and into nothing else.

<details><summary>Hint</summary>

What is the shape of a `[B, 1]` tensor minus a `[B]` tensor? It is not `[B]`, and PyTorch will not warn you.

</details>
"""


# %% tags=["exercise"]
def critic_loss(predictions, old_values, advantages):
    """predictions: [B, 1], old_values: [B], advantages: [B] -> a scalar to minimise."""
    ### BEGIN SOLUTION
    targets = (advantages + old_values).detach()
    return 0.5 * ((predictions.squeeze(1) - targets) ** 2).mean()
    ### END SOLUTION


# %% tags=["check"]
check("critic_loss")

# %% [markdown]
r"""
One more habit is nearly universal. Before the actor sees a batch's advantages, they are **normalised** to mean 0 and standard deviation 1. Subtracting the mean is one more baseline. Dividing by the deviation makes the size of the gradient independent of the units of reward. (Both numbers come from the batch itself, which adds a bias that shrinks as the batch grows.) The critic's targets are built from the advantages *before* this step.

### Exercise 5: `normalize_advantages`

*Difficulty ●○○ · about 5 minutes*

Subtract the mean, and divide by the standard deviation plus `1e-8`. Use the deviation that divides by $B$, not by $B - 1$, so that a batch of one sample gives 0 and not NaN.

<details><summary>Hint</summary>

Read what the `correction` argument of `torch.std` does.

</details>
"""


# %% tags=["exercise"]
def normalize_advantages(advantages):
    """[B] -> [B]."""
    ### BEGIN SOLUTION
    centred = advantages - advantages.mean()
    return centred / (advantages.std(correction=0) + 1e-8)
    ### END SOLUTION


# %% tags=["check"]
check("normalize_advantages")

# %% [markdown]
r"""
**Question 1.** A batch has advantages 1, 2 and 6. After centring, two of them are negative, so two "good" actions are made less likely. Is that a bug?

<details><summary>Answer</summary>

No. True advantages average to zero under the policy, so in a large batch a positive mean says that the critic was too pessimistic, not that every action was good. By section 2, shifting all weights by a constant leaves the expected gradient as it was. The sign of one sample's weight never meant much. With only three samples, though, the mean is a poor constant, since it depends heavily on the very actions that it is subtracted from. Normalise over many samples.

</details>

## 6. Advantage actor-critic

Put the pieces together and you have **A2C**, the advantage actor-critic. `ppo.collect` does what `play` did in lesson 01, for a fixed number of steps, and also records the critic's values. A vector environment restarts each finished environment by itself, and spends one step on that. Such a step is no real transition, and the rollout's mask `valid` leaves it out. Your `gae` need not care, since no earlier sum crosses the boundary before it. We multiply rewards by 0.1, so that values stay in a range that a fresh network can reach quickly.
"""


# %%
def a2c(seed, lam, critic_steps, total_steps=30_000, gamma=0.98):
    history = []
    with ppo.seeded(seed), ppo.Envs("CartPole-v1", num_envs=32, seed=seed) as envs:
        policy = ppo.Policy(
            envs.observation_space,
            envs.action_space,
            ppo.Config(hidden_sizes=(32, 32), normalize_observations=False),
        )
        actor_optimizer = torch.optim.Adam(policy.actor.parameters(), lr=0.005)
        critic_optimizer = torch.optim.Adam(policy.critic.parameters(), lr=0.005)
        while envs.steps < total_steps:
            r = ppo.collect(envs, policy, horizon=32)  # tensors [T, N], without gradients
            estimates = my_gae(
                0.1 * r.rewards, r.values, r.next_values, r.terminated, r.truncated, gamma, lam
            )
            obs, actions, values, advantages = (
                field[r.valid] for field in (r.obs, r.actions, r.values, estimates)
            )

            log_prob = policy.distribution(policy(obs)).log_prob(actions)  # as action_log_prob
            actor_optimizer.zero_grad()
            (-(log_prob * my_normalize(advantages)).mean()).backward()
            actor_optimizer.step()

            for _ in range(critic_steps):  # plain regression, so more steps are allowed
                critic_optimizer.zero_grad()
                my_critic_loss(policy.critic(obs), values, advantages).backward()
                critic_optimizer.step()
            history.append({"steps": envs.steps, "episode_return": r.episode_return})
    return ppo.Run.from_rows(ppo.Agent(policy, reward_scale=0.1), history)


# %% [markdown]
r"""
On the hill, both $\lambda$ and the critic mattered. On CartPole we try two values of $\lambda$ and two critics: one that gets a single optimiser step per rollout, as in classic A2C, and one that gets ten. Episodes may now last the full 500 steps.
"""

# %%
lams = (0, 0.95)
critic_step_counts = (1, 10)
seeds = 8

variants = {
    f"λ={lam:g}, critic ×{steps}": {"lam": lam, "critic_steps": steps}
    for lam in lams
    for steps in critic_step_counts
}


# %% tags=["drawing"]
# Defines draw_a2c, which draws the learning curves beside the final returns.
def draw_a2c(result):
    show(
        plots.curves(result, title="During training", ylabel="episode return"),
        plots.scores(result.scores, title="At the end (a dot is a seed)"),
        description="Learning curves and final returns of A2C, for each lambda and each critic.",
    )


# %% [markdown]
r"""
Training takes about half a minute.

**Predict.** Which matters more here: $\lambda$, or the number of the critic's steps?

? The critic's steps :: They help a little at λ = 0. But a target that looks one step ahead carries little news, however well the critic fits it.
? λ :: Yes. With λ = 0.95, even the critic that gets one step does better than either critic with λ = 0.
"""

# %% tags=["varies"]
my_gae, my_critic_loss = use("gae"), use("critic_loss")
my_normalize = use("normalize_advantages")
trainers = {name: partial(a2c, **settings) for name, settings in variants.items()}
result = ppo.compare_trainers("CartPole-v1", trainers, seeds=seeds, seed=SEED)
draw_a2c(result)
result

# %% tags=["claim"]
# Claim: λ = 0.95 learns with the weak critic, and beats λ = 0 even with the strong one.
final = {name: estimate.iqm for name, estimate in result.summary().items()}
low, high = ([final[f"λ={lam}, critic ×{steps}"] for steps in (1, 10)] for lam in (0, 0.95))
assert min(high) > 150 and min(high) > 1.2 * max(low)
assert high[0] > ppo.iqm(result.curves("λ=0.95, critic ×1")[1]).iqm[-1]

# %% [markdown]
r"""
::: result
$\lambda$ matters more, and it acts twice. With $\lambda = 0$ the actor learns from the critic's opinion alone. And the critic's target looks only one step ahead, so news of a fall travels back about one step per rollout, however well we fit that target. With $\lambda = 0.95$ real rewards reach both networks. This experiment does not say which of the two effects is larger.
:::

The right panel plays 20 fresh episodes with each final policy. Its numbers can be well above the ends of the curves. A curve counts an episode only when it ends, and a long episode began many updates ago. So the curve of a good run lags behind its policy, and stops early if no more episodes end. Where the intervals of two rows overlap, our seeds have not told them apart.

Look at what is still wasteful. The critic may take ten steps on a rollout. The actor takes one, and the data is thrown away.

**Question 2.** In CartPole every step pays 1. Suppose that $\lambda = 0$ and the critic outputs 0 everywhere. What does the actor learn?

<details><summary>Answer</summary>

Nothing. Every TD error is 1, whatever the action, even on the step where the pole falls. A constant weight times the score has mean zero. With $\lambda = 0$, all that the actor can know about the future has to pass through the critic. With $\lambda$ near 1, an action shortly before a fall gets a smaller sum than the others, even from this critic.

</details>

## What to remember

- The advantage $A = Q - V$ says how much better an action is than the policy's usual choice.
- A baseline that ignores the action never biases the gradient. $V$ usually lowers the variance, though not always.
- GAE is a discounted sum of TD errors. $\lambda$ trades the critic's bias against the rewards' variance.
- Every boundary cuts the sum. Only `terminated` drops the next value.
- The critic's target is advantage plus old value. Targets and advantages carry no gradient.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("02")

# %% [markdown]
r"""
**Next:** [03 · Reusing a batch](03_reusing_a_batch.ipynb) lets the actor take more than one step.

## Further reading

- Schulman and others, [High-Dimensional Continuous Control Using Generalized Advantage Estimation](https://arxiv.org/abs/1506.02438). Our equation (5) is its equation (16). It found $\lambda$ between 0.9 and 0.99 usually best.
- Sutton and Barto, [*Reinforcement Learning: An Introduction*](http://incompleteideas.net/book/the-book-2nd.html), sections 13.4 and 13.5, on baselines and actor-critic methods.
- Mnih and others, [Asynchronous Methods for Deep Reinforcement Learning](https://arxiv.org/abs/1602.01783), introduces A3C. A2C is the same idea with its data collected in lockstep.
"""
