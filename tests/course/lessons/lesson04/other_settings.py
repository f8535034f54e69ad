CHANGES = {
    "total_steps=3000": "total_steps=600",
    "epochs=8": "epochs=3",
    "seeds = 32": "seeds = 1",
    "Penalty(beta=1)": "Penalty(beta=7)",
    '"lucky coast": 30': '"wild coast": 3',
    "updates, walks = 24, 10_000": "updates, walks = 5, 100",
    "betas = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)": "betas = (5, 2)",
    "targets = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)": "targets = (0.02, 0.05)",
    "minibatch_size = 2000, 64": "minibatch_size = 300, 16",
    '{"small": 0.15, "large": 2.0}': '{"tiny": 0.05}',
}
SHOWN = [
    "fixed KL, β = 7",
    r"of 1 seed, with 3 epochs",
    "after 5 updates",
    "With β = [25]",
    r"With target KL = 0\.0[25]",
    "Wild coast: fixed",
    "A tiny change",
    "minibatches of 16 actions",
    "Lesson 04: 0 of 4 passed",
]
NOT_SHOWN = ["A small change", r"β = 1\b", "24 updates", "[Ll]ucky coast", "32 seeds", "8 epochs"]
