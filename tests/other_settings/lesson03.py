CHANGES = {
    "old_rare = 0.02": "old_rare = 0.01",
    "batch_size = 2000, 50": "batch_size = 300, 20",
    "torch.linspace(0, 0.02, 41)": "torch.linspace(0, 0.04, 41)",
    "total_steps=20_000": "total_steps=3_000",
    "total_steps=25_000": "total_steps=2_000",
    "[0, 1, 2, 4, 8, 16, 32, 64]": "[0, 7, 3]",
    "seeds = 12": "seeds = 1",
    "epoch_counts = (1, 16)": "epoch_counts = (2, 3, 5)",
}
SHOWN = [
    "300 importance-sampling estimates",
    r"a distance of 0\.04",
    r"one batch \| (0 \| )+(3 \| )+(7 \| )+surrogate",
    r"over 1 seed\b",
    r"K = 2 \|",
    r"K = 5 \|",
    "Lesson 03: 0 of 4 passed",
]
NOT_SHOWN = [
    "2,000 importance",
    r"a distance of 0\.02",
    r"\| 64 \|",
    "K = 1",
    "16 epochs",
    "12 seeds",
]
