CHANGES = {
    "50, 8, 0.7, 10": "12, 3, 1.5, 4",
    "epsilon, cap = 0.2, 2": "epsilon, cap = 0.1, 5",
    "96, 60, 32": "1, 6, 4",
    "[0.1, 0.3, 1, 3]": "[0.5, 2]",
    "lag = 8": "lag = 2",
    "sampler_temperature = 2": "sampler_temperature = 0.5",
}
SHOWN = [
    r"temperature 1\.5 +from",
    r"top-4 +from",
    "cap 5",
    r"At a rate of 0\.5 ",
    "half of 6 updates",
    "a lag of 2",
    r"Long runs with a temperature of 0\.5",
    "Lesson 16: 0 of 4 passed",
]
NOT_SHOWN = ["96 seeds", "60 updates", "top-10", "lag of 8"]
