# %% [markdown]
r"""
# 07 · When to update: $N$, $T$, $M$ and $K$

The PPO paper collects $T$ steps in each of $N$ environments, and then updates. Many small implementations have one environment, and update "every 2,000 steps". Are those the same algorithm? Must the update wait for an episode to end? This lesson is about the loop around the formulas, and it ends with you writing that loop.

**After this lesson you can**

- say how $N$, $T$, $M$ and $K$ fix the number of updates and of optimiser steps;
- say what is gained and lost by trading environments for steps;
- handle Gymnasium's autoreset step;
- write a whole PPO, and test it before you train it.

*About 75 minutes, half of it for the last exercise. Builds on lessons 02, 03, 05 and 06.*
"""

# %% tags=["setup"]
import math
import time
from dataclasses import replace
from functools import partial

import gymnasium as gym
import torch

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, check, counted, explore, plots
from ppo_lite.course import prepare, show, slider, tally, use
from ppo_lite.course.probes import PROBES

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Four numbers

| Word | Meaning | Size |
|---|---|---|
| rollout | $T$ steps in each of $N$ environments, all by one policy | $N \times T$ |
| batch | that rollout's samples, in no particular order | $NT$ |
| minibatch | the samples of one optimiser step | $M \le NT$ |
| epoch | one pass over the batch | $NT / M$ optimiser steps |
| update | all the learning from one batch | $K$ epochs |

They answer three separate questions. $NT$ says **how much data** each update gets, and so how few updates a budget of steps buys. $K$ and $M$ say **how hard** the update works on that data. And the split of $NT$ into $N$ and $T$ says **what kind of data** it is, which is the subject of section 3.

### Exercise 1: `count_updates`

*Difficulty ●○○ · about 5 minutes*

Training goes on until at least `total_steps` samples have been collected, in whole rollouts. If $M$ does not divide the batch, the samples left over make one more minibatch. Return the number of updates, and the number of optimiser steps in the whole run.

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

# %% [markdown]
r"""
Here are the settings of this lesson's experiments, and a budget of steps for your function to divide up.
"""

# %%
config = replace(
    SHORT_RUN,  # lesson 03's settings: γ = 0.98, λ = 0.9, and rewards scaled by 0.1
    num_envs=8,
    horizon=64,
    minibatch_size=256,
    epochs=6,
    total_steps=12_000,
    learning_rate=0.005,
)
budget = 102_400

# %% [markdown]
r"""
The widget shows real episodes of an untrained CartPole agent, a row for each environment. The colour changes when a new episode begins, after a white step that section 4 explains. The frame is the second rollout, and the dots are one minibatch drawn from it.

**Predict.** You double $N$, and keep the budget, $T$, $M$ and $K$. What happens to the number of optimiser steps in the run?

? It halves :: No. The number of updates halves, but each update has twice as many minibatches.
? It doubles :: No. Each update has twice as many minibatches, but the budget buys half as many updates.
? It stays the same :: Yes. There are half as many updates, and each has twice as many minibatches.
"""

# %% tags=["widget", "drawing"]
# Records an untrained agent as `long`, and draws its episodes under sliders for N, T, M and K.
my_count = use("count_updates")

with ppo.seeded(SEED), ppo.Envs("CartPole-v1", 16, SEED) as envs:
    long = ppo.collect(envs, ppo.Policy(envs.observation_space, envs.action_space, config), 128)


def draw_schedule(n, t, m, k):
    if m > n * t:
        title, m = f"M = {m} is more than the batch of {n * t}: not allowed", 0
    else:
        updates, steps = my_count(budget, n, t, m, k)
        title = f"A budget of {counted(budget, 'step')}: {counted(updates, 'update')}, "
        title += counted(steps, "optimiser step")
    return plots.rollout_grid(long.valid[:, :n], t, m, title=title)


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
assert min(long.episode_returns) >= 8
(updates, steps), (fewer, same) = (my_count(budget, n, 32, 16, 4) for n in (8, 16))
assert updates == 2 * fewer and steps == same

# %% [markdown]
r"""
::: result
Doubling $N$ halves the number of updates and leaves the number of optimiser steps alone. Since the clip limits how far each *update* is encouraged to go, a very large batch can starve a run of updates.
:::

Now slide $T$ down to 8, and count the whole episodes in the frame.

> **Misconception: "$T$ is the length of an episode".** The frame pays no attention to the colours. A rollout may hold many episodes, or a piece from the middle of one, and with $T = 8$ it almost never holds a whole one. The environments are not reset after an update: they carry on under the new policy. This works because GAE bootstraps where the rollout stops. The episode's time limit belongs to the *environment*, and $T$ belongs to the *algorithm*.

## 2. Two corners

With $N = 1$ and $M = T$ there is one environment and no minibatches: every epoch is one step on the whole rollout. This **full-batch PPO** is what many short implementations are. It is a legitimate setting of the same algorithm.

Now take $M = NT$ and also $K = 1$. We train twice from the same seed, once with the clipped surrogate and once with the plain policy gradient.
"""

# %%
whole_batch = config.num_envs * config.horizon
one_step = replace(config, epochs=1, minibatch_size=whole_batch, total_steps=3000)

# %% [markdown]
r"""
**Predict.** How far apart will the two runs' weights end up?

? Not at all, beyond rounding :: Yes. The only step on each batch is taken at ratio 1, where the two objectives have the same gradient.
? A little, since the clip trims the largest steps :: No. The clip acts on ratios that have already moved, and here none has moved when the gradient is taken.
? Far, since they are different objectives :: No. Their values differ, but at ratio 1 their gradients are the same, and the optimiser sees only the gradient.
"""

# %% tags=["varies"]
clipped, plain = (
    ppo.train("CartPole-v1", objective, one_step, SEED, progress_bar=False).agent.policy
    for objective in (ppo.Clip(), ppo.PolicyGradient())
)
gap = max((a - b).abs().max().item() for a, b in zip(clipped.parameters(), plain.parameters()))
print(f"The largest difference in any weight: {gap:.1e}")

# %% tags=["claim"]
# Claim: one epoch on one full batch is A2C.
assert gap < 1e-4

# %% [markdown]
r"""
::: result
Not at all, beyond rounding. Every gradient is taken at ratio 1, so **PPO with one epoch on one full batch is A2C**.
:::

## 3. One environment for $NT$ steps, or $N$ of them for $T$?

The paper speaks of $N$ "actors", and means collectors: environments, each with the policy playing in it. Our actor is the network.

One environment for $NT$ steps, and $N$ environments for $T$ steps, both give a batch of $NT$ samples, and the formulas do not care where a sample came from. But consecutive states are nearly alike: in a fiftieth of a second the cart hardly moves. Are 512 such samples worth less than 512 unrelated ones?

The **autocorrelation** of a quantity $x$ at a **lag** of $l$ steps measures this. With $\bar x$ for the mean over all steps of all environments,

$$
\text{autocorrelation}(l) = \frac{\text{mean of } (x_t - \bar x)(x_{t+l} - \bar x)}{\text{mean of } (x_t - \bar x)^2} .
$$

It is 1 at lag 0, and about 0 once $x_t$ says nothing about $x_{t+l}$.

### Exercise 2: `autocorrelation`

*Difficulty ●●○ · about 7 minutes*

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
We will compare three shapes of a batch of 512 samples. For that we hold a partly trained policy still, and record 64 environments for 512 steps.
"""

# %%
seeds, batch_size, env_counts = 8, 512, (1, 8, 64)

assert all(batch_size % n == 0 for n in env_counts), "Each N must divide the batch size."
shapes = {f"N = {n}, T = {batch_size // n}": (n, batch_size // n) for n in env_counts}
recorded_envs = math.lcm(64, *env_counts)  # 64, or more if some N does not divide that
quick = replace(config, num_envs=32, horizon=32, total_steps=10_000)


def record(seed):
    """A partly trained policy, and one long rollout of it."""
    policy = ppo.train("CartPole-v1", ppo.Clip(), quick, seed, progress_bar=False).agent.policy
    with ppo.Envs("CartPole-v1", recorded_envs, seed) as envs:
        ppo.collect(envs, policy, 200)  # let the environments drift out of step
        return policy, ppo.collect(envs, policy, batch_size)


# %% [markdown]
r"""
The record is a table with a column for each environment. We cut it into 64 batches in four ways: a whole column each, 8 columns of 64 steps, 64 columns of 8, or samples shuffled from all over the record. For each way we measure the **gradient noise**: the variance of the gradient from batch to batch, for the actor and for the critic. All four use the same advantages, so that only the grouping differs. The experiment takes about 15 seconds.
"""

# %%
lags = range(0, min(201, batch_size), 10)


def gradient_noise(policy, batch, group):
    """The actor's noise and the critic's. `group` gives each sample the number of its batch."""
    gradients = {policy.actor: [], policy.critic: []}
    for index in range(recorded_envs):
        mb = ppo.Minibatch(policy, batch[group == index])
        policy.zero_grad()
        (ppo.PolicyGradient()(mb) + ((mb.values - mb.returns) ** 2).mean()).backward()
        for network, found in gradients.items():
            found.append(torch.cat([weight.grad.flatten() for weight in network.parameters()]))
    return torch.stack([torch.stack(found).var(0).sum() for found in gradients.values()])


def measure(seed):
    """The autocorrelation at each lag, and each network's noise for each shape over shuffled."""
    policy, rollout = record(seed)
    correlation = [float(my_autocorrelation(rollout.obs[..., 0], lag)) for lag in lags]
    batch = ppo.make_batch(rollout, config)
    step, column = rollout.valid.nonzero().T  # where each row of the batch came from
    # Cut the record into tiles of t steps by n columns, and give each sample its tile's number.
    tiles = [(step // t) * (recorded_envs // n) + column // n for n, t in shapes.values()]
    shuffled = gradient_noise(policy, batch, torch.randperm(len(batch)) % recorded_envs)
    actor, critic = torch.stack([gradient_noise(policy, batch, g) / shuffled for g in tiles]).T
    return torch.tensor(correlation), actor, critic


# %% tags=["drawing"]
# Defines draw_noise, which draws the autocorrelation and the gradient noise.
def draw_noise(correlation, actor_noise, critic_noise):
    both = torch.cat([actor_noise, critic_noise])
    low, high = min(0.7, 0.9 * both.min().item()), max(50, 1.1 * both.max().item())
    ticks = [tick for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300) if low <= tick <= high]
    show(
        plots.lines(
            lags,
            {"position": correlation},
            xlabel="lag",
            ylabel="autocorrelation of\nthe cart's position",
        ),
        plots.lines(
            range(len(shapes)),
            {"actor": actor_noise, "critic": critic_noise},
            xticks=range(len(shapes)),
            xticklabels=[n for n, _ in shapes.values()],
            xlabel=f"environments N in a batch of {batch_size}",
            ylabel="gradient noise,\nrelative to shuffled",
            hlines={"shuffled": 1},
            yscale="log",
            yticks=ticks,
            yticklabels=ticks,
            ylim=(low, high),
        ),
        description="The autocorrelation against the lag, and the gradient noise of actor and "
        f"critic for {counted(len(shapes), 'shape')} of batch. Each line is the IQM of "
        f"{counted(len(correlation), 'seed')}.",
    )


# %% [markdown]
r"""
**Predict.** Compared with shuffled samples, whose gradient is many times noisier when it comes from one environment?

? Both the actor's and the critic's :: No. The critic's is, but the actor's is only a little noisier, because each action is drawn afresh.
? Only the critic's :: Yes. The critic errs the same way on neighbouring steps, while the actor's terms are nearly uncorrelated.
? Only the actor's :: No, it is the other way round. Each action is drawn afresh, which protects the actor, and the critic has no such protection.
"""

# %% tags=["varies"]
my_autocorrelation = use("autocorrelation")

rows = ppo.map_seeds(measure, seeds=seeds, seed=SEED)
correlation, actor_noise, critic_noise = map(torch.stack, zip(*rows))
draw_noise(correlation, actor_noise, critic_noise)

# %% tags=["claim"]
# Claim: states stay alike for tens of steps, which costs the critic much and the actor little.
# N changes the critic's noise by a small factor only.
assert ppo.iqm(correlation).iqm[1] > 0.5
assert ppo.iqm(actor_noise).iqm.max() < 2.5 < ppo.iqm(critic_noise).iqm.min()
assert ppo.iqm(critic_noise / critic_noise[:, 2:]).iqm.max() < 5

# %% [markdown]
r"""
::: result
The cart's position stays correlated for tens of steps. Yet the actor's gradient is only a little noisier than with shuffled samples, while the critic's is many times noisier.
:::

A batch's gradient is a mean of terms, one for each sample, and a mean is noisier when its terms are correlated. So what matters is the correlation between the *terms of the gradient*, and not between states.

The actor's terms are advantages times scores $\psi$. A score has mean zero whatever came before, because each action is drawn afresh, so the scores of different steps are uncorrelated. Multiplying them by the advantages can bring some correlation back, since neighbouring advantages share most of their rewards. Here it brings back little. The critic's terms are multiples of its errors, which have no such protection: neighbouring steps tend to err the same way.

The usual story says that more environments cure the noise of correlated samples. Here they do not: even 8 steps in a row are enough to do the harm. The critic's noise changes with $N$ by a small factor only, and we have not traced its ups and downs.

Many short columns have two costs of their own, which this experiment left out on purpose. GAE cannot see past the end of the rollout, so with $T = 8$ the advantages rest on at most eight real rewards, as if $\lambda$ were small. And in a short run, each of 64 environments lives for fewer than 200 steps, so the agent never meets the later part of a long episode. Now we train, with everything included, for about 45 seconds.
"""


# %%
def timed(seed, n, t):
    start = time.perf_counter()
    minibatch_size = min(config.minibatch_size, n * t)
    settings = replace(config, num_envs=n, horizon=t, minibatch_size=minibatch_size)
    run = ppo.train("CartPole-v1", ppo.Clip(), settings, seed, progress_bar=False)
    elapsed, steps = time.perf_counter() - start, run.history["steps"]
    run.history["seconds"] = elapsed * steps / steps[-1]  # a history has an entry for each update
    return run


trainers = {name: partial(timed, n=n, t=t) for name, (n, t) in shapes.items()}


# %% tags=["drawing"]
# Defines draw_shapes, which draws each run's final return and its running time.
def draw_shapes(result):
    seconds = {
        name: [run.history["seconds"][-1] for run in runs] for name, runs in result.runs.items()
    }
    show(
        plots.scores(result.scores),
        plots.scores(seconds, xlabel="seconds per run", xlim=(0, None)),
        description="The final return and the running time of each seed, for "
        f"{counted(len(seconds), 'shape')} of batch.",
    )


# %% [markdown]
r"""
**Predict.** Which shape gives the worst return for the same 12,000 steps?

? N = 1, T = 512 :: No. Its samples are the most alike, and yet on CartPole a single environment learns well.
? N = 8, T = 64 :: No. This middle way learns about as well as the single environment, and takes less time.
? N = 64, T = 8 :: Yes. Its states are the most varied, but that does not make up for the costs of such short columns.
"""

# %% tags=["varies"]
result = ppo.compare_trainers("CartPole-v1", trainers, seeds=seeds, seed=SEED)
draw_shapes(result)
result

# %% tags=["claim"]
# Claim: a single environment learns well, and a horizon of 8 does worst.
final = {name: estimate.iqm for name, estimate in result.summary().items()}
assert final["N = 1, T = 512"] > 0.5 * max(final.values())
assert min(final, key=final.get) == "N = 64, T = 8"

# %% [markdown]
r"""
::: result
Many short columns do worst, and this experiment cannot say which of their two costs is the greater. On CartPole, one environment *can* stand in for many: it learns well from the same number of steps.
:::

The right panel shows how long each run took. A call to the network costs about the same for 1 observation as for 64, and a single environment needs 64 times as many calls. Expect the correlation between samples to matter more on a task whose episodes are much longer than the batch, where one environment shows the learner only one phase of the task at a time.

A practical rule: make $T$ long enough for GAE, a few times $1 / (1 - \gamma \lambda)$, and then get the batch size that you want from $N$.

## 4. The autoreset step

With $N$ environments in lockstep, one of them may need a reset while the others go on. Gymnasium's vector environments do that for you, in a way that you must know about. Here is CartPole with a time limit of two steps.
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
They pay 4. Every third call pays nothing, and its speed shows that the cart has started afresh.
:::

Look at what the calls return around the end of an episode. The call that ends an episode returns its *final* observation, which is just what GAE needs for `next_values`. The call **after** that ignores your action, resets the environment, and returns a reward of 0 with the new episode's first observation. It looks like a transition, and it is none: no action leads from a fallen pole to a fresh one. Train on it, and the critic learns that final states are followed by a whole new episode.

Keep such steps in the `[T, N]` tensors while you run GAE. The flag on the step before already cuts the sum, so they do no harm there. Then drop them.

The autoreset step is the default since Gymnasium 1.0, and not a law. Stable-Baselines3's vector environments reset in the *same* call that ends the episode, and hand the final observation over in `info`. There every step is real. Find out which kind you have before you port any code.

### Exercise 3: `valid_steps`

*Difficulty ●○○ · about 5 minutes*

`done` marks the steps of this rollout that ended an episode. `done_before` is the last row of the *previous* rollout's `done`. Return booleans that are `True` for real transitions, and `False` for autoreset steps. Integers would not work as a mask.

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

# %%
my_valid = use("valid_steps")

done = long.terminated | long.truncated
agrees = torch.equal(my_valid(done[32:64], done[31]).bool(), long.valid[32:64])
print("It marks the white cells of the widget's picture:", agrees)

# %% tags=["claim"]
assert agrees

# %% [markdown]
r"""
## 5. A whole PPO

You have written every piece. Now put them together, with no `ppo.train`, `ppo.collect` or `ppo.update`.

A PPO with a bug often still learns CartPole, only worse, so CartPole is a poor test. The check uses **probe environments**: tasks so small that the right answer is known, and each isolates one part of the algorithm. Start with the first that fails. Once they all pass, the check runs your function on CartPole for two rollouts, only to see that it does not crash there.
"""

# %%
for probe in PROBES:
    print(f"{probe.name:15}{probe.task}")

# %% [markdown]
r"""
### Exercise 4: `my_ppo`

*Difficulty ●●● · about 35 minutes*

Train an agent, in 60 to 100 lines, and return `(actor, critic)`: two networks that map observations `[B, D]` to logits `[B, n_actions]` and to values `[B, 1]`. `make_env()` makes one environment, with a flat observation and discrete actions.

From `config`, use `num_envs`, `horizon`, `minibatch_size`, `epochs`, `total_steps`, `learning_rate`, `gamma`, `gae_lambda`, `hidden_sizes` and `reward_scale`, and ignore the rest. Use $\epsilon = 0.2$. The caller seeds torch. You may use three functions that you have written before, and one more:

- `ppo.gae(rewards, values, next_values, terminated, truncated, gamma, lam)`
- `ppo.normalize_advantages(advantages)`
- `ppo.clipped_surrogate(log_prob, old_log_prob, advantages, epsilon)`
- `ppo.mlp([inputs, *hidden, outputs], output_gain=1.0)`, which makes a tanh network. `output_gain` scales the last layer's initial weights. Give the actor 0.01, so that it starts out undecided.

The plan:

1. Make the environments, both networks and Adam. Reset **once**.
2. **Collect** $T$ steps without gradients. Store observations, actions, log-probabilities, rewards and both flags.
3. **Estimate.** Get `values` and `next_values` from the critic, and run GAE on the scaled rewards. Form the critic's targets.
4. **Flatten** the valid steps into a batch, and normalise its advantages.
5. **Update** for $K$ epochs, in shuffled minibatches. Train on a short last minibatch too: without its autoreset steps, even a whole batch can be smaller than $M$. Minimise the critic's loss minus the surrogate.
6. Go back to 2 until you have taken `total_steps` steps. Count the autoreset steps or not, as you like. Close the environments.

<details><summary>Hint 1: the environments</summary>

`gym.vector.SyncVectorEnv([make_env] * config.num_envs)` has `single_observation_space.shape` and `single_action_space.n`. It takes and gives NumPy arrays, and its rewards are 64-bit: convert with `torch.tensor(x, dtype=torch.float32)`. For a repeatable run, pass `seed=int(torch.randint(2**31, ()))` to `reset`.

</details>
<details><summary>Hint 2: values</summary>

Keep $T + 1$ observations, and run the critic over all of them at once. Section 4 showed that the observation after a step is always the right one for `next_values`, even at the end of an episode.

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
            scaled = rewards * config.reward_scale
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
The probes find many faults that give a wrong answer. They miss those in parts that they do not use, and those that only slow learning down, such as a wrong $\lambda$, a forgotten shuffle or raw advantages. For those we need the real task. We train four times, which takes about 20 seconds, and let each actor play its likeliest actions.
"""

# %%
capstone_seeds = 4
settings = replace(
    ppo.PRESETS["CartPole-v1"], learning_rate=0.002, anneal_learning_rate=False, total_steps=50_000
)


def train_mine(seed):
    actor, critic = my_trainer(lambda: gym.make("CartPole-v1"), settings)
    with gym.make("CartPole-v1") as env:  # wrap the networks up, so that ppo.evaluate takes them
        spaces = env.observation_space, env.action_space
        policy = ppo.Policy(*spaces, settings, lambda *_: actor, lambda *_: critic)
    return ppo.Agent(policy, settings.reward_scale)


# %% [markdown]
r"""
**Predict.** CartPole counts as solved at a mean return of 475. How often will a right PPO of this size get there?

? In most runs, or in all :: Yes. The loop that you wrote is all that CartPole needs, though a single run can be unlucky.
? Seldom, since it lacks the extras of the big libraries :: No. CartPole does not need those extras. If your runs seldom get there, look for a fault.
"""

# %% tags=["varies"]
my_trainer = use("my_ppo")

agents = ppo.map_seeds(train_mine, seeds=capstone_seeds, seed=SEED)
greedy = [ppo.evaluate(agent, "CartPole-v1", seed=SEED).mean() for agent in agents]
print("Mean return of each run:", *(f"{value:.0f}" for value in greedy))

# %% tags=["claim"]
# Claim: the capstone solves CartPole, in at least half of its runs.
assert sum(value >= 475 for value in greedy) >= 2

# %% [markdown]
r"""
::: result
A right PPO gets there in most runs, often with the full 500. If yours did, then it works, and you wrote all of it. One poor run is bad luck. If most fall short, look for one of the faults that the probes miss.
:::

**Question 1.** A friend's code waits for the current episode to end before each update, "so that the returns are complete". Is that wrong?

<details><summary>Answer</summary>

It is correct, and needless. With whole episodes no bootstrap is needed where the rollout stops, but a time limit still needs one. The price is that batches grow as the agent improves, that several environments have to wait for the slowest, and that a task which never ends cannot be trained at all.

</details>

**Question 2.** Another friend resets all the environments after every update, with $T = 32$. What does that agent learn about CartPole?

<details><summary>Answer</summary>

Only its first 32 steps. It never sees the states that come later, such as the cart nearing the edge of the track, so neither the actor nor the critic has any reason to be right about them.

</details>

## What to remember

- $NT$ sets the data per update, and $K$ and $M$ set the work done on it.
- A rollout is not an episode. Environments carry on across updates.
- One epoch on one full batch is A2C.
- For a given batch, more environments mean faster acting and more varied states, but a shorter view for GAE.
- In Gymnasium's vector environments, the step after an episode's end is a reset, and not a transition.
- Test on probes before you train on anything real.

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
"""
