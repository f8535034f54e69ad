CHANGES = {
    "repeats = 16": "repeats = 1",
    "episodes_per_repeat = 4096": "episodes_per_repeat = 100",
    "time_limit = 200": "time_limit = 50",
    "updates=35": "updates=4",
    "rates = (0.0003, 0.02, 1)": "rates = (0.5, 0.01)",
    "seeds = 8": "seeds = 2",
}
SHOWN = [
    r"over 1 repeat\b",
    r"Rate 0\.5, 2 seeds",
    r"rate 0\.01 \|",
    r"The worst run had rate 0\.(5|01)\.",
    "Lesson 01: 0 of 4 passed",
]
NOT_SHOWN = [
    "16 repeats",
    r"[Rr]ate (0\.0003|0\.02|1)\b",
    "35 updates",
    "8 seeds",
    "three learning",
]
