CHANGES = {
    '"train_model": 64': '"train_model": 5',
    "length, num_envs, hidden = 16, 3, 8": "length, num_envs, hidden = 5, 1, 4",
    "config = SHORT_RUN": "config = replace(SHORT_RUN, epochs=2, total_steps=3000)",
    "epsilon = 0.2": "epsilon = 0.1",
    "start=4": "start=1",
    "optimizer_steps = 20": "optimizer_steps = 7",
    "bug_seeds = 8": "bug_seeds = 2",
    "total_steps=32_000": "total_steps=4000",
    "intervals, lag_seeds = (1, 4, 16), 16": "intervals, lag_seeds = (2, 7), 1",
}
SHOWN = [
    r"train_model +5 ",
    r"All ratios after 1 step\b",
    "over 7 steps",
    "Each line is the IQM of 2 seeds",
    r"\(IQM\) of 1 seed\b",
    "Every 7: a new batch",
    "every 7, fresh critic",
    r"0\.9 to 1\.1",
    "'every 2' ends with the very same weights as sharing: False",
    "Lesson 06: 0 of 4 passed",
]
NOT_SHOWN = [r"[Ee]very (1|4|16)\b", r"\b(8|16) seeds", "20 steps", r"0\.8 to 1\.2"]
