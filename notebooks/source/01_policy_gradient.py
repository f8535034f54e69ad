# %% [markdown]
r"""
# 01 · The policy gradient

To train a network you need a gradient. But between a policy's weights and its return stand a random choice of action and an environment that we cannot differentiate, and usually cannot even look inside. How do you take the gradient of something like that?

**After this lesson you can**

- derive the policy gradient with the log-derivative trick;
- say why an action is credited only with the rewards that follow it;
- train CartPole with REINFORCE, in a loop that you can read in full;
- say what its "loss" measures, and why its step size is so hard to choose.

*About 70 minutes. Builds on lesson 00.*
"""

# %% tags=["setup"]
from functools import partial

import gymnasium as gym
import torch

import ppo_lite as ppo
from ppo_lite.course import check, choice, counted, explore, make_hill, plots
from ppo_lite.course import prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. A policy with parameters

We write $\pi_\theta$ for a policy with parameters $\theta$, and $J(\theta)$ for its expected return. With a finite set of actions, the usual policy is a classifier. It maps a state to one **logit** $z_a$ per action, and a softmax turns the logits into probabilities:

$$
\pi_\theta(a \mid s) = \frac{e^{z_a}}{\sum_b e^{z_b}} ,
\qquad
\log \pi_\theta(a \mid s) = z_a - \log \sum_b e^{z_b} .
$$

For CartPole the logits come from a neural network. For the goat of lesson 00 they are simply a table with a row per state, and that table is $\theta$.

Why a random policy, and not just the action with the largest logit? Because a small change in $\theta$ then changes the probabilities a little, and so changes $J$ a little. With a hard choice, $J$ would be flat almost everywhere, with jumps in between. Randomness also makes the agent try things.

### Exercise 1: `action_log_prob`

*Difficulty ●○○ · about 5 minutes*

For a batch of `B` states you have the logits, `[B, n_actions]`, and the index of the action taken in each, `[B]`. Return $\log \pi_\theta(a \mid s)$ for those actions, `[B]`. Gradients must flow back to the logits, and the result must stay finite when logits are in the hundreds.

<details><summary>Hint 1</summary>

The softmax of a very unlikely action rounds to 0, and its logarithm is then $-\infty$. Look up `torch.log_softmax`.

</details>
<details><summary>Hint 2</summary>

To pick one entry from each row, index with two tensors: the row numbers and the column numbers.

</details>
"""


# %% tags=["exercise"]
def action_log_prob(logits, actions):
    """logits: [B, n_actions], actions: [B] integers -> [B]."""
    ### BEGIN SOLUTION
    log_probs = torch.log_softmax(logits, dim=-1)
    return log_probs[torch.arange(len(actions)), actions]
    ### END SOLUTION


# %% tags=["check"]
check("action_log_prob")

# %% [markdown]
r"""
## 2. The log-derivative trick

Start with the smallest case: one state, one choice of action, one reward $r(a)$, and the episode is over. The expected return is a sum over actions, and the parameters appear only in the probabilities:

$$
J(\theta) = \sum_a \pi_\theta(a)\, r(a) ,
\qquad
\nabla J(\theta) = \sum_a \nabla \pi_\theta(a)\, r(a) .
$$

Here, and throughout the course, $\nabla$ is the gradient with respect to $\theta$. We did not have to differentiate the reward. But the sum needs $r(a)$ for *every* action, and an agent sees only the reward of the action it took. What it can estimate from its own experience is an expectation, a sum of the form $\sum_a \pi_\theta(a) \times \text{something}$. So we put the sum in that form. The chain rule says $\nabla \log \pi = \nabla \pi / \pi$, or

$$
\nabla \pi_\theta(a) = \pi_\theta(a)\, \nabla \log \pi_\theta(a) .
$$

This is the **log-derivative trick**. Substituting it,

$$
\nabla J(\theta) = \sum_a \pi_\theta(a)\, \nabla \log \pi_\theta(a)\, r(a) = \mathbb{E}_{a \sim \pi_\theta}\left[\, r(a)\, \nabla \log \pi_\theta(a) \,\right] ,
$$

where $a \sim \pi_\theta$ means that $a$ is drawn from the policy. Now we have a recipe: act, look at the reward, and multiply it by $\nabla \log \pi_\theta(a)$. On average, that is the gradient.

The vector $\psi = \nabla \log \pi_\theta(a)$ (psi) is called the **score**. It is the direction in which to move $\theta$ to make action $a$ more likely. Supervised learning would follow it because $a$ is the right label. We follow it *in proportion to how well things went*.

One property of the score will be used again and again. Its expectation is zero, because probabilities always add up to 1:

$$
\mathbb{E}_{a \sim \pi_\theta}[\psi] = \sum_a \pi_\theta(a)\, \nabla \log \pi_\theta(a) = \sum_a \nabla \pi_\theta(a) = \nabla \sum_a \pi_\theta(a) = \nabla 1 = 0 . \tag{1}
$$

### Exercise 2: `softmax_score`

*Difficulty ●●○ · about 10 minutes*

Take the logits themselves as the parameters. On paper, differentiate $\log \pi(a) = z_a - \log \sum_b e^{z_b}$ with respect to each logit $z_c$. Then write your formula as code, without autograd: row $i$ of the result is the score of `actions[i]`.

<details><summary>Hint 1</summary>

Differentiate the two terms separately. For the first, distinguish $c = a$ from $c \neq a$. The derivative of the second is a quantity that you have already met.

</details>
<details><summary>Hint 2</summary>

`torch.nn.functional.one_hot(actions, num_classes)` makes rows that are 1 at the action and 0 elsewhere.

</details>
"""


# %% tags=["exercise"]
def softmax_score(logits, actions):
    """logits: [B, n_actions], actions: [B] integers -> [B, n_actions]."""
    ### BEGIN SOLUTION
    chosen = torch.nn.functional.one_hot(actions, logits.shape[-1])
    return chosen - torch.softmax(logits, dim=-1)
    ### END SOLUTION


# %% tags=["check"]
check("softmax_score")

# %% [markdown]
r"""
Let us take one step from one sample. The policy has three actions, and we add $0.5 \times \text{reward} \times \text{score}$ to its logits.
"""

# %%
names = ["likely", "middling", "rare"]
before = torch.tensor([[0.7, 0.2, 0.1]])  # their probabilities
step_size = 0.5


def after_one_step(action, reward):
    """The score of `action`, and the probabilities after the step."""
    score = my_score(before.log(), torch.tensor([names.index(action)]))
    return score[0], torch.softmax(before.log() + step_size * reward * score, dim=-1)[0]


# %% [markdown]
r"""
`my_score` will be your `softmax_score`. Each cell that runs an experiment fetches your functions with `use`, so after mending one you need to rerun only its cell and the experiment's.

**Predict.** Which changes the policy more: a reward of 2 for the likely action, or for the rare one?

? The likely action :: No. It already has most of the probability, so its score is small. Compare the two with the menu.
? Both change it equally :: The reward is the same, but it multiplies the score, and the two scores differ in size. Compare them with the menu.
? The rare action :: Yes. The less likely an action was, the larger its score. Compare the two with the menu.
"""

# %% tags=["widget", "drawing"]
# Draws the score and the step, for an action and a reward of your choice.
my_score = use("softmax_score")


def draw_step(action, reward):
    score, after = after_one_step(action, reward)
    return (
        plots.bars(
            names,
            {"score": score},
            xlabel="logit",
            ylabel="score ψ",
            ylim=(-1, 1),
            title=f"We sampled the {action} action",
        ),
        plots.bars(
            names,
            {"before": before[0], "after": after},
            xlabel="action",
            ylabel="probability",
            ylim=(0, 1),
            title=f"One step, for a reward of {reward}",
        ),
    )


explore(
    draw_step,
    "The score of the sampled action, and the three probabilities before and after one step.",
    action=choice("sampled action", names[::-1]),
    reward=slider("its reward", [-3, -2, -1, 0, 1, 2, 3], start=2),
)

# %% tags=["claim"]
# Claim: the rare action moves the policy more, and a positive reward always reinforces.
moved = {name: after_one_step(name, 2)[1] - before[0] for name in names}
assert moved["rare"].abs().sum() > 2 * moved["likely"].abs().sum()
assert all(moved[name][i] > 0 for i, name in enumerate(names))
assert after_one_step("rare", 2)[0][1] < 0 < moved["rare"][1]  # middling: logit down, share up

# %% [markdown]
r"""
::: result
The rare action moves the policy more, which makes up for being sampled less often. (It lifts the middling action too, whose logit falls: only differences between logits count, and the likely one falls further.)
:::

Now try other rewards. *Any* positive reward makes the sampled action more likely, even if it was the worst on offer. The estimate is right only on average, where better actions push harder than worse ones and win the tug of war. That is wasteful, and lesson 02 mends it.

## 3. From one step to a whole episode

Write $\tau = (s_0, a_0, s_1, a_1, \dots)$ for a whole episode and $G(\tau)$ for its return. By the Markov property, the probability of the episode is a product, with one factor for each thing that happened:

$$
p_\theta(\tau) = P(s_0) \prod_t \pi_\theta(a_t \mid s_t)\, P(s_{t+1} \mid s_t, a_t) .
$$

Treat the episode as one enormous action, and section 2 applies word for word: $\nabla J = \mathbb{E}\left[ G(\tau)\, \nabla \log p_\theta(\tau) \right]$. This looks useless, since $p_\theta$ contains the transition probabilities $P$, which we do not know. But the logarithm turns the product into a sum,

$$
\log p_\theta(\tau) = \log P(s_0) + \sum_t \log \pi_\theta(a_t \mid s_t) + \sum_t \log P(s_{t+1} \mid s_t, a_t) ,
$$

and the terms with $P$ do not depend on $\theta$. Their gradient is zero. The environment drops out:

$$
\nabla J(\theta) = \mathbb{E}\left[ \sum_t G(\tau)\, \nabla \log \pi_\theta(a_t \mid s_t) \right] . \tag{2}
$$

Play some episodes, average the bracket, and step uphill. This algorithm is called **REINFORCE**.

### An action cannot change the past

Equation (2) credits each action with the *whole* return, including rewards that arrived before the action was chosen. Split the return at step $t$:

$$
G(\tau) = {\underbrace{\sum_{k \lt t} \gamma^k r_k}_{\text{the past}}} + \gamma^t \underbrace{\sum_{k \ge t} \gamma^{k - t} r_k}_{G_t} .
$$

$G_t$ is the **reward-to-go**: the return as seen from step $t$. Now fix everything that happened up to the state $s_t$. The past is then a constant, the action $a_t$ is still to be drawn from $\pi_\theta(\cdot \mid s_t)$, and by equation (1) a constant times the score has expectation zero. That holds for every possible history, so it holds on average too. The past adds noise and nothing else, and we may drop it:

$$
\nabla J(\theta) = \mathbb{E}\left[ \sum_t \gamma^t\, G_t\, \nabla \log \pi_\theta(a_t \mid s_t) \right] . \tag{3}
$$

This is the **policy gradient**, in the form that the rest of the course builds on.

### Exercise 3: `reward_to_go`

*Difficulty ●●○ · about 12 minutes*

We will run `N` environments side by side for `T` steps, so our data has shape `[T, N]`: time runs down the rows, and each column is one environment. When an episode ends, the next one follows in the same column. `done[t, n]` is `True` if step `t` was the **last step of its episode**.

Return $G_t$ for every entry. The sum must stop at the end of an episode, and at the last row. For one column with $\gamma = 0.5$, rewards 1, 1, 1 and `done` False, True, False, the result is 1.5, 1, 1. Leave the arguments unchanged.

<details><summary>Hint 1</summary>

Write $G_t$ in terms of $r_t$ and $G_{t+1}$. Which end of the table must you start from?

</details>
<details><summary>Hint 2</summary>

Loop over the rows, and handle all `N` columns at once. `~done[t]` is the logical "not", and counts as 1 or 0 when you multiply by it.

</details>
"""


# %% tags=["exercise"]
def reward_to_go(rewards, done, gamma):
    """rewards: [T, N], done: [T, N] booleans, gamma: float -> [T, N]."""
    ### BEGIN SOLUTION
    result = torch.zeros_like(rewards)
    later = torch.zeros(rewards.shape[1])
    for t in reversed(range(len(rewards))):
        later = rewards[t] + gamma * later * ~done[t]
        result[t] = later
    return result
    ### END SOLUTION


# %% tags=["check"]
check("reward_to_go")

# %% [markdown]
r"""
## 4. Is it really the gradient?

The goat's hill is small enough to compute $J(\theta)$ exactly (lesson 02 shows how), and so its gradient as well. That lets us put our derivation on trial. We start from logits of zero, where the goat tosses a coin in every state, and form three estimates from the same episodes: equation (2), equation (3), and equation (3) without its factor $\gamma^t$, which is easy to mistake for a duplicate of the discount inside $G_t$.
"""

# %%
repeats = 16
episodes_per_repeat = 4096

hill = make_hill()
theta = torch.zeros(3, 2)  # a row for each state; the columns are "graze" and "move"
exact = hill.gradient(theta)


def three_estimates(count):
    """Play `count` episodes. For each estimator, return each episode's estimate: [count, 3, 2]."""
    episodes = hill.sample(theta.softmax(-1), count)  # fields [T, count], an episode a column
    logits, actions = theta[episodes.states.flatten()], episodes.actions.flatten()
    scores = my_score(logits, actions).reshape(-1, count, 2)
    to_go = my_reward_to_go(episodes.rewards, episodes.done, hill.gamma)
    discounts = hill.gamma ** torch.arange(len(to_go))[:, None]
    weights = {  # the estimators differ only here
        "whole return (2)": to_go[0].expand_as(to_go),  # the first step's G, at every step
        "reward-to-go (3)": discounts * to_go,
        "(3) without γᵗ": to_go,
    }
    # hill.gradient_estimates adds up weight × score over the steps of each episode.
    return {name: hill.gradient_estimates(episodes, scores, w) for name, w in weights.items()}


# %% [markdown]
r"""
We repeat the trial 16 times. In this course a line with a band summarises repeats. The line is their **interquartile mean (IQM)**: drop the best and the worst quarter, so that a freak cannot move it, and average the rest. The band is a 95% interval for the IQM, found by resampling the repeats.

**Predict.** As we average over more and more episodes, which estimates approach the exact gradient?

? All three :: More episodes remove noise, but they cannot repair wrong weights. Look for the error that stops falling.
? Equations (2) and (3), but not the one without γᵗ :: Yes. Both have the gradient as their expectation. Look also at which of them gets there sooner.
? Only equation (2), which uses every reward :: Equation (3) drops only the rewards from before the action. Their part averages to zero, so nothing is lost.
"""

# %% tags=["drawing"]
# Repeats the trial, and draws how far each estimate is from the exact gradient.
my_score = use("softmax_score")
my_reward_to_go = use("reward_to_go")


torch.manual_seed(SEED)
trials = [three_estimates(episodes_per_repeat) for _ in range(repeats)]
sizes = [4**k for k in range(1, 12) if 4**k < episodes_per_repeat] + [episodes_per_repeat]
estimates, errors = {}, {}
for name in trials[0]:
    estimates[name] = torch.stack([trial[name] for trial in trials])  # [repeats, episodes, 3, 2]
    averages = torch.stack([estimates[name][:, :n].mean(1) for n in sizes], dim=1)
    errors[name] = (averages - exact).norm(dim=(2, 3))  # for each repeat and size
error_panel = plots.lines(
    torch.tensor(sizes).float(),
    errors,
    xlabel="episodes averaged",
    ylabel="distance from the gradient",
    xscale="log",
    yscale="log",
    title=f"Error, over {counted(repeats, 'repeat')}",
)
show(
    error_panel,
    plots.bars(
        hill.states,
        {"exact": exact[:, 1]} | {name: g.mean((0, 1))[:, 1] for name, g in estimates.items()},
        xlabel="state",
        ylabel="gradient for “move”",
        title="The average of all episodes",
    ),
    description="Left: each estimator's error against the number of episodes. Right: its average "
    "for the logit of “move” in each state, beside the exact gradient.",
    height=3.8,
)

# %% tags=["claim"]
# Claim: (2) and (3) converge, (3) has less than half the variance, and dropping γᵗ is biased.
whole, to_go, undiscounted = estimates.values()
for g in (whole, to_go):
    assert (g.mean((0, 1)) - exact).norm() < 0.1 * exact.norm()
assert to_go.var((0, 1)).sum() < 0.5 * whole.var((0, 1)).sum()
fall = [ppo.iqm(error).iqm[-1] / ppo.iqm(error).iqm[-3] for error in errors.values()]
assert all(0.12 < f < 0.5 for f in fall[:2]) and fall[2] > 0.7  # over 16 times the episodes
too_large = undiscounted.mean((0, 1))[:, 1] / exact[:, 1]
assert too_large.min() > 1.2 and too_large.argmax() == 2

# %% [markdown]
r"""
::: result
Equations (2) and (3) are both unbiased: their average is the exact gradient, and the error keeps falling, by half for every four times as many episodes. Reward-to-go has less variance, so it reaches the same error with fewer than half the episodes. Without $\gamma^t$, the error stops falling. That estimate is biased: no amount of data repairs it. It overweights the states that come late in an episode, such as the top.
:::

Keep the two kinds of error apart. **Variance** is noise, and it shrinks as we average more episodes. **Bias** is the error that is left when the noise has gone, and an estimate without any is **unbiased**.

> **Where practice leaves the theory.** Nearly every implementation, PPO included, drops the factor $\gamma^t$. With $\gamma = 0.99$ it would give step 400 a weight of 0.02, and we do want the agent to learn what to do at step 400. Whenever we train a network from here on, we drop it too, and weight all steps equally. Whenever we test a formula on the hill, we keep it.

**Question 1.** At the foot of the hill, the exact gradient for "move" is negative: it tells the goat to stay and graze. Yet lesson 00 found that climbing pays. Is the gradient wrong?

<details><summary>Answer</summary>

No. It is *local*. It describes the effect of a small change to the present policy, and this goat tosses a coin everywhere. It dawdles on the slope and wanders off the top, so for this goat climbing does not pay yet. Once it has learned to stay at the top, the sign at the foot changes. Keep this in mind for lesson 03: a gradient is advice about small steps only.

</details>

## 5. A loss for autograd

For a network we do not want to work out scores by hand. We would rather write down a number whose gradient is our estimate, and call `backward()`. Take a batch of $B$ steps, give step $i$ a weight $w_i$ (for now, its reward-to-go), and treat the weights as constants. Optimisers go downhill, so we add a minus sign:

$$
\text{loss}(\theta) = -\frac{1}{B} \sum_{i=1}^{B} w_i \log \pi_\theta(a_i \mid s_i) .
$$

Its gradient is minus the average of $w_i \nabla \log \pi_\theta(a_i \mid s_i)$. That is equation (3) without its $\gamma^t$, averaged over steps instead of episodes, which changes only the vector's length.

### Exercise 4: `reinforce_loss`

*Difficulty ●○○ · about 3 minutes*

Write this loss. `log_prob` holds $\log \pi_\theta(a_i \mid s_i)$, and `weights` holds $w_i$.

<details><summary>Hint</summary>

With all weights equal to 1, this is the cross-entropy loss of a classifier whose labels are the actions taken.

</details>
"""


# %% tags=["exercise"]
def reinforce_loss(log_prob, weights):
    """log_prob: [B], weights: [B] -> a scalar to minimise."""
    ### BEGIN SOLUTION
    return -(weights * log_prob).mean()
    ### END SOLUTION


# %% tags=["check"]
check("reinforce_loss")

# %% [markdown]
r"""
## 6. REINFORCE on CartPole

Here is the whole algorithm, built from your functions. First we need to play episodes. A **vector environment** steps several CartPole environments at once, and restarts each by itself when its episode ends. We keep the first episode of each, and `alive` marks its steps. To save time, this lesson ends episodes at 200 steps, so 200 is a perfect return. With no way yet to guess what would have followed, we treat that time limit as an end. Lesson 02 repairs this.
"""

# %%
time_limit = 200


@torch.no_grad()
def play(envs, policy):
    """One episode per environment. Returns obs [T, N, 4]; actions, rewards, done, alive [T, N]."""
    obs, _ = envs.reset()
    alive = torch.ones(envs.num_envs, dtype=torch.bool)
    steps = []
    while alive.any():
        obs = torch.tensor(obs)
        actions = torch.multinomial(policy(obs).softmax(-1), 1)[:, 0]
        next_obs, rewards, terminated, truncated, _ = envs.step(actions.numpy())
        done = torch.tensor(terminated | truncated)
        steps.append((obs, actions, torch.tensor(rewards), done, alive))
        obs, alive = next_obs, alive & ~done
    return [torch.stack(column) for column in zip(*steps)]


# %% [markdown]
r"""
The training loop repeats three things: act, assign credit, and take one step.

A few helpers come from the package. `ppo.seeded` makes the run repeatable. `ppo.Policy` holds the network, as `policy.actor`: calling it maps observations `[B, 4]` to logits `[B, 2]`. A `ppo.Config` sets its hidden layers, and here turns off the rescaling of observations that lesson 08 explains. `ppo.Agent` wraps the policy for use after training, and `ppo.Run` bundles that with the history.
"""


# %%
def reinforce(seed, learning_rate, updates=35, episodes=32, gamma=0.99):
    envs = gym.make_vec("CartPole-v1", episodes, max_episode_steps=time_limit)
    envs.reset(seed=seed)
    spaces = envs.single_observation_space, envs.single_action_space
    history = []
    with ppo.seeded(seed):
        policy = ppo.Policy(*spaces, ppo.Config(hidden_sizes=(32,), normalize_observations=False))
        optimizer = torch.optim.Adam(policy.actor.parameters(), lr=learning_rate)
        for _ in range(updates):
            obs, actions, rewards, done, alive = play(envs, policy)  # 1. act
            weights = my_reward_to_go(rewards, done, gamma)  # 2. assign credit
            loss = my_loss(my_log_prob(policy(obs[alive]), actions[alive]), weights[alive])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()  # 3. take one step, and throw the episodes away
            history.append({"return": rewards[alive].sum().item() / episodes, "loss": loss.item()})
    envs.close()
    return ppo.Run.from_rows(ppo.Agent(policy), history)


# %% [markdown]
r"""
`ppo.compare_trainers` runs such a *trainer* with eight seeds for each of three learning rates, on all your cores. Each final policy plays 20 fresh episodes. Their mean is the run's **final return**, kept in `result.scores`.
"""

# %%
rates = (0.0003, 0.02, 1)
seeds = 8


def short_cartpole():
    return gym.make("CartPole-v1", max_episode_steps=time_limit)


# %% tags=["drawing"]
# Defines draw_loss, which draws the return and the loss at the middle rate.
def over_updates(result, key, names, **settings):
    series = {name: [run.history[key] for run in result.runs[name]] for name in names}
    updates = range(1, len(series[names[0]][0]) + 1)
    return plots.lines(updates, series, among=result.runs, xlabel="update", ylabel=key, **settings)


def draw_loss(result):
    middle = list(result.runs)[len(result.runs) // 2]
    title = f"{middle.capitalize()}, {counted(len(result.seeds), 'seed')}"
    show(
        over_updates(result, "return", [middle], title=title),
        over_updates(result, "loss", [middle]),
        description=f"The return and the loss at each update, for {middle}.",
        height=3,
    )


# %% [markdown]
r"""
Training takes about half a minute. First we look at the middle rate alone.

**Predict.** As the return goes up, what does the loss do?

? It rises :: Yes. Longer episodes give larger weights, and the loss grows with them.
? It falls :: That is what supervised learning teaches us to expect. But here the data changes with the policy, and so do the weights.
? It stays level :: No. The loss is made of the rewards-to-go, and they grow as the episodes get longer.
"""

# %% tags=["varies"]
my_log_prob = use("action_log_prob")
my_reward_to_go = use("reward_to_go")
my_loss = use("reinforce_loss")
trainers = {f"rate {rate:g}": partial(reinforce, learning_rate=rate) for rate in sorted(rates)}
result = ppo.compare_trainers(short_cartpole, trainers, seeds=seeds, seed=SEED)
draw_loss(result)

# %% tags=["claim"]
# Claim: REINFORCE learns, and its loss rises as it does.
assert result.summary()["rate 0.02"].iqm > 140
losses = ppo.iqm([run.history["loss"] for run in result.runs["rate 0.02"]]).iqm
assert losses[-1] > 1.5 * losses[0]

# %% [markdown]
r"""
::: result
It learns. And the loss goes *up*, because better policies have longer episodes, and so larger weights.
:::

What does this loss measure? In supervised learning the data is fixed, and the loss measures performance on it. Neither is true here. We built this number for one purpose: at the current $\theta$, on a batch from the current policy, its gradient is the one we want.

> **Misconception: "the loss should fall".** Only its gradient means anything. Its *value* is no measure of progress. Judge an agent by its return.

## 7. How large a step?

Each batch costs 32 episodes and buys one step, so it is tempting to make that step a long one.

**Predict.** A rate that is much too small will crawl. What will a rate that is much too large do?

? Learn fast, but noisily :: That would be so if a bad step could be undone. Here it also spoils the episodes that the next step learns from.
? Crash, and then recover :: It does crash, but a policy that has become certain no longer tries the actions that could save it.
? Get stuck below the level of coin tosses :: Yes, in many of the runs. Below we look at why they stay there.
"""

# %% tags=["varies", "drawing"]
# Draws the runs that you have just trained, now for every learning rate.
show(
    over_updates(result, "return", list(result.runs), title="During training"),
    plots.scores(result.scores, title="At the end (a dot is a seed)"),
    description="For each learning rate: the return at each update, and the final return of each "
    "seed.",
    height=3.8,
)
result

# %% tags=["claim"]
# Claim: the small rate crawls. The large one leaves several seeds worse than coin tosses.
assert 15 < result.summary()["rate 0.0003"].iqm < 50
assert (result.scores["rate 1"] < 12).sum() >= 3

# %% [markdown]
r"""
::: result
The small rate barely moves. The large rate does something worse than learning noisily: many of its runs **collapse** to a return of about 9, below that of coin tosses. Nine steps is how long the pole lasts if you push the same way every time.
:::

On the right, a diamond and its bar are the IQM and its interval. They can differ a little from the end of a curve, because the curve shows the episodes that were used for training, and the dots show the final policies on fresh episodes.

Let us look inside the worst run of all.
"""

# %% tags=["varies"]
my_log_prob = use("action_log_prob")

worst_rate = min(result.scores, key=lambda name: result.scores[name].min())
worst = result.runs[worst_rate][result.scores[worst_rate].argmin()]
envs = gym.make_vec("CartPole-v1", 32)
envs.reset(seed=SEED)
obs, actions, _, _, alive = play(envs, worst.agent.policy)
envs.close()
confidence = my_log_prob(worst.agent.policy(obs[alive]), actions[alive]).exp().mean()
print(f"The worst run had {worst_rate}.")
print(f"Mean probability of the actions that it took: {confidence:.4f}")

# %% tags=["claim"]
# Claim: the collapsed policy is certain of its actions.
assert worst_rate == "rate 1" and confidence > 0.99

# %% [markdown]
r"""
The policy is certain, and that is why it is stuck. The score of an action with probability 1 is zero, as your formula from exercise 2 shows. The other action is never tried, so no episode can ever reveal that it is better.

This is the trouble peculiar to reinforcement learning. In supervised learning, a bad step damages the model, but the data set is still there to repair it. Here **the policy makes its own data**, so a bad step damages the data too. PPO exists to make steps as long as possible without this happening.

**Question 2.** The eight runs at rate 0.02 have identical settings. Why do they end up as different agents?

<details><summary>Answer</summary>

The seed sets the initial weights, the starting states and the sampled actions. A slightly different batch gives a slightly different policy, which gathers different data, so differences feed on themselves. One run tells you little about a method. That is why we compare eight, and show an interval.

</details>

**Question 3.** Why throw the episodes away after one step? Could we not call `optimizer.step()` on the same loss a hundred times?

<details><summary>Answer</summary>

Equation (3) is an expectation over episodes *of the policy that we are differentiating*. After one step the episodes belong to an earlier policy, and the gradient of the loss is no longer an estimate of $\nabla J$. Lesson 03 finds out how much reuse we can get away with.

</details>

## What to remember

- The log-derivative trick turns the gradient of an expectation into an expectation that we can sample. The environment's dynamics drop out.
- The policy gradient makes each action more likely in proportion to the reward that followed it.
- The score has mean zero, so anything fixed before the action can be removed from its weight without bias.
- The "loss" is a device for getting a gradient. Its value is no measure of progress.
- Small steps waste data, and one step too long can ruin a policy for good.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("01")

# %% [markdown]
r"""
**Next:** [02 · Baselines, critics and GAE](02_baselines_and_gae.ipynb) takes most of the noise out of the estimate.

## Further reading

- Sutton and Barto, [*Reinforcement Learning: An Introduction*](http://incompleteideas.net/book/the-book-2nd.html), section 13.3. Its REINFORCE algorithm keeps the factor $\gamma^t$.
- Nota and Thomas, [Is the Policy Gradient a Gradient?](https://arxiv.org/abs/1906.07073) Without that factor, the update is in general not the gradient of any function.
- OpenAI's Spinning Up, [Intro to Policy Optimization](https://spinningup.openai.com/en/latest/spinningup/rl_intro3.html), covers the same ground in other notation.
"""
