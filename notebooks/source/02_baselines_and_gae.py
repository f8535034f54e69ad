# %% [markdown]
r"""
# 02 · Baselines, critics and GAE

REINFORCE asks of each action: how well did things go afterwards? When things mostly go well, it pushes up *every* action that it tries, and relies on the good ones being pushed a little harder. A more useful question is: did things go **better than expected**? To ask that, an agent must learn what to expect.

**After this lesson you can**

- read a map of values, and define the value, the action value and the advantage;
- prove that a baseline adds no bias, and measure what it is worth;
- estimate advantages with GAE, and get it right wherever an episode ends;
- train an actor and a critic together.

*About 75 minutes. Builds on lessons 00 and 01.*
"""

# %% tags=["setup"]
from copy import deepcopy

import torch

import ppo_lite as ppo
from ppo_lite.course import challenge, check, choice, cliff_env, counted, diagrams, explore
from ppo_lite.course import make_cliff, maps, plots, prepare, show, slider, tally, use, watch
from ppo_lite.course.lessons.lesson02 import Herd

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. What to expect: $V$, $Q$ and $A$

We return to the cliff of lesson 01. The goat walks ten steps along the coast, and at each it eats the grass under its feet and then goes inland, straight or seaward. The four rows of grass pay 0, 1, 2 and 3, and beyond the richest lies the sea, which pays $-10$ and ends the walk. Nothing is discounted here, so $\gamma = 1$, and the best possible return is 24.

Put the goat on some square, and let it walk on. What it collects from there is the reward-to-go, $G_t = r_t + \gamma r_{t+1} + \gamma^2 r_{t+2} + \cdots$. That is random, because the goat's choices are. Its average is the **value** of the state:

$$
V(s) = \mathbb{E}[G_t \mid s_t = s] .
$$

A value depends on the policy as well as on the state. We start with a goat that chooses at random.

**Predict.** Halfway along the coast, which row has the highest value for this goat?

? Grass 3, the richest :: It would be for a careful goat. This one steps from there into the sea one time in three.
? Grass 2, one row from the edge :: Yes. The grass is good there, and no single step can end in the sea.
? Grass 0, the safest :: It is safe, but there is nothing to eat. A value counts the food as well as the danger.
"""

# %% tags=["drawing"]
# Draws the exact values of the random goat.
cliff = make_cliff()
at_random = torch.full((len(cliff.states), 3), 1 / 3)  # a row per square, a column per action
no_sea = torch.where(cliff.rewards[:, 0] < 0, torch.nan, 0)  # added to a map, it blanks the sea
show(
    maps.coast(
        cliff, cliff.values(at_random) + no_sea, limits=(0, 7), title="V of the random goat"
    ),
    description="The exact value of every square of land. No walk can reach the grey ones.",
    height=3,
)

# %% tags=["claim"]
# Claim: halfway, grass 2 is best and the edge is worst. The worked example is right.
grid = cliff.values(at_random).view(5, 10)
assert (grid[:4, 4:6].argmax(0) == 2).all() and (grid[:4, 4:6].argmin(0) == 3).all()
assert round(grid[0, 0].item(), 1) == 5.6 and abs(grid[3, 8] - 4 / 3) < 1e-4
assert torch.allclose(cliff.q_values(at_random)[38], torch.tensor([5.0, 6, -7]))

# %% [markdown]
r"""
::: result
Halfway along, grass 2 is best, and the rich edge is the worst land of all, because this goat so often falls from it. Values shrink towards the right, where fewer steps are left. The value of the starting square, 5.6, is the goat's expected return $J$.
:::

Where do these numbers come from? Take the square on grass 3 at step 8. The goat eats 3 there. If it then goes inland, it reaches a square worth 2, so that action is worth $3 + 2 = 5$ in all. Going straight is worth $3 + 3 = 6$. A square of sea is worth $-10$, so going seaward is worth $3 - 10 = -7$. These are the **action values** $Q(s, a)$: what to expect if we take action $a$ first, and follow the policy afterwards. The goat takes each a third of the time, so the square's value is $(5 + 6 - 7) / 3 = 1.3$.

The same two steps work in any world. Write $r(s, a)$ for the reward, and $P(s' \mid s, a)$ for the probability that the action leads to the state $s'$:

$$
Q(s, a) = r(s, a) + \gamma \sum_{s'} P(s' \mid s, a)\, V(s') ,
\qquad
V(s) = \sum_a \pi(a \mid s)\, Q(s, a) . \tag{1}
$$

Together these are the **Bellman equation**: on average, a state's value is the next reward plus the discounted value of the next state. After a termination nothing more is earned, so the next value counts as 0. There is one such linear equation for each state, and solving them together gave us the map.

Now we can say what "better than expected" means. The **advantage** of an action is

$$
A(s, a) = Q(s, a) - V(s) .
$$

On our square, going straight has the advantage $6 - 1.3 = 4.7$, and going seaward $-7 - 1.3 = -8.3$.

### Exercise 1: `advantages_from_q`

*Difficulty ●○○ · about 5 minutes*

You have $Q$ and the policy's probabilities as tables `[n_states, n_actions]`, with a row per state and a column per action. Return the table of advantages.

<details><summary>Hint</summary>

Get $V$ from the right half of equation (1). `keepdim=True` keeps it as a column, ready to subtract.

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

# %% tags=["widget", "drawing"]
# Draws Q and your advantages, for an action of your choice.
my_advantages = use("advantages_from_q")
q = cliff.q_values(at_random)
advantages = my_advantages(q, at_random)


def draw_action(action):
    column = cliff.actions.index(action)
    return tuple(
        maps.coast(cliff, table[:, column] + no_sea, limits=(-1, 1), title=f"{name} of “{action}”")
        for name, table in (("Q", q), ("A", advantages))
    )


explore(
    draw_action,
    "The action value and the advantage of one action. Positive is orange, and negative is white.",
    height=2.5,
    action=choice("action", cliff.actions[::-1]),
)

# %% tags=["claim"]
# Claim: Q of seaward is positive on grass 2, where A is negative until step 8.
assert (at_random * advantages).sum(1).abs().max() < 1e-5
seaward = advantages[:, 2].view(5, 10)
assert (q[20:30, 2] > 0).all() and (seaward[2, :8] < 0).all() and seaward[2, 8] > 0
assert (seaward[:2, :7] > 0).all()

# %% [markdown]
r"""
Look at "seaward" along grass 2. $Q$ is positive there, so on average a try of that action makes REINFORCE push it up. But $A$ is negative until step 8: the other actions are better, and this goat should go seaward *less*. On every square the advantages average to zero under the policy, because $V$ is the average of $Q$. Use the menu to see which actions make up for it.

## 2. Baselines

Why should it matter that every action is pushed up, if the better ones are pushed harder? Take two equally likely actions, whose returns are 21 and 19, and follow the logit of the first. Lesson 01's score $\psi = \nabla \log \pi_\theta(a \mid s)$ is $+\tfrac12$ for that logit when we take the first action, and $-\tfrac12$ when we take the second. One sample of the gradient is the return times the score:

| Weight on the score | First action | Second action | Average |
|---|---|---|---|
| the return | $21 \times \tfrac12 = 10.5$ | $19 \times (-\tfrac12) = -9.5$ | 0.5 |
| the return minus 20 | $1 \times \tfrac12 = 0.5$ | $(-1) \times (-\tfrac12) = 0.5$ | 0.5 |

In the first row, a gradient of 0.5 is hidden under noise of $\pm 10$. In the second, the average is the same and the noise is gone.

The number that we subtract is called a **baseline**, $b(s)$. It may depend on the state, but *not on the action*. In a given state it is then a constant, and lesson 01 showed that the score has mean zero. So

$$
\mathbb{E}_{a \sim \pi_\theta}\left[\, b(s)\, \psi \,\right] = b(s)\; \mathbb{E}_{a \sim \pi_\theta}[\psi] = 0 ,
$$

and subtracting it leaves the policy gradient as it was:

$$
\nabla J(\theta) = \mathbb{E}\left[ \sum_t \gamma^t\, \big(G_t - b(s_t)\big)\, \nabla \log \pi_\theta(a_t \mid s_t) \right] . \tag{2}
$$

A baseline adds no bias, however badly it is chosen. It changes only the noise. The usual choice is $b = V$. The weight $G_t - V(s_t)$ then says how much better things went than expected. For a given action, $G_t$ averages to $Q$, so this weight averages to $Q - V$, the advantage. We call it an **advantage estimate**, $\hat A_t$. A hat always marks an estimate.

### Does the goat learn better?

A learning goat does not know $V$. So it keeps a table of guesses $\hat V$, and moves each towards the rewards-to-go that it has just seen from that square. Such a learnt predictor of values is called a **critic**, and the policy beside it is the **actor**.

We train tables on the cliff with REINFORCE, on two walks for each update. The two methods differ only in the weight that they put on each step's score. `played.states` holds the square of each step, and `values` is the critic's table.
"""

# %%
walks = 2  # for each update
methods = {
    "no baseline": lambda played, to_go, values: to_go,
    "learnt baseline": lambda played, to_go, values: to_go - values[played.states],
}

# %% [markdown]
r"""
Smaller weights make smaller steps, so one learning rate for both would be unfair. Each method tries a whole grid of rates. Its best rate then runs again on fresh seeds, so that a lucky win cannot flatter it.

**Predict.** Both methods follow the same gradient on average. With each at its own best rate, which ends higher?

? They end level :: They would with endless patience and tiny steps. With a fixed number of walks, noise has a price.
? The one without a baseline, since its pushes are larger :: The learning rate can make any push larger. It enlarges the noise just as much.
? The one with a baseline :: Yes. Look also at which of the two can stand the higher learning rate.
"""

# %% tags=["varies", "drawing"]
# Tunes and trains both methods, in a few seconds, and draws their final returns.
rates = torch.tensor([0.01, 0.03, 0.1, 0.3, 1, 3])
seeds, fresh_seeds = 32, 256
updates = 300


def train_goats(weigh, rates, updates, exact_critic=False):
    """Train one goat for each of the learning `rates`. Returns their exact final returns."""
    herd = Herd(cliff, goats=len(rates))  # stacks the tables of independent goats in one tensor
    logits, values = torch.zeros(herd.size, 3), torch.zeros(herd.size)
    rate = rates.repeat_interleave(len(cliff.states))[:, None]  # for each row of the logits
    for _ in range(updates):
        probs = logits.softmax(-1)
        played = herd.sample(probs, walks)
        to_go = played.rewards.flip(0).cumsum(0).flip(0)  # the reward-to-go, for γ = 1
        weights = weigh(played, to_go, herd.values(probs) if exact_critic else values)
        logits += rate * herd.gradient(probs, played, weights)  # the mean of weight × score
        values += 0.3 * (herd.averages(played, to_go, otherwise=values) - values)  # the critic
    return herd.expected_returns(logits.softmax(-1))


def tune_and_train(weigh, **settings):
    """The final returns on the grid [seeds, rates], the best rate, and its fresh returns."""
    grid = train_goats(weigh, rates.repeat(seeds), **settings).view(seeds, -1)
    best = rates[ppo.iqm(grid).iqm.argmax()]
    return grid, best, train_goats(weigh, best.repeat(fresh_seeds), **settings)


torch.manual_seed(SEED)
tuned = {name: tune_and_train(weigh, updates=updates) for name, weigh in methods.items()}
finals = {f"{name}, rate\xa0{best:g}": fresh for name, (_, best, fresh) in tuned.items()}
show(
    plots.lines(
        rates,
        {name: grid for name, (grid, _, _) in tuned.items()},
        xscale="log",
        xticks=rates.tolist(),
        xticklabels=[f"{rate:g}" for rate in rates],
        xlabel="learning rate",
        ylabel="return of the final policy",
        title=f"Every rate, on {counted(seeds, 'seed')}",
    ),
    plots.scores(finals, title=f"The best rate, on {counted(fresh_seeds, 'fresh seed')}"),
    description=f"The exact return after {counted(updates, 'update')}. Lines and diamonds are "
    "IQMs with 95% intervals, and a dot is a seed.",
)
for name, returns in finals.items():
    form = "{}: {:.1f} ({:.1f} to {:.1f})" if len(returns) > 5 else "{}: {:.1f}"
    print(form.format(name, *ppo.iqm(returns)))

# %% tags=["claim"]
# Claim: both winners lie inside the grid, and the baseline wins by two or three.
(bare, bare_rate, without), (based, based_rate, with_baseline) = tuned.values()
assert rates[0] < bare_rate < rates[-1] and rates[0] < based_rate < rates[-1]
assert ppo.iqm(with_baseline).beats(ppo.iqm(without))
assert 0.8 < ppo.iqm(with_baseline).iqm - ppo.iqm(without).iqm < 4
# Claim: at the smallest rate they are level, and the baseline stands large ones better.
assert abs(ppo.iqm(bare).iqm[0] - ppo.iqm(based).iqm[0]) < 1.2
assert ppo.iqm(based[:, 3:].mean(1)).beats(ppo.iqm(bare[:, 3:].mean(1)))
# Claim: at large rates, most goats end sure of one route, whose return is a whole number.
assert ((bare[:, 3:] - bare[:, 3:].round()).abs() < 0.1).float().mean() > 0.6

# %% [markdown]
r"""
::: result
The baseline wins by about two points, and the intervals are well apart. At the smallest rate the two are level, because many tiny steps average the noise away. But tiny steps do not get far. With larger steps, noise can make a goat sure of a poor route before it has tried a better one. **A baseline removes noise, and so allows larger steps.** (The dots gather in columns because a goat that is sure of its route always gets the same whole number.)
:::

**Now change this and see.** We gave each update only two walks, so that noise would hurt. Set `walks = 16`, and rerun both cells: both methods improve, and the gap narrows. Put it back to 2 afterwards.

## 3. Judging an action after one step

$G_t - \hat V(s_t)$ is still noisy. If the goat makes a good move and falls into the sea five steps later, the good move shares the blame. The critic can help here too. Instead of waiting to see what follows the move, we ask the critic what the *next* square is worth:

$$
\delta_t = r_t + \gamma\, \hat V(s_{t+1}) - \hat V(s_t) . \tag{3}
$$

This is the **temporal-difference (TD) error**, $\delta$ (delta): what we expect after the step, minus what we expected before it. If the critic is exact, then by the Bellman equation the first two terms average to $Q(s_t, a_t)$, so $\delta_t$ averages to the advantage.

Using our own estimate in place of the rest of the episode is called **bootstrapping**. If the step terminated the episode, there is no rest, and $\hat V(s_{t+1})$ is replaced by 0.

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
Try it on our square at step 8, which is worth 1.3 and pays 3. Three goats leave it, by the three actions, for squares worth 2, 3 and $-10$. Their TD errors should be the advantages of section 1.
"""

# %%
my_td_errors = use("td_errors")
rewards, values = torch.full((1, 3), 3.0), torch.full((1, 3), 4 / 3)  # one step, three goats
next_values = torch.tensor([[2.0, 3.0, -10.0]])
terminated = torch.tensor([[False, False, False]])  # the sea pays its −10 on the next step
deltas = my_td_errors(rewards, values, next_values, terminated, 1.0)
print("TD errors of inland, straight and seaward:", deltas[0])

# %% tags=["claim"]
# Claim: they are that square's advantages.
assert torch.allclose(deltas[0], cliff.advantages(at_random)[38], atol=1e-4)

# %% [markdown]
r"""
## 4. Generalised advantage estimation

We now have two estimates of the advantage, with opposite faults.

- $G_t - \hat V(s_t)$ contains the luck of every later step. But it uses the critic only as a baseline, so a wrong critic cannot bias the gradient.
- $\delta_t$ contains the luck of one step only. But the next square depends on the action, so $\hat V(s_{t+1})$ is not a baseline, and its errors do not cancel. A critic that overrates a square lures the actor towards it, and that is a bias.

There is a path from one to the other. Add the next TD error to the first, discounted. $\hat V(s_{t+1})$ appears once with each sign, and cancels:

$$
\delta_t + \gamma\, \delta_{t+1} = r_t + \gamma\, r_{t+1} + \gamma^2\, \hat V(s_{t+2}) - \hat V(s_t) .
$$

This estimate uses two real rewards before it asks the critic. Each further TD error swaps one more guess for a real reward. If we go on until the episode terminates, no guess about the future is left, and the sum is $G_t - \hat V(s_t)$.

**Generalised advantage estimation (GAE)**, by Schulman and others, lets the later TD errors fade out gradually. Choose a number $\lambda$ (lambda) from 0 to 1, and give the error that lies $l$ steps ahead the extra factor $\lambda^l$:

$$
\hat A_t = \delta_t + \gamma \lambda\, \delta_{t+1} + (\gamma \lambda)^2\, \delta_{t+2} + \cdots
\qquad \text{or, step by step,} \qquad
\hat A_t = \delta_t + \gamma \lambda\, \hat A_{t+1} . \tag{4}
$$

At $\lambda = 0$ this is $\delta_t$, and at $\lambda = 1$ it is $G_t - \hat V(s_t)$. In between, $\lambda$ says how far we trust the rewards that we saw, rather than the critic.

### Three ways for the sum to end

Thanks to bootstrapping, we need not wait for whole episodes. We can run `N` environments for a fixed number of steps `T`, learn from those, and carry on from where they stand. Such a block of steps is a **rollout**. In it, a sum can meet three kinds of boundary: a termination, a time limit (lesson 00's truncation), and the rollout's last row. At each we must answer two separate questions. Does the *sum* go on? And does the next state have a *value*?
"""

# %%
diagrams.episode_ends()

# %% [markdown]
r"""
The sum stops at all three: what follows belongs to another episode, or has not happened yet. But only a termination makes the next value 0. At a time limit, and where the rollout stops, the world would have gone on, and the critic stands in for what we did not see. If both flags are set, the task did end, and `terminated` wins.

> **Misconception: "done is done".** Take a step with reward 1, $\gamma = 0.5$ and $\hat V(s_t) = 0$, which hits the time limit in a state worth 10. Its advantage is $1 + 0.5 \times 10 = 6$. Treat the limit as a termination and you get 1: the agent is punished for the clock. Nothing crashes, so this bug can live for years.

### Exercise 3: `gae`

*Difficulty ●●● · about 15 minutes*

Write equation (4) for `[T, N]` tensors, with all three boundaries. The flags at row `t` say that step `t` was the last of its episode. At such a step, `next_values` holds the value of that episode's final observation. The parameter is spelled `lam`, because `lambda` is a Python keyword. Leave the arguments unchanged.

<details><summary>Hint 1</summary>

Compare the right half of equation (4) with your `reward_to_go`. What plays the part of the reward, and what the part of the discount?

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
### Who gets the blame?

Take one walk of the random goat. It sets out towards the better grass, which is wise, but at step 5 it goes over the edge. We give each of its steps to your `gae`.

**Predict.** The first step, from grass 0 to grass 1, is a good one. With the exact critic, which $\lambda$ gives it a positive estimate?

? λ = 0, but not λ = 1 :: Yes. At λ = 0 it is judged by the square that it reached. Slide λ down, and watch the blame draw back to the fatal step.
? λ = 1, but not λ = 0 :: At λ = 1 it is judged by all that followed, and that includes the fall. Slide λ down.
? Both, since the critic is exact :: Both are right on average over many walks. On this walk, λ = 1 also counts the fall. Slide λ down.
"""

# %% tags=["widget", "drawing"]
# Draws the walk on the critic's map, and each step's estimate beside its exact advantage.
my_gae = use("gae")
rows = torch.tensor([0, 1, 1, 2, 2, 3, 4])  # where it stands at each step; row 4 is the sea
route = rows * cliff.columns + torch.arange(len(rows))  # the same, as states


def estimates_on_route(values, lam):
    """GAE for each step of the route, given a critic's table of values."""
    last = torch.arange(len(route)) == len(route) - 1
    steps = cliff.rewards[route, 0], values[route], values[route.roll(-1)], last, last & False
    return my_gae(*(field[:, None] for field in steps), cliff.gamma, lam)[:, 0]


critics = {"exact": cliff.values(at_random), "0 everywhere": torch.zeros(len(cliff.states))}


def draw_route(critic, lam):
    taken = torch.cat([rows.diff() + 1, torch.tensor([1])])
    both = {
        "A, the exact advantage": cliff.advantages(at_random)[route, taken],
        "GAE": estimates_on_route(critics[critic], lam),
    }
    coast = maps.coast(
        cliff, critics[critic] + no_sea, limits=(0, 8), title="The critic, and the walk"
    )

    def with_walk(axes):
        coast(axes)
        axes.plot(rows, color="#FFFFFF", linewidth=14, alpha=0.6, zorder=1)
        axes.plot(rows, color="#332288", linewidth=14, alpha=0.2, zorder=1)

    steps = [str(step) for step in range(len(route))]
    labels = {"xlabel": "step of the walk", "ylabel": "advantage", "ylim": (-14, 6)}
    return with_walk, plots.bars(steps, both, title=f"λ = {lam:g}", **labels)


explore(
    draw_route,
    "A walk on the critic's map of values, and the estimated and exact advantage of each step.",
    height=3,
    critic=choice("critic", list(critics)),
    lam=slider("λ", [0, 0.25, 0.5, 0.75, 0.9, 1], start=1),
)

# %% tags=["claim"]
# Claim: with the exact critic, λ = 1 blames every move, and λ = 0 gives the exact advantages.
assert (estimates_on_route(critics["exact"], 1)[:-1] < -5).all()
sharp = estimates_on_route(critics["exact"], 0)[:-1]
assert torch.allclose(sharp, cliff.advantages(at_random)[route[:-1], rows.diff() + 1], atol=1e-4)
assert sharp[0] > 1 and sharp.argmin() == 5
# Claim: with a critic of zeros, λ = 0 praises the fatal step most, and λ = 1 blames it.
blank = critics["0 everywhere"]
assert estimates_on_route(blank, 0).argmax() == 5 and estimates_on_route(blank, 1)[5] == -7

# %% [markdown]
r"""
::: result
At $\lambda = 1$, every move is blamed for the fall. At $\lambda = 0$, the first step gets its credit, and the large blame lands on step 5 alone. The estimates are then the exact advantages, because on this cliff an action always leads to the same square.
:::

Now choose the critic that says 0 everywhere, as an untrained one nearly does. At $\lambda = 0$, the fatal step gets the *highest* estimate of all, because the goat ate well there and the critic sees no danger ahead. The $-10$ is blamed on step 6, in the sea, where no action matters any more. Raise $\lambda$, and the real fall puts that right.

### Which $\lambda$ learns best?

One walk is only an anecdote. So we train goats as in section 2, with your `gae` as the weight, and give each $\lambda$ its own best learning rate. We try two critics: the learnt table, and the exact $V$ of the goat's current policy, which no real agent has.
"""

# %% tags=["varies", "drawing"]
# Tunes and trains every λ with both critics, in about ten seconds, and draws the final returns.
my_gae = use("gae")
lams = (0, 0.5, 0.75, 1)
short_updates = 60


def gae_weights(lam):
    def weigh(played, to_go, values):
        before, after = values[played.states], values[played.next_states]
        never = torch.zeros_like(played.done)  # no walk is truncated
        return my_gae(played.rewards, before, after, played.done, never, cliff.gamma, lam)

    return weigh


torch.manual_seed(SEED)
swept = {
    name: [tune_and_train(gae_weights(lam), updates=short_updates, exact_critic=on) for lam in lams]
    for name, on in {"with the exact critic": True, "with the learnt critic": False}.items()
}
by_lam = {name: torch.stack([fresh for _, _, fresh in runs], 1) for name, runs in swept.items()}
show(
    plots.lines(lams, by_lam, xlabel="λ", xticks=lams, ylabel="return of the final policy"),
    description=f"The exact return after {counted(short_updates, 'update')}, at each λ's best "
    f"rate: the IQM of {counted(fresh_seeds, 'fresh seed')}, with its 95% interval.",
)

# %% tags=["claim"]
# Claim: λ = 0 beats λ = 1 with the exact critic, and loses with the learnt one.
exact, learnt = ([ppo.iqm(returns) for returns in table.T] for table in by_lam.values())
assert exact[0].beats(exact[-1]) and learnt[-1].beats(learnt[0]) and learnt[2].beats(learnt[0])
assert all(rates[0] < best < rates[-1] for runs in swept.values() for _, best, _ in runs)

# %% [markdown]
r"""
With the exact critic, $\lambda = 0$ beats $\lambda = 1$, because the later rewards add nothing but noise. With the learnt critic, which starts out knowing nothing, the order is reversed. **The less you can trust the critic, the higher $\lambda$ should be.**

Real critics are always somewhat wrong, so $\lambda$ is usually set close to 1, and the PPO paper uses 0.95. In an episode of a thousand steps, that still shuts out the luck of all but the next few dozen.

**Question 1.** In CartPole every step pays 1. Suppose that $\lambda = 0$ and the critic outputs 0 everywhere. What does the actor learn?

<details><summary>Answer</summary>

Nothing. Every TD error is 1, whatever the action, even on the step where the pole falls, and a constant times the score has mean zero. With $\lambda = 0$, all that the actor can know about the future has to pass through the critic.

</details>

## 5. A network as the critic

Most worlds have too many states for a table, so the critic is usually a second network. It learns by regression, and needs a target for each state. Our table used the reward-to-go, but a rollout may stop before that is known. GAE has already dealt with this. $\hat A_t$ estimates how much better things went than the critic predicted, so adding the prediction back gives a corrected prediction:

$$
\hat R_t = \hat A_t + \hat V_{\text{old}}(s_t) ,
\qquad
\text{critic's loss} = \frac{1}{2B} \sum_{i=1}^{B} \big( \hat V(s_i) - \hat R_i \big)^2 .
$$

$\hat R_t$ is the **target**, $\hat V_{\text{old}}$ is the prediction that went into GAE, and $B$ is the number of steps in the batch. At $\lambda = 1$ the target is the reward-to-go, completed by the critic's value wherever we stopped watching. Code usually calls the targets `returns`.

Targets and advantages must be *constants*, although a network helped to compute them. In equation (2) the gradient acts on $\log \pi$ alone. If it could flow into $\hat A$, the optimiser would improve the actor's objective by changing the critic's opinion. If it could flow into $\hat R$, the target would move to meet the prediction. `x.detach()` gives the numbers of `x` without their gradient, and prevents both.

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
One more habit is nearly universal. Before the actor sees a batch's advantages, they are **normalised** to mean 0 and standard deviation 1. Subtracting the mean is one more baseline. Dividing by the deviation makes the size of the gradient independent of the units of reward, so that a learning rate carries over better from task to task. The critic's targets are built from the advantages *before* this step.

### Exercise 5: `normalize_advantages`

*Difficulty ●○○ · about 3 minutes*

Subtract the mean, and divide by the standard deviation plus `1e-8`. Use the deviation that divides by $B$, not by $B - 1$, so that a batch of one sample gives 0 and not NaN.

Equal advantages must give 0 too, and that takes one more step. A computer stores 0.35 with about seven digits, so the mean of eight such numbers can be off by $3 \times 10^{-8}$. Dividing by `1e-8` would turn that rounding error into an advantage of 3. So return zeros if the deviation is at most `1e-6` times the largest absolute advantage.

<details><summary>Hint</summary>

Read what the `correction` argument of `torch.std` does. `torch.where(equal, 0.0, x)` gives zeros if `equal` is true, and otherwise `x`.

</details>
"""


# %% tags=["exercise"]
def normalize_advantages(advantages):
    """[B] -> [B]."""
    ### BEGIN SOLUTION
    centred, spread = advantages - advantages.mean(), advantages.std(correction=0)
    equal = spread <= 1e-6 * advantages.abs().max()
    return torch.where(equal, 0.0, centred / (spread + 1e-8))
    ### END SOLUTION


# %% tags=["check"]
check("normalize_advantages")

# %% [markdown]
r"""
**Question 2.** A batch has advantages 1, 2 and 6. After centring, two of them are negative, so two "good" actions are made less likely. Is that a bug?

<details><summary>Answer</summary>

No. True advantages average to zero under the policy, so in a large batch a positive mean says that the critic was too pessimistic, not that every action was good. By section 2, shifting all weights by a constant leaves the expected gradient as it was. The batch's mean is not quite a constant, though, since it depends on the batch's own actions. That adds a bias, which shrinks as the batch grows. So normalise over many samples, and not over three.

</details>

## 6. Advantage actor-critic

Put the pieces together and you have **A2C**, the advantage actor-critic. It repeats four things: collect a rollout, estimate its advantages, take one step with the actor, and fit the critic.

Three tools from the package do the bookkeeping. `ppo.Policy` holds both networks, `ppo.Envs` runs environments side by side, and `ppo.collect` records a rollout from them, with the critic's values. After an episode ends, its environment spends one step on restarting, and the mask `valid` leaves that step out.
"""

# %%
config = ppo.Config(hidden_sizes=(32, 32), normalize_observations=False)
scale = 0.1  # shrinks the rewards, because a fresh network learns small values sooner


def a2c(env, seed, gamma, lam=0.9, updates=50):
    """Returns a copy of the policy after each update."""
    policies = []
    with ppo.seeded(seed), ppo.Envs(env, num_envs=16, seed=seed) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, config)
        actor_optimizer = torch.optim.Adam(policy.actor.parameters(), lr=0.01)
        critic_optimizer = torch.optim.Adam(policy.critic.parameters(), lr=0.01)
        for _ in range(updates):
            r = ppo.collect(envs, policy, horizon=32)  # 1. a rollout: T = 32, with no gradients
            obs, actions, values = r.obs[r.valid], r.actions[r.valid], r.values[r.valid]

            advantages = my_gae(  # 2. estimate its advantages
                scale * r.rewards, r.values, r.next_values, r.terminated, r.truncated, gamma, lam
            )[r.valid]

            log_prob = policy.distribution(policy(obs)).log_prob(actions)
            actor_loss = -(log_prob * my_normalize(advantages)).mean()  # as in lesson 01
            actor_optimizer.zero_grad()
            actor_loss.backward()
            actor_optimizer.step()  # 3. one step with the actor

            for _ in range(10):  # 4. fit the critic; this is regression, so it may take more steps
                critic_optimizer.zero_grad()
                my_critic_loss(policy.critic(obs), values, advantages).backward()
                critic_optimizer.step()
            policies.append(deepcopy(policy))
    return policies


# %% [markdown]
r"""
We train one agent on the cliff, and watch it walk. The networks see the goat's square as 50 inputs, of which one is 1 and the rest are 0.
"""

# %% tags=["varies"]
my_gae, my_critic_loss = use("gae"), use("critic_loss")
my_normalize = use("normalize_advantages")
policies = a2c(cliff_env, SEED, cliff.gamma)
watch(cliff_env, ppo.Agent(policies[-1]))

# %% [markdown]
r"""
On the cliff we can check the critic's work, because we can solve for the exact values of the actor's policy.
"""

# %% tags=["widget", "drawing", "varies"]
# Draws the critic's values beside the exact ones, under a slider for the update.
squares = torch.eye(len(cliff.states))  # the observation of each square


@torch.no_grad()
def tables(policy):
    """The actor's probabilities [S, 3], and the critic's values [S] in the rewards' units."""
    return policy(squares).softmax(-1), policy.value(squares) / scale


def draw_values(update):
    probs, learnt = tables(policies[update - 1])
    title = f"Exact, for this actor (J = {cliff.expected_return(probs):.1f})"
    return (
        maps.coast(cliff, learnt + no_sea, limits=(0, 24), title="Learnt by the critic"),
        maps.coast(cliff, cliff.values(probs) + no_sea, limits=(0, 24), title=title),
    )


stops = sorted({1, *range(5, len(policies), 5), len(policies)})
explore(
    draw_values,
    "The critic's value of every square, beside the exact value under the actor's policy.",
    height=2.5,
    update=slider("after update", stops, start=stops[-1]),
)

# %% tags=["claim"]
# Claim: A2C learns the cliff. Its critic is close on the route, and further off elsewhere.
probs, learnt = tables(policies[-1])
visits, error = cliff.visitation(probs), (learnt - cliff.values(probs)).abs()
elsewhere = (cliff.visitation(at_random) > 1e-7) & (visits < 0.01) & no_sea.isfinite()
on_route = visits @ error / visits.sum()
assert cliff.expected_return(probs) > 20 and on_route < 1 and error[elsewhere].max() > 1
assert error[elsewhere].mean() > on_route

# %% [markdown]
r"""
On the goat's route the two maps agree closely. Away from it, some squares are off by a point or more, because the goat has stopped going there. A critic is only as good as its recent data.

Now slide back to the first update, and step forwards. The *exact* map changes too. The edge, which was the worst land for the random goat, becomes the best once the goat has learnt not to fall. So a critic chases a moving target, and is rarely quite right while the actor is still learning. That is why we keep $\lambda$ high.

Nothing in `a2c` knows about cliffs. To balance lesson 00's pole with it, run `pole = a2c("CartPole-v1", SEED, gamma=0.98)`, and then `watch("CartPole-v1", ppo.Agent(pole[-1]))`.

## What to remember

- $V$ is what to expect from a state, and $Q$ what to expect after an action. The advantage $A = Q - V$ says how much better the action is than the policy's usual choice.
- A baseline that ignores the action never biases the gradient. A good one removes noise, and so allows larger steps.
- GAE is a fading sum of TD errors. A low $\lambda$ trusts the critic and risks bias. A high one trusts the rewards and lets in their noise.
- Every boundary cuts the sum. Only `terminated` drops the next value.
- The critic's target is advantage plus old value. Targets and advantages carry no gradient.

## Challenge: `weights_in_any_weather`

*Extra, unless your teacher sets it. About 20 minutes.*

On a fine day everything tastes better, and in the rain everything tastes worse. Each walk now has its own weather: a random number, with mean 0 and standard deviation 50, that is added to *every* reward of that walk. The goat is not told the weather, and its state does not show it. So no table of values can remove this noise, which is far larger than the differences in the grass.

Write the weights that go on the scores. You get one goat's batch of 8 walks. `alive` is false after a walk has ended, where the rewards are 0 and your weights are ignored.

A judge trains twelve goats on each of three coasts, with the rich grass in different rows. Each goat gets 60 updates. Your weights are rescaled to a mean square of 1, so their overall size does not matter. On every coast, the goats' mean exact return must get 75% of the way from the random goat's to the best possible.

<details><summary>Hint 1</summary>

Read the proof in section 2 again. Must a baseline depend on the state alone, or only not on the action? Which rewards of a walk can the action at step $t$ not have changed?

</details>
<details><summary>Hint 2</summary>

Once the weather is gone, you are back at plain REINFORCE, which was not the best that we could do. The other seven walks can tell you what to expect.

</details>
"""


# %% tags=["challenge"]
def weights_in_any_weather(states, rewards, alive):
    """states: [T, N] integers, rewards: [T, N], alive: [T, N] booleans -> weights [T, N]."""
    ### BEGIN SOLUTION
    # The first reward comes before any choice, and shows the weather.
    calm = (rewards - rewards[0]) * alive
    ahead = calm.flip(0).cumsum(0).flip(0) - calm  # an action cannot change its own step's grass
    usual = ahead.sum(1, keepdim=True) / alive.sum(1, keepdim=True).clamp(min=1)
    return ahead - usual
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("weights_in_any_weather")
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
tally("02")

# %% [markdown]
r"""
**Next:** [03 · Reusing a batch](03_reusing_a_batch.ipynb) removes a waste. Our critic takes ten steps on each rollout, but the actor takes only one before the data is thrown away.

## Further reading

- Schulman and others, [High-Dimensional Continuous Control Using Generalized Advantage Estimation](https://arxiv.org/abs/1506.02438). Our equation (4) is its equation (16). It found $\lambda$ between 0.9 and 0.99 usually best.
- Sutton and Barto, [*Reinforcement Learning: An Introduction*](http://incompleteideas.net/book/the-book-2nd.html), sections 13.4 and 13.5, on baselines and actor-critic methods.
- Greensmith, Bartlett and Baxter, *Variance Reduction Techniques for Gradient Estimates in Reinforcement Learning*, derives the baseline with the least variance, and shows that the average value is not it.
- Chung and others, [Beyond Variance Reduction](https://arxiv.org/abs/2008.13773), shows that two baselines with the same variance can still make a policy learn differently.
- Mnih and others, [Asynchronous Methods for Deep Reinforcement Learning](https://arxiv.org/abs/1602.01783), introduces A3C. A2C is the same idea with its data collected in lockstep.
"""
