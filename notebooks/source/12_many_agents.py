# %% [markdown]
r"""
# 12 · Many agents

Three firefighters grope their way through a smoky building. None of them can see the others' rooms, and they are judged only as a team. When the team does well, whose action was it? You might expect that to need a new algorithm. It mostly needs a new axis.

**After this lesson you can**

- derive each agent's gradient from the team's, and train one policy for all of them;
- say why every agent gets its own ratio and its own advantage;
- tell IPPO from MAPPO, and say what a central critic can and cannot do;
- train on other PettingZoo parallel environments whose agents are alike.

*About 65 minutes. Builds on lessons 02, 05, 07, 09 and 11.*
"""

# %% tags=["setup"]
import itertools
import random
from dataclasses import replace

import gymnasium as gym
import pettingzoo
import torch
from pettingzoo.test import parallel_api_test

import ppo_lite as ppo
from ppo_lite.course import check, counted, diagrams, explore, plots
from ppo_lite.course import prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. A task for a team

Six rooms form a ring, and three of them are on fire. Three firefighters start in random rooms. At every step, each one either stays or moves on to the next room. Then the team earns 1 for every fire that has somebody at it. A second firefighter at the same fire adds nothing, so they have to spread out. The fires keep burning, and we watch for ten steps.

Each firefighter observes only two things about its own room: whether it sees flames, and whether it has company. Because of the smoke, a fire's flames show only half of the time. The rest of the time, a burning room looks exactly like a cold one.
"""

# %%
diagrams.ring_of_rooms()

# %% [markdown]
r"""
### Exercise 1: `fires_covered`

*Difficulty ●○○ · about 4 minutes*

`rooms` lists the room of each firefighter, and `fires` the burning rooms, each once. Return the team's reward, and leave the lists as they are.

<details><summary>Hint</summary>

Count fires, and not firefighters.

</details>
"""


# %% tags=["exercise"]
def fires_covered(rooms, fires):
    """Two lists of room numbers -> an integer."""
    ### BEGIN SOLUTION
    return sum(fire in rooms for fire in fires)
    ### END SOLUTION


# %% tags=["check"]
check("fires_covered")

# %% [markdown]
r"""
[PettingZoo](https://pettingzoo.farama.org/api/parallel/) is Gymnasium's sibling for many agents. In its **parallel API** all agents act at once, and everything that was one value becomes a dictionary with an entry per agent. `agents` lists those that are still playing. `state()` gives the global picture, which no agent sees. We will have a use for it in section 4.

The next cell writes our task in that form, as the class `Firefighters`, and runs PettingZoo's own test on it. Its `reset` places the fires and the firefighters, and its `step` moves them and pays everybody your `fires_covered`. Its one argument, `visibility`, is the chance that flames show. The code is folded away, and you need not read it until you want a pattern for a task of your own.
"""

# %% tags=["drawing"]
# Defines the environment Firefighters, and tests it.
my_covered = use("fires_covered")


class Firefighters(pettingzoo.ParallelEnv):
    metadata = {"name": "firefighters"}
    possible_agents = ["ada", "bo", "cy"]
    senses = gym.spaces.MultiBinary(2)  # [flames, company]
    moves = gym.spaces.Discrete(2)  # 0 stays, and 1 moves on

    def __init__(self, visibility):
        self.visibility, self.random = visibility, random.Random()

    def observation_space(self, agent):
        return self.senses

    def action_space(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random.seed(seed)
        self.agents, self.clock = list(self.possible_agents), 0
        self.fires = self.random.sample(range(6), 3)
        self.rooms = self.random.choices(range(6), k=3)
        return self.observe(), self.for_all({})

    def step(self, actions):
        self.rooms = [(room + int(actions[a])) % 6 for a, room in zip(self.agents, self.rooms)]
        self.clock += 1
        reward, over = my_covered(self.rooms, self.fires), self.clock == 10
        if over:
            self.agents = []
        return self.observe(), *map(self.for_all, (reward, False, over, {}))

    def observe(self):
        return {
            agent: [
                room in self.fires and self.random.random() < self.visibility,
                self.rooms.count(room) > 1,
            ]
            for agent, room in zip(self.possible_agents, self.rooms)
        }

    def state(self):
        """Which rooms burn, which have somebody in them, and how many fires are covered."""
        marks = [room in places for places in (self.fires, self.rooms) for room in range(6)]
        return [*marks, my_covered(self.rooms, self.fires)]

    def for_all(self, value):
        return dict.fromkeys(self.possible_agents, value)


parallel_api_test(Firefighters(visibility=0.5))

# %% [markdown]
r"""
Before any learning, try a rule by hand, the same for all three. *Move on until you find a fire. If you are alone there, stay. If you have company, leave with probability $p$.* In one version, a firefighter believes only what it sees right now. In the other, it remembers having seen flames in this room. `by_hand` plays the rule, and gives its mean return.
"""


# %%
def by_hand(p, visibility, remembers, episodes=200):
    env, coin, total = Firefighters(visibility), random.Random(SEED), 0
    for episode in range(episodes):
        observations, _ = env.reset(seed=SEED * episodes + episode)
        stayed = env.for_all(False)
        while env.agents:
            for agent, (flames, company) in observations.items():
                at_fire = flames or (remembers and stayed[agent])
                stayed[agent] = at_fire and not (company and coin.random() < p)
            observations, rewards, *_ = env.step({a: int(not stayed[a]) for a in env.agents})
            total += rewards["ada"]
    return total / episodes


chances = [0, 0.2, 0.4, 0.6, 0.8, 1]  # the values of p to try

# %% [markdown]
r"""
**Predict.** With the flames always visible, which $p$ is best?

? Never leave a fire (p = 0) :: No. Two firefighters who meet at one fire then stay there for good, and one of them is wasted.
? Always leave a shared fire (p = 1) :: No. Both follow the same rule, so both leave, and they arrive in the next room together.
? Something between :: Yes. Only a coin can make one of them leave while the other stays.
"""

# %% tags=["widget", "drawing"]
# Draws each rule's return against p, in clear air and under a slider for the smoke.
my_covered = use("fires_covered")
in_clear_air = {"both rules": [by_hand(p, 1, False) for p in chances]}


def draw_rules(visibility):
    in_smoke = {
        name: [by_hand(p, visibility, remembers) for p in chances]
        for name, remembers in (("remembers the flames", True), ("believes what it sees", False))
    }
    axes = {"xlabel": "chance p of leaving a shared fire", "ylabel": "return", "ylim": (9, 27)}
    return (
        plots.lines(chances, in_clear_air, title="Flames always show: both rules", **axes),
        plots.lines(chances, in_smoke, title=f"Flames show {visibility:.0%} of the time", **axes),
    )


explore(
    draw_rules,
    "The mean return of two hand-written rules against the chance p, in clear air and in smoke.",
    height=3.6,
    visibility=slider("chance of seeing flames", [0.25, 0.5, 0.75, 0.9, 1], start=0.5),
)

# %% tags=["claim"]
# Claim: in clear air, a coin beats both fixed choices. In smoke, remembering is worth a lot.
assert by_hand(0.4, 1, True) == by_hand(0.4, 1, False)
assert by_hand(0.4, 1, False) > max(by_hand(0, 1, False), by_hand(1, 1, False)) + 2
assert abs(by_hand(0, 0.5, False) - 16) < 1 and abs(by_hand(0.2, 0.5, True) - 20) < 1.2
assert by_hand(0.2, 0.5, True) > max(by_hand(p, 0.5, False) for p in (0, 0.2, 0.4)) + 2

# %% [markdown]
r"""
::: result
In clear air there is nothing to remember, so the two rules are the same, and the best $p$ is something between. The team wants exactly one of two firefighters to leave a shared fire, which happens with probability $2p(1 - p)$. That is 0 at both ends.
:::

The right panel adds the smoke. A firefighter without memory now keeps walking away from its own fire, whatever $p$ is. At our visibility of one half, the best returns are about 16 without memory and 20 with it. We will use those two numbers as yardsticks.

The left panel says something about teams in general. Two firefighters at one fire see the same thing, so a rule without chance makes them do the same thing: both stay, or both leave. **Identical agents need randomness, or something that tells them apart, to take different roles.** Without memory, the smoke already supplies that randomness, so such a firefighter has no need of a coin as well.

## 2. One policy, many ratios

Write $o^i$ and $a^i$ for the observation and the action of agent $i$, where the $i$ is a label and not a power. With memory, $o^i$ stands for that agent's whole history. The agents choose independently, and we give them all the same weights $\theta$, which is called **parameter sharing**. For $n$ agents with observations $\mathbf{o} = (o^1, \dots, o^n)$, the probability of the joint action $\mathbf{a} = (a^1, \dots, a^n)$ is then a product, and its logarithm a sum:

$$
\log \pi_\theta(\mathbf{a} \mid \mathbf{o}) = \sum_{i=1}^{n} \log \pi_\theta(a^i \mid o^i) .
$$

Think of the team as one big agent, and put that into lesson 02's estimate of the policy gradient, which as usual drops the weight $\gamma^t$:

$$
\nabla J \approx \mathbb{E}\left[ \sum_t \hat A_t\, \nabla \log \pi_\theta(\mathbf{a}_t \mid \mathbf{o}_t) \right] = \sum_{i=1}^{n} \mathbb{E}\left[ \sum_t \hat A_t\, \nabla \log \pi_\theta(a_t^i \mid o_t^i) \right] . \tag{1}
$$

Each term on the right is an ordinary policy gradient, for one agent that is paid the team's reward. So we may treat every agent as one more column of the rollout: $N$ environments with $n$ agents give $N n$ columns, and one network learns from all of them.

Nobody is told whose action earned the reward. It comes out in the average: a teammate's luck is as likely to go with your good actions as with your bad ones. It does add noise, and more of it the larger the team.

For PPO we have a choice. The team's ratio is the product $\rho^1 \cdots \rho^n$ of the agents' ratios. If each of ten agents makes its action 5% more likely, that is $1.05^{10} = 1.63$, and a clip on the product would cut off all ten. Clipping each agent's ratio **on its own** lets $\epsilon$ mean the same for any size of team. At the start of an update the gradient is still that of equation (1), divided by $n$ because we average over the agents. Clipping each ratio on its own is the usual choice, although the team as a whole can then move further than $\epsilon$ suggests.

### Exercise 2: `team_surrogate`

*Difficulty ●●○ · about 8 minutes*

Every tensor is `[B, n]`, with a column for each agent. Clip each agent's ratio on its own. In many tasks agents leave early, so average only over the entries where `present` is true. The other entries hold finite rubbish.

<details><summary>Hint</summary>

Indexing with a boolean mask gives a flat tensor of the entries where it is true. You may use `ppo.clipped_surrogate`.

</details>
"""


# %% tags=["exercise"]
def team_surrogate(log_prob, old_log_prob, advantages, present, epsilon):
    """Three [B, n] tensors, present: [B, n] bool, epsilon: float -> a scalar to maximise."""
    ### BEGIN SOLUTION
    kept = log_prob[present], old_log_prob[present], advantages[present]
    return ppo.clipped_surrogate(*kept, epsilon)
    ### END SOLUTION


# %% tags=["check"]
check("team_surrogate")

# %% [markdown]
r"""
## 3. An advantage for each agent

In equation (1), all agents share one $\hat A_t$. But each term may have a baseline of its own, as long as that does not depend on the agent's action. So the critic, again one network for all, gives each agent a value $\hat V^i$, and each agent runs its own GAE:

$$
\delta_t^i = r_t + \gamma \hat V_{t+1}^i - \hat V_t^i , \qquad \hat A_t^i = \delta_t^i + \gamma \lambda\, \hat A_{t+1}^i . \tag{2}
$$

The reward is the team's, and yet the advantages differ. If the critic sees only what the agent sees, finding a fire makes the finder's value jump, and not its teammates'. With $\lambda < 1$ these values are also bootstrapped from, so, as in lesson 02, whatever the critic gets wrong biases the advantages. That includes what it cannot see.

### Exercise 3: `team_gae`

*Difficulty ●●○ · about 8 minutes*

The rewards and both flags belong to the team, and are `[T, N]`. The values belong to the agents, and are `[T, N, n]`. Return the advantages `[T, N, n]`, with episode ends treated as in lesson 02.

<details><summary>Hint</summary>

`ppo.gae` takes any shape that has time first, as long as all five tensors have the same one. `x[..., None].expand_as(values)` repeats `x` for every agent.

</details>
"""


# %% tags=["exercise"]
def team_gae(rewards, values, next_values, terminated, truncated, gamma, lam):
    """rewards and flags: [T, N], values and next_values: [T, N, n] -> [T, N, n]."""
    ### BEGIN SOLUTION
    r, ended, cut = (x[..., None].expand_as(values) for x in (rewards, terminated, truncated))
    return ppo.gae(r, values, next_values, ended, cut, gamma, lam)
    ### END SOLUTION


# %% tags=["check"]
check("team_gae")

# %% [markdown]
r"""
## 4. What may the critic see?

With $\hat V^i = \hat V(o^i)$, each agent is just running PPO, and its teammates are part of its environment. This is **independent PPO**, or **IPPO**. Its critic has a hard job: it must predict the team's return from inside one smoky room.

But the critic is only scaffolding. It is thrown away after training, so it may read things that the agents will never have, such as the simulator's global state $s$. With $\hat V^i = \hat V(o^i, s)$ we get **multi-agent PPO**, or **MAPPO**, and its critic is called **central**. The actor is the same in both.
"""

# %%
diagrams.central_critic()

# %% [markdown]
r"""
The state comes before the action, so as a baseline it adds no bias. We keep $o^i$ beside it for two reasons. Without it, every agent would get the same value. And what happens next depends on what an agent has *seen*, and not only on what is true.

### Exercise 4: `critic_inputs`

*Difficulty ●○○ · about 6 minutes*

`obs` is `[N, n, D]`, and `state` is `[N, S]`. Return one row per agent, `[N * n, D + S]`: its observation, followed by the state of *its own* environment. All agents of environment 0 come first, then those of environment 1, and so on.

<details><summary>Hint</summary>

Give the state an axis for the agents, expand it, and join. Flatten last.

</details>
"""


# %% tags=["exercise"]
def critic_inputs(obs, state):
    """obs: [N, n, D], state: [N, S] -> [N * n, D + S]."""
    ### BEGIN SOLUTION
    copies = state[:, None].expand(-1, obs.shape[1], -1)
    return torch.cat([obs, copies], dim=-1).flatten(0, 1)
    ### END SOLUTION


# %% tags=["check"]
check("critic_inputs")

# %% [markdown]
r"""
## 5. IPPO against MAPPO

`ppo.train` takes a PettingZoo environment as it takes any other, and `central_critic=True` is the whole difference between the two methods. The config counts steps of the whole team, so `minibatch_size=160` means 480 samples.

The package lays the agents out as columns, `[T, N * n]`. Two small adapters put your functions into its loop. Its minibatches are flat lists of the agents that are present, so each sample already has its own ratio, and your mask has nothing left to drop.
"""


# %%
def objective(mb):
    columns = [x[:, None] for x in (mb.log_prob, mb.old_log_prob, mb.advantages)]
    present = torch.ones_like(columns[0], dtype=torch.bool)
    return my_surrogate(*columns, present, epsilon)


def advantage_fn(rewards, values, next_values, terminated, truncated, gamma, lam):
    # A team's three columns hold the same rewards and flags, so take every third.
    r, ended, cut = (x[:, ::3] for x in (rewards, terminated, truncated))
    v, next_v = (x.unflatten(1, (-1, 3)) for x in (values, next_values))
    return my_gae(r, v, next_v, ended, cut, gamma, lam).flatten(1)


# %% [markdown]
r"""
We train both methods, with and without memory. These are the settings.
"""

# %%
seeds, epsilon, visibility = 5, 0.2, 0.5
ippo = ppo.Config(
    num_envs=32,
    horizon=11,  # an episode, and its autoreset step
    minibatch_size=160,
    epochs=4,
    total_steps=11_000,
    learning_rate=0.01,
    anneal_learning_rate=True,
    gamma=0.9,
    gae_lambda=0.8,
    normalize_observations=False,
    hidden_sizes=(32,),
)
mappo = replace(ippo, central_critic=True)
configs = {
    "IPPO": ippo,
    "MAPPO": mappo,
    "IPPO, memory": replace(ippo, lstm_size=16),
    "MAPPO, memory": replace(mappo, lstm_size=16),
}


# %% tags=["drawing"]
# Defines draw_teams, which draws the learning curves beside the final returns.
def draw_teams(result):
    show(
        plots.curves(result, title="During training", ylabel="return"),
        plots.scores(result.scores, title="At the end (a dot is a seed)"),
        description=f"Learning curves and final returns of {counted(len(result.runs), 'kind')} of "
        f"team: the IQM of {counted(len(result.seeds), 'seed')}.",
        height=3.3,
    )


# %% [markdown]
r"""
The training takes about a minute. A curve shows the episodes that ended during training, while the policy was still changing. A final return is that of the finished policy on fresh episodes, so it need not equal the curve's last point.

**Predict.** Which will add more to the return: the global state for the critic, or memory?

? The global state :: No. It is far more information, but only the critic gets it, and the critic does not act.
? Memory :: Yes. It lets a firefighter stay at a fire whose flames it no longer sees.
? Both add about the same :: No. Only one of them changes what a firefighter is able to do.
"""

# %% tags=["varies"]
my_covered, my_surrogate, my_gae = use("fires_covered"), use("team_surrogate"), use("team_gae")
arms = {name: ppo.Arm(objective, c, advantage_fn=advantage_fn) for name, c in configs.items()}
result = ppo.compare(lambda: Firefighters(visibility), arms, seeds=seeds, seed=SEED, episodes=256)
draw_teams(result)
result

# %% tags=["claim"]
# Claim: memory raises the return by far more than a central critic, which explains more variance.
final = {name: estimate.iqm for name, estimate in result.summary().items()}
explained = {name: result.curves(name, "explained_variance")[1][:, -8:].mean() for name in arms}
assert final["IPPO, memory"] > final["IPPO"] + 2.5 and final["MAPPO, memory"] > final["MAPPO"] + 2.5
assert abs(final["IPPO"] - by_hand(0, 0.5, False)) < 1.5
assert abs(final["IPPO, memory"] - by_hand(0.2, 0.5, True)) < 2
assert abs(final["MAPPO"] - final["IPPO"]) < 1.2
assert abs(final["MAPPO, memory"] - final["IPPO, memory"]) < 1.2
assert explained["MAPPO"] > explained["IPPO"] + 0.1
assert explained["MAPPO, memory"] > explained["IPPO, memory"] + 0.05
assert all(r.history["first_ratio_error"].max() < 1e-5 for r in result.runs["MAPPO, memory"])

# %% [markdown]
r"""
::: result
**Memory raises the return.** It changes what the actor can do: stay at a fire that it no longer sees. With memory and without, the teams end up about level with the matching hand-written rule.

**With a central critic, the team does about the same.** A critic cannot give the actor any new ability. All it can change is the quality of the gradient's estimate. Here IPPO already reaches the hand-written rule, so there may be little left to gain.
:::

Whether MAPPO beats IPPO on your task is something to measure, and not to assume. The return is not the only thing to measure, either. Here is how well each critic predicts its targets.
"""

# %% tags=["varies"]
show(
    plots.curves(result, "explained_variance", ylim=(-0.2, 1)),
    description="The explained variance of each team's critic over training.",
)

# %% [markdown]
r"""
MAPPO's critic has a higher explained variance (lesson 09) than IPPO's, and the same holds when both have memory. That is only a rough comparison, since each critic's targets contain its own values. So let us ask directly what it knows. We put two teams into situations that look the same to Ada: she is alone, and sees flames. In one, her teammates are at the other two fires. In the other, they share a cold room. We average over all 20 ways to place the fires.
"""


# %%
def situations():
    """A critic's inputs, [20 * 2 * 3, 2 + 13]: both situations, for each way to place the fires."""
    observed, states, env = [], [], Firefighters(visibility=1)
    for fires in itertools.combinations(range(6), 3):
        cold = min(set(range(6)) - set(fires))
        for rooms in (fires, (fires[0], cold, cold)):
            env.fires, env.rooms = fires, rooms
            observed.append(list(env.observe().values()))
            states.append(env.state())
    return my_inputs(torch.tensor(observed).float(), torch.tensor(states).float()).float()


def values_for_ada(runs, config):
    """Her value in each of the two situations, averaged over seeds and fires."""
    rows = situations()
    inputs = rows if config.central_critic else rows[:, :2]
    values = torch.stack([run.agent.policy.value(inputs) / run.agent.reward_scale for run in runs])
    return values.view(-1, 2, 3)[..., 0].mean(0).tolist()


# %% [markdown]
r"""
**Predict.** Of the two critics without memory, which will value Ada's two situations differently?

? Only MAPPO's :: Yes. The situations differ only in the global state, which IPPO's critic never sees.
? Both :: No. IPPO's critic gets the same input in both situations, so it must give the same value.
? Neither :: No. Ada observes the same, but MAPPO's critic also sees where her teammates are.
"""

# %% tags=["varies"]
my_covered, my_inputs = use("fires_covered"), use("critic_inputs")
without_memory = {name: arm.config for name, arm in arms.items() if not arm.config.lstm_size}
ada = {name: values_for_ada(result.runs[name], c) for name, c in without_memory.items()}
for name, (at_fires, in_the_cold) in ada.items():
    print(f"{name:6} teammates at fires {at_fires:.1f}, in a cold room {in_the_cold:.1f}")

# %% tags=["claim"]
# Claim: only the central critic tells the two situations apart, and the right way round.
assert abs(ada["IPPO"][0] - ada["IPPO"][1]) < 1e-4 and ada["MAPPO"][0] > ada["MAPPO"][1] + 0.2

# %% [markdown]
r"""
::: result
The local critic has to give one answer. The central critic prefers the teammates at the fires. Its gap is small, because a head start does not last: teammates in a cold room soon find a fire, and those at a fire soon lose sight of it.
:::

These are values with $\gamma = 0.9$ that bootstrap past the time limit, and not ten-step returns.

Why does it matter what a critic knows? Well-placed teammates earn more. If the critic did not expect that, Ada's advantage is high whatever she did, and that is noise in her gradient. A critic that expects those earnings subtracts them.

## 6. Playing, and other tasks

One agent object plays the whole team, in a single environment, with the weights that were trained on 32. It needs no state. With memory, `name=` says whose memory to use. We take the kind of team that scored best, and its first seed.
"""

# %% tags=["varies"]
my_covered = use("fires_covered")
best = max(result.scores, key=lambda name: ppo.iqm(result.scores[name]).iqm)
team, env = result.runs[best][0].agent, Firefighters(visibility)
print("Playing:", best)
torch.manual_seed(SEED)
observations, _ = env.reset(seed=SEED)
team.reset()
print("fires    ", *(f"{'#' if room in env.fires else '.':^3}" for room in range(6)))
while env.agents:
    actions = {a: team.act(observations[a], deterministic=False, name=a) for a in env.agents}
    observations, rewards, *_ = env.step(actions)
    here = ["".join(n for n, r in zip("ABC", env.rooms) if r == room) for room in range(6)]
    print(f"step {env.clock:2}  ", *(f"{who or '.':^3}" for who in here), f" {rewards['ada']}")

# %% [markdown]
r"""
Each line shows where Ada, Bo and Cy are after a step, and the reward. We sample the actions, because section 1 showed that the coin can be part of the strategy.

Other PettingZoo parallel environments work the same way, provided that their agents have the same spaces, and that every action is always allowed. Two things take you beyond equation (1).

- **Rewards that differ from agent to agent.** Each agent then follows its own gradient, which need not be good for the team. The return that we report is the agents' mean, which says nothing in a game where one's gain is another's loss.
- **Agents that leave early.** An agent that terminates earns nothing afterwards, so it will not sacrifice itself for the team. If it should, keep it in `agents`, pay it the team's reward, and ignore its actions.

Real tasks take minutes and not seconds: `benchmarks/simple_spread.py`, in the course's repository, trains recurrent MAPPO on a standard one, where three agents must cover three landmarks.

**Question 1.** All agents share one policy. How could a team have a goalkeeper and a striker?

<details><summary>Answer</summary>

The same weights can behave differently on different inputs. Put the agent's number or role into its observation, and one network can play both. Position and memory can do the same job without a label: whoever finds itself in goal keeps it.

</details>

**Question 2.** The state helps the critic. Why not give it to the actor during training too, and drop it afterwards?

<details><summary>Answer</summary>

Because the actor is what we keep. It would learn to rely on an input that is missing when it matters, and what we trained would not be what we run. The critic only shapes the gradient.

</details>

**Question 3.** Seen from one agent, the environment keeps changing, because its teammates learn. Why does that trouble PPO less than a method with a replay buffer?

<details><summary>Answer</summary>

Every batch is collected by the whole team's current policy, and is dropped after one update. An old buffer describes teammates who no longer exist. Within an update the problem remains: each agent's ratio corrects for its own change, and not for that of the others. Small updates keep that error small.

</details>

## What to remember

- The team's policy gradient is a sum of ordinary ones. With shared weights, agents are just more columns.
- Each agent has its own ratio, its own value and its own memory, even when the reward is shared.
- MAPPO is IPPO with a critic that also sees the global state. The actor never does.
- A better-informed critic need not make a better team. Here memory mattered, and the state hardly did.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("12")

# %% [markdown]
r"""
**Next:** [13 · PPO for language models](13_language_models.ipynb) applies the same objective to a policy that writes text.

## Further reading

- Yu and others, [The Surprising Effectiveness of PPO in Cooperative Multi-Agent Games](https://arxiv.org/abs/2103.01955), tests PPO on four standard benchmarks for teams, and ablates its details.
- Lyu and others, [Contrasting Centralized and Decentralized Critics in Multi-Agent Reinforcement Learning](https://arxiv.org/abs/2102.04402), finds that a central critic is not always the better one. Its critics value actions, where ours is a baseline.
"""
