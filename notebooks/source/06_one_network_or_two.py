# %% [markdown]
r"""
# 06 · One network or two? Why act and train models share weights

OpenAI Baselines is a library of reference implementations (no relation to lesson 02's baselines). Much later work was built on its PPO, called `ppo2`. Almost the first thing that `ppo2` does is build the policy twice. In outline:

```python
act_model = policy(batch=N, steps=1)  # chooses the actions: one step of N environments
train_model = policy(batch=M, steps=T)  # for the loss: M samples, in runs of T
```

You know that PPO's ratio compares two policies, an old one and a new one. Here are two models. The conclusion seems obvious: `act_model` must be $\pi_{\text{old}}$, and `train_model` must be $\pi_\theta$. But then you look for the line that copies one into the other, and there is none. And then you notice that they were built to *share all their variables*. Why build them twice, then? And where is the old policy?

We will take that code apart, and then ask what would happen if the model that acts did have weights of its own.

**After this lesson you can**

- say what the two models share, and why they were built twice;
- keep the old policy in either of two correct ways, and test for the wrong ones;
- say what changes when the policy that acts lags behind the one that is trained.

*About 75 minutes. Builds on lessons 03 to 05.*
"""

# %% tags=["setup"]
import copy
import math
from dataclasses import replace
from functools import partial

import torch
from torch import nn

import ppo_lite as ppo
from ppo_lite.course import CAUTIOUS, SHORT_RUN, challenge, check, counted, diagrams, explore
from ppo_lite.course import make_cliff, maps, plots, prepare, show, slider, tally, use, watch
from ppo_lite.course.networks import NormalizedActor
from ppo_lite.course.lessons.lesson06 import HerdInFog

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. What does it mean to share weights?

The word "model" hides two things: a set of **parameters**, and a **computation** that reads them. PPO runs its network on inputs of two shapes. To act, it feeds in $N$ observations, one from each environment. To train, it feeds in a minibatch of $M$. Some projects add a third shape, a single observation, to evaluate the agent. Let us call a computation for one input shape a **view**.

Here is a `View` in PyTorch. It has its own layers, and accepts one batch size only. So three of them start as three unrelated networks, and your first job is to make them share.
"""


# %%
class View:
    """A policy network for CartPole that accepts a single batch size."""

    def __init__(self, batch_size):
        self.batch_size = batch_size
        self.net = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2))

    def __call__(self, obs):
        if len(obs) != self.batch_size:
            raise ValueError(f"This view takes {self.batch_size} observations, not {len(obs)}.")
        return self.net(obs)


# %% [markdown]
r"""
### Exercise 1: `tie_weights`

*Difficulty ●●○ · about 5 minutes*

`view` and `source` are `nn.Sequential` networks with the same layout, made of `nn.Linear` layers and activations. Change `view` in place, so that each of its linear layers holds *the very same* `weight` and `bias` objects as the matching layer of `source`. Equal numbers are not enough.

<details><summary>Hint 1</summary>

You can loop over an `nn.Sequential`, and `zip` two of them. `isinstance` tells you which layers are linear.

</details>
<details><summary>Hint 2</summary>

In Python, assignment never copies. It gives an existing object one more name.

</details>
"""


# %% tags=["exercise"]
def tie_weights(view, source):
    """Make `view` use the parameters of `source`. Returns nothing."""
    ### BEGIN SOLUTION
    for layer, source_layer in zip(view, source):
        if isinstance(layer, nn.Linear):
            layer.weight = source_layer.weight
            layer.bias = source_layer.bias
    ### END SOLUTION


# %% tags=["check"]
check("tie_weights")

# %% [markdown]
r"""
We tie three views together, and add a *copy* for comparison. Then we take one optimiser step. The optimiser is given the parameters of `train_model` only, and the loss is computed through `train_model` only.
"""

# %%
batch_sizes = {"act_model": 8, "train_model": 64, "eval_model": 1}


def four_models():
    models = {name: View(size) for name, size in batch_sizes.items()}
    my_tie(models["train_model"].net, models["act_model"].net)
    my_tie(models["eval_model"].net, models["act_model"].net)
    return models | {"a copy": copy.deepcopy(models["act_model"])}


def take_one_step(model, obs):
    """Make action 0, "left", more likely."""
    optimizer = torch.optim.SGD(model.net.parameters(), lr=0.5)
    (-model(obs[: model.batch_size]).log_softmax(-1)[:, 0].mean()).backward()
    optimizer.step()


def chances_of_left(models, obs):
    """Each model's probability of action 0, for the same first observation."""
    return {name: m(obs[: m.batch_size]).softmax(-1)[0, 0].item() for name, m in models.items()}


# %% tags=["drawing"]
# Defines print_models, which prints a row for each model.
def print_models(models, before, after):
    print(f"{'':12}{'batch':>6}{'address of the weights':>25}{'before':>9}{'after':>8}")
    for name, model in models.items():
        address = model.net[0].weight.data_ptr()
        print(f"{name:12}{model.batch_size:6}{address:#25x}{before[name]:9.4f}{after[name]:8.4f}")


# %% [markdown]
r"""
**Predict.** After the step, which of the four give a different output than before?

? Only train_model :: No. The optimiser was given only its parameters, but those very objects are the other two views' parameters as well.
? The three views, but not the copy :: Yes. The views read the same numbers in memory, and the copy has numbers of its own.
? All four :: No. The copy started with equal numbers, but they are stored elsewhere, and the step does not touch them.
"""

# %% tags=["varies"]
my_tie = use("tie_weights")

torch.manual_seed(SEED)
models, obs = four_models(), torch.randn(max(batch_sizes.values()), 4)
before = chances_of_left(models, obs)
take_one_step(models["train_model"], obs)
after = chances_of_left(models, obs)
print_models(models, before, after)

# %% tags=["claim"]
# Claim: the three views have one storage and one output, and move together. The copy stays behind.
addresses = [model.net[0].weight.data_ptr() for model in models.values()]
assert addresses[0] == addresses[1] == addresses[2] != addresses[3]
assert max(before.values()) - min(before.values()) < 1e-6 and after["a copy"] == before["a copy"]
for name in ("act_model", "train_model", "eval_model"):
    assert abs(after[name] - after["train_model"]) < 1e-6 and after[name] > before[name] + 0.01

# %% [markdown]
r"""
::: result
The three views have one address in memory and one output, and one step moves all three. The copy stays behind. No line copies the weights from `train_model` to `act_model`, because there is nothing to copy. **There is one network.**
:::
"""

# %%
diagrams.shared_weights()

# %% [markdown]
r"""
## 2. Then why build it twice?

Our `View` refused other batch sizes only because we told it to. The code of Baselines suggests a better reason. It was written in TensorFlow 1, where you do not run a network by calling it. You first describe the whole computation as a **static graph**, and later feed data into it. Python code runs once, while the graph is being built, and never again.

For a plain network that is no obstacle, since a graph may leave its batch size open. But Baselines also supports policies with memory, in the form of an **LSTM**. An LSTM is a **cell** that takes one input and a memory, and returns an output and a new memory. Acting calls the cell once per step, since the next observation does not exist yet. Training runs it along a stored sequence of $T$ steps, so that gradients can flow back through the memory. That is called **unrolling**.
"""

# %%
diagrams.step_and_unroll()

# %% [markdown]
r"""
Baselines unrolls its LSTM by hand, with a Python loop over the steps. In a static graph that loop runs at building time, and lays down one copy of the cell's operations for each step. So the number of steps is frozen into the graph. A graph for one step cannot process $T$, and acting and training need a graph each. That is the `steps=1` and `steps=T` in our opening outline. The same code builds every kind of policy, so those without memory get two graphs as well.

Building a network twice would normally create its variables twice. TensorFlow 1 looks variables up by name, and has a switch that says "if this name exists, use that variable". Early versions of `ppo2` build the second model with `reuse=True`. Later ones put both inside a scope marked `tf.AUTO_REUSE`. That switch is your `tie_weights`.

PyTorch runs your Python afresh on every call, so a loop can be as long as the input happens to be.

### Exercise 2: `unroll`

*Difficulty ●●○ · about 6 minutes*

`cell` is an `nn.LSTMCell`. Its memory is a pair of tensors `(h, c)`, each `[N, hidden]`. One step is `h, c = cell(x, (h, c))`, for an input `x` of shape `[N, D]`, and the step's output is the new `h`.

Run the cell along `inputs`, starting from the memory `state`. Return the outputs of all steps, and the final memory.

<details><summary>Hint</summary>

Looping over a tensor gives its slices along the first axis. Collect the outputs in a list, and join them with `torch.stack`.

</details>
"""


# %% tags=["exercise"]
def unroll(cell, inputs, state):
    """inputs: [T, N, D], state: (h, c) -> (outputs [T, N, hidden], final (h, c))."""
    ### BEGIN SOLUTION
    outputs = []
    for x in inputs:
        state = cell(x, state)
        outputs.append(state[0])
    return torch.stack(outputs), state
    ### END SOLUTION


# %% tags=["check"]
check("unroll")

# %% [markdown]
r"""
Now your one function can play both parts. As the train model, it gets a whole sequence in one call. As the act model, it gets one step per call, and we carry the memory from each call to the next.
"""

# %%
my_unroll = use("unroll")
length, num_envs, hidden = 16, 3, 8  # T, N, and the size of the memory

torch.manual_seed(SEED)
cell, sequence = nn.LSTMCell(4, hidden), torch.randn(length, num_envs, 4)
blank = torch.zeros(num_envs, hidden), torch.zeros(num_envs, hidden)

trained, _ = my_unroll(cell, sequence, blank)
state, acted = blank, []
for x in sequence:
    output, state = my_unroll(cell, x[None], state)
    acted.append(output)
agree = torch.allclose(torch.cat(acted), trained, atol=1e-6)
print("Acting step by step gives the same outputs as training:", agree)

# %% tags=["claim"]
# Claim: stepping equals unrolling.
assert agree

# %% [markdown]
r"""
So in PyTorch one module serves both purposes, and our package has a single `Policy` object, which both acts and is trained. **The split into an act model and a train model is about input shapes. It has nothing to do with old and new.**

## 3. Where is the old policy?

That makes the puzzle sharper. With one set of weights, what is in the ratio's denominator?

$$
\rho_t = \frac{\pi_\theta(a_t \mid s_t)}{\pi_{\text{old}}(a_t \mid s_t)}
$$

Look at how little the ratio needs from the old policy: one number for each sample, the probability of the action $a_t$ that was taken in the state $s_t$. The network computed that number when it chose the action, and `ppo2` simply writes it down. Its loss has an input called `OLDNEGLOGPAC`, the old negative log-probability of the action, through which the stored numbers are fed back.

The critic is treated in the same way. The loss uses both `vpred`, the value prediction, and `OLDVPRED`, the prediction that was stored when acting. (It needs the old one to clip the change in value, which lesson 08 discusses.)

Let us follow these numbers through one update on CartPole. First we train a policy for a short while. The two settings at the top serve the rest of the lesson.
"""

# %% tags=["varies"]
config = SHORT_RUN  # 8 epochs of 2 minibatches, learning rate 0.01, rewards scaled by 0.1
epsilon = 0.2

brief = replace(config, total_steps=3000)
started = ppo.train("CartPole-v1", ppo.Clip(epsilon), brief, SEED, progress_bar=False)

# %% [markdown]
r"""
Now we collect a batch, and update on it once. An objective is called before every optimiser step, so we give it a side job: to record what the live network now says about the whole batch. `ppo.Minibatch(policy, batch)` puts its current outputs beside the stored ones. After the update we collect one more batch, for later.
"""

# %% tags=["varies"]
policy = copy.deepcopy(started.agent.policy)
ratios, vpreds = [], []


def recording_clip(mb):
    with torch.no_grad():
        now = ppo.Minibatch(policy, batch)  # all of `batch`, collected below, and not just mb
    ratios.append(now.ratio)
    vpreds.append(now.values)
    return ppo.Clip(epsilon)(mb)


gentle = replace(config, learning_rate=0.003)
with ppo.seeded(SEED), ppo.Envs("CartPole-v1", config.num_envs, SEED) as envs:
    batch = ppo.make_batch(ppo.collect(envs, policy, config.horizon), config)
    ppo.update(policy, ppo.make_optimizers(policy, gentle), batch, recording_clip, gentle)
    next_batch = ppo.make_batch(ppo.collect(envs, policy, config.horizon), config)
ratios, vpreds = torch.stack(ratios), torch.stack(vpreds)  # [optimiser steps, B]

# %% [markdown]
r"""
**Predict.** At which points of the update is every ratio exactly 1?

? At all of them, since there is only one network :: No. The denominator is a stored number, so it stays behind when the weights move.
? At none, since the policy has been trained before :: No. Earlier training does not matter, because the weights that start this update are the ones that collected its batch.
? Only before the first optimiser step :: Yes. Until then the weights are the ones that acted. Slide to 0, and then to 1.
"""


# %% tags=["widget", "drawing"]
# Draws the ratios and one state's value, under a slider for the optimiser steps taken.
def draw_drift(step):
    common = {"xlabel": "optimiser steps taken", "vlines": {"_now": step}}
    one = (vpreds[-1] - batch.old_values).abs().argsort()[len(batch) // 2]  # a typical sample
    return (
        plots.lines(
            range(len(ratios)),
            {"largest": ratios.amax(1), "smallest": ratios.amin(1)},
            ylabel="ratio",
            title="The batch's ratios",
            **common,
        ),
        plots.lines(
            range(len(ratios)),
            {"vpred": vpreds[:, one], "OLDVPRED": batch.old_values[one].expand(len(ratios))},
            ylabel="value",
            title="One state's value",
            **common,
        ),
        plots.histogram(
            {"ratios": ratios[step]},
            bins=torch.linspace(ratios.min() - 0.01, ratios.max() + 0.01, 42),
            xlabel="ratio",
            ylabel="samples",
            title=f"All ratios after {counted(step, 'step')}",
        ),
    )


explore(
    draw_drift,
    "Over the optimiser steps of one update: the extreme ratios, one state's vpred "
    "and OLDVPRED, and a histogram of all ratios.",
    height=3.6,
    step=slider("optimiser steps taken", range(len(ratios)), start=4),
)

# %% tags=["claim"]
# Claim: old and new agree before the first step, part after it, and agree on the next batch.
assert (ratios[0] - 1).abs().max() < 1e-5 and (vpreds[0] - batch.old_values).abs().max() < 1e-5
assert (ratios[1] - 1).abs().max() > 1e-3 and (vpreds[1] - batch.old_values).abs().max() > 1e-3
assert (ppo.Minibatch(policy, next_batch).ratio - 1).abs().max() < 1e-5

# %% [markdown]
r"""
::: result
Slide to step 0: every ratio is 1, and `vpred` is `OLDVPRED`. One step later they have parted. Old and new are **the same network at different times**. The stored numbers are a photograph of it, and the network walks on.
:::
"""

# %%
diagrams.timeline()

# %% [markdown]
r"""
When the update is over, the new weights collect the next batch and take a new photograph, so the ratios start at 1 again. The PPO paper's algorithm ends each iteration with the assignment $\theta_{\text{old}} \leftarrow \theta$. In this design no code carries out that line. It happens by acting.
"""

# %% tags=["varies"]
for name, each in {"the batch just used": batch, "the next batch": next_batch}.items():
    now = ppo.Minibatch(policy, each).ratio
    print(f"Ratios on {name}: {now.min():.3f} to {now.max():.3f}")

# %% [markdown]
r"""
This gives us the **first-ratio test**, which Huang and others recommend in *The 37 Implementation Details of Proximal Policy Optimization*: **before the first optimiser step of an update, every ratio must be 1**, up to rounding. If one is not, then training does not reproduce the probabilities that were used for acting. Our package records the largest deviation as `run.history["first_ratio_error"]`.

## 4. The other way: a frozen old network

Storing the outputs is one way to keep the old policy. The other is to store the *weights*, and Baselines has that too. Its earlier `ppo1` really does keep a second network. Before each update it copies the live network `pi` into a frozen one, which we will call `old_pi`, and asks that for the denominator. Making such a copy is called a **sync**.
"""

# %%
diagrams.two_ways()

# %% [markdown]
r"""
Even here, the second network is not an "act model". The live network does the acting, and `old_pi` only gives the old probabilities.

The copy has to be complete. A network's output can depend on more than its parameters. Many policies standardise their observations with a running mean and deviation. No optimiser trains those, so PyTorch keeps them as **buffers**, and `.parameters()` does not list them.

### Exercise 3: `sync_old_policy`

*Difficulty ●●○ · about 5 minutes*

`old_pi` and `pi` are modules with the same layout. Change `old_pi` in place, so that it computes exactly what `pi` computes now, and goes on doing so however `pi` changes afterwards. This is the opposite of exercise 1: equal numbers, and nothing shared.

<details><summary>Hint 1</summary>

`old_pi = ...` only rebinds a name inside your function. You need to write numbers into the tensors that `old_pi` already has.

</details>
<details><summary>Hint 2</summary>

How would you save a module to disk and restore it, buffers included? You can skip the disk.

</details>
"""


# %% tags=["exercise"]
def sync_old_policy(old_pi, pi):
    """Make `old_pi` a snapshot of `pi`. Returns nothing."""
    ### BEGIN SOLUTION
    snapshot = pi.state_dict()
    old_pi.load_state_dict(snapshot)
    ### END SOLUTION


# %% tags=["check"]
check("sync_old_policy")

# %% [markdown]
r"""
### Exercise 4: `ratio_from_frozen`

*Difficulty ●●○ · about 5 minutes*

Both networks map observations `[B, D]` to logits `[B, n_actions]`. Return the ratio for each action taken. Gradient must flow into `pi`, and none into `old_pi`.

<details><summary>Hint</summary>

`torch.distributions.Categorical(logits=...)` has a method `log_prob`, which does what your `action_log_prob` did in lesson 01.

</details>
"""


# %% tags=["exercise"]
def ratio_from_frozen(pi, old_pi, obs, actions):
    """Two networks, obs: [B, D], actions: [B] integers -> [B]."""
    ### BEGIN SOLUTION
    log_prob = torch.distributions.Categorical(logits=pi(obs)).log_prob(actions)
    with torch.no_grad():
        old_log_prob = torch.distributions.Categorical(logits=old_pi(obs)).log_prob(actions)
    return torch.exp(log_prob - old_log_prob)
    ### END SOLUTION


# %% tags=["check"]
check("ratio_from_frozen")

# %% [markdown]
r"""
Does the frozen network give the same ratios as the stored numbers? We let an actor with a **normaliser** (two buffers that standardise its observations) act on the observations of our batch, and store its log-probabilities. Then we make three versions of `old_pi`. One is synced by your function. One got the parameters and missed the buffers. The third is an **alias**: it was handed the tensors of `pi` themselves.
"""


# %%
def act_on_the_batch():
    """A new actor, the actions that it takes, and their log-probabilities."""
    torch.manual_seed(SEED)
    pi = NormalizedActor(inputs=4, actions=2)
    pi.observe(batch.obs)  # sets the buffers `mean` and `std`
    with torch.no_grad():
        acting = torch.distributions.Categorical(logits=pi(batch.obs))
        actions = acting.sample()
        return pi, actions, acting.log_prob(actions)


def versions_of_old_pi(pi):
    synced, missed, alias = (NormalizedActor(inputs=4, actions=2) for _ in range(3))
    my_sync(synced, pi)
    my_sync(missed.layers, pi.layers)  # the layers, without the normaliser
    alias.load_state_dict(pi.state_dict(), assign=True)  # references, not copies
    return {"synced": synced, "buffers missed": missed, "alias": alias}


# %% [markdown]
r"""
Next we train the actor, with made-up advantages that favour pushing the way the pole leans. Before each step we compute the right ratios from the stored log-probabilities, and measure how far each version's ratios are from them.
"""

# %%
optimizer_steps = 20


def ratio_errors(pi, actions, stored):
    """For each version of old_pi: the mean error of its ratios, before each optimiser step."""
    advantages = torch.where(actions == (batch.obs[:, 2] > 0), 1.0, -1.0)
    optimizer = torch.optim.Adam(pi.parameters(), lr=0.003, maximize=True)
    versions = versions_of_old_pi(pi)
    errors = {name: [] for name in versions}
    for _ in range(optimizer_steps + 1):
        log_prob = torch.distributions.Categorical(logits=pi(batch.obs)).log_prob(actions)
        right = (log_prob - stored).exp()
        for name, old_pi in versions.items():
            ratio = my_ratio(pi, old_pi, batch.obs, actions)
            errors[name].append((ratio - right).abs().mean().item())
        optimizer.zero_grad()
        ppo.clipped_surrogate(log_prob, stored, advantages, epsilon).backward()
        optimizer.step()
    return errors


# %% [markdown]
r"""
**Predict.** Which of the two faulty versions would the first-ratio test catch?

? Both :: No. The alias always computes just what the live network does, so its first ratios are a perfect 1.
? Only the one that missed the buffers :: Yes. It is a different function from the start, while the alias goes wrong only after the weights have moved.
? Only the alias :: No. The alias starts with perfect ratios, and the copy without the buffers does not, because it scales its inputs differently.
"""

# %% tags=["varies", "drawing"]
# Runs ratio_errors with your two functions, and draws each version's error.
my_sync = use("sync_old_policy")
my_ratio = use("ratio_from_frozen")

errors = ratio_errors(*act_on_the_batch())
show(
    plots.lines(
        range(optimizer_steps + 1),
        errors,
        dots=[(0, error[0]) for error in errors.values()],
        shade=(-0.5, 0.5),
        xlabel="optimiser steps taken",
        ylabel="mean error of the ratios",
        title="The first-ratio test sees only the grey strip",
    ),
    description="For each version of old_pi: how far its ratios are from the right ones, over "
    f"{counted(optimizer_steps, 'step')}.",
)

# %% tags=["claim"]
# Claim: a full sync is always right. Missed buffers are wrong from the start, an alias only later.
assert max(errors["synced"]) < 1e-5 and min(errors["buffers missed"]) > 0.01
assert errors["alias"][0] < 1e-5 and errors["alias"][-1] > 0.1

# %% [markdown]
r"""
::: result
The copy without buffers is wrong from the start, so the test catches it. The alias is more dangerous. It starts with no error at all and passes the test. But it moves along with `pi`, so its ratios stay at 1 while the right ones move away.
:::

Your synced copy has no error at any step. So stored outputs and a frozen network are one algorithm, provided that nothing changes between acting and the sync. (In `ppo1` itself something does: the normaliser is updated in between.) You do not need a copy of the old network, and the choice is a matter of cost:

| | Stored outputs (`ppo2`) | Frozen network (`ppo1`) |
|---|---|---|
| Extra memory | one number per sample | a second set of weights |
| Extra work | none | a copy per update, and a forward pass per minibatch |
| Exact KL | only if all the logits are stored, as in our package | always at hand |
| Can go wrong by | storing something other than what acted | a sync that is partial, late or an alias |

## 5. Losing the photograph

How much does it matter if the ratios stay at 1? An alias is one way to get there. Another looks like a tidy-up: "why store old log-probabilities, when I can recompute them from the network?" If that happens in every minibatch, the "old" log-probability is the current one, detached.

We try it on the foggy cliff of lessons 03 to 05. The goat walks along a coast, where the grass is richer nearer the edge and the sea lies beyond. In fog it uses the same three probabilities on every square, for "inland", "straight" and "seaward", so every policy is a point in a triangle, and we know the exact return of each.
"""

# %%
cliff = make_cliff()


def exact_return(probs):
    return cliff.expected_return(cliff.in_fog(probs))


def recomputed(mb):
    old_log_prob = mb.log_prob.detach()  # the bug: this should be mb.old_log_prob
    return ppo.clipped_surrogate(mb.log_prob, old_log_prob, mb.advantages, epsilon)


# %% [markdown]
r"""
**Predict.** The cautious goat makes one long update on one batch. With the bug, its ratios are always exactly 1. What happens to its policy?

? It does not move :: No. The ratio's value is 1, but its gradient is not 0, because only the denominator is detached.
? It moves as it does with the right ratios :: Only at first. A ratio of 1 is never clipped, so nothing tells it to stop.
? It moves much too far :: Yes. The gradient is still there, and the clip never acts.
"""

# %% tags=["varies", "drawing"]
# Climbs both objectives with cliff.update_in_fog, and draws their paths.
objectives = {"old recomputed": recomputed, "clip, old stored": ppo.Clip(epsilon)}
one_update = {name: cliff.update_in_fog(each, SEED) for name, each in objectives.items()}
climbed = {name: torch.vmap(exact_return)(path) for name, path in one_update.items()}
recomputed_way, stored_way = climbed.values()
show(
    maps.fog_landscape(exact_return, one_update, title="One update, from the white dot"),
    plots.lines(
        range(len(stored_way)), climbed, xlabel="optimiser steps taken", ylabel="exact return"
    ),
    description="The policy's path and its exact return during one update, with recomputed and "
    "with stored old log-probabilities.",
)

# %% tags=["claim"]
# Claim: the bug is the plain policy gradient. It ends in the sea, while the clip gains.
plain = cliff.update_in_fog(ppo.PolicyGradient(), SEED)
assert torch.allclose(one_update["old recomputed"], plain, atol=1e-3)
assert recomputed_way[-1] < 0 and stored_way[-1] > stored_way[0] + 0.5

# %% [markdown]
r"""
::: result
Both set off in the same direction, since at ratio 1 the surrogate's gradient is the policy gradient. With the stored numbers, the clip soon stops, at a better policy. But a ratio that never leaves 1 is never clipped, so the bug carries on, over the ridge and into the sea.
:::

Worse, a program with this bug compares the policy with itself. It logs a KL of 0 and no clipped samples, and looks wonderfully stable. So we give the first-ratio test a second half: the ratios must be 1 before the first step, **and must not all be 1 after it**.

## 6. What if the weights are not shared?

So far, sharing looks like a mere convenience. To see what it buys, we take it away. Call the model that acts the **collector**, and the one that is trained the **learner**. Large systems run them on different machines, and the learner does not wait while its weights travel to the collector and the data travel back. So each batch comes from weights that are some updates old. That number of updates is the **lag**, $L$. Shared weights have a lag of 0. Any other lag fails the first-ratio test, since the learner has moved on by the time that the batch arrives.

Here is PPO with a steady lag, for the goat in fog. It has neither of the bugs above: the ratio's denominator is the probability with which the collector really acted. We give the goat a perfect critic, which supplies the exact advantages of the collector's policy, so that nothing but the lag can go wrong. A `HerdInFog` lets us train many independent goats at once, one in each row of a tensor.
"""

# %%
herd, goats, updates, rate = HerdInFog(cliff), 32, 200, 0.2
clipped = partial(ppo.clipped_surrogate, epsilon=epsilon)


def train_with_lag(lag, objective=clipped, fresh=False):
    """The learner's probabilities at the start and after each update, [goats, updates + 1, 3]."""
    torch.manual_seed(SEED)
    logits = torch.tensor(CAUTIOUS).log().repeat(goats, 1).requires_grad_()
    optimizer = torch.optim.SGD([logits], lr=rate, maximize=True)
    past = [logits.detach().softmax(-1)]
    for update in range(updates):
        collector = past[max(update - lag, 0)]  # the learner as it was `lag` updates ago
        critic = past[-1] if fresh else collector  # the policy whose advantages are used
        actions, advantages = herd.walk(collector, walks=16, critic=critic)
        old_log_prob = collector.log().gather(1, actions)
        for _epoch in range(8):
            log_prob = logits.log_softmax(-1).gather(1, actions)
            optimizer.zero_grad()
            # The objective averages over the goats too. Multiplying undoes that.
            (goats * objective(log_prob, old_log_prob, advantages)).backward()
            optimizer.step()
        past.append(logits.detach().softmax(-1))
    return torch.stack(past, dim=1)


# %% tags=["drawing"]
# Defines draw_lags, which draws the learning curves, and the return against the lag.
def draw_lags(paths):
    returns = {lag: herd.returns(path) for lag, path in paths.items()}
    drawn = {f"lag {lag}": returns[lag].median(0).values for lag in (min(paths), *list(paths)[-2:])}
    moments = {
        f"after {counted(n, 'update')}": torch.stack([each[:, n] for each in returns.values()], 1)
        for n in (updates // 5, updates)
    }
    show(
        plots.lines(
            range(updates + 1),
            drawn,
            xlabel="updates",
            ylabel="the learner's exact return",
            title=f"Learning (median of {counted(goats, 'goat')})",
        ),
        plots.lines(
            [float(lag) for lag in paths],
            moments,
            among=drawn,
            xlabel="lag",
            xticks=list(paths),
            ylabel="the learner's exact return",
            title="Return against lag (IQM, 95% band)",
        ),
        description="Learning curves for some of the lags, and the return at two moments of the "
        "run for all of them.",
    )


# %% [markdown]
r"""
**Predict.** Every goat gets the same number of walks and updates. How does a goat with a lag of 8 compare with one that shares its weights?

? It learns as fast, since the ratio corrects for the lag :: No. The ratio corrects for which actions were taken, but it also decides where the clip stops.
? It learns several times more slowly :: Yes. It gets there in the end, but it needs several times as many updates.
? It ends up in the sea :: No. The clip keeps it safe, at a price.
"""

# %% tags=["varies"]
lags = 0, 2, 4, 8, 16

paths = {lag: train_with_lag(lag) for lag in lags}
draw_lags(paths)


# %% tags=["claim"]
# Claim: each longer lag is slower, and none collapses. In the end the short ones have caught up.
def mean_return(path):
    return ppo.iqm(herd.returns(path).mean(1))


for shorter, longer in zip(lags, lags[1:]):
    assert mean_return(paths[shorter]).beats(mean_return(paths[longer]))
early, final = ({k: ppo.iqm(herd.returns(paths[k][:, n])) for k in lags} for n in (40, updates))
assert early[0].beats(early[4]) and early[4].beats(early[16])
assert all(final[lag].low > 7.4 and final[lag].high < 7.9 for lag in (0, 2, 4, 8))
assert final[16].low > 7

# %% [markdown]
r"""
::: result
Lag does not break the goat. It slows it down, and the longer the lag, the slower it learns. The best return in fog is just under 8, and the goats without a lag get near it early. After 200 updates, the goats with lags of up to 8 have caught up, and those with a lag of 16 are still climbing.
:::

Why is it slower? The widget follows the first goat. The collector walks the learner's own path, $L$ updates behind. The black outline around the collector holds the policies whose three ratios all lie between $1 - \epsilon$ and $1 + \epsilon$. That is the clip range for the next batch.
"""


# %% tags=["widget", "drawing"]
# Draws the learner, the collector and the clip range, under sliders for the lag and the update.
def draw_leash(lag, update):
    learner = paths[lag][0, : update + 1]
    collector = learner[(torch.arange(update + 1) - lag).clamp(min=0)]
    both = {"learner": learner, "collector": collector}

    def landscape(axes):
        zoom = {"xlim": (0.05, 0.55), "ylim": (0, 0.62), "title": "Their paths"}
        maps.fog_landscape(herd.returns, both, levels=range(-4, 9), **zoom)(axes)
        factors = torch.linspace(1 - 1.1 * epsilon, 1 + 1.1 * epsilon, 81)
        inland, seaward = torch.meshgrid(*(collector[-1, ::2, None] * factors), indexing="ij")
        ratios = torch.stack([inland, 1 - inland - seaward, seaward], -1) / collector[-1]
        axes.contour(seaward, inland, (ratios - 1).abs().amax(-1), [epsilon], colors="black")

    return landscape, plots.lines(
        range(update + 1),
        {name: path[:, 0] for name, path in both.items()},
        xlabel="updates",
        ylabel="probability of “inland”",
        ylim=(0, 0.62),
        title="The action that they must give up",
    )


explore(
    draw_leash,
    "The learner's and the collector's paths over the exact returns, with the clip range around "
    "the collector in black, and their probabilities of walking inland.",
    height=3.9,
    lag=slider("lag", lags, start=8),
    update=slider("updates made", range(1, min(updates, 60) + 1), start=15),
)

# %% [markdown]
r"""
With a lag of 8, move the second slider forwards. The learner jumps to the lower edge of the outline, and then jitters about there until the collector moves. That makes the staircase on the right. **The clip is a leash, and it is tied to the policy that acted.** Now set the lag to 0. The leash is then tied afresh, before every update, to wherever the learner stands.

We can estimate what the waiting costs. Let $p_k$ be the learner's probability of "inland" after $k$ updates. This probability has to fall. The next update uses a batch that was collected with $p_{k-L}$, so the ratio is $p_{k+1} / p_{k-L}$, and the clip gives no reward for pushing it below $1 - \epsilon$. The clip is not a hard limit, as lesson 05 showed, but we can expect that at best

$$
p_{k+1} \approx (1 - \epsilon) \, p_{k-L} .
$$

So each batch allows the probability to shrink by one factor of $1 - \epsilon$, counted from the policy that collected it. Call that one **allowance**. With shared weights, $L = 0$, and every update gets a new one. But from update $k - L$ to update $k + 1$ is $L + 1$ updates. So **with a lag of $L$, it takes $L + 1$ updates to use one allowance**. To shrink the probability to a tenth takes $n$ allowances, where $(1 - \epsilon)^n = 0.1$. For $\epsilon = 0.2$ that is about 10 allowances, and so about $10 \, (L + 1)$ updates. Let us count.
"""

# %% tags=["varies"]
allowances = math.log(0.1) / math.log(1 - epsilon)
needed = {}
print("Updates until “inland” has a tenth of its first probability")
for lag, path in paths.items():
    below = (path[:, :, 0].median(0).values < 0.1 * CAUTIOUS[0]).tolist()
    needed[lag] = below.index(True) if any(below) else f"over {updates}"
    print(f"lag {lag:2}: estimated {allowances * (lag + 1):3.0f}, counted {needed[lag]}")

# %% tags=["claim"]
# Claim: the estimate is close for long lags, and too low without a lag.
assert all(0.85 < needed[lag] / (allowances * (lag + 1)) < 1.25 for lag in (4, 8, 16))
assert allowances < needed[0] < needed[8] / 3

# %% [markdown]
r"""
The estimate is a best case, since eight small steps do not always use up an allowance. So the goats need a few more updates than it says. For the long lags, that is a small share of the whole.

There is another suspect, though. The advantages are out of date too, since they belong to the collector's policy. To test that, we give a lagging goat a **fresh critic**, which supplies the advantages of the learner's policy. And if the leash is the trouble, why not cut it? We try the unclipped surrogate too, with and without the lag.

**Predict.** Which of the two changes cures the lag?

? The fresh critic :: No. The learner is still on the same leash, and its return hardly changes.
? Removing the clip :: No. The learner is free, but it steers by old news, and swings from one side of the ridge to the other.
? Neither :: Right. The fresh critic changes almost nothing here, and removing the clip makes things far worse.
"""

# %% tags=["varies", "drawing"]
# Calls train_with_lag for the three new arms, and draws them beside two of the earlier ones.
short, long = lags[0], lags[-2]
cures = {
    f"clip, lag {short}": paths[short],
    f"clip, lag {long}": paths[long],
    f"clip, lag {long}, fresh critic": train_with_lag(long, fresh=True),
    f"unclipped, lag {short}": train_with_lag(short, ppo.unclipped_surrogate),
    f"unclipped, lag {long}": train_with_lag(long, ppo.unclipped_surrogate),
}
opening = min(updates, 40)
show(
    maps.fog_landscape(
        herd.returns,
        {name: cures[name][0, : opening + 1] for name in list(cures)[:0:-3]},
        title=f"The first goat's first {counted(opening, 'update')}",
    ),
    plots.scores(
        {name: herd.returns(path).mean(1) for name, path in cures.items()},
        xlabel="mean exact return over the run",
        title="All goats (a dot is one)",
    ),
    description="The paths of a lagging learner with and without the clip, and each arm's mean "
    "return over the whole run.",
)

# %% tags=["claim"]
# Claim: a fresh critic changes almost nothing. Without the clip, lag is ruinous.
shared, lagged, with_fresh, free, free_lagged = map(mean_return, cures.values())
assert max(with_fresh.high - lagged.low, lagged.high - with_fresh.low) < 0.15
assert shared.beats(with_fresh) and lagged.beats(free_lagged) and free.beats(free_lagged)
assert free_lagged.high < exact_return(torch.tensor(CAUTIOUS)) < free.low

# %% [markdown]
r"""
::: result
Neither helps. The fresh critic makes almost no difference, so on this cliff the old advantages are not what slows the goat. Without the clip, a goat that shares its weights still gains something over its starting return of 3.4. But the lagging goat does worse than if it had never trained. Batch after batch tells it that the cautious goat should go seaward, long after it has done so, and it overshoots into the sea. Eight updates later, the batches start to report the falls, and it overshoots the other way.
:::

You may know this from a shower whose water responds late. Either you turn the tap slowly, or you are scalded and frozen in turn. The clip chooses "slowly". **Shared weights remove the delay, so that every update gets data about the policy that it is changing, and a whole allowance of its own.**

**Now change this and see.** We gave the goat a bold learning rate, so that the clip matters. Set `rate` to 0.02, and run this section again. A lag of 8 now costs the clipped goat very little, because the policy hardly changes in 8 updates. But that is no cure, since the goat without a lag has become just as slow. What counts is how far the policy moves during the lag.

Systems that train large language models often cannot share, and try to tie the leash to the learner instead. [Lesson 16](16_actor_and_learner.ipynb) finds out when that works.

## 7. Can a lag ever help?

The goat has three logits and a perfect critic. Let us try real networks, on CartPole, with settings that we picked because they hold a surprise. Here is the loop of `ppo.train`, with a collector of its own that your function syncs every few updates. So its lag is not steady: with a sync every 4 updates, it goes 0, 1, 2, 3, and starts again. Only the actor lags: the collector uses the learner's critic, which is therefore always fresh.
"""

# %%
cartpole = replace(config, epochs=4, learning_rate=0.003, total_steps=32_000)
sync_every, fresh_critic = 4, True
shared_seeds, collector_seeds = 32, 12  # this loop trains one seed at a time, so it gets fewer


def train_with_collector(seed):
    history = []
    with ppo.seeded(seed), ppo.Envs("CartPole-v1", cartpole.num_envs, seed) as envs:
        learner = ppo.Policy(envs.observation_space, envs.action_space, cartpole)
        optimizers = ppo.make_optimizers(learner, cartpole)
        collector = copy.deepcopy(learner)
        if fresh_critic:
            collector.critic = learner.critic
        while envs.steps < cartpole.total_steps:
            if len(history) % sync_every == 0:
                my_sync(collector, learner)
            rollout = ppo.collect(envs, collector, cartpole.horizon)  # the copy acts
            batch = ppo.make_batch(rollout, cartpole)
            ppo.update(learner, optimizers, batch, ppo.Clip(epsilon), cartpole)
            history.append({"steps": envs.steps, "episode_return": rollout.episode_return})
    return ppo.Run.from_rows(ppo.Agent(learner, cartpole.reward_scale), history)


# %% [markdown]
r"""
We call this arm "synced every 4", and compare it with shared weights. We also add a **control**, an arm that has one suspected effect of the lag and none of the others. The leash holds back only the actor, so the lagging arm's critic gets four updates of training for each allowance that its actor uses. The control imitates that with no lag: it shares its weights, and its critic has four times the learning rate.
"""

# %%
quick = replace(cartpole, critic_learning_rate=sync_every * cartpole.learning_rate)
arms = {"shared": (ppo.Clip(epsilon), cartpole), "shared, quick critic": (ppo.Clip(epsilon), quick)}

# %% [markdown]
r"""
**Predict.** Which arm ends with the lowest return? Training them takes about half a minute.

? The collector that lags :: That is what the cliff suggests, and it does start slowest. But it ends well ahead of plain sharing.
? Shared weights :: Yes, surprisingly. It starts fast, and then stalls.
? Shared weights, with the quick critic :: No. It starts as fast as plain sharing, and goes on improving.
"""

# %% tags=["varies", "drawing"]
# Trains the shared arms with ppo.compare and the third with train_with_collector, and draws.
my_sync = use("sync_old_policy")

late, scoring = f"synced every {sync_every}", {"seed": SEED, "episodes": 10}
sharing = ppo.compare("CartPole-v1", arms, cartpole, shared_seeds, stacked=True, **scoring)
lagging = ppo.compare_trainers(
    "CartPole-v1", {late: train_with_collector}, collector_seeds, **scoring
)
together = ppo.Comparison(sharing.runs | lagging.runs, sharing.scores | lagging.scores, seeds=[])
show(
    plots.curves(together, title="While training"),
    plots.scores(together.scores, title="At the end (a dot is a seed)"),
    description="Returns on CartPole, with their IQM and its 95% interval: "
    f"{counted(shared_seeds, 'seed')} for each shared arm, and {collector_seeds} for the collector.",
)

# %% tags=["claim"]
# Claim: the lag starts slower and ends higher. A quick critic ends high without the slow start.
usual, with_quick, collected = together.summary().values()
assert collected.beats(usual) and with_quick.beats(usual)
assert with_quick.iqm - usual.iqm > 0.6 * (collected.iqm - usual.iqm)
# The collector is given a start of 4 updates, since its curve is that of an older learner.
behind = ppo.iqm(together.curves(late)[1][:, 10 + sync_every])
assert all(ppo.iqm(together.curves(name)[1][:, 10]).beats(behind) for name in arms)

# %% [markdown]
r"""
::: result
Plain sharing comes last. It starts fast, and then stalls at about half of the best return. The lagging collector starts slowly, as the cliff taught us to expect, and yet the right panel shows that it ends far higher.

The control explains the surprise. With shared weights and a quicker critic, we get both the fast start and the high finish. So the lag itself was no gain. With these settings **the critic is too slow for its actor**, and the lag helped by making the actor wait for it.
:::

(The collector's curve ends below its final score. The curve shows the older weights that acted, and the score is the learner's.)

If that explanation is right, two more things should follow, and you can test both. Slowing the actor in another way should help too: add `"shared, narrow clip": (ppo.Clip(0.05), cartpole)` to `arms`, and it also beats plain sharing. And the lag's gain should vanish if the critic is held back as well: set `fresh_critic = False`, and it does.

Here is the learner from the collector's median run.
"""

# %% tags=["varies"]
name = f"synced every {sync_every}"
median = together.scores[name].argsort()[collector_seeds // 2]
watch("CartPole-v1", together.runs[name][median].agent, SEED)

# %% [markdown]
r"""
## 8. What this is not

Reinforcement learning has other pairs of networks, and other kinds of sharing. They are easy to confuse with ours.

| | How many sets of weights | What it is for |
|---|---|---|
| Act model and train model | one | inputs of different shapes |
| `pi` and `old_pi` | two, made equal before every update | the ratio's denominator |
| DQN's target network | two, the second thousands of steps behind | a regression target that holds still |
| A trunk shared by actor and critic | one for the early layers, two after them | learning features once for both |

DQN is an algorithm that learns action values from its own earlier predictions, and its second network lags *on purpose*. DQN is **off-policy**: it can learn from any policy's data, and keeps old experience in a large *replay buffer*. PPO is **on-policy**: it is built for data from its current policy, which it reuses briefly and then discards.

A **trunk** is a stack of early layers that feeds two output layers, one for the logits and one for the value. Should actor and critic share one? It can help when features are costly to learn, as from pixels. But then the critic's loss changes the trunk, and so moves the policy too, and the clip cannot stop that. You also have to tune the weight of one loss against the other. Our package keeps the two networks apart.

**Question 1.** PPO has an importance ratio. Could you make it more efficient by adding a replay buffer that holds the last 50 batches?

<details><summary>Answer</summary>

Not by just adding it. A batch from 50 updates ago has a lag of 50, and its clip range is centred on the policy of that time. Samples whose ratios have left that range in the direction that their advantage wants give no gradient. Those that have left it on the other side pull the policy back towards the old one. The ratio also corrects only for the actions: the states and the advantages still belong to a policy that is long gone. Methods that do use old data add corrections for it.

</details>

**Question 2.** A friend computes the old log-probabilities *once*, after the rollout and before the first optimiser step, by running the live network over the batch. Is that the bug of section 5?

<details><summary>Answer</summary>

No. The weights have not changed since acting, so the numbers are the same, and they then stay fixed for the update. It is correct, provided that the network really is the same function as when it acted. But the first ratio is now 1 by construction, so the test can no longer tell you when that is false: with a lagging collector, for example, or a normaliser that has moved.

</details>

**Question 3.** You put a dropout layer in the policy, and leave it switched on. There is still one set of weights. Is the first ratio 1?

<details><summary>Answer</summary>

No. Dropout draws a new random mask on every call, so the function that trains is not the function that acted. Sharing weights is a means. What PPO needs is the same *function*.

</details>

## What to remember

- `act_model` and `train_model` are one set of weights behind inputs of two shapes. A graph that was unrolled by hand needed both. PyTorch needs one module.
- Old and new are the same network at different times. The old policy is stored numbers, or else a frozen network that never acts.
- Ratios must be 1 before an update's first step, and must not stay 1 after it.
- The clip is tied to the policy that acted. With a lag of $L$, about $L + 1$ updates have to get by on one allowance. Without the clip, a lagging learner overshoots.
- Sharing weights makes the lag 0, with no sync that could be forgotten. If a lag improves your PPO, suspect that the critic cannot keep up.

## Challenge: `what_to_send`

*Extra, unless your teacher sets it. About 20 minutes.*

Suppose that you cannot share. Whatever you send to the collector arrives `lag` updates later, and you may change neither that nor the learner. But nobody said that you must send the learner's current weights. Choose what to send, so that the lagging goat learns faster.

Before every update, your function gets `history`, the learner's log-probabilities of the three actions from the start until now, with shape `[updates so far + 1, 3]`. It returns three logits. The collector will act with them `lag` updates later, and its probabilities will be the ratio's denominator.

The judge trains 8 goats for 60 updates with a lag of 8, much as in section 6, and averages the *learner's* exact return over the last 10 updates. Sending `history[-1]` gets about 6.6, and you need 7. It then repeats this on a wider coast, where you need 19. There the goat starts with a bad habit, and the three actions come in another order. So it will not do to memorise a policy, or to send a bolder copy of the current one.

<details><summary>Hint 1</summary>

How do you throw a ball to someone who is running?

</details>
<details><summary>Hint 2</summary>

The learner moves in jumps and then waits, so its last update says little about where it is heading. Look further back. Early in the run, `history` is short.

</details>
"""


# %% tags=["challenge"]
def what_to_send(history, lag):
    """history: [updates so far + 1, 3] log-probabilities, lag: an integer -> logits [3]."""
    ### BEGIN SOLUTION
    # Guess that the learner will move as far again as it did with its last allowance.
    earlier = history[max(len(history) - lag - 2, 0)]
    return history[-1] + (history[-1] - earlier)
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("what_to_send")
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
tally("06")

# %% [markdown]
r"""
**Next:** [07 · When to update](07_when_to_update.ipynb) asks how much data an update needs, and has you write the loop yourself.

## Further reading

- OpenAI Baselines: [`ppo2/model.py`](https://github.com/openai/baselines/blob/master/baselines/ppo2/model.py) builds the two models, [`a2c/utils.py`](https://github.com/openai/baselines/blob/master/baselines/a2c/utils.py) unrolls the LSTM, and [`ppo1/pposgd_simple.py`](https://github.com/openai/baselines/blob/master/baselines/ppo1/pposgd_simple.py) keeps the frozen copy. A reader [asks our opening question](https://github.com/openai/baselines/issues/473) there, and is told about the input sizes. The part about the LSTM is our reading of the code.
- Huang and others, [The 37 Implementation Details of Proximal Policy Optimization](https://iclr-blog-track.github.io/2022/03/25/ppo-implementation-details/), lists the first-ratio test among its debugging techniques.
- Hilton and others, [Batch size-invariance for policy optimization](https://arxiv.org/abs/2110.00641), tolerates more lag by separating the policy that acted from the policy that the clip is centred on.
- OpenAI, [Dota 2 with Large Scale Deep Reinforcement Learning](https://arxiv.org/abs/1912.06680), calls the lag *staleness*, and finds that it slows a very large PPO system too.
- Cobbe and others, [Phasic Policy Gradient](https://arxiv.org/abs/2009.04416), on whether actor and critic should share layers.
- Mnih and others, [Human-level control through deep reinforcement learning](https://www.nature.com/articles/nature14236), for DQN and its target network.
"""
