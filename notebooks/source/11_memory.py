# %% [markdown]
r"""
# 11 · Memory

Since lesson 00 we have assumed that what the agent sees is all there is to know. Real agents are rarely so lucky. A photograph of a ball does not say which way it is flying, and a signpost is out of sight by the time you reach the fork. Such an agent has to remember. PPO's objective needs no change for that. Nearly all of its bookkeeping does.

**After this lesson you can**

- prove that a task needs memory, and say how an LSTM provides it;
- replay a rollout so that the first ratio is 1, across episode boundaries;
- say which memory a time-limit bootstrap needs;
- explain why minibatches hold sequences, and what is lost when they are short.

*About 60 minutes. Builds on lessons 02 and 05 to 07.*
"""

# %% tags=["setup"]
from dataclasses import replace

import gymnasium as gym
import torch

import ppo_lite as ppo
from ppo_lite.course import check, diagrams, explore, plots, prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. A task that needs memory

The agent starts at a sign, which points left or right with equal chance. Then it walks down a corridor, where its actions have no effect. At the junction it earns 1 for turning the way that the sign pointed, and otherwise 0.
"""

# %%
diagrams.maze()


# %%
class Maze(gym.Env):
    """Observes [the sign, am I at the junction?]. Action 0 turns left, and action 1 right."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(2)
    length = 6  # steps from the sign to the junction

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.place = self.np_random.integers(2), 0
        return [2 * self.goal - 1, 0], {}

    def step(self, action):
        if self.place == self.length:
            return [0, 0], float(action == self.goal), True, False, {}
        self.place += 1
        return [0, self.place == self.length], 0.0, False, False, {}


# %% [markdown]
r"""
The *state* is the pair `(goal, place)`, and it has the Markov property. The agent gets only an **observation** $o_t$, which leaves part of the state out. Such a task is called **partially observable**.

Take any policy that looks at the current observation alone. The junction always looks the same, so the policy turns right there with some fixed probability $p$. Its expected return is

$$
\underbrace{\tfrac{1}{2}\, p}_{\text{sign points right}} + \underbrace{\tfrac{1}{2}\, (1 - p)}_{\text{sign points left}} = \tfrac{1}{2} ,
$$

whatever $p$ is. No network size, and no amount of training, gets past that.

The cure is to let the policy see the whole **history** of its episode: $\pi_\theta(a_t \mid o_0, a_0, o_1, \dots, o_t)$. The derivation of the policy gradient goes through as before. All it used was that the probability of an episode is a product of the policy's factors and of others that do not depend on $\theta$. So read "history" wherever the earlier lessons say "state", and every formula stands.

Our networks will read only the observations. That is enough when earlier actions leave no hidden trace, as here. Where they do, make the last action part of the observation.

## 2. A summary that lasts

A history keeps growing, and a network wants inputs of a fixed size. So we keep a running summary, and update it with each observation. Lesson 06 used an LSTM cell for this without opening it. Its memory is two vectors, a store $c$ and an output $h$, each of length $H$ (a size here, and not the entropy). One linear layer reads the observation and the old $h$, and gives $4H$ numbers, which we cut into four vectors $i, f, g, u$. In this lesson $\sigma$ is the sigmoid, $\sigma(x) = 1 / (1 + e^{-x})$. With all products taken entry by entry,

$$
c_{\text{new}} = \sigma(f)\, c + \sigma(i) \tanh(g) , \qquad h_{\text{new}} = \sigma(u) \tanh(c_{\text{new}}) . \tag{1}
$$

A sigmoid lies between 0 and 1, so it works as a **gate**. The *forget* gate $\sigma(f)$ is the share of the store that is kept. The *input* gate $\sigma(i)$ is the share of the news, $\tanh(g)$, that is written. The *output* gate $\sigma(u)$ is the share that is shown. (PyTorch calls $u$ by the letter $o$, which we need for observations.)

### Exercise 1: `lstm_update`

*Difficulty ●○○ · about 6 minutes*

Write equation (1). Each row of `gates` holds $i$, $f$, $g$ and $u$ end to end, in that order, which is PyTorch's. Return the new `(h, c)`.

<details><summary>Hint</summary>

`gates.chunk(4, dim=-1)` gives the four vectors. The new $h$ is made from the *new* $c$.

</details>
"""


# %% tags=["exercise"]
def lstm_update(gates, c):
    """gates: [N, 4H], c: [N, H] -> (h, c), both [N, H]."""
    ### BEGIN SOLUTION
    i, f, g, u = gates.chunk(4, dim=-1)
    store = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return u.sigmoid() * store.tanh(), store
    ### END SOLUTION


# %% tags=["check"]
check("lstm_update")

# %% [markdown]
r"""
In the widget, we work the gates by hand. The store starts out holding the sign, $+1$ or $-1$. After that, the news is just noise. In a new LSTM all four vectors are near 0, so every gate is half open, and that is where the sliders start.

**Predict.** With half-open gates, how much of the sign is left in the store after six steps?

? All of it, since that is what a store is for :: The store keeps only the share that the forget gate lets through, and that is a half at each step.
? About half :: Half is left after one step. Each further step halves it again.
? Less than 2% :: Yes. It is halved six times, which leaves a 64th.
"""

# %% tags=["widget", "drawing"]
# Draws the store after each sign, under sliders for two gates.
my_update = use("lstm_update")

torch.manual_seed(SEED)
noise = torch.randn(30, 1, 1).expand(30, 2, 1)  # the same after either sign


def stores(f, i):
    """The store over time [31, 2], for a sign that pointed right and for one that pointed left."""
    trace, one = [torch.tensor([[1.0], [-1.0]])], torch.ones(2, 1)
    for g in noise:
        trace.append(my_update(torch.cat([i * one, f * one, g, one], dim=1), trace[-1])[1])
    return torch.stack(trace)[..., 0]


def draw_stores(f, i):
    series = dict(zip(("the sign said right", "the sign said left"), stores(f, i).T))
    return plots.lines(range(31), series, xlabel="steps since the sign", ylabel="store c")


explore(
    draw_stores,
    "One entry of an LSTM's store over thirty steps of noise, after each of the two signs.",
    f=slider("forget gate's f", [-2, 0, 2, 4, 6], start=0),
    i=slider("input gate's i", [-6, -4, -2, 0, 2], start=0),
)

# %% tags=["claim"]
# Claim: half-open gates leave a 64th of the sign after six steps. A high f and a low i keep it.
assert abs(stores(0, -99)[6, 0] - 1 / 64) < 1e-6
assert stores(6, -6)[-1, 0] > 0.8 and stores(6, -6)[-1, 1] < -0.8

# %% [markdown]
r"""
::: result
Half-open gates leave $2^{-6}$ of the sign, a 64th, and the two lines merge in the noise.
:::

Now move the sliders until the sign lasts for thirty steps. With $f$ high and $i$ low, the store is simply copied from step to step, and so is a gradient on its way back. That is what an LSTM offers: it *can* keep something for a long time. It has to learn when.

`ppo.Config(lstm_size=H)` puts an LSTM in front of the actor, whose layers then read both $o_t$ and $h_t$. The critic gets a second LSTM of its own. It needs memory as much as the actor does, and keeping the two apart means that each loss still trains only its own network.

## 3. Acting steps, and training unrolls

Acting calls the cell once per step. Training runs the same weights along the stored rollout, and must arrive at the same log-probabilities, or the ratio would not start at 1. Lesson 06 showed that stepping and unrolling agree for one unbroken sequence. A real rollout is not so tidy, in two ways.

- **It starts in the middle of an episode.** The observations that filled the memory belong to the previous rollout, and are gone. So we store the memory itself, and start from there.
- **New episodes begin inside it**, at different times in different environments. Each must begin with a blank memory.

### Exercise 2: `unroll_with_resets`

*Difficulty ●●○ · about 12 minutes*

`cell` is any function that takes one step, `h, c = cell(x, (h, c))`, as in lesson 06. Run the cell along `inputs`, from the memory `h` and `c`. Where `fresh[t, n]` is true, `inputs[t, n]` is the first observation of an episode, and the cell must read it with a memory of zeros. Return the `h` of every step, and the last `c`. Unlike in lesson 06, the last `h` is not returned a second time.

<details><summary>Hint</summary>

Before each step, multiply both halves of the memory by a mask of shape `[N, 1]`. Do not write zeros into them in place: your list of outputs and autograd both still need the old values.

</details>
"""


# %% tags=["exercise"]
def unroll_with_resets(cell, inputs, h, c, fresh):
    """inputs: [T, N, D], h and c: [N, H], fresh: [T, N] bool -> ([T, N, H], [N, H])."""
    ### BEGIN SOLUTION
    every_h = []
    for x, wipe in zip(inputs, fresh):
        keep = ~wipe[:, None]
        h, c = cell(x, (h * keep, c * keep))
        every_h.append(h)
    return torch.stack(every_h), c
    ### END SOLUTION


# %% tags=["check"]
check("unroll_with_resets")

# %% [markdown]
r"""
Now your two functions go into the package. `ppo.Memory` holds the LSTM's weights, and does all of its computing through one method, `run`. Acting calls that with one step, and training with many.

The package deals with new episodes in another way. It cuts each column of the rollout at its episode ends, and passes the pieces side by side, each with its own starting memory. So we first train an agent with your resets switched off, and then test them on its rollout.
"""


# %%
class MyMemory(ppo.Memory):
    def cell(self, x, state):
        w, (h, c) = self.lstm, state  # PyTorch keeps the layer in two halves: for x, and for h
        gates = x @ w.weight_ih_l0.T + w.bias_ih_l0 + h @ w.weight_hh_l0.T + w.bias_hh_l0
        return my_update(gates, c)

    def run(self, inputs, h, c):
        never = torch.zeros(inputs.shape[:2], dtype=torch.bool)
        return my_unroll(self.cell, inputs, h, c, never)


config = ppo.Config(
    num_envs=32,
    horizon=20,
    minibatch_size=320,
    epochs=4,
    total_steps=12_000,
    learning_rate=0.015,
    anneal_learning_rate=True,  # two brakes: one long step can wreck what an LSTM has learned
    max_kl=0.05,
    gamma=0.98,
    reward_scale=1,
    normalize_observations=False,
    hidden_sizes=(16,),
    lstm_size=16,
)

# %% tags=["varies"]
my_update, my_unroll = use("lstm_update"), use("unroll_with_resets")
longer = replace(config, total_steps=20_000)
agent = ppo.train(Maze, ppo.Clip(), longer, SEED, memory=MyMemory).agent
success = ppo.evaluate(agent, Maze, episodes=200, seed=SEED).mean()
print(f"It turns the right way in {success:.0%} of episodes.")

# %% tags=["claim"]
assert success > 0.95

# %% [markdown]
r"""
We collect a rollout with this agent, and replay it in three ways: correctly, from a blank memory instead of the stored one, and without resets. The stored memory, `rollout.memory`, is `[T, N, 2, 2, H]`: for each step and environment, the memory *before* that step's observation is read. The actor's comes first and then the critic's, each an $h$ and then a $c$.
"""

# %% tags=["varies"]
my_update, my_unroll = use("lstm_update"), use("unroll_with_resets")

head_start, horizon = 3, 24  # steps before the rollout, and in it

policy = agent.policy
with ppo.seeded(SEED), ppo.Envs(Maze, config.num_envs, SEED) as envs:
    ppo.collect(envs, policy, head_start)  # walk part of the way
    rollout = ppo.collect(envs, policy, horizon)

h, c = rollout.memory[0, :, 0].unbind(1)  # at step 0, in every environment, the actor's
fresh = torch.zeros_like(rollout.valid)
fresh[1:] = ~rollout.valid[:-1]  # an episode begins after each autoreset step


def logits_of(obs, h, c, fresh):
    summaries, _ = my_unroll(policy.actor_memory.cell, obs, h, c, fresh)
    return policy.actor(torch.cat([obs, summaries], dim=-1))


def ratio_error(h, c, fresh):
    """At each step of a replay, the first ratio's largest distance from 1: [T]."""
    logits = logits_of(rollout.obs, h, c, fresh)
    ratio = (policy.distribution(logits).log_prob(rollout.actions) - rollout.log_prob).exp()
    return (ratio - 1).abs().amax(dim=1).detach()


# %% tags=["drawing"]
# Defines draw_replays, which draws every replay but the first, and prints each one's largest error.
def draw_replays(errors):
    axis = {
        "ylabel": "largest |first ratio − 1|",
        "ylim": (0, 1.05 * max(1e-3, *(error.max().item() for error in errors.values()))),
    }
    drawn = list(errors)[1:] or list(errors)
    show(
        *(
            diagrams.bars_by_episode(errors[name], fresh[:, 0], title=name, **axis)
            for name in drawn
        ),
        description="The first ratio's error at each step, for replays of one rollout. "
        "Dashed lines mark where new episodes begin.",
        height=2.9,
    )
    for name, error in errors.items():
        print(f"{name}: off by up to {error.max():.2g}")


# %% [markdown]
r"""
An episode takes seven steps and an autoreset step. The rollout starts three steps into one, so new episodes begin at steps 5, 13 and 21.

**Predict.** Where can the replay from a blank memory have ratios other than 1?

? At step 0 only :: The sign was seen before the rollout began, so no later step of that episode can bring it back. The error lasts until the next episode.
? Only before step 5 :: Yes. At step 5 a new episode wipes the memory anyway, and the error goes with it.
? Anywhere in the rollout :: That would be so without resets. But at step 5 both acting and the replay start again from a blank memory.
"""

# %% tags=["varies"]
my_update, my_unroll = use("lstm_update"), use("unroll_with_resets")
errors = {
    "stored memory, with resets": ratio_error(h, c, fresh),
    "blank memory, with resets": ratio_error(0 * h, 0 * c, fresh),
    "stored memory, no resets": ratio_error(h, c, torch.zeros_like(fresh)),
}
draw_replays(errors)

# %% tags=["claim"]
# Claim: the right replay has ratio 1. One fault shows before the first reset, the other after it.
right, blank, no_resets = errors.values()
assert fresh.all(1).nonzero().flatten().tolist() == [5, 13, 21] and right.max() < 1e-5
assert blank[:5].max() > 0.1 and blank[5:].max() < 1e-5
assert no_resets[:5].max() < 1e-5 and no_resets[5:].max() > 0.1

# %% [markdown]
r"""
::: result
The two faults leave opposite fingerprints. A blank start is wrong until the first new episode, which wipes the error out. Missing resets are harmless until that moment, and wrong after it, because the last episode's memory leaks into this one.
:::

The correct replay is exact, up to rounding. Neither fault raises an error, and the first ratio catches both.

One approximation remains. After the first optimiser step, the stored memory is no longer what the *new* weights would have produced. We treat it as a constant all the same. Since PPO moves the weights only a little before it discards the batch, it has little time to go stale.

## 4. The memory at a time limit

At a time limit we bootstrap from the value of the episode's final observation. For a critic with memory, that is the value of the whole history, so it needs the memory **of the episode that has just ended**. With Gymnasium's autoreset step, the order is:

| Row | Observation | Memory that reads it |
|---|---|---|
| $t$: the episode ends | the last one that is acted on | this episode's |
| $t + 1$: the autoreset step | the final one, valued for the bootstrap | still this episode's |
| $t + 2$ | the first of the next episode | blank |

Wiping the memory as soon as `done` is set is the natural thing to write, and it is one row too early. In the task below, the sign says whether every step pays 1 or nothing, for ever, and we stop watching at a random moment, say after three steps. With $\gamma = 0.8$ the true value is $1 / (1 - \gamma) = 5$ or 0.
"""


# %%
class Pension(Maze):
    def step(self, action):
        return [0, 0], float(self.goal), False, self.np_random.random() < 0.2, {}


brief = replace(config, gamma=0.8, horizon=8, minibatch_size=128, total_steps=8000, max_kl=None)


def value_the_end(agent, sign):
    """The value of an episode's final observation: with that episode's memory, and wiped."""
    agent.reset()
    for obs in ([sign, 0], [0, 0], [0, 0]):
        agent.act(obs)  # acting moves the memory on
    remembered = agent.value([0, 0])
    agent.reset()
    return remembered, agent.value([0, 0])


# %% tags=["drawing"]
# Defines print_values, which prints the critic's values beside the true ones.
def print_values(final_values):
    print(f"{'':14}{'true value':>12}{'with its memory':>17}{'wiped':>8}")
    for sign, (remembered, wiped) in final_values.items():
        forever = 1 / (1 - brief.gamma) if brief.gamma < 1 else float("inf")
        outlook, true = ("paid for ever", forever) if sign > 0 else ("never paid", 0)
        print(f"{outlook:14}{true:12.2f}{remembered:17.2f}{wiped:8.2f}")


# %% [markdown]
r"""
**Predict.** What will a trained critic make of the final observation, if its memory has been wiped?

? The same value after either sign :: Yes. It sees the same observation and the same blank memory in both cases, so it cannot tell them apart.
? Still about 5 after one sign, and 0 after the other :: It needs its memory for that. The final observation does not show the sign.
"""

# %% tags=["varies"]
my_update, my_unroll = use("lstm_update"), use("unroll_with_resets")
pensioner = ppo.train(Pension, ppo.Clip(), brief, SEED, memory=MyMemory, progress_bar=False).agent
final_values = {sign: value_the_end(pensioner, sign) for sign in (1, -1)}
print_values(final_values)

# %% tags=["claim"]
# Claim: with its memory the critic is about right. Wiped, it gives one answer for both.
assert abs(final_values[1][0] - 5) < 0.7 and abs(final_values[-1][0]) < 0.7
assert final_values[1][1] == final_values[-1][1]

# %% [markdown]
r"""
::: result
With its memory, the critic is close to 5 and to 0. Wiped, it must give the same answer in both cases.
:::

The bootstrap carries any error in this value back into the episode's advantages. The first ratio would *not* catch that, since it tests only the actor.

Note the calls to `reset`. A recurrent agent changes with every `act`, so when you play episodes by hand, you have to tell it where they begin. `ppo.evaluate` and `watch` keep a memory of their own.

## 5. Minibatches of sequences

Until now we shuffled single steps into minibatches. An LSTM has to be unrolled along consecutive steps, so we shuffle whole **sequences** instead, and keep the order within each. A long column may be cut into sequences of $\ell$ steps, each with the memory that was stored at its first step. This is called **truncated backpropagation through time**, which has nothing to do with the flag `truncated`.

### Exercise 3: `cut_into_sequences`

*Difficulty ●●○ · about 10 minutes*

`field` is any tensor of a rollout, `[T, N, ...]`, and `length` is an $\ell$ that divides $T$. Return it as `[length, (T / length) * N, ...]`, where every column is $\ell$ consecutive steps of one environment. The first $N$ columns hold steps 0 to $\ell - 1$, the next $N$ hold the following $\ell$ steps, and so on.

<details><summary>Hint</summary>

A plain `reshape` gives the right shape and the wrong contents. Picture cutting the `[T, N]` table into horizontal strips, and laying them side by side.

</details>
"""


# %% tags=["exercise"]
def cut_into_sequences(field, length):
    """field: [T, N, ...], length: int -> [length, T / length * N, ...]."""
    ### BEGIN SOLUTION
    strips = field.split(length)
    return torch.cat(strips, dim=1)
    ### END SOLUTION


# %% tags=["check"]
check("cut_into_sequences")

# %% [markdown]
r"""
We cut our rollout into sequences of several lengths, replay each from its stored memory, and ask two things. Are the logits still those that acted? And does the decision at the junction, at step 11, have a gradient with respect to the sign, at step 5?
"""

# %%
lengths = (24, 12, 8, 1)


def replay_in_sequences(length):
    """The largest error in the logits, and the junction's gradient with respect to the sign."""
    at_sign = fresh[:, 0].int().argmax()  # the step at which the first new episode begins
    at_junction = at_sign + Maze.length
    assert at_sign > 0 and at_junction < horizon, "Collect a rollout with a longer horizon."
    assert horizon % length == 0, f"The length {length} does not divide the horizon, {horizon}."

    obs = rollout.obs.clone().requires_grad_()
    h, c = my_cut(rollout.memory, length)[0, :, 0].unbind(1)
    logits = logits_of(my_cut(obs, length), h, c, my_cut(fresh, length))
    error = (logits - my_cut(rollout.params, length)).abs().max().item()  # the logits that acted

    step = torch.arange(horizon)[:, None].expand_as(fresh)
    left, right = logits[my_cut(step, length) == at_junction].T
    (right - left).sum().backward()
    return error, obs.grad[at_sign, :, 0].abs().mean().item()


# %% [markdown]
r"""
**Predict.** With $\ell = 1$, every step is replayed on its own. Does the agent still know the sign at the junction?

? No, the sign is outside the sequence :: The sign's observation is outside it. But each sequence starts from its stored memory, and that holds the sign.
? Yes, just as well as before :: Yes. The stored memory holds the sign, so the logits are the same up to rounding.
"""

# %% tags=["varies"]
my_update, my_unroll = use("lstm_update"), use("unroll_with_resets")
my_cut = use("cut_into_sequences")
replayed = {length: replay_in_sequences(length) for length in lengths}
for length, (error, gradient) in replayed.items():
    print(f"length {length:2}: logits off by {error:.1g}, gradient {gradient:.3g}")

# %% tags=["claim"]
# Claim: every length gives the same logits, but a cut between sign and junction ends the gradient.
assert all(error < 1e-4 for error, _ in replayed.values())
assert [gradient > 0 for _, gradient in replayed.values()] == [True, True, False, False]

# %% [markdown]
r"""
::: result
It does: the stored memory carries the sign across any cut.

> **Misconception: "the sequence length limits how far back the agent can remember".** It limits how far back the *gradient* reaches. The memory itself runs on for the whole episode.
:::

Look at the gradients, which do not cross a cut. With $\ell = 8$ there is a cut between steps 7 and 8, and nothing can tell the cell at step 5 that it should have written the sign down more firmly.

So can an agent learn the maze from single steps? `sequence_length=1` tries it. We compare that with uncut sequences, and with no memory at all.
"""

# %%
seeds = 8


def make_arms():
    return {
        "whole sequences": ppo.Arm(ppo.Clip(), config, memory=MyMemory),
        "single steps": ppo.Arm(ppo.Clip(), replace(config, sequence_length=1), memory=MyMemory),
        "no memory": ppo.Arm(ppo.Clip(), replace(config, lstm_size=0)),
    }


# %% [markdown]
r"""
The agent without memory is bound to stay at one half. The training takes about half a minute.

**Predict.** How will the agent that trains on single steps do?

? As well as with whole sequences :: It has the same memory, but no gradient tells it what to store. It learns more slowly, and some runs are still guessing at the end.
? It can learn, but slowly and unreliably :: Yes. Some runs find the solution, and others are still guessing at the end.
? It can never beat one half :: That is a fair guess, since no gradient reaches the sign. Yet some runs do learn, and the text below suggests how.
"""

# %% tags=["varies"]
my_update, my_unroll = use("lstm_update"), use("unroll_with_resets")
result = ppo.compare(Maze, make_arms(), seeds=seeds, seed=SEED, episodes=128)
plots.comparison(
    result, f"Learning curves and final returns in the maze: {', '.join(result.runs)}."
)
result

# %% tags=["claim"]
# Claim: no memory stays at chance. Whole sequences solve the maze, and sooner than single steps.
final = {name: estimate.iqm for name, estimate in result.summary().items()}
along_the_way = {name: result.curves(name)[1].mean() for name in result.runs}
assert abs(final["no memory"] - 0.5) < 0.08 and final["whole sequences"] > 0.9
assert along_the_way["whole sequences"] > along_the_way["single steps"] + 0.05
assert (result.scores["single steps"] < 0.65).sum() >= 2
assert all(r.history["first_ratio_error"].max() < 1e-5 for r in result.runs["whole sequences"])

# %% [markdown]
r"""
::: result
Without memory the return stays at one half, as we proved. With whole sequences nearly every run solves the maze. Single steps are slower and far less reliable: some of their runs are still guessing when training ends.
:::

A curve need not end at its final return. It counts the training episodes as they end, so it lags behind the policy. The dots score the final policy on fresh episodes.

Is there any route to the sign that needs no gradient through time? Here is a likely one, which we do not test. Remember the half-open gates of section 2: a trace of the sign can reach the junction even in an untrained LSTM, and the weights can learn to amplify it there. All steps share those weights, so what is learned at one step changes the others too. Such a trace would fade quickly in a longer corridor.

The maze is a toy. For a harder case, `benchmarks/memory.py` in the course's repository trains the same agent on CartPole with both velocities hidden.

**Question 1.** Instead of an LSTM, you could feed an ordinary policy its last $k$ observations side by side. When is that enough?

<details><summary>Answer</summary>

When all that matters happened within the last $k$ steps. Two positions give a velocity, so a small $k$ repairs CartPole without velocities. Our maze needs $k = 7$, and with $k = 6$ the proof of section 1 applies unchanged. Where such **frame stacking** is enough, prefer it: it needs nothing from this lesson.

</details>

**Question 2.** Somebody forgets the resets in acting *and* in training. What does the first ratio show, and is it a problem?

<details><summary>Answer</summary>

The ratio is exactly 1, since both sides compute the same thing. But each episode now starts with whatever the last one left behind. The agent has to learn to ignore that, and when it is evaluated from a blank memory, it meets a start that it has hardly ever seen. The test for this fault is another one: change one episode, and check that the outputs in the next stay the same.

</details>

**Question 3.** Could the critic do without memory, if we gave it the true state `(goal, place)`?

<details><summary>Answer</summary>

Here, yes. The state fixes the whole history, and with it whatever the actor remembers. A critic is not needed once training is over, so it may read what the actor cannot, and the next lesson builds on that. But suppose that fog hid the sign in half of the episodes. The same state would then be worth 1 if the actor saw the sign, and one half if it did not. A critic that sees only the state averages the two. It is still a valid baseline, but GAE's bootstraps inherit its error.

</details>

## What to remember

- When the observation hides part of the state, let the policy depend on the history. The formulas do not change.
- Acting steps and training unrolls, on one set of weights. Start from the stored memory, and wipe it where an episode begins.
- Value an episode's final observation before you wipe.
- Shuffle sequences, and not steps. Their length limits the gradient, and not the memory.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("11")

# %% [markdown]
r"""
**Next:** [12 · Many agents](12_many_agents.ipynb) trains a team, in which each member sees only a part of the state.

## Further reading

- Kapturowski and others, [Recurrent Experience Replay in Distributed Reinforcement Learning](https://iclr.cc/virtual/2019/poster/648), on how stored memory goes stale when data is kept for much longer than PPO keeps it.
- Huang and others, [The 37 Implementation Details of Proximal Policy Optimization](https://iclr-blog-track.github.io/2022/03/25/ppo-implementation-details/), five of them for LSTMs.
"""
