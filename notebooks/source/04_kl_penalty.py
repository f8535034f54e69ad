# %% [markdown]
r"""
# 04 · The KL-penalty surrogate

In lesson 03, a goat followed the surrogate into the sea. The surrogate is right near the old policy, but nothing in it says "stay near". We also met a theorem with a remedy: subtract a constant times the distance moved. Its constant was so large that the goat could hardly move at all. Can we keep the idea, and find a constant that works?

**After this lesson you can**

- compute the KL divergence between two policies, and say why its direction matters;
- hold an update back with a KL penalty, and predict how far it will go;
- explain why no one weight suits every task or every moment, and let the algorithm choose it;
- estimate the KL from samples, and explain a negative estimate.

*About 75 minutes. Builds on lessons 01 to 03.*
"""

# %% tags=["setup"]
from dataclasses import dataclass, replace

import torch

import ppo_lite as ppo
from ppo_lite.course import CAUTIOUS, SHORT_RUN, challenge, check, cliff_env, counted, explore
from ppo_lite.course import make_cliff, maps, plots, prepare, show, slider, tally, use, watch
from ppo_lite.course.lessons.lesson04 import advantages_of_actions, peak_of_penalty

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. How far has a policy moved?

To charge for distance, we must first measure it. The distance between the *weights* will not do. Add 100 to every logit, and the policy does not change at all. Add 2 to one of two equal logits, and a coin toss becomes 88 to 12. We need to measure the change in *behaviour*.

Here is a way. Let the old policy act, and ask how surprised each policy is by its actions. Call $-\log \pi(a)$ a policy's **surprise** at the action $a$. It is 0 for an action that the policy always takes, and huge for one that it almost never takes. The new policy's *extra* surprise, averaged over the old policy's actions in one state, is the **Kullback-Leibler (KL) divergence**:

$$
\mathrm{KL}(\text{old} \,\Vert\, \text{new}) = \sum_a \pi_{\text{old}}(a) \log \frac{\pi_{\text{old}}(a)}{\pi_\theta(a)} = \mathbb{E}_{a \sim \pi_{\text{old}}}\left[ -\log \rho \right] , \tag{1}
$$

where $\rho = \pi_\theta(a) / \pi_{\text{old}}(a)$ is lesson 03's probability ratio.

We will often use one fact about that ratio. Its mean is 1, because the new probabilities add up to 1:

$$
\mathbb{E}_{a \sim \pi_{\text{old}}}[\rho] = \sum_a \pi_{\text{old}}(a)\, \frac{\pi_\theta(a)}{\pi_{\text{old}}(a)} = \sum_a \pi_\theta(a) = 1 . \tag{2}
$$

So we can add $\rho - 1$ inside the average in equation (1), and change nothing:

$$
\mathrm{KL}(\text{old} \,\Vert\, \text{new}) = \mathbb{E}_{a \sim \pi_{\text{old}}}\left[\, (\rho - 1) - \log \rho \,\right] . \tag{3}
$$

The logarithm lies below its tangent at 1, which is the line $\rho - 1$. So the bracket is 0 at $\rho = 1$, and positive everywhere else. The KL is therefore shaped like a bowl: it is 0 when the two policies agree, and rises whichever way the new policy moves.

### Exercise 1: `categorical_kl`

*Difficulty ●●○ · about 7 minutes*

Compute equation (1) for each of `B` states, from the logits of the old and of the new policy. Gradients must flow to `logits`, and the result must stay finite when logits are in the hundreds.

<details><summary>Hint</summary>

Turn both sets of logits into log-probabilities first, as in lesson 01. Which policy's *probabilities* do you need as well?

</details>
"""


# %% tags=["exercise"]
def categorical_kl(old_logits, logits):
    """Two [B, n_actions] tensors -> KL(old || new) for each row, [B]."""
    ### BEGIN SOLUTION
    old = torch.log_softmax(old_logits, dim=-1)
    new = torch.log_softmax(logits, dim=-1)
    return (old.exp() * (old - new)).sum(dim=-1)
    ### END SOLUTION


# %% tags=["check"]
check("categorical_kl")

# %% [markdown]
r"""
The order of the two policies matters, because the first one chooses the actions that we average over. To see how much it matters, let the old policy be a coin toss between two actions, and compute the KL both ways.
"""

# %%
p = torch.linspace(0.002, 0.998, 499)  # the new probability of the first action
new_logits, old_logits = torch.stack([p, 1 - p], dim=1).log(), torch.zeros(len(p), 2)


def both_directions():
    return my_kl(old_logits, new_logits), my_kl(new_logits, old_logits)


# %% [markdown]
r"""
**Predict.** The new policy all but abandons one of the two actions. Which KL becomes large?

? KL(old ‖ new) :: Yes. The old policy still takes that action half of the time, and the new one is hugely surprised by it.
? KL(new ‖ old) :: No. This one averages over the new policy's actions, and none of them surprises a coin toss much.
? Both :: Both grow, but only one of them grows without limit. Ask whose actions each one averages over.
"""

# %% tags=["drawing"]
# Draws both directions of the KL against the new policy.
my_kl = use("categorical_kl")
forward, backward = both_directions()
old_first = old_logits[0].softmax(0)[0]
show(
    plots.lines(
        p,
        {"KL(old ‖ new)": forward, "KL(new ‖ old)": backward},
        xlabel=f"new probability of the first action (the old one is {old_first:.2g})",
        ylabel="KL",
    ),
    description="Both directions of the KL, against the new probability of one of two actions.",
)

# %% tags=["claim"]
# Claim: the directions agree nearby, only one is unbounded, and a KL of 0.01 is about 57 to 43.
nearby = (p - 0.5).abs() < 0.1
assert torch.allclose(forward[nearby], backward[nearby], rtol=0.03, atol=1e-6)
assert backward.max() < 0.7 and forward.max() > 2.4
assert abs(forward[(p - 0.57).abs().argmin()] - 0.01) < 0.001

# %% [markdown]
r"""
::: result
For small changes the two agree. But $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$ goes to infinity when the new policy abandons an action that the old one used, while the other direction never exceeds $\log 2$ here. In lesson 03, goats were ruined by abandoning actions too soon, so this is the direction that we want.
:::

**Until lesson 13, "the KL" always means $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$.** It is the direction in lesson 03's bound, too. Keep its scale in mind: a KL of 0.01 takes a coin toss to about 57 to 43.

## 2. The penalty

Lesson 03's bound was the surrogate minus a constant times the largest KL in any state. We make two practical changes. We replace the constant by a weight $\beta$ (beta) that we choose. And since we cannot look at every state, we replace the largest KL by the mean over the batch:

$$
L^{\text{KL}}(\theta) = \hat{\mathbb{E}}_t\left[\, \rho_t\, \hat A_t - \beta\, \mathrm{KL}_t \,\right] . \tag{4}
$$

As before, $\hat{\mathbb{E}}_t$ is the mean over the batch's steps, and $\hat A_t$ is a step's estimated advantage. $\mathrm{KL}_t$ is equation (1) in that step's state. Think of $\beta$ as the price of moving. The PPO paper calls this objective *fixed KL*, although it is $\beta$ that is fixed.

**Both changes give up the guarantee.** A small mean allows a large change in a rare state, and says nothing about states outside the batch. What remains is a rule of thumb with the theorem's shape.

### Exercise 2: `kl_penalty_surrogate`

*Difficulty ●○○ · about 4 minutes*

Write equation (4), as an objective to maximise. `kl` holds $\mathrm{KL}_t$ for each sample.

<details><summary>Hint</summary>

The first term is lesson 03's surrogate, $L^{\text{CPI}}$. The penalty can only hold the policy back if gradient flows through it.

</details>
"""


# %% tags=["exercise"]
def kl_penalty_surrogate(log_prob, old_log_prob, advantages, kl, beta):
    """Four [B] tensors, beta: float -> a scalar to maximise."""
    ### BEGIN SOLUTION
    ratio = torch.exp(log_prob - old_log_prob)
    return (ratio * advantages - beta * kl).mean()
    ### END SOLUTION


# %% tags=["check"]
check("kl_penalty_surrogate")

# %% [markdown]
r"""
### The same step, with the penalty

Back to the cliff, where the grass is richer towards the edge, and a fall costs 10. In fog, the goat has the same three probabilities on every square, so each policy is a point in a triangle. In lesson 03 we started from a cautious goat with a return of 3.4, and took 200 gradient steps on one batch. The surrogate was a tilted plane, and led to a return of −3.9.

`cliff.update_in_fog` is that same loop, on that same batch. It needs an objective, which is a function of a minibatch `mb`. `Penalty(beta)` is such a function: it remembers its $\beta$, and calls your code.
"""

# %%
cliff = make_cliff()
old = torch.tensor(CAUTIOUS)  # the probabilities of "inland", "straight" and "seaward"


def true_return(probs):
    return cliff.expected_return(cliff.in_fog(probs))


@dataclass(frozen=True)
class Penalty:
    beta: float

    def __call__(self, mb):
        return my_penalty(mb.log_prob, mb.old_log_prob, mb.advantages, mb.kl, self.beta)


unclipped_path = cliff.update_in_fog(ppo.Unclipped(), SEED)  # lesson 03's climb

# Each action's advantage, averaged over the squares that the old goat visits. This tilts the plane.
visits = cliff.visitation(cliff.in_fog(old))
mean_advantages = visits @ cliff.advantages(cliff.in_fog(old)) / visits.sum()

# %% [markdown]
r"""
**Predict.** We take the 200 steps again, with $\beta = 2$. What does the penalty do to the path?

? It holds the goat at its start :: The start is the bottom of the KL's bowl, where the bowl is flat. So the first step is the policy gradient's, whatever β is.
? It slows the goat, which reaches the sea later :: A smaller learning rate would do that. The penalty does more, because it pushes back harder the further the goat has gone.
? It stops the goat part of the way :: Yes. The objective now has a peak, and further steps change nothing.
"""

# %% tags=["widget", "drawing"]
# Draws the penalised climb over its own objective and over the true return, under a slider for β.
my_penalty = use("kl_penalty_surrogate")


def draw_step(beta):
    def objective(probs):
        return (mean_advantages @ probs - beta * old @ (old / probs).log()).clamp(min=-0.999)

    path = cliff.update_in_fog(Penalty(beta), SEED)
    paths = {"unclipped": unclipped_path, "fixed KL": path}
    title = f"True return: from {true_return(old):.1f} to {true_return(path[-1]):.1f}"
    return (
        maps.fog_landscape(objective, paths, label="objective", title="The penalised objective"),
        maps.fog_landscape(true_return, paths, title=title),
    )


explore(
    draw_step,
    "The path with and without the penalty, over the penalised objective (cut off at −1) and over "
    "the true return. Both start at the white dot.",
    beta=slider("β", [0.1, 0.3, 1, 2, 3, 5, 10, 20], start=2),
)

# %% tags=["claim"]
# Claim: β = 2 stops on the ridge. A small β still falls, and a large one gains little.
paths = {beta: cliff.update_in_fog(Penalty(beta), SEED) for beta in (0.3, 2, 20)}
reached = {beta: true_return(path[-1]) for beta, path in paths.items()}
assert reached[0.3] < -2 and 5.2 < reached[2] < 5.8 and 3.5 < reached[20] < 3.9
assert torch.allclose(paths[2][100], paths[2][200], atol=1e-3)
assert all(torch.allclose(path[1], unclipped_path[1], atol=1e-5) for path in paths.values())
assert abs(true_return(unclipped_path[-1]) + 3.9) < 0.05

# %% [markdown]
r"""
::: result
A tilted plane minus a bowl is a **hill**, as the left panel shows. The goat sets off in the same direction as before, reaches the top of that hill, and stays there. With $\beta = 2$, the top lies on the ridge of the true landscape, and the return rises to about 5.5.
:::

Now move the slider. At $\beta = 0.3$ moving is too cheap, and the goat still goes far over the ridge, and ends worse than it began. At $\beta = 20$ it is so dear that the batch is almost wasted. The penalty knows nothing about the cliff. It only limits the distance, and we chose a $\beta$ whose distance suits this step.

### Where is the top of the hill?

We can work that out for a short step. Take one state, in which each action has an advantage $A$. Write each action's ratio as $\rho = 1 + x$, so that $x = 0.1$ means "10% more likely than before". All averages are over the old policy's actions.

**The surrogate** is $\mathbb{E}[\rho A] = \mathbb{E}[A] + \mathbb{E}[x A]$. Advantages average to 0 under the old policy, so only $\mathbb{E}[x A]$ remains.

**The KL** is $\mathbb{E}[x - \log(1 + x)]$, by equation (3). For a small $x$, the logarithm is close to $x - \tfrac{1}{2} x^2$. So the KL is close to $\mathbb{E}[\tfrac{1}{2} x^2]$.

Together, the objective is

$$
\mathbb{E}\left[\, x A - \tfrac{1}{2} \beta x^2 \,\right] .
$$

For each action, that is a parabola in its own $x$. Its slope is $A - \beta x$, which is 0 at $x = A / \beta$.

There is one thing to check. We chose each action's $x$ separately, but the new probabilities must add up to 1. By equation (2), that means that $\rho$ must average to 1, and so $x$ must average to 0. Our $x$ is the advantage divided by a constant, and the advantages average to 0, so all is well.

Putting $x = A / \beta$ into $\rho = 1 + x$ and into $\mathbb{E}[\tfrac{1}{2} x^2]$ gives the top of the hill, and its distance from the old policy:

$$
\rho \approx 1 + \frac{A}{\beta} , \qquad \mathrm{KL} \approx \frac{\mathbb{E}[A^2]}{2 \beta^2} . \tag{5}
$$

To a goat in fog, all squares are one state, and $A$ is an action's advantage averaged over the squares, our `mean_advantages`. So we can test the formula on our climb.
"""

# %% tags=["varies"]
my_kl, my_penalty = use("categorical_kl"), use("kl_penalty_surrogate")
measured, predicted = {}, {}
for beta in (2, 5, 10, 20):
    top = cliff.update_in_fog(Penalty(beta), SEED)[-1]
    measured[beta] = my_kl(old.log()[None], top.log()[None])[0]
    predicted[beta] = old @ mean_advantages**2 / (2 * beta**2)
    print(f"β = {beta:2}: the KL is {measured[beta]:.4f}. Equation (5) says {predicted[beta]:.4f}.")

# %% tags=["claim"]
# Claim: equation (5) is close for short steps, and section 4's shortcut finds the same top.
assert all(0.75 < measured[beta] / predicted[beta] < 1.4 for beta in (10, 20))
assert 3.5 < measured[10] / measured[20] < 4.7 and measured[2] > 1.1 * predicted[2]
shortcut = peak_of_penalty(old[None], mean_advantages[None], torch.tensor([2.0]))[0]
assert torch.allclose(shortcut.float(), paths[2][-1], atol=0.04)

# %% [markdown]
r"""
The formula is rough for the longest step, and good for the short ones, where doubling $\beta$ divides the KL by about four. Notice what it depends on. **$\beta$ alone does not set the step. The size of the advantages, divided by $\beta$, does.** That will matter in section 4.

## 3. Does it rescue a network?

Lesson 03 trained a network on the cliff on a clear day, where the best return is 24. When its updates were too long, the unclipped surrogate ruined many runs. Here we make them too long again, with 8 epochs at three times the learning rate, and add an arm with your penalty. We do not tune its $\beta$, but simply take 1.
"""

# %%
config = replace(SHORT_RUN, num_envs=16, horizon=16, minibatch_size=256, total_steps=3000)
config = replace(config, epochs=8, learning_rate=0.03)
seeds = 32
penalty = Penalty(beta=1)
arms = {"unclipped": ppo.Unclipped(), f"fixed KL, β = {penalty.beta:g}": penalty}


# %% tags=["drawing"]
# Defines draw_rescue, which draws the KL of each update beside the final returns.
def draw_rescue(result):
    show(
        plots.curves(result, "kl", yscale="log", ylabel="KL of each update", ylim=(1e-4, 10)),
        plots.scores(result.scores, title="At the end (a dot is a seed)"),
        description="The KL of each update, and the final return of "
        f"{counted(len(result.seeds), 'seed')}, with {counted(config.epochs, 'epoch')} on a batch.",
    )


# %% tags=["varies"]
my_penalty = use("kl_penalty_surrogate")
result = ppo.compare(cliff_env, arms, config, seeds=seeds, seed=SEED, stacked=True)
draw_rescue(result)
result

# %% tags=["claim"]
# Claim: the penalty wins. Without it, the first update is far longer, and the last far shorter.
free, held = result.summary().values()
assert held.beats(free) and held.iqm > 21
free_kl, held_kl = (ppo.iqm(result.curves(name, "kl")[1]).iqm for name in arms)
assert free_kl[0] > 10 * held_kl[0] and 0.01 < held_kl.mean() < 0.2
assert free_kl[-3:].mean() < held_kl[-3:].mean() / 10

# %% [markdown]
r"""
It does. Without the penalty, the first update has a KL more than ten times as large. Soon afterwards the KL collapses, because the policy has become certain, and has stopped learning. Its final return is a lottery. With the penalty, the same epochs make a moderate move each time, and a typical run ends near the best return.

That is a point or two below what lesson 03 reached with its best settings. What the penalty buys is that too large a learning rate now seldom ruins a run. Here is its median goat.
"""

# %% tags=["varies"]
name = list(result.runs)[-1]
median = result.scores[name].argsort()[len(result.seeds) // 2]
watch(cliff_env, result.runs[name][median].agent, seed=SEED)

# %% [markdown]
r"""
## 4. One $\beta$ for every task?

By equation (5), larger advantages make longer steps. If we counted the grass in grams instead of kilograms, we would need a thousand times the $\beta$. Training avoids that trap by normalising each batch's advantages, as in lesson 02: it divides them by their standard deviation.

So is the problem solved? Not quite, because an estimated advantage has two parts. The **signal** is how good the action really is. The **noise** is luck, which averages out over a large batch. So the $A$ in equation (5) is the signal alone, whereas normalising divides by the size of signal and noise together.

We build two tasks to show what follows. The **calm coast** is our cliff in fog. The **lucky coast** is the same, except that every step also brings a random windfall or mishap, with mean 0 and standard deviation 30. Luck does not change any *expected* return, so both coasts have the same landscape, and the same best policy.

Two helpers keep the experiment quick. `advantages_of_actions` collects a batch, in which a step's advantage is the exact one plus that step's luck. It normalises these, and boils them down to one estimate for each action. `peak_of_penalty` jumps straight to the top of the hill, where your climb in section 2 ended. So there is no learning rate, and only the penalty holds the update back. Each row of a tensor is one independent run, and we score a run by its exact return, averaged over its last four updates.
"""

# %%
coasts = {"calm coast": 0, "lucky coast": 30}  # the standard deviation of the luck in a step
updates, walks = 24, 10_000  # the batches are large, so even the lucky one points the right way
betas = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)


def train_in_fog(luck, beta, next_beta=lambda beta, kl: beta):
    """The policy after each update, [seeds, updates, 3], and each update's KL and β."""
    torch.manual_seed(SEED)
    probs, beta = old.expand(seeds, 3), torch.full((seeds,), float(beta))
    rows = []
    for _ in range(updates):
        advantages = advantages_of_actions(probs, luck, walks)  # from a fresh batch
        new = peak_of_penalty(probs, advantages, beta)
        kl = my_kl(probs.log().float(), new.log().float())
        rows.append((new.float(), kl, beta))
        probs = new
        # For now, next_beta leaves β as it is. Section 5 will change that.
        beta = torch.tensor([float(next_beta(b, k)) for b, k in zip(beta.tolist(), kl.tolist())])
    return {key: torch.stack(row, 1) for key, row in zip(("probs", "kl", "beta"), zip(*rows))}


# %% tags=["drawing"]
# Defines draw_grid, which draws the final return over a grid, and one setting's course.
best_in_fog = max(true_return([0, 1 - p, p]) for p in torch.linspace(0, 1, 101).tolist())


def returns_along(probs):
    return torch.vmap(torch.vmap(true_return))(probs)


def final_returns(run):
    return returns_along(run["probs"][:, -4:]).mean(1)


def draw_grid(runs, setting, key, ylabel):
    """`runs` holds a run by coast and by the value of `setting`. On the right, `key` over time."""
    grid = sorted(next(iter(runs.values())))
    finals = {c: torch.stack([final_returns(runs[c][x]) for x in grid], 1) for c in runs}
    winner = grid[ppo.iqm(next(iter(finals.values()))).iqm.argmax()]
    show(
        plots.lines(
            torch.tensor(grid).float(),
            finals,
            hlines={"best in fog": best_in_fog},
            xscale="log",
            xticks=grid,
            xticklabels=[f"{x:g}" for x in grid],
            xlabel=setting,
            ylabel="final return",
            ylim=(-2.5, 8.5),
        ),
        plots.lines(
            range(1, updates + 1),
            {coast: runs[coast][winner][key] for coast in runs},
            yscale="log",
            xlabel="update",
            ylabel=ylabel,
            title=f"With {setting} = {winner:g}",
        ),
        description=f"The exact return after {counted(updates, 'update')} against {setting}, and "
        f"the {ylabel}, on each coast. The return is averaged over the last four updates. Lines "
        f"are the IQM of {counted(seeds, 'seed')}.",
    )


# %% [markdown]
r"""
**Predict.** We try each $\beta$ on both coasts. Compared with the calm coast, which $\beta$ does the lucky coast need?

? A larger one, since noise calls for caution :: With small batches that can be so. But these batches average the noise out, and normalising has already shrunk the signal.
? The same, since the advantages are normalised :: Normalising fixes the size of signal and noise together. The step follows the signal alone.
? A smaller one :: Yes. Normalising divides by the noise too, which leaves a faint signal. It takes a lower price to move as far.
"""

# %% tags=["varies"]
my_kl = use("categorical_kl")
fixed = {c: {beta: train_in_fog(luck, beta) for beta in betas} for c, luck in coasts.items()}
draw_grid(fixed, "β", "kl", "KL of each update")

# %% tags=["claim"]
# Claim: the winners are 2 and 0.1, each fails on the other coast, and no β does well on both.
calm, lucky = ({b: ppo.iqm(final_returns(run)) for b, run in fixed[c].items()} for c in coasts)
assert all(calm[2].beats(calm[b]) for b in betas if b != 2)
assert all(lucky[0.1].beats(lucky[b]) for b in betas if b != 0.1)
assert calm[2].low > 7.3 and lucky[0.1].low > 7.3 and 7.8 < best_in_fog < 8
assert calm[0.1].high < 0 and 4.9 < lucky[2].iqm < 5.3
assert max(min(calm[b].high, lucky[b].high) for b in betas) < 6
assert (fixed["calm coast"][0.1]["probs"][:, -2:].diff(dim=1).abs().amax(2) > 0.8).all()
calm_kl, lucky_kl = (ppo.iqm(fixed[coast][2]["kl"]).iqm for coast in coasts)
assert 700 < calm_kl[0] / lucky_kl[0] < 1400 and calm_kl[0] > 50 * calm_kl.min()
assert all(ppo.iqm(final_returns(train_in_fog(luck, 1))).low > 6.3 for luck in (0, 3))

# %% [markdown]
r"""
::: result
The calm coast does best with $\beta = 2$, and the lucky coast with $\beta = 0.1$. Each winner fails on the other coast. With $\beta = 2$, the lucky goat crawls. With $\beta = 0.1$, the calm goat leaps from one side of the triangle to the other, and ends worse than it began. No $\beta$ on the grid reaches a return of 6 on both, although almost 8 is possible.

The right panel shows why. Normalising makes the lucky coast's signal about 30 times smaller at the start, and equation (5) squares that. So the same $\beta$ makes a first step whose KL is about a thousand times smaller.
:::

Look at the calm coast's KL once more. It falls more than fiftyfold within one run, although $\beta$ never changes. The goat starts on a steep slope, where the signal is strong, and then follows the nearly level ridge, where it is faint. **A fixed $\beta$ makes different steps on different tasks, and at different moments of one task.**

We made the two coasts very different on purpose. Set the luck to 3, and $\beta = 1$ passes 6 on both. A goat that crawls also gets there in the end, if you can afford hundreds of batches. The trouble is that on a new task you do not know how much of the advantage is signal.

## 5. Let $\beta$ adapt

What we really care about is how far the policy moves, and we can measure that. So choose a **target** $d_{\text{targ}}$ for the KL, and steer $\beta$ like a thermostat. (This $d$ is for "divergence", and has nothing to do with lesson 03's visits.) After each update, measure the mean KL over the batch, $\overline{\mathrm{KL}}$. If the step was too short, lower the price for the *next* update. If it was too long, raise it:

$$
\beta \leftarrow
\begin{cases}
\beta / 2 & \text{if } \overline{\mathrm{KL}} \lt d_{\text{targ}} / 1.5 \\
2 \beta & \text{if } \overline{\mathrm{KL}} \gt 1.5\, d_{\text{targ}} \\
\beta & \text{otherwise.}
\end{cases}
$$

This is the PPO paper's rule. The numbers 1.5 and 2 are its authors' choice, and no theory lies behind them. Because $\beta$ changes by a *factor*, ten updates can correct it a thousandfold.

### Exercise 3: `adapt_beta`

*Difficulty ●○○ · about 4 minutes*

Write the rule. All three arguments are plain floats, and `kl` is the measured mean.

<details><summary>Hint</summary>

There are three cases, and each must return a number.

</details>
"""


# %% tags=["exercise"]
def adapt_beta(beta, kl, target):
    """Three floats -> the beta for the next update."""
    ### BEGIN SOLUTION
    if kl < target / 1.5:
        return beta / 2
    if kl > target * 1.5:
        return beta * 2
    return beta
    ### END SOLUTION


# %% tags=["check"]
check("adapt_beta")

# %% [markdown]
r"""
We have traded one setting for another, so to be fair we try a grid of targets, as we did for $\beta$. Every run starts from $\beta = 1$, as in the paper.
"""

# %%
targets = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)
first_beta = 1


def train_adaptively(luck, target):
    return train_in_fog(luck, first_beta, lambda beta, kl: my_adapt(beta, kl, target))


# %% [markdown]
r"""
**Predict.** Is there one target that does well on both coasts?

? No, the lucky coast needs a smaller one :: It needs a smaller β, and the rule finds that by itself. The landscape is the same, and so is a good length of step.
? Yes, but only one in a certain range :: Right. A target is a length of step, which can still be too short or too long.
? Yes, any target will do :: The rule delivers the step that you ask for, even if that step crawls, or leaps over the ridge.
"""

# %% tags=["varies"]
my_kl, my_adapt = use("categorical_kl"), use("adapt_beta")
adaptive = {c: {t: train_adaptively(luck, t) for t in targets} for c, luck in coasts.items()}
draw_grid(adaptive, "target KL", "beta", "β of each update")

# %% tags=["claim"]
# Claim: the target 0.003 suits both coasts, with a β for each. Far from it, both do worse.
for coast, tuned, swapped in zip(coasts, (calm[2], lucky[0.1]), (calm[0.1], lucky[2])):
    by_target = {t: ppo.iqm(final_returns(run)) for t, run in adaptive[coast].items()}
    assert by_target[0.003].low > 7 and by_target[0.003].iqm > tuned.iqm - 0.6
    assert all(by_target[0.003].beats(by_target[t]) for t in (0.0001, 0.0003, 0.001, 0.1))
    assert by_target[0.003].beats(swapped)
calm_beta, lucky_beta = (ppo.iqm(adaptive[c][0.003]["beta"][:, 8:].mean(1)).iqm for c in coasts)
assert 6 < calm_beta / lucky_beta < 25

# %% [markdown]
r"""
::: result
The two curves now peak in the same place. With a target of 0.003, the goat gets a return of over 7 on both coasts, where no fixed $\beta$ reached 6 on both. That is within about half a point of a $\beta$ tuned for each coast. On the right, you can see the rule find a $\beta$ for each coast within about ten updates, and then keep adjusting it.
:::

Here are whole runs on the landscape: the first seed of each arm, with a dot for every update. Choose a fixed $\beta$, and try to make it follow the adaptive path on both coasts at once.
"""


# %% tags=["widget", "drawing"]
# Draws the first run of a fixed β and of the adaptive rule on each coast, under two sliders.
def draw_runs(beta, target):
    panels = []
    for coast in coasts:
        runs = {"adaptive KL": adaptive[coast][target], "fixed KL": fixed[coast][beta]}
        paths = {name: torch.cat([old[None], run["probs"][0]]) for name, run in runs.items()}
        ends = [final_returns(run)[0] for run in runs.values()]
        title = f"{coast.capitalize()}: fixed {ends[1]:.1f}, adaptive {ends[0]:.1f}"
        panels.append(maps.fog_landscape(true_return, paths, marker=".", title=title))
    return panels


explore(
    draw_runs,
    "One run with a fixed β and one with the adaptive rule, on each coast, and their final returns.",
    height=3.8,
    beta=slider("fixed β", sorted(betas), start=2),
    target=slider("target of the adaptive rule", sorted(targets), start=0.003),
)

# %% [markdown]
r"""
We still have a number to choose, but it is now a length of step, which means the same on every task. The best length can still differ, for example if you can afford only a few updates.

### One coast, two moments

The rule should also cope with a signal that changes during a run. Below, a fixed and an adaptive goat start on the calm coast with the same $\beta$. The adaptive goat's target is 0.003, the winner above. With $\beta = 10$, the first step has just about that length.
"""

# %% tags=["widget", "drawing"]
# Draws a fixed and an adaptive goat's steps and returns, under a slider for their first β.
my_kl, my_adapt = use("categorical_kl"), use("adapt_beta")
wanted = 0.003


def fixed_and_adaptive(beta):
    return {
        "fixed KL": train_in_fog(0, beta),
        "adaptive KL": train_in_fog(0, beta, lambda beta, kl: my_adapt(beta, kl, wanted)),
    }


def draw_moments(beta):
    runs, x = fixed_and_adaptive(beta), range(1, updates + 1)
    kls = {name: run["kl"] for name, run in runs.items()}
    returns = {name: returns_along(run["probs"]) for name, run in runs.items()}
    steps = {"hlines": {"target": wanted}, "yscale": "log", "ylim": (1e-5, 2)}
    return (
        plots.lines(x, kls, xlabel="update", ylabel="KL of each update", **steps),
        plots.lines(
            x, returns, hlines={"start": true_return(old)}, xlabel="update", ylabel="return"
        ),
    )


explore(
    draw_moments,
    "The KL of each update and the exact return after it, with a fixed β and with the adaptive "
    f"rule. Lines are the IQM of {counted(seeds, 'seed')}.",
    beta=slider("β at the start", [0.5, 1, 2, 5, 10], start=10),
)

# %% tags=["claim"]
# Claim: β = 10 suits the start and then stalls. β = 1 suits the ridge, and wastes the first step.
for beta in (0.5, 1, 2, 5, 10):
    still, steered = fixed_and_adaptive(beta).values()
    assert ppo.iqm(final_returns(steered)).low > 7
    if beta in (1, 10):
        assert ppo.iqm(final_returns(steered)).beats(ppo.iqm(final_returns(still)))
still_kl, steered_kl = ppo.iqm(still["kl"]).iqm, ppo.iqm(steered["kl"]).iqm
assert wanted / 1.5 < still_kl[0] < wanted * 1.5 and still_kl[-1] < wanted / 30
assert wanted / 6 < steered_kl.min() and steered_kl.max() < wanted * 6
assert 1 < ppo.iqm(steered["beta"][:, 8:16].mean(1)).iqm < 1.6
assert ppo.iqm(returns_along(fixed["calm coast"][1]["probs"][:, :1])[:, 0]).high < 3.5

# Claim: with a target of 0.03, most goats climb above 7 and then fall below 6 again.
along = returns_along(adaptive["calm coast"][0.03]["probs"])
assert ((along.cummax(1).values > 7) & (along < 6)).any(1).float().mean() > 0.6

# %% [markdown]
r"""
Once the fixed goat is on the ridge, its steps shrink to almost nothing, and its return stalls. The adaptive goat lowers its $\beta$ to a little over 1, keeps its steps near the target, and climbs on.

So why not use $\beta = 1$ all along? Move the slider there. The first step now leaps right over the ridge, and gains nothing, and near the top the fixed goat starts to zigzag. On this coast, a fixed $\beta = 2$ is a good compromise, but we needed a grid of runs to find it. The adaptive goat ends above 7 from every start on the slider.

The rule has two weaknesses. It reacts only *after* an update, so it makes that first leap too. And it insists on moving, even when there is nothing left to gain. In the widget with the triangles, set the target to 0.03, and follow the adaptive path on the calm coast. With most seeds, it reaches the high ground and is thrown off it again.

Here is the goat that your rule trained on the calm coast. It is still in fog, so single walks vary a lot. Even the best policy falls on some of them, and on others it never leaves the bare inland row, and earns 0. Change the film's `seed` to see other walks. In the package, this lesson's two objectives are `ppo.FixedKL(beta)` and `ppo.AdaptiveKL(target)`.
"""

# %% tags=["varies"]
my_kl, my_adapt = use("categorical_kl"), use("adapt_beta")
watch(cliff_env, cliff.in_fog(train_adaptively(0, wanted)["probs"][0, -1]), seed=SEED)

# %% [markdown]
r"""
## 6. Estimating the KL from samples

So far we have computed the KL exactly, which needs the old probability of *every* action. Our package stores them, so its `mb.kl` is exact. Many other implementations store only the log-probability of the action that was taken. They must estimate the KL from the sampled ratios, and you will meet the result in their logs as `approx_kl`.

We have written the KL as an average over the old policy's actions in three ways, two exact and one approximate. A batch holds samples of those actions, so each way gives an estimator. We use Schulman's names for them:

$$
k_1 = -\log \rho , \qquad k_2 = \tfrac{1}{2} (\log \rho)^2 , \qquad k_3 = (\rho - 1) - \log \rho .
$$

- $k_1$ comes from equation (1). It is **unbiased**, which means right on average. But it is negative for every action that became more likely.
- $k_3$ comes from equation (3). It is unbiased too, and never negative. It is the baseline trick of lesson 02 again: the added term $\rho - 1$ has mean 0, and for a short step it cancels most of the noise. (If a rare action has become common, its huge ratio can make $k_3$ the noisier one.)
- $k_2$ is the parabola $\tfrac{1}{2} x^2$ of section 2, with $\log \rho$ in place of $x = \rho - 1$. For a short step the two are nearly equal. For a long step, $k_2$ is biased.

### Exercise 4: `kl_estimates`

*Difficulty ●○○ · about 5 minutes*

Return the tuple `(k1, k2, k3)`, each with one entry per sample. For $\rho - 1$, it is best to use `torch.expm1(x)`, which is $e^x - 1$. With `x.exp() - 1`, rounding can make $k_3$ slightly negative where $\rho$ is very close to 1.

<details><summary>Hint</summary>

All three are functions of $\log \rho$, so compute that first. Which policy is on top in $\rho$?

</details>
"""


# %% tags=["exercise"]
def kl_estimates(log_prob, old_log_prob):
    """Two [B] tensors -> a tuple of three [B] tensors."""
    ### BEGIN SOLUTION
    log_ratio = log_prob - old_log_prob
    k1 = -log_ratio
    k2 = 0.5 * log_ratio**2
    k3 = torch.expm1(log_ratio) - log_ratio
    return k1, k2, k3
    ### END SOLUTION


# %% tags=["check"]
check("kl_estimates")

# %% [markdown]
r"""
We draw 2,000 minibatches of 64 actions from an old policy with four actions, and average each estimator over each minibatch. We do so for a small change of policy, and for a large one.
"""

# %%
minibatches, minibatch_size = 2000, 64
changes = {"small": 0.15, "large": 2.0}  # how far the logits move

torch.manual_seed(SEED)
old_logs = torch.tensor([0.4, 0.3, 0.2, 0.1]).log()
actions = torch.multinomial(old_logs.exp(), minibatches * minibatch_size, replacement=True)
actions = actions.reshape(minibatches, minibatch_size)


def truth_and_estimates(size):
    """The true KL, and the averages of k1, k2 and k3 over each minibatch."""
    new = (old_logs + size * torch.tensor([1.0, -1.0, 0.0, 0.5])).log_softmax(0)
    per_sample = my_estimates(new[actions].flatten(), old_logs[actions].flatten())
    k1, k2, k3 = (k.reshape(actions.shape).mean(1) for k in per_sample)
    return my_kl(old_logs[None], new[None])[0], k1, k2, k3


# %% [markdown]
r"""
**Predict.** The true KL is positive. For the small change, how often is the *average* of 64 values of $k_1$ negative?

? Never, because a KL cannot be negative :: The true KL cannot. But k₁ is right only on average, and a minibatch can fall below zero.
? In about one minibatch in a hundred :: It happens far more often. Even after averaging 64 values, the noise is larger than this small KL.
? In about one minibatch in three :: Yes. Even after averaging 64 values, the noise is larger than this small KL.
"""

# %% tags=["drawing"]
# Draws a histogram of the three estimators for each change.
my_kl = use("categorical_kl")
my_estimates = use("kl_estimates")

results = {name: truth_and_estimates(size) for name, size in changes.items()}
panels = [
    plots.histogram(
        {"k1": k1, "k2": k2, "k3": k3},
        bins=60,
        vlines={"true KL": truth},
        xlabel="estimate from one minibatch",
        ylabel="minibatches",
        title=f"A {name} change: k1 is negative in {(k1 < 0).float().mean():.0%}",
    )
    for name, (truth, k1, k2, k3) in results.items()
]
show(
    *panels,
    description="Histograms of the three estimators with the true KL marked, for minibatches of "
    f"{counted(minibatch_size, 'action')}.",
)

# %% tags=["claim"]
# Claim: k1 is noisy and often negative; k2 is biased for a large change; k3 is neither.
truth, k1, k2, k3 = results["small"]
assert 0.27 < (k1 < 0).float().mean() < 0.4 and k1.std() > 10 * k3.std()
assert abs(k2.mean() / truth - 1) < 0.05 and abs(k3.mean() / truth - 1) < 0.02
truth, k1, k2, k3 = results["large"]
assert k2.mean() > 1.5 * truth and k3.std() < k1.std()
assert abs(k1.mean() / truth - 1) < 0.03 and abs(k3.mean() / truth - 1) < 0.03

# %% [markdown]
r"""
::: result
For the small change, $k_1$ is negative in about a third of the minibatches, while $k_2$ and $k_3$ are sharp and lie on top of each other. So an occasional negative "approximate KL" in somebody's log need not be a bug. It is probably $k_1$.
:::

Now look at the large change, on the right. There $k_2$ is far off, and $k_3$ is still centred on the truth.

**Question 1.** Why does the adaptive rule leave $\beta$ alone in a band around the target?

<details><summary>Answer</summary>

The measured KL is noisy, and the rule's only moves are large. By equation (5), doubling $\beta$ divides the KL by about four. Without the band, $\beta$ would change after every update, even when the KL was 1% off, and would throw it much further off than it was.

</details>

**Question 2.** Normalising is what made the two coasts need different values of $\beta$. Would one $\beta$ suit every task if we did not normalise?

<details><summary>Answer</summary>

It would suit these two, since their signal is the same before we divide it. But then the step would depend on the units of reward. A third coast, with all rewards ten times as large, would need ten times the $\beta$. Either way, $\beta$ must match the size of the signal, which we do not know in advance.

</details>

**Question 3.** To save memory, somebody replaces the exact KL in equation (4) by $k_1$. It is an unbiased estimate, after all. Would the penalty still work?

<details><summary>Answer</summary>

On average yes, but noisily. The actions come from the old policy, which does not depend on $\theta$. So the average of $k_1$'s gradient is the gradient of its average, the exact KL. But one sample's objective becomes $\rho \hat A + \beta \log \rho$. The "penalty" pushes *every* sampled action up, even at $\rho = 1$. Only other samples, with other actions in similar states, push back, and many epochs on one batch can fit that noise.

$k_3$ has the right average gradient for the same reason, and behaves better. Its gradient is $(\rho - 1)\, \nabla \log \pi_\theta$. That is 0 at $\rho = 1$, and elsewhere the penalty pulls each ratio back towards 1. But $\beta k_3$ never rises faster than $\beta \rho$, so it cannot by itself stop a sample whose advantage is larger than $\beta$. Only the exact KL also sees the actions that were not sampled.

All this needs samples from a *fixed* policy. For a KL that averages over the actions of the policy being trained, as in lesson 13, differentiating an unbiased estimate does not in general give the KL's gradient. Tang and Munos point out this trap.

</details>

## What to remember

- Measure a step by the change in behaviour, $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$, and not by the change in weights.
- Subtracting $\beta$ times the mean KL gives the surrogate a peak near the old policy, where the epochs come to rest. It is a rule of thumb, not the theorem.
- The step goes with the advantages' signal divided by $\beta$. So a fixed $\beta$ makes different steps on different tasks, and at different moments.
- The adaptive rule steers $\beta$ towards a target KL, one update late.
- From samples, $k_1$ is unbiased and noisy, $k_2$ is biased, and $k_3$ is unbiased and never negative.

## Challenge: `find_beta`

*Extra, unless your teacher sets it. About 20 minutes.*

The adaptive rule is always one update late. A more careful learner would rehearse: try an update, measure its KL, undo it, and try again with a better $\beta$. But every rehearsal costs a whole update, so it cannot afford many.

You get a `target`, and a function `kl_after(beta)`. It rehearses one update of a goat in fog, to the top of the hill, and returns its KL as a float. You may call it **at most 6 times**. Then return a $\beta$ whose KL is **within 5%** of the target. It need not be one that you tried.

The judge does this for 30 batches, and you must succeed on all of them. The targets range from 0.003 to 0.1, and the size of the advantages from 0.001 to 100. Doubling and halving will not get there in time.

<details><summary>Hint</summary>

Sketch the logarithm of the KL against the logarithm of $\beta$. What does equation (5) say about that curve, and on which side does it stop being right?

</details>

<details><summary>Another hint</summary>

A rehearsal is free of risk, so choose a first $\beta$ at which you can trust the theory. After that, each measurement tells you by what factor you are off. If your tries jump to and fro, the curve is steeper there than you assumed.

</details>
"""


# %% tags=["challenge"]
def find_beta(kl_after, target):
    """A function from beta to the KL of its update, and the KL that we want -> a beta."""
    ### BEGIN SOLUTION
    # On log-log axes the curve is a line of slope -2 for short steps, and bends for long ones. So
    # start with a short step, follow the line, and then use the slope of the last two tries.
    from math import exp, log

    log_beta, slope = log(1000), -2
    error = log(kl_after(exp(log_beta)) / target)
    for _ in range(5):
        if abs(error) < 0.01:
            break
        move = -error / slope
        log_beta, before = log_beta + move, error
        error = log(kl_after(exp(log_beta)) / target)
        slope = (error - before) / move
    return exp(log_beta - error / slope)
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("find_beta")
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
tally("04")

# %% [markdown]
r"""
**Next:** [05 · The clipped surrogate](05_clipped_surrogate.ipynb) takes the same step a third way, with no KL and no $\beta$.

## Further reading

- Schulman and others, [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347), section 4. Our equation (4) is its equation (8).
- Schulman, [Approximating KL Divergence](http://joschu.net/blog/kl-approx.html), which names $k_1$, $k_2$ and $k_3$.
- Tang and Munos, [On a few pitfalls in KL divergence gradient estimation for RL](https://arxiv.org/abs/2506.09477), on what goes wrong when an estimate of the KL is used as a loss.
"""
