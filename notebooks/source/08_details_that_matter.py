# %% [markdown]
r"""
# 08 · Continuous actions, and the details that matter

A robot's motor does not choose between "left" and "right". It takes a number. PPO's formulas need no change for that, only a new kind of policy. But open any serious implementation, and you find a dozen more things that no derivation asked for. Which of them earn their place?

**After this lesson you can**

- build a Gaussian policy, with its log-probability, entropy and KL;
- say what each common implementation detail is for;
- test a detail by removing it, and read the result with care;
- train on an environment of your own, and save the agent.

*About 75 minutes. Builds on lessons 02 to 07.*
"""

# %% tags=["setup"]
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

import ppo_lite as ppo
from ppo_lite.course import check, counted, explore, plots, prepare, show, slider, tally, use, watch

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. A Gaussian policy

All that PPO asks of a policy is that we can sample from it, and differentiate the logarithm of its probability. For a real number, "probability" means probability *density*, and the usual choice is the bell curve, or **Gaussian**, with mean $\mu$ and standard deviation $\sigma$:

$$
\log \pi(a \mid s) = -\tfrac{1}{2} z^2 - \log \sigma - \tfrac{1}{2} \log(2\pi) , \qquad z = \frac{a - \mu(s)}{\sigma} . \tag{1}
$$

(The last $\pi$ is `math.pi`, and not the policy.) The actor outputs $\mu(s)$. The width is a parameter of its own, the same in every state. We learn $\log \sigma$, which may be any real number, and start it at 0.

An action with $n$ components gets $n$ independent Gaussians, together called a **diagonal Gaussian**. Independent densities multiply, so their logarithms **add**. One action has one ratio: if two components each become 15% more likely, the ratio is $1.15^2 = 1.32$, which is outside the clip range.

### Exercise 1: `gaussian_log_prob`

*Difficulty ●○○ · about 6 minutes*

Write equation (1) for `B` actions of `n` components each, and return one log-density per action.

<details><summary>Hint</summary>

You are given $\log \sigma$, and need $\sigma$ only inside $z$.

</details>
"""


# %% tags=["exercise"]
def gaussian_log_prob(mean, log_std, actions):
    """Three [B, n] tensors -> [B]."""
    ### BEGIN SOLUTION
    z = (actions - mean) / log_std.exp()
    return (-0.5 * z**2 - log_std - 0.5 * math.log(2 * math.pi)).sum(dim=-1)
    ### END SOLUTION


# %% tags=["check"]
check("gaussian_log_prob")

# %% [markdown]
r"""
The entropy $H$ is minus the mean of equation (1). Under the policy itself $z^2$ has mean 1, so $H = \log \sigma + \tfrac{1}{2} \log(2\pi) + \tfrac{1}{2}$ for each component.

The KL is the mean, under the old policy, of the old log-density minus the new one. The old $z^2$ again has mean 1. For the new one, the squared distance from the new mean averages to the old variance plus the squared shift. So, for each component,

$$
\mathrm{KL}(\text{old} \,\Vert\, \text{new}) = \log \frac{\sigma}{\sigma_{\text{old}}} + \frac{\sigma_{\text{old}}^2 + (\mu - \mu_{\text{old}})^2}{2 \sigma^2} - \frac{1}{2} . \tag{2}
$$

### Exercise 2: `gaussian_kl`

*Difficulty ●○○ · about 6 minutes*

Write equation (2), added up over the components.

<details><summary>Hint</summary>

Test it in your head with two equal policies.

</details>
"""


# %% tags=["exercise"]
def gaussian_kl(old_mean, old_log_std, mean, log_std):
    """Four [B, n] tensors -> [B]."""
    ### BEGIN SOLUTION
    spread = (2 * old_log_std).exp() + (mean - old_mean) ** 2
    return (log_std - old_log_std + spread / (2 * (2 * log_std).exp()) - 0.5).sum(dim=-1)
    ### END SOLUTION


# %% tags=["check"]
check("gaussian_kl")

# %% [markdown]
r"""
Let us put your two functions to work on an old bell and a new one. They have the same width, and the new one's mean is shifted.
"""

# %%
grid = torch.linspace(-6, 6, 2401)[:, None]


def two_bells(sigma, shift):
    """The old and the new density on the grid, the entropy by integration, and the KL."""
    log_std, zero = torch.full_like(grid, math.log(sigma)), torch.zeros_like(grid)
    old, new = (my_log_prob(mean, log_std, grid) for mean in (zero, zero + shift))
    entropy = -(old.exp() * old).sum() * (grid[-1, 0] - grid[0, 0]) / (len(grid) - 1)
    return old.exp(), new.exp(), entropy, my_kl(zero, log_std, zero + shift, log_std)[0]


# %% [markdown]
r"""
**Predict.** Keep the shift of the mean at 0.2, and narrow both bells from $\sigma = 1$ to $\sigma = 0.1$. What happens to the KL?

? It stays the same, like the shift :: No. The KL measures the shift in units of the width, and narrow bells that lie 0.2 apart overlap much less.
? It grows 10 times :: No. The shift is 10 times as many widths, but equation (2) squares that.
? It grows 100 times :: Yes. With equal widths, equation (2) is half the square of the shift divided by the width.
"""

# %% tags=["widget", "drawing"]
# Draws both bells, under sliders for their width and for the shift.
my_log_prob = use("gaussian_log_prob")
my_kl = use("gaussian_kl")


def draw_bells(sigma, shift):
    old, new, entropy, kl = two_bells(sigma, shift)
    title = f"Entropy {entropy:.2f}, KL {kl:.3f}"
    series = {"old": old, "new": new}
    return plots.lines(
        grid[:, 0], series, xlabel="action", ylabel="density", xlim=(-3, 3), title=title
    )


explore(
    draw_bells,
    "The densities of an old and a new Gaussian policy.",
    sigma=slider("σ", [0.05, 0.1, 0.25, 0.5, 1], start=1),
    shift=slider("shift of the mean", [0, 0.1, 0.2, 0.5, 1], start=0.2),
)

# %% tags=["claim"]
# Claim: a tenth of the width is a hundred times the KL, and the entropy turns negative.
wide, narrow = two_bells(1, 0.2), two_bells(0.1, 0.2)
assert abs(narrow[3] / wide[3] - 100) < 0.1 and narrow[2] < 0 < two_bells(0.25, 0)[2]
assert abs(wide[2] - 0.5 * math.log(2 * math.pi) - 0.5) < 1e-3

# %% [markdown]
r"""
::: result
A tenth of the width means a hundred times the KL. As a policy grows precise, the same step in its weights becomes a much larger step in behaviour, which is one reason to anneal the learning rate.
:::

Watch the entropy in the title, too. It goes negative once $\sigma$ is below about 0.24. That is no bug. A *density* can exceed 1, so its logarithm can be positive.

### Actions have bounds

A Gaussian reaches to infinity, and a motor does not. Our package lets the policy work as if the bounds were $-1$ and 1, stretches the sample to the real bounds, and clips it. The clip is best seen as *part of the environment*. The policy's action is the sample, so that is what must be stored.

**Predict.** A standard Gaussian samples 2, and the bound is 1. If we store the clipped action with the sample's log-probability, what is the first ratio?

? 1, since the policy has not changed :: No. The policy is the same, but the ratio now compares its density at two different actions.
? About 4.5 :: Yes. The update finds the density at 1, and divides it by the much lower density that was stored for 2.
? About 0.2 :: No, it is the other way up. The stored density, for the rare action 2, is in the denominator.
"""

# %%
my_log_prob = use("gaussian_log_prob")

sample, bound = torch.tensor([[2.0]]), 1
zero = torch.zeros(1, 1)  # the mean, and log σ
stored = my_log_prob(zero, zero, sample)
first_ratio = (my_log_prob(zero, zero, sample.clamp(-bound, bound)) - stored).exp().item()
print(f"First ratio: {first_ratio:.2f}")

# %% tags=["claim"]
assert abs(first_ratio - math.exp(1.5)) < 1e-3

# %% [markdown]
r"""
::: result
The first ratio is about 4.5. That is far outside the clip range, before any learning.
:::

## 2. The details

### The scale of observations

A fresh tanh network expects inputs of about size 1. An input near 1,000 saturates every unit, and one near 0.001 is ignored. So we standardise each component with the mean and deviation of all observations so far, and clip the result to $\pm 5$, in case a component that was nearly constant suddenly moves.

We cannot keep all observations, and need not. Say we hold the count, mean and variance of the old data, and a batch arrives that is a share $w$ of the new total. With $\Delta$ for the batch's mean minus the old mean,

$$
\text{mean} \leftarrow \text{mean} + w \Delta , \qquad
\text{var} \leftarrow (1 - w)\, \text{var} + w\, \text{var}_{\text{batch}} + w (1 - w) \Delta^2 . \tag{3}
$$

The last term is the spread *between* the groups. The old data's mean lies $w \Delta$ from the new mean, and the batch's $(1 - w) \Delta$. Square these, weight them by $1 - w$ and $w$, and add.

### Exercise 3: `merge_moments`

*Difficulty ●●○ · about 7 minutes*

Return the new `(count, mean, var)`. Variances divide by the number of samples, and a batch may hold just one.

<details><summary>Hint</summary>

Work out $w$ and $\Delta$ before you change the mean. Remember `correction` from lesson 02.

</details>
"""


# %% tags=["exercise"]
def merge_moments(count, mean, var, batch):
    """count: int, mean: [D], var: [D], batch: [B, D] -> (count, mean, var)."""
    ### BEGIN SOLUTION
    total = count + len(batch)
    w, delta = len(batch) / total, batch.mean(0) - mean
    merged = (1 - w) * var + w * batch.var(0, correction=0) + w * (1 - w) * delta**2
    return total, mean + w * delta, merged
    ### END SOLUTION


# %% tags=["check"]
check("merge_moments")

# %%
my_merge = use("merge_moments")

torch.manual_seed(SEED)
stream = torch.randn(1000, 2) + torch.linspace(0, 10, 1000)[:, None]  # it drifts, as real ones do
moments = 0, torch.zeros(2), torch.ones(2)
for batch in stream.split(64):
    moments = my_merge(*moments, batch)
matches = torch.allclose(moments[2].float(), stream.var(0, correction=0), rtol=1e-3)
print("Batch by batch gives the variance of the whole stream:", matches)

# %% tags=["claim"]
assert matches

# %% [markdown]
r"""
The normaliser is part of the policy. So it must hold still from acting to the end of the update, and it must be saved with the weights.

### The scale of rewards

The critic's *outputs* should be of about size 1 as well. Until now we multiplied rewards by 0.1 by hand. With `reward_scale=None`, the default, the package finds the factor itself. It tracks the mean and variance of the rewards-to-go with equation (3), and divides every reward by $\sqrt{\text{var} + \text{mean}^2}$, their root mean square. It only scales, and never shifts: adding a constant to every reward changes whether the agent wants its episodes to be long.

### Initial weights

Two schemes are common. **Orthogonal** initialisation makes the rows of a layer's weight matrix perpendicular and equally long, or its columns if the layer has more units than inputs. **Normc** just scales each unit's random weights to a fixed length. The name means "normalise columns", since TensorFlow keeps a unit's weights in a column. PyTorch keeps them in a row. The length is called the **gain**. In hidden layers it is usually $\sqrt 2$ in the first scheme, and 1 in the second. With either, we give the actor's last layer a gain of 0.01, so that the first policy is nearly the same in every state, and favours no action by accident.

### Exercise 4: `normc`

*Difficulty ●○○ · about 4 minutes*

`weight` is `[outputs, inputs]`. Return a new tensor, with each unit's weights scaled to the length `gain`.

<details><summary>Hint</summary>

`Tensor.norm` takes `dim` and `keepdim`.

</details>
"""


# %% tags=["exercise"]
def normc(weight, gain):
    """weight: [outputs, inputs], gain: float -> the same shape."""
    ### BEGIN SOLUTION
    lengths = weight.norm(dim=1, keepdim=True)
    return gain * weight / lengths
    ### END SOLUTION


# %% tags=["check"]
check("normc")

# %% [markdown]
r"""
### Two of everything

Actor and critic are separate tanh networks, and each has its own Adam. Adam divides a step by the recent size of the gradient plus a small constant. We raise that constant from PyTorch's $10^{-8}$ to $10^{-5}$, as Baselines does, so that a vanishing gradient is not blown up into a full step. Each network's gradient is also clipped to a length of 0.5 *on its own*. Clipped together, a large error in the critic would shrink the actor's gradient too.

### Clipping the value

Baselines' `ppo2` gives the critic a clip of its own. Hold the prediction $\hat V$ within $\epsilon$ of the old one, and keep the worse of the two errors against the target $\hat R$:

$$
\hat V_{\text{clip}} = \hat V_{\text{old}} + \mathrm{clip}(\hat V - \hat V_{\text{old}}, -\epsilon, \epsilon) , \qquad
\text{loss} = \tfrac{1}{2}\, \hat{\mathbb{E}}_t\left[ \max\big( (\hat V - \hat R)^2, (\hat V_{\text{clip}} - \hat R)^2 \big) \right] . \tag{4}
$$

It looks like the policy's clip, but lesson 03's reason for it is missing: regression does not go wrong by fitting its targets. And this $\epsilon$ is in units of reward, where the policy's had none.

### Exercise 5: `clipped_value_loss`

*Difficulty ●○○ · about 5 minutes*

Write equation (4), a loss to minimise.

<details><summary>Hint</summary>

What is clipped is the *change* in the value.

</details>
"""


# %% tags=["exercise"]
def clipped_value_loss(values, old_values, returns, epsilon):
    """Three [B] tensors, epsilon: float -> a scalar to minimise."""
    ### BEGIN SOLUTION
    held = old_values + torch.clamp(values - old_values, -epsilon, epsilon)
    return 0.5 * torch.maximum((values - returns) ** 2, (held - returns) ** 2).mean()
    ### END SOLUTION


# %% tags=["check"]
check("clipped_value_loss")

# %%
my_value_loss = use("clipped_value_loss")

value_epsilon = 0.2
values, one = torch.linspace(-0.5, 1.5, 101), torch.ones(1)
losses = torch.stack([my_value_loss(value[None], 0 * one, one, value_epsilon) for value in values])
show(
    plots.lines(
        values,
        {"plain": 0.5 * (values - 1) ** 2, "with value clipping": losses},
        vlines={"old prediction": 0, "target": 1},
        xlabel="prediction",
        ylabel="loss",
    ),
    description="The plain and the clipped value loss against the prediction, with epsilon "
    f"{value_epsilon:g}.",
)

# %% tags=["claim"]
# Claim: past epsilon, the clipped loss is flat all the way to the target.
assert (losses[values > 0.21] - 0.32).abs().max() < 1e-5

# %% [markdown]
r"""
Once the prediction has moved by $\epsilon$ towards the target, the loss is flat, however far away the target still is. A move the wrong way counts in full: there the two curves coincide.

## 3. Which details matter?

`Pendulum-v1` hangs from a motor that is too weak to lift it directly, so the agent must swing it up and then balance it. Every step costs more the further it is from upright. An episode has 200 steps: doing nothing returns about $-1200$, and we call $-200$ solved.

An **ablation** removes or changes one thing at a time. Our base has observation and reward scaling, orthogonal weights and gradient clipping. Every arm uses your log-probability, and one uses your `normc`. With $\gamma = 0.9$ the agent looks only about ten steps ahead, which proves enough for this task. The runs are cut short, so that differences in speed show.
"""

# %%
seeds, epsilon = 8, 0.2
config = ppo.Config(
    num_envs=16,
    horizon=64,
    minibatch_size=256,
    epochs=6,
    total_steps=24_000,
    learning_rate=0.01,
    anneal_learning_rate=True,
    gamma=0.9,
    gae_lambda=0.8,
    hidden_sizes=(32, 32),
)


def clip(mb):
    mean, log_std = mb.params.chunk(2, dim=-1)  # for a Gaussian: the means, then the log σ
    log_prob = my_log_prob(mean, log_std, mb.actions)
    return ppo.clipped_surrogate(log_prob, mb.old_log_prob, mb.advantages, epsilon)


# %% [markdown]
r"""
The first arm is the base, and each of the others changes one thing. Training them all takes about a minute and a half.
"""


# %%
def normc_network(head_gain):
    """A function that builds a network, which is what `ppo.Arm` takes as actor or critic."""

    def build(inputs, outputs):
        network = ppo.mlp([inputs, *config.hidden_sizes, outputs])
        gains = [1.0] * len(config.hidden_sizes) + [head_gain]
        for layer, gain in zip(network[::2], gains):  # [::2] skips the tanhs
            layer.weight.data = my_normc(torch.randn_like(layer.weight), gain).float()
        return network

    return build


def ablation_arms():
    return {
        "base": clip,
        "raw rewards": ppo.Arm(clip, replace(config, reward_scale=1)),
        "raw observations": ppo.Arm(clip, replace(config, normalize_observations=False)),
        "normc": ppo.Arm(clip, actor=normc_network(0.01), critic=normc_network(1.0)),
        "no gradient clip": ppo.Arm(clip, replace(config, max_grad_norm=None)),
        "value clipping": ppo.Arm(clip, replace(config, value_clip=0.2)),
    }


# %% tags=["drawing"]
# Defines draw_scores, which draws each arm's final returns against those of the first arm.
def draw_scores(result, task):
    first, *others = result.scores
    show(
        plots.scores(result.scores, baseline=first),
        description=f"The final returns in {task} of '{first}' and of "
        f"{counted(len(others), 'change')} to it, with {counted(len(result.seeds), 'seed')} each. "
        f"A dot is a seed, and the dashed line is the IQM of '{first}'.",
        height=1.1 + 0.35 * len(result.scores),
    )


# %% [markdown]
r"""
**Predict.** Which of these changes will hurt most?

? Raw observations :: No. Pendulum's observations have sensible sizes already, and the agent does at least as well without the normaliser.
? Raw rewards :: Yes. Unscaled, Pendulum's values are far larger than a fresh critic's outputs, and the return ends far below the base's.
? No gradient clip :: No. Its gap to the base is no larger than the scatter between seeds.
"""

# %% tags=["varies"]
my_log_prob = use("gaussian_log_prob")
my_normc = use("normc")

ablation = ppo.compare("Pendulum-v1", ablation_arms(), config, seeds=seeds, seed=SEED)
draw_scores(ablation, "Pendulum")
ablation

# %% tags=["claim"]
# Claim: raw rewards hurt most, and raw observations do not hurt. The other three are far closer.
final = {name: estimate.iqm for name, estimate in ablation.summary().items()}
harm = final["base"] - final["raw rewards"]
assert harm > 200 and final["raw observations"] > final["base"] - 100
assert all(abs(final[name] - final["base"]) < 0.7 * harm for name in list(final)[3:])

# %% [markdown]
r"""
::: result
**Reward scaling matters.** Pendulum's values are in the dozens. The likely trouble is that a critic which starts near 0 needs much of this short run just to get there.

**Observation normalisation does not help here.** It may even hurt a little, though eight seeds can hardly tell. Pendulum's observations are a cosine, a sine and a speed, which have sensible sizes already.

**Normc, gradient clipping and value clipping make no difference that we could rely on.** Their gaps to the base are comparable to the scatter between seeds.
:::

Read any ablation with care. Where you see no gap, that is not proof of no effect. This is one task, one setting and a few seeds, and among several comparisons a small gap can easily be luck. Note, too, that the value clip of 0.2 acts on *scaled* values, which are of about size 1.

Now the full-length run, with the package's preset.
"""

# %% tags=["varies"]
run = ppo.train("Pendulum-v1", ppo.Clip(), ppo.PRESETS["Pendulum-v1"], SEED)

# %% tags=["varies"]
watch("Pendulum-v1", run.agent, seed=SEED)

# %% [markdown]
r"""
There are two ways to use the trained policy. We can sample actions from it, as all our comparisons do, or always take its mean.

**Predict.** Which earns more?

? The mean, by a wide margin :: No. Training has narrowed the bell, so the noise that is left costs little here.
? Sampling, by a wide margin :: No. PPO did train the sampling policy, but here its mean does about as well.
? They earn about the same :: Yes. The bell has grown narrow, so a sample is seldom far from the mean.
"""

# %% tags=["varies"]
greedy, sampled = (
    ppo.evaluate(run.agent, "Pendulum-v1", 100, SEED, flag).mean() for flag in (True, False)
)
sigma = run.agent.policy.actions.log_std.exp().item()
print(f"With the mean: {greedy:.0f}. With sampled actions: {sampled:.0f}. σ is {sigma:.2f}.")

# %% tags=["claim"]
# Claim: the preset swings the pendulum up, and the two ways of acting are close.
assert greedy > -250 and abs(greedy - sampled) < 60 and sigma < 0.7

# %% [markdown]
r"""
::: result
They are close, and either can win. Training has narrowed the bell, from $\sigma = 1$.
:::

The mean, which is the likeliest action, is what people usually deploy. But PPO optimised the *sampling* policy, and nothing guarantees that its mean is as good: a deterministic agent can get stuck where noise would have freed it. Say which one you report.

Either number can differ from the end of the training curve. The curve counts an episode only when it ends, so it lags behind the policy, and each of its points rests on a few episodes. These numbers score the final policy on 100 fresh ones.

## 4. Your own environment

An environment is a class with two methods, `reset` and `step`, and two **spaces**, which say what an observation and an action can be. `Box(low, high, shape)` is an array of real numbers within bounds, and `Discrete(n)` is a choice from 0 to $n - 1$. Both methods also return a dictionary of extras, here empty.

This one is a room with a heater. It speaks in an engineer's units: kelvin and watts.
"""


# %%
class Room(gym.Env):
    """Keep a room at 293 K. It cools towards 283 K outside."""

    observation_space = gym.spaces.Box(270, 320, (1,))
    action_space = gym.spaces.Box(0, 3000, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)  # seeds self.np_random
        self.kelvin, self.minutes = self.np_random.uniform(285, 301), 0
        return np.array([self.kelvin], np.float32), {}

    def step(self, watts):
        self.kelvin += watts[0] / 1000 - 0.15 * (self.kelvin - 283)
        self.minutes += 1
        reward = -abs(self.kelvin - 293)
        # The task never ends by itself, so our limit is a truncation.
        return np.array([self.kelvin], np.float32), reward, False, self.minutes == 20, {}


short, room_seeds = replace(config, total_steps=8000), 8  # section 3's settings, for fewer steps
arms = {
    "normalised": ppo.Clip(),
    "raw": ppo.Arm(ppo.Clip(), replace(short, normalize_observations=False)),
}

# %% [markdown]
r"""
**Predict.** The temperature is always near 290. Will observation normalisation matter now?

? Yes, it will help a lot :: That is right. An input near 290 saturates the tanh units, so the raw network can hardly tell a cold room from a warm one.
? No, the network will learn to subtract 290 :: Not in this run. Its tanh units start out saturated, and the raw arm ends far behind.
"""

# %% tags=["varies"]
rooms = ppo.compare(Room, arms, short, seeds=room_seeds, seed=SEED)
draw_scores(rooms, "the room")
rooms

# %% tags=["claim"]
# Claim: with observations near 290, normalising them matters.
assert rooms.summary()["normalised"].low > rooms.summary()["raw"].high

# %% [markdown]
r"""
::: result
It does. With raw observations, the agent ends far behind.
:::

A detail is insurance: it may cost something on a task that does not need it, and it saves you from checking the scale of every input. So `ppo.Config()` has both kinds of scaling switched on.

Finally, keep the agent. The file holds the weights, the spaces and the normaliser, and no code.
"""

# %%
agent = next(iter(rooms.runs.values()))[0].agent  # the first arm's first seed
with tempfile.TemporaryDirectory() as folder:  # for real work, just use agent.save("room.npz")
    agent.save(Path(folder, "room.npz"))
    loaded = ppo.load(Path(folder, "room.npz"))
same = all(loaded.act([kelvin]) == agent.act([kelvin]) for kelvin in range(285, 301))
print("The loaded agent acts the same:", same)

# %% tags=["claim"]
assert same and loaded.act([286]) > loaded.act([300])

# %% [markdown]
r"""
**Question 1.** Somebody saves only the actor's weights, and loads them into a fresh policy. What does the room's agent do?

<details><summary>Answer</summary>

Its fresh normaliser has mean 0 and deviation 1, so every temperature is clipped to 5: "as hot as can be". It gives the same answer at any temperature, most likely with the heater off. No error is raised.

</details>

**Question 2.** With a large entropy bonus, a Gaussian policy can go wrong in a way that a softmax cannot. How?

<details><summary>Answer</summary>

A softmax's entropy has a maximum. A Gaussian's grows with $\log \sigma$ for ever. The actions are clipped, so the reward that a wider bell can lose is limited: in the end the agent just tosses a coin between the two bounds. The bonus has no limit, so $\sigma$ can run away.

</details>

## What to remember

- A Gaussian policy outputs a mean, and learns one $\log \sigma$ per component. Add log-densities over the components.
- Store the sample. Clip only what the environment gets.
- The details that mattered here were about *scale*, and which one mattered depended on the task.
- The normaliser is part of the policy: hold it still during an update, and save it.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("08")

# %% [markdown]
r"""
**Next:** [09 · Bug clinic](09_bug_clinic.ipynb) hands you six broken PPOs, and the instruments to find their faults.

## Further reading

- Engstrom and others, [Implementation Matters in Deep Policy Gradients](https://arxiv.org/abs/2005.12729), on how much of PPO's performance comes from such details.
- Huang and others, [The 37 Implementation Details of Proximal Policy Optimization](https://iclr-blog-track.github.io/2022/03/25/ppo-implementation-details/), rebuilds Baselines' `ppo2` piece by piece. Nine of the details are for continuous actions.
"""
