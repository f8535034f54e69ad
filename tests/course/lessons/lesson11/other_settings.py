CHANGES = {
    "length = 6": "length = 4",
    "num_envs=32": "num_envs=16",
    "total_steps=9000": "total_steps=900",
    "total_steps=14_000": "total_steps=900",
    "total_steps=8000": "total_steps=400",
    "head_start, horizon = 3, 24": "head_start, horizon = 2, 18",
    "gamma=0.8": "gamma=0.5",
    "lengths = (24, 12, 8, 1)": "lengths = (18, 9, 6)",
    "seeds = 12": "seeds = 1",
    '"single steps": ppo.Arm(ppo.Clip(), replace(config, sequence_length=1)': (
        '"pairs": ppo.Arm(ppo.Clip(), replace(config, sequence_length=2)'
    ),
}
SHOWN = [
    r"4 \| 10 \| 10 \| 16",
    r"paid for ever +2\.00",
    # The sign is now at step 4 and the junction at step 8, so only the last length parts them.
    r"length  9: .*gradient (?!0\n)",
    r"length  6: .*gradient 0\n",
    r"in the maze: whole sequences, pairs\.",
    r"of 1 seed\b",
    "Lesson 11: 0 of 3 passed",
]
NOT_SHOWN = ["length 24", "single steps", "12 seeds", r"ever +5\.00"]
