# %% [markdown]
r"""
# 13 · PPO for language models

A language model learns to imitate text. To make it write what people *prefer*, we **fine-tune** it, which means training it further: we let it write, reward the result, and apply PPO. The objective is lesson 05's, unchanged. What confuses newcomers is everything around it: the code seems to hold half a dozen models, and two different things are both called "the KL". We build all of it, small enough to train in seconds, and to compare with an exact answer.

**After this lesson you can**

- treat tokens as actions, and keep padding out of the loss;
- tell the sampler, the trainer, the old policy and the reference apart;
- say which KL is meant, and why its estimate can be negative;
- watch a reward get hacked, and derive what a penalty does about it;
- replace the critic by a group of responses, as GRPO does.

*About 75 minutes. Builds on lessons 02 and 04 to 07.*
"""

# %% tags=["setup"]
import copy
import itertools
import math
from types import SimpleNamespace

import numpy as np
import torch
from IPython.display import Pretty, display
from torch import nn

import ppo_lite as ppo
from ppo_lite.course import check, counted, diagrams, explore, plots
from ppo_lite.course import prepare, show, slider, tally, use

SEED = 0
prepare(SEED)

# %% [markdown]
r"""
## 1. Tokens are actions

A language model reads a sequence of **tokens**, which for us are whole words, and gives a probability to each possible next token. That is a policy. It is given a **prompt**, and writes a **response** $y = (a_0, a_1, \dots)$.

| In reinforcement learning | Here |
|---|---|
| state $s_t$ | the prompt, and the response so far |
| action $a_t$ | the next token |
| the environment's step | append the token |
| episode | one response, up to an end token or a length limit |
| reward | one number $r(y)$, for the finished response |

Our language consists of short reviews. It is small enough to list, so we can judge exactly whether a sentence is **well formed**. The full stop is the end token. People tend to like the beach and dislike the train, and so does the **corpus**, the text that the model learns from.
"""

# %%
PROMPTS = {"the beach": 0.8, "the hotel": 0.5, "the street": 0.3, "the train": 0.1}  # P(kind word)
KIND, UNKIND = ["good", "pretty", "clean", "quiet"], ["bad", "ugly", "dirty", "noisy"]
SLOTS = [KIND[:2] + UNKIND[:2], KIND[2:] + UNKIND[2:]]  # the first adjective, and the second

corpus = {}  # every well-formed sentence, and how common it is
for (prompt, chance), verb, count in itertools.product(PROMPTS.items(), ["was", "seemed"], [1, 2]):
    for adjectives in itertools.product(*SLOTS[:count]):
        weight = math.prod((chance if word in KIND else 1 - chance) / 4 for word in adjectives)
        for phrases in itertools.product(*[(word, f"very {word}") for word in adjectives]):
            corpus[f"{prompt} {verb} {' and '.join(phrases)} ."] = weight

WORDS = sorted({word for sentence in corpus for word in sentence.split()})
END, START, T = WORDS.index("."), 2, 8  # a prompt has START tokens, and a response at most T


def encode(texts):
    """Strings -> tokens [B, START + T], padded with END."""
    rows = [(text.split() + ["."] * T)[: START + T] for text in texts]
    return torch.tensor([[WORDS.index(word) for word in row] for row in rows])


def decode(tokens):
    """Tokens -> strings, each up to its first full stop."""
    texts = [" ".join(WORDS[token] for token in row) for row in tokens.tolist()]
    return ["".join(text.partition(".")[:2]) for text in texts]


print(f"{len(WORDS)} words and {len(corpus)} sentences, such as:", *list(corpus)[3::190], sep="\n")

# %% [markdown]
r"""
The policy is a **transformer** with one layer. All that you need to know of it is that it is *causal*: its output at a position depends only on the tokens up to there. So one pass over a finished text gives the logits of every step at once. PyTorch's layer has dropout by default. We switch it off, or the function that trains would not be the function that acted.

As is usual for text, tensors here have a row for each of $B$ texts, and time comes *second*.
"""


# %%
class Transformer(nn.Module):
    """Tokens [B, length] -> logits of the next token, [B, length, words]."""

    def __init__(self, width=32):
        super().__init__()
        self.words, self.places = nn.Embedding(len(WORDS), width), nn.Embedding(START + T, width)
        self.layer = nn.TransformerEncoderLayer(width, 4, 2 * width, dropout=0.0, batch_first=True)
        self.head = nn.Linear(width, len(WORDS))

    def forward(self, tokens):
        length = tokens.shape[1]
        no_peeking = nn.Transformer.generate_square_subsequent_mask(length)
        inputs = self.words(tokens) + self.places.weight[:length]
        return self.head(self.layer(inputs, no_peeking, is_causal=True))


# %% [markdown]
r"""
### Exercise 1: `response_log_probs`

*Difficulty ●●○ · about 8 minutes*

Each row of `tokens` is a prompt of `start` tokens, followed by a response. `logits[:, i]` is the model's prediction of the token at position `i + 1`. Return the log-probability of each of the response's tokens. Stay finite for logits in the hundreds.

<details><summary>Hint</summary>

Which position predicts the response's first token? Does the last position predict anything that we have? Slice both tensors, and then `gather`.

</details>
"""


# %% tags=["exercise"]
def response_log_probs(logits, tokens, start):
    """logits: [B, length, words], tokens: [B, length], start: int -> [B, length - start]."""
    ### BEGIN SOLUTION
    log_probs = torch.log_softmax(logits[:, start - 1 : -1], dim=-1)
    return log_probs.gather(-1, tokens[:, start:, None]).squeeze(-1)
    ### END SOLUTION


# %% tags=["check"]
check("response_log_probs")

# %% [markdown]
r"""
Responses differ in length, and a tensor's rows cannot. So the short ones are filled up with **padding**, here with more end tokens. Nobody chose the padding, so it must stay out of every loss, mean and KL. A **mask** marks the real tokens.

### Exercise 2: `response_mask`

*Difficulty ●●○ · about 6 minutes*

Return `True` up to and including each row's first `end` token, and `False` after it, whatever stands there. A row without one is real throughout.

<details><summary>Hint</summary>

A token is real if no end token comes *before* it. `cumsum` can count those. Booleans cannot be subtracted, so count with `.long()`, and compare at the end.

</details>
"""


# %% tags=["exercise"]
def response_mask(responses, end):
    """responses: [B, T] tokens, end: int -> [B, T] booleans."""
    ### BEGIN SOLUTION
    is_end = responses.eq(end).long()
    ends_before = is_end.cumsum(dim=1) - is_end
    return ends_before < 1
    ### END SOLUTION


# %% tags=["check"]
check("response_mask")

# %% [markdown]
r"""
The next cell wraps those two functions for our model, and adds a reward.

We would like kinder reviews. In practice the reward often comes from a *reward model*, a network trained to predict which of two responses a person prefers. The whole method is then called RLHF, reinforcement learning from human feedback. Our stand-in pays 1 for each kind word and $-1$ for each unkind one, so a well-formed review earns at most 2. Like a reward model, it is sensible on ordinary text, and nobody has checked it elsewhere.
"""


# %%
def log_probs_of(model, tokens):
    return my_log_probs(model(tokens), tokens, START).float()


def mask_of(tokens):
    return my_mask(tokens[:, START:], END).bool()


def reward_of(tokens):
    return torch.tensor([float((word in KIND) - (word in UNKIND)) for word in WORDS])[tokens].sum(1)


# %% [markdown]
r"""
Log-probabilities and a mask are enough for **pretraining**, which maximises the log-probability of the corpus. We freeze the result and call it the **reference**, $\pi_{\text{ref}}$.
"""

# %% tags=["varies"]
my_log_probs, my_mask = use("response_log_probs"), use("response_mask")
sentences, weights = encode(corpus), torch.tensor(list(corpus.values()))
with ppo.seeded(SEED):
    reference = Transformer()
    optimizer = torch.optim.Adam(reference.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=300)
    for _ in range(300):
        tokens = sentences[torch.multinomial(weights, 128, replacement=True)]
        optimizer.zero_grad()
        (-log_probs_of(reference, tokens)[mask_of(tokens)].mean()).backward()
        optimizer.step()
        schedule.step()
reference = reference.requires_grad_(False)

# %% [markdown]
r"""
## 2. Three "models"

Lesson 06's puzzle returns, with one more player.

1. The **sampler** writes responses, one token at a time. The **trainer** reads them, all tokens at once. They are that lesson's act model and train model: two views of one set of weights. (In this field "trainer" means that view, and not a function that does a whole run.)
2. The **old policy** is no network at all. It is the log-probabilities that were stored while sampling.
3. The **reference** is new. It really is a second set of weights, and it stays frozen for the whole run.

A critic and a reward model, where there are any, come on top of these.
"""

# %%
diagrams.three_models()

# %% [markdown]
r"""
Here is the rollout. It writes `n` responses to each prompt.
"""


# %%
@torch.no_grad()
def collect(sampler, n):
    """A batch of n responses to each prompt. Whatever is stored per token is [B, T]."""
    tokens = encode(PROMPTS)[:, :START].repeat_interleave(n, dim=0)
    done, stored = torch.zeros(len(tokens), dtype=torch.bool), []
    for _ in range(T):
        policy = torch.distributions.Categorical(logits=sampler(tokens)[:, -1])
        action = policy.sample()
        stored.append(policy.log_prob(action).masked_fill(done, 0))
        tokens = torch.cat([tokens, action.masked_fill(done, END)[:, None]], dim=1)
        done |= action == END
    batch = SimpleNamespace(tokens=tokens, mask=mask_of(tokens), rewards=reward_of(tokens))
    batch.old_log_prob, batch.ref_log_prob = torch.stack(stored, 1), log_probs_of(reference, tokens)
    batch.log_ratio = (batch.old_log_prob - batch.ref_log_prob) * batch.mask  # see section 3
    return batch


@torch.no_grad()
def ratios_of(model, batch):
    return (log_probs_of(model, batch.tokens) - batch.old_log_prob).exp()


# %% [markdown]
r"""
Let us read what the pretrained model writes. `measure` sums a batch up, and `print_samples` shows a few of its responses, each with its reward.
"""

# %% tags=["varies"]
my_log_probs, my_mask = use("response_log_probs"), use("response_mask")


def measure(batch):
    return {
        "reward": batch.rewards.mean().item(),
        "well formed": np.mean([text in corpus for text in decode(batch.tokens)]),
        "KL to reference": batch.log_ratio.sum(1).mean().item(),
    }


def print_samples(title, batch):
    summary = "mean reward {reward:.2f}, {well formed:.0%} well formed".format(**measure(batch))
    print(f"{title}: {summary}")
    every = len(batch.tokens) // 8
    for reward, text in zip(batch.rewards[::every], decode(batch.tokens[::every])):
        print(f"{reward:5.0f}  {text}")


with ppo.seeded(SEED):
    before = collect(reference, 256)
print_samples("Pretrained", before)

# %% [markdown]
r"""
The pretrained model has learned the grammar, and its reviews lean to the unkind. Now let the trainer read that same batch, with the same weights.

**Predict.** The sampler computed its log-probabilities in eight passes, and the trainer needs only one. Where is the first ratio 1?

? Everywhere in the batch :: Not quite. The weights are the same, but nothing was sampled on the padding, so there is nothing to agree with.
? On the real tokens only :: Yes. The model is causal, so one pass gives the same numbers as eight. On the padding we only stored a 0.
? Nowhere, because the trainer sees the whole text :: No. The model is causal, so later tokens cannot change its output at an earlier position.
"""

# %% tags=["varies"]
my_log_probs = use("response_log_probs")
errors = (ratios_of(reference, before) - 1).abs()
print(f"Largest |first ratio - 1| on real tokens: {errors[before.mask].max():.0e}")
print(f"Without the mask it is off by up to {errors.max():.2f}.")
print(f"Padding is {(~before.mask).float().mean():.0%} of the batch.")

# %% tags=["claim"]
# Claim: the reference writes well and is not kind. The first ratio is 1 on real tokens only.
assert measure(before)["well formed"] > 0.97 and measure(before)["reward"] < 0
assert errors[before.mask].max() < 1e-5 and errors.max() > 0.05
assert 0.3 < (~before.mask).float().mean() < 0.5

# %% [markdown]
r"""
::: result
On real tokens the first ratio is 1, up to rounding. On the padding, over a third of the batch, it is meaningless: nothing was sampled there, and we stored a 0.
:::

## 3. Which KL is meant?

Maximising the reward is not quite what we want. We want reward *from a model that still writes like the reference*. So, for each prompt, we maximise

$$
J(\pi) = \mathbb{E}_{y \sim \pi}\left[ r(y) \right] - \beta\, \mathrm{KL}(\pi \,\Vert\, \pi_{\text{ref}}) = \mathbb{E}_{y \sim \pi}\left[ r(y) - \beta \log \frac{\pi(y)}{\pi_{\text{ref}}(y)} \right] , \tag{1}
$$

where $\pi(y)$ is the probability of the whole response, and $\beta$ is a weight that we choose. This looks like lesson 04's penalty, but it has a different job. Until now, "the KL" has always meant the first of these two:

| | KL to the old policy | KL to the reference |
|---|---|---|
| Direction | $\mathrm{KL}(\text{old} \,\Vert\, \text{new})$ | $\mathrm{KL}(\text{policy} \,\Vert\, \text{reference})$ |
| Measured from | the start of this update | the start of the run |
| Keeps trustworthy | the surrogate | the reward |
| Held down by | the clip | a penalty |
| Decides | how fast we go | where we end up |

Both are averages under the policy that wrote the batch. The KL to the reference is large when the policy writes what the reference never would.

A response's probability is the product of its tokens' probabilities, so the logarithm in equation (1) is a sum over tokens. The batch was written by the old policy, so that is where we evaluate equation (1), with $\pi = \pi_{\text{old}}$. We can charge each token its own part, as a reward:

$$
r_t = -\beta \log \frac{\pi_{\text{old}}(a_t \mid s_t)}{\pi_{\text{ref}}(a_t \mid s_t)} + \begin{cases} r(y) & \text{at the last token} \\ 0 & \text{before it.} \end{cases} \tag{2}
$$

These rewards are plain numbers, without a gradient. In equation (1) the logarithm depends on the weights $\theta$ too, so have we lost something? No: its gradient is the score $\psi$, whose mean is 0. From here on it is ordinary PPO.

### Exercise 3: `token_rewards`

*Difficulty ●●○ · about 8 minutes*

Write equation (2). `rewards` holds each $r(y)$, and `log_ratio` each token's $\log(\pi_{\text{old}} / \pi_{\text{ref}})$, which is not PPO's ratio $\rho$. Padding gets 0.

<details><summary>Hint</summary>

The last real token is in a different column in each row. The mask's sum tells you which, but remember that columns count from 0.

</details>
"""


# %% tags=["exercise"]
def token_rewards(rewards, log_ratio, mask, beta):
    """rewards: [B], log_ratio: [B, T], mask: [B, T] booleans, beta: float -> [B, T]."""
    ### BEGIN SOLUTION
    last = mask.sum(dim=1, keepdim=True) - 1
    return (-beta * log_ratio * mask).scatter_add(1, last, rewards[:, None])
    ### END SOLUTION


# %% tags=["check"]
check("token_rewards")

# %% [markdown]
r"""
The critic is a copy of the reference with a one-number head. Responses are short, so we use $\gamma = 1$. Reaching the length limit counts as *terminated*: the response is judged as it stands, and nothing would have followed. Indexing with the mask turns `[B, T]` into a flat list of real tokens, which is just what `ppo.clipped_surrogate` has always taken.

First come two helpers: the clipped objective of one batch, and one optimiser step.
"""

# %%
epsilon = 0.2


def clip_objective(batch, advantages):
    """A function from the real tokens' new log-probabilities to a scalar to maximise."""
    old_log_prob = batch.old_log_prob[batch.mask]
    return lambda log_prob: ppo.clipped_surrogate(log_prob, old_log_prob, advantages, epsilon)


def descend(loss, model, optimizer):
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


# %% [markdown]
r"""
We will swap the next part later, so it comes in three stages. `WithCritic(beta)` is made once per run. Calling it with a batch trains the critic, and returns that batch's objective. The objective is then called at every optimiser step.
"""


# %%
class WithCritic:
    def __init__(self, beta):
        self.beta, self.critic = beta, copy.deepcopy(reference).requires_grad_()
        self.critic.head = nn.Linear(reference.head.in_features, 1)
        self.optimizer = torch.optim.Adam(self.critic.parameters(), lr=0.003, fused=True)

    def __call__(self, batch):
        mask = batch.mask
        rewards = my_token_rewards(batch.rewards, batch.log_ratio, mask, self.beta).float()
        with torch.no_grad():
            both = self.critic(batch.tokens)[:, START - 1 :, 0]
        values, next_values = both[:, :-1], both[:, 1:]  # before and after each token
        terminated = mask.cumsum(1) == mask.sum(1, keepdim=True)  # from the last real token on
        time_first = [
            x.T for x in (rewards, values, next_values, terminated, torch.zeros_like(mask))
        ]
        advantages = ppo.gae(*time_first, gamma=1.0, lam=0.95).T
        for _ in range(4):
            errors = self.critic(batch.tokens)[:, START - 1 : -1, 0] - (advantages + values)
            descend(errors[mask].square().mean(), self.critic, self.optimizer)
        return clip_objective(batch, ppo.normalize_advantages(advantages[mask]))


# %% [markdown]
r"""
In the loop, `algorithm` is `WithCritic` for now. Each update takes four steps on one batch of 64 responses.
"""


# %%
def train(algorithm, beta, seed, updates, sync_every=None):
    """Fine-tune a copy of the reference. Returns beta, the history and a large final batch."""
    with ppo.seeded(seed):
        policy, make_objective = copy.deepcopy(reference).requires_grad_(), algorithm(beta)
        optimizer = torch.optim.Adam(policy.parameters(), lr=0.0005, fused=True)
        sampler, history = policy, []  # one set of weights
        for update in range(updates):
            if sync_every and update % sync_every == 0:
                sampler = copy.deepcopy(policy)  # for section 6 only
            batch = collect(sampler, 16)
            first_error = (ratios_of(policy, batch)[batch.mask] - 1).abs().max().item()
            objective = make_objective(batch)
            for _ in range(4):
                loss = -objective(log_probs_of(policy, batch.tokens)[batch.mask])
                descend(loss, policy, optimizer)
            ratio = ratios_of(policy, batch)[batch.mask]
            k3 = (ratio - 1 - ratio.log()).sum().item() / len(batch.tokens)  # per response
            history.append(measure(batch) | {"KL to old": k3, "first error": first_error})
        return SimpleNamespace(beta=beta, history=history, final=collect(policy, 256))


# %% [markdown]
r"""
We fine-tune the same reference with several seeds, without the penalty and with it. Here are the settings. `ppo.map_seeds` runs the seeds side by side, and the last two functions gather their numbers.
"""

# %%
seeds, updates = 6, 60
betas = (0, 0.5)


def train_seeds(algorithm, beta):
    return ppo.map_seeds(lambda seed: train(algorithm, beta, seed, updates), seeds=seeds, seed=SEED)


def curves(arms, key):
    """For each arm, [seeds, updates]."""
    return {
        name: np.array([[row[key] for row in run.history] for run in runs])
        for name, runs in arms.items()
    }


def finals(arms, key):
    """For each arm, [seeds]."""
    return {name: np.array([measure(r.final)[key] for r in runs]) for name, runs in arms.items()}


# %% tags=["drawing"]
# Defines draw_fine_tuning, which draws the reward and the grammar over training.
def panel(arms, key, **settings):
    series = curves(arms, key)
    length = next(iter(series.values())).shape[1]
    return plots.lines(range(length), series, xlabel="update", **settings)


def draw_fine_tuning(arms):
    count = len(next(iter(arms.values())))
    show(
        panel(arms, "reward", ylabel="mean reward r(y)", hlines={"best well formed": 2}),
        panel(arms, "well formed", ylabel="share well formed"),
        description="The reward and the share of well-formed responses over training: the IQM of "
        f"{counted(count, 'seed')}{', with its 95% interval' if count > 1 else ''}.",
        height=3.4,
    )


# %% [markdown]
r"""
The training takes about half a minute.

**Predict.** With $\beta = 0$ the clip is still on. Is that enough to keep the language intact?

? Yes, because the clip keeps the policy near the reference :: No. The clip keeps it near the old policy, and that moves with every update.
? Yes, because nonsense earns no more than a kind review :: No. The reward counts kind words, and nonsense has room for more of them than any sentence.
? No, the reward rises and the grammar collapses :: That is right. The clip limits each step, and many small steps lead to nonsense that pays well.
"""

# %% tags=["varies"]
my_log_probs, my_mask = use("response_log_probs"), use("response_mask")
my_token_rewards = use("token_rewards")
arms = {f"clip, β = {beta:g}": train_seeds(WithCritic, beta) for beta in betas}
draw_fine_tuning(arms)

# %% tags=["varies"]
for name, runs in arms.items():
    print_samples(f"{name}, first seed", runs[0].final)

# %% tags=["claim"]
# Claim: without the penalty every seed hacks the reward, after an honest start. With it none does.
(hacked, honest), (broken, intact) = (
    finals(arms, key).values() for key in ("reward", "well formed")
)
assert hacked.min() > 2.8 and broken.max() < 0.2
assert honest.min() > 1.2 and honest.max() < 2 and intact.min() > 0.95
rise, form = (ppo.iqm(curves(arms, key)["clip, β = 0"]).iqm for key in ("reward", "well formed"))
assert form[(rise > 1).argmax()] > 0.9

# %% [markdown]
r"""
::: result
At first both improve honestly. Then the unpenalised policy finds that nothing obliges it to stop, or to make sense. Its reward passes what any sentence could earn, and its grammar collapses, with every seed. On the reward curve alone, it is the better run.

With the penalty, the reviews turn kind and remain reviews.
:::

We can judge these runs because we can read their samples, and because our language has an exact test of grammar. A real language has no such test, and a reward curve cannot stand in for one. A policy may learn to do what we paid for, and not what we meant. That is called **reward hacking**. The loop also recorded both KLs, so let us see what they can tell us.

**Predict.** Late in training, which KL tells a policy that has hacked its reward from one that has not?

? The KL to the reference :: Yes. Its anchor never moves, so it shows how far the policy has gone in all.
? The KL to the old policy :: No. It may spike while the hack is being found, but it measures only one update, and soon looks healthy again.
? Both, equally well :: No. A policy that has settled on nonsense hardly changes from one update to the next.
"""

# %% tags=["varies", "drawing"]
# Draws both KLs over training, and single responses' estimates from the arm with the largest β.
held = max(arms.values(), key=lambda runs: runs[0].beta)
estimates = held[0].final.log_ratio.sum(1)
show(
    panel(arms, "KL to old", ylabel="KL per response", title="To the old policy", ylim=(0, None)),
    panel(arms, "KL to reference", title="To the reference"),
    plots.histogram(
        {"estimates": estimates},
        vlines={"_zero": 0, "their mean": estimates.mean()},
        xlabel="log(policy / reference)",
        ylabel="responses",
        title=f"At the end, with β = {held[0].beta:g}",
    ),
    description="Both KLs over training, each estimated from the batch, and a histogram of the "
    "estimates of the KL to the reference from single responses of one run.",
    height=3.6,
)

# %% tags=["claim"]
# Claim: updates are small, yet only the penalised run stays near. Some estimates are negative.
assert all(np.median(kl, axis=1).max() < 0.1 for kl in curves(arms, "KL to old").values())
far, near = finals(arms, "KL to reference").values()
assert far.min() > 10 and near.max() < 2.2
assert (estimates < 0).float().mean() > 0.05 and estimates.mean() > 1

# %% [markdown]
r"""
::: result
Look at the scales. In both arms a typical update is a small step. The KL to the old policy may spike while the hack is being found. But then it looks healthy again, although the text is now nonsense. Its anchor moves along with the policy, and small steps in one direction go a long way. Only the KL to the reference stays high, and shows how far.
:::

The histogram holds a surprise. A KL is never negative, and yet some of its estimates are. Each is one response's $\log(\pi / \pi_{\text{ref}})$, which is lesson 04's $k_1$. The policy wrote the samples, so it plays *old*, and the reference plays *new*. The estimate is negative for every response that training has made *less* likely. Only its expectation must be at least 0. Early on, when the true KL is tiny, a whole batch's mean can be negative too.

A mean that is *persistently* negative is another matter. If the responses come from some other distribution $q$, the expectation is $\mathrm{KL}(q \,\Vert\, \pi_{\text{ref}}) - \mathrm{KL}(q \,\Vert\, \pi)$, which can have either sign. So look for tokens that the policy did not freely choose: unmasked padding, or an ending that was forced or forbidden.

## 4. Where the penalty leads

Equation (1) can be maximised on paper. Reweight the reference by the reward, with $Z$ chosen so that the probabilities add up to 1:

$$
\pi^\ast(y) = \frac{1}{Z}\, \pi_{\text{ref}}(y)\, e^{r(y) / \beta} . \tag{3}
$$

Take logarithms, and solve for the reward: $r(y) = \beta \log \big( \pi^\ast(y) / \pi_{\text{ref}}(y) \big) + \beta \log Z$. Put that into equation (1), and the reference cancels:

$$
J(\pi) = \beta \log Z - \beta\, \mathrm{KL}(\pi \,\Vert\, \pi^\ast) .
$$

The first term does not depend on $\pi$, and a KL is smallest when its two sides agree. So $\pi^\ast$ is the best policy. Each unit of reward multiplies a response's odds by $e^{1 / \beta}$.

### Exercise 4: `penalised_optimum`

*Difficulty ●○○ · about 4 minutes*

Write equation (3) for a list of `Y` responses to one prompt, normalised over that list. Stay finite when $\beta$ is small.

<details><summary>Hint</summary>

Which familiar function exponentiates and then normalises?

</details>
"""


# %% tags=["exercise"]
def penalised_optimum(ref_log_prob, rewards, beta):
    """Two [Y] tensors, beta: float -> probabilities [Y]."""
    ### BEGIN SOLUTION
    return torch.softmax(ref_log_prob + rewards / beta, dim=0)
    ### END SOLUTION


# %% tags=["check"]
check("penalised_optimum")

# %% [markdown]
r"""
There are billions of possible responses, so the widget uses a shortlist for one prompt. A *beam search* builds it: extend every response by every word, keep the 2,000 that equation (3) rates highest so far, and repeat. We pool the lists for three values of $\beta$.
"""

# %%
widget_prompt = "the train"


def responses_to(prompt, texts):
    """Those of `texts` that answer the prompt, their reference log-probabilities and rewards."""
    texts = sorted({text for text in texts if text.startswith(prompt)})
    tokens = encode(texts)
    return texts, (log_probs_of(reference, tokens) * mask_of(tokens)).sum(1), reward_of(tokens)


# %% [markdown]
r"""
**Predict.** Lower $\beta$ step by step. How does nonsense enter the optimum?

? It creeps in evenly :: No. The odds of a response depend exponentially on 1/β, so the change is far from even.
? It takes over suddenly :: Yes. Near one value of β, the extra reward starts to outweigh how unlikely the reference finds the hack.
? Never, since the reference does not write it :: No. The reference gives it a tiny probability, and a small enough β makes up for that.
"""

# %% tags=["widget", "drawing"]
# Builds the shortlist, and draws its optimum under a slider for β.
my_log_probs, my_mask = use("response_log_probs"), use("response_mask")
my_optimum = use("penalised_optimum")


def shortlist(prompt, beta):
    tokens, totals = encode([prompt])[:, :START], torch.zeros(1)
    words = torch.arange(len(WORDS))
    for _ in range(T):
        gains = reference(tokens)[:, -1].log_softmax(-1) + reward_of(words[:, None]) / beta
        gains[tokens[:, -1] == END] = torch.where(words == END, 0, -math.inf)  # only padding now
        totals, best = (totals[:, None] + gains).flatten().topk(min(2000, gains.numel()))
        tokens = torch.cat([tokens[best // len(WORDS)], best[:, None] % len(WORDS)], dim=1)
    return decode(tokens)


found = [text for beta in (0.05, 0.15, 0.5) for text in shortlist(widget_prompt, beta)]
texts, ref_log_prob, rewards = responses_to(widget_prompt, [*corpus, *found])
malformed = torch.tensor([text not in corpus for text in texts])
slider_betas = [0.03, 0.05, 0.07, 0.1, 0.12, 0.14, 0.17, 0.2, 0.25, 0.3, 0.5, 1, 2, 5]
optima = {beta: my_optimum(ref_log_prob, rewards, beta) for beta in slider_betas}
nonsense = {beta: optimum[malformed].sum() for beta, optimum in optima.items()}


def draw_optimum(beta):
    levels, policies = range(-2, T + 1), {"reference": ref_log_prob.exp(), "optimum": optima[beta]}
    return (
        plots.bars(
            [str(level) for level in levels],
            {name: [p[rewards == level].sum() for level in levels] for name, p in policies.items()},
            xlabel="reward",
            ylabel="probability",
            ylim=(0, 1),
            title=f"The optimum's likeliest response:\n{texts[optima[beta].argmax()]}",
        ),
        plots.lines(
            slider_betas,
            {"optimum": list(nonsense.values())},
            among=policies,
            dots=[(beta, nonsense[beta])],
            xscale="log",
            xlabel="β",
            ylabel="probability of nonsense",
        ),
    )


explore(
    draw_optimum,
    "The probability of each reward under the reference and under the optimum, and the optimum's "
    "probability of a malformed response against beta.",
    height=3.8,
    beta=slider("β", slider_betas, start=0.5),
)

# %% tags=["claim"]
# Claim: the optimum goes from sense to nonsense within a narrow range of beta.
assert nonsense[0.07] > 0.9 and nonsense[0.5] < 0.05
turning = [beta for beta, share in nonsense.items() if 0.2 < share < 0.8]
assert not turning or max(turning) < 2.1 * min(turning)

# %% [markdown]
r"""
::: result
It takes over suddenly. Near the tipping point, halving $\beta$ takes the optimum from mostly sense to mostly nonsense.
:::

Equation (3) tells us what a hack costs. The reference finds a hack very unlikely, but not impossible. A hack that earns $\Delta r$ more than an honest response, and is $m$ times less likely, overtakes it as soon as $\beta < \Delta r / \log m$. **The penalty puts a price on hacking. It does not repair the reward.**

## 5. GRPO: a group in place of the critic

The critic is often as large as the policy, and its main job is to supply a baseline. Text offers a cheaper one, because we can restart from the same prompt as often as we like. **Group relative policy optimisation**, or GRPO, samples a **group** of $n$ responses to each prompt, and compares each with the group:

$$
\hat A_i = \frac{r(y_i) - \text{mean}}{\text{std}} , \tag{4}
$$

where the mean and the standard deviation are those of the group's $n$ rewards. Every token of response $i$ gets this same advantage. A reward of 0 is then poor for the beach, and good for the train. The mean includes the response's own reward, which a baseline should not. Before the division, that only scales the expected gradient by $(n - 1) / n$.

### Exercise 5: `group_advantages`

*Difficulty ●○○ · about 4 minutes*

Write equation (4), with a group in each row. As in lesson 02, use the deviation that divides by $n$, not by $n - 1$, and add $10^{-8}$ to it.

<details><summary>Hint</summary>

You need `dim`, `keepdim` and `correction`.

</details>
"""


# %% tags=["exercise"]
def group_advantages(rewards):
    """rewards: [prompts, n] -> the same shape."""
    ### BEGIN SOLUTION
    centred = rewards - rewards.mean(dim=1, keepdim=True)
    return centred / (rewards.std(dim=1, correction=0, keepdim=True) + 1e-8)
    ### END SOLUTION


# %% tags=["check"]
check("group_advantages")

# %% [markdown]
r"""
GRPO keeps the clipped surrogate, but differs from our PPO in two more ways. The penalty leaves the reward, and is subtracted from the objective, as lesson 04's $k_3$ for each token: $\rho_{\text{ref}} - 1 - \log \rho_{\text{ref}}$, with $\rho_{\text{ref}} = \pi_{\text{ref}} / \pi_\theta$. And the terms are averaged within each response first, so the tokens of a long response weigh less.

To tell the baseline apart from these changes, we also run the group baseline alone, on the penalised reward of equation (1).
"""


# %%
def for_each_token(per_response, batch):
    return per_response.reshape(-1, 1).expand(-1, T)[batch.mask].float()


def group_baseline(beta):
    def make_objective(batch):
        totals = my_token_rewards(batch.rewards, batch.log_ratio, batch.mask, beta).sum(1)
        return clip_objective(batch, for_each_token(my_group(totals.view(len(PROMPTS), -1)), batch))

    return make_objective


def grpo(beta):
    def make_objective(batch):
        advantages = for_each_token(my_group(batch.rewards.view(len(PROMPTS), -1)), batch)
        lengths = batch.mask.sum(1).float()
        weights = for_each_token(lengths.mean() / lengths, batch)  # each response counts equally
        surrogate = clip_objective(batch, weights * advantages)  # min(wx, wy) = w min(x, y)

        def objective(log_prob):
            log_rho = batch.ref_log_prob[batch.mask] - log_prob
            return surrogate(log_prob) - beta * (weights * (log_rho.exp() - 1 - log_rho)).mean()

        return objective

    return make_objective


# %% [markdown]
r"""
All three arms have the same settings, with $\beta = 0.5$, and the seeds and updates of section 3.

GRPO weighs its $\beta$ against standardised advantages and not against rewards, so equal values need not be equally strong. A fair contest must count both reward and distance. Equation (3), applied to the well-formed sentences, gives the most reward that a well-formed policy can have at each KL. `exact_points` computes that curve.
"""

# %%
contest_beta = 0.5


def run_contest(beta):
    algorithms = {"clip, with critic": WithCritic, "group baseline": group_baseline, "GRPO": grpo}
    return {name: train_seeds(algorithm, beta) for name, algorithm in algorithms.items()}


def exact_points(betas):
    """The KL and the reward of equation (3), averaged over the prompts: [2, len(betas)]."""
    points = np.zeros((2, len(betas)))
    for prompt in PROMPTS:
        _, ref_log_prob, rewards = responses_to(prompt, corpus)
        for i, beta in enumerate(betas):
            p = my_optimum(ref_log_prob, rewards, beta)
            points[:, i] += (p.xlogy(p) - p * ref_log_prob).sum().item(), (p * rewards).sum().item()
    return points / len(PROMPTS)


# %% tags=["drawing"]
# Defines draw_contest, which draws each run beside the exact curve, and prints a table.
def standings(contest):
    """The exact curve, and for each arm its seeds' KL, reward, and distance below the curve."""
    curve = exact_points(np.geomspace(100, 0.02, 200))
    kl, reward = finals(contest, "KL to reference"), finals(contest, "reward")
    return curve, kl, reward, {name: np.interp(kl[name], *curve) - reward[name] for name in contest}


def draw_contest(contest):
    curve, kl, reward, shortfall = standings(contest)
    reached = np.concatenate(list(kl.values()))
    nearby = np.linspace(max(reached.min() - 0.3, curve[0, 0]), reached.max() + 0.3, 100)
    runs = next(iter(contest.values()))
    beta, count = runs[0].beta, len(runs)
    show(
        diagrams.frontier(
            (nearby, np.interp(nearby, *curve)),
            "best well formed",
            {name: (kl[name], reward[name]) for name in contest},
            xlabel="KL to the reference",
            ylabel="mean reward r(y)",
        ),
        plots.scores(finals(contest, "well formed"), xlabel="share of well-formed responses"),
        description="Each seed's final reward against its KL, beside the exact curve, and the final "
        f"share of well-formed responses, with its IQM{' and 95% interval' if count > 1 else ''}.",
        height=3.2,
    )
    heading = f"IQM of {counted(count, 'seed')}, β = {beta:g}"
    interval = " (95% interval)" if count > 1 else ""
    table = [f"{heading:26}{'KL':>6}{'reward':>8}   below the curve by{interval}"]
    if beta > 0:
        table.append("{:26}{:6.2f}{:8.2f}".format("exact", *exact_points([beta])[:, 0]))
    for name in contest:
        gap, low, high = ppo.iqm(shortfall[name])
        row = f"{name:26}{ppo.iqm(kl[name]).iqm:6.2f}{ppo.iqm(reward[name]).iqm:8.2f}   {gap:5.2f}"
        table.append(f"{row} ({low:.2f} to {high:.2f})" if count > 1 else row)
    display(Pretty("\n".join(table)))


# %% [markdown]
r"""
The training takes up to a minute.

**Predict.** Which arms will end on the curve?

? Only the one with a critic :: No. Responses this short have little need of a critic, and the group's mean does as well.
? All three :: Not quite. GRPO writes good sentences, but gets a little less reward for its KL than the other two.
? The critic and the group baseline, but not GRPO :: Yes. Those two are paid the penalised reward of equation (1), and GRPO's objective is a different one.
"""

# %% tags=["varies"]
my_log_probs, my_mask = use("response_log_probs"), use("response_mask")
my_token_rewards, my_optimum = use("token_rewards"), use("penalised_optimum")
my_group = use("group_advantages")
contest = run_contest(contest_beta)
draw_contest(contest)

# %% tags=["claim"]
# Claim: critic and group both reach the optimum. GRPO earns less, and ends below the curve.
_, kl, reward, shortfall = standings(contest)
formed, exact = finals(contest, "well formed"), exact_points([contest_beta])[:, 0]
gap = {name: ppo.iqm(shortfall[name]).iqm for name in contest}
for name in ("clip, with critic", "group baseline"):
    landed = [ppo.iqm(kl[name]).iqm, ppo.iqm(reward[name]).iqm]
    assert abs(gap[name]) < 0.05 and np.allclose(landed, exact, atol=0.2)
    assert gap["GRPO"] > gap[name] + 0.03 and ppo.iqm(reward["GRPO"]).iqm < landed[1] - 0.1
assert all(ppo.iqm(share).iqm > 0.9 for share in formed.values())

# %% tags=["claim"]
# Claim: on the policy's own samples, k3 has the gradient of the KL in the other direction.
logits, log_ref = torch.randn(5, requires_grad=True), torch.randn(5).log_softmax(0)
log_pi = logits.log_softmax(0)
k3 = (log_pi.exp().detach() * ((log_ref - log_pi).exp() - 1 - (log_ref - log_pi))).sum()
other = (log_ref.exp() * (log_ref - log_pi)).sum()
slopes = [torch.autograd.grad(x, logits, retain_graph=True)[0] for x in (k3, other)]
assert torch.allclose(*slopes, atol=1e-5)


# %% tags=["claim"]
# Claim: for a table with exact gradients, equation (1) ends on the curve. The other direction ends
# below it, and so does not charging for later penalties. k3 makes both changes.
def table_for(prompt):
    """The corpus as a reference: each response's probability and reward, and the tree of words."""
    found = {tuple(s.split()[START:]): w for s, w in corpus.items() if s.startswith(prompt)}
    choices = sorted({y[: t + 1] for y in found for t in range(len(y))})  # a state, then a token
    states = sorted({choice[:-1] for choice in choices})
    leads_to = [[c != later and later[: len(c)] == c for later in choices] for c in choices]
    return (
        np.array(list(found.values())) / sum(found.values()),
        np.array([sum((word in KIND) - (word in UNKIND) for word in y) for y in found]),
        np.array([[y[: len(choice)] == choice for choice in choices] for y in found], dtype=float),
        np.array([states.index(choice[:-1]) for choice in choices]),
        np.array(leads_to, dtype=float),
    )


def fixed_point(ref, r, makes, state, leads_to, other_direction, charges_later, beta=0.5):
    """The responses' probabilities, where the natural gradient has come to rest."""

    def per_state(x):
        return x / np.bincount(state, x)[state]

    pi = pi_ref = per_state(ref @ makes)
    for _ in range(500):
        p = np.exp(makes @ np.log(pi))
        reach, log_ratio = p @ makes, np.log(pi / pi_ref)
        now = 1 - pi_ref / pi if other_direction else log_ratio
        kl = np.bincount(state, -pi_ref * log_ratio if other_direction else pi * log_ratio)[state]
        later = leads_to @ (reach * kl) / reach
        value = (p * r) @ makes / reach - beta * (now + charges_later * later)
        previous, pi = pi, per_state(pi * np.exp(0.2 * value))
    assert np.allclose(pi, previous, atol=1e-6)
    return p


def table_point(policy_for):
    """The KL and the reward, averaged over the prompts. `policy_for` need not normalise."""
    points = []
    for ref, r, *tree in tables:
        p = policy_for(ref, r, *tree)
        points.append(p @ np.stack([np.log(p / p.sum() / ref), r], axis=1) / p.sum())
    return np.mean(points, axis=0)


tables = [table_for(prompt) for prompt in PROMPTS]
table_curve = np.array(
    [table_point(lambda ref, r, *_, b=b: ref * np.exp(r / b)) for b in np.geomspace(1, 0.2, 100)]
).T
for penalty in itertools.product([False, True], repeat=2):
    distance, earned = table_point(lambda *table, penalty=penalty: fixed_point(*table, *penalty))
    below = np.interp(distance, *table_curve) - earned
    assert abs(below) < 0.001 if penalty == (False, True) else 0.05 < below < 0.12

# %% [markdown]
r"""
::: result
**PPO lands on the optimum that we derived**, knowing nothing of equation (3). **So does the group baseline**, with no critic to store or train. Our responses are only a few tokens long, though. A critic can give different credit to different tokens, and there is little need for that here.

**GRPO's objective, with our settings, does a little less well.** It writes good sentences, but earns less. That alone could be the strength of its $\beta$. But it also ends below the curve: it gets less reward for the distance that it has gone. The baseline is not to blame, since the second arm has it too.
:::

GRPO differs from the group baseline in three ways, which these runs do not separate: it uses $k_3$, weights by length, and standardises the reward without the penalty. The first deserves a closer look. It seems to be just another way to write the same penalty, but it changes where training comes to rest, for two reasons.

First, $k_3$ estimates the right KL, but the gradient of an estimate need not estimate the gradient. With the sampled token held fixed, $\nabla \rho_{\text{ref}} = -\rho_{\text{ref}}\, \psi$, so the gradient of $k_3$ is $(1 - \rho_{\text{ref}})\, \psi$. Average that over the policy's tokens in one state, where the score has mean 0:

$$
\sum_a \pi_\theta(a)\, (1 - \rho_{\text{ref}})\, \psi = -\sum_a \pi_{\text{ref}}(a)\, \nabla \log \pi_\theta(a) = \nabla\, \mathrm{KL}(\pi_{\text{ref}} \,\Vert\, \pi_\theta) .
$$

That is the *other* direction. As lesson 04 showed, it objects fiercely when the policy abandons a word, even an unkind one, and only mildly when the policy takes up a word that the reference would never use. Near the reference, the two directions agree.

Second, a penalty in the reward also charges each token for the penalties that follow it. A penalty in the objective does not. The solutions edition tests both changes, with a table for a policy and exact gradients. Equation (1) ends on the curve, and either change alone is enough to end below it.

Do not read this as a ranking for real models. It is one toy task, judged by PPO's own objective, with a reward that was made to be hacked.

## 6. When the sampler has its own weights

Writing token by token is slow, so large systems hand it to a separate **inference engine**, a program built for fast sampling. The engine holds its own copy of the weights, perhaps at a lower precision. This is lesson 06's separate collector: after every update, somebody has to send it the new weights.

We sync the copy after every update, or after every fourth, and record the first ratio. For comparison, we also measure one batch from a fresh copy whose weights are rounded to 16 bits.
"""

# %%
intervals = (1, 4)  # updates from one sync to the next
sync_updates, sync_beta = 13, 0.5


def error_with_16_bits():
    with ppo.seeded(SEED):
        batch = collect(copy.deepcopy(reference).bfloat16().float(), 16)
    return (ratios_of(reference, batch)[batch.mask] - 1).abs().max().item()


# %% tags=["drawing"]
# Defines draw_syncing, which draws the first ratio's error in each update.
def draw_syncing(engines, rounded):
    first = {
        f"synced every {'update' if k == 1 else counted(k, 'update')}": [
            row["first error"] for row in run.history
        ]
        for k, run in engines.items()
    }
    length = len(next(iter(first.values())))
    show(
        plots.lines(
            range(length),
            first,
            hlines={"16-bit weights": rounded},
            xticks=range(0, length, max(engines)),
            yscale="log",
            xlabel="update",
            ylabel="largest |first ratio − 1|",
        ),
        description="The largest error of the first ratio in each update, for each sync interval, "
        "and that of one batch from a sampler with 16-bit weights.",
        height=3.4,
    )


# %% [markdown]
r"""
**Predict.** When does the first ratio show that the sampler's weights are stale?

? After a single missed sync :: Yes. One update moves the probabilities by far more than rounding does.
? Only after several missed syncs :: No. One update is a small step, but it is huge beside an error of one in a million.
? Never, because the clip hides it :: No. The clip acts on the objective, and we measure the ratio itself, before any step.
"""

# %% tags=["varies"]
my_log_probs, my_mask = use("response_log_probs"), use("response_mask")
my_token_rewards = use("token_rewards")
engines = {k: train(WithCritic, sync_beta, SEED, sync_updates, sync_every=k) for k in intervals}
draw_syncing(engines, error_with_16_bits())

# %% tags=["claim"]
# Claim: the first ratio is 1 after a sync and with shared weights, and not otherwise.
first = {k: np.array([row["first error"] for row in run.history]) for k, run in engines.items()}
stale = np.arange(sync_updates) % 4 > 0
assert first[1].max() < 2e-5 and first[4][~stale].max() < 2e-5
assert first[4][stale].min() > 0.05 and 1e-3 < error_with_16_bits() < 0.05
assert all(errors.max() < 2e-5 for errors in curves(contest | arms, "first error").values())

# %% [markdown]
r"""
::: result
One missed sync shows at once, and each sync brings the error back to about $10^{-6}$.
:::

The grey line shows that a less precise engine has an error of its own, even when it is fresh. So measure your system's error just after a sync, and watch for a rise above it.

**Question 1.** To get rid of that mismatch, a colleague ignores the engine's log-probabilities, and recomputes the old ones with the trainer before each update. One day the sync silently fails. What does the first ratio show?

<details><summary>Answer</summary>

Exactly 1, since the trainer is compared with itself. The responses come from an ever older policy, and nothing corrects for it or reports it. Keep the engine's numbers, at least to compare with.

</details>

**Question 2.** To save memory, you drop the reference, and use the stored old log-probabilities in its place in equation (2). What happens?

<details><summary>Answer</summary>

The logarithm becomes 0 for every token, so this is the run with $\beta = 0$. Penalising the KL from the old policy to the new one, as in lesson 04, would only slow the drift. An anchor that moves with you cannot hold you.

</details>

**Question 3.** The reward is 1 for a correct answer, and 0 otherwise. What does GRPO learn from a problem that the model always fails?

<details><summary>Answer</summary>

Nothing about the problem. All the group's rewards are equal, so all its advantages are 0, and only the penalty has a gradient. The same holds for a problem that it always solves. A group teaches only when its responses differ.

</details>

## What to remember

- A token is an action, and a response is an episode. The end token is real. The prompt and the padding are not.
- Sampler and trainer are one policy, the old policy is stored numbers, and the reference is a frozen copy. If the sampler has its own weights, sync them and watch the first ratio.
- The KL to the old policy measures a step. The KL to the reference measures the whole journey, and the clip does not limit it.
- The penalised optimum is the reference times $e^{r / \beta}$, normalised. Too small a $\beta$ makes hacking optimal.
- A group of responses can replace the critic. The clipped surrogate stays the same.

## The end of the course

You began with one idea: make the actions that turned out well more likely. A baseline made it less noisy, a ratio let you reuse a batch, and a clip kept the reuse safe. Those few lines have now balanced a pole, swung up a pendulum and written reviews.

The habits will outlast the algorithm. Try a method on a problem that you can solve exactly. Check that the first ratio is 1. Run several seeds before you believe a curve, and look at what the agent does before you believe its reward.

## Your tally

The next cell says which of this lesson's exercises pass.
"""

# %%
tally("13")

# %% [markdown]
r"""
**Next:** a problem of your own. [Lesson 08](08_details_that_matter.ipynb) shows how to bring one.

## Further reading

- Ziegler and others, [Fine-Tuning Language Models from Human Preferences](https://arxiv.org/abs/1909.08593), learns rewards from people's comparisons, for tasks that include continuing a text in a positive tone.
- Ouyang and others, [Training language models to follow instructions with human feedback](https://arxiv.org/abs/2203.02155), is InstructGPT. Section 3.5 has PPO with a penalty at each token. Its reference was first fine-tuned on demonstrations, and its critic starts from the reward model.
- Shao and others, [DeepSeekMath](https://arxiv.org/abs/2402.03300), section 4, introduces GRPO. It uses groups of 64, $\beta = 0.04$, and a single update after each round of sampling.
- Liu and others, [Understanding R1-Zero-Like Training](https://arxiv.org/abs/2503.20783), argues that dividing by the length and by the group's deviation both bias GRPO.
- Rafailov and others, [Direct Preference Optimization](https://arxiv.org/abs/2305.18290), starts from equation (3), and learns from preferences without a reinforcement-learning loop.
"""
