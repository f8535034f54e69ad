# %% [markdown]
r"""
# 10 · Trust regions

The KL penalty charges for distance. The clip stops paying for it. Neither can tell you, before an update, how far the policy will move. PPO's predecessor can. **Trust region policy optimisation** (TRPO) names a KL, and looks for the best step that stays within it. What does it take to keep that promise, and is it worth it?

**After this lesson you can**

- show that the KL's curvature is the Fisher matrix, and derive the natural gradient and its step length;
- solve a linear system whose matrix you never build;
- write TRPO, and check it against an exact answer;
- say what TRPO guarantees, and what PPO gives up by approximating it.

*About 75 minutes. Builds on lessons 01 and 03 to 05. You will need matrix-vector products, and Taylor's expansion to second order.*
"""

# %% tags=["setup"]
import math
import time
from dataclasses import replace
from functools import partial

import torch
from torch.nn.utils import clip_grad_norm_, parameters_to_vector, vector_to_parameters

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, check, counted, diagrams, explore, make_hill
from ppo_lite.course import plots, prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. A limit in place of a price

Let $L^{\text{CPI}}(\theta)$ be lesson 03's unclipped surrogate, and $\overline{\mathrm{KL}}(\theta)$ the mean of $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$ over the batch's states. Choose a limit $\delta$ (delta), such as 0.01. It plays the part of lesson 04's target, and has nothing to do with the TD error. TRPO's update is

$$
\text{maximise } L^{\text{CPI}}(\theta) \quad \text{subject to} \quad \overline{\mathrm{KL}}(\theta) \le \delta . \tag{1}
$$

The policies within the limit form the **trust region**: the place where we are willing to believe the surrogate.

For a network, nobody can solve (1) exactly. But the region is small, so we can replace each function by a *model* of it: the first terms of its Taylor series. Lay all $n$ weights of the actor end to end in one **flat** vector $\theta$, and write the step as $x = \theta - \theta_{\text{old}}$. For the surrogate, a linear model will do:

$$
L^{\text{CPI}}(\theta_{\text{old}} + x) - L^{\text{CPI}}(\theta_{\text{old}}) \approx g^\top x . \tag{2}
$$

We call the left side the step's **gain**. Here $g = \nabla L^{\text{CPI}}(\theta_{\text{old}})$ is the policy gradient, and $g^\top x$ is a dot product. PyTorch keeps weights in several tensors, so our first tool flattens a gradient.

### Exercise 1: `flat_grad`

*Difficulty ●●○ · about 5 minutes*

Return the gradient of `output` with respect to all the tensors in `parameters`, as one vector, in their order. Leave their `.grad` alone. We will need second derivatives, so the result must itself be differentiable, and a second call with the same `output` must work.

<details><summary>Hint</summary>

`torch.autograd.grad` returns one tensor per parameter. Read about its argument `create_graph`.

</details>
"""


# %% tags=["exercise"]
def flat_grad(output, parameters):
    """output: a scalar tensor, parameters: a list of tensors with n entries in all -> [n]."""
    ### BEGIN SOLUTION
    gradients = torch.autograd.grad(output, parameters, create_graph=True)
    return torch.cat([gradient.flatten() for gradient in gradients])
    ### END SOLUTION


# %% tags=["check"]
check("flat_grad")

# %% [markdown]
r"""
## 2. The KL's curvature is the Fisher matrix

A linear model of the KL would say nothing. The KL has its minimum, 0, at the old policy, so its gradient there is 0. We need its **Hessian** $\nabla^2 \overline{\mathrm{KL}}$, the $n \times n$ matrix of second derivatives.

Take one state. Its KL is the mean of $\log \pi_{\text{old}}(a) - \log \pi_\theta(a)$ over the old policy's actions, and only the last term depends on $\theta$. The gradient of $\log \pi_\theta(a)$ is lesson 01's score, $\psi = \nabla \pi_\theta(a) / \pi_\theta(a)$. Differentiate once more, by the quotient rule:

$$
\nabla^2 \log \pi_\theta(a) = \frac{\nabla^2 \pi_\theta(a)}{\pi_\theta(a)} - \psi \psi^\top .
$$

Here $\psi \psi^\top$ is the matrix with entries $\psi_i \psi_j$. Now set $\theta = \theta_{\text{old}}$, and average over the old policy's actions. The first term vanishes, because probabilities always add up to 1:

$$
\sum_a \pi_{\text{old}}(a)\, \frac{\nabla^2 \pi_\theta(a)}{\pi_{\text{old}}(a)} = \nabla^2 \sum_a \pi_\theta(a) = \nabla^2 1 = 0 .
$$

The KL's minus sign turns the second term positive. Average over the states too, and we have

$$
\nabla^2 \overline{\mathrm{KL}}(\theta_{\text{old}}) = \mathbb{E}\left[ \psi \psi^\top \right] = F , \qquad \overline{\mathrm{KL}}(\theta_{\text{old}} + x) \approx \tfrac{1}{2}\, x^\top F x . \tag{3}
$$

$F$ is the **Fisher information matrix**. You have met this model before. To first order, a step changes an action's log-probability by $\log \rho \approx \psi^\top x$. So $\tfrac{1}{2} x^\top F x = \tfrac{1}{2} \mathbb{E}[(\psi^\top x)^2]$ is the mean of lesson 04's $k_2$. It is never negative, and it is large for steps that change behaviour much.

A million weights would give $F$ a million million entries. Luckily, we will only ever need its product with a vector $v$. If $v$ is constant, then

$$
F v = \nabla \left( \nabla \overline{\mathrm{KL}}(\theta)^\top v \right) \quad \text{at } \theta = \theta_{\text{old}} . \tag{4}
$$

The bracket is a single number. So a product costs two calls to autograd, and no matrix.

### Exercise 2: `fisher_vector_product`

*Difficulty ●●○ · about 6 minutes*

Write equation (4). `kl` is the mean KL, computed at the old weights. Your function will be called many times with the same `kl`.

<details><summary>Hint</summary>

Call your `flat_grad` twice. The first result is all zeros, but as in lesson 03, a value says nothing about a slope.

</details>
"""


# %% tags=["exercise"]
def fisher_vector_product(kl, parameters, vector):
    """kl: a scalar tensor, parameters: a list of tensors, vector: [n] -> [n]."""
    ### BEGIN SOLUTION
    slope = flat_grad(kl, parameters)
    return flat_grad(slope.dot(vector), parameters)
    ### END SOLUTION


# %% tags=["check"]
check("fisher_vector_product")

# %% [markdown]
r"""
## 3. The natural gradient

With both models in place, problem (1) reads: maximise $g^\top x$ subject to $\tfrac{1}{2} x^\top F x \le \delta$. With two weights, that region is an ellipse.

Lesson 04's penalty solves this for us. For a price $\beta$, the penalised model $g^\top x - \tfrac{1}{2} \beta\, x^\top F x$ has the gradient $g - \beta F x$. So its maximum is at

$$
x = \frac{u}{\beta} , \qquad \text{where } F u = g . \tag{5}
$$

The direction $u = F^{-1} g$ is the **natural gradient**. The price changes only the length of the step. So choose the price that puts the step exactly on the boundary: $\tfrac{1}{2} u^\top F u / \beta^2 = \delta$. Solve for $\beta$, and the step is

$$
x = \sqrt{\frac{2 \delta}{u^\top F u}}\; u . \tag{6}
$$

Suppose that another step in the region gained more. Its KL is at most $\delta$, so it would pay no more penalty than ours, and its penalised value would be higher. But ours is the penalised maximum, so there is no such step. **In these two models, TRPO is the KL penalty, with $\beta$ worked out before each update instead of corrected after it.**

### Exercise 3: `step_to_boundary`

*Difficulty ●○○ · about 4 minutes*

Write equation (6), for any `direction` $u$. `product` is a function that takes $v$ and returns $F v$.

<details><summary>Hint</summary>

$u^\top F u$ is the dot product of two vectors. Doubling `direction` must not change your result.

</details>
"""


# %% tags=["exercise"]
def step_to_boundary(direction, product, delta):
    """direction: [n], product: a function [n] -> [n], delta: float -> the step, [n]."""
    ### BEGIN SOLUTION
    curvature = direction.dot(product(direction))
    return torch.sqrt(2 * delta / curvature) * direction
    ### END SOLUTION


# %% tags=["check"]
check("step_to_boundary")

# %% [markdown]
r"""
On the goat's hill everything is exact. We weight each state by its share $d(s)$ of the old goat's discounted visits. This is lesson 03's $d$ divided by its sum, which scales $g$ but not the step. We give the goat just two weights: its logits for grazing at the top and at the foot. The old goat tosses a coin, except at the top. `two_steps` stretches the plain gradient $g$ and the natural gradient $u$ to the same boundary.

Its argument `factor` changes nothing but units. It multiplies the weight at the top before that is used as a logit, as a larger input would in a network.
"""

# %%
hill = make_hill()


def on_the_hill(logits, old):
    """The exact surrogate and mean KL of new logits [..., 3, 2], from old probabilities [3, 2]."""
    share = hill.visitation(old) / hill.visitation(old).sum()
    surrogate = (logits.softmax(-1) * hill.advantages(old)).sum(-1)
    kl = (old * (old.log() - logits.log_softmax(-1))).sum(-1)
    return surrogate @ share, kl @ share


def two_steps(grazes, delta, factor):
    old = torch.tensor([[0.5, 0.5], [0.5, 0.5], [grazes, 1 - grazes]])
    units = torch.tensor([factor, 1.0])  # a change in the logits is units * a change in the weights

    def measure(change):  # of the two logits, [..., 2]
        table = torch.zeros(*change.shape[:-1], 3, 2)
        table[..., 2, 0] = change[..., 0]  # at the top, graze
        table[..., 0, 0] = change[..., 1]  # at the foot, graze
        return on_the_hill(old.log() + table, old)

    x = torch.zeros(2, requires_grad=True)
    surrogate, kl = measure(units * x)
    g = my_grad(surrogate, [x]).detach()
    fisher = torch.stack([my_product(kl, [x], v) for v in torch.eye(2)]).detach()
    plain = my_boundary(g, fisher.matmul, delta)
    natural = my_boundary(torch.linalg.solve(fisher, g), fisher.matmul, delta)
    # The picture's axes are logits, so convert F and both steps from weights to logits.
    return measure, fisher / units.outer(units), units * plain, units * natural


# %% [markdown]
r"""
The widget draws both steps as changes in the two logits. The factor is its last slider.

**Predict.** Which of the two steps will change with the factor?

? Only the plain step :: Yes. The factor changes the gradient, and in the natural step the Fisher matrix undoes that change.
? Only the natural step :: It is the other way round. The Fisher matrix does change with the factor, but by just enough to undo the change in the gradient.
? Neither, since both end on the same boundary :: The boundary sets only a step's length. The plain gradient's direction depends on the units.
"""

# %% tags=["widget", "drawing"]
# Draws the trust region and both steps, under three sliders.
my_grad, my_product = use("flat_grad"), use("fisher_vector_product")
my_boundary = use("step_to_boundary")


def draw_steps(grazes, delta, factor):
    measure, fisher, plain, natural = two_steps(grazes, delta, factor)
    title = "Plain: gain {:.3f}, true KL {:.2g}.   Natural: gain {:.3f}, true KL {:.2g}."
    return diagrams.trust_region(
        fisher,
        lambda change: measure(change)[1],
        delta,
        plain,
        natural,
        xlabel="change in the logit for grazing at the top",
        ylabel="at the foot",
        title=title.format(*measure(plain), *measure(natural)),
    )


explore(
    draw_steps,
    "The KL's ellipse, the edge of the true trust region, lines of equal gain in the linear "
    "model, and the plain and the natural step.",
    height=3.2,
    grazes=slider("old prob. of grazing at top", [0.03, 0.05, 0.1, 0.2, 0.5], start=0.1),
    delta=slider("limit δ", [0.0001, 0.001, 0.003, 0.01, 0.03], start=0.03),
    factor=slider("factor on the top's weight", [0.3, 1, 2, 3, 10], start=1),
)

# %% tags=["claim"]
# Claim: the ellipse is long towards the top, and only the plain step depends on the units.
measure, fisher, plain, natural = two_steps(0.1, 0.03, 1)
_, _, other_plain, other_natural = two_steps(0.1, 0.03, 10)
assert fisher[1, 1] > 9 * fisher[0, 0] and measure(natural)[0] > 1.2 * measure(plain)[0]
assert torch.allclose(natural, other_natural, atol=1e-4)
assert plain[1] > plain[0] and other_plain[0] > 5 * other_plain[1]
# Claim: the natural step overshoots the true limit, and the model is good for a small limit.
assert measure(natural)[1] > 0.035 and abs(measure(two_steps(0.1, 1e-4, 1)[3])[1] - 1e-4) < 4e-6
# Claim: a plain step can gain more, by breaking the true limit by more.
measure, _, plain, natural = two_steps(0.03, 0.03, 10)
assert all(ours > theirs for ours, theirs in zip(measure(plain), measure(natural)))

# %% [markdown]
r"""
::: result
The factor swings the plain step around, and leaves the natural step alone. **The plain gradient depends on how we happened to write the policy down. The natural step, to first order, depends only on what the weights let the policy do.**
:::

The ellipse is long from left to right, along the logit for grazing at the top. The old goat seldom gets there, and seldom grazes when it does, so that logit can move far without changing much behaviour. For the same reason its gradient is small, so at the starting settings the plain step neglects it. The natural step goes to the point where a line of equal gain just touches the ellipse.

Notice the dashed line too. The true region is no ellipse, and at those settings the natural step ends outside it. The title gives the true gain and KL. With the first slider at 0.03 and the factor at 10, the plain step gains more, but only by breaking the limit by more. Model and truth agree as $\delta$ shrinks. Section 5 deals with the difference.

## 4. Solving without the matrix

We must solve $F u = g$ with nothing but products. The solution is the peak of the quadratic $g^\top u - \tfrac{1}{2} u^\top F u$, whose gradient is the **residual** $e = g - F u$. We could follow that gradient to the highest point on its line, and repeat. But on a long, narrow ridge this zigzags: each move spoils the one before.

At the highest point along a direction $p$, the slope $p^\top e$ is zero. A later move along $p'$ changes the residual by a multiple of $F p'$. So if $p^\top F p' = 0$, that slope stays at zero, and nothing is spoilt. Such directions are called *conjugate*. The **conjugate gradient** method starts from $u = 0$ and $e = p = g$, and repeats

$$
\begin{aligned}
\alpha &= \frac{e^\top e}{p^\top F p} \\
u_{\text{next}} &= u + \alpha p \\
e_{\text{next}} &= e - \alpha F p \\
p_{\text{next}} &= e_{\text{next}} + \frac{e_{\text{next}}^\top e_{\text{next}}}{e^\top e}\, p .
\end{aligned} \tag{7}
$$

In this lesson $\alpha$ (alpha) says how far to move along $p$. The highest point is at $\alpha = p^\top e / p^\top F p$. Here $p^\top e = e^\top e$, because $p$ is $e$ plus a multiple of the previous direction, and $e$ is perpendicular to that direction. The next direction is the new residual, plus just enough of $p$ to be conjugate to it. It is then conjugate to all earlier directions too, which we take on trust. So, rounding apart, $n$ iterations give the exact answer. TRPO stops after about ten.

### Exercise 4: `conjugate_gradient`

*Difficulty ●●● · about 15 minutes*

Run equation (7) `iterations` times, and return $u$. Before each iteration, the first included, stop if $e^\top e$ is below $10^{-10}$.

<details><summary>Hint 1</summary>

Call `product` once per iteration, and keep its result. You need the old $e^\top e$ after you have the new residual, so give it a name at the top of the loop. It is also the number to test.

</details>

<details><summary>Hint 2</summary>

Avoid `-=` and `+=`. At the start, `e`, `p` and the caller's `g` are one tensor, and changing it in place changes all three.

</details>
"""


# %% tags=["exercise"]
def conjugate_gradient(product, g, iterations):
    """product: a function [n] -> [n], g: [n], iterations: int -> u, [n]."""
    ### BEGIN SOLUTION
    u, e, p = torch.zeros_like(g), g, g
    for _ in range(iterations):
        squared = e.dot(e)
        if squared < 1e-10:
            break
        fp = product(p)
        alpha = squared / p.dot(fp)
        u, e = u + alpha * p, e - alpha * fp
        p = e + e.dot(e) / squared * p
    return u
    ### END SOLUTION


# %% tags=["check"]
check("conjugate_gradient")

# %% [markdown]
r"""
### An exact answer to check against

Give the goat its whole table of six logits. Then we can find the natural gradient on paper. Put the two sides of $F u = g$ next to each other, with $A$ for the old policy's advantage:

$$
F u = \mathbb{E}\left[ \psi\, (\psi^\top u) \right] , \qquad g = \mathbb{E}\left[ \psi\, A \right] .
$$

They are equal if $\psi^\top u = A$ for every state and action. By lesson 01, the score of $a$ in $s$ is 1 at that action's logit, minus $\pi_{\text{old}}(b \mid s)$ at the logit of each action $b$ in that state. So we need

$$
u(s, a) - \sum_b \pi_{\text{old}}(b \mid s)\, u(s, b) = A(s, a) .
$$

Advantages average to zero under the policy, so $u = A$ does it. So does adding any constant for each state, which cancels on the left:

$$
u(s, a) = A(s, a) + \text{constant}(s) . \tag{8}
$$

**For a table, the natural gradient is the advantage.** Put the same score into $g = \mathbb{E}[\psi A]$. Its second part again meets advantages that average to zero, and its 1 leaves $g(s, a) = d(s)\, \pi_{\text{old}}(a \mid s)\, A(s, a)$. So $F$ has divided out how often the state is visited and how often the action is tried. The step of equation (5) multiplies each probability by $e^{A / \beta}$, and renormalises. For a short step that is lesson 04's $\rho \approx 1 + A / \beta$.

The free constants are a warning. Adding the same number to a state's logits changes nothing, so $F$ sends that direction to zero: it lies in the **null space** of $F$. Strictly, then, $F^{-1}$ does not exist. Conjugate gradient does not mind. It builds $u$ from $g$ and products $F p$, which are all weighted sums of scores. A score's entries add up to zero in each state, so it finds the one solution with that property: $A$ minus its plain mean over the actions.

`natural_gradient` puts three of your functions together, and will train CartPole unchanged. Ignore `damping` for the moment.
"""


# %%
def natural_gradient(surrogate, kl, parameters, damping, iterations=10):
    """The gradient g, the solution u of (F + damping I) u = g, and the function v -> F v."""

    def product(v):
        return my_product(kl, parameters, v).detach()

    g = my_grad(surrogate, parameters).detach()
    return g, my_solver(lambda v: product(v) + damping * v, g, iterations), product


def solve_the_hill(old):
    logits = old.log().requires_grad_()
    return natural_gradient(*on_the_hill(logits, old), [logits], damping=0)


def exact_answer(old):
    advantages = hill.advantages(old)
    return (advantages - advantages.mean(1, keepdim=True)).flatten()


# The chances of grazing and of moving: at the foot, on the slope and at the top.
homebody = torch.tensor([[0.9, 0.1], [0.7, 0.3], [0.4, 0.6]])


# %% tags=["drawing"]
# Defines draw_gradients, which draws a bar for each of the six logits.
def draw_gradients(g, u, exact):
    names = [f"{state}\n{action}" for state in hill.states for action in hill.actions]
    both = {"equation (8)": exact, "conjugate gradient": u}
    show(
        plots.bars(names, {"policy gradient": g}, ylabel="entry of g", title="The plain gradient"),
        plots.bars(names, both, ylabel="entry of u", title="The natural gradient"),
        description="For each of the six logits: the plain gradient, and the natural gradient by "
        "formula and by conjugate gradient.",
    )


# %% [markdown]
r"""
**Predict.** This goat mostly grazes at the foot. In which state is its natural gradient largest?

? At the foot, where it spends its time :: That is where the plain gradient is largest. The natural gradient has divided the visits out.
? On the slope, which leads to the meadow :: Not for this goat. The natural gradient follows the advantages, and those of the two actions differ more at the top.
? At the top, which it seldom sees :: Yes. The choice matters most there, and the natural gradient does not care how rare the state is.
"""

# %%
my_grad, my_product = use("flat_grad"), use("fisher_vector_product")
my_solver = use("conjugate_gradient")
g, u, _ = solve_the_hill(homebody)
draw_gradients(g, u, exact_answer(homebody))

# %% tags=["claim"]
# Claim: the plain gradient is largest at the foot, and the natural gradient at the top.
assert g.abs().argmax() // 2 == 0 and u.abs().argmax() // 2 == 2
# Claim: for this goat and random ones, the KL's Hessian is the mean of score times score, with a
# null space of one direction per state, and the solver finds equation (8).
torch.manual_seed(SEED)
for old in (homebody, *(1.5 * torch.rand(10, 3, 2)).softmax(-1)):
    g, u, product = solve_the_hill(old)
    visits = hill.visitation(old)
    weights = (visits[:, None] / visits.sum() * old).flatten()
    scores = torch.block_diag(*(torch.eye(2) - row for row in old))
    fisher = scores.T @ (weights[:, None] * scores)
    assert torch.allclose(torch.stack([product(v) for v in torch.eye(6)]), fisher, atol=1e-6)
    assert torch.linalg.matrix_rank(fisher, rtol=1e-5) == 3
    assert torch.allclose(g, weights * hill.advantages(old).flatten(), atol=1e-5)
    assert torch.allclose(g * visits.sum(), hill.gradient(old.log()).flatten(), atol=1e-4)
    assert torch.allclose(u, exact_answer(old), atol=2e-3)
    assert torch.allclose(u, torch.linalg.pinv(fisher, rtol=1e-5) @ g, atol=2e-3)

# %% [markdown]
r"""
::: result
The plain gradient is busy with the foot, where the goat spends its time. The natural gradient is largest at the top, where the choice matters most.
:::

The pairs of bars in the right panel agree: autograd and a few products reproduce the formula.

**Question 1.** Dividing by the visits sounds like a pure gain. What goes wrong with it when $g$ comes from a batch?

<details><summary>Answer</summary>

A state that was visited once has an advantage estimate made mostly of luck. The plain gradient gives it little weight. The natural gradient acts on it at full strength, and the *mean* KL hardly objects, since that state is such a small share of the batch.

</details>

### A network needs damping

A network has many directions that are *almost* null: they barely change the policy on this batch. The ellipse is enormously long there, and the model says that a huge step is safe. But a Taylor series holds only for small steps in the weights. The usual remedy is **damping**: solve $(F + \eta I) u = g$, where $I$ is the identity matrix and $\eta$ (eta) a small number. That adds a price on plain distance, so the step depends on the weights' units again. A very large $\eta$ gives back the plain gradient's direction.

To try this on CartPole we need one helper. `policy.parameters_of("actor")` lists the actor's weights. The function `move` writes a flat vector back into them, and measures what the step really did.
"""

# %%
# Lesson 03's settings: 32 environments for 32 steps, 8 epochs, 20,000 steps in all.
# The critic keeps their learning rate, even when we tune the actor's in section 6.
config = replace(SHORT_RUN, critic_learning_rate=0.01)


def local_problem(policy, batch):
    """The actor's weights, a function that tries a step, and the surrogate and KL before any."""
    parameters = policy.parameters_of("actor")
    start = parameters_to_vector(parameters).detach()
    before = ppo.Minibatch(policy, batch)
    surrogate = ppo.Unclipped()(before)

    @torch.no_grad()
    def move(step):
        """Set the weights to the old ones plus `step`. Returns the true gain and mean KL."""
        vector_to_parameters(start + step, parameters)
        now = ppo.Minibatch(policy, batch)
        return (ppo.Unclipped()(now) - surrogate).item(), now.kl.mean().item()

    return parameters, move, surrogate, before.kl.mean()


# %% [markdown]
r"""
We take a batch from each of several partly trained agents. On each batch we try every damping with every number of iterations, and size the step for the same limit.
"""

# %%
agents = 8
dampings = (0, 0.01, 0.1)
counts = (1, 2, 5, 10, 20, 50)  # iterations of the solver
limit = 0.01  # δ


def try_solver(policy, batch, damping, iterations):
    """The gain that the linear model promises, the step's length, and its true KL."""
    parameters, move, surrogate, kl = local_problem(policy, batch)
    g, u, product = natural_gradient(surrogate, kl, parameters, damping, iterations)
    step = my_boundary(u, product, limit)
    _, true_kl = move(step)
    move(torch.zeros_like(step))
    return [g.dot(step).item(), step.norm().item(), true_kl]


def try_on_young_agents():
    """For each damping, those three numbers for every agent and count: [agents, counts, 3]."""
    arms, brief = {"": ppo.Clip()}, replace(config, total_steps=3000)
    young = ppo.compare("CartPole-v1", arms, brief, agents, SEED, episodes=1, progress_bar=False)
    rows = {damping: [] for damping in dampings}
    for run, seed in zip(young.runs[""], young.seeds):
        with ppo.seeded(seed), ppo.Envs("CartPole-v1", config.num_envs, seed) as envs:
            batch = ppo.make_batch(ppo.collect(envs, run.agent.policy, config.horizon), config)
        for damping in rows:
            rows[damping].append([try_solver(run.agent.policy, batch, damping, k) for k in counts])
    return {damping: torch.tensor(table) for damping, table in rows.items()}


# %% tags=["drawing"]
# Defines draw_solver, which draws each of the three numbers against the iterations.
def draw_solver(tried):
    def panel(column, **settings):
        series = {
            f"damping {damping:g}" if damping else "no damping": table[..., column]
            for damping, table in tried.items()
        }
        places = range(len(counts))
        axis = {"xlabel": "iterations of the solver", "xticks": places, "xticklabels": counts}
        return plots.lines(places, series, **axis, **settings)

    show(
        panel(0, title="Gain in the linear model", ylim=(0, None)),
        panel(1, title="Step's length in the weights", yscale="log"),
        panel(2, title=f"True KL (the model says {limit:g})", yscale="log"),
        description="The promised gain, the length and the true KL of the step, against the "
        f"number of iterations, for each damping. A line is the IQM of {counted(agents, 'agent')}.",
    )


# %% [markdown]
r"""
**Predict.** Without damping, more iterations solve $F u = g$ more exactly. Does the step get better?

? Yes, it gains more at the same true KL :: Only the model says so. The step grows so long that the model no longer holds, and the true KL is far over the limit.
? No, it gets far worse :: That is right. The solver finds directions that look almost free to the model, and goes much too far along them.
? It stops changing after a few iterations :: That happens only with damping. Without it, the step keeps growing.
"""

# %% tags=["varies"]
my_grad, my_product = use("flat_grad"), use("fisher_vector_product")
my_boundary, my_solver = use("step_to_boundary"), use("conjugate_gradient")
tried = try_on_young_agents()
draw_solver(tried)

# %% tags=["claim"]
# Claim: undamped, the promise grows a little, and the length and the true KL enormously.
promise, far, kl = (ppo.iqm(found).iqm for found in tried[0].unbind(-1))
assert promise[0] < promise[-1] < 3 * promise[0] and far[-1] > 30 * far[0] and kl[-1] > 0.2
# Claim: damped, the step settles in ten iterations near the limit, and promises little more.
for damping in (0.01, 0.1):
    promise, far, kl = (ppo.iqm(found).iqm for found in tried[damping].unbind(-1))
    assert abs(far[3] / far[-1] - 1) < 0.02 and abs(kl - 0.01).max() < 0.004
    assert promise[0] < promise[-1] < 1.5 * promise[0]

# %% [markdown]
r"""
::: result
It gets far worse. For a modest rise in the promised gain, the step grows dozens of times longer, or even hundreds, and its true KL is nowhere near 0.01. With damping, the solver has settled by ten iterations, and the model of the KL is about right, so the two damped lines coincide in the last panel.
:::

Look at the left ends of the curves. One iteration returns a multiple of $g$, so that is the *plain* gradient, stretched to the boundary. Here the damped natural gradient promises only modestly more. Section 6 asks whether that is worth the trouble.

## 5. Check, then step

Even a damped step rests on two approximations. So TRPO tries the step before keeping it, and measures the true gain and the true KL on the batch. If either disappoints, it tries a shorter one. This is a **backtracking line search**, and it is what turns an estimate into a limit.

### Exercise 5: `line_search`

*Difficulty ●●○ · about 6 minutes*

`measure(x)` returns the gain and the KL of a step `x`, as Python floats. Try `step`, then 0.8 times that, and so on, for ten tries in all. Return the first whose gain is positive and whose KL is within `delta`. If there is none, return a step of zeros. A wild step can make `measure` return NaN, and such a try must be refused.

<details><summary>Hint</summary>

A `return` inside the loop, and another after it. With NaN, both `<` and `>` are false.

</details>
"""


# %% tags=["exercise"]
def line_search(measure, step, delta):
    """measure: a function [n] -> two floats, step: [n], delta: float -> the step to take, [n]."""
    ### BEGIN SOLUTION
    for _ in range(10):
        gain, kl = measure(step)
        if gain > 0 and kl < delta:
            return step
        step = 0.8 * step
    return torch.zeros_like(step)
    ### END SOLUTION


# %% tags=["check"]
check("line_search")

# %% [markdown]
r"""
That completes TRPO. The actor has no optimiser, no learning rate and no minibatches: it takes one step per batch. The critic, `policy.value`, needs no trust region, and learns as it does in PPO (`fused=True` only makes Adam faster).
"""


# %%
def trpo(policy, delta, damping, iterations=10):
    """Returns a function that updates `policy` on one batch."""
    critic = policy.parameters_of("critic")
    adam = torch.optim.Adam(critic, config.critic_learning_rate, eps=1e-5, fused=True)

    def update(batch):
        parameters, move, surrogate, kl = local_problem(policy, batch)
        _, u, product = natural_gradient(surrogate, kl, parameters, damping, iterations)
        proposal = my_boundary(u, product, delta).nan_to_num()  # u = 0 would give NaN
        _, proposed_kl = move(proposal)  # only for our plots
        gain, _ = move(my_search(move, proposal, delta))

        parts = math.ceil(len(batch) / config.minibatch_size)
        for _ in range(config.epochs):
            for rows in torch.randperm(len(batch)).tensor_split(parts):
                errors = policy.value(batch[rows].obs) - batch[rows].returns
                adam.zero_grad()
                (0.5 * errors.square().mean()).backward()
                clip_grad_norm_(critic, config.max_grad_norm)
                adam.step()
        return {"gain": gain, "proposed_kl": proposed_kl, "delta": delta}

    return update


# %% [markdown]
r"""
`clip` does the same job for PPO. One loop, `train`, runs both algorithms, so that only the update differs.
"""


# %%
def clip(policy, epsilon, learning_rate):
    """Returns a function that updates `policy` on one batch."""
    settings = replace(config, learning_rate=learning_rate)
    optimizers = ppo.make_optimizers(policy, settings)
    return lambda batch: ppo.update(policy, optimizers, batch, ppo.Clip(epsilon), settings)


def train(algorithm, seed, **settings):
    with ppo.seeded(seed), ppo.Envs("CartPole-v1", config.num_envs, seed) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, config)
        update, rows = algorithm(policy, **settings), []
        while envs.steps < config.total_steps:
            rollout = ppo.collect(envs, policy, config.horizon)
            batch = ppo.make_batch(rollout, config)
            started = time.perf_counter()
            row = update(batch) | {"seconds": time.perf_counter() - started}
            kl = ppo.Minibatch(policy, batch).kl
            row |= {"kl": kl.mean().item(), "largest_kl": kl.max().item()}
            rows.append(row | {"steps": envs.steps, "episode_return": rollout.episode_return})
    return ppo.Run.from_rows(ppo.Agent(policy, config.reward_scale), rows)


# %% [markdown]
r"""
## 6. TRPO beside PPO

Both get the same networks, the same batch size, the same training of the critic, and 20,000 steps. Both also got the same tuning: a grid of three by three settings, eight seeds for each, and the highest IQM of the final return wins. **That search is precomputed.** The next cell holds its grids, and reruns it in a few minutes if you switch it on. Several settings of each were within noise of the best, so a rerun may name other winners.
"""

# %% tags=["varies"]
TUNE_AGAIN = False

if TUNE_AGAIN:
    my_grad, my_product = use("flat_grad"), use("fisher_vector_product")
    my_boundary, my_solver = use("step_to_boundary"), use("conjugate_gradient")
    my_search = use("line_search")
    candidates = {
        f"TRPO, δ {delta}, damping {damping}": partial(train, trpo, delta=delta, damping=damping)
        for delta in (0.003, 0.01, 0.03)
        for damping in (0.01, 0.1, 1)
    } | {
        f"clip, ε {epsilon}, rate {rate}": partial(train, clip, epsilon=epsilon, learning_rate=rate)
        for epsilon in (0.1, 0.2, 0.3)
        for rate in (0.003, 0.01, 0.03)
    }
    print(ppo.compare_trainers("CartPole-v1", candidates, seeds=8, seed=SEED + 1000))

# %% [markdown]
r"""
The winners now run live on fresh seeds. TRPO's winner has the least damping in its grid, and PPO's winner the highest learning rate, so a wider search might lift either. A third arm, not tuned, is TRPO with one iteration of the solver: the plain gradient, under the same limit and line search.
"""

# %%
seeds = 12
delta, damping = 0.01, 0.01  # TRPO's winner
epsilon, learning_rate = 0.2, 0.03  # PPO's winner


def make_arms():
    limited = partial(train, trpo, delta=delta, damping=damping)
    return {
        "TRPO": limited,
        "clip (PPO)": partial(train, clip, epsilon=epsilon, learning_rate=learning_rate),
        "policy gradient, same δ": partial(limited, iterations=1),
    }


# %% tags=["drawing"]
# Defines draw_returns, which draws the learning curves and the final returns.
def draw_returns(result):
    show(
        plots.curves(result, title="During training", ylabel="episode return"),
        plots.scores(result.scores, title="At the end (a dot is a seed)"),
        description=f"Learning curves and final returns of: {'; '.join(result.runs)}.",
        height=3.1,
    )


# %% [markdown]
r"""
The training takes about a minute.

**Predict.** Does one of the three learn clearly more slowly than the other two?

? The clip, which has no firm limit :: No. On this task the clip keeps up with TRPO.
? The plain policy gradient :: Yes. Its limit is the same as TRPO's, so the difference comes from the direction.
? None, since each keeps its steps short :: Short steps are not enough. At the same limit, the plain gradient falls well behind the natural one.
"""

# %% tags=["varies"]
my_grad, my_product = use("flat_grad"), use("fisher_vector_product")
my_boundary, my_solver = use("step_to_boundary"), use("conjugate_gradient")
my_search = use("line_search")
result = ppo.compare_trainers("CartPole-v1", make_arms(), seeds, SEED, episodes=10)
draw_returns(result)
result

# %% tags=["claim"]
# Claim: TRPO learns CartPole, not far from PPO, and clearly faster than the plain gradient.
final = [estimate.iqm for estimate in result.summary().values()]
average = [ppo.iqm(result.curves(name)[1].mean(1)).iqm for name in result.runs]
assert min(final[:2]) > 260 and result.scores["TRPO"].max() > 475
assert 0.75 < average[0] / average[1] < 1.3
dots = [*result.scores["TRPO"], *result.scores["clip (PPO)"]]
assert abs(final[0] - final[1]) < 0.8 * (max(dots) - min(dots))
assert average[0] > 1.2 * average[2] and final[0] > final[2]

# %% [markdown]
r"""
::: result
**The direction does matter.** At the same limit, the plain gradient learns clearly more slowly. The modest difference in one step's promised gain was a poor guide to a whole run.

**TRPO learns CartPole, and ends not far from PPO.** The gap is within the scatter of the dots. Twelve seeds on one easy task cannot rank them.
:::

A curve can end below its final return. An episode counts only when it ends, so a good run's curve lags behind, or stops early. The dots score the final policy on fresh episodes.

Now for the promise that we started with. Each run has recorded the KL of every update, and TRPO's runs also that of the step which they first proposed.

**Predict.** How often does the step of equation (6) break the limit, before the line search?

? Never, since it was sized for the limit :: It was sized in the quadratic model, and the true KL differs from that. About half of the proposals are over the limit.
? Almost every time :: The model errs in both directions, so about half of the proposals are within the limit.
? About half of the time :: Yes. The step aims at the boundary exactly, and the model errs in both directions.
"""


# %% tags=["varies", "drawing"]
# Draws the KL of every update, and prints each arm's largest.
def every_update(name, key):
    return torch.cat([torch.tensor(run.history[key]) for run in result.runs[name]])


def line_search_panel(name, label, limit):
    proposed = every_update(name, "proposed_kl").clamp(max=3.05 * limit)
    return plots.histogram(
        {"proposed": proposed, "accepted": every_update(name, "kl")},
        bins=torch.linspace(0, 3.1 * limit, 32),
        vlines={label: limit},
        xlabel="mean KL (the last bar holds all beyond it)",
        ylabel="updates",
        title=f"{name}, before and after the line search",
    )


def draw_kls():
    first_runs = {name: runs[0].history for name, runs in result.runs.items()}
    limits = {
        name: history["delta"][0] for name, history in first_runs.items() if "delta" in history
    }
    labels = {limit: f"δ = {limit:g}" for limit in limits.values()}
    marks = {label: limit for limit, label in labels.items()}
    panels = [plots.curves(result, "kl", hlines=marks, ylim=(0, None), title="During training")]
    description = "The mean KL of each update over training."
    if limits:
        name, limit = next(iter(limits.items()))  # the first arm that has a line search
        panels.append(line_search_panel(name, labels[limit], limit))
        description += f" Beside it, the KLs of the proposed and the accepted steps of {name}."
    show(*panels, description=description, height=4.3)


draw_kls()
width = max(map(len, result.runs))
print(f"{'':{width}}{'largest mean KL':>17}{'largest in one state':>22}{'ms per update':>15}")
for name in result.runs:
    mean, single, seconds = (every_update(name, key) for key in ("kl", "largest_kl", "seconds"))
    print(f"{name:{width}}{mean.max():17.4f}{single.max():22.2f}{1000 * seconds.median():15.0f}")

# %% tags=["claim"]
# Claim: every step that was taken respects the limit, and raises the surrogate.
for name in ("TRPO", "policy gradient, same δ"):
    kl, gain = every_update(name, "kl"), every_update(name, "gain")
    assert (kl <= delta).all() and (gain[kl > 0] > 0).all() and (kl > 0).float().mean() > 0.95
# Claim: about half of the proposals break it, some by far, and most steps end a little below it.
proposed, accepted = every_update("TRPO", "proposed_kl"), every_update("TRPO", "kl")
assert 0.3 < (proposed > delta).float().mean() < 0.7 and proposed.max() > 2 * delta
assert (accepted > 0.5 * delta).float().mean() > 0.75
# Claim: PPO's steps are longer and far more varied. TRPO's KL in one state is far over the limit.
free = every_update("clip (PPO)", "kl")
assert free.median() > 1.3 * accepted.median() and free.std() > 3 * accepted.std()
assert free.max() > 4 * delta
single = every_update("TRPO", "largest_kl")
assert single.median() > 4 * delta and single.max() > 25 * delta
assert single.max() > 2 * every_update("policy gradient, same δ", "largest_kl").max()

# %% [markdown]
r"""
::: result
About half of the proposals break the limit, and a few by far. **No accepted step does.** Most end a little below it.
:::

PPO's steps are longer here than TRPO's and far more varied, and its longest are several times $\delta$. That did it no visible harm.

> **Misconception: "TRPO guarantees improvement".** Lesson 03's guarantee needs exact advantages, the *maximum* KL over all states, and a tiny step. TRPO has none of the three. It guarantees two numbers on one batch: the surrogate does not fall, and the *mean* KL is within $\delta$. Look at the table's middle column. In a single state, TRPO's KL can be dozens or even hundreds of times the limit, and well beyond the plain gradient's. That is the danger of Question 1: the natural gradient acts on a rare state at full strength, and the mean hardly notices.

The last column is wall time, critic included. It depends on the machine and on what else is running, so count the work as well. PPO passes the batch forwards and backwards through the actor eight times. TRPO needs one gradient, up to eleven products of two backward passes each, and a few forward passes. Ours is written to be read: the TRPO paper saves most of the products' cost by using a tenth of the batch for them.

So why is PPO the usual choice? Compare what you had to write. The clip is three lines, and works with any optimiser, with minibatches, and beside any other loss. TRPO needs second derivatives, a solver, damping and a search. PPO gives up the firm limit for that simplicity, and on this task its return did not suffer.

**Question 2.** You multiply all advantages by 10. What happens to TRPO's step? And to that of a fixed KL penalty?

<details><summary>Answer</summary>

TRPO's does not change. Both $g$ and $u$ grow tenfold, and equation (6) divides that out. The penalty's step, $u / \beta$, grows tenfold, as in lesson 04. The same property has a cost: when there is nothing left to learn and $g$ is pure noise, TRPO still heads for the boundary.

</details>

**Question 3.** Somebody computes $F v$ from the KL between the live policy and itself, `kl(logits, logits)`, and forgets to detach the first argument. What do they get?

<details><summary>Answer</summary>

Zero, up to rounding. If both policies move with $\theta$, their KL is 0 for every $\theta$, and so are all its derivatives. With damping, the solver then quietly returns the plain gradient's direction, and equation (6) divides by almost nothing. The old policy must be a constant. Ours is, because its logits were stored when it acted.

</details>

## What to remember

- TRPO maximises the surrogate subject to a limit $\delta$ on the mean KL.
- Near the old policy the KL is $\tfrac{1}{2} x^\top F x$, where the Fisher matrix $F$ is the mean of score times score.
- The best step follows the natural gradient, which solves $F u = g$, as far as the boundary. For a table, $u$ is the advantage.
- Conjugate gradient needs only products $F v$. A network needs damping, and only the line search makes the limit firm.
- A limit on the mean KL is no guarantee of a better return. Here the clip had no such limit, and its return did not suffer.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("10")

# %% [markdown]
r"""
**Next:** [11 · Memory](11_memory.ipynb) returns to PPO, for an agent that cannot see the whole state.

## Further reading

- Schulman and others, [Trust Region Policy Optimization](https://arxiv.org/abs/1502.05477). Our problem (1) is its equation (12). Appendix C has the solver, the step length and the line search.
- Kakade, [A Natural Policy Gradient](https://papers.nips.cc/paper/2073-a-natural-policy-gradient.pdf). Its Theorem 1 carries our equation (8) beyond tables: $u$ is the least-squares fit of $\psi^\top u$ to the action values.
- Spinning Up's [TRPO](https://spinningup.openai.com/en/latest/algorithms/trpo.html) has the whole algorithm on one page. It writes the KL the other way round, which gives the same $F$.
"""
