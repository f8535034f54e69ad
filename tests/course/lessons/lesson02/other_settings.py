CHANGES = {
    "cliff.actions[::-1]": "cliff.actions",
    "walks = 2": "walks = 3",
    "[0.01, 0.03, 0.1, 0.3, 1, 3]": "[0.2, 0.5]",
    "seeds, fresh_seeds = 32, 256": "seeds, fresh_seeds = 1, 2",
    "updates = 300": "updates = 20",
    "[0, 1, 1, 2, 2, 3, 4]": "[0, 1, 2, 3, 4]",
    "lams = (0, 0.5, 0.75, 1)": "lams = (0.2, 0.9)",
    "short_updates = 60": "short_updates = 7",
    "updates=50": "updates=3",
}
SHOWN = [
    "A of “inland”",
    r"on 1 seed\b",
    "on 2 fresh seeds",
    r"no baseline, rate\s0\.[25]:",
    "after 20 updates",
    "after 7 updates",
    "Lesson 02: 0 of 5 passed",
]
NOT_SHOWN = ["of “seaward”", "32 seeds", "256 fresh", "300 updates", "60 updates"]
