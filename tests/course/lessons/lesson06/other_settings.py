CHANGES = {
    '"train_model": 64': '"train_model": 5',
    "length, num_envs, hidden = 16, 3, 8": "length, num_envs, hidden = 5, 1, 4",
    "config = SHORT_RUN": "config = replace(SHORT_RUN, epochs=2)",
    "epsilon = 0.2": "epsilon = 0.1",
    "start=4": "start=1",
    "optimizer_steps = 20": "optimizer_steps = 7",
    "HerdInFog(cliff), 32, 200": "HerdInFog(cliff), 1, 12",
    "lags = 0, 2, 4, 8, 16": "lags = 1, 3, 5",
    "total_steps=32_000": "total_steps=2000",
    "sync_every, fresh_critic = 4, True": "sync_every, fresh_critic = 5, False",
    "shared_seeds, collector_seeds = 32, 12": "shared_seeds, collector_seeds = 1, 1",
}
SHOWN = [
    r"train_model +5 ",
    r"All ratios after 1 step\b",
    "over 7 steps",
    r"median of 1 goat\)",
    "after 12 updates",
    "lag  5: estimated 131, counted over 12",
    "unclipped, lag 3",
    "shared, quick critic",
    "synced every 5",
    "1 seed for each shared arm",
    "Lesson 06: 0 of 4 passed",
]
NOT_SHOWN = [r"lag +(0|8|16)\b", "every 4", r"32 (seeds|goats)", "over 20 steps", "200 updates"]
