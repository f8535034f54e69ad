# %% [markdown]
r"""
# 06 · One network or two? Why act and train models share weights

OpenAI Baselines is a library of reference implementations (no relation to lesson 02's baselines). Much later work was built on its PPO, called `ppo2`. Almost the first thing that `ppo2` does is build the policy twice. In outline:

```python
act_model = policy(batch=N, steps=1)  # chooses the actions: one step of N environments
train_model = policy(batch=M, steps=T)  # for the loss: M samples, in runs of T
```

You know that PPO's ratio compares two policies, an old one and a new one. Here are two models. The conclusion seems obvious: `act_model` must be $\pi_{\text{old}}$, and `train_model` must be $\pi_\theta$. But then you look for the line that copies one into the other, and there is none. And then you notice that they were built to *share all their variables*. If they are the same network, how can the ratio ever be anything but 1?

The obvious conclusion is wrong, and finding out why settles the last open question about PPO: where does the old policy live?

**After this lesson you can**

- show that the two models are one set of weights, and say why they were built twice;
- explain how a network can differ from itself;
- keep the old policy in either of two correct ways, and recognise two wrong ones;
- say what is lost when a separate copy collects the data.

*About 75 minutes. Builds on lessons 03 to 05.*
"""

# %% tags=["setup"]
import copy
from dataclasses import replace
from functools import partial

import torch
from torch import nn

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, check, counted, diagrams, explore, plots
from ppo_lite.course import prepare, show, slider, tally, use
from ppo_lite.course.networks import NormalizedActor

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. One set of weights, several views

The word "model" hides two things: a set of **parameters**, and a **computation** that reads them. PPO runs its network on inputs of two shapes. To act, it feeds in $N$ observations, one from each environment. To train, it feeds in a minibatch of $M$. Some projects add a third shape, a single observation, to evaluate the agent on one environment. Let us call a computation for one input shape a **view**.
"""

# %%
diagrams.shared_weights()

# %% [markdown]
r"""
We can build this arrangement in PyTorch. A `View` has its own layers, and accepts one batch size only. Three of them start as three unrelated networks.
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

*Difficulty ●●○ · about 7 minutes*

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

*Difficulty ●●○ · about 8 minutes*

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
We give your function one sequence of 16 steps in two ways. Training hands it all the steps in one call. Acting calls it once for each step, and we try that with and without carrying the memory from one call to the next.
"""

# %%
length, num_envs, hidden = 16, 3, 8  # T, N, and the size of the memory

torch.manual_seed(SEED)
cell, sequence = nn.LSTMCell(4, hidden), torch.randn(length, num_envs, 4)
blank = torch.zeros(num_envs, hidden), torch.zeros(num_envs, hidden)


def step_by_step(carry):
    """The "act model": one call for each step."""
    state, outputs = blank, []
    for x in sequence:
        output, state = my_unroll(cell, x[None], state if carry else blank)
        outputs.append(output)
    return torch.cat(outputs)


# %% [markdown]
r"""
**Predict.** When will the calls of one step each give the same outputs as the one long call?

? Only when the memory is carried :: Yes. The long call does nothing more than hand the memory from each step to the next.
? In both cases, since the weights are the same :: No. An output depends on the memory as well as on the weights, and a blank memory has lost the earlier steps.
? Never, since the long call sees the whole sequence :: No. The long call also goes one step at a time, and no output depends on a later input.
"""

# %%
my_unroll = use("unroll")

trained, _ = my_unroll(cell, sequence, blank)  # the "train model"
agree = [torch.allclose(step_by_step(carry), trained, atol=1e-6) for carry in (True, False)]
print("Stepping agrees with unrolling, with the memory carried:", agree[0])
print("With a blank memory at every step:", agree[1])

# %% tags=["claim"]
# Claim: stepping equals unrolling, provided that the memory is carried.
assert agree == [True, False]

# %% [markdown]
r"""
::: result
Stepping agrees with unrolling as long as the memory is carried from call to call, and not otherwise. So one module can serve both purposes.
:::

Our package has a single `Policy` object, which `collect` and `update` both call. **The split into an act model and a train model is about input shapes. It has nothing to do with old and new.**

## 3. How a network differs from itself

That makes the puzzle sharper. With one set of weights, what is in the ratio's denominator? `ppo2` raises the same question about the critic: its loss uses both `vpred`, the value prediction, and `OLDVPRED`, the old value prediction, and there is just one critic. (It clips the change in value around `OLDVPRED`, much as it clips the ratio around 1. Our package does not, unless asked. Lesson 08 tries it.)

Look at what the surrogate needs from the old policy: the single number $\pi_{\text{old}}(a_t \mid s_t)$, for each sample in the batch. The network computed that number when it chose the action. So write it down then. `OLDVPRED`, and `OLDNEGLOGPAC` (the old negative log-probability of the action), are not networks. They are inputs, through which the stored numbers are fed back.
"""

# %%
diagrams.timeline()

# %% [markdown]
r"""
Old and new are **the same network at different times**. The stored numbers are a photograph, and the network walks on.

We can watch this happen. First we need a policy that is partly trained already. The two settings in this cell serve the rest of the lesson.
"""

# %% tags=["varies"]
config = SHORT_RUN  # lesson 03's settings: 8 epochs of 2 minibatches, learning rate 0.01
epsilon = 0.2

brief = replace(config, total_steps=3000)
started = ppo.train("CartPole-v1", ppo.Clip(epsilon), brief, SEED, progress_bar=False)

# %% [markdown]
r"""
Now we collect a batch, and update on it once. An objective is called before every optimiser step, so we give it a side job: to record what the live network now says about the whole batch. `ppo.Minibatch(policy, batch)` puts its current outputs beside the stored ones.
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
Slide to step 0: every ratio is 1, and `vpred` is `OLDVPRED`. One step later they have parted.
:::

After the update we collected one more batch, with the new weights. The next cell looks at the ratios on both batches.
"""

# %%
with torch.no_grad():
    for name, data in (("this batch", batch), ("the next batch", next_batch)):
        all_one = (ppo.Minibatch(policy, data).ratio - 1).abs().max() < 1e-5
        print(f"After the update, all ratios on {name} are 1: {bool(all_one)}")

# %% [markdown]
r"""
On the next batch the ratios are 1, since the updated weights took a new photograph. The paper's algorithm ends each iteration with $\theta_{\text{old}} \leftarrow \theta$. In this design no code carries out that line. It happens by acting.

That gives you the most useful test there is for a PPO implementation: **before the first optimiser step of an update, every ratio must be 1**, up to rounding. If not, either the function that trains or the data that it is given differs from what acted. Our package records the largest deviation as `run.history["first_ratio_error"]`.

## 4. Two correct ways to keep the old policy

Storing the outputs is one way. The other is to store the *weights*, and Baselines has that too. Its earlier `ppo1` really does keep a second network. Before each update it copies the live network `pi` into a frozen one, which we will call `old_pi`, and asks that for the denominator.
"""

# %%
diagrams.two_ways()

# %% [markdown]
r"""
Even here, the second network is not an "act model". The live network does the acting, and `old_pi` only gives the old probabilities.

The copy has to be complete. A network's output can depend on more than its parameters. Many policies standardise their observations with a running mean and deviation. No optimiser trains those, so PyTorch keeps them as **buffers**, and `.parameters()` does not list them.

### Exercise 3: `sync_old_policy`

*Difficulty ●●○ · about 7 minutes*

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

*Difficulty ●●○ · about 6 minutes*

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
Now a direct test, with an actor that standardises its observations (its **normaliser** is two buffers), and the observations of our batch. The actor acts, and we store its log-probabilities. Then we make three versions of `old_pi`: yours, one that missed the buffers, and an *alias* whose tensors are those of `pi`.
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
We take 20 steps on the clipped surrogate, with made-up advantages that favour pushing the way the pole leans. At each step we compute the gradient from the stored log-probabilities, and measure how far the gradient from each `old_pi` is from it.
"""

# %%
optimizer_steps = 20


def gradient(pi, log_ratio, advantages):
    """The clipped surrogate's gradient, as one vector. It needs only the difference of the logs."""
    objective = ppo.clipped_surrogate(log_ratio, torch.zeros_like(log_ratio), advantages, epsilon)
    pi.zero_grad()
    objective.backward()
    return torch.cat([parameter.grad.flatten() for parameter in pi.parameters()])


def compare_gradients(pi, actions, stored):
    """For each old_pi: its gradient's distance at every step, and its first ratios' error."""
    advantages = torch.where(actions == (batch.obs[:, 2] > 0), 1.0, -1.0)
    optimizer = torch.optim.Adam(pi.parameters(), lr=0.01, maximize=True)
    versions = versions_of_old_pi(pi)
    gaps, first_ratio_error = {name: [] for name in versions}, {}
    for step in range(optimizer_steps):
        from_copy = {}
        for name, old_pi in versions.items():
            ratio = my_ratio(pi, old_pi, batch.obs, actions)
            from_copy[name] = gradient(pi, ratio.log(), advantages)
            if step == 0:
                first_ratio_error[name] = (ratio - 1).abs().max().item()
        log_prob = torch.distributions.Categorical(logits=pi(batch.obs)).log_prob(actions)
        from_stored = gradient(pi, log_prob - stored, advantages)
        optimizer.step()  # along the last gradient computed, which is the right one
        for name in versions:
            gaps[name].append((from_copy[name] - from_stored).norm().item())
    return gaps, first_ratio_error


# %% tags=["drawing"]
# Defines draw_gaps, which draws each version's distance and prints its first ratios' error.
def draw_gaps(gaps, first_ratio_error):
    for name, error in first_ratio_error.items():
        print(f"{name:15} first ratios differ from 1 by up to {error:.3f}")
    show(
        plots.lines(
            range(optimizer_steps),
            gaps,
            xlabel="optimiser steps taken",
            ylabel="distance from the\nright gradient",
        ),
        description="For each version of old_pi: the distance from the right gradient, over "
        f"{counted(optimizer_steps, 'step')}.",
        height=2.9,
    )


# %% [markdown]
r"""
**Predict.** Which of the two faulty versions would the first-ratio test catch?

? Both :: No. The alias always computes just what the live network does, so its first ratios are a perfect 1.
? Only the one that missed the buffers :: Yes. It is a different function from the start, while the alias goes wrong only after the weights have moved.
? Only the alias :: No. The alias starts with perfect ratios, and the copy without the buffers does not, because it scales its inputs differently.
"""

# %% tags=["varies"]
my_sync = use("sync_old_policy")
my_ratio = use("ratio_from_frozen")

gaps, first_ratio_error = compare_gradients(*act_on_the_batch())
draw_gaps(gaps, first_ratio_error)

# %% tags=["claim"]
# Claim: a full sync gives the same gradients. The first ratio exposes missed buffers, not an alias.
assert max(gaps["synced"]) < 1e-5 and first_ratio_error["synced"] < 1e-5
assert gaps["buffers missed"][0] > 1e-3 and first_ratio_error["buffers missed"] > 0.05
assert gaps["alias"][0] < 1e-5 and first_ratio_error["alias"] < 1e-5 and max(gaps["alias"]) > 0.02

# %% [markdown]
r"""
::: result
The copy without buffers gives wrong ratios from the start, as the printed lines show, so the first-ratio test catches it, even though its first gradient is nearly right. The alias is more dangerous. It passes that test, and goes wrong only later.
:::

With a full sync, stored outputs and a frozen copy give the same gradient at every step. They are one algorithm, provided that nothing changes between acting and the sync. (In `ppo1` itself something does: the normaliser is updated in between.) The choice is a matter of cost:

| | Stored outputs (`ppo2`) | Frozen copy (`ppo1`) |
|---|---|---|
| Extra memory | one number per sample | a second set of weights |
| Extra work | none | a copy per update, and a forward pass per minibatch |
| Exact KL | only with all the logits, which our package stores | always at hand |
| Can go wrong by | storing something other than what acted | a sync that is partial, late or an alias |

For the small actors of this lesson, neither kind of memory is much more than a thousand numbers. For a language model, a second set of weights is billions.

## 5. The opposite bug: too much sharing

An alias is one way to lose the photograph. The commoner way looks like a tidy-up: "why store old log-probabilities, when I can recompute them from the network?" If that happens in every minibatch, the "old" log-probability is the current one, detached.
"""

# %%
bug_seeds = 8


def recomputed(mb):
    old_log_prob = mb.log_prob.detach()  # the bug: this should be mb.old_log_prob
    return ppo.clipped_surrogate(mb.log_prob, old_log_prob, mb.advantages, epsilon)


arms = {"clip": ppo.Clip(epsilon), "old recomputed": recomputed}


# %% tags=["drawing"]
# Defines draw_bug, which draws the return and the KL over training.
def draw_bug(result):
    show(
        plots.curves(result),
        plots.curves(result, "kl", yscale="log"),
        description="The return and the KL over training, with stored and with recomputed old "
        f"log-probabilities. Each line is the IQM of {counted(len(result.seeds), 'seed')}.",
    )


# %% [markdown]
r"""
**Predict.** The ratio is then always exactly 1. What happens to the policy?

? It stops moving :: No. The ratio's value is 1, but its gradient is not 0, because only the denominator is detached.
? It learns as well as before :: No. A ratio of 1 is never clipped, so nothing restrains the update, and the return ends far lower.
? It moves much too far :: Yes. The gradient is still there and the clip never acts, so the KL is enormous and the return collapses.
"""

# %% tags=["varies"]
bug = ppo.compare("CartPole-v1", arms, config, seeds=bug_seeds, seed=SEED)
draw_bug(bug)
bug

# %% tags=["claim"]
# Claim: the bug is the plain policy gradient. Its steps are far longer, and its return far lower.
mb = ppo.Minibatch(policy, batch)
weight = policy.actor[0].weight
(pinned,) = torch.autograd.grad(recomputed(mb), weight, retain_graph=True)
assert torch.allclose(pinned, torch.autograd.grad(ppo.PolicyGradient()(mb), weight)[0], atol=1e-6)
right, wrong = (ppo.iqm(bug.curves(name, "kl")[1][:, :5].mean(1)).iqm for name in arms)
assert wrong > 10 * right
assert bug.summary()["old recomputed"].iqm < 0.6 * bug.summary()["clip"].iqm

# %% [markdown]
r"""
::: result
The policy does not stop moving: as lesson 03 showed, at ratio 1 the gradient is the policy gradient. But a ratio that never leaves 1 is never clipped. What remains is eight epochs of plain policy gradient with no restraint, and the KL is enormous. The return may rise faster at first. Then it collapses, and ends far below the clip's.
:::

The curves and the table can differ. An episode counts in a curve only when it ends, so a good run's curve lags behind, or stops early. The table scores the final policy on fresh episodes.

Our package measures the KL against the numbers stored when acting. A program with this bug would log a KL of 0 and a clip fraction of 0, and look wonderfully stable.

So the first-ratio test has two halves: the ratios must be 1 before the first step, **and must not be 1 after it**.

## 6. What sharing buys

If old and new can live in one network, is sharing just a convenience? Let us take it away. We give the **collector**, which gathers the data, its own copy of the networks, as a system must when it acts on other machines. (Papers on such systems call it the "actor".) Every few iterations we sync that copy with the **learner**, which is trained. The stored log-probabilities are still those of the policy that really acted. The stored values come from the copy too, so the advantages and the critic's targets lag with it. To tell that effect apart, the last arm lets the collector use the learner's own critic.

This is the loop of `ppo.train`, written out, with a `collector` added. The updates are gentler than before, and the runs longer.
"""

# %%
steady = replace(config, epochs=4, learning_rate=0.003, total_steps=32_000)


def train_with_collector(seed, sync_every, fresh_critic=False):
    history = []
    with ppo.seeded(seed), ppo.Envs("CartPole-v1", steady.num_envs, seed) as envs:
        learner = ppo.Policy(envs.observation_space, envs.action_space, steady)
        optimizers = ppo.make_optimizers(learner, steady)
        collector = copy.deepcopy(learner)
        if fresh_critic:
            collector.critic = learner.critic
        while envs.steps < steady.total_steps:
            if len(history) % sync_every == 0:
                my_sync(collector, learner)  # any faithful copy will do
            rollout = ppo.collect(envs, collector, steady.horizon)  # the copy acts
            batch = ppo.make_batch(rollout, steady)
            first_ratios = ppo.Minibatch(learner, batch).ratio
            ppo.update(learner, optimizers, batch, ppo.Clip(epsilon), steady)  # the learner trains
            history.append(
                {
                    "steps": envs.steps,
                    "episode_return": rollout.episode_return,
                    "outside": ((first_ratios - 1).abs() > epsilon).float().mean().item(),
                }
            )
    return ppo.Run.from_rows(ppo.Agent(learner, steady.reward_scale), history)


# %% [markdown]
r"""
There is an arm for each interval between syncs, and one more for the longest interval with a fresh critic. Training them all takes about a minute.
"""

# %%
intervals, lag_seeds = (1, 4, 16), 16


def lagging_trainers():
    trainers = {f"every {k}": partial(train_with_collector, sync_every=k) for k in intervals}
    fresh = partial(train_with_collector, sync_every=max(intervals), fresh_critic=True)
    return trainers | {f"every {max(intervals)}, fresh critic": fresh}


# %% tags=["drawing"]
# Defines draw_lag, which draws how stale a new batch is, and each arm's final returns.
def outside_by_lag(result):
    """For the longest interval: [seeds, updates since the last sync], averaged over whole cycles."""
    shares = [run.history["outside"].tolist() for run in result.runs[f"every {max(intervals)}"]]
    updates = min(map(len, shares))
    cycle = min(max(intervals), updates)
    whole = torch.tensor([share[: updates - updates % cycle] for share in shares])
    return whole.reshape(len(shares), -1, cycle).mean(1)


def draw_lag(result):
    name, by_lag = f"every {max(intervals)}", outside_by_lag(result)
    show(
        plots.lines(
            range(by_lag.shape[1]),
            {name: by_lag},
            among=result.runs,
            xlabel="updates since the last sync",
            ylabel=f"share of ratios outside\n{1 - epsilon:g} to {1 + epsilon:g}",
            title=f"{name.capitalize()}: a new batch, before its first step",
        ),
        plots.scores(result.scores, title="The learner at the end (a dot is a seed)"),
        description="The share of first ratios outside the clip range against the lag, and the "
        "final return for each sync interval.",
    )


# %% [markdown]
r"""
**Predict.** Compared with a sync in every iteration, where does learning fall far behind?

? Already with a sync every 4 iterations :: No. The ratio corrects for data from a slightly different policy, and the agent still learns.
? Only with a sync every 16 :: Yes. A little lag is tolerated, but a long one leaves the collector's actor and critic far behind the learner's.
? Nowhere, since the ratio corrects for the lag :: No. The ratio does nothing about stale values, and many ratios arrive already outside the clip range.
"""

# %% tags=["varies"]
my_sync = use("sync_old_policy")

lag = ppo.compare_trainers("CartPole-v1", lagging_trainers(), seeds=lag_seeds, seed=SEED)
draw_lag(lag)
lag

# %% tags=["claim"]
# Claim: a little lag is tolerated, and a long one does real harm.
# A fresh critic undoes some of that harm.
final = {name: estimate.iqm for name, estimate in lag.summary().items()}
by_lag = outside_by_lag(lag)
assert (by_lag[:, 0] == 0).all() and by_lag[:, 2:].mean(0).min() > 0.1
assert final["every 4"] > 0.45 * final["every 1"]
assert final["every 16"] < 0.7 * min(final["every 1"], final["every 4"])
assert final["every 16, fresh critic"] > 1.3 * final["every 16"]

# %% [markdown]
r"""
::: result
A little lag is tolerated. With a sync every 4 iterations the agent still learns: the ratio is there to correct for data from a slightly different policy. A sync every 16 falls far behind, and a fresh critic wins back a good part of that loss.
:::

Lag can do harm in two ways. One is stale values: compare the last two arms, and you see how much a fresh critic wins back. The left panel shows a likely second. The clip range is centred on the policy that *acted*, so a new batch arrives with many ratios already outside it, and those that have moved the way their advantage wants have no gradient.

At the other end is a sync in every iteration. We set that run beside one of `ppo.train`, which shares its weights, from the same seed.

**Predict.** How alike are the two runs' final weights?

? Identical, bit for bit :: Yes. A fresh copy computes the same numbers as the learner, so it takes the same actions and gathers the same data.
? Similar, but not the same :: No. The runs have the same seed and the copy is exact, so nothing can make them part.
"""

# %% tags=["varies"]
shared = ppo.train("CartPole-v1", ppo.Clip(epsilon), steady, lag.seeds[0], progress_bar=False)
synced = lag.runs[f"every {min(intervals)}"][0]
weights = (run.agent.policy.parameters() for run in (shared, synced))
identical = all(map(torch.equal, *weights))
print(f"The arm 'every {min(intervals)}' ends with the very same weights as sharing:", identical)

# %% tags=["claim"]
# Claim: no lag is identical to sharing.
assert identical

# %% [markdown]
r"""
::: result
Synced every iteration, the separate collector gives the *identical* run, bit for bit. So sharing weights is a sync that costs nothing and cannot be forgotten.
:::

What sharing buys is **fresh data and fresh values, with no sync interval to choose**.

## 7. What this is not

Reinforcement learning has other pairs of networks, and other kinds of sharing. They are easy to confuse with ours.

| | How many sets of weights | What it is for |
|---|---|---|
| Act model and train model | one | inputs of different shapes |
| `pi` and `old_pi` | two, made equal before every update | the ratio's denominator |
| DQN's target network | two, the second thousands of steps behind | a regression target that holds still |
| A trunk shared by actor and critic | one for the early layers, two after them | learning features once for both |

DQN is an algorithm that learns $Q$ by bootstrapping from its own predictions, and its second network lags *on purpose*. Nothing in PPO calls for a lagging collector.

A **trunk** is a stack of early layers that feeds two output layers, or **heads**: one for the logits, and one for the value. It ties two *different functions* together, where our views were one function. It can help when features are costly to learn, as from pixels. Here is such a network, in which we train only the critic.
"""

# %%
critic_steps = 20


def ratios_after_training_the_critic():
    torch.manual_seed(SEED)
    trunk = nn.Sequential(nn.Linear(4, 32), nn.Tanh())
    actor, critic = nn.Sequential(trunk, nn.Linear(32, 2)), nn.Sequential(trunk, nn.Linear(32, 1))
    old_probs = actor(batch.obs).softmax(-1).detach()

    optimizer = torch.optim.Adam(critic.parameters(), lr=0.01)
    for _ in range(critic_steps):
        optimizer.zero_grad()
        ((critic(batch.obs)[:, 0] - batch.returns) ** 2).mean().backward()
        optimizer.step()
    return actor(batch.obs).softmax(-1).detach() / old_probs


# %% [markdown]
r"""
**Predict.** We take 20 steps on the critic's loss alone. Do the policy's ratios stay at 1?

? Yes, since the actor's loss is never used :: No. The critic's parameters include the trunk, and the actor reads the trunk too.
? No, they move :: That is right. The critic's steps change the trunk, and so they change what the actor's head is given.
"""

# %% tags=["varies"]
moved = ratios_after_training_the_critic()
print(f"With no step on the policy's loss, ratios run from {moved.min():.2f} to {moved.max():.2f}.")

# %% tags=["claim"]
# Claim: through a shared trunk, the critic's loss moves the policy.
assert (moved - 1).abs().max() > 0.01

# %% [markdown]
r"""
::: result
They do not. Through the trunk, the critic's loss moves the policy.
:::

A shared trunk brings one more number to tune: a weight for the critic's loss, which keeps it from overpowering the actor's. Our package keeps the two networks apart.

### Why PPO is called on-policy

An algorithm is **on-policy** if it must learn from data that its current policy gathered, and **off-policy** if it can learn from anybody's. DQN is off-policy, and keeps old experience in a large *replay buffer*. PPO reuses a batch, and has an importance ratio, so it can look off-policy too.

But recall lesson 03. The ratio corrects for the *actions* only. The states, and the advantages, still belong to the policy that acted, so the surrogate is right only near that policy. Every PPO update starts *at* that policy, stays near it, and then discards the data. It is on-policy, like A2C, which takes one step per batch, and like PPO's predecessor TRPO, which takes one step under a hard limit on the KL. It merely gets more out of each batch before letting go.

**Question 1.** Could you make PPO more efficient by adding a replay buffer that holds the last 50 batches?

<details><summary>Answer</summary>

Not by just adding it. Old batches are like those of section 6's lagging collector. Many of their ratios start outside the range, so those that have moved the way their advantage wants have no gradient, and the others pull the policy back towards what it used to be. Their states and advantages describe a policy that is long gone. If you "fix" the ratios by recomputing the old log-probabilities with the current network, you pretend that the current policy chose those actions, and the gradient is biased. Methods that do use old data add corrections for it.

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
- Old and new are the same network at different times. The old policy is stored numbers, or else a frozen copy that never acts.
- Ratios must be 1 before an update's first step, and must not stay 1 after it.
- Sharing keeps the data fresh. A lagging collector's values are stale, and part of its data arrives already clipped.
- PPO is on-policy: it reuses a batch briefly, near the policy that gathered it.

To see these parts in one place, read `ppo_lite/training.py` and follow its three calls. You have written every formula at their core. The rest comes in lessons 08 and 09.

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
- Hilton and others, [Batch size-invariance for policy optimization](https://arxiv.org/abs/2110.00641), tolerates more lag by separating the policy that acted from the policy that the clip is centred on.
- OpenAI, [Dota 2 with Large Scale Deep Reinforcement Learning](https://arxiv.org/abs/1912.06680), section 4.4, measures the cost of stale data in a very large PPO system.
- Cobbe and others, [Phasic Policy Gradient](https://arxiv.org/abs/2009.04416), on whether actor and critic should share layers.
- Mnih and others, [Human-level control through deep reinforcement learning](https://www.nature.com/articles/nature14236), for DQN and its target network.
"""
