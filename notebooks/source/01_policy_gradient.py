# %% [markdown]
r"""
# 01 · The policy gradient

The goat of lesson 00 stands at the foot of its hill and tosses a coin at every step. We would like it to improve as any network does, by following a gradient. But between a policy's weights and its return stand a random choice of action, and a world whose rules the goat does not know. How do you take the gradient of something like that?

The answer is a formula for trial and error: *make each action more likely, in proportion to the reward that followed it.* You will derive it, and watch the goat learn by it. Then you will see it fail, in the way that PPO was made to prevent.

**After this lesson you can**

- derive the policy gradient with the log-derivative trick;
- say why an action is credited only with the rewards that follow it;
- train a policy with the REINFORCE algorithm, and say what its "loss" measures;
- explain what one step that is too long does to a good policy, and why.

*About 75 minutes. Builds on lesson 00.*
"""

# %% tags=["setup"]
from copy import deepcopy
from dataclasses import replace

import torch
from torch import nn

import ppo_lite as ppo
from ppo_lite.course import TabularEnv, challenge, check, choice, cliff_env, counted, explore
from ppo_lite.course import make_cliff, make_hill, maps, plots, prepare, show, slider, tally
from ppo_lite.course import use, watch

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. A policy with parameters

To train a policy, we need numbers that we can adjust. We call them $\theta$ (theta), and write $\pi_\theta$ for the policy and $J(\theta)$ for its expected return. With a finite set of actions, the usual policy looks like a classifier. It maps a state to one number $z_a$ for each action $a$, called a **logit**. A softmax turns the logits into probabilities:

$$
\pi_\theta(a \mid s) = \frac{e^{z_a}}{\sum_b e^{z_b}} ,
\qquad
\log \pi_\theta(a \mid s) = z_a - \log \sum_b e^{z_b} .
$$

The sums run over all actions $b$. Equal logits give a coin toss, and a logit that is far above the others makes its action all but certain. At first we keep the logits in a table with a row for each state, and that table is $\theta$. Later they will come from a neural network, whose weights are $\theta$.

Why a random policy, and not just the action with the largest logit? Because a small change in $\theta$ then changes the probabilities a little, and so changes $J$ a little. With a hard choice, $J$ would be flat, with sudden jumps. Randomness also makes the agent try things.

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

One property of the score will be used again and again. If we push *every* sampled action equally hard, the pushes cancel on average, because the probabilities cannot all rise:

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
Let us see what one sample does to a policy. This one has a likely, a middling and a rare action, with probabilities 0.7, 0.2 and 0.1. We sample one of them, and add $0.5 \times \text{reward} \times \text{score}$ to the logits.

**Predict.** Which changes the policy more: a reward of 2 for the likely action, or for the rare one?

? The likely action :: No. It already has most of the probability, so its score is small. Compare the two with the menu.
? Both change it equally :: The reward is the same, but it multiplies the score, and the two scores differ in size. Compare them with the menu.
? The rare action :: Yes. The less likely an action was, the larger its score. Compare the two with the menu.
"""

# %% tags=["widget", "drawing"]
# Draws the score and the step, for an action and a reward of your choice.
my_score = use("softmax_score")
names = ["likely", "middling", "rare"]
before = torch.tensor([[0.7, 0.2, 0.1]])  # their probabilities
step_size = 0.5


def after_one_step(action, reward):
    """The score of `action`, and the probabilities after the step."""
    score = my_score(before.log(), torch.tensor([names.index(action)]))
    return score[0], torch.softmax(before.log() + step_size * reward * score, dim=-1)[0]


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

# %% [markdown]
r"""
::: result
The rare action moves the policy more, which makes up for its being sampled less often. The likely action has a small score, and an action with probability 1 would have a score of zero. Remember that for the end of the lesson.

(The middling action gains a little too. Its logit falls, but the likely action's falls further.)
:::

Now try other rewards. *Any* positive reward makes the sampled action more likely, even if it was the worst on offer. So a single sample often pushes the wrong way. The estimate is right only on average, where better actions push harder than worse ones and win the tug of war.

## 3. From one step to a whole episode

The goat makes many choices before night falls. Write $\tau = (s_0, a_0, s_1, a_1, \dots)$ (tau) for a whole episode, and $G(\tau)$ for its return. The probability of that episode is a product, with one factor for each thing that happened: the start, each choice of the goat's, and each answer of the world's.

$$
p_\theta(\tau) = P(s_0) \prod_t \pi_\theta(a_t \mid s_t)\, P(s_{t+1} \mid s_t, a_t) .
$$

Think of the episode as one enormous action, with probability $p_\theta(\tau)$ and reward $G(\tau)$. Then section 2 applies word for word: $\nabla J = \mathbb{E}\left[ G(\tau)\, \nabla \log p_\theta(\tau) \right]$. This looks useless, since $p_\theta$ contains the transition probabilities $P$, which we do not know. But the logarithm turns the product into a sum,

$$
\log p_\theta(\tau) = \log P(s_0) + \sum_t \log \pi_\theta(a_t \mid s_t) + \sum_t \log P(s_{t+1} \mid s_t, a_t) ,
$$

and the terms with $P$ do not depend on $\theta$. Their gradient is zero. The environment drops out:

$$
\nabla J(\theta) = \mathbb{E}\left[ \sum_t G(\tau)\, \nabla \log \pi_\theta(a_t \mid s_t) \right] . \tag{2}
$$

Play some episodes, average the bracket over them, and step in that direction. This algorithm is **REINFORCE**, from Williams (1992).

### An action cannot change the past

Equation (2) credits each action with the *whole* return. A goat that wanders off the top of the hill is praised for all the grass that it ate before it left. That cannot be useful, so let us remove it. Split the return at step $t$ into the past and the rest, with $k$ counting the steps:

$$
G(\tau) = {\underbrace{\sum_{k \lt t} \gamma^k r_k}_{\text{the past}}} + \gamma^t \underbrace{\sum_{k \ge t} \gamma^{k - t} r_k}_{G_t} .
$$

$G_t$ is the **reward-to-go**: the return as seen from step $t$.

Now stop the episode at the state $s_t$, just before the goat chooses. The past has happened, so it is a fixed number. The action $a_t$ is still to be drawn, and by equation (1) its score is zero on average. A fixed number times that score is zero on average too. This is true whatever the past was, so the past contributes nothing to the expectation in equation (2). It only adds noise, and we may drop it:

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

The hill is so small that we can compute $J(\theta)$ exactly from its rules (lesson 02 shows how), and its gradient too. The goat never gets to see these exact answers, but we can use them to test our derivation.

We let the coin-tossing goat play. From the same episodes, your functions form three estimates of the gradient, which differ only in the weight on each score: $G(\tau)$ as in equation (2), $\gamma^t G_t$ as in equation (3), and $G_t$ alone. We measure how far each lies from the exact gradient.

One random trial can mislead, so we repeat it, and summarise the repeats as Agarwal and others (2021) recommend. A line shows their **interquartile mean (IQM)**: drop the highest and the lowest quarter of the results, so that a freak cannot move it, and average the rest. Its band is a 95% interval, which shows how precisely the repeats pin the IQM down. It takes at least six repeats to get one.
"""

# %% tags=["drawing"]
# Forms the three estimates, and draws how far each is from the exact gradient.
my_score = use("softmax_score")
my_reward_to_go = use("reward_to_go")
repeats = 32
episodes_per_repeat = 1024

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


torch.manual_seed(SEED)
trials = [three_estimates(episodes_per_repeat) for _ in range(repeats)]
sizes = [4**k for k in range(1, 12) if 4**k < episodes_per_repeat] + [episodes_per_repeat]
estimates, errors = {}, {}
for name in trials[0]:
    estimates[name] = torch.stack([trial[name] for trial in trials])  # [repeats, episodes, 3, 2]
    averages = torch.stack([estimates[name][:, :n].mean(1) for n in sizes], dim=1)
    errors[name] = (averages - exact).norm(dim=(2, 3))  # for each repeat and size


def error_panel(axes):
    plots.lines(
        torch.tensor(sizes).float(),
        errors,
        xlabel="episodes averaged",
        ylabel="distance from the gradient",
        title=f"Error, over {counted(repeats, 'repeat')}",
    )(axes)
    axes.set_xscale("log", base=4)
    axes.set_yscale("log", base=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.minorticks_off()


show(
    error_panel,
    description="Each estimate's error against the number of episodes, on logarithmic axes.",
)

# %% tags=["claim"]
# Claim: (2) and (3) converge, (3) has less than half the variance, and dropping γᵗ is biased.
whole, to_go, undiscounted = estimates.values()
for g in (whole, to_go):
    assert (g.mean((0, 1)) - exact).norm() < 0.2 * exact.norm()
assert ppo.iqm(whole.var(1).sum((1, 2)) / 2).beats(ppo.iqm(to_go.var(1).sum((1, 2))))
fall = [ppo.iqm(error).iqm[-1] / ppo.iqm(error).iqm[-3] for error in errors.values()]
assert all(0.12 < f < 0.5 for f in fall[:2]) and fall[2] > 0.7  # over 16 times the episodes
last = [ppo.iqm(error[:, -1]) for error in errors.values()]
assert last[2].beats(last[0]) and last[2].beats(last[1])

# %% [markdown]
r"""
The errors of equations (2) and (3) keep falling, by about half for every four times as many episodes. Reward-to-go is less noisy, and reaches the same error with fewer than half the episodes. Without $\gamma^t$ the error stops falling, because late steps count for too much.

These are two different kinds of error. **Variance** is noise, and it shrinks as we average more episodes. **Bias** is the error that is left when the noise has gone, and an estimate without any is **unbiased**.

> **Where practice leaves the theory.** Nearly every implementation, PPO included, drops the factor $\gamma^t$ and accepts the bias. With $\gamma = 0.99$ that factor would give step 400 a weight of 0.02, and we do want the agent to learn what to do at step 400. We keep it in this lesson, and whenever we test a formula against an exact answer. Otherwise we drop it too.

## 5. The goat learns

We do not want to work out scores by hand for every kind of policy. We would rather write down a number whose gradient is our estimate, and call `backward()`. Play some episodes, and pool their steps into a **batch** of $B$ steps. Give each step $i$ its weight from equation (3), $w_i = \gamma^t G_t$, and treat the weights as constants. Optimisers go downhill, so we add a minus sign:

$$
\text{loss}(\theta) = -\frac{1}{B} \sum_{i=1}^{B} w_i \log \pi_\theta(a_i \mid s_i) .
$$

Its gradient is minus the average of $w_i \nabla \log \pi_\theta(a_i \mid s_i)$. Apart from the sign, that is the estimate from equation (3), averaged over steps instead of episodes. This changes its length, but not its direction.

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
Here is the whole of REINFORCE, built from three of your functions. Each **update** plays some episodes, weighs their actions, and moves $\theta$ by the learning `rate` times the gradient. A `policy` is any PyTorch module that maps a state's index to its logits. `world.sample` plays episodes side by side, one in each column. Short ones are padded, and `alive` marks the steps that really happened.
"""


# %%
def probabilities(world, policy):
    """The policy's probabilities in every state, [n_states, n_actions]."""
    return policy(torch.arange(len(world.states))).softmax(-1).detach()


def reinforce(world, policy, rate, updates, episodes=32):
    """Train `policy` in place. Returns a record with an entry for each update."""
    optimizer = torch.optim.SGD(policy.parameters(), lr=rate)
    record = []
    for _ in range(updates):
        probs = probabilities(world, policy)
        batch = world.sample(probs, episodes)  # 1. act; every field is [T, episodes]
        states, actions = batch.states[batch.alive], batch.actions[batch.alive]

        to_go = my_reward_to_go(batch.rewards, batch.done, world.gamma)  # 2. assign credit
        weights = world.gamma ** torch.arange(len(to_go))[:, None] * to_go

        loss = my_loss(my_log_prob(policy(states), actions), weights[batch.alive])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()  # 3. move θ once, and throw the episodes away

        explored = (actions != probs[states].argmax(-1)).float().mean()  # for section 7
        record.append({"probs": probs, "loss": loss.detach(), "explored": explored})
    return {key: torch.stack([row[key] for row in record]) for key in record[0]}


def table(logits):
    """A policy that looks up each state's row of `logits`. The entries are its parameters."""
    return nn.Embedding.from_pretrained(logits.clone(), freeze=False)


# %% [markdown]
r"""
On the hill, grazing pays 1 at the foot and 4 at the top, and moving on from the top leads back to the foot. So the best goat moves at the foot and grazes at the top.

To fit the whole problem into one picture, we make one choice for the goat: on the slope, it always moves. That leaves two numbers to learn, the probability of moving at the foot and that of grazing at the top. Every such policy is a point in a square, and its exact return is a height above that point. Learning is a path across this landscape. We train several goats from the same poor start: they toss a coin at the foot, and are so restless that they graze at the top only a third of the time.
"""

# %% tags=["varies"]
my_log_prob = use("action_log_prob")
my_reward_to_go = use("reward_to_go")
my_loss = use("reinforce_loss")
hill_goats, hill_rate, hill_updates = 8, 1.5, 50

# The rows are foot, slope and top. The columns are "graze" and "move".
start = torch.tensor([[0.0, 0.0], [-20.0, 20.0], [0.0, 0.7]])
torch.manual_seed(SEED)
climbs = [
    reinforce(hill, table(start), hill_rate, hill_updates, episodes=128)["probs"]
    for _ in range(hill_goats)
]

# %% [markdown]
r"""
**Predict.** In the first few updates, what happens to the probability of moving at the foot?

? It rises, since the best goat moves there :: That is where it should end up. But the gradient knows nothing of the best goat. Follow the path from the white dot.
? It falls :: Yes. Follow the path from the white dot, and ask yourself why this is good advice at first.
? It stays at one half until the top is learnt :: Every state that the goat visits is updated from the start. Follow the path from the white dot.
"""


# %% tags=["widget", "drawing"]
# Draws the first goat's policy on the hill, and every goat's path over the exact landscape.
def two_number_goat(move, graze):
    """The table of a goat with these probabilities of moving at the foot and grazing at the top."""
    rows = (1 - move, move), (0 * move, 1 + 0 * move), (graze, 1 - graze)
    return torch.stack([torch.stack(row) for row in rows])


def path_of(climb):
    return torch.stack([climb[:, 0, 1], climb[:, 2, 0]], dim=1)


side = torch.linspace(0, 1, 41)
points = torch.cartesian_prod(side, side)  # the probability of grazing comes first
heights = torch.vmap(lambda p: hill.expected_return(two_number_goat(p[1], p[0])))(points)


def on_the_hill(probs):
    def draw(axes):
        for x, colour in enumerate(("#D4DFB9", "#F0ECD6", "#80BA62")):
            graze, move = probs[x].tolist()
            y, back = 0.7 * x, x == 2
            axes.fill_between([x, x + 1], -0.5, y, color=colour, linewidth=0)
            axes.text(x + 0.5, -0.3, f"{hill.states[x]}: grass {hill.rewards[x, 0]:g}", ha="center")
            arrows = (
                (graze, (x + 0.4, y + 0.6), (x + 0.4, y), "#117733"),
                (
                    move,
                    (x + 0.4, y + 0.6),
                    (x - 0.9, y + 0.75) if back else (x + 1.1, y + 0.8),
                    "k",
                ),
            )
            for chance, tail, head, ink in arrows:
                look = {"width": 7 * chance, "headwidth": 4 + 12 * chance, "color": ink, "lw": 0}
                axes.annotate("", head, tail, arrowprops=look, visible=chance > 0.01)
            axes.text(x + 0.52, y + 0.08, f"graze\n{graze:.0%}", color="#117733")
            words = f"move{' to the foot' * back} {move:.0%}"
            axes.text(x + 0.35, y + 0.9, words, ha="center")
        axes.set(xlim=(0, 3), ylim=(-0.5, 2.55))
        axes.set_title(f"The first goat: J = {hill.expected_return(probs):.1f}")
        axes.axis("off")

    return draw


def draw_climb(update):
    def landscape(axes):
        maps.landscape(
            side,
            side,
            heights.reshape(len(side), -1),
            {"the first goat": path_of(climbs[0][: update + 1])},
            levels=range(14),
            xlabel="probability of moving at the foot",
            ylabel="probability of grazing at the top",
            title="Its path, and those of the others",
        )(axes)
        for climb in climbs[1:]:
            axes.plot(*path_of(climb[: update + 1]).T, color="#D55E00", linewidth=0.7, zorder=1.9)

    return on_the_hill(climbs[0][update]), landscape


explore(
    draw_climb,
    "Left: the first goat's policy, with bolder arrows for likelier actions. Right: the exact "
    "return of every policy, with the goats' paths from the white dot.",
    update=slider("updates so far", range(hill_updates), start=hill_updates),
)

# %% tags=["claim"]
# Claim: the goats first move less at the foot, then turn, and end near the best return of 12.7.
paths = torch.stack([path_of(climb) for climb in climbs])
assert ppo.iqm(paths[:, 3, 0]).high < 0.48 and ppo.iqm(paths[:, -1]).low.min() > 0.9
assert ppo.iqm([hill.expected_return(climb[-1]) for climb in climbs]).low > 12
assert hill.gradient(start)[0, 1] < 0 and round(float(heights.max()), 1) == 12.7

# %% [markdown]
r"""
::: result
It falls at first: the paths set off up and to the *left*. That is good advice, because a restless goat soon wanders off the top again, so for that goat the climb does not pay. Once it stays at the top, the advice changes, and the paths turn towards the best corner, where the return is 12.7. A gradient describes only small changes to the *present* policy.
:::

Drag the slider back to 0, and step through the updates with the arrow keys. No goat ever saw this landscape, or the rules of the hill. It had only its own episodes.

**Now change this and see.** Make the goats more restless still: in `start`, change 0.7 to 2.0, and rerun both cells. They give up climbing before they have learnt what the top is worth, and stall at the left edge, where the landscape is nearly flat.

With 0.7 back in place, here is the first goat after training. For the film we hold off the night, and its caption gives the plain total.
"""

# %% tags=["varies"]
endless_day = replace(hill, end_prob=0.0)
watch(lambda: TabularEnv(endless_day), climbs[0][-1], seed=SEED, max_steps=10)

# %% [markdown]
r"""
**Question 1.** The goats had equal settings and the same start, and yet each took its own path. Why? And what follows for comparing two methods?

<details><summary>Answer</summary>

Actions and slips are drawn at random, so each goat's first batch is different. That gives a slightly different policy, which gathers different data, and so the differences feed on themselves. The **seed** of the random numbers fixes all of this, so another seed gives another agent. One run therefore tells you little about a method. We compare many, and call one method better only if their intervals are apart.

</details>

## 6. A cliff, and a network

The goat has a second world, to which later lessons return. It takes a walk of ten steps along a **cliff**, starting in the inland corner. Each step pays the grass of the square that it stands on: 0, 1, 2 or 3, richer towards the edge. The goat then moves one column on, and chooses whether to go a row *inland*, *straight* ahead, or a row *seaward*. (In the inland row, *inland* leads straight ahead.) Beyond the edge lies the sea, which pays −10 and ends the walk. Nothing is discounted, so $\gamma = 1$.

The best goat heads for the edge and then follows it, for a return of $0 + 1 + 2 + 7 \times 3 = 24$. So the best policy is one wrong step away from disaster. Today is a clear day, and the goat can see which square it is on.

A table has to learn every square separately, which is hopeless in a world with millions of states. So here the logits come from a small network, whose two inputs are the square's row and column. Your loop stays exactly the same. We train 32 networks, which takes some seconds.
"""

# %% tags=["varies"]
my_log_prob = use("action_log_prob")
my_reward_to_go = use("reward_to_go")
my_loss = use("reinforce_loss")
runs, updates, network_rate = 32, 40, 0.15

cliff = make_cliff()
squares = torch.cartesian_prod(torch.arange(-2.0, 3), torch.linspace(-1, 1, 10))  # row, column


def network():
    position = nn.Embedding.from_pretrained(squares)  # looks up a state's row and column
    last = nn.Linear(16, 3)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)  # so all actions start equally likely
    return nn.Sequential(position, nn.Linear(2, 16), nn.Tanh(), last)


torch.manual_seed(SEED)
networks = [network() for _ in range(runs)]
network_records = [reinforce(cliff, policy, network_rate, updates) for policy in networks]


# %% tags=["varies", "drawing"]
# Draws the first network's policy on the cliff, before and after training.
def on_the_cliff(probs, name, route=True):
    walk = [0]  # by the likeliest actions
    while not cliff.end_prob[walk[-1]]:
        walk.append(int(cliff.transitions[walk[-1], probs[walk[-1]].argmax()].argmax()))
    title = f"{name}: J = {cliff.expected_return(probs):z.1f}".replace("-", "−")

    def draw(axes):
        maps.coast(cliff, policy=probs, title=title)(axes)
        rows, columns = zip(*(divmod(state, cliff.columns) for state in walk))
        axes.plot(columns, rows, color="#E66100", linewidth=9, alpha=0.35, zorder=1, visible=route)

    return draw


def exact_returns(probs):
    """J on the cliff for a stack of policies: [n, n_states, 3] -> [n]."""
    return torch.vmap(cliff.expected_return)(probs)


def returns_of(policies):
    return exact_returns(torch.stack([probabilities(cliff, policy) for policy in policies]))


show(
    on_the_cliff(network_records[0]["probs"][0], "Before training", route=False),
    on_the_cliff(probabilities(cliff, networks[0]), "After training"),
    description="The first network's policy. A likelier action has a bolder arrow, and the orange "
    "line follows the likeliest ones. Squares without arrows are out of reach, or end the walk.",
    height=2.8,
)

# %% tags=["varies"]
watch(cliff_env, probabilities(cliff, networks[0]), seed=SEED)

# %% [markdown]
r"""
The network has an opinion even in squares that it hardly visits any more, because all squares share its weights. What it learns in one square changes its choices in the others.

**Predict.** While the networks' return goes up, what does their loss do?

? It falls steadily :: That is what supervised learning teaches us to expect. But here the data changes with the policy, and so do the weights in the loss.
? It rises steadily :: It does at first, as the rewards-to-go grow. But what happens to the log-probabilities as the goat grows sure of itself?
? It rises, and then falls :: Yes. Two things change as the goat learns, and they pull the loss in opposite directions.
"""

# %% tags=["varies", "drawing"]
# Draws the return and the loss of all the networks.
learning = torch.stack([exact_returns(record["probs"]) for record in network_records])
losses = torch.stack([record["loss"] for record in network_records])
show(
    plots.lines(
        range(updates),
        {"return": learning},
        xlabel="update",
        ylabel="exact return J",
        title=f"Networks, over {counted(runs, 'run')}",
    ),
    plots.lines(range(updates), {"loss": losses}, xlabel="update", ylabel="loss"),
    description="The networks' return and their loss at each update.",
    height=3,
)

# %% tags=["claim"]
# Claim: the networks' loss rises and then falls, while their return rises.
assert ppo.iqm(returns_of(networks)).low > 21.5
for earlier, later in ((0, 8), (8, -1)):
    assert ppo.iqm(learning[:, later]).beats(ppo.iqm(learning[:, earlier]))
assert ppo.iqm(losses[:, 8]).beats(ppo.iqm(losses[:, 0]))
assert ppo.iqm(losses[:, 8]).beats(ppo.iqm(losses[:, -1]))

# %% [markdown]
r"""
::: result
The return climbs all the way, to about 23 of the possible 24. The loss first goes *up*, and then comes down. Each of its terms is a weight times $-\log \pi$. At first the weights grow, because the goat finds more grass. Later $-\log \pi$ shrinks towards zero, because the goat grows sure of its actions.
:::

> **Misconception: "the loss should fall".** In supervised learning the data is fixed, and the loss measures how well the model fits it. This loss sees new data at every update, and we built it only so that its *gradient* would be right. Judge an agent by its return.

## 7. One step too long

In this section, a *step* means the change that one update makes to $\theta$. Each batch costs 32 episodes and buys a single step, so it is tempting to make that step a long one. It can also happen by accident: the gradient is proportional to the rewards, so if you count the grass in grams instead of kilograms, every step is 1,000 times as long.

We give each trained network just **one** more update, and try several lengths for its step. They all use the same batch, so only the distance differs, and not the direction.
"""


# %%
def after_long_step(policies, rate):
    """Copies of the `policies`, each after one update at this `rate`."""
    copies = deepcopy(policies)
    torch.manual_seed(SEED)
    for policy in copies:
        reinforce(cliff, policy, rate, updates=1)
    return copies


lengths = (1, 5, 20, 50, 100, 300, 1000)  # as multiples of the ordinary step

# %% tags=["widget", "drawing", "varies"]
# Takes a step of each length, and draws one network's policy beside the returns of all.
my_log_prob = use("action_log_prob")
my_reward_to_go = use("reward_to_go")
my_loss = use("reinforce_loss")
stepped = {length: after_long_step(networks, length * network_rate) for length in lengths}
after = {length: returns_of(policies) for length, policies in stepped.items()}
median = int(after[max(lengths)].argsort(stable=True)[(runs - 1) // 2])


def draw_long_step(length):
    def dots(axes):
        for column, returns in enumerate(after.values()):
            x = column + torch.linspace(-0.25, 0.25, runs)
            axes.plot(x, returns, ".", color="#332288", alpha=0.6)
        here = lengths.index(length)
        axes.axvspan(here - 0.45, here + 0.45, color="#E66100", alpha=0.15, linewidth=0)
        axes.set_xticks(range(len(lengths)), [f"× {each:g}" for each in lengths])
        axes.set(xlabel="length of the step", ylabel="exact return J after it")
        axes.set_title("A dot for each network")

    return on_the_cliff(
        probabilities(cliff, stepped[length][median]), f"After a step × {length:g}"
    ), dots


explore(
    draw_long_step,
    "Left: the policy of a typical network, the one with the median return after the longest "
    "step. Right: every network's return, for each length.",
    height=3,
    length=slider("length of the step", lengths, start=max(lengths)),
)

# %% tags=["claim"]
# Claim: the ordinary step is harmless, and the longest leaves most networks below random walking.
assert ppo.iqm(after[1]).low > 21.5 and ppo.iqm(after[1]).beats(ppo.iqm(after[1000]))
assert (after[1000] < 5.6).sum() > runs / 2 and (after[20] < after[1] - 2).sum() >= 6
assert round(float(learning[0, 0]), 1) == 5.6

# %% [markdown]
r"""
Move the slider to 1 to see the good policy, and then lengthen the step. The ordinary step does no harm. After the longest, most networks are worse than the untrained goat, whose return was 5.6. A return of −4 belongs to a goat that marches straight into the sea, and 0 to one that never leaves the bare inland row.

Why does a step along the gradient go *down*? The direction comes from a few episodes, so much of it is noise. And even an exact gradient describes only the ground under our feet. A short step keeps both errors small, and a long one magnifies them.

Still, it was only one bad step, and these networks learnt the task from nothing once before. So we go back to the ordinary rate, and give them as many updates again. We follow the networks that took the ordinary step, a long one, and the longest.

**Predict.** Do the networks that took the longest step recover?

? Yes, as fast as they learnt the first time :: The first time, they began by trying every action. Look at the right panel to see what they try now.
? Yes, but more slowly :: To improve even slowly, a goat must sometimes try something better. Look at the right panel.
? Most of them never improve at all :: Yes. The right panel shows why.
"""

# %% tags=["varies", "drawing"]
# Trains three of the groups further, in some seconds, and draws their return and exploration.
my_log_prob = use("action_log_prob")
my_reward_to_go = use("reward_to_go")
my_loss = use("reinforce_loss")
followed = (1, 20, 1000)

torch.manual_seed(SEED + 1)
sequels = {
    length: [
        reinforce(cliff, deepcopy(policy), network_rate, updates) for policy in stepped[length]
    ]
    for length in followed
}
curves, exploring = {}, {}
for length, records in sequels.items():
    name = f"× {length:g}"
    later = torch.stack([exact_returns(record["probs"]) for record in records])
    curves[name] = torch.cat([learning, later], dim=1)
    exploring[name] = 100 * torch.stack([record["explored"] for record in records])
show(
    plots.lines(
        range(2 * updates),
        curves,
        vlines={"_the step": updates - 0.5},
        xlabel="update",
        ylabel="exact return J",
        title="Before and after the one step",
    ),
    plots.lines(
        range(updates, 2 * updates),
        exploring,
        xlabel="update",
        ylabel="% of the actions taken",
        title="After it: actions other than the likeliest",
    ),
    description=f"Groups of {counted(runs, 'network')}. They differ only in the length of "
    "the one step at the vertical line.",
)

# %% tags=["claim"]
# Claim: most of the × 20 group recovers. After the longest step, most never explore or improve.
final = {length: ppo.iqm(curves[f"× {length}"][:, -1]) for length in followed}
assert final[1].low > 23 and final[20].iqm > 20
assert final[1].beats(final[1000]) and final[20].beats(final[1000])
gained = curves["× 1000"][:, -1] - after[1000]
assert (gained < 0.1).sum() > runs / 2 and (exploring["× 1000"].sum(1) == 0).sum() > runs / 2
assert (exploring["× 1"].sum(1) > 0).all() and (exploring["× 20"].sum(1) > 0).sum() > runs / 2

# %% [markdown]
r"""
::: result
Most of them never improve at all, and take their likeliest action every single time. A step of 20 times the ordinary length sets many goats back too. But most of that group go on trying other actions, and end with a good policy again.
:::

The longest step drove the logits so far apart that the policy is certain, and certainty traps it in two ways:

- The action that it takes has probability 1, so its score is zero. However badly the walk ends, the reward is multiplied by zero.
- A better action would have a large score, but it is never sampled. So no episode can reveal that it is better.

In supervised learning a bad step damages the model, but the right answers are still in the data set, ready to repair it. Here **the policy makes its own data**, so a bad step damages the data too. Watch the network from the slider's picture, after its longest step and all the training that followed.
"""

# %% tags=["varies"]
watch(cliff_env, sequels[max(followed)][median]["probs"][-1], seed=SEED)

# %% [markdown]
r"""
We built this experiment to make the effect plain. The step is very long, and in a network it moves the choices in all squares together. In a table, each square is moved only by its own evidence, and the damage is much smaller.
"""

# %% tags=["varies", "drawing"]
# Trains tables on the cliff, and prints their return after an ordinary step and after the longest.
my_log_prob = use("action_log_prob")
my_reward_to_go = use("reward_to_go")
my_loss = use("reinforce_loss")
table_rate = 4.0

torch.manual_seed(SEED + 2)
tables = [table(torch.zeros(len(cliff.states), 3)) for _ in range(runs)]
for policy in tables:
    reinforce(cliff, policy, table_rate, updates)
tables_after = {n: returns_of(after_long_step(tables, n * table_rate)) for n in (1, max(lengths))}
for length, returns in tables_after.items():
    both = ppo.iqm(returns).iqm, ppo.iqm(after[length]).iqm
    print("Return after one step × {:g}: tables {:z.1f}, networks {:z.1f}".format(length, *both))

# %% tags=["claim"]
# Claim: the tables lose far less than the networks.
assert ppo.iqm(tables_after[1000]).beats(ppo.iqm(after[1000]))
assert ppo.iqm(tables_after[1000]).iqm > 0.65 * ppo.iqm(tables_after[1]).iqm

# %% [markdown]
r"""
But large problems need networks, and there we face a dilemma: short steps waste data, and one long step can end the learning for good. The next lessons work towards steps that are as long as is safe, and PPO is the result.

**Question 2.** If one long step is dangerous, why not take a hundred short ones on the same batch?

<details><summary>Answer</summary>

Equation (3) is an expectation over episodes *of the policy that we are differentiating*. After one step, the episodes belong to an earlier policy, and the gradient of the loss no longer estimates $\nabla J$. A hundred such steps can travel as far as one long one, with no new evidence on the way. Lesson 03 finds out how much reuse is safe.

</details>

## What to remember

- The log-derivative trick turns the gradient of an expectation into an expectation that we can sample. The environment's rules drop out.
- The policy gradient makes each action more likely in proportion to the reward that followed it.
- The score has mean zero, so anything fixed before the action can be removed from its weight without bias.
- The "loss" is a device for getting a gradient. Its value is no measure of progress.
- The policy makes its own data. One step too long can make it certain of a bad action, and then it stops learning.

## Challenge: `take_step`

*Extra, unless your teacher sets it. About 20 minutes.*

Our rule for a step was `logits + rate * gradient`. Invent a sturdier one. Your function gets one goat's table of logits on the cliff, and the estimate of the gradient from a fresh batch, which points uphill. Both are `[50, 3]`. It returns the new logits.

A judge trains three herds of 8 goats with your rule, for 150 updates of 128 walks each. Your function is not told which herd a goat belongs to.

| Herd | What is special | Mean return needed (the best is 24) |
|---|---|---|
| tonnes | Every reward is 1,000 times smaller. | 19 |
| grams | Every reward is 1,000 times larger. | 19 |
| stuck | The goats start out certain of "inland" in every square, with a logit of 30. | 15 |

The calls for different goats take turns, so keep nothing from one call to the next. The judge also shuffles the three actions in every square, so you cannot write the way down by hand.

<details><summary>Hint 1</summary>

The first two herds get gradients of very different sizes. What about a gradient stays the same when you change the unit of reward?

</details>
<details><summary>Hint 2</summary>

The stuck goats' gradient is exactly zero, so no use of the gradient can free them. But you may change the logits in any way you like. How sure of itself should a goat ever be allowed to get?

</details>
"""


# %% tags=["challenge"]
def take_step(logits, gradient):
    """logits: [50, 3], gradient: [50, 3] -> the new logits, [50, 3]."""
    ### BEGIN SOLUTION
    direction = gradient / (gradient.norm() + 1e-12)  # the same in any unit of reward
    return (logits + direction).clamp(-2.5, 2.5)  # no action ever gets too rare to be tried
    ### END SOLUTION


# %% tags=["varies"]
verdict = challenge("take_step")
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
tally("01")

# %% [markdown]
r"""
**Next:** [02 · Baselines, critics and GAE](02_baselines_and_gae.ipynb) takes noise out of the estimate, so that steps can be longer.

## Further reading

- Williams, [Simple Statistical Gradient-Following Algorithms for Connectionist Reinforcement Learning](https://doi.org/10.1007/BF00992696) (1992), introduces REINFORCE.
- Agarwal and others, [Deep Reinforcement Learning at the Edge of the Statistical Precipice](https://arxiv.org/abs/2108.13264) (2021), makes the case for the IQM and its interval.
- Sutton and Barto, [*Reinforcement Learning: An Introduction*](http://incompleteideas.net/book/the-book-2nd.html), section 13.3. Its REINFORCE algorithm keeps the factor $\gamma^t$.
- Nota and Thomas, [Is the Policy Gradient a Gradient?](https://arxiv.org/abs/1906.07073) Without that factor, the update is in general not the gradient of any function.
- OpenAI's Spinning Up, [Intro to Policy Optimization](https://spinningup.openai.com/en/latest/spinningup/rl_intro3.html), covers the same ground in other notation.
"""
