CHANGES = {
    "epsilon = 0.2": "epsilon = 0.05",
    "seeds = 8": "seeds = 2",
    "contest_seeds = 16": "contest_seeds = 1",
    "config = SHORT_RUN": "config = replace(SHORT_RUN, total_steps=6000)",
    "threshold = 0.005": "threshold = 0.02",
    '    "fixed KL": ppo.FixedKL(beta=3),\n': "",
}
SHOWN = [
    r"the lines mark 0\.95 and 1\.05",
    r"Mean clip fraction: [2-6]\d%",
    "IQM of 2 whole runs",
    r"threshold, 0\.02",
    "of 1 seed\n",
    "of 4 objectives",
]
NOT_SHOWN = [r"\beight\b", r"With ε = 0\.2"]
