CHANGES = {
    "start=1)": "start=0.1)",
    "torch.tensor([[2.0]]), 1": "torch.tensor([[0.5]]), 1",
    "value_epsilon = 0.2": "value_epsilon = 0.35",
    "seeds, epsilon = 8, 0.2": "seeds, epsilon = 1, 0.1",
    "total_steps=24_000": "total_steps=1000",
    "hidden_sizes=(32, 32)": "hidden_sizes=(16,)",
    '"base": clip': '"usual": clip',
    '"raw rewards": ppo.Arm(clip, replace(config, reward_scale=1)),': "",
    'ppo.PRESETS["Pendulum-v1"]': 'replace(ppo.PRESETS["Pendulum-v1"], total_steps=2000)',
    "total_steps=8000), 8": "total_steps=1000), 2",
    '"normalised": ppo.Clip()': '"scaled": ppo.Clip()',
}
SHOWN = [
    r"Entropy -0\.88, KL 2\.000",
    r"First ratio: 1\.00",
    r"with epsilon 0\.35",
    "'usual' and of 4 changes to it, with 1 seed each",
    "'scaled' and of 1 change to it, with 2 seeds each",
    "The loaded agent acts the same: True",
    "Lesson 08: 0 of 5 passed",
]
NOT_SHOWN = [r"\bbase\b", "raw rewards", "normalised", "8 seeds", r"epsilon 0\.2", "five"]
