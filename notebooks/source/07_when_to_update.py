# %% [markdown]
r"""
# 07 · When to update: $N$, $T$, $M$ and $K$

You have written every formula that PPO needs. What is left is the loop around them: how many environments play, for how long, and what happens when one of their episodes ends. In this lesson you write that loop, and watch the agent that it trains.

Then we settle a question that confuses many people who read PPO code. The PPO paper collects $T$ steps in each of $N$ environments before it updates. Many small implementations have one environment, and run it for $NT$ steps. Can one environment stand in for $N$?

**After this lesson you can**

- handle the end of an episode when many environments play side by side;
- say how $N$, $T$, $M$ and $K$ fix the number of updates and of optimiser steps;
- write a whole PPO, and test it before you train it;
- decide how to split a batch between environments and steps.

*About 75 minutes, half of it for your own PPO. Builds on lessons 02, 03, 05 and 06.*
"""

# %% tags=["setup"]
import math
from dataclasses import replace
from functools import cache, partial

import gymnasium as gym
import numpy as np
import torch
from matplotlib.colors import ListedColormap

import ppo_lite as ppo
from ppo_lite.course import challenge, check, counted, explore, plots
from ppo_lite.course import prepare, show, slider, tally, use, watch
from ppo_lite.course.probes import PROBES
from ppo_lite.course.lessons.lesson07 import POINTS, Wind, nearest_point, scent

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Environments side by side

A call to a small network takes about as long for 32 observations as for one. So PPO usually keeps $N$ environments open, and chooses all their actions in one call. A **vector environment** holds them: its `step` takes $N$ actions, and returns $N$ observations, $N$ rewards and so on.

Their episodes end at different moments, so the vector environment resets each one by itself. Let us see how, with a single CartPole that has a time limit of two steps. We push it to the right at every call.
"""

# %%
time_limit, calls = 2, 6


def rewards_of_the_calls():
    envs = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1", max_episode_steps=time_limit)])
    envs.reset(seed=SEED)
    paid = []
    for call in range(calls):
        obs, reward, terminated, truncated, _ = envs.step([1])
        paid.append(reward[0])
        done = terminated[0] | truncated[0]
        print(f"call {call}: reward {reward[0]}, done {done!s:5}, speed {obs[0, 1]:5.2f}")
    envs.close()
    return paid


# %% [markdown]
r"""
**Predict.** Every step of CartPole pays 1. What will six calls to `step` pay in total?

? 6, since every step pays :: No. Two of the calls are spent on resetting the environment, and they pay nothing.
? 4, since some calls are spent on resets :: Yes. After each episode of two steps, one call only resets the environment.
? 2, since the episode is over after two steps :: No. The vector environment starts a new episode by itself, and that one pays too.
"""

# %%
paid = rewards_of_the_calls()
print(f"In total: {sum(paid):g}")

# %% tags=["claim"]
# Claim: every third call is a reset.
assert paid == [1, 1, 0, 1, 1, 0]

# %% [markdown]
r"""
::: result
They pay 4. Every third call pays nothing, and the speed in that line shows that the cart has started afresh.
:::

The call that ends an episode returns that episode's *final* observation, which is just what GAE needs for `next_values`. The call **after** that ignores your action, resets the environment, and returns a reward of 0 with the new episode's first observation. We call it the **autoreset step**.

It looks like a transition, but it is not one: no action leads from a fallen pole to a fresh one. If you train on it, the critic learns that a final state is followed by a whole new episode. So these steps must not reach the loss. You can leave them in your `[T, N]` tensors while you run GAE: the step before has an end flag, which keeps their numbers out of every other advantage. Drop them after that.

This is Gymnasium's default since version 1.0. Stable-Baselines3's vector environments reset in the *same* call that ends the episode, and hand the final observation over in `info`. Find out which kind you have before you port any code.

### Exercise 1: `valid_steps`

*Difficulty ●○○ · about 5 minutes*

A rollout is $T$ steps of all $N$ environments, and `done[t, n]` is true if step `t` ended an episode in environment `n`. `done_before` is the last row of the *previous* rollout's `done`. Return booleans that are `True` for real transitions, and `False` for autoreset steps. Integers would not work as a mask.

<details><summary>Hint</summary>

Whether a step is real depends only on the step before it. `torch.cat` can put a row on top of a table.

</details>
"""


# %% tags=["exercise"]
def valid_steps(done, done_before):
    """done: [T, N] booleans, done_before: [N] booleans -> [T, N] booleans."""
    ### BEGIN SOLUTION
    previous = torch.cat([done_before[None], done[:-1]])
    return ~previous
    ### END SOLUTION


# %% tags=["check"]
check("valid_steps")

# %% [markdown]
r"""
## 2. Four numbers

PPO takes turns at collecting and learning, and four numbers set the rhythm: $N$, $T$, $M$ and $K$.

| Word | Meaning | Size |
|---|---|---|
| rollout | $T$ steps in each of $N$ environments, all by one policy. $T$ is called the horizon. | $T$ by $N$ |
| batch | That rollout's samples, in no particular order. | up to $NT$ samples |
| minibatch | The samples of one optimiser step. | $M$ samples |
| epoch | One pass over the batch, a minibatch at a time. | $NT / M$ optimiser steps |
| update | All the learning from one batch. | $K$ epochs |

### Exercise 2: `count_updates`

*Difficulty ●○○ · about 5 minutes*

Training goes on until at least `total_steps` samples have been collected, in whole rollouts. Count every rollout as $NT$ samples. If $M$ does not divide the batch, the samples left over make one more minibatch. Return the number of updates, and the number of optimiser steps in the whole run.

<details><summary>Hint</summary>

There are two divisions, and `math.ceil` belongs around both.

</details>
"""


# %% tags=["exercise"]
def count_updates(total_steps, num_envs, horizon, minibatch_size, epochs):
    """Five integers -> (updates, optimiser steps)."""
    ### BEGIN SOLUTION
    batch_size = num_envs * horizon
    updates = math.ceil(total_steps / batch_size)
    return updates, updates * epochs * math.ceil(batch_size / minibatch_size)
    ### END SOLUTION


# %% tags=["check"]
check("count_updates")

# %%
budget = 102_400  # steps, for your function to divide up

# %% [markdown]
r"""
The widget shows an untrained CartPole agent, with a row for each environment. The colour changes with each episode, and the white gaps are the autoreset steps that your function finds. The frame is the second rollout, and the dots are one minibatch drawn from it.

**Predict.** You double $N$, and keep the budget, $T$, $M$ and $K$. Suppose that the batch holds a whole number of minibatches. What happens to the number of optimiser steps in the run?

? It halves :: No. The number of updates halves, but each update has twice as many minibatches.
? It doubles :: No. Each update has twice as many minibatches, but the budget buys half as many updates.
? It stays the same :: Yes. There are half as many updates, and each has twice as many minibatches.
"""

# %% tags=["widget", "drawing"]
# Records an untrained agent as `long`, and draws its episodes under sliders for N, T, M and K.
my_valid, my_count = use("valid_steps"), use("count_updates")

with ppo.seeded(SEED), ppo.Envs("CartPole-v1", 16, SEED) as envs:
    untrained = ppo.Policy(envs.observation_space, envs.action_space, ppo.Config())
    long = ppo.collect(envs, untrained, 128)
real = my_valid(long.terminated | long.truncated, torch.zeros(16, dtype=torch.bool)).bool()


def draw_schedule(n, t, m, k):
    if m > n * t:
        title, m = f"M = {m} is more than the batch of {n * t}: not allowed", 0
    else:
        updates, steps = my_count(budget, n, t, m, k)
        title = f"A budget of {counted(budget, 'step')}: {counted(updates, 'update')}, "
        title += counted(steps, "optimiser step")
    return plots.rollout_grid(real[:, :n], t, m, title=title)


explore(
    draw_schedule,
    "Episodes in N environments over time, with one rollout framed and one minibatch marked.",
    height=2.7,
    n=slider("environments N", [1, 2, 4, 8, 16], start=8),
    t=slider("horizon T", [4, 8, 16, 32, 64], start=32),
    m=slider("minibatch M", [4, 16, 64, 256], start=16),
    k=slider("epochs K", [1, 4, 10], start=4),
)

# %% tags=["claim"]
# Claim: episodes outlast 7 steps. Doubling N halves the updates, but not the optimiser steps.
assert min(long.episode_returns) >= 8 and torch.equal(real, long.valid)
(updates, steps), (fewer, same) = (my_count(budget, n, 32, 16, 4) for n in (8, 16))
assert updates == 2 * fewer and steps == same

# %% [markdown]
r"""
::: result
It stays the same. There are half as many updates, and each takes twice as many optimiser steps.
:::

That does not make the two runs alike. The clip discourages each *update* from moving the policy far, however many optimiser steps it takes. So a very large batch can leave a run with too few updates to get anywhere.

Now slide $T$ down to 8, and count the whole episodes in the frame.

> **Misconception: "$T$ is the length of an episode".** The frame pays no attention to the colours. A rollout may hold many episodes, or a piece from the middle of one. The environments are not reset after an update: they carry on under the new policy. This works because GAE bootstraps where the rollout stops, which means that the critic's value stands in for the rewards still to come.

Two settings have names. With $M = NT$, every epoch is one step on the whole batch. This is **full-batch PPO**, which many short implementations use. If also $K = 1$, the only gradient is taken where every ratio is 1, and the clip never acts. PPO is then lesson 02's A2C.

## 3. A whole PPO

Now put the pieces together, with no `ppo.train`, `ppo.collect` or `ppo.update`.

A PPO with a bug often still learns CartPole, only worse, so CartPole is a poor test. The check uses **probe environments**, a way of debugging that Andy Jones describes. A probe is a task so small that we know what the critic should say, or which action the actor should take. Each one tests a single part of the algorithm. If several fail, start with the first. Once they all pass, the check runs your function briefly on CartPole, only to see that it does not crash there.
"""

# %%
for probe in PROBES:
    print(f"{probe.name:15}{probe.task}")

# %% [markdown]
r"""
### Exercise 3: `my_ppo`

*Difficulty ●●● · about 35 minutes*

Train an agent, in 60 to 100 lines, and return `(actor, critic)`: two networks that map observations `[B, D]` to logits `[B, n_actions]` and to values `[B, 1]`. `make_env()` makes one environment, with a flat observation and discrete actions.

From `config`, use `num_envs`, `horizon`, `minibatch_size`, `epochs`, `total_steps`, `learning_rate`, `gamma`, `gae_lambda`, `hidden_sizes` and `reward_scale`, and ignore the rest. `reward_scale` is a constant that multiplies every reward, so that the critic's targets stay small. If it is `None`, as in a plain `ppo.Config()`, use 1. Use $\epsilon = 0.2$. The caller seeds torch. You may use three functions that you have written before, and one more:

- `ppo.gae(rewards, values, next_values, terminated, truncated, gamma, lam)`
- `ppo.normalize_advantages(advantages)`
- `ppo.clipped_surrogate(log_prob, old_log_prob, advantages, epsilon)`
- `ppo.mlp([inputs, *hidden, outputs], output_gain=1.0)`, which makes a tanh network. `output_gain` scales the last layer's initial weights. Give the actor 0.01, so that it starts out undecided.

The plan:

1. Make the environments, both networks and Adam. Reset **once**.
2. **Collect** $T$ steps without gradients. Store observations, actions, log-probabilities, rewards and both flags.
3. **Estimate.** Get `values` and `next_values` from the critic, and run GAE on the rewards times `reward_scale`. The critic's targets are the advantages plus the values.
4. **Flatten** the valid steps into a batch, and normalise its advantages.
5. **Update** for $K$ epochs, in shuffled minibatches. On each, minimise the critic's loss minus the surrogate. Do not skip a last minibatch that is short. Once the autoreset steps are gone, it may be the only one.
6. Go back to 2 until you have taken `total_steps` steps. Count the autoreset steps or not, as you like. Close the environments.

<details><summary>Hint 1: the environments</summary>

`gym.vector.SyncVectorEnv([make_env] * config.num_envs)` has `single_observation_space.shape` and `single_action_space.n`. It takes and gives NumPy arrays, and its rewards are 64-bit: convert with `torch.tensor(x, dtype=torch.float32)`. For a repeatable run, pass `seed=int(torch.randint(2**31, ()))` to `reset`.

</details>
<details><summary>Hint 2: values</summary>

Keep $T + 1$ observations, and run the critic over all of them at once. Section 1 showed that the observation after a step is always the right one for `next_values`, even at the end of an episode.

</details>
<details><summary>Hint 3: what lives across rollouts</summary>

Two things: the current observation, and the last row of `done`.

</details>
"""


# %% tags=["exercise"]
def my_ppo(make_env, config):
    """Train with PPO, and return (actor, critic)."""
    ### BEGIN SOLUTION
    envs = gym.vector.SyncVectorEnv([make_env] * config.num_envs)
    sizes = [envs.single_observation_space.shape[0], *config.hidden_sizes]
    actor = ppo.mlp([*sizes, int(envs.single_action_space.n)], output_gain=0.01)
    critic = ppo.mlp([*sizes, 1])
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], config.learning_rate)

    first_obs, _ = envs.reset(seed=int(torch.randint(2**31, ())))
    current = torch.tensor(first_obs, dtype=torch.float32)
    done_before, steps = torch.zeros(config.num_envs, dtype=torch.bool), 0
    while steps < config.total_steps:
        with torch.no_grad():
            # Collect.
            seen, rows = [current], []
            for _ in range(config.horizon):
                acting = torch.distributions.Categorical(logits=actor(current))
                action = acting.sample()
                next_obs, reward, ended, cut, _ = envs.step(action.numpy())
                current = torch.tensor(next_obs, dtype=torch.float32)
                seen.append(current)
                outcome = torch.tensor(reward).float(), torch.tensor(ended), torch.tensor(cut)
                rows.append((action, acting.log_prob(action), *outcome))
            actions, old_log_prob, rewards, terminated, truncated = map(torch.stack, zip(*rows))
            observations = torch.stack(seen)  # [T + 1, N, D]

            # Estimate.
            all_values = critic(observations).squeeze(-1)
            values, next_values = all_values[:-1], all_values[1:]
            scaled = rewards * (config.reward_scale or 1.0)
            advantages = ppo.gae(
                scaled, values, next_values, terminated, truncated, config.gamma, config.gae_lambda
            )
            targets = advantages + values

        # Flatten.
        valid = valid_steps(terminated | truncated, done_before)
        done_before = (terminated | truncated)[-1]
        obs, actions, old_log_prob, advantages, targets = (
            field[valid]
            for field in (observations[:-1], actions, old_log_prob, advantages, targets)
        )
        advantages = ppo.normalize_advantages(advantages)
        steps += len(obs)

        # Update.
        for _ in range(config.epochs):
            for i in torch.randperm(len(obs)).split(config.minibatch_size):
                now = torch.distributions.Categorical(logits=actor(obs[i])).log_prob(actions[i])
                surrogate = ppo.clipped_surrogate(now, old_log_prob[i], advantages[i], 0.2)
                value_loss = 0.5 * ((critic(obs[i]).squeeze(-1) - targets[i]) ** 2).mean()
                optimizer.zero_grad()
                (value_loss - surrogate).backward()
                optimizer.step()
    envs.close()
    return actor, critic
    ### END SOLUTION


# %% tags=["check"]
check("my_ppo")

# %% [markdown]
r"""
The probes miss faults that only slow learning down, such as a wrong $\lambda$, a forgotten shuffle or raw advantages. Those show only on a real task. We train on CartPole four times, which takes about 15 seconds, and let each actor play its likeliest actions. The task counts as solved at a mean return of 475.
"""

# %%
capstone_seeds = 4
settings = replace(
    ppo.PRESETS["CartPole-v1"],  # N = 32, T = 32, M = 512 and K = 8
    hidden_sizes=(32, 32),
    learning_rate=0.003,
    anneal_learning_rate=False,
    total_steps=35_000,
)


def train_mine(seed):
    actor, critic = my_trainer(lambda: gym.make("CartPole-v1"), settings)
    with gym.make("CartPole-v1") as env:  # wrap the networks up, so that ppo.evaluate takes them
        spaces = env.observation_space, env.action_space
        policy = ppo.Policy(*spaces, settings, lambda *_: actor, lambda *_: critic)
    return ppo.Agent(policy, settings.reward_scale)


# %% tags=["varies"]
my_trainer = use("my_ppo")

agents = ppo.map_seeds(train_mine, seeds=capstone_seeds, seed=SEED)
greedy = [ppo.evaluate(agent, "CartPole-v1", seed=SEED).mean() for agent in agents]
print("Mean return of each run:", *(f"{value:.0f}" for value in greedy))
watch("CartPole-v1", agents[0], seed=SEED)

# %% tags=["claim"]
# Claim: the capstone solves CartPole, in at least half of its runs.
assert sum(value >= 475 for value in greedy) >= 2

# %% [markdown]
r"""
The animation shows the agent of the first run. Once your `my_ppo` passes, this is your own agent: it began as random weights, and all that it knows came from code that you wrote. Change `agents[0]` to watch another.

A right PPO solves CartPole in most runs, often with the full 500. One poor run is bad luck. If most fall short, look for one of the faults that the probes miss.

## 4. Can one environment stand in for $N$?

The PPO paper speaks of $N$ "actors". It means $N$ environments, each with the same policy playing in it, and not $N$ networks. One environment that runs for $NT$ steps fills a batch of the same size, and no formula asks where a sample came from. Does the split matter?

We built a task to find out. The goat smells clover on the wind, and steps east, north, west or south. Of those four, the step that leads most nearly towards the clover earns 1, and the others earn 0. The goat observes where the scent comes from, as two numbers: how far east, and how far north. Each episode draws a direction at random, and keeps it to the end.
"""

# %% tags=["drawing"]
# Draws the best policy, and defines `compass`, which draws policies as rings.
edges = np.linspace(0, 1, 361)  # of 360 directions, in turns anticlockwise from the east
directions = (edges[1:] + edges[:-1]) / 2
COLOURS = ListedColormap(["#332288", "#56B4E9", "#882255", "#DDCC77"])


def compass(actions, **settings):
    """A ring for each row of `actions` [rings, 360], coloured by the action in each direction."""

    def draw(axes):
        x, y = scent(edges).T[:, None] * np.linspace(0.3, 1, len(actions) + 1)[:, None]
        axes.pcolormesh(x, y, actions, cmap=COLOURS, vmin=0, vmax=3)
        axes.set(aspect="equal", xticks=[], yticks=[], frame_on=False, **settings)

    return draw


def best_policy(axes):
    compass(nearest_point(directions)[None])(axes)
    for action, name in enumerate(POINTS):
        colour = "black" if action % 2 else "white"
        axes.text(
            *0.66 * scent(action / 4), f"step\n{name}", color=colour, ha="center", va="center"
        )
    arrow = {"arrowstyle": "<-", "linewidth": 2}
    words = "A scent from here is observed as [0.6, 0.8].\nA step north earns 1."
    axes.annotate("", (0.9, 1.2), (0.6, 0.8), arrowprops=arrow)
    axes.text(0.97, 1.2, words, va="top")
    axes.text(0, 0, "goat", ha="center", va="center")
    axes.set(xlim=(-1.1, 4), ylim=(-1.05, 1.25))


show(best_policy, description="The action that pays, for each direction of the scent.", height=2.5)

# %% [markdown]
r"""
We train with one environment and with many, on short episodes and on long ones. All four arms get the same budget, the same batch size and the same settings. An action here affects only its own reward, so we can set $\gamma = 0$. An advantage then depends on its own step alone, and GAE works equally well for any $T$.

We score a policy exactly, by its **reward per step**: the probability that it takes the paying action, averaged over 360 directions. Guessing earns 0.25. We also draw each seed's policy as one thin ring, in the colours of the compass above. If all seeds learn the task, their rings add up to that picture.
"""

# %%
seeds, batch_size, many = 32, 128, 16
short_episode, long_episode = 4, 256  # steps
windy = ppo.Config(
    num_envs=1, horizon=batch_size, minibatch_size=batch_size, epochs=4, total_steps=4000,
    learning_rate=0.02, gamma=0, reward_scale=1, normalize_observations=False, hidden_sizes=(16,),
)  # fmt: skip


def split(n, **changes):
    """The settings for n environments that share one batch."""
    return replace(windy, num_envs=n, horizon=math.ceil(batch_size / n), **changes)


def train_policies(length, config):
    """One policy for each seed, trained on episodes of this length."""
    arms, env = {"PPO": ppo.Clip()}, partial(Wind, length)
    result = ppo.compare(
        env, arms, config, seeds, SEED, episodes=1, stacked=True, progress_bar=False
    )
    return [run.agent.policy for run in result.runs["PPO"]]


def chance_of_reward(policy):
    """The probability of the paying action, in each of the 360 directions."""
    probs = policy(torch.from_numpy(scent(directions))).softmax(-1).detach().numpy()
    return probs[range(len(directions)), nearest_point(directions)]


def earnings(policies):
    return [chance_of_reward(policy).mean() for policy in policies]


# %% tags=["drawing"]
# Defines draw_policies, which draws each arm's policies and gives their reward per step.
def draw_policies(trained):
    panels, obs = [], torch.from_numpy(scent(directions))
    for (length, n), policies in trained.items():
        likeliest = np.stack([policy(obs).argmax(-1) for policy in policies])
        centre, low, high = ppo.iqm(earnings(policies))
        score = f"earns {centre:.3f}" + (f"\n({low:.3f} to {high:.3f})" if seeds > 5 else "")
        title = f"Episodes of {counted(length, 'step')}\nN = {n}, T = {split(n).horizon}"
        panels.append(compass(likeliest, title=title, xlabel=score))
    description = (
        f"What {counted(seeds, 'seed')} learnt, a thin ring for each. The colour is the likeliest "
        "action in that direction. Below is the IQM of the reward per step, with its 95% interval."
    )
    show(*panels, description=description, height=3.2)


# %% [markdown]
r"""
**Predict.** Where will one environment earn clearly less than 16 environments do? The training takes about 15 seconds.

? Nowhere, since the batches are equally large :: That holds for the short episodes only. A batch can be large and still show a single situation.
? Only with the long episodes :: Yes. With short episodes, one environment visits many directions within each batch. With long ones it visits only one.
? With both, since one environment's steps depend on each other :: They do, but with short episodes the dependence ends after four steps, and that does no harm here.
"""

# %% tags=["varies"]
arms = [(length, n) for length in (short_episode, long_episode) for n in (1, many)]
trained = {(length, n): train_policies(length, split(n)) for length, n in arms}
draw_policies(trained)

# %% tags=["claim"]
# Claim: with short episodes the two splits agree narrowly. With long ones, many environments win.
short_one, short_many, long_one, long_many = (ppo.iqm(earnings(p)) for p in trained.values())
assert max(short_one.high, short_many.high) - min(short_one.low, short_many.low) < 0.035
assert min(short_one.iqm, short_many.iqm) > 0.92
assert long_many.beats(long_one) and long_many.iqm > long_one.iqm + 0.12
assert short_many.beats(long_many)

# %% [markdown]
r"""
::: result
With short episodes the split hardly matters: both earn about 0.95, with narrow intervals, and the seeds agree on the four quarters of the compass. With long episodes, 16 environments earn about 0.9, and one environment only about 0.7. Many of its policies are wrong over whole stretches of the compass.
:::

### As many episodes, in another order

With long episodes, the budget buys 32 updates and 16 episodes, however we split it. So every run, in either arm, meets 16 random directions, for about 256 steps each. That is a small sample of the compass, which is why even 16 environments earn less than they did with short episodes. What differs between them is the *order*. Sixteen environments play their episodes all at once, and a single environment plays them one after another.

The next figure follows one more run of each kind, update by update.
"""


# %% tags=["drawing", "varies"]
# Trains one run for each split, and draws what each batch saw and what the policy made of it.
def follow(length, n):
    """The directions in each batch, and the chance of reward [updates, 360] after each update."""
    config, seen, chances = split(n), [], []
    with ppo.seeded(SEED), ppo.Envs(partial(Wind, length), n, SEED) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, config)
        optimizers = ppo.make_optimizers(policy, config)
        while envs.steps < config.total_steps:
            batch = ppo.make_batch(ppo.collect(envs, policy, config.horizon), config)
            ppo.update(policy, optimizers, batch, ppo.Clip(), config)
            east, north = batch.obs.unique(dim=0).T
            seen.append(torch.atan2(north, east).numpy() / (2 * np.pi) % 1)
            chances.append(chance_of_reward(policy))
    return seen, np.stack(chances)


def history(n, seen, chances):
    def draw(axes):
        extent = (0.5, len(seen) + 0.5, 0, 1)
        image = axes.imshow(
            chances.T, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", extent=extent
        )
        updates = np.repeat(range(1, len(seen) + 1), [len(each) for each in seen])
        axes.scatter(updates, np.concatenate(seen), 16, "#FFB000", edgecolors="black", lw=0.5)
        axes.set_yticks(np.linspace(0, 1, 5), [*POINTS, POINTS[0]])
        axes.set(title=f"N = {n}, T = {split(n).horizon}", xlabel="update", ylim=(0, 1))
        axes.set_ylabel("direction of the scent")
        axes.figure.colorbar(image, label="probability of the paying action")

    return draw


followed = {n: follow(long_episode, n) for n in (1, many)}
show(
    *(history(n, *run) for n, run in followed.items()),
    description=f"Two runs on episodes of {counted(long_episode, 'step')}. The dots are the "
    "directions in each batch. The blue behind them is the policy after that batch's update.",
)

# %% tags=["claim"]
# Claim: one environment shows one direction at a time, and loses directions that it had learnt.
(seen_one, one), (seen_many, several) = followed.values()
assert max(map(len, seen_one)) <= 2 and min(map(len, seen_many)) == many
assert len(one) == len(several) == 32 and len(np.unique(np.concatenate(seen_one))) == many
lost_one, lost_many = ((np.maximum.accumulate(c) - c).max(0) for c in (one, several))
assert lost_one.max() > 0.4 and np.median(lost_many[(360 * seen_many[0]).astype(int)]) < 0.1

# %% [markdown]
r"""
Read each panel from left to right. Dark blue means that the policy is right in that direction, and white that it is wrong.

On the left, a batch holds the same observation over and over, or two of them where an episode ends. Suppose that the scent comes from the north. The simplest way to do well on that batch is to step north *whatever* the scent, and nothing in the batch speaks against it. All directions share the network's weights, so the update also changes directions that it has not seen. Look for a dark band that fades again while the dots are elsewhere. PPO has thrown the earlier batches away, so they cannot object. The clip cannot help either, since it looks only at the ratios of the samples in the batch. And a direction that has faded gets only two or three updates when its turn comes, which may be too few to bring it back.

On the right, every batch holds all 16 directions. An update that helped one of them at the cost of the others would gain nothing, so what is learnt stays learnt. The pale stripes that remain lie at the borders between two actions, which 16 directions cannot pin down.

Perhaps the single environment only needs another learning rate? Smaller steps would overwrite less. We give it two more tries.
"""

# %% tags=["varies"]
rate = windy.learning_rate
tries = {
    f"N = 1, rate {rate / 4:g}": train_policies(long_episode, split(1, learning_rate=rate / 4)),
    f"N = 1, rate {rate:g}": trained[long_episode, 1],
    f"N = 1, rate {rate * 4:g}": train_policies(long_episode, split(1, learning_rate=rate * 4)),
    f"N = {many}, rate {rate:g}": trained[long_episode, many],
}
earned = {name: earnings(policies) for name, policies in tries.items()}
show(
    plots.scores(earned, baseline=list(earned)[-1], xlabel="reward per step"),
    description="Long episodes: a dot for each seed, and the IQM with its 95% interval.",
    height=2.6,
)

# %% tags=["claim"]
# Claim: no rate closes the gap, and the single environment's best rate is the middle one.
slower, same, faster, rival = map(ppo.iqm, earned.values())
assert all(rival.beats(each) for each in (slower, same, faster))
assert max(slower.iqm, faster.iqm) < same.iqm

# %% [markdown]
r"""
Neither a smaller nor a larger rate closes the gap.

### How long does your task stay in one situation?

In a real task nobody tells you how long a situation lasts, but you can measure it. Take a number $x_t$ that describes the situation at step $t$, such as one entry of the observation, and let $\bar x$ be its mean over all steps of all environments. If the situation is still the same $l$ steps later, then $x_t$ and $x_{t+l}$ lie on the same side of the mean, and the product $(x_t - \bar x)(x_{t+l} - \bar x)$ is positive. If the two have nothing to do with each other, that product averages to 0. The **autocorrelation** at the **lag** $l$ is this average, scaled to be 1 at lag 0. (This lag is a distance in steps, and has nothing to do with lesson 06's.)

$$
\text{autocorrelation}(l) = \frac{\text{mean of } (x_t - \bar x)(x_{t+l} - \bar x)}{\text{mean of } (x_t - \bar x)^2} .
$$

### Exercise 4: `autocorrelation`

*Difficulty ●●○ · about 6 minutes*

`x` is `[T, N]`. The mean in the numerator is over all pairs of entries that are `lag` rows apart in the same column. The mean in the denominator is over all entries. `lag` may be 0.

<details><summary>Hint</summary>

Take two slices of the same length, one without the last rows and one without the first. Beware: `x[:-0]` is empty.

</details>
"""


# %% tags=["exercise"]
def autocorrelation(x, lag):
    """x: [T, N], lag: an integer from 0 to T - 1 -> a single number."""
    ### BEGIN SOLUTION
    centred = x - x.mean()
    products = centred[: len(x) - lag] * centred[lag:]
    return products.mean() / (centred**2).mean()
    ### END SOLUTION


# %% tags=["check"]
check("autocorrelation")

# %% [markdown]
r"""
The widget applies your function to the first entry of the goat's observation. Beside it are the directions in one batch.
"""

# %% tags=["widget", "drawing"]
# Draws one batch's directions and the autocorrelation, under sliders for the episodes and for N.
my_autocorrelation = use("autocorrelation")


@cache
def record(length):
    """Observations [steps, 32, 2] of 32 environments, and which steps are real."""
    with ppo.seeded(SEED), ppo.Envs(partial(Wind, length), 32, SEED) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, windy)
        rollout = ppo.collect(envs, policy, max(2 * batch_size, 4 * length))
    return rollout.obs, rollout.valid


def draw_batch(length, n):
    (obs, valid), t = record(length), split(n).horizon
    seen = obs[:t, :n][valid[:t, :n]].unique(dim=0)

    def one_batch(axes):
        title = f"A batch with N = {n}, T = {t} sees {counted(len(seen), 'direction')}"
        compass(nearest_point(directions)[None], title=title)(axes)
        axes.plot(*(1.1 * seen.T), "o", color="#FFB000", markeredgecolor="black")
        axes.set(xlim=(-1.6, 1.6), ylim=(-1.2, 1.2))

    lags = range(batch_size + 1)
    series = {"autocorrelation": [my_autocorrelation(obs[..., 0], lag) for lag in lags]}
    marks = {"vlines": {"T": t}, "hlines": {"_zero": 0}, "ylim": (-0.2, 1.05)}
    return one_batch, plots.lines(lags, series, xlabel="lag", ylabel="autocorrelation", **marks)


explore(
    draw_batch,
    "The directions that one batch sees, and the autocorrelation of the observation.",
    height=3,
    length=slider("steps in an episode", [4, 16, 64, 256], start=long_episode),
    n=slider("environments N", [1, 2, 4, 8, 16, 32], start=1),
)

# %% tags=["claim"]
# Claim: the autocorrelation fades steadily, and is gone after one episode's length.
assert abs(my_autocorrelation(record(16)[0][..., 0], 8) - 0.53) < 0.12
assert abs(my_autocorrelation(record(16)[0][..., 0], 20)) < 0.2
assert my_autocorrelation(record(256)[0][..., 0], 128) > 0.35

# %% [markdown]
r"""
There are two ways to put more dots on the compass. Shorten the episodes, and the autocorrelation falls to 0 well before the dashed line at $T$: each environment then passes through many situations within one rollout. Or keep the long episodes, and raise $N$: each environment then shows one situation, but there are many environments.

So here is the answer. **One environment can stand in for $N$ if it passes through the task's different situations many times within one batch. It cannot if it stays in one situation for as long as a batch lasts.** Our task was built to show both cases. You meet the second in a game that stays on one level for thousands of steps, or with a robot that carries the same load for a whole episode. Even where one environment learns as well, it is slower on the clock, since it calls the network $N$ times as often to fill a batch.

Why not always take a huge $N$ and a tiny $T$, then? With $\gamma = 0$ we switched off the cost of that. GAE weights the TD error that lies $l$ steps ahead by $(\gamma \lambda)^l$, so it looks about $1 / (1 - \gamma \lambda)$ steps ahead. That is 17 steps for $\gamma = 0.99$ and $\lambda = 0.95$. It cannot look past the end of the rollout, so a shorter $T$ leans more on the critic, much as a smaller $\lambda$ does. A good start is to make $T$ a few times that look-ahead, and to get the batch size that you want from $N$.

**Question 1.** A friend's code waits for the current episode to end before each update, "so that the returns are complete". Is that wrong?

<details><summary>Answer</summary>

It is correct, and needless. With whole episodes no bootstrap is needed where the rollout stops, but a time limit still needs one. The price is that batches grow as the agent improves, that several environments have to wait for the slowest, and that a task which never ends cannot be trained at all.

</details>

**Question 2.** Another friend resets all the environments after every update, with $T = 32$. What does that agent learn about CartPole?

<details><summary>Answer</summary>

Only its first 32 steps. It never sees the states that come later, such as the cart nearing the edge of the track, so neither the actor nor the critic has any reason to be right about them.

</details>

## What to remember

- In Gymnasium's vector environments, the step after an episode's end is a reset, and not a transition.
- $NT$ sets the data for each update, and $K$ and $M$ set the work that is done on it.
- A rollout is not an episode. Environments carry on across updates.
- Test on probes before you train on anything real.
- An update serves only the situations in its batch. One environment is enough if it visits many of them in each batch, and otherwise you need more.

## Challenge: `learn_in_one_environment`

*Extra, unless your teacher sets it. About 20 minutes.*

Sometimes one environment is all that you have, because it is a real robot. You get a single `env` of the wind task, whose episodes last 2,000 steps. You also get a budget of 6,000, and `env.budget` says how much is left. A `step` costs 1. A `reset` costs 50, since somebody has to carry the goat to another field.

Train in any way that you like, and return an actor: a function from observations `[B, 2]` to logits `[B, 4]`. The first network from `my_ppo` is one, and so is `ppo.train(lambda: env, ...).agent.policy`.

The judge calls your function three times. Each time the four actions are shuffled in another way, so you have to learn from the rewards which is which. You must stay within the budget, and your three actors must earn 0.85 a step on average, scored exactly as in section 4. Once you pass, try for 0.95.

<details><summary>Hint 1</summary>

How much does the 100th step of an episode tell you that the first 20 did not? Look up `gym.wrappers.TimeLimit`.

</details>
<details><summary>Hint 2</summary>

If you use PPO, work out how many samples your budget buys, and with `count_updates` how many updates. If they are few, each update has to do more. Remember that training runs on to the end of a rollout, which may hold one more reset.

</details>
"""


# %% tags=["challenge"]
def learn_in_one_environment(env):
    """Train on this one `env` within `env.budget`, and return an actor: [B, 2] -> logits [B, 4]."""
    ### BEGIN SOLUTION
    # PPO passes with a TimeLimit of about 12 steps and more epochs. Here is another way: four steps
    # try out every action, and after them only a new direction can teach anything.
    scents, paying = [], []
    while env.budget >= 50 + 4:
        scents.append(env.reset()[0])
        paying.append(np.argmax([env.step(action)[1] for action in range(4)]))
    scents, paying = torch.tensor(np.array(scents)), torch.tensor(paying)
    learner = ppo.mlp([2, 16, 4])
    adam = torch.optim.Adam(learner.parameters(), 0.05)
    for _ in range(200):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(learner(scents), paying).backward()
        adam.step()
    return learner
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("learn_in_one_environment")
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
tally("07")

# %% [markdown]
r"""
**Next:** [08 · Continuous actions and the details](08_details_that_matter.ipynb) lets an action be a real number, and tests the details that larger implementations add.

## Further reading

- Schulman and others, [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347), Algorithm 1. Its MuJoCo benchmark uses $T = 2048$, and its Atari games $N = 8$ with $T = 128$.
- [When to Update](https://github.com/nikhilbarhate99/PPO-PyTorch/issues/21), a reader's question about a popular PPO with one environment and no minibatches.
- Andy Jones, [Debugging RL, Without the Agonising Pain](https://andyljones.com/posts/rl-debugging.html), for probe environments.
- Huang and others, [A2C is a special case of PPO](https://arxiv.org/abs/2205.09123), gets exactly the same trained models from both.
"""
