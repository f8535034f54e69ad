# %% [markdown]
r"""
# 03 · Reusing a batch

Experience is the expensive part of reinforcement learning: somebody has to run the simulator, or the robot. Yet so far we have taken one small step on each batch and thrown it away, because after that step the data comes from a policy that no longer exists. Can data from an *old* policy tell us how good a *new* one would be?

It can, up to a point. In this lesson we build the objective that lets PPO reuse a batch, and then follow it past that point to see what happens.

**After this lesson you can**

- estimate an average under one policy from the samples of another;
- derive the surrogate objective, and point to the step that is an approximation;
- explain how the surrogate can rise while the return falls;
- train with epochs and minibatches, and say what limits the number of epochs.

*About 75 minutes. Builds on lessons 01 and 02.*
"""

# %% tags=["setup"]
from dataclasses import replace

import torch

import ppo_lite as ppo
from ppo_lite.course import CAUTIOUS, SHORT_RUN, challenge, check, cliff_env, counted, diagrams
from ppo_lite.course import explore, make_cliff, maps, plots, prepare, show, slider, tally, use
from ppo_lite.course import watch

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Importance sampling

From now on there are two policies. The **old policy** $\pi_{\text{old}}$ collected the data, and is fixed. The **new policy** $\pi_\theta$ starts out equal to it, and moves as we optimise its weights $\theta$.

Suppose that the new policy takes some action twice as often as the old one did. A batch of its own would hold twice as many samples of that action. We can imitate such a batch by counting each of our old samples of that action twice.

To make this exact, take one state, and any function $f$ of the action. We want the average of $f$ under the new policy. Write it out as a sum, and then multiply and divide by the old probability:

$$
\mathbb{E}_{a \sim \pi_\theta}[f(a)] = \sum_a \pi_\theta(a)\, f(a) = \sum_a \pi_{\text{old}}(a)\, \frac{\pi_\theta(a)}{\pi_{\text{old}}(a)}\, f(a) = \mathbb{E}_{a \sim \pi_{\text{old}}}\left[ \frac{\pi_\theta(a)}{\pi_{\text{old}}(a)}\, f(a) \right] . \tag{1}
$$

The right-hand side is an average over *old* actions, each with a weight. This is **importance sampling**. It is exact, provided that the old policy gives every action some chance, as a softmax does.

### Exercise 1: `importance_estimate`

*Difficulty ●○○ · about 4 minutes*

A batch of `B` actions was drawn from the old policy. For each you have $f(a)$ in `outcomes`, and its probability under both policies. Estimate the right-hand side of equation (1).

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
old_probs = torch.tensor([1 - old_rare, old_rare])
batches = torch.multinomial(old_probs, batch_count * batch_size, replacement=True)
batches = batches.reshape(batch_count, batch_size)


def estimates_and_truth(rare):
    new = torch.tensor([1 - rare, rare])
    estimates = [float(my_estimate(f[a], new[a], old_probs[a])) for a in batches]
    return torch.tensor(estimates), new @ f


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
The mean stays on the truth, but the spread explodes. There is a spike for each number of rare actions in a batch: 0, 1, 2 and so on. About a third of the batches have none. In the others, a few samples with huge weights decide everything.
:::

The further the two policies part, the more a few samples outweigh all the others. So **old data speaks reliably only about nearby policies.** That is the first of two reasons to stay close to the old policy. The second has nothing to do with noise, and we need a world with more than one state to see it.

## 2. How much better is the new policy?

We return to the goat's cliff. The goat walks ten steps along a coast, and at each one it goes inland, straight on, or seaward. The grass pays 0, 1, 2 or 3, more towards the edge, and a fall into the sea pays −10 and ends the walk. Nothing is discounted, so $\gamma = 1$.

Today, **fog** has come down. The goat cannot see where it is, so it must use the same three probabilities on every square. Our old policy is a cautious goat, which goes inland with probability 0.5, straight on with 0.3, and seaward with 0.2.
"""

# %%
cliff = make_cliff()
old = cliff.in_fog(CAUTIOUS)  # [squares, 3], with the same three probabilities in every row
old_return = cliff.expected_return(old)
old_visits = cliff.visitation(old)  # [squares]: the chance that a walk passes through each
old_advantages = cliff.advantages(old)  # [squares, 3], exact

# %% tags=["drawing"]
# Draws the cautious goat's policy, and where it takes the goat.
show(
    maps.coast(cliff, policy=old, title=f"The cautious goat: return {old_return:.1f}"),
    maps.coast(cliff, old_visits, limits=(0, 1), form="{:.2f}", title="Its visits to each square"),
    description="The old policy as arrows on the cliff, and the chance that it visits each square.",
    height=2.6,
)

# %% [markdown]
r"""
This goat spends most of its time on the bare inland row, so there is room to improve. How much better would some new policy be?

An advantage says how much better an action is than the old policy's habit. So here is a guess: follow the *new* goat on its walk, and add up the *old* advantages of the actions that it takes. This guess turns out to be exactly right.

To see why, let $V_{\text{old}}$ and $A_{\text{old}}$ be the value and the advantage under the old policy. Play an episode with the new policy, and add up the TD errors of lesson 02, computed with $V_{\text{old}}$. For an episode of two steps, with $\gamma = 1$, that is

$$
\big( r_0 + V_{\text{old}}(s_1) - V_{\text{old}}(s_0) \big) + \big( r_1 + 0 - V_{\text{old}}(s_1) \big) = r_0 + r_1 - V_{\text{old}}(s_0) .
$$

The value after the end is 0, and the value in the middle cancels. The same happens for any length, and any discount:

$$
\sum_t \gamma^t \big( r_t + \gamma V_{\text{old}}(s_{t+1}) - V_{\text{old}}(s_t) \big) = \sum_t \gamma^t r_t - V_{\text{old}}(s_0) .
$$

Now average over the new policy's episodes. On the right, the rewards become its expected return $J(\theta)$, and $V_{\text{old}}(s_0)$ becomes the old policy's expected return $J_{\text{old}}$. On the left, recall that a TD error with exact values averages to the advantage, $A_{\text{old}}(s_t, a_t)$. It does not matter that the new policy chose the action, because what happens next is up to the world. So

$$
J(\theta) - J_{\text{old}} = \mathbb{E}_{\pi_\theta}\left[ \sum_t \gamma^t A_{\text{old}}(s_t, a_t) \right] = \sum_s d_\theta(s) \sum_a \pi_\theta(a \mid s)\, A_{\text{old}}(s, a) . \tag{2}
$$

The last form adds up the same terms state by state. In it, $d_\theta(s) = \sum_t \gamma^t \Pr(s_t = s)$ is the new policy's expected number of **visits** to $s$, with later visits discounted. The right-hand map above shows the old policy's visits, $d_{\text{old}}$. The inner sum is the **gain** in state $s$: the average old advantage of the new policy's actions there.

Equation (2) is Kakade and Langford's **performance difference lemma**. In words, *the improvement is visits times gain, added up over the states.*

### The surrogate

We can estimate the gains from the old batch. The obstacle is $d_\theta$: to learn where the new policy goes, we would have to run it. So we pretend that it goes where the old one went:

$$
J(\theta) - J_{\text{old}} \;\approx\; L(\theta) = \sum_s d_{\text{old}}(s) \sum_a \pi_\theta(a \mid s)\, A_{\text{old}}(s, a) . \tag{3}
$$

**This is the approximation on which PPO rests.** $L$ is called the **surrogate**, because we optimise it in place of the real thing.

A batch can estimate both of its sums. States turn up in the batch as often as the old policy visits them, which takes care of the outer sum. The inner sum is an average over new actions, which equation (1) turns into a weighted average over old ones. With estimates $\hat A_t$ for the advantages, we get

$$
L^{\text{CPI}}(\theta) = \hat{\mathbb{E}}_t\left[\, \rho_t\, \hat A_t \,\right] ,
\qquad
\rho_t = \frac{\pi_\theta(a_t \mid s_t)}{\pi_{\text{old}}(a_t \mid s_t)} . \tag{4}
$$

The weight $\rho_t$ (rho) is the **probability ratio**. The PPO paper writes it as $r_t(\theta)$. $\hat{\mathbb{E}}_t$ is the mean over the batch's steps. CPI stands for *conservative policy iteration*, the method that this objective comes from. We call it the **unclipped** surrogate, because lesson 05 will clip the ratio.

Equation (3) adds up a whole walk, whereas (4) is a mean per step. With walks of ten steps, (4) is about a tenth of (3). That makes no difference to which policy scores best. As is usual in practice, (4) also leaves out $\gamma^t$, and counts late steps in full.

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

Before the first optimiser step the two policies are equal, so every ratio is 1. The surrogate is then the mean advantage, and normalised advantages have mean 0. Here is a batch of three samples, on which we compare the surrogate's gradient with the policy gradient.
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
The gradient is not 0. It is exactly the policy gradient's estimate from lessons 01 and 02.
:::

To see why, differentiate the ratio. Its denominator is a stored number, so the gradient acts on the numerator alone. By the log-derivative trick,

$$
\nabla \rho_t = \frac{\nabla \pi_\theta(a_t \mid s_t)}{\pi_{\text{old}}(a_t \mid s_t)} = \rho_t\, \nabla \log \pi_\theta(a_t \mid s_t) .
$$

> **Misconception: "the ratio is 1, so there is nothing to learn".** A function's value says nothing about its slope. At $\rho_t = 1$ the ratio's gradient is the score $\nabla \log \pi_\theta$, so the surrogate's gradient is the mean of advantage times score.

So the first step on the surrogate is the policy gradient's step. What is new is that the surrogate still means something on the second step, and on the third.

## 4. Climbing the surrogate

Let us keep climbing, then. The function below collects one batch from the cautious goat, and takes many gradient steps on your surrogate. The new goat is in fog too, so its weights $\theta$ are just three logits. We give the surrogate its best chance, with a large batch and exact advantages.
"""


# %%
def climb(steps=200, learning_rate=0.2, walks=1000):
    """The goat's three probabilities at the start and after every step, [steps + 1, 3]."""
    with ppo.seeded(SEED):  # the same random numbers on every call
        played = cliff.sample(old, walks)  # the one and only batch
    states, actions = played.states[played.alive], played.actions[played.alive]
    old_log_prob, advantages = old[states, actions].log(), old_advantages[states, actions]

    logits, path = old[0].log().requires_grad_(), [old[0]]
    for _ in range(steps):
        log_prob = logits.log_softmax(0)[actions]  # of the batch's actions, under the new policy
        (gradient,) = torch.autograd.grad(my_surrogate(log_prob, old_log_prob, advantages), logits)
        logits = (logits + learning_rate * gradient).detach().requires_grad_()
        path.append(logits.detach().softmax(0))
    return torch.stack(path)


def true_return(probs):
    return cliff.expected_return(cliff.in_fog(probs))


def promised_return(probs):
    """The old return plus the surrogate of equation (3), computed exactly."""
    return old_return + old_visits @ (old_advantages @ probs)


# %% [markdown]
r"""
In fog, we can draw every policy there is. Put the probability of "seaward" on one axis, and that of "inland" on the other. "Straight" gets whatever is left, so the policies fill a triangle. We will shade it twice, lighter where higher: by the return that the surrogate promises, and by the true return. The climb is a path that starts at a white dot.

**Predict.** The cautious goat's true return is 3.4. What is it after 200 steps up the surrogate?

? Close to the best that a goat in fog can get :: That would be so if the surrogate were the return. But equation (3) keeps the old goat's visits, however far the new goat moves.
? Higher than 3.4, though less than promised :: That is true for the first dozen steps or so. But nothing tells the optimiser to stop there.
? Lower than 3.4 :: Yes. It even ends below 0, although the advantages are exact and the batch is large.
"""

# %% tags=["drawing"]
# Climbs, and draws the path over the surrogate's landscape and over the true one.
my_surrogate = use("unclipped_surrogate")
path = climb()
landscapes = {"Promised by the surrogate": promised_return, "True": true_return}
show(
    *(
        maps.fog_landscape(
            height,
            {"unclipped": path},
            label="return",
            title=f"{name}: from {height(path[0]):.1f} to {height(path[-1]):.1f}",
        )
        for name, height in landscapes.items()
    ),
    description=f"One path of {counted(len(path) - 1, 'step')} across all policies in fog, over the "
    "promised return and over the true return. Each has its own scale of shades.",
)

# %% tags=["claim"]
# Claim: the promise rises at every step, and the truth ends near -4. This is the package's loop.
promised, true = (torch.vmap(height)(path) for height in landscapes.values())
assert (promised.diff() > 0).all() and promised[-1] > 17 and -4 < true[-1] < -3.7
assert abs(old_return - 3.4) < 0.05 and path[-1, 2] > 0.97
assert torch.allclose(path, cliff.update_in_fog(ppo.Unclipped(), SEED), atol=1e-4)

# %% [markdown]
r"""
::: result
The surrogate promises a return of over 17. The true return ends near −4.

The surrogate's landscape is a **tilted plane**. In equation (3), each new probability is only multiplied by fixed numbers, so the slope is the same everywhere. A plane has no peak, and the optimiser runs on into the corner where the goat always goes seaward. The true landscape has the same height and slope at the white dot. But further out it has a ridge, where about 40% of the moves are seaward, and the path goes over that ridge and down the other side.
:::

The package has the same loop as `climb`, for any objective, under the name `cliff.update_in_fog(objective, SEED)`. Lessons 04 and 05 will use it to repeat this climb, on the same batch, with better objectives. Here is the goat that the surrogate thinks so highly of.
"""

# %%
watch(cliff_env, cliff.in_fog(path[-1]), seed=SEED)

# %% [markdown]
r"""
### Why the surrogate was wrong

The improvement is visits times gain. For a goat that always goes seaward, the gain on each square is simply the old advantage of "seaward". The map on the left shows these gains, with losses in violet, and the one on the right repeats the old visits.
"""

# %% tags=["drawing"]
# Draws the gain of going seaward on each square, beside the old goat's visits.
gains = old_advantages[:, 2].clone()
gains[-cliff.columns :] = torch.nan  # there is nothing to choose in the sea


def draw_gains(axes):
    maps.coast(cliff, gains, limits=(0, 4), title="Gain of going seaward")(axes)
    for square in ((gains < -0.05) & (old_visits > 1e-7)).nonzero()[:, 0].tolist():
        row, column = divmod(square, cliff.columns)
        axes.fill_between([column - 0.5, column + 0.5], row - 0.5, row + 0.5, color="#C2A5E8", lw=0)


show(
    draw_gains,
    maps.coast(cliff, old_visits, limits=(0, 1), form="{:.2f}", title="The old goat's visits"),
    description="The old advantage of going seaward on each square, and the old goat's visits.",
    height=2.6,
)

# %% [markdown]
r"""
Going seaward gains a little on the three inner rows, and loses about 10 to 13 on the edge. (In the last column the walk is over, whatever the goat does.) The surrogate knows about that loss. But it weighs each square by the *old* visits, and the cautious goat is hardly ever on the edge. So the many small gains win.

The true improvement uses the *new* visits. During the climb, each square's gain starts at 0 and approaches the number on the map, while the visits change too. Move the slider from step 0 upwards, and watch the visits slide towards the edge. Where does the truth leave the promise?
"""

# %% tags=["widget", "drawing"]
# Draws the new goat's visits, and both returns, under a slider for the step of the climb.
shown = path[:41]
returns = {"true": torch.vmap(true_return)(shown)}
returns["unclipped surrogate's promise"] = torch.vmap(promised_return)(shown)


def draw_visits(step):
    new = cliff.in_fog(shown[step])
    title = f"New visits: {cliff.fall_probability(new):.0%} of walks end in the sea"
    visits = maps.coast(cliff, cliff.visitation(new), limits=(0, 1), form="{:.2f}", title=title)
    curves = plots.lines(
        range(len(shown)),
        returns,
        dots=[(step, curve[step]) for curve in returns.values()],
        hlines={"_old return": old_return},
        xlabel="gradient steps on the one batch",
        ylabel="return",
    )
    return visits, curves


explore(
    draw_visits,
    "The new goat's visits after some steps of the climb, and the true and the promised return. "
    "The grey line is the old return.",
    step=slider("gradient steps", range(0, len(shown), 2), start=20),
)

# %% tags=["claim"]
# Claim: the truth peaks near step 8, and is below its start by step 16. Equation (2) is exact.
assert 7 <= true.argmax() <= 10 and true.max() > 5.4 and true[12] > old_return > true[17]
assert abs(true[2] - promised[2]) < 0.05
for probs in path[::50]:
    improvement = cliff.visitation(cliff.in_fog(probs)) @ (old_advantages @ probs)
    assert abs(improvement - (true_return(probs) - old_return)) < 1e-3
assert torch.allclose(gains[[0, 11, 22, 33]], torch.tensor([1.7, 3.2, 0.5, -12.8]), atol=0.051)

# %% [markdown]
r"""
For the first few steps the visits have barely moved, and the promise is kept. The true return peaks after about 8 steps. After about 15, it is below where it began. In the end the goat walks down the diagonal, and equation (2) adds up just four gains: $1.7 + 3.2 + 0.5 - 12.8 = -7.4$. That takes the return from 3.4 to −4.

This is the second reason to stay close: **the surrogate corrects for the new actions, but not for the new states that they lead to.** More data would not help.

### Why it took fog

On a clear day, the goat can have separate probabilities for every square. Maximising the surrogate then picks the action with the best old advantage on each square. This goat goes seaward twice, and then keeps straight on, one row from the edge, until its last move takes it to the richest grass.
"""

# %%
clear_day = torch.eye(3)[old_advantages.argmax(1)]  # [squares, 3]: certain of the best action
print(f"True return at the surrogate's maximum: {cliff.expected_return(clear_day):.1f}")

# %% tags=["claim"]
# Claim: on a clear day no gain is negative, and the return rises far.
assert (clear_day * old_advantages).sum(1).min() > -1e-5 and cliff.expected_return(clear_day) > 15

# %% [markdown]
r"""
That is a large improvement, and it is no accident. The old advantages on a square average to 0, so the best of them is at least 0. With no negative gain anywhere, equation (2) cannot be negative, wherever the new goat goes.

In fog, all squares share the same three weights. The goat cannot go seaward on the inner rows without also going seaward on the edge. It must trade a loss in one place for a gain in another, and the surrogate judges that trade by visits that are out of date. We chose thick fog to make this plain. But a neural network also shares its weights between states, so a change that is meant for one state spills over into others. It is always in a little fog.

## 5. A guarantee

Is there a step so short that it is certain to help? Equations (2) and (3) differ only in their visits, so the surrogate's error is the *change* in the visits, times the gains. At the old policy both of these are 0, and at first both grow in proportion to the step. Halve a short step, and their product, the error, falls to a quarter. The promised improvement only halves. So for a short enough step, the promise outweighs the error.

To say how short, we need to measure how far a policy has moved. The usual measure is the **Kullback-Leibler (KL) divergence**, which lesson 04 explains. For now it is enough to know that it is 0 where the policies agree, and grows like the square of a short step, just as the error does. In a state $s$, it is

$$
\mathrm{KL}(s) = \sum_a \pi_{\text{old}}(a \mid s) \log \frac{\pi_{\text{old}}(a \mid s)}{\pi_\theta(a \mid s)} .
$$

For a sense of scale, turning a coin toss into 57 to 43 is a KL of 0.01, and turning it into 96 to 4 is a KL of about 1.

Let $A_{\max}$ be the largest absolute value of any old advantage. Schulman and others showed that

$$
J(\theta) - J_{\text{old}} \;\ge\; L(\theta) - C\, \max_s \mathrm{KL}(s) ,
\qquad
C = 4 A_{\max} \sum_t t\, \gamma^t . \tag{5}
$$

The sum runs over the steps of an episode. On the cliff it is $0 + 1 + \dots + 9 = 45$. In their paper episodes have no end, and the sum is $\gamma / (1 - \gamma)^2$.

The right-hand side is a **lower bound** on the improvement. It is 0 at the old policy, so any step that raises it is *guaranteed* to improve the true return.

<details><summary>Proof (optional)</summary>

Let $\alpha = \max_s \tfrac12 \sum_a \lvert \pi_\theta(a \mid s) - \pi_{\text{old}}(a \mid s) \rvert$, the largest share of probability that has moved in any state. From (0.5, 0.5) to (0.7, 0.3), that share is 0.2. Write $\bar A(s)$ for the gain in $s$, and subtract (3) from (2):

$$
J(\theta) - J_{\text{old}} - L(\theta) = \sum_t \gamma^t \sum_s \Big( \Pr{}_\theta(s_t = s) - \Pr{}_{\text{old}}(s_t = s) \Big)\, \bar A(s) .
$$

**The gain.** Under the old policy the advantages average to zero. We move a share of at most $\alpha$ between advantages that differ by at most $2 A_{\max}$. So $\lvert \bar A(s) \rvert \le 2 \alpha A_{\max}$.

**The visits.** Let an old goat and a new goat share their random numbers. In our example, draw one number between 0 and 1. The old goat takes the first action if it is below 0.5, and the new goat if it is below 0.7. Each follows its own policy, yet they disagree only with probability 0.2. In general we can hold that to $\alpha$, so after $t$ steps they have parted with probability at most $t \alpha$. Where they have parted, one state has too much probability and another too little, so the same amount is counted twice. So the differences in the bracket add up, in size, to at most $2 t \alpha$.

**Together,** the error is at most $\sum_t \gamma^t \cdot 2 t \alpha \cdot 2 \alpha A_{\max} = C \alpha^2$. A standard result, Pinsker's inequality, gives $\alpha^2 \le \max_s \mathrm{KL}(s)$.

</details>

On the cliff, $A_{\max}$ is the 12.8 of the map above, so $C$ is about 2,300. Here is the bound on our climb. To see it at all, we must zoom in on a part of the very first gradient step.
"""

# %% tags=["drawing"]
# Draws the bound beside the true improvement and the surrogate.
C = 4 * old_advantages[old_visits > 1e-4].abs().max() * sum(range(cliff.columns))
shares = torch.linspace(0, 0.2, 41)
near = torch.lerp(path[0], path[1], shares[:, None])
surrogate_near = torch.vmap(promised_return)(near) - old_return
true_near = torch.vmap(true_return)(near) - old_return
bound = surrogate_near - C * (old[0].double() * (old[0] / near).double().log()).sum(1)
panel = plots.lines(
    shares,
    {"true": true_near, "unclipped surrogate": surrogate_near, "lower bound": bound},
    hlines={"_zero": 0},
    xlabel="share of the first gradient step",
    ylabel="improvement in return",
    title=f"C = {C:,.0f}",
)
show(panel, description="The true improvement, the surrogate and the lower bound, near the start.")

# %% tags=["claim"]
# Claim: at first the surrogate is the truth. The bound holds, and allows only a tiny step.
assert torch.allclose(true_near, surrogate_near, atol=1e-3) and (bound <= true_near + 1e-3).all()
assert 0.04 < shares[bound.argmax()] < 0.1 and 0.005 < bound.max() < 0.015 and 2250 < C < 2350
assert (promised - C * (old[0] * (old[0] / path).log()).sum(1) <= true + 1e-3).all()

# %% [markdown]
r"""
This close, the surrogate's line lies on top of the truth's. Unlike the surrogate, the bound has a peak, so an optimiser that climbed it would stop by itself. But it would stop after less than a tenth of one gradient step, with an improvement of about 0.01 guaranteed. We saw that 8 whole steps improve the return by about 2.

So the theory gives us the *shape* of an algorithm, "the surrogate minus a penalty for moving", but its constant is far too timid. Lesson 04 keeps the shape and replaces the constant.

## 6. Epochs and minibatches

Now we put the surrogate into a real training loop, with a network, a critic, and estimated advantages. The loop treats each batch like a small supervised data set. It shuffles the samples, cuts them into **minibatches**, and takes one optimiser step on each. One such pass over the batch is an **epoch**.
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

The **batch** is the rollout's $NT$ samples, less the few steps that environments spend on restarting. All the optimiser steps on one batch make one **update**, and a rollout with its update is one **iteration**. Throughout an update, the old log-probabilities and the advantages stay as they were when the data was collected.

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
### The package's loop

From here on, the package runs the loop for us. It is lesson 02's actor-critic with epochs and minibatches, plus one safeguard: a gradient longer than 0.5 is scaled down to that length.

We supply only the objective. That is a function which takes a minibatch, `mb`, and returns the number to maximise. The fields `mb.old_log_prob` and `mb.advantages` were stored with the batch. The fields `mb.log_prob` and `mb.kl` come from the policy as it is now, and carry a gradient.

| Call | What it does |
|---|---|
| `ppo.train(env, objective, config, seed)` | Trains once. The run that it returns has an `agent` and a `history`. |
| `ppo.compare(env, arms, config, seeds)` | Trains each **arm**, a named objective, with many seeds, and scores every final policy on fresh episodes. With `stacked=True` it trains an arm's seeds together, which is several times faster. |
| `ppo.Arm(objective, config)` | Gives one arm settings of its own. |
| `ppo.evaluate(agent, env)` | Plays fresh episodes, and gives the return of each. |

`SHORT_RUN` is a `ppo.Config` with the settings that later lessons start from. It learns with a slight discount, $\gamma = 0.98$, but the returns that we report are plain sums. The cliff needs less data than `SHORT_RUN` collects, so we use `replace`, which makes a copy with some settings changed.
"""


# %%
def unclipped(mb):
    return my_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages)


config = replace(SHORT_RUN, num_envs=16, horizon=16, minibatch_size=256, total_steps=3000)
for name in ("num_envs", "horizon", "minibatch_size", "epochs", "total_steps", "learning_rate"):
    print(f"{name:15} SHORT_RUN: {getattr(SHORT_RUN, name):<8} here: {getattr(config, name)}")

# %% [markdown]
r"""
## 7. How many epochs?

The fog has lifted, so the network sees which square the goat is on, and the best return is 24. Every arm gets the same 3,000 steps of experience, in about 13 batches. The arms have the same learning rate, and differ only in $K$, the number of epochs. Our minibatch is the whole batch, so $K$ is also the number of optimiser steps on each batch.
"""

# %%
epoch_counts = (1, 2, 4, 8, 16, 32)  # K
seeds = 32
arms = {f"unclipped, K = {k}": ppo.Arm(unclipped, replace(config, epochs=k)) for k in epoch_counts}


# %% tags=["drawing"]
# Defines draw_epochs, which draws the final returns and the length of the first update.
def draw_epochs(result):
    rows = {name.removeprefix("unclipped, "): name for name in result.runs}
    first_kl = [[run.history["kl"][0] for run in runs] for runs in result.runs.values()]
    places = range(len(rows))
    show(
        plots.lines(
            torch.tensor(places).float(),
            {"unclipped": list(zip(*first_kl))},
            xticks=places,
            xticklabels=list(rows),
            yscale="log",
            ylabel="mean KL",
            title="How far the first update moves",
        ),
        plots.scores(
            {row: result.scores[name] for row, name in rows.items()},
            baseline=next(iter(rows)),
            title="At the end (a dot is a seed)",
        ),
        description="For each number of epochs: the KL of the first update, and the final return "
        f"of {counted(len(result.seeds), 'seed')}. The dashed line marks the first arm's return.",
    )


# %% [markdown]
r"""
**Predict.** The day is clear, and each new batch is a chance to repair a bad update. How does the final return depend on $K$?

? It falls from K = 1 on, since reused data is stale :: The first few steps on a batch are still near the old policy, where the surrogate is right. They are progress for free.
? It rises, and then levels off :: That would be so with a table and exact advantages. But this network shares its weights between squares, and its advantages are noisy estimates.
? It rises, and then falls :: Yes. A few epochs get more out of each batch, and many ruin the policy.
"""

# %% tags=["varies"]
my_surrogate = use("unclipped_surrogate")
result = ppo.compare(cliff_env, arms, seeds=seeds, seed=SEED, stacked=True)
draw_epochs(result)
result

# %% tags=["claim"]
# Claim: K = 4 beats both K = 1 and K = 32, where many runs are ruined and a few are lucky.
one, four, many = (f"unclipped, K = {k}" for k in (1, 4, 32))
final = result.summary()
assert final[four].beats(final[one]) and final[four].beats(final[many])
assert final[four].iqm > 21.5 and final[one].iqm < 16 and (result.scores[many] < 5).sum() >= 4
assert result.scores[many].max() > 17 and 12 <= len(result.runs[one][0].history["kl"]) <= 14

# %% [markdown]
r"""
::: result
**Reuse helps, and then it destroys.** On the same amount of experience, $K = 4$ comes close to the best return, while $K = 1$ is still far from it. With $K = 32$, training is a lottery: some seeds are lucky, and many end with almost nothing. The left panel shows what changed. The more epochs, the further each update moves from the policy that collected the data.
:::

Let us look at the policies themselves. For the best $K$ we take the median run. For the largest $K$ we take the worst run, to see what ruin looks like.
"""

# %% tags=["drawing", "varies"]
# Draws two final policies, and plays the first.
best_arm = max(result.runs, key=lambda name: ppo.iqm(result.scores[name]).iqm)
chosen = {"median": (best_arm, len(result.seeds) // 2), "worst": (list(result.runs)[-1], 0)}
tables, panels = {}, []
for rank, (name, place) in chosen.items():
    policy = result.runs[name][result.scores[name].argsort()[place]].agent.policy
    tables[rank] = policy(torch.eye(len(old))).softmax(-1).detach()  # a square is seen as a one-hot
    title = f"{name}, {rank} run: return {cliff.expected_return(tables[rank]):.1f}"
    panels.append(maps.coast(cliff, policy=tables[rank], title=title))
show(*panels, description="Two final policies. A likelier action has a bolder arrow.", height=2.6)
watch(cliff_env, tables["median"], seed=SEED)

# %% tags=["claim"]
# Claim: the median goat does well. The worst is certain of its actions wherever it goes.
good, bad = tables.values()
visits = cliff.visitation(bad)
assert cliff.expected_return(good) > 19 and cliff.expected_return(bad) < 1
assert visits @ bad.amax(1) / visits.sum() > 0.9

# %% [markdown]
r"""
The median goat, which you see walking, heads for the rich grass and then follows the edge. The ruined goat is *certain* of a bad route. Like lesson 01's goat after its one long step, it never tries anything else, so fresh batches hold nothing that could correct it.

### Inside one update

How does a policy become so certain? Here is the actor's part of one update, written out with your `minibatch_indices`. It starts from an untrained network, and from a critic that knows nothing yet. This time we cut the batch into four minibatches, so an epoch is four optimiser steps.
"""


# %%
def one_update(epochs, minibatch_size=64):
    torch.manual_seed(SEED)
    with ppo.Envs(cliff_env, config.num_envs, SEED) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, config)
        rollout = ppo.collect(envs, policy, config.horizon)
    batch = ppo.make_batch(rollout, config)  # runs GAE, and normalises the advantages

    optimizer = torch.optim.Adam(policy.actor.parameters(), lr=config.learning_rate)
    for _ in range(epochs):
        for rows in my_indices(len(batch), minibatch_size):
            optimizer.zero_grad()
            (-unclipped(ppo.Minibatch(policy, batch[rows]))).backward()
            optimizer.step()
    return ppo.Minibatch(policy, batch)  # the whole batch, as the policy sees it now


# %% tags=["varies"]
my_surrogate, my_indices = use("unclipped_surrogate"), use("minibatch_indices")
after = {epochs: one_update(epochs) for epochs in (0, 1, 4, 32)}
print("epochs  surrogate  mean KL  mean probability of the likeliest action")
for epochs, mb in after.items():
    certainty = mb.distribution.probs.amax(1).mean()
    print(f"{epochs:6}  {unclipped(mb):z9.2f}  {mb.kl.mean():7.3f}  {certainty:.2f}")

# %% tags=["claim"]
# Claim: the surrogate keeps rising, and one batch is enough to make the policy all but certain.
assert unclipped(after[32]) > unclipped(after[4]) > unclipped(after[1]) > 0 and certainty > 0.95

# %% [markdown]
r"""
One batch of about two dozen walks is enough to make the policy all but certain. This is the tilted plane again, with a further danger. In fog our advantages were exact, but here they are estimates from a few visits to each square. If an action looks best on its square, even by pure luck, then raising its ratio always pays, until its probability is 1. Nothing in the objective ever says "enough".

### Is it the reuse, or the distance?

More epochs make a longer update, but so does a larger learning rate. To tell the two apart, we go back to $K = 1$, and multiply the learning rate by 4 and by 32 instead.
"""

# %% tags=["varies"]
my_surrogate = use("unclipped_surrogate")
rates = [factor * config.learning_rate for factor in (4, 32)]
bolder = {
    f"K = 1, rate {rate:g}": ppo.Arm(unclipped, replace(config, epochs=1, learning_rate=rate))
    for rate in rates
}
control = ppo.compare(cliff_env, bolder, seeds=seeds, seed=SEED, stacked=True, progress_bar=False)
control

# %% tags=["claim"]
# Claim: four times the rate does about as well as four epochs, and 32 times ruins most runs.
bold, reckless = control.summary().values()
assert bold.beats(final[one]) and bold.high - 3 < final[four].iqm < bold.low + 3
assert bold.beats(reckless) and reckless.iqm < 8

# %% [markdown]
r"""
On this small task, one step at four times the rate does about as well as four epochs. And one huge step ruins the policy without any reuse at all. So what helped, and what then destroyed, was the *distance* moved. An update that is too short wastes the batch, and one that is too long ruins the policy. $K$ and the learning rate both set that distance blindly, and you have to find good values by trial.

Why reuse a batch, then? Because several short steps offer something that one long step cannot. After each short step, an objective can check how far the policy has already moved, and stop pushing. The unclipped surrogate makes no use of that chance. The next two lessons do.

**Question 1.** A friend says: "The goat in fog fell because its batch was too small. With a million walks, the surrogate could be maximised safely." Is that right?

<details><summary>Answer</summary>

No. More walks remove the noise of importance sampling, so equation (4) gets closer to equation (3). But the plane that we drew *is* equation (3), with no sampling at all, and its highest point is the corner where the goat walks into the sea. The error lies in using the old visits. Try `climb(walks=20_000)[-1]`.

</details>

**Question 2.** Why not simply run several epochs on the policy gradient's own objective, $\hat{\mathbb{E}}_t[\hat A_t \log \pi_\theta(a_t \mid s_t)]$?

<details><summary>Answer</summary>

It has the same gradient at the first step. After that, it no longer estimates the improvement, because it ignores that the actions came from another policy. It is also unbounded. For a sample with a negative advantage, it grows without limit as the action's probability goes to 0. In the ratio form, such a sample can gain no more than $\lvert \hat A_t \rvert$.

</details>

## What to remember

- Importance sampling reweights old samples by the ratio $\rho = \pi_\theta / \pi_{\text{old}}$. It is right on average, and noisy when the policies differ much.
- The true improvement is the new policy's visits times its gains. The surrogate uses the *old* visits, so it can rise while the return falls.
- At $\rho = 1$, the surrogate's gradient is the policy gradient.
- The improvement is at least the surrogate minus a constant times the largest KL. The constant is too large to use.
- An update makes $K$ passes over a batch of $NT$ samples, in minibatches of $M$. More passes move the policy further. At first that helps, and then it ruins the policy, because the surrogate never says "enough".

## Challenge: `best_in_fog`

*Extra, unless your teacher sets it. About 25 minutes.*

The surrogate was fooled by the fog. But the batch knew better: some of its walks did go seaward again and again, and it recorded how they ended. Can you find a nearly best policy from one batch, with no second try?

The judge takes four coasts that you have not seen. They differ in their grass, their length and the cost of a fall, and on one a wind blows towards the sea. On each, an old goat in fog makes 20,000 walks. You get its three probabilities, `old`, and the `walks`, in the form that `cliff.sample` returns. The fields `states`, `actions`, `rewards` and `alive` are each `[steps, walks]`. Once a walk has ended, `alive` is False and the rewards are 0.

Return three new probabilities. The judge computes their exact return. On every coast, you must get at least 75% of the way from the old goat's return to the best return in fog. You can practise with `true_return(best_in_fog(cliff.sample(old, 20_000), old[0]))`, although our own coast is longer, and so harder, than the judge's.

<details><summary>Hint</summary>

The surrogate reweights single steps, and so it loses track of where they lead. What else could you reweight? How much likelier is one whole walk under a new policy than under the old one?

</details>

<details><summary>Another hint</summary>

The triangle is small enough to try a few hundred policies. Distrust an estimate that rests on a handful of walks. Or take quite another road, and use the walks to draw a map of the coast.

</details>
"""


# %% tags=["challenge"]
def best_in_fog(walks, old):
    """A batch of walks, and the [3] probabilities that made it -> better probabilities, [3]."""
    ### BEGIN SOLUTION
    # A walk's weight is the product of its steps' ratios. In fog, that depends only on how often
    # it took each action. The weight's noise grows with the walk's length, which is why PPO,
    # whose episodes have hundreds of steps, settles for the surrogate.
    taken = torch.nn.functional.one_hot(walks.actions, 3) * walks.alive[..., None]
    grid = [(i, 20 - i - j, j) for i in range(21) for j in range(21 - i)]
    candidates = (torch.tensor(grid) + 0.2) / 20.6
    log_weights = taken.sum(0).float() @ (candidates / old).log().T  # [walks, candidates]
    estimates = walks.rewards.sum(0) @ log_weights.softmax(0)  # the weights add up to 1
    return candidates[estimates.argmax()]
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("best_in_fog")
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
tally("03")

# %% [markdown]
r"""
**Next:** [04 · The KL-penalty surrogate](04_kl_penalty.ipynb) turns the bound into an algorithm, and stops the goat short of the sea.

## Further reading

- Schulman and others, [Trust Region Policy Optimization](https://arxiv.org/abs/1502.05477). Our equations (2) and (5) are its equations (1) and (9). It credits the lemma, and conservative policy iteration, to Kakade and Langford (2002).
- Schulman and others, [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347). Our equation (4) is its equation (6), and $N$, $T$, $M$ and $K$ come from its Algorithm 1, whose $N$ "actors" are collectors of data, not networks.
"""
