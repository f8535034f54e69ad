"""Rejax's PPO on CartPole with the settings of `SHORT_RUN`, for stacking.py.

It prints the seconds of a first call, which compiles, those of a second, and the mean score.
It imports nothing of ours, so that it can run in an environment of its own.
"""

import json
import sys
import time

import jax
from rejax import PPO
from rejax.evaluate import evaluate

config, seeds = json.loads(sys.argv[1]), int(sys.argv[2])


def score(algorithm, state, key):
    act, env = algorithm.make_act(state), algorithm.env
    return evaluate(act, key, env, algorithm.env_params, 20, 500)[1].mean()


start = time.perf_counter()
algorithm = PPO.create(
    env="CartPole-v1",
    agent_kwargs={"hidden_layer_sizes": config["hidden_sizes"], "activation": "tanh"},
    num_steps=config["horizon"],
    num_minibatches=config["num_envs"] * config["horizon"] // config["minibatch_size"],
    num_epochs=config["epochs"],
    total_timesteps=config["total_steps"],
    eval_freq=config["total_steps"],
    skip_initial_evaluation=True,
    ent_coef=0.0,
    **{k: config[k] for k in ("num_envs", "learning_rate", "gamma", "gae_lambda", "max_grad_norm")},
).replace(eval_callback=score)
train = jax.jit(jax.vmap(lambda key: algorithm.train(key)[1]))
times = []
for seed in range(2):
    scores = train(jax.random.split(jax.random.PRNGKey(seed), seeds)).block_until_ready()
    times.append(time.perf_counter() - start)
    start = time.perf_counter()
print(json.dumps([*times, float(scores.mean())]))
