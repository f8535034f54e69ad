CHANGES = {
    "time_limit, calls = 2, 6": "time_limit, calls = 3, 8",
    "budget = 102_400": "budget = 200",
    "capstone_seeds = 4": "capstone_seeds = 2",
    "total_steps=35_000": "total_steps=1000",
    "= 32, 128, 16": "= 1, 60, 7",
    "long_episode = 4, 256": "long_episode = 1, 50",
    "total_steps=4000": "total_steps=200",
    "learning_rate=0.02": "learning_rate=0.04",
}
SHOWN = [
    "In total: 6",
    "A budget of 200 steps: 1 update, 64 optimiser steps",
    r"Mean return of each run: \d+ \d+\n",
    "What 1 seed learnt",
    "Episodes of 1 step\nN = 1, T = 60",
    "Episodes of 50 steps\nN = 7, T = 9",
    "N = 1, rate 0.16",
    "Lesson 07: 0 of 4 passed",
]
NOT_SHOWN = ["102,400", "T = 128", "N = 16", "32 seeds", "256 steps", "rate 0.02"]
