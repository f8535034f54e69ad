CHANGES = {
    "num_envs=8,": "num_envs=4,",
    "total_steps=12_000": "total_steps=600",
    "budget = 102_400": "budget = 200",
    "total_steps=3000": "total_steps=600",
    "= 8, 512, (1, 8, 64)": "= 1, 128, (2, 128)",
    "total_steps=10_000": "total_steps=1000",
    "time_limit, calls = 2, 6": "time_limit, calls = 3, 8",
    "capstone_seeds = 4": "capstone_seeds = 2",
    "total_steps=50_000": "total_steps=1000",
}
SHOWN = [
    "A budget of 200 steps: 1 update, 64 optimiser steps",
    "in a batch of 128",
    "2 shapes of batch. Each line is the IQM of 1 seed",
    "N = 2, T = 64",
    "N = 128, T = 1 ",
    "In total: 6",
    r"Mean return of each run: \d+ \d+\n",
    "Lesson 07: 0 of 4 passed",
]
NOT_SHOWN = [
    "102,400",
    "batch of 512",
    "T = 512",
    "N = 8, T",
    "N = 64, T",
    "8 seeds",
    "three shapes",
]
