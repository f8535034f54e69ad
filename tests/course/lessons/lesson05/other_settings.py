CHANGES = {
    "epsilon = 0.2\nseeds": "epsilon = 0.05\nseeds",
    "seeds = 32": "seeds = 1",
    "total_steps=2000": "total_steps=600",
    "threshold = 0.01": "threshold = 0.02",
    "shared_rate = 0.02": "shared_rate = 0.05",
    '    "unclipped": ppo.Unclipped(),\n': "",
}
SHOWN = [
    r"the lines mark 0\.95 and 1\.05",
    "IQM of 1 whole run\\b",
    r"threshold, 0\.02",
    r"With ε = 0\.05",
    r"learning rate of 0\.05",
    "of 1 seed\n",
    "of 4 objectives",
]
NOT_SHOWN = [r"With ε = 0\.2", "32 seeds"]
