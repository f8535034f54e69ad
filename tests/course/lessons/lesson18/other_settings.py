CHANGES = {
    "height, gamma = 20, 0.98": "height, gamma = 7, 0.9",
    "32, 16, 64, 60": "1, 3, 10, 4",
    "(0.003, 0.1, 3)": "(0.01, 0.5, 2)",
    "holds, fine = 30, 0.01": "holds, fine = 5, 0.1",
}
SHOWN = ["the IQM of 1 seed,", r"c = 0\.5", "with 5 actions", "Lesson 18: 0 of 4 passed"]
NOT_SHOWN = ["32 seeds", "30 actions", r"c = 0\.1"]
