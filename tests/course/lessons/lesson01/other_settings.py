CHANGES = {
    "repeats = 32": "repeats = 1",
    "episodes_per_repeat = 1024": "episodes_per_repeat = 100",
    "hill_updates = 8, 1.5, 50": "hill_updates = 1, 1.0, 4",
    "network_rate = 32, 40, 0.15": "network_rate = 1, 5, 0.15",
    "lengths = (1, 5, 20, 50, 100, 300, 1000)": "lengths = (1, 7, 70)",
    "followed = (1, 20, 1000)": "followed = (7, 70)",
}
SHOWN = [
    r"over 1 repeat\b",
    r"Networks, over 1 run\b",
    r"After a step × 70\b",
    r"Groups of 1 network\b",
    r"Return after one step × 70\b",
    "Lesson 01: 0 of 4 passed",
]
NOT_SHOWN = [r"32 (repeats|runs|networks)", r"× (20|1000)\b"]
