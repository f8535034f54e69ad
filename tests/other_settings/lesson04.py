CHANGES = {
    "minibatch_size = 2000, 64": "minibatch_size = 300, 16",
    '{"small": 0.15, "large": 2.0}': '{"tiny": 0.05}',
    "config = SHORT_RUN": "config = replace(SHORT_RUN, total_steps=3_000)",
    "betas = (0.03, 1, 30)": "betas = (0.3, 3)",
    "seeds = 8": "seeds = 1",
    "pendulum_steps = 12_000": "pendulum_steps = 5_000",  # longer than the runs on CartPole
    "starting_betas = (0.03, 30)": "starting_betas = (0.5, 2, 8)",
    "target = 0.01": "target = 0.05",
}
SHOWN = [
    "A tiny change",
    "minibatches of 16 actions",
    r"fixed KL, β = 0\.3 \|",
    "The same β = 3, on two tasks",
    "over [34] updates",
    r"from β = 8 \|",
    r"target 0\.05",
    r"of 1 seed\b",
    "Lesson 04: 0 of 4 passed",
]
NOT_SHOWN = ["A small change", r"β = (0\.03|1|30)\b", "12 updates", r"target 0\.01", "8 seeds"]
