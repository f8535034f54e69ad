CHANGES = {
    "seeds, updates = 6, 60": "seeds, updates = 1, 4",
    "betas = (0, 0.5)": "betas = (0.1, 2, 0.7)",
    "epsilon = 0.2": "epsilon = 0.1",
    'widget_prompt = "the train"': 'widget_prompt = "the hotel"',
    "contest_beta = 0.5": "contest_beta, seeds = 3, 2",
    '"group baseline": group_baseline, ': "",
    "intervals = (1, 4)": "intervals = (2, 3, 5)",
    "sync_updates, sync_beta = 13, 0.5": "sync_updates, sync_beta = 6, 1",
}
SHOWN = [
    r"the IQM of 1 seed\.",
    r"clip, β = 0\.7, first seed",
    "At the end, with β = 2",
    "likeliest response:\nthe hotel",
    "IQM of 2 seeds, β = 3",
    "synced every 5 updates",
    "Lesson 13: 0 of 5 passed",
]
NOT_SHOWN = [r"clip, β = 0(\.5)?[, ]", "(6|six) seeds", "group baseline", "synced every (update|4)"]
