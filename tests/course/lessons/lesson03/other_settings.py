CHANGES = {
    "old_rare = 0.02": "old_rare = 0.01",
    "batch_size = 2000, 50": "batch_size = 300, 20",
    "steps=200, learning_rate=0.2": "steps=15, learning_rate=0.3",
    "total_steps=3000": "total_steps=600",
    "epoch_counts = (1, 2, 4, 8, 16, 32)": "epoch_counts = (3, 5)",
    "seeds = 32": "seeds = 1",
    "factor in (4, 32)": "factor in (7,)",
}
SHOWN = [
    "300 importance-sampling estimates",
    "One path of 15 steps",
    "here: 600",
    r"K = 3 \|",
    "K = 5, worst run",
    r"of 1 seed\b",
    r"rate 0\.07",
    "Lesson 03: 0 of 4 passed",
]
NOT_SHOWN = ["2,000 importance", "200 steps", "K = (4|32)", "32 seeds", r"rate 0\.04"]
