CHANGES = {
    "1.5, (0, 5, 20, 100)": "-1, (1, 30)",
    "start=1)": "start=0.1)",
    'ppo.PRESETS["Pendulum-v1"]': 'replace(ppo.PRESETS["Pendulum-v1"], total_steps=2000)',
    "actor_gain = 0.01": "actor_gain = 0.3",
    "seeds = 32": "seeds = 1",
    "total_steps=3500": "total_steps=500",
    "total_steps=6000": "total_steps=500",
    '"kelvin")': '"plain")',
    "(0.0001, 0.1, 1, 100)": "(7,)",
    "value_epsilon = 0.2": "value_epsilon = 0.35",
    "in (0.2, 0.01)": "in (0.05,)",
    "lesson08_room.npz": "my room.npz",
}
SHOWN = [
    r"after 1 update \| after 30 updates",
    r"Entropy -0\.88, KL 2\.000",
    r"gain is 0\.3",
    "with 1 seed an arm",
    "plain, raw",
    "rewards × 7",
    r"with epsilon 0\.35",
    r"ε = 0\.05",
    r"Saved my room\.npz",
    r"At 288 K, the heater gets \d+ W",
    "Lesson 08: 0 of 5 passed",
]
NOT_SHOWN = ["32 seeds", "kelvin, raw", "× 100", r"gain is 0\.01", r"(epsilon|ε =) 0\.2"]
